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
	proxyPids  []int               // Riffle's and PgBouncer's
	contenders []*contender        // Riffle, one database, then the others
	trials     map[string][]*trial // by workload, which is checked once
	cleanups   []func() error
}

func startLab(ctx context.Context, o options) (*lab, error) {
	l := &lab{options: o, trials: map[string][]*trial{}}
	for _, step := range []func(context.Context) error{l.prepare, l.startServers, l.findVersion, l.resetWritten, l.enlist} {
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

// startLoaded starts n servers that together hold the data. It returns them even if the load fails.
func (l *lab) startLoaded(ctx context.Context, n int) ([]*localdb.Server, error) {
	o := localdb.Options{Engine: l.engine, Durable: l.durable, TLS: l.tls, Settings: l.settings(n)}
	marks := filepath.Join(l.scratch, fmt.Sprint("loaded-", n))
	if l.dir != "" {
		o.Dir = filepath.Join(l.dir, fmt.Sprintf("%s-%d-%s-on-%d", l.engine, l.rows, l.order, n))
		marks = filepath.Join(o.Dir, "loaded")
	}
	if _, err := os.Stat(marks); err != nil {
		if err := os.RemoveAll(o.Dir); err != nil { // what an interrupted load left
			return nil, err
		}
	}
	servers, err := localdb.StartMany(ctx, n, o)
	if err != nil {
		return nil, err
	}
	urls := localdb.URLs(servers)
	err = unlessDone(marks, func() error {
		progress("Loading %s orders on %d server(s)", count(l.rows), n)
		return l.shop().CreateSharded(ctx, l.engine, urls...)
	})
	if err != nil {
		return servers, err
	}
	return servers, unlessDone(marks+"-documents", func() error {
		progress("Loading documents and articles on %d server(s)", n)
		return l.loadDocuments(ctx, urls)
	})
}

// unlessDone takes a step if the file that marks its success is missing.
func unlessDone(mark string, step func() error) error {
	if _, err := os.Stat(mark); err == nil {
		return nil
	}
	if err := step(); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o644)
}

// connectionLimit is enough for any server. Three contenders share each, and a
// client that is reconnecting may count three times.
func (l *lab) connectionLimit() int { return 100 + l.merges + l.poolSize + 6*slices.Max(l.clients) }

// settings gives each of n servers an equal share of the cache.
func (l *lab) settings(n int) map[string]string {
	cache, connections := max(16, l.cacheMiB/n), fmt.Sprint(l.connectionLimit())
	if l.engine == localdb.Postgres {
		return map[string]string{
			"shared_buffers": fmt.Sprint(cache, "MB"), "max_wal_size": "2GB",
			"max_connections": connections, "max_prepared_transactions": connections,
		}
	}
	return map[string]string{
		"innodb-buffer-pool-size": fmt.Sprint(cache, "M"), "max-connections": connections,
		"loose-innodb-log-file-size": "256M", "loose-innodb-redo-log-capacity": "256M",
		"local-infile": "ON", "max-prepared-stmt-count": "1000000",
	}
}

func (l *lab) findVersion(ctx context.Context) (err error) {
	l.version, err = serverVersion(ctx, l.one.URL(localdb.Database))
	return err
}

func serverVersion(ctx context.Context, address string) (string, error) {
	row, err := queryRow(ctx, address, statement{sql: "SELECT version()"})
	if err != nil {
		return "", err
	}
	product, version := "MySQL", row[0]
	for _, name := range []string{"PostgreSQL", "MariaDB"} {
		if strings.Contains(version, name) {
			product = name
		}
	}
	return product + " " + regexp.MustCompile(`\d[\d.]*`).FindString(version), nil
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
	encryption, err := l.riffleTLS()
	if err != nil {
		return nil, err
	}
	config := sample.Config(l.engine, listen.Address(), child.Host+":0", spellEach(shardURLs, l.shardURL)) +
		"  - {name: documents, key: user_id, id: id}\n  - {name: articles, key: user_id, id: id}\n  - {name: counters, key: id}\n" +
		"  - {name: entries, key: user_id}\n" +
		"  - {name: fed_payments, key: user_id, id: id}\n" +
		fmt.Sprintf("  - {name: payments, key: user_id, id: id}\nmemory: %dMiB\npool: {size: %d}\ncursor: {ttl: 24h}\nfeed: {tables: [fed_payments]}\n", l.memoryMiB, poolSize) + encryption
	file := filepath.Join(l.scratch, fmt.Sprint("riffle-", listen.Number))
	if err := os.WriteFile(file+".yaml", []byte(config), 0o600); err != nil {
		return nil, err
	}
	p := &proxy{url: l.clientURL(localdb.URL(l.engine, listen.Address(), localdb.Database)), profiler: profiler.Address(), config: file + ".yaml"}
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
