package merge

import (
	"io"

	"riffle/internal/db"
)

const (
	// firstWindow covers most pages in one round, and does not keep the first row of an export waiting.
	firstWindow = 128
	minWindow   = 32
)

// ranked merges by keys that only a shard can compare. Each round ranks a window of rows from every stream,
// and merges until one window is used up: the next row of that stream could come before any that is left.
type ranked struct {
	read   func(stream int) (db.Row, error)
	budget *Budget
	ranker *ranker
	queues []queue
	heap   heap // of key rows

	batch    []head
	scratch  int     // the bytes charged for batch and ranker
	previous rowCopy // the last row of the round before, ranked again to check the order across rounds
}

// queue is the rows that were read from one stream.
type queue struct {
	rows   Buffer
	next   int // the first that was not passed
	end    int // of the window
	toKey  int // what to add to a row's index for its place in the batch
	window int // the size of the next one
	ended  bool
}

func newRanked(streams int, read func(int) (db.Row, error), order Order, rank RankFunc, budget *Budget) *ranked {
	r := &ranked{read: read, budget: budget, ranker: newRanker(order, rank), queues: make([]queue, streams)}
	for i := range r.queues {
		r.queues[i] = queue{rows: Buffer{budget: budget}, window: firstWindow}
	}
	r.heap.order = r.ranker.keyOrder
	return r
}

func (r *ranked) next() (db.Row, error) {
	if err := r.advance(); err != nil {
		return nil, err
	}
	if len(r.heap.heads) == 0 {
		return nil, io.EOF
	}
	q := &r.queues[r.heap.heads[0].stream]
	return q.rows.Row(q.next), nil
}

func (r *ranked) advance() error {
	if len(r.heap.heads) == 0 {
		return r.round(-1)
	}
	top := r.heap.heads[0]
	q := &r.queues[top.stream]
	q.next++
	switch {
	case q.next < q.end:
		return r.heap.replaceTop(r.ranker.key(q.next+q.toKey), top.row)
	case q.ended && q.next == q.rows.Len():
		r.heap.dropTop()
		return nil
	}
	if err := r.previous.set(q.rows.Row(q.next-1), r.budget); err != nil {
		return err
	}
	// A stream that gave few rows gets a small window, or its rows would be ranked again and again.
	for i := range r.queues {
		q := &r.queues[i]
		q.window = max(minWindow, 2*q.next)
	}
	return r.round(top.stream)
}

// round fills and ranks the windows. spent is the stream that ended the round before, or -1.
func (r *ranked) round(spent int) error {
	allowance := allowances[r.budget.Level()]
	r.ranker.forget()
	clear(r.batch)
	r.batch = r.batch[:0]
	for i := range r.queues {
		q := &r.queues[i]
		if err := r.fill(i, min(q.window, allowance.rankRows), allowance.rankBytes); err != nil {
			return err
		}
		q.toKey = len(r.batch)
		for n := range q.end {
			r.batch = append(r.batch, head{q.rows.Row(n), i})
		}
	}
	if spent >= 0 {
		r.batch = append(r.batch, head{r.previous.row, spent})
	}
	r.chargeScratch()
	if err := r.ranker.load(r.batch); err != nil {
		return err
	}

	r.heap.heads = r.heap.heads[:0]
	for i := range r.queues {
		if q := &r.queues[i]; q.end > 0 {
			r.heap.heads = append(r.heap.heads, head{r.ranker.key(q.toKey), i})
		}
	}
	r.heap.build()
	if spent >= 0 && len(r.heap.heads) > 0 && r.heap.order.compare(r.ranker.key(len(r.batch)-1), r.heap.heads[0].row) > 0 {
		return errDisorder()
	}
	return nil
}

// fill drops the rows of a stream that were passed, and reads on until it has this many rows or bytes.
func (r *ranked) fill(stream, rows, bytes int) error {
	q := &r.queues[stream]
	if err := q.compact(); err != nil {
		return err
	}
	for _, row := range q.rows.rows {
		bytes -= db.RowBytes(row)
	}
	for !q.ended && q.rows.Len() < rows && bytes > 0 {
		row, err := r.read(stream)
		if err == io.EOF {
			q.ended = true
			break
		}
		if err == nil {
			err = q.rows.Add(row)
		}
		if err != nil {
			return err
		}
		bytes -= db.RowBytes(row)
	}
	q.end = min(rows, q.rows.Len())
	return nil
}

func (q *queue) compact() error {
	if q.next == 0 {
		return nil
	}
	old := q.rows
	defer old.Release()
	left := old.rows[q.next:]
	q.rows, q.next = Buffer{budget: old.budget}, 0
	for _, row := range left {
		if err := q.rows.Add(row); err != nil {
			return err
		}
	}
	return nil
}

// chargeScratch charges for what the batch and the ranker keep for each row, and lets them shrink with the windows.
func (r *ranked) chargeScratch() {
	const perRow, perKey = sliceBytes + 12, 2*sliceBytes + rankBytes + 4
	need := len(r.batch) * (perRow + perKey*len(r.ranker.order))
	switch {
	case need > r.scratch:
		r.budget.Charge(need - r.scratch)
		r.scratch = need
	case need < r.scratch/3:
		r.batch = append([]head(nil), r.batch...)
		r.ranker = newRanker(r.ranker.order, r.ranker.rank)
		r.budget.Release(r.scratch - need)
		r.scratch = need
	}
}

func (r *ranked) release() {
	for i := range r.queues {
		r.queues[i].rows.Release()
	}
	r.previous.release(r.budget)
	r.budget.Release(r.scratch)
}
