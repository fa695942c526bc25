package cluster

import (
	"errors"
	"log/slog"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/wait"
)

const (
	pollInterval = Lease * 2 / 5
	// refusedInterval spaces the checks of a shard that answers but does not fit, since they may read whole tables.
	refusedInterval = 3 * time.Second
	// heldUpInterval spaces those of a shard that is heldUp, which recovery relies on meanwhile.
	heldUpInterval = 500 * time.Millisecond
)

// watch polls a shard's catalog version, and verifies the shard anew whenever a poll fails:
// what answers at its address after a break may be another database.
func (c *Cluster) watch(s *shard) {
	for interval := time.Duration(0); wait.For(c.ctx.Done(), interval); {
		interval = pollInterval
		if err := c.follow(s); err != nil {
			s.markUnusable(err)
			c.lease.wakeWaiters()
			continue
		}
		if !s.unverified && c.lend(s.index, func(conn db.Conn) error { return c.poll(s, conn) }) == nil {
			continue
		}
		s.unverified = false
		s.dropIdle()
		err := c.borrow(s, func(conn db.Conn) error { return c.verify(s, conn) })
		if err == nil || c.ctx.Err() != nil {
			continue
		}
		switch {
		case isHeldUp(err):
			interval = heldUpInterval
		case !sqlerr.Is(err, sqlerr.ShardDown):
			interval, err = refusedInterval, s.unfit(err.Error())
		}
		s.markUnusable(err)
		c.lease.wakeWaiters()
	}
}

func (c *Cluster) poll(s *shard, conn db.Conn) error {
	asked := now()
	version, err := c.state.text(conn, versionName)
	if err != nil {
		return err
	}
	if version != s.version {
		stored, err := c.readRecord(s, conn)
		if err == nil && stored.blank() {
			err = errLostRecord
		}
		if err == nil {
			_, err = c.learn(stored)
		}
		if err != nil {
			return err
		}
		c.setVersion(s, version)
		c.noticeChange()
	}
	c.lease.renew(asked)
	return c.pollDefaults(s, conn)
}

// verify checks a shard that was down, or that has never been seen.
func (c *Cluster) verify(s *shard, conn db.Conn) error {
	agreed := c.known() // read first: another Riffle may be letting the shard join just now
	stored, err := c.readRecord(s, conn)
	if err != nil {
		return err
	}
	if stored.blank() {
		if agreed.Joined[s.index] {
			return errLostRecord
		}
		if err := c.adoptLate(s, conn, agreed); err != nil {
			return err
		}
	}
	if err := c.join(s, conn, stored, agreed); err != nil {
		return err
	}
	if !agreed.Joined[s.index] {
		if err := c.onLiveShards(func(other int, conn db.Conn) error {
			_, err := c.writeRecord(c.shards[other], conn, c.known())
			return err
		}); err != nil {
			return err
		}
	}
	if err := c.admit(s, conn); err != nil {
		return err
	}
	c.noticeChange() // it may have missed a change, or be the first shard, whose catalog counts
	return nil
}

func (c *Cluster) adoptLate(s *shard, conn db.Conn, agreed record) error {
	sums, err := c.adopt(s, conn, c.mapWith(agreed.Tables, c.schema.Load().Catalog.DefaultSchema), nil)
	if err != nil || len(sums) == 0 {
		return err
	}
	for _, model := range c.shards {
		if c.Verified(model.index) == nil {
			return c.lend(model.index, func(conn db.Conn) error { return c.compareCopies(sums, model, conn, nil) })
		}
	}
	return errors.New("no other shard is up to compare its reference tables with")
}

// admit finishes the checks of a shard that has its record, and lets it be used.
func (c *Cluster) admit(s *shard, conn db.Conn) (err error) {
	if err := c.claim(s, conn); err != nil {
		return err
	}
	c.setupMu.RLock()
	defer c.setupMu.RUnlock()
	for _, setup := range c.setups {
		if err := c.locked(conn, createLock, func() error { return setup(s.index, conn) }); c.engine.IsLockTimeout(err) {
			return heldUp{s.unfit("a transaction holds a table that must be set up first")}
		} else if err != nil {
			return err
		}
	}
	c.allowTime(conn)
	version, err := c.state.text(conn, versionName)
	if err != nil {
		return err
	}
	c.setVersion(s, version)
	missing, err := c.engine.MissingPrivileges(conn, c.cfg.UserNames())
	if err != nil {
		return err
	}
	cause, fix, err := c.engine.PrepareObstacle(conn)
	if err != nil {
		return err
	}
	for _, privilege := range missing {
		slog.Warn("the shard URL's login lacks a privilege", "shard", s.Name, "privilege", privilege)
	}
	var next status
	if cause != "" {
		next.cannotPrepare = sqlerr.Refuse("cannot write to several shards at once", "shard "+s.Name+" cannot prepare a transaction: "+cause, fix)
		slog.Warn("shard cannot prepare transactions, so writes to several shards are refused", "shard", s.Name, "cause", cause, "fix", fix)
	}
	c.tellFollowers(func(f Follower) { f.Reached(s.index) }) // or it would serve some statements while still down for others
	if s.status.Swap(&next).unusable != nil {
		slog.Info("shard is up", "shard", s.Name, "slots", s.Slots.String())
	}
	return nil
}
