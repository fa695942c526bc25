package frontend

import (
	"io"
	"math"
	"strconv"
	"strings"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// fetch is FETCH or MOVE.
type fetch struct {
	name string
	move bool
	// count is a number of rows, or for ABSOLUTE and RELATIVE the place of one row. Backwards it is negative.
	count              int64
	absolute, relative bool
	text               *sqltext.Statement
}

func readFetch(p *parser, text *sqltext.Statement) *fetch {
	f := &fetch{move: text.Verb == "move", count: 1, text: text}
	if len(p.tokens) > 2 { // or all that is left is the name
		direction := p.accept("next", "prior", "first", "last", "absolute", "relative", "forward", "backward")
		f.absolute, f.relative = direction == "first" || direction == "absolute", direction == "relative"
		if sign := p.accept("-", "+"); p.tokens[0].Kind == sqltext.Int32 {
			f.count, _ = strconv.ParseInt(sign+p.skip(), 10, 64)
		} else if sign != "" || direction == "absolute" || f.relative {
			p.fail()
		} else if p.accept("all") != "" {
			f.count = math.MaxInt64
		}
		if direction == "prior" || direction == "last" || direction == "backward" {
			f.count = -f.count
		}
		p.accept("from", "in")
	}
	f.name = p.name()
	return f
}

func (f *fetch) run(c *conn, _ []db.Value, options client.Options) (db.Rows, error) {
	cursor := c.portals.find(f.name)
	if cursor == nil {
		return c.session.Run(f.text, options) // a function may have opened it
	}
	if cursor.statement.prepared == nil {
		return nil, sqlerr.New("55000", "portal %q cannot be run", f.name)
	}
	if err := c.checkResumable(cursor); err != nil {
		return nil, err
	} else if err := c.checkUnshadowed(f.name); err != nil {
		return nil, err
	}
	if !cursor.started {
		if err := c.start(cursor, client.Options{Format: cursor.format, Paused: true}); err != nil {
			return nil, err
		}
	}
	count := f.count
	if f.absolute {
		count -= cursor.position
	}
	stays := count == 0 && (cursor.position == 0 || f.move && (cursor.rows != nil || !f.absolute))
	if count <= 0 && !stays {
		return nil, sqlerr.Refuse("cursor can only scan forward", "Riffle streams rows and keeps none",
			"declare the cursor again, or page backwards with riffle_before()")
	}
	part := &cursorPart{cursor: cursor, left: count, end: db.Outcome{Verb: "FETCH"}}
	if (f.absolute || f.relative) && count > 0 {
		if _, err := db.Each(&cursorPart{cursor: cursor, left: count - 1}, nil); err != nil {
			return nil, err
		}
		part.left = 1
	}
	if f.move {
		end, err := db.Each(part, nil)
		if stays && cursor.position > 0 && cursor.rows != nil {
			end.Affected = 1 // it is on a row
		}
		return &db.Static{End: db.Outcome{Verb: "MOVE", Affected: end.Affected}}, err
	}
	cursor.lastFetch = part
	for i := range cursor.statement.described.Columns {
		if options.Format.IsBinary(i) != cursor.format.IsBinary(i) {
			return &recodedPart{cursorPart: part, conn: c, format: options.Format}, nil
		}
	}
	return part, nil
}

// cursorPart is the next rows of a cursor.
type cursorPart struct {
	cursor *portal
	left   int64
	end    db.Outcome
	closed bool
}

// finishFetch moves a cursor past the rows of its last FETCH. Postgres fetches them all, however few the client reads.
func (p *portal) finishFetch() (err error) {
	switch part := p.lastFetch; {
	case part == nil || part.left == 0 || p.rows == nil:
	case part.closed:
		_, err = db.Each(part, nil)
	default:
		err = overtakenFetch()
	}
	return err
}

func overtakenFetch() error {
	return sqlerr.Refuse("cannot move or close a cursor while a FETCH from it is suspended", "Riffle streams rows and keeps none",
		"read that FETCH to its end, or close its portal, first")
}

func (p *cursorPart) Columns() ([]db.Column, error) { return p.cursor.statement.described.Columns, nil }

func (p *cursorPart) Outcome() db.Outcome { return p.end }

func (p *cursorPart) Close() error {
	p.closed = true
	return nil
}

func (p *cursorPart) Next() (db.Row, error) {
	if p.left == 0 {
		return nil, io.EOF
	}
	if p.cursor.failed {
		return nil, overtakenFetch()
	}
	row, _, err := p.cursor.next()
	if err == nil {
		p.left--
		p.end.Affected++
	}
	return row, err
}

// A shard is asked to recode about this many cells or bytes at a time.
const (
	recodedCells = 1000
	recodedBytes = 256 << 10
)

// recodedPart serves a FETCH that wants another format than its cursor is read in. A shard converts the rows.
type recodedPart struct {
	*cursorPart
	conn   *conn
	format db.Format
	ready  []db.Row
}

// asText gives the next rows of a BINARY cursor to an Execute, for which only a Bind could have chosen that format.
func (c *conn) asText(cursor *portal, limit int) db.Rows {
	part := &cursorPart{cursor: cursor, left: math.MaxInt64}
	if limit > 0 {
		part.left = int64(limit)
	}
	return &recodedPart{cursorPart: part, conn: c}
}

func (p *recodedPart) Next() (db.Row, error) {
	if len(p.ready) == 0 {
		if err := p.recodeMore(); err != nil {
			return nil, err
		}
	}
	row := p.ready[0]
	p.ready = p.ready[1:]
	return row, nil
}

func (p *recodedPart) recodeMore() (err error) {
	columns, _ := p.Columns()
	var args []db.Value
	var tuples []string
	for size := 0; len(args) < recodedCells && size < recodedBytes; {
		row, err := p.cursorPart.Next()
		if err == io.EOF && len(tuples) > 0 {
			break
		}
		if err != nil {
			return err
		}
		placeholders := make([]string, len(row))
		for i, cell := range db.CloneRow(row) {
			args = append(args, db.Value{Data: cell, Type: columns[i].Type, Binary: p.cursor.format.IsBinary(i)})
			placeholders[i] = "$" + strconv.Itoa(len(args))
		}
		tuples, size = append(tuples, "("+strings.Join(placeholders, ",")+")"), size+db.RowBytes(row)
	}
	p.ready, err = p.conn.selectOwn("VALUES "+strings.Join(tuples, ","), args, p.format)
	return err
}
