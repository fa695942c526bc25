package feed

import (
	"time"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// Engine is the SQL that the feed needs. admin is a connection of Riffle's own.
type Engine interface {
	// CreateFeed makes the feed's objects, unless they exist. No other login may read or write them.
	CreateFeed(admin db.Conn, o db.FeedObjects) error
	// CheckFed refuses a table whose changes cannot all be recorded. One that does not exist passes.
	CheckFed(admin db.Conn, table db.FedTable) error
	// AttachFeed gives these tables, and no others, triggers that fit their columns. It takes no lock if all is well.
	// It calls unrecorded, which may write on admin, before it commits a trigger to a table that had rows and lacked it.
	AttachFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable, unrecorded func(label string) error) error
	// ReattachFeed is a statement that any login may run to attach the same tables again,
	// inside a transaction that has changed the schema. It is empty without the TransactionalDDL trait.
	ReattachFeed() string
	// EscapesFeed says why a change of a fed table's definition, given as its words in lower case, would let
	// rows change unrecorded. ifRows says that it does no harm to an empty table. cause is empty if all is well.
	EscapesFeed(words []string) (cause, hint string, ifRows bool)

	// SequenceChanges moves the earliest committed changes to the log, some thousands at most, in one transaction.
	SequenceChanges(o db.FeedObjects) string
	// Micros turns a point in time into microseconds since 1970.
	Micros(expr string) string
	Ago(time.Duration) string

	// FeedAccess asks a client's connection what it may read.
	FeedAccess(reader db.Conn, cat *catalog.Catalog, tables []db.FedTable, isAdmin bool) (db.FeedAccess, error)
	// InlineChanges is a query with the columns seq, micros, table_name, operation, row_data and changed_at,
	// typed as in the log. encoded is base64 of a JSON array of objects with the first five, row_data as a string.
	InlineChanges(encoded string) string

	IsLockTimeout(error) bool
}
