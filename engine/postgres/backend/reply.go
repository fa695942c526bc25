package backend

import (
	"io"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// reply is the answer to one request: one exchange or, for a portal, one for each batch.
type reply struct {
	conn      *Conn
	sql       string
	params    []db.TypeID // as this shard numbers them
	statement *statement
	alone     bool // no queued statement comes before it
	shared    bool // see db.Query
	unsynced  bool // see exchange

	outstanding int // exchanges that the connection has not read to their end
	awaited     int // exchanges that this reply has not
	spool       spool

	portal    handle
	batch     func() int
	suspended bool
	closing   bool

	copy copying

	heading  *heading
	started  bool
	complete bool
	row      db.Row
	rows     int64
	outcome  db.Outcome
	err      *sqlerr.Error
}

func (c *Conn) newReply(sql string) *reply {
	var r *reply
	if last := len(c.spare) - 1; last >= 0 {
		r, c.spare = c.spare[last], c.spare[:last]
	} else {
		r = &reply{row: db.Row{}}
	}
	r.conn, r.sql = c, sql
	c.open++
	return r
}

func (r *reply) release() {
	const mostSpare, mostParams = 8, 1024
	c := r.conn
	r.spool.free()
	clear(r.row[:cap(r.row)])
	*r = reply{row: r.row[:0], params: r.params[:0]}
	c.open--
	if len(c.spare) < mostSpare && cap(r.params) <= mostParams && !c.Broken() {
		c.spare = append(c.spare, r)
	}
}

// pull returns the reply's next message, after setting aside those of earlier replies.
func (r *reply) pull() ([]byte, error) {
	if len(r.spool.data) > 0 {
		return r.spool.take(), nil
	}
	for {
		owner, message, err := r.conn.step()
		if err != nil || owner == r {
			return message, err
		}
		if owner != nil {
			owner.setAside(message)
		}
	}
}

func (r *reply) setAside(message []byte) {
	if message[0] != wire.DataRow {
		r.spool.data = append(r.spool.data, message...)
	} else if r.err == nil {
		if err := r.spool.add(message, r.conn.meter); err != nil {
			r.err = sqlerr.From(err)
		}
	}
}

// advance handles one message, and returns it if it is a row.
func (r *reply) advance() (row []byte) {
	message, err := r.pull()
	if err != nil {
		r.awaited = 0
		if r.err == nil {
			r.err = sqlerr.From(err)
		}
		return nil
	}
	switch message[0] {
	case wire.DataRow:
		return message
	case wire.CopyData:
		if r.copy.expected == wire.CopyOutResponse {
			return message
		}
		r.err = r.conn.malformed(message)
	case wire.CopyInResponse, wire.CopyOutResponse:
		r.startCopy(message)
	case wire.BindComplete:
		r.started = r.heading != nil
	case wire.RowDescription, wire.NoData:
		r.describe(message)
	case wire.ParameterDescription:
		body := wire.Body(message)
		r.params = r.params[:0]
		for range body.Uint16() {
			r.params = append(r.params, db.TypeID(body.Int32()))
		}
	case wire.CommandComplete:
		r.outcome = wire.ParseOutcome(message)
		if r.suspended {
			r.outcome.Affected = r.rows // the tag counts the last batch only
		}
		r.conn.session.ran(r.outcome.Verb)
		if r.started, r.complete = true, true; r.unsynced {
			r.awaited--
		}
	case wire.EmptyQueryResponse:
		r.started, r.complete = true, true
	case wire.PortalSuspended:
		r.suspended = true
	case wire.ErrorResponse:
		r.failWith(message)
	case wire.ReadyForQuery:
		r.awaited--
		r.fetchMore()
	}
	return nil
}

func (r *reply) describe(message []byte) {
	r.heading, r.started = r.conn.headingFor(message), true
	if r.statement != nil {
		r.statement.remember(r.heading)
	}
}

func (r *reply) failWith(message []byte) {
	const noSuchStatement = "26000"
	e := wire.ParseError(message)
	if st := r.statement; st != nil && (!st.ready || e.Stale || e.SQLState == noSuchStatement) {
		r.conn.forget(st)
	}
	if wire.Field(message, wire.FieldPosition) != "" {
		e.Statement = r.sql
	}
	if r.err == nil {
		r.err = e
	}
}

// fetchMore keeps a suspended portal one batch ahead, unless memory is so short that batches are single rows.
func (r *reply) fetchMore() {
	if r.batch == nil || r.complete || r.closing || r.err != nil {
		return
	}
	rows := max(r.batch(), 1)
	for r.awaited < min(rows, 2) {
		r.conn.fetch(r, rows)
	}
	r.conn.Flush()
}

// finish reads the rest of a failed reply, so that the connection knows the state of its transaction.
func (r *reply) finish() error {
	for r.awaited > 0 && r.err.Raw != nil {
		r.advance()
	}
	return r.err
}

func (r *reply) Columns() ([]db.Column, error) {
	for !r.started && r.err == nil && r.awaited > 0 {
		r.advance()
	}
	switch {
	case r.err != nil && !r.started:
		return nil, r.finish()
	case r.heading == nil:
		return nil, nil
	}
	return r.heading.columns, nil
}

func (r *reply) Next() (db.Row, error) {
	for r.err == nil {
		if r.awaited == 0 {
			return nil, io.EOF
		}
		message := r.advance()
		if message == nil || r.err != nil {
			continue
		}
		if message[0] == wire.CopyData {
			if row := r.copiedRow(message); row != nil {
				return row, nil
			}
			continue
		}
		var ok bool
		if r.row, ok = wire.ParseRow(r.row[:0], message); !ok || r.heading == nil || len(r.row) != len(r.heading.columns) {
			r.err = r.conn.malformed(message)
			break
		}
		for _, nested := range r.heading.nested {
			r.conn.renumber(r.row[nested.column], nested.oid, toClient)
		}
		r.rows++
		r.conn.usage.Rows++
		return r.row, nil
	}
	return nil, r.finish()
}

func (r *reply) Outcome() db.Outcome { return r.outcome }

func (r *reply) Close() error {
	c := r.conn
	r.closing = true
	if r.awaited > 0 {
		r.drain()
	}
	if r.portal != 0 {
		c.discard(wire.Portal, r.portal)
	}
	r.release()
	return nil
}
