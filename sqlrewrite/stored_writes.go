package sqlrewrite

import (
	"maps"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// strayWrites is the refusal of code whose writes would be wrong on any one shard, or nil.
func (p *planner) strayWrites(name string, code *shardmap.Code) error {
	const hint = "send that write as a statement, in the same transaction"
	if code.Changes[catalog.AnyChange] && len(p.Schema.Map.Shards) > 1 {
		return sqlerr.Refuse("cannot run "+name+", which may write by SQL that Riffle cannot read",
			"a row could land where its key would not find it, or one copy of a reference table could change",
			"write its SQL out, or let the user of the shard URLs see its definition; on Postgres, declare it STABLE if it only reads, and name the functions that it calls")
	} else if code.Effects&catalog.Writes == 0 {
		return nil
	}
	for _, table := range code.Used {
		if p.misplaces(code, table) {
			return sqlerr.Refuse("cannot run "+name+", which may insert into the sharded table "+table.Name.Name+" or change its key",
				"the row would stay on the shard that runs the code, where its key may not find it", hint)
		}
	}
	if code.Reference != nil {
		return sqlerr.Refuse("cannot run "+name+", which may write to a reference table",
			"not every shard's copy would change alike", hint+", or declare the function STABLE")
	}
	return nil
}

// passedWrites is the refusal of code that builds a query, for where no shard can be told to run it read-only.
// The server keeps a stable function's SQL from writing, but not the functions which that SQL calls.
func (p *planner) passedWrites(name string, code *shardmap.Code) error {
	const hint = "call it in a query of its own, and pass the result as a value"
	message := "cannot run " + name + ", which builds SQL, in a statement that writes"
	if len(p.Schema.Map.Shards) == 1 || !p.traits.TransactionalSettings { // MySQL's functions cannot build SQL
		return nil
	} else if code.BuildsWrites {
		return sqlerr.Refuse(message, "that SQL could leave a row where its key would not find it", "declare it STABLE, or "+hint)
	}
	for _, other := range slices.Sorted(maps.Keys(p.Schema.Catalog.Functions)) {
		if f := p.Schema.Catalog.Functions[other]; f.Effects&catalog.Writes != 0 {
			if called := p.Schema.Follow(f); called.BuildsWrites || p.strayWrites(other, &called) != nil {
				return sqlerr.Refuse(message, "that SQL could call "+other+", which may write to a listed table", hint)
			}
		}
	}
	return nil
}

// misplaces reports whether code may add a row to a sharded table or to a view of one, or change a row's key.
func (p *planner) misplaces(code *shardmap.Code, table *catalog.Table) bool {
	target := NewTarget(p.Schema, table)
	places := func(column string) bool {
		return target.IsSplit() && (target.holdsSlot([]string{column}) || column == "_rowid")
	}
	for change := range code.Changes {
		if change.Table == table.Name.Name && change.Column != catalog.RowsGo {
			// A view may give the key another name.
			if places(change.Column) || target.IsSplit() && change.Column == catalog.RowsCome ||
				table.View != "" && p.Schema.Follow(catalog.Query(table.View)).Sharded != nil {
				return true
			}
		}
	}
	return code.Mentions("delete", "replace") && slices.ContainsFunc(table.ForeignKeys, func(key catalog.ForeignKey) bool {
		return key.Rewrites && slices.ContainsFunc(code.Used, func(t *catalog.Table) bool { return t.Name == key.Table }) &&
			slices.ContainsFunc(key.Columns, func(name string) bool { return places(name) && (key.SetsDefault || !table.Column(name).NotNull) })
	})
}

// checkStrayWrites judges the code that a statement calls, and that of the casts and domains which its types bring.
func (p *planner) checkStrayWrites(u *uses) error {
	onUse := p.Schema.Catalog.OnUse
	names := slices.Clone(onUse[""])
	for _, r := range p.relations {
		if r.table != nil {
			names = append(names, onUse[r.table.Name.Name]...)
		}
	}
	for _, cast := range p.casts {
		for _, word := range sqltext.Mentions(cast.Op) {
			names = append(names, onUse[word]...)
		}
	}
	if u.strays != nil || len(names) == 0 {
		return u.strays
	}
	return p.calledCode("the code of a cast or domain", names, nil).strays
}
