package mysql

import (
	"strings"

	"riffle/internal/catalog"
	"riffle/sqlrewrite"
)

var recordTypes = [...]string{sqlrewrite.TextColumn: "text CHARACTER SET utf8mb4", sqlrewrite.IntegerColumn: "bigint",
	sqlrewrite.RealColumn: "double", sqlrewrite.BooleanColumn: "tinyint", sqlrewrite.TimeColumn: "bigint"}

// Records implements sqlrewrite.ConsoleDialect.
func (e *Engine) Records(document string, columns []sqlrewrite.ConsoleColumn) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = e.QuoteColumn(c.Name) + " " + recordTypes[c.Type] + " PATH '$." + c.Name + "'"
	}
	return "JSON_TABLE(CONVERT(" + document + " USING utf8mb4), '$[*]' COLUMNS (" + strings.Join(list, ", ") + ")) AS riffle_rows"
}

// ForDumps implements sqlrewrite.ConsoleDialect. Dumps go by SHOW DATABASES, which lists only what clients can use,
// and find a table's triggers by SHOW TRIGGERS or here.
func (*Engine) ForDumps(table catalog.Name, _ string) string { return usersTriggers(table) }
