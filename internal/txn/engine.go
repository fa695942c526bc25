package txn

import (
	"time"

	"riffle/internal/db"
)

// Engine is what sessions and transactions need of a database engine.
type Engine interface {
	TxSQL
	AtomicSQL
	AutocommitSQL
	Traits() db.Traits
	// StartupSettings turns what a client asked for at login into settings for Adopt and then Capture.
	StartupSettings(startup []db.Setting) *db.Settings
}

// TxSQL writes the statements of a transaction. An id is unique, and made of letters, digits, - and _.
//
// With an empty id the transaction is a plain one that will never be prepared.
type TxSQL interface {
	Begin(id string, options db.TxOptions) []string
	Commit(id string) []string
	// Rollback works in any state before Prepare. Only the error of its last statement counts.
	Rollback(id string) []string
	Prepare(id string) []string
	// Resolve commits or rolls back a prepared transaction.
	Resolve(id string, commit bool) string
}

// AutocommitSQL is for transactions that Begin cannot start: under table locks, and in procedures.
type AutocommitSQL interface {
	// Autocommit switches a connection's autocommit.
	Autocommit(on bool) string
	// InTransaction reports whether a connection has a transaction open and autocommit on, also after an error.
	InTransaction(conn db.Conn) (open, autocommit bool, err error)
}

// AtomicSQL is what commits across shards need. Ids and a gate's shard are made of letters, digits and -.
type AtomicSQL interface {
	// NamesTransactionsFirst says that a transaction can only be prepared if Begin was given its id.
	NamesTransactionsFirst() bool
	// SetUpCommits creates the tables, and the gate of this shard, unless they exist.
	SetUpCommits(admin db.Conn, tables db.CommitTables, shard string) error
	// AllowCommits lets the login of the other connection run RecordCommit and TakeSnapshot.
	AllowCommits(admin, other db.Conn, tables db.CommitTables) error
	// AllowStaging lets that login stage tables, and returns what their names must start with.
	AllowStaging(admin, other db.Conn) (qualifier string, err error)
	// HasWritten is false only if the open transaction is sure to have changed nothing.
	HasWritten(conn db.Conn) (bool, error)

	// RecordCommit passes the gate and inserts a decision to commit. It fails if there is a decision already.
	RecordCommit(tables db.CommitTables, id, proof, shard string) *db.Query
	// RecordAbort inserts a decision to roll back, unless there is a decision. It waits for one that is being made.
	RecordAbort(tables db.CommitTables, id string) string
	// Ago is an expression for the time that `made` was given this long ago.
	Ago(time.Duration) string
	// ListPrepared gives the ids of the prepared transactions, each with its owner if the engine knows of owners.
	ListPrepared(admin db.Conn) (owners map[string]string, err error)
	// ActAs makes a session act as the owner of a prepared transaction.
	ActAs(owner string) string

	// CloseGate takes the gate exclusively until the transaction ends.
	CloseGate(tables db.CommitTables, shard string) string
	// TakeSnapshot fixes the snapshot of a REPEATABLE READ transaction.
	TakeSnapshot(tables db.CommitTables) string
	// SetsWithoutSnapshot reports whether these settings can be set and captured without fixing it.
	SetsWithoutSnapshot(names []string) bool

	// LockWaits lists pairs of backends: one that waits for a lock, and one in its way. 0 is a prepared transaction.
	LockWaits(admin db.Conn) ([][]string, error)
	// HoldsState is false only if the session is sure to have no temporary table, session lock or channel.
	HoldsState(conn db.Conn, pins db.Pins) (bool, error)
}
