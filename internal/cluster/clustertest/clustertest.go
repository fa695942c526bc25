// Package clustertest gives tests two real shards of each engine.
package clustertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"riffle/engine/mysql"
	"riffle/engine/postgres"
	"riffle/internal/cluster"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/localdb"
)

// Shards is an empty database on each of two servers.
type Shards struct {
	*testing.T
	Engine  string
	Servers []*localdb.Server
	URLs    []string
}

// Case is a test that gets databases of its own.
type Case struct {
	Name string
	Run  func(*Shards)
}

// Run runs every case on every engine. The cases of one engine share its servers, one after another.
func Run(t *testing.T, cases []Case) {
	for _, engine := range []string{localdb.Postgres, localdb.MySQL} {
		t.Run(engine, func(t *testing.T) {
			servers, err := localdb.StartMany(t.Context(), 2, localdb.Options{Engine: engine})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = localdb.StopAll(servers) })
			for i, c := range cases {
				t.Run(c.Name, func(t *testing.T) {
					s := &Shards{T: t, Engine: engine, Servers: servers}
					for _, server := range servers {
						s.Must(server.CreateDatabase(fmt.Sprint("case", i)))
						s.URLs = append(s.URLs, server.URL(fmt.Sprint("case", i)))
					}
					c.Run(s)
				})
			}
		})
	}
}

// Must ends the test on an error.
func (s *Shards) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Refused requires an error that has all these words.
func (s *Shards) Refused(err error, words ...string) {
	s.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

// Pick returns the text for this engine.
func (s *Shards) Pick(forPostgres, forMySQL string) string {
	if s.Engine == localdb.Postgres {
		return forPostgres
	}
	return forMySQL
}

// NewEngine returns an engine for one cluster.
func (s *Shards) NewEngine() cluster.Engine {
	if s.Engine == localdb.Postgres {
		return postgres.New()
	}
	return mysql.New()
}

// TryOpen starts a cluster on URLs, with further lines of config. It is closed when the test ends.
func (s *Shards) TryOpen(lines string) (*cluster.Cluster, error) {
	text := "engine: " + s.Engine + "\nshards:\n"
	for _, url := range s.URLs {
		text += fmt.Sprintf("  - url: %q\n", url)
	}
	cfg, err := config.Parse([]byte(text + lines))
	if err != nil {
		return nil, err
	}
	c, err := cluster.Open(s.Context(), cfg, s.NewEngine())
	if err == nil {
		s.Cleanup(c.Close)
	}
	return c, err
}

// Open is TryOpen for a config that must pass.
func (s *Shards) Open(lines string) *cluster.Cluster {
	s.Helper()
	c, err := s.TryOpen(lines)
	s.Must(err)
	return c
}

// Dial connects straight to a shard, until the test ends.
func (s *Shards) Dial(shard int, login db.Login) db.Conn {
	s.Helper()
	conn, err := s.NewEngine().Dial(s.Context(), db.Target{Shard: "direct", First: true, URL: s.URLs[shard], Login: login})
	s.Must(err)
	s.Cleanup(conn.Close)
	return conn
}

// Admin is the login of URLs.
var Admin = db.Login{User: localdb.User, Password: localdb.Password}

// Exec runs statements straight on a shard.
func (s *Shards) Exec(shard int, statements ...string) {
	s.Helper()
	conn := s.Dial(shard, Admin)
	defer conn.Close()
	for _, sql := range statements {
		_, err := db.Exec(conn, sql)
		s.Must(err)
	}
}

// ExecAll runs statements straight on every shard.
func (s *Shards) ExecAll(statements ...string) {
	s.Helper()
	for shard := range s.URLs {
		s.Exec(shard, statements...)
	}
}

// Eventually waits until check passes.
func (s *Shards) Eventually(check func() error) {
	s.Helper()
	for deadline := time.Now().Add(20 * time.Second); check() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Must(check())
		}
	}
}
