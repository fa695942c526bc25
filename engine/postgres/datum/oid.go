// Package datum reads and orders Postgres values in their wire formats.
package datum

import "riffle/internal/db"

// The OIDs of built-in types, which are the same on every server.
const (
	Bool        db.TypeID = 16
	Bytea       db.TypeID = 17
	Char        db.TypeID = 18
	Name        db.TypeID = 19
	Int8        db.TypeID = 20
	Int2        db.TypeID = 21
	Int4        db.TypeID = 23
	Text        db.TypeID = 25
	OID         db.TypeID = 26
	TID         db.TypeID = 27
	Float4      db.TypeID = 700
	Float8      db.TypeID = 701
	Unknown     db.TypeID = 705
	Macaddr8    db.TypeID = 774
	Money       db.TypeID = 790
	Macaddr     db.TypeID = 829
	Bpchar      db.TypeID = 1042
	Varchar     db.TypeID = 1043
	Date        db.TypeID = 1082
	Time        db.TypeID = 1083
	Timestamp   db.TypeID = 1114
	Timestamptz db.TypeID = 1184
	Interval    db.TypeID = 1186
	Timetz      db.TypeID = 1266
	Numeric     db.TypeID = 1700
	Record      db.TypeID = 2249
	RecordArray db.TypeID = 2287
	UUID        db.TypeID = 2950
	LSN         db.TypeID = 3220
	XID8        db.TypeID = 5069

	// FirstUserOID starts the numbers that each server gives out by itself.
	FirstUserOID db.TypeID = 16384
)

// elementOf has the array types whose elements can be shard keys.
var elementOf = map[db.TypeID]db.TypeID{
	1003: Name, 1005: Int2, 1007: Int4, 1009: Text, 1014: Bpchar, 1015: Varchar, 1016: Int8, 1231: Numeric, 2951: UUID,
}

// IsText reports whether values of a type are strings, alike in both formats.
func IsText(oid db.TypeID) bool { return oid == Text || oid == Varchar || oid == Bpchar || oid == Name }

// NumberKind classes a type.
func NumberKind(oid db.TypeID) db.Number {
	switch oid {
	case Int2, Int4:
		return db.SmallInteger
	case Int8:
		return db.BigInteger
	case Numeric:
		return db.Decimal
	case Float4:
		return db.SingleFloat
	case Float8:
		return db.DoubleFloat
	}
	return db.NotNumber
}
