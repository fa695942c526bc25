package mysql

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"riffle/engine/mysql/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// QuoteColumn writes an identifier.
func (*Engine) QuoteColumn(name string) string { return sqltext.Mode{Backticks: true}.QuoteName(name) }

// QuoteTable writes a qualified name.
func (e *Engine) QuoteTable(name catalog.Name) string {
	return e.QuoteColumn(name.Schema) + "." + e.QuoteColumn(name.Name)
}

// ServerName implements router.Engine.
func (*Engine) ServerName(conn db.Conn) (string, error) {
	rows, err := db.Strings(conn, "SELECT CONCAT(@@hostname, ':', @@port)")
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// OwnTable is the name of one of Riffle's tables. One riffle database serves all the clusters on a server.
func (e *Engine) OwnTable(database, name string) string {
	return "riffle." + e.QuoteColumn(ownObjectName(database, name))
}

// ownObjectName fits the 64 characters that the name of a table or a lock may have.
func ownObjectName(database, name string) string {
	if len(database) > 32 {
		database = fmt.Sprintf("%.16s%016x", database, xxhash.Sum64String(database))
	}
	return database + "_" + name
}

// HasOwnTable reports whether one of Riffle's tables exists.
func (*Engine) HasOwnTable(conn db.Conn, database, name string) (bool, error) {
	rows, err := db.Strings(conn, "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'riffle' AND TABLE_NAME = ?",
		ownObjectName(database, name))
	return len(rows) > 0, err
}

// SetUpAdmin overrides the defaults that a DBA may have chosen for applications. MariaDB skips the comment for MySQL 8.
func (*Engine) SetUpAdmin(conn db.Conn) error {
	// A server that logs statements rather than rows refuses writes under READ COMMITTED.
	rows, err := db.Strings(conn, "SELECT IF(@@log_bin AND @@binlog_format = 'STATEMENT', 'REPEATABLE READ', 'READ COMMITTED')")
	if err != nil {
		return err
	}
	conn.Queue("SET SESSION TRANSACTION ISOLATION LEVEL " + rows[0][0] + ", READ WRITE")
	_, err = db.Exec(conn, "SET autocommit = 1, sql_safe_updates = 0, sql_select_limit = 18446744073709551615"+
		" /*!80000 , information_schema_stats_expiry = 0, max_execution_time = 0 */ /*M! , max_statement_time = 0, "+backend.AllWarnings+" */")
	return err
}

// TryOwnLock takes a named lock.
func (*Engine) TryOwnLock(conn db.Conn, database, name string) (unlock func() error, taken bool, err error) {
	name = "riffle_" + ownObjectName(database, name)
	rows, err := db.Strings(conn, "SELECT GET_LOCK(?, 0)", name)
	return func() error {
		_, err := db.Exec(conn, "DO RELEASE_LOCK(?)", name)
		return err
	}, len(rows) > 0 && rows[0][0] == "1", err
}

// LimitLockWaits returns the statements that make the session give up soon on a locked table, and that undo this.
func (*Engine) LimitLockWaits() (limit, undo string) {
	return "SET lock_wait_timeout = 1", "SET lock_wait_timeout = DEFAULT"
}

// CreateState makes the state table. Grants on the application's database do not reach it.
func (*Engine) CreateState(conn db.Conn, table string) error {
	err := execAll(conn, "CREATE DATABASE IF NOT EXISTS riffle",
		"CREATE TABLE IF NOT EXISTS "+table+" (name varbinary(767) PRIMARY KEY, value longblob NOT NULL) ENGINE = InnoDB")
	if sqlerr.Is(err, "42000") {
		return fmt.Errorf("%w; Riffle keeps its own tables in the database riffle: GRANT ALL ON riffle.* to the URL's user", err)
	}
	return err
}

// StateSQL returns the statements for the state table.
func (*Engine) StateSQL(table string) (read, insert, swap string) {
	return "SELECT value FROM " + table + " WHERE name = ?",
		"INSERT IGNORE INTO " + table + " (name, value) VALUES (?, ?)",
		"UPDATE " + table + " SET value = ? WHERE name = ? AND value = ?"
}

// PrepareObstacle says why a prepared transaction could not be found again after a crash.
func (*Engine) PrepareObstacle(conn db.Conn) (cause, fix string, err error) {
	if _, err := db.Exec(conn, "XA RECOVER"); err == nil || conn.Broken() {
		return "", "", err
	}
	return "the URL's user may not run XA RECOVER", "GRANT XA_RECOVER_ADMIN ON *.* to that user, and restart Riffle", nil
}

// MissingPrivileges lists what the login needs in order to see lock waits.
func (*Engine) MissingPrivileges(conn db.Conn, _ []string) ([]string, error) {
	if _, err := db.Exec(conn, "SELECT count(*) FROM information_schema.INNODB_TRX"); err == nil || conn.Broken() {
		return nil, err
	}
	return []string{"PROCESS, to find deadlocks across shards"}, nil
}

// AllLoginDefaults is empty, since only an administrator may list the default roles.
func (*Engine) AllLoginDefaults(db.Conn) (string, error) { return "", nil }

// MaySearch is always true: a name is looked for in the session's database, whatever its grants.
func (*Engine) MaySearch(db.Conn, string) (allowed, searches bool, err error) { return true, true, nil }

// FiltersRows is always false, since there is no row security.
func (*Engine) FiltersRows(db.Conn, catalog.Name) (filtered, empty bool, err error) {
	return false, false, nil
}
