package txn

import (
	"cmp"
	"slices"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// settle counts what a connection has been used for.
func (s *Session) settle(lease *pool.Lease) {
	used := lease.Settle()
	if s.rowsRead += used.Rows; s.trace != nil {
		s.trace[lease.Shard()].Add(used)
	}
}

// RowsRead is how many rows the session's statements had read from the shards when they ended.
func (s *Session) RowsRead() int64 { return s.rowsRead }

// Trace calls work, and returns by shard what the statements that ended meanwhile asked of each.
func (s *Session) Trace(work func()) []db.Usage {
	s.trace = make([]db.Usage, len(s.links))
	defer func() { s.trace = nil }()
	work()
	return s.trace
}

// Fanout is the number of shards that the statement has used.
func (st *Statement) Fanout() int {
	if st.shared {
		return 1
	}
	return max(len(st.shards), len(st.aside))
}

// Held is a shard connection in a session's hands.
type Held struct {
	Shard int
	// Backend is the server's number for it.
	Backend uint64
}

// Holding lists the session's connections by shard, and says whether it is at work. Any goroutine may ask.
func (s *Session) Holding() (held []Held, busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range s.held {
		held = append(held, Held{lease.Shard(), lease.Conn.Backend()})
	}
	slices.SortFunc(held, func(a, b Held) int { return a.Shard - b.Shard })
	return held, s.busySince.Load() != 0
}

// Outcome is what is known of a prepared transaction's end.
type Outcome string

// The outcomes. Unknown is that of a transaction whose deciding shard is down.
const (
	Undecided    Outcome = "undecided"
	WillCommit   Outcome = "commit"
	WillRollBack Outcome = "rollback"
	Unknown      Outcome = "unknown"
)

// InDoubt is one shard's part of a transaction, prepared and not yet finished.
type InDoubt struct {
	Transaction, Branch string
	Shard, Decider      int
	// Owner is empty on engines that record none.
	Owner   string
	Outcome Outcome
}

// InDoubt lists the prepared transactions of all Riffles of the cluster, on the shards that are up.
func (m *Manager) InDoubt() ([]InDoubt, error) {
	branches, errs := m.listAllPrepared()
	if err := cmp.Or(slices.DeleteFunc(errs, func(err error) bool { return sqlerr.Is(err, sqlerr.ShardDown) })...); err != nil {
		return nil, err
	}
	list := make([]InDoubt, len(branches))
	for i, p := range branches {
		outcome, _ := m.outcomeOf(p.transaction, p.decider) // Unknown says it
		list[i] = InDoubt{p.transaction, p.id, p.shard, p.decider, p.owner, outcome}
	}
	return list, nil
}
