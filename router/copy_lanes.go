package router

import (
	"cmp"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// roundRows ends a round, and so bounds what is remembered of lines. A longer round keeps
// the numbers of its last keptLines on each shard: more than the sockets can hold unread.
const (
	roundRows = 1 << 18
	keptLines = 1 << 20
)

// A lane is one shard's part of a round.
type lane struct {
	// filling says that it has a part in this round; used, that it had one in any.
	filling, used bool
	out           []byte
	conn          db.Conn
	loader        db.Loader
	err           error

	// lines has the client's number for each line that the shard was sent, but for the first forgotten ones.
	lines     []int64
	forgotten int64
	// named is the client's line that the shard's latest message was about.
	named int64
}

// open starts a lane's file for this round.
func (l *loading) open(to *lane) {
	out, lines := l.splitter.AppendPreamble(to.out[:0])
	*to = lane{filling: true, used: true, out: out, lines: to.lines[:0]}
	for line := range int64(lines) {
		to.lines = append(to.lines, line+1)
	}
}

// sendBatch deals the batch's rows to their lanes, and writes those.
func (l *loading) sendBatch() error {
	var firstStray *inputRow
	for i := range l.rows {
		switch row := &l.rows[i]; {
		case row.stray != nil:
			firstStray = cmp.Or(firstStray, row)
			l.deal(&l.strays, i)
		case l.target.IsSplit():
			l.deal(&l.lanes[l.shardMap.ShardOf(l.fresh.Slots[i])], i)
		default:
			for shard := range l.lanes {
				l.deal(&l.lanes[shard], i)
			}
		}
	}
	healthy := true
	for shard := range l.lanes {
		healthy = l.flush(&l.lanes[shard], shard) && healthy
	}
	if l.roundRows += len(l.rows); healthy && firstStray == nil && (l.whole || l.roundRows < roundRows) {
		return nil
	}
	if _, err := l.endRound(); err != nil || firstStray == nil {
		return err
	}
	return l.tryStrays(firstStray)
}

func (l *loading) deal(to *lane, row int) {
	if !to.filling {
		l.open(to)
	}
	to.out = l.appendRow(to.out, row)
	if len(to.lines) >= 2*keptLines {
		to.lines, to.forgotten = append(to.lines[:0], to.lines[keptLines:]...), to.forgotten+keptLines
	}
	for range linesOf(l.rows[row].Record, len(to.lines) == 0) {
		to.lines = append(to.lines, l.rows[row].line)
	}
}

// flush writes what a lane holds, and reports whether its statement may still succeed.
func (l *loading) flush(to *lane, shard int) bool {
	if !to.filling {
		return true
	}
	if to.loader == nil && to.err == nil {
		if to.conn, to.err = l.use.Conn(shard); to.err == nil {
			to.loader, to.err = to.conn.Load(l.splitter.SQL(), func(line int64) int64 { return l.clientLine(to, line) })
		}
	}
	if to.err == nil {
		to.err = l.proxy.ids.Board(l.use.Cancelled(), &l.flight, shard, to.conn)
	}
	out := to.out
	to.out = out[:0]
	return to.err == nil && to.loader.Write(out)
}

// clientLine turns a number in a shard's message into the one that one database would give, or 0 if that is not known.
func (l *loading) clientLine(from *lane, line int64) int64 {
	at := line - 1 - from.forgotten
	if at < 0 || at >= int64(len(from.lines)) {
		return 0
	}
	if from.named = from.lines[at]; l.NumbersRows {
		return from.named - l.heading
	}
	return from.named
}

// wait ends a lane's part in the round.
func (to *lane) wait() (outcome db.Outcome, err error) {
	if to.named, err = unknownLine, to.err; to.loader != nil {
		outcome, err = to.loader.Wait()
		err = cmp.Or(to.err, err)
	}
	to.filling, to.loader, to.err = false, nil, nil
	return outcome, err
}

// endRound lets the shards finish. Of their errors it returns that of the earliest line.
func (l *loading) endRound() (line int64, err error) {
	for shard := range l.lanes {
		l.flush(&l.lanes[shard], shard)
		l.lanes[shard].finish()
	}
	line, l.roundRows = unknownLine, 0
	for shard := range l.lanes {
		to := &l.lanes[shard]
		if !to.filling {
			continue
		}
		if outcome, laneErr := to.wait(); laneErr == nil {
			l.result.count(shard, outcome)
		} else if err == nil || to.named < line {
			line, err = to.named, laneErr
		}
	}
	return line, err
}

func (to *lane) finish() {
	if to.loader != nil {
		to.loader.Finish()
	}
}

func (l *loading) abortRound() {
	for i := range l.lanes {
		if loader := l.lanes[i].loader; loader != nil {
			loader.Abort()
		}
	}
}

// tryStrays gives one shard the rows that Riffle could not place. One database would reject or skip
// most such rows, and so does the shard. If it takes any, the refusal undoes that.
// Without Skips the batch was cut short at the row, so the statement must fail in any case.
func (l *loading) tryStrays(first *inputRow) error {
	l.flush(&l.strays, l.shards[0])
	l.strays.finish()
	outcome, err := l.strays.wait()
	// A shard that lacks the row's parent has the wrong complaint.
	const notNull = "23502"
	if err == nil && (outcome.Affected > 0 || !l.Skips) || err != nil && strings.HasPrefix(sqlerr.From(err).SQLState, "23") && !sqlerr.Is(err, notNull) {
		return atLine(first.line, first.stray)
	}
	return err
}
