package router

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/pool"
	"riffle/sqlrewrite"
)

const (
	// inputSize is how much of a file is read at once, unless a row is larger. As much again waits to be sent.
	inputSize = 256 << 10
	batchRows = 4096
)

// loading is a file on its way into a sharded or reference table. Its run is that of an INSERT into the table.
//
// Rows are split, placed and sent a batch at a time. The shards load them in rounds: one statement each,
// all running at once. Between rounds their connections are free for Riffle's own questions.
type loading struct {
	*run
	*ast.Import
	target    *sqlrewrite.Target
	layout    db.Layout
	splitter  db.Splitter
	separator string
	// inFile are the watched columns that have a field, in the file's order; added, those that Riffle puts before them.
	inFile, added []int
	// whole says that a round should last as long as it can, since the end of a statement has a meaning for this table.
	whole bool

	input []byte
	// line counts the lines that have been read; heading, those before the first row.
	line, heading int64
	nextRoot      int

	// The batch is its rows and, for each of them, a field and an evaluated default for each watched column.
	rows     []inputRow
	fields   []db.Field
	defaults [][]byte
	digits   []byte

	result    *writeResult
	lanes     []lane // by shard
	strays    lane
	roundRows int
	// unsearched are the ids of a whole round, which are looked for when the file ends.
	unsearched *explicitIDs
}

type inputRow struct {
	db.Record
	data []byte
	line int64 // its last
	// stray says why it has no shard, if it has none.
	stray error
}

// load reads the client's file into the table.
func (l *loading) load(effects catalog.Effects, settings []string) (db.Outcome, error) {
	if err := l.checkRestores(l.reach.Tables); err != nil {
		return db.Outcome{}, err
	} else if err := l.begin(txn.WriteAtomic); err != nil {
		return db.Outcome{}, err
	}
	l.use.Effects(effects, settings)
	l.separator = l.splitter.Separator()
	l.lanes, l.nextRoot = make([]lane, len(l.shardMap.Shards)), rand.IntN(l.shardMap.Layout.SlotCount())
	l.fields = make([]db.Field, batchRows*len(l.layout.Watched))
	l.cleanups = append(l.cleanups, func() { l.budget.Release(2 * cap(l.input)) })
	if err := l.growInput(inputSize); err != nil {
		return db.Outcome{}, l.leaveShards(err)
	}
	file, err := l.hello.Files.Receive(l.splitter.Transfer())
	if err != nil {
		return db.Outcome{}, l.leaveShards(err)
	}
	defer func() { _ = file.Close() }() // a client that is lost shows in the next read
	if err = l.readFile(file); err == nil {
		err = l.finishLoad()
	}
	l.abortRound()
	if err = l.leaveShards(err); err != nil {
		return db.Outcome{}, err
	}
	if l.firstID != 0 {
		l.runner.lastInsertID = l.firstID
	}
	return l.result.outcome, nil
}

func (l *loading) growInput(size int) error {
	if err := l.budget.Reserve(2 * (size - cap(l.input))); err != nil {
		return err
	}
	l.input = append(make([]byte, 0, size), l.input...)
	return nil
}

func (l *loading) readFile(file io.Reader) error {
	for {
		n, err := io.ReadFull(file, l.input[len(l.input):cap(l.input)])
		atEnd := err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !atEnd {
			return err
		}
		rest, ended, err := l.loadInput(l.input[:len(l.input)+n], atEnd)
		if err != nil || atEnd {
			return err
		} else if ended {
			_, err = io.Copy(io.Discard, file) // the client may yet call the statement off
			return err
		}
		if l.input = append(l.input[:0], rest...); len(rest) < cap(l.input) {
			continue
		}
		if len(rest) >= sqltext.MaxBytes {
			err = sqlerr.New(sqlerr.PastLimit, "a row is larger than %d MiB", sqltext.MaxBytes>>20).WithHint("look for a quote that is not closed")
		} else {
			err = l.growInput(2 * len(rest))
		}
		if err != nil {
			return l.failAt(l.line+1, err)
		}
	}
}

// loadInput sends the whole rows of data, and returns what is left. ended says that a marker has ended the file.
func (l *loading) loadInput(data []byte, atEnd bool) (rest []byte, ended bool, err error) {
	for {
		select {
		case <-l.use.Cancelled():
			return nil, false, pool.Cancelled()
		default:
		}
		var splitErr error
		data, ended, splitErr = l.splitBatch(data, atEnd)
		full := len(l.rows) == batchRows
		if len(l.rows) > 0 {
			if err := l.loadBatch(!full && (atEnd || ended || splitErr != nil)); err != nil {
				return nil, false, err
			}
		}
		if splitErr != nil {
			return nil, false, l.failAt(l.line+1, splitErr)
		} else if !full {
			return data, ended, nil
		}
	}
}

func (l *loading) splitBatch(data []byte, atEnd bool) (rest []byte, ended bool, err error) {
	l.splitter.Forget()
	for l.rows = l.rows[:0]; len(l.rows) < batchRows; {
		record, err := l.splitter.Split(data, atEnd, l.fieldsOf(len(l.rows)))
		if err != nil || record.Kind == db.Incomplete || record.Kind == db.EndMarker {
			return data, record.Kind == db.EndMarker, err
		}
		if l.line += linesOf(record, l.line == 0); record.Kind == db.RowRecord {
			l.rows = append(l.rows, inputRow{Record: record, data: data[:record.Size], line: l.line})
		} else if record.Lines > 0 {
			l.heading = l.line
		}
		data = data[record.Size:]
	}
	return data, false, nil
}

func linesOf(record db.Record, first bool) int64 {
	if first {
		return int64(record.FirstLines)
	}
	return int64(record.Lines)
}

func (l *loading) fieldsOf(row int) []db.Field {
	width := len(l.layout.Watched)
	return l.fields[row*width : (row+1)*width]
}

// loadBatch places the rows and sends them. last says that no others follow.
func (l *loading) loadBatch(last bool) error {
	if err := l.evaluateDefaults(); err != nil {
		return err
	}
	if err := l.placeBatch(); err != nil {
		return err
	}
	placedAt := time.Now()
	if err := l.join(last); err != nil {
		return err
	}
	// Once a shard has rows of the load, a restart of the ids waits for it.
	if !l.hasSentRows() {
		if err := l.proxy.ids.Confirm(l.use.Cancelled(), l.target.Table, placedAt); err != nil {
			return err
		}
	}
	if !needsSearch(l.target, &l.fresh) {
		return l.sendBatch()
	}
	return l.sendSearchedBatch()
}

func (l *loading) hasSentRows() bool {
	return slices.ContainsFunc(l.lanes, func(lane lane) bool { return lane.used })
}

// join leases the shards: all at once, so that pools cannot deadlock, or for a file of one batch only those that it needs.
func (l *loading) join(onlyBatch bool) (err error) {
	if l.result != nil {
		return nil
	}
	if l.shards = l.allShards(); l.work.Copies != nil {
		copies := *l.work.Copies
		copies.Exclusive, copies.PinsClock = true, true
		if err = l.joinCopies(&copies); err == nil {
			err = l.watchLoad()
		}
	} else if onlyBatch && len(l.rows) > 0 {
		l.findOwners(l.target)
	} else if onlyBatch {
		l.shards = []int{l.txn.AnyShard()}
	}
	if err == nil {
		l.result, err = l.newResult()
	}
	return err
}

// finishLoad ends the last round. Even a file with no rows goes to a shard, which judges the statement and the header.
func (l *loading) finishLoad() error {
	if err := l.join(true); err != nil {
		return err
	}
	if !l.hasSentRows() {
		for _, shard := range l.shards {
			l.open(&l.lanes[shard])
		}
	}
	if _, err := l.endRound(); err != nil {
		return err
	}
	if l.unsearched != nil {
		if err := l.unsearched.claim(); err != nil {
			return err
		} else if err := l.unsearched.search(); err != nil {
			return l.explainRepeat(err)
		}
	}
	return l.result.finish()
}

// failAt returns an error that Riffle has found in a line, unless a shard finds one in an earlier line.
func (l *loading) failAt(line int64, err error) error {
	if earlier, shardErr := l.endRound(); shardErr != nil && (earlier < line || earlier == unknownLine && !l.whole) {
		return shardErr
	}
	return atLine(line, err)
}

const unknownLine = math.MaxInt64

func atLine(line int64, err error) error {
	located := *sqlerr.From(err)
	located.Message += fmt.Sprintf(", in line %d", line)
	return &located
}
