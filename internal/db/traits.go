package db

// Traits are the ways in which engines behave differently. Shared code asks for a trait, never for an engine.
type Traits struct {
	// ErrorFailsTransaction: after an error, a transaction takes nothing but a rollback.
	ErrorFailsTransaction bool
	// BatchIsTransaction: the statements of one message or pipeline commit together.
	BatchIsTransaction bool
	// TransactionalDDL: schema changes take part in transactions. Otherwise they commit the open one first.
	TransactionalDDL bool
	// TransactionalSettings: a rollback undoes SET, and a commit undoes SET LOCAL.
	TransactionalSettings bool
	// BeginCommits: BEGIN inside a transaction commits it. Otherwise it is a warning, as is COMMIT outside one.
	BeginCommits bool
	// SessionTableLocks: table locks belong to the session, and outlast transactions.
	SessionTableLocks bool
	// SavepointsReplace: a savepoint deletes an older one of its name. Otherwise it only hides it.
	SavepointsReplace bool
	// SetsNextTransaction: SET TRANSACTION comes before the transaction that it is for, which only a statement with tables begins.
	SetsNextTransaction bool
	// RepeatableReadIsSnapshot: REPEATABLE READ alone promises one cut through all shards.
	RepeatableReadIsSnapshot bool
	// ClockPerStatement: now() moves on inside a transaction.
	ClockPerStatement bool
	// PinsClock: a connection can be told what time it is.
	PinsClock bool

	// MixedFormats: each result column has its own format, and a prepared statement can return text.
	MixedFormats bool
	// NumberedParams: placeholders are $1, $2 and may repeat. Otherwise each is a ?.
	NumberedParams bool
	// PreparesAlike: any statement answers with parameters as it does with literals. Otherwise only some reads do.
	PreparesAlike bool
	// ConstantKeysFail: a literal in ORDER BY that is no column's number is an error.
	ConstantKeysFail bool
	// NullsSortLow: NULL comes first in a rising order, and there is no NULLS FIRST or LAST.
	NullsSortLow bool
	// RowComparisons: (a, b) > (x, y) is an index range, and an OR of ranges is not.
	RowComparisons bool
	// ValuesLists: VALUES (…), (…) is a query with the columns column1, column2, …, and cheaper than a SELECT for each row.
	ValuesLists bool
	// IndexesHoldPrimaryKey: every index ends in the table's primary key.
	IndexesHoldPrimaryKey bool
	// ForcesIndexes: FORCE INDEX and STRAIGHT_JOIN exist, and without them a page may cost as much as the whole table.
	ForcesIndexes bool
	// QuotientsHideDigits says that a quotient is added up with more digits than its type shows.
	QuotientsHideDigits bool
	// ValuesDecideTypes: an expression's type may depend on a parameter's value, as the scale of ROUND(x, ?) does.
	ValuesDecideTypes bool
	// DerivedColumnsWiden: a group or an aggregate of a derived table's column may have a wider type than one of a table's.
	DerivedColumnsWiden bool
	// NamesFromText: a result column without an alias is named by the text of its expression.
	NamesFromText bool
	// LooseGrouping: a grouped query may select columns that its groups do not determine.
	LooseGrouping bool
	// AliasesInExpressions: select-list aliases can be used inside ORDER BY expressions and in HAVING.
	AliasesInExpressions bool
	// UsingReorders: * lists the columns of USING in the order of the side that the join keeps.
	UsingReorders bool
	// UsingConverts: a column of USING has the type that its two sides have in common.
	UsingConverts bool
	// TemporarySchema is the one schema by which temporary tables are known. If it is empty, they lie in any.
	TemporarySchema string
	// PreparedView, if there is one, is the system view of a connection's own prepared statements.
	PreparedView string
	// VariableView, if there is one, lists the name of every user variable that a connection has had.
	VariableView string
	// CursorView, if there is one, is that of its cursors. CursorQuery stands in for it; its %s is a JSON array of client.Cursor.
	CursorView, CursorQuery string
	// BigintLimits: LIMIT and OFFSET take a bigint, and NULL for none. Otherwise they take any unsigned number of 64 bits.
	BigintLimits bool
	// BracketsShareClauses: an ORDER BY, LIMIT or OFFSET after a query's brackets counts as if it stood inside them.
	BracketsShareClauses bool
	// LimitsUnasked: unless a query has a LIMIT, the session may give it one, and a subquery may lose its order.
	LimitsUnasked bool
	// WholeRows: a relation's name is also a value, its whole row.
	WholeRows bool
	// JSONIsText: the type json keeps its text, and has no equality. Otherwise it holds values that its text cannot tell apart.
	JSONIsText bool
	// SystemColumns: rows have ctid, xmin and the like, and objects have OIDs, all of which each server numbers for itself.
	SystemColumns bool
	// RightsCheckedOnRun: grants are checked when a statement runs, and not when it is described.
	RightsCheckedOnRun bool
	// ViewsRunAsOwner: inside a view that has its owner's rights, that owner is also the current user.
	ViewsRunAsOwner bool
	// KeyAlias: a primary key of one integer is also called _rowid.
	KeyAlias bool
	// SessionNumbers: LAST_INSERT_ID(), FOUND_ROWS() and the like read numbers that the session keeps.
	SessionNumbers bool
	// ServerFacts are functions, and words in stored code, that hold still during a statement, but that each server answers for itself.
	ServerFacts []string

	// JoinedWrites: UPDATE and DELETE may change any table of a join, so SET takes table.column and DELETE an alias before FROM.
	// Otherwise SET takes column.field.
	JoinedWrites bool
	// AssignsInOrder: each value in SET sees the assignments before it.
	AssignsInOrder bool
	// ShortRows: a new row may leave out the table's last columns, but not all. Otherwise it has every column, or none.
	ShortRows bool
	// ValuesReadRow: a value in VALUES may read the columns of its row that have been set so far.
	ValuesReadRow bool
	// ExcludedRow: an upsert calls the new row excluded. Otherwise it reads VALUES(column), an alias, or the tables of the INSERT's query.
	ExcludedRow bool
	// ForeignKeysWait: foreign keys are checked when the statement ends, and not as each row is written.
	ForeignKeysWait bool
	// CascadesFireTriggers: the action of a foreign key sets off the triggers of the table that it changes.
	CascadesFireTriggers bool
	// WritesReadLatest: a write locks the rows that it reads, and a query can be made to do the same.
	WritesReadLatest bool
	// WritesReturnRows: every write takes RETURNING.
	WritesReturnRows bool
	// NullGeneratesID: NULL in an auto-increment column asks for an id.
	NullGeneratesID bool
	// ClientsCountIDs: clients work out an INSERT's ids from the first.
	ClientsCountIDs bool
}
