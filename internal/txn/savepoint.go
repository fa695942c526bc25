package txn

import (
	"slices"
	"strconv"

	"riffle/internal/sqlerr"
)

// Savepoints are kept here under their client's names. A shard learns of one, under its position,
// only when it is next used: one that is not used has nothing to roll back.

// statementSavepoint makes a statement on several shards fail whole where errors leave the transaction open.
const statementSavepoint = "riffle_statement"

func savepointName(position int) string { return "riffle_" + strconv.Itoa(position) }

// Savepoint runs SAVEPOINT.
func (s *Session) Savepoint(name string) error {
	if err := s.Usable(); err != nil {
		return err
	}
	if s.startUnasked(); s.tx.extent == explicit {
		s.tx.savepoints = append(s.tx.savepoints, name)
	} else if !s.m.traits.BeginCommits {
		return outsideBlock("SAVEPOINT")
	}
	for _, shard := range s.tx.joined {
		if l := &s.links[shard]; l.users > 0 {
			s.catchUp(l) // a paused reply goes on without asking for its connection again
		}
	}
	return nil
}

// Release runs RELEASE SAVEPOINT.
func (s *Session) Release(name string) error {
	if err := s.Usable(); err != nil {
		return err
	}
	position, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	s.tx.savepoints = s.tx.savepoints[:position]
	for _, shard := range s.tx.joined {
		if l := &s.links[shard]; l.savepoints > position {
			l.savepoints, l.stale = position, true
		}
	}
	return nil
}

// RollbackTo runs ROLLBACK TO SAVEPOINT.
func (s *Session) RollbackTo(name string) error {
	position, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err != nil {
		return err
	}
	if err := s.rewind(position); err != nil {
		return err
	}
	s.tx.failed = false
	if s.tx.changedSettings {
		return s.capture(s.tx.setter, s.tx.settingNames)
	}
	return nil
}

func (s *Session) findSavepoint(statement, name string) (position int, err error) {
	if s.tx.extent != explicit && !s.m.traits.BeginCommits {
		return 0, outsideBlock(statement)
	}
	for position, other := range slices.Backward(s.tx.savepoints) {
		if other == name {
			return position, s.tx.lost
		}
	}
	return 0, sqlerr.New(sqlerr.NoSavepoint, "savepoint %q does not exist", name)
}

func outsideBlock(statement string) error {
	return sqlerr.New(sqlerr.NoTransaction, "%s can only be used in transaction blocks", statement)
}

// rewind rolls back to a savepoint on the shards that were used since it was set.
func (s *Session) rewind(position int) error {
	s.tx.savepoints = s.tx.savepoints[:position+1]
	var shards []int
	for _, shard := range s.tx.joined {
		if l := &s.links[shard]; l.savepoints > position {
			l.savepoints, l.stale, shards = position+1, false, append(shards, shard)
		}
	}
	return s.rollBackTo(savepointName(position), shards)
}

// rollBackTo loses the transaction if a shard cannot comply.
func (s *Session) rollBackTo(savepoint string, shards []int) error {
	calls := make([]call, len(shards))
	for i, shard := range shards {
		calls[i] = call{conn: s.links[shard].lease.Conn, sql: []string{"ROLLBACK TO SAVEPOINT " + savepoint}, undoes: true}
	}
	if exchange(calls) != nil {
		s.lose(shards[slices.IndexFunc(calls, func(c call) bool { return c.err != nil })])
	}
	return s.tx.lost
}

// catchUp queues what a shard has missed of the savepoints.
func (s *Session) catchUp(l *link) {
	if l.stale {
		l.lease.Conn.Queue("RELEASE SAVEPOINT " + savepointName(l.savepoints))
		l.stale = false
	}
	for ; l.savepoints < len(s.tx.savepoints); l.savepoints++ {
		l.lease.Conn.Queue("SAVEPOINT " + savepointName(l.savepoints))
	}
}
