package txn

import "time"

// Idle is what another goroutine can tell of a session. It is idle while no statement or commit is under way.
func (s *Session) Idle() (idle, inTransaction bool, since time.Duration) {
	return s.busySince.Load() == 0, s.inTransaction.Load(), time.Duration(s.m.tick.Load()-s.idleSince.Load()) * tickLength
}

// HasBegun reports whether a transaction is open.
func (s *Session) HasBegun() bool { return s.tx.extent != noTransaction }

// Dismiss ends the session at its next read, so that a statement which has just begun is still answered. Any goroutine may call it.
func (s *Session) Dismiss() {
	s.dismissed.Store(true)
	if socket, ok := s.socket.(interface{ CloseRead() error }); !ok || socket.CloseRead() != nil {
		s.disconnect()
	}
}
