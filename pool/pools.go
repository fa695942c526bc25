// Package pool lends shard connections, and keeps track of which shards are up.
package pool

import (
	"context"
	"sync"
	"time"

	"riffle/internal/db"
)

// Shard is a server to connect to.
type Shard struct{ Name, URL string }

// Options configure the pools. All are required.
type Options struct {
	Dialer db.Dialer
	Shards []Shard
	// Size is the most connections to each shard for each login, in the Main tier.
	Size int
	// Wait bounds the wait for a free connection.
	Wait time.Duration
	// Timeout is how long a shard may leave a new connection or a probe unanswered before it counts as down.
	Timeout time.Duration
	// Probe is the login of the health probes.
	Probe db.Login
	// Verified fails for a shard that must not be used. It is called for every lease, so it must be cheap.
	Verified func(shard int) error
}

// Tier separates connections that are waited for while others are held, so that such waits cannot form a cycle.
type Tier uint8

// The tiers. Those after Main hold a quarter of its size.
const (
	Main     Tier = iota
	Reserve       // for clients that hold connections already
	Scratch       // staged tables
	Recovery      // finishing what only this login may finish
)

func (t Tier) String() string { return [...]string{"main", "reserve", "scratch", "recovery"}[t] }

// Pools holds every connection to every shard.
type Pools struct {
	options Options
	health  []*health
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	groups map[groupKey]*Group
}

type groupKey struct {
	login db.Login
	tier  Tier
}

// New starts watching the shards. Connections are opened as they are needed.
func New(options Options) *Pools {
	ctx, stop := context.WithCancel(context.Background())
	p := &Pools{options: options, stop: stop, groups: map[groupKey]*Group{}}
	for shard := range options.Shards {
		p.health = append(p.health, &health{pools: p, shard: shard, nudge: make(chan struct{}, 1), meters: newMeters(options.Shards[shard].Name)})
	}
	for _, h := range p.health {
		p.running.Go(func() { h.watch(ctx) })
	}
	return p
}

// Shards lists the shards. Do not modify it.
func (p *Pools) Shards() []Shard { return p.options.Shards }

// Check says why a shard cannot be used now, if so.
func (p *Pools) Check(shard int) error {
	if down := p.health[shard].down.Load(); down != nil {
		return down
	}
	return p.options.Verified(shard)
}

// Group is one login's pools of one tier, by shard.
type Group []*Pool

// Group returns a login's pools.
func (p *Pools) Group(login db.Login, tier Tier) Group {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := groupKey{login, tier}
	if p.groups[key] == nil {
		size := p.options.Size
		if tier != Main {
			size = max(1, size/4)
		}
		group := make(Group, len(p.health))
		for shard := range group {
			group[shard] = &Pool{pools: p, shard: shard, key: key, size: size, leases: map[*Lease]struct{}{}}
		}
		p.groups[key] = &group
	}
	return *p.groups[key]
}

func (p *Pools) ofShard(shard int) (pools []*Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, group := range p.groups {
		pools = append(pools, (*group)[shard])
	}
	return pools
}

func (p *Pools) dial(ctx context.Context, shard int, login db.Login) (db.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()
	s := p.options.Shards[shard]
	return p.options.Dialer.Dial(ctx, db.Target{Shard: s.Name, First: shard == 0, URL: s.URL, Login: login})
}

// Close closes every connection, lent ones included.
func (p *Pools) Close() {
	p.stop()
	p.running.Wait()
	for shard, h := range p.health {
		_ = h.markDown(errClosed) // later borrowers get that error
		for _, pool := range p.ofShard(shard) {
			pool.sever()
		}
	}
}
