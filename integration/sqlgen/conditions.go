package sqlgen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (g *Generator) value(c column) string { return "?{" + pickValue(g, c.literals...) + "}" }

// member draws a value for an IN list. In one, MySQL by itself does not match a TIME with a bound string.
func (g *Generator) member(c column) string {
	if g.mysql8() && c.family == "time" {
		return "#" + g.value(c)[1:]
	}
	return g.value(c)
}

func (g *Generator) operator(c column) string {
	if c.kind == enum { // MySQL compares an enum with text as text
		return pick(g, " = ", " <> ")
	}
	return pick(g, " < ", " <= ", " > ", " >= ", " <> ", " <> ", " = ")
}

func (g *Generator) comparison(s source) string {
	c := pick(g, s.columns...)
	switch choice := g.IntN(14); {
	case choice < 2:
		return c.sql + pick(g, " IS NULL", " IS NOT NULL", " IS NOT NULL")
	case choice < 4:
		return fmt.Sprintf("%s %s (%s, %s%s)", c.sql, pick(g, "IN", "NOT IN"), g.member(c), g.member(c), g.maybe(8, ", NULL"))
	case choice == 4:
		a, b := g.pair(s, s)
		return a.sql + g.operator(a) + b.sql
	case choice == 5:
		return fmt.Sprintf(g.engine.Pick("%s IS DISTINCT FROM %s", "(NOT (%s <=> %s))"), c.sql, g.value(c))
	case choice == 6 && c.kind == text:
		return c.sql + pick(g, " LIKE ", " NOT LIKE ") + pickValue(g, "?{'a%'}", "?{'%b'}", "?{'_'}")
	case choice == 7:
		c = g.expression(c)
	}
	return c.sql + g.operator(c) + g.value(c)
}

// routing draws a condition that confines a key to some of its literals, or to the range between two.
func (g *Generator) routing(k column) string {
	ends := []int{g.values.IntN(len(k.literals)), g.values.IntN(len(k.literals))}
	slices.Sort(ends)
	low, high := "?{"+k.literals[ends[0]]+"}", "?{"+k.literals[ends[1]]+"}"
	switch choice := g.IntN(10); {
	case choice == 0:
		return fmt.Sprintf("%s IN (%s, %s, %s)", k.sql, g.value(k), g.value(k), g.value(k))
	case choice == 1:
		return fmt.Sprintf("(%s = %s OR %s = %s)", k.sql, g.value(k), g.value(k), k.sql)
	case choice == 2:
		return fmt.Sprintf("%s BETWEEN %s AND %s", k.sql, low, high)
	case choice == 3:
		return fmt.Sprintf("%s >= %s AND %s <= %s", k.sql, low, k.sql, high)
	case choice == 4 && k.kind <= integer:
		return fmt.Sprintf("%s = '#{%s}'", k.sql, pickValue(g, k.literals...))
	case choice == 5 && k.kind <= integer:
		return fmt.Sprintf("%s = CAST(%s AS %s)", k.sql, g.value(k), g.engine.Pick("bigint", "SIGNED"))
	case choice == 6 && k.kind <= integer && g.postgres():
		return fmt.Sprintf("%s = ANY (ARRAY[%s, %s]::bigint[])", k.sql, g.value(k), g.value(k))
	}
	return k.sql + " = " + g.value(k)
}

// condition draws a predicate of at most so many levels of AND, OR and NOT, and so many of subqueries.
func (g *Generator) condition(s source, levels, depth int) string {
	part := func() string { return g.condition(s, levels-1, depth) }
	switch choice, keys := g.IntN(12), s.keys(); {
	case choice < 2 && len(keys) > 0:
		return g.routing(pick(g, keys...))
	case choice == 2 && len(keys) > 0 && g.oneIn(3):
		k, c := pick(g, keys...), pick(g, s.columns...)
		return fmt.Sprintf("(%s, %s) IN ((%s, %s), (%s, %s))", k.sql, c.sql, g.value(k), g.value(c), g.value(k), g.value(c))
	case choice < 6 && levels > 0:
		left, joint, right := part(), pick(g, " AND ", " OR "), part()
		if joint == " AND " {
			right = g.besideEqualities(left, right)
		}
		return "(" + left + joint + right + ")"
	case choice == 6 && levels > 0:
		return "(NOT (" + part() + "))"
	case choice > 8 && depth > 0:
		return g.subqueryCondition(s, depth-1)
	}
	return g.comparison(s)
}

// stringEquality finds a column that is equated with a string, on either side.
var stringEquality = regexp.MustCompile(`(\w+\.\w+) = \?\{'|'\} = (\w+\.\w+)`)

// besideEqualities writes <=> where right equates a string with a column for which left does so too. MySQL by itself
// compares the two strings under the connection's collation, and so finds rows for k = 'e' AND k = 'é' in a binary column.
func (g *Generator) besideEqualities(left, right string) string {
	if !g.mysql8() {
		return right
	}
	for _, found := range stringEquality.FindAllStringSubmatch(left, -1) {
		c := found[1] + found[2]
		right = strings.NewReplacer(c+" = ?{'", c+" <=> ?{'", "'} = "+c, "'} <=> "+c).Replace(right)
	}
	return right
}

func (g *Generator) where(s source, depth int) string {
	var conditions []string
	if s.link != "" {
		conditions = append(conditions, s.link)
	}
	if !g.oneIn(3) {
		conditions = append(conditions, g.condition(s, pick(g, 0, 1, 2), depth))
	}
	if conditions == nil {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// inside draws a subquery's source, and its text from FROM on.
func (g *Generator) inside(outer source, correlated bool, depth int) (inner source, tail string) {
	if inner = g.item(depth); g.oneIn(6) {
		inner = g.joinTo(inner, 0)
	}
	if tail = " FROM " + inner.from; !inner.columns[0].ofTable() {
		tail += g.secondTable()
	}
	if !correlated {
		return inner, tail + g.where(inner, depth)
	}
	tail += " WHERE " + g.equality(outer, inner)
	if g.oneIn(2) {
		tail += pick(g, " AND ", " AND ", " AND ", " OR ") + g.condition(inner, 0, depth)
	}
	return inner, tail
}

func (g *Generator) subqueryCondition(outer source, depth int) string {
	if g.oneIn(4) {
		_, tail := g.inside(outer, !g.oneIn(6), depth)
		return g.maybe(2, "NOT ") + "EXISTS (SELECT 1" + tail + ")"
	}
	inner, tail := g.inside(outer, g.oneIn(3), depth)
	a, b := g.pair(outer, inner)
	switch g.IntN(7) {
	case 0:
		return g.amount(outer).sql + " < (SELECT " + pick(g, "avg(", "max(", "count(", "sum(") + g.amount(inner).sql + ")" + tail + ")"
	case 1:
		return a.sql + g.operator(a) + pick(g, "ANY", "ALL") + " (SELECT " + g.unindexed(b) + g.asDecimal(b) + tail + ")"
	case 2:
		operator := g.operator(a)
		return g.unrounded(a, operator, b) + operator + "(SELECT " + b.sql + tail + " ORDER BY " + g.totalOrder(inner) + " LIMIT 1)"
	case 3:
		c, d := g.pair(outer, inner)
		return fmt.Sprintf("(%s, %s) %s (SELECT %s, %s%s)", a.sql, c.sql, pick(g, "IN", "NOT IN"), g.sought(b, d.sql == b.sql), g.sought(d, d.sql == b.sql), tail)
	}
	return a.sql + pick(g, " IN", " IN", " NOT IN") + " (SELECT " + g.sought(b, false) + tail + ")"
}

// sought writes a column of an IN's subquery. Where MySQL looks it up in an index, it by itself overlooks the NULLs
// of an unsigned column for a negative number, and tests a repeated column only once. COALESCE rules the index out.
func (g *Generator) sought(c column, repeated bool) string {
	if g.mysql8() && (repeated || c.declared == "int unsigned") {
		return "COALESCE(" + c.sql + ")"
	}
	return g.unindexed(c)
}

// scalar draws a subquery for a select list.
func (g *Generator) scalar(outer source, depth int) column {
	inner, tail := g.inside(outer, !g.oneIn(4), depth)
	c := g.aggregate(inner)
	if g.oneIn(3) {
		c, tail = pick(g, inner.columns...), tail+" ORDER BY "+g.totalOrder(inner)+" LIMIT 1"
	}
	return column{sql: "(SELECT " + c.sql + tail + ")", domain: c.domain}
}

// expression sometimes wraps a column in a computation. Its text may be repeated, so it binds nothing.
func (g *Generator) expression(c column) column {
	if !g.oneIn(4) {
		return c
	}
	computed := func(d *domain, formats ...string) column {
		return column{sql: fmt.Sprintf(pick(g, formats...), c.sql), domain: d, computed: true}
	}
	switch {
	case c.kind == integer:
		return computed(counts, "%s %% 3", "abs(%s)", "coalesce(%s, 5)", "NULLIF(%s, 1)", "%s + 1", "CASE WHEN %[1]s > 2 THEN %[1]s ELSE 0 END")
	case c.kind == decimal:
		return computed(c.domain, "%s * -2", "abs(%s)", "%s + 1")
	case c.kind == moment:
		return computed(counts, g.engine.Pick("CAST(EXTRACT(MONTH FROM %s) AS int)", "EXTRACT(MONTH FROM %s)"))
	case c.kind != text && c.kind != folded:
		return computed(truths, "(%s IS NULL)")
	case g.oneIn(4):
		return computed(counts, "char_length(%s)")
	}
	return computed(c.domain, "lower(%s)", "substr(%s, 2, 2)", "coalesce(%s, 'b')", "concat(%s, 'x')")
}
