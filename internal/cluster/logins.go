package cluster

import (
	"math/rand/v2"
	"strconv"
	"time"

	"riffle/internal/db"
)

// The catalog's version counts changes in its low bits. Those above are a random mark of the last change of logins,
// which is the same on all shards, so that a Riffle acts on it once.
const (
	markShift = 32
	maxMark   = 1<<30 - 1
)

// defaultsInterval is how long a change of logins' defaults that bypassed Riffle can go unnoticed.
const defaultsInterval = time.Second

// Altered is SchemaChanged for DDL that may have changed what connections keep from their login.
// If it has, no Riffle lends a connection from before the change once this returns.
func (c *Cluster) Altered(changesLogins bool) error {
	if !changesLogins {
		return c.SchemaChanged()
	}
	mark := 1 + rand.Int64N(maxMark)
	c.followMark(mark)
	return c.changed(func(version int64) int64 { return mark<<markShift | raised(version)&(1<<markShift-1) })
}

func markOf(version string) int64 {
	number, _ := strconv.ParseInt(version, 10, 64) // 0 if there is none
	return number >> markShift
}

// setVersion notes the catalog's version on a shard.
func (c *Cluster) setVersion(s *shard, version string) {
	if mark := markOf(version); mark != markOf(s.version) {
		c.followMark(mark)
	}
	s.version = version
}

func (c *Cluster) followMark(mark int64) {
	c.followMu.Lock()
	defer c.followMu.Unlock()
	if mark != c.mark {
		c.mark = mark
		for _, f := range c.followers {
			f.LoginsChanged()
		}
	}
}

// pollDefaults looks for a change that was made on the shard itself.
func (c *Cluster) pollDefaults(s *shard, conn db.Conn) error {
	if s.defaultsRead != 0 && now() < s.defaultsRead+defaultsInterval {
		return nil
	}
	defaults, err := c.engine.AllLoginDefaults(conn)
	if err != nil {
		return err
	}
	if s.defaultsRead != 0 && defaults != s.defaults {
		c.tellFollowers(Follower.LoginsChanged)
	}
	s.defaults, s.defaultsRead = defaults, now()
	return nil
}
