package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	probeEvery = time.Second
	// maxDialing bounds the logins to one shard at a time, so that a burst of them does not outlast its own time-out.
	maxDialing = 8
	// A shard that is down is probed after firstRetry, and then ever more slowly, up to slowestRetry.
	firstRetry, slowestRetry = 20 * time.Millisecond, 400 * time.Millisecond
)

var errClosed = errors.New("the proxy is stopping")

// health is a shard's breaker. A failed dial opens it, and then only the probe dials until the shard answers.
//
// The probe has a connection of its own, which tells a stalled server from a long statement:
// a server that is merely busy with one still answers another.
type health struct {
	pools *Pools
	shard int
	down  atomic.Pointer[sqlerr.Error]
	nudge chan struct{}
	url   atomic.Pointer[string] // of the primary
	// resumed is closed when the shard's pause ends, and is nil outside one.
	resumed atomic.Pointer[chan struct{}]

	// dialing has an element for each login in progress. answered is when the shard last passed a check, since origin.
	dialing  chan struct{}
	answered atomic.Int64

	conn    db.Conn // the probe's
	connURL string

	meters meters
}

func (h *health) name() string { return h.pools.options.Shards[h.shard].Name }

// markDown opens the breaker, and returns the error for those who need the shard.
func (h *health) markDown(cause error) error {
	down, ok := errors.AsType[*sqlerr.Error](cause)
	if !ok || down.SQLState != sqlerr.ShardDown {
		down = sqlerr.Down(h.name(), cause)
	}
	if h.down.Swap(down) == nil && cause != errClosed {
		slog.Warn("shard is down", "shard", h.name(), "cause", cause.Error())
		select {
		case h.nudge <- struct{}{}:
		default:
		}
	}
	return down
}

// markUp closes the breaker.
func (h *health) markUp() {
	if down := h.down.Load(); down != nil && !h.pools.closed.Load() && h.down.CompareAndSwap(down, nil) {
		slog.Info("shard is up", "shard", h.name())
	}
}

func (h *health) watch(ctx context.Context) {
	retry := NewBackOff(firstRetry, slowestRetry)
	defer h.disconnect()
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-h.nudge:
			h.disconnect() // what failed was a new connection
			pause = retry.NextBackOff()
			continue
		case <-time.After(pause):
		}
		url, began := *h.url.Load(), time.Since(origin)
		stalled, err := h.probe(ctx, url)
		if ctx.Err() != nil {
			return
		} else if pause = 0; url != *h.url.Load() || err != nil && time.Duration(h.answered.Load()) > began {
			continue // the answer is a former primary's, or the shard has been reached since
		}
		if err != nil {
			pause = retry.NextBackOff()
			_ = h.markDown(err) // no one waits for the probe's own error
		} else {
			pause = probeEvery
			retry.Reset()
			h.markUp()
		}
		for _, pool := range h.pools.ofShard(h.shard) {
			pool.retireOld(time.Since(origin))
			if pool.trim(keepIdle); stalled && pool.key.tier != Replica {
				pool.sever()
			}
		}
	}
}

// probe fails if the shard is unreachable. It has stalled if it let a new connection time out as well.
func (h *health) probe(ctx context.Context, url string) (stalled bool, err error) {
	timeout := h.pools.options.Timeout
	if h.connURL != url {
		h.disconnect()
	}
	if h.conn != nil {
		stop := context.AfterFunc(ctx, h.conn.Close)
		h.conn.SetDeadline(time.Now().Add(timeout / 2))
		_, err = db.Exec(h.conn, "SELECT 1")
		if stop(); err == nil {
			h.answered.Store(int64(time.Since(origin)))
			return false, nil
		}
		h.disconnect()
	}
	started := time.Now()
	conn, err := h.pools.dial(ctx, h.shard, url, h.pools.options.Probe)
	if isUnreachable(err) {
		return time.Since(started) >= timeout, err
	} else if err == nil {
		h.conn, h.connURL = conn, url
	}
	return false, nil
}

func (h *health) disconnect() {
	if h.conn != nil {
		h.conn.Close()
		h.conn = nil
	}
}

// isUnreachable tells a server that takes no one from one that refused a login.
func isUnreachable(err error) bool {
	refusal, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err != nil
	}
	switch refusal.SQLState {
	case sqlerr.ShardDown, "57P01", "57P02", "57P03", "08S01": // starting up, or shutting down
		return true
	}
	return false
}

func isServerFull(err error) bool {
	return err != nil && (sqlerr.Is(err, sqlerr.NoConnection) || sqlerr.Is(err, "08004"))
}
