package router

import (
	"errors"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlparse"
	"riffle/internal/sqltext"
)

// preparedQuery is a client.Prepared that has a plan. The plan is made anew when the schema or the settings change.
type preparedQuery struct {
	session     *session
	statement   *sqltext.Statement
	description db.Description
	planned     *planned
}

func isUnreadable(err error) bool {
	_, unreadable := errors.AsType[*sqlparse.Unreadable](err)
	return unreadable
}

func (s *session) preparePlannable(st *sqltext.Statement, params []db.TypeID) (client.Prepared, error) {
	p, err := s.plan(st)
	if isUnreadable(err) {
		return s.prepareCommand(st, params)
	} else if err != nil {
		return nil, err
	}
	description, err := s.describe(p, st, params)
	if err != nil {
		return nil, err
	}
	return &preparedQuery{s, st, description, p}, nil
}

func (q *preparedQuery) Description() db.Description { return q.description }

func (q *preparedQuery) Run(args []db.Value, o client.Options) (db.Rows, error) {
	s := q.session
	schema, err := s.schema()
	if err != nil {
		return nil, err
	}
	if made := &q.planned.request; made.Schema != schema || made.Settings.PlanKey != s.Settings().PlanKey || q.planned.stale.Load() || len(s.temporary) > 0 {
		p, err := s.plan(q.statement)
		if err != nil {
			return nil, err
		}
		q.planned = p
	}
	return s.start(q.planned, q.statement, q, args, o)
}
