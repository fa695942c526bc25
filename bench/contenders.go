package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"riffle/internal/child"
	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

// role says what a contender is. A set of roles is their union.
type role uint8

const (
	riffle role = 1 << iota
	oneDatabase
	pooler
	federation // postgres_fdw or Spider
	bareShards
	givenPeer

	everyone = 1<<iota - 1
)

// A contender is one way to get the work done.
type contender struct {
	name string
	role role
	// locate returns its URLs for a workload of small or of bulk results, starting it if need be.
	locate func(bulk bool) ([]string, error)
	crowd  *crowd
}

func at(urls ...string) func(bool) ([]string, error) {
	return func(bool) ([]string, error) { return urls, nil }
}

func onDemand(start func() (string, error)) func(bool) ([]string, error) {
	start = sync.OnceValues(start)
	return func(bool) ([]string, error) {
		address, err := start()
		return []string{address}, err
	}
}

func (l *lab) enlist(ctx context.Context) (err error) {
	if l.proxy, err = l.startProxy(ctx, localdb.URLs(l.shards), l.poolSize); err != nil {
		return err
	}
	l.proxyPids = []int{l.proxy.Pid()}
	l.contenders = []*contender{
		{name: "Riffle", role: riffle, locate: at(l.proxy.url)},
		{name: "one database", role: oneDatabase, locate: at(l.clientURL(l.one.URL(localdb.Database)))},
	}
	others := []*contender{{name: "Spider", role: federation, locate: onDemand(func() (string, error) { return l.createSpider(ctx) })}}
	if l.engine == localdb.Postgres {
		others = []*contender{
			{name: "PgBouncer", role: pooler, locate: onDemand(func() (string, error) { return l.startPgBouncer(ctx) })},
			{name: "postgres_fdw", role: federation, locate: l.foreignTables(ctx)},
		}
	} else if !strings.Contains(l.version, "MariaDB") {
		others = nil
	}
	others = append(others, &contender{name: "shards directly", role: bareShards, locate: at(spellEach(localdb.URLs(l.shards), l.clientURL)...)})
	for _, peer := range l.peers {
		name, address, _ := strings.Cut(peer, "=")
		others = append(others, &contender{name: name, role: givenPeer, locate: onDemand(func() (string, error) { return address, l.fillPeer(ctx, address) })})
	}
	against := regexp.MustCompile("(?i)" + l.against)
	for _, c := range others {
		if against.MatchString(c.name) {
			l.contenders = append(l.contenders, c)
		}
	}
	l.onClose(func() error {
		for _, c := range l.contenders {
			c.dismiss()
		}
		return nil
	})
	return nil
}

// startPgBouncer puts PgBouncer before the one database in session mode, which
// is its fastest and lets every version pass prepared statements.
func (l *lab) startPgBouncer(ctx context.Context) (string, error) {
	path, err := localdb.PgBouncer.Locate()
	if err != nil {
		return "", err
	}
	owner, err := child.Unprivileged()
	if err != nil {
		return "", err
	}
	port, err := l.reservePort()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(l.scratch, "pgbouncer")
	if err != nil {
		return "", err
	}
	config, users := filepath.Join(dir, "config.ini"), filepath.Join(dir, "users")
	encryption, err := l.pgBouncerTLS(dir)
	if err != nil {
		return "", err
	}
	for file, text := range map[string]string{
		users: fmt.Sprintf("%q %q\n", localdb.User, localdb.Password),
		config: fmt.Sprintf("[databases]\n* = host=%s port=%d\n[pgbouncer]\nlisten_addr = %[1]s\nlisten_port = %[3]d\n"+
			"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = %s\ndefault_pool_size = %d\nmax_client_conn = %[5]d\n",
			child.Host, l.one.Port(), port.Number, users, l.connectionLimit()) + encryption,
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	if err := owner.Give(dir); err != nil {
		return "", err
	}
	address := l.clientURL(localdb.URL(l.engine, port.Address(), localdb.Database))
	process, err := l.spawn(ctx, child.Program{Argv: []string{path, config}, Log: filepath.Join(dir, "log"), Owner: owner}, address)
	if err == nil {
		l.proxyPids = append(l.proxyPids, process.Pid())
	}
	return address, err
}

// federated lists the sharded tables as postgres_fdw and Spider see them. Each
// is partitioned by the column that the workloads find its rows by.
var federated = []struct{ name, remote, key, columns, mysqlKeys string }{
	{"users", "users", "id", "id bigint NOT NULL, name varchar(60) NOT NULL, country char(2)", ", PRIMARY KEY (id)"},
	{
		"orders", "orders", "id",
		"id bigint NOT NULL, user_id bigint NOT NULL, status varchar(12) NOT NULL, amount decimal(12,2) NOT NULL, product varchar(60), created_at {timestamp}",
		", PRIMARY KEY (id), KEY (created_at, id), KEY (user_id, created_at, id)",
	},
	{"payments", "direct_payments", "user_id", "user_id bigint NOT NULL, amount decimal(12,2) NOT NULL", ""},
	{"documents", "documents", "id", documentColumns, ", PRIMARY KEY (id), KEY (title, id), KEY (token, id)"},
	{"articles", "articles", "id", articleColumns, ", PRIMARY KEY (id), KEY (created_at, id)"},
	{"entries", "entries", "user_id", entryColumns, ""},
	{"counters", "counters", "id", counterColumns, ", PRIMARY KEY (id), KEY (team)"},
}

// foreignTables offers postgres_fdw with the fetch size that suits the workload.
func (l *lab) foreignTables(ctx context.Context) func(bulk bool) ([]string, error) {
	forPages := onDemand(func() (string, error) { return l.createForeignTables(ctx, pageSize) })
	forBulk := onDemand(func() (string, error) { return l.createForeignTables(ctx, 1000) })
	return func(bulk bool) ([]string, error) {
		if bulk {
			return forBulk(bulk)
		}
		return forPages(bulk)
	}
}

func (l *lab) createForeignTables(ctx context.Context, fetchSize int) (string, error) {
	statements := []string{"CREATE EXTENSION postgres_fdw"}
	for _, t := range federated {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s) PARTITION BY RANGE (%s)", t.name, t.columns, t.key))
	}
	for i, shard := range l.shards {
		part := sample.Part{Shard: i, Of: len(l.shards)}
		statements = append(statements,
			// sslcert keeps libpq out of a home directory that the server may not read.
			fmt.Sprintf("CREATE SERVER s%d FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%d', dbname '%s', fetch_size '10000', async_capable 'true', batch_size '100', sslmode '%s', sslcert 'none')",
				i, child.Host, shard.Port(), localdb.Database, l.sslMode()),
			fmt.Sprintf("CREATE USER MAPPING FOR CURRENT_USER SERVER s%d OPTIONS (user '%s', password '%s')", i, localdb.User, localdb.Password))
		for _, t := range federated {
			statements = append(statements, fmt.Sprintf("CREATE FOREIGN TABLE %s%d PARTITION OF %[1]s FOR VALUES FROM (%[3]d) TO (%d) SERVER s%[2]d OPTIONS (table_name '%[5]s')",
				t.name, i, part.FirstID(), part.EndID(), t.remote))
		}
		statements = append(statements,
			fmt.Sprintf("ANALYZE users%d, orders%[1]d, documents%[1]d, articles%[1]d, counters%[1]d", i),
			// Without remote estimates a join would fetch every user.
			fmt.Sprintf("ALTER FOREIGN TABLE users%d OPTIONS (ADD use_remote_estimate 'true')", i),
			fmt.Sprintf("ALTER SERVER s%d OPTIONS (SET fetch_size '%d')", i, fetchSize))
	}
	statements = append(statements,
		"CREATE FOREIGN TABLE remote_countries (code char(2), name varchar(60)) SERVER s0 OPTIONS (table_name 'countries')",
		"CREATE TABLE countries AS TABLE remote_countries", "ALTER TABLE countries ADD PRIMARY KEY (code)", "ANALYZE countries")
	return l.createFederation(ctx, fmt.Sprint("fdw", fetchSize), statements)
}

func (l *lab) createSpider(ctx context.Context) (string, error) {
	if err := localdb.Exec(ctx, l.one.URL(localdb.Database), "INSTALL SONAME 'ha_spider'"); err != nil {
		return "", fmt.Errorf("%w; on Debian and Ubuntu, install mariadb-plugin-spider", err)
	}
	statements := []string{"CREATE TABLE countries (PRIMARY KEY (code)) SELECT * FROM " + localdb.Database + ".countries"}
	for _, t := range federated {
		var partitions []string
		for i, shard := range l.shards {
			partitions = append(partitions, fmt.Sprintf(`PARTITION s%d VALUES LESS THAN (%d) COMMENT 'port "%d"%s'`,
				i, sample.Part{Shard: i, Of: len(l.shards)}.EndID(), shard.Port(), l.spiderTLS(shard)))
		}
		statements = append(statements, fmt.Sprintf(
			`CREATE TABLE %s (%s%s) ENGINE = SPIDER COMMENT 'wrapper "mysql", host "%s", user "%s", password "%s", database "%s", table "%s"' PARTITION BY RANGE (%s) (%s)`,
			t.name, t.columns, t.mysqlKeys, child.Host, localdb.User, localdb.Password, localdb.Database, t.remote, t.key, strings.Join(partitions, ", ")))
	}
	return l.createFederation(ctx, "spider", statements)
}

// createFederation runs the statements in a new database of the unsharded server.
func (l *lab) createFederation(ctx context.Context, database string, statements []string) (string, error) {
	if err := localdb.Exec(ctx, l.one.URL(localdb.Database), "DROP DATABASE IF EXISTS "+database, "CREATE DATABASE "+database); err != nil {
		return "", err
	}
	address := l.one.URL(database)
	return l.clientURL(address), localdb.Exec(ctx, address, spell(l.engine, l.version, statements...)...)
}

// fillPeer loads the shop through a peer whose tables are empty.
func (l *lab) fillPeer(ctx context.Context, address string) error {
	row, err := queryRow(ctx, address, statement{sql: "SELECT count(*) FROM orders"})
	switch {
	case err != nil:
		return fmt.Errorf("%w; create the tables that --schema prints", err)
	case row[0] == "0":
		if err := l.shop().Fill(ctx, l.engine, address, sample.Whole); err != nil {
			return err
		}
		return localdb.Exec(ctx, address, append(spell(l.engine, "", fillDocuments(l.shop())...), fillCounters(sample.Whole, l.shardCount))...)
	case row[0] != fmt.Sprint(l.rows):
		return fmt.Errorf("it holds %s orders, not %d; empty its tables", row[0], l.rows)
	}
	return nil
}
