package localdb

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"riffle/internal/child"
)

const oldestPostgres, firstPostgresWithICU = 14, 15

type postgres struct {
	bin, version string
	initFlags    []string
	runAs        *child.Owner
}

func findPostgres(ctx context.Context, icu bool) (*postgres, error) {
	initdb, err := PostgresServer.Locate()
	if err != nil {
		return nil, err
	}
	if initdb, err = filepath.EvalSymlinks(initdb); err != nil {
		return nil, err
	}
	p := &postgres{bin: filepath.Dir(initdb)}
	if p.runAs, err = child.Unprivileged(); err != nil {
		return nil, err
	}
	if p.version, err = child.Run(child.Command(ctx, p.runAs, initdb, "--version")); err != nil {
		return nil, err
	}
	var major int
	if _, err := fmt.Sscanf(p.version, "initdb (PostgreSQL) %d", &major); err != nil || major < oldestPostgres {
		return nil, PostgresServer.missing(fmt.Sprintf("Postgres %d or later (found %s)", oldestPostgres, strings.TrimSpace(p.version)))
	}

	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "C"
	}
	p.initFlags = []string{"--no-sync", "--username=" + User, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=" + locale}
	if icu && major >= firstPostgresWithICU {
		p.initFlags = append(p.initFlags, "--locale-provider=icu", "--icu-locale=en-US")
	}
	return p, nil
}

func (p *postgres) identity() string               { return fmt.Sprint(p.bin, p.version, p.initFlags) }
func (p *postgres) owner() *child.Owner            { return p.runAs }
func (p *postgres) shutdownSignal() syscall.Signal { return syscall.SIGINT }
func (p *postgres) quote(name string) string       { return pgx.Identifier{name}.Sanitize() }

func (p *postgres) initialize(ctx context.Context, at paths) error {
	if err := os.WriteFile(at.file("password"), []byte(Password), 0o600); err != nil {
		return err
	}
	if err := p.runAs.Give(string(at)); err != nil {
		return err
	}
	initdb := child.Command(ctx, p.runAs, filepath.Join(p.bin, "initdb"), "-D", at.data(), "--pwfile", at.file("password"))
	initdb.Args = append(initdb.Args, p.initFlags...)
	if _, err := child.Run(initdb); err != nil {
		return err
	}
	single := child.Command(ctx, p.runAs, filepath.Join(p.bin, "postgres"), "--single", "-F", "--exit_on_error=on", "-D", at.data(), "postgres")
	single.Stdin = strings.NewReader("CREATE DATABASE " + Database + "\n")
	_, err := child.Run(single)
	return err
}

func (p *postgres) program(at paths, port int, o Options) (child.Program, error) {
	settings := map[string]string{
		"listen_addresses":          child.Host,
		"port":                      strconv.Itoa(port),
		"unix_socket_directories":   "",
		"timezone":                  "UTC",
		"max_connections":           "300",
		"max_prepared_transactions": "200",
		"shared_buffers":            "32MB",
		"random_page_cost":          "1.1",
		"fsync":                     strconv.FormatBool(o.Durable),
		"full_page_writes":          strconv.FormatBool(o.Durable),
	}
	if o.TLS {
		settings["ssl"], settings["ssl_cert_file"], settings["ssl_key_file"] = "on", at.cert(), at.key()
	}
	return child.Program{
		Argv:  append([]string{filepath.Join(p.bin, "postgres"), "-D", at.data()}, settingFlags(settings, o.Settings)...),
		Log:   at.log(),
		Owner: p.runAs,
		Fatal: syscall.SIGQUIT, // SIGKILL would leave the backends and their shared memory behind
	}, nil
}
