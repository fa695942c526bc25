package pool

import (
	"time"

	"github.com/cenkalti/backoff/v5"

	"riffle/internal/sqlerr"
)

// NewBackOff gives pauses with full jitter: each is uniform between zero and a bound that doubles from first to most.
func NewBackOff(first, most time.Duration) backoff.BackOff {
	b := &backoff.ExponentialBackOff{InitialInterval: first / 2, MaxInterval: most / 2, Multiplier: 2, RandomizationFactor: 1}
	b.Reset()
	return b
}

// FailsFast reports whether an error is that of an open breaker, which another try would only meet again.
func (p *Pools) FailsFast(err error) bool {
	for shard := range p.health {
		if down := p.Health(shard); down != nil && sqlerr.From(down) == sqlerr.From(err) {
			return true
		}
	}
	return false
}
