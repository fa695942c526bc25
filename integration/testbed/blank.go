package testbed

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/internal/localdb"
)

// blankDatabase begins the names of a Blank's databases.
const blankDatabase = "blank"

// Blank is a cluster of a test's own design, in further databases on a Bed's servers. A Bed has one at a time.
type Blank struct {
	Cluster
	OracleURL string
	Riffle    *Riffle
}

// MostBlankShards is how many shards a Blank can have. Each of MySQL's needs a server, and one shares the oracle's.
func (b *Bed) MostBlankShards() int {
	if b.Engine == Postgres {
		return 8
	}
	return 1 + ShardCount
}

// Blank makes an oracle and a shard for each list of slots, runs the schema's statements on all of them,
// and starts a Riffle whose config ends in tables.
func (b *Bed) Blank(t testing.TB, slots []string, tables string, schema []string) *Blank {
	t.Helper()
	if env.control {
		slots = []string{"0-1023"}
	}
	var group errgroup.Group
	create := func(server *localdb.Server, database string) string {
		group.Go(func() error {
			if err := b.recreate(server, database); err != nil {
				return err
			}
			return execAll(server.URL(database), schema)
		})
		return server.URL(database)
	}
	blank := &Blank{Cluster: Cluster{Engine: b.Engine}, OracleURL: create(b.servers[0], blankDatabase+"oracle")}
	for i := range slots {
		server, database := b.servers[(1+i)%len(b.servers)], blankDatabase
		if b.Engine == Postgres && i > 0 {
			server, database = b.servers[1], fmt.Sprint(blankDatabase, i)
		}
		blank.Shards = append(blank.Shards, Shard{fmt.Sprint("shard", i), create(server, database), slots[i], server})
	}
	err := group.Wait()
	if err == nil {
		blank.Riffle, err = blank.TryRiffle(t, blank.configOfShards()+tables)
	}
	if err != nil {
		t.Fatal(err)
	}
	blank.Riffle.URL = localdb.URL(string(b.Engine), blank.Riffle.Address, blankDatabase)
	return blank
}

// ReviveServers restarts the servers that a statement has crashed or set spinning. It also rolls back what the Blank's
// Riffle, which must be dead, has left prepared: that outlives a restart, and its locks would block the next Blank.
func (b *Bed) ReviveServers(t testing.TB) {
	t.Helper()
	for _, server := range b.servers {
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		admin := Connect(t, server.URL(localdb.Database))
		for _, row := range admin.Rows(b.Engine.Pick("SELECT database, gid FROM pg_prepared_xacts", "XA RECOVER")) {
			if id := Quote(row[len(row)-1]); b.Engine == Postgres {
				Connect(t, server.URL(row[0])).Exec("ROLLBACK PREPARED " + id)
			} else if ended := admin.Run("XA ROLLBACK "+id, Plain); ended.Err != nil && ended.State != branchWasEmpty {
				t.Fatal(ended.Err)
			}
		}
		admin.Close()
	}
}

// branchWasEmpty is how MariaDB ends a prepared branch that wrote nothing.
const branchWasEmpty = "XA100"

// recreate empties a database, and removes what Riffle recorded about it.
func (b *Bed) recreate(server *localdb.Server, database string) error {
	admin, err := dial(server.URL(localdb.Database))
	if err != nil {
		return err
	}
	defer admin.Close()
	statements := []string{"DROP DATABASE IF EXISTS " + database + b.Engine.Pick(" WITH (FORCE)", ""), "CREATE DATABASE " + database}
	if b.Engine == MySQL {
		recorded := admin.Run("SELECT table_name FROM information_schema.tables WHERE table_schema = 'riffle'", Plain)
		if recorded.Err != nil {
			return recorded.Err
		}
		for _, row := range recorded.Rows {
			if strings.HasPrefix(row[0], database+"_") {
				statements = append(statements, "DROP TABLE riffle."+row[0])
			}
		}
	}
	return execAll(server.URL(localdb.Database), statements)
}
