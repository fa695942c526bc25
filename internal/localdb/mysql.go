package localdb

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"riffle/internal/child"
)

// mysqlSetup runs at every start, so it must be repeatable.
const mysqlSetup = "SET sql_log_bin = 0;\n" +
	"CREATE DATABASE IF NOT EXISTS " + Database + ";\n" +
	"CREATE USER IF NOT EXISTS " + mysqlAccount + " IDENTIFIED BY '" + Password + "';\n" +
	"GRANT ALL ON *.* TO " + mysqlAccount + " WITH GRANT OPTION;\n" +
	"DROP USER IF EXISTS 'root'@'localhost', 'root'@'127.0.0.1', 'root'@'::1';\n" // they have no password

const mysqlAccount = "'" + User + "'@'" + child.Host + "'"

// mysqld is a MySQL or a MariaDB server.
type mysqld struct {
	path, version string
	mariaDB       bool
}

func findMySQL(ctx context.Context) (*mysqld, error) {
	path, err := MySQLServer.Locate()
	if err != nil {
		return nil, err
	}
	version, err := child.Run(child.Command(ctx, nil, path, "--no-defaults", "--version"))
	if err != nil {
		return nil, err
	}
	return &mysqld{path: path, version: version, mariaDB: strings.Contains(version, "MariaDB")}, nil
}

func (m *mysqld) identity() string               { return m.path + m.version }
func (m *mysqld) owner() *child.Owner            { return nil }
func (m *mysqld) shutdownSignal() syscall.Signal { return syscall.SIGTERM }
func (m *mysqld) quote(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// argv starts a command line with what initializing and serving have in common.
func (m *mysqld) argv(program string, at paths) []string {
	argv := []string{program, "--no-defaults", "--datadir=" + at.data(), "--tmpdir=" + string(at),
		"--skip-name-resolve", "--innodb-use-native-aio=0"} // the kernel has AIO contexts for few servers
	if os.Geteuid() == 0 {
		argv = append(argv, "--user=root")
	}
	if m.mariaDB {
		return append(argv, "--innodb-log-file-size=16M")
	}
	return append(argv, "--innodb-redo-log-capacity=16M", "--skip-log-bin")
}

func (m *mysqld) initialize(ctx context.Context, at paths) error {
	argv := append(m.argv(m.path, at), "--initialize-insecure")
	if m.mariaDB {
		bin := filepath.Dir(m.path)
		installer, ok := findIn([]string{bin, filepath.Join(bin, "../bin"), filepath.Join(bin, "../scripts")}, "mariadb-install-db")
		if !ok {
			return MySQLServer.missing(fmt.Sprintf("mariadb-install-db beside %s", m.path))
		}
		argv = append(m.argv(installer, at), "--skip-test-db")
	}
	if _, err := child.Run(child.Command(ctx, nil, argv...)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(at.data(), "auto.cnf")) // so that each copy draws its own server_uuid
}

func (m *mysqld) program(at paths, port int, o Options) (child.Program, error) {
	settings := map[string]string{
		"bind-address":            child.Host,
		"port":                    strconv.Itoa(port),
		"server-id":               strconv.Itoa(port),
		"socket":                  "socket", // in the data directory, whose full path may be too long for a socket
		"pid-file":                at.file("pid"),
		"init-file":               at.file("setup.sql"),
		"character-set-server":    "utf8mb4",
		"default-time-zone":       "+00:00",
		"max-connections":         "300",
		"max-allowed-packet":      "64M",
		"innodb-buffer-pool-size": "64M",
	}
	if !o.Durable {
		settings["innodb-flush-log-at-trx-commit"], settings["innodb-doublewrite"] = "2", "OFF"
	}
	if o.Replicated {
		settings["log-bin"], settings["binlog-format"], settings["relay-log"] = "binlog", "ROW", "relay"
	}
	if !m.mariaDB {
		settings["mysqlx"] = "OFF"
	}
	switch {
	case o.TLS:
		settings["ssl-cert"], settings["ssl-key"] = at.cert(), at.key()
	case m.mariaDB:
		settings["ssl"] = "0"
	default:
		settings["tls-version"] = ""
	}
	program := child.Program{Argv: append(m.argv(m.path, at), settingFlags(settings, o.Settings)...), Log: at.log()}
	return program, os.WriteFile(at.file("setup.sql"), []byte(mysqlSetup), 0o600)
}
