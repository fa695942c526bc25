package router

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// noSlot stands for a slot that is not known yet, and for the ids that carry none.
const noSlot = -1

// unplaceable is a new row whose key or id Riffle cannot read as its shard would store it.
type unplaceable struct {
	row    int
	column sqlrewrite.TargetColumn
	null   bool
	error
}

func (u *unplaceable) Unwrap() error { return u.error }

func refuseValue(t *sqlrewrite.Target, row int, column sqlrewrite.TargetColumn, null bool) error {
	name := t.Table.Name.Name + "." + column.Name
	refusal := sqlerr.Refuse("cannot place a row by this value of "+name, "a shard might round or convert it", "give a plain value of type "+column.Type)
	if null {
		refusal = sqlerr.Refuse("cannot insert a row whose shard key "+name+" is NULL", "no shard owns it", "give every row a "+column.Name)
	}
	return &unplaceable{row, column, null, refusal}
}

func carriesSlot(column sqlrewrite.TargetColumn) bool { return column.Rule == shardmap.Bits }

// placeRows sets the slot of each new row and generates the values that are wanted, so that no Riffle will repeat any.
// It reports whether each column's new values are consecutive.
func (r *run) placeRows(t *sqlrewrite.Target) (consecutive bool, err error) {
	for row := range r.fresh.Len() {
		r.fresh.Slots[row] = noSlot
		for column := range t.Columns {
			if err := r.readCell(t, row, column); err != nil {
				return false, err
			}
		}
	}
	return r.generateIDs(t, func(column int) (bool, error) { return r.generateInSlots(t, column) })
}

// generateIDs fills all the wanted cells, and leaves to inSlots the columns whose values carry their row's slot.
func (r *run) generateIDs(t *sqlrewrite.Target, inSlots func(column int) (consecutive bool, err error)) (consecutive bool, err error) {
	if err := r.keepClear(t); err != nil {
		return false, err
	}
	consecutive = true
	for i, column := range t.Columns {
		inOrder := true
		if column.Auto && carriesSlot(column) {
			inOrder, err = inSlots(i)
		} else if column.Auto {
			err = r.generateDense(t, i)
		}
		if consecutive = consecutive && inOrder; err != nil {
			return false, err
		}
	}
	return consecutive, nil
}

// readCell brings a cell to the value that will be stored, and gives its row the slot that this implies.
func (r *run) readCell(t *sqlrewrite.Target, row, at int) error {
	cell, column := r.fresh.Cell(row, at), t.Columns[at]
	if cell.Kind == db.Null && column.Auto && r.proxy.traits.NullGeneratesID {
		cell.State = sqlrewrite.Wanted
	}
	if cell.State == sqlrewrite.Wanted || cell.Kind == db.Null && (at > 0 || !t.IsSplit()) {
		return nil
	}
	stored, slot, ok := column.Stored(r.shardMap, cell.Scalar)
	if !ok {
		return refuseValue(t, row, column, cell.Kind == db.Null)
	}
	if cell.Scalar = stored; column.Auto && stored.Int == 0 && r.Settings().ZeroGeneratesID {
		cell.State = sqlrewrite.Wanted
	} else if column.Rule != shardmap.Reference {
		if other := r.fresh.Slots[row]; other != noSlot && other != slot {
			return sqlerr.Refuse(fmt.Sprintf("cannot insert a row of %s whose %s and %s have different slots, %d and %d",
				t.Table.Name.Name, t.Placement.Key, t.Placement.ID, min(other, slot), max(other, slot)), "one of them would not find the row",
				"leave "+t.Placement.ID+" for Riffle to generate, or remove `id:` from the table's entry in the config")
		}
		r.fresh.Slots[row] = slot
	}
	return nil
}

// keepClear tells the generator of the explicit values in generated columns.
func (r *run) keepClear(t *sqlrewrite.Target) error {
	for i, column := range t.Columns {
		explicit := r.runner.ids[:0]
		for row := 0; column.Auto && row < r.fresh.Len(); row++ {
			if cell := r.fresh.Cell(row, i); cell.Kind == db.Integer && cell.State != sqlrewrite.Wanted {
				explicit = append(explicit, cell.Int)
			}
		}
		if len(explicit) == 0 {
			continue
		}
		if r.clearedAt.IsZero() && column.Searched {
			r.clearedAt = time.Now()
		}
		if err := r.keepClearOf(t, column, explicit); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) keepClearOf(t *sqlrewrite.Target, column sqlrewrite.TargetColumn, explicit []int64) error {
	return r.cancellably(func(cancelled <-chan struct{}) error {
		if err := r.proxy.ids.Saw(cancelled, t.Table, column.Column, carriesSlot(column), explicit); err != nil || !column.Searched {
			return err
		}
		return r.proxy.ids.AwaitFlights(cancelled, &r.flight, t.Table, column.Column, explicit)
	})
}

// maxSteppedIDs bounds the numbers that are drawn for one statement in order to use every so many.
const maxSteppedIDs = 1 << 20

// generate fills a column's wanted cells in the rows of one slot, or with noSlot in all rows. among may be nil for every row.
func (r *run) generate(t *sqlrewrite.Target, column, slot int, among []int) (consecutive bool, err error) {
	count, wanted := len(among), 0
	cellAt := func(i int) *sqlrewrite.Cell {
		if among != nil {
			i = among[i]
		}
		return r.fresh.Cell(i, column)
	}
	if among == nil {
		count = r.fresh.Len()
	}
	for i := range count {
		if cellAt(i).State == sqlrewrite.Wanted {
			wanted++
		}
	}
	var ids []int64
	err = r.cancellably(func(cancelled <-chan struct{}) (err error) {
		ids, consecutive, err = r.drawInStep(cancelled, t, column, slot, wanted)
		return err
	})
	for i := 0; err == nil && i < count; i++ {
		if cell := cellAt(i); cell.State == sqlrewrite.Wanted {
			*cell, ids = sqlrewrite.Cell{Scalar: db.Scalar{Kind: db.Integer, Int: ids[0]}, State: sqlrewrite.Generated}, ids[1:]
		}
	}
	return consecutive, err
}

// drawInStep draws ids that lie at the session's offset and step, and drops those between.
func (r *run) drawInStep(cancelled <-chan struct{}, t *sqlrewrite.Target, column, slot, wanted int) (ids []int64, consecutive bool, err error) {
	ids, settings := r.runner.ids[:0], r.Settings()
	step, offset := settings.IDStep, settings.IDOffset
	if step <= 1 || wanted == 0 {
		return r.drawIDs(cancelled, t, column, slot, wanted, ids)
	} else if (wanted-1)*step >= maxSteppedIDs {
		return nil, false, sqlerr.New(sqlerr.PastLimit, "the ids of these rows would span more than %d numbers", maxSteppedIDs).
			WithHint("send fewer rows at a time, or lower auto_increment_increment")
	}
	for round := 0; len(ids) < wanted; round++ { // one is enough, unless the layout leaves gaps
		had := len(ids)
		if ids, consecutive, err = r.drawIDs(cancelled, t, column, slot, (wanted-had)*step, ids); err != nil {
			return nil, false, err
		}
		inStep := slices.DeleteFunc(ids[had:], func(id int64) bool { return (id-int64(offset))%int64(step) != 0 })
		if len(inStep) == 0 {
			return nil, false, sqlerr.Refuse("cannot generate ids for "+t.Table.Name.Name+" at this auto_increment_increment and auto_increment_offset",
				"the layout's seq field is not last, or is too narrow", "set auto_increment_increment to 1; Riffle's ids never repeat")
		}
		ids, consecutive = ids[:had+len(inStep)], consecutive && round == 0 || wanted == 1
	}
	return ids, consecutive, nil
}

func (r *run) drawIDs(cancelled <-chan struct{}, t *sqlrewrite.Target, column, slot, n int, dst []int64) (ids []int64, consecutive bool, err error) {
	if t.IsSplit() && t.Columns[column].Rule == shardmap.Reference { // no shard would see it repeat
		ids, err = r.proxy.ids.NextInFlight(cancelled, &r.flight, t.Table, t.Columns[column].Column, n, dst)
		return ids, true, err
	}
	return r.proxy.ids.Next(cancelled, t.Table, t.Columns[column].Column, slot, n, dst)
}

func (r *run) generateDense(t *sqlrewrite.Target, column int) error {
	_, err := r.generate(t, column, noSlot, nil)
	for row := 0; err == nil && t.Columns[column].Rule == shardmap.Hash && row < r.fresh.Len(); row++ {
		err = r.readCell(t, row, column)
	}
	return err
}

// generateInSlots gives all the rows that have no key of their own one slot.
func (r *run) generateInSlots(t *sqlrewrite.Target, column int) (consecutive bool, err error) {
	root, slot, several := noSlot, noSlot, false
	for row := range r.fresh.Len() {
		if r.fresh.Cell(row, column).State != sqlrewrite.Wanted {
			continue
		}
		if r.fresh.Slots[row] == noSlot {
			if root == noSlot {
				root = r.randomSlot()
			}
			r.fresh.Slots[row] = root
		}
		several, slot = several || slot != noSlot && slot != r.fresh.Slots[row], r.fresh.Slots[row]
	}
	if !several {
		return r.generate(t, column, slot, nil)
	}
	bySlot := map[int][]int{}
	for row, slot := range r.fresh.Slots {
		bySlot[slot] = append(bySlot[slot], row)
	}
	for _, slot := range slices.Sorted(maps.Keys(bySlot)) {
		if _, err := r.generate(t, column, slot, bySlot[slot]); err != nil {
			return false, err
		}
	}
	return false, nil
}

// randomSlot picks the slot of new root rows: on a shard that the transaction has written to, or else on any that is up.
func (s *session) randomSlot() int {
	m := s.proxy.cluster.Map()
	if written := s.txn.Written(); len(written) > 0 {
		slots := m.Shards[written[rand.IntN(len(written))]].Slots
		return slots.At(rand.IntN(slots.Count()))
	}
	slot := rand.IntN(m.Layout.SlotCount())
	for tries := 0; tries < 8*len(m.Shards) && s.proxy.pools.Check(m.ShardOf(slot)) != nil; tries++ {
		slot = rand.IntN(m.Layout.SlotCount())
	}
	return slot
}
