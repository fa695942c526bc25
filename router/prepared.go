package router

import (
	"errors"

	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqlparse"
	"riffle/internal/sqltext"
)

// preparedQuery is a client.Prepared that has a plan. The plan is made anew when the schema or the settings change.
type preparedQuery struct {
	session     *session
	statement   *sqltext.Statement
	description db.Description
	planned     *planned
	// readUnder are the settings by which its text was read.
	readUnder *db.Settings
}

func errMissingParam(bound int) error {
	return sqlerr.New("42P02", "there is no parameter $%d", bound+1).WithHint("prepare the statement, and bind its values")
}

func isUnreadable(err error) bool {
	_, unreadable := errors.AsType[*sqlparse.Unreadable](err)
	return unreadable
}

// blameReading gives the real cause when a query that could not be read is then refused as unknown code.
func (s *session) blameReading(st *sqltext.Statement, unreadable, err error) error {
	if sqlerr.Is(err, sqlerr.Unsupported) && sqlerr.From(err).Raw == nil {
		if cmd, _ := s.readCommand(st); cmd != nil && cmd.Kind == ast.Block && s.txn.Usable() == nil {
			return s.syntaxError(st, unreadable)
		}
	}
	return err
}

func (s *session) preparePlannable(st *sqltext.Statement, params []db.TypeID) (client.Prepared, error) {
	p, err := s.plan(st)
	if isUnreadable(err) {
		prepared, commandErr := s.prepareCommand(st, params)
		return prepared, s.blameReading(st, err, commandErr)
	}
	if err != nil {
		return nil, err
	}
	description, err := s.describe(p, st, params)
	if err != nil {
		return nil, err
	}
	description.OnlyReads = p.Write == nil && p.Console == nil && !p.Locks && p.Effects&leavesTraces == 0
	return &preparedQuery{s, st, description, p, s.Settings()}, nil
}

func (q *preparedQuery) Description() db.Description { return q.description }

func (q *preparedQuery) Run(args []db.Value, o client.Options) (db.Rows, error) {
	s := q.session
	schema, err := s.schema()
	if err != nil {
		return nil, err
	}
	made := &q.planned.request
	outdated := made.Schema != schema || made.Settings.PlanKey != s.Settings().PlanKey || q.planned.stale.Load()
	if outdated || len(s.temporary) > 0 {
		if setting := q.readUnder.ReadsOtherwise(q.statement.SQL, s.Settings()); setting != "" {
			return nil, sqlerr.Refuse("cannot run a statement that was prepared under another "+setting,
				"the shards would read its text by the new value", "prepare it again")
		}
		p, err := s.plan(q.statement)
		if err != nil {
			return nil, err
		}
		q.planned = p
	}
	return s.start(q.planned, q.statement, q, args, o)
}
