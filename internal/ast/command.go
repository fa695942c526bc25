package ast

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// CommandKind says where a command runs.
type CommandKind uint8

// The kinds of command.
const (
	// Show runs on any one shard and changes nothing.
	Show CommandKind = iota
	// OnFirstShard runs there alone: NOTIFY, LISTEN, temporary tables, descriptions of the catalog.
	OnFirstShard
	// Set changes session settings.
	Set
	// Schema changes the schema, on every shard.
	Schema
	// OnTables runs on every shard that holds rows of its Tables, or on all if it names none:
	// TRUNCATE, LOCK, VACUUM, ANALYZE, SET CONSTRAINTS.
	OnTables
	// Block runs code that Riffle cannot plan: DO, CALL, or a query that only the engine's grammar could read.
	// It runs on the first shard, unless it may touch a sharded table or write a reference table.
	Block
	// Explain shows the plan of Inner.
	Explain
	// Bulk moves rows from or to the client as a file: it has an Import or an Export.
	Bulk

	Begin
	Commit
	Rollback
	Savepoint
	Release
	RollbackTo
	SetTransaction
)

// Command is a statement other than a query, INSERT, UPDATE or DELETE, as its engine's grammar reads it.
type Command struct {
	Kind CommandKind
	// Verb is the command tag to answer with when no shard is asked.
	Verb string

	// Tables are the existing tables, views and indexes that it acts on; Reads, those whose rows it reads,
	// as CREATE TABLE AS does. A view's definition reads no rows.
	Tables, Reads []catalog.Name
	// Creates are the tables and views that it makes; Temporary says that they last for the session.
	Creates   []catalog.Name
	Temporary bool
	// Parents are those of Tables from which a new table inherits.
	Parents []catalog.Name
	// Drops says that it drops its Tables.
	Drops bool
	// Alters are the existing columns of Tables that it drops, renames or retypes; Renames says that it renames the tables.
	Alters  []string
	Renames bool
	// Converts are those of Alters that keep their names, and whose values are only cast to the type that it declares.
	Converts []string
	// Brings are the columns that an ALTER adds, redefines or renames, on an engine without TransactionalDDL.
	Brings []catalog.NewColumn
	// Defines has the columns, unique indexes and foreign keys that it adds, so that an engine
	// without TransactionalDDL can have them checked beforehand.
	Defines []catalog.Table
	// Like is the table whose definition it copies. DefaultStorage says that it leaves a new table's storage engine to the session.
	Like           catalog.Name
	DefaultStorage bool
	// OnServer says that it changes what all the databases of a server share, such as a role.
	OnServer bool
	// ChangesLogins says that it changes who may log in, or rights or defaults that a session keeps.
	ChangesLogins bool
	// Unsteady says that it fills existing rows with values that may differ from shard to shard.
	Unsteady bool
	// Stamps are the columns that it adds and may fill from the statement's time, which does not make it Unsteady.
	Stamps []string
	// Code is what a Block does, or what a Set's expressions do.
	Code catalog.Function
	// Steps are the statements inside a block that changes the schema. Code is then the rest of it.
	Steps []string

	// Writes says that an OnTables or OnFirstShard command changes rows, or holds locks that block readers.
	Writes bool
	// NoTransaction says that it cannot run inside one, like VACUUM.
	NoTransaction bool
	// Commits says that it commits the open transaction first.
	Commits bool
	// Pins says that it leaves state that cannot follow the client. Listens says that notifications may come.
	Pins, Listens bool
	// OnlyIfHeld says that it has nothing to do unless the session holds a connection to the first shard.
	OnlyIfHeld bool

	// Settings are the names that a Set assigns; see db.Conn.Capture.
	Settings []string
	// Autocommit is a Set's assignment to autocommit, which the router keeps and no shard sees.
	// Inner is then the statement without that assignment, and may be empty.
	Autocommit db.Switch
	// AsQuery is a query that does what a Set does, or "".
	AsQuery string

	// Inner is the statement that an Explain shows; Prefix is the text before it. Runs says that it is executed.
	Inner, Prefix string
	Runs          bool
	// KeepsRows says that an Explain which Runs its statement must change no rows.
	KeepsRows bool
	// Structured says that an Explain asks for a format that programs read, such as JSON.
	Structured bool
	// ListsDatabases says that its rows are the names of the server's databases.
	ListsDatabases bool
	// HiddenPrefix, if set, starts the first cell of those of its rows that show Riffle's own objects.
	HiddenPrefix string

	Import *Import
	Export *Export

	// Name is a savepoint's name, folded as the engine compares such names.
	Name string
	// Tx is what Begin or SetTransaction asks for. Chain is AND CHAIN.
	Tx    db.TxOptions
	Chain bool
}
