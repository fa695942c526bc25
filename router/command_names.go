package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

func (s *session) allShards() []int {
	m := s.proxy.cluster.Map()
	return m.AppendShards(nil, m.All())
}

// findTable resolves a name to a table or view, or to the table of the index with that name.
func (s *session) findTable(schema *shardmap.Schema, name catalog.Name) *catalog.Table {
	path := s.Settings().SearchPath
	if name.Schema == "" && s.isTemporary(name.Name) {
		return nil
	}
	if table := schema.Catalog.Find(name, path); table != nil {
		return table
	}
	if name.Schema != "" {
		path = []string{name.Schema}
	}
	for _, table := range schema.Catalog.Tables {
		if slices.Contains(path, table.Name.Schema) && slices.ContainsFunc(table.Indexes, func(i catalog.Index) bool { return i.Name == name.Name }) {
			return table
		}
	}
	return nil
}

// placementOf returns the config's entry for a name that a command uses, whether or not the table exists.
func (s *session) placementOf(schema *shardmap.Schema, name catalog.Name) *shardmap.Table {
	if table := s.findTable(schema, name); table != nil {
		return schema.Placement(table)
	}
	return schema.Listed(s.qualify(schema, name))
}

// qualify gives a bare name the schema in which it would be created: the first on the path that is known to exist.
func (s *session) qualify(schema *shardmap.Schema, name catalog.Name) catalog.Name {
	if name.Schema != "" {
		return name
	}
	for _, name.Schema = range s.Settings().SearchPath {
		if name.Schema == schema.Catalog.DefaultSchema || schema.Listed(name) != nil {
			return name
		}
		for other := range schema.Catalog.Tables {
			if other.Schema == name.Schema {
				return name
			}
		}
	}
	return name
}

// mayBeSpread reports whether a name is that of a listed table, or of a view that may read one.
func (s *session) mayBeSpread(schema *shardmap.Schema, name catalog.Name) bool {
	if table := s.findTable(schema, name); table != nil && table.View != "" && !table.Materialized {
		return schema.Follow(catalog.Query(table.View)).IsSpread()
	}
	return s.placementOf(schema, name) != nil
}

// isOnTemporary reports whether the command acts on one of the session's temporary tables.
func (r *commandRun) isOnTemporary() bool {
	return slices.ContainsFunc(r.Tables, r.namesTemporary)
}

func (s *session) namesTemporary(name catalog.Name) bool {
	return s.isTemporary(name.Name) && (name.Schema == "" || name.Schema == "pg_temp")
}

// noteTemporary remembers the temporary tables that the command creates.
//
// A rollback or ON COMMIT DROP can remove one unseen, and its name would then still send statements to the first
// shard alone. That is right for any other table of that name, unless it is spread, so no such one may be hidden.
func (r *commandRun) noteTemporary() error {
	if !r.Temporary && !r.isOnTemporary() {
		return nil
	}
	for _, name := range r.Tables {
		if r.Drops {
			delete(r.temporary, name.Name)
			delete(r.temporaryCalls, name.Name)
		}
	}
	schema, err := r.schema()
	if err != nil {
		return err
	} else if err := r.checkTemporaryCode(schema); err != nil {
		return err
	}
	for _, parent := range r.Parents {
		if len(schema.Map.Shards) > 1 && r.mayBeSpread(schema, parent) {
			return sqlerr.Refuse("a temporary table cannot inherit from "+parent.Name, "its rows would be part of that table on the first shard alone",
				"write (LIKE "+parent.Name+") to copy the columns")
		}
	}
	for _, name := range r.Creates {
		found := schema.Follow(&catalog.Function{Mentions: []string{name.Name}})
		if found.IsSpread() || schema.Listed(r.qualify(schema, catalog.Name{Name: name.Name})) != nil {
			return sqlerr.Refuse("a temporary table cannot be named "+name.Name, "it would hide a table that lies on all shards", "choose another name")
		}
		if r.temporary == nil {
			r.temporary = map[string]bool{}
		}
		r.temporary[name.Name] = true
	}
	return nil
}
