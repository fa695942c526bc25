// Package jobs runs bulk work that can be resumed: exports, and large writes in chunks.
package jobs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/wait"
	"riffle/router"
)

// Engine is what jobs need of a database engine.
type Engine interface {
	// JobSettings are the statements that ready a job's session.
	JobSettings() []string
	CellKind(db.Column) db.CellKind
	// KeyObstacle gives a query that returns a row if a value read from this column, in the binary format,
	// may not find its row again. It is "" if the value always does.
	KeyObstacle(*catalog.Column) (query, cause string)
	// KeyRows writes what follows IN, for rows of parameters that hold values of these columns.
	KeyRows(columns []*catalog.Column, rows [][]string) string
}

// Runner is what all jobs take.
type Runner struct {
	Proxy  *router.Proxy
	Engine Engine
	// Parallel is how many segments are at work at once.
	Parallel int
	// Rate is the most rows a second, or 0 for no limit.
	Rate int
	// Restart starts from the beginning, whatever was done before.
	Restart bool
	// Notes gets remarks for the user, and the progress bar if ShowsBar is set.
	Notes    io.Writer
	ShowsBar bool
}

func (r *Runner) check() error {
	if r.Parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	if r.Rate < 0 {
		return errors.New("--rate must not be negative; 0 sets no limit")
	}
	return nil
}

func (r *Runner) note(format string, args ...any) { _, _ = fmt.Fprintf(r.Notes, format+"\n", args...) }

// withWorker lends work a session.
func (r *Runner) withWorker(ctx context.Context, work func(*router.Worker) error) error {
	w, err := r.Proxy.NewWorker(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	for _, sql := range r.Engine.JobSettings() {
		if _, err := value(w, sql); err != nil {
			return err
		}
	}
	return work(w)
}

// inSegments runs work for each of n segments, each on a session of its own. The first error stops all.
func (r *Runner) inSegments(ctx context.Context, n int, work func(ctx context.Context, w *router.Worker, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Parallel)
	for i := range n {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return r.withWorker(ctx, func(w *router.Worker) error { return work(ctx, w, i) })
		})
	}
	return group.Wait()
}

// limiter gives the most rows to take at a time, which is at most step, and the limiter to take them from.
func (r *Runner) limiter(step int) (int, *rate.Limiter) {
	const stepsASecond = 10
	if r.Rate == 0 {
		return step, rate.NewLimiter(rate.Inf, 0)
	}
	step = min(step, max(r.Rate/stepsASecond, 1))
	return step, rate.NewLimiter(rate.Limit(r.Rate), step)
}

// every repeats work until it fails or ctx ends.
func every(ctx context.Context, period time.Duration, work func() error) error {
	for wait.For(ctx.Done(), period) {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

// value runs a statement, and gives the first cell of its last row.
func value(w *router.Worker, sql string) (text string, err error) {
	rows, err := w.Query(sql)
	if err == nil {
		_, err = db.Each(rows, func(row db.Row) error { text = string(row[0]); return nil })
	}
	return text, err
}

func count(w *router.Worker, sql string) (int64, error) {
	text, err := value(w, sql)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}
