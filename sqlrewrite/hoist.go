package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// hoistPaging moves paging functions out of a subquery that has no order, into the ordered query that wraps it.
func (p *planner) hoistPaging() (changes edits) {
	for q, outer := range p.blocks {
		if outer.sel == nil || q.OrderBy == nil || len(outer.relations) != 1 || outer.relations[0].source.Kind != ast.Derived {
			continue
		}
		wrapped := unwrapped(outer.relations[0].query)
		if inner := p.blocks[wrapped]; inner != nil && inner.sel != nil && p.isPaged(inner) && wrapped.OrderBy == nil && !isLimited(wrapped) {
			p.hoist(&changes, inner, outer)
		}
	}
	return changes
}

func (p *planner) hoist(changes *edits, inner, outer *block) {
	for _, c := range inner.conditions {
		if pagingCondition(c.expr) == nil || !c.inWhere {
			continue
		}
		changes.replace(c.expr.Span, "TRUE")
		if where := outer.sel.Where; where != nil {
			changes.replace(where.Span, and(p.source(where.Span), p.source(c.expr.Span)))
		} else {
			changes.insert(outer.sel.FromList.End, " WHERE "+p.source(c.expr.Span))
		}
	}
	for _, o := range inner.outputs {
		if call := pagingColumn(o.expr); call != nil {
			changes.replace(call.Span, p.standIn(call))
		}
	}
	hoisted := func(r ref) *ast.Expr {
		if o := p.innerColumn(r); o != nil {
			return pagingColumn(o.expr)
		}
		return nil
	}
	for e, r := range p.refs {
		if r.relation == outer.relations[0] && hoisted(r) != nil {
			changes.replace(e.Span, p.source(hoisted(r).Span))
		}
	}
	if slices.ContainsFunc(outer.outputs, func(o output) bool { return o.expr == nil && hoisted(o.ref) != nil }) {
		p.writeOutStars(changes, outer, func(r ref) string {
			if call := hoisted(r); call != nil {
				return p.source(call.Span)
			}
			return p.qualified(r)
		})
	}
}
