package integration

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/integration/testbed"
)

// poolOfOne makes all clients share one connection to each shard.
const poolOfOne = "pool: {size: 1, wait: 10s}"

func TestLogins(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		url := bed.Riffles[0].URL
		for _, c := range []struct{ from, to, state string }{
			{":secret@", ":Secret@", bed.Engine.Pick("28P01", "28000")},
			{":secret@", ":secret-and-more@", bed.Engine.Pick("28P01", "28000")},
			{":secret@", "@", bed.Engine.Pick("28P01", "28000")},
			{"//app:", "//nobody_known:", bed.Engine.Pick("28P01", "28000")},
			{"/shop", "/elsewhere", bed.Engine.Pick("3D000", "42000")},
		} {
			if _, err := testbed.Dial(t, strings.Replace(url, c.from, c.to, 1)); testbed.SQLState(err) != c.state {
				t.Errorf("with %q for %q: got %v, want error %s", c.to, c.from, err, c.state)
			}
		}
		bed.Connect(t).WantValue("SELECT count(*) FROM regions", "6")
	})
}

func TestSessionStateFollowsItsClientOnly(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		states := []struct{ set, read, want string }{
			{"SET time_zone = '+03:00'", "@@time_zone", "+03:00"},
			{"SET @tenant = 'it''s mine'", "@tenant", "it's mine"},
			{"SELECT @picked := 41", "@picked + 0", "41"},
			{"SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'", "@@sql_mode", "NO_AUTO_VALUE_ON_ZERO"},
			{"SET NAMES latin1", "@@collation_connection", "latin1_swedish_ci"},
			{"/*!40101 SET div_precision_increment = 1 */", "1 / 4", "0.3"},
			{"SELECT last_insert_id(77)", "last_insert_id()", "77"},
		}
		if bed.Engine == testbed.Postgres {
			states = []struct{ set, read, want string }{
				{"SET TIME ZONE 'Asia/Tokyo'", "current_setting('timezone')", "Asia/Tokyo"},
				{"SET app.tenant = 'it''s mine'", "nullif(current_setting('app.tenant', true), '')", "it's mine"},
				{"SELECT set_config('work_mem', '7MB', false) FROM customers WHERE id = #{customer 2}", "current_setting('work_mem')", "7MB"},
				{"BEGIN; SET lock_timeout = '9s'; COMMIT", "current_setting('lock_timeout')", "9s"},
				{`SET search_path = "odd, name", public`, "current_setting('search_path')", `"odd, name", public`},
				{"SET ROLE pg_read_all_data", "current_user", "pg_read_all_data"},
			}
		}
		r := bed.StartRiffle(t, poolOfOne)
		for _, state := range states {
			t.Run(state.set, func(t *testing.T) {
				owner, other := r.Connect(t), r.Connect(t)
				onShard := func(n int) string {
					return fmt.Sprintf("SELECT %s FROM customers WHERE id = #{customer %d}", state.read, n)
				}
				untouched := testbed.Connect(t, bed.OracleURL).Value(onShard(0))
				owner.Exec(state.set)
				for n := range 2 * testbed.ShardCount {
					other.WantValue(onShard(n), untouched)
					owner.WantValue(onShard(n), state.want)
				}
				owner.Drop()
				for n := range testbed.ShardCount {
					other.WantValue(onShard(n), untouched)
				}
			})
		}
	})
}

func TestPinnedStateEndsWithItsClient(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, "pool: {size: 2, wait: 10s}")
		owner, other, elsewhere := r.Connect(t), r.Connect(t), bed.Riffles[1].Connect(t)
		take := bed.Engine.Pick("SELECT pg_try_advisory_lock(4711)::int", "SELECT get_lock('migration', 0)")
		missing := bed.Engine.Pick("42P01", "42S02")

		owner.Exec("CREATE TEMPORARY TABLE basket (n int)", "INSERT INTO basket VALUES (5)")
		owner.WantValue(take, "1")
		for range 3 {
			other.WantState("SELECT n FROM basket", missing)
			other.WantValue(take, "0")
			elsewhere.WantValue(take, "0")
			owner.WantValue("SELECT n FROM basket", "5")
		}
		owner.Drop()
		testbed.Eventually(t, "the lock is free", func() bool { return other.Value(take) == "1" })
		r.Connect(t).WantState("SELECT n FROM basket", missing)
	})
}

func TestDroppedClientIsRolledBack(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		r := bed.StartRiffle(t, poolOfOne)
		gone, next := r.Connect(t), r.Connect(t)
		gone.Exec("BEGIN", "UPDATE wallets SET coins = 0")
		gone.Drop()
		next.Exec("UPDATE wallets SET coins = coins + 1")
		next.WantValue("SELECT min(coins) FROM wallets", "101")
	})
}

func TestPoolWaitIsBounded(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, "pool: {size: 1, wait: 200ms}")
		holder, waiter := r.Connect(t), r.Connect(t)
		const onShard2 = "SELECT coins FROM wallets WHERE id = #{customer 2}"
		waiter.Exec(onShard2)
		holder.Exec("BEGIN", onShard2+" FOR UPDATE")
		waiter.WantState(onShard2, "53300")
		waiter.Exec("SELECT coins FROM wallets WHERE id = #{customer 3}")
		holder.Exec("COMMIT")
		waiter.Exec(onShard2)
	})
}

func TestManyClientsShareASmallPool(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, oracle := bed.StartRiffle(t, "pool: {size: 2, wait: 20s}"), testbed.Connect(t, bed.OracleURL)
		var group errgroup.Group
		for n := range 16 {
			sql := []string{
				"SELECT id FROM parcels WHERE customer_id = ?{customer %d} ORDER BY id",
				"SELECT id, label FROM parcels ORDER BY label, id LIMIT 30 OFFSET ?{%d}",
				"SELECT state, sum(price) FROM parcels WHERE weight > ?{%d} GROUP BY state ORDER BY state",
				"SELECT count(*) FROM parcels p JOIN customers c ON c.id = p.recipient_id WHERE c.credit > ?{%d}",
			}[n%4]
			sql = fmt.Sprintf(sql, n)
			c, mode := r.Connect(t), plainAndPrepared[n/4%2]
			want := oracle.Must(sql, mode)
			group.Go(func() error {
				for range 10 {
					if err := testbed.Diff(c.Run(sql, mode), want, testbed.Expectation{}); err != nil {
						return fmt.Errorf("%s\n  %w", sql, err)
					}
				}
				return nil
			})
		}
		check(t, group.Wait())
	})
}

func TestOtherRifflesSeeASchemaChangeAtOnce(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		migrator, reader := bed.Connect(t), bed.Riffles[1].Connect(t)
		migrator.Exec("DROP TABLE IF EXISTS drafts", "CREATE TABLE drafts (id bigint PRIMARY KEY, pages int)")
		defer migrator.Exec("DROP TABLE drafts")
		reader.Exec("INSERT INTO drafts VALUES (#{customer 1}, 9)", "INSERT INTO drafts VALUES (#{customer 2}, 10)")
		const shortest = "SELECT * FROM drafts ORDER BY pages LIMIT 1"
		reader.WantValue(shortest, "9")
		migrator.Exec(bed.Engine.Pick("ALTER TABLE drafts ALTER pages TYPE text", "ALTER TABLE drafts MODIFY pages varchar(9)"))
		reader.WantValue(shortest, "10")
		migrator.Exec("ALTER TABLE drafts ADD COLUMN words int DEFAULT 250")
		reader.WantValue(shortest, "250")
	})
}
