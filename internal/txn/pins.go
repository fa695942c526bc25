package txn

import (
	"reflect"
	"slices"

	"riffle/internal/db"
)

// maxNamedPins bounds what is asked after. A session with more keeps its connection.
const maxNamedPins = 64

// Pins says what a statement with the Pins effect leaves on its connection.
func (st *Statement) Pins(left db.Pins) {
	known := &st.s.pins
	for _, lock := range left.Locks {
		if !slices.ContainsFunc(known.Locks, func(other db.Query) bool { return reflect.DeepEqual(lock, other) }) {
			known.Locks = append(known.Locks, lock)
		}
	}
	for _, table := range left.Tables {
		if !slices.Contains(known.Tables, table) {
			known.Tables = append(known.Tables, table)
		}
	}
	if left.Unnamed || known.Unnamed || len(known.Locks)+len(known.Tables) > maxNamedPins {
		*known = db.Pins{Unnamed: true}
	}
}
