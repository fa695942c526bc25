package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

func (g *Generator) aggregate(s source) column {
	amount := g.amount(s)
	c := column{sql: "count(*)", domain: counts}
	switch choice := g.IntN(14); {
	case choice < 2:
	case choice < 5:
		c.sql = g.guarded("count("+g.maybe(2, "DISTINCT ")+g.expression(pick(g, s.columns...)).sql+")", "0")
	case choice < 8:
		of := pick(g, append(s.ofKind(id, integer, decimal, text, moment, measure), amount)...)
		c = column{sql: pick(g, "min(", "max(") + g.joinedOnly(s, of) + ")", domain: of.domain}
	case choice < 11:
		amount = g.expression(amount)
		c = column{sql: g.guarded("sum("+g.maybe(4, "DISTINCT ")+amount.sql+")", "NULL"), domain: amount.domain}
		if c.kind == integer {
			c.domain = counts
		}
	case choice < 13:
		c = column{sql: g.guarded("avg("+g.maybe(5, "DISTINCT ")+amount.sql+")", "NULL"), domain: averages}
	default:
		c = g.rareAggregate(s, amount)
	}
	if g.postgres() && g.oneIn(8) {
		c.sql += " FILTER (WHERE " + g.comparison(s) + ")"
	}
	return c
}

func (g *Generator) rareAggregate(s source, amount column) column {
	joined := newDomain(opaque, "joined", "", "'1'|'1,2'")
	switch choice := g.IntN(3); {
	case choice == 0 && g.postgres():
		return column{sql: fmt.Sprintf("string_agg(%s::text, ',' ORDER BY %s)", "("+amount.sql+")", g.totalOrder(s)), domain: joined}
	case choice == 0:
		return column{sql: fmt.Sprintf("md5(group_concat(DISTINCT %s ORDER BY %[1]s))", amount.sql), domain: joined}
	case choice == 1 && g.postgres():
		return column{sql: pick(g, "bool_and(", "bool_or(", "every(") + amount.sql + " > 2)", domain: truths}
	}
	return column{sql: fmt.Sprintf("%s(CASE WHEN %s > 2 THEN 5 ELSE 3 END)", pick(g, "bit_and", "bit_or", "bit_xor"), amount.sql), domain: newDomain(measure, "bits", "", "1|7")}
}

func (g *Generator) aggregates(s source) (drawn []column) {
	for range 1 + g.IntN(3) {
		drawn = append(drawn, g.aggregate(s))
	}
	return drawn
}

func (g *Generator) having(s source) string {
	if !g.oneIn(4) {
		return ""
	}
	c := g.aggregate(s)
	return " HAVING " + pick(g, "count(*) > ?{1}", c.sql+" IS NOT NULL", c.sql+g.operator(c)+g.value(c))
}

func (g *Generator) grouped(s source, where string, _ int) selection {
	tail := " FROM " + s.from + where
	if g.oneIn(4) {
		return selected("SELECT ", g.aggregates(s), tail+g.maybe(3, g.having(s)))
	}
	keys := g.shown(s, 2)
	if routing := s.keys(); len(routing) > 0 && g.oneIn(4) {
		keys[0] = pick(g, routing...)
	}
	items := slices.Concat(keys, g.aggregates(s))
	having := g.having(s)
	// A window can crash MariaDB beside HAVING, or beside groups by IS NULL.
	crashes := g.mariaDB() && (having != "" || slices.ContainsFunc(keys, func(c column) bool { return c.domain == truths }))
	windowed := g.oneIn(10) && !crashes
	if windowed {
		items = append(items, column{sql: pick(g, "rank() OVER (ORDER BY count(*))", "sum(count(*)) OVER ()"), domain: counts})
	}
	result := selected("SELECT ", items, tail+" GROUP BY "+list(pick(g, sqlOf(keys), sqlOf(keys), []string{"1", "2"}[:len(keys)]))+g.sortedGroups(having))
	order := result.unique[:len(keys)]
	if g.oneIn(2) {
		order = append([]string{pick(g, "count(*)", result.unique[len(keys)])}, order...)
	}
	if windowed && g.mariaDB() { // which by itself drops an ORDER BY that the GROUP BY begins with
		order = slices.Concat(order, result.unique[len(items)-1:])
	}
	return g.ordered(result, g.groupOrder(order, result.columns[:len(keys)], result.sql))
}

// groupOrder gives directions to the sort keys of a grouped query. For a DISTINCT aggregate MariaDB groups
// sorted rows, and by itself adds the NULL group of a computed decimal to the one before it. So such a key rises, with NULL first.
// An integer may be one, if it comes of a sum.
func (g *Generator) groupOrder(order []string, keys []column, sql string) string {
	directed := g.directed(order)
	for _, key := range keys {
		i := slices.Index(order, key.sql)
		if i >= 0 && g.mariaDB() && key.computed && key.number() && strings.Contains(sql, "(DISTINCT ") {
			directed[i] = key.sql
		}
	}
	return list(directed)
}

// miscounts reports whether MariaDB by itself gets these aggregates wrong under ROLLUP.
func (g *Generator) miscounts(items []column) bool {
	return g.mariaDB() && strings.Contains(list(sqlOf(items)), "DISTINCT")
}

// hiddenGroups groups by columns that it does not show, which may therefore have several spellings.
func (g *Generator) hiddenGroups(s source) Query {
	keys := some(g, s.columns, 2)
	result := selected("SELECT ", g.aggregates(s), " FROM "+s.from+g.where(s, 0)+" GROUP BY "+list(sqlOf(keys))+g.having(s))
	return g.outermost(g.ordered(result, g.groupOrder(sqlOf(keys), keys, result.sql)))
}

func (g *Generator) groupingSets(s source) Query {
	if len(s.groupable()) == 0 {
		return g.hiddenGroups(s)
	}
	keys := some(g, s.groupable(), 2)
	items, all := slices.Concat(keys, g.aggregates(s)), list(sqlOf(keys))
	having := g.having(s)
	// Whether MariaDB calls an ENUM under ROLLUP a VARCHAR depends on its plan.
	retypes := g.mariaDB() && slices.ContainsFunc(keys, func(c column) bool { return c.kind == enum })
	if retypes || g.miscounts(append(items, column{sql: having})) {
		return g.hiddenGroups(s)
	}
	if g.postgres() || g.mysql8() {
		items = append(items, column{sql: "GROUPING(" + all + ")", domain: counts})
	}
	sets := all + " WITH ROLLUP"
	if g.postgres() {
		sets = pick(g, "ROLLUP ("+all+")", "CUBE ("+all+")", "GROUPING SETS (("+all+"), (), ("+keys[0].sql+"))", keys[0].sql+", ROLLUP ("+all+")")
	}
	result := selected("SELECT ", items, " FROM "+s.from+g.where(s, 0)+" GROUP BY "+sets+having)
	if g.postgres() && (len(keys) == 1 || !keys[0].comparesWith(keys[1].domain)) {
		// Before version 18, Postgres does not sort by a key that equals another, nor by one that WHERE holds constant.
		// So the sets come first.
		result = g.ordered(result, list(g.directed(slices.Concat(result.unique[len(items)-1:], result.unique))))
	}
	return g.outermost(result)
}
