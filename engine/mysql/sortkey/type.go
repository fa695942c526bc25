// Package sortkey says how each MySQL type is ordered, and carried from shard to shard without loss.
package sortkey

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// Key is what a shard says of an expression.
type Key struct {
	Column db.Column
	Maria  bool
	// Binary says that its cells will come in the binary encoding.
	Binary bool
	// OfParameters says that its query has parameters, any of which MySQL takes for a string of 16,383 characters.
	OfParameters bool
	// NoZeroDates says that the session rejects dates with a month or a day of 0, which a table may hold all the same.
	NoZeroDates bool

	// Strings have these too. SortLength is max_sort_length: how many bytes of a weight a sort looks at.
	Collation  Collation
	SortLength int
	// NarrowResults says that it is shown in a character set whose characters may count only once in Column's length.
	NarrowResults bool
	// Coercibility is how readily its collation gives way to another. LikeLiterals says that the client's strings have it.
	Coercibility int
	LikeLiterals bool
}

// The peculiarities of types.
const (
	Labelled   db.Peculiarity = "ENUM or SET"
	Bits       db.Peculiarity = "BIT"
	Year       db.Peculiarity = "YEAR"
	ZeroFilled db.Peculiarity = "ZEROFILL"
	Float      db.Peculiarity = "FLOAT"
	Rounded    db.Peculiarity = "FLOAT(M,D) or DOUBLE(M,D)"
	Temporal   db.Peculiarity = "date or time"
	Instant    db.Peculiarity = "TIMESTAMP"
	JSONText   db.Peculiarity = "JSON text" // MariaDB's
	Document   db.Peculiarity = "JSON"      // MySQL's
	Address    db.Peculiarity = "UUID or INET"
	Opaque     db.Peculiarity = "spatial or vector"
)

// Type gives the key's type.
func (k Key) Type() *db.Type {
	t := k.bareType(wire.FieldOf(&k.Column))
	t.Binary = k.Binary
	return t
}

func (k Key) bareType(field wire.Field) *db.Type {
	switch kind := k.Column.Type; {
	case field.Kind == proto.MYSQL_TYPE_BIT:
		return k.numbered("bit", Bits)
	case field.Has(proto.ENUM_FLAG | proto.SET_FLAG):
		return k.numbered("enum", Labelled)
	case field.Kind == proto.MYSQL_TYPE_TIMESTAMP:
		return timestamp(field)
	case kind&^wire.Unsigned == wire.Integer:
		return k.integer(field)
	case kind == wire.Decimal:
		return k.decimal(field)
	case kind == wire.Float, kind == wire.Double:
		return k.float(field)
	case kind == wire.Date, kind == wire.DateTime, kind == wire.Time:
		return k.temporal(field)
	case kind == wire.Null:
		return &db.Type{Signature: "null", Compare: func(_, _ []byte) int { return 0 }, Load: loader(wire.Text, false), Restore: wrap("%s")}
	}
	return k.stringType(field)
}

// wrap gives a function that puts its argument in place of each %s.
func wrap(pattern string) func(string) string {
	return func(expr string) string { return strings.ReplaceAll(pattern, "%s", expr) }
}

func loader(kind db.TypeID, binary bool) func([]byte) db.Value {
	return func(saved []byte) db.Value { return db.Value{Data: saved, Type: kind, Binary: binary} }
}

// comparing gives a Condition that wraps its two sides.
func comparing(left, right func(string) string) func(expr, op, placeholder string) string {
	return func(expr, op, placeholder string) string { return left(expr) + " " + op + " " + right(placeholder) }
}

// direct compares with the parameter itself, which the server converts to the column's type.
var direct = comparing(wrap("(%s)"), wrap("%s"))

func (k Key) integerOf(kind db.TypeID) *db.Type {
	t := &db.Type{Wire: kind, Compare: compareDecimals, Load: loader(kind, false), Assigns: true, Condition: direct}
	t.Save = func(dst, cell []byte) []byte {
		n, _ := wire.IntegerOf(db.Value{Data: cell, Type: kind, Binary: k.Binary})
		return wire.AppendInteger(dst, n, kind)
	}
	t.Signature, t.Restore = "integer", wrap("CAST(%s AS SIGNED)")
	if k.Binary {
		t.Compare = func(a, b []byte) int { return cmp.Compare(wire.Int(a), wire.Int(b)) }
	}
	if kind&wire.Unsigned != 0 {
		if t.Signature, t.Restore = "unsigned", wrap("CAST(%s AS UNSIGNED)"); k.Binary {
			t.Compare = func(a, b []byte) int { return cmp.Compare(wire.Uint(a), wire.Uint(b)) }
		}
	}
	return t
}

func (k Key) integer(field wire.Field) *db.Type {
	t := k.integerOf(k.Column.Type)
	if t.InlinesToCompare = field.Kind != proto.MYSQL_TYPE_YEAR; !t.InlinesToCompare {
		t.Peculiarity = Year
	} else if field.Has(proto.ZEROFILL_FLAG) {
		t.Peculiarity = ZeroFilled
	}
	if t.Number = db.SmallInteger; field.Kind == proto.MYSQL_TYPE_LONGLONG {
		t.Number, t.Inlines = db.BigInteger, !field.Has(proto.ZEROFILL_FLAG)
		t.Restore = wrap("(" + t.Restore("%s") + " + 0 * 9999999999)") // or MariaDB takes a small value for an INT
	}
	return t
}

// numbered is a type that sorts by the number behind it.
func (k Key) numbered(name string, peculiarity db.Peculiarity) *db.Type {
	t := k.integerOf(wire.Integer | wire.Unsigned)
	t.Signature, t.Sort = name, wrap("CAST(%s AS UNSIGNED)")
	t.Exact, t.Peculiarity = t.Sort, peculiarity
	if name == "enum" {
		// An index serves only equality on an ENUM.
		t.Condition = func(expr, op, placeholder string) string {
			if op == "=" {
				return direct(expr, op, placeholder)
			}
			return direct(t.Sort(expr), op, placeholder)
		}
	}
	return t
}

func (k Key) decimal(field wire.Field) *db.Type {
	const maxDigits = 65
	scale, digits := int(field.Decimals), int(field.Length)
	if scale > 0 {
		digits--
	}
	if !field.Has(proto.UNSIGNED_FLAG) {
		digits--
	}
	cast := func(digits int) func(string) string {
		return wrap(fmt.Sprintf("CAST(%%s AS DECIMAL(%d,%d))", digits, scale))
	}
	t := &db.Type{Signature: "decimal", Wire: wire.Decimal, Number: db.Decimal, Compare: compareDecimals, Load: loader(wire.Decimal, false),
		Restore: cast(min(max(digits, scale, 1), maxDigits)), Inlines: !field.Has(proto.ZEROFILL_FLAG), Assigns: true, Condition: direct}
	if !t.Inlines {
		t.Peculiarity = ZeroFilled
	} else if !k.Maria { // a string gets the digits that were computed, be they more or fewer than its scale
		t.AssignedText = wrap("JSON_UNQUOTE(CAST(%s AS JSON))")
	}
	if !wire.IsStored(&k.Column) {
		// A quotient is compared with more digits than it is shown or sorted with, and a sum may outgrow its declared width.
		t.Restore, t.Condition = cast(maxDigits), comparing(cast(maxDigits), wrap("%s"))
	}
	return t
}

func (k Key) float(field wire.Field) *db.Type {
	value := func(cell []byte) float64 {
		f, _ := wire.FloatOf(db.Value{Data: cell, Binary: k.Binary})
		return f
	}
	t := &db.Type{Signature: "double", Wire: wire.Double, Number: db.DoubleFloat, Inlines: true, Assigns: true,
		Compare: func(a, b []byte) int { return cmp.Compare(value(a), value(b)) },
		Save:    func(dst, cell []byte) []byte { return strconv.AppendFloat(dst, value(cell), 'e', -1, 64) },
		Load:    loader(wire.Double, false), Restore: wrap("(%s + 0e0)")}
	if k.Column.Type == wire.Float || field.Decimals < wire.NotFixed { // as text, these are rounded
		t.Sort, t.Exact, t.Inlines = wrap("((%s) + 0e0)"), wrap("((%s) + 0e0)"), false
	}
	if k.Column.Type == wire.Float {
		t.Signature, t.Number = "float", db.SingleFloat
	}
	switch {
	case field.Decimals < wire.NotFixed:
		t.Peculiarity, t.Number = Rounded, db.NotNumber // a table would round its partial sums
	case k.Column.Type == wire.Float:
		t.Peculiarity = Float
	case field.Has(proto.ZEROFILL_FLAG):
		t.Peculiarity = ZeroFilled
	}
	return t
}

// compareDecimals orders numbers written with digits, a point and a minus sign.
func compareDecimals(a, b []byte) int {
	switch minusA, minusB := len(a) > 0 && a[0] == '-', len(b) > 0 && b[0] == '-'; {
	case minusA && minusB:
		return compareMagnitudes(b[1:], a[1:])
	case minusA:
		return -max(compareMagnitudes(a[1:], nil), compareMagnitudes(b, nil)) // -0 is 0
	case minusB:
		return max(compareMagnitudes(a, nil), compareMagnitudes(b[1:], nil))
	}
	return compareMagnitudes(a, b)
}

func compareMagnitudes(a, b []byte) int {
	a, wholeA := trimZeros(a)
	b, wholeB := trimZeros(b)
	if wholeA != wholeB {
		return cmp.Compare(wholeA, wholeB)
	}
	for i := range max(len(a), len(b)) {
		if x, y := digitAt(a, i), digitAt(b, i); x != y {
			return cmp.Compare(x, y)
		}
	}
	return 0
}

// trimZeros takes off leading zeros, and counts the digits left before the point.
func trimZeros(number []byte) (trimmed []byte, whole int) {
	for len(number) > 0 && number[0] == '0' {
		number = number[1:]
	}
	for whole < len(number) && number[whole] != '.' {
		whole++
	}
	return number, whole
}

func digitAt(number []byte, i int) byte {
	if i >= len(number) || number[i] == '.' {
		return '0'
	}
	return number[i]
}
