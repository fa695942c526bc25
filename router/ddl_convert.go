package router

import (
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

func refuseKeyChange(table *catalog.Table, column string) error {
	return sqlerr.Refuse("cannot drop, rename or retype "+table.Name.Name+"."+column, "its values say on which shard each row lies",
		"keep its type or widen it; or create and list a table with the new column, and fill it with INSERT … SELECT")
}

// onlyConverts reports whether the statement declares the column anew, and does nothing else to it.
func (c *schemaChange) onlyConverts(column string) bool {
	at := slices.Index(c.Alters, column)
	return slices.Contains(c.Converts, column) && !slices.Contains(c.Alters[at+1:], column)
}

// checkConversions lets a column that places rows be declared anew if every value stays as it is.
// Migrations do that to widen it, and on MySQL to change anything else about it.
func (c *schemaChange) checkConversions(after *shardmap.Schema) error {
	for _, name := range c.Converts {
		table := c.findTable(c.before, c.Tables[0])
		if table == nil || c.before.Placement(table) == nil || after.Catalog.Tables[table.Name] == nil {
			continue
		}
		old, declared := table.Column(name), after.Catalog.Tables[table.Name].Column(name)
		if _, places := c.before.Placement(table).SlotRule(name); !places || old == nil || declared == nil {
			continue
		}
		if changed := changedValues(c.proxy.engine.QuoteColumn(name), old, declared); changed != "" {
			if err := c.unlessNoRow(table, changed, refuseKeyChange(table, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// changedValues is a condition for the rows whose value a conversion may change, or "" if there can be none.
// Without strict mode, MySQL changes what does not fit.
func changedValues(column string, old, declared *catalog.Column) string {
	kind := func(c *catalog.Column) string { name, _, _ := strings.Cut(c.Type, "("); return name }
	holdsText := kind(old) == kind(declared) && (declared.Length == 0 || old.Length > 0 && declared.Length >= old.Length) ||
		kind(old) == "character varying" && kind(declared) == "text"
	if old.Class != declared.Class || declared.Max < old.Max || old.Class == catalog.Text && !holdsText {
		return "TRUE"
	}
	var conditions []string
	if declared.NotNull && !old.NotNull {
		conditions = append(conditions, column+" IS NULL")
	}
	if declared.Auto && !old.Auto {
		conditions = append(conditions, column+" = 0")
	}
	if wasUnsigned := strings.Contains(old.Type, "unsigned"); wasUnsigned != strings.Contains(declared.Type, "unsigned") {
		conditions = append(conditions, column+" NOT BETWEEN 0 AND 9223372036854775807")
	}
	return strings.Join(conditions, " OR ")
}
