package backend

import (
	"strconv"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/internal/db"
)

type encodings struct{ client, server string }

// newType says how a type's values are ordered and carried. They travel in binary, which no setting changes
// but the client's encoding; where that is not UTF-8, strings travel as bytea instead.
func newType(f *typeFacts, in encodings) *db.Type {
	carrier := carrier{oid: f.oid, binary: f.Portable, declared: f.Declared, arrayName: f.ArrayName}
	if f.collation.Name != "" && (!f.collation.Default || f.OwnCollation) {
		carrier.collate = " COLLATE " + f.collation.Name
	}
	t := &db.Type{
		Signature: f.Name + carrier.collate,
		Binary:    f.Portable,
		Inlines:   true,
		Stranded:  f.Pseudo && f.Name != "pg_catalog.void",
		Number:    datum.NumberKind(f.oid),
	}
	if carrier.recoded = in.client != "UTF8" && (datum.IsText(f.oid) || f.Enum); carrier.recoded {
		carrier.oid, carrier.arrayName = datum.Bytea, "pg_catalog.bytea[]"
		t.Exact = func(expr string) string { return toUTF8(expr, f.oid) }
		t.Sort = t.Exact
	}
	t.Load, t.Restore = carrier.load, carrier.restore
	if f.domain.castable {
		t.Inline = ofDomain(carrier, f)
	} else {
		t.LosesDomain = f.domain.name != ""
	}
	if f.Composite {
		t.NullTest = wholeNullTest
	}
	if operators := f.Operators; operators != nil {
		t.Condition = func(expr, op, placeholder string) string {
			return expr + " " + operators[op] + " " + carrier.restore(placeholder)
		}
	}

	switch compare := datum.Comparator(f.oid); {
	case f.Pseudo, f.Collatable && f.collation.Name == "":
	case f.Enum:
		t.Compare = datum.EnumComparator(f.Labels)
	case compare != nil && (!f.Collatable || f.collation.Bytewise && in.server == "UTF8"):
		t.Compare = compare
	default:
		t.Rank = carrier.rank
	}
	if carrier.oid < datum.FirstUserOID {
		t.Wire = carrier.oid
	}
	return t
}

// wholeNullTest tells a NULL from a row whose fields are NULL.
func wholeNullTest(expr string, isNull bool) string {
	if isNull {
		return expr + " IS NOT DISTINCT FROM NULL"
	}
	return expr + " IS DISTINCT FROM NULL"
}

func toUTF8(expr string, oid db.TypeID) string {
	text := "CAST(" + expr + " AS pg_catalog.text)"
	if oid == datum.Bpchar {
		text = "pg_catalog.textin(pg_catalog.bpcharout(" + expr + "))" // a cast would drop the padding
	}
	return "pg_catalog.convert_to(" + text + ", 'UTF8')"
}

// carrier takes the cells of one type back to a shard.
type carrier struct {
	oid       db.TypeID // of the cells
	arrayName string
	binary    bool
	recoded   bool // the cells are strings in UTF-8, as bytea

	declared, collate string
}

func (c carrier) load(saved []byte) db.Value {
	return db.Value{Data: saved, Type: c.oid, Binary: c.binary}
}

func (c carrier) restore(placeholder string) string {
	if c.recoded {
		placeholder = "pg_catalog.convert_from(" + placeholder + ", 'UTF8')"
	}
	return "(CAST(" + placeholder + " AS " + c.declared + ")" + c.collate + ")"
}

// rank sends the cells as one array, so that every batch shares a statement. Arrays and user types go one by one.
func (c carrier) rank(cells [][]byte) *db.Query {
	head := "SELECT pg_catalog.dense_rank() OVER (ORDER BY " + c.restore("cell") + ") FROM ("
	const tail = ") cells(cell, place) ORDER BY place"
	if len(cells) == 0 {
		return &db.Query{SQL: "SELECT 1 WHERE false"}
	}
	if c.binary && c.arrayName != "" && c.oid < datum.FirstUserOID {
		list := "CAST($1 AS " + c.arrayName + ")"
		return &db.Query{
			SQL:  head + "SELECT pg_catalog.unnest(" + list + "), pg_catalog.generate_subscripts(" + list + ", 1)" + tail,
			Args: []db.Value{{Data: datum.AppendArray(nil, c.oid, cells), Binary: true}},
			Keep: true,
		}
	}
	q := &db.Query{Args: make([]db.Value, len(cells))}
	rows := make([]string, len(cells))
	for i, cell := range cells {
		place := strconv.Itoa(i + 1)
		rows[i], q.Args[i] = "($"+place+", "+place+")", c.load(cell)
	}
	q.SQL = head + "VALUES " + strings.Join(rows, ", ") + tail
	return q
}
