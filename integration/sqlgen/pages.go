package sqlgen

import (
	"fmt"
	"strings"
)

// Listing is a query to walk by cursor, in parts.
type Listing struct {
	Columns, From, Where, Order string
	// Tiebreak is what Riffle appends to Order; it is empty or begins with a comma.
	Tiebreak string
}

// Listing draws a query to walk. On one table its order has ties, which Riffle breaks by the primary key.
func (g *Generator) Listing() Listing {
	s := g.together()
	l := Listing{Columns: list(append(sqlOf(some(g, s.columns, 2)), s.unique...)), From: s.from, Where: "1 = 1"}
	if g.oneIn(2) {
		l.Where = g.condition(s, 1, 0)
	}
	if s.joined {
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

// DeepOffset draws a page from anywhere in the large table, most often in an order that an index serves.
func (g *Generator) DeepOffset() Query {
	s, where, rows := g.large.as("l"), "", g.large.made
	direction := pick(g, "", " DESC")
	order := list(each(pick(g, g.large.indexes...), func(key string) string { return "l." + key + direction }))
	switch g.IntN(8) {
	case 0:
		order = g.totalOrder(s)
	case 1:
		order = list(each(s.unique, func(key string) string { return key + direction }))
	case 2:
		copied := those(g.tables, func(t *table) bool { return t.placement == reference })[0].as("r")
		first := copied.column(copied.unique[0])
		s = s.join("JOIN", copied, " ON "+first.sql+" = "+g.value(first))
	}
	if g.oneIn(3) {
		where, rows = " WHERE "+g.comparison(s), rows/2
	}
	// Beside the uniform offsets stand those at the ends, and where a shard's stretch of the bed's ledger ends.
	near := g.values.IntN
	offset := pickValue(g, near(rows), near(rows), near(rows), rows-near(30), rows*7/100-near(9), rows*93/100-near(9), rows+near(9))
	return Query{SQL: fmt.Sprintf("SELECT l.id, %s FROM %s%s ORDER BY %s LIMIT ?{%d} OFFSET ?{%d}",
		list(sqlOf(some(g, s.columns, 3))), s.from, where, order, pickValue(g, 1, 20, 20, 300), offset)}
}

// overLarge draws a query that gathers more rows than travel inside a statement.
func (g *Generator) overLarge() Query {
	large, small := g.large.as(g.alias()), g.table()
	a, b := g.pair(small, large)
	switch g.IntN(3) {
	case 0:
		return g.rows(small, " WHERE "+a.sql+pick(g, " IN", " NOT IN")+" (SELECT "+g.unindexed(b)+" FROM "+large.from+g.where(large, 0)+")")
	case 1:
		page := g.withIdentity(large, some(g, large.columns, 2), g.where(large, 0)+" ORDER BY "+g.totalOrder(large)+" LIMIT 1100")
		return g.outermost(g.grouped(page.named("("+page.sql+")").as(g.alias()), "", 0))
	}
	return g.outermost(g.grouped(large, g.where(large, 0), 0))
}
