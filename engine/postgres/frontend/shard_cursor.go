package frontend

import (
	"strconv"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// A cursor that is unknown here may lie on the first shard, where a function has opened it.
// Messages that name such a portal become FETCH statements.

// describeShardFetch learns what a FETCH from such a cursor would return now. Its name may have been given to another since.
func (c *conn) describeShardFetch(st *statement) error {
	f, isFetch := st.local.(*fetch)
	if !isFetch || f.move || c.portals.find(f.name) != nil || c.session.Status() == client.Failed {
		return nil
	}
	prepared, err := c.session.Prepare(f.text, nil)
	if err == nil {
		st.described.Columns = prepared.Description().Columns
	}
	return err
}

// checkUnshadowed fails if such a cursor has this name, which Postgres would never have given to two.
func (c *conn) checkUnshadowed(name string) error {
	if !c.session.LendsCursors() || c.session.Status() == client.Failed {
		return nil
	}
	p, err := c.shardPortal(name, 0)
	if err != nil {
		return err
	}
	prepared, err := c.session.Prepare(p.statement.text, nil)
	if err == nil && prepared.Description().Columns != nil {
		return duplicateCursor(name)
	}
	return err
}

// shardPortal stands for the next rows of such a cursor: all of them, unless limit is positive.
func (c *conn) shardPortal(name string, limit int) (*portal, error) {
	if name == "" {
		return nil, noSuchPortal(name)
	}
	count := "ALL"
	if limit > 0 {
		count = strconv.Itoa(limit)
	}
	text, err := sqltext.Scan("FETCH "+count+" FROM "+c.mode().QuoteName(name), c.mode())
	if err != nil {
		return nil, err
	}
	return &portal{statement: &statement{text: text, local: &fetch{name: name, text: text}}}, nil
}

func (c *conn) describeShardPortal(name string) error {
	p, err := c.shardPortal(name, 0)
	if err == nil {
		err = c.describeShardFetch(p.statement)
	}
	if err != nil {
		return err
	}
	columns := p.statement.described.Columns
	if columns == nil {
		return noSuchPortal(name)
	}
	c.sendColumns(columns, db.Format{})
	return nil
}

func (c *conn) executeShardPortal(name string, limit int) error {
	p, err := c.shardPortal(name, limit)
	if err != nil {
		return err
	} else if c.session.Status() == client.Failed {
		return noSuchPortal(name)
	}
	rows, err := c.session.Run(p.statement.text, client.Options{})
	if err != nil {
		return err
	}
	return c.relayPart(rows, limit)
}
