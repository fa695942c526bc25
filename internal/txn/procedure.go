package txn

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// On some engines a procedure may begin, commit or roll back its caller's transaction. It runs on the first shard,
// and can do so there alone. So it is allowed while no other shard has written, and the session then follows suit.

// callSavepoint lasts as long as the transaction in which a procedure was called.
const callSavepoint = "riffle_call"

func (st *Statement) mayEndTransaction() bool {
	return st.effects&(catalog.EndsTransaction|catalog.RunsAnySQL) != 0 && st.effects&catalog.FirstShard != 0 && st.s.m.traits.BeginCommits
}

// handOver comes before such a procedure.
func (st *Statement) handOver() error {
	s, l := st.s, &st.s.links[0]
	if l.joined {
		// The server lets nothing end a branch that has an id.
		if l.id != "" || slices.ContainsFunc(s.Written(), func(shard int) bool { return shard != 0 }) {
			return errProcedureAcrossShards()
		}
		if !s.autocommit {
			l.lease.Conn.Queue(s.m.Engine.Autocommit(false))
		}
		l.lease.Conn.Queue("SAVEPOINT " + callSavepoint)
		l.manual = true
	}
	st.handsOver = true
	return nil
}

func errProcedureAcrossShards() error {
	return sqlerr.Refuse("a procedure that may commit or roll back cannot be part of this transaction on several shards",
		"it could end the first shard's part alone", "COMMIT before the CALL, and after it")
}

// takeBack makes the session's transaction and autocommit those that the procedure has left, and returns the statement's error.
func (st *Statement) takeBack(err error) error {
	s, l := st.s, &st.s.links[0]
	conn := l.lease.Conn
	open, autocommit, askErr := s.m.Engine.InTransaction(conn)
	if askErr != nil {
		conn.Close()
		return unknownOutcome(sqlerr.Down(s.m.shardName(0), askErr))
	}
	if !l.joined || !l.locked || !s.autocommit { // or Riffle has turned it off itself; see join
		s.autocommit = autocommit
	}
	if l.joined {
		if _, gone := db.Exec(conn, "RELEASE SAVEPOINT "+callSavepoint); gone == nil {
			return err
		}
	}
	l.branch = branch{}
	s.abort()
	st.owns, st.inside, st.wrote, st.guarded = false, false, true, st.guarded[:0]
	if open {
		s.start(explicit)
		l.branch = branch{joined: true, read: true, wrote: true, manual: true}
		s.tx.joined, s.tx.worked = append(s.tx.joined, 0), true
	} else if _, resetErr := db.Exec(conn, s.m.Engine.Autocommit(true)); resetErr != nil {
		conn.Close()
	}
	return err
}
