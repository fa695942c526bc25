package pool

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"riffle/internal/db"
)

// dialTries is how often a connection that fails at once is tried, before the breaker opens.
const dialTries = 3

// connect opens a connection in a place that the caller has been given.
func (p *Pool) connect(cancel <-chan struct{}) (*Lease, error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		select {
		case <-cancel:
			stop()
		case <-ctx.Done():
		}
	}()
	era := p.presentEra()
	conn, err := p.dial(ctx)
	var defaults int64
	if err == nil && era == p.presentEra() {
		if defaults, err = p.versionOf(conn.LoginDefaults()); err != nil {
			conn.Close()
		}
	}
	p.mu.Lock()
	if err == nil && era != p.era {
		p.mu.Unlock()
		conn.Close()
		return p.connect(cancel)
	}
	defer p.mu.Unlock()
	if err != nil {
		if isServerFull(err) && p.open > 1 {
			p.open-- // another waiter would fare no better
		} else {
			p.vacate()
		}
		return nil, err
	}
	conn.TakeUsage() // logging in is no statement's doing
	lease := &Lease{Conn: conn, pool: p, era: era, defaults: defaults, retiresAt: timeToRetire()}
	p.leases[lease] = struct{}{}
	p.counts.Opened++
	return lease, nil
}

func (p *Pool) presentEra() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.era
}

// dial opens the breaker if the primary is unreachable.
func (p *Pool) dial(ctx context.Context) (db.Conn, error) {
	h := p.pools.health[p.shard]
	if p.key.tier == Replica {
		return p.pools.dial(ctx, p.shard, p.key.replica, p.key.login)
	} else if err := p.check(); err != nil {
		return nil, err
	}
	select {
	case h.dialing <- struct{}{}:
		defer func() { <-h.dialing }()
	case <-ctx.Done():
		return nil, Cancelled()
	}
	for first := time.Since(origin); ; {
		if err := p.check(); err != nil {
			return nil, err
		}
		began := time.Since(origin)
		conn, err := p.dialPrimary(ctx)
		// A server that was slow to take the login, but answered the probe all the while, is only busy.
		now, timeout := time.Since(origin), p.pools.options.Timeout
		busy := now-began >= timeout && time.Duration(h.answered.Load()) > now-timeout/2
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, Cancelled()
		case !isUnreachable(err):
			return conn, err
		case !busy || now-first >= p.pools.limits.Load().Wait:
			return nil, h.markDown(err)
		}
	}
}

func (p *Pool) dialPrimary(ctx context.Context) (db.Conn, error) {
	return backoff.Retry(ctx, func() (db.Conn, error) {
		conn, err := p.pools.dial(ctx, p.shard, *p.pools.health[p.shard].url.Load(), p.key.login)
		if err != nil && !isUnreachable(err) {
			err = backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(NewBackOff(firstRetry, slowestRetry)), backoff.WithMaxTries(dialTries), backoff.WithMaxElapsedTime(p.pools.options.Timeout))
}
