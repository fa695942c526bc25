package postgres

import (
	"cmp"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// LastSequenceValue returns, as decimal text, the number before the one that a column's sequence would give next.
func (e *Engine) LastSequenceValue(conn db.Conn, _ catalog.Name, column *catalog.Column) (string, error) {
	if column.Sequence == (catalog.Name{}) {
		return "", nil
	}
	rows, err := db.Strings(conn, "SELECT last_value::numeric - (NOT is_called)::int FROM "+e.QuoteTable(column.Sequence))
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// AdvanceSequence raises a sequence, as far as its MAXVALUE allows. The lock keeps another Riffle from lowering it again.
func (e *Engine) AdvanceSequence(conn db.Conn, column *catalog.Column, to, shift int64) (before string, err error) {
	sequence := e.QuoteTable(column.Sequence)
	conn.Queue("BEGIN")
	conn.Queue("SELECT pg_catalog.pg_advisory_xact_lock(1382639212, pg_catalog.hashtext('sequences'))")
	rows, err := db.Strings(conn, `SELECT before, CASE WHEN before < goal AND seqmin <= goal AND seqincrement > 0 THEN pg_catalog.setval(seqrelid, goal::bigint) END
		FROM `+sequence+` s, pg_catalog.pg_sequence, LATERAL (SELECT last_value::numeric - (NOT is_called)::int * seqincrement) b(before),
		LATERAL (SELECT least($1::bigint, seqmax)) t(top),
		LATERAL (SELECT top - ((top - $3::bigint - before) % seqincrement + seqincrement) % seqincrement) g(goal) WHERE seqrelid = $2::regclass`,
		strconv.FormatInt(to, 10), sequence, strconv.FormatInt(shift, 10))
	if _, endErr := db.Exec(conn, "COMMIT"); err != nil || endErr != nil || len(rows) == 0 {
		return "", cmp.Or(err, endErr)
	}
	return rows[0][0], nil
}

// ForgetDrawn works inside a transaction too, and no rollback brings the values back.
func (*Engine) ForgetDrawn(conn db.Conn) error {
	_, err := db.Exec(conn, "DISCARD SEQUENCES")
	return err
}

// AwaitWriters takes, and gives up at once, a lock that no writer shares.
func (e *Engine) AwaitWriters(conn db.Conn, table catalog.Name) error {
	conn.Queue("BEGIN")
	_, err := db.Exec(conn, "LOCK TABLE "+e.QuoteTable(table)+" IN SHARE MODE")
	_, endErr := db.Exec(conn, "ROLLBACK")
	return cmp.Or(err, endErr)
}

// Connections marks each with its start, which is hidden for other roles without pg_read_all_stats.
func (*Engine) Connections(conn db.Conn, _ []uint64) ([][]string, error) {
	return db.Strings(conn, `SELECT pid, pg_catalog.floor(EXTRACT(epoch FROM backend_start) * 1000) FROM pg_catalog.pg_stat_activity WHERE datname = pg_catalog.current_database()`)
}

// KeepOpen also names the session.
func (*Engine) KeepOpen(conn db.Conn) error {
	_, err := db.Exec(conn, `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ('application_name', 'riffle ids'), ('idle_session_timeout', '0'),
		('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')) settings(name, value)`)
	return err
}
