// Package catalog describes a shard's schema.
//
// Names are as the lexer gives them: an engine that ignores letter case in a kind of name lists it in lower case.
package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// Name is a table or function. An empty Schema in a statement leaves it to the search path.
type Name struct{ Schema, Name string }

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Catalog is one reading of the schema. It is never modified, and two readings of one schema are deeply equal.
type Catalog struct {
	// DefaultSchema is where the config's bare table names lie.
	DefaultSchema string
	// SystemSchemas hold the server's own tables and Riffle's, which are not listed in Tables.
	SystemSchemas []string
	// Tables has the users' tables and views, without temporary ones.
	Tables map[Name]*Table
	// Locked are the tables and views that are left out of Tables, because a schema change that is under way hides them.
	Locked []Name
	// Functions has, by bare name, each built-in or user function, procedure and operator that is more than
	// a pure function of its arguments. Overloads and namesakes are folded into one entry.
	Functions map[string]*Function
	// OnUse has, by bare name, the functions and types that come with a type, table or function: those of its casts, its columns
	// and the like. Under "" are those that any statement may set off. OnWrite has a table's that only a write does.
	OnUse, OnWrite map[string][]string
	// Definitions has, by bare name, the functions, operators, types and collations that are not the server's own. A cast or
	// an operator class goes by its type. Under "" are those that any statement may use without naming them.
	Definitions map[string][]Definition
	// OnSchemaChange has the functions of event triggers.
	OnSchemaChange []string
	// Fields has the names of the fields of composite types, and of the columns that functions return.
	Fields []string
	// StatefulChecks describes the constraints, indexes and like expressions whose code changes or recalls a session's state.
	StatefulChecks []string
}

// Table is a table or a view.
type Table struct {
	Name        Name
	Columns     []Column
	Indexes     []Index
	ForeignKeys []ForeignKey
	// Parent is the topmost table of which this is a partition or heir.
	Parent Name
	// HasHeirs says that it is read with the rows of tables that inherit from it, which its Indexes do not cover.
	HasHeirs bool
	// Triggers has the folded effects of its triggers and rules; Policies, of its row security conditions. Each may be nil.
	Triggers, Policies *Function
	// OnTruncate, if not nil, is the part of Triggers that TRUNCATE fires.
	OnTruncate *Function
	// OnChange, if not nil, is the part that an UPDATE or a DELETE may fire. Otherwise all of Triggers may be.
	OnChange *Function
	// Deferred, if not nil, is the part that may wait for the commit.
	Deferred    *Function
	RowSecurity bool
	// Conditions are those of its policies, in the order of their names. It has neither those nor Policies without RowSecurity.
	Conditions []Condition
	// ForeignStorage names its storage engine, unless that is the one whose transactions Riffle builds on.
	ForeignStorage string

	// View is a view's query, with its tables qualified, in the syntax of the engine's default mode.
	View string
	// ViewPath are the schemas that must be on the search path for View to mean the view, as it cannot qualify some operators.
	ViewPath []string
	// ViewSettings has, for each setting that could make View read otherwise, the values that do not.
	ViewSettings map[string][]string
	// Materialized says that the view's rows are stored.
	Materialized bool
	// AsInvoker says that the view reads its tables with the rights of whoever reads the view.
	AsInvoker bool
}

// Condition is the USING or the WITH CHECK of a row security policy.
type Condition struct {
	Policy string
	// Verbs are the commands that must meet it: select, insert, update or delete.
	Verbs []string
	// SQL has its tables qualified.
	SQL string
}

// Class is what a column holds, as far as placement cares.
type Class uint8

// The classes.
const (
	Other Class = iota
	Integer
	Text
	UUID
)

// Column is a column of a table or view.
type Column struct {
	Name    string
	Type    string // as SQL spells it
	Class   Class
	Max     int64 // an Integer's largest value, capped at that of int64
	Length  int   // the most characters that a Text holds; 0 is any number
	NotNull bool
	Hidden  bool // left out of *
	// Ungroupable says that its type has no equality; Array, that it is an array, or a domain over one.
	Ungroupable, Array bool

	// PadSpace says that trailing spaces do not count when Text is compared.
	PadSpace bool
	// Folds says that Text of different bytes may be equal for some further reason, such as letter case.
	Folds bool
	// Order changes with its collation and with an enum's labels, so that a new reading shows that.
	Order string

	// Auto marks a serial, identity or AUTO_INCREMENT column; Always, one that needs OVERRIDING SYSTEM VALUE.
	Auto, Always bool
	// Sequence is an Auto column's sequence, on engines that have them.
	Sequence Name
	// Step, Least and Most are that sequence's INCREMENT, MINVALUE and MAXVALUE. Each is 0 if it has the usual value.
	Step, Least, Most int64
	// Default is the SQL of its default, or "" if that is NULL or the column is Auto.
	Default string
	// Computed marks a generated column.
	Computed bool
	// Unsteady says that its default or ON UPDATE value may differ from shard to shard, as now() does.
	Unsteady bool
	// Restamped says that the server gives it a new value whenever its row is updated.
	Restamped bool
	// DrawsSequence says that its default takes a value from a sequence, although it is not Auto.
	DrawsSequence bool
}

// NewColumn is a column that DDL brings, with its name as written. One that is only renamed has no Type, and keeps that of the column it Was.
type NewColumn struct{ Name, Type, Was string }

// Index is a valid index, or the index behind a constraint.
type Index struct {
	Name string
	// Columns are its key columns; an expression, or a prefix of a column, is an empty string.
	Columns    []string
	Descending []bool
	Primary    bool
	Unique     bool // or an exclusion constraint
	Deferrable bool // it may hold duplicates until its statement or transaction ends
	Partial    bool // it has a WHERE
	Ordered    bool // it can return rows in order, as a B-tree can
}

// ForeignKey is a foreign key constraint.
type ForeignKey struct {
	Name       string
	Columns    []string
	Table      Name
	References []string
	// Rewrites says that an action (SET NULL, SET DEFAULT, ON UPDATE CASCADE) may change Columns.
	Rewrites bool
	// SetsDefault says that such an action is SET DEFAULT.
	SetsDefault bool
}

// Effects are what a function does beyond computing a value from its arguments.
type Effects uint32

// The effects.
const (
	Aggregate    Effects = 1 << iota
	SetReturning         // it returns many rows
	Volatile             // each call may give another value, as random() does
	Clock                // its value is the shard's own time, as now() is
	Writes               // it may change rows
	SetsSettings         // as set_config does; its first argument is the setting's name
	Pins                 // it leaves state that cannot follow the client: a session lock, a temporary table
	FirstShard           // its meaning lies on one server: sequences, notifications, locks, large objects
	RunsAnySQL           // it runs SQL that cannot be read beforehand
	UserDefined
	SetsSequence // as setval does, with the sequence and the value as its first arguments
	PerShard     // it measures one shard's part of the table that its first argument names, as pg_table_size does
	HidesSetting // it computes the name of a setting that it changes
	Recalls      // it reads what the connection has last drawn from a sequence, as currval does
	// EndsTransaction is for a procedure that may begin or end its caller's transaction.
	EndsTransaction
	// Compiled is for code that has no text to read, and may change settings.
	Compiled
	PassesCursor    // it takes or gives the name of a cursor, which lies on its connection
	ListsCursors    // it reads which cursors its connection has
	ListsStatements // the same for prepared statements
	AsksTransaction // it tells of its connection's transaction, as txid_current does
	// Namesake is for a user's function that is named as a built-in aggregate is, and is no plain minimum or maximum.
	Namesake
)

// OnLists are the effects that meet the client's cursors or statements, which Riffle holds and no shard sees.
const OnLists = PassesCursor | ListsCursors | ListsStatements

// Function is what is known of a function.
type Function struct {
	Effects Effects
	// Mentions are the identifiers in its body, sorted: any of them may be a table that it reads or a function that it calls.
	Mentions []string
	// Sources are those of them that stand where a query's tables do.
	Sources []string
	// Settings are those that it reads by name, and to which each server may give another value, sorted.
	Settings []string
	// Assigns are the columns of the new row that a trigger may set, sorted. "*" is any.
	Assigns []string
	// Changes are what its own statements may do to tables.
	Changes map[Change]bool
}

// With returns what f, which may be nil, and more do together. Assigns stay those of f.
func (f *Function) With(more Function) *Function {
	var both Function
	if f != nil {
		both = *f
	}
	both.Effects |= more.Effects
	both.Mentions, both.Settings = sorted(both.Mentions, more.Mentions), sorted(both.Settings, more.Settings)
	both.Sources = sorted(both.Sources, more.Sources)
	changes := map[Change]bool{}
	maps.Copy(changes, both.Changes)
	maps.Copy(changes, more.Changes)
	both.Changes = changes
	return &both
}

func sorted(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Find resolves a table's name.
func (c *Catalog) Find(name Name, searchPath []string) *Table {
	if name.Schema != "" {
		return c.Tables[name]
	}
	for _, schema := range searchPath {
		if table := c.Tables[Name{schema, name.Name}]; table != nil {
			return table
		}
	}
	return nil
}

// Column finds a column by name.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// PrimaryKey gives the columns of the primary key. It is nil if there is none, or it holds a prefix of a column.
func (t *Table) PrimaryKey() []string {
	for _, index := range t.Indexes {
		if index.Primary && !slices.Contains(index.Columns, "") {
			return index.Columns
		}
	}
	return nil
}

// HasParts reports whether a table is the Parent of others.
func (c *Catalog) HasParts(whole *Table) bool {
	for _, table := range c.Tables {
		if table.Parent == whole.Name {
			return true
		}
	}
	return false
}

// StoredTables lists, by name, the tables that are neither views nor parts of another table.
func (c *Catalog) StoredTables() (tables []*Table) {
	for name, t := range c.Tables {
		if t.View == "" && cmp.Or(t.Parent, name) == name {
			tables = append(tables, t)
		}
	}
	slices.SortFunc(tables, ByName)
	return tables
}

// ByName orders tables by their qualified names.
func ByName(a, b *Table) int { return cmp.Compare(a.Name.String(), b.Name.String()) }
