package frontend

import (
	"slices"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// maxNamed bounds a client's prepared statements, and its portals.
const maxNamed = 100_000

// statement is what Parse or PREPARE made.
type statement struct {
	text    *sqltext.Statement // nil if it is empty
	message string             // all the text that the client sent with it
	mode    sqltext.Mode
	// One of these is set, unless it is empty.
	prepared client.Prepared
	local    localCommand

	described db.Description // as the client first saw it
	typeNames []string       // of its parameters, once EXECUTE has needed them
}

func noSuchStatement(name string) error {
	if name == "" {
		return sqlerr.New("26000", "unnamed prepared statement does not exist")
	}
	return sqlerr.New("26000", "prepared statement %q does not exist", name)
}

func (c *conn) parse(body *wire.Reader) error {
	name, sql := body.Name(), body.Text()
	var params []db.TypeID
	for range body.Uint16() {
		params = append(params, db.TypeID(body.Int32()))
		if body.Bad {
			break
		}
	}
	if !body.Done() {
		return badMessage()
	}
	if len(name) == 0 {
		delete(c.statements, "")
	}
	text, err := c.scanParsed(sql)
	if err != nil {
		return err
	}
	st, err := c.prepare(text, params)
	if err != nil {
		return err
	}
	c.lastParsed = nil
	if len(name) == 0 && len(sql) <= keptBytes {
		c.lastParsed = st
	}
	if err := c.keep(string(name), st); err != nil {
		return err
	}
	c.net.Out = wire.AppendEmpty(c.net.Out, wire.ParseComplete)
	return nil
}

func (c *conn) scanParsed(sql []byte) (*sqltext.Statement, error) {
	mode := c.mode()
	if last := c.lastParsed; last != nil && last.text != nil && last.mode == mode && last.text.SQL == string(sql) {
		c.source.message = last.text.SQL
		return last.text, nil
	}
	message := string(sql)
	c.scanner.Reset(message)
	text, err := c.scanner.Next(mode)
	switch {
	case err != nil || text == nil:
		return nil, err
	case c.scanner.More():
		return nil, sqltext.NotOneStatement()
	}
	c.source.message = message
	if len(text.SQL) < len(message) {
		c.source.before = message[:max(0, strings.Index(message, text.SQL))]
	}
	return text.Clone(), nil
}

func (c *conn) prepare(text *sqltext.Statement, params []db.TypeID) (st *statement, err error) {
	st = &statement{text: text, message: c.source.message, mode: c.mode(), described: db.Description{Params: params}}
	if text == nil {
		return st, nil
	}
	c.source.sql = text.SQL
	if st.local, err = c.readLocal(text, st.mode, params); err != nil {
		return nil, err
	}
	if st.local != nil && c.session.Status() == client.Failed {
		return nil, failedTransaction()
	}
	switch local := st.local.(type) {
	case nil:
		if st.prepared, err = c.session.Prepare(text, params); err != nil {
			return nil, err
		}
		st.described = st.prepared.Description()
	case *explainExecute:
		st.described.Columns = local.columns
	case *declare:
		st.described.Params = local.query.described.Params
	}
	return st, nil
}

func (c *conn) keep(name string, st *statement) error {
	switch {
	case name != "" && c.statements[name] != nil:
		return sqlerr.New("42P05", "prepared statement %q already exists", name)
	case len(c.statements) >= maxNamed:
		return sqlerr.New(sqlerr.PastLimit, "the session has more than %d prepared statements", maxNamed).WithHint("close those that it no longer needs")
	case c.statements == nil:
		c.statements = map[string]*statement{}
	}
	c.statements[name] = st
	return nil
}

// columnsOf gives what a statement would return now.
func (c *conn) columnsOf(st *statement) []db.Column {
	switch local := st.local.(type) {
	case *executePrepared:
		if target := c.statements[local.name]; target != nil {
			return target.described.Columns
		}
	case *fetch:
		if cursor := c.portals.find(local.name); cursor != nil && !local.move {
			return cursor.statement.described.Columns
		}
	}
	return st.described.Columns
}

// checkColumns stops a result that the client would decode by an outdated description.
func (st *statement) checkColumns(columns []db.Column) error {
	same := slices.EqualFunc(columns, st.described.Columns, func(a, b db.Column) bool {
		return a.Type == b.Type || a.Type >= datum.FirstUserOID && b.Type >= datum.FirstUserOID
	})
	if same {
		return nil
	}
	return &sqlerr.Error{SQLState: sqlerr.Unsupported, Message: "cached plan must not change result type", Stale: true}
}

func (c *conn) describe(body *wire.Reader) error {
	what, name := body.Byte(), body.Name()
	switch {
	case !body.Done():
		return badMessage()
	case what == wire.Portal:
		return c.describePortal(name)
	case what != wire.Statement:
		return violation("invalid DESCRIBE message subtype %d", what)
	}
	st := c.statements[string(name)]
	if st == nil {
		return noSuchStatement(string(name))
	}
	if err := c.checkDescribable(st); err != nil {
		return err
	} else if err := c.describeShardFetch(st); err != nil {
		return err
	}
	out, start := wire.Begin(c.net.Out, wire.ParameterDescription)
	out = wire.AppendInt16(out, len(st.described.Params))
	for _, oid := range st.described.Params {
		out = wire.AppendInt32(out, int(oid))
	}
	c.net.Out = wire.End(out, start)
	c.sendColumns(c.columnsOf(st), db.Format{})
	return nil
}

func (c *conn) checkDescribable(st *statement) error {
	if c.session.Status() == client.Failed && c.columnsOf(st) != nil {
		return failedTransaction()
	}
	return nil
}

// endsFailure reports whether a failed transaction may take the statement.
func (st *statement) endsFailure() bool {
	return st.text != nil && st.local == nil && slices.Contains([]string{"commit", "end", "rollback", "abort", "prepare"}, st.text.Verb)
}

func (c *conn) closeNamed(body *wire.Reader) error {
	switch what, name := body.Byte(), body.Name(); {
	case !body.Done():
		return badMessage()
	case what == wire.Statement:
		delete(c.statements, string(name))
	case what != wire.Portal:
		return violation("invalid CLOSE message subtype %d", what)
	case c.portals.find(string(name)) != nil:
		if err := c.closePortal(c.portals.find(string(name))); err != nil {
			return err
		}
	}
	c.net.Out = wire.AppendEmpty(c.net.Out, wire.CloseComplete)
	return nil
}
