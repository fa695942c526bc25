package integration

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// newKey is a comment with a key that no test has used.
func newKey() string { return "/* riffle_once='" + rand.Text() + "' */ " }

func wantSameReply(t *testing.T, first, repeat testbed.Result) {
	t.Helper()
	if !reflect.DeepEqual(first, repeat) {
		t.Errorf("the first reply was %+v, and the repeat's %+v", first, repeat)
	}
}

func emptyWallets(c *testbed.Conn) {
	c.Exec("DELETE FROM wallets", "DELETE FROM messages", "DELETE FROM members",
		"INSERT INTO wallets (id, coins) VALUES (?{customer 0}, 0), (?{customer 1}, 0), (?{customer 2}, 0), (?{customer 3}, 0)")
}

func TestRepeatsGetTheFirstReply(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		t.Cleanup(func() { bed.Reset(t) })
		first, second := bed.Connect(t), bed.Riffles[1].Connect(t)
		for _, mode := range bed.Engine.Modes() {
			emptyWallets(first)
			statements := []string{
				"UPDATE wallets SET coins = coins + ?{1} WHERE id = ?{customer 1}",
				"UPDATE wallets SET coins = coins + ?{10}",
				"INSERT INTO members (nick) VALUES (?{'ann'}), (?{'bo'})",
				"INSERT INTO wallets (id, coins) VALUES (?{customer 6}, 100)",
				"DELETE FROM wallets WHERE id = ?{customer 0}",
				"DELETE FROM wallets WHERE coins > 5000",
			}
			if bed.Dialect != "mysql8" {
				statements = append(statements, "INSERT INTO messages (customer_id, body) VALUES (?{customer 2}, ?{'é'}), (?{customer 2}, '') RETURNING id, body, NULL")
			}
			for _, sql := range statements {
				sql = newKey() + sql
				wantSameReply(t, first.Must(sql, mode), second.Must(sql, mode))
			}
			first.WantValue("SELECT sum(coins) FROM wallets", "131")
			first.WantValue("SELECT count(*) FROM members", "2")
		}

		t.Run("in another protocol", func(t *testing.T) {
			if bed.Dialect == "mysql8" {
				return // it has no RETURNING
			}
			for _, from := range bed.Engine.Modes() {
				for _, to := range bed.Engine.Modes() {
					sql := newKey() + "INSERT INTO messages (customer_id, body) VALUES (?{customer 3}, ?{'it''s'}) RETURNING id, body"
					reply := first.Must(sql, from)
					want := first.Must("SELECT id, body FROM messages WHERE body = 'it''s'", to)
					if got := second.Must(sql, to); !reflect.DeepEqual(got.Rows, want.Rows) || len(reply.Rows) != 1 {
						t.Errorf("%s, then %s: got %q, want %q", from, to, got.Rows, want.Rows)
					}
					first.Exec("DELETE FROM messages")
				}
			}
		})
		if bed.Engine == testbed.MySQL {
			sql := newKey() + "INSERT INTO members (nick) VALUES ('cy')"
			first.Exec(sql)
			second.Exec(sql)
			second.WantValue("SELECT LAST_INSERT_ID()", first.Value("SELECT id FROM members WHERE nick = 'cy'"))
			return
		}
		// Row security could hide one tenant's reply from another.
		first.Exec("CREATE TABLE tenant_notes (tenant text)", "ALTER TABLE tenant_notes ENABLE ROW LEVEL SECURITY",
			"CREATE POLICY own ON tenant_notes USING (tenant = current_setting('App.tenant'))")
		defer first.Exec("DROP TABLE tenant_notes")
		sql := newKey() + "UPDATE tenant_notes SET tenant = tenant RETURNING *"
		first.Exec("SET app.tenant = 'a'", "SET app.trace = 1", sql)
		second.Exec("SET app.trace = 2", "BEGIN", "SET LOCAL app.Tenant = 'a'", sql, "COMMIT", "SET app.tenant = 'b'")
		second.WantState(sql, "22023")
		sql = newKey() + "UPDATE tenant_notes SET tenant = tenant"
		first.Exec("RESET app.tenant", sql)
		second.WantState(sql, "22023")

		// A key that was spent under no policy is stored as earlier versions stored all.
		sql = newKey() + "INSERT INTO tenant_notes VALUES ('b')"
		second.Exec("ALTER TABLE tenant_notes DISABLE ROW LEVEL SECURITY", sql, "ALTER TABLE tenant_notes ENABLE ROW LEVEL SECURITY", sql)
		second.WantValue("SELECT count(*) FROM tenant_notes", "1")
	})
}

func TestKeysAreSpentOnlyByTheirCommit(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		t.Cleanup(func() { bed.Reset(t) })
		c, yes, no := bed.Connect(t), bed.Engine.Pick("t", "1"), bed.Engine.Pick("f", "0")
		emptyWallets(c)
		const total = "SELECT sum(coins) FROM wallets"

		key := newKey()
		c.WantState(key+"UPDATE wallets SET coins = coins - 1", bed.Engine.Pick("23514", map[string]string{"mariadb": "23000", "mysql8": "HY000"}[bed.Dialect]))
		c.Exec(key + "UPDATE wallets SET coins = coins + 1")
		c.WantState(key+"UPDATE wallets SET coins = coins + ?{2}", "22023")
		c.Exec("UPDATE wallets SET coins = coins + 1 "+key, "/* trace=7 */ UPDATE wallets SET coins = coins + 1; "+key)
		c.WantValue(total, "4")

		add := newKey() + "UPDATE wallets SET coins = coins + 10 WHERE id = ?{customer 2}"
		c.Exec("BEGIN", add, "ROLLBACK", "BEGIN", "SAVEPOINT s", add, "ROLLBACK TO SAVEPOINT s", add, add, "COMMIT", add)
		c.WantValue(total, "14")
		if bed.Engine == testbed.MySQL {
			retried := newKey()
			c.Exec("BEGIN")
			if r := c.Run(retried+"UPDATE wallets SET coins = -1", testbed.Plain); r.Err == nil {
				t.Error("a negative number of coins was stored")
			}
			c.Exec("COMMIT", retried+"UPDATE wallets SET coins = coins + 0")
		} else {
			c.WantState(newKey()+"UPDATE wallets SET coins = 0 RETURNING repeat('x', 2000000)", "54000")
			c.WantValue(total, "14")
		}

		spend := "SELECT riffle_once(?{'" + rand.Text() + "'}) AS fresh"
		for _, step := range [][2]string{{yes, "ROLLBACK"}, {yes, "COMMIT"}, {no, "COMMIT"}} {
			c.Exec("BEGIN")
			if r := c.Must(spend, testbed.Prepared); r.Rows[0][0] != step[0] || r.Columns[0].Name != "fresh" {
				t.Errorf("riffle_once gave %+v, want %s", r, step[0])
			}
			c.WantValue(spend, no)
			c.Exec(step[1])
		}
		c.WantState(spend, "0A000")
		spent := rand.Text()
		c.Exec("/* riffle_once='"+spent+"' */ UPDATE wallets SET coins = coins + 0", "BEGIN")
		if r := c.Run("SELECT riffle_once('"+spent+"')", testbed.Plain); r.State != "22023" {
			t.Errorf("a statement's key, used for a transaction, gave %+v", r)
		}
		c.Exec("ROLLBACK")
		c.WantState("SELECT riffle_once('k') FROM wallets", "0A000")
		c.WantState("/* riffle_once=k */ DELETE FROM wallets", "22023")
		c.WantState(newKey()+"TRUNCATE wallets", "0A000")
		c.Exec("BEGIN")
		if r := c.Run("SELECT riffle_once(?{NULL})", testbed.Prepared); r.State != "22023" {
			t.Errorf("a NULL key gave %+v", r)
		}
		c.Exec("ROLLBACK")
		c.WantValue(total, "14")

		misses := bed.Riffles[0].Metric(t, `riffle_plan_cache_lookups_total\{result="miss"\}`)
		for range 20 {
			c.Exec(newKey() + "UPDATE wallets SET coins = 3 WHERE id = ?{customer 1}")
		}
		if more := bed.Riffles[0].Metric(t, `riffle_plan_cache_lookups_total\{result="miss"\}`) - misses; more > 2 {
			t.Errorf("20 keys took %v plans", more)
		}
	})
}

func TestKeysNeedTablesThatRollBack(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		c := testbed.Private(t, testbed.MySQL, localdb.Options{}).StartRiffle(t).Connect(t)
		c.Exec("CREATE TABLE visits (n int) ENGINE=MyISAM", "INSERT INTO visits VALUES (1)",
			newKey()+"INSERT INTO journal (n) SELECT n FROM visits",
			"CREATE TRIGGER noted AFTER DELETE ON journal FOR EACH ROW INSERT INTO visits VALUES (OLD.n)")
		for _, sql := range []string{"INSERT INTO visits VALUES (2)", "UPDATE shop.`visits` SET n = n + 1", "DELETE FROM journal"} {
			c.WantState(newKey()+sql, "0A000")
		}
		c.WantValue("SELECT sum(n) FROM visits", "1")
	})
}

func TestRepeatsWaitForTheFirst(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		t.Cleanup(func() { bed.Reset(t) })
		first := bed.Connect(t)
		emptyWallets(first)
		var others []*testbed.Conn
		for i := range 4 {
			others = append(others, bed.Riffles[i%2].Connect(t))
		}
		others[0].Exec(bed.Engine.Pick("SET default_transaction_isolation = 'repeatable read'", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"))
		others[1].Exec(bed.Engine.Pick("SET default_transaction_isolation = serializable", "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE"))
		for round := range 8 {
			sql := newKey() + "UPDATE wallets SET coins = coins + 1 WHERE id = ?{customer 3}"
			first.Exec("BEGIN")
			want := first.Must(sql, testbed.Plain)
			var repeats []<-chan testbed.Result
			for _, other := range others {
				repeats = append(repeats, other.Start(sql))
			}
			select {
			case r := <-repeats[0]:
				t.Fatalf("a repeat did not wait: %+v", r)
			case <-time.After(50 * time.Millisecond):
			}
			first.Exec([]string{"COMMIT", "ROLLBACK"}[round%2])
			for _, repeat := range repeats {
				wantSameReply(t, want, <-repeat)
			}
			first.WantValue("SELECT sum(coins) FROM wallets", fmt.Sprint(round+1))
		}
	})
}

// TestKeysOnTheShards needs shards of its own: it adds logins, and kills a server.
func TestKeysOnTheShards(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		table := engine.Pick("riffle.once", "riffle.shop_once")
		const total, add = "SELECT sum(coins) FROM wallets", "UPDATE wallets SET coins = coins + 1 WHERE id = ?{customer %d}"
		for _, shard := range cluster.ConnectShards(t) {
			user := "clerk" + engine.Pick("", "@'127.0.0.1'")
			shard.Exec("CREATE USER "+user+engine.Pick(" PASSWORD", " IDENTIFIED BY")+" 'counter'", "GRANT SELECT, UPDATE ON wallets TO "+user)
		}
		asClerk := func(url string) *testbed.Conn {
			return testbed.Connect(t, strings.Replace(url, "app:secret", "clerk:counter", 1))
		}
		r := cluster.StartRiffle(t, "users: [{name: clerk, password: counter}]")

		t.Run("expire", func(t *testing.T) {
			c := cluster.StartRiffle(t, "once: {keep: 500ms}").Connect(t)
			emptyWallets(c)
			sql, shards := newKey()+"UPDATE wallets SET coins = coins + 1", cluster.ConnectShards(t)
			c.Exec(sql, sql)
			c.WantValue(total, "4")
			testbed.Eventually(t, "the table of keys is empty", func() bool {
				return shards[0].Value("SELECT count(*) FROM "+table) == "0" && shards[1].Value("SELECT count(*) FROM "+table) == "0"
			})
			c.Exec(sql)
			c.WantValue(total, "8")
		})

		t.Run("belong to their login", func(t *testing.T) {
			app, clerk := r.Connect(t), asClerk(r.URL)
			emptyWallets(app)
			for n := range 12 {
				sql := newKey() + fmt.Sprintf(add, n%4)
				app.Exec(sql)
				clerk.Exec(sql, sql)
			}
			app.WantValue(total, "24")
			if engine == testbed.Postgres {
				sql := newKey() + fmt.Sprintf(add, 0)
				app.Exec(sql, "SET ROLE clerk")
				app.WantState(sql, "22023")
				app.Exec("RESET ROLE", sql)
			}
			for _, shard := range cluster.Shards {
				direct := asClerk(shard.URL)
				if direct.Run("INSERT INTO "+table+" VALUES ('never trimmed', 0, '', 0)", testbed.Plain).Err == nil {
					t.Error("a malformed id was stored")
				}
				for _, sql := range []string{"SELECT body FROM " + table, "DELETE FROM " + table, "UPDATE " + table + " SET expires = 0"} {
					direct.WantState(sql, engine.Pick("42501", "42000"))
				}
			}
		})

		t.Run("survive crashes", func(t *testing.T) {
			emptyWallets(r.Connect(t))
			var stop atomic.Bool
			var paid atomic.Int64
			var writers sync.WaitGroup
			deadline := time.Now().Add(2 * testbed.Patience)
			for n := range 4 {
				writers.Go(func() {
					var c *testbed.Conn
					for sql := ""; (!stop.Load() || sql != "") && time.Now().Before(deadline); {
						if sql == "" {
							sql = newKey() + fmt.Sprintf(add, n)
						}
						if c == nil {
							var err error
							if c, err = testbed.Dial(t, r.URL); err != nil {
								c = nil
								time.Sleep(20 * time.Millisecond)
							}
						} else if reply := c.Run(sql, testbed.Plain); reply.Err == nil {
							sql = ""
							paid.Add(1)
						} else if time.Sleep(20 * time.Millisecond); reply.State == "" {
							c = nil
						}
					}
				})
			}
			defer writers.Wait()
			defer stop.Store(true)
			goOn := func() {
				before := paid.Load()
				testbed.Eventually(t, "the writers go on", func() bool { return paid.Load() > before+20 })
			}
			for range 3 {
				goOn()
				r.Restart(t)
			}
			goOn()
			cluster.Shards[1].Server.Kill()
			if err := cluster.Shards[1].Server.Restart(); err != nil {
				t.Fatal(err)
			}
			goOn()
			stop.Store(true)
			writers.Wait()
			r.Connect(t).WantValue(total, fmt.Sprint(paid.Load()))
		})
	})
}
