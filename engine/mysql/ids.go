package mysql

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// LastSequenceValue returns, as decimal text, the number before a table's next AUTO_INCREMENT value.
func (*Engine) LastSequenceValue(conn db.Conn, table catalog.Name, _ *catalog.Column) (string, error) {
	rows, err := db.Strings(conn, "SELECT GREATEST(AUTO_INCREMENT, 1) - 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?",
		table.Schema, table.Name)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// IsMissingObject reports an unknown table or column.
func (*Engine) IsMissingObject(err error) bool {
	return sqlerr.Is(err, "42S02") || sqlerr.Is(err, "42S22")
}
