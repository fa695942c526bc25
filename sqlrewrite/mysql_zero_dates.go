package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
)

// In a WHERE, IS NULL of a DATE or DATETIME NOT NULL column holds for '0000-00-00' too. An input's column may be NULL,
// and a join's condition may become a shard's WHERE, so neither place nor column would tell the server what was meant.

// spellZeroDateTests writes each such test in a form that means the same anywhere.
func (p *planner) spellZeroDateTests() (changes edits) {
	if !p.quirks.ZeroDatesAreNull || !p.usesOf(p.root).split {
		return nil
	}
	everywhere := p.quirks.ZeroDatesAreNullInAllFilters
	for _, b := range p.blocks {
		for i := 0; len(p.relations) > 1 && i < len(b.conditions); i++ {
			c := b.conditions[i]
			p.spellZeroDateTest(&changes, c.expr, c.inWhere || everywhere && p.isInnerCondition(b, c))
		}
		if b.sel != nil && everywhere {
			p.spellZeroDateTest(&changes, b.sel.Having, true)
		}
	}
	return changes
}

func (p *planner) spellZeroDateTest(changes *edits, condition *ast.Expr, zeroCounts bool) {
	condition.Walk(func(e *ast.Expr) bool {
		switch column := nullOperand(e); {
		case column == nil || !p.isRequiredDate(p.columnOf(column)):
			return e.Kind == ast.Paren || p.quirks.ZeroDatesAreNullInAllFilters && (e.Kind == ast.And || e.Kind == ast.Or)
		case zeroCounts:
			changes.replace(e.Span, "(COALESCE("+p.source(column.Span)+" + 0, 0) = 0)")
		default:
			changes.replace(e.Span, "("+p.source(column.Span)+" <=> NULL)")
		}
		return false
	})
}

// nullOperand gives x if the server reads e as x IS NULL, and otherwise nil.
func nullOperand(e *ast.Expr) *ast.Expr {
	negated := e.Kind == ast.Not
	if negated {
		e = e.Args[0].Bare()
	}
	if !testsForNull(e) || strings.HasPrefix(e.Op, "not ") != negated {
		return nil
	}
	return e.Args[0]
}

func (p *planner) isRequiredDate(column ref) bool {
	if p.innerColumn(column) != nil && !p.quirks.ZeroDatesAreNullInAllFilters && isMergeable(p.blocks[unwrapped(column.relation.query)]) {
		return false
	}
	base, _ := p.throughDerived(column)
	c := base.tableColumn()
	return c != nil && c.NotNull && strings.HasPrefix(c.Type, "date")
}

// isInnerCondition reports whether an ON belongs to an inner join, or to one that the WHERE makes inner.
func (p *planner) isInnerCondition(b *block, on condition) bool {
	return slices.ContainsFunc(on.restricts, func(r *relation) bool {
		return !r.nullable || slices.ContainsFunc(b.conditions, func(c condition) bool {
			return c.inWhere && p.isStrict(c.expr) && p.columnOf(c.expr.Bare().Args[0]).relation == r
		})
	})
}
