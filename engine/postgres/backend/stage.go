package backend

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/internal/db"
)

// A staged table is loaded by INSERTs of about this many cells or bytes, one of which runs while the next is filled.
const (
	stageCells = 1000
	stageBytes = 256 << 10
)

// Stage creates a temporary table and loads rows into it.
func (c *Conn) Stage(name string, _ *db.Query, types []*db.Type, indexed []int, rows db.Rows) error {
	table := "pg_temp." + quoteName(name)
	columns := make([]string, len(types))
	for i, t := range types {
		columns[i] = fmt.Sprintf("%s AS c%d", cmp.Or(t.Inline, t).Restore("NULL"), i+1)
	}
	c.staged = true
	c.Queue("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE")
	c.Queue("CREATE TEMPORARY TABLE " + table + " AS SELECT " + strings.Join(columns, ", ") + " WITH NO DATA")
	loader := stageLoader{conn: c, table: table, types: types}
	err := loader.load(rows)
	if err == nil {
		for _, column := range indexed {
			if method := indexMethod(types[column]); method != "" {
				c.Queue(fmt.Sprintf("CREATE INDEX ON %s USING %s (c%d)", table, method, column+1))
			}
		}
		c.Queue("ANALYZE " + table)
		_, err = db.Exec(c, "COMMIT")
	}
	if err != nil {
		// The first may be skipped, after a queued statement that fails.
		for try := 0; try < 2 && !c.atRest(); try++ {
			_, _ = db.Exec(c, "ROLLBACK")
		}
	}
	return err
}

// indexMethod picks an index that takes every value of the type, if there is one. A B-tree refuses long strings.
func indexMethod(t *db.Type) string {
	switch {
	case datum.IsText(t.Wire), t.Wire == datum.Bytea, t.Wire == datum.Numeric:
		return "hash"
	case t.Compare != nil:
		return "btree"
	}
	return ""
}

type stageLoader struct {
	conn  *Conn
	table string
	types []*db.Type

	rows    int
	args    []db.Value
	cells   []byte
	fullSQL string
	running db.Rows
}

func (l *stageLoader) load(rows db.Rows) error {
	full := max(1, stageCells/max(1, len(l.types)))
	l.fullSQL, l.cells = l.insertSQL(full), make([]byte, 0, 4096)
	_, err := db.Each(rows, func(row db.Row) error {
		l.add(row)
		if l.rows < full && len(l.cells) <= stageBytes {
			return nil
		}
		return l.send(l.rows == full)
	})
	if err == nil && l.rows > 0 {
		err = l.send(false)
	}
	return cmp.Or(err, l.wait())
}

func (l *stageLoader) add(row db.Row) {
	for i, t := range l.types {
		cell := row[i]
		if cell != nil {
			l.cells = append(l.cells, cell...)
			cell = l.cells[len(l.cells)-len(cell):]
		}
		l.args = append(l.args, t.Load(cell))
	}
	l.rows++
}

func (l *stageLoader) send(full bool) error {
	q := db.Query{SQL: l.fullSQL, Args: l.args, Keep: full}
	if !full {
		q.SQL = l.insertSQL(l.rows)
	}
	if err := l.wait(); err != nil {
		return err
	}
	l.running = l.conn.Start(&q)
	l.conn.Flush()
	l.rows, l.args, l.cells = 0, l.args[:0], l.cells[:0]
	return nil
}

func (l *stageLoader) wait() (err error) {
	if l.running != nil {
		_, err = db.Each(l.running, nil)
		l.running = nil
	}
	return err
}

func (l *stageLoader) insertSQL(rows int) string {
	if len(l.types) == 0 {
		return fmt.Sprintf("INSERT INTO %s SELECT FROM pg_catalog.generate_series(1, %d)", l.table, rows)
	}
	tuples, cells := make([]string, rows), make([]string, len(l.types))
	for row := range tuples {
		for i, t := range l.types {
			cells[i] = cmp.Or(t.Inline, t).Restore("$" + strconv.Itoa(row*len(cells)+i+1))
		}
		tuples[row] = "(" + strings.Join(cells, ",") + ")"
	}
	return "INSERT INTO " + l.table + " VALUES " + strings.Join(tuples, ",")
}

// Unstage drops the staged tables. Unlike DROP TABLE, DISCARD works in a read-only session.
func (c *Conn) Unstage() {
	if !c.staged {
		return
	}
	c.staged = false
	if _, err := db.Exec(c, "DISCARD TEMP"); err != nil {
		c.Close()
	}
}
