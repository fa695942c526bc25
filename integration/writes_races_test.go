package integration

import (
	"fmt"
	"strings"
	"testing"

	"riffle/integration/testbed"
)

// raceTables makes drafts, whose n refers to one of so many tokens.
func raceTables(t *testing.T, bed *testbed.Bed, tokens int) *testbed.Conn {
	c := bed.Connect(t)
	rows := make([]string, tokens)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d)", i+1)
	}
	c.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY, n int, note int)", "CREATE TABLE tokens (id int PRIMARY KEY)")
	t.Cleanup(func() { c.Exec("DROP TABLE drafts, tokens") })
	c.Exec("INSERT INTO tokens VALUES " + strings.Join(rows, ","))
	return c
}

// startBlocked starts a write under READ COMMITTED, and returns once a shard has it wait for a row.
func startBlocked(t *testing.T, bed *testbed.Bed, shards []*testbed.Conn, sql string) <-chan testbed.Result {
	t.Helper()
	c := bed.Connect(t)
	c.Exec(bed.Engine.Pick("SET SESSION CHARACTERISTICS AS", "SET SESSION") + " TRANSACTION ISOLATION LEVEL READ COMMITTED")
	done := c.Start(sql)
	testbed.Eventually(t, "the write waits", func() bool {
		for _, shard := range shards {
			if shard.Value(bed.Engine.Pick("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'",
				"SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_row_lock_current_waits'")) != "0" {
				return true
			}
		}
		return false
	})
	return done
}

func TestWriteByKeysMeetsChangedRow(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, shards := raceTables(t, bed, 1100), bed.ConnectShards(t)
		joined := bed.Engine.Pick("UPDATE drafts SET n = t.id + 1 FROM tokens t WHERE t.id = drafts.n", "UPDATE drafts JOIN tokens t ON t.id = n SET n = t.id + 1")
		for _, race := range []struct {
			rival, write, want string
			mayRetry           bool
		}{
			{"n = -5", "DELETE FROM drafts WHERE n IN (SELECT id FROM tokens)", "-5", true},
			{"n = -5", joined, "-5", true},
			{"n = 20", "UPDATE drafts SET n = (SELECT id + 1 FROM tokens WHERE tokens.id = drafts.n)", "21", true},
			{"note = 1", joined, "11", false},
		} {
			c.Exec("DELETE FROM drafts", "INSERT INTO drafts VALUES (#{customer 1}, 10, 0)",
				"BEGIN", "UPDATE drafts SET "+race.rival+" WHERE id = #{customer 1}")
			done := startBlocked(t, bed, shards, race.write)
			c.Exec("COMMIT")
			if r := <-done; r.State == "40001" && race.mayRetry {
				c.Exec(race.write)
			} else {
				check(t, r.Err)
			}
			c.WantValue("SELECT max(n) FROM drafts", race.want)
		}
	})
}

func TestCleanUpSparesRowsThatCommitMeanwhile(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, holder, shards := raceTables(t, bed, 20), bed.Connect(t), bed.ConnectShards(t)
		for _, write := range []string{
			"DELETE FROM drafts WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE tokens.id = drafts.n)",
			"DELETE FROM drafts WHERE (SELECT count(*) FROM tokens WHERE tokens.id = drafts.n) = 0",
			"UPDATE drafts SET n = (SELECT id FROM tokens WHERE tokens.id = drafts.n)",
			"DELETE FROM drafts WHERE id NOT IN (SELECT id FROM (SELECT max(id) AS id FROM drafts GROUP BY n) newest)",
		} {
			c.Exec("DELETE FROM drafts", "DELETE FROM tokens WHERE id = 9999", "INSERT INTO drafts VALUES (#{customer 0}, 50, 0), (#{customer 1}, 50, 0)")
			holder.Exec("BEGIN", "SELECT n FROM drafts WHERE id = #{customer 0} FOR UPDATE")
			done := startBlocked(t, bed, shards, write)
			c.Exec("BEGIN", "INSERT INTO tokens VALUES (9999)", "INSERT INTO drafts VALUES (#{customer 2}, 9999, 0)", "COMMIT")
			holder.Exec("COMMIT")
			check(t, (<-done).Err)
			c.WantValue("SELECT count(*) FROM drafts WHERE n = 9999", "1")
			c.WantValue("SELECT count(*) FROM drafts WHERE n = 50 AND id = #{customer 0}", "0")
		}
	})
}
