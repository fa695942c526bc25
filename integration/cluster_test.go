package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func openWallets(c *testbed.Conn) {
	for n := range 4 {
		c.Exec(fmt.Sprintf("INSERT INTO wallets (id, coins) VALUES (#{customer %d}, %d)", n, n))
	}
}

func TestShardDown(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		r := cluster.StartRiffle(t)
		old := r.Connect(t)
		openWallets(old)
		old.Exec("INSERT INTO regions VALUES ('N', 'north', 1)")
		for down, shard := range cluster.Shards {
			lost, kept := 2*down, 2-2*down // customers on the two shards
			writer := r.Connect(t)
			writer.Exec("BEGIN", addCoins(kept, 50), addCoins(lost, 50))
			shard.Server.Kill()
			if got := writer.Run("COMMIT", testbed.Plain); got.State != "58000" && got.State != "08007" {
				t.Errorf("a commit without %s gave %v", shard.Name, got.Err)
			}

			// The same holds for an old client, a new one, and a Riffle that starts meanwhile.
			for _, c := range []*testbed.Conn{old, r.Connect(t), cluster.StartRiffle(t).Connect(t)} {
				for _, needsIt := range []string{
					fmt.Sprintf("SELECT coins FROM wallets WHERE id = ?{customer %d}", lost),
					"SELECT id FROM wallets ORDER BY coins LIMIT 1",
					"SELECT count(*) FROM wallets",
					"UPDATE wallets SET coins = 99 WHERE coins = 1 OR coins = 3",
					"UPDATE regions SET zone = 2",
				} {
					if message := c.WantState(needsIt, "58000"); message != "" && !strings.Contains(message, shard.Name) {
						t.Errorf("the error does not name %s: %s", shard.Name, message)
					}
				}
				c.WantValue(fmt.Sprintf("SELECT coins FROM wallets WHERE id = #{customer %d}", kept), fmt.Sprint(kept))
				c.WantValue("SELECT zone FROM regions", "1")
				c.WantValue("SELECT 1", "1")
				c.Exec(addCoins(kept+1, 0))
				c.Exec(fmt.Sprintf("SELECT riffle_cursor() FROM wallets WHERE id = #{customer %d} ORDER BY coins", kept))
			}

			check(t, shard.Server.Restart())
			testbed.Eventually(t, shard.Name+" serves again", func() bool { return old.Run("SELECT id FROM wallets", testbed.Plain).Err == nil })
			old.WantValue("SELECT sum(coins) FROM wallets", "6")
		}
	})
}

func TestBadConfigs(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		first := cluster.StartRiffle(t)
		openWallets(first.Connect(t))
		first.Stop(t)
		good, a, b := cluster.Config(), cluster.Shards[0].URL, cluster.Shards[1].URL
		for _, c := range []struct {
			name    string
			replace []string
			cause   string
		}{
			{"a gap", []string{"512-1023", "600-1023"}, "512-599"},
			{"an overlap", []string{"512-1023", "500-1023"}, "500-511"},
			{"a misspelled key", []string{"tables:", "tabels:"}, "tabels"},
			{"a misspelled column", []string{"wallets, key: id", "wallets, key: idd"}, "idd"},
			{"an unknown engine", []string{"engine: " + string(engine), "engine: oracle"}, "oracle"},
			{"one database twice", []string{b, a}, "shard1"},
			{"swapped shards", []string{a, b, b, a}, "0-511|512-1023"},
			{"a moved boundary", []string{"0-511", "0-255", "512-1023", "256-1023"}, "0-511|512-1023"},
			{"another placement", []string{"wallets, key: id", "wallets, key: id, placement: hash"}, "wallets"},
			{"a UNIQUE that the key does not cover", []string{"tables:\n", "tables:\n  - {name: journal, key: entry, placement: hash}\n"}, "journal"},
			{"a bad option in a URL", []string{b, b + engine.Pick("?sslmode=sometimes", "?tls=true")}, "URL of shard shard1"},
			{"a wrong password", []string{":secret@", ":hunter2@"}, "shard[01]"},
		} {
			t.Run(c.name, func(t *testing.T) {
				_, err := cluster.TryRiffle(t, strings.NewReplacer(c.replace...).Replace(good))
				if err == nil || !regexp.MustCompile(c.cause).MatchString(err.Error()) {
					t.Fatalf("got %v, want a refusal to start that says %q", err, c.cause)
				}
				if slices.ContainsFunc([]string{":secret@", "hunter2"}, func(s string) bool { return strings.Contains(err.Error(), s) }) {
					t.Errorf("the message shows a password: %v", err)
				}
			})
		}
		windows := "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n\r\n")
		must(cluster.TryRiffle(t, windows))(t).Connect(t).WantValue("SELECT sum(coins) FROM wallets", "6")
	})
}

func TestFurtherLoginsKeepTheirGrants(t *testing.T) {
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		clerk := engine.Pick("clerk", "clerk@'127.0.0.1'")
		for _, shard := range cluster.ConnectShards(t) {
			shard.Exec("CREATE USER "+clerk+engine.Pick(" PASSWORD", " IDENTIFIED BY")+" 'counter'", "GRANT SELECT ON wallets TO "+clerk)
			if engine == testbed.Postgres {
				shard.Exec("ALTER TABLE wallets ENABLE ROW LEVEL SECURITY", "CREATE POLICY small ON wallets USING (coins < 3)")
			}
		}
		r := cluster.StartRiffle(t, "users: [{name: clerk, password: counter}]", poolOfOne)
		admin, c := r.Connect(t), testbed.Connect(t, strings.Replace(r.URL, "app:secret", "clerk:counter", 1))
		openWallets(admin)
		const acrossShards = "SELECT count(*) FROM wallets a JOIN wallets b ON a.coins <= b.coins"
		admin.WantValue(acrossShards, "10")
		c.WantValue(acrossShards, engine.Pick("6", "10"))
		for _, denied := range []string{"SELECT id FROM members ORDER BY nick", "SELECT count(*) FROM wallets w JOIN members m ON m.id = w.coins", addCoins(2, 1)} {
			admin.Exec(denied)
			c.WantState(denied, engine.Pick("42501", "42000"))
		}

		testbed.NeedsRiffle(t)
		const page = "SELECT riffle_cursor() FROM wallets WHERE riffle_after(%s) ORDER BY coins LIMIT 1"
		c.Exec(fmt.Sprintf(page, cursorAfter(t, c, fmt.Sprintf(page, "NULL"))))
		c.WantState(fmt.Sprintf(page, cursorAfter(t, admin, fmt.Sprintf(page, "NULL"))), "22023")
	})
}

func TestShardsThatCannotPrepare(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, _ *testbed.Bed) {
		cluster := testbed.Private(t, testbed.Postgres, localdb.Options{Settings: map[string]string{"max_prepared_transactions": "0"}})
		c := cluster.StartRiffle(t).Connect(t)
		openWallets(c)
		r := c.Run("UPDATE wallets SET coins = 9", testbed.Plain)
		if r.State != "0A000" || !strings.Contains(testbed.Explain(r.Err), "max_prepared_transactions") {
			t.Errorf("got %s, want a refusal that names the setting", testbed.Explain(r.Err))
		}
		c.WantValue("SELECT sum(coins) FROM wallets", "6")
	})
}
