package integration

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func asClerk(url, password string) string {
	return strings.Replace(url, localdb.User+":"+localdb.Password, "clerk:"+password, 1)
}

func wantPending(t *testing.T, running <-chan testbed.Result) {
	t.Helper()
	select {
	case got := <-running:
		t.Fatalf("a statement that should wait gave %v, %v", got.Rows, got.Err)
	case <-time.After(300 * time.Millisecond):
	}
}

func TestOperations(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		clerk := engine.Pick("clerk", "clerk@'127.0.0.1'")
		for _, shard := range cluster.ConnectShards(t) {
			shard.Exec("CREATE USER " + clerk + engine.Pick(" PASSWORD", " IDENTIFIED BY") + " 'first'")
			for _, table := range []string{"wallets", "members", "messages"} {
				shard.Exec("GRANT SELECT, INSERT, UPDATE, DELETE ON " + table + " TO " + clerk)
			}
			shard.Exec("GRANT INSERT ON couriers TO " + clerk)
			if engine == testbed.Postgres {
				shard.Exec("CREATE INDEX ON couriers (doubled(length(name)))")
			}
		}
		openWallets(cluster.StartRiffle(t).Connect(t))
		for _, c := range []struct {
			name string
			run  func(*testing.T, *testbed.Cluster)
		}{
			{"few grants", useFewGrants}, {"reload", reload}, {"certificate", renewCertificate}, {"limits", limitClients},
			{"pause", pauseShard}, {"drain", drain}, {"pins", releasePins}, {"mixed tables", mixTables}, {"table locks", loadUnderLocks},
		} {
			t.Run(c.name, func(t *testing.T) { c.run(t, cluster) })
		}
	})
}

func useFewGrants(t *testing.T, cluster *testbed.Cluster) {
	c := testbed.Connect(t, asClerk(cluster.StartRiffle(t, "users: [{name: clerk, password: first}]").URL, "first"))
	c.Exec("BEGIN", addCoins(3, -1), addCoins(0, 1), "COMMIT", "BEGIN", addCoins(0, -1), addCoins(3, 1), "COMMIT")
	c.Exec("INSERT INTO members (nick) VALUES ('a'), ('b')", "/* riffle_once='k' */ INSERT INTO members (nick) VALUES ('c')",
		"/* riffle_once='k' */ INSERT INTO members (nick) VALUES ('c')")
	c.WantValue("SELECT count(*) FROM members", "3")
	for _, mode := range plainAndPrepared {
		c.Must("INSERT INTO couriers (name) VALUES (?{'order now'}), (?{'Friday'})", mode)
	}
	for customer := range 4 {
		const rows = 300 // together too many to travel inside a statement
		row := testbed.Inline(fmt.Sprintf("(#{customer %d}, '%s')", customer, strings.Repeat("x", 40)))
		c.Exec("INSERT INTO messages (customer_id, body) VALUES " + strings.Repeat(row+", ", rows-1) + row)
	}
	c.WantValue("SELECT count(DISTINCT a.id) FROM messages a JOIN messages b ON a.id = b.id + 1", "1196")
	c.WantValue("SELECT count(*) FROM messages a JOIN messages b ON a.id = b.id + 1 AND a.body = b.body WHERE a.customer_id = b.customer_id", "1196")
	token := c.Value("SELECT riffle_cursor() FROM wallets ORDER BY coins LIMIT 1 ")
	c.WantValue("SELECT coins FROM wallets WHERE riffle_after('"+token+"') ORDER BY coins LIMIT 1", "1")
	c.Exec(cluster.Engine.Pick("BEGIN ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT"))
	c.WantValue("SELECT sum(coins) FROM wallets", "6")
	c.Exec("COMMIT")
	c.WantState("SELECT count(*) FROM stock", cluster.Engine.Pick("42501", "42000"))
	c.WantState("SELECT riffle_pause('shard1')", "42501")
}

func reload(t *testing.T, cluster *testbed.Cluster) {
	r, base := cluster.StartRiffle(t), cluster.Config()
	c := r.Connect(t)
	c.Exec("BEGIN", addCoins(2, 5))
	if _, err := testbed.Dial(t, asClerk(r.URL, "first")); err == nil {
		t.Error("a login that is not in the config got in")
	}
	address := cluster.Shards[1].Server.Address()
	relay := testbed.StartRelay(t, address)
	moved := strings.Replace(base, address, relay.Address, 1)
	if !r.Reload(t, moved+"users: [{name: clerk, password: first}]\ncursor: {max_page_size: 2}\n") {
		t.Fatal("a good config was refused")
	}
	clerk := testbed.Connect(t, asClerk(r.URL, "first"))
	testbed.Eventually(t, "the new address is used", func() bool {
		relay.LoseReply("wallets")
		clerk.WantValue(coinsOf(3), "3")
		return relay.Sprung()
	})
	c.WantValue(coinsOf(2), "7")
	c.Exec(addCoins(2, -5), "COMMIT")

	for name, bad := range map[string]string{
		"an unknown key":        base + "colour: red\n",
		"a change of tables":    strings.Replace(base, "{name: wallets, key: id}", "{name: wallets, reference: true}", 1),
		"another shard":         strings.Replace(base, address, testbed.StartRelay(t, cluster.Shards[0].Server.Address()).Address, 1),
		"a wrong password":      strings.ReplaceAll(base, ":"+localdb.Password+"@", ":wrong@"),
		"a missing certificate": base + "tls: {cert: none.pem, key: none.pem}\n",
	} {
		if r.Reload(t, bad) {
			t.Errorf("a config with %s was taken", name)
		}
		c.WantState("SELECT riffle_cursor() FROM wallets ORDER BY id LIMIT 3", "54000")
	}

	for _, shard := range cluster.ConnectShards(t) {
		shard.Exec("ALTER USER " + cluster.Engine.Pick("clerk PASSWORD", "clerk@'127.0.0.1' IDENTIFIED BY") + " 'second'")
	}
	r.Reload(t, base+"users: [{name: clerk, password: second}]\n")
	testbed.Connect(t, asClerk(r.URL, "second")).WantValue(coinsOf(3), "3")
	relay.Cut()
	awaitValue(t, clerk, coinsOf(3), "3")
	if _, err := testbed.Dial(t, asClerk(r.URL, "first")); err == nil {
		t.Error("the old password still works")
	}
}

func renewCertificate(t *testing.T, cluster *testbed.Cluster) {
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	check(t, localdb.WriteCertificate(cert, key))
	line := fmt.Sprintf("tls: {cert: %q, key: %q}\n", cert, key)
	r := cluster.StartRiffle(t, line)
	old := testbed.Connect(t, r.URL+verifyingQuery(t, cluster.Engine, cert))
	check(t, localdb.WriteCertificate(cert, key))
	trusting := r.URL + verifyingQuery(t, cluster.Engine, cert)
	if _, err := testbed.Dial(t, trusting); err == nil {
		t.Error("the new certificate is offered before the reload")
	}
	r.Reload(t, cluster.Config()+line)
	testbed.Connect(t, trusting).WantValue(coinsOf(1), "1")
	old.WantValue(coinsOf(1), "1")
}

func limitClients(t *testing.T, cluster *testbed.Cluster) {
	r := cluster.StartRiffle(t, "max_clients: 2", "idle_transaction_timeout: 500ms", "login_timeout: 1s")
	silent := must(net.Dial("tcp", r.Address))(t)
	defer func() { _ = silent.Close() }()
	lazy, busy := r.Connect(t), r.Connect(t)
	if _, err := testbed.Dial(t, r.URL); err == nil || !strings.Contains(testbed.Explain(err), "max_clients") {
		t.Errorf("a third client got %v", err)
	}
	lazy.Exec("BEGIN", addCoins(2, 50))
	busy.Exec("BEGIN", addCoins(2, 0), "SELECT "+cluster.Engine.Pick("pg_sleep", "sleep")+"(1.6)", "COMMIT") // once lazy's lock is gone
	busy.WantValue(coinsOf(2), "2")
	if lazy.Run("COMMIT", testbed.Plain).Err == nil {
		t.Error("the idle transaction committed")
	}
	r.Connect(t).WantValue(coinsOf(2), "2")
	check(t, silent.SetDeadline(time.Now().Add(testbed.Patience)))
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("a client that never logged in: %v", err)
	}
}

func pauseShard(t *testing.T, cluster *testbed.Cluster) {
	r := cluster.StartRiffle(t)
	admin, open, waiter := r.Connect(t), r.Connect(t), r.Connect(t)
	open.Exec("BEGIN", addCoins(0, 5))
	pausing := admin.Start("SELECT riffle_pause('shard0')")
	wantPending(t, pausing)
	open.Exec(addCoins(0, -5), addCoins(2, 0), "COMMIT")
	check(t, (<-pausing).Err)
	admin.WantValue("SELECT health FROM riffle.shards WHERE name = 'shard0'", "paused")
	admin.WantState("SELECT riffle_pause('shard1')", "0A000")
	admin.WantState("SELECT riffle_pause('nowhere')", "22023")

	waiting := waiter.Start("SELECT sum(coins) FROM wallets")
	cluster.Shards[0].Server.Kill()
	wantPending(t, waiting)
	late := r.Connect(t)
	late.WantValue(coinsOf(2), "2")
	write := late.Start(addCoins(1, 0))
	wantPending(t, write)
	check(t, cluster.Shards[0].Server.Restart())
	admin.Exec("SELECT riffle_resume('shard0')")
	if got := <-waiting; len(got.Rows) != 1 || got.Rows[0][0] != "6" {
		t.Errorf("the statement that waited gave %v, %v", got.Rows, got.Err)
	}
	check(t, (<-write).Err)
}

func drain(t *testing.T, cluster *testbed.Cluster) {
	r := cluster.StartRiffle(t)
	idle, open, slow := r.Connect(t), r.Connect(t), r.Connect(t)
	open.Exec("BEGIN", addCoins(0, 5))
	running := slow.Start("SELECT 7, " + cluster.Engine.Pick("pg_sleep", "sleep") + "(1)")
	wantPending(t, running)
	r.Signal(t, syscall.SIGTERM)
	testbed.Eventually(t, "/readyz fails", func() bool {
		status, _ := r.Get(t, "/readyz")
		return status != 200
	})
	if _, err := testbed.Dial(t, r.URL); err == nil || idle.Run(coinsOf(0), testbed.Plain).Err == nil {
		t.Error("new work was taken")
	}
	if got := <-running; len(got.Rows) != 1 {
		t.Errorf("the running statement gave %v", got.Err)
	}
	open.Exec(addCoins(2, 5), "COMMIT")
	testbed.Eventually(t, "Riffle ends", func() bool { return strings.Contains(r.Log(t), "stopped") })
	c := cluster.StartRiffle(t).Connect(t)
	c.WantValue("SELECT sum(coins) FROM wallets", "16")
	c.Exec(addCoins(0, -5), addCoins(2, -5))
}

func releasePins(t *testing.T, cluster *testbed.Cluster) {
	r, engine := cluster.StartRiffle(t, "pool: {size: 1}"), cluster.Engine
	c := r.Connect(t)
	const held = "SELECT count(*) FROM riffle.sessions WHERE connections LIKE '%shard0%'"
	lock, unlock := engine.Pick("SELECT pg_advisory_lock(?{%d})", "SELECT GET_LOCK(?{'a%d'}, 0)"), engine.Pick("SELECT pg_advisory_unlock(%d)", "SELECT RELEASE_LOCK('a%d')")
	c.Must(fmt.Sprintf(lock, 1), testbed.Prepared)
	c.Exec(fmt.Sprintf(lock, 2), "CREATE TEMPORARY TABLE notes (n int)", "INSERT INTO notes VALUES (1)", fmt.Sprintf(unlock, 2))
	c.WantValue("SELECT n FROM notes", "1")
	c.Exec("DROP TABLE notes")
	c.WantValue(held, "1")
	c.Exec(fmt.Sprintf(unlock, 1))
	c.WantValue(held, "0")
	if engine == testbed.MySQL {
		return
	}
	c.Exec("CREATE FUNCTION sow() RETURNS void LANGUAGE sql AS 'SELECT setseed(0.5)'", "SELECT setseed(0.5)")
	seeded := c.Value("SELECT random()")
	c.Exec("SELECT setseed(0.5)")
	c.WantValue("SELECT random()", seeded)
	for _, sow := range []string{"SELECT setseed(0.5)", "SELECT sow()"} {
		c.Exec(sow)
		c.Close()
		if c = r.Connect(t); c.Value("SELECT random() FROM wallets WHERE id = #{customer 0}") == seeded {
			t.Errorf("%s has reached another client", sow)
		}
	}
}

func mixTables(t *testing.T, cluster *testbed.Cluster) {
	cluster.ConnectShards(t)[0].Exec("CREATE TABLE lonely (n int)", "INSERT INTO lonely VALUES (1)")
	c := cluster.StartRiffle(t).Connect(t)
	c.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY)", "CREATE TABLE everywhere (n int)", "INSERT INTO drafts VALUES (#{customer 0}), (#{customer 2})")
	if cluster.Engine == testbed.Postgres {
		c.Exec(`TRUNCATE ONLY public."lonely", drafts`, "GRANT SELECT ON drafts, Lonely TO clerk")
		c.WantValue("SELECT (SELECT count(*) FROM drafts) + (SELECT count(*) FROM lonely)", "0")
		cluster.ConnectShards(t)[1].WantValue("SELECT has_table_privilege('clerk', 'drafts', 'SELECT')", "t")
	}
	c.Exec("DROP TABLE everywhere, lonely, drafts")
	for _, shard := range cluster.ConnectShards(t) {
		shard.WantValue("SELECT count(*) FROM information_schema.tables WHERE table_name IN ('everywhere', 'lonely', 'drafts')", "0")
	}
}

func loadUnderLocks(t *testing.T, cluster *testbed.Cluster) {
	if cluster.Engine == testbed.Postgres {
		return // its table locks belong to transactions
	}
	r := cluster.StartRiffle(t)
	c, other := r.Connect(t), cluster.StartRiffle(t).Connect(t)
	insert := func(a, b int) string {
		return fmt.Sprintf("INSERT INTO `wallets` VALUES (#{customer %d}, 1, NULL), (#{customer %d}, 1, NULL)", a, b)
	}
	c.Exec("SET foreign_key_checks = 0", "CREATE VIEW purses AS SELECT * FROM wallets", "CREATE TABLE drafts (id bigint PRIMARY KEY)",
		"CREATE TABLE replies (draft_id bigint, FOREIGN KEY (draft_id) REFERENCES wallets (id))",
		"CREATE FUNCTION spend() RETURNS int DETERMINISTIC BEGIN UPDATE wallets SET coins = 0; RETURN 1; END",
		"ALTER TABLE wallets ADD CONSTRAINT drafted FOREIGN KEY (id) REFERENCES drafts (id) ON DELETE CASCADE")
	c.Exec("LOCK TABLES `wallets` WRITE", insert(4, 6))
	wantFailure(t, c, insert(5, 7), "0A000")
	c.Exec("LOCK TABLES `wallets` WRITE", "/*!40000 ALTER TABLE `wallets` DISABLE KEYS */", insert(5, 7))
	for _, sql := range []string{"UPDATE wallets SET coins = 0", "UPDATE purses SET coins = 0", "DELETE FROM drafts", "UPDATE drafts SET id = id",
		"INSERT INTO replies VALUES (#{customer 4})", "SELECT spend() FROM customers WHERE id = #{customer 4}", "TRUNCATE wallets"} {
		wantFailure(t, other, sql, "40001")
	}
	other.Exec("INSERT INTO members (nick) VALUES ('apart')")
	blocked := other.Start(coinsOf(6))
	wantPending(t, blocked)
	wantFailure(t, c, "UPDATE wallets SET coins = coins + 1", "0A000")
	wantFailure(t, c, insert(8, 10), "0A000")
	c.Exec("UNLOCK TABLES")
	check(t, (<-blocked).Err)

	c.Exec("SET autocommit = 0", "LOCK TABLES `wallets` WRITE", "/*!40000 ALTER TABLE `wallets` DISABLE KEYS */", insert(8, 9), insert(10, 11))
	wantFailure(t, c, coinsOf(8), "0A000")
	c.Exec("/*!40000 ALTER TABLE `wallets` ENABLE KEYS */", "UNLOCK TABLES", "COMMIT")
	other.WantValue("SELECT sum(coins) FROM wallets", "14")
	other.Exec("DELETE FROM wallets WHERE coins < 0", "ALTER TABLE wallets DROP FOREIGN KEY drafted", "DROP TABLE replies, drafts")
	if commits := r.Metric(t, "riffle_two_phase_commits_total"); commits != 3 {
		t.Errorf("%v commits in two phases, want 3", commits)
	}
}
