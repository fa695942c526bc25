package router

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// checkGenerated looks at the rows that a table already has when it gains a generated column, or a UNIQUE on one.
// Each shard would number its own rows, and find only its own duplicates.
func (c *schemaChange) checkGenerated(after *shardmap.Schema) error {
	for _, table := range after.Catalog.StoredTables() {
		old := c.before.Catalog.Tables[table.Name]
		if old == nil || table.Parent.Name != "" || after.Placement(table) == nil || len(c.conns) < 2 {
			continue
		}
		was, is := sqlrewrite.NewTarget(c.before, old), sqlrewrite.NewTarget(after, table)
		if err := c.checkFilled(old, is); err != nil {
			return err
		}
		for _, column := range is.Columns {
			wasSearched := slices.ContainsFunc(was.Columns, func(o sqlrewrite.TargetColumn) bool { return o.Name == column.Name && o.Searched })
			if before := old.Column(column.Name); column.Searched && !wasSearched && before != nil && before.Class == catalog.Integer {
				if err := c.checkDistinct(is, column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkFilled refuses a change for which the shards would each make up values.
func (c *schemaChange) checkFilled(old *catalog.Table, t *sqlrewrite.Target) (err error) {
	adds := c.Unsteady || len(t.Table.Columns) > len(old.Columns) // else a new name is that of a renamed column
	for i := 0; i < len(t.Table.Columns) && err == nil; i++ {
		column := &t.Table.Columns[i]
		refusal := sqlerr.Refuse("cannot fill the new column "+old.Name.Name+"."+column.Name+" in the rows that exist",
			"each shard would count or compute by itself", "add a plain column, fill it with UPDATE, and then give it its default")
		// Where a change can be undone, checkCopies sees what the default has given.
		varies := column.Unsteady && column.Default != "" && !t.IsSplit() && !c.proxy.traits.TransactionalDDL
		switch before, name := old.Column(column.Name), c.proxy.engine.QuoteColumn(column.Name); {
		case before == nil && adds && (column.Auto || varies && !slices.Contains(c.Stamps, column.Name)):
			err = c.unlessEmpty(old, refusal)
		case before != nil && column.Auto && !before.Auto && c.proxy.traits.NullGeneratesID:
			err = c.unlessNoRow(old, name+" IS NULL OR "+name+" = 0", refusal)
		}
	}
	return err
}

// checkDistinct merges a column's values from all shards, and fails at one that two of them hold.
func (c *schemaChange) checkDistinct(t *sqlrewrite.Target, column sqlrewrite.TargetColumn) error {
	type head struct {
		rows  db.Rows
		value int64
	}
	name := c.proxy.engine.QuoteColumn(column.Name)
	query := db.Query{SQL: "SELECT DISTINCT " + name + " FROM " + c.proxy.engine.QuoteTable(t.Table.Name) +
		" WHERE " + name + " <= 9223372036854775807 ORDER BY 1 LIMIT 9223372036854775807"}
	var unread []db.Rows
	for _, conn := range c.conns {
		rows := conn.Start(&query)
		defer func() { _ = rows.Close() }() // Next has given any error that matters
		conn.Flush()
		unread = append(unread, rows)
	}
	var heads []head // in order
	for {
		for _, rows := range unread {
			row, err := rows.Next()
			if err == io.EOF {
				continue
			} else if err != nil {
				return err
			}
			value, err := strconv.ParseInt(string(row[0]), 10, 64)
			if err != nil {
				return err
			}
			at, repeated := slices.BinarySearchFunc(heads, value, func(h head, value int64) int { return cmp.Compare(h.value, value) })
			if repeated {
				return repeatedValue(t, column, string(row[0]))
			}
			heads = slices.Insert(heads, at, head{rows, value})
		}
		if len(heads) < 2 {
			return nil
		}
		unread, heads = append(unread[:0], heads[0].rows), slices.Delete(heads, 0, 1)
	}
}
