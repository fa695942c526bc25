package sqlrewrite

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// checkCalls refuses the calls whose answer would be one shard's share.
func (p *planner) checkCalls() {
	for _, call := range p.calls {
		if p.callHas(call, catalog.HidesSetting) {
			p.fail(RefuseHiddenSetting(call.Op))
		}
		if !p.callHas(call, catalog.PerShard) || len(call.Args) == 0 {
			continue
		}
		text, _ := p.stringLiteral(call.Args[0])
		if named := p.code(call.Op, catalog.Query(text), nil); named.hiddenSplit != "" {
			p.fail(sqlerr.Refuse("cannot run "+call.Op+" on a sharded table", "it would measure one shard's part",
				"run it on each shard, and add up the answers"))
		}
	}
}

// RefuseHiddenSetting is the refusal of code that has the effect catalog.HidesSetting.
func RefuseHiddenSetting(code string) *sqlerr.Error {
	return sqlerr.Refuse("cannot run "+code+", which computes the name of a setting",
		"no shard can list custom settings, so this one would not follow the session",
		"write the name out in the code, or call set_config in the statement itself")
}

// RefuseStatementList is the refusal of whatever reads db.Traits.PreparedView.
func RefuseStatementList(traits db.Traits) *sqlerr.Error {
	return sqlerr.Refuse("cannot read "+traits.PreparedView, "it would list the statements of a shard connection, which clients share",
		"keep the names of prepared statements in the application")
}

func refuseHiddenCode(name string) error {
	return sqlerr.Refuse("cannot run "+name+" outside a statement that has one shard",
		"it may read or write sharded tables, and would see only one shard's rows",
		"use it in a statement that filters by one shard key, or write its SQL out")
}

// oneShardOnly says why a query cannot run on several shards, if it cannot.
func (p *planner) oneShardOnly(plan *Plan, u *uses) error {
	switch {
	case u.hiddenSplit != "":
		return refuseHiddenCode(u.hiddenSplit)
	case p.mixesAddresses():
		return refuseAddresses()
	case p.quirks.RowNum && p.callsFunction("rownum"):
		return sqlerr.Refuse("cannot run ROWNUM across shards", "each would count its own rows", "use LIMIT, or ROW_NUMBER() OVER ()")
	case plan.AssignsInsertID, plan.Effects&(catalog.Pins|catalog.Writes) != 0, plan.Effects&catalog.SetsSettings != 0 && !p.assignsOnlyInto(u):
		return sqlerr.Refuse("cannot read from several shards in a query that changes state",
			"it assigns a variable, takes a lock or calls a function that writes, which each shard would do by itself",
			"filter by one shard key, or read first and make the change in a statement of its own")
	}
	return nil
}

// assignsOnlyInto reports whether the statement assigns variables only from its last step's row.
func (p *planner) assignsOnlyInto(u *uses) bool {
	return p.root.Into != nil && p.root.Select != nil && !p.assignsInside && !u.paged && u.effects&catalog.SetsSettings == 0
}
