package integration

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	"riffle/integration/testbed"
)

const fileTables = `[{name: words, key: word, placement: hash}, {name: people, key: id}, {name: posts, key: author, id: id},
  {name: slips, key: till, placement: hash}, {name: units, reference: true}, {name: tokens, key: token, placement: hash}, {name: nodes, key: tree, placement: hash}]`

func loadsFiles(b *bulkBed) {
	id, dense := b.engine.Pick("bigint GENERATED ALWAYS AS IDENTITY", "bigint AUTO_INCREMENT"), b.engine.Pick("serial", "int AUTO_INCREMENT")
	text := b.engine.Pick(`text COLLATE "C"`, "varchar(100) COLLATE utf8mb4_bin")
	b.Exec("CREATE TABLE words (lead_in "+text+", word "+text+" NOT NULL, note "+b.engine.Pick("text", "longtext")+")",
		"CREATE TABLE people (id "+id+" PRIMARY KEY, name varchar(20) NOT NULL, age int CHECK (age >= 0))",
		"CREATE TABLE posts (id "+id+" PRIMARY KEY, author bigint NOT NULL, body varchar(20))",
		"CREATE TABLE slips (id "+dense+" PRIMARY KEY, till int NOT NULL)",
		"CREATE TABLE units (id "+dense+" PRIMARY KEY, name varchar(20), made "+
			b.engine.Pick("timestamptz DEFAULT clock_timestamp(), luck float8 DEFAULT random())", "datetime(6) DEFAULT CURRENT_TIMESTAMP(6), luck varchar(40) DEFAULT (uuid()))"),
		"CREATE TABLE tokens (token "+b.engine.Pick("text DEFAULT gen_random_uuid()", text+" DEFAULT (uuid())")+" NOT NULL, n int)",
		"CREATE TABLE diary (n "+dense+" PRIMARY KEY, entry varchar(20))")
	b.run("random files", readsRandomFiles)
	b.run("ids", generatesIDs)
	b.run("defaults", evaluatesDefaults)
	b.run("first shard", loadsFirstShard)
	b.run("large rows", loadsLargeRows)
	b.run("atomic", failsWhole)
	defer b.run("shard killed", losesAShard) // last, since it ends the connections to that shard
	if b.engine == testbed.MySQL {
		b.run("options", loadDataOptions)
		return
	}
	b.run("options", copyOptions)
	b.run("binary", copiesBinary)
	b.run("protocol", copyProtocol)
	b.run("exports", copiesOut)
}

// A fileFormat is a statement's options, and the pieces from which to make its files.
type fileFormat struct {
	options, delimiter, ending string
	pieces                     []string
}

func (b *bulkBed) fileFormats() []fileFormat {
	escapes := []string{`\\`, `\N`, `\n`, `\t`, `\101`, `\x4`, `\q`, "\\\n", "\\\t", `\`, "\r", `"`}
	quotes := []string{`"`, `""`, `"a,b"`, "\"c\nd\"", "\"e\r\nf\"", `"g""h"`, `\`, `\"`, "NULL", `"NULL"`, " "}
	if b.engine == testbed.Postgres {
		return []fileFormat{
			{"", "\t", "\n", escapes}, {"(DELIMITER '|', NULL 'a', HEADER)", "|", "\r\n", append(escapes, `\|`)},
			{"CSV", ",", "\n", quotes}, {"CSV HEADER", ",", "\r\n", quotes}, {"(FORMAT csv)", ",", "\r", quotes},
			{`(FORMAT csv, ESCAPE '\', NULL 'NULL', FORCE_NULL (note), FORCE_NOT_NULL (word))`, ",", "\n", quotes},
			{`DELIMITER ';' CSV QUOTE '''' WHERE word <> 'a'`, ";", "\n", []string{"'", "''", "'a;b'", "'c\nd'", `"`}},
		}
	}
	return []fileFormat{
		{"", "\t", "\n", escapes}, {`FIELDS ESCAPED BY '' LINES TERMINATED BY '\r\n' IGNORE 1 LINES`, "\t", "\r\n", escapes},
		{`FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"'`, ",", "\n", append(quotes, `\N`, `\,`)},
		{`COLUMNS TERMINATED BY 0x2c ENCLOSED BY '"' ESCAPED BY '"' LINES TERMINATED BY '\r\n' IGNORE 2 ROWS`, ",", "\r\n", quotes},
		{`FIELDS TERMINATED BY '||' LINES STARTING BY 'a' TERMINATED BY '|\n'`, "||", "|\n", []string{"|", `\|`, "\n"}},
		{`FIELDS TERMINATED BY ',' ENCLOSED BY '"' (@x, word) SET note = CONCAT(@x, '!')`, ",", "\n", quotes},
	}
}

func (f fileFormat) draw(random *rand.Rand) string {
	var file strings.Builder
	oddity := 2 + random.IntN(12)
	for range random.IntN(7) {
		fields := make([]string, 3)
		if random.IntN(20) == 0 {
			fields = make([]string, 1+random.IntN(4))
		}
		for i := range fields {
			for range 1 + random.IntN(2) {
				if random.IntN(oddity) == 0 {
					fields[i] += f.pieces[random.IntN(len(f.pieces))]
				} else {
					fields[i] += []string{"a", "b", "é", "😀", "x7"}[random.IntN(5)]
				}
			}
		}
		file.WriteString(strings.Join(fields, f.delimiter) + f.ending)
	}
	if random.IntN(3) == 0 {
		return strings.TrimSuffix(file.String(), f.ending)
	}
	return file.String()
}

func readsRandomFiles(b *bulkBed) {
	riffle, oracle, formats, accepted := b.fileClient(b.riffleURL), b.fileClient(b.oracleURL), b.fileFormats(), 0
	seeds := testbed.Seeds(120)
	for _, seed := range seeds {
		format := formats[seed%uint64(len(formats))]
		statement, file := b.intoTable("words")+" "+format.options, format.draw(rand.New(rand.NewPCG(seed, 0)))
		got := riffle.load(statement, iotest.HalfReader(strings.NewReader(file)))
		if got.State == "0A000" && b.engine == testbed.MySQL && (strings.Contains(got.Message, "no field") || strings.Contains(got.Message, "NULL")) {
			continue // one database makes a key up for such a row
		}
		want := oracle.load(statement, strings.NewReader(file))
		if _, line, own := strings.Cut(got.Message, ", in line "); own && want.Line != "" && strings.Contains(want.Line+" ", "line "+strings.Fields(line)[0]+" ") {
			got.Line = want.Line
		}
		if strings.Contains(statement, "WHERE") && got.State != "" && want.State != "" {
			continue // either of two bad lines may be named
		}
		if got.Rows != want.Rows || got.State != want.State || got.Line != want.Line && !strings.Contains(want.Message, "found in data") {
			b.Fatalf("%s with %q\n  got  %+v\n  want %+v\n  %s", statement, file, got, want, testbed.Replay(seed))
		}
		accepted += int(min(got.Rows, 1))
		b.sameRows("SELECT * FROM words", statement, strconv.Quote(file), testbed.Replay(seed))
		b.wantPlaced("SELECT word FROM words", slotOfText)
		if seed%40 == 0 {
			b.Exec("DELETE FROM words")
		}
	}
	if accepted < len(seeds)/4 {
		b.Errorf("only %d of %d files had rows and were valid", accepted, len(seeds))
	}
}

func (b *bulkBed) intoColumns(table, columns string) string {
	return b.intoTable(table + " (" + columns + ")")
}

func generatesIDs(b *bulkBed) {
	const count = 20_000
	c := b.fileClient(b.riffleURL)
	c.wantRows(count, b.intoColumns("people", "name"), numberedLines(count, func(n int) string { return fmt.Sprint("p", n) }))
	if counts := b.wantPlaced("SELECT id FROM people", slotOfID); slices.Min(counts) < count/4 {
		b.Errorf("new root rows are not spread: %v", counts)
	}
	people := b.Riffle.Rows("SELECT id FROM people ORDER BY name LIMIT 500")
	c.wantRows(count, b.intoColumns("posts", "body, author"), numberedLines(count, func(n int) string { return "b\t" + people[n%500][0] }))
	b.wantPlaced("SELECT id, author FROM posts", slotOfID)
	b.Riffle.WantValue("SELECT count(*) FROM posts WHERE id >> 43 = author >> 43", fmt.Sprint(count))
	c.wantError("0A000", b.intoTable("posts"), fmt.Sprintf("%d\t%d\tfine\n%[2]d\t7\tastray\n", 5<<43+900_000, 5<<43), "different slots", "line 2")

	c.wantRows(count, b.intoColumns("slips", "till"), numberedLines(count, func(n int) string { return fmt.Sprint(n % 50) }))
	b.Riffle.WantValue("SELECT count(DISTINCT id) FROM slips", fmt.Sprint(count))
	c.wantRows(2, b.intoTable("slips"), "900000\t1\n900001\t2\n")
	c.wantRows(1, b.intoColumns("slips", "till"), "77\n")
	b.Riffle.WantValue("SELECT count(*) FROM slips WHERE till = 77 AND id > 900001", "1")
	c.wantRows(count, b.intoTable("slips"), numberedLines(count, func(n int) string { return fmt.Sprint(2_000_000+n, "\t", n%50) }))
	repeats := numberedLines(2, func(n int) string { return "950000\t" + b.shards[n].Value("SELECT min(till) FROM slips") })
	c.wantError(b.engine.Pick("23505", "0A000"), b.intoTable("slips"), repeats, "950000", "in line 2")
}

func evaluatesDefaults(b *bulkBed) {
	c := b.fileClient(b.riffleURL)
	c.wantRows(5000, b.intoColumns("units", "name"), numberedLines(5000, func(n int) string { return fmt.Sprint("u", n) }))
	check(b, compareCopies(b.shards, "SELECT * FROM units ORDER BY id"))
	b.Riffle.WantValue("SELECT count(DISTINCT luck) FROM units WHERE made IS NOT NULL", "5000")
	c.wantRows(100, b.intoColumns("tokens", "n"), numberedLines(100, func(n int) string { return fmt.Sprint(n) }))
	if counts := b.wantPlaced("SELECT token FROM tokens", slotOfText); slices.Min(counts) == 0 {
		b.Errorf("the keys' defaults do not differ: %v", counts)
	}
	c.wantError("0A000", b.intoColumns("units", "name")+b.engine.Pick(" WHERE random() < 0.5", " SET luck = rand()"), "x\n", "varies")
}

func loadsFirstShard(b *bulkBed) {
	c := b.fileClient(b.riffleURL)
	c.wantRows(2, b.intoColumns("diary", "entry"), "a\nb\n")
	b.shards[0].WantValue("SELECT max(n) FROM diary", "2")
	c.exec("CREATE TEMPORARY TABLE jottings (n int)")
	c.wantRows(3, b.intoTable("jottings"), "1\n2\n3\n")
	c.exec("INSERT INTO diary (n) SELECT 10 + n FROM jottings")
	b.Riffle.WantValue("SELECT count(*) FROM diary", "5")
	c.wantError(b.engine.Pick("42P01", "42S02"), b.intoTable("missing"), "1\n")
	c.wantError(b.engine.Pick("42703", "42S22"), b.intoColumns("people", "missing"), "1\n")
	b.Riffle.WantState(b.engine.Pick("COPY people FROM 'people.txt'", "LOAD DATA INFILE 'people.txt' INTO TABLE people"), "0A000")
}

func loadsLargeRows(b *bulkBed) {
	b.Exec("DELETE FROM words")
	long := strings.Repeat(`z\\`, 1<<20)
	b.fileClient(b.riffleURL).wantRows(3, b.intoTable("words"), "\tone\t"+long+"\n\ttwo\tshort\n\tthree\t"+long)
	b.Riffle.WantValue("SELECT sum(length(note)) FROM words", fmt.Sprint(4<<20+5))
}

func failsWhole(b *bulkBed) {
	b.Exec("DELETE FROM people")
	c, into := b.fileClient(b.riffleURL), b.intoTable("people")
	good := numberedLines(30_000, func(n int) string { return fmt.Sprintf("%d\tname\t1", int64(n%1024)<<43+int64(n)+1) })
	c.wantError(b.engine.Pick("22P02", "0A000"), into, good+"many\tname\t1\n"+good, "line 30001", "many")
	c.wantError(b.engine.Pick("22P02", "0A000"), into, "\uFEFF5\tname\t1\n", "line 1", b.engine.Pick("bigint", "byte order mark"))
	c.wantError(b.engine.Pick("22P02", "0A000"), into, "id\tname\tage\n", "line 1", b.engine.Pick("bigint", "header"))
	c.wantError(b.engine.Pick("22P02", "0A000"), b.intoColumns("posts", "author"), "5\n\n", "line 2", b.engine.Pick("bigint", "empty"))
	b.Riffle.WantValue("SELECT count(*) FROM people", "0")

	// A failed load leaves the transaction's earlier work.
	first, second := filepath.Join(b.TempDir(), "first"), filepath.Join(b.TempDir(), "second")
	more := numberedLines(30_000, func(n int) string { return fmt.Sprintf("%d\tmore\t1", int64(n%1024)<<43+1e6+int64(n)) })
	check(b, errors.Join(os.WriteFile(first, []byte(good), 0o600), os.WriteFile(second, []byte(more+"x\n"+more), 0o600)))
	load := b.engine.Pick("\\copy people from '%s'\n", "LOAD DATA LOCAL INFILE '%s' INTO TABLE people;\n")
	script := fmt.Sprintf("BEGIN;\n"+load+load+"COMMIT;\n", first, second)
	_, complaints, _ := b.tryTool(b.engine.Pick("psql", "mariadb mysql"), script,
		b.login(b.riffleURL, strings.Fields(b.engine.Pick("--no-psqlrc --set=ON_ERROR_ROLLBACK=on", "--local-infile=1 --force"))...)...)
	if !strings.Contains(complaints, "line 30001") {
		b.Errorf("want an error in line 30001, got %s", complaints)
	}
	b.Riffle.WantValue("SELECT count(*) FROM people", "30000")
}

// A killer is a part of a file that has no bytes. It kills a server once that has begun to take rows.
type killer struct {
	*bulkBed
	shard int
}

func (k killer) Read([]byte) (int, error) {
	deadline := time.Now().Add(testbed.Patience)
	for (&testbed.Cluster{Engine: k.engine}).Running(k.shards[k.shard:k.shard+1], k.engine.Pick("COPY", "LOAD DATA")) == 0 {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			return 0, errors.New("the load never reached the shard")
		}
	}
	k.servers[k.shard].Kill()
	return 0, io.EOF
}

func losesAShard(b *bulkBed) {
	b.Exec("DELETE FROM posts")
	c, into := b.fileClient(b.riffleURL), b.intoColumns("posts", "author, body")
	half := numberedLines(30_000, func(n int) string { return fmt.Sprintf("%d\tbody", int64(n%1024)<<43) })
	if got := c.load(into, io.MultiReader(strings.NewReader(half), killer{b, 1}, strings.NewReader(half))); got.State != "58000" {
		b.Errorf("want 58000, got %+v", got)
	}
	check(b, b.servers[1].Restart())
	testbed.Eventually(b, "the shard is back", func() bool { return b.Riffle.Run("SELECT count(*) FROM posts", testbed.Plain).Err == nil })
	b.Riffle.WantValue("SELECT count(*) FROM posts", "0")
	c.wantRows(30_000, into, half)
}

func loadDataOptions(b *bulkBed) {
	b.Exec("DELETE FROM people")
	riffle, oracle := b.fileClient(b.riffleURL), b.fileClient(b.oracleURL)
	far := int64(900) << 43
	warnings := func(c *fileClient) (all []string) {
		for rows := must(c.mysql.QueryContext(b.Context(), "SHOW WARNINGS"))(b); rows.Next(); {
			var level, code, message string
			check(b, rows.Scan(&level, &code, &message))
			all = append(all, message)
		}
		return slices.Sorted(slices.Values(all))
	}
	for _, step := range []struct{ conflicts, rest, file string }{
		{"", "IGNORE 1 LINES", fmt.Sprintf("id\n1\tAda\t1\n%d\tBob\told\n2\tCy\n%d\tDi\t4\textra\n", far, far+1)},
		{"IGNORE", "", fmt.Sprintf("1\tAgain\t2\n%d\tEve\t5\n", far+2)},
		{"REPLACE", "CHARACTER SET latin1 (`ID`, Name)", fmt.Sprintf("1\tRen\xe9\n%d\tFay\n", far)},
	} {
		statement := "load data local infile 'file' " + step.conflicts + " into table people " + step.rest
		got, want := riffle.load(statement, strings.NewReader(step.file)), oracle.load(statement, strings.NewReader(step.file))
		if told, wantTold := warnings(riffle), warnings(oracle); got != want || !slices.Equal(told, wantTold) {
			b.Errorf("%s\n  got  %+v %q\n  want %+v %q", statement, got, told, want, wantTold)
		}
		b.sameRows("SELECT * FROM people")
	}
	riffle.wantRows(4, b.intoTable("people"), "\\N\tnew\t1\n0\tnew\t1\n\tnew\t1\n77\tnew\t1\n")
	b.wantPlaced("SELECT id FROM people", slotOfID)
	riffle.wantError("0A000", b.intoColumns("posts", "author"), "5\r\n", "CRLF")
	riffle.wantError("0A000", b.intoTable("words")+" CHARACTER SET latin1", "\tcaf\xe9\tx\n", "UTF-8")
	riffle.wantError("0A000", b.intoColumns("people", "name, id, age"), "Ida\t20\t7\nRen\xe9\t21\t8\n", "CHARACTER SET latin1")
	riffle.wantRows(1, b.intoColumns("people", "id, name, @posts")+" SET age = @posts", "22\tZoë\t8\n")
	for _, rest := range []string{"FIELDS TERMINATED BY ''", "(@a, name) SET id = @a", "CHARACTER SET sjis", "(name) SET age = (SELECT count(*) FROM posts)"} {
		riffle.wantError("0A000", b.intoTable("people")+" "+rest, "1\tx\n")
	}
}
