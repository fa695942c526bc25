package backend

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// typeFacts is what the catalog says of a result column's type. A domain shows as its base type.
type typeFacts struct {
	oid        db.TypeID
	Name       string // qualified
	Declared   string // with the column's modifier
	ArrayName  string // empty for a type that has no array type
	Collatable bool
	// OwnCollation says that its values have another collation than the default unless told, as names do.
	OwnCollation bool
	Pseudo       bool
	// Portable says that its binary form exists, and means the same on every shard.
	Portable bool
	Enum     bool
	Labels   [][]byte // in UTF-8
	// Composite says that IS NULL looks at its fields.
	Composite bool
	// Operators has the spelling of those that its order has for <, = and >, unless the search path finds them by these names.
	Operators map[string]string

	collation collationFacts
	domain    domainFacts
}

type collationFacts struct {
	Name     string // empty if the expression has none that can be determined
	Default  bool
	Bytewise bool
}

const typeFactsSQL = `
SELECT pg_catalog.json_build_object(
  'Name', q.name,
  'Declared', CASE WHEN c.modifier < 0 THEN q.name ELSE pg_catalog.format_type(t.oid, c.modifier) END,
  'ArrayName', CASE WHEN t.typarray <> 0 THEN q.name || '[]' END,
  'Collatable', t.typcollation <> 0,
  'OwnCollation', t.typcollation NOT IN (0, 'pg_catalog.default'::pg_catalog.regcollation),
  'Pseudo', t.typtype = 'p',
  'Enum', t.typtype = 'e',
  'Composite', t.typtype = 'c',
  'Operators', (
    SELECT pg_catalog.json_object_agg(s.sign, pg_catalog.format('OPERATOR(%s.%s)', o.oprnamespace::pg_catalog.regnamespace, o.oprname))
    FROM pg_catalog.pg_opclass k JOIN pg_catalog.pg_am m ON m.oid = k.opcmethod AND m.amname = 'btree'
    JOIN pg_catalog.pg_amop a ON a.amopfamily = k.opcfamily AND a.amoplefttype = t.oid AND a.amoprighttype = t.oid
    JOIN (VALUES (1, '<'), (3, '='), (5, '>')) s(strategy, sign) ON s.strategy = a.amopstrategy
    JOIN pg_catalog.pg_operator o ON o.oid = a.amopopr
    WHERE t.oid >= 16384 AND k.opcintype = t.oid AND k.opcdefault
    HAVING pg_catalog.bool_or(o.oprname <> s.sign OR NOT pg_catalog.pg_operator_is_visible(o.oid))),
  'Portable', NOT EXISTS (
    WITH RECURSIVE part(oid) AS (
      SELECT t.oid UNION
      SELECT i.oid FROM part JOIN pg_catalog.pg_type p ON p.oid = part.oid, LATERAL (
        VALUES (p.typelem), (p.typbasetype) UNION ALL
        SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = p.typrelid AND attnum > 0) i(oid))
    SELECT FROM part JOIN pg_catalog.pg_type p ON p.oid = part.oid
    WHERE p.typsend::pg_catalog.oid = 0 OR p.typreceive::pg_catalog.oid = 0 OR p.oid < 16384 AND p.typname ~ '^reg'),
  'Labels', ARRAY(SELECT pg_catalog.encode(pg_catalog.convert_to(enumlabel, 'UTF8'), 'base64')
                  FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::integer[])) WITH ORDINALITY c(type, modifier, place)
JOIN pg_catalog.pg_type t ON t.oid = c.type JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace,
LATERAL (SELECT pg_catalog.format('%I.%I', n.nspname, t.typname)) q(name)
ORDER BY c.place`

// collationSQL describes one collation. C.UTF-8 is meant to sort by code point, but old C libraries
// get that wrong, so it is tried on a sample.
const collationSQL = `
SELECT pg_catalog.format('%%I.%%I', n.nspname, l.collname), l.collprovider = 'd',
  CASE WHEN p.provider = 'b' OR p.provider = 'c' AND p.locale IN ('C', 'POSIX') THEN true
       WHEN p.provider = 'c' AND p.locale ~* '^C.utf-?8$' AND pg_catalog.getdatabaseencoding() = 'UTF8' THEN (
         SELECT pg_catalog.array_agg(point ORDER BY pg_catalog.chr(point) COLLATE %s, point DESC) = pg_catalog.array_agg(point ORDER BY point)
         FROM pg_catalog.unnest(ARRAY[1, 32, 66, 95, 97, 128, 233, 888, 8364, 55295, 57344, 65533, 65536, 128512, 131072, 917999, 1114111]) point)
  END
FROM pg_catalog.pg_collation l JOIN pg_catalog.pg_namespace n ON n.oid = l.collnamespace, pg_catalog.pg_database d,
LATERAL (SELECT CASE WHEN l.collprovider = 'd' THEN COALESCE(pg_catalog.to_jsonb(d) ->> 'datlocprovider', 'c') ELSE l.collprovider::pg_catalog.text END,
                CASE WHEN l.collprovider = 'd' THEN d.datcollate ELSE l.collcollate END::pg_catalog.text) p(provider, locale)
WHERE l.oid = $1::pg_catalog.regcollation AND d.datname = pg_catalog.current_database()`

// Inspect finds the type of each column of q.
func (c *Conn) Inspect(q *db.Query) ([]*db.Type, error) {
	rows := c.Start(&db.Query{SQL: q.SQL, Args: q.Args})
	columns, err := rows.Columns()
	if _, endErr := db.Each(rows, nil); err != nil || endErr != nil {
		return nil, endErr
	}
	facts, err := c.readTypeFacts(columns)
	if err != nil {
		return nil, err
	}
	if err := c.readExpressionFacts(q, facts); err != nil {
		return nil, err
	}
	encodings := encodings{client: c.login.ParameterStatuses[settingEncoding], server: c.login.ParameterStatuses["server_encoding"]}
	types := make([]*db.Type, len(facts))
	for i := range facts {
		types[i] = newType(&facts[i], encodings)
	}
	return types, nil
}

func (c *Conn) readTypeFacts(columns []db.Column) ([]typeFacts, error) {
	facts := make([]typeFacts, len(columns))
	oids, modifiers := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		facts[i].oid = column.Type
		oids[i], modifiers[i] = fmt.Sprint(c.shardType(column.Type)), strconv.Itoa(wire.Modifier(column))
	}
	args := []db.Value{{Data: []byte("{" + strings.Join(oids, ",") + "}")}, {Data: []byte("{" + strings.Join(modifiers, ",") + "}")}}
	read := 0
	_, err := db.Each(c.Start(&db.Query{SQL: typeFactsSQL, Args: args, Keep: true}), func(row db.Row) error {
		read++
		return json.Unmarshal(row[0], &facts[read-1])
	})
	if err == nil && read < len(facts) {
		err = sqlerr.New(sqlerr.SchemaChanged, "a type of the statement does not exist on shard %s", c.target.Shard).WithHint("try again")
	}
	return facts, err
}

// readExpressionFacts asks for what a description of q's columns leaves out: their collations and domains.
func (c *Conn) readExpressionFacts(q *db.Query, facts []typeFacts) error {
	var rows []string
	for i := range facts {
		column, collation := "inspected.c"+strconv.Itoa(i+1), "NULL"
		if facts[i].Collatable {
			collation = "pg_catalog.pg_collation_for(" + column + ")"
		}
		rows = append(rows, "(CAST(pg_catalog.pg_typeof("+column+") AS pg_catalog.oid), "+collation+")")
	}
	if len(rows) == 0 {
		return nil
	}
	sql := "SELECT facts.* FROM (SELECT) one LEFT JOIN (" + q.SQL + "\n) inspected ON false, LATERAL (VALUES " + strings.Join(rows, ", ") + ") facts"
	var answers [][2]string
	if _, err := db.Each(c.Start(&db.Query{SQL: sql, Args: q.Args}), func(row db.Row) error {
		answers = append(answers, [2]string{string(row[0]), string(row[1])})
		return nil
	}); err != nil {
		return err
	}
	collations := map[string]collationFacts{"": {}}
	for i, answer := range answers {
		oid, name := answer[0], answer[1]
		var err error
		if _, ok := collations[name]; !ok {
			if collations[name], err = c.readCollation(name); err != nil {
				return err
			}
		}
		if facts[i].collation = collations[name]; oid != fmt.Sprint(c.shardType(facts[i].oid)) {
			if facts[i].domain, err = c.readDomain(oid); err != nil {
				return err
			}
		}
	}
	return nil
}

// readCollation describes a collation, named as pg_collation_for quotes it.
func (c *Conn) readCollation(name string) (facts collationFacts, err error) {
	rows, err := db.Strings(c, fmt.Sprintf(collationSQL, name), name)
	if err != nil {
		return facts, err
	}
	return collationFacts{Name: rows[0][0], Default: rows[0][1] == "t", Bytewise: rows[0][2] == "t"}, nil
}
