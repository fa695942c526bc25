// Package clients runs one small application through each common driver and ORM, from empty databases,
// on Riffle and on one plain database. The two transcripts must be the same.
package clients

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

const shardCount = 3

// The ways to place the application's tables. Ids of 32 bits, which some ORMs choose, have no room for a slot.
const (
	byBits = `
  - {name: users, key: id}
  - {name: orders, key: user_id}
  - {name: notes, key: user_id, id: id}
  - {name: emails, key: address, placement: hash}`
	byHash = `
  - {name: users, key: id, placement: hash}
  - {name: orders, key: user_id, placement: hash}
  - {name: emails, key: address, placement: hash}`
)

var started struct {
	sync.Mutex
	servers []*localdb.Server
}

// servers has one for each shard on MySQL, where all shards need the same database name.
var servers = map[testbed.Engine]func() ([]*localdb.Server, error){
	testbed.Postgres: startOnce(testbed.Postgres, 1),
	testbed.MySQL:    startOnce(testbed.MySQL, shardCount),
}

func startOnce(engine testbed.Engine, count int) func() ([]*localdb.Server, error) {
	return sync.OnceValues(func() ([]*localdb.Server, error) {
		all, err := localdb.StartMany(context.Background(), count, localdb.Options{Engine: string(engine)})
		started.Lock()
		defer started.Unlock()
		started.servers = append(started.servers, all...)
		return all, err
	})
}

func TestMain(m *testing.M) {
	code := testbed.Main(m)
	_ = localdb.StopAll(started.servers)
	os.Exit(code)
}

// site is empty shards with a Riffle before them, and an empty oracle.
type site struct {
	testbed.Cluster
	riffleURL, oracleURL string
}

func newSite(t *testing.T, engine testbed.Engine, name, tables string) *site {
	t.Helper()
	testbed.NeedsRiffle(t)
	all := must(servers[engine]())(t)
	create := func(server *localdb.Server, database string) string {
		check(t, server.CreateDatabase(database))
		return server.URL(database)
	}
	s := &site{Cluster: testbed.Cluster{Engine: engine}, oracleURL: create(all[0], name+"_oracle")}
	config := fmt.Sprintf("engine: %s\ntables:%s\nshards:\n", engine, tables)
	for i := range shardCount {
		shard := testbed.Shard{Name: fmt.Sprint("shard", i), URL: create(all[i%len(all)], name+strings.Repeat("_", i/len(all)))}
		s.Shards = append(s.Shards, shard)
		config += fmt.Sprintf("  - {name: %s, url: %q}\n", shard.Name, shard.URL)
	}
	s.riffleURL = localdb.URL(string(engine), must(s.TryRiffle(t, config))(t).Address, name)
	return s
}

// An application returns its transcript, which holds no generated id.
// On the oracle, which has no cursors, it reads by offset the pages that it otherwise reads by cursor.
type application func(t *testing.T, engine testbed.Engine, url string, hasCursors bool) string

// compare runs an application on both engines, or on the one that is named.
func compare(t *testing.T, tables string, run application, only ...testbed.Engine) {
	t.Parallel()
	name := strings.ToLower(t.Name())
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		if len(only) > 0 && only[0] != engine {
			return
		}
		s := newSite(t, engine, name, tables)
		want := run(t, engine, s.oracleURL, false)
		if t.Failed() || !strings.Contains(want, "pages by cursor") {
			t.Fatalf("the application fails on a plain database:\n%s", want)
		}
		sameLines(t, run(t, engine, s.riffleURL, true), want)
		s.wantSpread(t)
	})
}

func sameLines(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	if len(gotLines) != len(wantLines) {
		t.Errorf("Riffle's transcript:\n%s\nthe oracle's:\n%s", got, want)
		return
	}
	for i, line := range gotLines {
		if line != wantLines[i] {
			t.Errorf("\n Riffle: %s\n oracle: %s", line, wantLines[i])
		}
	}
}

// wantSpread makes sure that the application had more than one shard to deal with.
func (s *site) wantSpread(t *testing.T) {
	t.Helper()
	used := 0
	for _, shard := range s.ConnectShards(t) {
		used += len(shard.Rows("SELECT 1 FROM orders LIMIT 1"))
	}
	if used < 2 {
		t.Errorf("the orders lie on %d shards", used)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
