package sqlrewrite

import (
	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// showsDomains reports whether the statement may tell a domain from its base type, if only by an overload.
func (p *planner) showsDomains() bool {
	return p.showsTypes || p.usesOf(p.root).effects&catalog.UserDefined != 0
}

// showsType reports whether e names the type of its operand, or makes an array of that type.
func showsType(e *ast.Expr) bool {
	return e.Kind == ast.Array || e.Kind == ast.Subquery && e.Op == "array" || e.Kind == ast.Call && (e.Op == "pg_typeof" || e.Op == "array_agg")
}

func (p *planner) noteOperandStars(e *ast.Expr) {
	if e.Kind == ast.Row || e.Kind == ast.Paren {
		return
	}
	for _, arg := range e.Args {
		if star := arg.Bare(); star.Kind == ast.Star && star.Names != nil {
			p.operandStars[star] = true
		}
	}
}

// keepRowType gives the whole rows of a view that is written out the type which a derived table lacks.
func (p *planner) keepRowType(changes *edits, view *relation) {
	for e, r := range p.refs {
		if r.relation == view && p.isWholeRow(e, r) && p.traits.WholeRows {
			changes.replace(e.Span, p.typedRow(view))
		}
	}
}
