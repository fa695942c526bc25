package postgres

import (
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/internal/catalog"
	"riffle/internal/db"
)

// JobSettings make a session send exact values in UTF-8, for as long as that takes.
func (*Engine) JobSettings() []string {
	return []string{"SET client_encoding = 'UTF8'", "SET extra_float_digits = 3", "SET bytea_output = 'hex'", "SET statement_timeout = 0"}
}

// CellKind classes a column. A bytea is text, since the server writes it in hexadecimal.
func (*Engine) CellKind(column db.Column) db.CellKind {
	const json, jsonb = 114, 3802
	switch {
	case datum.NumberKind(column.Type) != db.NotNumber:
		return db.NumberCell
	case column.Type == datum.Bool:
		return db.BooleanCell
	case column.Type == json, column.Type == jsonb:
		return db.JSONCell
	}
	return db.TextCell
}

// KeyObstacle has none to report: every value comes back exactly from its binary form.
func (*Engine) KeyObstacle(*catalog.Column) (query, cause string) { return "", "" }

// KeyRows writes a query, since a list of some thousand rows would exhaust the server's stack.
func (*Engine) KeyRows(_ []*catalog.Column, rows [][]string) string {
	list := make([]string, len(rows))
	for i, row := range rows {
		list[i] = strings.Join(row, ", ")
	}
	return "VALUES (" + strings.Join(list, "), (") + ")"
}
