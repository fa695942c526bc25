package postgres

import (
	"fmt"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// QuoteColumn writes an identifier.
func (*Engine) QuoteColumn(name string) string { return sqltext.Mode{}.QuoteName(name) }

// QuoteTable writes a qualified name.
func (e *Engine) QuoteTable(name catalog.Name) string {
	return e.QuoteColumn(name.Schema) + "." + e.QuoteColumn(name.Name)
}

// ServerName goes by its start, since the copies of a server have its identifier.
func (*Engine) ServerName(conn db.Conn) (string, error) {
	rows, err := db.Strings(conn, "SELECT EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()) || ':' || pg_catalog.current_setting('port')")
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// OwnTable is the name of one of Riffle's tables. Each database has a riffle schema of its own.
func (*Engine) OwnTable(_, name string) string { return "riffle." + name }

// HasOwnTable reports whether one of Riffle's tables exists.
func (*Engine) HasOwnTable(conn db.Conn, _, name string) (bool, error) {
	rows, err := db.Strings(conn, "SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = 'riffle' AND tablename = $1", name)
	return len(rows) > 0, err
}

// SetUpAdmin overrides the defaults that a DBA may have chosen for applications.
func (*Engine) SetUpAdmin(conn db.Conn) error {
	_, err := db.Exec(conn, `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
		('default_transaction_isolation', 'read committed'), ('default_transaction_read_only', 'off'),
		('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_session_timeout', '0'), ('client_encoding', 'UTF8'),
		('synchronous_commit', coalesce(nullif(pg_catalog.current_setting('synchronous_commit'), 'off'), 'local'))
	) AS wanted(name, value)`)
	return err
}

// TryOwnLock takes an advisory lock, whose first key spells "Rifl".
func (*Engine) TryOwnLock(conn db.Conn, _, name string) (unlock func() error, taken bool, err error) {
	const keys = "(1382639212, pg_catalog.hashtext($1))"
	rows, err := db.Strings(conn, "SELECT 1 WHERE pg_catalog.pg_try_advisory_lock"+keys, name)
	return func() error {
		_, err := db.Exec(conn, "SELECT pg_catalog.pg_advisory_unlock"+keys, name)
		return err
	}, len(rows) > 0, err
}

// LimitLockWaits returns the statements that make the session give up soon on a locked table, and that undo this.
func (*Engine) LimitLockWaits() (limit, undo string) {
	return "SET lock_timeout = '500ms'", "SET lock_timeout = 0"
}

// CreateState makes the state table. Row security with no policy hides it from all but its owner,
// whatever default privileges or pg_read_all_data grant. With no statistics, pg_stats has no samples of it.
func (*Engine) CreateState(conn db.Conn, table string) error {
	_, err := db.Exec(conn, fmt.Sprintf(`DO $$ BEGIN
		IF pg_catalog.to_regnamespace('riffle') IS NULL THEN CREATE SCHEMA riffle; END IF;
		CREATE TABLE IF NOT EXISTS %[1]s (name text COLLATE "C" PRIMARY KEY, value text COLLATE "C" NOT NULL);
		ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY, ALTER value SET STATISTICS 0;
	END $$`, table))
	if sqlerr.Is(err, sqlerr.InsufficientRights) {
		return fmt.Errorf("%w; Riffle keeps its own tables in the schema riffle: GRANT CREATE ON DATABASE to the URL's user, "+
			"or CREATE SCHEMA riffle AUTHORIZATION that user", err)
	}
	return err
}

// StateSQL returns the statements for the state table.
func (*Engine) StateSQL(table string) (read, insert, swap string) {
	return "SELECT value FROM " + table + " WHERE name = $1",
		"INSERT INTO " + table + " (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING",
		"UPDATE " + table + " SET value = $1 WHERE name = $2 AND value = $3"
}

// PrepareObstacle says why PREPARE TRANSACTION would fail.
func (*Engine) PrepareObstacle(conn db.Conn) (cause, fix string, err error) {
	rows, err := db.Strings(conn, `SELECT pg_catalog.current_setting('max_connections')
		WHERE pg_catalog.current_setting('max_prepared_transactions') = '0'`)
	if len(rows) == 0 {
		return "", "", err
	}
	return "max_prepared_transactions is 0",
		"run ALTER SYSTEM SET max_prepared_transactions = " + rows[0][0] + " on that server, and restart it", nil
}

// MissingPrivileges lists what the login needs in order to look after other logins' transactions.
func (*Engine) MissingPrivileges(conn db.Conn, hasOtherLogins bool) (missing []string, err error) {
	if !hasOtherLogins {
		return nil, nil
	}
	rows, err := db.Strings(conn, `SELECT need FROM (VALUES
		(pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE'), 'pg_read_all_stats, to find deadlocks across shards among other logins'),
		(pg_catalog.current_setting('is_superuser') = 'on',
			'SUPERUSER or membership of each login in users, to finish the prepared transactions that they leave')
	) AS needs(met, need) WHERE NOT met`)
	for _, row := range rows {
		missing = append(missing, row[0])
	}
	return missing, err
}
