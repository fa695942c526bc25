package sqlrewrite

import (
	"bytes"
	"cmp"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
)

// refuseParts says why a shard must get the change as one statement. It is nil if earlier parts could not affect later ones.
func (w *writing) refuseParts() error {
	cause := w.tieBetweenRows()
	if cause == "" {
		return nil
	}
	return sqlerr.Refuse("cannot change this many rows of "+w.target.table.Name.Name+" by what other shards hold",
		"a shard would get the write in parts, and "+cause,
		"join by the shard key, narrow the subquery or join, or select the ids first and change the rows by id")
}

func (w *writing) tieBetweenRows() (cause string) {
	table, waits, reached := w.target.table, w.traits.ForeignKeysWait, w.cascadesTo()
	// A server that checks row by row does the same in parts, if the order is the client's.
	if isAmong(table, reached) && (waits || w.query.OrderBy == nil) {
		return "a foreign key would let one part change or miss the rows of another"
	} else if !waits {
		return ""
	}
	updates, written := w.stmt.Verb == "update", append(reached, table)
	for _, other := range w.Schema.Catalog.Tables {
		if !isAmong(other, written) {
			continue
		}
		fired := w.code(other.Name.Name, changeTriggers(other), other)
		if slices.ContainsFunc(fired.code.Used, func(read *catalog.Table) bool { return isAmong(read, written) }) {
			return "a trigger would see it half done"
		}
		if updates && slices.ContainsFunc(other.Indexes, func(index catalog.Index) bool {
			return index.Deferrable && (index.Partial || !isAmong(other, []*catalog.Table{table}) || w.mayAssign(index.Columns))
		}) {
			cause = "a deferrable key would be checked after each"
		}
	}
	w.eachReferrer(table, func(_ *catalog.Table, key catalog.ForeignKey) {
		if updates && !key.Rewrites && w.mayAssign(key.References) {
			cause = "a foreign key would be checked after each"
		}
	})
	return cause
}

func changeTriggers(table *catalog.Table) *catalog.Function {
	return cmp.Or(table.OnChange, table.Triggers)
}

// cascadesTo lists the tables that foreign keys may make the change write to, or wait on. The target is one only if they lead back to it.
func (w *writing) cascadesTo() (reached []*catalog.Table) {
	var follow func(parent *catalog.Table, direct bool)
	follow = func(parent *catalog.Table, direct bool) {
		w.eachReferrer(parent, func(child *catalog.Table, key catalog.ForeignKey) {
			if (w.stmt.Verb == "delete" || key.Rewrites && (!direct || w.mayAssign(key.References))) && !slices.Contains(reached, child) {
				reached = append(reached, child)
				follow(child, false)
			}
		})
	}
	for _, r := range w.targets {
		if table := w.baseTable(r).table; table != nil {
			follow(table, true)
		}
	}
	return reached
}

// mayAssign reports whether an UPDATE may give one of these columns of its target a new value. An empty name is an expression.
func (w *writing) mayAssign(names []string) bool {
	table := w.target.table
	return table == nil || slices.ContainsFunc(names, func(name string) bool {
		column := table.Column(name)
		return column == nil || column.Computed || table.Triggers != nil && slices.Contains(changeTriggers(table).Assigns, name) ||
			slices.ContainsFunc(w.assignments(), func(a assignment) bool {
				return a.base.column == name && (a.value == nil || w.columnOf(a.value) != a.written)
			})
	})
}

// isAmong counts a table and its partitions as one.
func isAmong(table *catalog.Table, tables []*catalog.Table) bool {
	return table != nil && slices.ContainsFunc(tables, func(other *catalog.Table) bool {
		return other != nil && cmp.Or(other.Parent, other.Name) == cmp.Or(table.Parent, table.Name)
	})
}

// FitsOneStatement reports whether a shard is sure to get this many Existing rows at once.
func (w *RowWrite) FitsOneStatement(rows int) bool {
	return rows <= 1 || rows <= w.maxRows && w.newValues == 0
}

// takeSameValues reports whether one SET serves two rows.
func (w *RowWrite) takeSameValues(rows *NewRows, a, b int) bool {
	if w.newValues == 0 {
		return true
	}
	from := len(rows.Carried.Types) - w.newValues
	return slices.EqualFunc(rows.Fetched(a)[from:], rows.Fetched(b)[from:], func(x, y []byte) bool {
		return (x == nil) == (y == nil) && bytes.Equal(x, y)
	})
}
