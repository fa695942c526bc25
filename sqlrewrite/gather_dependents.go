package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// dependents lists the columns that a grouped block selects without grouping by them, and reports
// whether the groups determine them all.
func (p *planner) dependents(b *block) (columns []ref, determined bool) {
	var groups []string
	var fixed []ref
	for _, e := range b.sel.GroupBy {
		groups, fixed = append(groups, p.identity(e)), append(fixed, p.columnOf(e))
	}
	add := func(r ref) {
		if r.relation != nil && r.relation.block == b && !slices.Contains(fixed, r) {
			columns = union(columns, []ref{r})
		}
	}
	for _, root := range ownExprs(b.query) {
		root.Walk(func(e *ast.Expr) bool {
			if slices.Contains(b.aggregates, e) || slices.Contains(groups, p.identity(e)) {
				return false
			}
			if r := p.refs[e]; (p.isWholeRow(e, r) || isRowStar(e, r)) && r.relation.table != nil && !r.relation.nullable {
				for _, name := range r.relation.columns {
					add(ref{relation: r.relation, column: name})
				}
			} else {
				add(r)
			}
			for _, inner := range p.columnsWithin(e.Query) {
				add(p.refs[inner])
			}
			return true
		})
	}
	for _, o := range b.outputs {
		if o.expr == nil {
			add(o.ref)
		}
	}
	known := p.determined(b, fixed)
	return columns, every(columns, func(r ref) bool { return isKnown(known, r) })
}

// groupByDependents groups by the columns that a primary key made needless to name: an input has no such key.
func (p *planner) groupByDependents(c *context, b *block, text func(ref) string) {
	if b.sel.GroupList.Empty() || b.sel.GroupingSets {
		return
	}
	columns, determined := p.dependents(b)
	columns = only(columns, func(r ref) bool { return !isUngroupable(r) || p.isCopied(r) && p.groupsAsText(r) })
	if determined && len(columns) > 0 {
		c.edits.insert(b.sel.GroupList.End, ", "+joinEach(columns, ", ", text))
	} else if !determined {
		p.checkInheritedGroups(columns)
	}
}

func isUngroupable(column ref) bool {
	return column.tableColumn() != nil && column.tableColumn().Ungroupable
}

// isCopied reports whether a column is read from an input, and not from its table.
func (p *planner) isCopied(column ref) bool {
	return column.relation.block.cut != nil || p.tableInputs[column.relation] != nil
}

// groupsAsText reports whether a column is Postgres's json in a grouped block. The block's key may determine it, and then
// an input must be grouped by it; but only its text has an equality. No setting changes that text.
func (p *planner) groupsAsText(column ref) bool {
	c, sel := column.tableColumn(), column.relation.block.sel
	return p.traits.JSONIsText && c != nil && (c.Type == "json" || c.Type == "json[]") && sel != nil && !sel.GroupList.Empty() &&
		!p.readsUntypedRow(column.relation)
}

// readsUntypedRow reports whether r's rows are read whole in a way, such as ROW(r.*), that typedRow does not replace.
func (p *planner) readsUntypedRow(r *relation) bool {
	for e, whole := range p.refs {
		if whole == (ref{relation: r}) && !p.isWholeRow(e, whole) {
			return true
		}
	}
	return r.usedAll && r.hidden
}

// restored gives a column's value from the text that names it in its input.
func (p *planner) restored(column ref, name string) string {
	if p.groupsAsText(column) {
		return "(CAST(" + name + " AS pg_catalog." + column.tableColumn().Type + "))"
	}
	return name
}

// pickedColumns lists the dependents that an input cannot be grouped by, so that each group must pick its value from a row.
func (p *planner) pickedColumns(b *block) []ref {
	if b.sel.GroupList.Empty() {
		return nil
	}
	columns, determined := p.dependents(b)
	columns = only(columns, func(r ref) bool { return determined && isUngroupable(r) && p.isCopied(r) && !p.groupsAsText(r) })
	for _, r := range columns {
		if r.tableColumn().Array {
			p.refuseDependent(r)
		}
	}
	return columns
}

// firstValue picks a value, which must not be an array, from a group.
func firstValue(expr string) string { return "((pg_catalog.array_agg(" + expr + "))[1])" }

func (p *planner) refuseDependent(column ref) {
	p.fail(sqlerr.Refuse("cannot select "+column.column+" beside this GROUP BY across shards",
		"gathered rows have no primary key, and its type has no equality to group by", "group in a subquery, and join the table to that"))
}
