package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

const (
	feedConfig = "feed: {tables: [wallets, Stock, couriers, journal, drafts, annex.notes]}"
	feedLogins = "users: [{name: clerk, password: secret}]"
)

// feedBed is a cluster of its own, since a feed lasts. Only the first of its Riffles has the feed in its config.
type feedBed struct {
	*testbed.Cluster
	named, unnamed *testbed.Riffle
}

// Wallets of the first and of the second shard.
func near(n int) int64 { return testbed.CustomerID(0) + int64(n) }
func far(n int) int64  { return testbed.CustomerID(2) + int64(n) }

func addWallet(id int64, coins int) string {
	return fmt.Sprintf("INSERT INTO wallets (id, coins) VALUES (%d, %d)", id, coins)
}

// feedReader pages through the feed.
type feedReader struct {
	t        *testing.T
	conn     *testbed.Conn
	position string
}

type feedChange struct {
	table, operation string
	row              map[string]json.RawMessage
}

func fromNow(t *testing.T, conn *testbed.Conn) *feedReader {
	t.Helper()
	return &feedReader{t, conn, conn.Value("SELECT riffle_feed_position()")}
}

func (r *feedReader) query(rest string) string {
	return "SELECT table_name, operation, row_data, riffle_cursor() FROM riffle.changes WHERE riffle_after(?{'" + r.position + "'})" + rest
}

func (r *feedReader) page(rest string, mode testbed.Mode) (changes []feedChange) {
	r.t.Helper()
	for _, row := range r.conn.Must(r.query(rest), mode).Rows {
		change := feedChange{table: row[0], operation: row[1]}
		if err := json.Unmarshal([]byte(row[2]), &change.row); err != nil {
			r.t.Fatalf("row_data %s: %v", row[2], err)
		}
		changes, r.position = append(changes, change), row[3]
	}
	return changes
}

// want reads all that is new, and compares each change's table, operation and one column.
func (r *feedReader) want(column string, want ...string) {
	r.t.Helper()
	var got []string
	for _, change := range r.page("", testbed.Plain) {
		got = append(got, strings.TrimSpace(change.table+" "+change.operation+" "+string(change.row[column])))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the feed has\n  %q, want\n  %q", got, want)
	}
}

func TestFeed(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		options := localdb.Options{Durable: true}
		if engine == testbed.MySQL {
			options.Settings = map[string]string{"max_allowed_packet": "2M"}
		}
		b := feedBed{Cluster: testbed.Private(t, engine, options)}
		for _, shard := range b.ConnectShards(t) {
			shard.Exec(engine.Pick("CREATE USER clerk PASSWORD 'secret'", "CREATE USER clerk IDENTIFIED BY 'secret'"), "GRANT SELECT, INSERT ON stock TO clerk")
		}
		b.unnamed = b.StartRiffle(t, feedLogins)
		b.unnamed.Connect(t).WantState("SELECT riffle_feed_position()", "55000")
		b.named = b.StartRiffle(t, feedConfig)
		for _, test := range []struct {
			name string
			run  func(*testing.T)
		}{
			{"each operation", b.operations}, {"commits out of order", b.outOfOrder}, {"two-phase commits", b.twoPhase},
			{"reference and unlisted tables", b.listedOnce}, {"forms of the query", b.forms}, {"waiting", b.waiting},
			{"writers and a killed Riffle", b.underLoad}, {"large rows", b.largeRows}, {"grants", b.grants},
			{"changes of the schema", b.schemaChanges}, {"values", b.values}, {"what cannot be recorded", b.refusals}, {"dumps", b.dumps},
			{"a commit during a move", b.commitDuringMove}, {"a cancelled wait", b.cancelledWait}, {"users' code", b.usersCode},
			{"dropped schemas", b.droppedSchemas}, {"heirs", b.heirs}, {"lost commits", b.lostCommits},
			{"riffle changes", b.command}, {"a shard that is down", b.shardDown}, {"a row that meets a DROP", b.rowMeetsDrop},
			{"a column added under load", b.columnUnderLoad}, {"an earlier table", b.earlierTable}, {"a row as large as a packet", b.packetSizedRow},
			{"included columns", b.includedColumns}, {"deferrable keys", b.deferrableKeys}, {"names after --table", b.tableNames}, {"a row that is not JSON", b.malformedRow},
			{"names of objects", b.objectNames}, {"a lost trigger", b.lostTrigger}, {"DDL on a shard", b.directDDL}, {"trimming", b.trimming},
		} {
			t.Run(test.name, test.run)
		}
	})
}

func (b feedBed) operations(t *testing.T) {
	c := b.unnamed.Connect(t)
	r := fromNow(t, c)
	c.Exec(addWallet(far(1), 1), addWallet(near(1), 2), fmt.Sprint("UPDATE wallets SET coins = 3 WHERE id = ", far(1)),
		"BEGIN", addWallet(near(2), 4), "ROLLBACK",
		"BEGIN", "SAVEPOINT s", addWallet(near(2), 5), "ROLLBACK TO SAVEPOINT s", "DELETE FROM wallets WHERE coins = 2", "COMMIT",
		"INSERT INTO members (nick) VALUES ('not in the feed')")
	r.want("coins", "wallets insert 1", "wallets insert 2", "wallets update 3", "wallets delete 2")
	r.want("coins")
	r.position = ""
	if all := r.page(" LIMIT 100", testbed.Prepared); len(all) != 4 {
		t.Errorf("from the start the feed has %d changes, want 4", len(all))
	}
	if lag := b.unnamed.Metric(t, "riffle_feed_lag_seconds"); lag < 0 || lag > testbed.Patience.Seconds() {
		t.Errorf("riffle_feed_lag_seconds is %v", lag)
	}
}

func (b feedBed) outOfOrder(t *testing.T) {
	slow, quick := b.named.Connect(t), b.unnamed.Connect(t)
	r := fromNow(t, quick)
	quick.Exec(addWallet(near(10), 1))
	slow.Exec("BEGIN", addWallet(near(11), 2))
	quick.Exec(addWallet(near(12), 3))
	r.want("coins", "wallets insert 1", "wallets insert 3")
	slow.Exec("COMMIT")
	r.want("coins", "wallets insert 2")
}

func (b feedBed) twoPhase(t *testing.T) {
	c := b.named.Connect(t)
	r := fromNow(t, c)
	c.Exec("BEGIN", addWallet(near(20), 1), addWallet(far(20), 2), "COMMIT")
	r.want("coins", "wallets insert 1", "wallets insert 2")

	// A branch that stays prepared neither shows nor holds up the rest.
	shard := b.ConnectShards(t)[1]
	shard.Exec(b.Engine.Pick("BEGIN", "XA START 'held'"), addWallet(far(21), 3),
		b.Engine.Pick("SELECT 1", "XA END 'held'"), b.Engine.Pick("PREPARE TRANSACTION 'held'", "XA PREPARE 'held'"))
	c.Exec(addWallet(far(22), 4))
	r.want("coins", "wallets insert 4")
	shard.Exec(b.Engine.Pick("COMMIT PREPARED 'held'", "XA COMMIT 'held'"))
	r.want("coins", "wallets insert 3")
}

func (b feedBed) listedOnce(t *testing.T) {
	c := b.unnamed.Connect(t)
	r := fromNow(t, c)
	c.Exec("INSERT INTO couriers (name) VALUES ('Ida')", "UPDATE couriers SET name = 'Ada'", "DELETE FROM couriers")
	r.want("name", `couriers insert "Ida"`, `couriers update "Ada"`, `couriers delete "Ada"`)
	c.Exec("INSERT INTO journal VALUES (1, 'a')", "UPDATE journal SET n = 2")
	r.want("n", "journal insert 1", "journal delete 1", "journal insert 2")
	if b.Engine == testbed.MySQL {
		c.Exec("LOCK TABLES journal WRITE", "INSERT INTO journal VALUES (3, 'as a dump is restored')", "UNLOCK TABLES")
		r.want("n", "journal insert 3")
	}
}

func (b feedBed) forms(t *testing.T) {
	c := b.named.Connect(t)
	r := fromNow(t, c)
	c.Exec(addWallet(near(30), 7), addWallet(far(30), 8), "INSERT INTO journal VALUES (30, 'Zoë \"x\"')", addWallet(far(31), 9))
	after := " FROM riffle.changes AS c WHERE riffle_after(?{'" + r.position + "'})"
	coins := b.Engine.Pick("(c.row_data->>'coins')::int", "CAST(JSON_VALUE(c.row_data, '$.coins') AS SIGNED)")
	// Inside a transaction the changes take another path, and must come out alike.
	var everything [][]string
	for _, begin := range []string{"SELECT 1", "BEGIN"} {
		c.Exec(begin)
		for _, mode := range b.Engine.Modes()[:2] {
			got := c.Must("SELECT "+coins+after+" = true AND table_name = ?{'wallets'} AND "+coins+" > ?{7} LIMIT ?{1}", mode).Rows
			if fmt.Sprint(got) != "[[8]]" {
				t.Errorf("after %s, %s: a filtered page is %v, want [[8]]", begin, mode, got)
			}
		}
		for _, mode := range b.Engine.Modes() {
			all := c.Must("SELECT *, riffle_cursor() AS place"+after, mode)
			var names []string
			for _, column := range all.Columns {
				names = append(names, column.Name)
			}
			if got := strings.Join(names, " "); got != "table_name operation row_data changed_at place" || len(all.Rows) != 4 {
				t.Errorf("after %s, %s: %d rows of %s", begin, mode, len(all.Rows), got)
			}
		}
		if rows := c.Rows("SELECT *" + after); everything == nil {
			everything = rows
		} else if fmt.Sprint(rows) != fmt.Sprint(everything) {
			t.Errorf("in a transaction the changes are\n  %v, and outside it\n  %v", rows, everything)
		}
	}
	c.Exec("COMMIT")
	if got := c.Rows("SELECT operation" + after + " LIMIT 0"); len(got) > 0 {
		t.Errorf("LIMIT 0 gave %v", got)
	}
	for _, sql := range []string{
		"SELECT operation" + after + " ORDER BY changed_at", "SELECT count(*)" + after, "SELECT operation" + after + " OR true",
		"SELECT operation" + after + " LIMIT 1 OFFSET 1", "SELECT (SELECT max(id) FROM wallets)" + after,
		"SELECT 1 FROM riffle.changes, wallets", "DELETE FROM riffle.changes", "SELECT operation" + after + " = 0",
	} {
		if result := c.Run(sql, testbed.Plain); result.State != "0A000" {
			t.Errorf("%s\n  got %v, want a refusal", sql, result.Err)
		}
	}
	c.WantState("SELECT operation"+after+" LIMIT 10001", "54000")
	c.WantState("SELECT operation FROM riffle.changes WHERE riffle_after('garbled')", "22023")
	c.WantState("SELECT operation FROM riffle.changes WHERE riffle_after('"+c.Value("SELECT riffle_cursor() FROM wallets ORDER BY id LIMIT 1")+"')", "22023")

	c.Exec(b.Engine.Pick("BEGIN ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT"), "SELECT count(*) FROM wallets")
	if result := c.Run("SELECT riffle_feed_position()", testbed.Plain); result.State != "0A000" {
		t.Errorf("a position that is later than the snapshot: got %v, want a refusal", result.Err)
	}
}

func (b feedBed) waiting(t *testing.T) {
	reader, writer := b.named.Connect(t), b.unnamed.Connect(t)
	r := fromNow(t, reader)
	began := time.Now()
	if got := r.page(" AND riffle_wait(0.3)", testbed.Plain); got != nil || time.Since(began) < 300*time.Millisecond {
		t.Errorf("with no change, the wait gave %v after %v", got, time.Since(began))
	}
	done := reader.Start(r.query(" AND riffle_wait(25) AND table_name = 'wallets' LIMIT 10"))
	writer.Exec("INSERT INTO journal VALUES (40, 'of another table')")
	select {
	case result := <-done:
		t.Fatalf("the wait ended with no change that it asked for: %v %v", result.Rows, result.Err)
	case <-time.After(300 * time.Millisecond):
	}
	writer.Exec(addWallet(far(40), 1))
	if result := <-done; len(result.Rows) != 1 || time.Since(began) > 20*time.Second {
		t.Errorf("the wait gave %v %v after %v", result.Rows, result.Err, time.Since(began))
	}
}

// underLoad has writers count up the same few rows, so each row's changes must come as 1, 2, 3…
func (b feedBed) underLoad(t *testing.T) {
	const writers, rounds = 4, 100
	ids := []int64{near(50), near(51), far(50), far(51)}
	for _, id := range ids {
		b.unnamed.Connect(t).Exec(addWallet(id, 0))
	}
	r := fromNow(t, b.named.Connect(t))
	var group sync.WaitGroup
	defer group.Wait()
	for w := range writers {
		c := b.unnamed.Connect(t)
		group.Go(func() {
			for i := range rounds {
				if result := c.Run(fmt.Sprint("UPDATE wallets SET coins = coins + 1 WHERE id = ", ids[(w+i)%len(ids)]), testbed.Plain); result.Err != nil {
					t.Error(result.Err)
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	counts, seen, pages := map[string]int{}, 0, 0
	testbed.Eventually(t, "all changes have come", func() bool {
		if pages++; pages%5 == 0 && pages < 16 {
			r.conn.Start(r.query(""))
			b.named.Restart(t)
			r.conn = b.named.Connect(t)
		}
		for _, change := range r.page(" LIMIT 23", testbed.Plain) {
			id := string(change.row["id"])
			if counts[id]++; string(change.row["coins"]) != fmt.Sprint(counts[id]) {
				t.Fatalf("change %d of wallet %s has %s coins", counts[id], id, change.row["coins"])
			}
			seen++
		}
		return seen == writers*rounds
	})
	r.want("coins")
}

func (b feedBed) largeRows(t *testing.T) {
	const rows, size = 13, 200_000 // more than one window holds
	c := b.named.Connect(t)
	start := fromNow(t, c)
	for i := range rows {
		c.Exec(fmt.Sprintf("INSERT INTO wallets VALUES (%d, %d, repeat('x', %d))", near(100+i), i, size))
	}
	for _, begin := range []string{"SELECT 1", "BEGIN"} {
		c.Exec(begin)
		r := *start
		changes := r.page(" LIMIT 100", testbed.Prepared)
		for i, change := range changes {
			if string(change.row["coins"]) != fmt.Sprint(i) || len(change.row["memo"]) != size+2 {
				t.Fatalf("after %s, change %d has %s coins and a memo of %d bytes", begin, i, change.row["coins"], len(change.row["memo"]))
			}
		}
		if len(changes) != rows {
			t.Errorf("after %s, %d changes came of %d", begin, len(changes), rows)
		}
	}
}

func (b feedBed) grants(t *testing.T) {
	admin := b.unnamed.Connect(t)
	clerk := testbed.Connect(t, strings.Replace(b.unnamed.URL, localdb.User+":", "clerk:", 1))
	r := fromNow(t, clerk)
	admin.Exec(addWallet(near(60), 1))
	clerk.Exec("INSERT INTO stock VALUES ('nails', 5)")
	r.want("units", "stock insert 5")
	if strings.Contains(admin.Value("SELECT version()"), "MariaDB") { // which stores surrogates, although UTF-8 has none
		admin.Exec("INSERT INTO stock VALUES (_utf8mb4 X'EDA080', 1)")
		if got := r.page("", testbed.Prepared); len(got) != 1 || string(got[0].row["sku"]) != "\"\xed\xa0\x80\"" {
			t.Errorf("a surrogate came as %q", got)
		}
		admin.Exec("DELETE FROM stock WHERE units = 1")
		r.page("", testbed.Prepared)
	}
	admin.WantState(r.query(""), "22023")
	for _, shard := range b.Shards {
		direct := testbed.Connect(t, strings.Replace(shard.URL, localdb.User+":", "clerk:", 1))
		if result := direct.Run("SELECT * FROM "+b.Engine.Pick("riffle.feed_log", "riffle.shop_feed_log"), testbed.Plain); result.Err == nil {
			t.Errorf("the clerk can read the log of %s", shard.Name)
		}
	}

	admin.Exec("GRANT SELECT (n) ON journal TO clerk", "INSERT INTO journal VALUES (60, 'private')", "UPDATE stock SET units = 6")
	clerk.WantState(r.query(""), "0A000")
	if got := r.page(" AND table_name IN ('stock', 'wallets')", testbed.Prepared); len(got) != 1 || got[0].table != "stock" {
		t.Errorf("with the tables named, the clerk got %v", got)
	}
	admin.Exec("REVOKE SELECT (n) ON journal FROM clerk", "UPDATE stock SET units = 7")
	if b.Engine == testbed.Postgres {
		admin.Exec("ALTER TABLE stock ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON stock USING (units < 7)")
		clerk.WantState(r.query(""), "0A000")
		admin.Exec("ALTER TABLE stock DISABLE ROW LEVEL SECURITY")
		asClerk := fromNow(t, b.unnamed.Connect(t))
		admin.Exec(addWallet(near(61), 1))
		asClerk.conn.Exec("SET ROLE clerk")
		asClerk.want("coins")
	}
	admin.Exec("REVOKE SELECT ON stock FROM clerk")
	r.want("units")
}

func (b feedBed) shardDown(t *testing.T) {
	c := b.named.Connect(t)
	r := fromNow(t, c)
	c.Exec(addWallet(far(70), 1))
	b.Shards[1].Server.Kill()
	c.Exec(addWallet(near(70), 2))
	c.WantState(r.query(""), "58000")
	if err := b.Shards[1].Server.Restart(); err != nil {
		t.Fatal(err)
	}
	for _, riffle := range []*testbed.Riffle{b.named, b.unnamed} {
		probe := riffle.Connect(t)
		testbed.Eventually(t, "the shard is back", func() bool { return probe.Run(r.query(""), testbed.Plain).Err == nil })
	}
	r.want("coins", "wallets insert 1", "wallets insert 2")
}

func (b feedBed) trimming(t *testing.T) {
	c := b.StartRiffle(t, "feed: {tables: [wallets], remove: [journal], keep: 1s}").Connect(t)
	old := fromNow(t, c)
	c.Exec(addWallet(near(90), 1), addWallet(far(90), 2))
	current := fromNow(t, c)
	testbed.Eventually(t, "the old changes are trimmed", func() bool { return len(c.Rows("SELECT operation FROM riffle.changes LIMIT 1")) == 0 })
	c.WantState(old.query(""), "72000")
	c.Exec("INSERT INTO journal VALUES (90, 'taken off the feed')", "TRUNCATE journal", "INSERT INTO stock VALUES ('still in it', 3)")
	current.want("units", "stock insert 3")
}
