package sortkey

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// Collation is how a shard compares the strings of one collation.
type Collation struct {
	Charset, Name string
	Maria         bool
	// Pads says that the shorter string is compared as if filled up with spaces, whose weight is Space.
	Pads  bool
	Space []byte
	// OneLevel says that a string's weight is those of its characters, one after another.
	OneLevel bool
}

// NullTable names the empty table by which a value gets its collation. It cannot be locked.
const NullTable = "riffle_null"

// maxIndexed is the size of the longest string that an index holds whole.
const maxIndexed = 3072

// wholeSort is a max_sort_length that takes in the weight of such a string.
const wholeSort = 8192

var asBytes = wrap("CAST(%s AS BINARY)")

func (k Key) stringType(field wire.Field) *db.Type {
	t := &db.Type{Signature: k.Collation.Name, Wire: wire.Blob, Exact: asBytes, Load: loader(wire.Hex, false), Restore: wrap("UNHEX(%s)")}
	long := field.Has(proto.BLOB_FLAG) && field.Length > 4*255 || field.Length > maxIndexed
	weight := int(field.Length)
	if k.NarrowResults {
		weight *= 3 // the length may count characters
	}
	if long {
		t.SortsWhole = k.sortingUpTo(max(2*k.SortLength, wholeSort))
	} else if weight > k.SortLength { // an index would order it by all of its weight
		k.SortLength = max(k.SortLength, wholeSort)
		t.SortsWhole = k.sortingUpTo(k.SortLength)
	}
	switch {
	case field.Kind == proto.MYSQL_TYPE_JSON:
		return document(t)
	case field.Kind == proto.MYSQL_TYPE_GEOMETRY, field.Kind == proto.MYSQL_TYPE_VECTOR:
		t.Signature, t.Peculiarity = "opaque", Opaque
		return t
	case k.Collation.Maria && field.Kind == proto.MYSQL_TYPE_STRING && field.Has(proto.UNSIGNED_FLAG):
		return fixedBinary(t, field)
	case k.Collation.Charset == "binary":
		if t.Compare, t.Sort = bytes.Compare, asBytes; long {
			t.Sort = wrap(fmt.Sprintf("LEFT(%%s, %d)", k.SortLength))
			t.Order, t.Condition = t.Sort, comparing(t.Sort, wrap(t.Sort(t.Restore("%s"))))
		}
	default:
		k.weigh(t, long)
		t.Inline = k.inlineText()
	}
	t.Inlines = field.Kind == proto.MYSQL_TYPE_VAR_STRING && !wire.IsMariaJSON(&k.Column)
	if k.OfParameters && long && !t.Inlines {
		// Such as DATE_FORMAT(d, ?) is declared TEXT, and is not worth a table unless it is long.
		t.Inlines, t.Rejected = true, func(cell []byte) bool { return len(cell) > maxIndexed }
	}
	t.InlinesToCompare, t.Assigns = !wire.IsMariaJSON(&k.Column), true
	if wire.IsMariaJSON(&k.Column) {
		t.Peculiarity = JSONText
	}
	return t
}

// sortingUpTo gives a db.Type's SortsWhole.
func (k Key) sortingUpTo(length int) func(with, query string) string {
	return func(with, query string) string {
		if k.Collation.Maria {
			return fmt.Sprintf("SET STATEMENT max_sort_length = %d FOR %s%s", length, with, query)
		}
		// Only the first comment after SELECT is read for hints.
		rest, hinted := strings.CutPrefix(strings.TrimSpace(query[len("SELECT"):]), "/*+")
		if !hinted {
			rest = "*/ " + rest
		}
		return fmt.Sprintf("%sSELECT /*+ SET_VAR(max_sort_length = %d) %s", with, length, rest)
	}
}

// The coercibilities of an expression with COLLATE, and of a column. Greater ones are those of literals and their like.
const (
	explicit = 0
	implicit = 2
)

// inlineText restores text without COLLATE, which would overrule the collation of whatever it is compared with.
func (k Key) inlineText() *db.Type {
	c := k.Collation
	switch {
	case k.Coercibility == explicit:
		return nil
	case k.Coercibility > implicit && k.LikeLiterals:
		return &db.Type{Load: loader(wire.Text, false), Restore: wrap("CONCAT('', %s)")}
	case c.Maria:
		return &db.Type{Load: loader(wire.Hex, false), Restore: wrap("CAST(UNHEX(%s) AS CHAR CHARACTER SET " + c.Charset + " COLLATE " + c.Name + ")")}
	}
	// Only a column can have just any collation implicitly. Bytes give way to it.
	null := "(SELECT c FROM JSON_TABLE('[]', '$[*]' COLUMNS (c VARCHAR(1) CHARACTER SET " + c.Charset + " COLLATE " + c.Name + " PATH '$')) " + NullTable + ")"
	return &db.Type{Load: loader(wire.Hex, false), Restore: wrap("UNHEX(%s)"), RestoreFirst: wrap("IFNULL(" + null + ", UNHEX(%s))")}
}

// weigh orders text by its weights.
func (k Key) weigh(t *db.Type, long bool) {
	c := k.Collation
	t.Restore = wrap("(CONVERT(UNHEX(%s) USING " + c.Charset + ") COLLATE " + c.Name + ")")
	if !c.OneLevel && (c.Pads || c.Maria) { // padding would have to go between the levels
		if t.Sort, t.Rank = asBytes, ranking(t.Restore); c.Maria {
			t.Rank = rankingAllLevels(t.Restore)
		}
		t.SortsWhole = nil
		return
	}
	t.Sort, t.Compare = wrap("WEIGHT_STRING(%s)"), bytes.Compare
	if c.Pads {
		t.Compare = func(a, b []byte) int { return comparePadded(a, b, c.Space) }
	} else if !c.Maria {
		t.SortsWhole = nil // MySQL sorts by the whole of such a weight
		return
	}
	// No character weighs less than a byte, unless it is ignored.
	weight := fmt.Sprintf("WEIGHT_STRING(LEFT(%%s, %d))", 4*k.SortLength)
	t.Sort = wrap(fmt.Sprintf("LEFT(%s, %d)", weight, k.SortLength))
	if long { // a comparison would look further than the sort does
		side := t.Sort
		if c.Pads {
			side = wrap(fmt.Sprintf("RPAD(%s, %d, X'%x')", weight, k.SortLength, c.Space))
		}
		t.Order, t.Condition = side, comparing(side, wrap(side(t.Restore("%s"))))
	}
}

// comparePadded orders two weights as if the shorter went on with spaces.
func comparePadded(a, b, space []byte) int {
	common := min(len(a), len(b))
	if order := bytes.Compare(a[:common], b[:common]); order != 0 || len(a) == len(b) {
		return order
	}
	rest, sign := a[common:], 1
	if len(b) > common {
		rest, sign = b[common:], -1
	}
	for i, c := range rest {
		if pad := space[i%len(space)]; c > pad {
			return sign
		} else if c < pad {
			return -sign
		}
	}
	return 0
}

// fixedBinary is one of MariaDB's types that are stored as bytes and shown as text. Only the text's length tells which.
func fixedBinary(t *db.Type, field wire.Field) *db.Type {
	const uuidLength, inet6Length = 36, 39
	switch {
	case field.Length%uuidLength == 0:
		t.Signature = "uuid"
	case field.Length%inet6Length == 0:
		t.Signature = "inet6"
	default:
		t.Signature = "inet4"
	}
	t.Sort, t.Restore, t.Inlines, t.Peculiarity = asBytes, wrap("CAST(UNHEX(%s) AS "+t.Signature+")"), true, Address
	if t.Compare = bytes.Compare; t.Signature == "uuid" { // their order depends on their version, and on the server's
		t.Compare, t.Rank = nil, ranking(t.Restore)
	}
	return t
}

// rankingAllLevels is ranking for MariaDB, whose sort keys are as wide as their type and lose their last levels when cut.
func rankingAllLevels(restore func(string) string) func(cells [][]byte) *db.Query {
	return func(cells [][]byte) *db.Query {
		width := 2
		for _, cell := range cells {
			width = max(width, 2*len(cell))
		}
		q := ranking(func(digits string) string { return restore(fmt.Sprintf("LEFT(%s, %d)", digits, width)) })(cells)
		q.SQL = "SET STATEMENT max_sort_length = 1048576, sort_buffer_size = 33554432 FOR " + q.SQL
		return q
	}
}

// ranking has a shard order the bytes of values.
func ranking(restore func(string) string) func(cells [][]byte) *db.Query {
	sql := "SELECT DENSE_RANK() OVER (ORDER BY " + restore("h") + ") FROM JSON_TABLE(?, '$[*]' COLUMNS " +
		"(i FOR ORDINALITY, h TEXT CHARACTER SET ascii PATH '$')) cells ORDER BY i LIMIT 18446744073709551615"
	return func(cells [][]byte) *db.Query {
		const longest = 16 << 10 // more than a sort looks at
		list := []byte{'['}
		for i, cell := range cells {
			if i > 0 {
				list = append(list, ',')
			}
			list = append(hex.AppendEncode(append(list, '"'), cell[:min(len(cell), longest)]), '"')
		}
		return &db.Query{SQL: sql, Args: []db.Value{{Data: append(list, ']')}}}
	}
}
