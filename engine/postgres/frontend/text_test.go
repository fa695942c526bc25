package frontend

import (
	"reflect"
	"strings"
	"testing"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const samplePacket = "user\x00app\x00TimeZone\x00UTC\x00options\x00-c search_path=a,\\ b -cx.y=1 --work-mem=7MB\x00_pq_.new\x001\x00\x00"

func TestGreeting(t *testing.T) {
	got, err := parseGreeting(2, wire.Reader{Rest: []byte(samplePacket)})
	want := &greeting{minor: 2, user: "app", database: "app", unknown: []string{"_pq_.new"}, settings: []db.Setting{
		{Name: "search_path", Value: "a, b"}, {Name: "x.y", Value: "1"}, {Name: "work_mem", Value: "7MB"}, {Name: "TimeZone", Value: "UTC"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func FuzzGreeting(f *testing.F) {
	f.Add([]byte(samplePacket))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if hello, err := parseGreeting(0, wire.Reader{Rest: packet}); err == nil && (hello.user == "" || hello.database == "") {
			t.Fatalf("accepted %+v", hello)
		}
	})
}

func TestErrorPositions(t *testing.T) {
	for _, c := range []struct{ before, sql, sent, position, want string }{
		{"SELECT 'é'; ", "SELECT 'é', nope", "SELECT 'é', nope", "13", "25"},
		{"", "SELECT a FROM t WHERE b = 12345 AND nope LIMIT 5", "SELECT a FROM t WHERE b = $1 AND nope LIMIT $2", "34", "37"},
		{"", "SELECT a FROM t", "SELECT a, added FROM t", "11", ""},
	} {
		e := wire.ParseError(wire.AppendTexts(nil, wire.ErrorResponse, "P"+c.position, ""))
		e.Statement = c.sent
		if got := (source{before: c.before, sql: c.sql}).position(e, sqltext.UTF8); got != c.want {
			t.Errorf("%s: got position %q, want %q", c.sql, got, c.want)
		}
	}
}

func FuzzLocalCommand(f *testing.F) {
	for _, sql := range []string{"PREPARE a(int, numeric(1,2)) AS SELECT $1", "EXECUTE a(1, ARRAY[1,2])", "FETCH RELATIVE -2 FROM c", "DEALLOCATE PREPARE ALL"} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		text, err := sqltext.Scan(sql, sqltext.Mode{})
		if err != nil || text == nil || strings.EqualFold(text.Verb, "declare") { // reading that one asks a shard
			return
		}
		c := &conn{}
		if _, err := c.readLocal(text, sqltext.Mode{}, nil); err != nil && sqlerr.From(err).SQLState == sqlerr.Internal {
			t.Fatal(err)
		}
	})
}

func FuzzGuardedInsert(f *testing.F) {
	f.Add(`CREATE FUNCTION pg_temp.f(OUT r t, OUT d text) RETURNS record AS $$ BEGIN INSERT INTO t VALUES (1) RETURNING * INTO r;
		EXCEPTION WHEN unique_violation THEN GET STACKED DIAGNOSTICS d = PG_EXCEPTION_DETAIL; END $$ LANGUAGE plpgsql;
		SELECT (f.r).* FROM pg_temp.f(); DROP FUNCTION pg_temp.f()`)
	f.Fuzz(func(t *testing.T, message string) {
		g := readGuardedInsert(message, sqltext.Mode{})
		if g == nil {
			return
		}
		for _, part := range []string{g.function, g.row, g.rowType, g.detail, g.selectList} {
			if !strings.Contains(message, part) {
				t.Fatalf("%q is no part of %q", part, message)
			}
		}
	})
}
