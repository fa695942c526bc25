package router

import (
	"cmp"
	"fmt"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/shardmap"
)

// onTables runs TRUNCATE, LOCK, VACUUM and their like on every shard that holds rows of their tables.
func (r *commandRun) onTables() (db.Rows, error) {
	schema, err := r.schema()
	if err != nil {
		return nil, err
	}
	shards := r.allShards()
	if len(r.Tables) > 0 && !slices.ContainsFunc(r.Tables, func(name catalog.Name) bool { return r.mayBeSpread(schema, name) }) {
		shards = shards[:1]
	}
	scope, purpose := txn.Read, txn.Rows
	switch {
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
	return reply, use.End(err)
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
	for i, rows := range r.startQuietly(use, conns[1:]) {
		other, otherErr := readWhole(rows)
		if otherErr != nil {
			err = cmp.Or(err, r.blame(otherErr, shards[i+1]))
			continue
		}
		for _, row := range other.Left {
			if !slices.ContainsFunc(reply.Left, func(known db.Row) bool { return slices.EqualFunc(known, row, slices.Equal) }) {
				reply.Left = append(reply.Left, row)
			}
		}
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

// qualify gives a bare name the schema in which it would be created.
func (s *session) qualify(schema *shardmap.Schema, name catalog.Name) catalog.Name {
	if name.Schema == "" {
		if name.Schema = schema.Catalog.DefaultSchema; len(s.Settings().SearchPath) > 0 {
			name.Schema = s.Settings().SearchPath[0]
		}
	}
	return name
}

// mayBeSpread reports whether a name is that of a listed table, or of a view that may read one.
func (s *session) mayBeSpread(schema *shardmap.Schema, name catalog.Name) bool {
	if table := s.findTable(schema, name); table != nil && table.View != "" {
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
	if !r.Temporary {
		return nil
	}
	schema, err := r.schema()
	if err != nil {
		return err
	}
	for _, name := range r.Creates {
		if found := followCode(schema, catalog.Function{Mentions: []string{name.Name}}); found.sharded != nil || found.reference != nil {
			return sqlerr.Refuse("a temporary table cannot be named "+name.Name, "it would hide a table that lies on all shards", "choose another name")
		}
		if r.temporary == nil {
			r.temporary = map[string]bool{}
		}
		r.temporary[name.Name] = true
	}
	return nil
}

// codeReach is what a piece of code may do, as far as the names in it tell.
type codeReach struct {
	effects            catalog.Effects
	readsTables        bool
	sharded, reference *catalog.Table // one of each that it may touch
}

// followCode follows every name in the code through functions, views, triggers and policies.
// Any name may be a table's, in any schema: that errs on the side of refusing.
func followCode(schema *shardmap.Schema, code catalog.Function) (found codeReach) {
	if len(code.Mentions) == 0 {
		return codeReach{effects: code.Effects}
	}
	byName := map[string][]*catalog.Table{}
	for name, table := range schema.Catalog.Tables {
		byName[name.Name] = append(byName[name.Name], table)
	}
	seen := map[string]bool{}
	var follow func(*catalog.Function)
	follow = func(f *catalog.Function) {
		if f == nil {
			return
		}
		found.effects |= f.Effects
		for _, name := range f.Mentions {
			if seen[name] {
				continue
			}
			seen[name] = true
			follow(schema.Catalog.Functions[name])
			for _, table := range byName[name] {
				found.readsTables = true
				if placed := schema.Placement(table); placed != nil && placed.Placement == shardmap.Reference {
					found.reference = table
				} else if placed != nil {
					found.sharded = table
				}
				if !table.Materialized {
					follow(&catalog.Function{Mentions: sqltext.Mentions(table.View)})
				}
				follow(table.Triggers)
				follow(table.Policies)
			}
		}
	}
	follow(&code)
	return found
}

// checkCode refuses code that would see or change only the first shard's part of a table.
func (r *commandRun) checkCode() (codeReach, error) {
	code := r.Code
	for _, name := range r.Reads {
		code.Mentions = append(slices.Clip(code.Mentions), name.Name)
	}
	if len(code.Mentions) == 0 && code.Effects&catalog.RunsAnySQL == 0 {
		return codeReach{effects: code.Effects}, nil
	}
	schema, err := r.schema()
	if err != nil {
		return codeReach{}, err
	}
	found := followCode(schema, code)
	const hint = "send its statements one by one, in a transaction"
	switch {
	case found.sharded != nil && r.Kind != ast.Block && len(r.Reads) > 0:
		err = sqlerr.Refuse("cannot fill a new table from the sharded table "+found.sharded.Name.Name,
			"it would get one shard's rows only", "create the table, and fill it with INSERT … SELECT")
	case found.sharded != nil:
		err = sqlerr.Refuse("cannot run code that may use the sharded table "+found.sharded.Name.Name, "it would see one shard's rows only", hint)
	case found.reference != nil && found.effects&catalog.Writes != 0:
		err = sqlerr.Refuse("cannot run code that may write the reference table "+found.reference.Name.Name, "it would change one copy only", hint)
	case found.effects&catalog.RunsAnySQL != 0 && len(schema.Map.Tables) > 0:
		err = sqlerr.Refuse("cannot run code that builds its own SQL", "Riffle cannot tell which tables it uses", hint)
	}
	if len(schema.Map.Shards) == 1 {
		err = nil
	}
	return found, err
}
