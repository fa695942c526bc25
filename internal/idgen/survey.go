package idgen

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/wait"
	"riffle/shardmap"
)

const (
	// A ledger's first survey may read a whole table. Later ones only look for what bypassed Riffle, and give up soon.
	firstSurveyTime, laterSurveyTime = time.Hour, time.Second
	// maxProbes is the most slots that are looked up one by one.
	maxProbes = 4096
)

// surveyAhead gives every generated column its first survey before an INSERT needs it. By then the table
// may be locked by that INSERT's own transaction, or a shard may be down.
func (g *Generator) surveyAhead() {
	var doneAt uint64
	done := map[*counter]bool{}
	for pause := time.Duration(0); wait.For(g.ctx.Done(), pause); {
		pause = 250 * time.Millisecond
		changes := g.cluster.Changes()
		if changes == doneAt {
			continue
		}
		if schema, err := g.cluster.Schema(); err == nil && g.surveyAll(schema, done) {
			doneAt = changes
		} else {
			pause = 5 * time.Second
		}
	}
}

func (g *Generator) surveyAll(schema *shardmap.Schema, done map[*counter]bool) (complete bool) {
	complete = true
	for _, table := range schema.Catalog.Tables {
		for c, column := range g.countersOf(schema, table) {
			if !done[c] && g.ctx.Err() == nil {
				_, err := c.unless(nil).survey(table, column, false)
				done[c], complete = err == nil, complete && err == nil
			}
		}
	}
	return complete
}

// countersOf returns a table's counters, each with its column.
func (g *Generator) countersOf(schema *shardmap.Schema, table *catalog.Table) map[*counter]*catalog.Column {
	placed, counters := schema.Placement(table), map[*counter]*catalog.Column{}
	for i := range table.Columns {
		column := &table.Columns[i]
		if placed == nil || !column.Auto {
			continue
		}
		from, to := denseShard, denseShard
		if rule, ok := placed.SlotRule(column.Name); ok && rule == shardmap.Bits {
			from, to = 0, len(g.shards.Shards)-1
		}
		for shard := from; shard <= to; shard++ {
			counters[g.counter(table, column, shard)] = column
		}
	}
	return counters
}

// survey raises the ledger above what the table and its sequence hold, if it never was or if again is set.
func (c errand) survey(table *catalog.Table, column *catalog.Column, again bool) (ledger, error) {
	l, err := c.readLedger()
	if err != nil || l.Surveyed && !again {
		return l, err
	}
	limit := firstSurveyTime
	if l.Surveyed {
		limit = laterSurveyTime
	}
	highest, err := c.highestTick(limit, func(conn db.Conn) (int64, error) { return c.readHighest(conn, table, column) })
	if err := c.interruption(); err != nil {
		return l, err
	}
	if err != nil && !l.Surveyed {
		if sqlerr.Is(err, sqlerr.ShardDown) || sqlerr.Is(err, sqlerr.Unsupported) {
			return l, err
		}
		return l, sqlerr.New(sqlerr.From(err).SQLState, "cannot find the highest %s in %s, above which its ids must start", column.Name, table.Name).
			Because(sqlerr.From(err).Message).WithHint("if this transaction has locked the table, commit it before the first INSERT")
	}
	return c.updateLedger(func(l *ledger) error {
		// A tick that has been reserved was most likely generated, and is no reason to void segments.
		if highest > l.Reserved {
			l.Floor = max(l.Floor, highest)
		}
		l.Surveyed = true
		return nil
	})
}

// highestTick asks each shard that may hold the counter's ids. Beside an error, it returns what the others said.
func (c errand) highestTick(limit time.Duration, read func(db.Conn) (int64, error)) (int64, error) {
	ticks, errs := make([]int64, len(c.shards.Shards)), make([]error, len(c.shards.Shards))
	var group sync.WaitGroup
	for shard := range ticks {
		if c.scheme.dense || shard == c.home {
			group.Go(func() {
				defer bug.Recover(func(caught error) { errs[shard] = caught })
				ticks[shard], errs[shard] = c.readWithin(limit, shard, read)
			})
		}
	}
	group.Wait()
	return slices.Max(ticks), cmp.Or(errs...)
}

func (c errand) readWithin(limit time.Duration, shard int, read func(db.Conn) (int64, error)) (tick int64, err error) {
	err = c.cluster.AdminUnless(c.cancelled, shard, func(conn db.Conn) error {
		ctx, cancel := context.WithTimeout(c.ctx, limit)
		defer cancel()
		conn.SetDeadline(time.Time{})
		stop := context.AfterFunc(ctx, func() {
			conn.Cancel()
			conn.Close()
		})
		err := c.cluster.Impatiently(conn, func() (err error) {
			tick, err = read(conn)
			return err
		})
		if !stop() {
			conn.Close() // before it can be lent again
		}
		return err
	})
	if c.engine.IsMissingObject(err) {
		return 0, nil // the transaction that creates it has not committed
	}
	return tick, err
}

func (c *counter) readHighest(conn db.Conn, table *catalog.Table, column *catalog.Column) (int64, error) {
	text, err := c.engine.LastSequenceValue(conn, c.key.table, column)
	if err != nil {
		return 0, err
	}
	sequence, _ := strconv.ParseInt(text, 10, 64) // 0 if there is none, and the largest int64 beyond that
	s, name, from := &c.scheme, c.engine.QuoteColumn(column.Name), c.engine.QuoteTable(c.key.table)
	highest, lastTick := s.tickOf(sequence, column), s.lastTick(column)
	// The shard itself sees a repeat of an id that has a slot. So the sequence will do for those, as on one database.
	if worth, err := c.cluster.WorthReading(conn, table); !s.dense && sqlerr.Is(err, sqlerr.Unsupported) {
		return highest, nil
	} else if !worth {
		return highest, err
	}
	largestUpTo := func(bound int64) (int64, error) {
		return queryInteger(conn, fmt.Sprintf("SELECT max(%[1]s) FROM %s WHERE %[1]s <= %[3]d", name, from, bound))
	}
	// With nothing but the slot above the tick, an index gives each slot's highest at once.
	fields := c.shards.Layout.Fields()
	slotThenTick := fields[0] == s.slot && fields[1] == s.tick && c.shards.Shards[c.home].Slots.Count() <= maxProbes
	lastInSlot := (lastTick+1)<<s.tick.Shift - 1
	switch {
	case s.dense || fields[0] == s.tick:
		id, err := largestUpTo(lastInSlot)
		return max(highest, s.tickOf(id, column)), err
	case !slotThenTick || !leadsAnIndex(table, column):
		tick := fmt.Sprintf("((%s >> %d) & %d)", name, s.tick.Shift, s.tick.Max())
		found, err := queryInteger(conn, fmt.Sprintf("SELECT max(%[1]s) FROM %s WHERE %[1]s <= %[3]d AND %s BETWEEN 1 AND %d",
			tick, from, lastTick, name, s.maxID))
		return max(highest, found), err
	}
	for slot := int(s.slot.Max()); slot >= 0; {
		id, err := largestUpTo(s.id(slot, 0) | lastInSlot)
		if err != nil || id <= 0 {
			return highest, err
		}
		if slot = int(s.slot.Of(id)); s.tick.Of(id) <= lastTick {
			highest, slot = max(highest, s.tick.Of(id)), slot-1
		}
	}
	return highest, nil
}

func leadsAnIndex(table *catalog.Table, column *catalog.Column) bool {
	return slices.ContainsFunc(table.Indexes, func(index catalog.Index) bool {
		return index.Ordered && !index.Partial && index.Columns[0] == column.Name
	})
}

// queryInteger reads NULL as 0.
func queryInteger(conn db.Conn, sql string) (int64, error) {
	rows, err := db.Strings(conn, sql)
	if err != nil || rows[0][0] == "" {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}
