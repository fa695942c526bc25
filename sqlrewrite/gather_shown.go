package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// carried writes a column for an input. evaluated are the conditions that are tested before its rows are gathered.
//
// MySQL's JSON travels as text, from which not every value can be restored. One that is only shown stays text.
func (p *planner) carried(column ref, evaluated []*ast.Expr) string {
	if p.groupsAsText(column) || p.isDocument(column) && p.isOnlyShown(column, evaluated) {
		return p.Dialect.Cast(p.qualified(column), AsText)
	}
	return p.qualified(column)
}

// carryOutputs is carried for a SELECT that is gathered whole.
func (p *planner) carryOutputs(m *Merge, q *ast.Query) {
	for i := 0; q.Select != nil && m.Split && i < len(p.blocks[q].outputs); i++ {
		if b := p.blocks[q]; p.isDocument(b.outputs[i].ref) && !b.shaped() && p.onlyShows(b, &b.outputs[i]) {
			m.columns[i] = p.Dialect.Cast(m.columns[i], AsText)
		}
	}
}

func (p *planner) isDocument(column ref) bool {
	base, _ := p.throughDerived(column)
	return !p.traits.JSONIsText && base.tableColumn() != nil && base.tableColumn().Type == "json"
}

// isOnlyShown reports whether the statement does nothing with a column but hand it to the client.
func (p *planner) isOnlyShown(column ref, evaluated []*ast.Expr) bool {
	b := column.relation.block
	for e, r := range p.refs {
		isOutput := func(o output) bool { return o.expr != nil && o.expr.Bare() == e }
		isEvaluated := func(condition *ast.Expr) bool { return condition.Holds(e.Span) }
		if r == column && !slices.ContainsFunc(b.outputs, isOutput) && !slices.ContainsFunc(evaluated, isEvaluated) {
			return false
		}
	}
	for i := range b.outputs {
		if b.outputs[i].ref == column && !p.onlyShows(b, &b.outputs[i]) {
			return false
		}
	}
	return b.counted && !column.relation.usedAll && !p.isJoinColumn(column)
}

// onlyShows is isOnlyShown for an output.
func (p *planner) onlyShows(b *block, o *output) bool {
	if b.sel == nil || b.distinct() || b.tangled || b.lendsAliases {
		return false
	}
	for _, r := range p.refs {
		if r.output == o {
			return false
		}
	}
	for _, r := range p.relations {
		if r.query != nil && unwrapped(r.query) == b.query {
			return (r.cte == nil || r.cte.readers == 1) && !r.opaque && p.isOnlyShown(ref{relation: r, column: r.columns[o.position]}, nil)
		}
	}
	return b.query == unwrapped(p.root)
}
