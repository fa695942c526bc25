package testbed

import (
	"strconv"
	"testing"
	"time"
)

// TimelineReads returns how many rows and index entries the shards read while work runs, by their own counters.
//
// Postgres publishes a session's counters late, but at the latest when it ends. So work gets a Riffle
// of its own, and the timeline table must be read in no other way. MySQL's counters cover all tables,
// so the test must not be parallel.
func (b *Bed) TimelineReads(t *testing.T, work func(*Conn)) int {
	t.Helper()
	shards := b.ConnectShards(t)
	began := shards[0].Value("SELECT now()")
	r := b.StartRiffle(t)
	c := r.Connect(t)
	c.Exec("SELECT note FROM timeline WHERE id = 0") // the catalog is loaded from here on
	before := b.readCounters(shards)
	work(c)
	c.Close()
	r.Kill()
	if b.Engine == Postgres {
		// The shared Riffles may have opened connections meanwhile, so this wait can run out.
		newer := "SELECT 1 FROM pg_stat_activity WHERE backend_start > " + Quote(began)
		for deadline := time.Now().Add(3 * time.Second); len(shards[0].Rows(newer)) > 0 && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	reads := b.readCounters(shards) - before
	for _, shard := range shards {
		shard.Close()
	}
	return reads
}

func (b *Bed) readCounters(shards []*Conn) (sum int) {
	for _, shard := range shards {
		for _, row := range shard.Rows(b.Engine.Pick(
			`SELECT '', seq_tup_read FROM pg_stat_user_tables WHERE relname = 'timeline'
			 UNION ALL SELECT '', idx_tup_read FROM pg_stat_user_indexes WHERE relname = 'timeline'`,
			`SHOW GLOBAL STATUS WHERE variable_name IN
			 ('Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next', 'Handler_icp_attempts')`)) {
			n, err := strconv.Atoi(row[1])
			if err != nil {
				shard.t.Fatal(err)
			}
			sum += n
		}
	}
	return sum
}
