package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// checkedOperations is how many answers of a throughput workload are compared.
const checkedOperations = 10

// entrant is a contender at one workload.
type entrant struct {
	*contender
	clients        []*client
	answer         answer
	main, firstRow *cell
}

// measure returns a workload's lines for the report. A contender that fails is
// out of this workload, and the others go on.
func (l *lab) measure(ctx context.Context, w workload) []line {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()

	if w.custom != nil {
		figure, err := w.custom(ctx, l, w)
		only := newLine(w.name, w.unit, len(l.contenders))
		only.cells[0] = cell{samples: []float64{figure}, err: err}
		return []line{only}
	}

	main, firstRow := newLine(w.name, seconds, len(l.contenders)), newLine(w.name+", first row", seconds, len(l.contenders))
	if w.meter == throughput {
		main.unit = rate
	}
	var entrants []*entrant
	for i, c := range l.contenders {
		if w.who == 0 || w.who&c.role != 0 {
			e := &entrant{contender: c, main: &main.cells[i], firstRow: &firstRow.cells[i]}
			defer e.close()
			e.main.err = l.enter(ctx, w, e)
			entrants = append(entrants, e)
		}
	}
	compareAnswers(entrants)
	l.race(ctx, w, entrants)
	if w.meter == streaming {
		return []line{main, firstRow}
	}
	return []line{main}
}

func (e *entrant) close() {
	for _, c := range e.clients {
		c.close()
	}
}

// enter connects the entrant's clients and records its answers, which also warms it up.
func (l *lab) enter(ctx context.Context, w workload, e *entrant) error {
	urls, err := e.locate(w.bulk)
	if err != nil {
		return err
	}
	if w.setUp != nil && e.role == riffle {
		if err := w.setUp(ctx, l); err != nil {
			return err
		}
	}
	clients, operations := 1, 1
	if w.meter == throughput {
		clients, operations = l.clients, checkedOperations
	}
	for range clients {
		c, err := newClient(ctx, e.role, urls, w.prepared)
		if err != nil {
			return err
		}
		e.clients = append(e.clients, c)
	}
	for _, c := range e.clients[1:] {
		if _, err := c.record(w.op, 1); err != nil {
			return err
		}
	}
	record := e.clients[0].record
	if w.writes && e.role != bareShards {
		record = e.clients[0].recordPayments
	}
	if e.answer, err = record(w.op, operations); err == nil && e.answer.rows == 0 && e.role != bareShards {
		return errors.New("it read or wrote no rows")
	}
	return err
}

// compareAnswers fails whoever differs from the one database. The bare shards give only parts of an answer.
func compareAnswers(entrants []*entrant) {
	reference := entrants[1]
	for _, e := range entrants {
		switch {
		case e.main.err != nil || e.role == bareShards:
		case reference.main.err != nil:
			e.main.err = errors.New("its answer cannot be checked, because the one database failed")
		default:
			e.main.err = e.answer.mustEqual(reference.answer)
		}
	}
}

func (a answer) mustEqual(want answer) error {
	if a != want {
		return fmt.Errorf("its %d rows differ from the one database's %d", a.rows, want.rows)
	}
	return nil
}

// race gives each entrant a turn in every round, so that a slow spell of the machine hits all alike.
func (l *lab) race(ctx context.Context, w workload, entrants []*entrant) {
	for round := range l.rounds {
		for i := range entrants {
			e := entrants[(i+round)%len(entrants)]
			if e.main.err != nil {
				continue
			}
			for index, c := range e.clients {
				c.seed(round, index)
			}
			turn := func() error { return e.timeOperations(w.op, l.duration/10) }
			if w.meter == throughput {
				turn = func() error { return e.countOperations(w.op, l.duration) }
			}
			if e.main.err = turn(); e.main.err != nil {
				e.firstRow.samples = nil
			}
		}
	}
	if first := entrants[0]; l.profile != "" && first.main.err == nil {
		first.main.err = l.profileProxy(ctx, w, first)
	}
}

func (e *entrant) countOperations(op operation, duration time.Duration) error {
	perSecond, err := hammer(e.clients, op, duration)
	e.main.samples = append(e.main.samples, perSecond)
	return err
}

// hammer repeats the operation on all clients for the duration, and returns the operations a second.
func hammer(clients []*client, op operation, duration time.Duration) (float64, error) {
	var group errgroup.Group
	var done atomic.Int64
	start := time.Now()
	for _, c := range clients {
		group.Go(func() error {
			for more := true; more; more = time.Since(start) < duration {
				if err := op(c); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(done.Load()) / time.Since(start).Seconds(), err
}

// timeOperations repeats a quick operation for a while, and keeps the median time.
func (e *entrant) timeOperations(op operation, atLeast time.Duration) error {
	c := e.clients[0]
	var whole, first []float64
	for end := time.Now().Add(atLeast); len(whole) == 0 || time.Now().Before(end); {
		c.firstRow = time.Time{}
		start := time.Now()
		if err := op(c); err != nil {
			return err
		}
		whole, first = append(whole, time.Since(start).Seconds()), append(first, c.firstRow.Sub(start).Seconds())
	}
	e.main.samples = append(e.main.samples, median(whole))
	e.firstRow.samples = append(e.firstRow.samples, median(first))
	return nil
}
