package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

// roundsPartialSum reports a sum whose type shows a fixed number of decimals, although its value has more.
// A staged table would round each shard's part to those.
func (p *planner) roundsPartialSum(aggregate *ast.Expr) bool {
	return aggregate.Op == "sum" && p.hidesFloatDigits(aggregate, false)
}

// hidesFloatDigits finds a FLOAT(M,D), or a DOUBLE(M,D) that is scaled by a fraction, among what e is computed from.
func (p *planner) hidesFloatDigits(e *ast.Expr, scaled bool) bool {
	e = e.Bare()
	if column := p.baseOf(p.columnOf(e)).tableColumn(); column != nil {
		return strings.HasPrefix(column.Type, "float(") || scaled && strings.HasPrefix(column.Type, "double(")
	} else if o := p.innerColumn(p.refs[e]); o != nil && o.expr != nil {
		return p.hidesFloatDigits(o.expr, scaled)
	}
	values := passedValues(e)
	if e.Kind == ast.Operator && e.Op == "/" {
		values, scaled = e.Args, true
	} else if e.Kind == ast.Operator && e.Op == "*" {
		scaled = scaled || !slices.ContainsFunc(values, p.isPlainInteger)
	}
	showsAll := slices.ContainsFunc(values, func(value *ast.Expr) bool { return value.Ref.Kind == sqltext.Float })
	return !showsAll && slices.ContainsFunc(values, func(value *ast.Expr) bool { return p.hidesFloatDigits(value, scaled) })
}

func (p *planner) isPlainInteger(e *ast.Expr) bool {
	return p.isIntegerColumn(e) || e.Ref.Kind == sqltext.Int32 || e.Ref.Kind == sqltext.Int64
}
