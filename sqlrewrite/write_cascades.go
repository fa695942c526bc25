package sqlrewrite

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// checkCascades follows the foreign keys whose actions the write may set off.
func (w *writing) checkCascades(base *relation) {
	deletes := w.stmt.Verb == "delete" || w.stmt.Verb == "replace"
	var changed []string
	for _, a := range w.assignments() {
		if _, guarded := w.guardedColumn(a); a.base.relation == base && !guarded && (a.value == nil || w.columnOf(a.value) != a.written) {
			changed = append(changed, a.base.column)
		}
	}
	if !deletes && changed == nil {
		return
	}
	for reached, i := []*catalog.Table{base.table}, 0; i < len(reached); i++ {
		w.eachReferrer(reached[i], func(child *catalog.Table, key catalog.ForeignKey) {
			if !deletes && (!key.Rewrites || i == 0 && !slices.ContainsFunc(key.References, func(name string) bool { return slices.Contains(changed, name) })) {
				return
			}
			if !slices.Contains(reached, child) {
				if reached = append(reached, child); w.traits.CascadesFireTriggers {
					w.checkTriggers(child)
				}
			}
			if key.Rewrites {
				w.checkRewrite(reached[i], child, key, deletes)
				w.compareRewritten(child)
			}
		})
	}
}

// compareRewritten looks after a reference table whose triggers a foreign key's action sets off.
func (w *writing) compareRewritten(child *catalog.Table) {
	placed := w.Schema.Placement(child)
	if !w.traits.CascadesFireTriggers || child.Triggers == nil || !isReference(w.target) || placed == nil || placed.Placement != shardmap.Reference {
		return
	}
	w.compareAssigned(child)
}

// eachReferrer visits the foreign keys that refer to a table, in a fixed order.
func (p *planner) eachReferrer(parent *catalog.Table, visit func(child *catalog.Table, key catalog.ForeignKey)) {
	var children []*catalog.Table
	refers := func(key catalog.ForeignKey) bool { return key.Table == parent.Name || key.Table == parent.Parent }
	for _, child := range p.Schema.Catalog.Tables {
		if slices.ContainsFunc(child.ForeignKeys, refers) {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, catalog.ByName)
	for _, child := range children {
		for _, key := range child.ForeignKeys {
			if refers(key) {
				visit(child, key)
			}
		}
	}
}

// checkRewrite guards a child's key against SET NULL, SET DEFAULT and ON UPDATE CASCADE.
func (w *writing) checkRewrite(parent, child *catalog.Table, key catalog.ForeignKey, deletes bool) {
	from, to := NewTarget(w.Schema, child), NewTarget(w.Schema, parent)
	for i, name := range key.Columns {
		if from.Placement != nil && !from.IsSplit() && key.SetsDefault && child.Column(name).Unsteady {
			w.refuse("cannot let the foreign key "+key.Name+" set the default of "+child.Name.Name+"."+name,
				"each shard's copy would get another value", "change those rows first, or give the column a constant default")
		}
		if !from.IsSplit() || !from.holdsSlot([]string{name}) {
			continue
		}
		refusal := sqlerr.Refuse("cannot let the foreign key "+key.Name+" change "+child.Name.Name+"."+name+", which places the row",
			"the rows would stay on shards that no longer own them", "delete those rows first, or use ON DELETE CASCADE or RESTRICT")
		switch column := child.Column(name); {
		case key.SetsDefault || !deletes && (!to.IsSplit() || !to.holdsSlot(key.References[i:i+1])):
			w.reject(refusal)
		case !column.NotNull && name == from.Placement.Key:
			w.out.Checks = append(w.out.Checks, Check{"SELECT 1 FROM " + w.quoteTable(child.Name) + " WHERE " + w.mode.QuoteName(name) + " IS NULL LIMIT 1", refusal})
		}
	}
}
