package txn

import (
	"slices"

	"riffle/internal/db"
	"riffle/pool"
)

// ownTraces passes on what a pool has lent, or else a connection that shows no trace of a setting that this session has never had.
// It prefers those with its own traces, which leaves the clean ones to the sessions that need them.
func (s *Session) ownTraces(lease *pool.Lease, err error) (*pool.Lease, error) {
	if lease == nil || len(lease.Conn.Traces()) == 0 && len(s.traces) == 0 {
		return lease, err
	}
	worth := func(conn db.Conn) int {
		for _, name := range conn.Traces() {
			if !slices.Contains(s.traces, name) && !slices.ContainsFunc(s.settings.Changed, func(own db.Setting) bool { return own.Name == name }) {
				return -1
			}
		}
		return len(conn.Traces())
	}
	if worth(lease.Conn) >= len(s.traces) {
		return lease, nil
	}
	return lease.Exchange(worth, s.cancel)
}

// keepTraces notes those that the session has left on a connection.
func (s *Session) keepTraces(conn db.Conn) {
	for _, name := range conn.Traces() {
		if !slices.Contains(s.traces, name) {
			s.traces = append(s.traces, name)
		}
	}
}
