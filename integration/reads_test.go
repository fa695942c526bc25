package integration

import (
	"fmt"
	"testing"

	"riffle/integration/testbed"
)

// fewReads is what a page of ten may cost, with read-ahead on every shard and Riffle's own polling.
// Reading up to a page that lies a quarter into the timeline costs ten times that.
const fewReads = testbed.TimelineRows / 40

func TestReadCountersSeeAScan(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		reads := bed.TimelineReads(t, func(c *testbed.Conn) { c.Exec("SELECT id FROM timeline WHERE note = 'none'") })
		if reads < testbed.TimelineRows {
			t.Errorf("a scan of %d rows counted as %d reads", testbed.TimelineRows, reads)
		}
	})
}

// wantFewReads checks the mean of the statements' reads.
func wantFewReads(t *testing.T, bed *testbed.Bed, statements ...string) {
	t.Helper()
	runs := len(statements) * len(plainAndPrepared)
	reads := bed.TimelineReads(t, func(c *testbed.Conn) {
		for _, sql := range statements {
			for _, mode := range plainAndPrepared {
				if len(c.Must(sql, mode).Rows) == 0 {
					t.Errorf("%s\n  no rows", sql)
				}
			}
		}
	})
	if reads > runs*fewReads {
		t.Errorf("the shards read %d rows a statement, want at most %d, for %d like\n%s", reads/runs, fewReads, len(statements), statements[0])
	}
}

func TestLimitsDoNotDrainTheShards(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for name, sql := range map[string]string{
			"ordered":   "SELECT note FROM timeline ORDER BY opened DESC, id DESC LIMIT ?{10}",
			"by id":     "SELECT note FROM timeline ORDER BY id LIMIT 10 OFFSET 5",
			"unordered": "SELECT note FROM timeline LIMIT 10",
			"wrapped":   "SELECT page.note, r.code FROM (SELECT * FROM timeline ORDER BY opened, id LIMIT 10) page LEFT JOIN regions r ON r.title = page.note",
		} {
			t.Run(name, func(t *testing.T) { wantFewReads(t, bed, sql) })
		}
	})
}

// Half of the closed column is NULL, so its pages lie among the NULLs, among the values and across the border.
func TestKeysetPagesAreIndexRanges(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for _, order := range []string{"opened", "opened DESC", "closed", "closed DESC"} {
			t.Run(order, func(t *testing.T) {
				var cursors [][]string
				bed.TimelineReads(t, func(c *testbed.Conn) { cursors = c.Rows("SELECT riffle_cursor() FROM timeline ORDER BY " + order) })
				if len(cursors) != testbed.TimelineRows {
					t.Fatalf("the export has %d rows, want %d", len(cursors), testbed.TimelineRows)
				}
				for _, function := range []string{"riffle_after", "riffle_before"} {
					var pages []string
					for _, depth := range []int{len(cursors) / 4, len(cursors)/2 - 5, len(cursors)/2 + 5, len(cursors) * 3 / 4} {
						pages = append(pages, fmt.Sprintf("SELECT note, riffle_cursor(), riffle_has_more() FROM timeline WHERE %s(?{'%s'}) ORDER BY %s LIMIT 10",
							function, cursors[depth][0], order))
					}
					wantFewReads(t, bed, pages...)
				}
			})
		}
	})
}
