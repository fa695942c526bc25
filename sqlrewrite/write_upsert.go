package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// checkUpsert refuses an INSERT that could miss the row that it conflicts with, or move the one that it meets.
func (w *writing) checkUpsert() {
	stmt, target := w.stmt, NewTarget(w.Schema, w.target.table)
	var arbiters [][]string
	if stmt.Conflict != nil && stmt.Conflict.Target != nil {
		arbiters = [][]string{nil}
		for _, e := range stmt.Conflict.Target {
			if e = e.Bare(); e.Kind == ast.Column {
				arbiters[0] = append(arbiters[0], lastName(e))
			}
		}
	} else if stmt.Conflict != nil || stmt.Ignore || stmt.Verb == "replace" {
		for _, index := range target.Table.Indexes {
			if index.Unique {
				arbiters = append(arbiters, index.Columns)
			}
		}
	}
	if target.IsSplit() && slices.ContainsFunc(arbiters, func(columns []string) bool { return !target.holdsEverywhere(columns) }) {
		w.doom("a row that it conflicts with may lie on another shard", "conflict on a unique key that includes "+target.Placement.Key)
	}
	for _, a := range w.assignments() {
		if column, guarded := w.guardedColumn(a); guarded && !w.keepsPlace(a) {
			w.reject(refuseChange(target.Table.Name.Name, column))
		} else if c := a.base.tableColumn(); isDefault(a.value) && w.variesByDefault(c) {
			w.refuse("cannot upsert the default of "+c.Name+" into a reference table", "each shard's copy would get another", "assign it from the new row")
		}
	}
}

// keepsPlace reports whether an upsert gives a column its old value or the new row's, both of which belong on the shard.
func (w *writing) keepsPlace(a assignment) bool {
	if a.value == nil {
		return false
	}
	e := a.value.Bare()
	if e.Kind == ast.Call && (e.Op == "values" || e.Op == "value" || e.Op == "last_insert_id") && len(e.Args) == 1 && !w.traits.ExcludedRow {
		return w.columnOf(e.Args[0]) == a.written
	}
	row := w.stmt.RowAlias
	if w.traits.ExcludedRow {
		row = "excluded"
	}
	return e.Kind == ast.Column && slices.Equal(e.Names, []string{row, a.written.column})
}

// secondMeeting makes an upsert fail at a row that an earlier request of the same statement has written, if one request would.
func (in *inserting) secondMeeting() (guard edits) {
	conflict, table := in.stmt.Conflict, in.target.table
	before, after := in.Dialect.UnlessMarked(in.mode.QuoteName(in.target.name), RowLimit.marker())
	switch {
	case conflict == nil || conflict.Set == nil || before == "" || table != nil && table.View != "":
	case conflict.Where == nil:
		guard.insert(conflict.Set[len(conflict.Set)-1].End, " WHERE "+before+"TRUE"+after)
	default:
		guard.insert(conflict.Where.Start, before)
		guard.insert(conflict.Where.End, after)
	}
	return guard
}

// checkConflictReadsNoSource refuses an upsert that names the tables of its query, which the rows' shards do not get.
func (in *inserting) checkConflictReadsNoSource() {
	if in.stmt.Conflict == nil || in.traits.ExcludedRow {
		return
	}
	for _, a := range in.stmt.Conflict.Set {
		a.Value.Walk(func(e *ast.Expr) bool {
			if e.Kind == ast.Column && in.refs[e].relation == nil {
				in.refuse("cannot read "+in.source(e.Span)+" in the upsert", "the query's rows are fetched first, and written by themselves",
					"select it into a column, and assign VALUES(column)")
			}
			return true
		})
	}
}

// mayUpsertNull reports whether ON DUPLICATE KEY UPDATE, or a trigger that it fires, may give NULL to a NOT NULL column.
func (in *inserting) mayUpsertNull() bool {
	if in.stmt.Conflict == nil || in.traits.ExcludedRow {
		return false
	} else if table := in.target.table; table == nil || table.Triggers != nil && len(table.Triggers.Assigns) > 0 {
		return true
	}
	return slices.ContainsFunc(in.assignments(), func(a assignment) bool {
		column := a.base.tableColumn()
		return column == nil || column.NotNull && !in.isNeverNull(a.value)
	})
}

func (in *inserting) isNeverNull(e *ast.Expr) bool {
	switch e = e.Bare(); {
	case e.Kind == ast.Column:
		column := in.columnOf(e).tableColumn()
		return column != nil && column.NotNull
	case isArithmetic(e) && e.Op != "/", e.Kind == ast.Call && (e.Op == "values" || e.Op == "value"):
		return every(e.Args, in.isNeverNull)
	}
	return (e.Kind == ast.Literal || e.Kind == ast.Marker) && isNumberLiteral(e.Ref.Kind) || clockCall.MatchString(in.source(e.Span))
}
