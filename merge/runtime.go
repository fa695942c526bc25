package merge

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// resting is the heap and stack that the process may use, beside its buffers, before the watermarks count it.
	resting = 24 << 20

	sampleEvery = 100 * time.Millisecond
	// trustFor is how long a collection's figure may throttle streams. Relaying rows allocates nothing,
	// so the next collection could otherwise be minutes away.
	trustFor = 3 * time.Second
)

// userMemoryLimit is GOMEMLIMIT, read before Watch sets a limit of its own.
var userMemoryLimit = debug.SetMemoryLimit(-1)

// fitRuntime leaves a quarter of GOMEMLIMIT to everything but buffers.
func fitRuntime(limit int64) int64 { return min(limit, userMemoryLimit/4*3) }

// Watch ties the budget to the Go runtime until ctx ends; run it in a goroutine, for one budget a process.
// Live memory that nobody charged then counts toward the watermarks, and unless GOMEMLIMIT is set,
// the collector keeps garbage from growing the process past the budget.
func (b *Budget) Watch(ctx context.Context) {
	w := watcher{budget: b, samples: []metrics.Sample{
		{Name: "/gc/cycles/total:gc-cycles"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}}
	defer debug.SetMemoryLimit(userMemoryLimit)
	defer w.setUncharged(0)
	tick := time.NewTicker(sampleEvery)
	defer tick.Stop()
	for {
		w.sample()
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

type watcher struct {
	budget    *Budget
	samples   []metrics.Sample
	cycles    uint64
	collected time.Time
	uncharged int64
}

func (w *watcher) sample() {
	b := w.budget
	if w.uncharged >= b.medium/2 && time.Since(w.collected) > trustFor {
		runtime.GC()
	}
	metrics.Read(w.samples)
	cycles := w.samples[0].Value.Uint64()
	live := int64(w.samples[1].Value.Uint64() + w.samples[2].Value.Uint64())
	// The collection saw the buffers of some moment since the last sample, at most these.
	charged := b.peak.Swap(b.charged.Load())
	if cycles == w.cycles && !w.collected.IsZero() {
		return
	}
	w.cycles, w.collected = cycles, time.Now()
	w.setUncharged(max(0, live-charged-resting))
	if userMemoryLimit == math.MaxInt64 {
		// A limit close to what is live would keep the collector running and free nothing.
		debug.SetMemoryLimit(max(b.limit+resting, live+live/4))
	}
}

func (w *watcher) setUncharged(bytes int64) {
	w.budget.pressure.Add(bytes - w.uncharged)
	w.uncharged = bytes
}
