package txn

import (
	"math"

	"riffle/internal/db"
)

// Trim deletes a shard's finished decisions, however young.
func (m *Manager) Trim(shard int) { m.trim(shard, 0) }

// HungUp reports whether a shard has closed the session's connection.
func (s *Session) HungUp(shard int) bool { return s.links[shard].lease.Conn.HungUp() }

// Abandon runs the first phase of a commit on shards 0 and 1, decides it if asked to, and drops the session as a crash would.
func (s *Session) Abandon(decide bool) error {
	id := s.branchID(0, 1)
	err := exchange([]call{
		{conn: s.links[1].lease.Conn, sql: s.m.Engine.Prepare(id)},
		{conn: s.links[0].lease.Conn, query: s.m.Engine.RecordCommit(s.m.tables, s.tx.id, s.tx.proof, s.m.gate(0))},
	})
	if err == nil && decide {
		err = s.conclude([]int{0}, true)
	}
	for _, lease := range s.held {
		lease.Conn.Close()
	}
	s.Close()
	return err
}

// Share is Lookup on shard 0 among a crowd, with the clocks stopped. It returns nil if the lookup must go alone.
func (st *Statement) Share(q *db.Query, c *Convoys) (db.Rows, error) {
	if !st.mayShare(0, q) {
		return nil, nil
	}
	st.s.busySince.Store(math.MaxInt64 / 2)
	if own, err := st.share(0, takeSeat(st.s, 0, q, math.MaxInt64/2), c); own != nil || err != nil {
		return own, err
	}
	return nil, nil
}

// Age lets the watchdog's clock run for a session in Share.
func (s *Session) Age() { s.busySince.Store(s.m.tick.Load()) }

// Forming counts the lookups of the convoys that have not departed.
func (c *Convoys) Forming() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, leader := range c.forming {
		n += len(leader.convoy)
	}
	return n
}

// Sent counts those on the lines that no one is using just now.
func (c *Convoys) Sent() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lines {
		if l.mu.TryLock() {
			n += len(l.seats)
			l.mu.Unlock()
		}
	}
	return n
}
