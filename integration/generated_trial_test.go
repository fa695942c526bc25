package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// A trial runs the cases of one seed.
type trial struct {
	*tally
	t      *testing.T
	bed    *testbed.Bed
	seed   uint64
	g      *sqlgen.Generator
	schema sqlgen.Schema
	blank  *testbed.Blank
	pair   testbed.Pair
	shards []*testbed.Conn
}

func newTrial(t *testing.T, bed *testbed.Bed, seed uint64, y *tally) *trial {
	r := &trial{tally: y, t: t, bed: bed, seed: seed}
	r.g, r.schema = sqlgen.NewSchema(bed, bed.MostBlankShards(), seed)
	t.Cleanup(func() {
		if t.Failed() {
			y.failedSeeds = append(y.failedSeeds, seed)
			t.Logf("%s go test -count=1 ./integration -run GeneratedSchemas/%s\n%s", testbed.Replay(seed), bed.Engine, r.schema)
			bed.ReviveServers(t) // or one crash would fail every later seed
		}
	})
	r.blank = bed.Blank(t, r.schema.Slots, r.schema.Tables, r.schema.Create)
	r.shards = r.blank.ConnectShards(t)
	r.connect()
	r.pair.Exec(r.schema.Load...)
	r.createDetouredViews()
	return r
}

func (r *trial) connect() {
	r.pair = testbed.Pair{Oracle: testbed.Connect(r.t, r.blank.OracleURL), Riffle: r.blank.Riffle.Connect(r.t)}
}

func (r *trial) run(statements int) {
	modes := r.blank.Engine.Modes()
	for goal, enough := r.same+statements, r.wrong+enoughFailures; r.same < goal && r.wrong < enough; {
		c, mode := r.g.Case(), modes[r.g.IntN(len(modes))]
		switch err := r.runCase(c, mode); {
		case errors.Is(err, errOracleLost):
			r.t.Logf("seed %d: %v", r.seed, err)
			r.lost++
			r.blank.Riffle.Kill()
			r.bed.ReviveServers(r.t)
			return
		case err != nil:
			r.wrong++
			r.t.Errorf("seed %d: %v", r.seed, err)
			r.pair.Close()
			r.connect()
		}
		r.pair.Exec(c.Restore...)
	}
}

var (
	errRefused    = errors.New("refused")
	errOracleLost = errors.New("the oracle crashed or hung")
)

func (r *trial) runCase(c sqlgen.Case, mode testbed.Mode) error {
	if c.Walk != nil {
		return r.walk(*c.Walk)
	}
	var inTransaction, saved, aborted bool
	var before string
	for _, q := range c.Steps {
		ends := q.SQL == "COMMIT" || q.SQL == "ROLLBACK"
		if aborted && !ends && (!saved || !strings.HasPrefix(q.SQL, "ROLLBACK TO")) {
			continue
		}
		failed, err := r.compare(q, mode)
		switch {
		case errors.Is(err, errRefused): // the oracle has not had it, so the two transactions may differ
			r.pair.Exec("ROLLBACK")
			return nil
		case err != nil:
			return fmt.Errorf("%s\n  %s: %w%s", testbed.Inline(q.SQL), mode, err, before)
		}
		inTransaction = (inTransaction || strings.HasPrefix(q.SQL, "BEGIN") || strings.HasPrefix(q.SQL, "START")) && !ends
		saved = strings.HasPrefix(q.SQL, "SAVEPOINT") || saved && !strings.Contains(q.SQL, "SAVEPOINT")
		aborted = failed && inTransaction && r.blank.Engine == testbed.Postgres
		if !q.Reads() {
			before += "\n  after " + testbed.Inline(q.SQL)
		}
	}
	for _, q := range c.Copied {
		for i, shard := range r.shards {
			if err := (testbed.Pair{Oracle: r.pair.Oracle, Riffle: shard}).Compare(q.SQL, mode, testbed.Expectation{Unordered: true}); err != nil {
				return fmt.Errorf("on shard %d: %w%s", i, err, before)
			}
		}
	}
	return nil
}

// compare runs a statement on both sides, and reports whether both failed alike.
func (r *trial) compare(q sqlgen.Query, mode testbed.Mode) (failed bool, err error) {
	got := r.pair.Riffle.Run(q.SQL, mode)
	if got.State == "0A000" || got.State == "54000" {
		r.refuse(q.SQL, got.Err)
		return false, errRefused
	}
	want := r.firstOpinion(q, mode)
	if want.Err != nil && want.State == "" {
		return false, errOracleLost
	}
	if err := diffGenerated(q, got, want); err != nil {
		if !q.Reads() || !r.oracleRecants(q, mode, got) {
			return false, err
		}
		r.t.Logf("seed %d: the oracle contradicts itself, and agrees under a plainer plan:\n%s", r.seed, testbed.Inline(q.SQL))
		r.recanted++
		return false, nil
	}
	switch {
	case want.Err != nil:
		if r.failed[want.State]++; r.failed[want.State] == 1 {
			r.t.Logf("the first to fail on both sides with %v:\n%s", want.Err, testbed.Inline(q.SQL))
		}
	case len(want.Columns) > 0 && len(want.Rows) == 0:
		r.empty++
		r.same++
	case !q.Control:
		r.same++
	}
	return want.Err != nil, nil
}

func diffGenerated(q sqlgen.Query, got, want testbed.Result) error {
	return testbed.Diff(got, want, testbed.Expectation{Unordered: q.Unordered, Fails: want.Err != nil, AnyWidth: true})
}

func (r *trial) refuse(sql string, err error) {
	if r.refused[err.Error()]++; r.refused[err.Error()] == 1 {
		r.t.Logf("the first to be refused with %v:\n%s", err, testbed.Inline(sql))
	}
}

func (r *trial) walk(l sqlgen.Listing) error {
	w := walker{oracle: r.pair.Oracle, riffles: [2]*testbed.Conn{r.pair.Riffle, r.pair.Riffle}}
	err := w.walk(l, 1+r.g.IntN(5), plainAndPrepared[r.g.IntN(2)])
	if r.same += w.pages; testbed.SQLState(err) == "0A000" {
		r.refuse(fmt.Sprint(l), errors.Unwrap(err))
		return nil
	}
	return err
}
