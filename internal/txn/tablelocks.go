package txn

import "slices"

// Some engines have table locks that belong to the session: LOCK TABLES. A connection that holds them is kept,
// and cannot BEGIN, which would release them. Nor can it prepare, so its transactions commit shard by shard.

// TableLockSQL is the SQL for connections that hold such locks. An engine without them returns nothing.
type TableLockSQL interface {
	// UnderTableLocks returns the statements that come before a transaction in place of Begin, and after its end.
	UnderTableLocks() (before, after string)
}

func (s *Session) holdsTableLocks() bool {
	return slices.ContainsFunc(s.links, func(l link) bool { return l.locked })
}

// UnlockTables runs UNLOCK TABLES, which commits if any were locked.
func (s *Session) UnlockTables() error {
	if !s.holdsTableLocks() {
		return nil
	}
	_, err := s.Commit(false)
	var calls []call
	for shard := range s.links {
		if l := &s.links[shard]; l.locked {
			l.locked, calls = false, append(calls, call{shard: shard, conn: l.lease.Conn, sql: []string{"UNLOCK TABLES"}})
		}
	}
	_ = exchange(calls) // closing a connection unlocks as well
	for _, c := range calls {
		if c.err != nil {
			c.conn.Close()
		}
		s.letGo(c.shard)
	}
	return err
}
