// Package pool lends shard connections, and keeps track of which shards are up.
package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/bug"
	"riffle/internal/db"
)

// Shard is a server to connect to.
type Shard struct{ Name, URL string }

// Options configure the pools. All are required.
type Options struct {
	Dialer db.Dialer
	Shards []Shard
	Limits
	// Timeout is how long a shard may leave a new connection or a probe unanswered before it counts as down.
	Timeout time.Duration
	// Probe is the login of the health probes.
	Probe db.Login
	// Verified fails for a shard that must not be used. It is called for every lease, so it must be cheap.
	Verified func(shard int) error
}

// Tier separates connections that are waited for while others are held, so that such waits cannot form a cycle.
type Tier uint8

// The tiers. Those between Main and Replica hold a quarter of its size.
const (
	Main     Tier = iota
	Reserve       // for clients that hold connections already
	Scratch       // staged tables
	Recovery      // finishing what only this login may finish
	Replica       // reads that have asked for one
)

func (t Tier) String() string {
	return [...]string{"main", "reserve", "scratch", "recovery", "replica"}[t]
}

// Pools holds every connection to every shard.
type Pools struct {
	options Options
	health  []*health
	stop    context.CancelFunc
	running sync.WaitGroup
	closed  atomic.Bool
	limits  atomic.Pointer[Limits]

	mu        sync.Mutex
	groups    map[groupKey]*Group
	replicas  map[groupKey]*Pool
	passwords map[string]string
	users     map[string]*User
}

type groupKey struct {
	login   db.Login
	tier    Tier
	replica string // its URL
}

// New starts watching the shards. Connections are opened as they are needed.
func New(options Options) *Pools {
	ctx, stop := context.WithCancel(context.Background())
	p := &Pools{options: options, stop: stop, groups: map[groupKey]*Group{}, replicas: map[groupKey]*Pool{}, passwords: map[string]string{}, users: map[string]*User{}}
	p.limits.Store(&options.Limits)
	for shard := range options.Shards {
		p.health = append(p.health, &health{dialing: make(chan struct{}, maxDialing), pools: p, shard: shard, nudge: make(chan struct{}, 1), meters: newMeters(options.Shards[shard].Name)})
		p.health[shard].url.Store(&options.Shards[shard].URL)
	}
	for _, h := range p.health {
		p.running.Go(func() { bug.Persist(ctx.Done(), func() { h.watch(ctx) }) })
	}
	return p
}

// Shards lists the shards. Do not modify it.
func (p *Pools) Shards() []Shard { return p.options.Shards }

// Check says why a statement would fail on a shard, if so. On one that is paused it would wait.
func (p *Pools) Check(shard int) error {
	if err := p.Health(shard); err != nil && !p.Paused(shard) {
		return err
	}
	return nil
}

// Health says why a shard's primary cannot be used now, if so.
func (p *Pools) Health(shard int) error {
	if err := p.options.Verified(shard); err != nil {
		return err
	} else if down := p.health[shard].down.Load(); down != nil {
		return down
	}
	return nil
}

// Group is one login's pools of one tier, by shard.
type Group []*Pool

// Group returns a login's pools.
func (p *Pools) Group(login db.Login, tier Tier) Group {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := groupKey{login: login, tier: tier}
	if p.groups[key] == nil {
		group := make(Group, len(p.health))
		for shard := range group {
			group[shard] = p.newPool(shard, key)
		}
		p.groups[key] = &group
	}
	return *p.groups[key]
}

func (p *Pools) newPool(shard int, key groupKey) *Pool {
	return &Pool{pools: p, shard: shard, key: key, size: p.limits.Load().sizeOf(key.tier), leases: map[*Lease]struct{}{}}
}

func (p *Pools) ofShard(shard int) (pools []*Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, group := range p.groups {
		pools = append(pools, (*group)[shard])
	}
	for _, pool := range p.replicas {
		if pool.shard == shard {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (p *Pools) dial(ctx context.Context, shard int, url string, login db.Login) (conn db.Conn, err error) {
	defer bug.Recover(func(caught error) { err = caught }) // or its place in the pool would be lost
	if url == "" {
		return nil, errors.New("it has no primary")
	}
	p.mu.Lock()
	if password, known := p.passwords[login.User]; known {
		login.Password = password
	}
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()
	s := p.options.Shards[shard]
	return p.options.Dialer.Dial(ctx, db.Target{Shard: s.Name, First: shard == 0, URL: url, Login: login})
}

// Close closes every connection, lent ones included.
func (p *Pools) Close() {
	p.closed.Store(true)
	p.stop()
	p.running.Wait()
	for shard, h := range p.health {
		_ = h.markDown(errClosed) // later borrowers get that error
		h.endPause()
		for _, pool := range p.ofShard(shard) {
			pool.sever()
		}
	}
}
