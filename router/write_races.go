package router

import (
	"bytes"
	"errors"

	"github.com/cespare/xxhash/v2"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/merge"
	"riffle/sqlrewrite"
)

func concurrentChange(cause string) error {
	return sqlerr.New(sqlerr.SchemaChanged, "could not serialize access due to a concurrent write").Because(cause).WithHint("run the statement again")
}

// racesWithCommits reports whether a change with an Absence has no snapshot or lock to keep new rows out of its sight.
func (r *run) racesWithCommits(c *sqlrewrite.Change) bool {
	copies := r.work.Copies
	return c.Absence != nil && r.txn.Isolation() < db.RepeatableRead && (copies == nil || r.proxy.engine.LockCopies(copies.Table, true) == "")
}

// prefersKeys reports whether such a change should go by keys, which other commits do not upset, although its inputs may be few.
// Sending those is faster, and a statement that is its own transaction can still turn to keys if they change.
func (r *run) prefersKeys(c *sqlrewrite.Change) bool {
	const severalRows = 2
	return c.ByKeys != nil && (c.Absence.OwnWrites || r.runner.overtaken || r.txn.InTransaction() && c.ByKeys.FitsOneStatement(severalRows))
}

// confirmInputs follows the shards' writes, and fails unless the inputs are still what they were sent.
func (r *run) confirmInputs(c *sqlrewrite.Change, limit int) error {
	before := r.inputSum
	r.inputSum = 0
	sent, err := r.sendInputs(c, limit)
	if _, wouldReplan := errors.AsType[*replan](err); err != nil && !wouldReplan {
		return err
	} else if !sent || r.inputSum != before {
		r.runner.overtaken = c.ByKeys != nil
		return concurrentChange("the rows that it read on other shards changed while it ran")
	}
	return nil
}

// noteInput adds an input's rows to inputSum, in which their order does not count.
func (r *run) noteInput(in *sqlrewrite.Input, rows *merge.Buffer) {
	var text []byte
	for i := range rows.Len() {
		text = appendCells(append(text[:0], byte(in.Index)), rows.Row(i))
		r.inputSum += xxhash.Sum64(text)
	}
}

func appendCells(dst []byte, row db.Row) []byte {
	for _, cell := range row {
		if cell == nil {
			dst = append(dst, 0)
		} else {
			dst = appendCounted(append(dst, 1), string(cell))
		}
	}
	return dst
}

// readRowsTwice is readRows for only those rows that an earlier fetch has found too,
// and that were therefore there before anything else was read for them.
func (r *run) readRowsTwice(w *sqlrewrite.RowWrite, absence *sqlrewrite.Absence) error {
	if err := r.readRows(w); err != nil || r.fresh.Len() == 0 {
		return err
	}
	earlier := make(map[string][]byte, r.fresh.Len())
	for i := range r.fresh.Len() {
		row := r.fresh.Fetched(i)
		earlier[string(appendCells(nil, w.Identity(row)))] = bytes.Clone(w.Checksum(row))
	}
	if err := r.readRows(w); err != nil {
		return err
	}
	carried, fetched, kept := r.fresh.Carried, r.fresh.Fetched, []int(nil)
	for i := range r.fresh.Len() {
		row := fetched(i)
		if sum, found := earlier[string(appendCells(nil, w.Identity(row)))]; found && !bytes.Equal(sum, w.Checksum(row)) {
			return concurrentChange("a row changed while it was matched with the rows of other shards")
		} else if found {
			kept = append(kept, i)
		}
	}
	if absence.Limited && len(kept) < len(earlier) {
		return concurrentChange("the rows within its LIMIT changed while it ran")
	}
	r.fresh.Reset(w.Target, len(kept))
	r.fresh.Carried, r.fresh.Fetched = carried, func(i int) db.Row { return fetched(kept[i]) }
	w.Read(&r.fresh, &r.values, nil)
	return nil
}
