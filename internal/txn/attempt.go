package txn

import "riffle/internal/db"

// attempts is what a statement needs to start over outside a transaction.
type attempts struct {
	next  db.TxOptions // the session's, before the first
	begun bool
}

// NoteStatement comes before each statement that the client sends.
func (s *Session) NoteStatement() { s.attempts = attempts{next: s.next} }

// NoteAttempt comes before each attempt at it. An earlier one gives back what SET TRANSACTION chose, and takes back its warnings.
func (s *Session) NoteAttempt() {
	if s.tx.extent != noTransaction {
		return
	}
	if held, ok := s.listener.(db.HoldingListener); ok && s.attempts.begun {
		held.Retract()
	}
	s.next, s.attempts.begun = s.attempts.next, true
}
