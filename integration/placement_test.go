package integration

import (
	"fmt"
	"slices"
	"strconv"

	"riffle/integration/testbed"
)

// compareWritten checks, on the shards themselves, that together they hold the oracle's rows, each where it belongs.
// Generated ids differ from the oracle's, so they are compared only between the copies of a reference table.
func compareWritten(pair testbed.Pair, shards []*testbed.Conn) error {
	for _, table := range []struct {
		query string
		home  func(row []string) int // nil: a hash decides
	}{
		{"SELECT id, coins, memo FROM wallets", homeByBits},
		{"SELECT customer_id, body FROM messages", homeByBits},
		{"SELECT nick FROM members", nil},
		{"SELECT sku, units FROM stock", nil},
		{"SELECT n, entry FROM journal", func([]string) int { return 0 }},
	} {
		got, want := testbed.Result{}, pair.Oracle.Run(table.query, testbed.Plain)
		for i, shard := range shards {
			part := shard.Run(table.query, testbed.Plain)
			if part.Err != nil {
				return part.Err
			}
			for _, row := range part.Rows {
				if table.home != nil && table.home(row) != i && !testbed.Control() {
					return fmt.Errorf("%s\n  shard %d has %q, which belongs on shard %d", table.query, i, row, table.home(row))
				}
			}
			got.Rows = append(got.Rows, part.Rows...)
		}
		slices.SortFunc(got.Rows, slices.Compare)
		slices.SortFunc(want.Rows, slices.Compare)
		if err := testbed.DiffRows(got.Rows, want.Rows); err != nil {
			return fmt.Errorf("%s\n  on the shards: %w", table.query, err)
		}
	}
	return compareCopies(shards, "SELECT * FROM couriers ORDER BY id")
}

func compareCopies(shards []*testbed.Conn, query string) error {
	first := shards[0].Run(query, testbed.Plain)
	for i, shard := range shards[1:] {
		if err := testbed.Diff(shard.Run(query, testbed.Plain), first, testbed.Expectation{}); err != nil {
			return fmt.Errorf("%s\n  shard %d's copy differs from the first: %w", query, i+1, err)
		}
	}
	return nil
}

func homeByBits(row []string) int {
	id, _ := strconv.ParseInt(row[0], 10, 64)
	return testbed.ShardOf(id)
}
