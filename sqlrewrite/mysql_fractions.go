package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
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

// testFractions does the same for a computed constant, by a further conjunct. The = may be what lets a column be selected.
func (p *planner) testFractions() (changes edits) {
	if !p.quirks.LookupsRoundValues || !p.usesOf(p.root).split {
		return nil
	}
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			if c.expr == nil || !isPlainEquality(c.expr.Bare()) {
				continue
			}
			test := c.expr.Bare()
			for i, column := range test.Args {
				value := test.Args[1-i]
				if !p.isIntegerColumn(column) || !p.computesFraction(value) {
					continue
				}
				isWhole := "MOD(" + p.source(value.Span) + ", 1) = 0"
				if !slices.ContainsFunc(b.conditions, func(c condition) bool { return c.expr != nil && p.source(c.expr.Span) == isWhole }) {
					changes.insert(test.End, " AND "+isWhole)
				}
			}
		}
	}
	return changes
}

// wholeFunctions give integers, whatever their arguments.
var wholeFunctions = strings.Fields("floor ceil ceiling last_insert_id length char_length crc32 year month day hour to_days datediff")

// computesFraction reports whether e is a steady constant with no subquery, which is computed and not surely an integer.
func (p *planner) computesFraction(e *ast.Expr) bool {
	if _, isPlain := p.operand(e); isPlain || !mayNotBeWhole(e) {
		return false
	}
	readsRows := false
	e.Walk(func(part *ast.Expr) bool {
		readsRows = readsRows || part.Query != nil || part.Kind == ast.Column
		return true
	})
	return !readsRows && !p.assignsInside && p.exprUses(e).effects&^(catalog.Clock|catalog.UserDefined) == 0
}

func mayNotBeWhole(e *ast.Expr) bool {
	switch e = e.Bare(); {
	case e.Kind == ast.Marker, e.Kind == ast.Literal:
		return e.Ref.Kind != sqltext.Int32 && e.Ref.Kind != sqltext.Int64 && e.Ref.Kind != sqltext.Session
	case e.Kind == ast.Cast:
		return !strings.Contains(e.Op, "signed")
	case e.Kind == ast.Call:
		return !slices.Contains(wholeFunctions, e.Op)
	case e.Kind == ast.Negate, e.Kind == ast.Operator && slices.Contains([]string{"+", "-", "*", "%"}, e.Op):
		return slices.ContainsFunc(e.Args, mayNotBeWhole)
	case e.Kind == ast.Operator:
		return !slices.Contains([]string{"|", "&", "^", "<<", ">>", "div"}, e.Op)
	}
	return e.Kind == ast.Variable || e.Kind == ast.Case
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
