package integration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// enoughFailures stops a generated test whose further output would only repeat itself.
const enoughFailures = 5

func TestGeneratedOffsets(t *testing.T) {
	begun := setting{"after BEGIN", []string{"BEGIN"}}
	thinned := setting{"after deleting from the table", []string{
		"BEGIN", fmt.Sprintf("DELETE FROM ledger WHERE score = 7 AND id BETWEEN %d AND %d", testbed.ID(512, 0), testbed.ID(899, 0)),
	}}
	settings := []setting{autocommit, autocommit, begun, readOnly, thinned}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair, modes, failures := bed.Pair(t), bed.Engine.Modes(), 0
		for _, seed := range testbed.Seeds(100) {
			g := sqlgen.New(bed.Engine, seed)
			query, mode := g.DeepOffset(), modes[g.IntN(len(modes))]
			ok := settings[g.IntN(len(settings))].within(t, bed, &pair, func() error {
				if err := pair.Compare(query.SQL, mode, testbed.Expectation{}); err != nil {
					return fmt.Errorf("%s\n%w", testbed.Replay(seed), err)
				}
				return nil
			})
			if !ok {
				if failures++; failures == enoughFailures {
					return
				}
			}
		}
	})
}

const (
	// statementsPerSchema is how many answers each seed compares. The default run takes the first quickStatements of a few.
	statementsPerSchema, quickStatements, quickSchemas = 2500, 500, 4
	// mostUncompared is the share of statements that may be refused, fail on both sides, or meet a fault of the oracle.
	mostUncompared = 0.03
)

// A tally counts statements by their outcome. BEGIN, COMMIT and their like are compared, but count only if they differ.
type tally struct {
	same, empty, wrong int
	// recanted statements get Riffle's answer from the oracle only under a plainer plan; lost ones crash or hang the oracle.
	recanted, lost  int
	refused, failed map[string]int // by message, and by SQLSTATE
	failedSeeds     []uint64
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

func (y *tally) String() string {
	return fmt.Sprintf("%d same (%d of them queries with no rows), %d wrong, %d refused, %d failed on both sides, %d faults of the oracle, %d crashes of the oracle",
		y.same, y.empty, y.wrong, sum(y.refused), sum(y.failed), y.recanted, y.lost)
}

func commonest(counts map[string]int) (lines string) {
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	for _, cause := range causes[:min(len(causes), 12)] {
		lines += fmt.Sprintf("\n%7d %s", counts[cause], cause)
	}
	return lines
}

// TestGeneratedSchemas draws a schema and its shards for each seed, and then statements of every kind over it.
func TestGeneratedSchemas(t *testing.T) {
	statements := quickStatements
	if asked := testbed.Seeds(0); len(asked) > 0 {
		statements = statementsPerSchema
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		y, start := &tally{refused: map[string]int{}, failed: map[string]int{}}, time.Now()
		for i, seed := range testbed.Seeds(quickSchemas) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { newTrial(t, bed, seed, y).run(statements) })
			if i%10 == 9 {
				t.Logf("after %d schemas and %s: %s", i+1, time.Since(start).Round(time.Second), y)
			}
		}
		t.Logf("in %s: %s%s%s", time.Since(start).Round(time.Second), y, commonest(y.refused), commonest(y.failed))
		if y.failedSeeds != nil {
			t.Log("the seeds that failed:", y.failedSeeds)
		}
		if float64(sum(y.refused)+sum(y.failed)+y.recanted+y.lost) > mostUncompared*float64(y.same) || y.empty > y.same/2 {
			t.Error("too few statements had an answer to compare")
		}
	})
}
