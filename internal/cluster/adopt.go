package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/shardmap"
)

// adopt checks that a shard's rows lie where m would look for them. With a former map it checks only the tables
// whose placement differs. It returns the sums of the reference tables that it checked.
func (c *Cluster) adopt(s *shard, conn db.Conn, m, former *shardmap.Map) (copySums, error) {
	cat, err := c.readCatalog(conn)
	if err != nil {
		return nil, err
	}
	schema, before := shardmap.NewSchema(m, cat), shardmap.NewSchema(cmp.Or(former, &shardmap.Map{}), cat)
	conn.SetDeadline(time.Time{}) // large tables take their time
	sums := copySums{}
	for _, t := range cat.StoredTables() {
		was, is := before.Placement(t), schema.Placement(t)
		if former != nil && describePlacement(was) == describePlacement(is) {
			continue
		}
		if err = c.checkTable(s, conn, schema, t, was); err == nil && is != nil && is.Placement == shardmap.Reference {
			sums[t.Name], err = c.sumCopy(conn, t, c.keysQuery(t))
		}
		if err != nil {
			return nil, err
		}
	}
	return sums, schema.Check()
}

// checkTable checks that a shard's rows of one table lie where the schema would look for them. was is its former entry.
func (c *Cluster) checkTable(s *shard, conn db.Conn, schema *shardmap.Schema, t *catalog.Table, was *shardmap.Table) error {
	switch is := schema.Placement(t); {
	case was != nil && is != nil && (was.Placement != is.Placement || was.Key != is.Key):
		return c.requireEmpty(conn, t, fmt.Sprintf("they are placed %s, and cannot be moved to be placed %s; restore the table's entry in `tables`",
			describePlacement(was), describePlacement(is)))
	case is == nil && s.index > 0 && (was != nil || schema.IsApplications(t.Name.Schema)):
		return c.requireEmpty(conn, t, "the table is not listed, so only the first shard's rows would be seen; "+
			"list it in `tables` with its `key` or as `reference: true`, or empty it here")
	case is != nil && is.Placement != shardmap.Reference:
		return c.checkPlacement(s, conn, schema.Map, t, is)
	}
	return nil
}

func describePlacement(t *shardmap.Table) string {
	switch {
	case t == nil:
		return "on the first shard"
	case t.Placement == shardmap.Reference:
		return "on every shard"
	case t.ID != "":
		return fmt.Sprintf("by the %s of %s, with the slot in %s too", t.Placement, t.Key, t.ID)
	}
	return fmt.Sprintf("by the %s of %s", t.Placement, t.Key)
}

func (c *Cluster) requireEmpty(conn db.Conn, t *catalog.Table, otherwise string) error {
	if worth, err := c.WorthReading(conn, t); !worth {
		return err
	}
	rows, err := db.Strings(conn, "SELECT 1 FROM "+c.engine.QuoteTable(t.Name)+" LIMIT 1")
	if len(rows) > 0 {
		return fmt.Errorf("it has rows of %s, but %s", t.Name, otherwise)
	}
	return err
}

// checkPlacement fails at the first row whose key or id belongs to another shard, or whose two slots differ.
func (c *Cluster) checkPlacement(s *shard, conn db.Conn, m *shardmap.Map, t *catalog.Table, placed *shardmap.Table) error {
	names := []string{placed.Key, cmp.Or(placed.ID, placed.Key)}
	columns := []*catalog.Column{t.Column(names[0]), t.Column(names[1])}
	var rules [2]shardmap.Placement
	for i, name := range names {
		rules[i], _ = placed.SlotRule(name)
		if columns[i] == nil || rules[i] == shardmap.Bits && columns[i].Max < m.Layout.MaxID() {
			return nil // Schema.Check says what is wrong with the column
		}
	}
	if worth, err := c.WorthReading(conn, t); !worth {
		return err
	}
	key, id := c.engine.QuoteColumn(names[0]), c.engine.QuoteColumn(names[1])
	query := fmt.Sprintf("SELECT %s, %s FROM %s", key, id, c.engine.QuoteTable(t.Name))
	if placed.Placement == shardmap.Bits {
		query += " WHERE " + suspects(m.Layout, s.Slots, key, id) + " OR " + key + " IS NULL"
	}
	_, err := db.Each(conn.Start(&db.Query{SQL: query}), func(row db.Row) error {
		keySlot := -1
		for i, cell := range row {
			slot, ok := m.KeySlot(rules[i], columns[i], db.Scalar{Kind: db.Text, Bytes: cell})
			switch {
			case cell == nil && i == 0 && s.index > 0: // rows with equal keys must lie together, as a group or a DISTINCT has them
				return fmt.Errorf("it has a row of %s whose %s is NULL, which only the first shard may have; give such rows a key, or move them there", t.Name, names[0])
			case !ok || cell == nil:
			case i == 1 && keySlot >= 0 && slot != keySlot:
				return fmt.Errorf("a row of %s has its %s in slot %d but its %s in slot %d; remove `id:` from the table's entry, or renumber the rows",
					t.Name, names[0], keySlot, names[1], slot)
			case m.ShardOf(slot) != s.index:
				return fmt.Errorf("it has a row of %s whose %s belongs to slot %d, on shard %s; check the shards' order and the table's entry, "+
					"or load the rows through Riffle, which places them", t.Name, names[i], slot, m.Shards[m.ShardOf(slot)].Name)
			default:
				keySlot = slot
			}
		}
		return nil
	})
	return err
}

// suspects is a condition that holds for at least the misplaced rows, so that the others need not be fetched.
func suspects(layout shardmap.Layout, own shardmap.Slots, key, id string) string {
	field, _ := layout.Field(shardmap.SlotField)
	slotOf := func(column string) string {
		if layout.SlotLeads() {
			return fmt.Sprintf("(%s >> %d)", column, field.Shift)
		}
		return fmt.Sprintf("((%s >> %d) & %d)", column, field.Shift, field.Max())
	}
	outside := func(column string) string {
		var ranges []string
		for _, r := range own {
			if layout.SlotLeads() { // in this form an index answers
				ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", column, int64(r.First)<<field.Shift, int64(r.Last+1)<<field.Shift-1))
			} else {
				ranges = append(ranges, fmt.Sprintf("%s BETWEEN %d AND %d", slotOf(column), r.First, r.Last))
			}
		}
		return "NOT (" + strings.Join(ranges, " OR ") + ")"
	}
	if id == key {
		return outside(key)
	}
	return fmt.Sprintf("%s OR %s OR %s <> %s", outside(key), outside(id), slotOf(key), slotOf(id))
}
