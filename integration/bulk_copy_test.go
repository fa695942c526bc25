package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing/iotest"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"riffle/integration/testbed"
)

func copyOptions(b *bulkBed) {
	b.Exec("DELETE FROM people", "DELETE FROM words")
	c := b.fileClient(b.riffleURL)
	c.wantRows(2, "COPY people (name, age) FROM STDIN (FORMAT csv, HEADER MATCH)", "name,age\r\nAda,1\r\nBob,2\r\n")
	c.wantError("22P04", "COPY people (name, age) FROM STDIN (FORMAT csv, HEADER MATCH)", "age,name\n")
	c.wantRows(1, "COPY people (name) FROM STDIN", "Cy\n\\.\nignored\n")
	c.wantRows(0, "COPY people FROM STDIN", "")
	c.wantRows(2, "COPY words FROM STDIN WHERE word IS NOT NULL", "\ta\t\n\t\\N\t\n\tb\t\n")
	c.wantError("23502", "COPY words FROM STDIN", "\ta\t\n\t\\N\t\n", "line 2")
	c.wantError("0A000", "COPY words FROM STDIN (ENCODING 'latin1')", "\tcaf\xe9\t\n", "UTF-8", "line 1")
	c.wantRows(1, "COPY words FROM STDIN (ENCODING 'latin1')", "\tcafe\tcaf\xe9\n")
	b.Riffle.WantValue("SELECT note FROM words WHERE word = 'cafe'", "café")
	c.wantError("42601", "COPY people FROM STDIN (COLOUR 'red')", "")
	c.wantError("22023", "COPY people FROM STDIN (DELIMITER 'x')", "")
	b.Riffle.WantState("COPY people TO PROGRAM 'true'", "0A000")

	// The line is past the first round, and other shards fail in later ones.
	ages := numberedLines(280_000, func(n int) string { return "x\t" + []string{"1", "-1"}[min(n/270_000, 1)] })
	c.wantError("23514", "COPY people (name, age) FROM STDIN", ages, "line 270001")
	broken := io.MultiReader(strings.NewReader(ages[:1<<20]), iotest.ErrReader(errors.New("disk on fire")))
	if got := c.load("COPY people (name, age) FROM STDIN", broken); got.State != "57014" || !strings.Contains(got.Message, "disk on fire") {
		b.Errorf("want the client's reason for giving up, got %+v", got)
	}
	b.Riffle.WantValue("SELECT count(*) FROM people", "3")

	b.Exec("CREATE TABLE nodes (tree int, n int, parent int, PRIMARY KEY (tree, n), FOREIGN KEY (tree, parent) REFERENCES nodes)",
		"CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '%', repeat('!', 2000); RETURN NEW; END$$",
		"CREATE TRIGGER shout BEFORE INSERT ON nodes FOR EACH ROW EXECUTE FUNCTION shout()")
	c.wantRows(9000, "COPY nodes FROM STDIN", numberedLines(9000, func(n int) string { return fmt.Sprintf("%d\t%d\t2999", n%3, n/3) }))

	if b.Oracle.Value("SELECT current_setting('server_version_num')::int >= 170000") == "t" {
		c.wantRows(2, "COPY people FROM STDIN (ON_ERROR ignore, DEFAULT 'D')", "D\tAda\t1\nbad\tBob\t1\n5\tCy\tbad\nD\tDi\t4\n")
		b.wantPlaced("SELECT id FROM people", slotOfID)
		c.wantRows(1, "COPY units FROM STDIN (DEFAULT 'D')", "D\tx\tD\tD\n")
		check(b, compareCopies(b.shards, "SELECT * FROM units ORDER BY id"))
	}
}

func copiesBinary(b *bulkBed) {
	b.Exec("DELETE FROM words", "DELETE FROM posts", "DELETE FROM units")
	conn := connectPgx(b.T, b.riffleURL)
	send := func(table string, columns []string, row func(n int) []any) {
		b.Helper()
		rows := pgx.CopyFromSlice(500, func(n int) ([]any, error) { return row(n), nil })
		if count := must(conn.CopyFrom(b.Context(), pgx.Identifier{table}, columns, rows))(b); count != 500 {
			b.Errorf("%s: want 500 rows, got %d", table, count)
		}
	}
	send("words", []string{"note", "word"}, func(n int) []any { return []any{nil, fmt.Sprint("wörd\n", n)} })
	b.wantPlaced("SELECT word FROM words", slotOfText)
	send("posts", []string{"author"}, func(n int) []any { return []any{int64(n) << 44} })
	b.wantPlaced("SELECT id, author FROM posts", slotOfID)
	send("units", []string{"name"}, func(int) []any { return []any{"x"} })
	check(b, compareCopies(b.shards, "SELECT * FROM units ORDER BY id"))

	c := b.fileClient(b.riffleURL)
	var file bytes.Buffer
	must(c.postgres.CopyTo(b.Context(), &file, "COPY words TO STDOUT (FORMAT binary)"))(b)
	c.wantRows(500, "COPY words FROM STDIN BINARY", file.String())
	c.wantError("22P04", "COPY words FROM STDIN BINARY", file.String()[:file.Len()-4], "line 500")
	c.wantError("22P04", "COPY words FROM STDIN BINARY", "a\tb\tc\n", "signature")
	b.Riffle.WantValue("SELECT count(*) FROM words", "1000")
}

func copyProtocol(b *bulkBed) {
	rows := func(text string) messages {
		return messages{&pgproto3.CopyData{Data: []byte(text[:3])}, &pgproto3.Flush{}, &pgproto3.CopyData{Data: []byte(text[3:])}}
	}
	done, count := messages{&pgproto3.CopyDone{}}, simple("SELECT count(*) FROM words")
	described := messages{parse("", "COPY words FROM STDIN"), bindTo("", ""), &pgproto3.Describe{ObjectType: 'P'}, execute("", 0)}
	const three = "\ta\t\n\tb\t\n\tc\t\n"
	for name, script := range map[string]messages{
		"extended":       slices.Concat(described, rows(three), done, synced),
		"in a message":   slices.Concat(simple("SELECT 1; COPY words FROM STDIN; SELECT 1/0"), rows(three), done),
		"in a pipeline":  slices.Concat(extended("COPY words FROM STDIN"), rows(three), done, extended("SELECT * FROM missing"), synced),
		"called off":     slices.Concat(simple("COPY words FROM STDIN"), rows(three), messages{&pgproto3.CopyFail{Message: "no"}}),
		"a bad row":      slices.Concat(described, rows(three+"x\n"), done, synced),
		"out":            slices.Concat(extended("COPY (SELECT id FROM slips LIMIT 0) TO STDOUT CSV HEADER"), extended("COPY words TO STDOUT"), synced),
		"out, in a fail": slices.Concat(simple("BEGIN; SELECT 1/0"), simple("COPY words TO STDOUT"), simple("ROLLBACK")),
	} {
		b.Exec("DELETE FROM words")
		script = slices.Concat(script, count)
		if err := testbed.DiffRows(transcript(b.T, b.riffleURL, script), transcript(b.T, b.oracleURL, script)); err != nil {
			b.Errorf("%s: %v", name, err)
		}
	}
}

func copiesOut(b *bulkBed) {
	b.Exec("DELETE FROM words", "DELETE FROM diary", "INSERT INTO diary VALUES (1, 'a,b')",
		`INSERT INTO words SELECT n, w || n % 3, w FROM generate_series(1, 9) n,
			unnest(ARRAY['', 'é', E'\t\n\r\b\\', '"', 'a,b', '\.', 'NULL', '|', '''']) w UNION ALL SELECT NULL, 'last', NULL`)
	export := func(c *fileClient, statement string) (string, loaded) {
		var file strings.Builder
		tag, err := c.postgres.CopyTo(b.Context(), &file, statement)
		return file.String(), loaded{Rows: tag.RowsAffected(), State: testbed.SQLState(err)}
	}
	riffle, oracle := b.fileClient(b.riffleURL), b.fileClient(b.oracleURL)
	for _, source := range []string{
		"words", "public.words (note, word)", "diary", "missing", "words (missing)",
		"(SELECT * FROM words ORDER BY word DESC, lead_in LIMIT 50 OFFSET 7)", `(SELECT note FROM words ORDER BY note COLLATE "C")`,
		"(SELECT word, note FROM words WHERE word = 'last')", "(SELECT length(note) AS note, count(*), avg(length(word)) FROM words GROUP BY 1 ORDER BY 1)",
		"(SELECT note FROM words WHERE false)", "(SELECT missing FROM words)", "(UPDATE words SET note = note RETURNING 1 AS note)", "(UPDATE words SET note = note)",
	} {
		for _, options := range []string{"", "BINARY", "CSV HEADER", "(DELIMITER '|', NULL 'NULL', HEADER)",
			`(FORMAT csv, QUOTE '''', ESCAPE '\', NULL 'NULL')`, "(FORMAT csv, FORCE_QUOTE (note))", "(QUOTE 'x')"} {
			statement := "COPY " + source + " TO STDOUT " + options
			got, gotEnd := export(riffle, statement)
			want, wantEnd := export(oracle, statement)
			if !strings.HasPrefix(source, "(") { // a table's rows come in any order, after one header
				head := min(len(got), len(want), 5*strings.Count(options, "HEADER"))
				got, want = got[:head]+string(slices.Sorted(slices.Values([]byte(got)))), want[:head]+string(slices.Sorted(slices.Values([]byte(want))))
			}
			if got != want || gotEnd != wantEnd && (gotEnd.State == "" || options != "(QUOTE 'x')") {
				b.Errorf("%s\n  got  %+v %.300q\n  want %+v %.300q", statement, gotEnd, got, wantEnd, want)
			}
		}
	}
	page, _ := export(riffle, "COPY (SELECT riffle_cursor(), riffle_has_more() FROM slips WHERE riffle_after(NULL) ORDER BY id LIMIT 3) TO STDOUT")
	if strings.Count(page, "\tt\n") != 3 {
		b.Errorf("want a page of three rows, got %q", page)
	}
}
