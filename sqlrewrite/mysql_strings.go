package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// stringTest is "column = 'string'", in a place where NULL is as good as false.
type stringTest struct {
	test, column, value *ast.Expr
	base                ref
	// fixes says that it is a conjunct, and not under an OR.
	fixes bool
}

// keepStringsApart writes "column = 'b'" as an IN, where another condition says "column = 'a'". MySQL would test 'a' = 'b'
// in its place, under the connection's collation. The NULL keeps IN from becoming = again.
func (p *planner) keepStringsApart() (changes edits) {
	if !p.quirks.EquatesStrings || !p.usesOf(p.root).split {
		return nil
	}
	var tests []stringTest
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			tests = p.appendStringTests(tests, c.expr, true)
		}
		if b.sel != nil {
			tests = p.appendStringTests(tests, b.sel.Having, true)
		}
	}
	slices.SortFunc(tests, func(a, b stringTest) int { return a.test.Start - b.test.Start })
	for i, t := range tests {
		equals := p.equalColumns(t.base)
		// Of several conjuncts the first stays, for the rows that it determines.
		rivals := tests[:i]
		if !t.fixes {
			rivals = tests
		}
		if slices.ContainsFunc(rivals, func(other stringTest) bool { return other.fixes && slices.Contains(equals, other.base) }) {
			changes.replace(t.test.Span, p.source(t.column.Span)+" IN ("+p.source(t.value.Span)+", NULL)")
		}
	}
	return changes
}

func (p *planner) appendStringTests(tests []stringTest, e *ast.Expr, fixes bool) []stringTest {
	if e == nil {
		return tests
	}
	e = e.Bare()
	for i, arg := range e.Args {
		if e.Kind == ast.And || e.Kind == ast.Or {
			tests = p.appendStringTests(tests, arg, fixes && e.Kind == ast.And)
		} else if base := p.baseOf(p.columnOf(arg)); isPlainEquality(e) && isStringLiteral(e.Args[1-i]) && mayBeString(base) {
			tests = append(tests, stringTest{e, arg, e.Args[1-i], base, fixes})
		}
	}
	return tests
}

// isPlainEquality reports whether e is =, or an IN of one value, which MySQL takes for that.
func isPlainEquality(e *ast.Expr) bool {
	return len(e.Args) == 2 && (e.Kind == ast.Compare && e.Op == "=" || e.Kind == ast.In && !e.Negated)
}

func isStringLiteral(e *ast.Expr) bool {
	e = e.Bare()
	return (e.Kind == ast.Marker || e.Kind == ast.Literal) && e.Ref.Kind == sqltext.String
}

func mayBeString(column ref) bool {
	base := column.tableColumn()
	return base != nil && (base.Class == catalog.Text || isBytes(base))
}

func isBytes(c *catalog.Column) bool {
	return !strings.Contains(c.Type, "'") && (strings.Contains(c.Type, "binary") || strings.Contains(c.Type, "blob"))
}

// equalColumns lists a table's column, and those that conditions equate with it.
func (p *planner) equalColumns(column ref) []ref {
	equals := []ref{column}
	for i := 0; i < len(equals); i++ {
		for _, b := range p.blocks {
			for _, c := range b.conditions {
				if c.equal == nil {
					continue
				}
				if pair := []ref{p.baseOf(c.equal[0]), p.baseOf(c.equal[1])}; slices.Contains(pair, equals[i]) {
					equals = union(equals, pair)
				}
			}
		}
	}
	return equals
}

// keepListedBytes casts the strings in which an IN looks for a binary column of a set operation.
// When MySQL copies that IN into the operands, it garbles those beyond ASCII.
func (p *planner) keepListedBytes() (changes edits) {
	if !p.quirks.PushingGarblesLists || !p.usesOf(p.root).split {
		return nil
	}
	p.eachExpr(func(_ *block, e *ast.Expr) bool {
		if e.Kind == ast.In && len(e.Args) > 2 && p.unitesBytes(p.columnOf(e.Args[0]), false) {
			for _, value := range e.Args[1:] {
				if isStringLiteral(value) && !changes.covers(value.Span) {
					changes.replace(value.Span, "CAST("+p.source(value.Span)+" AS BINARY)")
				}
			}
		}
		return true
	})
	return changes
}

// unitesBytes reports whether a column comes from a binary one by way of a set operation. united says that one was passed.
func (p *planner) unitesBytes(column ref, united bool) bool {
	r := column.relation
	if base := column.tableColumn(); base != nil {
		return united && isBytes(base)
	} else if r == nil || r.query == nil || r.opaque || r.cte != nil && r.cte.recursive {
		return false
	}
	selects, at := p.selectsOf(r.query), slices.Index(r.columns, column.column)
	return slices.ContainsFunc(selects, func(b *block) bool {
		return at >= 0 && at < len(b.outputs) && p.unitesBytes(b.outputs[at].ref, united || len(selects) > 1)
	})
}
