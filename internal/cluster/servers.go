package cluster

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/bug"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/wait"
)

// surveyInterval is how often each server of a shard that has several is asked for its role, and the heartbeat beats.
const surveyInterval = 200 * time.Millisecond

// A server is one of a shard's addresses.
type server struct {
	url, address string
	// report is nil until it has been asked, which the only server of a shard never is.
	report atomic.Pointer[report]
	conn   db.Conn // the surveyor's
}

// report is a server's latest answer.
type report struct {
	err error
	db.Role
	reign reign
	// current is a time by which it had all that the primary had committed, or zero.
	current time.Time
}

// serverSet is a shard's servers under one config.
type serverSet struct {
	list []*server
	stop context.CancelFunc
}

func newServerSet(shard config.Shard) *serverSet {
	set := &serverSet{stop: func() {}}
	for _, text := range shard.URLs() {
		address, _ := url.Parse(text) // the config has checked it
		set.list = append(set.list, &server{url: text, address: address.Host})
	}
	return set
}

func (set *serverSet) has(address string) bool {
	return slices.ContainsFunc(set.list, func(s *server) bool { return s.url == address })
}

// Follower is told which servers to use. Its methods must not block.
type Follower interface {
	// SetPrimary names a shard's primary, or none with "". If deposed, all work on the former one must stop at once.
	SetPrimary(shard int, url string, deposed bool)
	// Reached says that a shard's primary has passed its checks, and is about to be used again.
	Reached(shard int)
	// DropReplica says that a server has stopped answering, or has left the config.
	DropReplica(url string)
	// LoginsChanged says that open connections may have rights or defaults that a new one would not get.
	LoginsChanged()
}

// Follow tells f of each shard's primary, now and whenever that changes.
func (c *Cluster) Follow(f Follower) {
	c.followMu.Lock()
	defer c.followMu.Unlock()
	c.followers = append(c.followers, f)
	for _, s := range c.shards {
		f.SetPrimary(s.index, s.primaryURL(), false)
	}
}

func (c *Cluster) tellFollowers(tell func(Follower)) {
	c.followMu.Lock()
	defer c.followMu.Unlock()
	for _, f := range c.followers {
		tell(f)
	}
}

func (c *Cluster) dropReplica(address string) {
	c.tellFollowers(func(f Follower) { f.DropReplica(address) })
}

// HasReplicas reports whether a shard has several servers.
func (c *Cluster) HasReplicas(shard int) bool { return len(c.shards[shard].servers.Load().list) > 1 }

// surveyAll asks each of several servers once.
func (c *Cluster) surveyAll(s *shard, set *serverSet) {
	if len(set.list) == 1 {
		return
	}
	var group sync.WaitGroup
	for _, one := range set.list {
		group.Go(func() {
			defer bug.Recover(nil)
			defer one.disconnect()
			c.survey(c.ctx, s, one)
		})
	}
	group.Wait()
}

func (c *Cluster) keepSurveying(s *shard, set *serverSet) {
	if len(set.list) == 1 {
		return
	}
	var ctx context.Context
	ctx, set.stop = context.WithCancel(c.ctx)
	repeat := func(work func()) {
		for ctx.Err() == nil {
			work()
			wait.For(c.ctx.Done(), surveyInterval)
		}
	}
	for _, one := range set.list {
		c.keepRunning(func() {
			defer one.disconnect()
			repeat(func() { c.survey(ctx, s, one) })
		})
	}
	c.keepRunning(func() { repeat(func() { c.beat(s) }) })
	c.keepRunning(func() {
		told := make([]reign, len(c.shards))
		repeat(func() { c.spreadReign(s, told) })
	})
}

// survey renews a server's report. The loss of an old connection alone says nothing of the server.
func (c *Cluster) survey(ctx context.Context, s *shard, one *server) {
	wasConnected := one.conn != nil
	next := c.question(ctx, s, one)
	if next.err != nil && wasConnected {
		next = c.question(ctx, s, one)
	}
	before := one.report.Swap(&next)
	if next.err != nil && before != nil && before.err == nil && ctx.Err() == nil {
		c.dropReplica(one.url)
	}
}

// question connects if it must, and disconnects after a failure.
func (c *Cluster) question(ctx context.Context, s *shard, one *server) (r report) {
	if one.conn == nil {
		if one.conn, r.err = c.connect(s, one.url); r.err != nil {
			return r
		}
	}
	stop := context.AfterFunc(ctx, one.conn.Close)
	one.conn.SetDeadline(time.Now().Add(c.cfg.ShardTimeout / 2))
	r.err = bug.Catch(func() error { return c.fillReport(s, one, &r) })
	stop()
	if r.err != nil {
		one.disconnect()
	}
	return r
}

func (c *Cluster) fillReport(s *shard, one *server, into *report) (err error) {
	if into.Role, err = c.engine.ServerRole(one.conn); err != nil {
		return err
	}
	if exists, err := c.hasState(one.conn); err != nil || !exists {
		return err
	}
	if into.reign, err = Read[reign](c, one.conn, s.reignName()); err != nil {
		return err
	}
	seen, err := Read[heartbeat](c, one.conn, s.heartbeatName())
	into.current = s.beats.timeOf(seen)
	return err
}

func (one *server) disconnect() {
	if one.conn != nil {
		one.conn.Close()
		one.conn = nil
	}
}
