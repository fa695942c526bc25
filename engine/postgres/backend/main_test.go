package backend

import (
	"context"
	"fmt"
	"log"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
)

var server *localdb.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = localdb.Start(context.Background(), localdb.Options{Engine: localdb.Postgres, TLS: true}); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// shards returns a connection to each of n new databases, which number their types differently.
func shards(t *testing.T, n int, setUp ...string) []*Conn {
	t.Helper()
	dialer, conns := &Dialer{}, make([]*Conn, n)
	for i := range conns {
		name := fmt.Sprintf("%s_%d_%d", strings.ToLower(t.Name()), i, time.Now().UnixNano()%1e9)
		check(t, server.CreateDatabase(name))
		conns[i] = dialTo(t, dialer, db.Target{Shard: name, First: i == 0, URL: server.URL(name) + plainText(server.URL(name))})
		for _, sql := range setUp {
			exec(t, conns[i], sql)
		}
	}
	return conns
}

func plainText(url string) string {
	if strings.Contains(url, "?") {
		return "&sslmode=disable"
	}
	return "?sslmode=disable"
}

func connect(t *testing.T) *Conn {
	t.Helper()
	url := server.URL(localdb.Database)
	return dialTo(t, &Dialer{}, db.Target{Shard: "s0", First: true, URL: url + plainText(url)})
}

func dialTo(t *testing.T, dialer *Dialer, target db.Target) *Conn {
	t.Helper()
	conn, err := dialer.Dial(t.Context(), target)
	check(t, err)
	conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(conn.Close)
	return conn.(*Conn)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func failsWith(t *testing.T, err error, state string) {
	t.Helper()
	if !sqlerr.Is(err, state) {
		t.Fatalf("got %v, want %s", err, state)
	}
}

func exec(t *testing.T, c *Conn, sql string) {
	t.Helper()
	_, err := db.Exec(c, sql)
	check(t, err)
}

func value(t *testing.T, c *Conn, sql string) string {
	t.Helper()
	rows, err := db.Strings(c, sql)
	check(t, err)
	return rows[0][0]
}

func readRows(t *testing.T, rows db.Rows) (all []db.Row) {
	t.Helper()
	_, err := db.Each(rows, func(row db.Row) error {
		all = append(all, db.CloneRow(row))
		return nil
	})
	check(t, err)
	return all
}
