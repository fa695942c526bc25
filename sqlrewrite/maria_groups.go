package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// When MariaDB groups sorted rows, it misses the step from a computed decimal to NULL, and makes one group of the two.
// Only a descending sort has that step. Riffle can bring one about: by a key that breaks ties, by a backward page,
// or by putting one input in the place of a join.

// keepNullGroups adds keys to GROUP BY that change at that step.
func (p *planner) keepNullGroups() (changes edits) {
	for q, b := range p.blocks {
		if tests := p.nullTests(&context{}, b); tests != nil && q.End <= p.end && !b.sel.WithRollup && p.usesOf(q).split {
			changes.insert(b.sel.GroupList.End, ", "+strings.Join(tests, ", "))
		}
	}
	return changes
}

// keepGatheredNullGroups does the same for the groups of a view. Under ROLLUP a further key would add rows.
func (p *planner) keepGatheredNullGroups(c *context, b *block) {
	switch tests := p.nullTests(c, b); {
	case tests == nil:
	case b.sel.WithRollup:
		p.fail(sqlerr.Refuse("cannot roll up in descending order of a computed key across shards",
			"under some plans MariaDB loses the group of NULL", "leave out DESC, and sort the result outside a subquery"))
	default:
		c.edits.insert(b.sel.GroupList.End, ", "+strings.Join(tests, ", "))
	}
}

// nullTests lists the keys that b's GROUP BY lacks. b may be nil.
func (p *planner) nullTests(c *context, b *block) (tests []string) {
	if !p.quirks.TiesWithNull || b == nil || b.sel == nil || !p.mayGroupDescending(b) {
		return nil
	}
	testOf := func(c *context, e *ast.Expr) string {
		if o := p.refs[e.Bare()].output; o != nil {
			return "(" + p.outputText(c, o) + ") <=> NULL"
		}
		return "(" + p.render(e.Span, c.edits) + ") <=> NULL"
	}
	for _, e := range b.sel.GroupBy {
		isTest := func(other *ast.Expr) bool { return p.source(other.Span) == testOf(&context{}, e) }
		isGathered := b.cut != nil && slices.Contains(b.cut.shardSide, e)
		if p.mayComputeDecimal(e) && !isGathered && !slices.ContainsFunc(b.sel.GroupBy, isTest) {
			tests = append(tests, testOf(c, e))
		}
	}
	return tests
}

// mayGroupDescending reports whether MariaDB may find b's groups by a descending sort, and not in a temporary table.
func (p *planner) mayGroupDescending(b *block) bool {
	descends := b.sel.GroupsDescend || p.isPaged(b) || slices.ContainsFunc(b.query.OrderBy, func(o ast.Ordering) bool { return o.Descending })
	return descends && (b.sel.WithRollup || strings.Contains(strings.ToLower(p.source(b.sel.Head)), "sql_big_result") ||
		slices.ContainsFunc(b.aggregates, func(e *ast.Expr) bool { return e.Distinct || !isSplittable(e) }))
}

// neverDecimal are the functions that are commonly grouped by, and whose result is no decimal whatever they are given.
var neverDecimal = strings.Fields("date date_format year quarter month monthname week yearweek day dayofmonth dayofweek dayname weekday " +
	"hour minute extract lower upper left substr substring substring_index concat")

func (p *planner) mayComputeDecimal(key *ast.Expr) bool {
	if base, _ := p.throughDerived(p.columnOf(key)); base.tableColumn() != nil || p.isConstant(key) {
		return false
	}
	if key = key.Bare(); p.refs[key].output != nil && p.refs[key].output.expr != nil {
		key = p.refs[key].output.expr.Bare()
	}
	return key.Kind != ast.Compare && key.Kind != ast.Is && (key.Kind != ast.Call || !slices.Contains(neverDecimal, key.Op)) &&
		!p.exprUses(key).volatile() // which is stored before it is sorted
}

// keepMissingRowsNull wraps the computed columns of outer-joined derived tables that the shards group by or aggregate.
// If MariaDB merges such a table and finds that it can have no rows, it computes the bare column all the same.
func (k *cut) keepMissingRowsNull() {
	for _, root := range ownExprs(k.block.query) {
		root.Walk(func(e *ast.Expr) bool {
			if k.quirks.ComputesMissingRows && k.refs[e].column != "" && k.isMergedExpression(k.refs[e]) && !k.inner.edits.covers(e.Span) {
				k.inner.edits.replace(e.Span, "COALESCE("+k.source(e.Span)+")")
			}
			return true
		})
	}
}

// isMergedExpression reports whether a column is computed by a derived table that can be merged, and that a join may find no row in.
func (p *planner) isMergedExpression(column ref) bool {
	for nullable := false; ; {
		o := p.innerColumn(column)
		if o == nil {
			return false
		} else if !isMergeable(p.blocks[unwrapped(column.relation.query)]) {
			return false
		} else if nullable = nullable || column.relation.nullable; o.ref.relation == nil {
			return nullable
		}
		column = o.ref
	}
}

// isMergeable reports whether the server may make a SELECT a part of the one that reads it.
func isMergeable(b *block) bool { return !isLimited(b.query) && !b.shaped() }
