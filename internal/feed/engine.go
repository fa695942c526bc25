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
	// UpgradeFeed brings an earlier build's objects up to date, and otherwise does nothing. Writers may go on meanwhile,
	// and it may be cut off and run again. The tables that format 1 is recording, and all its changes, get the era 0.
	UpgradeFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable) error
	// CheckFed refuses a table whose changes cannot all be recorded. One that does not exist passes.
	CheckFed(admin db.Conn, table db.FedTable) error
	// AttachFeed gives these tables, and no others, triggers that fit their columns, and seals them.
	// It takes no lock if all is well. It calls found, which may write on admin, before it hides the signs of a hole.
	AttachFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable, found func(db.FeedHole) error) error
	// FeedSealed quickly checks that the tables are as they were sealed, and have lost no rows. It may say no while they are being attached.
	FeedSealed(admin db.Conn, o db.FeedObjects, tables []db.FedTable) (bool, error)
	// ReattachFeed is a statement that any login may run to attach the same tables again, inside a transaction
	// that has changed the schema. If that was done by a block, which may have written rows too, it excuses no broken seal.
	// It is empty without the TransactionalDDL trait.
	ReattachFeed(byBlock bool) string
	// HoldEmpty reports whether a table has no rows, whatever the snapshot of the client's transaction,
	// and keeps it so until that ends. It is for the TransactionalDDL trait.
	HoldEmpty(client db.Conn, table *catalog.Table) (bool, error)
	// BraceFeed readies a shard for DDL that commits by itself: the empty tables refuse rows, and new columns
	// are recorded from their first moment. That lasts until AttachFeed runs on admin, or anywhere after UnbraceFeed.
	// It reports false if a table that must be empty is not.
	BraceFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable, change db.FedChange, found func(db.FeedHole) error) (bool, error)
	UnbraceFeed(admin db.Conn)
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
	// typed as in the log. encoded is base64 of a JSON array of db.Change.
	InlineChanges(encoded string) string
	// WithLargeChange gives use such a query for one change of any size, to run on reader.
	WithLargeChange(reader db.Conn, change db.Change, use func(query string) error) error

	IsLockTimeout(error) bool
}
