package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/db"
)

// StaleRowMark is in the error of a shard whose row has changed since a write by keys fetched it.
const StaleRowMark = "riffle_stale_row"

// isRechecked reports whether the row's shard tests a condition again as it writes.
func (w *writing) isRechecked(c condition) bool {
	return c.inWhere && w.target.isSplitTable() && w.isOwn(c.expr) && w.varianceOf(c.expr) == 0
}

// readBeforehand lists the expressions that only the fetch of a write by keys evaluates.
func (w *writing) readBeforehand() (exprs []*ast.Expr) {
	for _, c := range w.block.conditions {
		if c.expr != nil && !w.isRechecked(c) {
			exprs = append(exprs, c.expr)
		}
	}
	for _, a := range w.assignments() {
		exprs = append(exprs, w.foreignParts(a.value)...)
	}
	for _, subscript := range subscripts(w.stmt.Set) {
		exprs = append(exprs, w.foreignParts(subscript)...)
	}
	return exprs
}

// watchedColumns lists the target's columns, other than its key, on which the fetch's answer rests.
func (w *writing) watchedColumns(key []string) (watched []string) {
	exprs, read := w.readBeforehand(), map[string]bool{}
	for name, column := range w.refs {
		if column.relation == w.target && (slices.ContainsFunc(exprs, func(e *ast.Expr) bool { return e.Holds(name.Span) }) ||
			slices.ContainsFunc(w.stmt.From, func(s *ast.Source) bool { return s.Holds(name.Span) })) {
			read[column.column] = true
		}
	}
	// USING and NATURAL name no column in an expression.
	joinsByName := slices.ContainsFunc(w.block.conditions, func(c condition) bool { return c.expr == nil })
	for _, column := range w.target.table.Columns {
		if (read[column.Name] || read[""] || joinsByName && w.target.used[column.Name]) && !slices.Contains(key, column.Name) {
			watched = append(watched, w.qualified(ref{relation: w.target, column: column.Name}))
		}
	}
	return watched
}

// watch makes sure that no row is written once the columns that picked it, or gave its values, have changed.
// It adds to the conditions that match the row's key, which must be all that has been fetched so far.
func (w *writing) watch(rows *RowWrite, key, match []string, fetch func(fetched) string) []string {
	rows.keyColumns = len(key)
	watched := w.watchedColumns(key)
	if len(watched) == 0 {
		return match
	} else if rows.LocksSource = w.traits.WritesReadLatest; rows.LocksSource || isReference(w.target) { // see Copies.Exclusive
		return match
	}
	sum := w.Dialect.Checksum(watched)
	rows.hasChecksum = true
	// The cast fails for the mark. CASE keeps it from other rows, whatever the order of the conditions.
	verdict := "CASE WHEN (" + and(match...) + ") IS NOT TRUE THEN 'f' WHEN " + sum + " = " + fetch(fetched{expr: sum}) + " THEN 't' ELSE '" + StaleRowMark + "' END"
	return append(match, w.Dialect.Cast(verdict, AsBoolean))
}

// Checksum gives the part of a fetched row that stands for its watched columns. It may be nil.
func (w *RowWrite) Checksum(row db.Row) []byte {
	if !w.hasChecksum {
		return nil
	}
	return row[w.keyColumns]
}
