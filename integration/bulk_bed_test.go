package integration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// bulkBed is an empty database on three shards, with a Riffle before them, and on an oracle.
type bulkBed struct {
	*testing.T
	testbed.Pair
	engine               testbed.Engine
	servers              []*localdb.Server // the last is the oracle's
	shards               []*testbed.Conn
	riffleURL, oracleURL string
	riffle               *testbed.Riffle
}

const bulkShardSlots = 342

func TestBulk(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		options := localdb.Options{Engine: string(engine)}
		if engine == testbed.MySQL {
			options.Settings = map[string]string{"local-infile": "1", "character-set-server": "utf8mb4"}
		}
		servers := must(localdb.StartMany(t.Context(), 4, options))(t)
		t.Cleanup(func() { _ = localdb.StopAll(servers) })
		for i, c := range []struct {
			name, tables string
			run          func(*bulkBed)
		}{
			{"files", fileTables, loadsFiles},
			{"dumps", dumpTables, movesDumps},
			{"sysbench", "[{name: sbtest1, key: id, placement: hash}]", runsSysbench},
			{"pgbench", pgbenchTables, runsPgbench},
		} {
			if c.name != "pgbench" || engine == testbed.Postgres {
				t.Run(c.name, func(t *testing.T) { c.run(newBulkBed(t, engine, servers, fmt.Sprint("bulk", i), c.tables)) })
			}
		}
	})
}

func newBulkBed(t *testing.T, engine testbed.Engine, servers []*localdb.Server, database, tables string) *bulkBed {
	b := &bulkBed{T: t, engine: engine, servers: servers, oracleURL: servers[3].URL(database)}
	config := fmt.Sprintf("engine: %s\ntables: %s\nshards:\n", engine, tables)
	for i, server := range servers {
		if check(t, server.CreateDatabase(database)); i < 3 {
			config += fmt.Sprintf("  - {name: s%d, url: %q, slots: %d-%d}\n", i, server.URL(database), i*bulkShardSlots, min((i+1)*bulkShardSlots, 1024)-1)
			b.shards = append(b.shards, testbed.Connect(t, server.URL(database)))
		}
	}
	b.riffle = must((&testbed.Cluster{Engine: engine}).TryRiffle(t, config))(t)
	b.riffleURL = localdb.URL(string(engine), b.riffle.Address, database)
	b.Pair = testbed.Pair{Oracle: testbed.Connect(t, b.oracleURL), Riffle: testbed.Connect(t, b.riffleURL)}
	return b
}

func (b *bulkBed) run(name string, test func(*bulkBed)) {
	b.Run(name, func(t *testing.T) {
		part := *b
		part.T, part.Pair = t, testbed.Pair{Oracle: testbed.Connect(t, b.oracleURL), Riffle: testbed.Connect(t, b.riffleURL)}
		test(&part)
	})
}

func (b *bulkBed) sameRows(query string, after ...string) {
	b.Helper()
	got, want := b.Riffle.Rows(query), b.Oracle.Rows(query)
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	if err := testbed.DiffRows(got, want); err != nil {
		b.Fatalf("%s: %v\n  %s", query, err, strings.Join(after, "\n  "))
	}
}

func slotOfText(key string) int { return int(xxhash.Sum64String(strings.TrimRight(key, " ")) >> 54) }

func slotOfID(id string) int {
	n, _ := strconv.ParseInt(id, 10, 64)
	return int(n >> 43)
}

// wantPlaced checks that each cell of a query is on the shard of its slot, and returns each shard's number of rows.
func (b *bulkBed) wantPlaced(query string, slotOf func(string) int) (counts []int) {
	b.Helper()
	for i, shard := range b.shards {
		rows := shard.Rows(query)
		for _, key := range slices.Concat(rows...) {
			if slotOf(key)/bulkShardSlots != i {
				b.Fatalf("%s: shard %d has %q, of slot %d", query, i, key, slotOf(key))
			}
		}
		counts = append(counts, len(rows))
	}
	return counts
}

// A fileClient is a connection that can send files.
type fileClient struct {
	t        *testing.T
	postgres *pgconn.PgConn
	mysql    *sql.Conn
	url      string
}

func (b *bulkBed) fileClient(url string) *fileClient {
	if b.engine == testbed.MySQL {
		return &fileClient{t: b.T, mysql: connectSQL(b.T, url), url: url}
	}
	return &fileClient{t: b.T, postgres: connectPgx(b.T, url).PgConn()}
}

// loaded is what a client learns of a load.
type loaded struct {
	Rows int64
	// Line is the first line of an error's context, up to the value that it quotes.
	State, Message, Line string
}

// load runs a statement with a file, which for MySQL is named 'file'.
func (c *fileClient) load(statement string, file io.Reader) (result loaded) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*testbed.Patience)
	defer cancel()
	var err error
	if c.postgres != nil {
		var tag pgconn.CommandTag
		tag, err = c.postgres.CopyFrom(ctx, file, statement)
		result.Rows = tag.RowsAffected()
	} else {
		mysql.RegisterReaderHandler("file", func() io.Reader { return file })
		defer mysql.DeregisterReaderHandler("file")
		var reply sql.Result
		if reply, err = c.mysql.ExecContext(ctx, strings.Replace(statement, "'file'", "'Reader::file'", 1)); err == nil {
			result.Rows, err = reply.RowsAffected()
		} else {
			c.mysql = connectSQL(c.t, c.url) // the driver hangs up after a load that fails
		}
	}
	if err == nil {
		return result
	}
	result = loaded{State: testbed.SQLState(err), Message: testbed.Explain(err)}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		result.Line, _, _ = strings.Cut(e.Where, ":")
	} else if result.State == "" {
		c.t.Fatalf("%s: %v", statement, err)
	}
	return result
}

func (c *fileClient) exec(statement string) {
	c.t.Helper()
	if c.postgres != nil {
		check(c.t, c.postgres.Exec(c.t.Context(), statement).Close())
	} else {
		must(c.mysql.ExecContext(c.t.Context(), statement))(c.t)
	}
}

// wantRows loads a file that has to succeed.
func (c *fileClient) wantRows(rows int, statement, file string) {
	c.t.Helper()
	if got := c.load(statement, strings.NewReader(file)); got != (loaded{Rows: int64(rows)}) {
		c.t.Fatalf("%s: want %d rows, got %+v", statement, rows, got)
	}
}

// wantError loads a file that has to fail with a state, and with these texts in its message or context.
func (c *fileClient) wantError(state, statement, file string, texts ...string) {
	c.t.Helper()
	got := c.load(statement, strings.NewReader(file))
	if got.State != state || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got.Message+got.Line, text) }) {
		c.t.Errorf("%s with %.60q: want %s and %q, got %+v", statement, file, state, texts, got)
	}
}

// intoTable is the statement that loads tab-separated text.
func (b *bulkBed) intoTable(table string) string {
	return b.engine.Pick("COPY "+table+" FROM STDIN", "LOAD DATA LOCAL INFILE 'file' INTO TABLE "+table)
}

func numberedLines(count int, line func(n int) string) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(n) + "\n")
	}
	return text.String()
}
