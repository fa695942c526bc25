package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// storageColumns say where a shard keeps a row. They are in no catalog.
var storageColumns = []string{"ctid", "tableoid", "xmin", "xmax", "cmin", "cmax"}

// restateColumns edits the references that hold for a table, but not for the derived table that takes its place.
func (p *planner) restateColumns(c *context, r *relation) {
	for e, column := range p.refs {
		switch {
		case column.relation != r || e.Kind != ast.Column && !p.operandStars[e]:
		case r.table == nil:
			if r.query == nil && p.isWholeRow(e, column) && p.traits.WholeRows && (e.Kind == ast.Column || p.showsDomains()) {
				p.fail(sqlerr.Refuse("cannot read whole rows of "+r.name+" here", "their type exists on one connection only", "list the columns"))
			}
		case column.column != "":
			if len(e.Names) > 2 || p.groupsAsText(column) { // a derived table has no schema
				c.edits.replace(e.Span, p.gathered(column))
			}
		case p.isWholeRow(e, column) && p.traits.WholeRows:
			c.edits.replace(e.Span, p.typedRow(r))
		case (slices.Contains(storageColumns, e.Op) || lastName(e) == keyAlias) && !c.edits.covers(e.Span):
			p.fail(sqlerr.Refuse("cannot read "+e.Op+" in a query that combines rows of several shards",
				"it would be read from copies", "select it, under another name, in a subquery of its table alone"))
		}
	}
}

// isWholeRow reports whether e is a relation's row as one value: r, or the r.* of f(r.*).
func (p *planner) isWholeRow(e *ast.Expr, r ref) bool {
	return r.relation != nil && r.column == "" &&
		(e.Kind == ast.Column && slices.Equal(e.Names, []string{r.relation.name}) || p.operandStars[e] && lastName(e) == r.relation.name)
}

// isRowStar reports whether e is a relation's r.* inside an expression.
func isRowStar(e *ast.Expr, r ref) bool {
	return e.Kind == ast.Star && r.relation != nil && slices.Equal(e.Names, []string{r.relation.name})
}

// gathered writes a column of a block whose relations are gathered one by one.
func (p *planner) gathered(column ref) string {
	if p.tableInputs[column.relation] == nil {
		return p.qualified(column)
	}
	return p.restored(column, p.qualified(column))
}

// typedRow is a gathered table's whole row, with the table's type. Where an outer join found no row, it is NULL.
func (p *planner) typedRow(r *relation) string {
	row := p.mode.QuoteName(r.name) + ".*"
	typed := "CAST(ROW(" + row + ") AS " + p.quoteTable(r.table.Name) + ")"
	if r.nullable {
		return "CASE WHEN " + row + " IS DISTINCT FROM NULL THEN " + typed + " END"
	}
	return typed
}

// restateStars keeps the stars of a block whose relations are gathered one by one to the columns that they stood for.
func (p *planner) restateStars(c *context, b *block) {
	misleads := slices.ContainsFunc(b.relations, func(r *relation) bool {
		return p.tableInputs[r] != nil && slices.ContainsFunc(r.columns, func(name string) bool {
			named := ref{relation: r, column: name}
			column := named.tableColumn()
			return column != nil && (column.Hidden || p.groupsAsText(named)) && (r.usedAll || r.used[name])
		})
	})
	if misleads && b.counted {
		p.writeOutStars(&c.edits, b, p.gathered)
		return
	}
	for _, item := range b.sel.Items {
		if e := item.Expr; e.Kind == ast.Star && misleads {
			p.fail(sqlerr.Refuse("cannot expand * here across shards", "it would show an invisible column, or json as text", "list the columns"))
		} else if e.Kind == ast.Star && len(e.Names) > 1 {
			c.edits.replace(e.Span, p.mode.QuoteName(lastName(e))+".*")
		}
	}
}

// writeOutStars replaces each star in b's list by its columns, as column writes them.
func (p *planner) writeOutStars(changes *edits, b *block, column func(ref) string) {
	for i := range b.sel.Items {
		item := &b.sel.Items[i]
		if item.Expr.Kind == ast.Star {
			outputs := only(b.outputs, func(o output) bool { return o.item == item })
			changes.replace(item.Span, joinEach(outputs, ", ", func(o output) string { return column(o.ref) + p.as(o.label) }))
		}
	}
}
