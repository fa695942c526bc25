package sqlrewrite

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Dialect is the SQL that the planner needs of an engine. Arguments named expr are SQL text, to be wrapped but not read.
type Dialect interface {
	WriteDialect
	ConsoleDialect

	Traits() db.Traits
	// Quirks gives those of the server that reads SQL in this mode.
	Quirks(sqltext.Mode) Quirks

	// Cast converts expr to one of the types that Riffle's own functions take and return.
	Cast(expr string, to Cast) string
	// TimeFromMillis turns milliseconds since 1970 into a point in time.
	TimeFromMillis(expr string) string
	// ClockQuery asks for the instants of a Clock.
	ClockQuery() string
	// AtTime gives what a call would answer at its instants, with its type, or "" if the function does not just tell the time of day.
	AtTime(Clock) string
	// SumOfCounts adds up partial counts, with the type of count(); over no rows it gives 0.
	SumOfCounts(expr string) string
	// SumOfSums adds up partial sums, with the type that sum() has for an argument of this kind.
	SumOfSums(expr string, argument db.Number) string
	// Average combines partial sums and counts, with exactly the value and type of avg(), or returns "" if it cannot.
	Average(sums, counts string, argument db.Number) string

	// UnlessAmong gives the argument of a catalog.PerShard function, or NULL if that has one of these qualified names.
	// The text holds alias.
	UnlessAmong(relation, alias string, names []string) string

	// PolicyApplies is a query that has a row if a table's policy binds the session's role or, given a view, that view's owner.
	// inCode adds the owners of the functions that run with their owner's rights.
	PolicyApplies(table catalog.Name, policy string, view catalog.Name, inCode bool) string

	// NoteSetting wraps the computed name in a call that changes a setting, so that db.Conn.Capture will know it.
	// It returns "" if there is no need.
	NoteSetting(function, name string) string

	// Scalar decodes a parameter.
	Scalar(db.Value) db.Scalar
	// Elements splits an array parameter, or an untyped one that spells an array, into its elements.
	Elements(db.Value) (elements []db.Value, ok bool)
	// Literal gives the parameter that means the same as a literal of this kind with this decoded text.
	Literal(kind sqltext.Kind, text []byte) db.Value
	// Binds reports whether a Literal compares with a column just as it would in the text.
	Binds(literal db.Value, against *catalog.Column) bool
}

// Quirks are what only some of an engine's servers do, faults included. Unlike db.Traits, they are not known until a shard has answered.
type Quirks struct {
	// RowNum: ROWNUM() counts the rows that a query has accepted.
	RowNum bool
	// BitwiseStrings: the bitwise aggregates take strings too, and then have no partial result for no rows.
	BitwiseStrings bool
	// OpensTemporaryOnce: a statement may read a temporary table in one place only.
	OpensTemporaryOnce bool
	// RenamesBeforeSorting: a CTE's list of columns renames those of a UNION before its ORDER BY is read.
	RenamesBeforeSorting bool
	// StoringWidens: a computed INT UNSIGNED becomes a BIGINT in a derived table that has a LIMIT, but not in a UNION.
	StoringWidens bool
	// BareBracketsShareClauses is db.Traits.BracketsShareClauses for a SELECT with no ORDER BY or LIMIT of its own.
	BareBracketsShareClauses bool
	// InfersParams: a parameter has the type of what it meets, until one argument does not suit. Then all have their arguments' types.
	InfersParams bool
	// ConstantsDetermine: a grouped query may select a column that a condition sets equal to a constant.
	ConstantsDetermine bool
	// ZeroDatesAreNull: see spellZeroDateTests. The other adds HAVING, an inner join's ON, what is under OR, and merged tables.
	ZeroDatesAreNull, ZeroDatesAreNullInAllFilters bool
	// JSONKnowsTruths: see keepTruths.
	JSONKnowsTruths bool

	// InLosesConditions: see losesConditions.
	InLosesConditions bool
	// LookupsRoundValues: see keepFractions and testFractions.
	LookupsRoundValues bool
	// EquatesStrings: see keepStringsApart.
	EquatesStrings bool
	// ExtremesSkipLaterals: see keepLateralJoins.
	ExtremesSkipLaterals bool
	// RegroupsStaleKeys: see sortRepeatedGroups and guardDistinctSums.
	RegroupsStaleKeys bool
	// SharesSetsBadly: see unshareSets.
	SharesSetsBadly bool
	// SetsDropNulls: see admitNulls.
	SetsDropNulls bool
	// SplitsGroupsOnce: see searchesGroups.
	SplitsGroupsOnce bool
	// NullTestsStray: see spellNullTests.
	NullTestsStray bool
	// PushingOverwrites: see faultyOverInputs.
	PushingOverwrites bool
	// PushingLosesNames: see isNullIfOfGroups.
	PushingLosesNames bool
	// PushingGarblesLists: see derivedTable and keepListedBytes.
	PushingGarblesLists bool
	// ExtremesLoseSign: see keepSigns.
	ExtremesLoseSign bool
	// WindowsLoseSort: see keepFinalSorts. WindowsLoseRows: see losesRowsIfMerged and shieldSoughtColumns.
	WindowsLoseSort, WindowsLoseRows bool
	// TiesWithNull: see keepTies and keepNullGroups.
	TiesWithNull bool
	// ComputesMissingRows: see keepMissingRowsNull.
	ComputesMissingRows bool
	// InOverlooksNull: see widenSets, avoidBareLookups and mayOverlookNull.
	InOverlooksNull bool
	// DistinctLosesOffset: see keepOffset and checkDistinctTests.
	DistinctLosesOffset bool
	// PreparedPlansDecay: see losesOuterColumns, losesSortKeys and remembersEmptySets.
	PreparedPlansDecay bool
}

// Cast is a type that Riffle's functions use.
type Cast uint8

// The types. AsBoolean is an integer on engines with no boolean.
const (
	AsText Cast = iota
	AsBigint
	AsBoolean
)
