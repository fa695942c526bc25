package integration

import (
	"fmt"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// withTeller starts two shards with a further login, which may read wallets. Customers 0 and 2 lie on different shards.
// Each has a wallet, and the teller is a member of the latter alone.
func withTeller(t *testing.T, engine testbed.Engine) (admin, teller *testbed.Conn) {
	t.Helper()
	testbed.NeedsRiffle(t)
	cluster := testbed.Private(t, engine, localdb.Options{})
	account := engine.Pick("teller", "teller@'127.0.0.1'")
	for _, shard := range cluster.ConnectShards(t) {
		shard.Exec("CREATE USER "+account+engine.Pick(" PASSWORD", " IDENTIFIED BY")+" 'counter'", "GRANT SELECT ON wallets TO "+account)
	}
	r := cluster.StartRiffle(t, "users: [{name: teller, password: counter}]")
	admin = r.Connect(t)
	admin.Exec("INSERT INTO wallets VALUES (#{customer 0}, 1, 'teller'), (#{customer 2}, 2, 'teller')", "INSERT INTO members VALUES (#{customer 2}, 'teller')")
	return admin, testbed.Connect(t, strings.Replace(r.URL, "app:secret", "teller:counter", 1))
}

func onPostgresWithTeller(t *testing.T, test func(t *testing.T, admin, teller *testbed.Conn)) {
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		if engine != testbed.Postgres {
			t.Skip("only Postgres")
		}
		admin, teller := withTeller(t, engine)
		test(t, admin, teller)
	})
}

func TestPoliciesMissNoRows(t *testing.T) {
	onPostgresWithTeller(t, func(t *testing.T, admin, teller *testbed.Conn) {
		admin.Exec(`GRANT ALL ON wallets, members, stock, journal TO teller;
			CREATE FUNCTION mine() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT id FROM members WHERE nick = current_user';
			CREATE FUNCTION belongs(bigint) RETURNS boolean STABLE LANGUAGE sql AS 'SELECT EXISTS (SELECT FROM members WHERE id = $1 AND nick = current_user)';
			ALTER TABLE wallets ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON wallets USING (true)`)
		const (
			all           = "SELECT count(*) FROM wallets"
			first, second = all + " WHERE id = #{customer 0}", all + " WHERE id = #{customer 2}"
			isMember      = "EXISTS (SELECT FROM members WHERE nick = current_user)"
			tenant        = "current_setting('app.tenant')::bigint"
			refused       = "0A000"
		)
		teller.Exec("SET app.tenant = #{customer 2}")
		for _, test := range []struct{ condition, first, second, all string }{
			{"id IN (SELECT id FROM members WHERE nick = current_user)", "0", "1", "1"},
			{"NOT EXISTS (SELECT FROM members m WHERE m.id = wallets.id AND nick = current_user)", "1", "0", "1"},
			{"id = ANY (ARRAY(SELECT id FROM members WHERE nick = current_user))", "0", "1", "1"},
			{"id = " + tenant + " AND EXISTS (SELECT FROM members WHERE id = " + tenant + ")", "0", "1", "1"},
			{"id = " + tenant + " AND belongs(" + tenant + ")", "0", "1", refused},
			{"id = " + tenant + " OR belongs(" + tenant + ")", refused, refused, refused},
			{"id <> ALL (ARRAY(SELECT id FROM members)) AND id = ALL (ARRAY(SELECT id FROM members))", refused, refused, refused},
			{"id = mine()", "0", "1", refused},
			{"coins = 9 OR id = (SELECT mine())", "0", "1", refused},
			{"NOT belongs(id)", "1", "0", refused},
			{"NOT " + isMember, refused, refused, refused},
			{"id IN (SELECT id FROM members WHERE " + isMember + ")", refused, refused, refused},
			{"mine() IS NULL", refused, refused, refused},
			{"NOT belongs(#{customer 2})", refused, refused, refused},
		} {
			admin.Exec("ALTER POLICY p ON wallets USING (" + test.condition + ")")
			for sql, want := range map[string]string{first: test.first, second: test.second, all: test.all} {
				if r := teller.Run(sql, testbed.Plain); r.State != want && (r.Err != nil || r.Rows[0][0] != want) {
					t.Errorf("under %s, %s gives %v, %v; want %s", test.condition, sql, r.Rows, r.Err, want)
				}
			}
		}

		// An untied policy hinders only those whom it binds.
		admin.Exec("ALTER POLICY p ON wallets USING (NOT "+isMember+")", "CREATE VIEW owned AS SELECT * FROM wallets", "GRANT SELECT ON owned TO teller",
			"CREATE FUNCTION held() RETURNS bigint STABLE LANGUAGE sql AS '"+all+"'")
		for _, sql := range []string{"COPY wallets TO STDOUT", "EXPLAIN ANALYZE " + first, "DELETE FROM wallets WHERE id = #{customer 0}",
			"INSERT INTO wallets VALUES (#{customer 1}, 1)", "SELECT held() FROM members WHERE id = #{customer 0}"} {
			teller.WantState(sql, refused)
		}
		admin.WantValue(all, "2")
		admin.Exec("ALTER FUNCTION held SECURITY DEFINER", "ALTER FUNCTION held OWNER TO teller")
		admin.WantState("SELECT held() FROM members WHERE id = #{customer 0}", refused)
		teller.WantValue("SELECT count(*) FROM owned WHERE id = #{customer 0}", "1")
		admin.Exec("BEGIN", "SET LOCAL ROLE teller")
		if r := admin.Run(first, testbed.Plain); r.State != refused {
			t.Errorf("under SET ROLE: %v, %v", r.Rows, r.Err)
		}
		admin.Exec("ROLLBACK", "ALTER POLICY p ON wallets TO pg_monitor")
		teller.WantValue(all, "0")
		admin.Exec("ALTER POLICY p ON wallets TO teller", "ALTER TABLE wallets DISABLE ROW LEVEL SECURITY")
		teller.WantValue(all, "2")

		admin.Exec("ALTER TABLE wallets ENABLE ROW LEVEL SECURITY", "ALTER POLICY p ON wallets USING (true) WITH CHECK (NOT "+isMember+")")
		teller.WantValue(all, "2")
		teller.WantState("INSERT INTO wallets VALUES (#{customer 1}, 1)", refused)
		teller.WantState("UPDATE wallets SET coins = 5 WHERE id = #{customer 0}", refused)
		admin.Exec("INSERT INTO journal VALUES (1, 'closed')", "ALTER POLICY p ON wallets WITH CHECK (NOT EXISTS (SELECT FROM journal))")
		teller.WantState("INSERT INTO wallets VALUES (#{customer 3}, 1)", refused)
		admin.Exec("ALTER POLICY p ON wallets WITH CHECK (id NOT IN (SELECT id FROM members))")
		teller.WantState("UPDATE wallets SET coins = 5", "42501")
		teller.Exec("INSERT INTO wallets VALUES (#{customer 1}, 1), (#{customer 3}, 1)")

		// The policies of the tables that a policy reads count too.
		admin.Exec("ALTER POLICY p ON wallets USING (id IN (SELECT id FROM members))", "ALTER TABLE members ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY p ON members USING (NOT EXISTS (SELECT FROM stock))")
		teller.WantState(second, refused)

		admin.Exec("CREATE TABLE tokens (id varchar(9))", "GRANT SELECT ON tokens TO teller", "INSERT INTO tokens VALUES ('a'), ('b'), ('c')",
			"INSERT INTO stock (sku) VALUES ('a'), ('b'), ('c'), ('d')", "ALTER TABLE stock ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY p ON stock USING (sku IN (SELECT id FROM tokens) AND EXISTS (SELECT FROM tokens WHERE id = sku))")
		teller.WantValue("SELECT count(*) FROM stock", "3")
	})
}

func TestBlindWritesMeetNoSelectPolicy(t *testing.T) {
	onPostgresWithTeller(t, func(t *testing.T, admin, teller *testbed.Conn) {
		admin.Exec("INSERT INTO journal SELECT generate_series(1, 1500)", "INSERT INTO couriers (name) VALUES ('a'), ('b')",
			`GRANT ALL ON wallets, journal, couriers TO teller; ALTER TABLE wallets ENABLE ROW LEVEL SECURITY; ALTER TABLE couriers ENABLE ROW LEVEL SECURITY;
			CREATE POLICY u ON wallets FOR UPDATE USING (true); CREATE POLICY d ON wallets FOR DELETE USING (true);
			CREATE POLICY s ON couriers FOR SELECT USING (true); CREATE POLICY d ON couriers FOR DELETE USING (true)`)
		for _, step := range [][2]string{
			{"UPDATE wallets SET coins = 7 FROM journal WHERE n > 0", "UPDATE 2"},
			{"UPDATE wallets SET coins = 8 FROM journal WHERE n > coins", "UPDATE 0"},
			{"DELETE FROM wallets USING journal WHERE n > 0 RETURNING wallets.*", "DELETE 0"},
			{"DELETE FROM wallets USING journal WHERE n > 0 RETURNING 1", "DELETE 2"},
			{"DELETE FROM couriers WHERE id > random() - 1", "DELETE 2"},
		} {
			if got := teller.Must(step[0], testbed.Plain).Summary; got != step[1] {
				t.Errorf("%s: %s, want %s", step[0], got, step[1])
			}
		}
	})
}

func TestBlindWriteToReferenceTableSaysWhatToDo(t *testing.T) {
	onPostgresWithTeller(t, func(t *testing.T, admin, _ *testbed.Conn) {
		const update = "UPDATE couriers SET luck = random()"
		admin.Exec("INSERT INTO couriers (name) VALUES ('a')", "ALTER TABLE couriers ENABLE ROW LEVEL SECURITY")
		if message := admin.WantState(update, "0A000"); !strings.Contains(message, "row security") {
			t.Errorf("the refusal says: %s", message)
		}
		admin.Exec(update+" WHERE id IS NOT NULL", update+" RETURNING id")
	})
}

func TestViewsKeepTheirRights(t *testing.T) {
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		admin, teller := withTeller(t, engine)
		to, denied := engine.Pick(" TO teller", " TO teller@'127.0.0.1'"), engine.Pick("42501", "42000")
		admin.Exec("CREATE VIEW totals AS SELECT memo, sum(coins) AS coins FROM wallets GROUP BY memo",
			"GRANT SELECT, UPDATE ON wallets"+to, "GRANT SELECT (id) ON members"+to, "GRANT INSERT ON journal"+to)
		for _, sql := range []string{
			"SELECT * FROM totals", "SELECT count(*) FROM totals", "EXPLAIN SELECT * FROM totals", "EXPLAIN SELECT nick FROM members",
			"EXPLAIN DELETE FROM wallets", "UPDATE wallets SET coins = 0 WHERE coins < (SELECT max(coins) FROM totals)",
			"INSERT INTO journal (n) SELECT coins FROM totals",
		} {
			teller.WantState(sql, denied)
		}
		admin.Exec("CREATE VIEW dated AS SELECT nick, now() AS seen, CAST(now() AS date) AS today FROM members", "GRANT SELECT ON dated"+to)
		teller.WantValue("SELECT nick FROM dated ORDER BY today, now()", "teller") // which is not written out
		admin.Exec("GRANT SELECT (memo) ON totals" + to)
		teller.WantValue("SELECT memo FROM totals", "teller")
		teller.WantState("SELECT memo FROM totals WHERE coins > 0", denied)
		for _, mode := range engine.Modes() {
			teller.Must("EXPLAIN SELECT id, riffle_cursor() FROM members WHERE id > ?{0} AND riffle_after(?{NULL}) ORDER BY id LIMIT ?{3}", mode)
			teller.Must("EXPLAIN UPDATE wallets SET coins = ?{3} WHERE coins > (SELECT count(id) FROM members)", mode)
		}
		admin.Exec("REVOKE SELECT (memo) ON totals" + strings.Replace(to, "TO", "FROM", 1))
		teller.WantState("SELECT memo FROM totals", denied)
		if engine == testbed.Postgres {
			return
		}

		// This one is written out even for one shard, on MySQL 8.
		admin.Exec("CREATE VIEW halves AS SELECT id FROM wallets WHERE coins = (SELECT 4 / 2)")
		teller.WantState("SELECT id FROM halves WHERE id = #{customer 2}", denied)

		const own = "SELECT count(*) AS n FROM wallets WHERE %s LIKE concat(memo, '@%%')"
		admin.Exec("CREATE FUNCTION who() RETURNS text SQL SECURITY INVOKER NO SQL RETURN current_user", "GRANT EXECUTE ON FUNCTION who"+to,
			"CREATE SQL SECURITY INVOKER VIEW named AS SELECT current_user() AS who", "GRANT SELECT ON named"+to)
		for i, who := range []string{"current_user()", "current_role()", "who()", "(SELECT who FROM named)"} {
			view := fmt.Sprint("own", i)
			admin.Exec("CREATE VIEW "+view+" AS "+fmt.Sprintf(own, who), "GRANT SELECT ON "+view+to)
			teller.WantState("SELECT n FROM "+view, "0A000")
		}
		admin.Exec("ALTER SQL SECURITY INVOKER VIEW own0 AS " + fmt.Sprintf(own, "current_user()"))
		teller.WantValue("SELECT n FROM own0", "2")
	})
}
