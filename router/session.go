package router

import (
	"errors"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/merge"
	"riffle/shardmap"
)

// session is a client.Session. It passes queries and writes to the plan runner, and runs commands itself.
type session struct {
	proxy  *Proxy
	budget *merge.Budget // the client's account
	hello  client.Hello
	txn    *txn.Session
	runner runner

	// private is the schema as the open transaction has changed it, or nil if that is yet to be read.
	private *shardmap.Schema
	// temporary has the names of the temporary tables that the session has made.
	temporary map[string]bool
	// temporaryCalls has, by temporary object, the stored functions that its code calls.
	temporaryCalls map[string][]string
	// held is the reply, if any, that outlives its transaction and is still being read from the shards.
	held *heldReply

	// worker is set in the session of a bulk job.
	worker *Worker

	pendingKeys pendingKeys
	activity    activity
	replicas    replicaChoice
	closed      bool
}

// Run implements client.Session.
func (s *session) Run(st *sqltext.Statement, o client.Options) (db.Rows, error) {
	if err := s.ready(st); err != nil {
		return nil, err
	}
	if isKeyed(st) {
		rows, err := s.runKeyedSafely(st, nil, nil, o)
		return s.started(rows, err, o)
	}
	if st.Plannable {
		rows, err := s.runPlannable(st, o)
		if err != nil && s.followsDefaults(err) {
			rows, err = s.runPlannable(st, o)
		}
		return s.started(rows, err, o)
	}
	rows, err := s.runCommand(st, nil, o)
	return s.started(rows, err, o)
}

// ready comes before every statement.
func (s *session) ready(st *sqltext.Statement) error {
	if draws := s.runner.generated.shard; (draws.recent || s.runner.generated.deferred != nil || draws.kept && !st.Plannable) && !s.txn.InTransaction() && !s.txn.InBatch() {
		s.settleDraws()
	}
	if s.held != nil {
		s.held.spool()
	}
	s.txn.NoteStatement()
	if s.proxy.draining.Load() && !s.txn.HasBegun() {
		return errDraining
	}
	if s.txn.FollowLogins(); s.Settings().HiddenSchemas != nil {
		if err := s.checkHiddenSchemas(st); err != nil {
			s.txn.Fail(err)
			return err
		}
	}
	if s.txn.UnderTableLocks() {
		if err := s.txn.UseTableLocks(s.lockUse(st)); err != nil {
			return err
		}
	}
	if st.Plannable {
		return s.txn.Usable()
	}
	return nil
}

// followsDefaults reports whether a statement failed only for a change of its login's defaults, and can run again under the new ones.
func (s *session) followsDefaults(err error) bool {
	return errors.Is(err, txn.ErrDefaultsChanged) && s.txn.FollowLogins()
}

// started comes after every statement's start. It counts a failure, and holds a reply that may outlive its transaction.
func (s *session) started(rows db.Rows, err error, o client.Options) (db.Rows, error) {
	if err != nil {
		countError(err)
		s.txn.Fail(err)
		return nil, err
	}
	if o.Hold || o.Paused && !s.proxy.traits.BatchIsTransaction {
		s.held = &heldReply{session: s, source: rows}
		return s.held, nil
	}
	return rows, nil
}

// Prepare implements client.Session.
func (s *session) Prepare(st *sqltext.Statement, params []db.TypeID) (client.Prepared, error) {
	err := s.ready(st)
	p := &preparedStatement{session: s, statement: st}
	if err == nil && st.Plannable {
		p.Prepared, err = s.preparePlannable(st, params)
	} else if err == nil {
		p.Prepared, err = s.prepareCommand(st, params)
	}
	if err != nil {
		countError(err)
		s.txn.Fail(err)
		return nil, err
	}
	return p, nil
}

// preparedStatement gives a prepared statement what Run gives any other.
type preparedStatement struct {
	client.Prepared
	session   *session
	statement *sqltext.Statement
}

func (p *preparedStatement) Run(args []db.Value, o client.Options) (db.Rows, error) {
	if err := p.session.ready(p.statement); err != nil {
		return nil, err
	}
	if isKeyed(p.statement) {
		rows, err := p.session.runKeyedSafely(p.statement, p.Prepared, args, o)
		return p.session.started(rows, err, o)
	}
	rows, err := p.Prepared.Run(args, o)
	if err != nil && p.statement.Plannable && p.session.followsDefaults(err) {
		rows, err = p.Prepared.Run(args, o)
	}
	return p.session.started(rows, err, o)
}

// Sync implements client.Session.
func (s *session) Sync() error {
	if s.txn.InBatch() {
		if s.held != nil {
			s.held.spool()
		}
		if err := s.admitCommit(); err != nil {
			return err
		}
	}
	return s.txn.Sync()
}

// Reset implements client.Session.
func (s *session) Reset() error {
	if s.held != nil {
		s.held.spool()
	}
	s.txn.Reset()
	s.private, s.temporary, s.temporaryCalls, s.runner = nil, nil, nil, runner{}
	return nil
}

func (s *session) Fail(err error)         { s.txn.Fail(err) }
func (s *session) Status() client.Status  { return s.activity.report(s.txn.Status()) }
func (s *session) Autocommit() bool       { return s.txn.Autocommit() }
func (s *session) Settings() *db.Settings { return s.txn.Settings() }
func (s *session) Listening() bool        { return s.txn.Listening() }
func (s *session) Watch() (stop func())   { return s.txn.Watch() }
func (s *session) Cancel()                { s.txn.Cancel() }

func (s *session) Close() {
	s.countOut()
	s.txn.Close()
}

// discard takes the place of Close after a panic.
func (s *session) discard() {
	s.countOut()
	s.txn.Discard()
}

func (s *session) countOut() {
	if !s.closed {
		s.closed = true
		s.proxy.admitted.Add(-1)
	}
	s.proxy.clients.remove(s)
}

// schema returns the schema to plan from: the cluster's, or a private one after DDL in the open transaction.
func (s *session) schema() (*shardmap.Schema, error) {
	shared, err := s.proxy.cluster.Schema()
	if err != nil || !s.txn.Altered() {
		s.private = nil
		return shared, err
	}
	if s.private == nil {
		err = s.onShard(0, txn.SessionState, func(conn db.Conn) error {
			cat, err := conn.LoadCatalog()
			if err == nil {
				s.private = shared.With(cat)
			}
			return err
		})
	}
	return s.private, err
}

// isTemporary reports whether a bare name may be one of the session's temporary tables.
func (s *session) isTemporary(name string) bool { return s.temporary[name] }

// onShard asks one shard something of Riffle's own, as a part of the open transaction if there is one.
func (s *session) onShard(shard int, purpose txn.Purpose, ask func(db.Conn) error) error {
	use, err := s.txn.Begin(txn.Read, client.Options{Last: true})
	if err != nil {
		return err
	}
	use.For(purpose)
	conn, err := use.Conn(shard)
	if err == nil {
		err = ask(conn)
	}
	return use.End(err)
}
