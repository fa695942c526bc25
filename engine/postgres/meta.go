package postgres

import (
	"encoding/json"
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

// SetUpAdmin overrides the defaults that a DBA may have chosen for applications. A read that a policy would filter fails.
func (*Engine) SetUpAdmin(conn db.Conn) error {
	_, err := db.Exec(conn, `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES
		('default_transaction_isolation', 'read committed'), ('default_transaction_read_only', 'off'),
		('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_session_timeout', '0'), ('client_encoding', 'UTF8'), ('row_security', 'off'),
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
func (*Engine) MissingPrivileges(conn db.Conn, otherLogins []string) (missing []string, err error) {
	if len(otherLogins) == 0 {
		return nil, nil
	}
	names, _ := json.Marshal(otherLogins) // strings never fail
	rows, err := db.Strings(conn, `SELECT 'pg_read_all_stats, to find deadlocks across shards among other logins'
		WHERE NOT pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE')
		UNION ALL SELECT 'SUPERUSER or membership of ' || pg_catalog.string_agg(rolname, ', ' ORDER BY rolname) || ', to finish the prepared transactions that they leave'
		FROM pg_catalog.pg_roles WHERE $1::pg_catalog.jsonb ? rolname::text AND NOT pg_catalog.pg_has_role(oid, 'MEMBER') HAVING pg_catalog.count(*) > 0`, string(names))
	for _, row := range rows {
		missing = append(missing, row[0])
	}
	return missing, err
}

// AllLoginDefaults sums up what ALTER ROLE and ALTER DATABASE have set, and the grants that decide which schemas are searched.
func (*Engine) AllLoginDefaults(conn db.Conn) (string, error) {
	rows, err := db.AllStrings(conn.Start(&db.Query{Keep: true, SQL: `SELECT pg_catalog.sum(pg_catalog.hashtextextended(fact, 0)) FROM (
		SELECT s::text FROM pg_catalog.pg_db_role_setting s
		WHERE setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()))
		UNION ALL SELECT m::text FROM pg_catalog.pg_auth_members m
		UNION ALL SELECT oid::text || nspacl::text FROM pg_catalog.pg_namespace WHERE nspname <> 'riffle') facts(fact)`}))
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// MaySearch gives two answers, since a server may not work its path out anew when a role gains a member.
func (*Engine) MaySearch(conn db.Conn, schema string) (allowed, searches bool, err error) {
	rows, err := db.Strings(conn, `SELECT nspname = ANY (pg_catalog.current_schemas(false)) FROM pg_catalog.pg_namespace
		WHERE nspname = $1 AND pg_catalog.has_schema_privilege(oid, 'USAGE')`, schema)
	return len(rows) > 0, len(rows) > 0 && rows[0][0] == "t", err
}

// FiltersRows takes a table for empty if neither it nor any heir has a page.
func (e *Engine) FiltersRows(conn db.Conn, table catalog.Name) (filtered, empty bool, err error) {
	rows, err := db.Strings(conn, `WITH RECURSIVE family(member) AS (
			SELECT $1::pg_catalog.regclass::pg_catalog.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = member)
		SELECT NOT EXISTS (SELECT FROM family JOIN pg_catalog.pg_class ON oid = member WHERE relkind = 'f' OR pg_catalog.pg_relation_size(member) > 0)
		WHERE pg_catalog.row_security_active($1::pg_catalog.regclass)`, e.QuoteTable(table))
	return len(rows) > 0, len(rows) > 0 && rows[0][0] == "t", err
}
