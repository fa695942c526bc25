package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// storedDigits writes a decimal value for a column so that it shows all the digits that the column would be given.
// It gives "" if e has no hidden ones.
func (p *planner) storedDigits(e *ast.Expr, target *catalog.Column) string {
	switch {
	case !p.traits.QuotientsHideDigits || target == nil || !p.isQuotient(e):
	case isNumber(target):
		return withAllDecimals(p.source(e.Span))
	case takesText(target) && !p.exprUses(e).volatile():
		return p.Dialect.ComputedDigits(p.source(e.Span), p.mode)
	}
	return ""
}

func takesText(c *catalog.Column) bool { return c.Class == catalog.Text || isBytes(c) }

// selectedDigits is storedDigits for a column of an INSERT's query, unless a server would put its value in a table first.
func (in *inserting) selectedDigits(q *ast.Query, at int, target *catalog.Column) string {
	b := in.blocks[q]
	if q.Select == nil || !b.counted || in.mayBeDistinct(b) || len(b.windows) > 0 || in.assignsInside {
		return ""
	}
	e := b.outputs[at].expr
	if slices.ContainsFunc(in.relations, func(r *relation) bool { return r != in.target && r.table == in.target.table }) {
		if in.storedDigits(e, target) != "" && takesText(target) {
			return "CONCAT(" + in.source(e.Span) + ")"
		}
		return ""
	} else if !b.sel.GroupList.Empty() && !holdsAggregate(b, e) && in.localBody(q) == nil {
		return ""
	}
	return in.storedDigits(e, target)
}

// checkKeyDigits refuses a quotient as a key of text, which is read by the digits that it shows.
func (in *inserting) checkKeyDigits(e *ast.Expr, key *catalog.Column) {
	if in.traits.QuotientsHideDigits && takesText(key) && in.isQuotient(e) {
		in.refuse("cannot store a quotient in the key "+key.Name, "its text would lack the digits that are not shown", "ROUND the quotient")
	}
}

// mayBeDistinct reports whether b has a DISTINCT that a server cannot drop, as it does if a table's key is selected.
func (p *planner) mayBeDistinct(b *block) bool {
	var selected []ref
	for _, o := range b.outputs {
		selected = append(selected, o.ref)
	}
	return b.sel.Distinct && (len(b.relations) != 1 || b.grouped() || !allKnown(b, p.determined(b, selected)))
}

// isQuotient reports whether e may be a number with hidden digits.
func (p *planner) isQuotient(e *ast.Expr) bool {
	if e == nil {
		return false
	}
	e = e.Bare()
	switch o := p.innerColumn(p.refs[e]); {
	case o != nil:
		return p.isQuotient(o.expr)
	case e.Kind == ast.Subquery && e.Op == "":
		outputs, _ := p.outputsOf(e.Query)
		return len(outputs) == 1 && p.isQuotient(outputs[0].expr)
	case e.Kind == ast.Operator && e.Op == "/", e.Kind == ast.Call && e.Op == "avg":
		return true
	}
	return slices.ContainsFunc(passedValues(e), p.isQuotient)
}
