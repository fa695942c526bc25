package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// checkExpansion refuses to write out a view whose owner may see other rows than its reader.
func (p *planner) checkExpansion(view *relation) {
	if view.table.AsInvoker {
		return
	}
	refuse := func(cause, hint string) {
		p.fail(sqlerr.Refuse("cannot read the view "+view.table.Name.Name+" across shards", cause, hint+", or filter by the shard key"))
	}
	for _, r := range p.relations {
		if view.query.Holds(r.source.Span) && r.table != nil && r.table.RowSecurity {
			refuse("it reads "+r.table.Name.Name+", which has row security, with its owner's rights", "set security_invoker on the view")
		}
	}
	if p.traits.ViewsRunAsOwner && p.asksWhoRuns(view) {
		refuse("it may call CURRENT_USER or CURRENT_ROLE, which would name its reader in place of its definer", "declare it SQL SECURITY INVOKER")
	}
}

var whoRuns = []string{"current_user", "current_role"}

// asksWhoRuns reports whether a view, or a function or view that runs as its caller does, may ask which account that is.
func (p *planner) asksWhoRuns(view *relation) bool {
	return slices.ContainsFunc(p.calls, func(call *ast.Expr) bool {
		return view.query.Holds(call.Span) && (slices.Contains(whoRuns, call.Op) || p.function(call.Op).code.Mentions(whoRuns...))
	}) || slices.ContainsFunc(p.views, func(inner *relation) bool {
		return inner.query != nil && inner.table.AsInvoker && view.query.Holds(inner.source.Span) && p.asksWhoRuns(inner)
	})
}

// keepRights notes a query that needs the same grants as the statement's use of a view, which no shard will see once it is written out.
func (p *planner) keepRights(view *relation) {
	if view.source.End > p.end { // the view that reads it answers for it
		return
	}
	list := "1"
	for i, column := range view.table.Columns {
		if view.usedAll || view.used[view.columns[i]] {
			list += ", " + p.mode.QuoteName(column.Name)
		}
	}
	p.viewGates = union(p.viewGates, []Check{{SQL: "SELECT " + list + " FROM " + p.quoteTable(view.table.Name) + " WHERE false"}})
}
