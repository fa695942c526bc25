package integration

import (
	"strings"
	"testing"

	"riffle/integration/testbed"
)

func TestGatherLimit(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := testbed.Pair{Oracle: testbed.Connect(t, bed.OracleURL), Riffle: bed.StartRiffle(t, "gather: {max_rows: 2000}").Connect(t)}
		// These would pass the limit unless their work were pushed down.
		for _, sql := range []string{
			"SELECT count(*), avg(score) FROM ledger",
			"SELECT count(*) FROM (SELECT id FROM ledger WHERE zone < 3) counted",
			"SELECT DISTINCT zone FROM ledger ORDER BY zone",
			"SELECT zone, count(DISTINCT score % 50) FROM ledger GROUP BY zone ORDER BY zone",
			"SELECT id, count(*) FROM ledger GROUP BY id ORDER BY id LIMIT 5",
			"SELECT count(*) FROM ledger l JOIN customers c ON c.credit = l.zone WHERE l.score = ?{7}",
			"SELECT l.id, t.fee FROM (SELECT * FROM ledger ORDER BY booked, id LIMIT 9 OFFSET 20000) l LEFT JOIN tariffs t ON t.weight = l.zone ORDER BY l.id",
			"SELECT l.id, t.fee FROM ledger l LEFT JOIN tariffs t ON t.weight = l.zone ORDER BY l.booked, l.id LIMIT 9",
			"SELECT l.id FROM tariffs t JOIN ledger l ON l.score = t.weight WHERE t.fee > 6 ORDER BY l.id",
			"SELECT EXISTS (SELECT 1 FROM ledger) AS any_row",
			"SELECT count(*) FROM ledger WHERE score = (SELECT max(weight) FROM parcels)",
			"SELECT count(*) FROM ledger WHERE zone IN (SELECT zone FROM ledger WHERE score > ?{5})",
			"SELECT count(*) FROM ledger WHERE score > (SELECT avg(score) FROM ledger)",
			"SELECT count(*) FROM ledger WHERE tag IN (SELECT label FROM parcels WHERE weight = 3)",
			"SELECT count(*) FROM (SELECT * FROM (SELECT id FROM ledger ORDER BY booked) sorted LIMIT 5) page",
			"SELECT id, (SELECT zone FROM ledger l WHERE l.id = p.recipient_id) AS z FROM parcels p ORDER BY price * 2, id LIMIT 5",
		} {
			pair.Same(sql)
		}
		testbed.NeedsRiffle(t)
		pair.Riffle.WantState("SELECT max(n) FROM (SELECT rank() OVER (ORDER BY score, id) AS n FROM ledger) ranked", "54000")
	})
}

func TestGatherLeavesNothingBehind(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		r, shards := bed.StartRiffle(t), bed.ConnectShards(t)
		wantClean := func(when string) {
			for _, shard := range shards {
				testbed.Eventually(t, "the temporary tables are gone "+when, func() bool {
					return shard.Value("SELECT count(*) FROM pg_class WHERE relpersistence = 't'") == "0"
				})
			}
		}
		const ranked = " FROM (SELECT rank() OVER (ORDER BY score, id) AS n FROM ledger) ranked"
		c := r.Connect(t)
		c.WantValue("SELECT max(n)"+ranked, "30000")
		wantClean("after an answer")
		c.WantState("SELECT max(1 / (n - 20000))"+ranked, "22012")
		wantClean("after an error")
		c.Stall("SELECT repeat('x', 9000), n" + ranked)
		c.Drop()
		wantClean("after a client left")
		r.Connect(t).Stall("SELECT repeat('x', 9000), n" + ranked)
		r.Kill()
		wantClean("after Riffle was killed")
	})
}

func TestExplainNamesAMissingIndex(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		for order, missing := range map[string]bool{"zone, id": true, "booked, id": false} {
			var plan string
			for _, row := range c.Rows("EXPLAIN SELECT tag FROM ledger ORDER BY " + order + " LIMIT 10 OFFSET 25000") {
				plan += strings.Join(row, " ") + "\n"
			}
			if strings.Contains(strings.ToUpper(plan), "CREATE INDEX") != missing {
				t.Errorf("by %s an index is missing: %t; the plan is\n%s", order, missing, plan)
			}
		}
	})
}
