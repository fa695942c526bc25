package grammar

import (
	"reflect"
	"strings"
	"testing"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

func read(sql string, mode sqltext.Mode) (*ast.Command, error) {
	st, err := sqltext.Scan(sql, mode)
	if err != nil || st == nil {
		return nil, err
	}
	return Command(st, mode)
}

func tables(names ...string) (list []catalog.Name) {
	for _, name := range names {
		list = append(list, config.TableName(name))
	}
	return list
}

var commands = map[string]ast.Command{
	"begin isolation level repeatable read, read only":      {Kind: ast.Begin, Verb: "BEGIN", Tx: db.TxOptions{Isolation: db.RepeatableRead, ReadOnly: db.On}},
	"START TRANSACTION READ WRITE":                          {Kind: ast.Begin, Verb: "START TRANSACTION", Tx: db.TxOptions{ReadOnly: db.Off}},
	"END AND CHAIN":                                         {Kind: ast.Commit, Verb: "COMMIT", Chain: true},
	`ROLLBACK TO "A"`:                                       {Kind: ast.RollbackTo, Verb: "ROLLBACK", Name: "A"},
	"SET transaction_isolation = 'serializable'":            {Kind: ast.SetTransaction, Verb: "SET", Tx: db.TxOptions{Isolation: db.Serializable}},
	"SET LOCAL TIME ZONE 'UTC'":                             {Kind: ast.Set, Verb: "SET", Settings: []string{"timezone"}},
	"SET App.Tenant TO DEFAULT":                             {Kind: ast.Set, Verb: "SET", Settings: []string{ToDefault + "app.tenant"}},
	"SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY":  {Kind: ast.Set, Verb: "SET", Settings: []string{"default_transaction_read_only"}},
	"SHOW TIME ZONE":                                        {Kind: ast.Show, Verb: "SHOW"},
	"LISTEN news":                                           {Kind: ast.OnFirstShard, Verb: "LISTEN", Pins: true, Listens: true},
	"EXPLAIN (ANALYZE, COSTS off) TABLE a":                  {Kind: ast.Explain, Verb: "EXPLAIN", Prefix: "EXPLAIN (ANALYZE, COSTS off) ", Inner: "TABLE a", Runs: true},
	"EXPLAIN VERBOSE (SELECT 1)":                            {Kind: ast.Explain, Verb: "EXPLAIN", Prefix: "EXPLAIN VERBOSE ", Inner: "(SELECT 1)"},
	"TRUNCATE a, s.b":                                       {Kind: ast.OnTables, Verb: "TRUNCATE TABLE", Tables: tables("a", "s.b"), Writes: true},
	"VACUUM a":                                              {Kind: ast.OnTables, Verb: "VACUUM", Tables: tables("a"), NoTransaction: true},
	"CREATE TABLE s.a (id int REFERENCES b)":                {Kind: ast.Schema, Verb: "CREATE", Creates: tables("s.a")},
	"CREATE TEMP TABLE a (n int)":                           {Kind: ast.OnFirstShard, Verb: "CREATE", Creates: tables("a"), Temporary: true, Pins: true},
	"SELECT * INTO a FROM b":                                {Kind: ast.Schema, Verb: "SELECT", Creates: tables("a"), Reads: tables("b"), Code: catalog.Function{Mentions: []string{"a", "b"}}},
	"CREATE INDEX CONCURRENTLY ON a (n)":                    {Kind: ast.Schema, Verb: "CREATE", Tables: tables("a"), NoTransaction: true},
	"ALTER TABLE a ADD t timestamp DEFAULT now(), DROP b":   {Kind: ast.Schema, Verb: "ALTER", Tables: tables("a"), Stamps: []string{"t"}, Alters: []string{"b"}},
	"ALTER TABLE a ADD n int DEFAULT 1":                     {Kind: ast.Schema, Verb: "ALTER", Tables: tables("a")},
	"ALTER TABLE a RENAME b TO c":                           {Kind: ast.Schema, Verb: "ALTER", Tables: tables("a"), Alters: []string{"b"}},
	"ALTER TABLE a RENAME TO c":                             {Kind: ast.Schema, Verb: "ALTER", Tables: tables("a"), Creates: tables("c"), Renames: true},
	"DROP TABLE s.a":                                        {Kind: ast.Schema, Verb: "DROP", Tables: tables("s.a"), Drops: true},
	"DROP TRIGGER t ON a":                                   {Kind: ast.Schema, Verb: "DROP", Tables: tables("a")},
	"DROP FUNCTION pg_temp.f()":                             {Kind: ast.OnFirstShard, Verb: "DROP"},
	"MERGE INTO a USING b ON true WHEN MATCHED THEN DELETE": {Kind: ast.Block, Verb: "MERGE", Writes: true, Code: catalog.Function{Effects: catalog.Writes, Mentions: []string{"a", "b"}}},
	"CALL p(f(1))":                                          {Kind: ast.Block, Verb: "CALL", Code: catalog.Function{Mentions: []string{"f", "p"}}},
	"DO $$ BEGIN CREATE TYPE e AS ENUM (); END $$":          {Kind: ast.Schema, Verb: "DO", Steps: []string{"CREATE TYPE e AS ENUM ()"}, Code: catalog.Function{Mentions: []string{"begin", "end"}}},
}

func TestCommands(t *testing.T) {
	for sql, want := range commands {
		if got, err := read(sql, sqltext.Mode{}); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", sql, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for sql, state := range map[string]string{
		"PREPARE TRANSACTION 'x'": sqlerr.Unsupported, "CREATE DATABASE d": sqlerr.Unsupported, "ALTER SYSTEM SET a = 1": sqlerr.Unsupported,
		"SET TRANSACTION SNAPSHOT 'x'": sqlerr.Unsupported, "EXPLAIN EXECUTE a": sqlerr.Unsupported, "LOAD 'x'": sqlerr.Unsupported,
		"DO $$ BEGIN ALTER TABLE a ADD b int; UPDATE a SET b = 1; END $$": sqlerr.Unsupported, "CREATE TABEL a": sqlerr.Syntax,
	} {
		if _, err := read(sql, sqltext.Mode{}); !sqlerr.Is(err, state) {
			t.Errorf("%s: got %v, want %s", sql, err, state)
		}
	}
}

func TestOtherModesAreRead(t *testing.T) {
	got, err := read("COMMENT ON TABLE a IS 'it\\'s \xe9'", sqltext.Mode{BackslashEscapes: true, Encoding: sqltext.ASCIISafe})
	if err != nil || !reflect.DeepEqual(got.Tables, tables("a")) {
		t.Fatal(got, err)
	}
}

// The parser has no depth limit of its own, and would crash the process.
func TestLongestChainIsSurvived(t *testing.T) {
	nested := strings.Repeat("f(", sqltext.MaxDepth-2) + "1" + strings.Repeat("+1", sqltext.MaxChain-1) + strings.Repeat(")", sqltext.MaxDepth-2)
	if _, err := read("CALL p("+nested+")", sqltext.Mode{}); err != nil && !sqlerr.Is(err, sqlerr.PastLimit) {
		t.Fatal(err)
	}
}

func TestCodeEffects(t *testing.T) {
	for body, want := range map[string]catalog.Effects{
		"BEGIN PERFORM 1 FROM a FOR UPDATE; RAISE 'delete from a'; END": 0,
		"WITH x AS (UPDATE a SET n = 1 RETURNING n) SELECT * FROM x":    catalog.Writes,
		"BEGIN EXECUTE x; END":                 catalog.RunsAnySQL | catalog.Writes,
		"BEGIN CREATE TEMP TABLE a (); END":    catalog.Pins | catalog.Writes,
		"SELECT set_config('a.b', '1', false)": catalog.SetsSettings,
	} {
		if got := ReadCode(body, "plpgsql").Effects; got != want {
			t.Errorf("%s: got %d, want %d", body, got, want)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for sql := range commands {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		ReadCode(sql, "plpgsql")
		if _, err := read(sql, sqltext.Mode{}); err != nil && sqlerr.From(err).SQLState == sqlerr.Internal {
			t.Fatal(err)
		}
	})
}
