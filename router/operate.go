package router

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"riffle/internal/cluster"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

const (
	sweepEvery = time.Second
	// drainEvery is how often a drain looks for idle clients, and how long they must have been so.
	drainEvery = 100 * time.Millisecond
)

// current is the config in force.
func (p *Proxy) current() *config.Config { return p.live.Load() }

// Reload puts another config in force, or fails and changes nothing. No client is dropped.
func (p *Proxy) Reload(ctx context.Context, next *config.Config) error {
	before := p.current()
	if err := before.CanBecome(next); err != nil {
		return err
	}
	if err := cluster.CheckServers(ctx, before, next, p.engine); err != nil {
		return err
	}
	p.apply(next)
	p.cluster.Reconfigure(next)
	return nil
}

func (p *Proxy) apply(cfg *config.Config) {
	logins := loginsOf(cfg)
	for _, login := range logins {
		password, _ := cfg.Password(login.User)
		p.pools.SetPassword(login.User, password)
	}
	p.sessions.AddLogins(logins)
	p.pools.SetLimits(limitsOf(cfg))
	p.live.Store(cfg)
}

// loginsOf leaves the passwords to the pools, so that a session outlasts a change of its own.
func loginsOf(cfg *config.Config) []db.Login {
	logins := []db.Login{{User: cfg.Admin.Name}}
	for _, user := range cfg.Users {
		logins = append(logins, db.Login{User: user.Name})
	}
	return logins
}

func limitsOf(cfg *config.Config) pool.Limits {
	return pool.Limits{Size: cfg.Pool.Size, Wait: cfg.Pool.Wait, PauseWait: cfg.PauseWait}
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

// endIdleTransactions disconnects, until ctx ends, the clients that leave a transaction open for too long.
func (p *Proxy) endIdleTransactions(ctx context.Context) {
	for pause(ctx, sweepEvery) {
		limit := p.current().IdleTransactionTimeout
		for _, s := range p.clients.matching(func(s *session) bool {
			idle, inTransaction, since := s.txn.Idle()
			return limit > 0 && idle && inTransaction && since > limit
		}) {
			slog.Warn("ending a session that was idle in a transaction", "session", s.hello.ID, "login", s.hello.User, "idle_transaction_timeout", limit)
			_ = s.hello.Socket.Close() // its client may have left just now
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
	for wasIdle := map[*session]bool{}; p.clients.count() > 0; {
		for _, s := range p.clients.list() {
			idle, inTransaction, _ := s.txn.Idle()
			if idle = idle && !inTransaction; idle && wasIdle[s] {
				dismiss(s)
			}
			wasIdle[s] = idle
		}
		if !pause(ctx, drainEvery) {
			slog.Warn("ending the sessions that outlasted drain_timeout", "clients", p.clients.count())
			return
		}
	}
}

// dismiss ends a session at its next read, so that a reply on its way still arrives.
func dismiss(s *session) {
	if socket, ok := s.hello.Socket.(interface{ CloseRead() error }); !ok || socket.CloseRead() != nil {
		_ = s.hello.Socket.Close()
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Ready says why no statement can be served, if so.
func (p *Proxy) Ready() error {
	if p.draining.Load() {
		return errors.New("draining")
	}
	return p.cluster.Ready()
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
