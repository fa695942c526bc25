package frontend

import (
	"strings"
	"unicode/utf8"

	"riffle/engine/postgres/grammar"
	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// query runs the statements of a simple Query.
func (c *conn) query(body *wire.Reader) error {
	text := string(body.Text())
	if !body.Done() {
		return badMessage()
	}
	delete(c.statements, "")
	if unnamed := c.portals.find(""); unnamed != nil {
		if err := c.closePortal(unnamed); err != nil {
			return err
		}
	}
	c.scanner.Reset(text)
	sentUnder := c.session.Settings()
	for offset, more, first := 0, true, true; more && c.gone == nil; first = false {
		st, err := c.scanner.Next(c.mode())
		if err != nil {
			return err
		}
		if st == nil {
			c.net.Out = wire.AppendEmpty(c.net.Out, wire.EmptyQueryResponse)
			return nil
		}
		if offset == 0 && st.Verb == "create" && strings.Contains(st.SQL, "pg_temp") {
			if guarded := readGuardedInsert(text, c.mode()); guarded != nil {
				return guarded.run(c)
			}
		}
		if len(st.SQL) < len(text) {
			offset += strings.Index(text[offset:], st.SQL)
		}
		c.source, more = source{message: text, before: text[:offset], sql: st.SQL}, c.scanner.More()
		c.source.among = more || !first
		if more && first {
			if err := c.checkSyntax(text); err != nil {
				return err
			}
		}
		if now := c.session.Settings(); now != sentUnder {
			if err := checkReadsAlike(st.SQL, sentUnder, now); err != nil {
				return err
			}
		}
		offset += len(st.SQL)
		if err := c.runSimple(st, client.Options{Last: !more}); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) runSimple(text *sqltext.Statement, options client.Options) (err error) {
	st := statement{text: text}
	if st.local, err = c.readLocal(text, c.mode(), nil); err != nil {
		return err
	}
	if fetch, ok := st.local.(*fetch); ok {
		if cursor := c.portals.find(fetch.name); cursor != nil {
			options.Format.Binary = cursor.binary
		}
	}
	p := portal{statement: &st}
	if err := c.start(&p, options); err != nil {
		return err
	}
	columns, err := p.rows.Columns()
	if err != nil {
		return p.abort(err)
	}
	if columns != nil {
		c.sendColumns(columns, options.Format)
	}
	return c.relay(&p, 0)
}

// checkSyntax finds a syntax error, or broken UTF-8, anywhere in a message of several statements. The server runs none of such a message.
func (c *conn) checkSyntax(text string) error {
	if c.mode().Encoding == sqltext.UTF8 && !utf8.ValidString(text) {
		return sqlerr.New("22021", `invalid byte sequence for encoding "UTF8"`)
	}
	var scanner sqltext.Scanner
	scanner.Reset(text)
	for offset := 0; ; {
		st, err := scanner.Next(c.mode())
		if st == nil || err != nil {
			return err
		}
		start := offset + strings.Index(text[offset:], st.SQL)
		if offset = start + len(st.SQL); grammar.Accepts(st, c.mode()) {
			continue
		}
		// The shards' grammar may be newer, so they have the last word.
		if _, err := c.session.Prepare(st.Clone(), nil); sqlerr.Is(err, sqlerr.Syntax) {
			c.source.before, c.source.sql = text[:start], st.SQL
			return err
		}
	}
}

// checkReadsAlike stops a statement whose text has changed its meaning since its message came.
// A server reads a whole message before it runs any of it, while a shard gets each statement by itself.
func checkReadsAlike(sql string, before, now *db.Settings) error {
	setting := before.ReadsOtherwise(sql, now)
	if setting == "" {
		return nil
	}
	return sqlerr.Refuse("cannot run this statement in the message that changes the session's "+setting,
		"Postgres would read it by the old value, and a shard by the new one", "send the SET in a message of its own")
}
