package localdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// URL spells the address of a database with the standard login.
func URL(engine, address, database string) string {
	u := url.URL{Scheme: engine, User: url.UserPassword(User, Password), Host: address, Path: "/" + database}
	return u.String()
}

// MySQLConfig translates a mysql:// URL for go-sql-driver.
func MySQLConfig(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	cfg, err := mysql.ParseDSN("/?" + u.RawQuery)
	if err != nil {
		return nil, err
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	cfg.Addr, cfg.DBName = u.Host, strings.TrimPrefix(u.Path, "/")
	cfg.Logger = &mysql.NopLogger{}
	return cfg, nil
}

// Open returns a database/sql pool for a postgres:// or mysql:// URL.
func Open(address string) (*sql.DB, error) {
	if !strings.HasPrefix(address, MySQL+"://") {
		cfg, err := pgx.ParseConfig(address)
		if err != nil {
			return nil, err
		}
		return stdlib.OpenDB(*cfg), nil
	}
	cfg, err := MySQLConfig(address)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// Exec runs the statements in order on one new connection, and stops at the first that fails.
func Exec(ctx context.Context, address string, statements ...string) (err error) {
	pool, err := Open(address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // only returns it to the pool
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.120s: %w", statement, err)
		}
	}
	return nil
}

// Ping reports whether a login at the URL succeeds.
func Ping(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return Exec(ctx, address)
}
