package router

import (
	"maps"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/shardmap"
)

// guard refuses, before any shard runs it, a change that would leave rows where Riffle does not look for them.
func (c *schemaChange) guard() error {
	if err := c.guardFilling(); err != nil {
		return err
	}
	for _, name := range c.Tables {
		table := c.findTable(c.before, name)
		if table == nil || table.Name.Name != name.Name {
			continue
		}
		if err := c.guardTable(table); err != nil {
			return err
		}
	}
	return nil
}

// guardFilling refuses a statement that would fill a table with one shard's rows, or with the same rows on each.
func (c *schemaChange) guardFilling() error {
	if len(c.Reads) > 0 {
		if _, err := c.checkCode(); err != nil {
			return err
		}
	}
	for _, name := range c.Creates {
		if c.before.Listed(c.qualify(c.before, name)) != nil && !c.Renames && (len(c.Reads) > 0 || c.hasWord("select")) {
			return sqlerr.Refuse("cannot create the listed table "+name.Name+" from a query",
				"its rows would not be placed by their keys", "create the table, and fill it with INSERT … SELECT")
		}
	}
	return nil
}

func (c *schemaChange) guardTable(table *catalog.Table) error {
	placed := c.before.Placement(table)
	if table.Materialized && !c.Drops && c.statement.Verb == "refresh" {
		if found := followCode(c.before, catalog.Function{Mentions: sqltext.Mentions(table.View)}); found.sharded != nil {
			return sqlerr.Refuse("cannot refresh a materialized view of the sharded table "+found.sharded.Name.Name,
				"it would get one shard's rows only", "use a plain view, or a table filled with INSERT … SELECT")
		}
	}
	if placed == nil {
		return c.guardNewName(table)
	}
	if c.Renames && table.Parent.Name == "" {
		return sqlerr.Refuse("cannot rename the listed table "+table.Name.Name, "the config places its rows by that name",
			"create and list a table with the new name, and fill it with INSERT … SELECT")
	}
	for _, column := range c.Alters {
		if _, places := placed.SlotRule(column); places {
			return c.unlessEmpty(table, sqlerr.Refuse("cannot drop, rename or retype "+table.Name.Name+"."+column,
				"its values say on which shard each row lies", "create and list a table with the new column, and fill it with INSERT … SELECT"))
		}
	}
	if c.Unsteady && placed.Placement == shardmap.Reference {
		return c.unlessEmpty(table, sqlerr.Refuse("cannot fill a column of the reference table "+table.Name.Name+" with changing values",
			"each shard's copy would get values of its own", "add the column with a constant default or none, and then UPDATE it"))
	}
	return nil
}

// guardNewName refuses to give an unlisted table, whose rows lie on the first shard, the name of a listed one.
func (c *schemaChange) guardNewName(table *catalog.Table) error {
	if !c.Renames {
		return nil
	}
	for _, word := range sqltext.Mentions(c.statement.SQL) {
		for _, name := range []catalog.Name{{Schema: table.Name.Schema, Name: word}, {Schema: word, Name: table.Name.Name}} {
			if c.before.Listed(name) != nil && c.before.Catalog.Tables[name] == nil {
				return c.unlessEmpty(table, sqlerr.Refuse("cannot rename "+table.Name.Name+" to the listed table "+name.Name,
					"its rows all lie on the first shard", "create "+name.Name+", and fill it with INSERT … SELECT"))
			}
		}
	}
	return nil
}

// unlessEmpty returns the refusal if the table has a row on any shard. Migrations reshape tables before they fill them.
func (c *schemaChange) unlessEmpty(table *catalog.Table, refusal error) error {
	if table.RowSecurity {
		return refusal // its rows may be hidden
	}
	shards := c.allShards()
	if c.before.Placement(table) == nil {
		shards = shards[:1]
	}
	for _, shard := range shards {
		var rows [][]string
		if err := c.onShard(shard, txn.SessionState, func(conn db.Conn) (err error) {
			rows, err = db.Strings(conn, "SELECT 1 FROM "+c.proxy.engine.QuoteTable(table.Name)+" LIMIT 1")
			return err
		}); err != nil {
			return err
		} else if len(rows) > 0 {
			return refusal
		}
	}
	return nil
}

func (c *schemaChange) hasWord(word string) bool {
	lexer := sqltext.NewLexer(c.statement.SQL, c.session.Settings().Mode)
	for {
		token, err := lexer.Next()
		if err != nil || token.Kind == sqltext.End {
			return false
		}
		if token.Kind == sqltext.Word && strings.EqualFold(c.statement.SQL[token.Start:token.End], word) {
			return true
		}
	}
}

// checkResult returns a problem that the change brings. Those that were there before must not stop their mending.
func (c *schemaChange) checkResult(after *shardmap.Schema) error {
	known := c.before.Problems()
	for _, problem := range after.Problems() {
		if !slices.ContainsFunc(known, func(old *sqlerr.Error) bool { return old.Message == problem.Message }) {
			return problem
		}
	}
	return nil
}

// foresee returns the schema as the statement says that it will be, for a change that cannot be rolled back.
func (c *schemaChange) foresee() *shardmap.Schema {
	cat := *c.before.Catalog
	cat.Tables = maps.Clone(cat.Tables)
	for _, defined := range c.Defines {
		table := catalog.Table{Name: c.qualify(c.before, defined.Name)}
		if old := cat.Find(defined.Name, c.session.Settings().SearchPath); old != nil {
			if slices.Contains(c.Creates, defined.Name) && !c.hasWord("replace") {
				continue // it will fail, or do nothing
			} else if !slices.Contains(c.Creates, defined.Name) {
				table = *old
			}
		}
		table.Columns = append(slices.DeleteFunc(slices.Clone(table.Columns), func(old catalog.Column) bool {
			return defined.Column(old.Name) != nil || slices.Contains(c.Alters, old.Name)
		}), defined.Columns...)
		table.Indexes = slices.Concat(table.Indexes, defined.Indexes)
		for _, key := range defined.ForeignKeys {
			if key.Table.Schema == "" {
				key.Table.Schema = table.Name.Schema
			}
			table.ForeignKeys = append(slices.Clip(table.ForeignKeys), key)
		}
		cat.Tables[table.Name] = &table
	}
	if len(c.Defines) == 0 && !c.Renames {
		for _, name := range c.Tables {
			if old := cat.Find(name, c.session.Settings().SearchPath); old != nil && len(c.Alters) > 0 {
				table := *old
				table.Columns = slices.DeleteFunc(slices.Clone(old.Columns), func(column catalog.Column) bool { return slices.Contains(c.Alters, column.Name) })
				cat.Tables[table.Name] = &table
			}
		}
	}
	return c.before.With(&cat)
}
