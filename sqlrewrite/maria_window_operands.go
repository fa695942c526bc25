package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// shieldSoughtColumns deals with the fault of losesRowsIfMerged where no input is read, as on a shard. It needs a column of a
// merged table that is an operand of a window function. That column, or one that equals it, is then not found in a subquery,
// unless it stands within COALESCE.
func (p *planner) shieldSoughtColumns() (changes edits) {
	if !p.quirks.WindowsLoseRows || !p.usesOf(p.root).split {
		return nil
	}
	var sought []*ast.Expr
	for _, left := range p.lookedFor {
		sought = append(sought, fieldsOf([]*ast.Expr{left})...)
	}
	for q, b := range p.blocks {
		for _, c := range b.conditions {
			if p.exists[q] && c.equal != nil && c.expr != nil { // MariaDB makes an IN of it
				sought = append(sought, only(c.expr.Bare().Args, func(e *ast.Expr) bool { return p.columnOf(e).relation.block != b })...)
			}
		}
	}
	spoiled := p.withEqualColumns(p.windowOperands())
	for _, e := range sought {
		if slices.Contains(spoiled, p.columnOf(e)) {
			changes.replace(e.Span, "COALESCE("+p.source(e.Span)+")")
		}
	}
	return changes
}

// windowOperands lists the columns of derived tables, CTEs and views that stand in or beside a window function, other than after OVER.
func (p *planner) windowOperands() (operands []ref) {
	for q, b := range p.blocks {
		for _, root := range ownExprs(q) {
			var windowed bool
			var columns []ref
			var definitions []*ast.Expr
			root.Walk(func(e *ast.Expr) bool {
				if slices.Contains(definitions, e) {
					return false
				} else if e.Over != nil {
					windowed, definitions = true, append(definitions, e.Over.Exprs()...)
				}
				if r := p.refs[e]; r.column != "" && r.relation.query != nil && r.relation.block == b {
					columns = append(columns, r)
				}
				return true
			})
			if windowed {
				operands = union(operands, columns)
			}
		}
	}
	return operands
}

// withEqualColumns adds to columns those that the server may read in their place, since a chain of equalities joins them.
func (p *planner) withEqualColumns(columns []ref) []ref {
	if len(columns) == 0 {
		return nil
	}
	var pairs [][2]ref
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			if c.expr == nil {
				pairs = append(pairs, *c.equal)
			}
		}
	}
	p.eachExpr(func(_ *block, e *ast.Expr) bool {
		if len(e.Args) == 2 && (e.Kind == ast.In || e.Kind == ast.Compare && e.Op == "=") {
			left, right := fieldsOf(e.Args[:1]), fieldsOf(e.Args[1:])
			for i := range min(len(left), len(right)) {
				pairs = append(pairs, [2]ref{p.columnOf(left[i]), p.columnOf(right[i])})
			}
		}
		return true
	})
	for i := 0; i < len(columns); i++ {
		for _, pair := range pairs {
			if slices.Contains(pair[:], columns[i]) && pair[0].column != "" && pair[1].column != "" {
				columns = union(columns, pair[:])
			}
		}
	}
	return columns
}
