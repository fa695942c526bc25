package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func coinsOf(customer int) string {
	return fmt.Sprintf("SELECT coins FROM wallets WHERE id = #{customer %d}", customer)
}

func awaitValue(t *testing.T, c *testbed.Conn, sql, want string) {
	t.Helper()
	testbed.Eventually(t, sql+" gives "+want, func() bool {
		rows := c.Run(sql, testbed.Plain).Rows
		return len(rows) == 1 && rows[0][0] == want
	})
}

func wantFailure(t *testing.T, c *testbed.Conn, sql, state string) {
	t.Helper()
	if got := c.Run(sql, testbed.Plain); got.State != state {
		t.Errorf("%s\n  got %v, want error %s", sql, got.Err, state)
	}
}

func TestReplicasAndPromotion(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{Replicated: true})
		old := cluster.Shards[1].Server
		replica := must(localdb.Start(t.Context(), localdb.Options{Engine: string(engine), ReplicaOf: old, Replicated: true,
			Settings: testbed.ServerSettings(engine)}))(t)
		t.Cleanup(func() { _ = replica.Stop() })
		// The replica is given as the shard's url, so Riffle has to find the primary.
		config := strings.Replace(cluster.Config(), fmt.Sprintf("%q", cluster.Shards[1].URL),
			fmt.Sprintf("%q, replicas: [%q]", replica.URL(localdb.Database), cluster.Shards[1].URL), 1) + "max_replica_lag: 1500ms\n"
		r := must(cluster.TryRiffle(t, config))(t)
		c, reader := r.Connect(t), r.Connect(t)
		openWallets(c)
		const fromReplica = "/* riffle_read=replica */ "
		port := "SELECT " + engine.Pick("current_setting('port')", "@@port") + " FROM wallets WHERE id = #{customer 2}"
		onOld, onReplica := fmt.Sprint(old.Port()), fmt.Sprint(replica.Port())

		t.Log("reads go to the replica on request only")
		awaitValue(t, c, fromReplica+port, onReplica)
		c.WantValue(port, onOld)
		c.WantValue(fromReplica+port+" FOR UPDATE", onOld)
		c.Exec("BEGIN")
		c.WantValue(fromReplica+port, onOld)
		c.Exec("COMMIT")
		reader.Exec(engine.Pick("SET riffle.read = 'replica'", "SET @riffle_read = 'replica'"))
		awaitValue(t, reader, port, onReplica)
		reader.WantValue("/* riffle_read=primary */ "+port, onOld)
		reader.WantValue("SELECT sum(coins) FROM wallets", "6")
		reader.WantValue("SELECT coins FROM wallets ORDER BY coins LIMIT 1 OFFSET 3", "3")
		c.WantValue("SELECT role FROM riffle.servers WHERE server = '"+replica.Address()+"'", "replica")
		c.WantValue("SELECT count(*) FROM riffle.shards WHERE health = 'up' AND lag_ms >= 0", "2")

		t.Log("never behind the session's own writes, nor beyond the bound")
		check(t, replica.Replay(t.Context(), false))
		c.Exec(addCoins(2, 4))
		c.WantValue(fromReplica+coinsOf(2), "6")
		for _, c := range []*testbed.Conn{c, r.Connect(t)} { // a repeat makes the write the second session's own
			c.Exec("/* riffle_once='raise' */ " + addCoins(2, 6))
			c.WantValue(fromReplica+coinsOf(2), "12")
		}
		awaitValue(t, reader, coinsOf(2), "12")
		reader.WantValue(port, onOld)
		if lag := r.Metric(t, "riffle_replica_lag_seconds"); lag < 1.5 {
			t.Errorf("the lag is %v s", lag)
		}
		check(t, replica.Replay(t.Context(), true))
		awaitValue(t, c, fromReplica+port, onReplica)

		if engine == testbed.MySQL {
			t.Log("read_only does not bind this login, but no write gets through")
			direct, open := cluster.ConnectShards(t)[1], r.Connect(t)
			open.Exec("BEGIN", addCoins(3, 100))
			direct.Exec("SET GLOBAL read_only = ON")
			wantFailure(t, c, addCoins(2, 100), "58000")
			wantFailure(t, open, "COMMIT", "58000")
			direct.WantValue("SELECT sum(coins) FROM wallets", "15")
			direct.Exec("SET GLOBAL read_only = OFF")
			awaitValue(t, c, port, onOld)
		}

		t.Log("a promotion is followed, by Riffle's own connections too")
		old.Kill()
		wantFailure(t, c, addCoins(2, 100), "58000")
		c.WantValue(coinsOf(0), "0")
		check(t, replica.Promote(t.Context()))
		awaitValue(t, c, port, onReplica)
		c.Exec("BEGIN", addCoins(0, 1), addCoins(2, 1), "COMMIT", "INSERT INTO messages (customer_id, body) VALUES (#{customer 2}, 'a')",
			"CREATE TABLE drafts (id bigint PRIMARY KEY)")

		t.Log("the former primary returns, takes writes, and is given none")
		check(t, old.Restart())
		awaitValue(t, c, "SELECT role FROM riffle.servers WHERE server = '"+old.Address()+"'", "unused")
		c.Exec(addCoins(2, 1))
		c.WantValue(coinsOf(2), "14")
		replica.Kill()
		for _, c := range []*testbed.Conn{c, must(cluster.TryRiffle(t, config))(t).Connect(t)} {
			awaitValue(t, c, "SELECT count(*) FROM riffle.shards WHERE problem LIKE '%has been the primary since%'", "1")
			wantFailure(t, c, addCoins(2, 100), "58000")
		}
		cluster.ConnectShards(t)[1].WantValue(coinsOf(2), "12")
	})
}

func behindRelays(t *testing.T, engine testbed.Engine) (cluster *testbed.Cluster, relays []*testbed.Relay) {
	cluster = testbed.Private(t, engine, localdb.Options{})
	for i, shard := range cluster.Shards {
		relays = append(relays, testbed.StartRelay(t, shard.Server.Address()))
		cluster.Shards[i].URL = strings.Replace(shard.URL, shard.Server.Address(), relays[i].Address, 1)
	}
	return cluster, relays
}

func TestKeyedWriteIsRunAgainFromTheSameState(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster, relays := behindRelays(t, engine)
		r := cluster.StartRiffle(t)
		openWallets(r.Connect(t))
		// A commit has two phases only if the key's hash leads to the other shard.
		cutCommit := func(work func(*testbed.Conn)) {
			relays[1].LoseReply(engine.Pick("PREPARE TRANSACTION", "XA PREPARE"))
			testbed.Eventually(t, "a commit is cut", func() bool {
				work(r.Connect(t))
				return relays[1].Sprung()
			})
		}
		if engine == testbed.Postgres {
			cutCommit(func(c *testbed.Conn) {
				c.Run(newKey()+"INSERT INTO journal VALUES (1, pg_try_advisory_lock(5))", testbed.Plain)
				c.Exec("DELETE FROM journal", "SELECT pg_advisory_unlock(5)")
				c.WantValue("SELECT pg_advisory_unlock(5)", "f")
			})
			return
		}
		cutCommit(func(c *testbed.Conn) {
			c.Exec("DELETE FROM messages WHERE customer_id = #{customer 2}", "SELECT LAST_INSERT_ID(7)",
				newKey()+"INSERT INTO messages (customer_id, body) VALUES (#{customer 2}, CONCAT_WS(' ', LAST_INSERT_ID(), ROW_COUNT()))")
			c.WantValue("SELECT body FROM messages", "7 -1")
			c.WantValue("SELECT LAST_INSERT_ID()", c.Value("SELECT id FROM messages"))
		})
		cutCommit(func(c *testbed.Conn) {
			c.Exec("CREATE TEMPORARY TABLE scratch (n int) ENGINE = MyISAM")
			c.Run(newKey()+"INSERT INTO scratch VALUES (1)", testbed.Plain)
			c.WantValue("SELECT count(*) FROM scratch", "1")
		})
		cutCommit(func(c *testbed.Conn) {
			c.Exec("SET @n = 0")
			if c.Run(newKey()+onWallet("UPDATE wallets SET coins = (@n := @n + 1)", 2), testbed.Plain).Err == nil {
				c.WantValue(coinsOf(2), "1")
			}
		})
	})
}

func TestReadThatIsRunAgainWarnsOnce(t *testing.T) {
	onlyOn(t, testbed.MySQL, func(t *testing.T) {
		cluster, relays := behindRelays(t, testbed.MySQL)
		c := cluster.StartRiffle(t).Connect(t)
		openWallets(c)
		relays[1].LoseReply("CONCAT(coins")
		c.WantValue("SELECT sum(CONCAT(coins, 'x') + 0) FROM wallets", "6")
		c.WantValue("SHOW COUNT(*) WARNINGS", "4")
		if !relays[1].Sprung() {
			t.Error("no reply was lost")
		}
	})
}

func TestCutAndStalledConnections(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster, relays := behindRelays(t, engine)
		r := cluster.StartRiffle(t, "shard_timeout: 1500ms")
		c, relay := r.Connect(t), relays[1]
		openWallets(c)

		t.Log("a read is run again")
		for sql, want := range map[string]string{coinsOf(2): "2", "SELECT sum(coins) FROM wallets": "6", "SELECT coins FROM wallets ORDER BY coins DESC LIMIT 1": "3"} {
			relay.LoseReply("wallets")
			if c.WantValue(sql, want); !relay.Sprung() {
				t.Errorf("%s met no cut", sql)
			}
		}
		if engine == testbed.Postgres {
			sleeping := c.Start("SELECT coins FROM wallets, pg_sleep(0.5) WHERE id = #{customer 2}")
			direct := cluster.ConnectShards(t)[1]
			awaitValue(t, direct, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "1")
			if got := <-sleeping; len(got.Rows) != 1 {
				t.Errorf("a read whose backend was ended after it had sent its columns gave %v", got.Err)
			}
		}

		t.Log("a plain write is not, and a keyed one takes effect once")
		relay.LoseReply("wallets")
		wantFailure(t, c, addCoins(2, 10), "08007")
		c = r.Connect(t) // drivers may hang up after an error of class 08
		c.WantValue(coinsOf(2), "12")
		for i, text := range []string{"wallets", "COMMIT", "wallets", "COMMIT"} {
			relay.LoseReply(text)
			if c.Exec(fmt.Sprintf("/* riffle_once='key%d' */ ", i) + addCoins(2, 1)); !relay.Sprung() {
				t.Errorf("no cut at %s", text)
			}
			c.WantValue(coinsOf(2), fmt.Sprint(13+i))
		}

		t.Log("cut idle connections go unnoticed")
		relay.Cut()
		awaitValue(t, c, coinsOf(2), "16")

		t.Log("a shard that hangs is down, fails fast, and returns")
		relay.Stall(true)
		started := time.Now()
		if wantFailure(t, c, coinsOf(2), "58000"); time.Since(started) > 8*time.Second {
			t.Errorf("the statement waited for %v", time.Since(started))
		}
		started = time.Now()
		if wantFailure(t, c, "SELECT count(*) FROM wallets", "58000"); time.Since(started) > time.Second {
			t.Errorf("the breaker took %v", time.Since(started))
		}
		c.WantValue(coinsOf(0), "0")
		c.WantValue("SELECT health FROM riffle.shards WHERE name = 'shard1'", "down")
		relay.Stall(false)
		awaitValue(t, c, coinsOf(2), "16")
	})
}
