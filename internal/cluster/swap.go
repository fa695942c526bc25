package cluster

import (
	"encoding/json"

	"riffle/internal/db"
)

// Swap replaces a value if it is still before. It is one statement, so conn may be in a transaction, with which it commits.
func Swap[T any](c *Cluster, conn db.Conn, name string, before, after T) (swapped bool, err error) {
	old, err := json.Marshal(before)
	if err != nil {
		return false, err
	}
	fresh, err := json.Marshal(after)
	if err != nil {
		return false, err
	}
	outcome, err := db.Exec(conn, c.state.swap, string(fresh), name, string(old))
	return outcome.Affected == 1, err
}

// Forget deletes the value that has this name on conn's shard. The name is of letters, digits and -.
func (c *Cluster) Forget(conn db.Conn, name string) error {
	_, err := db.Exec(conn, "DELETE FROM "+c.state.name+" WHERE name = '"+name+"'")
	return err
}
