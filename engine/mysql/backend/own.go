package backend

import (
	"cmp"

	"riffle/internal/db"
)

// ask starts a statement of the connection's own.
func (c *Conn) ask(sql string, args ...db.Value) *reply {
	return c.startSilently(&db.Query{SQL: sql, Args: args})
}

func (c *Conn) startSilently(q *db.Query) *reply {
	r := c.Start(q).(*reply)
	r.silent = true
	return r
}

func (c *Conn) exec(sql string, args ...db.Value) error {
	_, err := db.Each(c.ask(sql, args...), nil)
	return err
}

// table runs a query of the connection's own. NULL comes as the empty string.
func (c *Conn) table(sql string, args ...db.Value) ([][]string, error) {
	return db.AllStrings(c.ask(sql, args...))
}

// first runs a query of the connection's own, and returns its columns and its first row, if any.
func (c *Conn) first(sql string) (columns []db.Column, first db.Row, err error) {
	return c.firstAbout(&db.Query{}, sql)
}

// firstAbout is first for a text that holds q's, and so takes its arguments.
func (c *Conn) firstAbout(q *db.Query, sql string) (columns []db.Column, first db.Row, err error) {
	r := c.startSilently(&db.Query{SQL: sql, Args: q.Args, Bound: q.Bound})
	columns, headErr := r.Columns()
	_, err = db.Each(r, func(row db.Row) error {
		if first == nil {
			first = db.CloneRow(row)
		}
		return nil
	})
	return columns, first, cmp.Or(headErr, err)
}

// noLimit keeps a query of Riffle's own whole under a client's sql_select_limit.
const noLimit = " LIMIT 18446744073709551615"
