package testbed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/internal/localdb"
)

// Bed is the cluster that one engine's tests share, with its oracle and two Riffles.
//
// Tests may change only WrittenTables, after Reset, and must not run in parallel if they do.
// In a control run the only shard holds all rows, and the Riffles are that shard itself.
type Bed struct {
	Cluster
	OracleURL string
	Riffles   [2]*Riffle
	// Dialect is postgres, mariadb or mysql8.
	Dialect string

	servers []*localdb.Server
}

// Connect connects to the first Riffle.
func (b *Bed) Connect(t testing.TB) *Conn {
	t.Helper()
	return b.Riffles[0].Connect(t)
}

// OracleAddress is the oracle's host and port.
func (b *Bed) OracleAddress() string { return b.servers[0].Address() }

// Reset restores WrittenTables, on the oracle and on the shards.
func (b *Bed) Reset(t testing.TB) {
	t.Helper()
	err := b.onShards(func(shard int) []string { return resetStatements(shareOf(shard)) })
	if err := errors.Join(err, execAll(b.OracleURL, resetStatements(everywhere))); err != nil {
		t.Fatal(err)
	}
}

func shareOf(shard int) int {
	if env.control {
		return everywhere
	}
	return shard
}

func (b *Bed) start() error {
	dir, err := b.dataDir()
	if err != nil {
		return err
	}
	marker := filepath.Join(dir, "loaded")
	_, missing := os.Stat(marker)
	fresh := missing != nil
	if fresh {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if err := b.startServers(dir, fresh); err != nil {
		return err
	}
	if fresh {
		if err := errors.Join(b.load(), os.WriteFile(marker, nil, 0o600)); err != nil {
			return errors.Join(err, os.Remove(marker))
		}
	}
	if err := b.clear(); err != nil {
		return err
	}
	for i := range b.Riffles {
		if b.Riffles[i], err = b.launch(b.Config()); err != nil {
			return err
		}
	}
	if err := execAll(b.Riffles[0].URL, scanInserts()); err != nil {
		return fmt.Errorf("loading scans through Riffle: %w\n%s", err, b.Riffles[0].LogTail())
	}
	return errors.Join(execAll(b.OracleURL, scanInserts()), b.readDialect())
}

// dataDir is named after all that shapes the data, so that only matching data is reused.
func (b *Bed) dataDir() (string, error) {
	if env.reuseDir == "" {
		return filepath.Join(workDir, string(b.Engine)), nil
	}
	sum := sha256.Sum256(fmt.Append(nil, os.Getenv("PATH"), env.control, loadStatements(b.Engine, everywhere, 0)))
	return filepath.Abs(filepath.Join(env.reuseDir, fmt.Sprintf("%s-%x", b.Engine, sum[:4])))
}

// startServers puts Postgres shards in databases of one server. MySQL shards all need the same database name.
func (b *Bed) startServers(dir string, fresh bool) (err error) {
	slots := firstSlots[:]
	if env.control {
		slots = []int{0, firstSlots[ShardCount]}
	}
	shards := len(slots) - 1
	count := 1 + shards
	if b.Engine == Postgres {
		count = 2
	}
	o := localdb.Options{Engine: string(b.Engine), Dir: dir, ICU: true, Settings: serverSettings(b.Engine, nil)}
	if b.servers, err = localdb.StartMany(context.Background(), count, o); err != nil {
		return err
	}
	b.OracleURL = b.servers[0].URL(localdb.Database)
	for i := range shards {
		server, database := b.servers[min(1+i, count-1)], localdb.Database
		if b.Engine == Postgres && i > 0 {
			if database += fmt.Sprint(i); fresh {
				err = errors.Join(err, server.CreateDatabase(database))
			}
		}
		b.Shards = append(b.Shards, Shard{fmt.Sprint("shard", i), server.URL(database), fmt.Sprintf("%d-%d", slots[i], slots[i+1]-1), server})
	}
	return err
}

// load gives the oracle and the shards their rows in different orders, so that
// a control run exposes a case whose answer depends on that order.
func (b *Bed) load() error {
	var group errgroup.Group
	group.Go(func() error { return execAll(b.OracleURL, loadStatements(b.Engine, everywhere, 0)) })
	group.Go(func() error {
		return b.onShards(func(shard int) []string { return loadStatements(b.Engine, shareOf(shard), 1) })
	})
	return group.Wait()
}

// clear removes what an earlier run on the same data left.
func (b *Bed) clear() error {
	statements := func(share int) []string {
		return append(resetStatements(share), "DELETE FROM scans", "DROP TABLE IF EXISTS replies, tokens, rates, drafts",
			b.Engine.Pick("DROP SCHEMA IF EXISTS riffle CASCADE", "DROP DATABASE IF EXISTS riffle"))
	}
	err := b.onShards(func(shard int) []string { return statements(shareOf(shard)) })
	return errors.Join(err, execAll(b.OracleURL, statements(everywhere)))
}

func (b *Bed) readDialect() error {
	oracle, err := dial(b.OracleURL)
	if err != nil {
		return err
	}
	defer oracle.Close()
	r := oracle.Run("SELECT version()", Plain)
	if b.Dialect = b.Engine.Pick("postgres", "mysql8"); r.Err == nil && strings.Contains(r.Rows[0][0], "MariaDB") {
		b.Dialect = "mariadb"
	}
	return r.Err
}

// revive restarts a Riffle that crashed, so that one crash fails one test.
func (b *Bed) revive(t testing.TB) {
	for _, r := range b.Riffles {
		if r.listening(context.Background()) != nil {
			t.Errorf("Riffle died:\n%s", r.LogTail())
			r.Restart(t)
		}
	}
}

func (b *Bed) stop() {
	for _, r := range b.Riffles {
		if r != nil {
			r.release()
		}
	}
	_ = localdb.StopAll(b.servers)
}
