package feed

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/metrics"
	"riffle/internal/sqlerr"
)

const (
	// A log is brought up to date every idleInterval, and every waitInterval while a reader waits.
	idleInterval = time.Second
	waitInterval = 50 * time.Millisecond
	// attachInterval is how long DDL that bypassed Riffle can leave a trigger wrong.
	attachInterval = 10 * time.Second
	trimInterval   = time.Minute
	trimBatch      = 10_000
	// auditAfter is how many changes may go by unaudited, since an audit may have to go through them.
	auditAfter = 10_000
)

var lag = metrics.Factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "riffle_feed_lag_seconds",
	Help: "Age of the oldest committed change that the last pass found waiting for its place in the feed. It grows while passes fail.",
}, []string{"shard"})

// shard is what is known of one shard's log.
type shard struct {
	index int
	name  string
	lag   prometheus.Gauge
	// head is the last that was seen.
	head atomic.Int64
	// sealed is a head up to which the changes are known to have all their values.
	sealed  atomic.Int64
	problem atomic.Pointer[sqlerr.Error]
	// contended says that the last try to attach its triggers did not get a lock.
	contended atomic.Bool
	// wake says that a reader has begun to wait.
	wake chan struct{}
}

func newShard(index int, name string) *shard {
	return &shard{index: index, name: name, lag: lag.WithLabelValues(name), wake: make(chan struct{}, 1)}
}

// bounds say that a log is whole after trimmed, and up to head.
// stamp is that of the entry at head, and asked is that of the entry which the caller named.
type bounds struct{ head, trimmed, stamp, asked int64 }

// A mark names one history of a log. A shard that loses commits gives their numbers out again, with other stamps.
type mark struct{ seq, stamp int64 }

// hold reports whether the log, which was asked for the mark's entry, has that history. If the entry is gone, so is the reader's place.
func (b bounds) hold(m mark) bool { return m.seq == 0 || m.seq < b.trimmed || b.asked == m.stamp }

// stampOf shortens the time at which an entry was listed.
func (f *Feed) stampOf(listedAt string) string {
	return "MOD(" + f.engine.Micros(listedAt) + ", 2147483647)"
}

// stampAt is an expression over the bounds for an entry's stamp. It is -1 if there is no such entry.
func (f *Feed) stampAt(seq string) string {
	return fmt.Sprintf("CASE WHEN trimmed = %s THEN stamp ELSE COALESCE((SELECT %s FROM %s WHERE seq = %[1]s), -1) END",
		seq, f.stampOf("listed_at"), f.objects.Log)
}

// tend looks after one shard. On a cluster with no feed it sends nothing.
func (f *Feed) tend(ctx context.Context, s *shard) {
	attached, trimmed, succeeded, failing := time.Now(), time.Time{}, time.Now(), false
	for {
		interval := idleInterval
		if f.waiters.Load() > 0 {
			interval = waitInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			continue
		case <-time.After(interval):
		}
		v, err := f.current()
		if err == nil && v.Revision > 0 && time.Since(attached) > attachInterval {
			attached = time.Now()
			if err := f.cluster.Admin(s.index, func(admin db.Conn) error { return f.attachInTurn(s, admin, v) }); err != nil && !sqlerr.Is(err, sqlerr.ShardDown) {
				slog.Warn("cannot check the feed's triggers", "shard", s.name, "error", err)
			}
		}
		if f.view.Load().Revision == 0 {
			succeeded = time.Now()
			continue
		}
		var log bounds
		if err == nil {
			log, err = f.catchUp(s, 0, ctx.Done())
		}
		if err == nil && log.head > s.sealed.Load()+auditAfter {
			_, err = f.audit(s, v, log, ctx.Done())
		}
		if err == nil && time.Since(trimmed) > min(trimInterval, v.Keep/4) {
			var more bool
			if more, err = f.trim(s, v.Keep); !more {
				trimmed = time.Now()
			}
		}
		if err == nil {
			succeeded = time.Now()
		} else if s.lag.Set(time.Since(succeeded).Seconds()); !failing && ctx.Err() == nil {
			slog.Warn("cannot keep the feed up to date", "shard", s.name, "error", err)
		}
		failing = err != nil
	}
}

// catchUp returns the log's bounds once it has all that was committed before the call.
func (f *Feed) catchUp(s *shard, ask int64, cancelled <-chan struct{}) (bounds, error) {
	return f.sequence(s, ask, func(use func(db.Conn) error) error {
		return f.cluster.AdminUnless(cancelled, s.index, use)
	})
}

// sequence does the work of catchUp in rounds, each on a connection that borrow lends.
func (f *Feed) sequence(s *shard, ask int64, borrow func(use func(db.Conn) error) error) (bounds, error) {
	pending := func(column, order string) string {
		return "COALESCE((SELECT " + column + " FROM " + f.objects.Pending + " ORDER BY n" + order + " LIMIT 1), 0)"
	}
	age := f.engine.Micros("CURRENT_TIMESTAMP(6)") + " - " + f.engine.Micros("changed_at")
	state := "SELECT head, trimmed, " + f.stampAt("head") + ", " + f.stampAt(fmt.Sprint(ask)) + " AS asked, " +
		pending("n", "") + ", " + pending("n", " DESC") + ", " + pending(age, "") + " FROM " + f.objects.Bounds
	var b bounds
	for round, goal, done := 0, int64(0), false; !done; round++ {
		if err := borrow(func(admin db.Conn) error {
			if round > 0 {
				if _, err := db.Exec(admin, f.engine.SequenceChanges(f.objects)); err != nil {
					return err
				}
			}
			var oldest, newest, micros int64
			err := readNumbers(admin.Start(&db.Query{SQL: state}), &b.head, &b.trimmed, &b.stamp, &b.asked, &oldest, &newest, &micros)
			if round == 0 && err == nil {
				goal = newest
				s.lag.Set(float64(max(micros, 0)) / 1e6)
			}
			done = oldest == 0 || oldest > goal
			return err
		}); err != nil {
			return b, err
		}
	}
	if s.head.Swap(b.head) != b.head {
		f.mu.Lock()
		close(f.news)
		f.news = make(chan struct{})
		f.mu.Unlock()
	}
	return b, nil
}

// trim removes changes that were listed more than keep ago, for about a second at most.
// The bound moves first, so a reader that checks it after reading has missed nothing.
func (f *Feed) trim(s *shard, keep time.Duration) (more bool, err error) {
	o := f.objects
	oldest := fmt.Sprintf("SELECT count(*), COALESCE(max(seq), 0) FROM (SELECT seq, listed_at FROM %s ORDER BY seq LIMIT %d) oldest WHERE listed_at < %s",
		o.Log, trimBatch, f.engine.Ago(keep))
	more = true
	for began := time.Now(); more && err == nil && time.Since(began) < idleInterval; {
		err = f.cluster.Admin(s.index, func(admin db.Conn) error {
			var count, last int64
			err := readNumbers(admin.Start(&db.Query{SQL: oldest}), &count, &last)
			if more = count == trimBatch; err != nil || count == 0 {
				return err
			}
			if _, err = db.Exec(admin, fmt.Sprintf("UPDATE %s SET stamp = %s, trimmed = %d WHERE trimmed < %[3]d", o.Bounds, f.stampAt(fmt.Sprint(last)), last)); err == nil {
				_, err = db.Exec(admin, fmt.Sprintf("DELETE FROM %s WHERE seq <= %d", o.Log, last))
			}
			return err
		})
	}
	return more, err
}

// await returns when a log no longer ends at these bounds, at the deadline, or when cancelled.
func (f *Feed) await(seen []bounds, deadline time.Time, cancelled <-chan struct{}) error {
	if f.waiters.Add(1) == 1 {
		for _, s := range f.shards {
			select {
			case s.wake <- struct{}{}:
			default:
			}
		}
	}
	defer f.waiters.Add(-1)
	for timeout := time.After(time.Until(deadline)); ; {
		f.mu.Lock()
		news := f.news
		f.mu.Unlock()
		for i, s := range f.shards {
			if s.head.Load() != seen[i].head {
				return nil
			}
		}
		select {
		case <-news:
		case <-timeout:
			return nil
		case <-cancelled:
			return cluster.Interruption(cancelled)
		}
	}
}

// readNumbers reads a reply of one row of integers.
func readNumbers(rows db.Rows, into ...*int64) error {
	found := false
	_, err := db.Each(rows, func(row db.Row) (err error) {
		found = true
		for i := 0; i < len(into) && err == nil; i++ {
			*into[i], err = strconv.ParseInt(string(row[i]), 10, 64)
		}
		return err
	})
	if err == nil && !found {
		return sqlerr.New(sqlerr.Internal, "the feed's bounds are missing on a shard")
	}
	return err
}
