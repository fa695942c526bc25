package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
)

// unshareSets puts the EXCEPT or INTERSECT that a CTE ends in into a derived table.
// A second reader of that operation's own table finds no rows there, or no index.
func (p *planner) unshareSets() (changes edits) {
	u := p.usesOf(p.root)
	// A CTE with one reader is read twice if that reader is.
	if !p.quirks.SharesSetsBadly || !u.split || !slices.ContainsFunc(u.ctes, func(c *cte) bool { return c.readers > 1 }) {
		return nil
	}
	for _, c := range u.ctes {
		last := c.Query
		for last.Inner != nil {
			last = last.Inner
		}
		if c.recursive || last.SetOp != "except" && last.SetOp != "intersect" {
			continue
		}
		alias := ") AS riffle_set"
		if c.Columns != nil {
			alias += " (" + joinEach(c.Columns, ", ", p.mode.QuoteName) + ")"
		}
		if own := p.usesOf(c.Query); own.volatile() || own.split {
			alias += unmerged // or each reader would compute its own rows, or share that table if its inputs are small
		}
		changes.insert(c.Query.Start, "SELECT * FROM (")
		changes.insert(c.Query.End, alias)
	}
	return changes
}

// admitNulls unites the operands of an EXCEPT or INTERSECT with no rows of NULLs. As a derived table, that operation
// may otherwise have NOT NULL columns, in which an operand's NULL takes on the value of an earlier row.
func (p *planner) admitNulls() (changes edits) {
	if !p.quirks.SetsDropNulls || !p.usesOf(p.root).split {
		return nil
	}
	holdsNull := func(b *block) bool {
		return b == nil || !b.counted || slices.ContainsFunc(b.outputs, func(o output) bool { return p.isNullable(o.ref) })
	}
	atRisk := func(q *ast.Query) bool {
		return (q.SetOp == "except" || q.SetOp == "intersect") && slices.ContainsFunc(p.selectsOf(q), holdsNull)
	}
	for q := range p.queryUses {
		if !atRisk(q) {
			continue
		}
		outputs, counted := p.outputsOf(q)
		if !counted {
			continue
		}
		noRows := " UNION ALL SELECT NULL" + strings.Repeat(", NULL", len(outputs)-1) + " FROM DUAL WHERE FALSE"
		if q.SetOp == "except" {
			if !strings.HasSuffix(p.source(q.Left.Span), noRows) {
				changes.insert(q.Left.End, noRows)
			}
			continue
		}
		for _, operand := range parts(q) { // INTERSECT binds more tightly than UNION
			if text := p.source(operand.Span); !atRisk(unwrapped(operand)) && !strings.HasSuffix(text, noRows+")") {
				changes.replace(operand.Span, "("+text+noRows+")")
			}
		}
	}
	return changes
}
