package router

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	} else if err := r.guardFeedTruncate(schema); err != nil {
		return nil, err
	}
	var reach catalog.Reach
	if r.statement.Verb == "truncate" && !r.Commits || r.statement.Verb == "refresh" {
		reach = schema.Catalog.Reach(r.statement.SQL, true)
	}
	if err := r.guardTruncateTriggers(schema, reach); err != nil {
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
	if use.For(purpose); r.statement.Verb == "lock" || r.statement.Verb == "set" {
		use.TakesNoSnapshot()
	}
	use.Effects(reach.Leftovers(), nil)
	reply, err := r.runEverywhere(use, schema, shards)
	if err = use.End(err); err != nil && r.Pins {
		_ = r.txn.UnlockTables() // on the shards that had granted the locks; there is nothing to commit
	} else if r.Pins {
		r.noteTableLocks(schema, shards)
	} else if r.ChangesLogins {
		r.announce(true)
	}
	return reply, err
}

// guardTruncateTriggers refuses a trigger whose write each shard would make to its own rows, or one shard to its own copy.
func (r *commandRun) guardTruncateTriggers(schema *shardmap.Schema, reach catalog.Reach) error {
	for name, table := range schema.Catalog.Tables {
		if r.statement.Verb != "truncate" || table.OnTruncate == nil || !slices.Contains(reach.Tables, name.Name) {
			continue
		}
		found := schema.Follow(table.OnTruncate)
		if written := cmp.Or(found.Sharded, found.Reference); written != nil && found.Effects&catalog.Writes != 0 {
			return sqlerr.Refuse("cannot truncate "+name.Name+", because of a trigger", "it may write to "+written.Name.Name+", which lies on all shards",
				"drop it, and do its work in the application, in the same transaction")
		}
	}
	return nil
}

// guardRefresh refuses to fill a materialized view from one shard's part of a table.
func (r *commandRun) guardRefresh(schema *shardmap.Schema) error {
	for _, name := range r.Reads {
		view := r.findTable(schema, name)
		if view == nil || len(schema.Map.Shards) == 1 {
			continue
		}
		if found := schema.Follow(catalog.Query(view.View)); found.Sharded != nil {
			return sqlerr.Refuse("cannot refresh a materialized view of the sharded table "+found.Sharded.Name.Name,
				"it would get one shard's rows only", "use a plain view, or a table filled with INSERT … SELECT")
		}
	}
	return nil
}

// runEverywhere returns the first shard's reply, with those rows of the others that say something else.
// The first shard goes first, so that two such commands queue there rather than lock each other out of different shards.
func (r *commandRun) runEverywhere(use *txn.Statement, schema *shardmap.Schema, shards []int) (*db.Static, error) {
	conns, err := use.Conns(nil, shards)
	if err != nil {
		return nil, err
	}
	reply, err := readWhole(conns[0].Start(&r.query))
	if err != nil {
		return nil, err
	}
	if r.statement.Verb == "lock" && len(conns) > 1 {
		r.query.SQL = r.withoutUnlisted(schema)
	}
	replies, err := r.startQuietly(use, schema, conns[1:])
	if err != nil {
		return nil, err
	}
	done, failed := shards[:1:1], 0
	for i, rows := range replies {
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
		err = r.txn.HalfApplied(err, done, failed, txn.RunAgain)
	}
	return reply, err
}

// withoutUnlisted takes out of a LOCK the tables that may exist on the first shard alone. Dumps lock all tables at once.
func (r *commandRun) withoutUnlisted(schema *shardmap.Schema) string {
	// The shape has no comments, and has the words of those that the server runs.
	shape := string(r.statement.Shape)
	tokens, err := sqltext.Tokens(shape, r.session.Settings().Mode)
	if err != nil {
		return r.statement.SQL
	}
	var parts []string // one for each table
	var head, tail string
	start := 0
	for i, token := range tokens {
		if word := strings.ToLower(shape[token.Start:token.End]); i == 0 || i == 1 && (word == "table" || word == "tables") {
			head, start = shape[:token.End], token.End
		} else if word == "," {
			parts, start = append(parts, shape[start:token.Start]), token.End
		} else if word == "in" || word == "nowait" || token.Kind == sqltext.End {
			parts, tail = append(parts, shape[start:token.Start]), shape[token.Start:]
			break
		}
	}
	if len(parts) != len(r.Tables) {
		return r.statement.SQL
	}
	var kept []string
	for i, name := range r.Tables {
		if r.mayBeSpread(schema, name) {
			kept = append(kept, parts[i])
		}
	}
	return head + " " + strings.Join(kept, ",") + " " + tail
}

// startQuietly starts the command on all these connections, whose notices would only repeat the first shard's.
func (r *commandRun) startQuietly(use *txn.Statement, schema *shardmap.Schema, conns []db.Conn) (_ []db.Rows, err error) {
	queries := make([]*db.Query, len(conns))
	for i, conn := range conns {
		if queries[i], err = r.queryFor(schema, conn); err != nil {
			return nil, err
		}
	}
	replies := make([]db.Rows, len(conns))
	for i, conn := range conns {
		use.Mute(conn)
		replies[i] = conn.Start(queries[i])
		conn.Flush()
	}
	return replies, nil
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
