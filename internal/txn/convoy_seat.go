package txn

import (
	"io"
	"sync"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// maxSeatBytes bounds a seat's arguments, and its row, since no meter is charged for them. A lookup with more goes alone.
const maxSeatBytes = 16 << 10

// A seat is one lookup in a convoy, and then its reply.
type seat struct {
	session *Session
	route   route
	arrived time.Duration // since origin
	query   *db.Query
	woken   chan waking
	convoy  []*seat // that it leads, itself first

	line  *line
	reply db.Rows
	// first says that nothing came before it on its line; followed, that it is not the last of its convoy.
	first, followed bool

	served  bool // the next five are its answer
	columns []db.Column
	row     db.Row
	rows    int
	outcome db.Outcome
	err     error

	copied           db.Query // a rider's query
	arguments, cells []byte
}

// A waking tells a waiting session what has become of its seat.
type waking uint8

const (
	released waking = iota // no one else uses it, served or not
	toRead                 // its line is now the session's
	toLeave                // it has taken too long, or the client has cancelled
)

var spareSeats = sync.Pool{New: func() any { return &seat{woken: make(chan waking, 1), arguments: []byte{}, cells: []byte{}} }}

func takeSeat(s *Session, shard int, q *db.Query, now time.Duration) *seat {
	own := spareSeats.Get().(*seat)
	own.session, own.route, own.arrived, own.query = s, route{s.pools[shard], s.settings.Key}, now, q
	return own
}

// ownQuery makes the seat borrow nothing, since a rider may leave before its leader has done.
func (s *seat) ownQuery() {
	q := &s.copied
	args, formats := append(q.Args[:0], s.query.Args...), append(q.Format.Columns[:0], s.query.Format.Columns...)
	*q, s.query = *s.query, q
	q.Args, q.Format.Columns = args, formats
	for i := range args {
		s.arguments, args[i].Data = keep(s.arguments, args[i].Data)
	}
}

// keep copies a value to the end of a buffer that is not nil. NULL stays nil.
func keep(buffer, value []byte) (grown, kept []byte) {
	if value == nil {
		return buffer, nil
	}
	grown = append(buffer, value...)
	return grown, grown[len(buffer):len(grown):len(grown)]
}

// fill reads and closes the reply, and reports whether the seat could hold it.
func (s *seat) fill() (fits bool) {
	reply := s.reply
	s.columns, s.err = reply.Columns()
	for fits = true; s.err == nil; s.rows++ {
		row, err := reply.Next()
		if err != nil {
			if s.outcome = reply.Outcome(); err != io.EOF {
				s.err = err
			}
			break
		}
		if fits = s.rows == 0 && db.RowBytes(row) <= maxSeatBytes; fits {
			s.row = append(s.row, row...)
			for i := range row {
				s.cells, s.row[i] = keep(s.cells, row[i])
			}
		}
	}
	_ = reply.Close() // it has been read to its end
	return fits
}

// ownsError reports whether the lookup would have failed alone too. Any seat may be the cause of a lost connection.
func (s *seat) ownsError() bool { return s.first && !sqlerr.Is(s.err, sqlerr.ShardDown) }

// wake reports whether the seat's session was waiting. If so, the caller must not use the seat again, unless it is still on a line.
func (s *seat) wake(why waking) bool {
	waits := s.session.waiting.CompareAndSwap(s, nil)
	if waits {
		s.woken <- why
	}
	return waits
}

func (s *seat) Columns() ([]db.Column, error) {
	if s.columns == nil {
		return nil, s.err
	}
	return s.columns, nil
}

func (s *seat) Next() (db.Row, error) {
	switch {
	case s.rows > 0:
		s.rows--
		return s.row, nil
	case s.err != nil:
		return nil, s.err
	}
	return nil, io.EOF
}

func (s *seat) Outcome() db.Outcome { return s.outcome }

func (s *seat) Close() error {
	clear(s.convoy)
	s.session, s.query, s.convoy, s.line, s.reply = nil, nil, s.convoy[:0], nil, nil
	s.first, s.served, s.row, s.rows = false, false, s.row[:0], 0
	s.arguments, s.cells = s.arguments[:0], s.cells[:0]
	spareSeats.Put(s)
	return nil
}
