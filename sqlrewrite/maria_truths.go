package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
)

// keepTruths makes a test again of each value that a JSON function would take for true or false, and that may reach it
// as an input's column. That holds a mere number.
func (p *planner) keepTruths() (changes edits) {
	if !p.quirks.JSONKnowsTruths || !p.usesOf(p.root).split {
		return nil
	}
	p.eachExpr(func(b *block, call *ast.Expr) bool {
		if call.Kind != ast.Call || !strings.HasPrefix(call.Op, "json_") {
			return true
		}
		call.Walk(func(e *ast.Expr) bool {
			isGroup := func(key *ast.Expr) bool { return p.identity(key) == p.identity(e) }
			switch {
			case isTest(e) && (b.sel == nil || !slices.ContainsFunc(b.sel.GroupBy, isGroup)):
				return false
			case e.Kind == ast.Paren || !p.isTruth(b, e):
				return true
			}
			changes.replace(e.Span, "(("+p.source(e.Span)+") <> 0)")
			return false
		})
		return false
	})
	return changes
}

// testingWords are the operators, functions and keywords whose values are truths.
var testingWords = strings.Fields("like regexp rlike xor true false isnull json_valid json_contains json_contains_path json_exists json_equals json_overlaps")

func isTest(e *ast.Expr) bool {
	switch e.Kind {
	case ast.And, ast.Or, ast.Not, ast.Compare, ast.Between, ast.In, ast.Any, ast.Is:
		return true
	case ast.Operator, ast.Call, ast.Keyword:
		return slices.Contains(testingWords, strings.TrimPrefix(e.Op, "not "))
	}
	return e.Kind == ast.Subquery && e.Op == "exists"
}

// isTruth reports whether e passes on a test's result with no table of the server's own between, which would lose its type too.
func (p *planner) isTruth(b *block, e *ast.Expr) bool {
	switch e = e.Bare(); {
	case e.Kind == ast.Column:
		return p.isTruthColumn(p.refs[e])
	case e.Kind == ast.Subquery && e.Op == "":
		inner := p.blocks[unwrapped(e.Query)]
		return inner != nil && len(inner.outputs) == 1 && inner.outputs[0].expr != nil && p.isTruth(inner, inner.outputs[0].expr)
	case slices.Contains(b.aggregates, e):
		return (e.Op == "min" || e.Op == "max") && b.sel.GroupList.Empty() && p.isTruth(b, e.Args[0])
	}
	return isTest(e)
}

func (p *planner) isTruthColumn(column ref) bool {
	o := p.innerColumn(column)
	if o == nil {
		return false
	}
	inner := p.blocks[unwrapped(column.relation.query)]
	return isMergeable(inner) && (o.expr == nil && p.isTruthColumn(o.ref) || o.expr != nil && p.isTruth(inner, o.expr))
}
