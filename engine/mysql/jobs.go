package mysql

import (
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// JobSettings make a session send all rows in UTF-8, for as long as that takes.
func (e *Engine) JobSettings() []string {
	timeLimit := "max_execution_time"
	if e.shards.Server().Maria {
		timeLimit = "max_statement_time"
	}
	return []string{"SET NAMES utf8mb4", "SET autocommit = 1", "SET sql_select_limit = 18446744073709551615, " + timeLimit + " = 0"}
}

// CellKind classes a column. MariaDB's JSON is text.
func (*Engine) CellKind(column db.Column) db.CellKind {
	if wire.FieldOf(&column).Kind == proto.MYSQL_TYPE_JSON {
		return db.JSONCell
	}
	switch column.Type &^ wire.Unsigned {
	case wire.Integer, wire.Decimal, wire.Float, wire.Double:
		return db.NumberCell
	case wire.Blob:
		return db.BytesCell
	}
	return db.TextCell
}

// KeyObstacle gives a query that returns a row if a value read from this column may not find its row again.
func (*Engine) KeyObstacle(column *catalog.Column) (query, cause string) {
	switch kind := strings.ToLower(column.Type); {
	case strings.HasPrefix(kind, "bit"):
		return "SELECT 1", "a BIT value does not compare equal to its own bytes"
	case strings.HasPrefix(kind, "timestamp"):
		return "SELECT 1 FROM DUAL WHERE (UNIX_TIMESTAMP('2021-07-01') - UNIX_TIMESTAMP('2021-01-01')) % 86400 <> 0",
			"a TIMESTAMP is ambiguous in a time zone with summer time; set the servers' time_zone to UTC"
	}
	return "", ""
}

// KeyRows converts text to its column's character set, which MariaDB does not do inside a row.
func (*Engine) KeyRows(columns []*catalog.Column, rows [][]string) string {
	list := make([]string, len(rows))
	for i, row := range rows {
		for j, column := range columns {
			if charset, _, isText := strings.Cut(column.Order, "_"); isText && charset != "utf8mb4" {
				row[j] = "CONVERT(" + row[j] + " USING " + charset + ") COLLATE " + column.Order
			}
		}
		list[i] = strings.Join(row, ", ")
	}
	return "(" + strings.Join(list, "), (") + ")"
}
