package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// Copies is what keeps the copies of a reference table alike.
type Copies struct {
	Table catalog.Name
	// Exclusive says that the rows which it changes may depend on other writers' rows.
	Exclusive bool
	// Reads are the reference tables that each shard reads by itself meanwhile, so that none may be changing.
	Reads []catalog.Name
	// Unlocked is the refusal for when nothing can hold those still, if it is the statement itself that reads them.
	Unlocked error
	// UnlockedTriggers is the same if a trigger does, which no other way of running the statement avoids.
	UnlockedTriggers error
	// Queried are those of Reads that stored code may read from the transaction's snapshot, with no lock.
	Queried []catalog.Name
	// PinsClock says that the server's own code will ask for the time.
	PinsClock bool
	// ReadsZone says that the shards may give the table times by their own time zones.
	ReadsZone bool
	// Witness is nil where the engine cannot show what a write has done.
	Witness  *Witness
	Compared []Compared
}

// checkCopies notes what must hold still while a reference table is written, and refuses what cannot be made to.
func (w *writing) checkCopies() {
	c, table := w.copies(), w.target.table
	w.checkShardsOwn()
	w.findCopiesRead(c)
	c.Witness = w.witness()
	c.ReadsZone = w.stmt.Verb != "delete" && slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return strings.Contains(c.Type, "time") })
	changes := w.stmt.Verb == "update" || w.stmt.Conflict != nil && w.stmt.Conflict.Set != nil
	c.PinsClock = c.PinsClock || w.traits.PinsClock && slices.ContainsFunc(table.Columns, func(c catalog.Column) bool {
		return changes && c.Unsteady || c.NotNull && strings.HasPrefix(c.Type, "timestamp") // there NULL may mean the time
	})
	for _, call := range w.calls {
		if call.Op == "default" && len(call.Args) == 1 && w.variesByDefault(table.Column(lastName(call.Args[0]))) {
			w.refuse("cannot write "+w.source(call.Span)+" to a reference table", "each shard's copy would get another value", "write DEFAULT alone")
		}
	}
	w.eachReferrer(table, func(child *catalog.Table, _ catalog.ForeignKey) {
		if placed := w.Schema.Placement(child); w.stmt.Ignore && (changes || !w.isInsert()) && (placed == nil || placed.Placement != shardmap.Reference) {
			w.refuse("cannot IGNORE errors in this write to the reference table "+table.Name.Name,
				"each shard would pass over the rows that its own part of "+child.Name.Name+" refers to", "leave IGNORE out")
		}
	})
}

func (w *writing) copies() *Copies {
	if w.out.Copies == nil {
		w.out.Copies = &Copies{Table: w.target.placement.Name}
	}
	return w.out.Copies
}

// findCopiesRead notes the reference tables that the statement reads, other than for new rows, which are worked out once.
func (w *writing) findCopiesRead(c *Copies) {
	inRows := func(span ast.Span) bool { return w.stmt.Rows != nil && w.stmt.Rows.Holds(span) }
	for _, r := range w.relations {
		if isReference(r) && r != w.target && !inRows(r.source.Span) {
			c.Reads = union(c.Reads, []catalog.Name{r.placement.Name})
		}
	}
	for _, call := range w.calls {
		if !inRows(call.Span) {
			w.noteCodeReads(c, w.function(call.Op))
		}
	}
	unlocked := sqlerr.Refuse("cannot read a reference table in this write to "+c.Table.Name+" under READ COMMITTED",
		"a write to it meanwhile would make the copies differ", "use REPEATABLE READ, or read first and pass the result as a value")
	if c.Reads != nil {
		c.Unlocked = unlocked
	}
	if triggers := w.triggerCode(w.target.table); triggers.hiddenReference {
		w.noteCodeReads(c, triggers)
		c.UnlockedTriggers = sqlerr.Refuse("cannot write to "+c.Table.Name+" under READ COMMITTED, because a trigger reads a reference table",
			unlocked.Cause, "use REPEATABLE READ, or drop the trigger and give its value in the statement")
	}
}

func (w *writing) noteCodeReads(c *Copies, u *uses) {
	// SELECT … INTO and cursors are queries of their own. A subquery locks as the write does.
	queries := u.code.Mentions("into", "cursor", "for")
	for _, table := range u.code.Used {
		if placed := w.Schema.Placement(table); placed != nil && placed.Placement == shardmap.Reference {
			if c.Reads = union(c.Reads, []catalog.Name{placed.Name}); queries {
				c.Queried = union(c.Queried, []catalog.Name{placed.Name})
			}
		}
	}
}

// variesByDefault reports whether each copy of a reference table might give a column another default.
func (w *writing) variesByDefault(column *catalog.Column) bool {
	return isReference(w.target) && column != nil && column.Unsteady && column.Default != "" && !column.Auto
}

// changeCopies plans an UPDATE or DELETE of a reference table. Every shard runs it if all are sure to do the same.
func (w *writing) changeCopies(c *Change, guards edits) {
	w.reject(c.OneShardOnly)
	c.Whole = Place{Split: true}
	w.copies().Exclusive = len(w.block.relations) > 1 || len(w.relations) > 1 || !w.namesOneRow()
	spread := w.spread(c)
	steady := w.freezeClocks(ast.Span{End: w.stmt.ReturningClause.Start}, &spread.edits) && w.query.Limit == nil &&
		(w.copies().Witness != nil || !w.leavesChoice())
	for _, a := range w.assignments() {
		if column := a.base.tableColumn(); a.value != nil && isDefault(a.value) && w.variesByDefault(column) {
			steady = steady && !w.isVolatile(column.Default)
			spread.edits.replace(a.value.Span, w.freezeDefault(column, false))
		}
	}
	spread.edits = append(spread.edits, w.guardsWithin(spread)...)
	if w.finishSpread(c, spread); steady && c.OneShardOnly == nil && len(c.Inputs) == 0 && w.copies().Unlocked == nil {
		return
	}
	if c.ByKeys = w.byKeys(); !steady {
		hint := "give the table a primary key, and leave other tables out of the statement"
		if w.addsSelectPolicies() {
			hint = "under row security, name a column of the table in WHERE or RETURNING"
		}
		c.OneShardOnly = sqlerr.Refuse("cannot change the reference table "+w.target.name+" like this", "its copies could come to differ", hint)
	}
	if len(guards) > 0 {
		c.ByKeys = nil
	}
}

// byOrder are the words of code, and the aggregates, whose value may depend on the order in which a plan reads its rows.
var byOrder = []string{"limit", "over", "any_value", "group_concat", "json_arrayagg", "json_objectagg"}

// leavesChoice reports whether shards with equal rows may write different values, if they choose different plans.
func (w *writing) leavesChoice() bool {
	for q := range w.blocks {
		if q != w.query && isLimited(q) {
			return true
		}
	}
	// Of several rows that join to one, any may give it its values.
	for _, a := range w.stmt.Set {
		if slices.ContainsFunc(w.exprUses(a.Value).free, func(r *relation) bool { return r != w.targets[0] && !w.isJoinedByKey(r) }) {
			return true
		}
	}
	return slices.ContainsFunc(w.calls, func(call *ast.Expr) bool {
		return call.Over != nil || slices.Contains(byOrder, call.Op) || w.function(call.Op).code.Mentions(byOrder...)
	})
}

func (w *writing) isJoinedByKey(r *relation) bool {
	equated := w.fixedColumns(r)
	for _, c := range w.block.conditions {
		for side := 0; c.equal != nil && side < 2; side++ {
			if c.equal[side].relation == r {
				equated = append(equated, c.equal[side].column)
			}
		}
	}
	return slices.ContainsFunc(w.uniqueKeys(r), func(key []string) bool { return holdsAll(equated, key) })
}

// freezeClocks replaces the calls in span that tell the time, and reports whether all that is left is the same on every shard.
func (w *writing) freezeClocks(span ast.Span, changes *edits) (steady bool) {
	steady = true
	for _, call := range w.calls {
		inView := call.End > w.end
		if call.Kind != ast.Call && call.Kind != ast.Variable || !inView && !span.Holds(call.Span) || w.callVariance(call) == 0 || changes.covers(call.Span) {
			continue
		}
		if u := w.exprUses(call); inView || len(u.free)+len(u.ctes) > 0 || w.varianceOf(call)&catalog.Volatile != 0 {
			steady = false
		} else {
			changes.replace(call.Span, w.freezeValue(fetched{expr: w.source(call.Span), use: w.useOf(call.Span)}, false))
		}
	}
	return steady
}
