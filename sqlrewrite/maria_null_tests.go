package sqlrewrite

import (
	"strings"

	"riffle/internal/ast"
)

// MariaDB takes IS NULL of a column that never is for a constant, yet one that reads the column's table. If a condition
// compares something that is computed from it, the server moves it to where that table is not known. An outer join then
// loses its condition, a derived table its rows, or the server crashes. Any column of an input may be one that is never NULL.

// spellNullTests writes such a test with <=>, which is never taken for a constant.
func (p *planner) spellNullTests() edits {
	if !p.quirks.NullTestsStray || len(p.relations) < 2 || !p.usesOf(p.root).split {
		return nil
	}
	s := nullSpeller{planner: p, seen: map[*output]bool{}}
	for set := range p.lookedFor {
		for _, b := range p.selectsOf(set) {
			for i := range b.outputs {
				s.column(&b.outputs[i])
			}
		}
	}
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			s.condition(c)
		}
	}
	return s.changes
}

type nullSpeller struct {
	*planner
	changes edits
	seen    map[*output]bool
}

func (s *nullSpeller) condition(c condition) {
	if c.equal != nil {
		s.column(s.innerColumn(c.equal[0]))
		s.column(s.innerColumn(c.equal[1]))
	}
	c.expr.Walk(func(e *ast.Expr) bool {
		if e.Kind != ast.Compare && e.Kind != ast.In && e.Kind != ast.Between && e.Kind != ast.Any {
			return true
		}
		// A view's flag that is only tested against a value does no harm, and the view need not be written out.
		s.expression(e, e.Query != nil || len(only(e.Args, s.isConstant)) < len(e.Args)-1)
		return false
	})
}

// expression edits root and, if asked to, the expressions for which its columns stand.
func (s *nullSpeller) expression(root *ast.Expr, followColumns bool) {
	root.Walk(func(e *ast.Expr) bool {
		if text := s.asNullComparison(e); text != "" && !s.changes.covers(e.Span) {
			s.changes.replace(e.Span, text)
		} else if followColumns && e.Kind == ast.Column {
			s.column(s.innerColumn(s.refs[e]))
		}
		return true
	})
}

// column does both for a query's column, which may be nil.
func (s *nullSpeller) column(o *output) {
	if o == nil || s.seen[o] {
		return
	}
	if s.seen[o] = true; o.expr != nil {
		s.expression(o.expr, true)
	} else {
		s.column(s.innerColumn(o.ref))
	}
}

// asNullComparison gives "" unless e tests for NULL. The server turns NOT (x IS NOT NULL) into IS NULL.
func (p *planner) asNullComparison(e *ast.Expr) string {
	what, negated := strings.CutPrefix(e.Op, "not ")
	isTest := e.Kind == ast.Is && (what == "null" || what == "unknown") || e.Kind == ast.Call && e.Op == "isnull" && e.Names == nil
	if !isTest || len(e.Args) != 1 {
		return ""
	}
	text := "((" + p.source(e.Args[0].Span) + ") <=> NULL)"
	if negated {
		return "(NOT " + text + ")"
	}
	return text
}
