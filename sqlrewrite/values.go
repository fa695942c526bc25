package sqlrewrite

import (
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// Number names a number that is written into a statement's text.
type Number int

// The numbers: those of the session, then those of one request to a shard.
const (
	LastInsertID Number = iota
	FoundRows
	RowCount
	ConnectionID
	Autocommit
	TransactionStart // see Clock
	StatementStart
	RowLimit
	RowOffset
	RowEnd // RowOffset + RowLimit
	numberCount
)

func (n Number) marker() string { return marker(sqltext.Session, int(n)) }

// Values is all that one run of a plan puts in place of its markers.
type Values struct {
	Dialect  Dialect
	Mode     sqltext.Mode
	Literals []sqltext.Literal
	Args     []db.Value
	Numbers  [numberCount]int64
	// Supplied are values that Riffle binds.
	Supplied []db.Value
	// Console has a value for each of Plan.Console.
	Console []db.Value
	// Bounds are the sort key that a page follows, and then any that it ends at.
	Bounds []db.Value
	// Inputs has, by Input.Index, the relation that stands for each input that has been read.
	Inputs []Gathered

	frozen []string // what stands for each value of Write.Frozen
	// homes has the shard of each key in the lists of the template homesOf.
	homes   []int
	homesOf *Template
	ranges  []shardmap.Range
	text    []byte
	places  []int // the placeholder that each of Args has in the text being rendered
}

// maxKept bounds the buffers that Values keeps between statements.
const maxKept = 4096

// Reset forgets the last statement, and keeps the buffers.
func (v *Values) Reset() {
	clear(v.Supplied)
	clear(v.Bounds)
	*v = Values{Supplied: reused(v.Supplied), Bounds: reused(v.Bounds), ranges: reused(v.ranges), text: reused(v.text), places: reused(v.places)}
}

func reused[T any](buffer []T) []T {
	if cap(buffer) > maxKept {
		return nil
	}
	return buffer[:0]
}

// Supply adds a value to bind, and returns its marker.
func (v *Values) Supply(value db.Value) string {
	v.Supplied = append(v.Supplied, value)
	return marker(sqltext.Supplied, len(v.Supplied)-1)
}
