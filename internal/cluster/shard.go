package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

const (
	maxIdleConns = 4
	// maxIdleTime is short of any time after which a server or a firewall drops a quiet connection.
	maxIdleTime = 45 * time.Second
)

// shard is what is known of one shard, and the idle connections to it.
type shard struct {
	shardmap.Shard
	index  int
	status atomic.Pointer[status]

	// version is the catalog version that was last read. It belongs to the shard's watcher.
	version string

	mu   sync.Mutex
	idle []idleConn
}

type status struct{ unusable, cannotPrepare error }

type idleConn struct {
	conn  db.Conn
	since time.Time
}

func newShard(index int, listed shardmap.Shard) *shard {
	s := &shard{Shard: listed, index: index}
	s.status.Store(&status{unusable: sqlerr.New(sqlerr.ShardDown, "shard %s has not been reached yet", s.Name)})
	return s
}

// blame names the shard in an error that does not already.
func (s *shard) blame(err error) error {
	if err == nil || sqlerr.Is(err, sqlerr.ShardDown) {
		return err
	}
	return fmt.Errorf("shard %s (slots %s): %w", s.Name, s.Slots, err)
}

// Admin lends use a connection with the login of the shard URLs, and never waits for one. Each statement on it
// commits by itself, under READ COMMITTED. Its deadline is the shard time-out, which use may move.
// use must undo any settings and locks that it takes, or close the connection.
func (c *Cluster) Admin(shard int, use func(db.Conn) error) error {
	if err := c.Verified(shard); err != nil {
		return err
	}
	return c.borrow(c.shards[shard], use)
}

func (c *Cluster) borrow(s *shard, use func(db.Conn) error) (err error) {
	conn := s.takeIdle()
	if conn == nil {
		if conn, err = c.dial(s); err != nil {
			return err
		}
	}
	defer context.AfterFunc(c.ctx, conn.Close)()
	c.allowTime(conn)
	err = use(conn)
	if conn.Broken() {
		s.dropIdle() // they have most likely gone the same way
	}
	if !conn.Idle() || !s.keepIdle(c.ctx, conn) {
		conn.Close()
	}
	return err
}

// Impatiently runs body on an Admin connection, where a locked table soon gives an error.
// The lock may belong to the very client that is waiting for body.
func (c *Cluster) Impatiently(conn db.Conn, body func() error) error {
	limit, undo := c.engine.LimitLockWaits()
	if _, err := db.Exec(conn, limit); err != nil {
		return err
	}
	err := body()
	if _, err := db.Exec(conn, undo); err != nil {
		conn.Close()
	}
	return err
}

// allowTime gives what follows on conn the shard time-out.
func (c *Cluster) allowTime(conn db.Conn) { conn.SetDeadline(time.Now().Add(c.cfg.ShardTimeout)) }

// dial fails with sqlerr.ShardDown unless the server has refused the login or the database.
func (c *Cluster) dial(s *shard) (db.Conn, error) {
	if c.ctx.Err() != nil {
		return nil, sqlerr.Down(s.Name, errClosed)
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.cfg.ShardTimeout)
	defer cancel()
	conn, err := c.engine.Dial(ctx, db.Target{
		Shard: s.Name, First: s.index == 0, URL: c.cfg.Shards[s.index].URL,
		Login: db.Login{User: c.cfg.Admin.Name, Password: c.cfg.Admin.Password},
	})
	if err != nil {
		if isRefusal(err) || sqlerr.Is(err, sqlerr.ShardDown) {
			return nil, err
		}
		return nil, sqlerr.Down(s.Name, err)
	}
	c.allowTime(conn)
	if err := c.engine.SetUpAdmin(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// isRefusal tells a wrong login, database or grant from a server that is starting or is full.
func isRefusal(err error) bool {
	state := sqlerr.From(err).SQLState
	return strings.HasPrefix(state, "28") || strings.HasPrefix(state, "3D") || strings.HasPrefix(state, "42")
}

func (s *shard) takeIdle() db.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.idle) > 0 {
		last := s.idle[len(s.idle)-1]
		if s.idle = s.idle[:len(s.idle)-1]; time.Since(last.since) < maxIdleTime && !last.conn.HungUp() {
			return last.conn
		}
		last.conn.Close()
	}
	return nil
}

func (s *shard) keepIdle(open context.Context, conn db.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == maxIdleConns || open.Err() != nil {
		return false
	}
	s.idle = append(s.idle, idleConn{conn, time.Now()})
	return true
}

func (s *shard) dropIdle() {
	for conn := s.takeIdle(); conn != nil; conn = s.takeIdle() {
		conn.Close()
	}
}
