package feed_test

import (
	"strings"
	"testing"

	"riffle/engine/postgres"
	"riffle/internal/catalog"
	"riffle/internal/feed"
	"riffle/internal/sqltext"
)

const fromChanges = " FROM riffle.changes WHERE riffle_after($1)"

var (
	engine    = postgres.New()
	functions = &catalog.Catalog{Functions: map[string]*catalog.Function{
		"count": {Effects: catalog.Aggregate}, "now": {Effects: catalog.Clock}, "balance": {Effects: catalog.UserDefined},
	}}
	outcomes = map[string]string{
		"SELECT 1 FROM changes WHERE note = 'riffle.changes' /* riffle.changes */": "not of the feed",
		"SELECT riffle_cursor() FROM orders ORDER BY id":                           "not of the feed",

		"SELECT riffle_feed_position()::text AS place":                                       "read",
		`SELECT c.*, now() FROM "riffle"."changes" c FETCH FIRST ROW ONLY`:                   "read",
		"select (riffle_cursor()) FROM RIFFLE.CHANGES WHERE (riffle_after(NULL)) IS TRUE":    "read",
		"SELECT row_data" + fromChanges + " = $2 AND riffle_wait($3) AND table_name IN ($4)": "read",
		"SELECT 1 FROM riffle.changes WHERE TRUE = riffle_after($1) AND $2 = riffle_wait(1)": "read",

		"SELECT 1" + fromChanges + " IS NOT TRUE":                   "riffle_after has no meaning",
		"SELECT 1" + fromChanges + " = FALSE":                       "riffle_after has no meaning",
		"SELECT riffle_feed_table($1)":                              "read",
		"SELECT riffle_feed_table($1), 1":                           "stands alone",
		"SELECT riffle_feed_table()":                                "stands alone",
		"SELECT riffle_feed_table(lower($1))":                       "is computed",
		"SELECT riffle_feed_position(), 1":                          "stands alone",
		"SELECT riffle_feed_position() FROM orders":                 "cannot be joined",
		"SELECT * FROM (SELECT 1" + fromChanges + ") page":          "cannot be joined",
		"INSERT INTO copies SELECT *" + fromChanges:                 "plain SELECT",
		"SELECT DISTINCT operation" + fromChanges:                   "one change",
		"SELECT count(*)" + fromChanges:                             "count does more",
		"SELECT balance(1)" + fromChanges:                           "balance does more",
		"SELECT rank() OVER ()" + fromChanges:                       "rank does more",
		"SELECT riffle_has_more()" + fromChanges:                    "riffle_has_more has no meaning",
		"SELECT 1" + fromChanges + " AND riffle_after($2)":          "riffle_after has no meaning",
		"SELECT 1" + fromChanges + " AND NOT riffle_wait(1)":        "riffle_wait has no meaning",
		"SELECT 1" + fromChanges + " AND EXISTS (SELECT 1)":         "subquery",
		"SELECT 1" + fromChanges + " LIMIT 1 + 1":                   "is computed",
		"SELECT 1 FROM riffle.changes WHERE riffle_after('a' || 1)": "is computed",
	}
)

func parse(sql string) (outcome string) {
	mode := engine.StartupSettings(nil).Mode
	st, err := sqltext.Scan(sql, mode)
	if err != nil || st == nil || !st.Plannable {
		return "not a query"
	}
	switch q, err := feed.Parse(string(st.Shape), mode, functions, engine); {
	case err != nil:
		return err.Error()
	case q == nil:
		return "not of the feed"
	case strings.Contains(q.Described, "riffle_after(") && !strings.Contains(sql, "'") && !strings.Contains(sql, `"`):
		return "a shard would be sent riffle_after"
	}
	return "read"
}

func TestParse(t *testing.T) {
	for sql, want := range outcomes {
		if got := parse(sql); got != want && (want == "read" || !strings.Contains(got, want)) {
			t.Errorf("%s\n  got %s, want %s", sql, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for sql := range outcomes {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if got := parse(sql); strings.HasPrefix(got, "a shard would") {
			t.Errorf("%s\n  %s", sql, got)
		}
	})
}
