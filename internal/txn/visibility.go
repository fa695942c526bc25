package txn

import (
	"cmp"

	"riffle/internal/db"
)

// SeesLatest reports whether each statement sees all that was committed before it and nothing else, in any table.
func (s *Session) SeesLatest() bool {
	return !s.InTransaction() && s.next == db.TxOptions{} && s.settings.Isolation != db.ReadUncommitted && !s.holdsTableLocks()
}

// HasSnapshot reports whether the open transaction may have fixed the moment that it sees.
func (s *Session) HasSnapshot() bool {
	return s.tx.extent != noTransaction && s.tx.isolation() >= db.RepeatableRead && len(s.tx.joined) > 0
}

// Isolation is the level of the open transaction, or else of the next.
func (s *Session) Isolation() db.Isolation {
	if s.tx.extent != noTransaction {
		return s.tx.isolation()
	}
	return cmp.Or(s.next.Isolation, s.settings.Isolation)
}
