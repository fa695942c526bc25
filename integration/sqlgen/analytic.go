package sqlgen

import (
	"fmt"
	"slices"
)

// Analytic draws a query that needs more than a merge.
func (g *Generator) Analytic() Query {
	s := g.anywhere()
	switch g.IntN(10) {
	case 0:
		return g.rows(s, g.where(s))
	case 1:
		return g.distinct(s)
	case 2:
		return g.windowed(s)
	case 3:
		return g.setOperation()
	case 4, 5:
		return g.withSubquery()
	case 6, 7:
		return g.nested(s)
	}
	return g.grouped(s, g.where(s))
}

func (g *Generator) aggregate(s source) string {
	switch g.IntN(6) {
	case 0:
		return "count(*)"
	case 1:
		return "count(" + pick(g, "", "DISTINCT ") + pick(g, s.columns...).sql + ")"
	case 2, 3:
		return pick(g, "min(", "max(") + pick(g, s.ofKind(id, integer, decimal, text, moment)...).sql + ")"
	}
	return pick(g, "sum(", "sum(", "avg(", "sum(DISTINCT ") + pick(g, s.ofKind(integer, decimal)...).sql + ")"
}

// finish leaves a query unordered, or orders it by columns that tell its rows apart.
func (g *Generator) finish(sql string, distinguishing []string) Query {
	if g.oneIn(3) {
		return Query{SQL: sql, Unordered: true}
	}
	return Query{SQL: sql + " ORDER BY " + list(g.directed(distinguishing)) + g.limit()}
}

func (g *Generator) grouped(s source, where string) Query {
	aggregates := []string{g.aggregate(s), g.aggregate(s), g.aggregate(s)}[:1+g.IntN(3)]
	if g.oneIn(4) {
		return Query{SQL: "SELECT " + list(aggregates) + " FROM " + s.from + where}
	}
	var keys []string
	for _, c := range g.some(s.groupable(), 2) {
		keys = append(keys, g.expression(c))
	}
	selectList, names := aliased(slices.Concat(keys, aggregates))
	sql := "SELECT " + selectList + " FROM " + s.from + where + " GROUP BY " + list(keys)
	if g.oneIn(3) {
		sql += pick(g, " HAVING count(*) > ?{2}", " HAVING "+g.aggregate(s)+" IS NOT NULL", " HAVING count(*) < 30")
	}
	order := names[:len(keys)]
	if g.oneIn(2) {
		order = append([]string{"count(*)"}, order...)
	}
	return g.finish(sql, order)
}

func (g *Generator) distinct(s source) Query {
	selectList, names := aliased(sqlOf(g.some(s.groupable(), 2)))
	return g.finish("SELECT DISTINCT "+selectList+" FROM "+s.from+g.where(s), names)
}

func (g *Generator) windowed(s source) Query {
	partition := ""
	if !g.oneIn(3) {
		partition = "PARTITION BY " + pick(g, s.columns...).sql
	}
	amount := pick(g, s.ofKind(integer, decimal)...).sql
	// Peers get one value from these, so their order may have ties.
	call := fmt.Sprintf("%s OVER (%s ORDER BY %s)", pick(g, "rank()", "dense_rank()", "count(*)", "sum("+amount+")"),
		partition, list(g.directed(sqlOf(g.some(s.columns, 2)))))
	switch g.IntN(3) {
	case 0:
		call = fmt.Sprintf("%s OVER (%s ORDER BY %s)", pick(g, "row_number()", "lag("+amount+")", "ntile(3)"),
			partition, list(g.directed(append(sqlOf(g.some(s.columns, 2)), s.unique...))))
	case 1:
		call = fmt.Sprintf("%s OVER (%s)", pick(g, "count(*)", "max("+amount+")"), partition)
	}
	selectList, names := aliased(append([]string{call}, s.unique...))
	return g.finish("SELECT "+selectList+" FROM "+s.from+g.where(s), names)
}

func (g *Generator) setOperation() Query {
	of := pick(g, id, decimal)
	arm := func() string {
		s := pick(g, parcels("p"), customers("c"))
		selected := "SELECT " + pick(g, s.ofKind(of)...).sql + " AS v FROM " + s.from + g.where(s)
		if g.oneIn(4) {
			return "(" + selected + " ORDER BY " + g.totalOrder(s) + " LIMIT 20)"
		}
		return selected
	}
	sql := arm() + pick(g, " UNION ", " UNION ALL ", " INTERSECT ", " EXCEPT ") + arm()
	if g.oneIn(4) {
		sql += pick(g, " UNION ", " UNION ALL ") + arm()
	}
	return g.finish(sql, []string{"v"})
}

func (g *Generator) withSubquery() Query {
	outer, inner := customers("c"), parcels("q")
	left, right := "c.id", pick(g, "q.customer_id", "q.recipient_id")
	if g.oneIn(3) {
		outer, inner = parcels("p"), customers("d")
		left, right = pick(g, "p.customer_id", "p.recipient_id"), "d.id"
	}
	filtered := " FROM " + inner.from + " WHERE " + g.condition(inner, 1)
	correlated := filtered + " AND " + right + " = " + left
	amount := func(s source) string { return pick(g, s.ofKind(decimal)...).sql }
	var condition string
	switch g.IntN(5) {
	case 0:
		condition = left + pick(g, " IN", " NOT IN") + " (SELECT " + right + filtered + ")"
	case 1:
		condition = pick(g, "", "NOT ") + "EXISTS (SELECT 1" + correlated + ")"
	case 2:
		condition = amount(outer) + " < (SELECT " + pick(g, "avg(", "max(") + amount(inner) + ")" + pick(g, filtered, correlated) + ")"
	case 3:
		condition = amount(outer) + pick(g, " > ANY", " <= ALL") + " (SELECT " + amount(inner) + filtered + ")"
	default:
		selectList, names := aliased(append([]string{"(SELECT " + g.aggregate(inner) + correlated + ")"}, outer.unique...))
		return g.finish("SELECT "+selectList+" FROM "+outer.from+g.where(outer), names)
	}
	if g.oneIn(2) {
		condition += pick(g, " AND ", " OR ") + g.condition(outer, 0)
	}
	return g.rows(outer, " WHERE "+condition)
}

// nested puts a page or a grouping in a derived table or a CTE, and queries that.
func (g *Generator) nested(s source) Query {
	first, amount := pick(g, s.groupable()...), pick(g, s.ofKind(integer, decimal)...)
	derived := source{columns: []column{{"n.v0", first.kind, first.literals}, {"n.v1", amount.kind, amount.literals}}}
	var body string
	if g.oneIn(2) {
		selectList, _ := aliased([]string{first.sql, pick(g, "sum(", "count(", "max(") + amount.sql + ")"})
		body, derived.unique = "SELECT "+selectList+" FROM "+s.from+g.where(s)+" GROUP BY "+first.sql, []string{"n.v0"}
	} else {
		selectList, names := aliased(append([]string{first.sql, amount.sql}, s.unique...))
		body = "SELECT " + selectList + " FROM " + s.from + g.where(s)
		if !g.oneIn(3) {
			body += " ORDER BY " + g.totalOrder(s) + " LIMIT ?{60} OFFSET ?{3}"
		}
		for _, name := range names[2:] {
			derived.unique = append(derived.unique, "n."+name)
		}
	}
	with := "WITH n AS (" + body + ") "
	if derived.from = "n"; g.oneIn(2) {
		with, derived.from = "", "("+body+") n"
	}
	if first.kind == id && g.oneIn(2) {
		derived = derived.join(pick(g, "JOIN", "LEFT JOIN"), customers("e"), "e.id = n.v0")
	}
	q := pick(g, g.rows, g.grouped)(derived, g.where(derived))
	q.SQL = with + q.SQL
	return q
}
