package sqlrewrite

import (
	"maps"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// checkViewText refuses to write out a view whose text the session would not read as the view was defined.
func (p *planner) checkViewText(r *relation) {
	view, path := r.table, p.Settings.SearchPath
	refuse := func(cause, hint string) {
		p.fail(sqlerr.Refuse("cannot read the view "+view.Name.Name+" across shards", cause, hint+", or filter by the shard key"))
	}
	if p.mode.OfViews().BackslashEscapes && !p.mode.BackslashEscapes && strings.Contains(view.View, `\`) {
		refuse("its text has a backslash, which NO_BACKSLASH_ESCAPES would read otherwise", "take that out of sql_mode")
	} else if p.mode.Backticks && p.mode.Encoding != sqltext.UTF8 && !sqltext.IsASCII(view.View) {
		refuse("its text goes beyond ASCII, and would read otherwise in the session's character set", "connect in UTF-8")
	}
	for _, schema := range view.ViewPath {
		if !slices.Contains(path, schema) {
			refuse("it compares by an operator of the schema "+schema+", which is not on the search path", "add "+schema+" to search_path")
		}
	}
	for _, equals := range p.Schema.Catalog.Definitions["="] {
		if slices.Contains(path, equals.Schema) && !slices.Contains(view.ViewPath, equals.Schema) && p.joinsUsingFolded(r.query) {
			refuse("its USING could find an operator of the schema "+equals.Schema+", which it was made without", "write ON in the view")
		}
	}
	for _, name := range namesUsed(view.View) {
		if schema := p.Schema.Catalog.Shadowing(name, path); schema != "" {
			refuse("the search path could find "+schema+"."+name+" in place of the built-in "+name, "take "+schema+" off search_path")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(view.ViewSettings)) {
		if value := p.Settings.Value(name); !slices.Contains(view.ViewSettings[name], value) {
			refuse("its text would read otherwise while "+name+" is "+value, "set "+name+" to '"+view.ViewSettings[name][0]+"'")
		}
	}
}

// joinsUsingFolded reports whether q has a USING of a column that its type's own operator may compare otherwise than text's.
func (p *planner) joinsUsingFolded(q *ast.Query) bool {
	for inner, b := range p.blocks {
		for _, c := range b.conditions {
			if c.expr != nil || !q.Holds(inner.Span) {
				continue
			}
			if base, _ := p.throughDerived(c.equal[0]); base.tableColumn() != nil && base.tableColumn().Folds {
				return true
			}
		}
	}
	return false
}
