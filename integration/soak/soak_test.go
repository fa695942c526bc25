// Package soak runs a mixed load through two Riffles while they, the shards and the network fail.
package soak

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"riffle/integration/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// A kind is one kind of work. Each Riffle has so many clients for it, and each of those does it about this often.
type kind struct {
	name    string
	clients int
	every   time.Duration
	work    func(*client) error
}

// The pace keeps a run under the race detector to about half a core.
var kinds = []kind{
	{"lookup", 1, 100 * time.Millisecond, (*client).lookUp},
	{"crowd", 5, 500 * time.Millisecond, (*client).lookUpInCrowd},
	{"merged page", 1, 300 * time.Millisecond, (*client).readPage},
	{"cursor pages", 1, time.Second, (*client).walkPages},
	{"deep offset", 1, time.Second, (*client).jumpToPage},
	{"gather", 1, time.Second, (*client).gather},
	{"export", 1, 4 * time.Second, (*client).export},
	{"slow client", 1, 10 * time.Second, (*client).exportSlowly},
	{"cancel", 1, 3 * time.Second, (*client).cancelSleep},
	{"one-shard write", 1, 300 * time.Millisecond, (*client).writeOne},
	{"transfer", 2, 400 * time.Millisecond, (*client).transfer},
	{"snapshot", 1, time.Second, (*client).audit},
	{"keyed write", 1, 500 * time.Millisecond, (*client).writeKeyed},
	{"load", 1, 2 * time.Second, (*client).load},
	{"feed", 1, 500 * time.Millisecond, (*client).followFeed},
	{"schema change", 1, 12 * time.Second, (*client).changeSchema},
}

func TestSoak(t *testing.T) {
	testbed.NeedsRiffle(t)
	length, err := time.ParseDuration(cmp.Or(os.Getenv("RIFFLE_TEST_SOAK"), "10s"))
	if err != nil {
		t.Fatalf("RIFFLE_TEST_SOAK: %v; write a length such as 30m", err)
	}
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		seed := testbed.Seeds(1)[0]
		t.Log(testbed.Replay(seed))
		r := newRig(t, engine)
		defer func() {
			if r.checkLogs(); t.Failed() {
				r.dump()
			}
		}()
		r.doEachOnce(r.newClients(r.survivor, seed))
		baseline := r.measureAtRest()

		r.victim = r.startProxy("victim")
		clients := append(r.newClients(r.survivor, seed+1), r.newClients(r.victim, seed+2)...)
		elapsed := r.storm(clients, length, rand.New(rand.NewPCG(seed, 0)))
		if r.checkCounts(clients, elapsed); t.Failed() {
			return
		}
		r.doEachOnce(clients)
		t.Logf("the survivor shared connections for %.0f lookups", r.survivor.Metric(t, "riffle_shared_lookups_total"))
		r.victim.Stop(t)
		r.checkBooks()
		r.checkBackAt(baseline)
	})
}

// storm keeps the clients at work and deals faults, each at least once, until the time is over or the test has failed.
func (r *rig) storm(clients []*client, length time.Duration, random *rand.Rand) time.Duration {
	var working sync.WaitGroup
	defer working.Wait()
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	for _, c := range clients {
		working.Go(func() { c.keepWorking(ctx) })
	}
	began := time.Now()
	for round := 0; !r.t.Failed() && (round == 0 || time.Since(began) < length); round++ {
		for _, i := range random.Perm(len(faults)) {
			if r.t.Failed() || round > 0 && time.Since(began) >= length {
				break
			}
			// Later rounds are slower, so that some faults outlast shard_timeout and pools fill up in between.
			calm, longest := time.Second, time.Second
			if round > 0 {
				calm, longest = 5*time.Second, upTo(random, 15*time.Second)
			}
			time.Sleep(upTo(random, calm))
			r.deal(faults[i], random, upTo(random, longest))
		}
		r.checkLogs()
	}
	return time.Since(began)
}

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most) + 1))
}

// doEachOnce lets every client succeed, and then leave.
func (r *rig) doEachOnce(clients []*client) {
	var working sync.WaitGroup
	for _, c := range clients {
		working.Go(func() {
			defer c.hangUp()
			for deadline := time.Now().Add(hangLimit); !r.t.Failed(); time.Sleep(100 * time.Millisecond) {
				if err := c.takeTurn(false); err == nil {
					return
				} else if time.Now().After(deadline) {
					r.t.Errorf("%s keeps failing with nothing broken: %v", c, err)
				}
			}
		})
	}
	if working.Wait(); r.t.Failed() {
		r.t.FailNow()
	}
}

func (r *rig) checkCounts(clients []*client, elapsed time.Duration) {
	for _, k := range kinds {
		succeeded, turns, errors := 0, 0, map[string]int{}
		for _, c := range clients {
			if c.kind.name == k.name {
				succeeded, turns = succeeded+c.succeeded, turns+int(elapsed/k.every)
				for state, count := range c.errors {
					errors[state] += count
				}
			}
		}
		r.t.Logf("%-15s %6d succeeded; errors: %v", k.name, succeeded, errors)
		if succeeded < turns/20 && !r.t.Failed() {
			r.t.Errorf("%s succeeded in %d of %d turns", k.name, succeeded, turns)
		}
	}
}

var bugPattern = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: |SIG[A-Z]+: |.*a bug in Riffle).*\n(.*\n){0,70}`)

func (r *rig) checkLogs() {
	for _, p := range r.proxies {
		log := p.Log(r.t)
		for _, report := range bugPattern.FindAllString(log[p.logRead:], 5) {
			r.t.Errorf("the %s logged:\n%s", p.name, report)
		}
		p.logRead = len(log)
	}
}
