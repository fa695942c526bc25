package mysql

import (
	"slices"
	"strconv"
	"testing"

	"riffle/internal/db"
	"riffle/internal/localdb"
)

func TestConnectionsOfOtherLoginsAreSeenWithoutPrivilege(t *testing.T) {
	e, dial := startShard(t)
	other := dial()
	must(t, execAll(other, "CREATE USER clerk@'127.0.0.1' IDENTIFIED BY '"+localdb.Password+"'", "GRANT SELECT ON "+localdb.Database+".* TO clerk@'127.0.0.1'"))
	const unused = 1 << 30
	rows, err := e.Connections(dial("clerk"), []uint64{other.Backend(), unused})
	must(t, err)
	for backend, want := range map[uint64]bool{other.Backend(): true, unused: false} {
		if slices.ContainsFunc(rows, func(row []string) bool { return row[0] == strconv.FormatUint(backend, 10) }) != want {
			t.Errorf("connection %d is open: %v, but the list is %v", backend, want, rows)
		}
	}
	_, err = db.Exec(other, "DO 1")
	must(t, err)
}
