// Package idgen generates the values of serial, identity and AUTO_INCREMENT columns.
//
// Each column has a ledger on a shard, from which Riffles reserve segments that never overlap: runs of numbers
// or, for Snowflake ids, stretches of time under one worker number. So no id repeats, whatever any clock does.
// Ids that carry a slot have a ledger on each shard, for its slots; dense ones have one, on the first shard.
//
// A ledger also has a floor, which explicit values raise. A Riffle uses a segment only within cluster.Lease
// of reading the floor, and whoever raises it waits that long if another Riffle may hold a segment.
// That spares inserts a duplicate's error. Where no shard would see the duplicate, time proves nothing,
// so an explicit dense id also waits until no other Riffle's hold in the ledger covers it.
// A hold is dropped only when the shards have none of the connections over which its ids could arrive.
//
// Where the engine has sequences, the one on a ledger's shard is kept at the end of the last segment,
// and a segment begins above it, so that a value drawn there directly is never one of Riffle's.
package idgen

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/shardmap"
)

// Engine is the SQL that a Generator needs.
type Engine interface {
	QuoteTable(catalog.Name) string
	QuoteColumn(string) string
	// LastSequenceValue is the number before the next one that the server itself would generate, or "".
	LastSequenceValue(conn db.Conn, table catalog.Name, column *catalog.Column) (string, error)
	// AdvanceSequence raises a column's sequence, if it has one, to the last value up to a bound that whole steps
	// lead to, after it has been shifted. It returns the value that lay one step before its next.
	AdvanceSequence(conn db.Conn, column *catalog.Column, to, shift int64) (before string, err error)
	// AwaitWriters returns once the transactions that have written to a table have ended.
	AwaitWriters(conn db.Conn, table catalog.Name) error
	// Connections has a row for each of the server's connections: its db.Conn.Backend, and a mark that tells it
	// from another that had the same number, or "" if that is not known. It may leave out those that are not sought.
	Connections(conn db.Conn, sought []uint64) ([][]string, error)
	// KeepOpen has the server keep a connection however long it is idle.
	KeepOpen(conn db.Conn) error
	// IsMissingObject reports an unknown table or column.
	IsMissingObject(error) bool
}

// Generator is safe for concurrent use.
type Generator struct {
	cluster *cluster.Cluster
	engine  Engine
	shards  *shardmap.Map
	name    string // tells this Riffle from others in a ledger
	clock   func() time.Time

	mu       sync.RWMutex
	counters map[counterKey]*counter

	flights   flights
	enrolment enrolment

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// denseShard stands in a counterKey for ids with no slot.
const denseShard = -1

type counterKey struct {
	table  catalog.Name
	column string
	shard  int
}

// New returns a Generator, which starts to look at what the tables hold.
func New(c *cluster.Cluster, engine Engine) *Generator {
	g := &Generator{cluster: c, engine: engine, shards: c.Map(), name: rand.Text(), clock: time.Now, counters: map[counterKey]*counter{}}
	g.flights.under = map[*Flight]struct{}{}
	g.enrolment.conns, g.enrolment.terms = make([]map[db.Conn]bool, len(g.shards.Shards)), make([]string, len(g.shards.Shards))
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.workers.Go(func() { bug.Persist(g.ctx.Done(), g.surveyAhead) })
	g.workers.Go(func() { bug.Persist(g.ctx.Done(), g.keepHolds) })
	for shard := range g.shards.Shards {
		g.workers.Go(func() { bug.Persist(g.ctx.Done(), func() { g.stayPresent(shard) }) })
	}
	return g
}

// Close ends the background work. No other call may be running.
func (g *Generator) Close() {
	g.stop()
	g.workers.Wait()
}

// Next appends n new, rising values for a column, all in one slot; a slot of -1 asks for small dense numbers.
// They are consecutive, in the steps of its sequence, unless the layout's seq field is not last, or a Snowflake seq has fewer than n values.
func (g *Generator) Next(cancelled <-chan struct{}, table *catalog.Table, column *catalog.Column, slot, n int, dst []int64) (ids []int64, consecutive bool, err error) {
	if n <= 0 {
		return dst, true, nil
	}
	shard := denseShard
	if slot >= 0 {
		shard = g.shards.ShardOf(slot)
	}
	c := g.counter(table, column, shard)
	if ids, err = c.unless(cancelled).next(table, column, slot, int64(n), dst, nil); err != nil {
		return dst, false, err
	}
	return ids, ids[len(ids)-1]-ids[len(dst)] == int64(n-1)*c.scheme.step(column), nil
}

// Saw is called before explicit values are written to a column, or its sequence is set.
// When it returns, no Riffle will generate them. It asks no shard about values that it knows to be clear.
func (g *Generator) Saw(cancelled <-chan struct{}, table *catalog.Table, column *catalog.Column, slotted bool, explicit []int64) error {
	var highest map[*counter]int64
	for _, id := range explicit {
		shard := denseShard
		if slotted {
			shard = g.shards.ShardOf(g.shards.Layout.Slot(id))
		}
		c := g.counter(table, column, shard)
		if tick := c.scheme.tickOf(id, column); tick > highest[c] && !c.unless(cancelled).isClear(tick) {
			if highest == nil {
				highest = map[*counter]int64{}
			}
			highest[c] = tick
		}
	}
	if highest == nil {
		return nil
	}
	var group errgroup.Group // one wait serves all the shards
	for c, tick := range highest {
		group.Go(bug.Guard(func() error { return c.unless(cancelled).void(tick, column) }))
	}
	return group.Wait()
}

func (g *Generator) counter(table *catalog.Table, column *catalog.Column, shard int) *counter {
	key := counterKey{cmp.Or(table.Parent, table.Name), column.Name, shard}
	g.mu.RLock()
	c := g.counters[key]
	g.mu.RUnlock()
	if c != nil {
		return c
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.counters[key] == nil {
		g.counters[key] = newCounter(g, key)
	}
	return g.counters[key]
}
