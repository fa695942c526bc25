package integration

import (
	"fmt"
	"testing"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// enoughFailures stops a generated test whose further output would only repeat itself.
const enoughFailures = 5

// compareGenerated draws one query a seed. The seed also chooses the mode and the setting.
func compareGenerated(t *testing.T, quick int, settings []setting, draw func(*sqlgen.Generator) sqlgen.Query) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair, modes, failures := bed.Pair(t), bed.Engine.Modes(), 0
		for _, seed := range testbed.Seeds(quick) {
			g := sqlgen.New(bed.Engine, seed)
			query, mode := draw(g), modes[g.IntN(len(modes))]
			ok := settings[g.IntN(len(settings))].within(t, bed, &pair, func() error {
				if err := pair.Compare(query.SQL, mode, testbed.Expectation{Unordered: query.Unordered, AnyIntWidth: true}); err != nil {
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

func TestGeneratedOrders(t *testing.T) {
	compareGenerated(t, 400, []setting{autocommit, autocommit, autocommit, readOnly, afterWrites}, (*sqlgen.Generator).Ordered)
}

func TestGeneratedAnalytics(t *testing.T) {
	compareGenerated(t, 400, []setting{autocommit, autocommit, readOnly, afterWrites}, (*sqlgen.Generator).Analytic)
}

func TestGeneratedOffsets(t *testing.T) {
	begun := setting{"after BEGIN", []string{"BEGIN"}}
	thinned := setting{"after deleting from the table", []string{
		"BEGIN", fmt.Sprintf("DELETE FROM ledger WHERE score = 7 AND id BETWEEN %d AND %d", testbed.ID(512, 0), testbed.ID(899, 0)),
	}}
	compareGenerated(t, 100, []setting{autocommit, autocommit, begun, readOnly, thinned}, (*sqlgen.Generator).DeepOffset)
}
