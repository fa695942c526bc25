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
		t.Run("a table with a deferrable key can leave the feed", func(t *testing.T) {
			if engine != testbed.Postgres {
				return
			}
			config := loadFormat1(t, b.Cluster)
			for _, shard := range shards {
				shard.Exec("ALTER TABLE wallets DROP CONSTRAINT wallets_pkey, ADD PRIMARY KEY (id) DEFERRABLE")
			}
			if _, err := b.TryRiffle(t, config); err == nil || !strings.Contains(err.Error(), "deferrable") {
				t.Errorf("got %v, want a refusal that names the key", err)
			}
			c, _ := start(t, strings.Replace(config, "tables: [wallets]", "remove: [wallets]", 1))
			(&feedReader{t, c, ""}).want("coins", "wallets insert 1", "wallets insert 2", "wallets update 3", "wallets update 4")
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
