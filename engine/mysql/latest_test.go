package mysql

import (
	"strings"
	"testing"

	"riffle/internal/sqltext"
)

const shareLock = " LOCK IN SHARE MODE"

func TestLatestLocksEverySelect(t *testing.T) {
	for _, want := range []string{
		"SELECT TRIM(a FROM b), 'select from'",
		"SELECT t.select FROM t ORDER BY 1 LIMIT ?~",
		"WITH c AS (SELECT a FROM t~) SELECT (SELECT 1 FROM u~) FROM c~",
		"{SELECT a FROM t~} UNION SELECT 1 UNION ALL {SELECT b FROM u USE INDEX FOR ORDER BY (i)~} ORDER BY 1 LIMIT 2",
		"(SELECT a FROM t LIMIT 1~) UNION (SELECT b FROM u~)",
		"SELECT a FROM t WHERE a IN (SELECT b FROM u~) FOR UPDATE SKIP LOCKED",
		"SELECT 1 FROM `information_schema`.tables",
	} {
		query := strings.NewReplacer("~", "", "{", "", "}", "").Replace(want)
		want = strings.NewReplacer("~", shareLock, "{", "(", "}", ")").Replace(want)
		if got := new(Engine).Latest(query, sqltext.Mode{Backticks: true}); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzLatest(f *testing.F) {
	f.Add("SELECT a FROM (SELECT b FROM t UNION SELECT c FROM u) x")
	f.Fuzz(func(t *testing.T, query string) {
		bare := strings.NewReplacer(shareLock, "", "(", "", ")", "").Replace
		if got := new(Engine).Latest(query, sqltext.Mode{Backticks: true}); bare(got) != bare(query) {
			t.Errorf("%q became %q", query, got)
		}
	})
}
