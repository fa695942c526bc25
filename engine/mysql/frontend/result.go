package frontend

import (
	"bytes"
	"io"
	"math"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const mariaANSIQuotes = 1 << 15

func (c *conn) status(extra uint16) uint64 {
	if c.session.Status() != client.Idle {
		extra |= proto.SERVER_STATUS_IN_TRANS
	}
	return uint64(extra | settingFlags(&c.session.Settings().Mode, c.session.Autocommit()))
}

func settingFlags(mode *sqltext.Mode, autocommit bool) (flags uint16) {
	if autocommit {
		flags |= proto.SERVER_STATUS_AUTOCOMMIT
	}
	// Clients escape strings by this flag.
	if !mode.BackslashEscapes {
		flags |= proto.SERVER_STATUS_NO_BACKSLASH_ESCAPED
	}
	if mode.Maria && !mode.DoubleQuotedStrings {
		flags |= mariaANSIQuotes
	}
	return flags
}

// readsBareInfo knows mysql2 by its connection attributes. The servers always send the length, and their C libraries need it.
// mysql2 reads it only from a server that tracks the session's state, which other drivers would rely on if Riffle offered it.
func readsBareInfo(attributes []byte) bool {
	return bytes.Contains(attributes, []byte("\x0c_client_name\x0cNode-MySQL-2"))
}

func (c *conn) writeOK(outcome db.Outcome, extra uint16) {
	out := wire.AppendLength(append(c.stream.Begin(), proto.OK_HEADER), uint64(outcome.Affected))
	out = wire.AppendUint(wire.AppendLength(out, outcome.InsertID), c.status(extra), 2)
	out = wire.AppendUint(out, c.diagnostics.takeFresh(), 2)
	if c.bareInfo {
		out = append(out, outcome.Info...)
	} else if outcome.Info != "" {
		out = wire.AppendString(out, outcome.Info)
	}
	c.stream.End(out)
}

// writeEOF ends a list in the way that the client asked for.
func (c *conn) writeEOF(extra uint16) {
	out, status, warnings := append(c.stream.Begin(), proto.EOF_HEADER), c.status(extra), c.diagnostics.takeFresh()
	if c.has(proto.CLIENT_DEPRECATE_EOF) {
		c.stream.End(wire.AppendUint(wire.AppendUint(append(out, 0, 0), status, 2), warnings, 2))
	} else {
		c.stream.End(wire.AppendUint(wire.AppendUint(out, warnings, 2), status, 2))
	}
}

func (c *conn) writeError(err error) {
	e := sqlerr.From(err)
	c.diagnostics.addError(e)
	c.stream.End(wire.AppendError(c.stream.Begin(), e))
}

func (c *conn) writeColumns(columns []db.Column) {
	for i := range columns {
		c.stream.End(wire.AppendColumn(c.stream.Begin(), &columns[i], c.extendedTypes))
	}
}

// endColumns closes a list of definitions, for the clients that expect it.
func (c *conn) endColumns(extra uint16) {
	if !c.has(proto.CLIENT_DEPRECATE_EOF) {
		c.stream.End(wire.AppendUint(append(c.stream.Begin(), proto.EOF_HEADER, 0, 0), c.status(extra), 2))
	}
}

// writeHeading starts a result. For a binary one it appends each column's width to widths.
func (c *conn) writeHeading(columns []db.Column, binary bool, widths []byte) []byte {
	c.stream.End(wire.AppendLength(c.stream.Begin(), uint64(len(columns))))
	for i := range columns {
		column := &columns[i]
		if binary && !column.Binary { // Riffle made it, as text
			column = &db.Column{Name: column.Name}
		}
		c.stream.End(wire.AppendColumn(c.stream.Begin(), column, c.extendedTypes))
		if binary {
			widths = append(widths, byte(wire.Width(wire.FieldOf(column).Kind)))
		}
	}
	if !binary {
		return nil
	}
	return widths
}

// writeReply writes and closes all the results of a statement. more says that another statement follows.
func (c *conn) writeReply(rows db.Rows, binary, more bool) error {
	for {
		var status uint16
		if more {
			status = proto.SERVER_MORE_RESULTS_EXISTS
		}
		columns, err := rows.Columns()
		isOutput := len(columns) > 0 && columns[0].Output
		if isOutput {
			status = proto.SERVER_PS_OUT_PARAMS | proto.SERVER_MORE_RESULTS_EXISTS
		}
		unwanted := isOutput && !c.has(proto.CLIENT_PS_MULTI_RESULTS)
		for err == nil && unwanted {
			_, err = rows.Next()
		}
		if err == nil {
			err = c.writeResult(rows, columns, binary, status)
		}
		if err != io.EOF {
			_ = rows.Close() // the first error is the one that explains
			return err
		}
		outcome := rows.Outcome()
		if outcome.More {
			status |= proto.SERVER_MORE_RESULTS_EXISTS
		} else if err := rows.Close(); err != nil {
			return err
		}
		if len(columns) == 0 {
			c.writeOK(outcome, status)
		} else if !unwanted {
			c.writeEOF(status)
		}
		if !outcome.More {
			return nil
		}
	}
}

// writeResult writes all of one result but the packet that ends it, and returns io.EOF if nothing failed.
func (c *conn) writeResult(rows db.Rows, columns []db.Column, binary bool, status uint16) error {
	var widths []byte
	if len(columns) > 0 {
		widths = c.writeHeading(columns, binary, c.widths[:0])
		if binary {
			c.widths = widths
		}
		c.endColumns(status)
	}
	return c.writeRows(rows, columns, widths, math.MaxUint64)
}

// writeRows writes up to limit rows, and returns io.EOF if there are no more.
func (c *conn) writeRows(rows db.Rows, columns []db.Column, widths []byte, limit uint64) error {
	for ; limit > 0; limit-- {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		for i, width := range widths {
			if width > 0 && row[i] != nil && len(row[i]) != int(width) {
				if row, err = resize(row, i, &columns[i], int(width)); err != nil {
					return err
				}
			}
		}
		if err := c.stream.WriteRow(row, widths); err != nil {
			c.done = true
			return err
		}
	}
	return nil
}

// resize gives an integer the width of its column, which another shard's plan may have chosen otherwise.
func resize(row db.Row, i int, column *db.Column, width int) (db.Row, error) {
	if column.Type&^wire.Unsigned == wire.Integer {
		n, _ := wire.IntegerOf(db.Value{Data: row[i], Type: column.Type, Binary: true})
		cell := wire.AppendUint(nil, uint64(n), width)
		if kept, _ := wire.IntegerOf(db.Value{Data: cell, Type: column.Type, Binary: true}); kept == n {
			row = slices.Clone(row)
			row[i] = cell
			return row, nil
		}
	}
	return nil, sqlerr.New(sqlerr.SchemaChanged, "the shards disagree on the type of the column %s", column.Name).WithHint("run riffle check")
}
