package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"riffle/integration/testbed"
)

func eachCase(t *testing.T, bed *testbed.Bed, dir string, test func(*testing.T, testbed.Case)) {
	files := must(filepath.Glob("testdata/" + dir + "/*.sql"))(t)
	if len(files) == 0 {
		t.Fatalf("testdata/%s has no case files", dir)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".sql"), func(t *testing.T) {
			for _, c := range bed.ReadCases(t, file) {
				t.Run(c.Title, func(t *testing.T) { test(t, c) })
			}
		})
	}
}

// A setting is the kind of transaction in which a query runs.
type setting struct {
	name  string
	enter []string // ROLLBACK leaves it
}

var (
	autocommit = setting{name: "in autocommit"}
	readOnly   = setting{"in a read-only transaction", []string{"START TRANSACTION READ ONLY"}}
	// Its writes are on shards 1 and 2, and change the answer of most queries.
	afterWrites = setting{"after writes", []string{
		"BEGIN",
		"UPDATE parcels SET price = price + 200, weight = 3, state = 'held', delivered_at = NULL WHERE id = #{parcel 1}",
		"DELETE FROM parcels WHERE id = #{parcel 2}",
		"UPDATE customers SET region = 'AQ', credit = 99 WHERE id = #{customer 2}",
	}}
)

// within runs a comparison in a setting. After a failure the pair's state is unknown, so it is replaced.
func (s setting) within(t *testing.T, bed *testbed.Bed, pair *testbed.Pair, compare func() error) (ok bool) {
	t.Helper()
	pair.Exec(s.enter...)
	if err := compare(); err != nil {
		t.Errorf("%v\n  %s", err, s.name)
		pair.Close()
		*pair = bed.Pair(t)
		return false
	}
	if len(s.enter) > 0 {
		pair.Exec("ROLLBACK")
	}
	return true
}

// TestQueries runs each statement on its own: in every mode, and then inside transactions.
func TestQueries(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		eachCase(t, bed, "queries", func(t *testing.T, c testbed.Case) {
			pair := bed.Pair(t)
			for i, step := range c.Steps {
				run := func(s setting, mode testbed.Mode) bool {
					return s.within(t, bed, &pair, func() error { return pair.Step(step, mode) })
				}
				failed := slices.ContainsFunc(bed.Engine.Modes(), func(mode testbed.Mode) bool { return !run(autocommit, mode) })
				if !failed && run(readOnly, plainAndPrepared[i%2]) {
					run(afterWrites, plainAndPrepared[(i+1)%2])
				}
			}
		})
	})
}

// TestScripts runs each case's statements in order on one connection, and then looks at the shards.
func TestScripts(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		shards := bed.ConnectShards(t)
		eachCase(t, bed, "scripts", func(t *testing.T, c testbed.Case) {
			for _, mode := range plainAndPrepared {
				bed.Reset(t)
				pair := bed.Pair(t)
				for _, step := range c.Steps {
					check(t, pair.Step(step, mode))
				}
				check(t, compareWritten(pair, shards))
				for i, shard := range shards {
					if left := shard.Rows(bed.Engine.Pick("SELECT gid FROM pg_prepared_xacts", "XA RECOVER")); len(left) > 0 {
						t.Fatalf("shard %d still has %q prepared", i, left)
					}
				}
				pair.Close()
			}
		})
	})
}
