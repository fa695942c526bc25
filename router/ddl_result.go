package router

import (
	"cmp"
	"maps"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// checkResult returns a problem that the change brings. Those that were there before must not stop their mending.
func (c *schemaChange) checkResult(after *shardmap.Schema) error {
	known := c.before.Problems()
	for _, problem := range after.Problems() {
		if !slices.ContainsFunc(known, func(old *sqlerr.Error) bool { return old.Message == problem.Message }) {
			return problem
		}
	}
	for _, step := range append(c.steps, c) {
		if err := step.checkConversions(after); err != nil {
			return err
		}
	}
	if err := c.checkEventTriggers(after); err != nil {
		return err
	}
	return c.checkGenerated(after)
}

// checkMoves catches what a statement does not say outright: a table that joins or leaves a listed one as its
// partition, and a listed table that is renamed by a block or together with its schema.
func (c *schemaChange) checkMoves(after *shardmap.Schema) error {
	var gone, come []*catalog.Table
	for name, old := range c.before.Catalog.Tables {
		if table := after.Catalog.Tables[name]; table == nil {
			gone = append(gone, old)
		} else if (c.before.Placement(old) == nil) != (after.Placement(table) == nil) {
			if err := c.unlessEmpty(old, refuseMove(old)); err != nil {
				return err
			}
		}
	}
	for name, table := range after.Catalog.Tables {
		if c.before.Catalog.Tables[name] == nil {
			come = append(come, table)
		}
	}
	for _, old := range gone {
		for _, table := range come {
			if !c.Renames && (c.before.Placement(old) != nil || after.Placement(table) != nil) && len(old.Columns) == len(table.Columns) {
				return refuseMove(old)
			}
		}
	}
	return nil
}

// checkForeseen is checkResult for a change that cannot be rolled back.
func (c *schemaChange) checkForeseen() (err error) {
	storage := ""
	for i := 0; c.listed && c.DefaultStorage && storage == "" && i < len(c.conns); i++ {
		if storage, err = c.proxy.engine.DefaultStorage(c.conns[i]); err != nil {
			return err
		}
	}
	if name := c.namedFunction(usesSession); name != "" && c.NoTransaction && c.hasWord("index") {
		return sqlerr.Refuse("cannot index the result of "+name, "it may change a setting or call currval or lastval", "index a function that does neither")
	}
	return c.checkResult(c.foresee(storage))
}

// foresee returns the schema as the statement says that it will be.
func (c *schemaChange) foresee(defaultStorage string) *shardmap.Schema {
	cat := *c.before.Catalog
	cat.Tables = maps.Clone(cat.Tables)
	defines := c.Defines
	if model := cat.Find(c.Like, c.session.Settings().SearchPath); model != nil {
		defines = []catalog.Table{{Name: c.Creates[0], Columns: model.Columns, Indexes: model.Indexes, ForeignStorage: model.ForeignStorage}}
	}
	for _, defined := range defines {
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
		table.ForeignStorage = cmp.Or(defined.ForeignStorage, table.ForeignStorage, defaultStorage)
		for _, key := range defined.ForeignKeys {
			if key.Table.Schema == "" {
				key.Table.Schema = table.Name.Schema
			}
			table.ForeignKeys = append(slices.Clip(table.ForeignKeys), key)
		}
		cat.Tables[table.Name] = &table
	}
	for i, name := range c.Tables {
		old := cat.Find(name, c.session.Settings().SearchPath)
		if old == nil {
			continue
		}
		table := *old
		if len(c.Defines) == 0 {
			table.Columns = slices.DeleteFunc(slices.Clone(old.Columns), func(column catalog.Column) bool { return slices.Contains(c.Alters, column.Name) })
		}
		table.Indexes = slices.DeleteFunc(slices.Clone(table.Indexes), func(index catalog.Index) bool {
			return len(index.Columns) == 1 && slices.Contains(c.Alters, index.Columns[0]) && table.Column(index.Columns[0]) == nil
		})
		if c.Renames && i < len(c.Creates) {
			delete(cat.Tables, old.Name)
			table.Name = c.qualify(c.before, c.Creates[i])
		}
		cat.Tables[table.Name] = &table
	}
	return c.before.With(&cat)
}

// checkCopies compares the columns of reference tables that a change may have filled, before it commits.
func (c *schemaChange) checkCopies(after *shardmap.Schema) error {
	words := sqltext.Mentions(c.statement.SQL)
	if len(c.conns) == 1 || !slices.Contains(words, "add") && !slices.Contains(words, "type") && !slices.Contains(words, "expression") {
		return nil
	}
	for _, table := range after.Catalog.StoredTables() {
		old, placed := c.before.Catalog.Tables[table.Name], after.Placement(table)
		if old == nil || placed == nil || placed.Placement != shardmap.Reference {
			continue
		}
		filled := slices.DeleteFunc(slices.Clone(table.Columns), func(column catalog.Column) bool {
			was := old.Column(column.Name)
			named := slices.Contains(words, table.Name.Name) && slices.Contains(words, column.Name)
			remade := named && (column.Computed || slices.Contains(words, "using") || slices.Contains(words, "drop"))
			return was != nil && was.Type == column.Type && !remade
		})
		if len(filled) > 0 {
			if err := c.compareCopies(c.conns, table.Name, filled, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
