package idgen

import (
	"slices"
	"sync"
	"time"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/wait"
)

const (
	// longestFlight bounds the wait for a statement that has been given an id which another wants to write explicitly.
	longestFlight = 2 * time.Second
	// longestSilence bounds the wait for a Riffle that may have given out such an id, and has not said.
	longestSilence = 5 * time.Second
)

// A Flight is the dense ids of a running statement. Their rows may be on no shard yet, so no search would find them.
// Other Riffles know of them by this one's hold. The zero value is ready.
type Flight struct {
	legs []leg
	// The connection that was last given some of them.
	shard   int
	backend uint64
}

type leg struct {
	counter *counter
	run     int64
	segment
}

type flights struct {
	mu    sync.Mutex
	under map[*Flight]struct{}
}

func (fs *flights) add(f *Flight, next leg) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.under[f] = struct{}{}; len(f.legs) > 0 {
		if last := &f.legs[len(f.legs)-1]; last.counter == next.counter && last.run == next.run && last.last+1 == next.first {
			last.last = next.last
			return
		}
	}
	f.legs = append(f.legs, next)
}

func (fs *flights) carries(except *Flight, c *counter, ids []int64) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for f := range fs.under {
		for _, l := range f.legs {
			if f != except && l.counter == c && slices.ContainsFunc(ids, func(id int64) bool { return l.first <= id && id <= l.last }) {
				return true
			}
		}
	}
	return false
}

func (fs *flights) spanOf(c *counter) (all span) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for f := range fs.under {
		for _, l := range f.legs {
			if l.counter == c {
				all = all.with(l.segment)
			}
		}
	}
	return all
}

// NextInFlight is Next for dense ids, which count as under way until Land.
func (g *Generator) NextInFlight(cancelled <-chan struct{}, f *Flight, table *catalog.Table, column *catalog.Column, n int, dst []int64) ([]int64, error) {
	if n <= 0 {
		return dst, nil
	}
	return g.counter(table, column, denseShard).unless(cancelled).next(table, column, denseShard, int64(n), dst, f)
}

// Board is called before a connection is sent ids of a flight. From then on, no other Riffle can drop the hold that
// covers them while the shard has that connection. It fails if one has done so already.
func (g *Generator) Board(cancelled <-chan struct{}, f *Flight, shard int, conn db.Conn) error {
	if len(f.legs) == 0 {
		return nil
	}
	termsBegun, err := g.enrol(cancelled, shard, conn)
	if err != nil {
		return err
	}
	for _, l := range f.legs {
		if v, err := l.counter.unless(cancelled).vouch(termsBegun); err != nil {
			return err
		} else if !v.covers(l) {
			return sqlerr.New(sqlerr.SchemaChanged, "this statement's ids for %s may have gone to other rows", l.counter.key.table.Name).
				Because("this Riffle had lost all its connections to the shards").WithHint("run it again")
		}
	}
	f.shard, f.backend = shard, conn.Backend()
	return nil
}

// Land is called when a flight's statement has ended.
func (g *Generator) Land(f *Flight) {
	if len(f.legs) == 0 {
		return
	}
	g.flights.mu.Lock()
	defer g.flights.mu.Unlock()
	delete(g.flights.under, f)
	f.legs = f.legs[:0]
}

// Strand is Land for a statement whose connection was lost. Its ids stay under way until the shard has seen that connection end.
func (g *Generator) Strand(f *Flight) {
	stranded := &Flight{shard: f.shard, backend: f.backend}
	for _, l := range f.legs {
		g.flights.add(stranded, l)
	}
	if g.Land(f); stranded.legs == nil {
		return
	}
	g.workers.Go(func() {
		defer g.Land(stranded)
		defer bug.Recover(func(error) {})
		for pause := holdInterval / 4; g.isOpen(stranded.shard, stranded.backend) && wait.For(g.ctx.Done(), pause); {
			pause = min(2*pause, longestFlight/2)
		}
	})
}

// AwaitFlights follows Saw. It returns once no other statement is about to write one of these dense ids.
func (g *Generator) AwaitFlights(cancelled <-chan struct{}, own *Flight, table *catalog.Table, column *catalog.Column, explicit []int64) error {
	c := g.counter(table, column, denseShard)
	for started := time.Now(); g.flights.carries(own, c, explicit); time.Sleep(time.Since(started)/4 + time.Millisecond) {
		if err := cluster.Interruption(cancelled); err != nil {
			return err
		} else if time.Since(started) > longestFlight {
			return errInFlight(table, column)
		}
	}
	var silent bool
	blocker, err := c.unless(cancelled).awaitHolds(func(riffle string, h hold, floor int64) bool {
		// An id above the floor has passed Saw because it is one of this Riffle's own.
		return riffle != g.name && slices.ContainsFunc(explicit, func(id int64) bool { return id <= floor && h.meets(span{id, id}) })
	}, func(h hold) time.Duration {
		if silent = !slices.ContainsFunc(explicit, func(id int64) bool { return h.Flying.meets(span{id, id}) }); silent {
			return longestSilence
		}
		return longestFlight
	})
	switch {
	case blocker == hold{}:
		return err
	case silent:
		return sqlerr.New(sqlerr.SchemaChanged, "another Riffle may have given a statement the same value for %s.%s", table.Name.Name, column.Name).
			Because("it has reserved that value, and has stalled, or has ended while a shard still has a connection of its").
			WithHint("run the statement again; if that Riffle hangs or its host is gone, end it or its connections to the shards")
	}
	return errInFlight(table, column)
}

func errInFlight(table *catalog.Table, column *catalog.Column) error {
	return sqlerr.New(sqlerr.SchemaChanged, "a running statement has been given the same value for %s.%s", table.Name.Name, column.Name).
		WithHint("run the statement again, or leave " + column.Name + " for Riffle to generate")
}
