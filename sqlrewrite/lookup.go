package sqlrewrite

import "slices"

// isLookup reports a query that finds at most one row by unique keys, and neither calls, locks nor counts anything.
func (p *planner) isLookup(plan *Plan) bool {
	b := p.blocks[p.root]
	if b == nil || b.sel == nil || len(p.blocks) > 1 || len(p.calls) > 0 || p.root.Offset != nil || !plan.Split ||
		plan.Effects != 0 || plan.Locks || plan.CountsRows || plan.Afresh || plan.UnknownTable || plan.Private {
		return false
	}
	var fixed []ref
	for _, r := range b.relations {
		if r.table == nil || r.table.View != "" || r.table.RowSecurity {
			return false
		}
		for _, name := range p.fixedColumns(r) {
			fixed = append(fixed, ref{relation: r, column: name})
		}
	}
	// Lookups share a transaction, in which each would wait for the locks on the others' partitions while it held its own.
	hasParts := func(r *relation) bool { return r.table.Parent.Name != "" || p.Schema.Catalog.HasParts(r.table) }
	return allKnown(b, p.determined(b, fixed)) && !slices.ContainsFunc(b.relations, hasParts)
}
