package feed

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	// attachedName is each shard's list of the tables that it has promised to record.
	attachedName = "feed_attached"
	// attachPatience is how long transactions may keep a trigger from being made.
	attachPatience = time.Minute
	// attachPause lets the statements pass that queued behind a try. It does not grow, as writes may be failing meanwhile.
	attachPause = 500 * time.Millisecond
)

// Attach brings the triggers up to date on the shards that are up. It waits for the transactions that hold the tables.
func (f *Feed) Attach(ctx context.Context) error {
	v, err := f.current()
	if err != nil {
		return err
	}
	return f.patiently(ctx, func() error {
		return f.onLiveShards(func(s *shard, admin db.Conn) error { return f.attachInTurn(s, admin, v) })
	})
}

// patiently repeats work while it fails for want of a lock.
func (f *Feed) patiently(ctx context.Context, work func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := work()
		if !f.engine.IsLockTimeout(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		slog.Warn("the feed's triggers wait for a transaction that holds their table")
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(attachPause)), backoff.WithMaxElapsedTime(attachPatience))
	return err
}

// attachInTurn has the shards that could not get a lock try again one at a time. Waiting on several at once,
// each would hold up the transactions that another waits for.
func (f *Feed) attachInTurn(s *shard, admin db.Conn, v *view) error {
	if s.contended.Load() {
		f.retrying.Lock()
		defer f.retrying.Unlock()
	}
	err := f.cluster.Creating(admin, func() error { return f.attach(s, admin, v) })
	s.contended.Store(f.engine.IsLockTimeout(err))
	return err
}

// admit keeps a shard that returns out of use until it records what the others do.
func (f *Feed) admit(shard int, admin db.Conn) error {
	if v := f.view.Load(); v.Revision > 0 && f.cluster.Verified(shard) != nil {
		return f.attach(f.shards[shard], admin, v)
	}
	return nil
}

// attach runs under the shard's lock for creating things.
func (f *Feed) attach(s *shard, admin db.Conn, v *view) error {
	stored, err := cluster.Update(f.cluster, admin, settingsName, func(stored *settings) error {
		if stored.Revision < v.Revision {
			*stored = v.settings
		}
		return nil
	})
	if err != nil {
		return err
	} else if stored.Revision > v.Revision {
		// The Riffle that wrote the newer settings attaches them. Should it die first, the next pass will.
		outdated := *v
		outdated.changes--
		f.view.CompareAndSwap(v, &outdated)
		return nil
	}
	if err := f.engine.CreateFeed(admin, f.objects); err != nil {
		return err
	}
	tables := v.tablesOn(s.index)
	if err := f.check(s, admin, tables); err != nil {
		return err
	}
	var head int64
	sealed := s.sealed.Load()
	if err := readNumbers(admin.Start(&db.Query{SQL: "SELECT head FROM " + f.objects.Bounds}), &head); err != nil {
		return err
	}
	// A hole is noted before it is closed, and cursors expire afterwards, so a crash in between hides nothing.
	if err := f.cluster.Impatiently(admin, func() error {
		if err := f.engine.UpgradeFeed(admin, f.objects, tables); err != nil {
			return err
		}
		return f.engine.AttachFeed(admin, f.objects, tables, func(hole db.FeedHole) error { return f.noteHole(s, admin, hole) })
	}); err != nil {
		return err
	} else if err := f.expireIfTorn(s, admin); err != nil {
		return err
	}
	s.sealed.CompareAndSwap(sealed, head) // unless an audit has vouched for more meanwhile
	_, err = cluster.Update(f.cluster, admin, attachedName, func(labels *[]string) error {
		*labels = nil
		for _, table := range tables {
			*labels = append(*labels, table.Label)
		}
		return nil
	})
	return err
}

// check notes a table that was changed, behind Riffle's back, into one that cannot be recorded.
// Readers are refused while that lasts; writers are not.
func (f *Feed) check(s *shard, admin db.Conn, tables []db.FedTable) error {
	for _, table := range tables {
		if err := f.engine.CheckFed(admin, table); sqlerr.Is(err, sqlerr.Unsupported) {
			if s.problem.Swap(sqlerr.From(err)) != nil {
				return nil
			}
			slog.Error("the feed cannot be read", "shard", s.name, "error", err)
			return f.noteHole(s, admin, db.FeedHole{Label: table.Label})
		} else if err != nil {
			return err
		}
	}
	s.problem.Store(nil)
	return nil
}
