// Package merge turns the replies of several shards into the one that a single database would give,
// finds deep offsets without moving the skipped rows, and keeps all buffers within one memory budget.
package merge

import (
	"fmt"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// Key is one sort key.
type Key struct {
	Column     int // where its Type.Sort cell lies in a row
	Type       *db.Type
	Descending bool
	NullsFirst bool // in the result, whichever the direction
}

// Order is the sort keys of an ORDER BY.
type Order []Key

// RankFunc starts a query of Type.Rank on any shard. It may use a connection that also carries a stream.
type RankFunc = func(*db.Query) db.Rows

// NeedsRank reports whether a shard must help to compare some key.
func (o Order) NeedsRank() bool {
	for _, key := range o {
		if key.Type.Compare == nil {
			return true
		}
	}
	return false
}

// compare orders two rows. Every key must have a Compare.
func (o Order) compare(a, b db.Row) int {
	for i := range o {
		key := &o[i]
		x, y := a[key.Column], b[key.Column]
		switch {
		case x != nil && y != nil:
			if key.Descending {
				x, y = y, x
			}
			if c := key.Type.Compare(x, y); c != 0 {
				return c
			}
		case x == nil && y == nil:
		case (x == nil) == key.NullsFirst:
			return -1
		default:
			return 1
		}
	}
	return 0
}

// check makes sure that rows with these columns can be compared.
func (o Order) check(columns []db.Column) error {
	for i, key := range o {
		switch {
		case key.Type.Compare == nil && key.Type.Rank == nil:
			return sqlerr.Refuse(fmt.Sprintf("cannot merge shards by sort key %d, of type %s", i+1, key.Type.Signature),
				"Riffle cannot order this type exactly as the shards do", "cast the key to another type")
		case key.Column >= len(columns):
			return stale("sort key %d is missing from a shard's reply", i+1)
		case key.Type.Wire != 0 && columns[key.Column].Type != key.Type.Wire:
			return stale("sort key %d no longer has the type %s", i+1, key.Type.Signature)
		}
	}
	return nil
}

func checkSameColumns(a, b []db.Column) error {
	if len(a) != len(b) {
		return stale("one shard returned %d columns and another %d", len(a), len(b))
	}
	for i := range a {
		if a[i].Type != b[i].Type || a[i].Binary != b[i].Binary || a[i].Name != b[i].Name {
			return stale("the shards disagree on the name or type of column %d, %q", i+1, a[i].Name)
		}
	}
	return nil
}

func stale(format string, args ...any) error {
	err := sqlerr.New(sqlerr.SchemaChanged, format, args...).
		Because("the schema has changed, or differs between shards").
		WithHint("run the statement again; if it still fails, give all shards the same schema")
	err.Stale = true
	return err
}

func errDisorder() error {
	return sqlerr.New(sqlerr.Internal, "a shard returned rows out of order").
		Because("it sorts these keys differently from Riffle or from another shard, or its index is damaged").
		WithHint("check that all shards have the same collations, and rebuild the index that serves this order")
}
