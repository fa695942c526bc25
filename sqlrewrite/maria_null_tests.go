package sqlrewrite

import (
	"strings"

	"riffle/internal/ast"
)

// MariaDB takes IS NULL of a column that never is for a constant, yet one that reads the column's table. If a condition
// compares something that is computed from it, the server moves it to where that table is not known. An outer join then
// loses its condition, a derived table its rows, or the server crashes. Any column of an input may be one that is never NULL.

const mayBeNull = "CASE WHEN TRUE THEN "

// spellNullTests puts the operand of such a test in a CASE with no ELSE, which for all the server knows may be NULL.
func (p *planner) spellNullTests() edits {
	if !p.quirks.NullTestsStray || len(p.relations) < 2 || !p.usesOf(p.root).split {
		return nil
	}
	s := nullSpeller{planner: p, seen: map[*output]bool{}}
	for set := range p.lookedFor {
		for _, b := range p.selectsOf(set) {
			for i := 0; isMergeable(b) && i < len(b.outputs); i++ {
				s.output(&b.outputs[i])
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
		s.column(c.equal[0])
		s.column(c.equal[1])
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
		if testsForNull(e) && !strings.HasPrefix(s.source(e.Args[0].Span), mayBeNull) {
			s.changes.insert(e.Args[0].Start, mayBeNull)
			s.changes.insert(e.Args[0].End, " END")
		} else if followColumns && e.Kind == ast.Column {
			s.column(s.refs[e])
		}
		return true
	})
}

// column does both for that of a derived table, unless the server stores the table and so computes the column apart.
func (s *nullSpeller) column(r ref) {
	if o := s.innerColumn(r); o != nil && isMergeable(s.blocks[unwrapped(r.relation.query)]) {
		s.output(o)
	}
}

func (s *nullSpeller) output(o *output) {
	if s.seen[o] {
		return
	}
	if s.seen[o] = true; o.expr != nil {
		s.expression(o.expr, true)
	} else {
		s.column(o.ref)
	}
}

// testsForNull counts IS NOT NULL too, which a NOT turns into IS NULL.
func testsForNull(e *ast.Expr) bool {
	what := strings.TrimPrefix(e.Op, "not ")
	return len(e.Args) == 1 && (e.Kind == ast.Is && (what == "null" || what == "unknown") || e.Kind == ast.Call && e.Op == "isnull" && e.Names == nil)
}
