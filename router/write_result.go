package router

import (
	"io"
	"regexp"
	"slices"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/merge"
)

// writeResult is the replies of a write's requests, as one.
//
// The requests go one at a time, by ascending shard. Two statements then take their locks in the same order,
// and do not deadlock where they would not on one database.
type writeResult struct {
	run     *run
	columns []db.Column
	outcome db.Outcome
	// affected has each shard's count.
	affected []int64
	// sums has the sum of the checksums of each shard's rows, if there is a witness.
	sums     []uint64
	buffer   *merge.Buffer
	returned []returnedRow
}

// A returnedRow is a row of the buffer, with the place in the input of the row that returned it.
type returnedRow struct{ at, place int }

// newResult leases the connections of the run's shards.
func (r *run) newResult() (*writeResult, error) {
	_, err := r.use.Conns(nil, r.shards)
	return &writeResult{run: r, affected: make([]int64, len(r.shardMap.Shards)), buffer: r.newBuffer()}, err
}

// isEcho reports whether a shard only repeats what the first one does.
func (w *writeResult) isEcho(shard int) bool { return shard > 0 && w.run.work.Copies != nil }

// take runs a request and keeps its rows. places are those of the rows that it writes, if they have an order.
func (w *writeResult) take(shard int, q *db.Query, places []int) (db.Outcome, error) {
	conn, err := w.run.use.Conn(shard)
	if err != nil {
		return db.Outcome{}, err
	}
	rows := w.start(shard, conn, q)
	if w.isEcho(shard) {
		return db.Each(rows, nil)
	}
	// MariaDB sends no columns under LIMIT 0. Each gives the same error.
	if columns, _ := rows.Columns(); len(columns) > 0 {
		w.columns = columns
	}
	place := 0
	outcome, err := db.Each(rows, func(row db.Row) error {
		if len(places) > 0 {
			place, places = places[0], places[1:]
		}
		w.returned = append(w.returned, returnedRow{w.buffer.Len(), place})
		return w.buffer.Add(row)
	})
	if err == nil {
		err = w.run.askInsertID()
	} else if w.run.witness != nil {
		err = explainBlindWrite(err)
	}
	return outcome, err
}

// count adds a request's outcome to the whole.
func (w *writeResult) count(shard int, outcome db.Outcome) {
	if w.affected[shard] += outcome.Affected; w.isEcho(shard) {
		return
	}
	w.outcome.Verb, w.outcome.Affected = outcome.Verb, w.outcome.Affected+outcome.Affected
	if w.outcome.Info = sumInfo(w.outcome.Info, outcome.Info); outcome.InsertID != 0 {
		w.outcome.InsertID = outcome.InsertID
	}
}

var infoNumber = regexp.MustCompile(`\d+`)

// sumInfo adds up the numbers of two summaries in the same words.
func sumInfo(sum, more string) string {
	if sum == "" {
		return more
	}
	numbers := infoNumber.FindAllString(more, -1)
	return infoNumber.ReplaceAllStringFunc(sum, func(text string) string {
		if len(numbers) == 0 {
			return text
		}
		a, _ := strconv.ParseInt(text, 10, 64)
		b, _ := strconv.ParseInt(numbers[0], 10, 64)
		numbers = numbers[1:]
		return strconv.FormatInt(a+b, 10)
	})
}

// finish makes the write's last checks, and puts its rows in order.
func (w *writeResult) finish() error {
	r := w.run
	for _, shard := range r.shards {
		switch {
		case w.isEcho(shard) && w.affected[shard] != w.affected[0]:
			return sqlerr.New(sqlerr.SchemaChanged, "shard %s would change %d rows of the reference table %s, and the first shard %d",
				r.shardMap.Shards[shard].Name, w.affected[shard], r.work.Copies.Table.Name, w.affected[0]).
				Because("another write to it was under way, or its copies differ").WithHint("run the statement again")
		case w.sums != nil && w.sums[shard] != w.sums[0]:
			return r.refuseUnlike(r.work.Copies.Table, shard)
		case w.affected[shard] == 0 && !r.work.SideEffects:
			r.use.Unchanged(shard)
		case w.affected[shard] > 0:
			if err := w.check(shard); err != nil {
				return err
			}
		}
	}
	for _, compare := range r.comparisons {
		if err := compare(); err != nil {
			return err
		}
	}
	slices.SortStableFunc(w.returned, func(a, b returnedRow) int { return a.place - b.place })
	return nil
}

func (w *writeResult) check(shard int) error {
	for _, check := range w.run.work.Checks {
		conn, err := w.run.use.ReadConn(shard)
		if err != nil {
			return err
		}
		if found, err := db.Strings(conn, check.SQL); err != nil {
			return err
		} else if len(found) > 0 {
			return check.Refusal
		}
	}
	return nil
}

func (w *writeResult) Columns() ([]db.Column, error) { return w.columns, nil }
func (w *writeResult) Outcome() db.Outcome           { return w.outcome }
func (w *writeResult) Close() error                  { return nil }

func (w *writeResult) Next() (db.Row, error) {
	if len(w.returned) == 0 {
		return nil, io.EOF
	}
	row := w.buffer.Row(w.returned[0].at)
	w.returned = w.returned[1:]
	return row, nil
}
