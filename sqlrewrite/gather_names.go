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
		case column.relation != r || r.table == nil || e.Kind != ast.Column:
		case column.column != "":
			if len(e.Names) > 2 { // a derived table has no schema
				c.edits.replace(e.Span, p.qualified(column))
			}
		case len(e.Names) == 1 && e.Names[0] == r.name && !p.mode.Backticks:
			c.edits.replace(e.Span, p.typedRow(r))
		case slices.Contains(storageColumns, e.Op) && !c.edits.covers(e.Span):
			p.fail(sqlerr.Refuse("cannot read "+e.Op+" in a query that combines rows of several shards",
				"it would be read from copies", "select it, under another name, in a subquery of its table alone"))
		}
	}
}

// typedRow is a gathered table's whole row, with the table's type. Where an outer join found no row, it is NULL.
func (p *planner) typedRow(r *relation) string {
	row := p.mode.QuoteName(r.name) + ".*"
	typed := "CAST(ROW(" + row + ") AS " + p.mode.QuoteName(r.table.Name.Schema) + "." + p.mode.QuoteName(r.table.Name.Name) + ")"
	if r.nullable {
		return "CASE WHEN " + row + " IS DISTINCT FROM NULL THEN " + typed + " END"
	}
	return typed
}

// restateStars keeps the stars of a block whose relations are gathered one by one to the columns that they stood for.
func (p *planner) restateStars(c *context, b *block) {
	showsHidden := slices.ContainsFunc(b.relations, func(r *relation) bool {
		return p.tableInputs[r] != nil && slices.ContainsFunc(r.columns, func(name string) bool {
			column := ref{relation: r, column: name}.tableColumn()
			return column != nil && column.Hidden && (r.usedAll || r.used[name])
		})
	})
	if showsHidden && b.counted {
		p.writeOutStars(&c.edits, b, p.qualified)
		return
	}
	for _, item := range b.sel.Items {
		if e := item.Expr; e.Kind == ast.Star && showsHidden {
			p.fail(sqlerr.Refuse("cannot expand * here across shards", "it would show an invisible column", "list the columns"))
		} else if e.Kind == ast.Star && len(e.Names) > 1 {
			c.edits.replace(e.Span, p.mode.QuoteName(e.Names[len(e.Names)-1])+".*")
		}
	}
}
