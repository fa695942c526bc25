package postgres

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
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

// IsMissingObject reports an unknown schema, table or column.
func (*Engine) IsMissingObject(err error) bool {
	return sqlerr.Is(err, "3F000") || sqlerr.Is(err, "42P01") || sqlerr.Is(err, "42703")
}
