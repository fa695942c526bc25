package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// keepFractions writes "column = value" as an IN, where the column is an integer and an uncorrelated subquery may give the
// value a fraction. If MySQL looks such a value up in an index, it rounds it and drops the condition. The NULL keeps IN from
// becoming = again, and does no harm in a conjunct, which fails on NULL as on false.
func (p *planner) keepFractions() (changes edits) {
	if !p.quirks.LookupsRoundValues || !p.usesOf(p.root).split {
		return nil
	}
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			if c.expr == nil || c.expr.Bare().Kind != ast.Compare || c.expr.Bare().Op != "=" {
				continue
			}
			test := c.expr.Bare()
			for i, column := range test.Args {
				value := test.Args[1-i]
				if !p.isIntegerColumn(column) || !p.mayGiveFraction(value) || len(p.exprUses(value).free) > 0 {
					continue
				}
				// The value's own text stays, since the subquery may need edits too.
				before, after := ast.Span{Start: test.Start, End: value.Start}, ast.Span{Start: value.End, End: test.End}
				changes.replace(before, p.source(column.Span)+" IN (")
				changes.replace(after, ", NULL)")
			}
		}
	}
	return changes
}

func (p *planner) isIntegerColumn(e *ast.Expr) bool {
	base := p.baseOf(p.columnOf(e)).tableColumn()
	return base != nil && base.Class == catalog.Integer
}

// mayGiveFraction reports whether e holds a subquery whose value is a number, and not surely an integer.
func (p *planner) mayGiveFraction(e *ast.Expr) (may bool) {
	isInteger := func(o output) bool {
		if base := p.baseOf(o.ref).tableColumn(); base != nil {
			return base.Class == catalog.Integer
		} else if o.expr == nil || o.expr.Bare().Kind != ast.Call {
			return false
		}
		call := o.expr.Bare()
		return call.Op == "count" || slices.Contains([]string{"min", "max", "sum"}, call.Op) && every(call.Args, p.isIntegerColumn)
	}
	e.Walk(func(part *ast.Expr) bool {
		if part.Kind == ast.Subquery && part.Op == "" {
			may = may || slices.ContainsFunc(p.selectsOf(part.Query), func(b *block) bool {
				return slices.ContainsFunc(b.outputs, func(o output) bool { return !isInteger(o) && p.readsOnlyNumbers(o.ref, o.expr) })
			})
		}
		return !may
	})
	return may
}

// readsOnlyNumbers reports whether a column, or else an expression, is made of numbers. IN would compare JSON otherwise than = does.
func (p *planner) readsOnlyNumbers(column ref, e *ast.Expr) bool {
	if base := column.tableColumn(); base != nil {
		return isNumber(base)
	} else if o := p.innerColumn(column); o != nil {
		return p.readsOnlyNumbers(o.ref, o.expr)
	}
	numbers := true
	e.Walk(func(part *ast.Expr) bool {
		if r := p.refs[part]; r.column != "" {
			numbers = numbers && p.readsOnlyNumbers(r, nil)
		}
		return numbers
	})
	return numbers
}
