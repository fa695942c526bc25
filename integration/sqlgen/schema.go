package sqlgen

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"riffle/integration/testbed"
)

// Schema is a drawn database, and its arrangement on shards.
type Schema struct {
	Slots  []string // of each shard
	Tables string   // the config's section
	Create []string
	Load   []string
}

func (s Schema) String() string {
	return fmt.Sprintf("slots: %s\n%s%s;", strings.Join(s.Slots, " | "), s.Tables, strings.Join(s.Create, ";\n"))
}

type placement uint8

const (
	unlisted placement = iota
	reference
	byBits
	byHash
)

// A table's columns begin with id and k, which no statement changes.
type table struct {
	relation
	placement placement
	key       string // the column that places a row
	slotInID  bool   // id carries the slot of k
	keyless   bool   // its rows differ, but no constraint says so
	indexes   [][]string
	rows      [][]string
	made      int // how many rows have been drawn
}

func (t *table) sharded() bool { return t.placement >= byBits }

const (
	slotCount = 1024
	// largeRows is past the offset at which Riffle skips rows on the shards, and past what it gathers in a statement's text.
	largeRows = 4000
)

// NewSchema draws a schema for at most so many shards, and returns the generator of statements over it.
func NewSchema(bed *testbed.Bed, mostShards int, seed uint64) (*Generator, Schema) {
	g := seeded(bed.Engine, seed)
	g.dialect = bed.Dialect
	s := Schema{Slots: g.splitSlots(min(mostShards, pick(g, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8))), Tables: "tables:\n"}
	if g.postgres() {
		s.Create = slices.Clone(postgresTypes)
	}
	// Few domains, so that tables have columns to be joined by.
	domains := append(some(g, g.columnDomains(), 6), pick(g, g.columnDomains()...), g.integers())
	ids, hashed := g.ids(), g.hashable()
	for i, p := range []placement{byBits, byBits, byHash, pick(g, byBits, byHash), reference, unlisted} {
		t := g.newTable(fmt.Sprint("t", i), p, ids, hashed, domains)
		g.fill(t, pick(g, 0, 1, 6, 12, 12, 20, 20, 20, 30, 30, 30, 40))
		g.tables = append(g.tables, t)
	}
	all := slices.Clone(g.tables)
	if g.oneIn(2) {
		g.large = g.newTable("large", pick(g, byBits, byHash), ids, hashed, domains)
		g.fill(g.large, largeRows)
		all = append(all, g.large)
	}
	for _, t := range all {
		s.Tables += t.config()
		s.Create = append(append(s.Create, t.create()), g.indexes(t)...)
		s.Load = append(s.Load, t.load()...)
	}
	for i := range 3 {
		view := g.selection(i / 2)
		name := fmt.Sprint("view", i)
		s.Create = append(s.Create, "CREATE "+g.storedView()+"VIEW "+name+" AS "+testbed.Inline(view.sql))
		g.views = append(g.views, view.named(name))
	}
	return g, s
}

// splitSlots deals stretches of slots to the shards, and chooses the slots that get rows.
func (g *Generator) splitSlots(shards int) []string {
	starts := append(g.Perm(slotCount - 1)[:shards*pick(g, 1, 1, 2)-1], -1, slotCount-1)
	slices.Sort(starts)
	owned, owners := make([][]string, shards), g.Perm(shards)
	empty, crowded := g.IntN(3*shards), g.IntN(3*shards)
	for i := range len(starts) - 1 {
		first, last, shard := starts[i]+1, starts[i+1], owners[i%shards]
		owned[shard] = append(owned[shard], fmt.Sprint(first, "-", last))
		slots := []int{first, last, first + g.IntN(last-first+1)}
		if shard == crowded {
			slots = slices.Repeat(slots, 8*shards)
		}
		if shard != empty || shards == 1 {
			g.slots = append(g.slots, slots...)
		}
	}
	return each(owned, func(ranges []string) string { return strings.Join(ranges, ",") })
}

func idText(slot, n int) string { return strconv.FormatInt(testbed.ID(slot, n), 10) }

func (g *Generator) ids() *domain {
	d := &domain{kind: id, family: "id", declared: "bigint"}
	for n := range pick(g, 4, 12, 12, 24) {
		d.literals = append(d.literals, idText(pick(g, g.slots...), n+1))
	}
	return d
}

func (g *Generator) newTable(name string, p placement, ids, hashed *domain, domains []*domain) *table {
	t := &table{relation: relation{name: name, unique: []string{"id"}}, placement: p, keyless: g.oneIn(10) && p != reference}
	identity, k := newDomain(integer, "integer", pick(g, "int", "bigint"), smallNumbers), pick(g, ids, hashed, hashed)
	switch {
	case !t.sharded():
	case g.oneIn(3):
		if t.key = "id"; p == byBits {
			identity, k = ids, pick(g, ids, ids, hashed)
		}
	case p == byBits && g.oneIn(2):
		t.key, t.slotInID, k = "k", true, ids
		identity = &domain{kind: id, family: "id", declared: "bigint", literals: slices.Clone(ids.literals[:1])}
	default:
		if t.key, t.unique = "k", pick(g, []string{"k", "id"}, []string{"id", "k"}); p == byBits {
			k = ids
		}
	}
	t.columns = []column{
		{sql: "id", domain: identity, routes: t.key == "id" || t.slotInID},
		{sql: "k", domain: k, routes: t.key == "k", nullable: t.key != "k" && g.oneIn(2)},
		{sql: "n", domain: g.integers(), nullable: g.oneIn(2)},
	}
	for i := range 2 + g.IntN(3) {
		t.columns = append(t.columns, column{sql: fmt.Sprint("c", i), domain: pick(g, domains...), nullable: !g.oneIn(3)})
	}
	return t
}

// fill draws a table's rows. In some tables most rows share their values.
func (g *Generator) fill(t *table, count int) {
	tied := g.oneIn(4)
	for range count {
		row := g.newRow(t)
		for i := 2; tied && len(t.rows) > 0 && i < len(row); i++ {
			row[i] = pick(g, row[i], t.rows[0][i], t.rows[0][i], t.rows[0][i])
		}
		if t.rows = append(t.rows, row); t.slotInID && len(t.rows) < 20 {
			t.columns[0].literals = append(t.columns[0].literals, row[0])
		}
	}
}

// newRow draws a row whose primary key no other has.
func (g *Generator) newRow(t *table) []string {
	row := each(t.columns, g.stored)
	t.made++
	switch ids := t.columns[0]; {
	case t.slotInID:
		k, _ := strconv.ParseInt(row[1], 10, 64)
		row[0] = idText(testbed.SlotOf(k), t.made)
	case ids.kind == id && t.made <= len(ids.literals):
		row[0] = ids.literals[t.made-1]
	case ids.kind == id:
		row[0] = idText(pickValue(g, g.slots...), t.made)
	case len(t.unique) == 2: // an id comes again under other keys
		keys := t.columns[1].literals
		row[0], row[1] = strconv.Itoa(t.made/3), keys[(t.made/3*7+t.made%3)%len(keys)]
	default:
		row[0] = strconv.Itoa(t.made)
	}
	return row
}

// stored draws a literal that a column can hold.
func (g *Generator) stored(c column) string {
	if c.nullable && g.values.IntN(5) == 0 {
		return "NULL"
	}
	return pickValue(g, c.literals...)
}

func (t *table) config() string {
	entry := "key: " + t.key
	switch {
	case t.placement == unlisted:
		return ""
	case t.placement == reference:
		entry = "reference: true"
	case t.placement == byHash:
		entry += ", placement: hash"
	case t.slotInID:
		entry += ", id: id"
	}
	return fmt.Sprintf("  - {name: %s, %s}\n", t.name, entry)
}

func (t *table) create() string {
	parts := each(t.columns, func(c column) string {
		if c.nullable {
			return c.sql + " " + c.declared + " NULL"
		}
		return c.sql + " " + c.declared + " NOT NULL"
	})
	if !t.keyless {
		parts = append(parts, "PRIMARY KEY ("+list(t.unique)+")")
	}
	return "CREATE TABLE " + t.name + " (" + list(parts) + ")"
}

func (g *Generator) indexes(t *table) (statements []string) {
	indexable := those(t.columns[1:], func(c column) bool { return g.postgres() || !strings.HasPrefix(c.declared, "text") })
	count := g.IntN(3)
	if t == g.large {
		count = 3
	}
	for i := range count {
		keys := sqlOf(some(g, indexable, 2))
		keys = append(keys, those(t.unique, func(name string) bool { return !slices.Contains(keys, name) })...)
		t.indexes = append(t.indexes, keys)
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s_%d ON %[1]s (%[3]s)", t.name, i, list(keys)))
	}
	return statements
}

func (t *table) load() (statements []string) {
	for rows := range slices.Chunk(t.rows, 1000) {
		statements = append(statements, "INSERT INTO "+t.name+" VALUES "+list(each(rows, func(row []string) string { return "(" + list(row) + ")" })))
	}
	return statements
}
