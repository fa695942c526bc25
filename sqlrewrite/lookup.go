package sqlrewrite

import "slices"

// isLookup reports a query that finds at most one row by unique keys, and neither calls, locks nor counts anything.
func (p *planner) isLookup(plan *Plan) bool {
	b := p.blocks[p.root]
	if b == nil || b.sel == nil || len(p.blocks) > 1 || len(p.calls) > 0 || p.root.Offset != nil || !plan.Split ||
		plan.Effects != 0 || plan.Locks || plan.CountsRows || plan.Afresh || plan.UnknownTable || plan.Private {
		return false
	}
	if slices.ContainsFunc(b.relations, func(r *relation) bool { return r.table == nil || r.table.View != "" || r.table.RowSecurity }) {
		return false
	}
	var fixed []ref
	for _, r := range b.relations {
		for _, name := range p.fixedColumns(r) {
			fixed = append(fixed, ref{relation: r, column: name})
		}
	}
	return allKnown(b, p.determined(b, fixed))
}
