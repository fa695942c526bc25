package integration

import (
	"path/filepath"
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
			"SELECT count(*), round(min(score / 7), 2), round(max(score / 7), 2) FROM ledger",
			"SELECT id FROM ledger WHERE score / 7 = (SELECT max(score / 7) FROM ledger) ORDER BY id LIMIT 5",
			"SELECT id FROM ledger WHERE zone < (SELECT score / 7 FROM ledger ORDER BY id LIMIT 1) ORDER BY id LIMIT 5",
			"SELECT l.id, round(l.part, 2) FROM (SELECT id, zone, score / 7 AS part FROM ledger) l LEFT JOIN parcels p ON p.weight = l.zone - 99 ORDER BY l.id LIMIT 9",
			"SELECT id FROM ledger WHERE score > (SELECT avg(weight) FROM tariffs) ORDER BY id LIMIT 5",
			"SELECT id FROM ledger WHERE score > (SELECT max(weight) / 3 FROM parcels) ORDER BY id LIMIT 5",
			"SELECT sum(part) FROM (SELECT score, score / 7 AS part FROM ledger) l WHERE score = ?{7}",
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

func TestGatherLimitCountsInlineRows(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := bed.StartRiffle(t, "gather: {max_rows: 20}").Connect(t)
		c.Exec("SELECT count(*) FROM ledger")
		c.WantState("SELECT id, rank() OVER (ORDER BY id) FROM samples", "54000")
	})
}

// stagedTables counts the temporary tables on the shards, with those that are still being filled.
func stagedTables(t *testing.T, bed *testbed.Bed, shards []*testbed.Conn) (count int) {
	for _, shard := range shards {
		switch bed.Dialect {
		case "postgres":
			count += len(shard.Rows("SELECT 1 FROM pg_class WHERE relpersistence = 't' UNION ALL SELECT 1 FROM pg_stat_activity " +
				"WHERE pid <> pg_backend_pid() AND xact_start IS NOT NULL AND query LIKE '%riffle_input%'"))
		case "mysql8":
			count += len(shard.Rows("SELECT 1 FROM information_schema.innodb_temp_table_info"))
		default: // only its files show another session's tables
			count += len(must(filepath.Glob(shard.Value("SELECT @@tmpdir") + "/#sql-temptable-*"))(t))
		}
	}
	return count
}

func TestGatherLeavesNothingBehind(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, shards := bed.StartRiffle(t, "gather: {max_rows: 40000}"), bed.ConnectShards(t)
		wantStaged := func() {
			testbed.Eventually(t, "a table is staged", func() bool { return stagedTables(t, bed, shards) > 0 })
		}
		wantClean := func(when string) {
			testbed.Eventually(t, "the shards are clean after "+when, func() bool {
				return stagedTables(t, bed, shards) == 0 && bed.Running(shards, "ledger") == 0
			})
		}
		ranked := func(items, filter string) string {
			return "SELECT " + items + " FROM (SELECT rank() OVER (ORDER BY score, id) AS n FROM (SELECT id, score FROM ledger WHERE " + filter + ") l) ranked"
		}
		const overflows = "22003"
		c := r.Connect(t)
		c.WantValue(ranked("max(n)", "TRUE"), "30000")
		wantClean("an answer")
		c.WantState(ranked("max(exp(n))", "TRUE"), overflows)
		wantClean("an error in the last step")
		c.WantState(ranked("max(n)", "exp(id % 1048576 / 25) > 0"), overflows)
		wantClean("an error in an input")
		c.WantState("SELECT count(*) FROM ledger a JOIN ledger b ON a.score = b.score + 1", "54000")
		wantClean("too many rows")

		// Its rows trickle in for a quarter of a minute.
		slow := ranked("max(n)", "id % 100 > 0 OR "+bed.Engine.Pick("pg_sleep(0.05)::text = ''", "sleep(0.05) = 0"))
		cancel, reply := must(c.Canceller())(t), c.Start(slow)
		wantStaged()
		check(t, cancel(t.Context()))
		if got := (<-reply).State; got != bed.Engine.Pick("57014", "70100") {
			t.Errorf("a cancelled gather ended with %q", got)
		}
		wantClean("a cancel")
		c.WantValue(ranked("max(n)", "TRUE"), "30000")

		wide := ranked("repeat('x', 9000), n", "TRUE")
		for _, end := range []func(*testbed.Conn){(*testbed.Conn).Drop, func(*testbed.Conn) { r.Kill() }} {
			gathering, reading := r.Connect(t), r.Connect(t)
			reply = gathering.Start(slow)
			wantStaged()
			reading.Stall(wide)
			end(reading)
			gathering.Drop()
			<-reply
			wantClean("a client left, or Riffle was killed")
		}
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
