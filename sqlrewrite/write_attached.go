package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// checkAttached refuses a write whose defaults or constraints call code that would miss rows, on the shard that runs it.
func (w *writing) checkAttached(table *catalog.Table) {
	if w.stmt.Verb == "delete" {
		return
	}
	target := NewTarget(w.Schema, table)
	for _, column := range table.Columns {
		if column.Default == "" || !w.mayUseDefault(column.Name) {
			continue
		}
		name := "the default of " + column.Name
		code := w.calledCode(name, sqltext.Names(column.Default), table)
		if w.reject(cmp.Or(code.strays, code.passedWrites)); code.effects&catalog.RunsAnySQL != 0 {
			code = w.code(name, catalog.Query(column.Default), nil) // its arguments may name tables
		}
		// The planner works these out, as a query.
		planned := target.find(column.Name) >= 0 || w.variesByDefault(&column)
		if w.checkSettings(name, code); !planned && missesRows(target, code, false) {
			w.refuse("cannot use "+name+" in "+table.Name.Name, "it may use a table that the row's shard does not hold whole",
				"name the column, and give its value")
		}
	}
	checks := w.calledCode("a constraint, index or generated column of "+table.Name.Name, w.Schema.Catalog.OnWrite[table.Name.Name], table)
	if w.reject(cmp.Or(checks.strays, checks.passedWrites)); missesRows(target, checks, target.IsSplit()) {
		w.refuse("cannot write to "+table.Name.Name+", because of a constraint, an index or a generated column",
			"its code may use a table that the row's shard does not hold whole", "list that table with `reference: true`, or drop the constraint")
	}
}

func (w *writing) mayUseDefault(column string) bool {
	return w.isInsert() && !slices.Contains(w.stmt.Columns, column) || slices.Contains(sqltext.Mentions(w.source(w.query.Span)), "default")
}

// missesRows reports whether a table's code needs rows that the shard which runs it may lack.
// With readsOwnShard it may read sharded tables, as a trigger does.
func missesRows(target *Target, u *uses, readsOwnShard bool) bool {
	writes := u.effects&catalog.Writes != 0
	return (writes || u.code.Mentions("from")) &&
		(u.code.Sharded != nil && (writes || !readsOwnShard) || u.unlisted && target.Placement != nil || u.hiddenReference && writes)
}
