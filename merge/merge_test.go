package merge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

type mergeFunc func([]db.Rows, Order, RankFunc, *Budget) db.Rows

// compareFolded is a collation under which different bytes can be equal.
func compareFolded(a, b []byte) int { return bytes.Compare(bytes.ToLower(a), bytes.ToLower(b)) }

func randomCell(r *rand.Rand, maxLength int) []byte {
	if r.IntN(8) == 0 {
		return nil
	}
	cell := make([]byte, r.IntN(maxLength+1))
	for i := range cell {
		cell[i] = "aAbBcC"[r.IntN(6)]
	}
	return cell
}

// sortRows is the oracle: a stable sort that shares no code with the merge.
func sortRows(rows []db.Row, order Order) {
	slices.SortStableFunc(rows, func(a, b db.Row) int {
		for _, key := range order {
			x, y := a[key.Column], b[key.Column]
			c := compareFolded(x, y)
			if key.Descending {
				c = -c
			}
			if (x == nil) != (y == nil) {
				c = map[bool]int{true: -1, false: 1}[(x == nil) == key.NullsFirst]
			}
			if c != 0 {
				return c
			}
		}
		return 0
	})
}

func TestMergeEqualsOneSort(t *testing.T) {
	foldedType := &db.Type{Compare: compareFolded}
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			var order Order
			for _, column := range r.Perm(3)[:r.IntN(4)] {
				keyType := []*db.Type{foldedType, rankedType}[r.IntN(2)]
				order = append(order, Key{column, keyType, r.IntN(2) == 0, r.IntN(2) == 0})
			}
			lengths := []int{r.IntN(7), r.IntN(7), r.IntN(7)}
			parts := make([][]db.Row, r.IntN(7))
			var want []db.Row
			for i := range parts {
				for n := range r.IntN(1 << r.IntN(11)) {
					label := fmt.Append(nil, i, n)
					if r.IntN(200) == 0 {
						label = append(label, make([]byte, r.IntN(80_000))...)
					}
					parts[i] = append(parts[i], db.Row{randomCell(r, lengths[0]), randomCell(r, lengths[1]), randomCell(r, lengths[2]), label})
				}
				sortRows(parts[i], order)
				want = append(want, parts[i]...)
			}
			sortRows(want, order)

			open, pauses := 0, r.IntN(2) == 0
			streams, rows := openStreams(4, parts, &open)
			ranks := &rankShard{compare: compareFolded, shares: streams}
			merge := map[bool]mergeFunc{true: New, false: NewBorrowing}[pauses]
			n := 0
			outcome, err := db.Each(merge(rows, order, ranks.start, testBudget(t, Level(r.IntN(3)))), func(row db.Row) error {
				if n >= len(want) || !reflect.DeepEqual(row, want[n]) {
					return fmt.Errorf("row %d is %.20q", n, row)
				}
				for i := 0; pauses && i < len(streams); i++ {
					streams[i].overwrite()
				}
				n++
				return nil
			})
			if err != nil || n != len(want) || outcome.Affected != int64(n) || open+ranks.open != 0 {
				t.Fatalf("%v; %d of %d rows, %+v, %d replies left open", err, n, len(want), outcome, open+ranks.open)
			}
		})
	}
}

// The break is tried at every place, since those between two rounds of ranking are checked apart.
func TestDisorderFails(t *testing.T) {
	for _, merge := range []mergeFunc{New, NewBorrowing} {
		for _, keyType := range []*db.Type{numberType, rankedType} {
			for at := 1; at < 80; at++ {
				parts, open := interleaved(200, 2), 0
				parts[1][at][0] = number(0)
				_, rows := openStreams(2, parts, &open)
				ranks := &rankShard{compare: numberType.Compare}
				_, err := drain(merge(rows, Order{{Type: keyType}}, ranks.start, testBudget(t, High)))
				if !sqlerr.Is(err, sqlerr.Internal) || open != 0 {
					t.Fatalf("row %d out of order: got %v, with %d streams left open", at, err, open)
				}
			}
		}
	}
}

func TestBadReplies(t *testing.T) {
	isStale := func(err error) bool { return err != nil && sqlerr.From(err).Stale }
	isShards := func(err error) bool { return errors.Is(err, errShard) }
	has := func(state string) func(error) bool { return func(err error) bool { return sqlerr.Is(err, state) } }
	for name, c := range map[string]struct {
		key          Key
		stream, rank func(*stream)
		ok           func(error) bool
	}{
		"more columns":   {Key{Type: numberType}, func(s *stream) { s.columns = make([]db.Column, 3) }, nil, isStale},
		"another type":   {Key{Type: numberType}, func(s *stream) { s.columns[1].Type = 7 }, nil, isStale},
		"another name":   {Key{Type: numberType}, func(s *stream) { s.columns[1].Name = "b" }, nil, isStale},
		"key type":       {Key{Type: &db.Type{Wire: 7, Compare: bytes.Compare}}, nil, nil, isStale},
		"key missing":    {Key{Column: 2, Type: numberType}, nil, nil, isStale},
		"no order":       {Key{Type: &db.Type{}}, nil, nil, has(sqlerr.Unsupported)},
		"stream fails":   {Key{Type: numberType}, func(s *stream) { s.end = errShard }, nil, isShards},
		"ranked fails":   {Key{Type: rankedType}, func(s *stream) { s.end = errShard }, nil, isShards},
		"ranking fails":  {Key{Type: rankedType}, nil, func(s *stream) { s.end = errShard }, isShards},
		"too few ranks":  {Key{Type: rankedType}, nil, func(s *stream) { s.left = s.left[1:] }, has(sqlerr.Internal)},
		"too many ranks": {Key{Type: rankedType}, nil, func(s *stream) { s.left = append(s.left, s.left[0]) }, has(sqlerr.Internal)},
		"NULL rank":      {Key{Type: rankedType}, nil, func(s *stream) { s.left[0][0] = nil }, has(sqlerr.Internal)},
	} {
		open := 0
		streams, rows := openStreams(2, interleaved(30, 3), &open)
		if c.stream != nil {
			c.stream(streams[1])
		}
		ranks := &rankShard{compare: numberType.Compare, spoil: c.rank}
		_, err := drain(New(rows, Order{c.key, c.key}, ranks.start, testBudget(t, Low)))
		if !c.ok(err) || open+ranks.open != 0 {
			t.Errorf("%s: got %v, with %d replies left open", name, err, open+ranks.open)
		}
	}
}

func TestRankingCost(t *testing.T) {
	byRank := Order{{Type: rankedType}}
	all := interleaved(40_000, 1)[0]
	for name, c := range map[string]struct {
		parts         [][]db.Row
		order         Order
		level         Level
		take          int
		rounds, cells int // at most
	}{
		"a page":                  {interleaved(4000, 4), byRank, Low, 21, 1, 512},
		"a page of one stream":    {[][]db.Row{all[:1000], all[1000:2000]}, byRank, Full, 21, 1, 64},
		"a page by two keys":      {interleaved(4000, 4), Order{byRank[0], byRank[0]}, High, 21, 1, 256},
		"an earlier key decides":  {interleaved(4000, 4), Order{{Type: numberType}, byRank[0]}, Low, 4000, 0, 0},
		"equal bytes":             {interleaved(4000, 4), Order{{Column: 1, Type: rankedType}, {Type: numberType}}, Low, 4000, 0, 0},
		"an export":               {interleaved(40_000, 4), byRank, Low, 40_000, 25, 42_000},
		"an export, by stretches": {[][]db.Row{all[:20_000], all[20_000:30_000], all[30_000:]}, byRank, Low, 40_000, 70, 36_000},
	} {
		open := 0
		_, rows := openStreams(2, c.parts, &open)
		ranks := &rankShard{compare: numberType.Compare}
		merged := New(rows, c.order, ranks.start, testBudget(t, c.level))
		for i := range c.take {
			if row, err := merged.Next(); err != nil || !bytes.Equal(row[0], number(int32(i))) {
				t.Fatalf("%s: row %d is %q, %v", name, i, row, err)
			}
		}
		if err := merged.Close(); err != nil || ranks.rounds > c.rounds || ranks.cells > c.cells {
			t.Errorf("%s: %v; ranked %d cells in %d rounds", name, err, ranks.cells, ranks.rounds)
		}
	}
}

// mergeAgain returns a function that merges the same rows on each call.
func mergeAgain(t testing.TB, merge mergeFunc, n, k int) func() {
	parts, open := interleaved(n, k), 0
	streams, rows := openStreams(2, parts, &open)
	order, budget := Order{{Type: numberType}}, testBudget(t, Low)
	return func() {
		for i, s := range streams {
			s.left = parts[i]
		}
		if _, err := db.Each(merge(rows, order, nil, budget), nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMergeDoesNotAllocate(t *testing.T) {
	for _, merge := range []mergeFunc{New, NewBorrowing} {
		// The race detector makes pools drop values at random, so the best run counts.
		again, least := mergeAgain(t, merge, 1000, 4), 1e9
		for range 20 {
			least = min(least, testing.AllocsPerRun(1, again))
		}
		if least != 0 {
			t.Errorf("a merge of 1000 rows allocates %v times", least)
		}
	}
}

func BenchmarkMerge(b *testing.B) {
	for name, merge := range map[string]mergeFunc{"copying": New, "borrowing": NewBorrowing} {
		for _, k := range []int{4, 16} {
			b.Run(fmt.Sprintf("%s/%d streams", name, k), func(b *testing.B) {
				const n = 1000
				again := mergeAgain(b, merge, n, k)
				b.ReportAllocs()
				for b.Loop() {
					again()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/row")
			})
		}
	}
}

func TestChain(t *testing.T) {
	parts := [][]db.Row{numbers(1, 2), nil, numbers(3), numbers(4)}
	open, opened := 0, 0
	chain := func(last func(*stream) error) db.Rows {
		opened = 0
		return Chain(len(parts), func(i int) (db.Rows, error) {
			if opened++; open != 0 {
				t.Errorf("stream %d is opened while another is", i)
			}
			s := newStream(1, parts[i], &open)
			if i == len(parts)-1 {
				if err := last(s); err != nil {
					return nil, errors.Join(err, s.Close())
				}
			}
			return s, nil
		})
	}
	fine := func(*stream) error { return nil }
	if got, err := drain(chain(fine)); err != nil || !reflect.DeepEqual(got, numbers(1, 2, 3, 4)) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := db.Each(chain(fine), func(db.Row) error { return errShard }); !errors.Is(err, errShard) || opened != 1 {
		t.Errorf("stopping at the first row gave %v and opened %d streams", err, opened)
	}
	if _, err := drain(chain(func(*stream) error { return errShard })); !errors.Is(err, errShard) {
		t.Errorf("a stream that cannot be opened gave %v", err)
	}
	_, err := drain(chain(func(s *stream) error { s.columns[0].Type = 7; return nil }))
	if err == nil || !sqlerr.From(err).Stale {
		t.Errorf("a stream with other columns gave %v", err)
	}
	if _, err := Chain(0, nil).Next(); err != io.EOF || open != 0 {
		t.Errorf("an empty chain gave %v; %d streams are left open", err, open)
	}
}
