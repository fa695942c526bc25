package cluster

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"riffle/internal/bug"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	// maxAdminConns and maxUrgentConns bound the connections that are lent out for one shard.
	maxAdminConns, maxUrgentConns = 16, 8

	maxIdleConns = 4
	// maxIdleTime is short of any time after which a server or a firewall drops a quiet connection.
	maxIdleTime = 45 * time.Second
)

type idleConn struct {
	conn  db.Conn
	url   string
	since time.Time
}

// Admin lends use a connection with the login of the shard URLs. While all are lent out, callers wait in turn.
// Each statement on it commits by itself, under READ COMMITTED. Its deadline is the shard time-out, which use may move.
// use must undo any settings and locks that it takes, or close the connection.
func (c *Cluster) Admin(shard int, use func(db.Conn) error) error {
	return c.AdminUnless(nil, shard, use)
}

// AdminUnless is Admin for a client's statement, which stops waiting when it is cancelled.
func (c *Cluster) AdminUnless(cancelled <-chan struct{}, shard int, use func(db.Conn) error) error {
	return c.lendInTurn(cancelled, shard, c.shards[shard].adminTurns, use)
}

// Urgent is Admin for commits, recovery, deadlocks and the ledgers of ids. It has connections of its own,
// since those who hold Admin's may keep them long, or wait for the very locks that it would free.
func (c *Cluster) Urgent(shard int, use func(db.Conn) error) error {
	return c.UrgentUnless(nil, shard, use)
}

// UrgentUnless is to Urgent what AdminUnless is to Admin.
func (c *Cluster) UrgentUnless(cancelled <-chan struct{}, shard int, use func(db.Conn) error) error {
	return c.lendInTurn(cancelled, shard, c.shards[shard].urgentTurns, use)
}

// Recovering is Urgent for finishing prepared transactions. It also reaches a shard that is out of use
// only because its setup waits for a lock, since one of those transactions may hold it.
func (c *Cluster) Recovering(shard int, use func(db.Conn) error) error {
	if !isHeldUp(c.Verified(shard)) {
		return c.Urgent(shard, use)
	}
	s := c.shards[shard]
	if err := c.awaitTurn(nil, s, s.urgentTurns); err != nil {
		return err
	}
	defer func() { <-s.urgentTurns }()
	if err := c.Verified(shard); err != nil && !isHeldUp(err) {
		return err
	}
	return c.borrow(s, use)
}

func (c *Cluster) lendInTurn(cancelled <-chan struct{}, shard int, t turns, use func(db.Conn) error) error {
	if err := c.Verified(shard); err != nil {
		return err
	}
	if err := c.awaitTurn(cancelled, c.shards[shard], t); err != nil {
		return err
	}
	defer func() { <-t }()
	return c.lend(shard, use)
}

// lend does not wait. It is for work that runs once at a time, so that no burst of clients can hold up a poll or a failover.
func (c *Cluster) lend(shard int, use func(db.Conn) error) error {
	if err := c.Verified(shard); err != nil {
		return err
	}
	return c.borrow(c.shards[shard], use)
}

// borrow is lend for a shard that may not be verified. After a panic it closes the connection, which may hold locks.
func (c *Cluster) borrow(s *shard, use func(db.Conn) error) (err error) {
	address := s.primaryURL()
	conn := s.takeIdle(address)
	defer bug.Recover(func(caught error) {
		err = caught
		if conn != nil {
			conn.Close()
		}
	})
	if conn == nil {
		if conn, err = c.dial(s, address); err != nil {
			return err
		}
	}
	defer context.AfterFunc(c.ctx, conn.Close)()
	c.allowTime(conn)
	if err = c.CheckPrimary(s.index, conn); err == nil {
		err = use(conn)
	}
	if conn.Broken() {
		s.dropIdle() // they have most likely gone the same way
	}
	if !conn.Idle() || !s.keepIdle(c.ctx, conn, address) {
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

// dialFirst finds a shard's primary, and connects to it.
func (c *Cluster) dialFirst(s *shard) (db.Conn, error) {
	if err := c.locate(s); err != nil {
		return nil, err
	}
	return c.dial(s, s.primaryURL())
}

// connect fails with sqlerr.ShardDown unless the server has refused the login or the database.
func (c *Cluster) connect(s *shard, address string) (db.Conn, error) {
	if c.ctx.Err() != nil {
		return nil, sqlerr.Down(s.Name, errClosed)
	}
	if address == "" {
		return nil, sqlerr.Down(s.Name, errors.New("it has no primary"))
	}
	parsed, _ := url.Parse(address) // the config has checked it
	password, _ := parsed.User.Password()
	ctx, cancel := context.WithTimeout(c.ctx, c.cfg.ShardTimeout)
	defer cancel()
	conn, err := c.engine.Dial(ctx, db.Target{
		Shard: s.Name, First: s.index == 0, URL: address,
		Login: db.Login{User: c.cfg.Admin.Name, Password: password},
	})
	if err != nil {
		if isRefusal(err) || sqlerr.Is(err, sqlerr.ShardDown) {
			return nil, err
		}
		return nil, sqlerr.Down(s.Name, err)
	}
	return conn, nil
}

// dial opens a connection for Admin.
func (c *Cluster) dial(s *shard, address string) (db.Conn, error) {
	conn, err := c.connect(s, address)
	if err != nil {
		return nil, err
	}
	c.allowTime(conn)
	if err := bug.Catch(func() error { return c.engine.SetUpAdmin(conn) }); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// isRefusal tells a wrong URL, login, database or grant from a server that is starting or is full.
func isRefusal(err error) bool {
	state := sqlerr.From(err).SQLState
	return state == sqlerr.ConfigError || strings.HasPrefix(state, "28") || strings.HasPrefix(state, "3D") || strings.HasPrefix(state, "42")
}

func (s *shard) takeIdle(address string) db.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.idle) > 0 {
		last := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		if last.url == address && time.Since(last.since) < maxIdleTime && !last.conn.HungUp() {
			return last.conn
		}
		last.conn.Close()
	}
	return nil
}

func (s *shard) keepIdle(open context.Context, conn db.Conn, address string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == maxIdleConns || open.Err() != nil {
		return false
	}
	s.idle = append(s.idle, idleConn{conn, address, time.Now()})
	return true
}

func (s *shard) dropIdle() {
	s.takeIdle("") // none leads there, so it closes all
}
