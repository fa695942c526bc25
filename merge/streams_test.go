package merge

import (
	"io"
	"slices"
	"strconv"
	"testing"
	"time"

	"riffle/internal/db"
)

// stream lends its rows as a connection does: each overwrites the one before.
type stream struct {
	columns []db.Column
	left    []db.Row
	end     error
	read    int64
	open    *int

	row  db.Row
	data []byte
}

func newStream(width int, rows []db.Row, open *int) *stream {
	*open++
	return &stream{columns: make([]db.Column, width), left: rows, end: io.EOF, open: open}
}

func (s *stream) Columns() ([]db.Column, error) { return s.columns, nil }
func (s *stream) Outcome() db.Outcome           { return db.Outcome{Verb: "SELECT", Affected: s.read} }

func (s *stream) Close() error {
	*s.open--
	s.overwrite()
	return nil
}

func (s *stream) overwrite() { clear(s.data) }

func (s *stream) Next() (db.Row, error) {
	s.overwrite()
	if len(s.left) == 0 {
		return nil, s.end
	}
	s.row, s.data = appendCells(s.row[:0], slices.Grow(s.data[:0], 1+db.RowBytes(s.left[0])), s.left[0])
	s.left, s.read = s.left[1:], s.read+1
	return s.row, nil
}

// rankedType can be compared by a rankShard only.
var rankedType = &db.Type{Rank: func(cells [][]byte) *db.Query {
	q := new(db.Query)
	for _, cell := range cells {
		q.Args = append(q.Args, db.Value{Data: cell})
	}
	return q
}}

// rankShard ranks cells, over the connections of the streams that it shares.
type rankShard struct {
	compare             func(a, b []byte) int
	shares              []*stream
	rounds, cells, open int
	spoil               func(*stream)
}

func (s *rankShard) start(q *db.Query) db.Rows {
	for _, shared := range s.shares {
		shared.overwrite()
	}
	if s.open == 0 {
		s.rounds++
	}
	s.cells += len(q.Args)
	var sorted [][]byte
	for _, arg := range q.Args {
		sorted = append(sorted, arg.Data)
	}
	slices.SortFunc(sorted, s.compare)
	sorted = slices.CompactFunc(sorted, func(a, b []byte) bool { return s.compare(a, b) == 0 })
	var rows []db.Row
	for _, arg := range q.Args {
		rank, _ := slices.BinarySearchFunc(sorted, arg.Data, s.compare)
		rows = append(rows, db.Row{[]byte(strconv.Itoa(rank + 1))})
	}
	reply := newStream(1, rows, &s.open)
	if s.spoil != nil {
		s.spoil(reply)
	}
	return reply
}

// testBudget makes a budget at a level, and checks that the test gives back all that it takes.
func testBudget(t testing.TB, level Level) *Budget {
	b := NewBudget(100<<20, time.Second)
	held := [...]int{0, 40 << 20, 80 << 20, 100 << 20}[level]
	b.Charge(held)
	t.Cleanup(func() {
		if left := b.Stats().Charged - int64(held); left != 0 {
			t.Errorf("%d bytes are still charged", left)
		}
	})
	return b
}

func openStreams(width int, parts [][]db.Row, open *int) (streams []*stream, rows []db.Rows) {
	for _, part := range parts {
		s := newStream(width, part, open)
		streams, rows = append(streams, s), append(rows, s)
	}
	return streams, rows
}

func drain(rows db.Rows) (all []db.Row, err error) {
	_, err = db.Each(rows, func(row db.Row) error {
		all = append(all, db.CloneRow(row))
		return nil
	})
	return all, err
}

func numbers(ns ...int32) (rows []db.Row) {
	for _, n := range ns {
		rows = append(rows, db.Row{number(n)})
	}
	return rows
}

// interleaved deals n rising numbers to k streams in turn.
func interleaved(n, k int) [][]db.Row {
	parts := make([][]db.Row, k)
	for i := range n {
		parts[i%k] = append(parts[i%k], db.Row{number(int32(i)), []byte("thirty-two bytes of other values")})
	}
	return parts
}
