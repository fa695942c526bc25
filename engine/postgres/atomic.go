package postgres

import (
	"fmt"
	"slices"
	"time"

	"riffle/engine/postgres/grammar"
	"riffle/internal/db"
)

// gateKeys are those of the advisory lock that is a database's gate. The first spells "Rifg".
const gateKeys = "(1382639207, 0)"

// NamesTransactionsFirst is false: any transaction can be prepared.
func (*Engine) NamesTransactionsFirst() bool { return false }

// SetUpCommits creates the tables. Every role may add a decision to commit, and none may read or remove one.
func (*Engine) SetUpCommits(admin db.Conn, tables db.CommitTables, _ string) error {
	_, err := db.Exec(admin, fmt.Sprintf(`DO $$ BEGIN IF pg_catalog.to_regclass('%[1]s') IS NULL THEN
		CREATE TABLE %[1]s (id text COLLATE "C" PRIMARY KEY, committed boolean NOT NULL DEFAULT true, proof text,
			made timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp());
		CREATE UNLOGGED TABLE %[2]s (owner text NOT NULL, backend bigint NOT NULL, tag text NOT NULL,
			made timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp());
		GRANT USAGE ON SCHEMA riffle TO PUBLIC;
		GRANT INSERT (id, proof) ON %[1]s TO PUBLIC;
	END IF; END $$`, tables.Decisions, tables.Waiters))
	if err == nil {
		_, err = db.Exec(admin, createClaims)
	}
	return err
}

// AllowCommits has nothing to do, as the grant is to every role: a session may take on any with SET ROLE.
func (*Engine) AllowCommits(_, _ db.Conn, _ db.CommitTables) error { return nil }

// AllowStaging has nothing to do, as every role may make temporary tables unless that was revoked on purpose.
func (*Engine) AllowStaging(_, _ db.Conn) (string, error) { return "", nil }

// HasWritten asks whether the transaction was given an id, which its first change does.
func (*Engine) HasWritten(conn db.Conn) (bool, error) {
	rows, err := db.Strings(conn, "SELECT 1 WHERE pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL")
	return len(rows) > 0, err
}

// RecordCommit also has the commit flushed, whatever the session asked for: other shards are about to rely on it.
func (*Engine) RecordCommit(tables db.CommitTables, id, proof, _ string) *db.Query {
	return &db.Query{Keep: true, Args: []db.Value{{Data: []byte(id)}, {Data: []byte(proof)}},
		SQL: "INSERT INTO " + tables.Decisions + " (id, proof) SELECT $1, $2 WHERE pg_catalog.pg_advisory_xact_lock_shared" + gateKeys + " IS NOT NULL" +
			" AND CASE WHEN pg_catalog.current_setting('synchronous_commit') = 'off'" +
			" THEN pg_catalog.set_config('synchronous_commit', 'local', true) IS NOT NULL ELSE true END"}
}

// RecordAbort inserts a decision to roll back, unless there is a decision.
func (*Engine) RecordAbort(tables db.CommitTables, id string) string {
	return "INSERT INTO " + tables.Decisions + " (id, committed) VALUES ('" + id + "', false) ON CONFLICT DO NOTHING"
}

// Ago is the time this long ago.
func (*Engine) Ago(d time.Duration) string {
	return fmt.Sprintf("pg_catalog.now() - interval '%d milliseconds'", d.Milliseconds())
}

// ListPrepared gives this database's prepared transactions with their owners.
func (*Engine) ListPrepared(admin db.Conn) (map[string]string, error) {
	rows, err := db.Strings(admin, "SELECT gid, owner FROM pg_catalog.pg_prepared_xacts WHERE database = pg_catalog.current_database()")
	owners := map[string]string{}
	for _, row := range rows {
		owners[row[0]] = row[1]
	}
	return owners, err
}

// ActAs takes on a role.
func (e *Engine) ActAs(owner string) string { return "SET ROLE " + e.QuoteColumn(owner) }

// CloseGate takes the gate's lock exclusively.
func (*Engine) CloseGate(db.CommitTables, string) string {
	return "SELECT pg_catalog.pg_advisory_xact_lock" + gateKeys
}

// TakeSnapshot is any query.
func (*Engine) TakeSnapshot(db.CommitTables) string { return "SELECT 1" }

// LockWaits reads pg_locks, which needs no privilege.
func (*Engine) LockWaits(admin db.Conn) ([][]string, error) {
	return db.Strings(admin, `SELECT pid, pg_catalog.unnest(pg_catalog.pg_blocking_pids(pid))
		FROM (SELECT DISTINCT pid FROM pg_catalog.pg_locks WHERE NOT granted) AS waiting`)
}

// SetsWithoutSnapshot is true if the names are known, so that SHOW can read them back.
func (*Engine) SetsWithoutSnapshot(names []string) bool {
	return len(names) > 0 && !slices.Contains(names, grammar.AnySetting)
}

// Autocommit returns nothing, as there is no such switch.
func (*Engine) Autocommit(bool) string { return "" }

// InTransaction is what the last reply has said.
func (*Engine) InTransaction(conn db.Conn) (open, autocommit bool, err error) {
	return !conn.Idle(), true, nil
}
