package router

import (
	"net"

	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// Engine is what the router needs of a database engine.
type Engine interface {
	sqlrewrite.Dialect
	TxSQL

	// Serve speaks to one client until it leaves, and closes its session and its socket.
	Serve(socket net.Conn, host client.Host)

	// Command reads a statement that is not a query or a plain write, or one that the span parser could not read.
	// What it does not know to be safe it refuses. A statement that its grammar rejects gets sqlerr.Syntax,
	// and the router then asks a shard for its own words.
	Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error)

	// StartupSettings turns what a client asked for at login into settings for Adopt and then Capture.
	StartupSettings(startup []db.Setting) *db.Settings

	// AppendInteger appends the cell that holds n in a column made by Cast with AsBigint or AsBoolean.
	AppendInteger(dst []byte, n int64, column db.Column) []byte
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
