package router

import (
	"fmt"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/shardmap"
)

// onTables runs TRUNCATE, LOCK, VACUUM and their like on every shard that holds rows of their tables.
func (r *commandRun) onTables() (db.Rows, error) {
	if unlocks := r.statement.Verb == "unlock"; unlocks || r.Pins {
		if err := r.txn.UnlockTables(); err != nil || unlocks {
			return &db.Static{}, err
		}
	}
	schema, err := r.schema()
	if err != nil {
		return nil, err
	}
	if err := r.guardRefresh(schema); err != nil {
		return nil, err
	}
	shards := r.allShards()
	if len(r.Tables) > 0 && !slices.ContainsFunc(r.Tables, func(name catalog.Name) bool { return r.mayBeSpread(schema, name) }) {
		shards = shards[:1]
	}
	scope, purpose := txn.Read, txn.Rows
	switch {
	case r.Pins:
		purpose = txn.LockingTables
	case r.NoTransaction || r.Commits:
		purpose = txn.Altering
	case r.statement.Verb == "lock" && r.Writes:
		purpose = txn.BlockingReaders
	case r.Writes:
		scope = txn.WriteAtomic
	default:
		purpose = txn.Locking
	}
	use, err := r.txn.Begin(scope, r.options)
	if err != nil {
		return nil, err
	}
	use.For(purpose)
	reply, err := r.runEverywhere(use, shards)
	if err = use.End(err); err != nil && r.Pins {
		_ = r.txn.UnlockTables() // on the shards that had granted the locks; there is nothing to commit
	}
	return reply, err
}

// guardRefresh refuses to fill a materialized view from one shard's part of a table.
func (r *commandRun) guardRefresh(schema *shardmap.Schema) error {
	for _, name := range r.Reads {
		view := r.findTable(schema, name)
		if view == nil || len(schema.Map.Shards) == 1 {
			continue
		}
		if found := followCode(schema, catalog.Function{Mentions: sqltext.Mentions(view.View)}); found.sharded != nil {
			return sqlerr.Refuse("cannot refresh a materialized view of the sharded table "+found.sharded.Name.Name,
				"it would get one shard's rows only", "use a plain view, or a table filled with INSERT … SELECT")
		}
	}
	return nil
}

// runEverywhere returns the first shard's reply, with those rows of the others that say something else.
// The first shard goes first, so that two such commands queue there rather than lock each other out of different shards.
func (r *commandRun) runEverywhere(use *txn.Statement, shards []int) (*db.Static, error) {
	conns, err := use.Conns(nil, shards)
	if err != nil {
		return nil, err
	}
	reply, err := readWhole(conns[0].Start(&r.query))
	if err != nil {
		return nil, err
	}
	done, failed := shards[:1:1], 0
	for i, rows := range r.startQuietly(use, conns[1:]) {
		other, otherErr := readWhole(rows)
		if otherErr != nil {
			err, failed = r.blame(otherErr, shards[i+1]), shards[i+1]
			continue
		}
		done = append(done, shards[i+1])
		for _, row := range other.Left {
			if !slices.ContainsFunc(reply.Left, func(known db.Row) bool { return slices.EqualFunc(known, row, slices.Equal) }) {
				reply.Left = append(reply.Left, row)
			}
		}
	}
	if err != nil && r.Writes && r.Commits && !r.Pins {
		err = r.txn.HalfApplied(err, done, failed, runAgain)
	}
	return reply, err
}

// startQuietly starts the command on all these connections, whose notices would only repeat the first shard's.
func (r *commandRun) startQuietly(use *txn.Statement, conns []db.Conn) []db.Rows {
	replies := make([]db.Rows, len(conns))
	for i, conn := range conns {
		use.Mute(conn)
		replies[i] = conn.Start(&r.query)
		conn.Flush()
	}
	return replies
}

// blame names the shard in an error that shows the shards' schemas to differ. Other errors keep their text.
func (r *commandRun) blame(err error, shard int) error {
	if !r.proxy.engine.IsUndefined(err) && !r.proxy.engine.IsDuplicate(err) {
		return err
	}
	e := sqlerr.From(err)
	return &sqlerr.Error{
		SQLState: e.SQLState, Code: e.Code, Message: e.Message,
		Cause: fmt.Sprintf("the schema of shard %s differs from the first shard's", r.proxy.cluster.Map().Shards[shard].Name),
	}
}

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
		found := followCode(schema, catalog.Function{Mentions: sqltext.Mentions(table.View)})
		return found.sharded != nil || found.reference != nil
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
		}
	}
	schema, err := r.schema()
	if err != nil {
		return err
	}
	for _, name := range r.Creates {
		found := followCode(schema, catalog.Function{Mentions: []string{name.Name}})
		if found.sharded != nil || found.reference != nil || schema.Listed(r.qualify(schema, catalog.Name{Name: name.Name})) != nil {
			return sqlerr.Refuse("a temporary table cannot be named "+name.Name, "it would hide a table that lies on all shards", "choose another name")
		}
		if r.temporary == nil {
			r.temporary = map[string]bool{}
		}
		r.temporary[name.Name] = true
	}
	return nil
}
