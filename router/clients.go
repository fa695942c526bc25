package router

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"riffle/internal/sqlerr"
	"riffle/internal/wait"
)

const (
	sweepEvery   = time.Second
	farewellTime = time.Second
	// drainEvery is how often a drain looks for idle clients, and how long they must have been so.
	drainEvery = 100 * time.Millisecond
)

// clientList has the sessions that are open. The zero value is ready.
type clientList struct {
	mutex    sync.Mutex
	sessions map[*session]struct{}
}

func (c *clientList) add(s *session) *session {
	s.activity.connected = time.Now()
	s.activity.begin(nil)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.sessions == nil {
		c.sessions = map[*session]struct{}{}
	}
	c.sessions[s] = struct{}{}
	return s
}

func (c *clientList) remove(s *session) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.sessions, s)
}

func (c *clientList) count() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.sessions)
}

// list returns them oldest first.
func (c *clientList) list() []*session {
	sessions := c.matching(func(*session) bool { return true })
	slices.SortFunc(sessions, func(a, b *session) int { return a.activity.connected.Compare(b.activity.connected) })
	return sessions
}

func (c *clientList) matching(holds func(*session) bool) (found []*session) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for s := range c.sessions {
		if holds(s) {
			found = append(found, s)
		}
	}
	return found
}

var errDraining = sqlerr.New("57P01", "Riffle is shutting down").WithHint("reconnect; the statement was not run")

// admit counts a client in. Its session's Close counts it out.
func (p *Proxy) admit() error {
	if p.draining.Load() {
		return errDraining
	}
	if most := p.current().MaxClients; p.admitted.Add(1) > int64(most) {
		p.admitted.Add(-1)
		return sqlerr.New(sqlerr.NoConnection, "too many clients: Riffle has %d already", most).WithHint("close some, or raise max_clients")
	}
	return nil
}

// disconnect ends a session from another goroutine. An engine that can tell its client why gets a moment for that.
func (s *session) disconnect(reason *sqlerr.Error) {
	hangUp := func() { _ = s.hello.Socket.Close() } // its client may have left just now
	if s.hello.Farewell == nil {
		hangUp()
		return
	}
	s.hello.Farewell(reason)
	_ = s.hello.Socket.SetReadDeadline(time.Now())
	time.AfterFunc(farewellTime, hangUp)
}

// endIdleTransactions disconnects, until ctx ends, the clients that leave a transaction open for too long.
func (p *Proxy) endIdleTransactions(ctx context.Context) {
	for wait.For(ctx.Done(), sweepEvery) {
		limit := p.current().IdleTransactionTimeout
		overdue := p.clients.matching(func(s *session) bool {
			idle, inTransaction, since := s.txn.Idle()
			return limit > 0 && idle && inTransaction && since > limit
		})
		for _, s := range overdue {
			slog.Warn("ending a session that was idle in a transaction", "session", s.hello.ID, "login", s.hello.User, "idle_transaction_timeout", limit)
			s.disconnect(sqlerr.New("25P03", "terminating connection due to idle-in-transaction timeout").
				Because("the transaction was idle for longer than Riffle's idle_transaction_timeout, " + limit.String()))
		}
	}
}

// drain lets the statements and transactions that are under way finish, and sends each client off once it has none.
func (p *Proxy) drain() {
	p.draining.Store(true)
	limit := p.current().DrainTimeout
	slog.Info("draining", "clients", p.clients.count(), "drain_timeout", limit)
	ctx, stop := context.WithTimeout(context.Background(), limit)
	defer stop()
	// A statement that began just before the drain may not have reached a shard yet, so a client is looked at twice.
	wasFree := map[*session]bool{}
	for p.clients.count() > 0 {
		for _, s := range p.clients.list() {
			idle, inTransaction, _ := s.txn.Idle()
			free := idle && !inTransaction
			if free && wasFree[s] {
				if s.hello.Farewell != nil {
					s.hello.Farewell(errDraining)
				}
				s.txn.Dismiss()
			}
			wasFree[s] = free
		}
		if !wait.For(ctx.Done(), drainEvery) {
			slog.Warn("ending the sessions that outlasted drain_timeout", "clients", p.clients.count())
			return
		}
	}
}

// Ready says why no statement can be served, if so.
func (p *Proxy) Ready() error {
	if p.draining.Load() {
		return errors.New("draining")
	}
	return p.cluster.Ready()
}
