package mysql

import (
	"cmp"

	"riffle/engine/mysql/sortkey"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// repeatedTime is fetched in place of an instant that its local time does not give back.
const repeatedTime = "-1"

var (
	checkRepeated    = refusing(repeatedTime, refuseRepeatedTime)
	checkZeroInstant = refusing("0.000000", refuseZeroDate)
)

func refuseRepeatedTime() error {
	return sqlerr.Refuse("cannot carry this TIMESTAMP from one shard to another",
		"it would travel as a local time, which the session's time zone has twice as the clocks go back", "SET time_zone = '+00:00' for this statement")
}

func refuseZeroDate() error {
	return sqlerr.Refuse("cannot carry a zero or invalid date from one shard to another for this use",
		"no expression gives it back in this session", "convert it in the statement, with CONCAT or + 0")
}

// unlessRepeated fetches a value, or refuses it if the local time of these seconds stands for another instant.
func unlessRepeated(seconds, value string) sqlrewrite.Carriage {
	moves := "UNIX_TIMESTAMP(FROM_UNIXTIME(NULLIF(" + seconds + ", 0))) <> " + seconds
	return sqlrewrite.Carriage{Expr: "IF(" + moves + ", " + repeatedTime + ", " + value + ")", Check: checkRepeated, Inlines: true}
}

// carryInstant carries a TIMESTAMP, which a shard takes only as a local time. The zero one has no form but its text.
func carryInstant(expr string, t *db.Type, use sqlrewrite.Use, into family) sqlrewrite.Carriage {
	seconds := "UNIX_TIMESTAMP(" + expr + ")"
	switch {
	case into == timestamps:
		return unlessRepeated(seconds, concat(expr))
	case into&(texts|blobs|times) != 0, use.Role == spelt:
		return sqlrewrite.Carriage{Expr: concat(expr), Inlines: true}
	}
	return sqlrewrite.Carriage{Expr: expr, Inlines: true, Exact: unlessRepeated(seconds, t.Exact(expr)).Expr,
		Check: func(cell []byte) error { return cmp.Or(checkZeroInstant(cell), checkRepeated(cell)) }}
}

// convertsAlike reports whether a column takes a date or a time the same way wherever that comes from.
// MySQL makes a number of one, or a time of a date, by rules that differ between a column, a subquery and a CAST.
func convertsAlike(t *db.Type, target *catalog.Column, mode sqltext.Mode) bool {
	switch familyOf(target) {
	case texts, blobs:
		return true
	case numbers:
		return mode.Maria
	case times, timestamps:
		if typeName(target) == "time" {
			return mode.Maria || t.Signature != "date"
		}
		return mode.Maria || t.Signature != "time"
	case bits, years:
		return false
	}
	return t.Peculiarity != sortkey.Instant
}

// carryTemporal carries a DATE, DATETIME or TIME. A table may hold a date although the session takes no such literal.
func carryTemporal(expr string, t *db.Type, use sqlrewrite.Use, into family) sqlrewrite.Carriage {
	switch {
	case t.Rejected == nil:
		return sqlrewrite.Carriage{Expr: expr}
	case into&(texts|blobs) != 0, use.Role == spelt:
		return sqlrewrite.Carriage{Expr: concat(expr), Inlines: true}
	}
	return sqlrewrite.Carriage{Expr: expr, Inlines: true, Check: func(cell []byte) error {
		if t.Rejected(cell) {
			return refuseZeroDate()
		}
		return nil
	}}
}
