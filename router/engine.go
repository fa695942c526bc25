package router

import (
	"net"

	"riffle/internal/ast"
	"riffle/internal/client"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/feed"
	"riffle/internal/idgen"
	"riffle/internal/once"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// Engine is what the router needs of a database engine.
type Engine interface {
	sqlrewrite.Dialect
	txn.Engine
	cluster.Engine
	idgen.Engine
	feed.Engine
	once.Engine
	ChangeErrors
	PinEngine
	ReplicaEngine
	WriteEngine

	// Serve speaks to one client until it leaves, and closes its session and its socket.
	// While it panics it leaves the session alone: closing a reply could commit half of a write.
	Serve(socket net.Conn, host client.Host)

	// Command reads a statement that is not a query or a plain write, or one that the span parser could not read.
	// What it does not know to be safe it refuses. A statement that its grammar rejects gets sqlerr.Syntax,
	// and the router then asks a shard for its own words.
	Command(st *sqltext.Statement, mode sqltext.Mode) (*ast.Command, error)

	// MaySearch reports whether the session may look for names in a schema of its path, and whether it does.
	MaySearch(conn db.Conn, schema string) (allowed, searches bool, err error)
	// ServerName is the same for two connections only if one server has both their databases.
	ServerName(conn db.Conn) (string, error)
	// MirrorTemporary lets another connection Stage rows like those of one's own temporary table. The name is SQL text.
	MirrorTemporary(own, other db.Conn, name string) error
	// Relabel describes a column of a rewritten statement as the client's own text would, as far as its cells allow.
	Relabel(actual, own db.Column) db.Column
	// AppendInteger appends the cell that holds n in a column made by Cast with AsBigint or AsBoolean.
	AppendInteger(dst []byte, n int64, column db.Column) []byte
}

// ChangeErrors classes the errors of a statement that changes the schema.
type ChangeErrors interface {
	// IsUndefined reports that something which the statement names does not exist.
	IsUndefined(error) bool
	// IsDuplicate reports that something which the statement creates exists already.
	IsDuplicate(error) bool
}
