package merge

import (
	"io"

	"riffle/internal/db"
)

// Chain reads n streams one after another. It opens each only when the one before has ended and been closed,
// so they may share a connection, and those that a LIMIT does not reach cost nothing.
// The first is opened by Columns or Next. A stream with other columns than the first gives a Stale error.
func Chain(n int, open func(i int) (db.Rows, error)) db.Rows { return &chain{n: n, open: open} }

type chain struct {
	n, opened int
	open      func(i int) (db.Rows, error)
	current   db.Rows
	columns   []db.Column
	outcome   db.Outcome
	err       error // io.EOF after the last row
}

func (c *chain) Columns() ([]db.Column, error) {
	if c.opened == 0 && c.err == nil {
		c.err = c.openNext()
	}
	if c.err != nil && c.err != io.EOF {
		return nil, c.err
	}
	return c.columns, nil
}

func (c *chain) openNext() error {
	if c.opened == c.n {
		return io.EOF
	}
	stream, err := c.open(c.opened)
	if err != nil {
		return err
	}
	c.current = stream
	c.opened++
	columns, err := stream.Columns()
	if err != nil {
		return err
	}
	if c.opened == 1 {
		c.columns = columns
	}
	return checkSameColumns(c.columns, columns)
}

func (c *chain) Next() (db.Row, error) {
	for c.err == nil {
		if c.current == nil {
			c.err = c.openNext()
			continue
		}
		row, err := c.current.Next()
		if err != io.EOF {
			c.err = err
			return row, err
		}
		addOutcome(&c.outcome, c.current.Outcome())
		c.err = c.Close()
	}
	return nil, c.err
}

func (c *chain) Outcome() db.Outcome { return c.outcome }

func (c *chain) Close() error {
	stream := c.current
	if stream == nil {
		return nil
	}
	c.current = nil
	return stream.Close()
}
