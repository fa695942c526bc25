package router

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
)

// Short commands, such as BEGIN and COMMIT, are parsed once.
const (
	cachedCommands   = 1024
	maxCachedCommand = 256
)

type commandKey struct {
	sql  string
	mode sqltext.Mode
}

// commandRun is one run of a command.
type commandRun struct {
	*session
	*ast.Command
	statement *sqltext.Statement
	query     db.Query
	options   client.Options
}

// readCommand parses a statement. The result is shared, and must not be modified.
func (s *session) readCommand(st *sqltext.Statement) (*ast.Command, error) {
	key := commandKey{st.SQL, s.Settings().Mode}
	short := len(key.sql) <= maxCachedCommand
	if short {
		if cmd, ok := s.proxy.commands.GetIfPresent(key); ok {
			return cmd, nil
		}
		st = st.Clone()
		st.SQL = strings.Clone(st.SQL) // lest the cache keep the whole message
		key.sql = st.SQL
	}
	cmd, err := s.proxy.engine.Command(st, key.mode)
	if sqlerr.Is(err, sqlerr.Syntax) {
		return nil, s.syntaxError(st, err)
	} else if err == nil && short {
		s.proxy.commands.Set(key, cmd)
	}
	return cmd, err
}

// syntaxError asks a shard for its own words on a statement that the engine's grammar rejects.
func (s *session) syntaxError(st *sqltext.Statement, rejection error) error {
	if s.txn.Usable() != nil {
		return rejection
	}
	_, err := s.describeOn(s.txn.AnyShard(), st.SQL, nil)
	if err == nil {
		return sqlerr.Refuse("Riffle cannot read this statement", sqlerr.From(rejection).Message, "write it another way, or run it on each shard")
	}
	return err
}

func (s *session) describeOn(shard int, sql string, params []db.TypeID) (d db.Description, err error) {
	err = s.onShard(shard, txn.SessionState, func(conn db.Conn) (err error) {
		d, err = conn.Describe(sql, params)
		return err
	})
	return d, err
}

// describeUtility is describeOn for a statement that holds no query.
func (s *session) describeUtility(shard int, sql string, params []db.TypeID) (d db.Description, _ error) {
	use, err := s.txn.Begin(txn.Read, client.Options{Last: true})
	if err != nil {
		return d, err
	}
	use.For(txn.SessionState)
	use.TakesNoSnapshot()
	conn, err := use.Conn(shard)
	if err == nil {
		d, err = conn.Describe(sql, params)
	}
	return d, use.End(err)
}

// runCommand runs a statement that has no plan.
func (s *session) runCommand(st *sqltext.Statement, args []db.Value, o client.Options) (db.Rows, error) {
	cmd, err := s.readCommand(st)
	if err != nil {
		return nil, err
	}
	defer s.endCommand(cmd, s.activity.begin(commandName(cmd)))
	if cmd.Kind >= ast.Begin {
		return s.controlTransaction(cmd, o)
	}
	if err := s.txn.Usable(); err != nil {
		return nil, err
	} else if err := s.checkTemporaryCalls(st); err != nil {
		return nil, err
	}
	if cmd.Kind == ast.Explain {
		return s.explain(cmd, args, o)
	} else if err := s.guardOwnTables(cmd, st); err != nil {
		return nil, err
	}
	r := &commandRun{session: s, Command: cmd, statement: st, options: o, query: db.Query{SQL: st.SQL, Args: args, Format: o.Format}}
	if err := r.leaveTransaction(); err != nil {
		return nil, err
	}
	if err := r.checkRestoresOfTables(); err != nil {
		return nil, err
	}
	if cmd.Kind != ast.Show && cmd.Kind != ast.Set {
		s.runner.generated.forgetDraws()
		if err := r.admitOwnCode(); err != nil {
			return nil, err
		}
	}
	switch cmd.Kind {
	case ast.Show:
		return r.relayFrom(s.txn.AnyShard(), txn.Read, txn.SessionState, 0)
	case ast.Set:
		return r.set()
	case ast.Bulk:
		return r.bulk()
	case ast.Schema:
		return r.restartingIDs(r.changeSchema)
	case ast.OnTables:
		return r.restartingIDs(r.onTables)
	}
	if cmd.ListsDatabases {
		return r.usableDatabases(r.onFirstShard())
	} else if cmd.HiddenPrefix != "" {
		return r.withoutOwnObjects(r.onFirstShard())
	}
	return r.onFirstShard()
}

// leaveTransaction supplies an implicit commit, and refuses what cannot run in a transaction.
func (r *commandRun) leaveTransaction() error {
	if r.Commits {
		if _, err := r.txn.Commit(false); err != nil {
			return err
		}
	}
	if r.NoTransaction {
		if r.Status() != client.Idle || r.txn.InBatch() {
			return sqlerr.New(sqlerr.InTransaction, "%s cannot run inside a transaction block", r.Verb)
		}
		r.options.Last = true
	}
	return nil
}

func (s *session) controlTransaction(cmd *ast.Command, o client.Options) (db.Rows, error) {
	verb, state := cmd.Verb, s.txn
	var err error
	switch cmd.Kind {
	case ast.Begin:
		err = state.Begins(cmd.Tx)
	case ast.SetTransaction:
		err = state.SetTransaction(cmd.Tx, o)
	case ast.Savepoint:
		err = state.Savepoint(cmd.Name)
	case ast.Release:
		err = state.Release(cmd.Name)
	case ast.RollbackTo:
		err, s.private = state.RollbackTo(cmd.Name), nil
	case ast.Commit:
		if err = state.CheckEnd("COMMIT", cmd.Chain); err == nil {
			err = s.admitCommit()
		}
		if err == nil {
			var committed bool
			if committed, err = state.Commit(cmd.Chain); !committed {
				verb = "ROLLBACK"
			}
		}
	case ast.Rollback:
		if err = state.CheckEnd("ROLLBACK", cmd.Chain); err == nil {
			state.Rollback(cmd.Chain)
		}
	}
	if err != nil {
		return nil, err
	}
	return &db.Static{End: db.Outcome{Verb: verb}}, nil
}

// set runs at once on one shard, so that its error comes in time. The others adopt its result.
func (r *commandRun) set() (db.Rows, error) {
	if r.Command.Autocommit != db.Unset {
		r.query.SQL = r.Inner
	}
	reply := &db.Static{End: db.Outcome{Verb: r.Verb}}
	if r.query.SQL != "" {
		shard := r.txn.AnyShard()
		code, err := r.checkCode(r.Code)
		if err != nil && code.Sharded != nil && r.AsQuery != "" {
			return r.setByQuery()
		} else if err != nil {
			return nil, err
		}
		purpose := txn.SessionState
		if code.Used != nil || code.Effects&(catalog.FirstShard|catalog.Pins|catalog.Writes) != 0 {
			shard, purpose = 0, txn.Rows
		}
		rows, err := r.relayFrom(shard, txn.Read, purpose, code.Effects|catalog.SetsSettings)
		if err != nil {
			return nil, err
		}
		if reply, err = readWhole(rows); err != nil {
			return nil, err
		}
		r.txn.Remember(r.query.SQL)
	}
	if r.Command.Autocommit != db.Unset {
		return reply, r.txn.SetAutocommit(r.Command.Autocommit == db.On)
	}
	return reply, nil
}

// setByQuery has the planner find the values.
func (r *commandRun) setByQuery() (db.Rows, error) {
	p, st, err := r.planOf(r.AsQuery)
	if err != nil {
		return nil, err
	}
	foundRows := r.runner.foundRows
	rows, err := r.start(p, st, nil, r.query.Args, r.options)
	if err != nil {
		return nil, err
	}
	reply, err := readWhole(rows)
	if err != nil {
		return nil, err
	}
	reply.End.Verb, reply.End.Affected, r.runner.rowCount, r.runner.foundRows = r.Verb, 0, 0, foundRows
	return reply, nil
}

// onFirstShard runs what has its meaning on one server, and code that Riffle cannot plan.
func (r *commandRun) onFirstShard() (db.Rows, error) {
	if r.OnlyIfHeld {
		if held, _ := r.txn.Holding(); len(held) == 0 || held[0].Shard != 0 {
			return &db.Static{End: db.Outcome{Verb: r.Verb}}, nil
		}
	}
	code, err := r.checkCode(r.Code)
	if err != nil {
		return nil, err
	}
	if r.Pins || r.Listens || r.Temporary || r.isOnTemporary() {
		code.Effects |= catalog.Pins
	}
	if err := r.noteTemporary(); err != nil {
		return nil, err
	}
	shard, scope, purpose := 0, txn.Read, txn.Rows
	// Write begins no transaction, so a procedure may commit by itself.
	if r.Writes || r.Temporary || r.Kind == ast.Schema || code.Effects&(catalog.Writes|catalog.RunsAnySQL) != 0 {
		scope = txn.Write
	} else if r.statement.Verb == "show" || r.statement.Verb == "describe" || r.statement.Verb == "desc" {
		shard, purpose = r.txn.HomeShard(), txn.SessionState
	}
	if r.Listens {
		r.txn.Listen()
	}
	return r.relayFrom(shard, scope, purpose, code.Effects|catalog.FirstShard)
}

// relayFrom runs the command on one shard, and passes its reply on.
func (r *commandRun) relayFrom(shard int, scope txn.Scope, purpose txn.Purpose, effects catalog.Effects) (db.Rows, error) {
	use, err := r.txn.Begin(scope, r.options)
	if err != nil {
		return nil, err
	}
	use.For(purpose)
	if use.Effects(effects, r.Command.Settings); effects&pinning != 0 {
		r.namePins(use, r.statement, r.query.Args, effects, r.Creates)
	}
	if r.Kind == ast.Show {
		use.TakesNoSnapshot()
	} else if r.proxy.listsVariables(r.query.SQL) {
		use.NeedsWiped()
	}
	conn, err := use.Conn(shard)
	if err != nil {
		return nil, use.End(err)
	}
	takeBack, err := r.shareInsertID(conn, scope)
	if err != nil {
		return nil, use.End(err)
	}
	return &commandReply{source: conn.Start(&r.query), use: use, conn: conn, after: takeBack}, nil
}

// preparedCommand is a client.Prepared that is parsed and run anew each time.
type preparedCommand struct {
	session     *session
	statement   *sqltext.Statement
	description db.Description
}

func (s *session) prepareCommand(st *sqltext.Statement, params []db.TypeID) (client.Prepared, error) {
	cmd, err := s.readCommand(st)
	if err != nil {
		return nil, err
	}
	if cmd.Kind != ast.Commit && cmd.Kind != ast.Rollback && cmd.Kind != ast.RollbackTo {
		if err := s.txn.Usable(); err != nil {
			return nil, err
		}
	}
	p := &preparedCommand{session: s, statement: st, description: db.Description{Params: params}}
	switch {
	case cmd.Kind == ast.Explain:
		p.description, err = s.describeExplain(cmd, params)
	case cmd.Kind == ast.Show:
		p.description, err = s.describeUtility(s.txn.AnyShard(), st.SQL, params)
	case cmd.Kind == ast.OnTables:
		p.description, err = s.describeUtility(s.txn.HomeShard(), st.SQL, params)
	case cmd.Kind == ast.OnFirstShard || cmd.Kind == ast.Block || st.Params > 0:
		p.description, err = s.describeOn(s.txn.HomeShard(), st.SQL, params)
	}
	return p, err
}

func (p *preparedCommand) Description() db.Description { return p.description }

func (p *preparedCommand) Run(args []db.Value, o client.Options) (db.Rows, error) {
	args = slices.Clone(args)
	for i, described := range p.description.Params {
		if i < len(args) && args[i].Type == 0 {
			args[i].Type = described
		}
	}
	return p.session.runCommand(p.statement, args, o)
}
