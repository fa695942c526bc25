package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/child"
	"riffle/internal/localdb"
)

// jobRunner runs riffle export and riffle batch on one cluster.
type jobRunner struct {
	t           *testing.T
	dir, config string
}

func newJobRunner(t *testing.T, cluster *testbed.Cluster, lines string) jobRunner {
	j := jobRunner{t: t, dir: t.TempDir()}
	j.config = filepath.Join(j.dir, "riffle.yaml")
	if err := os.WriteFile(j.config, []byte(cluster.Config()+lines), 0o600); err != nil {
		t.Fatal(err)
	}
	return j
}

func (j jobRunner) argv(args []string) []string {
	return append([]string{testbed.Program(j.t), args[0], "--config", j.config}, args[1:]...)
}

func (j jobRunner) try(args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(j.t.Context(), testbed.Patience)
	defer cancel()
	var out, notes bytes.Buffer
	cmd := child.Command(ctx, nil, j.argv(args)...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	err = cmd.Run()
	return out.String(), notes.String(), err
}

// must runs a job that has to succeed and to say something, and returns its standard output.
func (j jobRunner) must(says string, args ...string) string {
	j.t.Helper()
	stdout, stderr, err := j.try(args...)
	if err != nil || !strings.Contains(stdout+stderr, says) {
		j.t.Fatalf("%q: %v, and it was to say %q:\n%.500s\n%s", args, err, says, stdout, stderr)
	}
	return stdout
}

func (j jobRunner) fails(says string, args ...string) {
	j.t.Helper()
	if _, stderr, err := j.try(args...); err == nil || !strings.Contains(stderr, says) {
		j.t.Errorf("%q: %v, and it was to fail with %q:\n%s", args, err, says, stderr)
	}
}

// start returns a job that is running, once it has come further.
func (j jobRunner) start(progress func() int, args ...string) *child.Process {
	j.t.Helper()
	before := progress()
	ctx, cancel := context.WithTimeout(j.t.Context(), testbed.Patience)
	defer cancel()
	process, err := child.Start(ctx, child.Program{Argv: j.argv(args), Log: filepath.Join(j.dir, rand.Text())}, func(context.Context) error {
		if progress() <= before {
			return fmt.Errorf("it is still at %d", before)
		}
		return nil
	})
	if err != nil {
		j.t.Fatal(err)
	}
	j.t.Cleanup(process.Kill)
	return process
}

func readCSV(t *testing.T, path string) [][]string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[1:]
}

func TestExportSurvivesKills(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		j := newJobRunner(t, &bed.Cluster, "cursor: {ttl: 1ms}\n")
		path := filepath.Join(j.dir, "out.csv")
		saved := func() int {
			var checkpoint struct{ Rows int }
			text, _ := os.ReadFile(path + ".checkpoint")
			_ = json.Unmarshal(text, &checkpoint)
			return checkpoint.Rows
		}
		const query = "SELECT id, state, price FROM parcels p WHERE price > 1 OR weight IS NULL -- dear\nORDER BY delivered_at DESC, id DESC;"
		want := testbed.Connect(t, bed.OracleURL).Rows(query)
		slowly := "--rate=" + strconv.Itoa(len(want)/30)
		for _, parallel := range []string{"--parallel=1", "--parallel=2"} {
			args := []string{"export", parallel, "-o", path, query}
			for round := range 2 {
				process := j.start(saved, append(args, slowly)...)
				if round == 0 {
					j.fails("another export", args...)
				}
				time.Sleep(120 * time.Millisecond) // so that the file is ahead of its checkpoint
				process.Kill()
			}
			j.fails("another query", "export", "-o", path, "SELECT id FROM parcels")
			checkpoint, err := os.ReadFile(path + ".checkpoint")
			check(t, err)
			check(t, os.WriteFile(path+".checkpoint", []byte(`{"segments": 7, "version": 2}`), 0o600))
			j.fails("has format 2", args...)
			check(t, os.WriteFile(path+".checkpoint", checkpoint, 0o600))
			j.must("Going on after", append(args, "--progress")...)
			got := readCSV(t, path)
			if parallel != "--parallel=1" {
				slices.SortFunc(got, slices.Compare)
				slices.SortFunc(want, slices.Compare)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: the %d rows differ from the oracle's %d", parallel, len(got), len(want))
			}
			if left, _ := filepath.Glob(path + ".*"); left != nil {
				t.Errorf("%s were left", left)
			}
		}
	})
}

func TestExportTakesAnyQuery(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		j, oracle := newJobRunner(t, &bed.Cluster, ""), testbed.Connect(t, bed.OracleURL)
		path := filepath.Join(j.dir, "out.csv")
		for _, query := range []string{
			"SELECT depot, seq FROM scans",
			"SELECT code, title FROM regions",
			"SELECT count(*), 1 FROM parcels",
			"SELECT state, count(*) FROM parcels GROUP BY state ORDER BY state",
			"SELECT DISTINCT state, 1 FROM parcels ORDER BY state",
			"SELECT id, 1 FROM parcels ORDER BY id LIMIT 7",
			"SELECT p.id, c.name FROM parcels p JOIN customers c ON c.id = p.recipient_id ORDER BY p.id",
			"SELECT id, 1 FROM parcels WHERE id < 0",
		} {
			j.must("rows.", "export", "--parallel=4", "-o", path, query)
			got, want := readCSV(t, path), oracle.Rows(query)
			slices.SortFunc(got, slices.Compare)
			if slices.SortFunc(want, slices.Compare); !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%s: the %d rows differ from the oracle's %d", query, len(got), len(want))
			}
		}
		j.must(`{"n":1.50,"t":"é\"😀","nothing":null,"b":"\\x00ff"}`+"\n", "export", "--format=jsonl",
			`SELECT 1.50 AS n, 'é"😀' AS t, NULL AS nothing, `+bed.Engine.Pick(`'\x00ff'::bytea`, "x'00ff'")+" AS b")
		j.fails("rename one", "export", "--format=jsonl", "SELECT id, id FROM parcels")
		j.fails("riffle batch", "export", "DELETE FROM parcels")
		j.fails("no_such", "export", "-o", path, "SELECT no_such FROM parcels")
	})
}

func TestBatchSurvivesKills(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		t.Cleanup(func() { bed.Reset(t) })
		j, c := newJobRunner(t, &bed.Cluster, "cursor: {ttl: 1ms}\n"), bed.Connect(t)
		var rows []string
		for n := range 1000 {
			rows = append(rows, fmt.Sprintf("('sku-%d', %d)", n, n%2))
		}
		c.Exec("DELETE FROM stock", "INSERT INTO stock (sku, units) VALUES "+strings.Join(rows, ", "))
		raised := func() int {
			n, _ := strconv.Atoi(c.Value("SELECT count(*) FROM stock WHERE units > 1"))
			return n
		}
		name := "raise-" + rand.Text()
		listed := func(column string) string {
			return "SELECT " + column + " FROM riffle.jobs WHERE name = '" + name + "'"
		}
		args := []string{"batch", "--name", name, "--chunk=7", "--parallel=2", "UPDATE stock SET units = units + 10 WHERE units > 0"}
		slowly := append(slices.Clone(args), "--rate=40")

		j.must("500 rows match", append(args, "--dry-run")...)
		if raised() != 0 || len(c.Rows(listed("state"))) != 0 {
			t.Fatal("a dry run changed something")
		}
		process := j.start(raised, slowly...)
		c.WantValue(listed("state"), "running")
		j.fails("is being run by", args...)
		process.Kill()

		process = j.start(raised, slowly...)
		_ = process.Stop(syscall.SIGINT) // it reports that it was interrupted
		c.WantValue(listed("state"), "stopped")
		c.WantValue(listed("rows_changed"), strconv.Itoa(raised()))
		j.fails("another statement", "batch", "--name", name, "DELETE FROM stock")

		j.must("has changed 500 rows", append(args, "--progress")...)
		j.must("nothing was done", args...)
		c.WantValue(listed("concat(state, ' ', rows_expected, ' ', rows_visited)"), "finished 500 500")
		c.WantValue("SELECT count(*) FROM stock WHERE units = 11", "500")
		c.WantValue("SELECT count(*) FROM stock WHERE units = 0", "500")
		j.must("has changed 500 rows", append(args, "--restart", "--chunk=100")...)
		c.WantValue("SELECT count(*) FROM stock WHERE units = 21", "500")
	})
}

// TestBatchDoesWhatTheStatementWould has shards of its own, which on Postgres cannot prepare transactions.
func TestBatchDoesWhatTheStatementWould(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		var options localdb.Options
		if engine == testbed.Postgres {
			options.Settings = map[string]string{"max_prepared_transactions": "0"}
		}
		cluster := testbed.Private(t, engine, options)
		const feed = "feed: {tables: [messages]}\n"
		j, c := newJobRunner(t, cluster, feed), cluster.StartRiffle(t, feed).Connect(t)
		for n := range 40 {
			c.Exec(fmt.Sprintf("INSERT INTO messages (customer_id, body) VALUES (?{customer %d}, 'new')", n%4),
				fmt.Sprintf("INSERT INTO scans (depot, seq, parcel_id, delay) VALUES ('dépôt %d', %d, 1, 0)", n%5, n),
				fmt.Sprintf("INSERT INTO journal VALUES (%d, 'new')", n))
		}
		position := filepath.Join(j.dir, "position")
		j.must("", "export", "--feed-position", position, "SELECT * FROM messages")

		for _, step := range [][3]string{
			{"UPDATE scans SET delay = delay + 1 WHERE seq < 10 OR seq >= 30; -- both ends", "SELECT sum(delay) FROM scans", "20"},
			{"UPDATE scans AS s SET delay = delay + 1", "SELECT sum(delay) FROM scans", "60"},
			{"DELETE FROM scans WHERE seq IN (SELECT n FROM journal WHERE n >= 25)", "SELECT count(*) FROM scans", "25"},
			{"DELETE FROM journal WHERE n < 33", "SELECT count(*) FROM journal", "7"},
			{"UPDATE messages SET body = 'old' WHERE customer_id = #{customer 2}", "SELECT count(*) FROM messages WHERE body = 'old'", "10"},
		} {
			j.must("has changed", "batch", "--chunk=4", testbed.Inline(step[0]))
			c.WantValue(step[1], step[2])
		}
		if changes := j.must("", "changes", "--position", position); strings.Count(changes, "\n") != 10 || strings.Contains(changes, `"insert"`) {
			t.Errorf("the changes since the export are not the 10 updates:\n%s", changes)
		}
		j.fails("--restart", "batch", "DELETE FROM journal WHERE n < 33")
		j.fails("cannot change seq", "batch", "UPDATE scans SET SEQ = seq + 100")
		const shift = "NEW.seq + CASE WHEN NEW.delay > 100 THEN 100 ELSE 0 END"
		c.Exec(engine.Pick("CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seq := "+shift+"; RETURN NEW; END'", "SELECT 1"),
			"CREATE TRIGGER shift BEFORE UPDATE ON scans FOR EACH ROW "+engine.Pick("EXECUTE FUNCTION shift()", "SET NEW.seq = "+shift))
		j.must("has changed 25 rows", "batch", "--chunk=4", "UPDATE scans SET delay = 5")
		j.fails("changed a row's primary key", "batch", "--chunk=4", "UPDATE scans SET delay = delay + 100 WHERE seq < 300")
		c.WantValue("SELECT sum(delay) FROM scans", "125")

		// Through a trigger and a cascade, each update gives another row a new key. Keeping a total does not.
		trigger := func(sql string) {
			c.Exec(engine.Pick("DROP FUNCTION IF EXISTS follow CASCADE", "DROP TRIGGER IF EXISTS follow"),
				engine.Pick("CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN "+sql+"; RETURN NULL; END'", "SELECT 1"),
				"CREATE TRIGGER follow AFTER UPDATE ON bins FOR EACH ROW "+engine.Pick("EXECUTE FUNCTION follow()", sql))
		}
		c.Exec("CREATE TABLE racks (id int PRIMARY KEY, total int)", "INSERT INTO racks VALUES (1, 0), (2, 0)",
			"CREATE TABLE bins (rack int PRIMARY KEY, n int, FOREIGN KEY (rack) REFERENCES racks (id) ON UPDATE CASCADE)", "INSERT INTO bins VALUES (1, 0), (2, 0)")
		trigger("UPDATE racks SET total = total + 1 WHERE id = NEW.rack")
		j.must("has changed 2 rows", "batch", "--chunk=1", "UPDATE bins SET n = 1")
		trigger("UPDATE racks SET id = 0 WHERE id = 2 AND NEW.rack = 1")
		j.fails("the foreign key", "batch", "--chunk=1", "UPDATE bins SET n = 2")
		if engine == testbed.Postgres {
			trigger("INSERT INTO bins SELECT 3, 0 WHERE false")
			j.fails("a trigger or rule on public.bins", "batch", "--dry-run", "UPDATE bins SET n = 3")
			c.Exec("CREATE TABLE chain (id int PRIMARY KEY, next int UNIQUE)", "ALTER TABLE chain ADD FOREIGN KEY (id) REFERENCES chain (next) ON UPDATE CASCADE")
			j.fails("the foreign key", "batch", "UPDATE chain SET next = next + 10")
		} else {
			c.Exec("CREATE TABLE visits (seen datetime(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6), n int, PRIMARY KEY (seen))")
			j.fails("cannot change seen", "batch", "UPDATE visits SET n = n + 1")
			c.Exec("CREATE TABLE guests (a varchar(9) CHARSET latin1, b varchar(9) CHARSET utf16, c enum('é', 'a') CHARSET latin1, PRIMARY KEY (a, b, c))",
				"INSERT INTO guests VALUES ('José', 'x', 'a'), ('Zoë', 'é', 'é'), ('Bob', 'y', 'é')")
			j.must("has changed 3 rows", "batch", "DELETE FROM guests")
		}
		for _, shard := range cluster.ConnectShards(t) {
			shard.Exec(engine.Pick("ALTER TABLE messages ALTER customer_id DROP NOT NULL", "ALTER TABLE messages MODIFY customer_id bigint"),
				"UPDATE messages SET customer_id = NULL")
		}
		j.fails("NULL in the shard key", "batch", "UPDATE messages SET body = 'lost'")
		j.fails("one UPDATE or DELETE", "batch", "TRUNCATE scans")
		j.fails("--chunk", "batch", "--chunk=0", "DELETE FROM scans")
		j.fails("delay", "batch", "--name=overflow", "UPDATE scans SET delay = "+engine.Pick("CAST('delay' || seq AS int)", "'many'"))
		c.WantValue("SELECT state FROM riffle.jobs WHERE name = 'overflow'", "failed")
	})
}
