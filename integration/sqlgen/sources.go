package sqlgen

import (
	"slices"
	"strings"
)

type column struct {
	sql string
	*domain
	nullable bool // as declared
	computed bool
	routes   bool // it may narrow the shards
}

// ofTable reports whether it is, or is computed from, a column that a table has; those of queries are named v0, v1 and so on.
func (c column) ofTable() bool { return !strings.Contains(c.sql, ".v") }

func sqlOf(columns []column) []string { return each(columns, func(c column) string { return c.sql }) }

// A relation is a table, a view, a CTE or a query in brackets.
type relation struct {
	name    string
	columns []column
	unique  []string // rows that agree in these cannot be told apart
}

// source is a FROM clause.
type source struct {
	from    string
	columns []column
	unique  []string
	joined  bool
	link    string // the condition of a comma join, for WHERE
}

func (r relation) as(alias string) source {
	s := source{from: r.name + " " + alias, unique: each(r.unique, func(name string) string { return alias + "." + name })}
	for _, c := range r.columns {
		c.sql = alias + "." + c.sql
		s.columns = append(s.columns, c)
	}
	return s
}

func (s source) join(how string, other source, on string) source {
	return source{from: s.from + " " + how + " " + other.from + on, joined: true,
		columns: slices.Concat(s.columns, other.columns), unique: slices.Concat(s.unique, other.unique)}
}

func (s source) ofKind(kinds ...kind) []column {
	return those(s.columns, func(c column) bool { return slices.Contains(kinds, c.kind) })
}

func (s source) keys() []column { return those(s.columns, func(c column) bool { return c.routes }) }

func (s source) column(sql string) column {
	return s.columns[slices.IndexFunc(s.columns, func(c column) bool { return c.sql == sql })]
}

// groupable lists the columns whose equal values look the same.
func (s source) groupable() []column { return those(s.columns, column.oneSpelling) }

// amount draws something to add up.
func (g *Generator) amount(s source) column {
	if numbers := s.ofKind(integer, decimal); len(numbers) > 0 {
		return pick(g, numbers...)
	}
	return column{sql: "CASE WHEN " + g.maybeNull(s.columns[0]) + " IS NULL THEN 1 ELSE 2 END", domain: counts}
}

// pair draws a column of each source, such that they can be compared; most often keys.
func (g *Generator) pair(left, right source) (a, b column) {
	var pairs, keyed [][2]column
	for _, a := range left.columns {
		for _, b := range right.columns {
			if a.comparesWith(b.domain) {
				if pairs = append(pairs, [2]column{a, b}); a.routes && b.routes {
					keyed = append(keyed, [2]column{a, b})
				}
			}
		}
	}
	if len(keyed) > 0 && !g.oneIn(3) {
		pairs = keyed
	}
	if len(pairs) == 0 {
		return g.amount(left), g.amount(right)
	}
	drawn := pick(g, pairs...)
	return drawn[0], drawn[1]
}

func (g *Generator) equality(left, right source) string {
	a, b := g.pair(left, right)
	if g.oneIn(2) {
		a, b = b, a
	}
	return g.unfixed(a, b) + " = " + g.unfixed(b, a)
}

func (g *Generator) table() source { return pick(g, g.tables...).as(g.alias()) }

// together draws a source whose joined rows lie on one shard, and have a primary key.
func (g *Generator) together() source {
	keyed := those(g.tables, func(t *table) bool { return !t.keyless })
	first, alias := pick(g, keyed...), g.alias()
	s := first.as(alias)
	for first.sharded() && len(s.unique) < 4 && g.oneIn(3) {
		next, nextAlias := pick(g, keyed...), g.alias()
		other, on := next.as(nextAlias), ""
		switch {
		case next.placement == reference:
			on = g.equality(s, other)
		case next.placement == first.placement && s.column(alias+"."+first.key).family == other.column(nextAlias+"."+next.key).family:
			on = alias + "." + first.key + " = " + nextAlias + "." + next.key
		default:
			continue
		}
		s = s.join(pick(g, "JOIN", "LEFT JOIN"), other, " ON "+on+g.maybe(3, " AND "+g.comparison(other)))
	}
	return s
}

// item draws one member of a FROM clause.
func (g *Generator) item(depth int) source {
	switch choice := g.IntN(10); {
	case choice < 5 && len(g.ctes) > 0:
		return pick(g, g.ctes...).as(g.alias())
	case choice < 3 && depth > 0:
		inner := g.selection(depth - 1)
		return inner.named("(" + inner.sql + ")").as(g.alias())
	case choice == 3 && len(g.views) > 0:
		return pick(g, g.views...).as(g.alias())
	}
	return g.table()
}

// anywhere draws any FROM clause.
func (g *Generator) anywhere(depth int) source {
	if g.oneIn(5) {
		return g.together()
	}
	s := g.item(depth)
	if g.oneIn(12) {
		return g.commaJoin(s, depth)
	}
	for range pick(g, 0, 0, 0, 1, 1, 1+min(depth, 1)) {
		s = g.joinTo(s, depth)
	}
	return s
}

// commaJoin lists a further member, or a join, after s.
func (g *Generator) commaJoin(s source, depth int) source {
	other := g.item(depth)
	if g.oneIn(3) {
		other = g.joinTo(other, 0)
	}
	both := s.join(",", other, "")
	both.link = g.equality(s, other)
	return both
}

// naturalJoin joins a table to itself, or to those of another's first columns that it can be compared with.
func (g *Generator) naturalJoin(how string) source {
	left, right := pick(g, g.tables...), pick(g, g.tables...)
	partner := left.relation
	if right != left {
		inner := right.as(g.alias())
		shown := g.withIdentity(inner, nil, "")
		shared := ""
		for _, i := range some(g, []int{0, 1, 2}, 2) {
			if left.columns[i].family == right.columns[i].family {
				shared += inner.columns[i].sql + ", "
			}
		}
		partner = shown.named("(SELECT " + shared + strings.TrimPrefix(shown.sql, "SELECT ") + ")")
	}
	return left.as(g.alias()).join("NATURAL "+how, partner.as(g.alias()), "")
}

func (g *Generator) joinTo(s source, depth int) source {
	how := pick(g, "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", g.engine.Pick("FULL JOIN", "LEFT JOIN"))
	other := g.item(depth)
	switch choice := g.IntN(20); {
	case choice == 0 && !s.joined:
		return s.join("CROSS JOIN", other, "")
	case choice == 1 && !s.joined && how != "FULL JOIN":
		a, b := g.pair(s, other)
		return s.join(how, other, " ON "+a.sql+pick(g, " < ", " >= ", g.engine.Pick(" IS NOT DISTINCT FROM ", " <=> "))+b.sql)
	case choice == 2 && !s.joined && how != "FULL JOIN":
		return s.join(how, other, " ON "+g.equality(s, other)+" OR "+g.equality(s, other))
	case choice == 3 && !s.joined:
		other = g.joinTo(other, 0)
		other.from = "(" + other.from + ")"
	case choice == 4 && !s.joined:
		left, right := pick(g, g.tables...), pick(g, g.tables...)
		shared := pick(g, 0, 1, 1, 2)
		if left.columns[shared].family == right.columns[shared].family {
			return left.as(g.alias()).join(how, right.as(g.alias()), " USING ("+left.columns[shared].sql+")")
		}
	case choice == 19 && !s.joined:
		return g.naturalJoin(how)
	case choice < 7 && (g.postgres() || g.mysql8()):
		inner := g.table()
		lateral := pick(g, g.listed, g.grouped)(inner, " WHERE "+g.equality(s, inner), 0)
		return s.join(pick(g, "JOIN", "LEFT JOIN"), lateral.named("LATERAL ("+lateral.sql+")").as(g.alias()), " ON true")
	}
	on := " ON " + g.equality(s, other)
	switch g.IntN(8) {
	case 0:
		on += " AND " + g.equality(s, other)
	case 1, 2:
		on += " AND " + g.condition(pick(g, s, other), 0, 0)
	}
	return s.join(how, other, on)
}
