package pool

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Counts only ever grow.
type Counts struct {
	Opened, Waits, Timeouts int64
	Waited                  time.Duration
}

// Stats is the state of one pool.
type Stats struct {
	Shard, User               string
	Tier                      Tier
	Size, Open, Idle, Waiting int
	Counts
}

// Stats reads the pool's state.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{p.name(), p.key.login.User, p.key.tier, p.size, p.open, len(p.idle), len(p.waiters), p.counts}
}

// Stats reads the state of all pools of a shard.
func (p *Pools) Stats(shard int) (all []Stats) {
	for _, pool := range p.ofShard(shard) {
		all = append(all, pool.Stats())
	}
	return all
}

func perShard(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"shard"}, nil)
}

var shardUp = perShard("riffle_shard_up", "Whether the shard can be used.")

// poolMetrics are each summed over a shard's pools.
var poolMetrics = []struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(Stats) float64
}{
	{perShard("riffle_pool_busy_connections", "Connections in use."), prometheus.GaugeValue,
		func(s Stats) float64 { return float64(s.Open - s.Idle) }},
	{perShard("riffle_pool_idle_connections", "Connections ready for use."), prometheus.GaugeValue,
		func(s Stats) float64 { return float64(s.Idle) }},
	{perShard("riffle_pool_waiting", "Statements that are waiting for a connection."), prometheus.GaugeValue,
		func(s Stats) float64 { return float64(s.Waiting) }},
	{perShard("riffle_pool_opened_total", "Connections opened."), prometheus.CounterValue,
		func(s Stats) float64 { return float64(s.Opened) }},
	{perShard("riffle_pool_waits_total", "Waits for a connection."), prometheus.CounterValue,
		func(s Stats) float64 { return float64(s.Waits) }},
	{perShard("riffle_pool_wait_seconds_total", "Time spent waiting for a connection."), prometheus.CounterValue,
		func(s Stats) float64 { return s.Waited.Seconds() }},
	{perShard("riffle_pool_timeouts_total", "Waits that ended with no connection."), prometheus.CounterValue,
		func(s Stats) float64 { return float64(s.Timeouts) }},
}

// Describe implements prometheus.Collector.
func (p *Pools) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(p, out) }

// Collect implements prometheus.Collector.
func (p *Pools) Collect(out chan<- prometheus.Metric) {
	for i, shard := range p.options.Shards {
		up := 0.0
		if p.Health(i) == nil {
			up = 1
		}
		out <- prometheus.MustNewConstMetric(shardUp, prometheus.GaugeValue, up, shard.Name)
		stats := p.Stats(i)
		for _, metric := range poolMetrics {
			sum := 0.0
			for _, s := range stats {
				sum += metric.value(s)
			}
			out <- prometheus.MustNewConstMetric(metric.desc, metric.kind, sum, shard.Name)
		}
	}
}
