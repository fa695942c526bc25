package cluster

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// WorthReading comes before Riffle reads a user's table on a connection of its own. It fails if row security would hide
// rows from that. If the table has none to hide it returns false, since the read would fail all the same.
func (c *Cluster) WorthReading(conn db.Conn, t *catalog.Table) (bool, error) {
	if !t.RowSecurity && t.Parent == (catalog.Name{}) {
		return true, nil
	}
	name := t.Name
	if t.Parent != (catalog.Name{}) {
		name = t.Parent
	}
	filtered, empty, err := c.engine.FiltersRows(conn, name)
	if err == nil && filtered && !empty {
		err = sqlerr.Refuse("cannot check the rows of "+name.String(), "row security hides them from "+c.cfg.Admin.Name+", the user of the shard URLs",
			"on every shard, run ALTER ROLE "+c.engine.QuoteColumn(c.cfg.Admin.Name)+" BYPASSRLS, and give the application a login of its own in `users`")
	}
	return err == nil && !filtered, err
}
