package idgen

import (
	"log/slog"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// advanceSequence moves the sequence on the ledger's shard to a tick, and returns the last tick that had been drawn from it.
// The ticks that it would give lie whole steps from the anchor.
// For ids with a slot it then counts in one of that shard's slots, so that what it gives belongs there.
//
// It is passed over if the sequence is locked or may not be changed. A value drawn from it can then repeat
// a generated one, and the INSERT that brings that value fails as any duplicate does.
func (c errand) advanceSequence(column *catalog.Column, tick int64) (drawn, anchor int64) {
	anchor = 1
	// Where the tick is not the lowest field, counting by one never reaches a generated id.
	if column.Sequence == (catalog.Name{}) || !c.scheme.counts() {
		return 0, anchor
	}
	err := c.cluster.AdminUnless(c.cancelled, c.home, func(conn db.Conn) error {
		return c.cluster.Impatiently(conn, func() error {
			from, slot, err := c.sequenceSlot(conn, column)
			if err != nil {
				return err
			}
			text, err := c.engine.AdvanceSequence(conn, column, c.scheme.id(slot, tick), c.scheme.id(slot, 0)-c.scheme.id(from, 0))
			if err != nil {
				return err
			}
			before, _ := strconv.ParseInt(text, 10, 64)
			if anchor = before - c.scheme.id(from, 0); c.scheme.dense || c.shards.Layout.Slot(before) == slot {
				drawn = c.scheme.tickOf(before, column)
			}
			return nil
		})
	})
	if err != nil && c.ctx.Err() == nil && c.interruption() == nil && !c.engine.IsMissingObject(err) && !c.warned.Swap(true) {
		slog.Warn("cannot advance a sequence past the ids that Riffle generates", "sequence", column.Sequence.String(), "error", err)
	}
	return drawn, anchor
}

// Rewound reports whether the first shard's sequence, whose last value is given, lies before ids that have been reserved.
func (g *Generator) Rewound(table *catalog.Table, column *catalog.Column, slotted bool, last int64) bool {
	shard := denseShard
	if slotted {
		shard = g.shards.ShardOf(g.shards.Layout.Slot(last))
	}
	c := g.counter(table, column, shard)
	l, err := c.unless(nil).readLedger()
	return err == nil && c.scheme.tickOf(last, column) < l.Reserved
}

// sequenceSlot gives the slot in which the sequence counts, and that in which it should:
// the same if that is the shard's own, and otherwise the shard's first.
func (c *counter) sequenceSlot(conn db.Conn, column *catalog.Column) (now, wanted int, _ error) {
	if c.scheme.dense {
		return 0, 0, nil
	}
	text, err := c.engine.LastSequenceValue(conn, c.key.table, column)
	last, _ := strconv.ParseInt(text, 10, 64)
	own, slot := c.shards.Shards[c.home].Slots, c.shards.Layout.Slot(last)
	if !own.Contains(shardmap.Slots{{First: slot, Last: slot}}) {
		return slot, own[0].First, err
	}
	return slot, slot, err
}

// maxStep keeps the span of any statement's ids within an int64.
const maxStep = 1 << 31

// checkSequence refuses a sequence whose options the ids could not follow.
func (c *counter) checkSequence(column *catalog.Column) error {
	var cause, options string
	switch {
	case column.Step < 0 || column.Step > maxStep:
		cause, options = "its sequence counts down, or in steps of more than 2^31", "INCREMENT 1 NO MINVALUE NO MAXVALUE RESTART 1"
	case !c.scheme.dense && (column.Most != 0 && column.Most < c.scheme.maxID || column.Least > c.scheme.lastTick(column)):
		cause, options = "ids that carry a slot would pass its sequence's MINVALUE or MAXVALUE", "NO MINVALUE NO MAXVALUE"
	default:
		return nil
	}
	return sqlerr.Refuse("cannot generate a value for "+c.key.table.Name+"."+c.key.column, cause,
		"ALTER SEQUENCE "+c.engine.QuoteTable(column.Sequence)+" "+options+", or give the value in the INSERT")
}
