// Package metrics serves Riffle's Prometheus metrics and health checks.
//
// A package declares its own metrics as variables made by Factory. Labels never hold a client's values.
package metrics

import (
	"fmt"
	"math/bits"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Factory makes metrics that appear on /metrics.
var Factory = promauto.With(prometheus.DefaultRegisterer)

// LatencyBuckets run from 100 µs to 26 s.
var LatencyBuckets = prometheus.ExponentialBuckets(100e-6, 2, 19)

var mergeDuration = Factory.NewHistogramVec(prometheus.HistogramOpts{
	Name:    "riffle_merge_duration_seconds",
	Help:    "Time from asking several shards to the last row of their combined result.",
	Buckets: LatencyBuckets,
}, []string{"plan", "fanout"})

// fanouts label the shard counts up to each power of two.
var fanouts = [...]string{"1", "2", "3-4", "5-8", "9-16", "17-32", "33+"}

// MergeTimer observes riffle_merge_duration_seconds for one kind of plan.
type MergeTimer [len(fanouts)]prometheus.Observer

// NewMergeTimer looks the labels up once, so that Observe is a few atomic adds. Keep it in a variable.
func NewMergeTimer(plan string) *MergeTimer {
	var t MergeTimer
	for i, fanout := range fanouts {
		t[i] = mergeDuration.WithLabelValues(plan, fanout)
	}
	return &t
}

// Observe records a statement that read this many shards.
func (t *MergeTimer) Observe(shards int, elapsed time.Duration) {
	t[min(bits.Len(uint(max(shards, 1)-1)), len(t)-1)].Observe(elapsed.Seconds())
}

// Handler serves /metrics, /healthz and /readyz. ready says why statements cannot be served, if so.
func Handler(ready func() error) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.Handler())
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // the prober has left if this fails
	}
}
