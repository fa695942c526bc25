// Package sqlgen draws random queries over the test bed's tables.
//
// Every query has one right answer: an order that a LIMIT or a window depends on is total, nothing sums
// floats, and no value is shown that stands for several spellings.
package sqlgen

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"riffle/integration/testbed"
)

// Generator draws the queries of one seed.
type Generator struct {
	*rand.Rand
	engine testbed.Engine
}

// Query is a statement with testbed's marks.
type Query struct {
	SQL       string
	Unordered bool
}

// New returns the generator of a seed.
func New(engine testbed.Engine, seed uint64) *Generator {
	return &Generator{rand.New(rand.NewPCG(seed, 0x5eed)), engine}
}

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// some draws from one to most different columns.
func (g *Generator) some(columns []column, most int) (drawn []column) {
	for _, i := range g.Perm(len(columns))[:1+g.IntN(min(most, len(columns)))] {
		drawn = append(drawn, columns[i])
	}
	return drawn
}

func sqlOf(columns []column) (texts []string) {
	for _, c := range columns {
		texts = append(texts, c.sql)
	}
	return texts
}

func list(items []string) string { return strings.Join(items, ", ") }

// aliased names the items v0, v1 and so on.
func aliased(items []string) (selectList string, names []string) {
	named := make([]string, len(items))
	for i, item := range items {
		names = append(names, fmt.Sprint("v", i))
		named[i] = item + " AS " + names[i]
	}
	return list(named), names
}

func (g *Generator) value(c column) string { return "?{" + pick(g, c.literals...) + "}" }

func (g *Generator) comparison(s source) string {
	c := pick(g, s.columns...)
	switch g.IntN(8) {
	case 0:
		return c.sql + pick(g, " IS NULL", " IS NOT NULL", " IS NOT NULL")
	case 1:
		return fmt.Sprintf("%s %s (%s, %s)", c.sql, pick(g, "IN", "NOT IN"), g.value(c), g.value(c))
	}
	if c.kind == enum { // MySQL compares an enum with text as text
		return c.sql + pick(g, " = ", " <> ") + g.value(c)
	}
	return c.sql + pick(g, " < ", " <= ", " > ", " >= ", " <> ") + g.value(c)
}

// routing draws a condition on a key, over the shards that the numbers lie on.
func (g *Generator) routing(k key, number func() int) string {
	value := func() string { return fmt.Sprintf("?{%s %d}", k.mark, number()) }
	// The ends of a range rise, since an empty one would need no shard in particular.
	ends := []int{number(), number()}
	slices.SortFunc(ends, func(a, b int) int { return cmp.Compare(testbed.ParcelID(a), testbed.ParcelID(b)) })
	low, high := fmt.Sprintf("?{%s %d}", k.mark, ends[0]), fmt.Sprintf("?{%s %d}", k.mark, ends[1])
	switch g.IntN(7) {
	case 0:
		return fmt.Sprintf("%s IN (%s, %s, %s)", k.sql, value(), value(), value())
	case 1:
		return fmt.Sprintf("(%s = %s OR %s = %s)", k.sql, value(), value(), k.sql)
	case 2:
		return fmt.Sprintf("%s BETWEEN %s AND %s", k.sql, low, high)
	case 3:
		return fmt.Sprintf("%s >= %s AND %s <= %s", k.sql, low, k.sql, high)
	case 4:
		return fmt.Sprintf("%s = '#{%s %d}'", k.sql, k.mark, number())
	case 5:
		return fmt.Sprintf("%s = CAST(%s AS %s)", k.sql, value(), g.engine.Pick("bigint", "SIGNED"))
	}
	return k.sql + " = " + value()
}

func (g *Generator) condition(s source, depth int) string {
	switch choice := g.IntN(9); {
	case choice < 2 && len(s.keys) > 0:
		return g.routing(pick(g, s.keys...), func() int { return g.IntN(10) })
	case choice < 5 && depth > 0:
		return "(" + g.condition(s, depth-1) + pick(g, " AND ", " OR ", " OR ") + g.condition(s, depth-1) + ")"
	case choice == 5 && depth > 0:
		return "(NOT (" + g.condition(s, depth-1) + "))"
	}
	return g.comparison(s)
}

func (g *Generator) where(s source) string {
	if g.oneIn(3) {
		return ""
	}
	return " WHERE " + g.condition(s, 2)
}

// expression sometimes wraps a column in a computation. Its text may be repeated, so it binds nothing.
func (g *Generator) expression(c column) string {
	if !g.oneIn(4) {
		return c.sql
	}
	switch c.kind {
	case integer:
		return fmt.Sprintf(pick(g, "%s %% 3", "abs(%s - 9)", "coalesce(%s, 5)", "NULLIF(%s, 1)"), c.sql)
	case decimal:
		return fmt.Sprintf(pick(g, "%s * -2", "round(%s)"), c.sql)
	case text, folded:
		return fmt.Sprintf(pick(g, "upper(%s)", "substr(%s, 2, 2)", "char_length(%s)"), c.sql)
	case moment:
		return fmt.Sprintf(pick(g, "CAST(%s AS date)", "EXTRACT(MONTH FROM %s)"), c.sql)
	}
	return "(" + c.sql + " IS NULL)"
}

func (g *Generator) direction() string {
	direction := pick(g, "", " ASC", " DESC", " DESC")
	if g.engine == testbed.Postgres && g.oneIn(3) {
		direction += pick(g, " NULLS FIRST", " NULLS LAST")
	}
	return direction
}

func (g *Generator) directed(keys []string) (order []string) {
	for _, key := range keys {
		order = append(order, key+g.direction())
	}
	return order
}

func (g *Generator) sortKeys(s source) (keys []string) {
	for _, c := range g.some(s.columns, 3) {
		keys = append(keys, g.expression(c))
	}
	return g.directed(keys)
}

func (g *Generator) totalOrder(s source) string {
	return list(append(g.sortKeys(s), g.directed(s.unique)...))
}

func (g *Generator) limit() string {
	count, offset := pick(g, 1, 3, 10, 40, 150), pick(g, 0, 1, 7, 30, 200)
	switch g.IntN(6) {
	case 0, 1:
		return ""
	case 2:
		return fmt.Sprintf(" LIMIT ?{%d} OFFSET ?{%d}", count, offset)
	case 3:
		return fmt.Sprintf(g.engine.Pick(" OFFSET %d ROWS FETCH NEXT %d ROWS ONLY", " LIMIT %d, %d"), offset, count)
	}
	return fmt.Sprintf(" LIMIT %d", count)
}

// rows selects from a source in a total order, whose first key may be an alias or an ordinal.
func (g *Generator) rows(s source, where string) Query {
	var items []string
	for _, c := range g.some(s.columns, 4) {
		items = append(items, g.expression(c))
	}
	selectList, names := aliased(items)
	order := g.totalOrder(s)
	switch i := g.IntN(len(items)); g.IntN(5) {
	case 0:
		order = names[i] + g.direction() + ", " + order
	case 1:
		order = fmt.Sprint(i+1, g.direction(), ", ", order)
	case 2:
		selectList = list(items)
	}
	return Query{SQL: "SELECT " + selectList + " FROM " + s.from + where + " ORDER BY " + order + g.limit()}
}

// Ordered draws a query that a merge can answer.
func (g *Generator) Ordered() Query {
	s := g.together()
	return g.rows(s, g.where(s))
}

// Routed draws a query that needs the parcels of one shard only.
func (g *Generator) Routed(shard int) Query {
	s := parcels("p")
	if g.oneIn(3) {
		s = s.join("JOIN", customers("c"), "c.id = p.customer_id")
	}
	where := " WHERE " + g.routing(pick(g, s.keys...), func() int { return shard + testbed.ShardCount*g.IntN(5) })
	// A second condition on a key could leave no slot, and so no shard in particular.
	filter := g.comparison(s)
	if g.oneIn(2) && !slices.ContainsFunc(s.keys, func(k key) bool { return strings.HasPrefix(filter, k.sql+" ") }) {
		where += " AND " + filter
	}
	if g.oneIn(3) {
		return g.grouped(s, where)
	}
	return g.rows(s, where)
}

// DeepOffset draws a page from anywhere in the skewed table, most often in an order that an index serves.
func (g *Generator) DeepOffset() Query {
	s, where := ledger, ""
	direction := pick(g, "", " DESC")
	order := pick(g, "l.booked", "l.booked", "l.score", "l.score", "l.tag") + direction + ", l.id" + direction
	switch g.IntN(8) {
	case 0:
		order = g.totalOrder(s)
	case 1:
		order = "l.id" + direction
	case 2:
		s = s.join("JOIN", regions, "r.zone = l.zone AND r.code IN ('N', 'NE', 'S')")
	}
	rows := testbed.LedgerRows
	if g.oneIn(3) {
		where, rows = " WHERE "+g.comparison(s), rows/2
	}
	// Beside the uniform offsets stand those at the ends, and where one shard's stretch ends.
	offset := pick(g, g.IntN(rows), g.IntN(rows), g.IntN(rows), rows-g.IntN(30), rows*7/100-g.IntN(9), rows*93/100-g.IntN(9), rows+g.IntN(9))
	return Query{SQL: fmt.Sprintf("SELECT l.id, %s FROM %s%s ORDER BY %s LIMIT ?{%d} OFFSET ?{%d}",
		list(sqlOf(g.some(s.columns, 3))), s.from, where, order, pick(g, 1, 20, 20, 300), offset)}
}

// Listing is a query to walk by cursor, in parts.
type Listing struct {
	Columns, From, Where, Order string
	// Tiebreak is what Riffle appends to Order; it is empty or begins with a comma.
	Tiebreak string
}

// Listing draws a query to walk. On one table its order has ties, which Riffle breaks by the primary key.
func (g *Generator) Listing() Listing {
	s := g.together()
	l := Listing{Columns: list(append(sqlOf(g.some(s.columns, 2)), s.unique...)), From: s.from, Where: "1 = 1"}
	if g.oneIn(2) {
		l.Where = g.condition(s, 1)
	}
	if s.isJoin() {
		l.Order = g.totalOrder(s)
		return l
	}
	keys := g.sortKeys(s)
	l.Order = list(keys)
	for _, column := range s.unique {
		if l.Tiebreak += ", " + column; strings.Contains(keys[len(keys)-1], " DESC") {
			l.Tiebreak += " DESC"
		}
	}
	return l
}
