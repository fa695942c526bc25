package db

import (
	"context"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
)

// Query is one statement for a shard.
type Query struct {
	SQL    string
	Args   []Value // in the order of the engine's placeholders
	Format Format

	// Keep says that this text will come again, so the connection keeps it prepared (in a bounded cache).
	// A query with no Args, no Keep, no Batch and a text Format travels as plain text.
	// On an engine whose prepared statements return binary rows only, one with a text Format
	// travels as plain text, with any Args written into it as literals, unless it is Steady or Bound too.
	Keep bool
	// Steady says that the query means the same prepared as plain, so the connection may choose.
	Steady bool
	// Bound says that Args hold a client's parameters. They must stay parameters, if the server would type literals otherwise.
	Bound bool
	// Epoch changes whenever the schema or the session's PlanKey does. A statement is prepared anew for each.
	Epoch uint64

	// Batch is set, inside a transaction only, when the reply may be large or may pause while other requests
	// use the connection. Engines that can then fetch this many rows at a time, one batch ahead.
	Batch func() int

	// Shared says that it is a kept query that only reads, outside any transaction and among those of other clients.
	// Followed says that another is started next, which may share its transaction. If it fails, so may the connection.
	Shared, Followed bool

	// Exports says that it is an ast.Export. Each row then has one cell: the header or a row, in the file's format.
	Exports bool

	// RunsCode says that it may call stored code, which must find the client's own settings.
	RunsCode bool

	// Shuns are the plans that the server must not choose, since they may answer this query wrongly.
	Shuns Shortcuts

	// ReadsFor is the write that it does the reading of. Its reply fails for the warnings that would fail that write.
	ReadsFor StrictWrite
	// PartlyRead says that it has a LIMIT, and that its first rows may be used though it is closed before its last.
	PartlyRead bool
}

// StrictWrite is a kind of write under Settings.Strict that does not ignore errors.
type StrictWrite uint8

// The kinds. StrictStore is any that is not a DELETE.
const (
	NotStrict StrictWrite = iota
	StrictStore
	StrictDelete
)

// Shortcuts is a set of a server's optimizations.
type Shortcuts uint8

const (
	// SplitGroups computes only those groups of a derived table that the outer row asks for.
	SplitGroups Shortcuts = 1 << iota
	// StoredNullSets stores the subquery of an IN even where its NULLs count.
	StoredNullSets
	// PushedConditions tests a query's conditions inside its derived tables.
	PushedConditions
)

// Description is what a statement takes and returns.
type Description struct {
	Params  []TypeID
	Columns []Column // nil when it returns no rows
	// OnlyReads says that running it changes and locks nothing. A session sets it; a shard cannot tell.
	OnlyReads bool
}

// Login is whom a shard connection acts for. Connections are pooled by it.
type Login struct {
	User     string
	Password string
	Options  uint32 // the engine's own choices that are fixed at the handshake
}

// Target is a server to connect to.
type Target struct {
	Shard string // its name, for errors
	First bool   // the first shard, whose type numbers clients see
	URL   string
	Login Login // overrides the URL's user and password
}

// Dialer opens shard connections.
type Dialer interface {
	// Dial fails with a *sqlerr.Error if the server refused the login, and with another error if it is unreachable.
	Dial(ctx context.Context, target Target) (Conn, error)
}

// Listener receives what a shard says beside its replies.
type Listener interface {
	// Notice is a notice or a warning. Its SQLState is the shard's own, or Riffle's if Raw is nil.
	Notice(*sqlerr.Error)
	// Notify is a notification that the session listens for, as a wire message.
	Notify(raw []byte)
}

// HoldingListener is a Listener that keeps notices until the client asks for them.
type HoldingListener interface {
	// Retract forgets those of the running statement.
	Retract()
}

// Conn is a connection to a shard, used by one goroutine at a time; Cancel and Close may come from any.
//
// Requests are buffered until Flush, or until a reply is waited for, so that several share one write.
// Every error is a *sqlerr.Error. When the connection fails, or the server ends it, that is sqlerr.Down.
type Conn interface {
	// Start buffers q and returns its reply; q is not used afterwards. Several replies may be open:
	// reading a later one first moves what has been asked for of the earlier ones into memory, charged to the meter.
	Start(q *Query) Rows
	// Queue buffers a statement whose reply matters only if it fails; the next reply then fails with that error.
	Queue(sql string)
	// Flush writes the buffered requests. An error shows in their replies.
	Flush()

	// Load starts a statement that reads a file from its client, when no reply is open.
	// line, which may be nil, renumbers the lines that the shard's messages name.
	Load(sql string, line func(int64) int64) (Loader, error)

	// Describe prepares sql without running it. A type of 0, or a missing one, is left to the shard.
	Describe(sql string, params []TypeID) (Description, error)
	// Inspect finds the type of each column of q: a SELECT that ends in LIMIT 0, with columns named c1, c2 and so on.
	// q.Format.Binary is the client's format, which decides the encoding that the types' functions will be given.
	Inspect(q *Query) ([]*Type, error)
	// Stage creates a temporary table with the given name and these columns, named c1, c2 and so on, and loads rows
	// into it, which it closes. like is the query that was inspected; with the DerivedColumnsWiden trait, the columns take its names.
	// Each cell is from its type's Exact column.
	// indexed lists columns that the table will be searched by. It is called outside transactions only,
	// works whatever the session's read-only default, and lasts until Unstage.
	Stage(name string, like *Query, types []*Type, indexed []int, rows Rows) error
	// Unstage drops all staged tables, and closes the connection if it cannot.
	Unstage()

	// Adopt makes the session's settings those given, before the next request and with no cost if they are already.
	// If that fails, so does the next request, without running. nil means the server's defaults.
	// The connection itself notices when a commit or rollback may have changed its settings.
	Adopt(*Settings)
	// Capture reads the settings after a statement that may have changed them; the connection has then adopted them.
	// names are those that the statement was seen to set, for settings that the server cannot list.
	Capture(before *Settings, names []string) (*Settings, error)
	// Taint says that unknown session state may be left, to be wiped before the next Adopt outside a transaction.
	Taint()
	// DisownDraws forgets what earlier users have drawn from sequences. It follows Adopt, outside a transaction.
	DisownDraws()
	// Traces names the settings whose past use shows in the session, whatever is reset. The list must not be modified.
	Traces() []string

	// LoginDefaults sums up what the server gave the session at login, as far as answers may depend on it.
	LoginDefaults() string

	// LoadCatalog reads the schema as this connection sees it, in a transaction or outside.
	LoadCatalog() (*catalog.Catalog, error)

	// Attach names who is told of notices and who pays for buffers. Both are nil between users.
	Attach(Listener, netbuf.Meter)
	// Watch delivers notifications from another goroutine while the connection is idle, until stop returns.
	// If the connection fails meanwhile, it tells the listener why and calls lost.
	Watch(lost func()) (stop func())
	// SetDeadline bounds all reads and writes; past it the connection is broken. The zero time lifts it.
	SetDeadline(time.Time)

	// Cancel asks the server, over a connection of its own, to stop the running statement.
	// When it returns the server has taken the request, so it cannot hit a later statement.
	Cancel()
	// Broken reports whether the connection has failed or was closed.
	Broken() bool
	// HungUp reports, without reading or waiting, whether the server has closed it: netbuf.HungUp beneath any TLS.
	HungUp() bool
	// Backend is the server's number for the connection: its process id, or its connection id. Any goroutine may ask.
	Backend() uint64
	// TakeUsage returns what it has been used for since the last call.
	TakeUsage() Usage
	// Idle reports whether it can serve another client: not broken, no reply open or queued, no transaction.
	Idle() bool
	Close()
}

// Pipeline is a Conn that reads nothing to start a Shared query.
type Pipeline interface {
	// Await waits until a reply that has been flushed begins to arrive. Meanwhile another goroutine may Start and Flush such queries.
	Await()
}

// Exec runs a statement of Riffle's own and returns its outcome. Each argument is untyped text.
func Exec(conn Conn, sql string, args ...string) (Outcome, error) {
	return Each(conn.Start(textQuery(sql, args)), nil)
}

// Strings runs a query of Riffle's own and returns its rows, with NULL as the empty string.
func Strings(conn Conn, sql string, args ...string) ([][]string, error) {
	return AllStrings(conn.Start(textQuery(sql, args)))
}

// AllStrings reads and closes a reply, with NULL as the empty string.
func AllStrings(reply Rows) (rows [][]string, err error) {
	_, err = Each(reply, func(row Row) error {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = string(cell)
		}
		rows = append(rows, texts)
		return nil
	})
	return rows, err
}

func textQuery(sql string, args []string) *Query {
	q := &Query{SQL: sql}
	for _, arg := range args {
		q.Args = append(q.Args, Value{Data: append([]byte{}, arg...)})
	}
	return q
}
