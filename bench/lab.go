package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"riffle/internal/child"
	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

// lab is the servers of one run, with their data.
type lab struct {
	options
	scratch    string // configs and logs
	version    string
	one        *localdb.Server
	shards     []*localdb.Server
	proxy      *proxy
	contenders []*contender // Riffle, one database, then the others
	cleanups   []func() error
}

func startLab(ctx context.Context, o options) (*lab, error) {
	l := &lab{options: o}
	for _, step := range []func(context.Context) error{l.prepare, l.startServers, l.resetPayments, l.enlist} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, l.close())
		}
	}
	return l, nil
}

func (l *lab) onClose(cleanup func() error) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() (err error) {
	for _, cleanup := range slices.Backward(l.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// prepare finds what would fail only after the slow load.
func (l *lab) prepare(context.Context) (err error) {
	if _, err := regexp.Compile(l.against); err != nil {
		return fmt.Errorf("--against: %w", err)
	}
	if l.riffle, err = exec.LookPath(l.riffle); err != nil {
		return fmt.Errorf("%w; run make build, or name the binary with --riffle", err)
	}
	if l.riffle, err = filepath.Abs(l.riffle); err != nil {
		return err
	}
	if l.scratch, err = os.MkdirTemp("", "riffle-bench-"); err != nil {
		return err
	}
	l.onClose(func() error { return os.RemoveAll(l.scratch) })
	return nil
}

func (l *lab) startServers(ctx context.Context) error {
	progress("Starting one database and %d shards", l.shardCount)
	group, ctx := errgroup.WithContext(ctx)
	var one []*localdb.Server
	group.Go(func() (err error) {
		one, err = l.startLoaded(ctx, 1)
		return err
	})
	group.Go(func() (err error) {
		l.shards, err = l.startLoaded(ctx, l.shardCount)
		return err
	})
	err := group.Wait()
	l.onClose(func() error { return localdb.StopAll(slices.Concat(one, l.shards)) })
	if err == nil {
		l.one = one[0]
	}
	return err
}

// startLoaded starts n servers that together hold the shop. It returns them even if the load fails.
func (l *lab) startLoaded(ctx context.Context, n int) ([]*localdb.Server, error) {
	o := localdb.Options{Engine: l.engine, Durable: l.durable, Settings: l.settings(n)}
	loadedMark := filepath.Join(l.scratch, fmt.Sprint("loaded-", n))
	if l.dir != "" {
		o.Dir = filepath.Join(l.dir, fmt.Sprintf("%s-%d-%s-on-%d", l.engine, l.rows, l.order, n))
		loadedMark = filepath.Join(o.Dir, "loaded")
	}
	if _, err := os.Stat(loadedMark); err == nil {
		return localdb.StartMany(ctx, n, o)
	}
	if err := os.RemoveAll(o.Dir); err != nil { // what an interrupted load left
		return nil, err
	}
	servers, err := localdb.StartMany(ctx, n, o)
	if err != nil {
		return nil, err
	}
	progress("Loading %s orders on %d server(s)", count(l.rows), n)
	if err := l.shop().CreateSharded(ctx, l.engine, localdb.URLs(servers)...); err != nil {
		return servers, err
	}
	return servers, os.WriteFile(loadedMark, nil, 0o644)
}

// settings gives each of n servers an equal share of the cache.
func (l *lab) settings(n int) map[string]string {
	cache, connections := max(16, l.cacheMiB/n), fmt.Sprint(100+l.merges+6*l.clients)
	if l.engine == localdb.Postgres {
		return map[string]string{"shared_buffers": fmt.Sprint(cache, "MB"), "max_connections": connections, "max_wal_size": "2GB"}
	}
	return map[string]string{
		"innodb-buffer-pool-size": fmt.Sprint(cache, "M"), "max-connections": connections,
		"loose-innodb-log-file-size": "256M", "loose-innodb-redo-log-capacity": "256M",
	}
}

// The write workloads insert into payments. Whoever bypasses Riffle uses
// direct_payments, because the shards' own ids would collide with Riffle's.
const paymentsShape = " (id bigint {generated} PRIMARY KEY, user_id bigint NOT NULL, amount decimal(12,2) NOT NULL)"

func peerSchema(engine string) []string {
	return slices.Concat(sample.Tables(engine), sample.Indexes, sample.Spell(engine, "CREATE TABLE payments"+paymentsShape))
}

func (l *lab) resetPayments(ctx context.Context) error {
	statements := sample.Spell(l.engine,
		"DROP TABLE IF EXISTS payments, fed_payments, direct_payments, direct_decisions",
		"CREATE TABLE payments"+paymentsShape,
		"CREATE TABLE fed_payments"+paymentsShape,
		"CREATE TABLE direct_payments"+paymentsShape,
		"CREATE TABLE direct_decisions (name varchar(64) PRIMARY KEY)")
	for _, address := range append(localdb.URLs(l.shards), l.one.URL(localdb.Database)) {
		if err := localdb.Exec(ctx, address, statements...); err != nil {
			return err
		}
	}
	row, err := queryRow(ctx, l.one.URL(localdb.Database), statement{sql: "SELECT version()"})
	if err == nil {
		l.version = productVersion(row[0])
	}
	return err
}

func productVersion(version string) string {
	product := "MySQL"
	for _, name := range []string{"PostgreSQL", "MariaDB"} {
		if strings.Contains(version, name) {
			product = name
		}
	}
	return product + " " + regexp.MustCompile(`\d[\d.]*`).FindString(version)
}

// proxy is a running riffle serve.
type proxy struct {
	*child.Process
	url, profiler, config string
}

// startProxy runs Riffle before the shards at the URLs, with pools of that size.
func (l *lab) startProxy(ctx context.Context, shardURLs []string, poolSize int) (*proxy, error) {
	listen, err := l.reservePort()
	if err != nil {
		return nil, err
	}
	profiler, err := l.reservePort()
	if err != nil {
		return nil, err
	}
	config := sample.Config(l.engine, listen.Address(), child.Host+":0", shardURLs) +
		"  - {name: fed_payments, key: user_id, id: id}\n" +
		fmt.Sprintf("  - {name: payments, key: user_id, id: id}\nmemory: %dMiB\npool: {size: %d}\ncursor: {ttl: 24h}\nfeed: {tables: [fed_payments]}\n", l.memoryMiB, poolSize)
	file := filepath.Join(l.scratch, fmt.Sprint("riffle-", listen.Number))
	if err := os.WriteFile(file+".yaml", []byte(config), 0o600); err != nil {
		return nil, err
	}
	p := &proxy{url: localdb.URL(l.engine, listen.Address(), localdb.Database), profiler: profiler.Address(), config: file + ".yaml"}
	p.Process, err = l.spawn(ctx, child.Program{
		Argv: []string{l.riffle, "serve", "--config", file + ".yaml"},
		Env:  []string{"RIFFLE_PPROF=" + p.profiler},
		Log:  file + ".log",
	}, p.url)
	return p, err
}

func (l *lab) reservePort() (*child.Port, error) {
	port, err := child.ReservePort()
	if err == nil {
		l.onClose(func() error { port.Release(); return nil })
	}
	return port, err
}

// spawn runs a program until the lab closes, and waits for a login at its URL.
func (l *lab) spawn(ctx context.Context, program child.Program, address string) (*child.Process, error) {
	process, err := child.Start(ctx, program, func(ctx context.Context) error { return localdb.Ping(ctx, address) })
	if err == nil {
		l.onClose(func() error { process.Kill(); return nil })
	}
	return process, err
}
