package mysql

import (
	"strings"

	"riffle/internal/db"
)

func xa(verb, id string) string { return "XA " + verb + " '" + id + "'" }

// Begin implements txn.TxSQL. XA cannot ask for a snapshot; the transaction's first read takes it.
func (*Engine) Begin(id string, options db.TxOptions) (statements []string) {
	var choices []string
	if options.Isolation != db.DefaultIsolation {
		choices = append(choices, "ISOLATION LEVEL "+options.Isolation.String())
	}
	if options.ReadOnly != db.Unset {
		choices = append(choices, [...]string{db.On: "READ ONLY", db.Off: "READ WRITE"}[options.ReadOnly])
	}
	if choices != nil {
		statements = append(statements, "SET TRANSACTION "+strings.Join(choices, ", "))
	}
	switch {
	case id != "":
		return append(statements, xa("START", id))
	case options.Snapshot:
		return append(statements, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
	}
	return append(statements, "START TRANSACTION")
}

// Commit implements txn.TxSQL.
func (*Engine) Commit(id string) []string {
	if id == "" {
		return []string{"COMMIT"}
	}
	return []string{xa("END", id), xa("COMMIT", id) + " ONE PHASE"}
}

// Rollback implements txn.TxSQL.
func (*Engine) Rollback(id string) []string {
	if id == "" {
		return []string{"ROLLBACK"}
	}
	// The plain ROLLBACK succeeds exactly when no XA transaction is left, even if this one never started.
	return []string{xa("END", id), xa("ROLLBACK", id), "ROLLBACK"}
}

// Prepare implements txn.TxSQL.
func (*Engine) Prepare(id string) []string { return []string{xa("END", id), xa("PREPARE", id)} }

// Resolve implements txn.TxSQL.
func (*Engine) Resolve(id string, commit bool) string {
	if commit {
		return xa("COMMIT", id)
	}
	return xa("ROLLBACK", id)
}
