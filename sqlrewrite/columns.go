package sqlrewrite

import (
	"cmp"
	"slices"
	"strconv"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// columnOf gives the plain column that e is, or the zero ref.
func (p *planner) columnOf(e *ast.Expr) ref {
	r := p.refs[e.Bare()]
	if r.output != nil {
		return r.output.ref
	}
	return r
}

// outputsOf lists the columns of a query's result, and reports whether those are all.
func (p *planner) outputsOf(q *ast.Query) (outputs []output, counted bool) {
	switch b := p.blocks[q]; {
	case b != nil:
		return b.outputs, b.counted
	case q.Values != nil && p.traits.ValuesLists:
		for i := range q.Values[0].Args {
			name := "column" + strconv.Itoa(i+1)
			outputs = append(outputs, output{name: name, label: name, position: i})
		}
		return outputs, true
	case q.Values != nil:
		return nil, false
	}
	return p.outputsOf(parts(q)[0])
}

// selectsOf lists the SELECTs whose rows a query combines.
func (p *planner) selectsOf(q *ast.Query) (selects []*block) {
	if q.Select != nil {
		return []*block{p.blocks[q]}
	}
	for _, part := range parts(q) {
		selects = append(selects, p.selectsOf(part)...)
	}
	return selects
}

// tableColumn gives the catalog's entry for a column of a table.
func (r ref) tableColumn() *catalog.Column {
	if r.relation == nil || r.relation.table == nil || r.relation.table.View != "" {
		return nil
	}
	if i := slices.Index(r.relation.columns, r.column); i >= 0 && i < len(r.relation.table.Columns) {
		return &r.relation.table.Columns[i]
	}
	return nil
}

// innerColumn gives the output of a derived table, CTE or view that r names, if that is a single SELECT.
func (p *planner) innerColumn(r ref) *output {
	if r.relation == nil || r.relation.query == nil || r.relation.opaque {
		return nil
	}
	b, i := p.blocks[unwrapped(r.relation.query)], slices.Index(r.relation.columns, r.column)
	if b == nil || b.sel == nil || i < 0 || i >= len(b.outputs) {
		return nil
	}
	return &b.outputs[i]
}

// throughDerived follows a column of a derived table to the table's column that it is, if it is one.
func (p *planner) throughDerived(r ref) (base ref, nullable bool) {
	for r.relation != nil {
		nullable = nullable || r.relation.nullable
		o := p.innerColumn(r)
		if o == nil {
			break
		}
		nullable = nullable || p.blocks[unwrapped(r.relation.query)].sel.GroupingSets
		r = o.ref
	}
	return r, nullable
}

func (p *planner) isNullable(r ref) bool {
	base, nullable := p.throughDerived(r)
	return nullable || base.tableColumn() == nil || !base.tableColumn().NotNull
}

// columnsWithin lists the column names in a subquery, in the order of the text. q may be nil.
func (p *planner) columnsWithin(q *ast.Query) (columns []*ast.Expr) {
	if q == nil || len(p.usesOf(q).free) == 0 {
		return nil
	}
	for e, r := range p.refs {
		if r.relation != nil && q.Holds(e.Span) {
			columns = append(columns, e)
		}
	}
	slices.SortFunc(columns, func(a, b *ast.Expr) int { return cmp.Compare(a.Start, b.Start) })
	return columns
}

// eachExpr visits the expressions of every block.
func (p *planner) eachExpr(visit func(*block, *ast.Expr) bool) {
	for q, b := range p.blocks {
		exprs := ownExprs(q)
		for _, c := range b.conditions {
			exprs = append(exprs, c.expr)
		}
		for _, root := range exprs {
			root.Walk(func(e *ast.Expr) bool { return visit(b, e) })
		}
	}
}
