package pool

import (
	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/db"
	"riffle/internal/metrics"
)

var (
	shardWaits = metrics.Factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "riffle_shard_duration_seconds", Help: "Time that a statement or a commit spent waiting for a shard.", Buckets: metrics.LatencyBuckets,
	}, []string{"shard"})
	shardRows = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "riffle_shard_rows_total", Help: "Rows read from a shard.",
	}, []string{"shard"})
	shardErrors = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "riffle_shard_errors_total", Help: "Requests that a shard rejected (sql), or that found it out of reach (down).",
	}, []string{"shard", "kind"})
)

// meters are one shard's series, looked up once.
type meters struct {
	waits                 prometheus.Observer
	rows, rejected, downs prometheus.Counter
}

func newMeters(shard string) meters {
	return meters{shardWaits.WithLabelValues(shard), shardRows.WithLabelValues(shard),
		shardErrors.WithLabelValues(shard, "sql"), shardErrors.WithLabelValues(shard, "down")}
}

// Settle returns what the connection was used for since the last call, and adds that to the shard's metrics.
func (l *Lease) Settle() db.Usage {
	used := l.Conn.TakeUsage()
	m := &l.pool.pools.health[l.pool.shard].meters
	if used.Waited > 0 {
		m.waits.Observe(used.Waited.Seconds())
	}
	if used.Rows > 0 {
		m.rows.Add(float64(used.Rows))
	}
	if used.Errors+used.Lost > 0 {
		m.rejected.Add(float64(used.Errors))
		m.downs.Add(float64(used.Lost))
	}
	return used
}

// CountDown counts a statement that was turned away because a shard is down.
func (p *Pools) CountDown(shard int) { p.health[shard].meters.downs.Inc() }
