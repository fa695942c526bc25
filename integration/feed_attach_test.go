package integration

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// attachBed is a cluster in which each test puts a further table on the feed, with only its own Riffles running.
type attachBed struct{ feedBed }

func TestFeedAttachesPastTransactions(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		b := attachBed{feedBed{Cluster: testbed.Private(t, engine, localdb.Options{Durable: true})}}
		t.Run("left prepared at a start", b.preparedAtStart)
		t.Run("left prepared on a shard that returns", b.preparedOnReturn)
		t.Run("that cross the shards both ways", b.crossingTransactions)
	})
}

// abandon leaves a write on the second shard as a Riffle would that died before it decided.
func (b attachBed) abandon(t *testing.T, name, write string) {
	shards := b.ConnectShards(t)
	decided := shards[0].Value("SELECT min(id) FROM " + b.own("decisions"))
	id := "'riffle-" + strings.Split(decided, "-")[1] + "-" + name + "-seal-0-" + strconv.FormatInt(512, 36) + "'"
	shards[1].Exec(b.Engine.Pick("BEGIN", "XA START "+id), write,
		b.Engine.Pick("SELECT 1", "XA END "+id), b.Engine.Pick("PREPARE TRANSACTION ", "XA PREPARE ")+id)
	shards[1].Close()
}

func (b attachBed) preparedAtStart(t *testing.T) {
	first := b.StartRiffle(t)
	first.Connect(t).Exec("BEGIN", addWallet(near(1), 1), addWallet(far(1), 2), "COMMIT")
	first.Kill()
	b.abandon(t, "start", addWallet(far(2), 3))
	c := b.StartRiffle(t, "feed: {tables: [wallets]}").Connect(t)
	r := fromNow(t, c)
	c.Exec(addWallet(far(2), 4))
	r.want("coins", "wallets insert 4")
}

// The shard is not used before it has its triggers, and cannot get them before the transaction is rolled back.
func (b attachBed) preparedOnReturn(t *testing.T) {
	addMember := fmt.Sprintf("INSERT INTO members VALUES (%d, '%%s')", far(1))
	b.abandon(t, "return", fmt.Sprintf(addMember, "undecided"))
	b.Shards[1].Server.Kill()
	c := b.StartRiffle(t, "feed: {tables: [members]}").Connect(t)
	if err := b.Shards[1].Server.Restart(); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "the shard is back", func() bool { return c.Run("SELECT riffle_feed_position()", testbed.Plain).Err == nil })
	r := fromNow(t, c)
	c.Exec(fmt.Sprintf(addMember, "later"))
	r.want("nick", `members insert "later"`)
}

// Each transaction holds the table on one shard, and goes on to the other once a trigger waits for it.
func (b attachBed) crossingTransactions(t *testing.T) {
	const touch, step = "DELETE FROM receipts WHERE id < 0", 50 * time.Millisecond
	waiting := b.Engine.Pick("SELECT 1 FROM pg_locks WHERE NOT granted", "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'")
	var done atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer done.Store(true)
	for first := range 2 {
		shards := b.ConnectShards(t)
		run := func(shard int, statements ...string) (last testbed.Result) {
			for _, sql := range statements {
				if last = shards[shard].Run(sql, testbed.Plain); last.Err != nil {
					t.Error(last.Err)
				}
			}
			return last
		}
		run(first, "BEGIN", touch)
		clients.Go(func() {
			for !done.Load() {
				isAwaited := len(run(first, waiting).Rows) > 0
				if time.Sleep(step); isAwaited {
					run(1-first, "BEGIN", touch)
					time.Sleep(step)
					run(1-first, "COMMIT")
					run(first, "COMMIT", "BEGIN", touch)
				}
			}
		})
	}
	b.StartRiffle(t, "feed: {tables: [receipts]}")
}
