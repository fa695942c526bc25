package router

import (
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
	} else if err := c.guardSteps(); err != nil {
		return err
	} else if err := c.guardCalls(); err != nil {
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
	var code catalog.Function // that of a block which only changes the schema may name any table
	if len(c.Creates) > 0 {
		code = c.Code
	}
	if _, err := c.checkCode(code); err != nil {
		return err
	}
	for _, name := range c.Creates {
		if c.before.Listed(c.qualify(c.before, name)) != nil && !c.Renames && (len(c.Reads) > 0 || c.Verb == "SELECT" || c.hasWord("select")) {
			return sqlerr.Refuse("cannot create the listed table "+name.Name+" from a query",
				"its rows would not be placed by their keys", "create the table, and fill it with INSERT … SELECT")
		}
	}
	return nil
}

// guardCalls refuses a constraint or an index by which every shard would write to a sharded table.
func (c *schemaChange) guardCalls() error {
	validates := len(c.Tables) > 0 && (c.hasWord("check") || c.hasWord("index"))
	if !c.proxy.traits.TransactionalDDL || len(c.before.Map.Shards) == 1 || !validates {
		return nil
	}
	return refuseRepeatedWrites(c.before.Locate(c.before.Catalog.FollowCalls(c.calledNames(), nil)))
}

// checkEventTriggers refuses a change after which one would do so, be it of the trigger or of any code that it calls.
func (c *schemaChange) checkEventTriggers(after *shardmap.Schema) error {
	judge := func(schema *shardmap.Schema) error {
		return refuseRepeatedWrites(schema.Locate(schema.Catalog.FollowCalls(schema.Catalog.OnSchemaChange, nil)))
	}
	if len(after.Map.Shards) == 1 || judge(c.before) != nil { // it must be possible to mend one
		return nil
	}
	return judge(after)
}

func refuseRepeatedWrites(code shardmap.Code) error {
	if code.Sharded != nil && len(code.Changes) > 0 {
		return sqlerr.Refuse("cannot have a schema change run code that may write to the sharded table "+code.Sharded.Name.Name,
			"every shard would write the same rows", "have the code write to an unlisted table")
	}
	return nil
}

func (c *schemaChange) guardTable(table *catalog.Table) error {
	placed := c.before.Placement(table)
	misfills := func(code shardmap.Code) bool {
		return code.NeedsOtherShards() || placed != nil && code.Effects&catalog.FirstShard != 0
	}
	if function := c.namedFunction(misfills); c.Unsteady && function != "" && len(c.before.Map.Shards) > 1 {
		if err := c.unlessEmpty(table, sqlerr.Refuse("cannot fill a column of "+table.Name.Name+" from "+function,
			"each shard would use its own sequences and rows", "change the column without it, and then UPDATE it")); err != nil {
			return err
		}
	}
	if placed == nil {
		return c.guardNewName(table)
	}
	if c.Renames && table.Parent.Name == "" {
		return sqlerr.Refuse("cannot rename the listed table "+table.Name.Name, "the config places its rows by that name",
			"create and list a table with the new name, and fill it with INSERT … SELECT")
	}
	if c.NoTransaction && table.Parent.Name != "" && table.Parent != table.Name && table.Name.Name == c.Tables[len(c.Tables)-1].Name && c.hasWord("detach") {
		return c.unlessEmpty(table, refuseMove(table)) // checkMoves would come too late
	}
	for _, column := range c.Alters {
		if _, places := placed.SlotRule(column); places && !c.onlyConverts(column) {
			return c.unlessEmpty(table, refuseKeyChange(table, column))
		}
	}
	if key := table.Column(placed.Key); key != nil && key.Class == catalog.Text && c.hasWord("convert") && c.hasWord("to") {
		return sqlerr.Refuse("cannot convert all columns of "+table.Name.Name, "that would change how its key "+key.Name+" is compared",
			"change the other columns one by one")
	}
	if placed.Placement == shardmap.Reference && (c.Unsteady || !c.canStampAlike(table)) {
		return c.unlessEmpty(table, sqlerr.Refuse("cannot fill a column of the reference table "+table.Name.Name+" with changing values",
			"each shard's copy would get values of its own", "add the column with a constant default or none, and then UPDATE it"))
	}
	return nil
}

// namedFunction is a function in the statement whose code passes a test, or "".
func (c *schemaChange) namedFunction(test func(shardmap.Code) bool) string {
	for _, name := range sqltext.Mentions(c.statement.SQL) {
		if f := c.before.Catalog.Functions[name]; f != nil && test(c.before.Follow(f)) {
			return name
		}
	}
	return ""
}

func usesSession(code shardmap.Code) bool {
	return code.Effects&(catalog.SetsSettings|catalog.Recalls) != 0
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
	return c.unlessNoRow(table, "TRUE", refusal)
}

func (c *schemaChange) unlessNoRow(table *catalog.Table, condition string, refusal error) error {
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
			rows, err = db.Strings(conn, "SELECT 1 FROM "+c.proxy.engine.QuoteTable(table.Name)+" WHERE "+condition+" LIMIT 1")
			return err
		}); err != nil {
			return err
		} else if len(rows) > 0 {
			return refusal
		}
	}
	return nil
}

func (r *commandRun) hasWord(word string) bool {
	lexer := sqltext.NewLexer(r.statement.SQL, r.session.Settings().Mode)
	for {
		token, err := lexer.Next()
		if err != nil || token.Kind == sqltext.End {
			return false
		}
		if token.Kind == sqltext.Word && strings.EqualFold(r.statement.SQL[token.Start:token.End], word) {
			return true
		}
	}
}

func refuseMove(table *catalog.Table) error {
	return sqlerr.Refuse("cannot change where the rows of "+table.Name.Name+" belong",
		"they would stay on the shards that hold them now", "copy them with INSERT … SELECT")
}
