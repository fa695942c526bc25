package pool

import (
	"slices"
	"sync"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	// trustIdle is how long an idle connection is taken to be alive unchecked. No server restarts in less.
	trustIdle = 5 * time.Millisecond
	// keepIdle is how long an unused connection stays open.
	keepIdle = 5 * time.Minute
	// GetUrgently turns to the reserve after this long, and then at doubling intervals up to the second.
	reserveAfter, reserveEvery = 2 * time.Millisecond, 500 * time.Millisecond
	// lookBack is how many idle connections are searched for one with the same settings.
	lookBack = 16
	// noEra is that of a connection which has been retired by itself.
	noEra = -1
)

// The pools' clock counts from here, which makes reading it half as costly as time.Now.
var origin = time.Now()

// Pool is one login's connections to one shard. The one that was returned last is lent first.
type Pool struct {
	pools *Pools
	shard int
	key   groupKey

	mu      sync.Mutex
	size    int
	era     int // it ends when the server or the login changes, and older connections are not lent again
	open    int // lent, idle or being opened
	idle    []*Lease
	leases  map[*Lease]struct{}
	waiters []chan *Lease // each is sent a connection, or nil as leave to open one
	counts  Counts
}

// Lease is a lent connection.
type Lease struct {
	Conn db.Conn
	// Settings is the key of the settings that it adopted last. The borrower keeps it up to date.
	Settings string

	pool      *Pool
	era       int
	defaults  int64
	idleSince time.Duration
	retiresAt time.Duration
}

// Defaults is the User.Defaults that it logged in with.
func (l *Lease) Defaults() int64 { return l.defaults }

// Shard is the index of the shard that it leads to.
func (l *Lease) Shard() int { return l.pool.shard }

// Current reports whether its pool would still lend it.
func (l *Lease) Current() bool {
	p := l.pool
	if p.paused() || p.check() != nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return l.era == p.era
}

// Get lends a connection, preferring one with these settings. It waits its turn if all are in use.
func (p *Pool) Get(settings string, cancel <-chan struct{}) (*Lease, error) {
	return p.orTimeout(p.get(settings, p.pools.limits.Load().Wait, false, cancel))
}

// GetUrgently is Get for a transaction that holds other connections. Such transactions can end up waiting for
// each other's, so it goes to the head of the queue, and after a while takes one from the reserve if it can.
func (p *Pool) GetUrgently(settings string, cancel <-chan struct{}) (lease *Lease, err error) {
	left := p.pools.limits.Load().Wait
	for turn := reserveAfter; left > 0 && lease == nil && err == nil; turn = min(2*turn, reserveEvery) {
		lease, err = p.get(settings, min(left, turn), true, cancel)
		if left -= turn; lease == nil && err == nil && left > 0 {
			lease, err = p.pools.Group(p.key.login, Reserve)[p.shard].TryGet(settings, cancel)
		}
	}
	return p.orTimeout(lease, err)
}

func (p *Pool) orTimeout(lease *Lease, err error) (*Lease, error) {
	if err != nil && sqlerr.Is(err, sqlerr.ShardDown) {
		p.pools.CountDown(p.shard)
	}
	if lease != nil || err != nil {
		return lease, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Timeouts++
	return nil, sqlerr.New(sqlerr.NoConnection, "no connection to shard %s came free within %v", p.name(), p.pools.limits.Load().Wait).
		WithHint("end idle transactions, or raise pool.size or pool.wait")
}

// TryGet is like Get, but returns nil if all connections are in use.
func (p *Pool) TryGet(settings string, cancel <-chan struct{}) (*Lease, error) {
	return p.get(settings, 0, false, cancel)
}

// get returns nil if no connection came free within wait. A pause has a wait of its own.
func (p *Pool) get(settings string, wait time.Duration, first bool, cancel <-chan struct{}) (lease *Lease, err error) {
	for {
		if !p.paused() {
			// Looking again afterwards makes sure that a pause either counts this connection or is seen here.
			if lease, err = p.take(settings, wait, first, cancel); !p.paused() {
				return lease, err
			} else if lease != nil {
				lease.Release()
			}
		}
		if wait == 0 {
			return nil, nil
		} else if err := p.pools.AwaitResume(p.shard, cancel); err != nil {
			return nil, err
		}
	}
}

// paused is false for the tiers that serve work which is under way.
func (p *Pool) paused() bool { return p.key.tier == Main && p.pools.Paused(p.shard) }

func (p *Pool) check() error {
	if p.key.tier == Replica || p.key.tier == Recovery {
		return nil // it was chosen, or has answered, a moment ago
	}
	return p.pools.Health(p.shard)
}

func (p *Pool) take(settings string, wait time.Duration, first bool, cancel <-chan struct{}) (*Lease, error) {
	for serverFull := false; ; {
		if err := p.check(); err != nil {
			return nil, err
		}
		var lease *Lease
		var err error
		p.mu.Lock()
		switch {
		case len(p.idle) > 0:
			lease = p.takeIdle(settings)
			p.mu.Unlock()
		case p.open < p.size && (!serverFull || p.open == 0):
			p.open++
			p.mu.Unlock()
		case wait == 0:
			p.mu.Unlock()
			return nil, nil
		default:
			var served bool
			if lease, served, err = p.waitAndUnlock(wait, first, cancel); !served {
				return nil, err
			}
		}
		if lease == nil {
			lease, err = p.connect(cancel)
			if serverFull = isServerFull(err) && p.Stats().Open > 0; !serverFull {
				return lease, err
			}
		} else if time.Since(origin)-lease.idleSince < trustIdle || !lease.Conn.HungUp() {
			return lease, nil
		} else {
			lease.Discard()
		}
	}
}

func (p *Pool) takeIdle(settings string) *Lease {
	last := len(p.idle) - 1
	best := last
	for i := last; i >= 0 && i > last-lookBack; i-- {
		if p.idle[i].Settings == settings {
			best = i
			break
		}
	}
	lease := p.idle[best]
	p.idle = slices.Delete(p.idle, best, best+1)
	return lease
}

func (p *Pool) waitAndUnlock(wait time.Duration, first bool, cancel <-chan struct{}) (lease *Lease, served bool, err error) {
	turn, place, started := make(chan *Lease, 1), len(p.waiters), time.Now()
	if first {
		place = 0
	}
	p.waiters = slices.Insert(p.waiters, place, turn)
	p.mu.Unlock()
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case lease, served = <-turn:
	case <-cancel:
		err = Cancelled()
	case <-timer.C:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Waits++
	p.counts.Waited += time.Since(started)
	if served {
		return lease, true, nil
	}
	if place = slices.Index(p.waiters, turn); place < 0 { // its turn came meanwhile
		return <-turn, true, nil
	}
	p.waiters = slices.Delete(p.waiters, place, place+1)
	return nil, false, err
}

// Cancelled is the error of a statement that its client cancelled.
func Cancelled() *sqlerr.Error {
	return sqlerr.New(sqlerr.Cancelled, "canceling statement due to user request")
}

// Release returns the connection. One that cannot serve another client is closed.
func (l *Lease) Release() {
	if !l.Conn.Idle() {
		l.Discard()
		return
	}
	p := l.pool
	l.idleSince = time.Since(origin)
	p.mu.Lock()
	keep := l.era == p.era && p.open <= p.size
	if keep && !p.handOver(l) {
		p.idle = append(p.idle, l)
	}
	if p.mu.Unlock(); !keep {
		l.Discard()
	}
}

// Discard closes the connection in place of Release.
func (l *Lease) Discard() {
	l.Conn.Close()
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	delete(l.pool.leases, l)
	l.pool.vacate()
}

func (p *Pool) vacate() {
	if p.open > p.size || !p.handOver(nil) {
		p.open--
	}
}

func (p *Pool) handOver(lease *Lease) bool {
	if len(p.waiters) == 0 {
		return false
	}
	p.waiters[0] <- lease
	p.waiters = slices.Delete(p.waiters, 0, 1)
	return true
}

// trim closes the connections that have been idle for this long.
func (p *Pool) trim(age time.Duration) {
	p.mu.Lock()
	n, now := 0, time.Since(origin)
	for n < len(p.idle) && now-p.idle[n].idleSince >= age {
		n++
	}
	old := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	p.mu.Unlock()
	for _, lease := range old {
		lease.Discard()
	}
}

// retire lets no connection that is open now be lent again.
func (p *Pool) retire() {
	p.mu.Lock()
	p.era++
	old := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, lease := range old {
		lease.Discard()
	}
}

// sever closes every connection, which fails the statements that wait on them.
func (p *Pool) sever() {
	p.trim(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	for lease := range p.leases {
		lease.Conn.Close()
	}
}

func (p *Pool) name() string { return p.pools.options.Shards[p.shard].Name }
