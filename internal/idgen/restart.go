package idgen

import (
	"cmp"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

const (
	// maxRestarts is the most counters that are restarted at once, each over a connection of its own.
	maxRestarts = 4
	// freshTime is how long after Next or Saw ids may be sent without Confirm asking a shard. A restart waits longer.
	freshTime = cluster.Lease / 4
)

var errInUse = errors.New("the table is being written to")

// Restart makes the tables' ids go on from what their rows and the shards' own counters hold now, which may be less than before.
// It is called after a change that reset those counters has committed. A table that is being written to keeps counting.
//
// All segments are voided first, and every Riffle is told. If none has used the ledger by the time
// that all holds and open writes have ended, no id of the old run can still arrive, and the new run begins.
func (g *Generator) Restart(schema *shardmap.Schema, tables []*catalog.Table) error {
	var mu sync.Mutex
	var finishes []func() error
	var group errgroup.Group
	group.SetLimit(maxRestarts)
	for _, table := range tables {
		for c, column := range g.countersOf(schema, table) {
			group.Go(bug.Guard(func() error {
				name, err := c.beginRestart()
				if mu.Lock(); name != "" {
					finishes = append(finishes, func() error { return c.finishRestart(name, table, column) })
				}
				mu.Unlock()
				return err
			}))
		}
	}
	if err := group.Wait(); err != nil || len(finishes) == 0 {
		return err
	}
	if err := cmp.Or(g.ringBell(), g.cluster.SchemaChanged()); err != nil {
		return err
	}
	time.Sleep(2 * freshTime)
	for _, finish := range finishes {
		group.Go(bug.Guard(finish))
	}
	return group.Wait()
}

// Confirm is called just before ids that were placed at the given time are sent. If they have waited, it calls off
// a restart that is under way, and fails if one has begun a new run.
func (g *Generator) Confirm(cancelled <-chan struct{}, table *catalog.Table, placed time.Time) error {
	if time.Since(placed) < freshTime {
		return nil
	}
	for i := range table.Columns {
		g.mu.RLock()
		c := g.counters[counterKey{cmp.Or(table.Parent, table.Name), table.Columns[i].Name, denseShard}]
		g.mu.RUnlock()
		if c == nil {
			continue
		}
		// Without the ledger's shard it goes ahead. Where no shard would see a repeat, a hold keeps the restart off.
		if runSeenAt, err := c.unless(cancelled).holdRun(); err != nil && !sqlerr.Is(err, sqlerr.ShardDown) {
			return err
		} else if runSeenAt.After(placed) {
			return sqlerr.New(sqlerr.SchemaChanged, "the ids of %s were restarted while this statement waited", table.Name.Name).WithHint("run it again")
		}
	}
	return nil
}

// Restarted is called once explicit dense ids are on their shards, where any later restart will find them.
// It calls off one that is under way, and reports whether one has ended since a time, which may have voided what Saw did.
func (g *Generator) Restarted(cancelled <-chan struct{}, table *catalog.Table, column *catalog.Column, since time.Time) (bool, error) {
	runSeenAt, err := g.counter(table, column, denseShard).unless(cancelled).holdRun()
	return runSeenAt.After(since), err
}

// holdRun calls off a restart that is under way.
func (c errand) holdRun() (runSeenAt time.Time, _ error) {
	asked := time.Now()
	l, err := c.updateLedger(func(l *ledger) error {
		l.Restarting = ""
		return nil
	})
	if err := c.lock(); err != nil {
		return runSeenAt, err
	}
	defer c.mu.Unlock()
	if err == nil {
		c.learn(l, asked)
	}
	return c.runSeenAt, cmp.Or(c.interruption(), err)
}

// beginRestart returns the restart's name, or "" if there is nothing to restart.
func (c *counter) beginRestart() (string, error) {
	if c.scheme.timed {
		return "", nil
	}
	name := rand.Text()
	l, err := c.unless(nil).updateLedger(func(l *ledger) error {
		if l.Floor = max(l.Floor, l.Reserved); l.Floor > 0 {
			l.Restarting = name
		}
		return nil
	})
	if err != nil || l.Restarting != name {
		return "", err
	}
	return name, nil
}

func (c *counter) finishRestart(name string, table *catalog.Table, column *catalog.Column) error {
	highest, failure := c.unless(nil).highestAtRest(table, column)
	_, err := c.unless(nil).updateLedger(func(l *ledger) error {
		if l.Restarting != name {
			return errInUse
		}
		if l.Restarting = ""; failure == nil {
			*l = ledger{Floor: highest, Reserved: highest, Surveyed: true, Run: l.Run + 1}
		}
		return nil
	})
	return cmp.Or(failure, err)
}

// highestAtRest waits for the ids that have been given out to be written, and then finds the highest.
func (c errand) highestAtRest(table *catalog.Table, column *catalog.Column) (int64, error) {
	if err := c.rereadHolds(); err != nil {
		return 0, err
	}
	blocker, err := c.awaitHolds(func(_ string, h hold, floor int64) bool { return h.meets(span{1, floor}) },
		func(hold) time.Duration { return longestFlight })
	if err != nil || blocker != (hold{}) {
		return 0, cmp.Or(err, errInUse)
	}
	return c.highestTick(laterSurveyTime, func(conn db.Conn) (int64, error) {
		if err := c.engine.AwaitWriters(conn, c.key.table); err != nil {
			return 0, err
		}
		return c.readHighest(conn, table, column)
	})
}
