package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/shardmap"
)

// A column that is added to a reference table and filled from the clock gets one time in all copies.

// canStampAlike is false where the first shard's time may be hidden, where the column replaces one of its name,
// or where it may be left from an earlier try that reached only some shards.
func (c *schemaChange) canStampAlike(table *catalog.Table) bool {
	return !slices.ContainsFunc(c.Stamps, func(name string) bool {
		return table.RowSecurity || table.Column(name) != nil && (!c.proxy.traits.TransactionalDDL || slices.Contains(c.Alters, name))
	})
}

func (c *schemaChange) altersCopies() bool {
	return c.statement.Verb == "alter" && slices.ContainsFunc(c.Tables, func(name catalog.Name) bool {
		placed := c.placementOf(c.before, name)
		return placed != nil && placed.Placement == shardmap.Reference
	})
}

// restamp follows a change that all shards have made inside the transaction.
func (c *schemaChange) restamp(after *shardmap.Schema) error {
	stamps := slices.Clone(c.Stamps)
	for _, step := range c.steps {
		stamps = append(stamps, step.Stamps...)
	}
	for _, name := range stamps {
		for _, table := range after.Catalog.StoredTables() {
			old, placed := c.before.Catalog.Tables[table.Name], after.Placement(table)
			if old == nil || old.Column(name) != nil || table.Column(name) == nil || table.Parent.Name != "" || placed == nil || placed.Placement != shardmap.Reference {
				continue
			}
			if err := c.proxy.engine.Restamp(c.conns, table.Name, table.Column(name)); err != nil {
				return err
			}
		}
	}
	return nil
}
