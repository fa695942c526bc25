package integration

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"riffle/integration/testbed"
)

func planText(r testbed.Result) string {
	var text strings.Builder
	for _, row := range r.Rows {
		text.WriteString(strings.Join(row, "|") + "\n")
	}
	return text.String()
}

// wantPlan checks each pattern against a plan, sent in every mode. One that starts with ! must not match.
func wantPlan(t *testing.T, engine testbed.Engine, c *testbed.Conn, sql string, patterns ...string) {
	t.Helper()
	for _, mode := range engine.Modes() {
		plan := planText(c.Must(sql, mode))
		for _, pattern := range patterns {
			pattern, absent := strings.CutPrefix(pattern, "!")
			if regexp.MustCompile("(?m)"+pattern).MatchString(plan) == absent {
				t.Errorf("%s\n  %s: want %q to match: %v, in\n%s", sql, mode, pattern, !absent, plan)
			}
		}
	}
}

func TestExplain(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, engine := bed.Connect(t), bed.Engine
		const lookup = "SELECT * FROM customers WHERE id = ?{customer 2}"
		wantPlan(t, engine, c, "EXPLAIN "+lookup, `^Route to shard2$`, `!shard[013]`, `^  SELECT \* FROM customers`,
			engine.Pick("Scan .*on customers", "table=customers"), "!time=")
		wantPlan(t, engine, c, "EXPLAIN ANALYZE "+lookup, `^Route to shard2$`, `^Shard shard2: time=\d`, `rows=1\b`)

		const page = "SELECT id FROM parcels WHERE state <> ?{'x'} ORDER BY price LIMIT ?{5} OFFSET 2"
		wantPlan(t, engine, c, "EXPLAIN "+page, `^Merge by price, id on shard0, shard1, shard2, shard3$`, `FROM parcels WHERE .* LIMIT 7$`, "!rows=")
		wantPlan(t, engine, c, "EXPLAIN ANALYZE "+page, `^Shard shard0: rows=[1-7] time=\d`, `^Shard shard3: rows=[1-7] `, `^Merge: rows=5 time=\d`, `^Execution Time`)
		wantPlan(t, engine, c, "EXPLAIN SELECT id FROM parcels WHERE customer_id IN (?{customer 1}, ?{customer 3}) ORDER BY price",
			`on shard1, shard3$`, `!shard[02]`)
		wantPlan(t, engine, c, "EXPLAIN ANALYZE SELECT avg(price) FROM parcels", `^Finish on `, `^  Input 1$`, `(?i)sum\(price\)`, `^Merge: rows=1 `)
		wantPlan(t, engine, c, "EXPLAIN SELECT id, riffle_cursor() FROM parcels WHERE riffle_after(?{''}) ORDER BY price LIMIT 3", `LIMIT 3$`, `!<key`)

		const deep = " LIMIT 5 OFFSET 100000"
		wantPlan(t, engine, c, "EXPLAIN SELECT * FROM parcels ORDER BY weight + 0"+deep, `deep OFFSET`)
		wantPlan(t, engine, c, "EXPLAIN SELECT * FROM customers ORDER BY credit"+deep, `faster with: CREATE INDEX .*customers.*credit`)
		wantPlan(t, engine, c, "EXPLAIN SELECT * FROM timeline ORDER BY opened"+deep, `select by index probes`, `!CREATE INDEX`)

		asJSON := engine.Pick("EXPLAIN (FORMAT JSON) ", "EXPLAIN FORMAT=JSON ")
		for _, mode := range engine.Modes() {
			if plan := planText(c.Must(asJSON+lookup, mode)); !json.Valid([]byte(plan)) || !strings.Contains(plan, "customers") {
				t.Errorf("%s: want the shard's plan as JSON, got %s", mode, plan)
			}
		}
		c.WantState(asJSON+page, "0A000")
		if engine == testbed.Postgres {
			c.WantState("EXPLAIN (no_such_option) "+page, "42601")
			c.Exec("PREPARE lookup AS SELECT * FROM customers WHERE id = $1")
			wantPlan(t, engine, c, "EXPLAIN (ANALYZE, COSTS off) EXECUTE lookup(#{customer 3} + 0)", `^Route to shard3$`, `actual`)
			wantPlan(t, engine, c, "EXPLAIN (SELECT 1 AS execute)", `^Route to`)
		}
		c.WantState("EXPLAIN SELECT no_such_column FROM parcels", engine.Pick("42703", "42S22"))
		c.WantState("EXPLAIN SELECT id FROM parcels WHERE riffle_after('forged') ORDER BY price LIMIT 3", "22023")
	})
}

func TestExplainWrites(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c, engine := bed.Connect(t), bed.Engine
		const census = "SELECT (SELECT sum(coins) FROM wallets), (SELECT count(*) FROM messages), (SELECT count(*) FROM couriers), (SELECT count(*) FROM journal)"
		before := planText(c.Must(census, testbed.Plain))
		for sql, patterns := range map[string][]string{
			"UPDATE wallets SET coins = ?{7} WHERE id = ?{customer 1}":                                   {`^Route to shard1$`, `^Plan on the shard`},
			"DELETE FROM wallets WHERE coins > ?{0}":                                                     {`^Write on shard0, shard1, shard2, shard3$`, `^  DELETE FROM wallets`},
			"DELETE FROM wallets WHERE coins < (SELECT avg(credit) FROM customers)":                      {`Input 1`},
			"INSERT INTO messages (customer_id, body) VALUES (?{customer 3}, 'a')":                       {`^Write on shard3$`, `<new id>`, `^Plan on the shard`},
			"INSERT INTO messages (customer_id, body) VALUES (?{customer 3}, 'a'), (?{customer 0}, 'b')": {`shard0\n.*'b'`, `shard3\n.*'a'`, `!'a'.*'b'`},
			"INSERT INTO members (nick) VALUES (?{'a'})":                                                 {`^Write each row`, `<new id>`},
			"INSERT INTO messages (customer_id, body) SELECT id, name FROM customers WHERE credit > 5":   {`^Write each row`, `rows from: .*SELECT .* FROM customers`},
			"INSERT INTO couriers (name) VALUES ('a')":                                                   {`^Write on shard0, shard1, shard2, shard3$`},
			"INSERT INTO journal VALUES (?{99}, 'a')":                                                    {`^Route to shard0$`},
		} {
			wantPlan(t, engine, c, "EXPLAIN "+sql, patterns...)
		}
		const raise = "UPDATE wallets SET coins = coins + 1"
		if engine == testbed.MySQL {
			c.WantState("EXPLAIN ANALYZE "+raise, "0A000")
		} else {
			wantPlan(t, engine, c, "EXPLAIN WITH gone AS (DELETE FROM wallets RETURNING coins) SELECT sum(coins) FROM gone", `^Write in steps`)
			c.Exec("BEGIN")
			wantPlan(t, engine, c, "EXPLAIN ANALYZE "+raise, `^Shard shard2: `, `^Write: rows=`+c.Value("SELECT count(*) FROM wallets")+" ")
			if planText(c.Must(census, testbed.Plain)) == before {
				t.Error("EXPLAIN ANALYZE did not run the write")
			}
			c.Exec("ROLLBACK")
		}
		if after := planText(c.Must(census, testbed.Plain)); after != before {
			t.Errorf("the rows have changed from %s to %s", before, after)
		}
	})
}
