package sqlrewrite

import (
	"strconv"

	"riffle/internal/ast"
	"riffle/internal/db"
)

// untypedExtreme lists the parameters of a min or max that chooses among parameters alone. MySQL reads those as numbers,
// but may declare the result a string, which no partial result would be.
func (p *planner) untypedExtreme(e *ast.Expr) (params []int) {
	var isUntyped func(*ast.Expr) bool
	isUntyped = func(e *ast.Expr) bool {
		if e = e.Bare(); isParam(e) {
			params = append(params, e.Ref.Index)
			return true
		}
		return e.Kind == ast.Keyword && e.Op == "null" || passedValues(e) != nil && every(passedValues(e), isUntyped)
	}
	if !p.quirks.InfersParams || e.Op != "min" && e.Op != "max" || !isUntyped(e) {
		return nil
	}
	return params
}

type untypedParam struct {
	index int
	// onlyShown says that the extreme goes to the client, and into no expression.
	onlyShown bool
}

// suits reports whether partial results give the right value with this argument.
func (u untypedParam) suits(argument db.Scalar) bool {
	if argument.Kind != db.Text {
		return true
	}
	_, err := strconv.ParseFloat(string(argument.Bytes), 64)
	return u.onlyShown && err == nil
}
