package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func wantConsoleRows(t *testing.T, c *testbed.Conn, sql string, want ...string) {
	t.Helper()
	for _, mode := range []testbed.Mode{testbed.Plain, testbed.Prepared} {
		if got := strings.TrimSpace(planText(c.Must(sql, mode))); got != strings.Join(want, "\n") {
			t.Errorf("%s\n  %s: got %q, want %q", sql, mode, got, want)
		}
	}
}

func TestConsoleTables(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, engine := bed.StartRiffle(t, "memory: 100MiB", "pool: {size: 1}"), bed.Engine
		c := r.Connect(t)
		for _, table := range []string{"shards", "pools", "sessions", "statements", "transactions", "memory"} {
			for _, mode := range engine.Modes() {
				if result := c.Must("SELECT * FROM riffle."+table, mode); len(result.Columns) < 5 {
					t.Errorf("riffle.%s has the columns %v", table, result.Columns)
				}
			}
		}
		wantConsoleRows(t, c, "SELECT s.name, health FROM RIFFLE.Shards s WHERE can_prepare AND name > ?{'shard1'} ORDER BY 1 DESC", "shard3|up", "shard2|up")
		wantConsoleRows(t, c, "SELECT sum(slot_count), count(problem) FROM riffle.shards", "1024|0")
		wantConsoleRows(t, c, "SELECT budget_bytes, level FROM riffle.memory", "104857600|low")
		wantConsoleRows(t, c, "SELECT count(*) FROM riffle.shards a JOIN riffle.shards b ON a.name < b.name", "6")
		wantConsoleRows(t, c, "SELECT count(*) - 4 * (SELECT count(*) FROM customers) FROM customers, riffle.shards", "0")

		if engine == testbed.Postgres {
			if output := terminal(t, engine, r.Address, "COPY (SELECT max(name) FROM riffle.shards) TO STDOUT;"); output != "shard3\n" {
				t.Errorf("COPY from the console gave %q", output)
			}
		}

		for n := range 3 {
			c.Rows(fmt.Sprintf("SELECT id, 'größe-%d' AS größe FROM parcels /* hush */ WHERE weight NOT IN (%s-7) ORDER BY price LIMIT 5", n, strings.Repeat("77777, ", n+2)))
		}
		wantConsoleRows(t, c, "SELECT statement, plan, calls, fanout, rows_returned FROM riffle.statements WHERE statement LIKE '%parcels%' AND rows_read >= 15 AND total_ms > 0",
			"SELECT id, ? AS größe FROM parcels WHERE weight NOT IN (?, ..., -?) ORDER BY price LIMIT ?|merge|3|4|15")

		// One transaction takes every shard's only connection.
		holder := r.Connect(t)
		holder.Exec("BEGIN", "SELECT id FROM customers WHERE credit > 424242")
		c.WantValue("SELECT sum(busy) FROM riffle.pools WHERE tier = 'main'", "4")
		other := c.Rows("SELECT id, state, statement, connections FROM riffle.sessions WHERE NOT is_own AND connected_at <= now() + INTERVAL '1' SECOND")[0]
		if other[1] != "idle in transaction" || other[2] != "SELECT id FROM customers WHERE credit > ?" || strings.Count(other[3], "shard") != 4 {
			t.Errorf("the other session is shown as %q", other)
		}
		c.WantValue("SELECT riffle_end_session("+other[0]+")", engine.Pick("t", "1"))
		testbed.Eventually(t, "the session is gone", func() bool { return c.Value("SELECT count(*) FROM riffle.sessions") == "1" })
		c.WantValue("SELECT riffle_end_session("+other[0]+")", engine.Pick("f", "0"))
		c.Rows("SELECT count(*) FROM customers")
		if holder.Run("SELECT 1", testbed.Plain).Err == nil {
			t.Error("the ended session still answers")
		}

		c.WantState("SELECT riffle_end_session(id) FROM riffle.sessions", "0A000")
		c.WantState("SELECT riffle_reset_statements() WHERE false", "0A000")
		c.WantState("DELETE FROM riffle.sessions", "0A000")
		c.Exec("BEGIN", "INSERT INTO messages (customer_id, body) SELECT 1, name FROM riffle.shards")
		c.WantValue("SELECT count(*) FROM messages WHERE body LIKE 'shard_'", "4")
		c.Exec("ROLLBACK", "EXPLAIN SELECT riffle_reset_statements()")
		c.WantValue("SELECT count(*) FROM riffle.statements WHERE statement LIKE '%parcels%'", "1")
		c.Exec("SELECT riffle_reset_statements()")
		c.WantValue("SELECT count(*) FROM riffle.statements WHERE statement LIKE '%parcels%'", "0")
	})
}

func TestConsoleFunctions(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		wantConsoleRows(t, c, "SELECT riffle_shard('parcels', ?{customer 3}), riffle_shard('journal', 1), coalesce(riffle_shard('stock', NULL), 'none')", "shard3|shard0|none")
		for i, shard := range bed.ConnectShards(t) {
			for _, row := range shard.Rows("SELECT DISTINCT depot FROM scans LIMIT 2") {
				wantConsoleRows(t, c, "SELECT riffle_shard('scans', ?{"+testbed.Quote(row[0])+"})", bed.Shards[i].Name)
			}
		}
		c.WantState("SELECT riffle_shard('regions', 'a')", "22023")
		c.WantState("SELECT riffle_shard('parcels', id) FROM parcels", "0A000")
		c.WantState("SELECT riffle_describe_cursor('forged')", "22023")

		token := c.Value("SELECT riffle_cursor() FROM parcels WHERE customer_id = ?{customer 1} ORDER BY price LIMIT 1")
		var facts struct {
			Login   string
			Expired bool
			Shards  []string
		}
		text := c.Must("SELECT riffle_describe_cursor(?{'"+token+"'})", testbed.Prepared).Rows[0][0]
		if err := json.Unmarshal([]byte(text), &facts); err != nil || fmt.Sprint(facts) != "{app false [shard1]}" {
			t.Errorf("the cursor is described as %s (%v)", text, err)
		}
	})
}

// TestConsoleRights needs shards of its own: it adds logins, and drops keys.
func TestConsoleRights(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		for _, shard := range cluster.ConnectShards(t) {
			for _, name := range []string{"clerk", "dba"} {
				user := name + engine.Pick("", "@'127.0.0.1'")
				shard.Exec("CREATE USER "+user+engine.Pick(" PASSWORD", " IDENTIFIED BY")+" 'counter'", "GRANT SELECT ON wallets TO "+user)
			}
		}
		const users = "feed: {tables: [wallets]}\nusers: [{name: clerk, password: counter}, {name: dba, password: counter, admin: true}]"
		r, second := cluster.StartRiffle(t, users), cluster.StartRiffle(t, users)
		as := func(url, name string) *testbed.Conn {
			return testbed.Connect(t, strings.Replace(url, "app:secret", name+":counter", 1))
		}
		app, clerk, dba := r.Connect(t), as(r.URL, "clerk"), as(r.URL, "dba")
		openWallets(app)
		token := app.Value("SELECT riffle_cursor() FROM wallets ORDER BY id LIMIT 1")
		clerk.Rows("SELECT * FROM wallets")

		for _, table := range []string{"sessions", "statements", "pools"} {
			wantConsoleRows(t, clerk, "SELECT DISTINCT login FROM riffle."+table, "clerk")
			dba.WantValue("SELECT count(DISTINCT login) FROM riffle."+table, "3")
		}
		for _, call := range []string{"riffle_rotate_keys()", "riffle_drop_old_keys()", "riffle_reset_statements()", "riffle_end_session(1)"} {
			clerk.WantState("SELECT "+call, "42501")
		}
		clerk.WantState("SELECT riffle_describe_cursor('"+token+"')", "22023")
		dba.Rows("SELECT riffle_describe_cursor('" + token + "')")

		checkStoredTablesAreHidden(t, engine, app, r.Address)
		state := engine.Pick("riffle.state", "riffle.shop_state")
		if result := as(cluster.Shards[0].URL, "clerk").Run("SELECT * FROM "+state, testbed.Plain); len(result.Rows) > 0 {
			t.Errorf("another login reads %s on a shard", state)
		}
		checkRotation(t, dba, [2]*testbed.Conn{app, second.Connect(t)}, token)

		cluster.Shards[0].Server.Kill()
		testbed.Eventually(t, "the console shows the shard down", func() bool {
			return planText(dba.Run("SELECT health FROM riffle.shards WHERE problem IS NOT NULL", testbed.Plain)) == "down\n"
		})
		dba.WantValue("SELECT count(*) FROM riffle.transactions", "0")
		dba.WantState("SELECT riffle_rotate_keys()", "58000")
	})
}

// checkRotation passes fresh cursors between two Riffles all through a rotation.
func checkRotation(t *testing.T, admin *testbed.Conn, riffles [2]*testbed.Conn, old string) {
	after := func(token string) string {
		return "SELECT riffle_cursor() FROM wallets WHERE riffle_after('" + token + "') ORDER BY id LIMIT 1"
	}
	rotated := admin.Start("SELECT riffle_rotate_keys()")
	for turn := 0; len(rotated) == 0; turn++ {
		riffles[turn%2].Rows(after(riffles[1-turn%2].Value(after(""))))
	}
	if result := <-rotated; planText(result) != "2\n" {
		t.Fatalf("rotating gave %v, %v", result.Rows, result.Err)
	}
	fresh := riffles[1].Value(after(""))
	riffles[1].Rows(after(old))
	admin.WantValue("SELECT riffle_drop_old_keys()", "1")
	for _, c := range riffles {
		c.Rows(after(fresh))
		c.WantState(after(old), "22023")
	}
}

func checkStoredTablesAreHidden(t *testing.T, engine testbed.Engine, c *testbed.Conn, address string) {
	state := engine.Pick("riffle.state", "riffle.shop_state")
	attempts := []string{"SELECT * FROM STATE", "SELECT (SELECT max(name) FROM STATE) FROM wallets", "DELETE FROM STATE", "TRUNCATE STATE", "DROP TABLE STATE", "EXPLAIN SELECT * FROM STATE",
		"CREATE VIEW peek AS SELECT * FROM STATE", "CREATE TABLE peek AS SELECT * FROM STATE", "INSERT INTO journal SELECT 1, name FROM STATE LIMIT 1", "DROP SCHEMA riffle",
		"ALTER TABLE STATE RENAME TO peek"}
	if engine == testbed.Postgres {
		attempts = append(attempts, "COPY STATE TO STDOUT", `TABLE "riffle"."state"`, "DO $$BEGIN DELETE FROM STATE; END$$", "SET search_path = public, riffle",
			"CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT value FROM STATE'",
			"BEGIN; SELECT set_config('search_path', 'riffle', true); SELECT * FROM state")
	} else {
		attempts = append(attempts, "SET @v = (SELECT max(value) FROM STATE)", "CREATE PROCEDURE peek() SELECT * FROM `riffle` . shop_state", "USE riffle")
	}
	for _, attempt := range attempts {
		sql := strings.ReplaceAll(attempt, "STATE", state)
		if result := c.Run(sql, testbed.Plain); result.Err == nil {
			t.Errorf("%s succeeded", sql)
		}
		c.Exec("ROLLBACK")
	}
	if engine == testbed.MySQL {
		// MySQL's own client finds that database empty, and any other finds none.
		if output := terminal(t, engine, address, "USE mysql\nSELECT count(*) FROM wallets;\n"); !strings.Contains(output, "ERROR") {
			t.Errorf("want an error outside the served database, got\n%s", output)
		}
	}
	dump := dumpThrough(t, engine, address)
	if !strings.Contains(dump, "wallets") || strings.Contains(strings.ToLower(dump), "riffle.") || strings.Contains(dump, "shop_state") || strings.Contains(dump, "SCHEMA riffle") {
		t.Errorf("want a dump with the application's tables and none of Riffle's, got\n%s", dump)
	}
}

func dumpThrough(t *testing.T, engine testbed.Engine, address string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	names := []string{"mariadb-dump", "mysqldump"}
	args := []string{"--no-defaults", "--loose-get-server-public-key", "--protocol=tcp", "-h", host, "-P", port, "-u", localdb.User, "-p" + localdb.Password,
		"--all-databases", "--routines", "--events", "--single-transaction", "--loose-set-gtid-purged=OFF"}
	if engine == testbed.Postgres {
		names, args = []string{"pg_dump"}, []string{"--no-password", localdb.URL(string(engine), address, localdb.Database)}
	}
	path, ok := localdb.Find(names...)
	if !ok {
		t.Fatalf("%s is not installed", names[0])
	}
	var complaints strings.Builder
	dump := exec.CommandContext(t.Context(), path, args...)
	dump.Stderr = &complaints
	output, err := dump.Output()
	if err != nil {
		t.Errorf("%s: %v\n%s", names[0], err, &complaints)
	}
	return string(output)
}
