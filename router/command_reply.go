package router

import (
	"cmp"
	"io"
	"slices"

	"riffle/internal/db"
	"riffle/internal/txn"
)

// commandReply ends its statement as soon as the shard's reply ends, so that io.EOF comes after the commit.
type commandReply struct {
	source  db.Rows
	use     *txn.Statement // nil once ended
	conn    db.Conn
	after   func(db.Conn) error // if set, it follows the reply, even one that is an error
	columns []db.Column
	outcome db.Outcome
	end     error
}

func (c *commandReply) Columns() ([]db.Column, error) {
	if c.use != nil {
		var err error
		if c.columns, err = c.source.Columns(); err != nil {
			c.finish(err)
		}
	}
	if c.end == io.EOF {
		return c.columns, nil
	}
	return c.columns, c.end
}

func (c *commandReply) Next() (db.Row, error) {
	if c.use == nil {
		return nil, c.end
	}
	row, err := c.source.Next()
	if err == io.EOF {
		if c.outcome = c.source.Outcome(); c.outcome.More {
			return nil, io.EOF
		}
		c.finish(nil)
	} else if err != nil {
		c.finish(err)
	}
	return row, c.end
}

func (c *commandReply) finish(err error) {
	err = cmp.Or(err, c.source.Close())
	if c.after != nil && !c.conn.Broken() {
		err = cmp.Or(err, c.after(c.conn))
	}
	if c.end, c.use = c.use.End(err), nil; c.end == nil {
		c.end = io.EOF
	}
}

func (c *commandReply) Outcome() db.Outcome { return c.outcome }

func (c *commandReply) Close() error {
	if c.use == nil {
		return nil
	}
	if c.finish(nil); c.end != io.EOF {
		return c.end
	}
	return nil
}

// readWhole reads a short reply into memory, and closes it.
func readWhole(rows db.Rows) (*db.Static, error) {
	reply := &db.Static{}
	var err error
	if reply.Head, err = rows.Columns(); err != nil {
		_ = rows.Close() // the first error is the one that explains
		return nil, err
	}
	reply.End, err = db.Each(rows, func(row db.Row) error {
		reply.Left = append(reply.Left, db.CloneRow(row))
		return nil
	})
	return reply, err
}

// hideNames reads a listing whole, and drops the rows whose first column is hidden.
func hideNames(rows db.Rows, hidden func(name string) bool) (db.Rows, error) {
	reply, err := readWhole(rows)
	if err != nil {
		return nil, err
	}
	reply.Left = slices.DeleteFunc(reply.Left, func(row db.Row) bool { return hidden(string(row[0])) })
	reply.End.Affected = int64(len(reply.Left))
	return reply, nil
}
