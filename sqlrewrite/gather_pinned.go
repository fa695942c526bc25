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

// loosenPinned wraps those in ANY_VALUE, since the condition stays on the shards. It does the like for pickedColumns.
func (p *planner) loosenPinned(b *block, text func(ref) string) (changes edits) {
	pinned, pick := p.pinnedColumns(b), func(expr string) string { return "ANY_VALUE(" + expr + ")" }
	if pinned == nil {
		pinned, pick = p.pickedColumns(b), firstValue
	}
	if len(pinned) == 0 {
		return nil
	}
	loosened := func(r ref) string {
		if slices.Contains(pinned, r) {
			return pick(text(r))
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
				r := p.refs[name]
				held := slices.IndexFunc(pinned, func(column ref) bool { return r == ref{relation: column.relation} })
				switch {
				case slices.Contains(pinned, r):
					changes.replace(name.Span, loosened(r))
				case held >= 0 && p.isWholeRow(name, r):
					changes.replace(name.Span, pick(p.typedRow(r.relation)))
				case held >= 0:
					p.refuseDependent(pinned[held])
				}
			}
			return true
		})
	}
	return changes
}
