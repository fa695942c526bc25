package sqlrewrite

import "riffle/internal/ast"

// untypedExtreme lists the parameters of a min or max that chooses among parameters alone. MySQL reads strings there as numbers,
// but declares the result a string, which no partial result would be.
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
