package integration

import (
	"fmt"
	"testing"

	"riffle/integration/testbed"
)

// MariaDB's catalog leaves out a view that DDL holds. Taken for an unlisted table, it would give the first shard's rows only.
func TestNewViewUnderALock(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		if bed.Dialect == "mysql8" {
			return // whose dictionary shows it
		}
		blank := bed.Blank(t, []string{"0-511", "512-1023"}, "tables: [{name: notes, key: id}]\n", []string{
			"CREATE TABLE notes (id bigint PRIMARY KEY)", "CREATE TABLE z_last (id int)",
			"CREATE PROCEDURE count_notes() SELECT count(*) FROM all_notes",
		})
		app := blank.Riffle.Connect(t)
		app.Exec("SET lock_wait_timeout = 1", fmt.Sprintf("INSERT INTO notes VALUES (%d), (%d)", testbed.ID(0, 1), testbed.ID(512, 1)))

		for _, shard := range blank.ConnectShards(t) {
			shard.Exec("CREATE VIEW all_notes AS SELECT id FROM notes")
		}
		holder, renamer := testbed.Connect(t, blank.Shards[0].URL), testbed.Connect(t, blank.Shards[0].URL)
		holder.Exec("BEGIN", "SELECT * FROM z_last")
		renamed := renamer.Start("RENAME TABLE all_notes TO t1, t1 TO all_notes, z_last TO t2, t2 TO z_last")
		testbed.Eventually(t, "the renaming holds the view", func() bool {
			return holder.Value("SELECT count(*) FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'") == "1"
		})
		app.WantState("SELECT count(*) FROM all_notes", "40001")
		app.WantState("CALL count_notes()", "40001")
		app.WantValue("SELECT count(*) FROM notes", "2")

		holder.Exec("COMMIT")
		if err := (<-renamed).Err; err != nil {
			t.Fatal(err)
		}
		app.WantState("CALL count_notes()", "0A000")
		app.WantValue("SELECT count(*) FROM all_notes", "2")
	})
}
