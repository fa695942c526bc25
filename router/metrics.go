package router

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/metrics"
	"riffle/internal/sqlerr"
	"riffle/merge"
)

func countersBy(label, name, help string) *prometheus.CounterVec {
	return metrics.Factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
}

type planMeter struct {
	duration       prometheus.Observer
	read, returned prometheus.Counter
}

var planMeters = func() (meters [planKinds]planMeter) {
	duration := metrics.Factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "riffle_statement_duration_seconds", Help: "Time from the start of a query or write to its last row.", Buckets: metrics.LatencyBuckets,
	}, []string{"plan"})
	read := countersBy("plan", "riffle_rows_read_total", "Rows that statements read from the shards.")
	returned := countersBy("plan", "riffle_rows_returned_total", "Rows that statements returned to clients, or wrote.")
	for kind := range planKinds {
		name := kind.String()
		meters[kind] = planMeter{duration.WithLabelValues(name), read.WithLabelValues(name), returned.WithLabelValues(name)}
	}
	return meters
}()

const otherState = "other"

// errorMeters know a fixed set of codes: code on the shards can raise any.
var errorMeters = func() map[string]prometheus.Counter {
	all := countersBy("sqlstate", "riffle_statement_errors_total", "Statements that failed, by Riffle's own codes.")
	meters := map[string]prometheus.Counter{}
	for _, state := range []string{sqlerr.OutOfRange, sqlerr.BadCursor, sqlerr.Expired, sqlerr.Unsupported, sqlerr.PastLimit, sqlerr.NoMemory,
		sqlerr.NoConnection, sqlerr.ShardDown, sqlerr.UnknownOutcome, sqlerr.Internal, otherState} {
		meters[state] = all.WithLabelValues(state)
	}
	return meters
}()

func countError(err error) {
	cmp.Or(errorMeters[sqlerr.From(err).SQLState], errorMeters[otherState]).Inc()
}

// Collectors give the metrics that are read off this proxy's state.
func (p *Proxy) Collectors() []prometheus.Collector {
	gauge := func(name, help string, value func(merge.Stats) int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value(p.budget.Stats())) })
	}
	counter := func(name, help string, value func(merge.Stats) uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(value(p.budget.Stats())) })
	}
	return []prometheus.Collector{
		p.cluster,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "riffle_sessions", Help: "Clients that are logged in."},
			func() float64 { return float64(p.clients.count()) }),
		gauge("riffle_memory_budget_bytes", "The memory budget.", func(s merge.Stats) int64 { return s.Limit }),
		gauge("riffle_memory_used_bytes", "What the watermarks are held against.", func(s merge.Stats) int64 { return s.Used }),
		gauge("riffle_memory_watermark_level", "0 below 30% of the budget, 1 from 30%, 2 from 70%, 3 at the limit.",
			func(s merge.Stats) int64 { return int64(s.Level) }),
		gauge("riffle_memory_waiting", "Statements that are waiting for memory.", func(s merge.Stats) int64 { return int64(s.Waiting) }),
		counter("riffle_memory_waits_total", "Waits for memory.", func(s merge.Stats) uint64 { return s.Waits }),
		counter("riffle_memory_refusals_total", "Statements that found no room in the budget.", func(s merge.Stats) uint64 { return s.Refusals }),
	}
}
