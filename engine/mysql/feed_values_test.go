package mysql

import (
	"encoding/json"
	"strings"
	"testing"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func feedNotes(t *testing.T, e *Engine, admin db.Conn, columns string) {
	must(t, e.CreateFeed(admin, testObjects))
	must(t, execAll(admin, "DROP TABLE IF EXISTS notes", "DELETE FROM pending", "CREATE TABLE notes (id int PRIMARY KEY, "+columns+")"))
	must(t, e.AttachFeed(admin, testObjects, testTables, func(db.FeedHole) error { return nil }))
}

func TestRecordedRowsAreValidJSON(t *testing.T) {
	e, dial := startShard(t)
	conn := dial()
	feedNotes(t, e, conn, "body json")
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	asString := map[string]bool{
		`{"path": "C:\\dir \"1.\" 1e - é😀"}`: false, `[-1.5, true, false, null]`: false, `"text"`: false, "null": false, nested(30): false,
	}
	if e.shards.Server().Maria {
		must(t, execAll(conn, "SET check_constraint_checks = OFF"))
		asString[`[1E+05, -0.0e-1, "\u00e9\/\n"]`] = false
		for _, text := range []string{`{"path":"C:\dir é😀"}`, `{"\d":1}`, `[1.]`, `[1.e5]`, `{"a":1e}`, `[1e-+5]`, `[-]`, `1,2`, ``, nested(31)} {
			asString[text] = true
		}
	} else {
		asString[nested(99)], asString[nested(100)] = false, true
	}
	for text, quoted := range asString {
		must(t, execAll(conn, "DELETE FROM pending", "INSERT INTO notes VALUES (1, "+textLiteral(text)+")", "DELETE FROM notes"))
		rows, err := db.Strings(conn, "SELECT row_data FROM pending WHERE JSON_EXTRACT(row_data, '$.id') = 1")
		if err != nil || len(rows) != 2 {
			t.Errorf("%s: a filter finds %d changes of 2: %v", text, len(rows), err)
		}
		for _, row := range rows {
			var recorded struct{ Body json.RawMessage }
			err := json.Unmarshal([]byte(row[0]), &recorded)
			got := string(recorded.Body)
			if quoted && err == nil {
				err = json.Unmarshal(recorded.Body, &got)
			}
			if err != nil || got != text {
				t.Errorf("%s is recorded as %s: %v", text, row[0], err)
			}
		}
	}
}

func TestRowTooLargeToRecord(t *testing.T) {
	e, dial := startShard(t)
	must(t, execAll(dial(), "SET GLOBAL max_allowed_packet = 1048576"))
	for _, settings := range []string{"sql_mode = 'STRICT_ALL_TABLES'", "sql_mode = ''", "sql_mode = '', max_error_count = 0, sql_notes = 0"} {
		conn := dial()
		must(t, execAll(conn, "SET "+settings))
		feedNotes(t, e, conn, "bytes longblob, words longtext")
		must(t, execAll(conn, "INSERT INTO notes VALUES (1, REPEAT('x', 500000), NULL)"))
		for _, sql := range []string{
			"INSERT INTO notes VALUES (2, REPEAT('x', 600000), NULL)", "INSERT IGNORE INTO notes VALUES (2, NULL, NULL), (3, REPEAT('x', 600000), NULL)",
			"UPDATE IGNORE notes SET bytes = REPEAT('x', 600000)", "UPDATE notes SET words = REPEAT('x', 100000)",
		} {
			if err := execAll(conn, sql); !sqlerr.Is(err, sqlerr.PastLimit) || !strings.Contains(err.Error(), "feed") {
				t.Errorf("with %s, %s: got %v, want an error that names the feed", settings, sql, err)
			}
		}
		rows, err := db.Strings(conn, "SELECT LENGTH(row_data) > 1000000 FROM pending UNION ALL SELECT LENGTH(bytes) = 500000 FROM notes")
		if must(t, err); len(rows) != 2 || rows[0][0] != "1" || rows[1][0] != "1" {
			t.Errorf("with %s, more is left than the first row and its change: %v", settings, rows)
		}
	}
}
