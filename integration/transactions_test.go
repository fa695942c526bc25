package integration

import (
	"strings"
	"testing"
	"time"

	"riffle/integration/testbed"
)

func TestProceduresThatEndTransactions(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		t.Cleanup(func() { bed.Reset(t) })
		setUp := bed.Pair(t)
		const note = "INSERT INTO journal VALUES (k, 'called'); "
		for name, body := range map[string]string{
			"commits":        "START TRANSACTION; " + note + "COMMIT;",
			"stays_open":     "START TRANSACTION; " + note,
			"fails_midway":   "START TRANSACTION; " + note + note + "COMMIT;",
			"undoes_second":  note + "COMMIT; SET k = k + 1; " + note + "ROLLBACK;",
			"might_commit":   note + "IF k < 0 THEN COMMIT; END IF;",
			"goes_manual":    "SET autocommit = 0;",
			"notes_mode":     "INSERT INTO journal VALUES (@@autocommit, 'mode');",
			"goes_auto":      "SET @@session.autocommit = 1;",
			"notes_manually": "SET autocommit = 0; " + note + note,
			"truncates":      "TRUNCATE journal;",
		} {
			setUp.Exec("CREATE PROCEDURE " + name + "(k int) BEGIN " + body + " END")
			defer setUp.Exec("DROP PROCEDURE " + name)
		}
		const later = "INSERT INTO journal VALUES (9, 'later'); "
		pay := addCoins(1, 1) + "; "
		for _, script := range []string{
			"SET autocommit = 0; CALL commits(1); " + later + pay + "ROLLBACK",
			"SET autocommit = 0; CALL undoes_second(1); " + later + pay + "COMMIT",
			"BEGIN; CALL commits(1); " + later + pay + "ROLLBACK",
			"BEGIN; CALL truncates(1); " + later + pay + "ROLLBACK",
			"BEGIN; SAVEPOINT s; CALL stays_open(1); !ROLLBACK TO s; " + pay + "COMMIT",
			"BEGIN; SAVEPOINT s; CALL might_commit(1); " + pay + "ROLLBACK TO s; " + later + "COMMIT",
			"SET autocommit = 0; SELECT coins FROM wallets WHERE id = #{customer 2}; CALL commits(1); " + later + pay + "COMMIT",
			"CALL goes_manual(1); " + pay + later + "ROLLBACK",
			"SET autocommit = 0; CALL notes_mode(1); COMMIT",
			"BEGIN; CALL goes_manual(1); COMMIT; " + pay + "ROLLBACK",
			"!CALL notes_manually(1); " + pay + "COMMIT; " + later + "ROLLBACK",
			"SET autocommit = 0; " + later + "CALL goes_auto(1); " + pay + "ROLLBACK",
			"CALL stays_open(1); " + pay + "COMMIT",
			"CALL stays_open(1); " + pay + "ROLLBACK",
			"DO GET_LOCK('a pin', 0); !CALL fails_midway(1); " + pay + "ROLLBACK; " + later + "DO RELEASE_ALL_LOCKS()",
		} {
			bed.Reset(t)
			pair := bed.Pair(t)
			for sql := range strings.SplitSeq(script, "; ") {
				sql, fails := strings.CutPrefix(sql, "!")
				if err := pair.Compare(sql, testbed.Plain, testbed.Expectation{Fails: fails}); err != nil {
					t.Errorf("%s: %v", script, err)
				}
			}
			pair.Close()
			for _, sql := range []string{"SELECT * FROM journal ORDER BY n", "SELECT sum(coins) FROM wallets"} {
				if err := setUp.Compare(sql, testbed.Plain, testbed.Expectation{}); err != nil {
					t.Errorf("after %s: %v", script, err)
				}
			}
		}

		testbed.NeedsRiffle(t)
		bed.Reset(t)
		c := bed.Connect(t)
		c.Exec("BEGIN", addCoins(0, 1), addCoins(1, 1))
		if r := c.Run("CALL commits(1)", testbed.Plain); r.State != "0A000" {
			t.Errorf("a procedure that would commit half of a transaction gave %+v", r)
		}
		c.Exec("ROLLBACK", "BEGIN", "SELECT coins FROM wallets WHERE id = #{customer 2}", "CALL might_commit(1)", addCoins(2, 1))
		if r := c.Run("COMMIT", testbed.Plain); r.State != "0A000" {
			t.Errorf("a commit whose first shard cannot be prepared gave %+v", r)
		}
		setUp.Same("SELECT * FROM journal")
		setUp.Same("SELECT sum(coins) FROM wallets")
	})
}

// Django makes every foreign key a deferred one.
func TestDeadlockOfADeferredCheck(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		setUp := bed.Connect(t)
		setUp.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY REFERENCES wallets DEFERRABLE INITIALLY DEFERRED)")
		defer setUp.Exec("DROP TABLE drafts")
		for _, commitsFirst := range []bool{true, false} {
			a, b := bed.Riffles[0].Connect(t), bed.Riffles[1].Connect(t)
			a.Exec("BEGIN", "INSERT INTO drafts VALUES (#{customer 0})", addCoins(1, 1))
			b.Exec("BEGIN", "SELECT 1 FROM wallets WHERE id = #{customer 0} FOR UPDATE")
			steps := []func() <-chan testbed.Result{
				func() <-chan testbed.Result { return a.Start("COMMIT") },
				func() <-chan testbed.Result { return b.Start(addCoins(1, 1)) },
			}
			if !commitsFirst {
				steps[0], steps[1] = steps[1], steps[0]
			}
			first := steps[0]()
			time.Sleep(300 * time.Millisecond) // which makes the second the likely victim
			second := steps[1]()
			if states := (<-first).State + (<-second).State; states != "40P01" {
				t.Errorf("the errors were %q, want one deadlock", states)
			}
			a.Close()
			b.Close()
			setUp.Exec("DELETE FROM drafts")
		}
	})
}

func TestSnapshotComesAfterSettingsAndTableLocks(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		reader, writer := bed.Pair(t), bed.Pair(t)
		reader.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ", "SET LOCAL lock_timeout = '1min'", "SET LOCAL search_path = public")
		writer.Exec("UPDATE wallets SET coins = 1")
		reader.Exec("LOCK wallets IN ACCESS SHARE MODE")
		writer.Exec("UPDATE wallets SET coins = 2")
		reader.Same("SELECT coins FROM wallets WHERE id = #{customer 1}")
		writer.Exec("UPDATE wallets SET coins = 3")
		reader.Same("SELECT sum(coins) FROM wallets")
		reader.Exec("COMMIT")

		for _, mode := range []testbed.Mode{testbed.Plain, testbed.Prepared} {
			reader.Exec("SET work_mem = '9MB'", "SET app.tenant = 'a'", "SET search_path = public, pg_temp", "BEGIN ISOLATION LEVEL REPEATABLE READ")
			for _, sql := range []string{"SHOW work_mem", "RESET work_mem", "SHOW work_mem", "SET app.tenant TO DEFAULT", "RESET app.unused", "LOCK wallets IN ACCESS SHARE MODE",
				"SET CONSTRAINTS ALL DEFERRED", "SAVEPOINT s", "RESET ALL", "ROLLBACK TO s", `SET search_path = "Odd, one", public`, "SHOW search_path", "LOCK journal IN ACCESS SHARE MODE"} {
				check(t, reader.Compare(sql, mode, testbed.Expectation{}))
			}
			writer.Exec("UPDATE wallets SET coins = coins + 1")
			const state = "SELECT current_setting('work_mem'), current_setting('app.tenant'), current_setting('app.unused'), current_setting('search_path'), coins FROM wallets ORDER BY id"
			reader.Same(state)
			writer.Exec("UPDATE wallets SET coins = coins + 1")
			reader.Same(state)
			reader.Exec("COMMIT")
			reader.Same(state)
		}
		reader.Exec("BEGIN ISOLATION LEVEL REPEATABLE READ", "ANALYZE journal")
		writer.Exec("UPDATE wallets SET coins = 9")
		reader.Same("SELECT sum(coins) FROM wallets")
	})
}
