// Package bug keeps a panic from ending the process. Every goroutine of a proxy that runs more than
// a few plain lines of Riffle's code is guarded by one of its functions, which log the stack.
package bug

import (
	"cmp"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/metrics"
	"riffle/internal/sqlerr"
	"riffle/internal/wait"
)

// restartPause keeps a loop that panics every time from filling the log.
const restartPause = time.Second

var panics = metrics.Factory.NewCounter(prometheus.CounterOpts{
	Name: "riffle_panics_total", Help: "Bugs in Riffle that ended a session, a statement or a round of background work.",
})

// Recover is deferred. It stops a panic, and then calls cleanUp, unless that is nil.
func Recover(cleanUp func(error)) {
	cause := recover()
	if cause == nil {
		return
	}
	panics.Inc()
	slog.Error("recovered from a bug in Riffle", "panic", cause, "stack", string(debug.Stack()))
	if cleanUp != nil {
		defer Recover(nil)
		cleanUp(sqlerr.New(sqlerr.Internal, "a bug in Riffle").WithHint("Riffle's log has the stack; please report it"))
	}
}

// Catch turns a panic of work into its error.
func Catch(work func() error) (err error) {
	defer Recover(func(caught error) { err = caught })
	return work()
}

// Guard is Catch for a function that another goroutine will call.
func Guard(work func() error) func() error {
	return func() error { return Catch(work) }
}

// OnEach visits all items at once, each under Catch, and returns the error of the earliest that has one.
func OnEach[T any](items []T, visit func(T) error) error {
	errs := make([]error, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { errs[i] = Catch(func() error { return visit(item) }) })
	}
	group.Wait()
	return cmp.Or(errs...)
}

// Persist runs a background loop, and starts it again after each panic until stop is closed.
func Persist(stop <-chan struct{}, loop func()) {
	for Catch(func() error { loop(); return nil }) != nil {
		if !wait.For(stop, restartPause) {
			return
		}
	}
}
