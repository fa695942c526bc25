package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// faultyShortcuts lists the optimizations under which MariaDB may answer the statement wrongly, where no rewrite helps.
func (p *planner) faultyShortcuts() (shuns db.Shortcuts) {
	if !p.usesOf(p.root).split {
		return 0
	}
	for set := range p.lookedFor {
		if p.quirks.SplitsGroupsOnce && len(p.usesOf(set).free) > 0 && p.searchesGroups(set) {
			shuns |= db.SplitGroups
		}
	}
	if p.quirks.InOverlooksNull && slices.ContainsFunc(p.setTests(), p.mayOverlookNull) {
		shuns |= db.StoredNullSets
	}
	return shuns
}

// faultyOverInputs lists those that go wrong only in a text that reads an input. Where MariaDB pushes a correlated condition
// into a derived table of values, it overwrites a negative BIGINT of the outer row, if that row is the only one.
func (p *planner) faultyOverInputs() db.Shortcuts {
	for q := range p.blocks {
		if p.quirks.PushingOverwrites && len(p.usesOf(q).free) > 0 {
			return db.PushedConditions
		}
	}
	return 0
}

// searchesGroups reports whether q reads a derived table, CTE or view that has groups or windows.
// Under a correlated IN, MariaDB may compute that for the first outer row only.
func (p *planner) searchesGroups(q *ast.Query) bool {
	return slices.ContainsFunc(p.selectsOf(q), func(b *block) bool {
		return slices.ContainsFunc(b.relations, func(r *relation) bool {
			if r.query == nil {
				return false
			}
			inner := p.blocks[unwrapped(r.query)]
			return inner != nil && inner.sel != nil && (!inner.sel.GroupList.Empty() || len(inner.windows) > 0) || p.searchesGroups(r.query)
		})
	})
}

// mayOverlookNull reports whether a test can meet the fault of widenSets although that has done what it can.
func (p *planner) mayOverlookNull(test *ast.Expr) bool {
	set, fields := testedSet(test), leftSide(test)
	if !isEquality(test) || len(p.usesOf(set).free) > 0 {
		return false
	}
	for _, b := range p.selectsOf(set) {
		if !b.counted || len(b.outputs) != len(fields) {
			return true
		}
		for i, o := range b.outputs {
			if p.isNullable(o.ref) && !p.staysInRange(fields[i], o) {
				return true
			}
		}
	}
	return false
}

// staysInRange reports whether it is sure that a value is no number beyond the range of the column in which it is sought.
func (p *planner) staysInRange(value *ast.Expr, o output) bool {
	inner, outer := p.baseOf(o.ref).tableColumn(), p.baseOf(p.columnOf(value)).tableColumn()
	switch {
	case inner != nil && !isNumber(inner), outer != nil && !isNumber(outer), o.expr != nil && givesText(o.expr), givesText(value):
		return true
	case outer == nil:
		return false
	case inner != nil:
		return holdsRange(inner, outer)
	}
	if o.expr == nil {
		return false
	}
	text := p.source(o.expr.Span)
	return outer.Class == catalog.Integer && !passesSigned(outer) && strings.HasSuffix(text, asBigint) ||
		(outer.Class == catalog.Integer || strings.HasPrefix(outer.Type, "decimal")) && o.expr.Kind == ast.Cast && strings.Contains(text, " AS DECIMAL(65")
}

func isNumber(c *catalog.Column) bool {
	return c.Class == catalog.Integer || slices.ContainsFunc([]string{"decimal", "float", "double", "bit", "year"},
		func(name string) bool { return strings.HasPrefix(c.Type, name) })
}

var textFunctions = strings.Fields("lower upper left right substr substring substring_index concat concat_ws trim replace date_format")

func givesText(e *ast.Expr) bool {
	return e.Bare().Kind == ast.Call && slices.Contains(textFunctions, e.Bare().Op)
}
