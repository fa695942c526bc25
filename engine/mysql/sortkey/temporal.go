package sortkey

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

const maxFraction = 6

func (k Key) temporal(field wire.Field) *db.Type {
	kind := k.Column.Type
	moment := func(cell []byte) wire.Moment {
		return wire.MomentOf(db.Value{Data: cell, Type: kind, Binary: k.Binary})
	}
	t := &db.Type{Wire: kind, Peculiarity: Temporal, Inlines: true, Assigns: true, Load: loader(kind, true), Condition: direct,
		Compare: func(a, b []byte) int { return cmp.Compare(moment(a).Ordinal(), moment(b).Ordinal()) },
		Save:    func(dst, cell []byte) []byte { return moment(cell).AppendBinary(dst, kind) }}
	if kind != wire.Time {
		t.NullTest, t.Rejected = dateNullTest, func(cell []byte) bool { return k.rejects(moment(cell)) }
		t.Doubts = func(cells [][]byte, _ func(*db.Query) (bool, error)) (bool, error) {
			// IS NULL finds a zero date only in a column that is NOT NULL.
			return slices.ContainsFunc(cells, func(cell []byte) bool { return moment(cell).Month == 0 || t.Rejected(cell) }), nil
		}
		t.LoadBound = func(saved []byte) db.Value {
			if v := t.Load(saved); saved == nil || !k.rejects(wire.MomentOf(v)) {
				return v
			}
			return dateAsNumber(t.Load(saved))
		}
	}
	fraction := fmt.Sprintf("(%d)", min(field.Decimals, maxFraction))
	switch kind {
	case wire.Date:
		t.Signature, fraction = "date", ""
	case wire.Time:
		t.Signature = "time"
	default:
		t.Signature = "datetime"
	}
	if t.Restore = wrap("CAST(%s AS " + t.Signature + fraction + ")"); !k.Binary && kind != wire.Time {
		general := t.Compare
		t.Compare = func(a, b []byte) int {
			if len(a) == len(b) {
				return bytes.Compare(a, b)
			}
			return general(a, b)
		}
	}
	return t
}

// rejects reports whether the session may refuse a date as a literal or a parameter.
func (k Key) rejects(m wire.Moment) bool {
	const daysOfEveryMonth = 28
	if m.Month == 0 || m.Day == 0 {
		return k.NoZeroDates
	}
	return m.Day > daysOfEveryMonth && time.Date(int(m.Year), time.Month(m.Month), int(m.Day), 0, 0, 0, 0, time.UTC).Day() != int(m.Day)
}

// dateAsNumber is a literal that any date can be compared with, in every mode.
func dateAsNumber(date db.Value) db.Value {
	m := wire.MomentOf(date)
	number := fmt.Appendf(nil, "%04d%02d%02d", m.Year, m.Month, m.Day)
	if date.Type == wire.DateTime {
		number = fmt.Appendf(number, "%02d%02d%02d.%06d", m.Hour, m.Minute, m.Second, m.Micro)
	}
	return db.Value{Data: number, Type: wire.Verbatim}
}

// dateNullTest leaves out the zero dates of a NOT NULL column, which IS NULL finds too.
func dateNullTest(expr string, isNull bool) string {
	if isNull {
		return expr + " IS NULL AND " + expr + " + 0 IS NULL"
	}
	return expr + " IS NOT NULL"
}

// seconds reads a TIMESTAMP without the session's zone. The zero timestamp gives 0.
var seconds = wrap("CAST(IF((%s) IS NULL, NULL, COALESCE(UNIX_TIMESTAMP(%s), 0)) AS DECIMAL(18,6))")

func timestamp(field wire.Field) *db.Type {
	return &db.Type{Signature: "timestamp", Wire: wire.Decimal, Sort: seconds, Exact: seconds, Compare: compareDecimals,
		Load: loader(wire.Decimal, false), Condition: timestampCondition, Peculiarity: Instant, Doubts: nearClockChange,
		Restore: wrap(fmt.Sprintf("FROM_UNIXTIME(CAST(%%s AS DECIMAL(18,%d)))", min(field.Decimals, maxFraction)))}
}

// clockChange is by how many seconds the clocks change within three hours of an instant. It is NULL at the ends of the type's range.
var clockChange = wrap("ABS(TIMESTAMPDIFF(SECOND, FROM_UNIXTIME(%s - 10800), FROM_UNIXTIME(%s + 10800)) - 21600)")

// nearClockChange looks for an instant whose local time may repeat, and for the zero timestamp.
func nearClockChange(cells [][]byte, finds func(*db.Query) (bool, error)) (bool, error) {
	return finds(&db.Query{Args: []db.Value{{Data: fmt.Appendf(nil, "[%s]", bytes.Join(cells, []byte{','}))}},
		SQL: "SELECT 1 FROM JSON_TABLE(?, '$[*]' COLUMNS (s DECIMAL(18,6) PATH '$')) cells WHERE s < 10800 OR NOT " + clockChange("s") + " <=> 0 LIMIT 1"})
}

// timestampCondition compares seconds, and adds bounds in local time for an index to use.
// Near a change of the clocks local times repeat, so there the bounds are wider.
func timestampCondition(expr, op, placeholder string) string {
	value := "CAST(" + placeholder + " AS DECIMAL(18,6))"
	slack := "2 * " + clockChange(value)
	bound := func(op, sign string) string {
		// It is NULL at the ends of the type's range.
		local := "FROM_UNIXTIME(" + value + " " + sign + " " + slack + ")"
		return " AND (" + local + " IS NULL OR (" + expr + ") " + op + " " + local + ")"
	}
	condition := "(" + seconds(expr) + " " + op + " " + value
	if op != "<" {
		condition += bound(">=", "-")
	}
	if op != ">" {
		condition += bound("<=", "+")
	}
	return condition + ")"
}
