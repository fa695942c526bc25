package integration

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/integration/testbed"
	"riffle/internal/child"
)

// insertIDs runs an INSERT of n rows and returns their ids as a client learns them.
func insertIDs(c *testbed.Conn, engine testbed.Engine, sql string, n int, mode testbed.Mode) (ids []int64, err error) {
	r := c.Run(sql+engine.Pick(" RETURNING id", ""), mode)
	if engine == testbed.MySQL && r.Err == nil {
		r = c.Run("SELECT last_insert_id()", mode)
	}
	if r.Err != nil {
		return nil, fmt.Errorf("%s\n  %s: %w", testbed.Inline(sql), mode, r.Err)
	}
	for _, row := range r.Rows {
		id, err := strconv.ParseInt(row[0], 10, 64)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	for engine == testbed.MySQL && len(ids) < n {
		ids = append(ids, ids[len(ids)-1]+1)
	}
	if len(ids) != n {
		return nil, fmt.Errorf("%s\n  got %d ids, want %d", sql, len(ids), n)
	}
	return ids, nil
}

func TestIDsOfOneInsertAreConsecutive(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c := bed.Connect(t)
		for _, mode := range plainAndPrepared {
			for _, insert := range []struct{ sql, lookup string }{
				{"INSERT INTO members (nick) VALUES (?{'0'}), ('1'), ('2')", "nick FROM members"},
				{"INSERT INTO members (id, nick) VALUES (DEFAULT, '0'), (DEFAULT, ?{'1'}), (DEFAULT, '2')", "nick FROM members"},
				{"INSERT INTO messages (customer_id, body) VALUES (?{customer 7}, '0'), (?{customer 7}, '1'), (#{customer 7}, '2')", "body FROM messages"},
				{"INSERT INTO receipts (till) VALUES (0), (?{1}), (2)", "till FROM receipts"},
				{"INSERT INTO couriers (name) VALUES ('0'), ('1'), (?{'2'})", "name FROM couriers"},
			} {
				ids := must(insertIDs(c, bed.Engine, insert.sql, 3, mode))(t)
				for i, id := range ids {
					if id != ids[0]+int64(i) {
						t.Errorf("%s\n  got the ids %d", insert.sql, ids)
					}
					c.WantValue(fmt.Sprintf("SELECT %s WHERE id = %d", insert.lookup, id), strconv.Itoa(i))
				}
			}
		}
	})
}

func TestIDsCarryTheirSlot(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c, shards := bed.Connect(t), bed.ConnectShards(t)
		insert := func(sql string) int64 { return must(insertIDs(c, bed.Engine, sql, 1, testbed.Prepared))(t)[0] }
		for n := range 8 {
			id, slot := insert(fmt.Sprintf("INSERT INTO messages (customer_id, body) VALUES (?{customer %d}, 'hi')", n)), testbed.SlotOf(testbed.CustomerID(n))
			if testbed.SlotOf(id) != slot || (!testbed.Snowflake() && id >= 1<<53) {
				t.Errorf("a message of slot %d got the id %d", slot, id)
			}
			c.WantValue(fmt.Sprint("SELECT riffle_slot(id) FROM messages WHERE id = ", id), strconv.Itoa(slot))
		}
		used := map[int]bool{}
		for range 60 {
			id := insert("INSERT INTO members (nick) VALUES ('root')")
			used[testbed.ShardOf(id)] = true
			shards[testbed.ShardOf(id)].WantValue(fmt.Sprint("SELECT nick FROM members WHERE id = ", id), "root")
		}
		if len(used) < 2 {
			t.Errorf("60 new root rows went to the shards %v", used)
		}
		c.Exec("BEGIN", "UPDATE wallets SET coins = 1 WHERE id = #{customer 3}")
		for range 5 {
			if id := insert("INSERT INTO members (nick) VALUES ('near')"); testbed.ShardOf(id) != 3 {
				t.Errorf("a transaction that wrote to shard 3 put a root row on shard %d", testbed.ShardOf(id))
			}
		}
		c.Exec("COMMIT")
		if id := insert("INSERT INTO receipts (till) VALUES (9)"); id < 1 || id > math.MaxInt32 {
			t.Errorf("a column that carries no slot got %d", id)
		}
		if bed.Engine == testbed.MySQL {
			c.WantState("INSERT INTO messages (customer_id, body) VALUES (?{customer 1}, 'a'), (?{customer 2}, 'b')", "0A000")
		}
	})
}

func TestIDsAreUniqueAcrossRiffles(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		const clients, inserts = 4, 40
		var group errgroup.Group
		for i := range clients {
			c := bed.Riffles[i%2].Connect(t)
			group.Go(func() error {
				for n := range inserts {
					for _, sql := range []string{
						"INSERT INTO messages (customer_id, body) VALUES (?{customer 5}, 'a'), (?{customer 5}, 'b')",
						fmt.Sprintf("INSERT INTO receipts (till) VALUES (?{%d})", n),
					} {
						if err := c.Run(sql, plainAndPrepared[n%2]).Err; err != nil {
							return fmt.Errorf("%s: %w", sql, err)
						}
					}
				}
				return nil
			})
		}
		check(t, group.Wait())
		c := bed.Connect(t)
		for table, want := range map[string]int{"messages": 2 * clients * inserts, "receipts": clients * inserts} {
			if ids := slices.CompactFunc(c.Rows("SELECT id FROM "+table+" ORDER BY id"), slices.Equal); len(ids) != want {
				t.Errorf("%s has %d different ids, want %d", table, len(ids), want)
			}
		}
	})
}

// Both Riffles hold reserved ids when explicit ones arrive through one of them.
func TestIDsKeepClearOfExplicitOnes(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		conns := []*testbed.Conn{bed.Riffles[0].Connect(t), bed.Riffles[1].Connect(t)}
		generate := func() (ids []int64) {
			for _, c := range conns {
				ids = append(ids, must(insertIDs(c, bed.Engine, "INSERT INTO receipts (till) VALUES (1)", 1, testbed.Plain))(t)...)
			}
			return ids
		}
		first := generate()
		imported := []int64{slices.Max(first) + 1, slices.Max(first) + 2, slices.Max(first) + 50}
		for i, id := range imported {
			conns[0].Exec(fmt.Sprintf("INSERT INTO receipts (id, till) VALUES (%d, %d)", id, 10+i))
		}
		if bed.Engine == testbed.Postgres {
			conns[0].Exec(fmt.Sprintf("SELECT setval('receipts_id_seq', %d)", imported[2]))
		}
		if later := generate(); slices.Min(later) <= imported[2] {
			t.Errorf("after the explicit ids %d came %d", imported, later)
		}
		for till := range 8 {
			if r := conns[1].Run(fmt.Sprintf("INSERT INTO receipts (id, till) VALUES (%d, %d)", imported[0], till), testbed.Plain); !strings.HasPrefix(r.State, "23") {
				t.Errorf("a repeated id for till %d gave %v, want a unique violation", till, r.Err)
			}
		}
	})
}

func TestIDDecodeCommand(t *testing.T) {
	testbed.NeedsRiffle(t)
	decode := func(id string) (string, error) {
		return child.Run(child.Command(context.Background(), nil, testbed.Program(t), "id", "decode", id))
	}
	if output := must(decode(fmt.Sprint(int64(777)<<43 | 54321)))(t); !strings.Contains(output, "777") || !strings.Contains(output, "54321") {
		t.Errorf("slot 777 and sequence 54321 were shown as:\n%s", output)
	}
	if output, err := decode("twelve"); err == nil {
		t.Errorf("a word was decoded as:\n%s", output)
	}
}
