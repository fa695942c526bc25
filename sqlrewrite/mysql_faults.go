package sqlrewrite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// secondTable keeps MySQL from running IN as a bare lookup in an index that it builds on a derived table or an input.
// That plan drops the subquery's other conditions, and is chosen only for a subquery of one table.
const secondTable = ", (SELECT 1) AS riffle_second"

// losesConditions reports whether q may be the operand of an IN on a server that has that plan.
func (p *planner) losesConditions(q *ast.Query) bool {
	return p.quirks.InLosesConditions && p.compared[q.Span] && !isLimited(unwrapped(q))
}

// looksUpExactly reports whether that plan is harmless: q has one column, which holds any value that is looked for.
// Otherwise the lookup rounds the value, and 2.5 is found among the integers.
func (p *planner) looksUpExactly(q *ast.Query) bool {
	outputs, _ := p.outputsOf(q)
	left := p.lookedFor[q]
	if len(outputs) != 1 || left == nil {
		return len(outputs) == 1
	}
	inner, outer := p.baseOf(outputs[0].ref).tableColumn(), p.baseOf(p.columnOf(left)).tableColumn()
	return inner != nil && outer != nil && (inner.Type == outer.Type || inner.Class == catalog.Integer && outer.Class == catalog.Integer)
}

// keepSigns casts a BIGINT UNSIGNED to a decimal where it is the column of < ALL, > ANY or their like.
// MySQL and MariaDB find the extreme of such a column as if it were signed, if it may hold NULL, as an input's may.
func (p *planner) keepSigns() (changes edits) {
	if !p.quirks.ExtremesLoseSign || !p.usesOf(p.root).split {
		return nil
	}
	for _, test := range p.setTests() {
		b := p.blocks[unwrapped(testedSet(test))]
		if isEquality(test) || test.End > p.end || b == nil || b.sel == nil || b.sel.Having != nil || len(b.outputs) != 1 {
			continue
		}
		if o := b.outputs[0]; o.expr != nil && passesSigned(p.baseOf(o.ref).tableColumn()) && !changes.covers(o.expr.Span) {
			changes.replace(o.expr.Span, "CAST("+p.source(o.expr.Span)+" AS DECIMAL(20))")
		}
	}
	return changes
}

// keepConditions gives a second table to an IN's subquery that is left with one.
func (p *planner) keepConditions(c *context, q *ast.Query) {
	b := p.blocks[unwrapped(q)]
	if !p.losesConditions(q) || b == nil || b.sel == nil || b.grouped() || !b.counted || b.cut == nil && len(b.relations) != 1 {
		return
	}
	if b.cut == nil {
		p.writeOutStars(&c.edits, b, p.qualified)
	}
	c.edits.insert(b.sel.FromList.End, secondTable)
}

// keepOwnConditions does the same where that table is a derived table, a CTE or a view of the client's.
func (p *planner) keepOwnConditions() (changes edits) {
	if !p.quirks.InLosesConditions || !p.usesOf(p.root).split {
		return nil
	}
	for q := range p.lookedFor {
		b := p.blocks[unwrapped(q)]
		if b == nil || b.sel == nil || len(b.relations) != 1 || b.relations[0].query == nil {
			continue
		}
		// Where the table is merged, its own conditions become the subquery's.
		if inner := unwrapped(b.relations[0].query); b.sel.Where != nil || !p.looksUpExactly(q) || inner.Select != nil && p.readsNested(inner) {
			c := &context{}
			p.keepConditions(c, q)
			changes = append(changes, c.edits...)
		}
	}
	return changes
}

func (p *planner) readsNested(q *ast.Query) bool {
	return slices.ContainsFunc(p.blocks[q].relations, func(r *relation) bool { return r.query != nil })
}

// sortRepeatedGroups gives a DISTINCT aggregate to the groups of a derived table that is computed for each outer row,
// so that they are found by sorting. In a temporary table MySQL uses, from the second row on, the last value of a computed
// key, and under a window that of any key.
func (p *planner) sortRepeatedGroups() (changes edits) {
	if !p.quirks.RegroupsStaleKeys || !p.usesOf(p.root).split {
		return nil
	}
	var repeated []*block
	for _, r := range p.relations {
		if r.query != nil && len(p.usesOf(r.query).free) > 0 {
			repeated = union(repeated, p.selectsOf(r.query))
		}
	}
	isComputed := func(key *ast.Expr) bool { return p.baseOf(p.columnOf(key)).tableColumn() == nil }
	for _, b := range repeated {
		if !b.sel.GroupList.Empty() && !b.sel.WithRollup && (len(b.windows) > 0 || slices.ContainsFunc(b.sel.GroupBy, isComputed)) &&
			!slices.ContainsFunc(b.aggregates, func(e *ast.Expr) bool { return e.Distinct && e.Op != "min" && e.Op != "max" }) {
			for _, key := range b.sel.GroupBy {
				if digest := p.digestOfLong(key); digest != "" {
					changes.insert(b.sel.GroupList.End, ", "+digest)
				}
			}
			changes.addHaving(b.sel, b.sel.GroupList.End, "count(DISTINCT 0) >= 0")
		}
	}
	return changes
}

// emptySums are what the aggregates that MySQL may leave stale give for no rows.
var emptySums = map[string]string{"count": "0", "sum": "NULL", "avg": "NULL"}

// guardDistinctSums keeps a correlated query with no GROUP BY from asking for a DISTINCT aggregate of no rows.
// MySQL then gives the value of the run before, if nothing asked for that one.
func (p *planner) guardDistinctSums() (changes edits) {
	if !p.quirks.RegroupsStaleKeys || !p.usesOf(p.root).split {
		return nil
	}
	for q, b := range p.blocks {
		if b.sel == nil || b.tangled || !b.sel.GroupList.Empty() || len(p.usesOf(q).free) == 0 {
			continue
		}
		// A derived table may be given its reader's conditions as a HAVING.
		alwaysRead := b.sel.Having == nil && len(b.outputs) == 1 && b.outputs[0].expr != nil &&
			!slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query != nil && slices.Contains(p.selectsOf(r.query), b) })
		for _, call := range b.aggregates {
			guards := func(e *ast.Expr) bool {
				return e.Op == "if" && len(e.Args) == 3 && e.Args[1] == call && p.source(e.Args[0].Span) == "count(*)"
			}
			if empty := emptySums[call.Op]; empty != "" && call.Distinct && !slices.ContainsFunc(p.calls, guards) &&
				(!alwaysRead || b.outputs[0].expr.Bare() != call) {
				changes.insert(call.Start, "IF(count(*), ")
				changes.insert(call.End, ", "+empty+")")
			}
		}
	}
	return changes
}

// keepLateralJoins wraps the column of a min or max over a join to a LATERAL table or a JSON_TABLE.
// MySQL would take the value from an index, whether or not its row joins.
func (p *planner) keepLateralJoins() (changes edits) {
	if !p.quirks.ExtremesSkipLaterals || !p.usesOf(p.root).split {
		return nil
	}
	for _, b := range p.blocks {
		for _, call := range b.aggregates {
			if (call.Op == "min" || call.Op == "max") && b.sel != nil && b.sel.GroupList.Empty() && len(call.Args) == 1 &&
				p.baseOf(p.columnOf(call.Args[0])).tableColumn() != nil && p.joinsLaterally(b) {
				changes.replace(call.Args[0].Span, "COALESCE("+p.source(call.Args[0].Span)+")")
			}
		}
	}
	return changes
}

// joinsLaterally reports whether a relation of b, or of a table that may be merged into it, reads one of its neighbours.
func (p *planner) joinsLaterally(b *block) bool {
	return slices.ContainsFunc(b.relations, func(r *relation) bool {
		return slices.ContainsFunc(p.relationUses(r).free, func(read *relation) bool { return read.block == b }) ||
			r.query != nil && r.query.Select != nil && (r.cte == nil || !r.cte.recursive) && p.joinsLaterally(p.blocks[r.query])
	})
}

// digestOfLong is a further key that brings equal strings together where they are too long for a sort to tell apart.
// It is "" for a key that reads no string.
func (p *planner) digestOfLong(key *ast.Expr) string {
	text := "(" + p.source(key.Span) + ")"
	if o := p.refs[key.Bare()].output; o != nil {
		text = "(" + p.outputText(&context{}, o) + ")"
		key = o.expr
	}
	readsString := key == nil
	key.Walk(func(e *ast.Expr) bool {
		if column := p.columnOf(e); column.column != "" || e.Query != nil {
			base := p.baseOf(column).tableColumn()
			readsString = readsString || base == nil || !isNumber(base) && !strings.HasPrefix(base.Type, "date") && !strings.HasPrefix(base.Type, "time")
		}
		return true
	})
	if !readsString || key != nil && p.exprUses(key).volatile() {
		return ""
	}
	weight := fmt.Sprintf("WEIGHT_STRING(IF(CONCAT(%[1]s) = CONCAT(%[1]s, ' '), RTRIM(%[1]s), CONCAT(%[1]s)))", text)
	return fmt.Sprintf("IF(LENGTH(%[1]s) > @@max_sort_length / 4, SHA2(%[1]s, 256), '')", weight)
}

// mayUniteUnsigned reports whether q may give an INT UNSIGNED straight to a set operation, on a server that widens one in a derived table.
func (p *planner) mayUniteUnsigned(q *ast.Query) bool {
	if !p.quirks.StoringWidens || slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query != nil && r.query.Holds(q.Span) }) {
		return false
	}
	var unites, unsigned bool
	for outer := range p.queryUses {
		unites = unites || outer.SetOp != "" && outer.Holds(q.Span)
	}
	for _, column := range p.refs {
		base := column.tableColumn()
		unsigned = unsigned || base != nil && base.Class == catalog.Integer && base.Max == math.MaxUint32
	}
	return unites && unsigned
}
