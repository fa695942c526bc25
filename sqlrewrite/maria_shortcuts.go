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
	if p.quirks.SplitsGroupsOnce && p.seeksGroupsByTwins() {
		shuns |= db.SplitGroups
	}
	if p.quirks.InOverlooksNull && slices.ContainsFunc(p.setTests(), p.mayOverlookNull) {
		shuns |= db.StoredNullSets
	}
	if p.quirks.PushingLosesNames && slices.ContainsFunc(p.calls, p.isNullIfOfGroups) {
		shuns |= db.PushedConditions
	}
	return shuns
}

// isNullIfOfGroups finds a NULLIF that MariaDB may push into a grouped table's HAVING, where it looks its names up anew.
func (p *planner) isNullIfOfGroups(call *ast.Expr) (found bool) {
	if call.Op == "nullif" {
		call.Walk(func(e *ast.Expr) bool {
			for column := p.refs[e]; column.relation != nil && !found; {
				o := p.innerColumn(column)
				if o == nil {
					break
				}
				found, column = p.isGroupedTable(column.relation), o.ref
			}
			return true
		})
	}
	return found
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
		return slices.ContainsFunc(b.relations, func(r *relation) bool { return p.isGroupedTable(r) || r.query != nil && p.searchesGroups(r.query) })
	})
}

func (p *planner) isGroupedTable(r *relation) bool {
	if r.query == nil {
		return false
	}
	inner := p.blocks[unwrapped(r.query)]
	return inner != nil && inner.sel != nil && (!inner.sel.GroupList.Empty() || len(inner.windows) > 0)
}

// seeksGroupsByTwins reports whether groups may be looked up by a column of an IN or EXISTS that equals another of its columns.
// MariaDB stores such a subquery's rows, and may then compute the groups from the column that it does not read back.
func (p *planner) seeksGroupsByTwins() bool {
	if !slices.ContainsFunc(p.relations, p.isGroupedTable) {
		return false
	}
	for set, left := range p.lookedFor {
		if len(fieldsOf([]*ast.Expr{left})) > 1 || p.equalitiesIn(set) > 0 {
			return true
		}
	}
	for set, isExists := range p.exists {
		if isExists && p.equalitiesIn(set) > 1 {
			return true
		}
	}
	return false
}

// equalitiesIn counts the conditions that set two columns equal, in a query and in those that may be merged into it.
func (p *planner) equalitiesIn(q *ast.Query) (count int) {
	for blocks, i := p.selectsOf(q), 0; i < len(blocks); i++ {
		count += len(only(blocks[i].conditions, func(c condition) bool { return c.equal != nil }))
		for _, r := range blocks[i].relations {
			if r.query != nil {
				blocks = union(blocks, p.selectsOf(r.query))
			}
		}
	}
	return count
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
