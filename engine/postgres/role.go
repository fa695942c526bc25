package postgres

import (
	"strings"

	"riffle/internal/db"
)

// ServerRole takes a primary's timeline for its identity: every promotion begins a new one.
// A read-only default counts only if it is the whole server's.
func (*Engine) ServerRole(conn db.Conn) (db.Role, error) {
	rows, err := db.Strings(conn, `SELECT
		CASE WHEN pg_catalog.pg_is_in_recovery() THEN 'it is a standby'
			WHEN setting = 'on' AND source IN ('configuration file', 'command line') THEN 'default_transaction_read_only is on' END,
		CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN pg_catalog.left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8) END
		FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only'`)
	if err != nil {
		return db.Role{}, err
	}
	return db.Role{Obstacle: rows[0][0], Identity: rows[0][1]}, nil
}

// IsDemoted need not ask: a standby refuses every login's writes.
func (*Engine) IsDemoted(db.Conn) (bool, error) { return false, nil }

// AsksForReplicas recognises SET riffle.read = 'replica'.
func (*Engine) AsksForReplicas(s db.Setting) bool {
	return strings.EqualFold(s.Name, "riffle.read") && strings.EqualFold(s.Value, "replica")
}
