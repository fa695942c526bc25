package shardmap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
)

// Check returns the first of Problems, if any.
func (s *Schema) Check() error {
	if problems := s.Problems(); len(problems) > 0 {
		return problems[0]
	}
	return nil
}

// Problems lists, in a fixed order, what the shards could not hold or enforce as one database would.
func (s *Schema) Problems() []*sqlerr.Error {
	problems := s.PlacementProblems()
	for _, t := range s.Catalog.StoredTables() {
		if problem := s.CheckStorage(t); problem != nil {
			problems = append(problems, problem)
		}
	}
	for _, check := range s.Catalog.StatefulChecks {
		problems = append(problems, sqlerr.Refuse("cannot serve "+check+", which may change a setting or call currval or lastval",
			"it runs unseen, on connections that pass from client to client", "move that call into a trigger, or drop it"))
	}
	return problems
}

// PlacementProblems are those of Problems that another choice of keys or copies might avoid.
func (s *Schema) PlacementProblems() (problems []*sqlerr.Error) {
	for _, t := range slices.SortedFunc(maps.Values(s.Catalog.Tables), catalog.ByName) {
		if problem := s.CheckPlacement(t); problem != nil {
			problems = append(problems, problem)
			continue
		}
		for _, index := range t.Indexes {
			problems = append(problems, s.checkUnique(t, index))
		}
		for _, key := range t.ForeignKeys {
			problems = append(problems, cmp.Or(s.checkForeignKey(t, key), s.checkActions(t, key)))
		}
		problems = append(problems, s.checkDefaults(t))
	}
	return slices.DeleteFunc(problems, func(e *sqlerr.Error) bool { return e == nil })
}

// CheckPlacement says why a table cannot be placed as its entry asks, whatever its constraints.
func (s *Schema) CheckPlacement(t *catalog.Table) *sqlerr.Error {
	listed, refused := s.Placement(t), fmt.Sprintf("cannot shard %s", t.Name)
	switch {
	case t.Parent != catalog.Name{} && t.Parent != t.Name && s.Listed(t.Name) != nil:
		return sqlerr.Refuse(refused, fmt.Sprintf("it is a part of %s", t.Parent),
			fmt.Sprintf("list only %s under tables", t.Parent))
	case listed == nil:
		return nil
	case t.View != "":
		return sqlerr.Refuse(refused, "it is a view", "list the tables that it reads instead")
	case listed.Placement == Reference:
		return nil
	}
	if problem := s.checkColumn(t, listed.Key, listed.Placement, "key"); problem != nil || listed.ID == "" {
		return problem
	}
	return s.checkColumn(t, listed.ID, Bits, "id")
}

// CheckStorage refuses a listed table whose writes could not be undone.
func (s *Schema) CheckStorage(t *catalog.Table) *sqlerr.Error {
	if t.ForeignStorage == "" || s.Placement(t) == nil {
		return nil
	}
	return sqlerr.Refuse(fmt.Sprintf("cannot keep the listed table %s in the storage engine %s", t.Name, t.ForeignStorage),
		"only InnoDB's transactions let a write to several shards commit or fail whole",
		"declare it with ENGINE=InnoDB, or run ALTER TABLE "+t.Name.Name+" ENGINE=InnoDB on each shard that has it")
}

// checkColumn checks a column that gives the slot; role is its key in the config.
func (s *Schema) checkColumn(t *catalog.Table, name string, p Placement, role string) *sqlerr.Error {
	column, refused := t.Column(name), fmt.Sprintf("cannot use %s.%s as the table's %s", t.Name, name, role)
	otherWay := "or give the table `placement: hash`"
	if role == "id" {
		otherWay = "or remove `id:` from the table's entry"
	}
	switch {
	case column == nil:
		return sqlerr.Refuse(refused, "there is no such column",
			fmt.Sprintf("create the table with it, or correct `%s:` in the config", role))
	case column.Computed:
		return sqlerr.Refuse(refused, "it is a generated column, so its value is unknown until the row is written",
			"use a column that INSERT gives a value")
	case p == Bits && column.Class != catalog.Integer:
		return sqlerr.Refuse(refused, fmt.Sprintf("its type %s has no slot bits", column.Type), "make it a bigint, "+otherWay)
	case p == Bits && column.Max < s.Map.Layout.MaxID():
		return sqlerr.Refuse(refused, fmt.Sprintf("its type %s is too narrow for ids of the layout %s", column.Type, s.Map.Layout),
			"make it a bigint, "+otherWay)
	case column.Class == catalog.Other:
		return sqlerr.Refuse(refused, fmt.Sprintf("values of type %s cannot be hashed", column.Type),
			"use an integer, uuid or text column")
	case column.Folds:
		return sqlerr.Refuse(refused, "it is case-insensitive or accent-insensitive, so equal keys would hash to different shards",
			"give it a collation that compares bytes, such as utf8mb4_bin or \"C\"")
	}
	return nil
}

func (s *Schema) checkUnique(t *catalog.Table, index catalog.Index) *sqlerr.Error {
	listed := s.Placement(t)
	if !index.Unique || listed == nil || listed.Placement == Reference || s.acceptsPerShard(t, index) {
		return nil
	}
	for _, name := range index.Columns {
		_, givesSlot := listed.SlotRule(name)
		if column := t.Column(name); givesSlot || column != nil && column.Auto {
			return nil
		}
	}
	return sqlerr.Refuse(fmt.Sprintf("cannot enforce the unique constraint %s on %s", index.Name, t.Name),
		fmt.Sprintf("it lacks the shard key %s, so it would hold on each shard alone", listed.Key),
		fmt.Sprintf("keep the value in a table with `placement: hash`, written in the same transaction; "+
			"or accept the weaker rule with `unique_per_shard: [%s]` in the config of %s", index.Name, listed.Name.Name))
}

// acceptsPerShard also covers a partition's copy of an accepted index, which has a name of its own.
func (s *Schema) acceptsPerShard(t *catalog.Table, index catalog.Index) bool {
	listed := s.Placement(t)
	if parent := s.Catalog.Tables[t.Parent]; parent != nil && slices.ContainsFunc(parent.Indexes, func(own catalog.Index) bool {
		return listed.accepts(own.Name) && slices.Equal(own.Columns, index.Columns)
	}) {
		return true
	}
	return listed.accepts(index.Name)
}

func (t *Table) accepts(constraint string) bool {
	return slices.ContainsFunc(t.UniquePerShard, func(name string) bool { return strings.EqualFold(name, constraint) })
}

// MayRepeat reports whether a column is in a constraint that need only hold on each shard alone.
func (t *Table) MayRepeat(table *catalog.Table, column string) bool {
	return slices.ContainsFunc(table.Indexes, func(index catalog.Index) bool {
		return t.accepts(index.Name) && slices.Contains(index.Columns, column)
	})
}

func (s *Schema) checkForeignKey(t *catalog.Table, key catalog.ForeignKey) *sqlerr.Error {
	target := s.Catalog.Tables[key.Table]
	if target == nil {
		return nil // a dump may name a table before it creates it; the next check sees both
	}
	from, to := s.Placement(t), s.Placement(target)
	refuse := func(cause, hint string) *sqlerr.Error { return refuseForeignKey(t, key, cause, hint) }
	copyTarget := fmt.Sprintf("list %s with `reference: true`, or drop the constraint", target.Name.Name)
	switch {
	case from == nil && to == nil:
		return nil
	case to != nil && to.Placement == Reference:
		return nil
	case to == nil:
		return refuse(fmt.Sprintf("%s is not listed, so its rows are on the first shard only", target.Name.Name), copyTarget)
	case from == nil:
		return refuse(fmt.Sprintf("%s is not listed, so it lives on the first shard, but the rows that it refers to may lie elsewhere", t.Name.Name),
			fmt.Sprintf("list it with `key: %s`, placed as %s is, or drop the constraint", key.Columns[0], target.Name.Name))
	case from.Placement == Reference:
		return refuse("every shard has the referring row, but only one has the row that it refers to", copyTarget)
	}
	for i, name := range key.Columns {
		if sameSlot(from, name, to, key.References[i]) {
			return nil
		}
	}
	if from.accepts(key.Name) {
		return nil
	}
	return refuse("the rows that it refers to may lie on another shard",
		fmt.Sprintf("make it join the shard keys of both tables, placed alike; or %s; or allow references within a shard only, "+
			"with `unique_per_shard: [%s]` in the config of %s", copyTarget, key.Name, from.Name.Name))
}

func refuseForeignKey(t *catalog.Table, key catalog.ForeignKey, cause, hint string) *sqlerr.Error {
	return sqlerr.Refuse(fmt.Sprintf("cannot enforce the foreign key %s from %s to %s", key.Name, t.Name, key.Table), cause, hint)
}

// sameSlot reports whether rows of two tables share a slot when these columns are equal.
func sameSlot(a *Table, aColumn string, b *Table, bColumn string) bool {
	aRule, aOK := a.SlotRule(aColumn)
	bRule, bOK := b.SlotRule(bColumn)
	return aOK && bOK && aRule == bRule
}

// checkActions refuses an action that could give a row a key of another slot. Between two shard keys a cascade follows
// a key that keeps its slot. SET NULL, which some ORMs always declare, is refused only in a write that sets it off.
func (s *Schema) checkActions(t *catalog.Table, key catalog.ForeignKey) *sqlerr.Error {
	from, target := s.Placement(t), s.Catalog.Tables[key.Table]
	if from == nil || target == nil || !key.Rewrites {
		return nil
	}
	to := s.Placement(target)
	for i, name := range key.Columns {
		if _, givesSlot := from.SlotRule(name); givesSlot && (key.SetsDefault || to == nil || !sameSlot(from, name, to, key.References[i])) {
			return refuseForeignKey(t, key, "its action could change the shard key, and leave rows on shards that no longer own them",
				"use ON UPDATE RESTRICT, and ON DELETE RESTRICT or CASCADE")
		}
	}
	return nil
}

// checkDefaults refuses a default that each shard would count up by itself. That of a column which gives the slot is never used.
func (s *Schema) checkDefaults(t *catalog.Table) *sqlerr.Error {
	listed := s.Placement(t)
	if listed == nil || listed.Placement == Reference || len(s.Map.Shards) == 1 {
		return nil
	}
	for _, column := range t.Columns {
		if _, givesSlot := listed.SlotRule(column.Name); column.DrawsSequence && !givesSlot {
			return sqlerr.Refuse(fmt.Sprintf("cannot keep the default of %s.%s from repeating", t.Name, column.Name),
				"it draws on a sequence, of which each shard has its own",
				"count in a serial, identity or AUTO_INCREMENT column, which Riffle generates, and derive the value from that; or drop the default")
		}
	}
	return nil
}

// PerShardOnly names the constraints of a sharded table that can be kept only through UniquePerShard, and are not listed there.
func (s *Schema) PerShardOnly(t *catalog.Table) (names []string) {
	for _, index := range t.Indexes {
		if s.checkUnique(t, index) != nil {
			names = append(names, index.Name)
		}
	}
	for _, key := range t.ForeignKeys {
		if to := s.Listed(key.Table); to != nil && to.Placement != Reference && s.checkForeignKey(t, key) != nil {
			names = append(names, key.Name)
		}
	}
	return names
}
