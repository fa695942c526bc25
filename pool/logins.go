package pool

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A connection keeps some of the rights and defaults that it logged in with, so it is retired at an age between these.
const youngestRetired, oldestRetired = 8 * time.Minute, 12 * time.Minute

func timeToRetire() time.Duration {
	return time.Since(origin) + youngestRetired + rand.N(oldestRetired-youngestRetired)
}

// User follows the changes of one user's rights and defaults.
type User struct {
	changes, defaults atomic.Int64

	mu sync.Mutex
	// seen has, by shard, the db.Conn.LoginDefaults of the present version. Shards may differ on purpose.
	seen map[int]string
	// doubted says that the defaults may have changed since the first of those was seen.
	doubted bool
}

// Changes grows whenever the user's connections are retired for a change of logins.
func (u *User) Changes() int64 { return u.changes.Load() }

// Defaults is the version of the user's defaults. It grows when a new connection shows that they have changed.
func (u *User) Defaults() int64 { return u.defaults.Load() }

// User returns what is known of a user.
func (p *Pools) User(name string) *User {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[name] == nil {
		p.users[name] = &User{seen: map[int]string{}}
	}
	return p.users[name]
}

// LoginsChanged lets no connection that is open now be lent again.
func (p *Pools) LoginsChanged() {
	p.mu.Lock()
	users := maps.Clone(p.users)
	p.mu.Unlock()
	for name, u := range users {
		u.mu.Lock()
		u.doubted = true
		u.mu.Unlock()
		p.RetireUser(name)
	}
}

// RetireUser lets none of a user's connections that are open now be lent again.
func (p *Pools) RetireUser(name string) {
	for shard := range p.health {
		for _, pool := range p.ofShard(shard) {
			if pool.key.login.User == name {
				pool.retire()
			}
		}
	}
	p.User(name).changes.Add(1)
}

var errOtherDefaults = errors.New("the replica does not have the login's present defaults")

// versionOf gives the version of a new connection's defaults. If they have changed, it retires the user's connections.
func (p *Pool) versionOf(defaults string) (int64, error) {
	u := p.pools.User(p.key.login.User)
	u.mu.Lock()
	defer u.mu.Unlock()
	was, known := u.seen[p.shard]
	if known && was != defaults || !known && u.doubted && !slices.Contains(slices.Collect(maps.Values(u.seen)), defaults) {
		if known && p.key.tier == Replica {
			return 0, errOtherDefaults
		}
		clear(u.seen)
		u.doubted = false
		u.defaults.Add(1)
		p.pools.RetireUser(p.key.login.User)
	}
	u.seen[p.shard] = defaults
	return u.defaults.Load(), nil
}

// retireOld closes the idle connections whose time has come, and has the lent ones closed when they return.
func (p *Pool) retireOld(now time.Duration) {
	var old []*Lease
	p.mu.Lock()
	for lease := range p.leases {
		if lease.retiresAt <= now {
			lease.era = noEra
		}
	}
	p.idle = slices.DeleteFunc(p.idle, func(lease *Lease) bool {
		if lease.era == noEra {
			old = append(old, lease)
		}
		return lease.era == noEra
	})
	p.mu.Unlock()
	for _, lease := range old {
		lease.Discard()
	}
}
