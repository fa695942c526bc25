package pool

import (
	"maps"
	"time"

	"riffle/internal/db"
)

// SetPrimary sends a shard's new connections to another server, or with "" nowhere. Those that are lent are closed
// when they return or, if the former server is deposed, at once.
func (p *Pools) SetPrimary(shard int, url string, deposed bool) {
	if *p.health[shard].url.Swap(&url) == url {
		return
	}
	for _, pool := range p.ofShard(shard) {
		if pool.key.tier == Replica {
			continue
		}
		if pool.retire(); deposed {
			pool.sever()
		}
	}
}

// Reached ends a shard's time down without waiting for the probe, since its primary has just answered elsewhere.
func (p *Pools) Reached(shard int) {
	p.health[shard].answered.Store(int64(time.Since(origin)))
	p.health[shard].markUp()
}

// Replica returns a login's pool for one of a shard's replicas.
func (p *Pools) Replica(login db.Login, shard int, url string) *Pool {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := groupKey{login, Replica, url}
	if p.replicas[key] == nil {
		p.replicas[key] = p.newPool(shard, key)
	}
	return p.replicas[key]
}

// DropReplica closes the connections to a replica, which sends the statements that wait on them to the primary.
func (p *Pools) DropReplica(url string) {
	p.mu.Lock()
	pools := maps.Clone(p.replicas)
	p.mu.Unlock()
	for key, pool := range pools {
		if key.replica == url {
			pool.sever()
		}
	}
}

// Limits are the options that can change while connections are lent.
type Limits struct {
	// Size is the most connections to each shard for each login, in the Main tier and to each replica.
	Size int
	// Wait bounds the wait for a free connection, and PauseWait that for a shard that is paused.
	Wait, PauseWait time.Duration
}

// SetLimits takes effect at once. A pool that is now too large shrinks as its connections return.
func (p *Pools) SetLimits(limits Limits) {
	p.limits.Store(&limits)
	for shard := range p.health {
		for _, pool := range p.ofShard(shard) {
			pool.mu.Lock()
			for pool.size = limits.sizeOf(pool.key.tier); pool.open < pool.size && pool.handOver(nil); {
				pool.open++
			}
			pool.mu.Unlock()
		}
	}
}

func (l *Limits) sizeOf(tier Tier) int {
	if tier == Main || tier == Replica {
		return l.Size
	}
	return max(1, l.Size/4)
}

// SetPassword replaces a login's password in the connections that are opened from now on.
func (p *Pools) SetPassword(user, password string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passwords[user] = password
}
