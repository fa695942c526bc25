package txn

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/db"
	"riffle/pool"
)

const (
	// crowded is the gap between two clients' lookups below which more are likely to have arrived.
	crowded = time.Millisecond
	// maxConvoy bounds the lookups on one connection, and so the disk reads that one may have to wait for.
	maxConvoy = 16
	// restTicks is how long a statement goes alone after one of its runs in a convoy failed or had to be repeated.
	restTicks = 10
)

var origin = time.Now()

// Convoys sends the runs of one lookup that clients ask for at the same moment to their shard in one write,
// so that it wakes once for them all. No one waits for a convoy to fill, and a lookup that meets any trouble
// in one runs again by itself. The zero value is ready.
//
// Each lookup has a seat. The first to board leads the convoy, and sends it on a line; the others ride.
// A line's mu is taken before the mu here, and the other way round only where that cannot wait.
type Convoys struct {
	latest, latestClient atomic.Int64 // the last lookup's time of arrival, and its session's number
	restUntil            atomic.Int64 // a tick
	// slow says that the last convoy was not answered within the time called brief.
	slow atomic.Bool

	mu           sync.Mutex
	forming      []*seat // their leaders'
	lines, spare []*line
}

// A route is what the lookups on one connection have in common, beside their statement.
type route struct {
	pool     *pool.Pool
	settings string
}

// Lookup starts the statement's only request: a query for at most one row, which runs no stored code and locks nothing.
func (st *Statement) Lookup(shard int, q *db.Query, convoys *Convoys) (db.Rows, error) {
	if now := time.Since(origin); convoys.arrive(st.s, now) && st.mayShare(shard, q) {
		if reply, err := st.share(shard, takeSeat(st.s, shard, q, now), convoys); reply != nil {
			return reply, nil
		} else if err != nil {
			return nil, err
		}
	}
	conn, err := st.Conn(shard)
	if err != nil {
		return nil, err
	}
	return conn.Start(q), nil
}

// arrive reports whether a convoy is worth trying.
func (c *Convoys) arrive(s *Session, now time.Duration) bool {
	gap, isOther := now-time.Duration(c.latest.Swap(int64(now))), c.latestClient.Swap(s.number) != s.number
	return gap < crowded && isOther && s.m.tick.Load() >= c.restUntil.Load()
}

// mayShare reports whether any connection of the pool would do for the statement, it needs no transaction, and it fits a seat.
func (st *Statement) mayShare(shard int, q *db.Query) bool {
	size := 0
	for i := range q.Args {
		size += len(q.Args[i].Data)
	}
	return size <= maxSeatBytes && st.s.standsAlone() && st.s.links[shard].lease == nil && st.replicasFrom.IsZero() && st.s.trace == nil &&
		!st.s.settings.Recorded
}

// share returns no reply and no error if the lookup must go alone.
func (st *Statement) share(shard int, own *seat, c *Convoys) (*seat, error) {
	var reading *line
	if c.board(own) {
		var err error
		if reading, err = st.lead(shard, own, c); err != nil {
			return nil, err
		}
	}
	if reading == nil {
		switch <-own.woken {
		case toLeave:
			return nil, nil // the seat is still in use
		case toRead:
			reading = own.line
			reading.mu.Lock()
			st.takeOver(reading.lease)
		case released:
		}
	}
	if reading != nil {
		st.read(reading, own, c)
	}
	if !own.served {
		return nil, own.Close()
	}
	st.shared, st.sharedRows = true, int64(own.rows)
	return own, nil
}

// board adds a seat to a convoy that is forming, or else begins one that it leads.
func (c *Convoys) board(own *seat) (leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, leader := range c.forming {
		if leader.route == own.route && len(leader.convoy) < maxConvoy {
			own.ownQuery()
			own.session.waiting.Store(own)
			leader.convoy = append(leader.convoy, own)
			return false
		}
	}
	own.convoy, c.forming = append(own.convoy, own), append(c.forming, own)
	return true
}

// lead sends a convoy of the clients that are ready to run, and of those that come while it waits for a connection.
// It returns a new line, locked, or nil if it has gone behind other convoys.
func (st *Statement) lead(shard int, own *seat, c *Convoys) (*line, error) {
	runtime.Gosched() // lets those clients board
	if l := c.departBehind(own); l != nil {
		defer l.mu.Unlock() // or a panic would hang the line's reader
		st.s.waiting.Store(own)
		l.send(own.convoy)
		return nil, nil
	}
	lease, err := st.leaseFor(shard, own, c)
	if err != nil {
		for _, rider := range own.convoy[1:] {
			rider.wake(released)
		}
		return nil, err
	}
	l := c.openLine(own.route, lease)
	own.first = true
	l.send(own.convoy)
	return l, nil
}

// departBehind returns a line that has room for the leader's convoy, locked. The convoy then takes no more riders.
func (c *Convoys) departBehind(leader *seat) *line {
	if c.slow.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.lines {
		if l.route != leader.route || !l.mu.TryLock() {
			continue
		}
		if l.hasRoom(leader) {
			c.forming = without(c.forming, leader)
			return l
		}
		l.mu.Unlock()
	}
	return nil
}

// leaseFor finds the leader's convoy a connection. However that ends, the convoy then takes no more riders.
func (st *Statement) leaseFor(shard int, leader *seat, c *Convoys) (*pool.Lease, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.forming = without(c.forming, leader)
	}()
	_, err := st.Conn(shard)
	return st.s.links[shard].lease, err
}

func without[T comparable](list []T, gone T) []T {
	i := slices.Index(list, gone)
	return slices.Delete(list, i, i+1)
}

// leaveConvoy has the session stop waiting for another to read its reply. Any goroutine may call it.
func (s *Session) leaveConvoy() {
	if own := s.waiting.Load(); own != nil && s.waiting.CompareAndSwap(own, nil) {
		own.woken <- toLeave
	}
}
