package merge

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// rankType is the type of the cells that stand in for ranked ones.
var rankType = &db.Type{Compare: bytes.Compare}

const rankBytes = 8

// ranker makes a batch of rows comparable. It gives each a key row, with one cell a key,
// in which a rank stands in for each cell that only a shard can compare.
// Key rows are comparable within their batch only. Rows of one stream may tie that really differ.
type ranker struct {
	order    Order
	keyOrder Order // how key rows compare
	rank     RankFunc

	cells  [][]byte // the key rows, end to end
	ranks  []byte   // what the stand-ins point into
	sorted []int32  // scratch
	asks   []ask    // by key
}

// ask is what a shard is asked about one key.
type ask struct {
	earlier  Order    // the keys before it that Riffle compares itself, in key rows
	rows     []int32  // those that need a rank, sorted by their cell's bytes
	distinct [][]byte // their cells
}

func newRanker(order Order, rank RankFunc) *ranker {
	r := &ranker{order: order, keyOrder: slices.Clone(order), rank: rank, asks: make([]ask, len(order))}
	var earlier Order
	for k := range r.keyOrder {
		key := &r.keyOrder[k]
		key.Column, r.asks[k].earlier = k, earlier
		if key.Type.Compare == nil {
			key.Type = rankType
		} else {
			earlier = append(earlier, *key)
		}
	}
	return r
}

// key returns the key row of the batch's row i.
func (r *ranker) key(i int) db.Row { return r.cells[i*len(r.order) : (i+1)*len(r.order)] }

// load ranks a batch in at most one round trip. Its rows must not be borrowed from a connection.
func (r *ranker) load(batch []head) error {
	r.cells = slices.Grow(r.cells[:0], len(batch)*len(r.order))
	r.ranks = r.ranks[:0]
	for _, h := range batch {
		for _, key := range r.order {
			r.cells = append(r.cells, h.row[key.Column])
		}
	}
	replies := make([]db.Rows, len(r.order))
	for k, key := range r.order {
		if key.Type.Compare == nil && r.choose(k, batch) {
			replies[k] = r.rank(key.Type.Rank(r.asks[k].distinct))
		}
	}
	for k, reply := range replies {
		if reply == nil {
			continue
		}
		if err := r.readRanks(k, reply); err != nil {
			_ = closeAll(replies[k+1:]) // the first error is the one that explains
			return err
		}
	}
	return nil
}

// choose finds the cells of key k that a shard must rank, settles the others, and reports whether there are any.
// The key matters only within a group of rows that the earlier keys may leave tied.
func (r *ranker) choose(k int, batch []head) bool {
	a := &r.asks[k]
	a.rows, a.distinct = a.rows[:0], a.distinct[:0]
	r.sorted = slices.Grow(r.sorted[:0], len(batch))
	for i := range batch {
		if r.key(i)[k] != nil {
			r.sorted = append(r.sorted, int32(i))
		}
	}
	byEarlier := func(i, j int32) int { return a.earlier.compare(r.key(int(i)), r.key(int(j))) }
	if len(a.earlier) > 0 {
		slices.SortFunc(r.sorted, byEarlier)
	}
	for rest := r.sorted; len(rest) > 0; {
		n := 1
		for n < len(rest) && byEarlier(rest[0], rest[n]) == 0 {
			n++
		}
		if !r.settle(k, rest[:n], batch) {
			a.rows = append(a.rows, rest[:n]...)
		}
		rest = rest[n:]
	}

	slices.SortFunc(a.rows, func(i, j int32) int { return bytes.Compare(r.key(int(i))[k], r.key(int(j))[k]) })
	for n, i := range a.rows {
		if cell := r.key(int(i))[k]; n == 0 || !bytes.Equal(cell, a.distinct[len(a.distinct)-1]) {
			a.distinct = append(a.distinct, cell)
		}
	}
	return len(a.rows) > 0
}

// settle makes a group tie on key k if it needs no ranks: its cells are the same, or one stream has ordered it already.
func (r *ranker) settle(k int, group []int32, batch []head) bool {
	first := int(group[0])
	sameCell, sameStream := true, true
	for _, i := range group[1:] {
		sameCell = sameCell && bytes.Equal(r.key(int(i))[k], r.key(first)[k])
		sameStream = sameStream && batch[i].stream == batch[first].stream
		if !sameCell && !sameStream {
			return false
		}
	}
	for _, i := range group {
		key := r.key(int(i))
		key[k] = []byte{}
		if !sameCell {
			clear(key[k+1:]) // later keys say nothing about rows that differ on this one
		}
	}
	return true
}

// readRanks puts the ranks of reply in place of key k's cells, and closes it.
func (r *ranker) readRanks(k int, reply db.Rows) error {
	rows, distinct := r.asks[k].rows, r.asks[k].distinct
	r.ranks = slices.Grow(r.ranks, len(distinct)*rankBytes)
	_, err := db.Each(reply, func(row db.Row) error {
		rank, err := parseNumber(row)
		if err != nil {
			return err
		}
		if len(distinct) == 0 {
			return sqlerr.New(sqlerr.Internal, "a shard returned more ranks than it was asked for")
		}
		r.ranks = binary.BigEndian.AppendUint64(r.ranks, uint64(rank))
		for ; len(rows) > 0 && bytes.Equal(r.key(int(rows[0]))[k], distinct[0]); rows = rows[1:] {
			r.key(int(rows[0]))[k] = r.ranks[len(r.ranks)-rankBytes:]
		}
		distinct = distinct[1:]
		return nil
	})
	if err == nil && len(distinct) > 0 {
		return sqlerr.New(sqlerr.Internal, "a shard returned fewer ranks than it was asked for")
	}
	return err
}

// forget drops the last batch, whose rows may then be freed.
func (r *ranker) forget() {
	clear(r.cells)
	for _, a := range r.asks {
		clear(a.distinct)
	}
}

// parseNumber reads a rank or a count.
func parseNumber(row db.Row) (int64, error) {
	if len(row) == 1 {
		if n, err := strconv.ParseInt(string(row[0]), 10, 64); err == nil && n >= 0 {
			return n, nil
		}
	}
	return 0, sqlerr.New(sqlerr.Internal, "a shard returned something else for a rank or a count than one decimal number")
}
