package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// uniqueKeys lists the sets of r's columns that tell its rows apart, over all shards. The primary key is first.
func (p *planner) uniqueKeys(r *relation) [][]string {
	if !r.keysKnown {
		if r.keysKnown = true; r.query != nil {
			r.keys = p.derivedKeys(r)
		} else if r.table != nil && r.source.Columns == nil {
			r.keys = p.tableKeys(r)
		}
	}
	return r.keys
}

func (p *planner) tableKeys(r *relation) (keys [][]string) {
	if r.readsHeirs() {
		return nil
	}
	for _, index := range r.table.Indexes {
		nullable := slices.ContainsFunc(index.Columns, func(name string) bool { return r.table.Column(name) == nil || !r.table.Column(name).NotNull })
		if !index.Unique || index.Partial || nullable || !index.Primary && !index.Ordered {
			continue
		}
		// A deferrable index may hold duplicates for the moment. Pages go by such a primary key all the same, as they may have no other.
		if index.Deferrable && (!index.Primary || writes(p.root)) {
			continue
		}
		key := index.Columns
		global := !r.isSplitTable() || slices.ContainsFunc(key, func(name string) bool {
			_, carriesSlot := r.placement.SlotRule(name)
			return carriesSlot || r.table.Column(name).Auto && !r.placement.MayRepeat(r.table, name)
		})
		if !global {
			key = slices.Concat(key, []string{r.placement.Key})
		}
		if index.Primary {
			keys = slices.Insert(keys, 0, key)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

func (r *relation) readsHeirs() bool { return r.table != nil && r.table.HasHeirs && !r.source.Only }

// checkInheritedGroups refuses the ungrouped columns that a server admits for a primary key which does not hold.
func (p *planner) checkInheritedGroups(ungrouped []ref) {
	for _, column := range ungrouped {
		if r := column.relation; r.readsHeirs() {
			p.fail(sqlerr.Refuse("cannot select "+column.column+" without grouping by it across shards",
				"the primary key of "+r.table.Name.Name+" does not cover the tables that inherit from it", "add the column to GROUP BY"))
		}
	}
}

func (p *planner) derivedKeys(r *relation) [][]string {
	b := p.blocks[unwrapped(r.query)]
	if b == nil || b.sel == nil || r.opaque || b.sel.GroupingSets || b.setReturning || len(union(nil, r.columns)) != len(b.outputs) {
		return nil
	}
	var identities []string
	if b.sel.Distinct || b.grouped() {
		for _, g := range p.groupings(b) {
			identities = append(identities, g.identity)
		}
	} else {
		columns, enough := p.rowBreakers(b, nil)
		if !enough {
			return nil
		}
		for _, column := range columns {
			identities = append(identities, p.columnIdentity(column))
		}
	}
	key := []string{}
	for _, identity := range identities {
		i := slices.IndexFunc(b.outputs, func(o output) bool { return p.outputIdentity(&o) == identity })
		if i < 0 {
			return nil
		}
		key = append(key, r.columns[i])
	}
	return [][]string{key}
}

// determined adds to fixed what follows from it by unique keys and joins. A ref with no column is a whole row.
func (p *planner) determined(b *block, fixed []ref) []ref {
	known := slices.DeleteFunc(slices.Clone(fixed), func(r ref) bool { return r.column == "" })
	for before := -1; before < len(known); {
		before = len(known)
		for _, r := range b.relations {
			for _, key := range p.uniqueKeys(r) {
				if every(key, func(name string) bool { return isKnown(known, ref{relation: r, column: name}) }) {
					known = union(known, []ref{{relation: r}})
				}
			}
		}
		for _, c := range b.conditions {
			for i := 0; c.equal != nil && i < 2; i++ {
				if slices.Contains(c.restricts, c.equal[i].relation) && isKnown(known, c.equal[1-i]) {
					known = union(known, c.equal[i:i+1])
				}
			}
		}
	}
	return known
}

func isKnown(known []ref, column ref) bool {
	return column.column != "" && (slices.Contains(known, column) || slices.Contains(known, ref{relation: column.relation}))
}

func allKnown(b *block, known []ref) bool {
	return !b.setReturning && every(b.relations, func(r *relation) bool { return slices.Contains(known, ref{relation: r}) })
}

// fixedColumns lists r's columns that a condition sets equal to one value.
func (p *planner) fixedColumns(r *relation) (names []string) {
	for _, c := range r.block.conditions {
		if c.expr == nil || !slices.Contains(c.restricts, r) {
			continue
		}
		if e := c.expr.Bare(); e.Kind == ast.Compare && e.Op == "=" && p.columnOf(e.Args[0]).relation == r && p.isConstant(e.Args[1]) {
			names = append(names, p.columnOf(e.Args[0]).column)
		}
	}
	return names
}
