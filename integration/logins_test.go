package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// withClerk starts a cluster that has wallets and the further login clerk. It returns one Riffle's own login, and clerk's URL on another.
func withClerk(t *testing.T, engine testbed.Engine, lines ...string) (cluster *testbed.Cluster, admin *testbed.Conn, clerkURL string) {
	cluster = testbed.Private(t, engine, localdb.Options{})
	for _, shard := range cluster.ConnectShards(t) {
		shard.Exec(engine.Pick("CREATE USER clerk PASSWORD 'counter'", "CREATE USER "+mysqlClerk+" IDENTIFIED BY 'counter'"),
			engine.Pick("GRANT SELECT, UPDATE ON wallets TO clerk", "GRANT SELECT, UPDATE, EXECUTE ON shop.* TO "+mysqlClerk))
	}
	lines = append(lines, "users: [{name: clerk, password: counter}]")
	admin = cluster.StartRiffle(t, lines...).Connect(t)
	openWallets(admin)
	return cluster, admin, strings.Replace(cluster.StartRiffle(t, lines...).URL, "app:secret", "clerk:counter", 1)
}

const (
	mysqlClerk   = "clerk@'127.0.0.1'"
	countWallets = "SELECT count(*) FROM wallets"
)

func onWallet(sql string, n int) string { return fmt.Sprintf("%s WHERE id = #{customer %d}", sql, n) }

func defaultRoleOfClerk(shard *testbed.Conn, role string) string {
	if strings.Contains(shard.Value("SELECT version()"), "MariaDB") {
		return "SET DEFAULT ROLE " + role + " FOR " + mysqlClerk
	}
	return "SET DEFAULT ROLE " + role + " TO " + mysqlClerk
}

func wantNoLogin(t *testing.T, url string) {
	t.Helper()
	if _, err := testbed.Dial(t, url); err == nil {
		t.Error("a login that the shards refuse was let in")
	}
}

func onPostgres(t *testing.T, test func(*testing.T)) { onlyOn(t, testbed.Postgres, test) }

func onlyOn(t *testing.T, wanted testbed.Engine, test func(*testing.T)) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		if engine != wanted {
			t.Skip("for the other engine")
		}
		test(t)
	})
}

func TestMySQLLoginChangesReachPooledConnections(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		cluster, admin, url := withClerk(t, testbed.MySQL)
		update := onWallet("UPDATE wallets SET memo = 'x'", 2)
		old := testbed.Connect(t, url)
		old.Exec(update, "SET @kept = 7")
		admin.Exec("REVOKE UPDATE ON shop.* FROM " + mysqlClerk)
		testbed.Connect(t, url).WantState(update, "42000")
		old.WantValue("SELECT @kept", "7")

		old.Exec("BEGIN", onWallet(countWallets, 0))
		admin.Exec("CREATE ROLE writer", "GRANT UPDATE ON shop.* TO writer", "GRANT writer TO "+mysqlClerk)
		old.WantValue(countWallets, "4")
		old.Exec("COMMIT")

		for _, shard := range cluster.ConnectShards(t) {
			shard.Exec(defaultRoleOfClerk(shard, "writer"))
		}
		admin.Exec("FLUSH PRIVILEGES")
		testbed.Connect(t, url).Exec(update)
		old.WantValue(countWallets, "4")

		admin.Exec("ALTER USER " + mysqlClerk + " ACCOUNT LOCK")
		wantNoLogin(t, url)
	})
}

func TestStatementRunAgainKeepsSetTransaction(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		cluster, admin, url := withClerk(t, testbed.MySQL)
		clerk, shards := testbed.Connect(t, url), cluster.ConnectShards(t)
		for i, test := range []struct {
			comment string
			mode    testbed.Mode
		}{{"", testbed.Plain}, {"", testbed.Prepared}, {newKey(), testbed.Plain}} {
			update, role := test.comment+"UPDATE wallets SET memo = 'x'", fmt.Sprint("role", i)
			clerk.Must("UPDATE wallets SET memo = 'x'", test.mode)
			admin.Exec("UPDATE wallets SET memo = 'kept'")
			clerk.Exec("SET TRANSACTION READ ONLY")
			// Only a new connection shows the new role, when the statement has begun.
			for _, shard := range shards {
				shard.Exec("CREATE ROLE "+role, "GRANT "+role+" TO "+mysqlClerk, defaultRoleOfClerk(shard, role))
				for _, row := range shard.Rows("SELECT id FROM information_schema.processlist WHERE user = 'clerk'") {
					shard.Exec("KILL " + row[0])
				}
			}
			if r := clerk.Run(update, test.mode); r.State != "25006" {
				t.Errorf("%s (%v) in a read-only transaction gave %v", update, test.mode, r.Err)
			}
			admin.WantValue(countWallets+" WHERE memo = 'kept'", "4")
		}
	})
}

func TestQueryPlannedAgainKeepsSetTransaction(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		c := testbed.Private(t, testbed.MySQL, localdb.Options{}).StartRiffle(t).Connect(t)
		openWallets(c)
		// The first plan would send these rows to the shards, and finds them too many.
		var rows []string
		for n := range 1500 {
			rows = append(rows, fmt.Sprintf("(%d, '2020-01-01', %d, 'a', 1)", testbed.ID(n%1024, n+1), n+1))
		}
		c.Exec("INSERT INTO ledger VALUES "+strings.Join(rows, ", "),
			"SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
		c.WantValue(countWallets+" WHERE coins NOT IN (SELECT score FROM ledger)", "1")
	})
}

func TestPostgresLoginChangesReachPooledConnections(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		cluster, admin, url := withClerk(t, testbed.Postgres)
		admin.Exec("ALTER ROLE clerk SET app.most = '9'", "ALTER TABLE wallets ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY few ON wallets USING (coins % 2 <= current_setting('app.most')::int)")
		old, open := testbed.Connect(t, url), testbed.Connect(t, url)
		old.Exec("SET application_name = 'kept'")
		old.WantValue(countWallets, "4")

		open.Exec("BEGIN", onWallet(countWallets, 0))
		admin.Exec("ALTER ROLE clerk SET statement_timeout = '1h'", "GRANT USAGE ON SCHEMA public TO clerk")
		open.WantValue(countWallets, "4")
		open.Exec("COMMIT", "BEGIN", onWallet(countWallets, 0))
		admin.Exec("ALTER ROLE clerk SET app.most = '0'")
		if r := open.Run(countWallets, testbed.Plain); r.State != "40001" {
			t.Errorf("a transaction under two defaults gave %v, %v", r.Rows, r.Err)
		}
		open.Exec("ROLLBACK")
		for _, c := range []*testbed.Conn{testbed.Connect(t, url), old, open} {
			c.WantValue(countWallets, "2")
		}
		old.WantValue("SHOW application_name", "kept")

		// One shard's connections are opened anew before Riffle has noticed the change.
		shards := cluster.ConnectShards(t)
		for _, shard := range shards {
			shard.Exec("ALTER DATABASE shop SET app.most = '9'", "ALTER ROLE clerk RESET app.most")
		}
		shards[1].Exec("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'clerk'")
		old.WantValue(countWallets, "4")
		for _, shard := range shards {
			shard.Exec("ALTER DATABASE shop SET app.most = '8'")
		}
		shards[1].Exec("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'clerk'")
		old.Exec(newKey() + "UPDATE wallets SET memo = 'x'")
		for _, shard := range shards {
			shard.Exec("ALTER DATABASE shop SET app.most = '0'")
		}
		testbed.Eventually(t, "the change is noticed", func() bool { return old.Value(countWallets) == "2" })

		pinned := testbed.Connect(t, url)
		pinned.Exec("SELECT pg_advisory_lock(1)")
		admin.Exec("ALTER ROLE clerk SET search_path = nowhere")
		old.WantState(countWallets, "42P01")
		if r := pinned.Run(countWallets, testbed.Plain); r.State != "40001" {
			t.Errorf("a pinned session is not told why it cannot go on: %v, %v", r.Rows, r.Err)
		}
		admin.Exec("ALTER ROLE clerk NOLOGIN")
		wantNoLogin(t, url)
	})
}

func TestViewTextUnderLoginDefaults(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		_, admin, url := withClerk(t, testbed.Postgres)
		admin.Exec("CREATE VIEW holed AS SELECT count(*), ('{NULL}'::text[])[1] IS NULL AS hole FROM wallets",
			"CREATE VIEW priced AS SELECT count(*), '1.50'::money::numeric AS price FROM wallets", "GRANT SELECT ON holed, priced TO clerk")
		clerk := testbed.Connect(t, url)
		clerk.WantValue("SELECT hole FROM holed", "t")
		clerk.WantValue("SELECT price FROM priced", "1.50")
		admin.Exec("ALTER ROLE clerk SET array_nulls = off", "ALTER ROLE clerk SET lc_monetary = 'POSIX'")
		clerk.WantState("SELECT hole FROM holed", "0A000")
		clerk.WantState("SELECT price FROM priced", "0A000")
		clerk.Exec("SET array_nulls = on")
		clerk.WantValue("SELECT hole FROM holed", "t")
	})
}

func TestSchemaGrantDuringSession(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		cluster, admin, url := withClerk(t, testbed.Postgres)
		admin.Exec("CREATE SCHEMA mine", "CREATE TABLE mine.wallets AS SELECT 1 AS id", "GRANT USAGE ON SCHEMA mine TO clerk", "GRANT SELECT ON mine.wallets TO clerk",
			"CREATE ROLE searcher", "GRANT USAGE ON SCHEMA public TO searcher", "REVOKE USAGE ON SCHEMA public FROM PUBLIC")
		shards := cluster.ConnectShards(t)
		for _, test := range []struct {
			through       []*testbed.Conn
			grant, revoke string
			begin         string
		}{
			{[]*testbed.Conn{admin}, "GRANT USAGE ON SCHEMA public TO clerk", "REVOKE USAGE ON SCHEMA public FROM clerk", "SELECT 1"},
			{shards, "GRANT searcher TO clerk", "REVOKE searcher FROM clerk", "SELECT 1"},
			{shards, "GRANT USAGE ON SCHEMA public TO clerk", "REVOKE USAGE ON SCHEMA public FROM clerk", "BEGIN"},
		} {
			bare, shadowed := testbed.Connect(t, url), testbed.Connect(t, url)
			bare.Exec("SET search_path = public")
			bare.WantState(countWallets, "42P01")
			shadowed.Exec("SET search_path = public, mine", test.begin)
			shadowed.WantValue(countWallets, "1")
			for _, c := range test.through {
				c.Exec(test.grant)
			}
			bare.WantValue(countWallets, "4")
			shadowed.Exec("SELECT FROM pg_am") // with a new lock, a transaction learns of changes to the catalog
			shadowed.WantValue(countWallets, "4")
			shadowed.Exec("COMMIT")
			admin.Exec(test.revoke)
			shadowed.WantValue(countWallets, "1")
		}
	})
}

func TestForcedRowSecurity(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		cluster := testbed.Private(t, testbed.Postgres, localdb.Options{})
		shards, config := cluster.ConnectShards(t), "engine: postgres\nshards:\n"
		owned := make([]*testbed.Conn, len(shards))
		for i, shard := range shards {
			shard.Exec("CREATE USER owner PASSWORD 'keys'", "CREATE USER clerk PASSWORD 'counter'", "GRANT clerk, pg_read_all_stats TO owner", "CREATE DATABASE docs OWNER owner")
			url := strings.NewReplacer("app:secret", "owner:keys", "/shop", "/docs").Replace(cluster.Shards[i].URL)
			config += fmt.Sprintf("  - {url: %q}\n", url)
			owned[i] = testbed.Connect(t, url)
			owned[i].Exec("CREATE TABLE docs (tenant bigint NOT NULL, n serial PRIMARY KEY)", "ALTER TABLE docs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
				"CREATE POLICY own ON docs USING (tenant::text = current_setting('app.t', true))")
		}
		config += "users: [{name: clerk, password: counter}]\ntables: [{name: docs, key: tenant}]\n"
		as := func(tenant int) string {
			return fmt.Sprintf("SELECT set_config('app.t', #{customer %d}::text, false)", tenant)
		}
		insert := func(tenant int, n string) string {
			return fmt.Sprintf("INSERT INTO docs VALUES (#{customer %d}, %s)", tenant, n)
		}
		check := func() string {
			path := filepath.Join(t.TempDir(), "riffle.yaml")
			if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
				t.Fatal(err)
			}
			output, _ := exec.Command(testbed.Program(t), "check", "--config", path).CombinedOutput() // its text tells
			return string(output)
		}

		owned[1].Exec(as(0), insert(0, "1"))
		if _, err := cluster.TryRiffle(t, config); err == nil || !strings.Contains(err.Error(), "BYPASSRLS") {
			t.Errorf("a start with a hidden, misplaced row: %v", err)
		}
		if output := check(); !strings.Contains(output, "BYPASSRLS") || strings.Contains(output, "membership") {
			t.Errorf("riffle check wrote:\n%s", output)
		}
		owned[1].Exec("TRUNCATE docs")

		connect := func() *testbed.Conn {
			r := must(cluster.TryRiffle(t, config))(t)
			return testbed.Connect(t, strings.NewReplacer("app:secret", "owner:keys", "/shop", "/docs").Replace(r.URL))
		}
		connect().Exec(as(0), insert(0, "500"), insert(0, "DEFAULT"))
		c := connect()
		c.Exec(as(2), insert(2, "DEFAULT"))
		if message := c.WantState(insert(2, "500"), "0A000"); !strings.Contains(message, "BYPASSRLS") {
			t.Errorf("the refusal says: %s", message)
		}
		config += "feed: {tables: [docs]}\n"
		connect().Exec(as(2), insert(2, "DEFAULT"))
		for _, shard := range shards {
			shard.Exec("ALTER ROLE owner BYPASSRLS")
		}
		c.WantState(insert(2, "500"), "23505")
		(&feedReader{t, c, ""}).want("", "docs insert")
	})
}

func TestMySQLSessionsLeaveNothingBehind(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		_, admin, url := withClerk(t, testbed.MySQL, poolOfOne)
		admin.Exec("CREATE ROLE cleaner", "GRANT DELETE ON shop.* TO cleaner", "GRANT cleaner TO "+mysqlClerk,
			"CREATE PROCEDURE rise() SQL SECURITY INVOKER SET ROLE cleaner",
			"CREATE PROCEDURE fall() SQL SECURITY INVOKER BEGIN SET ROLE cleaner; SIGNAL SQLSTATE '45000'; END")
		c, next := testbed.Connect(t, url), testbed.Connect(t, url)
		for call, state := range map[string]string{"CALL rise()": "0A000", "CALL fall()": "45000"} {
			c.WantState(call, state)
			next.WantState(onWallet("DELETE FROM wallets", 0), "42000")
		}

		const secret = "SELECT 'secret' FROM wallets"
		for _, test := range [][2]string{
			{"SET profiling = 1", "SHOW PROFILES"},
			{"SET optimizer_trace = 'enabled=on'", "SELECT query FROM information_schema.optimizer_trace"},
		} {
			c := testbed.Connect(t, url)
			c.Exec(test[0], secret)
			if shown := fmt.Sprint(c.Rows(test[1])); !strings.Contains(shown, "secret") {
				t.Errorf("%s lacks the client's own statement: %s", test[1], shown)
			}
			c.Exec(secret)
			if shown := fmt.Sprint(next.Rows(test[1])); strings.Contains(shown, "secret") {
				t.Errorf("%s shows another client's statement: %s", test[1], shown)
			}
		}

		if strings.Contains(admin.Value("SELECT version()"), "MariaDB") {
			next.Exec("SET @own = 1")
			for _, list := range []string{"SHOW USER_VARIABLES", "SELECT variable_name FROM information_schema.USER_VARIABLES"} {
				c.Exec("SET @secret = 1", secret)
				if shown := fmt.Sprint(next.Rows(list)); strings.Contains(shown, "secret") || !strings.Contains(shown, "own") {
					t.Errorf("%s shows %s", list, shown)
				}
			}
		}

		c.Exec("SELECT CAST('x' AS SIGNED), id FROM wallets")
		next.Exec("DO 1")
		r := next.Must("SELECT 1 AS one, @@warning_count", testbed.Plain)
		if r.Rows[0][1] != "0" || r.Columns[1].Name != "@@warning_count" {
			t.Errorf("another client's warnings: %v, %v", r.Columns, r.Rows)
		}
		if r = next.Must("SELECT DISTINCT @@warning_count + 1, @@error_count e", testbed.Plain); r.Columns[0].Name != "@@warning_count + 1" || r.Columns[1].Name != "e" {
			t.Errorf("the columns are named %+v", r.Columns)
		}
		c.WantValue("SELECT 1, @@warning_count > 0 AS warned", "1")
	})
}
