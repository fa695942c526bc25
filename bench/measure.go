package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// patience is the most work that another contender's clients may have under way
	// at once. It bounds a turn; hanging up would not, as the server would work on.
	patience = 2 * time.Second

	// maxShardConnections bounds the contenders whose every client connects to every shard.
	maxShardConnections = 1024
)

// entrant is a contender in one race.
type entrant struct {
	*trial
	clients        []*client
	main, firstRow *cell
}

// measure returns a workload's lines for the report. A contender that fails is
// out of this race, and the others go on.
func (l *lab) measure(ctx context.Context, w workload, clients int) []line {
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
		main.unit, main.clients = rate, clients
	} else {
		clients = 1
	}
	if l.trials[w.name] == nil {
		l.trials[w.name] = l.check(ctx, w)
	}
	var entrants []*entrant
	for i, t := range l.trials[w.name] {
		if t == nil {
			continue
		}
		e := &entrant{trial: t, main: &main.cells[i], firstRow: &firstRow.cells[i]}
		if e.main.err = t.err; t.err != nil {
			continue
		}
		allowed := t.allowedClients(w, clients, l.shardCount)
		if allowed < clients {
			e.main.fewerClients = max(1, allowed)
		}
		if allowed == 0 { // the check has timed it well enough
			e.main.samples = []float64{1 / t.pace.Seconds()}
			continue
		}
		var release func() bool
		if e.clients, release, e.main.err = t.muster(ctx, w, allowed); e.main.err == nil {
			defer release()
			entrants = append(entrants, e)
		}
	}
	l.race(ctx, w, entrants)
	if w.meter == streaming {
		return []line{main, firstRow}
	}
	return []line{main}
}

// allowedClients is 0 for a contender that is too slow to take turns.
func (t *trial) allowedClients(w workload, asked, shards int) int {
	if t.role == riffle || w.meter != throughput {
		return asked
	}
	if t.role&(federation|bareShards) != 0 {
		asked = min(asked, maxShardConnections/shards)
	}
	return min(asked, int(patience/t.pace))
}

// race gives each entrant a turn in every round, so that a slow spell of the machine hits all alike.
func (l *lab) race(ctx context.Context, w workload, entrants []*entrant) {
	for round := range l.rounds {
		for i := range entrants {
			e := entrants[(i+round)%len(entrants)]
			if e.main.err != nil {
				continue
			}
			if e.main.err = l.takeTurn(e, w, round); e.main.err != nil {
				e.firstRow.samples = nil
				e.dismiss()
			}
		}
	}
	for _, e := range entrants {
		if l.profile != "" && e.role == riffle && e.main.err == nil {
			e.main.err = l.profileProxy(ctx, w, e)
		}
	}
}

func (l *lab) takeTurn(e *entrant, w workload, round int) error {
	for index, c := range e.clients {
		c.seed(round, index)
	}
	if w.meter != throughput {
		return l.account(&e.main.spent, func() (int, error) { return e.timeOperations(w.op, l.duration/10) })
	}
	if round == 0 { // lets each client prepare its statement, and the pools fill
		if _, err := hammer(e.clients, w.op, l.duration/10); err != nil {
			return err
		}
	}
	return l.account(&e.main.spent, func() (int, error) { return e.countOperations(w.op, l.duration) })
}

func (e *entrant) countOperations(op operation, duration time.Duration) (int, error) {
	start := time.Now()
	done, err := hammer(e.clients, op, duration)
	e.main.samples = append(e.main.samples, float64(done)/time.Since(start).Seconds())
	return done, err
}

// hammer repeats the operation on all clients for the duration, and returns how often it ran.
func hammer(clients []*client, op operation, duration time.Duration) (int, error) {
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
	return int(done.Load()), err
}

// timeOperations repeats a quick operation for a while, and keeps the median time.
func (e *entrant) timeOperations(op operation, atLeast time.Duration) (int, error) {
	c := e.clients[0]
	var whole, first []float64
	for end := time.Now().Add(atLeast); len(whole) == 0 || time.Now().Before(end); {
		c.firstRow = time.Time{}
		start := time.Now()
		if err := op(c); err != nil {
			return 0, err
		}
		whole, first = append(whole, time.Since(start).Seconds()), append(first, c.firstRow.Sub(start).Seconds())
	}
	e.main.samples = append(e.main.samples, median(whole))
	e.firstRow.samples = append(e.firstRow.samples, median(first))
	return len(whole), nil
}
