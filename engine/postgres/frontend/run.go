package frontend

import (
	"cmp"
	"io"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// start runs a portal's statement, and leaves its reply in p.rows.
func (c *conn) start(p *portal, options client.Options) (err error) {
	st := p.statement
	p.started = true
	ending := c.endingOf(st.text)
	var rows db.Rows
	if err = c.makeWayFor(st, ending); err == nil {
		rows, err = c.runStatement(st, p.args, options)
	}
	p.failed = err != nil
	if err == nil {
		p.rows = rows
		c.followSavepoints(st.text)
	}
	if ending == commits {
		c.settleHeldPortals(err == nil)
	}
	return err
}

// makeWayFor closes or starts the other portals, as a statement that is about to run requires.
func (c *conn) makeWayFor(st *statement, ending ending) error {
	switch {
	case ending == commits && c.session.Status() != client.Failed:
		return c.finishPortals()
	case ending != continues:
		c.abandonPortals()
	case st.text.Verb == "rollback":
		c.rewindPortals(st.text)
	case !st.described.OnlyReads:
		return c.startBoundPortals()
	}
	return nil
}

func (c *conn) runStatement(st *statement, args []db.Value, options client.Options) (db.Rows, error) {
	switch {
	case st.local != nil && c.session.Status() == client.Failed:
		return nil, failedTransaction()
	case st.local != nil:
		return st.local.run(c, args, options)
	case st.prepared != nil:
		return st.run(args, options)
	}
	return c.session.Run(st.text, options)
}

// run starts a prepared statement, if it still returns what the client was told.
func (st *statement) run(args []db.Value, options client.Options) (db.Rows, error) {
	if err := st.checkColumns(st.prepared.Description().Columns); err != nil {
		return nil, err
	}
	rows, err := st.prepared.Run(args, options)
	if err != nil {
		return nil, err
	}
	columns, err := rows.Columns()
	if err == nil {
		err = st.checkColumns(columns)
	}
	if err != nil {
		_ = rows.Close() // the first error is the one that explains
		return nil, err
	}
	return rows, nil
}

// ending is what a statement does to the transaction, and so to its portals.
type ending uint8

const (
	continues ending = iota
	commits
	rollsBack
)

func (c *conn) endingOf(text *sqltext.Statement) ending {
	switch text.Verb {
	case "commit", "end":
		return commits
	case "rollback", "abort":
		if c.portals.count() > 0 && !newParser(text, c.mode()).holds("to") {
			return rollsBack
		}
	}
	return continues
}

// abort closes the reply of a portal that has failed.
func (p *portal) abort(err error) error {
	_ = p.rows.Close() // the first error is the one that explains
	p.rows, p.failed = nil, true
	return err
}

// next reads the next row. At the end it closes the reply and returns its outcome.
func (p *portal) next() (row db.Row, end db.Outcome, err error) {
	if p.rows == nil {
		return nil, db.Outcome{Verb: p.verb}, io.EOF
	}
	row, err = p.rows.Next()
	if err == nil {
		p.position++
		return row, end, nil
	}
	if err != io.EOF {
		return nil, end, p.abort(err)
	}
	end = p.rows.Outcome()
	err = p.rows.Close()
	p.rows, p.verb, p.failed = nil, end.Verb, err != nil
	return nil, end, cmp.Or(err, io.EOF)
}

// relayPart answers an Execute with rows that were fetched for it, and are no more than its limit.
func (c *conn) relayPart(rows db.Rows, limit int) error {
	end, err := db.Each(rows, func(row db.Row) error {
		c.sendRow(row)
		return c.gone
	})
	switch {
	case err != nil:
	case limit > 0 && end.Affected == int64(limit):
		c.net.Out = wire.AppendEmpty(c.net.Out, wire.PortalSuspended)
	default:
		c.net.Out = wire.AppendOutcome(c.net.Out, db.Outcome{Verb: "SELECT", Affected: end.Affected})
	}
	return err
}

// relay sends a portal's rows, or only limit of them if that is positive.
func (c *conn) relay(p *portal, limit int64) error {
	from := p.position
	for limit <= 0 || p.position-from < limit {
		row, end, err := p.next()
		if err == io.EOF {
			if from > 0 {
				end.Affected = p.position - from // each Execute counts its own
			}
			c.net.Out = wire.AppendOutcome(c.net.Out, end)
			c.flushIfFull()
			return nil
		}
		if err != nil {
			return err
		}
		c.sendRow(row)
		if c.gone != nil {
			c.session.Cancel() // or closing might wait for the rest
			return p.abort(c.gone)
		}
	}
	c.net.Out = wire.AppendEmpty(c.net.Out, wire.PortalSuspended)
	return nil
}
