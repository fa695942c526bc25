package idgen

import (
	"maps"
	"slices"
	"time"

	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/wait"
)

const (
	// bellName is the first shard's entry that is raised to ask all Riffles to narrow their holds.
	bellName = "ids/bell"
	// holdInterval is how often a Riffle looks at the bell, and at its kept connections.
	holdInterval = cluster.Lease / 2
	// narrowingInterval is how often it narrows a hold unasked, so that it would block few of the ids in use if it stalled.
	narrowingInterval = 5 * time.Second
)

// A hold covers the dense ids that one Riffle may still write, unseen by any search. It grows with each segment,
// in the same change of the ledger, and only that Riffle narrows it. So it is true however long anyone stalls.
type hold struct {
	// Unused covers the ids that it may yet give out, and Flying those that running statements have.
	Unused span `json:"unused,omitzero"`
	Flying span `json:"flying,omitzero"`
	// From is the first id that it ever covered.
	From int64 `json:"from"`
	// Vouched counts the times that its Riffle has shown itself to be still there.
	Vouched int64 `json:"vouched,omitzero"`
}

// span is the ids from First to Last, both included. The zero value has none.
type span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

func (s span) meets(other span) bool {
	return s.First > 0 && s.First <= other.Last && other.First <= s.Last
}

func (s span) with(more segment) span {
	if s.First == 0 {
		return span{more.first, more.last}
	}
	return span{min(s.First, more.first), max(s.Last, more.last)}
}

func (h hold) meets(ids span) bool { return h.Unused.meets(ids) || h.Flying.meets(ids) }
func (h hold) last() int64         { return max(h.Unused.Last, h.Flying.Last) }

// narrowed leaves out the ids up to passed, but for those that are flying.
func (h hold) narrowed(passed int64, flying span) hold {
	if h == (hold{}) {
		return h
	}
	rest := segment{first: h.Unused.First, last: h.Unused.Last}.above(passed)
	if h.Unused, h.Flying = (span{rest.first, rest.last}), flying; h.last() == 0 {
		return hold{}
	}
	return h
}

// setHold replaces a Riffle's hold. The zero one removes it.
func (l *ledger) setHold(riffle string, h hold) {
	if l.Holds == nil {
		l.Holds = map[string]hold{}
	}
	if l.Holds[riffle] = h; h == (hold{}) {
		delete(l.Holds, riffle)
	}
}

func (g *Generator) ringBell() error {
	return g.cluster.Urgent(0, func(conn db.Conn) error {
		_, err := cluster.Update(g.cluster, conn, bellName, func(rings *int64) error {
			*rings++
			return nil
		})
		return err
	})
}

// narrowing is what keepHolds remembers of the last time that it narrowed a hold.
type narrowing struct {
	at            time.Time
	rings, passed int64
	flying        span
	// awaited says that a statement has ids below the floor, for whose end another Riffle may be waiting.
	awaited bool
}

// keepHolds narrows this Riffle's holds. No one else here does, so the ledgers get its states in order.
func (g *Generator) keepHolds() {
	for last := map[*counter]narrowing{}; wait.For(g.ctx.Done(), holdInterval); {
		holders := g.holders()
		var rings int64
		if len(holders) == 0 || g.cluster.Urgent(0, func(conn db.Conn) (err error) {
			rings, err = cluster.Read[int64](g.cluster, conn, bellName)
			return err
		}) != nil {
			continue
		}
		for _, c := range holders {
			before, known := last[c]
			if known && before.rings == rings && !before.awaited && !c.hasMovedOn(before) {
				continue
			}
			if now, err := c.unless(nil).narrow(); err == nil {
				now.rings = rings
				last[c] = now
			}
			if !known {
				g.workers.Go(c.sweep)
			}
		}
	}
}

// holders are the counters that have ever had a hold.
func (g *Generator) holders() (found []*counter) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	for _, c := range g.counters {
		if c.hasHeld.Load() {
			found = append(found, c)
		}
	}
	return found
}

func (c *counter) hasMovedOn(before narrowing) bool {
	if time.Since(before.at) < narrowingInterval {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.floor, c.lastUsed) != before.passed || before.flying != span{}
}

func (c errand) narrow() (narrowing, error) {
	asked := time.Now()
	l, err := c.readLedger()
	if err != nil {
		return narrowing{}, err
	}
	c.mu.Lock()
	c.learn(l, asked)
	run, n := c.run, narrowing{at: asked, passed: max(c.floor, c.lastUsed), flying: c.flights.spanOf(c.counter)}
	n.awaited = n.flying.meets(span{1, c.floor})
	c.mu.Unlock()
	if own := l.Holds[c.name]; own.narrowed(n.passed, n.flying) != own {
		_, err = c.updateLedger(func(l *ledger) error {
			if l.Run == run {
				l.setHold(c.name, l.Holds[c.name].narrowed(n.passed, n.flying))
			}
			return nil
		})
	}
	return n, err
}

// knownHolds gives the holds as last read. Up to the floor, they cover all that any later reading would.
func (c *counter) knownHolds() (holds map[string]hold, floor int64) {
	if l := c.known.Load(); l != nil {
		return l.Holds, l.Floor
	}
	return nil, 0
}

func (c errand) rereadHolds() error {
	asked := time.Now()
	l, err := c.readLedger()
	if err == nil {
		err = c.lock()
	}
	if err != nil {
		return err
	}
	defer c.mu.Unlock()
	c.learn(l, asked)
	return c.interruption()
}

// awaitHolds waits while any hold is in the way. If one still is at the limit, it returns it.
func (c errand) awaitHolds(inTheWay func(riffle string, h hold, floor int64) bool, limit func(hold) time.Duration) (hold, error) {
	started := time.Now()
	for round := 0; ; round++ {
		holds, floor := c.knownHolds()
		riffles := slices.DeleteFunc(slices.Collect(maps.Keys(holds)), func(riffle string) bool { return !inTheWay(riffle, holds[riffle], floor) })
		if len(riffles) == 0 {
			return hold{}, nil
		} else if h := holds[riffles[0]]; round > 1 && time.Since(started) > limit(h) {
			return h, nil
		}
		if round == 1 { // the first reading may be old
			if err := c.ringBell(); err != nil {
				return hold{}, err
			}
		}
		if round > 0 && !c.dropIfEnded(riffles[0]) {
			time.Sleep(time.Since(started)/4 + holdInterval/4)
		}
		if err := c.rereadHolds(); err != nil {
			return hold{}, err
		}
	}
}
