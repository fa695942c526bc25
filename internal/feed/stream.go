package feed

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"riffle/internal/db"
)

const (
	// A window is a stretch of seq that is read at once. Its width adapts to the page, the filter and the rows' size.
	minWindow, usualWindow, maxWindow = 16, 2048, 1 << 16
	// windowBytes is where a window is cut short.
	windowBytes = 2 << 20

	// noLimit overrides a session's cap on the rows of a SELECT.
	noLimit = " LIMIT 9223372036854775807"
	// noChanges is base64 of an empty JSON array.
	noChanges = "W10="
)

// stream is a reader's progress through one shard's log.
type stream struct {
	// All that the reader wants has been returned up to place, and fetched up to reached.
	place, reached int64
	// start is the mark that the stream began with. end is the log's head at that time, where the stream ends.
	start, end mark
	width      int64
	// era is that of the newest table when the reader began with no position, or else 0.
	era int64

	changes []change
	next    int
	cells   [][]byte
	data    []byte
	charged int
}

type change struct{ seq, micros int64 }

func (s *stream) hasRow() bool { return s.next < len(s.changes) }

func (s *stream) take(columns int) db.Row {
	row := s.cells[s.next*columns:][:columns:columns]
	s.place = s.changes[s.next].seq
	if s.next++; !s.hasRow() {
		s.place = s.reached
	}
	return row
}

// proof is the earliest known mark that vouches for all up to place.
func (s *stream) proof() mark {
	if s.place <= s.start.seq {
		return s.start
	}
	return s.end
}

// appendPlaces writes a cursor's value. The eras come last, since the cursors of format 1 end before them.
func appendPlaces(dst []byte, streams []stream) []byte {
	for i := range streams {
		place, proof := streams[i].place, streams[i].proof()
		dst = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, place), proof.seq-place), proof.stamp)
	}
	for i := range streams {
		dst = binary.AppendVarint(dst, streams[i].era)
	}
	return dst
}

// readPlaces undoes appendPlaces. A number that is missing is 0.
func readPlaces(src []byte, streams []stream) {
	next := func() int64 {
		n, size := binary.Varint(src)
		src = src[size:]
		return n
	}
	for i := range streams {
		s := &streams[i]
		s.place = next()
		s.reached, s.start = s.place, mark{s.place + next(), next()}
	}
	for i := range streams {
		streams[i].era = next()
	}
}

func (s *stream) windowEnd() int64 { return min(s.end.seq, s.reached+s.width) }

// add keeps a row of Query.over.
func (s *stream) add(row db.Row) error {
	visible := len(row) - 2
	seq, seqErr := strconv.ParseInt(string(row[visible]), 10, 64)
	micros, microsErr := strconv.ParseInt(string(row[visible+1]), 10, 64)
	s.changes = append(s.changes, change{seq, micros})
	for _, cell := range row[:visible] {
		if len(cell) > 0 {
			s.data = append(s.data, cell...)
			cell = s.data[len(s.data)-len(cell):]
		}
		s.cells = append(s.cells, cell)
	}
	return cmp.Or(seqErr, microsErr)
}

// fill gives each stream a row, unless it has ended.
func (r *reader) fill() error {
	for r.left > 0 {
		var hungry []int
		for i := range r.streams {
			if s := &r.streams[i]; !s.hasRow() && s.reached < s.end.seq {
				if s.width == 0 {
					s.width = firstWidth(r.left, len(r.streams))
				}
				hungry = append(hungry, i)
			}
		}
		if hungry == nil {
			break
		}
		fetch := r.fetchRelayed
		if r.direct {
			fetch = r.fetchDirect
		}
		if err := fetch(hungry); err != nil {
			return err
		}
	}
	return nil
}

// firstWidth splits a shard's share of a page into equal windows, so that the last is not mostly thrown away.
func firstWidth(page int64, shards int) int64 {
	share := min(page, maxWindow)/int64(shards) + minWindow
	return share/((share+usualWindow-1)/usualWindow) + 1
}

// window is a query for the next changes of a stream, with the columns of Engine.InlineChanges and any more.
func (r *reader) window(s *stream, more string) string {
	return fmt.Sprintf("SELECT seq, %s AS micros, table_name, operation, row_data, changed_at%s FROM %s WHERE seq > %d AND seq <= %d",
		r.feed.engine.Micros("changed_at"), more, r.feed.objects.Log, s.reached, s.windowEnd())
}

// askBound shows whether a window was read whole: by the head before it is read, and by askAfter.
func (r *reader) askBound(conn db.Conn, column string) db.Rows {
	return conn.Start(&db.Query{SQL: "SELECT " + column + " FROM " + r.feed.objects.Bounds + " LIMIT 1"})
}

// askAfter asks what is trimmed, and whether the server still has the history that the stream began on.
func (r *reader) askAfter(conn db.Conn, s *stream) db.Rows {
	return r.askBound(conn, "trimmed, "+r.feed.stampAt(fmt.Sprint(s.end.seq))+" AS asked")
}

// fetchDirect runs the statement over a window of each shard's log, on the session's own connections.
func (r *reader) fetchDirect(shards []int) error {
	queries := make([]*db.Query, len(shards))
	for i, shard := range shards {
		var err error
		if queries[i], err = r.render(r.window(&r.streams[shard], "")); err != nil {
			return err
		}
	}
	return r.Client.OnShards(shards, func(conns []db.Conn) (err error) {
		replies := make([][3]db.Rows, len(conns))
		for i, conn := range conns {
			replies[i] = [3]db.Rows{r.askBound(conn, "head"), conn.Start(queries[i]), r.askAfter(conn, &r.streams[shards[i]])}
			conn.Flush()
		}
		for i, shard := range shards {
			var seen bounds
			s, headErr := &r.streams[shard], readNumbers(replies[i][0], &seen.head)
			end, loadErr := r.load(s, replies[i][1], s.windowEnd())
			if err = cmp.Or(err, headErr, loadErr, readNumbers(replies[i][2], &seen.trimmed, &seen.asked)); err == nil && seen.head >= end && seen.hold(s.end) {
				err = r.advance(shard, end, seen.trimmed)
			} else {
				s.changes, r.direct = s.changes[:0], false // the connection may be to a server that lags
			}
		}
		return err
	})
}

func (r *reader) render(changes string) (*db.Query, error) {
	q := &db.Query{Format: r.Format}
	if len(q.Format.Columns) > 0 {
		q.Format.Columns = append(slices.Clone(q.Format.Columns), false, false)
	}
	return q, r.query.over(changes).Render(q, r.Values)
}

// load puts a window's rows in a stream. It returns where the window ends: at end, or sooner if its rows are large.
func (r *reader) load(s *stream, rows db.Rows, end int64) (int64, error) {
	if columns, err := rows.Columns(); err == nil && r.columns == nil {
		r.columns = slices.Clone(columns[:len(columns)-2])
	}
	s.changes, s.cells, s.data, s.next = s.changes[:0], s.cells[:0], s.data[:0], 0
	_, err := db.Each(rows, func(row db.Row) error {
		if len(s.data) > windowBytes {
			end = s.changes[len(s.changes)-1].seq
			return nil
		}
		return s.add(row)
	})
	r.charge(s, cap(s.data))
	return end, err
}

// advance accepts the window that was just loaded, and chooses the width of the next.
func (r *reader) advance(shard int, end, trimmed int64) error {
	s := &r.streams[shard]
	if moved, err := r.checkTrimmed(shard, trimmed); moved || err != nil {
		s.changes = s.changes[:0]
		return err
	}
	if end < s.windowEnd() {
		s.width = end - s.reached
	} else if len(s.changes) < usualWindow/2 && len(s.data) < windowBytes/2 {
		s.width = min(2*s.width, maxWindow)
	}
	if s.reached = end; !s.hasRow() {
		s.place = end
	}
	return nil
}

func (r *reader) charge(s *stream, bytes int) {
	r.Meter.Charge(bytes)
	r.Meter.Release(s.charged)
	s.charged = bytes
}
