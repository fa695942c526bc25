package sqlgen

import (
	"regexp"
	"strings"
)

// MySQL and MariaDB have faults that no optimizer_switch rules out. Where a statement could meet one, it holds a detour
// in a comment: text that keeps the server from the faulty plan, and that by SQL's rules cannot change the answer.

func detour(needed bool, text string) string {
	if !needed {
		return ""
	}
	return "/*=" + text + "=*/"
}

var (
	uncomment = strings.NewReplacer("/*=", " ", "=*/", " ")
	viewName  = regexp.MustCompile(`\bview\d\b`)
)

// Detoured is a statement with its detours taken, and those of its views. Only the oracle has these views.
func Detoured(sql string) string {
	return viewName.ReplaceAllString(uncomment.Replace(sql), "detoured_$0")
}

// secondTable keeps an IN from becoming a bare lookup in a derived table, which drops the subquery's conditions.
func (g *Generator) secondTable() string { return detour(g.mysql8(), ", (SELECT 1) AS one") }

// sortedGroups is a HAVING, which may be empty, that keeps the groups out of a temporary table. There a LATERAL has stale keys.
func (g *Generator) sortedGroups(having string) string {
	if having == "" {
		return detour(g.mysql8(), "HAVING count(DISTINCT 0) >= 0")
	}
	return having + detour(g.mysql8(), "AND count(DISTINCT 0) >= 0")
}

// guarded is an aggregate. One of DISTINCT values may be stale where a correlated query finds no rows.
func (g *Generator) guarded(call, empty string) string {
	needed := g.mysql8() && strings.Contains(call, "(DISTINCT ")
	return detour(needed, "IF(count(*),") + call + detour(needed, ", "+empty+")")
}

// storedApart is the query of a CTE. The table of an EXCEPT or INTERSECT cannot have two readers.
func (g *Generator) storedApart(query string) string {
	if !strings.Contains(query, " EXCEPT ") && !strings.Contains(query, " INTERSECT ") {
		return query
	}
	return detour(g.mysql8(), "SELECT * FROM (") + query + detour(g.mysql8(), ") AS apart LIMIT 1000000")
}

// nullable is an operand of a set operation. As a derived table, an EXCEPT or INTERSECT may otherwise have no room for NULL.
func (g *Generator) nullable(operand string, columns int) string {
	return detour(g.mysql8(), "(") + operand + detour(g.mysql8(), "UNION ALL SELECT NULL"+strings.Repeat(", NULL", columns-1)+" FROM DUAL WHERE FALSE)")
}

// unindexed is a number that a subquery offers. In an index, MariaDB overlooks the NULLs for a number that is out of range.
func (g *Generator) unindexed(c column) string {
	needed := g.mariaDB() && (c.kind == integer || c.kind == decimal)
	return detour(needed, "COALESCE(") + c.sql + detour(needed, ")")
}

// maybeNull is a column whose IS NULL is compared. If it never is, MariaDB moves the test to where its table is not known.
func (g *Generator) maybeNull(c column) string {
	return detour(g.mariaDB(), "NULLIF(") + c.sql + detour(g.mariaDB(), ", NULL)")
}

// asDecimal follows what an ANY or ALL compares with. To find the extreme of those, MariaDB may take unsigned integers for signed.
func (g *Generator) asDecimal(c column) string {
	return detour(g.mariaDB() && c.family == "unsigned", "+ 0.0")
}

// unrounded is a column that is compared with a subquery's value. To look that up in an index of integers, MySQL rounds it.
func (g *Generator) unrounded(c column, operator string, value column) string {
	return c.sql + detour(g.mysql8() && operator == " = " && c.kind == integer && value.kind != integer, "+ 0")
}

// unfixed is a column that equals another. If a condition fixes that to a fraction, MariaDB rounds it for an index of integers.
func (g *Generator) unfixed(c, other column) string {
	return c.sql + detour(g.mariaDB() && c.kind == integer && other.kind == decimal, "+ 0")
}

// joinedOnly is the column of a min or max. Beside a LATERAL table MySQL takes that from an index, whether or not its row joins.
func (g *Generator) joinedOnly(s source, c column) string {
	needed := g.mysql8() && strings.Contains(s.from, "LATERAL")
	return detour(needed, "COALESCE(") + c.sql + detour(needed, ")")
}

var derivedColumn = regexp.MustCompile(`\b(a\d+)\.(v\d+)\b`)

// unaliased is an ORDER BY in which MySQL cannot take a view's column for the select item of that name, if that is another of its columns.
// Riffle's shards would do the same, so this is no detour: both sides get it.
func (g *Generator) unaliased(order, query string) string {
	if !g.mysql8() {
		return order
	}
	return derivedColumn.ReplaceAllStringFunc(order, func(key string) string {
		table, name, _ := strings.Cut(key, ".")
		for _, item := range derivedColumn.FindAllString(query, -1) {
			if item != key && strings.HasPrefix(item, table+".") && strings.Contains(query, item+" AS "+name) {
				return "COALESCE(" + key + ")"
			}
		}
		return key
	})
}

// testedRows is the HAVING of a SELECT DISTINCT. With none, MariaDB forgets the OFFSET of distinct constants.
func (g *Generator) testedRows() string { return detour(g.mariaDB(), "HAVING RAND() < 2") }

// storedView comes before VIEW. MariaDB merges views whatever its switches say, and may then overlook an outer join.
func (g *Generator) storedView() string { return detour(g.mariaDB(), "ALGORITHM = TEMPTABLE") }
