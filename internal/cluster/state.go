package cluster

import (
	"encoding/json"
	"fmt"
	"time"

	"riffle/internal/db"
	"riffle/internal/wait"
)

const (
	stateName = "state"

	// startLock is held on the earliest shard that is up while a Riffle starts.
	startLock = "start"
	// createLock is held on a shard while tables are made there. No other lock is taken under it.
	createLock = "create"
)

// stateTable is each shard's table of named JSON values. They change by compare-and-swap,
// so a Riffle that dies or stalls never holds a row lock.
type stateTable struct{ name, read, insert, swap string }

func newStateTable(engine Engine, database string) stateTable {
	t := stateTable{name: engine.OwnTable(database, stateName)}
	t.read, t.insert, t.swap = engine.StateSQL(t.name)
	return t
}

// hasState reports whether conn's shard has the table yet.
func (c *Cluster) hasState(conn db.Conn) (bool, error) {
	return c.engine.HasOwnTable(conn, c.cfg.Database, stateName)
}

// text returns a stored value, or "" if there is none.
func (t stateTable) text(conn db.Conn, name string) (string, error) {
	// Leases are renewed by this query many times a second.
	rows, err := db.AllStrings(conn.Start(&db.Query{SQL: t.read, Args: []db.Value{{Data: []byte(name)}}, Keep: true}))
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// Read returns the value of this name on conn's shard, or the zero value.
func Read[T any](c *Cluster, conn db.Conn, name string) (T, error) {
	value, _, err := read[T](c, conn, name)
	return value, err
}

func read[T any](c *Cluster, conn db.Conn, name string) (value T, text string, err error) {
	if text, err = c.state.text(conn, name); text != "" {
		if err = json.Unmarshal([]byte(text), &value); err != nil {
			err = fmt.Errorf("the entry %s of %s is garbled: %w", name, c.state.name, err)
		}
	}
	return value, text, err
}

// Update changes the value of this name on conn's shard atomically, and returns the result.
// change runs again if another writer came between. It starts from the zero value if there is none.
func Update[T any](c *Cluster, conn db.Conn, name string, change func(*T) error) (T, error) {
	for {
		value, before, err := read[T](c, conn, name)
		if err != nil {
			return value, err
		}
		if err := change(&value); err != nil {
			return value, err
		}
		after, err := json.Marshal(value)
		if err != nil || string(after) == before {
			return value, err
		}
		var outcome db.Outcome
		if before == "" {
			outcome, err = db.Exec(conn, c.state.insert, name, string(after))
		} else {
			outcome, err = db.Exec(conn, c.state.swap, string(after), name, before)
		}
		if err != nil || outcome.Affected == 1 {
			return value, err
		}
	}
}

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

// Creating runs body under the lock that a Setup runs under. body must take no other.
func (c *Cluster) Creating(conn db.Conn, body func() error) error {
	return c.locked(conn, createLock, body)
}

// locked runs body under one of Riffle's locks on conn's shard. It waits as long as another Riffle holds the lock.
func (c *Cluster) locked(conn db.Conn, name string, body func() error) error {
	for {
		c.allowTime(conn)
		unlock, taken, err := c.engine.TryOwnLock(conn, c.cfg.Database, name)
		if err != nil {
			return err
		}
		if taken {
			err := body()
			c.allowTime(conn)
			if unlock() != nil {
				conn.Close() // which unlocks too
			}
			return err
		}
		if !wait.For(c.ctx.Done(), 20*time.Millisecond) {
			return errClosed
		}
	}
}
