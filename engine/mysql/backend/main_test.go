package backend

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
)

var server *localdb.Server

func TestMain(m *testing.M) {
	var err error
	server, err = localdb.Start(context.Background(), localdb.Options{Engine: localdb.MySQL, TLS: true,
		Settings: map[string]string{"max_allowed_packet": "64M"}})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	code := m.Run()
	_ = server.Stop()
	os.Exit(code)
}

func dial(t *testing.T) *Conn {
	t.Helper()
	conn, err := new(Dialer).Dial(t.Context(), db.Target{Shard: "s0", URL: server.URL(localdb.Database)})
	check(t, err)
	t.Cleanup(conn.Close)
	return conn.(*Conn)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, c *Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := db.Exec(c, sql); err != nil {
			t.Fatalf("%.200s: %v", sql, err)
		}
	}
}

func collect(t *testing.T, rows db.Rows) (all []db.Row) {
	t.Helper()
	_, err := db.Each(rows, func(row db.Row) error {
		all = append(all, db.CloneRow(row))
		return nil
	})
	check(t, err)
	return all
}

func expect(t *testing.T, c *Conn, sql string, want ...string) {
	t.Helper()
	rows, err := db.Strings(c, sql)
	check(t, err)
	if got := slices.Concat(rows...); !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", sql, got, want)
	}
}

func expectCode(t *testing.T, err error, code uint16) {
	t.Helper()
	if err == nil || sqlerr.From(err).Code != code {
		t.Fatalf("got %v, want error %d", err, code)
	}
}

// endless has a hundred million rows.
const endless = `WITH d AS (SELECT 0 n UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL SELECT 5
	UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)
	SELECT a.n, REPEAT('x', 100) FROM d a, d b, d c, d e, d f, d g, d h, d i`
