package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// losesSortKeys reports whether the statement's values decide if a sort key after the first is constant.
// MariaDB takes such a key out of a prepared statement for good.
func (p *planner) losesSortKeys() bool {
	for q, b := range p.blocks {
		for i := 1; p.quirks.PreparedPlansDecay && i < len(q.OrderBy); i++ {
			key := p.columnOf(q.OrderBy[i].Expr)
			if key.column == "" {
				continue
			}
			mayFindNoRow := key.relation.nullable &&
				slices.ContainsFunc(b.conditions, func(c condition) bool { return c.expr != nil && !c.inWhere && c.equal == nil })
			mayHaveNoRow := key.relation.nullable && key.relation.query != nil && isLimited(unwrapped(key.relation.query))
			if mayFindNoRow || mayHaveNoRow || p.mayCollapse(p.equalsOf(key)) {
				return true
			}
		}
	}
	return false
}

// equalsOf lists a column and those that joins and IN subqueries make equal to it, each as its table has it.
func (p *planner) equalsOf(column ref) []ref {
	var pairs [][2]ref
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			if c.equal != nil {
				pairs = append(pairs, *c.equal)
			} else if c.expr != nil && testedSet(c.expr.Bare()) != nil {
				fields, set := leftSide(c.expr.Bare()), p.blocks[unwrapped(testedSet(c.expr.Bare()))]
				for i := 0; set != nil && i < min(len(fields), len(set.outputs)); i++ {
					pairs = append(pairs, [2]ref{p.columnOf(fields[i]), set.outputs[i].ref})
				}
			}
		}
	}
	equals := []ref{p.baseOf(column)}
	for i := 0; i < len(equals); i++ {
		for _, pair := range pairs {
			for side := range pair {
				if other := p.baseOf(pair[1-side]); other.column != "" && p.baseOf(pair[side]) == equals[i] && !slices.Contains(equals, other) {
					equals = append(equals, other)
				}
			}
		}
	}
	return equals
}

func (p *planner) baseOf(column ref) ref {
	base, _ := p.throughDerived(column)
	return base
}

// mayCollapse reports whether a condition gives one of the columns a choice of values, which may all be the same.
func (p *planner) mayCollapse(columns []ref) bool {
	for _, b := range p.blocks {
		if slices.ContainsFunc(b.conditions, func(c condition) bool {
			return c.expr != nil && c.expr.Bare().Kind != ast.Compare && p.fixes(c.expr, columns, false)
		}) {
			return true
		}
	}
	return false
}

// fixes reports whether each way to meet a condition, or its negation, may set one of the columns equal to something.
func (p *planner) fixes(e *ast.Expr, columns []ref, negated bool) bool {
	e = e.Bare()
	fixing := func(side *ast.Expr) bool { return p.fixes(side, columns, negated) }
	isColumn := func(side *ast.Expr) bool { return slices.Contains(columns, p.baseOf(p.columnOf(side))) }
	switch e.Kind {
	case ast.Not:
		return p.fixes(e.Args[0], columns, !negated)
	case ast.Or, ast.And:
		if (e.Kind == ast.And) != negated {
			return slices.ContainsFunc(e.Args, fixing)
		}
		return !slices.ContainsFunc(e.Args, func(side *ast.Expr) bool { return !fixing(side) })
	case ast.In:
		return e.Query == nil && e.Negated == negated && slices.ContainsFunc(leftSide(e), isColumn)
	case ast.Between:
		return e.Negated == negated && isColumn(e.Args[0])
	case ast.Compare:
		return (negated && e.Op == "<>" || !negated && (e.Op == "=" || e.Op == "<=>")) && slices.ContainsFunc(e.Args, isColumn)
	}
	return false
}
