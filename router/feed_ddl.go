package router

import (
	"context"
	"errors"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/feed"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// fedNames says which of a statement's names are those of fed tables, or of their partitions.
type fedNames struct {
	*commandRun
	schema *shardmap.Schema
	tables []db.FedTable
}

func (r *commandRun) fedNames(schema *shardmap.Schema) (fedNames, error) {
	tables, err := r.proxy.feed.Tables()
	return fedNames{r, schema, tables}, err
}

func (f fedNames) has(name catalog.Name) bool {
	var parent catalog.Name
	if table := f.findTable(f.schema, name); table != nil {
		name, parent = table.Name, table.Parent
	}
	name = f.qualify(f.schema, name)
	return slices.ContainsFunc(f.tables, func(fed db.FedTable) bool { return fed.Name == name || fed.Name == parent })
}

// guardFeedTruncate refuses TRUNCATE, which fires no trigger for its rows.
func (r *commandRun) guardFeedTruncate(schema *shardmap.Schema) error {
	if r.statement.Verb != "truncate" {
		return nil
	}
	fed, err := r.fedNames(schema)
	if i := slices.IndexFunc(r.Tables, fed.has); i >= 0 {
		return sqlerr.Refuse("cannot truncate "+r.Tables[i].Name, "the feed would not list its rows as deleted", "use DELETE")
	}
	return err
}

// withoutOwnObjects keeps the feed's triggers out of a listing, and so out of dumps.
func (r *commandRun) withoutOwnObjects(rows db.Rows, err error) (db.Rows, error) {
	if err != nil {
		return nil, err
	}
	return hideNames(rows, func(name string) bool { return strings.HasPrefix(name, r.HiddenPrefix) })
}

const orRemove = ", or first name the table in `feed.remove`"

// guardFeed refuses a change of the schema by which a fed table's rows would come or go unrecorded.
func (c *schemaChange) guardFeed() error {
	fed, err := c.fedNames(c.before)
	if err != nil || len(fed.tables) == 0 {
		return err
	}
	if err := c.txn.Cancellably(c.proxy.feed.Audit); err != nil {
		return err
	}
	words := c.keywords()
	if len(words) > 1 && words[0] == "drop" && words[1] == "trigger" && strings.Contains(strings.ToLower(c.statement.SQL), "riffle_feed") {
		return sqlerr.Refuse("cannot drop a trigger of the feed", "its table's changes would be missed", "name the table in `feed.remove`")
	}
	if len(words) > 1 && words[0] == "drop" && words[1] == "schema" && slices.Contains(words, "cascade") {
		return c.guardFedSchemas(fed, words[2:])
	}
	named := slices.Concat(c.Tables, c.Creates)
	first := slices.IndexFunc(named, fed.has)
	if first < 0 {
		return nil
	}
	cause, hint, ifRows := c.proxy.engine.EscapesFeed(words)
	switch {
	case cause != "":
	case c.Drops:
		cause, hint, ifRows = "the feed would not list its rows as deleted", "DELETE them first"+orRemove, true
		named = slices.DeleteFunc(named, func(name catalog.Name) bool { return !fed.has(name) })
	case c.Renames && slices.ContainsFunc(named, func(name catalog.Name) bool { return fed.has(name) && !c.isPartition(name) }):
		cause, hint, ifRows = "the feed follows a table by its name", "copy the rows with INSERT … SELECT"+orRemove, true
	case slices.ContainsFunc(c.Creates, fed.has) && slices.Contains(words, "select"):
		cause, hint = "the feed would not list its first rows", "create the table, and fill it with INSERT … SELECT"
	default:
		return nil
	}
	refusal := sqlerr.Refuse("cannot make this change to a table of the feed", cause, hint)
	if !ifRows {
		return refusal
	}
	for _, name := range named {
		// Where a part joins or leaves a table, the rows of its other parts do not matter.
		if table := c.findTable(c.before, name); table != nil && (c.Drops || len(named) == 1 || !c.before.Catalog.HasParts(table)) {
			if err := c.unlessEmpty(table, refusal); err != nil {
				return err
			}
			c.emptied, c.ifFilled = append(c.emptied, table.Name), refusal
		}
	}
	return nil
}

// guardFedSchemas lets schemas be dropped whose fed tables are empty.
func (c *schemaChange) guardFedSchemas(fed fedNames, words []string) error {
	for name, table := range c.before.Catalog.Tables {
		isItsSchema := func(word string) bool { return strings.EqualFold(strings.Trim(word, `"`), name.Schema) }
		if slices.ContainsFunc(words, isItsSchema) && fed.has(name) {
			c.ifFilled = sqlerr.Refuse("cannot drop the schema of "+name.Name, "the feed would not list its rows as deleted", "DELETE them first"+orRemove)
			if err := c.unlessEmpty(table, c.ifFilled); err != nil {
				return err
			}
			c.emptied = append(c.emptied, name)
		}
	}
	return nil
}

// holdEmptied looks again, in the change's own transaction and under a lock, at the tables that guardFeed found empty.
func (c *schemaChange) holdEmptied() error {
	for _, name := range c.emptied {
		table, conns := c.before.Catalog.Tables[name], c.conns
		if c.before.Placement(table) == nil {
			conns = conns[:1]
		}
		for _, conn := range conns {
			if empty, err := c.proxy.engine.HoldEmpty(conn, table); err != nil {
				return err
			} else if !empty {
				return c.ifFilled
			}
		}
	}
	return nil
}

// bracingFeed runs a change that commits on each shard by itself. apply calls done after each.
func (c *schemaChange) bracingFeed(apply func(done func(shard int)) (*db.Static, error)) (reply *db.Static, err error) {
	fed, err := c.fedNames(c.before)
	if err != nil {
		return nil, err
	}
	change := db.FedChange{Empty: c.emptied}
	repartitions := slices.ContainsFunc(c.keywords(), func(word string) bool { return strings.HasPrefix(word, "partition") })
	if len(c.Tables) > 0 && len(c.Creates) == 0 && fed.has(c.Tables[0]) && (len(c.Alters)+len(c.Brings) > 0 || repartitions) {
		if table := c.findTable(c.before, c.Tables[0]); table != nil {
			change.Alters, change.Replaces, change.Brings = table.Name, c.Alters, c.Brings
		}
	}
	if change.Empty == nil && change.Alters.Name == "" {
		return apply(func(int) {})
	}
	if err = c.proxy.feed.Braced(c.use.Cancelled(), change, func(done func(int)) error {
		reply, err = apply(done)
		return err
	}); errors.Is(err, feed.ErrNotEmpty) {
		return nil, c.ifFilled
	}
	return reply, err
}

// checkFedRemain catches a fed table that goes without the statement's saying so: with its owner or type,
// by a block, or when its schema is renamed.
func (c *schemaChange) checkFedRemain(after *shardmap.Schema) error {
	fed, err := c.fedNames(c.before)
	if err != nil || len(fed.tables) == 0 || c.Renames {
		return err
	}
	for name, table := range c.before.Catalog.Tables {
		if after.Catalog.Tables[name] == nil && fed.has(name) && !slices.Contains(c.emptied, name) && !slices.Contains(c.emptied, table.Parent) {
			return sqlerr.Refuse("cannot make a change that takes "+name.Name+" away", "the feed would not list its rows as deleted",
				"first DELETE them and drop the table by its name"+orRemove)
		}
	}
	return nil
}

func (c *schemaChange) isPartition(name catalog.Name) bool {
	table := c.findTable(c.before, name)
	return table != nil && table.Parent.Name != ""
}

// keywords are the statement's tokens in lower case, as the server reads them. Strings have lost their quotes.
func (c *schemaChange) keywords() (words []string) {
	shape := string(c.statement.Shape)
	tokens, _ := sqltext.Tokens(shape, c.session.Settings().Mode) // it has been scanned before
	for _, token := range tokens {
		if token.Kind != sqltext.End {
			words = append(words, strings.ToLower(strings.Trim(shape[token.Start:token.End], "'")))
		}
	}
	return words
}

// reattachFeedInTransaction gives new tables and partitions their triggers before the transaction can write to them.
func (c *schemaChange) reattachFeedInTransaction() error {
	tables, err := c.proxy.feed.Tables()
	for i := 0; err == nil && len(tables) > 0 && i < len(c.conns); i++ {
		c.use.Mute(c.conns[i])
		_, err = db.Exec(c.conns[i], c.proxy.engine.ReattachFeed(c.statement.Verb == "do"))
	}
	return err
}

// reattachFeed fits the triggers to a change that has committed, before its client hears of it.
func (c *schemaChange) reattachFeed() error {
	fed, err := c.fedNames(c.before)
	if err != nil || !slices.ContainsFunc(slices.Concat(c.Tables, c.Creates), fed.has) {
		return err
	}
	if err := c.proxy.feed.Attach(context.Background()); err != nil {
		return sqlerr.New(sqlerr.From(err).SQLState, "the change was made, but the feed's triggers do not follow it yet").
			Because(sqlerr.From(err).Message).WithHint("Riffle keeps trying; do not run the change again")
	}
	return nil
}
