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
				if p.mayCollapse(func(*ast.Expr) bool { return true }) {
					return true
				}
				continue
			}
			mayFindNoRow := key.relation.nullable &&
				slices.ContainsFunc(b.conditions, func(c condition) bool { return c.expr != nil && !c.inWhere && c.equal == nil })
			mayHaveNoRow := key.relation.nullable && key.relation.query != nil && isLimited(unwrapped(key.relation.query))
			fixing := append(p.equalsOf(key), p.fixingRows()...)
			if mayFindNoRow || mayHaveNoRow || p.mayCollapse(func(e *ast.Expr) bool { return slices.Contains(fixing, p.baseOf(p.columnOf(e))) }) {
				return true
			}
		}
	}
	return false
}

// fixingRows lists the columns whose value may leave one table of a join a single row, all of it constant.
func (p *planner) fixingRows() (columns []ref) {
	for _, r := range p.relations {
		for i := 0; len(p.relations) > 1 && r.table != nil && i < len(r.table.Indexes); i++ {
			if index := r.table.Indexes[i]; index.Unique {
				for _, name := range index.Columns {
					columns = union(columns, p.equalsOf(ref{relation: r, column: name}))
				}
			}
		}
	}
	return columns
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

// mayCollapse reports whether some values, but not all, make a condition set an expression that matters equal to something.
func (p *planner) mayCollapse(matters func(*ast.Expr) bool) bool {
	for _, b := range p.blocks {
		if slices.ContainsFunc(b.conditions, func(c condition) bool {
			return c.expr != nil && c.expr.Bare().Kind != ast.Compare && mayFix(c.expr, matters, false)
		}) {
			return true
		}
	}
	return false
}

// mayFix reports whether a condition, or its negation, has such an equality. The other sides of an OR can drop out.
func mayFix(e *ast.Expr, matters func(*ast.Expr) bool, negated bool) bool {
	switch e = e.Bare(); e.Kind {
	case ast.Not:
		return mayFix(e.Args[0], matters, !negated)
	case ast.Or, ast.And:
		return slices.ContainsFunc(e.Args, func(side *ast.Expr) bool { return mayFix(side, matters, negated) })
	case ast.In:
		return e.Query == nil && e.Negated == negated && slices.ContainsFunc(leftSide(e), matters)
	case ast.Between:
		return e.Negated == negated && matters(e.Args[0])
	case ast.Compare:
		return (negated && e.Op == "<>" || !negated && (e.Op == "=" || e.Op == "<=>")) && slices.ContainsFunc(fieldsOf(e.Args), matters)
	}
	return false
}
