package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// MariaDB has faults that show under some plans only. A rewritten query could meet one that the client's own would not.

// keepFinalSorts ends the ORDER BY of groups that have windows in an aggregate. MariaDB drops an ORDER BY
// that the GROUP BY begins with, although the windows then shuffle the groups.
func (p *planner) keepFinalSorts() (changes edits) {
	for q, b := range p.blocks {
		switch {
		case !p.mayLoseSort(q):
		case p.isPaged(b):
			p.fail(refuseOrder())
		case q.End <= p.end && !q.WithTies:
			changes.insert(q.OrderBy[len(q.OrderBy)-1].End, ", count(*)")
		}
	}
	return changes
}

func (p *planner) mayLoseSort(q *ast.Query) bool {
	b := p.blocks[q]
	return p.quirks.WindowsLoseSort && q.OrderBy != nil && b != nil && b.sel != nil && !b.sel.GroupList.Empty() && len(b.windows) > 0 &&
		!slices.Contains(b.aggregates, q.OrderBy[len(q.OrderBy)-1].Expr.Bare())
}

// keepTies adds keys that tell NULL apart, for WITH TIES. MariaDB takes a computed decimal to tie with the NULL after it.
func (p *planner) keepTies() (changes edits) {
	for q := range p.blocks {
		if keys := p.falselyTied(q); keys != nil && q.End <= p.end {
			changes.insert(q.OrderBy[len(q.OrderBy)-1].End, ", "+joinEach(keys, ", ", func(key string) string { return "(" + key + ") IS NULL" }))
		}
	}
	return changes
}

// falselyTied lists the computed keys of WITH TIES, unless keepTies has added to them.
func (p *planner) falselyTied(q *ast.Query) (keys []string) {
	if !p.quirks.TiesWithNull || !q.WithTies || q.Select == nil {
		return nil
	}
	for _, e := range orderExprs(q) {
		base, _ := p.throughDerived(p.columnOf(e))
		switch output := p.refs[e.Bare()].output; {
		case e.Kind == ast.Is && e.Op == "null" && e.Args[0].Kind == ast.Paren:
			keys = slices.DeleteFunc(keys, func(key string) bool { return "("+key+")" == p.source(e.Args[0].Span) })
		case base.tableColumn() != nil:
		case output != nil:
			keys = append(keys, p.outputText(&context{}, output))
		default:
			keys = append(keys, p.source(e.Span))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return keys
}

// checkOrder refuses to gather for a query whose LIMIT rests on an order that keepFinalSorts or keepTies could not mend.
func (p *planner) checkOrder(q *ast.Query) {
	if isLimited(q) && (p.mayLoseSort(q) || p.falselyTied(q) != nil) {
		p.fail(refuseOrder())
	}
}

func refuseOrder() *sqlerr.Error {
	return sqlerr.Refuse("cannot rely on this query's order across shards", "under some plans MariaDB gets it wrong",
		"compute the groups, windows and sort keys in a subquery, and sort by its columns outside it and outside any view")
}

// keepOffset gives a SELECT DISTINCT a HAVING that always holds. MariaDB takes an input of one row or none for
// a constant, and forgets the OFFSET of distinct constants unless there is a HAVING left to test.
func (p *planner) keepOffset(c *context, q *ast.Query) {
	if sel := q.Select; p.quirks.DistinctLosesOffset && sel != nil && sel.Distinct && q.Offset != nil && sel.Windows == nil {
		c.edits.addHaving(sel, sel.Tail.End, "RAND() < 2")
	}
}

// checkDistinctTests refuses to gather for a subquery that is a DISTINCT of IS tests alone. Over bound values
// these turn out constant, and MariaDB then takes the subquery's row for NULL.
func (p *planner) checkDistinctTests(q *ast.Query) {
	if p.quirks.DistinctLosesOffset && q.Select != nil && q.Select.Distinct &&
		slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query != nil && unwrapped(r.query) == q }) &&
		!slices.ContainsFunc(p.blocks[q].outputs, func(o output) bool { return o.expr == nil || o.expr.Bare().Kind != ast.Is }) {
		p.fail(sqlerr.Refuse("cannot read a SELECT DISTINCT of only IS NULL tests as a table across shards",
			"under some plans MariaDB gets it wrong", "write GROUP BY in place of DISTINCT"))
	}
}

// unmerged keeps a derived table of Riffle's making from being merged into the block that reads it.
const unmerged = " LIMIT 18446744073709551615"

// losesRowsIfMerged reports whether q is read by a block that has windows. If MariaDB merges a derived table
// into such a block, an IN subquery on one of its columns can match nothing.
func (p *planner) losesRowsIfMerged(q *ast.Query) bool {
	return p.quirks.WindowsLoseRows && q != nil && slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query == q && len(r.block.windows) > 0 })
}

// mustStayUnmerged adds the tables in which keepMissingRowsNull's fault lies in wait: MariaDB knows when an input has no rows.
func (p *planner) mustStayUnmerged(q *ast.Query) bool {
	return p.losesRowsIfMerged(q) || p.quirks.ComputesMissingRows && slices.ContainsFunc(p.relations, func(r *relation) bool {
		return r.query == q && r.nullable &&
			slices.ContainsFunc(r.columns, func(name string) bool { return p.isMergedExpression(ref{relation: r, column: name}) })
	})
}

// keepUnmerged keeps the client's own such tables from being merged: q, which reads inputs, and those in its FROM that read none.
func (p *planner) keepUnmerged(c *context, q *ast.Query) {
	tables := []*ast.Query{q}
	for _, r := range p.relations {
		if inner := r.query; r.block.query == q && inner != nil && inner.End <= p.end && !p.mustGather(c, p.usesOf(inner)) {
			tables = append(tables, inner)
		}
	}
	for _, table := range tables {
		inner := unwrapped(table)
		last := edit{ast.Span{Start: inner.End, End: inner.End}, unmerged}
		// A table that is gathered whole has its LIMIT in the text that stands for it.
		if inner.Select != nil && !isLimited(inner) && inner.Lock.Empty() && p.mustStayUnmerged(table) &&
			!c.edits.covers(inner.Span) && !slices.Contains(c.edits, last) {
			c.edits = append(c.edits, last)
		}
	}
}

// losesOuterColumns reports whether MariaDB may fail to run the statement again once it is prepared: a subquery
// then misses the outer columns that it found in a nested query. gathered says that inputs stand for the tables.
func (p *planner) losesOuterColumns(gathered bool) bool {
	isNested := func(r *relation) bool { return gathered || r.query != nil || r.block.query != unwrapped(p.root) }
	for q := range p.blocks {
		if p.quirks.PreparedPlansDecay && slices.ContainsFunc(p.usesOf(q).free, isNested) {
			return true
		}
	}
	return false
}
