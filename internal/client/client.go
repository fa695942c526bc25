// Package client is the contract between an engine's client-facing protocol and the router.
//
// The engine owns all that is named on the wire or lives only there: prepared statements and portals
// (also those of PREPARE, EXECUTE, DEALLOCATE, DECLARE, FETCH and CLOSE), cancel keys, KILL and SHOW WARNINGS.
// It hands every other statement to a Session, one at a time.
package client

import (
	"crypto/tls"
	"net"
	"time"

	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Host is the proxy, as a connecting client meets it.
type Host interface {
	// Password returns a login's password. No login has an empty one.
	Password(user string) (password string, known bool)
	// Database is the only database that clients may connect to.
	Database() string
	// TLS returns the server's TLS config, or nil, and whether clients must use it.
	TLS() (config *tls.Config, required bool)
	// LoginTimeout bounds the handshake.
	LoginTimeout() time.Duration
	// Meter pays for a client's large messages.
	Meter() netbuf.Meter
	// Open starts the session of an authenticated client. It fails if a shard rejects its start-up settings.
	Open(Hello) (Session, error)
}

// Hello is what a client said at login.
type Hello struct {
	User    string
	Options uint32 // see db.Login
	Startup []db.Setting
	// EmptyDatabase is one that the engine lets this client enter beside Host.Database, or "".
	EmptyDatabase string
	// ID is the number by which the client knows its connection.
	ID uint64
	// Socket is the connection beneath any TLS. The router watches it for a hang-up during long statements.
	Socket net.Conn
	// Listener is called on the session's goroutine, or between Session.Watch and its stop.
	Listener db.Listener
	// Files is called while a statement runs.
	Files Files
	// Cursors, if it is set, lists those that the engine holds for the client. It is called while a statement runs.
	Cursors func() []Cursor
	// Farewell, if it is set, takes the reason that the client is given once its input ends. Any goroutine may call it.
	Farewell func(*sqlerr.Error)
}

// Cursor is an open cursor or portal. Its texts are in the client's character set.
type Cursor struct {
	Name, Statement []byte
	Hold, Binary    bool
	Made            time.Time
}

// Options say how a statement is run.
type Options struct {
	Format db.Format
	// Last says that nothing else will run before Sync. If nothing ran before it either, the statement
	// is its own transaction and commits before its io.EOF. Without the BatchIsTransaction trait, always set it.
	Last bool
	// Paused says that the reply may be read in parts, with other statements in between.
	// Close such replies before the statement or Sync that ends their transaction.
	Paused bool
	// Hold says that a paused reply outlives its transaction.
	Hold bool
}

// Status is the state of a session's transaction.
type Status uint8

// The states. The transaction of a batch of statements counts as Idle.
const (
	Idle Status = iota
	InTransaction
	Failed
)

// Session runs one client's statements. Only Cancel may be called from another goroutine.
//
// An error from Run, Prepare or a reply has already had its effect on the transaction.
// A reply's Outcome.Affected is the number of rows that it returned, if it is not a write.
type Session interface {
	// Run starts a statement that has no parameters. The statement must stay unchanged until the reply is closed.
	Run(*sqltext.Statement, Options) (db.Rows, error)
	// Prepare checks and describes a statement, which it keeps. A type of 0, or a missing one, is inferred.
	Prepare(st *sqltext.Statement, params []db.TypeID) (Prepared, error)
	// Sync ends a batch: it commits the batch's transaction or, after an error, rolls it back.
	Sync() error
	// Fail gives an error that the engine raised itself its effect on the transaction.
	Fail(error)

	Status() Status
	// Autocommit is false after SET autocommit = 0.
	Autocommit() bool
	// Settings is the current state; its Mode says how to scan the next statement.
	Settings() *db.Settings
	// LendsCursors reports whether stored code may have opened a cursor, which a FETCH statement would find.
	LendsCursors() bool
	// Listening reports whether the session has asked for notifications.
	Listening() bool
	// Watch passes them on while the engine waits for the client. It returns nil if none can come.
	Watch() (stop func())

	// Reset rolls back, and returns the session to its state at login.
	Reset() error
	// Cancel stops the running statement, if any, on every shard.
	Cancel()
	Close()
}

// Prepared is a described statement. It holds nothing on any shard and needs no closing.
type Prepared interface {
	Description() db.Description
	// Run starts it. An argument of type 0 takes the described one. args must stay unchanged until the reply is closed.
	Run(args []db.Value, options Options) (db.Rows, error)
}
