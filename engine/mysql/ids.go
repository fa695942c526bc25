package mysql

import (
	"slices"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// LastSequenceValue returns, as decimal text, the number before a table's next AUTO_INCREMENT value.
func (*Engine) LastSequenceValue(conn db.Conn, table catalog.Name, _ *catalog.Column) (string, error) {
	rows, err := backend.List(conn, "SELECT GREATEST(AUTO_INCREMENT, 1) - 1 FROM information_schema.TABLES WHERE "+isTable("table", table))
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// AdvanceSequence has nothing to do: AUTO_INCREMENT rises above each value that is written, and cannot be drawn on otherwise.
func (*Engine) AdvanceSequence(db.Conn, *catalog.Column, int64, int64) (before string, err error) {
	return "", nil
}

// ForgetDrawn has nothing to do: no generated id stands in for a sequence's value.
func (*Engine) ForgetDrawn(db.Conn) error { return nil }

// AwaitWriters takes, and gives up at once, a lock that no writer shares.
func (e *Engine) AwaitWriters(conn db.Conn, table catalog.Name) error {
	return execAll(conn, "LOCK TABLES "+e.QuoteTable(table)+" READ", "UNLOCK TABLES")
}

// Connections marks each with the time of the server's start, from which it counts them.
// Without PROCESS other logins' are not listed, but EXPLAIN has another error for a connection that does not exist.
func (*Engine) Connections(conn db.Conn, sought []uint64) ([][]string, error) {
	open, err := db.Strings(conn, `SELECT id, (SELECT UNIX_TIMESTAMP() - variable_value FROM /*M! information_schema.*/ /*!80000 performance_schema.*/ global_status
		WHERE variable_name = 'Uptime') FROM information_schema.PROCESSLIST`)
	if err != nil {
		return nil, err
	}
	for _, backend := range sought {
		id := strconv.FormatUint(backend, 10)
		if slices.ContainsFunc(open, func(row []string) bool { return row[0] == id }) {
			continue
		}
		if _, err := db.Exec(conn, "EXPLAIN FOR CONNECTION "+id); conn.Broken() {
			return nil, err
		} else if err == nil || sqlerr.From(err).Code != proto.ER_NO_SUCH_THREAD {
			open = append(open, []string{id, ""})
		}
	}
	return open, nil
}

// KeepOpen asks for the longest time that a server lets any session be idle.
func (*Engine) KeepOpen(conn db.Conn) error {
	_, err := db.Exec(conn, "SET wait_timeout = 31536000")
	return err
}
