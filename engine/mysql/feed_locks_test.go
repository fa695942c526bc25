package mysql

import (
	"slices"
	"testing"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// MariaDB's lists leave out a table that DDL holds: at once inside a transaction, and otherwise after the lock time-out.
func TestTableUnderDDLIsNotMisjudged(t *testing.T) {
	e, dial := startShard(t)
	admin, reader, renamer := dial(), dial(), dial()
	if !e.shards.Server().Maria {
		return
	}
	must(t, execAll(admin, "CREATE TABLE notes (id int PRIMARY KEY)", "CREATE TABLE z_last (id int)"))
	cat, err := admin.LoadCatalog()
	must(t, err)
	must(t, execAll(reader, "BEGIN", "SELECT * FROM z_last"))
	renamer.Start(&db.Query{SQL: "RENAME TABLE notes TO t1, t1 TO notes, z_last TO t2, t2 TO z_last"})
	renamer.Flush()
	for waiting := [][]string(nil); len(waiting) == 0; time.Sleep(10 * time.Millisecond) {
		waiting, err = db.Strings(admin, "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'")
		must(t, err)
	}

	for _, setting := range []string{"DO 0", "SET max_error_count = 0, sql_select_limit = 1"} {
		must(t, execAll(reader, setting))
		if access, err := e.FeedAccess(reader, cat, testTables, false); !e.IsLockTimeout(err) {
			t.Errorf("after %s, a reader may see %+v: %v", setting, access, err)
		}
	}
	must(t, execAll(admin, "SET lock_wait_timeout = 0, max_error_count = 0"))
	must(t, e.SetUpAdmin(admin))
	if err := e.CheckFed(admin, testTables[0]); !e.IsLockTimeout(err) {
		t.Errorf("the check of the table gives %v", err)
	}
	cat, err = admin.LoadCatalog()
	if must(t, err); !slices.Equal(cat.Locked, []catalog.Name{testTables[0].Name}) {
		t.Errorf("the catalog has %v as locked", cat.Locked)
	}
}
