package frontend

import (
	"io"
	"math"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// maxStatements is what one client may keep prepared: as many as a whole server allows by default.
const maxStatements = 16382

type statement struct {
	text     *sqltext.Statement
	prepared client.Prepared // nil if the connection runs it itself

	types     []uint16 // as last declared
	long      map[int][]byte
	longSize  int // charged to the meter
	longError error

	cursor  db.Rows
	columns []db.Column
	widths  []byte
}

func (c *conn) newStatement(sql string) (*statement, error) {
	if len(c.statements)+len(c.named) >= maxStatements {
		return nil, wire.NewError(proto.ER_MAX_PREPARED_STMT_COUNT_REACHED, "Can't create more than %d prepared statements", maxStatements).
			WithHint("close those that are no longer used")
	}
	text, err := sqltext.Scan(sql, c.session.Settings().Mode)
	if err != nil {
		return nil, err
	}
	if text == nil {
		return nil, emptyQuery()
	}
	st := &statement{text: text}
	switch {
	case isAboutStatements(text):
		return nil, wire.NewError(proto.ER_UNSUPPORTED_PS, "This command is not supported in the prepared statement protocol yet")
	case !isLocal(text):
		c.diagnostics.makeWayFor(text, c.server.Maria)
		st.prepared, err = c.session.Prepare(text, nil)
	}
	return st, err
}

func (st *statement) describe() []db.Column {
	if st.prepared == nil {
		return nil
	}
	return st.prepared.Description().Columns
}

func (c *conn) runPrepared(st *statement, args []db.Value, options client.Options) (db.Rows, error) {
	if c.inSystemDatabase {
		if rows, err := c.inEmptyDatabase(st.text); rows != nil || err != nil {
			return rows, err
		}
	}
	if st.prepared == nil {
		return c.runLocal(st.text, args, options)
	}
	c.diagnostics.makeWayFor(st.text, c.server.Maria)
	return st.prepared.Run(args, options)
}

func (c *conn) prepare(sql string) error {
	c.lastPrepared = 0
	st, err := c.newStatement(sql)
	if err != nil {
		return err
	}
	c.lastID++
	for c.lastID == 0 || c.lastID == justPrepared || c.statements[c.lastID] != nil {
		c.lastID++
	}
	if c.statements == nil {
		c.statements = map[uint32]*statement{}
	}
	c.statements[c.lastID], c.lastPrepared = st, c.lastID
	columns := st.describe()
	out := wire.AppendUint(append(c.stream.Begin(), proto.OK_HEADER), uint64(c.lastID), 4)
	out = wire.AppendUint(out, uint64(len(columns)), 2)
	out = wire.AppendUint(out, uint64(st.text.Params), 2)
	c.stream.End(append(out, 0, 0, 0)) // a filler, and no warnings
	for _, list := range [][]db.Column{slices.Repeat([]db.Column{{Name: "?"}}, st.text.Params), columns} {
		c.writeColumns(list)
		if len(list) > 0 {
			c.endColumns(0)
		}
	}
	return nil
}

// justPrepared is the number by which MariaDB's drivers name a statement before the server has answered with its own.
const justPrepared = math.MaxUint32

func (c *conn) readID(r *wire.Reader) uint32 {
	id := uint32(r.Uint(4))
	if id == justPrepared && c.server.Maria && c.lastPrepared != 0 {
		return c.lastPrepared
	}
	return id
}

// statement reads a statement's number and finds it.
func (c *conn) statement(r *wire.Reader, command string) (*statement, error) {
	id := c.readID(r)
	if r.Short {
		return nil, malformed()
	}
	if c.statements[id] == nil {
		return nil, wire.NewError(proto.ER_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%d) given to mysqld_stmt_%s", id, command)
	}
	return c.statements[id], nil
}

func (c *conn) execute(r wire.Reader) error {
	const wantsCursor, hasCount = 0x01, 0x08
	st, err := c.statement(&r, "execute")
	if err != nil {
		return err
	}
	st.closeCursor()
	defer c.dropLongData(st)
	flags := r.Uint(1)
	r.Bytes(4) // the iterations, always 1
	args, err := c.readArguments(&r, st, flags&hasCount != 0)
	if err != nil {
		return err
	}
	options := client.Options{Format: db.Format{Binary: true}, Last: true}
	if flags&wantsCursor != 0 && st.text.Plannable && len(st.describe()) > 0 && !isWrite(st.text) {
		return c.openCursor(st, args, options)
	}
	rows, err := c.runPrepared(st, args, options)
	if err != nil {
		return err
	}
	return c.writeReply(rows, true, false)
}

func isWrite(st *sqltext.Statement) bool {
	return st.Verb == "insert" || st.Verb == "replace" || st.Verb == "update" || st.Verb == "delete"
}

// openCursor starts a result that is fetched in parts. As on a server, it outlives its transaction.
func (c *conn) openCursor(st *statement, args []db.Value, options client.Options) error {
	options.Paused, options.Hold = true, true
	rows, err := c.runPrepared(st, db.CloneValues(args), options)
	if err != nil {
		return err
	}
	columns, err := rows.Columns()
	if err != nil || len(columns) == 0 {
		return c.writeReply(rows, true, false)
	}
	st.cursor, st.columns, st.widths = rows, columns, c.writeHeading(columns, true, nil)
	c.writeEOF(proto.SERVER_STATUS_CURSOR_EXISTS)
	return nil
}

func (c *conn) fetch(r wire.Reader) error {
	st, err := c.statement(&r, "fetch")
	if err != nil {
		return err
	}
	limit := r.Uint(4)
	if r.Short {
		return malformed()
	}
	if st.cursor == nil {
		return wire.NewError(proto.ER_STMT_HAS_NO_OPEN_CURSOR, "The statement has no open cursor")
	}
	if err = c.writeRows(st.cursor, st.columns, st.widths, limit); err == nil {
		c.writeEOF(proto.SERVER_STATUS_CURSOR_EXISTS)
		return nil
	}
	st.closeCursor()
	if err != io.EOF {
		return err
	}
	c.writeEOF(proto.SERVER_STATUS_LAST_ROW_SEND)
	return nil
}

func (st *statement) closeCursor() {
	if st.cursor != nil {
		_ = st.cursor.Close() // it only read, and no one waits for its rows
		st.cursor = nil
	}
}

func (c *conn) reset(st *statement) {
	st.closeCursor()
	c.dropLongData(st)
}

func (c *conn) closeStatement(id uint32) {
	if st := c.statements[id]; st != nil {
		c.reset(st)
		delete(c.statements, id)
	}
}
