package backend

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"riffle/engine/mysql/sortkey"
	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// Inspect implements db.Conn.
func (c *Conn) Inspect(q *db.Query) ([]*db.Type, error) {
	rows := c.startSilently(&db.Query{SQL: q.SQL, Args: q.Args, Bound: q.Bound, Format: q.Format})
	columns, _ := rows.Columns() // Each gives the same error
	if _, err := db.Each(rows, nil); err != nil {
		return nil, err
	}
	keys := make([]sortkey.Key, len(columns))
	modes := cmp.Or(valuesOf(c.adopted)[sqlMode], c.defaults.sqlMode)
	for i, column := range columns {
		keys[i] = sortkey.Key{Column: column, Maria: c.server.Maria, Binary: q.Format.Binary, OfParameters: c.binds(q),
			NoZeroDates: strings.Contains(modes, "NO_ZERO_")}
	}
	if err := c.readCollations(q, keys); err != nil {
		return nil, err
	}
	types := make([]*db.Type, len(keys))
	for i, key := range keys {
		types[i] = key.Type()
	}
	return types, nil
}

// withRow is a FROM clause with one row, in which each column of an empty query is NULL.
func withRow(sql string) string {
	return " FROM (SELECT 1) riffle_one LEFT JOIN (" + sql + "\n) riffle_like ON TRUE"
}

// readCollations asks for the collations of strings, since a result's columns name only the client's.
func (c *Conn) readCollations(q *db.Query, keys []sortkey.Key) error {
	var list string
	var texts []*sortkey.Key
	for i := range keys {
		if kind := keys[i].Column.Type; kind == wire.Text || kind == wire.Blob {
			name := quoteName(keys[i].Column.Name)
			list, texts = list+", CHARSET("+name+"), COLLATION("+name+"), COERCIBILITY("+name+")", append(texts, &keys[i])
		}
	}
	if texts == nil {
		return nil
	}
	_, row, err := c.firstAbout(q, "SELECT @@max_sort_length, @@character_set_client, @@collation_connection"+list+withRow(q.SQL)+" LIMIT 1")
	if err != nil {
		return err
	}
	sortLength, _ := strconv.Atoi(string(row[0]))
	if c.collations == nil {
		c.collations = map[probe]sortkey.Collation{}
	}
	for i, key := range texts {
		charset, name := string(row[3+3*i]), string(row[4+3*i])
		key.Coercibility, _ = strconv.Atoi(string(row[5+3*i]))
		key.LikeLiterals = charset == string(row[1]) && name == string(row[2])
		asked := probe{collation: name, ofExamples: string(row[2])}
		collation, found := c.collations[asked]
		if !found {
			if collation, err = c.probeCollation(charset, name); err != nil {
				return err
			}
			c.collations[asked] = collation
		}
		results := cmp.Or(valuesOf(c.adopted)[charsetResults], baseCharset)
		if results == "NULL" {
			results = charset
		}
		key.Collation, key.SortLength, key.NarrowResults = collation, sortLength, charset != "binary" && !strings.Contains(results, "utf8")
	}
	return nil
}

// A probe is all that decides the answer of probeCollation. Its examples are read in the session's collation.
type probe struct{ collation, ofExamples string }

// probeCollation learns from examples how a collation's weights compare, so that none needs to be known by name.
func (c *Conn) probeCollation(charset, name string) (sortkey.Collation, error) {
	collation := sortkey.Collation{Charset: charset, Name: name, Maria: c.server.Maria}
	if charset == "binary" {
		return collation, nil
	}
	text := func(s string) string { return fmt.Sprintf("CONVERT('%s' USING %s) COLLATE %s", s, charset, name) }
	list := []string{text("a") + " = " + text("a ")}
	for _, example := range []string{" ", "a", "B", "a B"} {
		list = append(list, "WEIGHT_STRING("+text(example)+")")
	}
	_, row, err := c.first("SELECT " + strings.Join(list, ", ") + " LIMIT 1")
	if err != nil {
		return collation, err
	}
	collation.Pads, collation.Space = string(row[0]) == "1", row[1]
	collation.OneLevel = len(row[1]) > 0 && bytes.Equal(row[4], bytes.Join([][]byte{row[2], row[1], row[3]}, nil))
	return collation, nil
}
