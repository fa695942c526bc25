package backend

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// role says who reads a reply.
type role uint8

const (
	handedOut role = iota
	queued         // only its error matters
	abandoned
)

// reply implements db.Rows.
type reply struct {
	conn        *Conn
	role        role
	binary      bool
	spelled     bool       // its binary rows are to be read as text
	steady      *statement // set if it could have been sent as text
	silent      bool       // its warnings are not the client's
	strict      bool       // its warnings may fail it
	overread    bool       // rows were taken that no one asked for
	partlyRead  bool       // see db.Query
	followed    bool       // see db.Query
	requestSize int
	sql         string
	killsBefore uint32 // those that had ended when it was asked for
	overtaken   bool   // a KILL QUERY was sent before the end of its rows came

	ahead    tracker // how far it has been taken off the socket
	last     bool    // no request was sent behind it
	warnings uint16  // as its last ending counts them
	// stored has the packets that were taken off the socket before they were asked for, each after its kind.
	stored  [][]byte
	charged int

	started bool // the current result's heading has been read
	ended   bool // and its rows
	heading *heading
	row     db.Row
	text    []byte // the spelled cells of row
	outcome db.Outcome
	err     error
}

func (r *reply) isQueued() bool { return r.role == queued }

func (c *Conn) newReply(role role) *reply {
	if n := len(c.spare) - 1; n >= 0 {
		r := c.spare[n]
		c.spare = c.spare[:n]
		*r = reply{conn: c, role: role, row: r.row, text: r.text}
		return r
	}
	return &reply{conn: c, role: role}
}

func (c *Conn) recycle(r *reply) {
	const maxSpare = 8
	clear(r.row)
	r.sql = ""
	if len(c.spare) < maxSpare {
		c.spare = append(c.spare, r)
	}
}

// inherit fails r, the oldest pending reply, if a statement that was queued before it failed.
func (r *reply) inherit() {
	if r.conn.queuedError != nil {
		r.err = r.conn.takeQueuedError()
	}
}

// dropFollowers comes after an error that the caller has yet to see. The shared queries behind r
// might wait for the same lock, with the client's cancel spent.
func (r *reply) dropFollowers() {
	if r.followed {
		r.conn.Close()
	}
}

// store moves a packet from the socket into memory.
func (r *reply) store() error {
	const chunkSize, overhead = 32 << 10, 10
	packet, kind, err := r.conn.receive(r)
	if err != nil {
		return err
	}
	if r.last = false; kind == errorPacket {
		r.dropFollowers()
	}
	n := len(r.stored) - 1
	if need := len(packet) + overhead; n < 0 || cap(r.stored[n])-len(r.stored[n]) < need {
		size := max(need, min(chunkSize, 1024+r.charged))
		if meter := r.conn.meter; meter != nil {
			if err := meter.Reserve(size); err != nil {
				return err
			}
			r.charged += size
		}
		r.stored, n = append(r.stored, make([]byte, 0, size)), n+1
	}
	r.stored[n] = wire.AppendString(append(r.stored[n], byte(kind)), packet)
	return nil
}

// next returns the next packet, from memory or from the socket.
func (r *reply) next() (packet []byte, kind packetKind, err error) {
	c := r.conn
	if len(r.stored) > 0 {
		chunk := wire.Reader{Rest: r.stored[0]}
		kind, packet = packetKind(chunk.Uint(1)), chunk.Counted()
		r.stored[0] = chunk.Rest
		if len(chunk.Rest) == 0 {
			r.stored[0], r.stored = nil, r.stored[1:]
		}
	} else {
		if r.ahead.phase == atStart {
			c.settle(r)
			r.inherit()
			if r.err != nil {
				return nil, 0, r.err
			}
		}
		packet, kind, err = c.receive(r)
	}
	if kind == errorPacket {
		err = c.shardError(packet)
	}
	r.err = err
	return packet, kind, err
}

// Columns implements db.Rows.
func (r *reply) Columns() ([]db.Column, error) {
	if r.err == nil && (!r.started || r.ended && r.outcome.More) {
		r.err = r.start()
	}
	if r.err != nil || r.heading == nil {
		return nil, r.err
	}
	return r.heading.columns, nil
}

// start reads the heading of a result.
func (r *reply) start() error {
	c := r.conn
	r.started, r.ended, r.heading, r.outcome = true, false, nil, db.Outcome{}
	packet, kind, err := r.next()
	if err != nil {
		return err
	}
	if kind == endPacket {
		r.finish(parseEnding(packet))
		return r.err
	}
	c.scratch = append(c.scratch[:0], r.format())
	for {
		if packet, kind, err = r.next(); err != nil {
			return err
		}
		if kind != columnPacket {
			break
		}
		c.scratch = wire.AppendString(c.scratch, packet)
	}
	if parseEnding(packet).isOutput() {
		c.scratch[0] = asOutput
	}
	if r.heading, err = c.headingOf(c.scratch); err != nil {
		return err
	}
	if r.steady != nil && !r.heading.speller.Portable {
		r.steady.plain = true
		return sqlerr.ColumnsChanged() // the server has prepared it again, with columns that cannot be spelled
	}
	r.row = slices.Grow(r.row[:0], len(r.heading.columns))[:len(r.heading.columns)]
	return nil
}

// Next implements db.Rows.
func (r *reply) Next() (db.Row, error) {
	if !r.started && r.err == nil {
		r.err = r.start()
	}
	if r.err != nil {
		return nil, r.err
	}
	if r.heading == nil || r.ended {
		r.ended = true
		return nil, io.EOF
	}
	packet, kind, err := r.next()
	switch {
	case err != nil:
		return nil, err
	case kind == endPacket && r.mayBeCutShort():
		r.err = wire.NewError(proto.ER_QUERY_INTERRUPTED, "Query execution was interrupted")
		return nil, r.err
	case kind == endPacket:
		r.ended = true
		r.finish(parseEnding(packet))
		return nil, cmp.Or(r.err, io.EOF)
	case r.binary:
		if err = wire.SplitBinary(r.row, packet, r.heading.widths); err == nil && r.spelled {
			r.text = r.heading.speller.Spell(r.row, r.text)
		}
	default:
		err = wire.SplitText(r.row, packet)
	}
	if err != nil {
		r.err = r.conn.fail(err)
		return nil, r.err
	}
	r.outcome.Affected++
	r.conn.usage.Rows++
	return r.row, nil
}

func (r *reply) finish(e ending) {
	r.outcome.More = e.more() || r.heading != nil && r.heading.columns[0].Output
	if r.heading == nil {
		r.outcome.Affected, r.outcome.InsertID = int64(e.affected), e.insertID
		if len(e.info) > 0 {
			r.outcome.Info = string(e.info)
		}
	}
	if e.warnings > 0 && !r.outcome.More {
		r.err = r.relayWarnings(int(e.warnings))
	}
}

// relayWarnings tells the listener of a statement's warnings, unless they fail it.
func (r *reply) relayWarnings(count int) error {
	c := r.conn
	if r.silent || c.listener == nil && !r.strict {
		return nil
	}
	warnings := c.readWarnings(count, r.last)
	if r.strict {
		if err := r.judge(warnings); err != nil {
			return cmp.Or(c.down(), err)
		}
	}
	for i := 0; c.listener != nil && i < len(warnings); i++ {
		c.listener.Notice(warnings[i])
	}
	return nil
}

// readWarnings gives a statement's warnings, each with its level as Raw, and then one without for those that are lost.
// They can be read only while no other statement has followed.
func (c *Conn) readWarnings(count int, readable bool) (warnings []*sqlerr.Error) {
	if !readable {
		notice := sqlerr.New("01000", "shard %s gave %d warnings, which its next statement cleared", c.target.Shard, count)
		notice.Untold = count - 1
		return append(warnings, notice)
	}
	rows, _ := c.table("SHOW WARNINGS") // the statement stands, even if its warnings are lost
	for _, row := range rows {
		code, _ := strconv.Atoi(row[1])
		warnings = append(warnings, &sqlerr.Error{SQLState: "01000", Code: uint16(code), Message: row[2], Raw: []byte(row[0])})
	}
	if count > len(rows) { // it keeps only max_error_count
		warnings = append(warnings, &sqlerr.Error{Untold: count - len(rows)})
	}
	return warnings
}

// Outcome implements db.Rows.
func (r *reply) Outcome() db.Outcome { return r.outcome }

// Close implements db.Rows.
func (r *reply) Close() error {
	c := r.conn
	verdict := r.judgeUnfinished()
	c.open--
	if r.charged > 0 && c.meter != nil {
		c.meter.Release(r.charged)
	}
	r.role, r.stored, r.charged = abandoned, nil, 0
	if r.ahead.phase == finished || c.failure != nil {
		c.recycle(r)
	}
	err := c.clearAbandoned()
	// A page ends before its shards' rows do, and their warnings come last.
	if r.warnings > 0 && err == nil && r.isAmidRows() && !r.strict {
		err = r.relayWarnings(int(r.warnings))
	}
	return cmp.Or(err, verdict)
}

func (r *reply) isAmidRows() bool { return r.err == nil && r.heading != nil && !r.ended }
