package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// calledByDot gives f, if e is t.f or (t).f and t has no such column or field. The server then reads it as f(t).
func (p *planner) calledByDot(e *ast.Expr) string {
	switch {
	case !p.traits.WholeRows:
	case e.Kind == ast.Column && len(e.Names) > 1:
		if r := p.refs[e]; r.relation != nil && r.column == "" {
			return lastName(e)
		}
	case e.Kind == ast.Field:
		if !p.mayHaveField(e.Args[0].Bare(), e.Op) {
			return e.Op
		}
	}
	return ""
}

// mayHaveField is exact for a whole row. Any other value is taken to have the fields that some type has.
func (p *planner) mayHaveField(value *ast.Expr, name string) bool {
	has := func(r *relation) bool { return slices.Contains(r.columns, name) }
	if p.isWholeRow(value, p.refs[value]) {
		return has(p.refs[value].relation)
	}
	return name == "*" || slices.Contains(p.Schema.Catalog.Fields, name) || slices.ContainsFunc(p.relations, has)
}

// dotCallUses keeps such a call to one shard if it changes the number of rows. It is not planned as an aggregate,
// because the name may be that of a column which the catalog has yet to show.
func (p *planner) dotCallUses(name string) *uses {
	u := *p.function(name)
	if u.effects&(catalog.Aggregate|catalog.SetReturning) != 0 && slices.ContainsFunc(p.relations, (*relation).isSplitTable) {
		u.hiddenSplit = name + ", written as a column,"
	}
	return &u
}
