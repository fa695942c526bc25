package mysql

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

	"riffle/engine/mysql/grammar"
	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// Traits implements sqlrewrite.Dialect.
func (*Engine) Traits() db.Traits {
	return db.Traits{
		VariableView: "user_variables",
		BeginCommits: true, SessionTableLocks: true, SavepointsReplace: true, SetsNextTransaction: true, ClockPerStatement: true, PinsClock: true,
		NullsSortLow: true, NamesFromText: true, LooseGrouping: true, AliasesInExpressions: true,
		NullGeneratesID: true, ClientsCountIDs: true, IndexesHoldPrimaryKey: true, ForcesIndexes: true, QuotientsHideDigits: true,
		DerivedColumnsWiden: true, LimitsUnasked: true, KeyAlias: true, SessionNumbers: true, JoinedWrites: true, AssignsInOrder: true, ValuesReadRow: true,
		UsingReorders: true, ValuesDecideTypes: true, WritesReadLatest: true, ViewsRunAsOwner: true, ServerFacts: grammar.ServerFacts,
	}
}

// Quirks implements sqlrewrite.Dialect.
func (*Engine) Quirks(mode sqltext.Mode) sqlrewrite.Quirks {
	if mode.Maria {
		return sqlrewrite.Quirks{RowNum: true, RenamesBeforeSorting: true, WindowsLoseSort: true, WindowsLoseRows: true,
			TiesWithNull: true, InOverlooksNull: true, DistinctLosesOffset: true, PreparedPlansDecay: true, ExtremesLoseSign: true,
			SplitsGroupsOnce: true, NullTestsStray: true, PushingOverwrites: true, PushingLosesNames: true,
			ComputesMissingRows: true, BareBracketsShareClauses: true,
			ZeroDatesAreNull: true, ZeroDatesAreNullInAllFilters: true, JSONKnowsTruths: true}
	}
	return sqlrewrite.Quirks{OpensTemporaryOnce: true, BitwiseStrings: true, InLosesConditions: true, ExtremesLoseSign: true,
		RegroupsStaleKeys: true, SharesSetsBadly: true, SetsDropNulls: true, StoringWidens: true, LookupsRoundValues: true, PushingGarblesLists: true,
		InfersParams: true, ConstantsDetermine: true, EquatesStrings: true, ExtremesSkipLaterals: true, ZeroDatesAreNull: true}
}

// Cast implements sqlrewrite.Dialect.
func (*Engine) Cast(expr string, to sqlrewrite.Cast) string {
	if to == sqlrewrite.AsText {
		return "CAST(" + expr + " AS CHAR)"
	}
	return "CAST(" + expr + " AS SIGNED)"
}

// TimeFromMillis implements sqlrewrite.Dialect.
func (*Engine) TimeFromMillis(expr string) string { return "FROM_UNIXTIME((" + expr + ") * 0.001)" }

// SumOfCounts implements sqlrewrite.Dialect.
func (*Engine) SumOfCounts(expr string) string {
	return "CAST(COALESCE(SUM(" + expr + "), 0) AS SIGNED)"
}

// SumOfSums implements sqlrewrite.Dialect.
func (*Engine) SumOfSums(expr string, _ db.Number) string { return "SUM(" + expr + ")" }

// Average implements sqlrewrite.Dialect. A quotient has the scale of AVG: its dividend's, and div_precision_increment.
func (*Engine) Average(sums, counts string, argument db.Number) string {
	if argument == db.NotNumber {
		return ""
	}
	return "(SUM(" + sums + ") / NULLIF(SUM(" + counts + "), 0))"
}

// Scalar implements sqlrewrite.Dialect.
func (*Engine) Scalar(v db.Value) db.Scalar {
	if v.Data == nil {
		return db.Scalar{Kind: db.Null}
	}
	var n int64
	var whole bool
	switch v.Type {
	case 0, wire.Text, wire.Blob:
		return db.Scalar{Kind: db.Text, Bytes: v.Data}
	case wire.Integer, wire.Integer | wire.Unsigned:
		n, whole = wire.IntegerOf(v)
		whole = whole && (n >= 0 || v.Type == wire.Integer)
	case wire.Float, wire.Double:
		// From 2^53 on, one double equals several integers.
		f, ok := wire.FloatOf(v)
		n, whole = int64(f), ok && f == math.Trunc(f) && math.Abs(f) < 1<<53
	case wire.Decimal:
		digits, fraction, _ := bytes.Cut(v.Data, []byte{'.'})
		n, whole = wire.IntegerOf(db.Value{Data: digits})
		whole = whole && len(bytes.Trim(fraction, "0")) == 0
	}
	if !whole {
		return db.Scalar{}
	}
	return db.Scalar{Kind: db.Integer, Int: n}
}

// Elements implements sqlrewrite.Dialect. There are no arrays.
func (*Engine) Elements(db.Value) ([]db.Value, bool) { return nil, false }

// Literal implements sqlrewrite.Dialect.
func (*Engine) Literal(kind sqltext.Kind, text []byte) db.Value {
	v := db.Value{Data: text, Type: wire.Text}
	switch kind {
	case sqltext.Int32, sqltext.Int64:
		v.Type = wire.Integer
	case sqltext.Decimal:
		v.Type = wire.Decimal
		if bytes.IndexByte(text, '.') < 0 {
			if _, err := strconv.ParseUint(string(text), 10, 64); err == nil {
				v.Type = wire.Integer | wire.Unsigned
			}
		}
	case sqltext.Float:
		v.Type = wire.Double
	case sqltext.Exotic:
		v.Type = wire.Verbatim
	}
	if text == nil {
		v.Data = []byte{}
	}
	return v
}

// Binds implements sqlrewrite.Dialect. MySQL converts a parameter to its column's type, by other rules than
// a literal, so only a value that needs no conversion will do.
func (*Engine) Binds(literal db.Value, against *catalog.Column) bool {
	switch {
	case literal.Type == wire.Integer:
		return against.Class == catalog.Integer
	case literal.Type != wire.Text:
		return false
	case against.Class == catalog.Text:
		return sqltext.IsASCII(literal.Data)
	}
	return strings.HasPrefix(against.Type, "datetime") && isPlainMoment(literal.Data)
}

// isPlainMoment reports whether text is a valid date, or date and time, in the form that servers print.
func isPlainMoment(text []byte) bool {
	const layout = "2006-01-02 15:04:05.000000"
	if n := len(text); n != len(time.DateOnly) && n < len(time.DateTime) || n > len(layout) || text[0] == '0' || bytes.ContainsRune(text, ',') {
		return false
	}
	_, err := time.Parse(layout[:len(text)], string(text))
	return err == nil
}

// Relabel implements router.Engine.
func (*Engine) Relabel(actual, own db.Column) db.Column { return wire.Relabel(actual, own) }

// AppendInteger implements router.Engine.
func (*Engine) AppendInteger(dst []byte, n int64, column db.Column) []byte {
	if width := wire.Width(wire.FieldOf(&column).Kind); column.Binary && width > 0 {
		return wire.AppendUint(dst, uint64(n), width)
	}
	return strconv.AppendInt(dst, n, 10)
}

// UnlessAmong implements sqlrewrite.Dialect. These servers have no function that measures a table.
func (*Engine) UnlessAmong(relation, _ string, _ []string) string { return relation }

// PolicyApplies is never called: there is no row security.
func (*Engine) PolicyApplies(catalog.Name, string, catalog.Name, bool) string { return "" }
