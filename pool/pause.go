package pool

import (
	"time"

	"riffle/internal/sqlerr"
)

const pausePoll = 10 * time.Millisecond

// Paused reports whether a shard is paused.
func (p *Pools) Paused(shard int) bool { return p.health[shard].resumed.Load() != nil }

// Pause makes those who need a shard's primary wait, and returns once all its connections have come back and are closed.
// If they do not come back in time, the shard is not paused. It is false for one that is paused already.
func (p *Pools) Pause(shard int, cancel <-chan struct{}) (changed bool, err error) {
	h := p.health[shard]
	if changed, err = p.startPause(h); !changed {
		return false, err
	}
	wait := p.limits.Load().Wait
	settled, err := poll(wait, cancel, func() bool {
		open := 0
		for _, pool := range p.ofShard(shard) {
			if pool.key.tier != Replica {
				pool.trim(0)
				open += pool.Stats().Open
			}
		}
		return open == 0 || !p.Paused(shard)
	})
	if settled && p.Paused(shard) {
		return true, nil
	}
	if h.endPause(); err == nil {
		err = sqlerr.New("55006", "shard %s is not paused: its connections were still in use after %v", h.name(), wait).
			WithHint("end the sessions that hold them, which riffle.sessions lists")
	}
	return false, err
}

// startPause leaves one shard running, as even the statement that resumes a shard is answered by one.
func (p *Pools) startPause(h *health) (changed bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.health {
		if other != h && other.resumed.Load() == nil {
			resumed := make(chan struct{})
			return h.resumed.CompareAndSwap(nil, &resumed), nil
		}
	}
	return false, sqlerr.Refuse("cannot pause every shard", "logins and the console need one", "pause one after another")
}

// Resume lets a paused shard's statements go on, once it can be used. It is false for a shard that is not paused.
func (p *Pools) Resume(shard int, cancel <-chan struct{}) (changed bool, err error) {
	h := p.health[shard]
	up, err := poll(p.limits.Load().Wait, cancel, func() bool { return !p.Paused(shard) || p.Health(shard) == nil })
	if up {
		return h.endPause(), nil
	} else if err == nil {
		err = sqlerr.New(sqlerr.ShardDown, "shard %s is down, so it stays paused", h.name()).WithHint("see riffle.shards for the cause")
	}
	return false, err
}

func (h *health) endPause() (changed bool) {
	resumed := h.resumed.Swap(nil)
	if resumed != nil {
		close(*resumed)
	}
	return resumed != nil
}

func poll(limit time.Duration, cancel <-chan struct{}, holds func() bool) (bool, error) {
	for deadline := time.Now().Add(limit); !holds(); {
		select {
		case <-cancel:
			return false, Cancelled()
		case <-time.After(pausePoll):
			if time.Now().After(deadline) {
				return false, nil
			}
		}
	}
	return true, nil
}

// AwaitResume waits while a shard is paused.
func (p *Pools) AwaitResume(shard int, cancel <-chan struct{}) error {
	h := p.health[shard]
	resumed := h.resumed.Load()
	if resumed == nil {
		return nil
	}
	wait := p.limits.Load().PauseWait
	select {
	case <-*resumed:
		return nil
	case <-cancel:
		return Cancelled()
	case <-time.After(wait):
		return sqlerr.New(sqlerr.NoConnection, "shard %s is still paused after %v", h.name(), wait).WithHint("resume it, or raise pause_wait")
	}
}
