package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// The dumps in testdata/format1 were made with this config. Each shard got a wallet, with 1 and 2 coins; then the clerk
// took a position; then format1Payment ran; then Riffle stopped, and the first wallet was set to 4 coins on its shard.
const (
	format1Config = `
tables: [{name: wallets, key: id}, {name: drafts, key: id}]
feed: {tables: [wallets], keep: 876000h}
users: [{name: clerk, password: secret}]
`
	format1Payment          = "/* riffle_once='pay' */ UPDATE wallets SET coins = coins + 1 WHERE id = 4503599627370496"
	format1PostgresPosition = "AblBUYPgWlKTV8djrFz5ZTnkWAbI6gGP30RFoF3TbeX8t-CGZ3bw9MN7zrBW_mYusayiR-ENomtH0wV9ekE8kdyoo0Y2DFr2V9HQxviFpGuZ"
	format1MySQLPosition    = "AaR_w5FieJMm4rqfc6NxCB6vbQOCRDA3RiSHABmURMcwXXZMEpX_wEJIV8vmaLW6s4hgq0o8vnnJv-8NbWj8IhufRUuVyOUzSOtO_qrl5xCw"
)

// loadFormat1 replaces what the shards hold, and returns the config for them.
func loadFormat1(t *testing.T, c *testbed.Cluster) string {
	dump, err := os.ReadFile("testdata/format1/" + string(c.Engine) + ".sql")
	check(t, err)
	config := fmt.Sprintf("engine: %s\nshards:", c.Engine)
	for _, shard := range c.Shards {
		statements := []string{"DROP TABLE wallets", c.Engine.Pick("DROP SCHEMA IF EXISTS riffle CASCADE", "DROP DATABASE IF EXISTS riffle")}
		for sql := range strings.SplitSeq(strings.TrimSuffix(string(dump), ";;\n"), ";;\n") {
			if !strings.HasPrefix(sql, "/* shard") || strings.HasPrefix(sql, "/* "+shard.Name) {
				statements = append(statements, sql)
			}
		}
		check(t, localdb.Exec(t.Context(), shard.URL, append(statements, "GRANT SELECT ON wallets TO clerk")...))
		config += fmt.Sprintf("\n  - {name: %s, url: %q, slots: %q}", shard.Name, shard.URL, shard.Slots)
	}
	return config + format1Config
}

func TestUpgradeFromFormat1(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		b := feedBed{Cluster: testbed.Private(t, engine, localdb.Options{})}
		shards, position := b.ConnectShards(t), engine.Pick(format1PostgresPosition, format1MySQLPosition)
		for _, shard := range shards {
			shard.Exec(engine.Pick("CREATE USER clerk PASSWORD 'secret'", "CREATE USER clerk IDENTIFIED BY 'secret'"))
		}
		start := func(t *testing.T, config string) (admin, clerk *testbed.Conn) {
			var err error
			b.unnamed, err = b.TryRiffle(t, config)
			check(t, err)
			return b.unnamed.Connect(t), b.connectClerk(t)
		}

		t.Run("all goes on", func(t *testing.T) {
			c, clerk := start(t, loadFormat1(t, b.Cluster))
			c.Exec(format1Payment, "DELETE FROM wallets WHERE id = 1")
			c.WantValue("SELECT coins FROM wallets", "3")
			for _, conn := range []*testbed.Conn{c, clerk} {
				(&feedReader{t, conn, ""}).want("coins", "wallets insert 1", "wallets insert 2", "wallets update 3", "wallets update 4", "wallets delete 4")
			}
			(&feedReader{t, clerk, position}).want("coins", "wallets update 3", "wallets update 4", "wallets delete 4")

			// The changes of format 1 belong to their table, and not to the next of its name.
			c.Exec("DELETE FROM wallets", "DROP TABLE wallets", "CREATE TABLE wallets (id bigint PRIMARY KEY, coins int)",
				"GRANT SELECT ON wallets TO clerk", addWallet(1, 5))
			(&feedReader{t, clerk, ""}).want("coins", "wallets insert 5")
		})
		t.Run("the format is raised", func(t *testing.T) {
			for _, shard := range shards {
				shard.WantValue("SELECT count(*) FROM "+b.own("state")+` WHERE name = 'cluster' AND value LIKE '{"format":2,%'`, "1")
			}
		})
		t.Run("a hole is not hidden", func(t *testing.T) {
			config := loadFormat1(t, b.Cluster)
			shards[1].Exec(engine.Pick(`DROP TRIGGER "!riffle_feed" ON wallets`, "DROP TRIGGER riffle_feed_8967e57a_2d0e2ca57a3e8da1"), "UPDATE wallets SET coins = 9")
			_, clerk := start(t, config)
			clerk.WantState((&feedReader{t, clerk, position}).query(""), "72000")
		})
		t.Run("a table with a deferrable key stays on the feed", func(t *testing.T) {
			if engine != testbed.Postgres {
				return
			}
			config := loadFormat1(t, b.Cluster)
			for _, shard := range shards {
				shard.Exec("ALTER TABLE wallets DROP CONSTRAINT wallets_pkey, ADD PRIMARY KEY (id) DEFERRABLE")
			}
			c, clerk := start(t, config)
			c.Exec("ALTER TABLE wallets ADD note text", "DELETE FROM wallets WHERE id = 1")
			(&feedReader{t, clerk, position}).want("coins", "wallets update 3", "wallets update 4", "wallets delete 4")
		})
		t.Run("a later format is refused", func(t *testing.T) {
			config := loadFormat1(t, b.Cluster)
			shards[1].Exec("UPDATE " + b.own("state") + ` SET value = replace(value, '"format":1', '"format":3')`)
			if _, err := b.TryRiffle(t, config); err == nil || !strings.Contains(err.Error(), "in format 3") {
				t.Errorf("got %v, want a refusal that names the format", err)
			}
		})
	})
}

// Earlier builds of format 2 took any primary key, and its INCLUDE columns for a part of it.
func TestUpgradeRenewsFeedFunctions(t *testing.T) {
	onPostgres(t, func(t *testing.T) {
		const config = "feed: {tables: [wallets, couriers, drafts]}"
		redefine := func(table string) string {
			return fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %[1]s_pkey, ADD PRIMARY KEY (id) DEFERRABLE", table)
		}
		cluster := testbed.Private(t, testbed.Postgres, localdb.Options{})
		earlier := cluster.StartRiffle(t, config)
		c := earlier.Connect(t)
		c.Exec("CREATE TABLE drafts (id bigint, coins int, PRIMARY KEY (id) INCLUDE (coins))", "INSERT INTO drafts VALUES (1, 1)")
		r := fromNow(t, c)
		c.Exec(addWallet(far(1), 2))
		earlier.Stop(t)
		for _, shard := range cluster.ConnectShards(t) {
			mend := shard.Value("SELECT pg_get_functiondef('riffle.feed_mend'::regproc)")
			shard.Exec(redefine("wallets"), redefine("couriers"), "ALTER TABLE riffle.feed_tables DROP IF EXISTS spared", "DROP FUNCTION riffle.feed_attach",
				"CREATE FUNCTION riffle.feed_attach(excuses boolean) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM riffle.feed_mend(false, $1)'",
				strings.Replace(mend, "indkey[:indnkeyatts - 1]", "indkey", 1), "SELECT riffle.feed_attach(true)")
		}

		if log := cluster.StartRiffle(t, config).Log(t); !strings.Contains(log, "deferrable") {
			t.Errorf("the upgrade does not warn of the keys:\n%s", log)
		}
		r.conn = cluster.StartRiffle(t, config).Connect(t)
		r.conn.WantState(redefine("drafts"), "0A000")
		r.conn.Exec("UPDATE drafts SET coins = 3", "DELETE FROM wallets")
		r.want("coins", "wallets insert 2", "drafts update 3", "wallets delete 2")
	})
}
