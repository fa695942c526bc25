package frontend

import (
	"bytes"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

func (c *conn) query(r wire.Reader) error {
	if c.has(proto.CLIENT_QUERY_ATTRIBUTES) {
		if err := c.skipAttributes(&r); err != nil {
			return err
		}
	}
	// C programs often count the NUL that ends their string.
	text := bytes.TrimSuffix(r.Rest, []byte{0})
	if len(bytes.TrimRight(text, "; \t\n\v\f\r")) == 0 {
		c.diagnostics.clear()
		return emptyQuery()
	}
	c.scanner.Reset(string(text))
	for more := true; more && !c.done; {
		st, err := c.scanner.Next(c.session.Settings().Mode)
		if err != nil {
			c.diagnostics.clear()
			return err
		}
		if st == nil {
			c.diagnostics.clear()
			c.writeOK(db.Outcome{}, 0)
			return nil
		}
		if more = c.scanner.More(); st.Params > 0 || more && !c.has(proto.CLIENT_MULTI_STATEMENTS) {
			return unexpected(st)
		}
		rows, err := c.run(st, client.Options{Last: true})
		if err == nil {
			err = c.writeReply(rows, false, more)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func emptyQuery() error { return wire.NewError(proto.ER_EMPTY_QUERY, "Query was empty") }

func unexpected(st *sqltext.Statement) error {
	e := sqlerr.New(sqlerr.Syntax, "You have an error in your SQL syntax")
	if st.Params > 0 {
		return e.Because("only a prepared statement may hold a ?")
	}
	return e.Because("the message holds several statements").WithHint("send them one by one, or turn multi-statements on")
}

func (c *conn) run(st *sqltext.Statement, options client.Options) (db.Rows, error) {
	if c.inSystemDatabase {
		if rows, err := c.inEmptyDatabase(st); rows != nil || err != nil {
			return rows, err
		}
	}
	if isLocal(st) {
		return c.runLocal(st, nil, options)
	}
	c.diagnostics.makeWayFor(st, c.server.Maria)
	return c.session.Run(st, options)
}
