package backend

import (
	"math"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// MySQL, unlike MariaDB, gives each parameter a type when it prepares. An argument of another type makes it prepare
// again, and that type then stays: once `name = ?` has been given a number, it compares strings as numbers too.
// Clients share the kept statements, so each serves only the executions that retype it alike.

// retyping tells apart the ways in which arguments change a statement's types. It is 0 if they change none.
type retyping uint64

// unforeseeable says that the values themselves decide, so the statement can serve no other execution.
const unforeseeable retyping = math.MaxUint64

// paramType reads the type that a server gave a parameter.
func paramType(definition []byte) db.TypeID {
	field := wire.FieldOf(&db.Column{Detail: definition})
	if field.Kind == proto.MYSQL_TYPE_BIT {
		return wire.Integer | wire.Unsigned
	}
	return wire.Family(field.Kind, field.Has(proto.UNSIGNED_FLAG))
}

func (r retyping) with(param int, t db.TypeID) retyping {
	const prime = 1099511628211 // FNV's
	return (r ^ retyping(param)<<32 ^ retyping(t)) * prime
}

func (st *statement) retypingBy(args []db.Value) (r retyping) {
	// A binary time also leaves its number of decimals behind, to which a later string is cut.
	binaryTimes, timeAsString := retyping(1), false
	for i, declared := range st.paramTypes[:min(len(st.paramTypes), len(args))] {
		switch arg := &args[i]; {
		case arg.Data == nil:
		case wire.TravelsAsString(*arg):
			if !takesString(declared, arg.Data) {
				return unforeseeable
			}
			timeAsString = timeAsString || isTemporal(declared)
		case isTemporal(declared) && !isTemporal(arg.Type):
			return unforeseeable
		case !isTemporal(declared) && (arg.Type == wire.Time || arg.Type == wire.DateTime) && wire.MomentOf(*arg).Micro == 0:
			return unforeseeable // as text it has six decimals only in the execution that retypes
		case arg.Type != declared:
			r = r.with(i, arg.Type)
		case isTemporal(declared):
			binaryTimes = binaryTimes.with(i, declared)
		}
	}
	if timeAsString {
		r ^= binaryTimes
	}
	return r
}

func isTemporal(t db.TypeID) bool { return t == wire.Date || t == wire.DateTime || t == wire.Time }

// takesString reports whether a parameter surely keeps its type.
func takesString(declared db.TypeID, text []byte) bool {
	switch declared {
	case wire.Integer, wire.Integer | wire.Unsigned:
		_, fits := wire.IntegerOf(db.Value{Data: text, Type: declared})
		return fits && text[0] != '-' && text[0] != '+'
	case wire.Date:
		return len(text) == len("2006-01-02") && text[4] == '-' && text[7] == '-'
	case wire.Time:
		return len(text) >= len("15:04:05") && text[2] == ':'
	}
	return true
}
