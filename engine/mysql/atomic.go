package mysql

import (
	"fmt"
	"time"

	"riffle/engine/mysql/backend"
	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// NamesTransactionsFirst is true: XA START comes before the transaction's work.
func (*Engine) NamesTransactionsFirst() bool { return true }

// SetUpCommits creates the tables and the gate's row. It looks first, as writing would wait for open transactions.
func (*Engine) SetUpCommits(admin db.Conn, tables db.CommitTables, shard string) error {
	rows, err := db.Strings(admin, "SELECT 1 FROM "+tables.Gates+" WHERE shard = '"+shard+"'")
	if len(rows) > 0 || admin.Broken() {
		return err
	}
	const made = "made timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3)"
	return execAll(admin,
		"CREATE TABLE IF NOT EXISTS "+tables.Decisions+
			" (id varbinary(64) PRIMARY KEY, committed boolean NOT NULL DEFAULT true, proof varbinary(64), "+made+") ENGINE = InnoDB",
		"CREATE TABLE IF NOT EXISTS "+tables.Waiters+" (owner varbinary(64) NOT NULL, backend bigint unsigned NOT NULL,"+
			" tag varbinary(64) NOT NULL, "+made+", n bigint AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB",
		"CREATE TABLE IF NOT EXISTS "+tables.Gates+" (shard varbinary(64) PRIMARY KEY) ENGINE = InnoDB",
		"INSERT IGNORE INTO "+tables.Gates+" VALUES ('"+shard+"')")
}

// HasWritten is true, as the server does not tell an ordinary login.
func (*Engine) HasWritten(db.Conn) (bool, error) { return true, nil }

// RecordCommit reads its id through the gate's row, so that a missing row is an error and not an insert of nothing.
func (*Engine) RecordCommit(tables db.CommitTables, id, proof, shard string) *db.Query {
	return &db.Query{Keep: true, Steady: true, Args: []db.Value{{Type: wire.Blob, Data: []byte(id)}, {Type: wire.Blob, Data: []byte(proof)}},
		SQL: "INSERT INTO " + tables.Decisions + " (id, proof) VALUES ((SELECT ? FROM " + tables.Gates +
			" WHERE shard = '" + shard + "' LOCK IN SHARE MODE), ?)"}
}

// RecordAbort inserts a decision to roll back, unless there is a decision.
func (*Engine) RecordAbort(tables db.CommitTables, id string) string {
	return "INSERT INTO " + tables.Decisions + " (id, committed) VALUES ('" + id + "', false) ON DUPLICATE KEY UPDATE id = id"
}

// Ago is the time this long ago.
func (*Engine) Ago(d time.Duration) string {
	return fmt.Sprintf("NOW(3) - INTERVAL %d MICROSECOND", d.Microseconds())
}

// ListPrepared gives the server's prepared transactions, which have no owners.
func (*Engine) ListPrepared(admin db.Conn) (map[string]string, error) {
	rows, err := db.Strings(admin, "XA RECOVER")
	owners := map[string]string{}
	for _, row := range rows {
		if format, branchLength, id := row[0], row[2], row[3]; format == "1" && branchLength == "0" {
			owners[id] = ""
		}
	}
	return owners, err
}

// ActAs does nothing, as any login may finish any prepared transaction.
func (*Engine) ActAs(string) string { return "DO 0" }

// CloseGate locks the gate's row exclusively.
func (*Engine) CloseGate(tables db.CommitTables, shard string) string {
	return "SELECT 1 FROM " + tables.Gates + " WHERE shard = '" + shard + "' FOR UPDATE"
}

// TakeSnapshot reads an InnoDB table, since XA START has no WITH CONSISTENT SNAPSHOT.
func (*Engine) TakeSnapshot(tables db.CommitTables) string {
	return "SELECT 1 FROM " + tables.Gates + " LIMIT 1"
}

// SetsWithoutSnapshot is true, as settings are no part of a transaction.
func (*Engine) SetsWithoutSnapshot([]string) bool { return true }

// Autocommit implements txn.AutocommitSQL.
func (*Engine) Autocommit(on bool) string {
	if on {
		return "SET autocommit = 1"
	}
	return "SET autocommit = 0"
}

// InTransaction implements txn.AutocommitSQL.
func (*Engine) InTransaction(conn db.Conn) (open, autocommit bool, err error) {
	return conn.(*backend.Conn).InTransaction()
}
