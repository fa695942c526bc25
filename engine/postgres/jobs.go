package postgres

import (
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
