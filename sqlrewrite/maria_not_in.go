package sqlrewrite

import (
	"math"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// setTests lists the comparisons with a subquery's rows, such as NOT IN, for which NULL and false may differ in effect.
func (p *planner) setTests() (tests []*ast.Expr) {
	for q, b := range p.blocks {
		roots := ownExprs(q)
		for _, c := range b.conditions {
			if c.expr != nil && (c.expr.Bare().Kind != ast.In || c.expr.Bare().Negated) {
				roots = append(roots, c.expr)
			}
		}
		for _, root := range roots {
			root.Walk(func(e *ast.Expr) bool {
				if testedSet(e) != nil {
					tests = append(tests, e)
				}
				return true
			})
		}
	}
	return tests
}

// testedSet is the subquery of an IN, ANY or ALL, or nil.
func testedSet(e *ast.Expr) *ast.Query {
	switch {
	case e.Kind == ast.In:
		return e.Query
	case e.Kind == ast.Any, e.Kind == ast.Operator && len(e.Args) == 2 && slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, e.Op):
		return e.Args[1].Bare().Query
	}
	return nil
}

func isEquality(test *ast.Expr) bool { return test.Kind == ast.In || test.Op == "=" || test.Op == "<>" }

func leftSide(test *ast.Expr) []*ast.Expr { return fieldsOf(test.Args[:1]) }

// remembersEmptySets reports whether a prepared statement may go wrong for good once a subquery has had no rows:
// MariaDB then takes NULL to be NOT IN it, whatever rows it has.
func (p *planner) remembersEmptySets() bool {
	return p.quirks.PreparedPlansDecay && slices.ContainsFunc(p.setTests(), func(test *ast.Expr) bool {
		return slices.ContainsFunc(leftSide(test), func(e *ast.Expr) bool { return p.isNullable(p.columnOf(e)) })
	})
}

// widenSets casts the columns of an IN's subquery to types that hold the left side. Where MariaDB has stored such a
// subquery, it overlooks its NULLs for a number that is out of the column's range, and NOT IN then holds.
// It may store one that it would not have: an input has no index, and a write's rows are found by a SELECT.
func (p *planner) widenSets() (changes edits) {
	if !p.quirks.InOverlooksNull || !p.usesOf(p.root).split {
		return nil
	}
	for _, test := range p.setTests() {
		if test.End <= p.end && isEquality(test) {
			p.widenSet(&changes, leftSide(test), unwrapped(testedSet(test)))
		}
	}
	return changes
}

// asBigint ends a CAST. With the cast alone, MariaDB stores a short integer as an INT.
const (
	signed   = "SIGNED"
	asBigint = " AS " + signed + ") + 0 * 9999999999"
)

func (p *planner) widenSet(changes *edits, fields []*ast.Expr, q *ast.Query) {
	b := p.blocks[q]
	// A correlated subquery is never stored. HAVING may know a column only by its name in the list.
	if b == nil || b.sel == nil || b.sel.Having != nil || len(b.outputs) != len(fields) || len(p.usesOf(q).free) > 0 {
		return
	}
	for i, o := range b.outputs {
		inner, _ := p.throughDerived(o.ref)
		outer, _ := p.throughDerived(p.columnOf(fields[i]))
		if o.expr == nil || inner.tableColumn() == nil || !p.isNullable(o.ref) || changes.covers(o.expr.Span) {
			continue
		}
		if wider := widerType(inner.tableColumn(), outer.tableColumn()); wider == signed {
			changes.replace(o.expr.Span, "CAST("+p.source(o.expr.Span)+asBigint)
		} else if wider != "" {
			changes.replace(o.expr.Span, "CAST("+p.source(o.expr.Span)+" AS "+wider+")")
		}
	}
}

// avoidBareLookups gives a second table to a subquery that widenSets has left with the same fault. MariaDB runs one of
// a single table as a bare lookup in an index, which overlooks the NULLs too.
func (p *planner) avoidBareLookups() (changes edits) {
	for _, b := range p.faultyLookups() {
		if len(b.relations) == 1 {
			p.writeOutStars(&changes, b, p.qualified)
			changes.insert(b.sel.FromList.End, secondTable)
		}
	}
	return changes
}

// avoidGatheredLookup does the same for a subquery whose join has become one input. b may be nil.
func (p *planner) avoidGatheredLookup(c *context, b *block) {
	if b != nil && b.cut != nil && slices.Contains(p.faultyLookups(), b) {
		c.edits.insert(b.sel.FromList.End, secondTable)
	}
}

// faultyLookups lists the subqueries that a bare lookup would answer wrongly.
func (p *planner) faultyLookups() (blocks []*block) {
	if !p.quirks.InOverlooksNull || !p.usesOf(p.root).split {
		return nil
	}
	for _, test := range p.setTests() {
		b, fields := p.blocks[unwrapped(testedSet(test))], leftSide(test)
		if !isEquality(test) || b == nil || b.sel == nil || len(b.relations) == 0 || !b.counted || len(b.outputs) != len(fields) {
			continue
		}
		for i, o := range b.outputs {
			if p.mayBeIndexed(o.ref) && p.isNullable(o.ref) && !p.staysInRange(fields[i], o) {
				blocks = union(blocks, []*block{b})
			}
		}
	}
	return blocks
}

// mayBeIndexed reports whether a column has an index in its table, or would get one as an input's.
func (p *planner) mayBeIndexed(column ref) bool {
	base := p.baseOf(column)
	return base.tableColumn() != nil && (p.isJoinColumn(column) ||
		slices.ContainsFunc(base.relation.table.Indexes, func(index catalog.Index) bool { return slices.Contains(index.Columns, base.tableColumn().Name) }))
}

// widerType holds every value of inner and the range of outer, which is nil if it is computed. It is "" if inner will do.
func widerType(inner, outer *catalog.Column) string {
	bothIntegers := inner.Class == catalog.Integer && outer != nil && outer.Class == catalog.Integer
	_, scale, _ := strings.Cut(inner.Type, ",")
	scale, _, _ = strings.Cut(scale, ")")
	switch {
	case outer != nil && holdsRange(inner, outer):
		return ""
	case strings.HasPrefix(inner.Type, "decimal(") && scale != "":
		return "DECIMAL(65, " + scale + ")"
	case bothIntegers && (passesSigned(inner) || passesSigned(outer)):
		return "DECIMAL(65)"
	case inner.Class == catalog.Integer && inner.Max < math.MaxInt64:
		return signed
	}
	return ""
}

func holdsRange(inner, outer *catalog.Column) bool {
	return outer.Type == inner.Type ||
		inner.Class == catalog.Integer && outer.Class == catalog.Integer && isUnsigned(inner) == isUnsigned(outer) && outer.Max <= inner.Max
}

func isUnsigned(c *catalog.Column) bool { return strings.Contains(c.Type, "unsigned") }

// passesSigned reports whether a column, which may be nil, holds integers that no signed type does.
func passesSigned(c *catalog.Column) bool { return c != nil && c.Max == math.MaxInt64 && isUnsigned(c) }
