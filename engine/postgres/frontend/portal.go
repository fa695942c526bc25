package frontend

import (
	"cmp"
	"slices"
	"time"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// portal is what Bind or DECLARE made: a statement with its arguments and, once it has started, its reply.
type portal struct {
	name      string
	statement *statement
	args      []db.Value
	format    db.Format
	bound     []byte    // the Bind message, into which args point
	binary    bool      // it was declared BINARY
	made      time.Time // zero for the unnamed one, which need not pay for the clock

	started bool
	failed  bool
	rows    db.Rows // nil before the start and after the end
	verb    string  // known at the end
	// position is how many rows have been read.
	position int64
	// lastFetch is the reply of the last FETCH from it, which a client may have left unfinished.
	lastFetch *cursorPart

	// hold says that it outlives its transaction; held, that this has committed.
	hold, held bool
	// savepointsBefore is how many the session had set when it was made.
	savepointsBefore uint64
}

func noSuchPortal(name string) error { return sqlerr.New("34000", "portal %q does not exist", name) }

func (c *conn) addPortal(p *portal) error {
	switch old := c.portals.find(p.name); {
	case old != nil && p.name != "":
		return duplicateCursor(p.name)
	case old != nil:
		if err := c.closePortal(old); err != nil {
			return err
		}
	case c.portals.count() >= maxNamed:
		return sqlerr.New(sqlerr.PastLimit, "the session has more than %d cursors", maxNamed).WithHint("close those that it no longer needs")
	}
	if p.name != "" {
		p.made = time.Now()
	}
	p.savepointsBefore = c.savepoints.made
	c.portals.add(p)
	return nil
}

func duplicateCursor(name string) error { return sqlerr.New("42P03", "cursor %q already exists", name) }

// startBoundPortals fixes what the queries that are bound, but not yet executed, will see. Postgres does so at Bind.
// Here that waits for a Sync or a write, since an Execute nearly always comes first and says how the rows are wanted.
func (c *conn) startBoundPortals() error {
	if c.portals.count() == 0 || c.portals.count() == 1 && c.running != nil || c.session.Status() == client.Failed {
		return nil
	}
	for p := range c.portals.all {
		if !p.started && p.statement.described.OnlyReads {
			if err := c.start(p, client.Options{Format: p.format, Paused: true}); err != nil {
				return err
			}
		}
	}
	return nil
}

// closePortal lets a write run to its end first, as Postgres has done before it returns the first row.
func (c *conn) closePortal(p *portal) (err error) {
	if rows := p.rows; rows != nil {
		p.rows, p.failed = nil, true
		if slices.Contains(writeVerbs, p.statement.text.Verb) {
			_, err = db.Each(rows, nil)
		} else {
			err = rows.Close()
		}
	}
	c.dropPortal(p)
	return err
}

// dropPortal is for portals whose transaction is lost, so that nothing that they may report matters.
func (c *conn) dropPortal(p *portal) {
	if p.rows != nil {
		_ = p.rows.Close()
		p.rows, p.failed = nil, true
	}
	c.portals.remove(p.name)
	// Only the unnamed one is reused, since a paused FETCH may still point to another.
	if p.name == "" && p != c.running && p.isSmall() {
		*p = portal{bound: p.bound, args: p.args[:0], format: db.Format{Columns: p.format.Columns[:0]}}
		c.spare = p
	}
}

// isSmall reports whether its buffers are few enough bytes for an idle client to keep.
func (p *portal) isSmall() bool {
	return cap(p.bound) <= keptBytes/8 && cap(p.args) <= keptBytes/256 && cap(p.format.Columns) <= keptBytes/8
}

// finishPortals closes the portals that end with a transaction which is about to commit.
func (c *conn) finishPortals() (err error) {
	for p := range c.portals.all {
		if !p.hold && p != c.running {
			err = cmp.Or(err, c.closePortal(p))
		}
	}
	return err
}

// abandonPortals closes the portals of a transaction that is about to roll back.
func (c *conn) abandonPortals() {
	for p := range c.portals.all {
		if !p.held && p != c.running {
			c.dropPortal(p)
		}
	}
}

// settleHeldPortals decides on the cursors WITH HOLD of a transaction that has ended.
func (c *conn) settleHeldPortals(committed bool) {
	if c.portals.count() == 0 {
		return
	}
	for p := range c.portals.all {
		p.held = p.held || p.hold && committed
	}
	c.abandonPortals()
}

func failedTransaction() error {
	return sqlerr.New(sqlerr.FailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

func (c *conn) checkResumable(p *portal) error {
	switch {
	case c.session.Status() == client.Failed:
		return failedTransaction()
	case p.failed || c.columnsOf(p.statement) == nil:
		return sqlerr.New("55000", "portal %q cannot be run", p.name)
	}
	return p.finishFetch()
}

func (c *conn) closeAllPortals() (err error) {
	for p := range c.portals.all {
		if p != c.running {
			err = cmp.Or(err, c.closePortal(p))
		}
	}
	return err
}
