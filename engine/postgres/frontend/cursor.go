package frontend

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

type declare struct {
	name         string
	binary, hold bool
	query        *statement
}

func (c *conn) readDeclare(p *parser, params []db.TypeID) (localCommand, error) {
	d := &declare{name: p.name()}
	for {
		option := p.accept("binary", "asensitive", "insensitive", "no", "scroll")
		if option == "" {
			break
		}
		d.binary = d.binary || option == "binary"
	}
	p.expect("cursor")
	if word := p.accept("with", "without"); word != "" {
		p.expect("hold")
		d.hold = word == "with"
	}
	p.expect("for")
	text := p.inner(queryVerbs...)
	if err := p.end(); err != nil {
		return nil, err
	}
	c.source.before += strings.TrimSuffix(p.sql, text.SQL)
	var err error
	if d.query, err = c.prepare(text, params); err != nil {
		return nil, err
	}
	if d.query.described.Columns == nil {
		return nil, sqlerr.New("42P11", "a cursor needs a query that returns rows")
	}
	return d, nil
}

// run starts the query at once, so that the cursor sees the rows as they are now.
func (d *declare) run(c *conn, args []db.Value, options client.Options) (db.Rows, error) {
	if !d.hold && c.runsAlone(options) {
		return nil, sqlerr.New(sqlerr.NoTransaction, "DECLARE CURSOR can only be used in transaction blocks")
	}
	if len(args) < len(d.query.described.Params) {
		return nil, sqlerr.New("42P02", "there is no parameter $%d", len(args)+1)
	}
	if err := c.checkUnshadowed(d.name); err != nil {
		return nil, err
	}
	cursor := &portal{name: d.name, statement: d.query, format: db.Format{Binary: d.binary}, binary: d.binary, hold: d.hold, started: true}
	cursor.args = db.CloneValues(args)
	if err := c.addPortal(cursor); err != nil {
		return nil, err
	}
	rows, err := d.query.run(cursor.args, client.Options{Format: cursor.format, Paused: true, Hold: d.hold})
	if err != nil {
		c.dropPortal(cursor)
		return nil, err
	}
	cursor.rows = rows
	return done("DECLARE CURSOR")
}

// runsAlone reports whether a statement is in no transaction block, not even that of a message of several.
func (c *conn) runsAlone(options client.Options) bool {
	return options.Last && !c.source.among && c.session.Status() == client.Idle
}

// closeCursor has the name of a cursor, or "" for all.
type closeCursor struct {
	name string
	text *sqltext.Statement
}

func (n closeCursor) run(c *conn, _ []db.Value, options client.Options) (db.Rows, error) {
	if n.name == "" {
		if err := c.closeAllPortals(); err != nil {
			return nil, err
		}
	} else if cursor := c.portals.find(n.name); cursor != nil {
		return &db.Static{End: db.Outcome{Verb: "CLOSE CURSOR"}}, c.closePortal(cursor)
	}
	return c.session.Run(n.text, options) // for those that functions have opened
}

// cursors lists the portals, oldest first.
func (c *conn) cursors() []client.Cursor {
	list := make([]client.Cursor, 0, c.portals.count())
	for p := range c.portals.all {
		list = append(list, client.Cursor{
			Name: []byte(p.name), Statement: []byte(p.statement.message), Hold: p.hold, Binary: p.binary, Made: cmp.Or(p.made, time.Now()),
		})
	}
	slices.SortFunc(list, func(a, b client.Cursor) int { return a.Made.Compare(b.Made) })
	return list
}
