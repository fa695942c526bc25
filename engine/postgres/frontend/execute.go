package frontend

import (
	"slices"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func (c *conn) bind(body *wire.Reader) error {
	p := c.spare
	c.spare = nil
	if p == nil {
		p = &portal{}
	}
	// The message is copied, since looking ahead for Sync may move the input.
	p.bound = append(p.bound[:0], body.Rest...)
	r := wire.Reader{Rest: p.bound}
	name, statementName := r.Name(), r.Name()
	formats := wire.Reader{Rest: r.Bytes(2 * r.Uint16())}
	formatCount, count := len(formats.Rest)/2, r.Uint16()
	if r.Bad {
		return badMessage()
	}
	p.name, p.statement = string(name), c.statements[string(statementName)]
	if p.statement == nil {
		return noSuchStatement(string(statementName))
	}
	params := p.statement.described.Params
	if formatCount > 1 && formatCount != count {
		return violation("bind message has %d parameter formats but %d parameters", formatCount, count)
	}
	if count != len(params) {
		return violation("bind message supplies %d parameters, but prepared statement %q requires %d", count, statementName, len(params))
	}
	highest := p.readArguments(&r, formats)
	formatCount = r.Uint16()
	highest = max(highest, p.readResultFormats(&r, formatCount))
	if err := c.describeShardFetch(p.statement); err != nil {
		return err
	}
	columns := c.columnsOf(p.statement)
	switch each := p.format.Columns; {
	case !r.Done():
		return badMessage()
	case highest > 1:
		return unsupportedFormat(highest)
	case formatCount > 1 && columns != nil && formatCount != len(columns):
		return violation("bind message has %d result formats but query has %d columns", formatCount, len(columns))
	case formatCount > 0 && (columns == nil || !slices.Contains(each, !each[0])): // one format says it all
		p.format = db.Format{Binary: each[0] && columns != nil, Columns: each[:0]}
	}
	if c.session.Status() == client.Failed && !p.statement.endsFailure() {
		return failedTransaction()
	}
	if err := c.addPortal(p); err != nil {
		return err
	}
	c.net.Out = wire.AppendEmpty(c.net.Out, wire.BindComplete)
	return nil
}

func unsupportedFormat(code int) error {
	return sqlerr.New("22023", "unsupported format code: %d", code)
}

// readArguments returns the highest of their format codes. A single code holds for all.
func (p *portal) readArguments(r *wire.Reader, formats wire.Reader) (highest int) {
	code := 0
	for _, oid := range p.statement.described.Params {
		if len(formats.Rest) > 0 {
			code = formats.Uint16()
			highest = max(highest, code)
		}
		p.args = append(p.args, db.Value{Data: r.Cell(), Type: oid, Binary: code == 1})
	}
	return highest
}

// readResultFormats returns the highest code.
func (p *portal) readResultFormats(r *wire.Reader, count int) (highest int) {
	for i := 0; i < count && !r.Bad; i++ {
		code := r.Uint16()
		highest = max(highest, code)
		p.format.Columns = append(p.format.Columns, code == 1)
	}
	return highest
}

func (c *conn) describePortal(name []byte) error {
	p := c.portals.find(string(name))
	if p == nil {
		return c.describeShardPortal(string(name))
	}
	// An Execute that follows at once lets the reply itself say what its columns are.
	if !p.started && p.statement.prepared != nil && !isCopy(p.statement) {
		if body, found := c.takeExecuteOf(p.name); found {
			return c.execute(&body, true)
		}
	}
	if err := c.checkDescribable(p.statement); err != nil {
		return err
	}
	format := p.format
	if p.binary {
		format = db.Format{}
	}
	c.sendColumns(c.columnsOf(p.statement), format)
	return nil
}

// takeExecuteOf consumes the next message, if that has arrived and executes this portal.
func (c *conn) takeExecuteOf(name string) (body wire.Reader, found bool) {
	next := c.net.Buffered()
	if len(next) <= wire.HeaderSize || next[0] != wire.Execute {
		return body, false
	}
	size := wire.Size(next)
	if size <= wire.HeaderSize || size > len(next) {
		return body, false
	}
	body = wire.Body(next[:size])
	if ahead := body; string(ahead.Name()) != name {
		return body, false
	}
	c.net.Discard(size)
	return body, true
}

// execute answers an Execute and, with describe, the Describe before it.
func (c *conn) execute(body *wire.Reader, describe bool) error {
	name, limit := body.Name(), body.Int32()
	if !body.Done() {
		return badMessage()
	}
	p := c.portals.find(string(name))
	if p == nil {
		return c.executeShardPortal(string(name), limit)
	}
	st := p.statement
	if st.text == nil {
		c.net.Out = wire.AppendEmpty(c.net.Out, wire.EmptyQueryResponse)
		return nil
	}
	c.source.message, c.source.sql = st.message, st.text.SQL
	if c.columnsOf(st) == nil {
		limit = 0
	}
	c.running = p
	defer func() { c.running = nil }()
	if !p.started {
		options := client.Options{Format: p.format, Paused: limit > 0, Last: limit <= 0 && !isCopy(st) && c.syncIsNext()}
		if err := c.start(p, options); err != nil {
			return err
		}
	} else if err := c.checkResumable(p); err != nil {
		return err
	} else if p.binary {
		return c.relayPart(c.asText(p, limit), limit)
	}
	if describe {
		columns, err := p.rows.Columns()
		if err != nil {
			return p.abort(err)
		}
		c.sendColumns(columns, p.format)
	}
	return c.relay(p, int64(limit))
}

// syncIsNext looks past an Execute. A client sends something after each, or it would get no reply.
func (c *conn) syncIsNext() bool {
	next, err := c.net.Peek(wire.HeaderSize)
	if err != nil {
		return false // the next read reports it
	}
	if rest := c.net.Buffered(); next[0] == wire.Flush && len(rest) > wire.HeaderSize {
		next = rest[wire.HeaderSize:]
	}
	return next[0] == wire.Sync
}
