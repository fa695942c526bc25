package advisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/shardmap"
)

// aspect is something that must be alike on all shards: of a listed table or, with no table, of the database.
type aspect struct {
	table catalog.Name
	what  string
}

// property is one shard's value of an aspect.
type property struct {
	value, fix string
	// harmless says that a difference costs only speed.
	harmless bool
}

const (
	existence = "the table"
	ddlFix    = "run the missing DDL straight on the shard that is behind; DDL sent through Riffle reaches every shard"
)

func (c *checker) compareSchemas() {
	lead := c.Lead()
	model := c.properties(lead)
	for shard := lead + 1; shard < len(c.Conns); shard++ {
		if c.Conns[shard] == nil {
			continue
		}
		own := c.properties(shard)
		all := maps.Clone(own)
		maps.Copy(all, model)
		for _, a := range slices.SortedFunc(maps.Keys(all), compareAspects) {
			exists := aspect{a.table, existence}
			if own[a].value == model[a].value || a != exists && own[exists].value != model[exists].value {
				continue
			}
			subject := a.what
			if a == exists {
				subject += " " + a.table.String()
			} else if a.table.Name != "" {
				subject = "in " + a.table.String() + ", " + subject
			}
			c.findings = append(c.findings, Finding{
				Warning: all[a].harmless, Fix: cmp.Or(all[a].fix, ddlFix),
				Problem: fmt.Sprintf("%s differs: it is %s on shard %s, but %s on shard %s",
					subject, cmp.Or(own[a].value, "missing"), c.name(shard), cmp.Or(model[a].value, "missing"), c.name(lead)),
			})
		}
	}
}

func compareAspects(a, b aspect) int {
	return cmp.Or(cmp.Compare(a.table.String(), b.table.String()), cmp.Compare(a.what, b.what))
}

// properties leaves out the unlisted tables, which only the first shard needs.
func (c *checker) properties(shard int) map[aspect]property {
	found, schema := map[aspect]property{}, shardmap.NewSchema(c.cfg.Map, c.Catalogs[shard])
	for name, t := range schema.Catalog.Tables {
		if schema.Placement(t) == nil {
			continue
		}
		found[aspect{name, existence}] = property{value: "present"}
		for i, column := range t.Columns {
			found[aspect{name, fmt.Sprint("column ", i+1)}] = property{value: describeColumn(column)}
		}
		for _, index := range t.Indexes {
			kind := "the index"
			if index.Unique {
				kind = "the unique index"
			}
			found[aspect{name, fmt.Sprintf("%s on (%s)", kind, strings.Join(index.Columns, ", "))}] = property{value: "present", harmless: !index.Unique}
		}
		for _, key := range t.ForeignKeys {
			found[aspect{name, fmt.Sprintf("the foreign key from (%s) to %s", strings.Join(key.Columns, ", "), key.Table)}] = property{value: "present"}
		}
		if t.Triggers != nil {
			found[aspect{name, "a trigger"}] = property{value: "present"}
		}
		if t.RowSecurity {
			found[aspect{name, "row security"}] = property{value: "on"}
		}
	}
	rows, err := c.engine.Properties(c.Conns[shard])
	c.report(err)
	for _, row := range rows {
		if name := (catalog.Name{Schema: row[0], Name: row[1]}); name.Name == "" {
			found[aspect{what: row[2]}] = property{value: row[3], fix: row[4]}
		} else if schema.Exists(name) {
			found[aspect{schema.Listed(name).Name, row[2]}] = property{value: row[3], fix: row[4]}
		}
	}
	return found
}

func describeColumn(column catalog.Column) string {
	text := column.Name + " " + column.Type
	if column.NotNull {
		text += " NOT NULL"
	}
	if column.Auto || column.Computed {
		text += ", generated"
	}
	return text
}
