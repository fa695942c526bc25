package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// havingFilters reports whether b's HAVING tests single rows, and so can be part of its WHERE.
func (p *planner) havingFilters(b *block) bool {
	return b.sel.Having != nil && !b.grouped() && len(b.windows)+len(b.sel.Windows) == 0 && !p.exprUses(b.sel.Having).volatile()
}

// havingNeedsAlias reports whether b's HAVING reads an alias that cannot be written out there:
// HAVING sees no column but those that are grouped by, selected whole, or inside an aggregate.
func (p *planner) havingNeedsAlias(b *block) (needs bool) {
	b.sel.Having.Walk(func(alias *ast.Expr) bool {
		o := p.refs[alias].output
		if o == nil || o.ref.column != "" {
			return true
		}
		o.expr.Walk(func(e *ast.Expr) bool {
			if slices.Contains(b.aggregates, e) {
				return false
			}
			grouped := slices.ContainsFunc(b.sel.GroupBy, func(g *ast.Expr) bool { return p.columnOf(g) == p.refs[e] })
			needs = needs || e.Query != nil || e.Kind == ast.Column && !grouped || p.function(e.Op).volatile() && e.Kind == ast.Call
			return true
		})
		return true
	})
	return needs
}

// exactDivisors leave a quotient no more digits than it shows.
var exactDivisors = []string{"1", "2", "4", "5", "8", "10", "100", "100.0", "1000", "1000.0", "10000"}

// addsHiddenDigits reports whether e adds up quotients, on an engine that keeps more of their digits than a partial sum shows.
func (p *planner) addsHiddenDigits(e *ast.Expr) bool {
	return p.traits.QuotientsHideDigits && (e.Op == "sum" || e.Op == "avg") && slices.ContainsFunc(e.Args, p.hidesDigits)
}

func (p *planner) hidesDigits(root *ast.Expr) (hides bool) {
	root.Walk(func(e *ast.Expr) bool {
		if o := p.innerColumn(p.refs[e]); o != nil {
			hides = hides || p.hidesDigits(o.expr)
		} else if e.Kind == ast.Operator && e.Op == "/" {
			hides = hides || !slices.Contains(exactDivisors, p.source(e.Args[1].Span))
		}
		rounds := e.Kind == ast.Cast || e.Kind == ast.Compare || e.Kind == ast.Call && (e.Op == "round" || e.Op == "floor" || e.Op == "truncate")
		return !rounds
	})
	return hides
}
