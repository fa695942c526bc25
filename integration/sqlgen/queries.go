package sqlgen

import (
	"fmt"
	"slices"
)

// A selection is a query whose columns are named v0, v1 and so on.
type selection struct {
	relation
	sql string
	// order, if there is one, is total. limited says that sql ends in it, and a LIMIT.
	order   string
	limited bool
}

func (s selection) named(name string) relation { return relation{name, s.columns, s.unique} }

// selected builds a selection from the text before and after its select list. All columns together tell its rows apart.
func selected(head string, items []column, tail string) selection {
	var s selection
	var named []string
	for i, c := range items {
		name := fmt.Sprint("v", i)
		named = append(named, c.sql+" AS "+name)
		c.sql = name
		s.columns, s.unique = append(s.columns, c), append(s.unique, name)
	}
	s.sql = head + list(named) + tail
	return s
}

// ordered gives a selection its total order, and sometimes cuts a page from it.
func (g *Generator) ordered(s selection, order string) selection {
	if s.order = g.unaliased(order, s.sql); g.oneIn(3) {
		s.sql, s.limited = s.sql+" ORDER BY "+s.order+g.limit(), true
	}
	return s
}

func (s selection) bracketed() string {
	if s.limited {
		return "(" + s.sql + ")"
	}
	return s.sql
}

// outermost makes a statement of a selection.
func (g *Generator) outermost(s selection) Query {
	switch {
	case s.limited:
		return Query{SQL: s.sql}
	case s.order == "" || g.oneIn(3):
		return Query{SQL: s.sql, Unordered: true}
	}
	return Query{SQL: s.sql + " ORDER BY " + s.order}
}

// selection draws a query that can stand inside another, with at most so many levels of subqueries.
func (g *Generator) selection(depth int) selection {
	if g.oneIn(8) {
		return g.setOperation(depth)
	}
	s := g.anywhere(depth)
	return pick(g, g.listed, g.listed, g.listed, g.grouped, g.grouped, g.distinct, g.windowed)(s, g.where(s, depth), depth)
}

// withIdentity selects items, and after them what tells the source's rows apart.
func (g *Generator) withIdentity(s source, items []column, where string) selection {
	result := selected("SELECT ", slices.Concat(items, each(s.unique, s.column)), " FROM "+s.from+where)
	result.unique = result.unique[len(items):]
	return result
}

func (g *Generator) listed(s source, where string, depth int) selection {
	items := each(some(g, s.columns, 3), g.expression)
	if depth > 0 && g.oneIn(4) {
		items = append(items, g.scalar(s, depth-1))
	}
	return g.ordered(g.withIdentity(s, items, where), g.totalOrder(s))
}

// rows selects from a source in a total order, whose first key may be an alias or an ordinal.
func (g *Generator) rows(s source, where string) Query {
	items := each(some(g, s.columns, 4), g.expression)
	tail, order := " FROM "+s.from+where, g.totalOrder(s)
	sql := selected("SELECT ", items, tail).sql
	switch i := g.IntN(len(items)); g.IntN(6) {
	case 0:
		order = fmt.Sprint("v", i, g.direction(), ", ", order)
	case 1:
		order = fmt.Sprint(i+1, g.direction(), ", ", order)
	case 2:
		sql = "SELECT " + list(sqlOf(items)) + tail
	case 3:
		sql = "SELECT *" + tail
	}
	if sql += " ORDER BY " + g.unaliased(order, sql); !g.oneIn(3) {
		sql += g.limit()
	}
	return Query{SQL: sql}
}

// shown draws columns whose equal values look the same.
func (g *Generator) shown(s source, most int) []column {
	if columns := s.groupable(); len(columns) > 0 {
		return each(some(g, columns, most), g.expression)
	}
	return []column{g.amount(s)}
}

func (g *Generator) distinct(s source, where string, _ int) selection {
	items, tail := g.shown(s, 3), " FROM "+s.from+where
	if g.postgres() && g.oneIn(3) {
		on := pick(g, s.columns...).sql
		result := selected("SELECT DISTINCT ON ("+on+") ", items, tail+" ORDER BY "+on+g.direction()+", "+g.totalOrder(s))
		if result.limited = true; g.oneIn(2) {
			result.sql += g.limit()
		}
		return result
	}
	result := selected("SELECT DISTINCT ", items, tail+g.testedRows())
	if g.mariaDB() && !slices.ContainsFunc(items, func(c column) bool { return c.domain != truths }) {
		return result // IS NULL may be constant, and MariaDB by itself forgets the OFFSET of distinct constants
	}
	page := g.ordered(result, list(g.directed(result.unique)))
	if g.mariaDB() && page.limited && !slices.ContainsFunc(items, column.ofTable) {
		page.sql = result.sql + " ORDER BY " + page.order + " LIMIT ?{3}" // a subquery of one row or none is constant too
	}
	return page
}

func (g *Generator) windowed(s source, where string, _ int) selection {
	partition := ""
	if !g.oneIn(4) {
		partition = "PARTITION BY " + pick(g, slices.Concat(s.columns, s.keys(), s.keys())...).sql
	}
	amount := g.amount(s)
	over := func(d *domain, call, order string) column {
		return column{sql: call + " OVER (" + partition + order + ")", domain: d}
	}
	// Peers get one value from the first three, so their order may have ties.
	tied, total := " ORDER BY "+list(g.directed(sqlOf(some(g, s.columns, 2)))), " ORDER BY "+g.totalOrder(s)
	frame := pick(g, "", " ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING", " ROWS 2 PRECEDING")
	calls := some(g, []column{
		over(counts, pick(g, "rank()", "dense_rank()", "count(*)"), tied),
		over(amount.domain, "sum("+amount.sql+")", tied),
		over(amount.domain, pick(g, "max(", "sum(")+amount.sql+")", ""),
		pick(g, over(counts, pick(g, "row_number()", "ntile(3)"), total),
			over(amount.domain, pick(g, "lag(", "lead(")+amount.sql+")", total),
			over(amount.domain, pick(g, "sum(", "first_value(", "last_value(")+amount.sql+")", total+frame)),
	}, 2)
	result := g.withIdentity(s, calls, where)
	result.unique = sqlOf(result.columns)
	return g.ordered(result, list(g.directed(pick(g, result.unique, slices.Concat(result.unique[len(calls):], result.unique[:len(calls)])))))
}

func (g *Generator) setOperation(depth int) selection {
	first := g.item(depth)
	model := g.shown(first, 2)
	arm := func(s source, items []column) selection {
		result := selected("SELECT ", items, " FROM "+s.from+g.where(s, 0))
		if g.oneIn(4) {
			result.sql, result.limited = result.sql+" ORDER BY "+g.unaliased(g.totalOrder(s), result.sql)+g.limit(), true
		}
		return result
	}
	result := arm(first, model)
	result.sql, result.limited = g.nullable(result.bracketed(), len(model)), false
	for range pick(g, 1, 1, 2) {
		s, items := g.matching(model)
		if items == nil {
			s, items = first, model
		}
		rare := pick(g, " INTERSECT ", " EXCEPT ")
		if !g.mariaDB() { // which can loop for ever on INTERSECT ALL
			rare += g.maybe(4, "ALL ")
		}
		result.sql += pick(g, " UNION ", " UNION ALL ", " UNION ALL ", rare) + g.nullable(arm(s, items).bracketed(), len(model))
	}
	return g.ordered(result, list(g.directed(result.unique)))
}

// matching draws a table and columns of it that can stand under the model's. It may find none.
func (g *Generator) matching(model []column) (s source, items []column) {
	s = g.table()
	for _, m := range model {
		alike := those(s.groupable(), func(c column) bool { return c.family == m.family })
		if len(alike) == 0 {
			return s, nil
		}
		items = append(items, pick(g, alike...))
	}
	return s, items
}

// withCTEs puts one or two CTEs before a query, which most often reads them.
func (g *Generator) withCTEs() Query {
	var definitions []string
	for i := range 1 + g.IntN(2) {
		body, name := g.selection(0), fmt.Sprint("w", i)
		hint := g.engine.Pick(pick(g, "", "", "MATERIALIZED ", "NOT MATERIALIZED "), "")
		definitions = append(definitions, name+" AS "+hint+"("+g.storedApart(body.sql)+")")
		g.ctes = append(g.ctes, body.named(name))
	}
	q := g.outermost(g.selection(1))
	q.SQL, g.ctes = "WITH "+list(definitions)+" "+q.SQL, nil
	return q
}

// recursive follows k to id for a few steps.
func (g *Generator) recursive() Query {
	t := pick(g, g.tables...)
	start, step := t.as(g.alias()), t.as(g.alias())
	from := slices.IndexFunc(t.columns[1:], func(c column) bool { return c.comparesWith(t.columns[0].domain) }) + 1
	return Query{Unordered: true, SQL: fmt.Sprintf(
		"WITH RECURSIVE r (v0, v1) AS (SELECT %s, 0 FROM %s%s UNION %sSELECT %s, r.v1 + 1 FROM r JOIN %s ON %s = r.v0 WHERE r.v1 < 2) SELECT * FROM r",
		start.columns[from].sql, start.from, g.where(start, 0), g.maybe(2, "ALL "), step.columns[from].sql, step.from, step.columns[0].sql)}
}

// withTies takes the rows that tie with a page's last.
func (g *Generator) withTies(s source) Query {
	keys := g.sortKeys(s)
	if g.mariaDB() { // which by itself can take a computed decimal to tie with the NULL after it
		keys = g.directed(sqlOf(some(g, s.columns, 3)))
	}
	return Query{Unordered: true, SQL: fmt.Sprintf("%s ORDER BY %s FETCH FIRST %d ROWS WITH TIES",
		g.withIdentity(s, nil, g.where(s, 0)).sql, list(keys), pickValue(g, 1, 3, 10))}
}

// routed draws a query that names its rows by a key.
func (g *Generator) routed(s source) Query {
	where := g.where(s, 0)
	if keys := s.keys(); len(keys) > 0 {
		routing := g.routing(pick(g, keys...))
		where = " WHERE " + routing + g.maybe(3, " AND "+g.besideEqualities(routing, g.comparison(s)))
	}
	if g.oneIn(3) {
		return g.outermost(g.grouped(s, where, 0))
	}
	return g.rows(s, where)
}

// query draws any query over the small tables.
func (g *Generator) query() Query {
	switch choice := g.IntN(40); {
	case choice < 6:
		return g.routed(g.together())
	case choice < 11:
		s := g.together()
		return g.rows(s, g.where(s, 0))
	case choice < 16:
		s := g.anywhere(1)
		return g.rows(s, g.where(s, 1))
	case choice < 19:
		return g.withCTEs()
	case choice == 19:
		return g.recursive()
	case choice == 20 && (g.postgres() || g.mariaDB()):
		return g.withTies(g.anywhere(0))
	case choice < 23:
		return g.groupingSets(g.anywhere(0))
	case choice < 25:
		return g.hiddenGroups(g.anywhere(0))
	}
	return g.outermost(g.selection(pick(g, 0, 0, 1, 1, 1, 2)))
}
