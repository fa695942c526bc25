package sqlparse

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

var (
	standard  = sqltext.Mode{}
	backticks = sqltext.Mode{Backticks: true, BackslashEscapes: true, DoubleQuotedStrings: true, PipesAreOr: true}
)

type example struct {
	mode      sqltext.Mode
	sql, want string
}

// groupings are conditions, and the same with brackets round each operation. Routing relies on these.
var groupings = []example{
	{standard, "a = 1 OR b = 2 AND NOT c = 3", "((a = 1) OR ((b = 2) AND (NOT (c = 3))))"},
	{standard, "a = 1 IS NOT TRUE", "((a = 1) IS NOT TRUE)"},
	{standard, "a BETWEEN 1 AND 2 AND b", "((a BETWEEN 1 AND 2) AND b)"},
	{standard, "a BETWEEN 1 AND 2 = b", "((a BETWEEN 1 AND 2) = b)"},
	{standard, "a = b IN (1, 2)", "(a = (b IN (1, 2)))"},
	{standard, "a || b = c", "((a || b) = c)"},
	{standard, "a = 1 + 2 * -3::int", "(a = (1 + (2 * (-(3::int)))))"},
	{standard, "a OPERATOR(pg_catalog.+) 1 = b", "((a OPERATOR(pg_catalog.+) 1) = b)"},
	{standard, "a AT TIME ZONE 'UTC' < b", "((a AT TIME ZONE 'UTC') < b)"},
	{standard, "a IS DISTINCT FROM b OR c", "((a IS DISTINCT FROM b) OR c)"},
	{standard, "a NOT LIKE b ESCAPE c AND d", "((a NOT LIKE b ESCAPE c) AND d)"},
	{backticks, "a = 1 || b = 2 && c", "((a = 1) || ((b = 2) && c))"},
	{backticks, "a = 1 XOR b AND c", "((a = 1) XOR (b AND c))"},
	{backticks, "!a = 1", "((!a) = 1)"},
	{backticks, "a = 1 = 0", "((a = 1) = 0)"},
	{backticks, "a = 1 | 2 & 3", "(a = (1 | (2 & 3)))"},
	{backticks, "@a := b = 1 OR c", "(@a := ((b = 1) OR c))"},
}

// outlines are statements, and their tables, columns and aliases as outline lists them.
var outlines = []example{
	{standard, "SELECT t.a x, b AS y, count(*) all, c end FROM s.t", "t.a b c; s.t; x y all end"},
	{standard, "SELECT values FROM ONLY (t) WHERE (values) > 1", "values values; t; "},
	{standard, "SELECT 1 FROM t WHERE a > numeric(5,1) '1' AND b > pg_catalog.date 'x' AND c > time(3) with time zone 'x'", "a b c; t; "},
	{standard, "SELECT extract(year FROM a), position(b IN c), trim(BOTH d FROM e), collation for (f)", "a b c d e f; ; "},
	{standard, "SELECT xmlelement(name n, xmlattributes(a AS b), c), xmlserialize(content d AS text)", "a c d; ; "},
	{standard, "SELECT json_value(a, '$' DEFAULT 0 ON EMPTY), json_array(SELECT b FROM t), json_object(c: d)", "a b c d; t; "},
	{standard, "SELECT sum(a ORDER BY b) FILTER (WHERE c) OVER (PARTITION BY d ROWS e PRECEDING)", "a b c d e; ; "},
	{standard, "SELECT 1 FROM a JOIN b JOIN c ON x ON y", "x y; (a (b c)); "},
	{standard, "SELECT 1 FROM a JOIN b USING (k) AS j, ROWS FROM (f(x) AS (n int), g(y))", "x y; (a b); "},
	{standard, "WITH w AS (TABLE a) (SELECT x FROM w) UNION (SELECT y FROM b LIMIT (SELECT z FROM c))", "x y z; a w b c; "},
	{standard, "SELECT ((SELECT x FROM a) + 1) FROM ((SELECT y FROM b) p CROSS JOIN c)", "x y; a b (? c); "},
	{standard, "UPDATE t SET a = (SELECT b FROM u) FROM v WHERE c RETURNING d", "b c d; u t v; "},
	{backticks, "SELECT a 'x' FROM t USE INDEX (i) WHERE b > {ts '2025-01-01'} + INTERVAL c DAY LIMIT 1, 2", "a b c; t; x"},
	{backticks, "SELECT 1 FROM a JOIN b JOIN c ON x LEFT JOIN d ON y ON z", "x y z; (a ((b c) d)); "},
	{backticks, "SELECT 1 FROM a JOIN b JOIN c ON x", "x; ((a b) c); "},
	{backticks, "SELECT 1 FROM {oj a LEFT OUTER JOIN b ON x}", "x; (a b); "},
	{backticks, "SELECT group_concat(DISTINCT a ORDER BY b SEPARATOR ','), MATCH (c) AGAINST (d IN BOOLEAN MODE)", "a b c d; ; "},
	{backticks, "INSERT INTO t (a) SELECT b FROM u JOIN v ON DUPLICATE KEY UPDATE a = VALUES(c)", "b c; (u v) t; "},
}

// unreadable statements must not be taken for others. Some hide a table where the parser skips text.
var unreadable = []example{
	{standard, "SELECT json_value(a, '$' DEFAULT (SELECT b FROM t) ON EMPTY)", "SELECT"},
	{standard, "SELECT 1 FROM t TABLESAMPLE system ((SELECT 1 FROM u))", "SELECT"},
	{standard, "SELECT a INTO copy FROM t", "copy"},
	{standard, "SELECT a FROM t; SELECT b", "SELECT"},
	{standard, "SELECT (a FROM t", "FROM"},
	{backticks, "SELECT a FROM t INTO OUTFILE 'f'", "OUTFILE"},
}

func mustParse(t *testing.T, sql string, mode sqltext.Mode) *ast.Query {
	t.Helper()
	q, err := Parse(sql, 0, mode)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return q
}

func TestOperatorsGroupAsOnTheServers(t *testing.T) {
	for _, c := range groupings {
		sql := "SELECT " + c.sql
		if got := bracketed(sql, mustParse(t, sql, c.mode).Select.Items[0].Expr); got != c.want {
			t.Errorf("%s reads as %s, want %s", c.sql, got, c.want)
		}
	}
}

func bracketed(sql string, e *ast.Expr) string {
	if len(e.Args) == 0 {
		return sql[e.Start:e.End]
	}
	text, at := "(", e.Start
	for _, arg := range e.Args {
		text, at = text+sql[at:arg.Start]+bracketed(sql, arg), arg.End
	}
	return text + sql[at:e.End] + ")"
}

func TestEveryTableAndColumnIsFound(t *testing.T) {
	for _, c := range outlines {
		var o outline
		if o.query(mustParse(t, c.sql, c.mode)); o.String() != c.want {
			t.Errorf("%s has %q, want %q", c.sql, o.String(), c.want)
		}
	}
}

func TestUnreadableStatementsNameTheirPlace(t *testing.T) {
	for _, c := range unreadable {
		_, err := Parse(c.sql, 0, c.mode)
		if u, is := errors.AsType[*Unreadable](err); !is || u.Near != c.want {
			t.Errorf("%s gives %v, want it unreadable near %q", c.sql, err, c.want)
		}
	}
}

// FuzzParse checks that any text is read or rejected, and that what is read can be spliced by its spans.
func FuzzParse(f *testing.F) {
	for _, c := range slices.Concat(outlines, unreadable) {
		f.Add(c.sql, c.mode.Backticks)
	}
	for _, c := range groupings {
		f.Add("SELECT 1 FROM t WHERE "+c.sql+" ORDER BY 1 LIMIT 2", c.mode.Backticks)
	}
	f.Fuzz(func(t *testing.T, sql string, quotesWithBackticks bool) {
		mode := standard
		if quotesWithBackticks {
			mode = backticks
		}
		st, err := sqltext.Scan(sql, mode)
		if err != nil || st == nil {
			return
		}
		q, err := Parse(string(st.Shape), 0, mode)
		if err != nil {
			return
		}
		var o outline
		o.query(q)
		for _, span := range o.spans {
			if span.Start > span.End || !(ast.Span{End: len(st.Shape)}).Holds(span) {
				t.Fatalf("the span %v is no stretch of %q", span, st.Shape)
			}
		}
	})
}

// An outline lists a statement's parts.
type outline struct {
	columns         []*ast.Expr
	tables, aliases []string
	spans           []ast.Span
}

func (o *outline) String() string {
	slices.SortFunc(o.columns, func(a, b *ast.Expr) int { return a.Start - b.Start })
	var columns []string
	for _, e := range o.columns {
		columns = append(columns, strings.Join(e.Names, "."))
	}
	return strings.Join(columns, " ") + "; " + strings.Join(o.tables, " ") + "; " + strings.Join(o.aliases, " ")
}

func (o *outline) query(q *ast.Query) {
	if q == nil {
		return
	}
	o.spans = append(o.spans, q.Span, q.Body, q.Lock)
	for _, cte := range q.With {
		o.query(cte.Query)
	}
	for _, part := range []*ast.Query{q.Left, q.Right, q.Inner} {
		o.query(part)
	}
	if s := q.Select; s != nil {
		o.spans = append(o.spans, s.Span, s.Head, s.ItemList, s.FromList, s.Tail, s.GroupList)
		o.items(s.Items)
		o.from(s.From)
		o.exprs(slices.Concat(s.DistinctOn, s.GroupBy, []*ast.Expr{s.Where, s.Having})...)
	} else if w := q.Write; w != nil {
		o.query(w.Rows)
		assignments := w.Set
		if w.Conflict != nil {
			assignments = slices.Concat(w.Set, w.Conflict.Set)
		}
		for _, a := range assignments {
			o.exprs(a.Value)
		}
		o.from(w.From)
		o.exprs(w.Where)
		o.items(w.Returning)
	}
	for _, key := range q.OrderBy {
		o.exprs(key.Expr)
	}
	o.exprs(append(q.Values, q.Limit, q.Offset)...)
}

func (o *outline) items(items []ast.Item) {
	for _, item := range items {
		if o.exprs(item.Expr); item.Alias != "" {
			o.aliases = append(o.aliases, item.Alias)
		}
	}
}

func (o *outline) from(sources []*ast.Source) {
	for _, s := range sources {
		if name := o.source(s); name != "?" {
			o.tables = append(o.tables, name)
		}
	}
}

func (o *outline) source(s *ast.Source) string {
	o.spans = append(o.spans, s.Span)
	o.query(s.Query)
	o.exprs(s.Call, s.On)
	switch s.Kind {
	case ast.Join:
		return fmt.Sprintf("(%s %s)", o.source(s.Left), o.source(s.Right))
	case ast.Table:
		return s.Name.String()
	}
	return "?"
}

func (o *outline) exprs(exprs ...*ast.Expr) {
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if o.spans = append(o.spans, e.Span); e.Kind == ast.Column {
				o.columns = append(o.columns, e)
			}
			o.query(e.Query)
			return true
		})
	}
}
