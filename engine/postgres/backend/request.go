package backend

import (
	"net"
	"strconv"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// A handle names a statement or portal on the server. 0 is the unnamed one.
type handle uint64

func (c *Conn) newHandle() handle {
	c.serial++
	return handle(c.serial)
}

func appendHandle(dst []byte, h handle) []byte {
	if h != 0 {
		dst = strconv.AppendUint(append(dst, "riffle_"...), uint64(h), 10)
	}
	return append(dst, 0)
}

// appendAbout appends a Describe or Close of a statement or portal.
func appendAbout(dst []byte, kind, what byte, h handle) []byte {
	dst, start := wire.Begin(dst, kind)
	return wire.End(appendHandle(append(dst, what), h), start)
}

func appendParse(dst []byte, statement handle, sql string, params []db.TypeID) []byte {
	dst, start := wire.Begin(dst, wire.Parse)
	dst = wire.AppendInt16(wire.AppendString(appendHandle(dst, statement), sql), len(params))
	for _, oid := range params {
		dst = wire.AppendInt32(dst, int(oid))
	}
	return wire.End(dst, start)
}

func appendExecute(dst []byte, portal handle, limit int) []byte {
	dst, start := wire.Begin(dst, wire.Execute)
	return wire.End(wire.AppendInt32(appendHandle(dst, portal), limit), start)
}

// appendBind binds q's arguments, whose types on this shard are params.
func (c *Conn) appendBind(dst []byte, portal, statement handle, q *db.Query, params []db.TypeID) []byte {
	dst, start := wire.Begin(dst, wire.Bind)
	dst = wire.AppendInt16(appendHandle(appendHandle(dst, portal), statement), len(q.Args))
	for i := range q.Args {
		dst = wire.AppendFormat(dst, q.Args[i].Binary)
	}
	dst = wire.AppendInt16(dst, len(q.Args))
	for i := range q.Args {
		arg := &q.Args[i]
		dst = wire.AppendCell(dst, arg.Data)
		if arg.Binary && c.mayHoldOIDs(params[i]) {
			c.renumber(dst[len(dst)-len(arg.Data):], params[i], toShard)
		}
	}
	if len(q.Format.Columns) == 0 {
		return wire.End(wire.AppendFormat(wire.AppendInt16(dst, 1), q.Format.Binary), start)
	}
	dst = wire.AppendInt16(dst, len(q.Format.Columns))
	for _, isBinary := range q.Format.Columns {
		dst = wire.AppendFormat(dst, isBinary)
	}
	return wire.End(dst, start)
}

// beginExchange starts an exchange unless one is in draft.
func (c *Conn) beginExchange() {
	if c.drafting {
		return
	}
	c.draft, c.drafting = exchange{}, true
	if c.awaitsSync() {
		return // the exchange before it may fail, and has checked the guard
	}
	// Nothing before these can fail, so the server never skips them.
	out := append(c.net.Out, c.garbage...)
	c.garbage = c.garbage[:0]
	if c.session.unconfirmed > 0 {
		out = appendAbout(out, wire.Describe, wire.Statement, c.session.guard)
		c.draft.prefix, c.draft.guarded = 1, true
	}
	c.write(out)
}

func (c *Conn) awaitsSync() bool { return c.head < len(c.sent) && c.sent[len(c.sent)-1].unsynced }

// write takes out, which is the output buffer with more of the draft appended.
func (c *Conn) write(out []byte) {
	added := len(out) - len(c.net.Out)
	c.net.Out, c.draft.size, c.backlog = out, c.draft.size+added, c.backlog+added
}

// submit ends the draft, whose last message is in out.
func (c *Conn) submit(out []byte, owner *reply) {
	c.write(out)
	c.draft.owner, c.drafting = owner, false
	if owner != nil {
		owner.outstanding++
		owner.awaited++
	}
	c.sent = append(c.sent, c.draft)
}

func (c *Conn) discard(what byte, h handle) { c.garbage = appendAbout(c.garbage, wire.Close, what, h) }

// Queue buffers a statement. If it fails, the next request fails without running.
func (c *Conn) Queue(sql string) {
	if c.Broken() {
		return
	}
	c.settle(sql)
	c.queue(sql)
}

func (c *Conn) queue(sql string) {
	c.beginExchange()
	out := c.appendBind(appendParse(c.net.Out, 0, sql, nil), 0, 0, &db.Query{}, nil)
	c.write(appendExecute(out, 0, 0))
	c.draft.prefix++
}

// admit returns the reply to a request, which has failed already if the request cannot be sent.
func (c *Conn) admit(sql string, params int) *reply {
	r := c.newReply(sql)
	switch {
	case c.Broken():
		r.err = c.fail(net.ErrClosed)
	case strings.IndexByte(sql, 0) >= 0:
		r.err = sqlerr.New("22021", "the statement holds a NUL byte")
	case params > sqltext.MaxParams:
		r.err = sqlerr.New(sqlerr.PastLimit, "the statement needs more than %d parameters", sqltext.MaxParams).WithHint("send it in parts")
	}
	return r
}

// Start buffers q and returns its reply.
func (c *Conn) Start(q *db.Query) db.Rows {
	r := c.admit(q.SQL, len(q.Args))
	if r.err != nil {
		if c.awaitsSync() {
			c.unshare() // or the earlier replies would never come
		}
		return r
	}
	r.shared = q.Shared
	if q.Exports {
		r.copy.expected = wire.CopyOutResponse
	}
	for i := range q.Args {
		r.params = append(r.params, c.shardType(q.Args[i].Type))
	}
	c.settle(q.SQL)
	c.beginExchange()
	r.alone = c.draft.prefix == 0 || c.draft.prefix == 1 && c.draft.guarded
	if len(q.Args) == 0 && !q.Keep && q.Batch == nil && !q.Format.Binary && len(q.Format.Columns) == 0 {
		out := wire.AppendTexts(c.net.Out, wire.Query, q.SQL)
		if c.draft.simple = c.draft.prefix > 0; c.draft.simple {
			out = wire.AppendEmpty(out, wire.Sync)
		}
		c.submit(out, r)
		return r
	}

	out, name := c.net.Out, handle(0)
	if q.Keep {
		r.statement = c.keep(q, r.params)
	}
	if r.statement != nil {
		name = r.statement.name
	}
	if r.statement != nil && r.statement.ready {
		r.heading = c.headingOf(r.statement, q.Format)
	} else {
		out = appendParse(out, name, q.SQL, r.params)
	}
	limit := 0
	if q.Batch != nil {
		r.portal, r.batch, limit = c.newHandle(), q.Batch, max(q.Batch(), 1)
	}
	out = c.appendBind(out, r.portal, name, q, r.params)
	if r.heading == nil {
		out = appendAbout(out, wire.Describe, wire.Portal, r.portal)
	}
	if out = appendExecute(out, r.portal, limit); q.Followed {
		c.draft.unsynced, r.unsynced = true, true
	} else {
		out = wire.AppendEmpty(out, wire.Sync)
	}
	c.submit(out, r)
	return r
}

// fetch asks for another batch of a portal.
func (c *Conn) fetch(r *reply, rows int) {
	c.beginExchange()
	c.submit(wire.AppendEmpty(appendExecute(c.net.Out, r.portal, rows), wire.Sync), r)
}

// Describe prepares sql without running it.
func (c *Conn) Describe(sql string, params []db.TypeID) (db.Description, error) {
	r := c.admit(sql, len(params))
	defer r.release()
	if r.err != nil {
		return db.Description{}, r.err
	}
	for _, oid := range params {
		r.params = append(r.params, c.shardType(oid))
	}
	c.settle(sql)
	c.beginExchange()
	out := appendAbout(appendParse(c.net.Out, 0, sql, r.params), wire.Describe, wire.Statement, 0)
	c.submit(wire.AppendEmpty(out, wire.Sync), r)
	for r.awaited > 0 {
		r.advance()
	}
	if r.err != nil {
		return db.Description{}, r.err
	}
	description := db.Description{Params: make([]db.TypeID, len(r.params))}
	for i, oid := range r.params {
		description.Params[i] = c.clientType(oid)
	}
	if r.heading != nil {
		description.Columns = r.heading.columns
	}
	return description, nil
}
