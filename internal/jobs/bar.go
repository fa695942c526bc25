package jobs

import (
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// bar is a progress bar whose total is an estimate, and may come late. Until then it is a spinner.
// It drops all errors: a bar that cannot be drawn stops no job.
type bar struct {
	options []progressbar.Option

	mu    sync.Mutex
	shown *progressbar.ProgressBar
	done  int64
}

func (r *Runner) newBar(title string, done int64) *bar {
	b := &bar{done: done, options: []progressbar.Option{
		progressbar.OptionSetWriter(r.Notes), progressbar.OptionSetVisibility(r.ShowsBar), progressbar.OptionSetDescription(title),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("rows"), progressbar.OptionSetWidth(24),
		progressbar.OptionThrottle(100 * time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0),
	}}
	b.show(-1)
	return b
}

func (b *bar) show(total int64) {
	b.shown = progressbar.NewOptions64(total, b.options...)
	_ = b.shown.Add64(b.done)
}

func (b *bar) expect(total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if total > b.done {
		_ = b.shown.Clear()
		b.show(total)
	}
}

func (b *bar) add(rows int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done += int64(rows)
	_ = b.shown.Add(rows)
}

func (b *bar) remove() { _ = b.shown.Clear() }
