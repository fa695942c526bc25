package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// pinnedColumns lists the dependents of b that only a condition such as "column = 7" determines, if that leaves no others.
func (p *planner) pinnedColumns(b *block) []ref {
	if !p.quirks.ConstantsDetermine || !b.grouped() || b.sel.GroupingSets {
		return nil
	}
	columns, determined := p.dependents(b)
	if determined {
		return nil
	}
	var fixed []ref
	for _, e := range b.sel.GroupBy {
		fixed = append(fixed, p.columnOf(e))
	}
	for _, c := range b.conditions {
		for i := 0; c.expr != nil && isPlainEquality(c.expr.Bare()) && i < 2; i++ {
			sides := c.expr.Bare().Args
			if column := p.columnOf(sides[i]); slices.Contains(c.restricts, column.relation) && p.isConstant(sides[1-i]) {
				fixed = append(fixed, column)
			}
		}
	}
	if known := p.determined(b, fixed); !every(columns, func(r ref) bool { return isKnown(known, r) }) {
		return nil
	}
	return columns
}

// loosenPinned wraps those in ANY_VALUE, since the condition stays on the shards.
func (p *planner) loosenPinned(b *block, text func(ref) string) (changes edits) {
	pinned := p.pinnedColumns(b)
	if pinned == nil {
		return nil
	}
	loosened := func(r ref) string {
		if slices.Contains(pinned, r) {
			return "ANY_VALUE(" + text(r) + ")"
		}
		return text(r)
	}
	if b.counted {
		p.writeOutStars(&changes, b, loosened)
	}
	for _, root := range ownExprs(b.query) {
		root.Walk(func(e *ast.Expr) bool {
			isIt := func(group *ast.Expr) bool { return p.identity(group) == p.identity(e) }
			if slices.Contains(b.aggregates, e) || slices.ContainsFunc(b.sel.GroupBy, isIt) {
				return false
			}
			for _, name := range append(p.columnsWithin(e.Query), e) {
				if slices.Contains(pinned, p.refs[name]) {
					changes.replace(name.Span, loosened(p.refs[name]))
				}
			}
			return true
		})
	}
	return changes
}
