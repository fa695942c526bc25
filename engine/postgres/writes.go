package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"riffle/engine/postgres/backend"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// KeyText gives an expression's text in UTF-8, as hexadecimal. A number is rounded as its column would round it.
func (*Engine) KeyText(expr string, column *catalog.Column) string {
	if column.Class == catalog.Integer {
		expr = "CAST(" + expr + " AS bigint)"
	}
	return "pg_catalog.encode(pg_catalog.convert_to(CAST(" + expr + " AS pg_catalog.text), 'UTF8'), 'hex')"
}

// KeyLiteral writes an untyped literal in ASCII.
func (*Engine) KeyLiteral(key []byte, _ *catalog.Column) string {
	var text strings.Builder
	for _, r := range string(key) {
		if r < ' ' || r > '~' || r == '\'' || r == '\\' {
			fmt.Fprintf(&text, `\U%08x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return "E'" + text.String() + "'"
}

// Carry leaves an expression as it is, since every type is restored as itself.
func (*Engine) Carry(expr string, _ *db.Type, _ sqlrewrite.Use, _ sqltext.Mode) (sqlrewrite.Carriage, error) {
	return sqlrewrite.Carriage{Expr: expr}, nil
}

// ComputedDigits implements sqlrewrite.Dialect. Postgres hides none.
func (*Engine) ComputedDigits(expr string, _ sqltext.Mode) string { return expr }

// AssignedText implements sqlrewrite.Dialect.
func (*Engine) AssignedText(db.Value, sqltext.Mode) []byte { return nil }

// Checksum takes 60 bits of a hash of the values' text, which unlike their binary form holds no OIDs.
func (*Engine) Checksum(exprs []string) string {
	return "CAST(CAST('x' OPERATOR(pg_catalog.||) pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(CAST(ROW(" + strings.Join(exprs, ", ") +
		") AS pg_catalog.text), 'UTF8')), 'hex') AS bit(60)) AS bigint)"
}

// ZoneQuery reads a time in winter and one in summer.
func (*Engine) ZoneQuery() string {
	return "SELECT ARRAY[extract(epoch FROM timestamptz '2025-01-01'), extract(epoch FROM timestamptz '2025-07-01')]"
}

// PinClock does nothing.
func (*Engine) PinClock([]db.Conn, *db.Settings) (unpin func(), err error) { return func() {}, nil }

// Restamp rewrites the table, since that fires no trigger. As JSON a time reads the same under any DateStyle.
func (e *Engine) Restamp(conns []db.Conn, table catalog.Name, column *catalog.Column) error {
	name, from := e.QuoteColumn(column.Name), e.QuoteTable(table)
	value := name + "::pg_catalog.text"
	if strings.HasPrefix(column.Type, "timestamp") && !strings.HasSuffix(column.Type, "]") {
		value = "pg_catalog.to_json(" + name + ") #>> '{}'"
	}
	rows, err := db.Strings(conns[0], "SELECT pg_catalog.quote_nullable("+value+") FROM "+from+" LIMIT 1")
	for i := 1; err == nil && len(rows) > 0 && i < len(conns); i++ {
		_, err = db.Exec(conns[i], fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING CAST(%s AS %[3]s)", from, name, column.Type, rows[0][0]))
	}
	return err
}

// ReadSetting implements router.Engine.
func (*Engine) ReadSetting(conn db.Conn, name string) (value []byte, err error) {
	rows, err := db.Strings(conn, "SELECT value FROM pg_catalog.current_setting($1, true) value WHERE value IS NOT NULL", name)
	if len(rows) > 0 {
		value = append([]byte{}, rows[0][0]...)
	}
	return value, err
}

// EmptySetting implements router.Engine.
func (*Engine) EmptySetting(conn db.Conn, name string) { conn.(*backend.Conn).Trace(name) }

// LockCopies takes an advisory lock, whose first key spells "Rifc". It is held until a prepared transaction commits.
func (*Engine) LockCopies(table catalog.Name, exclusive bool) string {
	function := "pg_advisory_xact_lock_shared"
	if exclusive {
		function = "pg_advisory_xact_lock"
	}
	return fmt.Sprintf("SELECT pg_catalog.%s(1382639203, %d)", function, xxhash.Sum64String(table.String())>>33)
}

// LockRows is never needed.
func (*Engine) LockRows(catalog.Name, bool) string { return "" }

// LastDrawn asks for currval, unless the login has no right to.
func (e *Engine) LastDrawn(conn db.Conn, sequence catalog.Name) (value int64, known bool) {
	_, err := db.Each(conn.(*backend.Conn).OwnDraw(e.QuoteTable(sequence)), func(row db.Row) (err error) {
		value, err = strconv.ParseInt(string(row[0]), 10, 64)
		return err
	})
	return value, err == nil
}

// Latest leaves a query as it is: no clause shows rows from beyond the snapshot.
func (*Engine) Latest(query string, _ sqltext.Mode) string { return query }

// NoteSetting has set_config add the name that it is given to a list, from which Capture learns what to read.
func (*Engine) NoteSetting(function, name string) string {
	if function != "set_config" || strings.Contains(name, backend.NotedSettings) {
		return ""
	}
	return fmt.Sprintf("NULLIF(pg_catalog.split_part(pg_catalog.set_config('%[1]s', "+
		"pg_catalog.concat_ws(pg_catalog.chr(10), COALESCE(CAST(%[2]s AS pg_catalog.text), ''), pg_catalog.current_setting('%[1]s', true)), false), "+
		"pg_catalog.chr(10), 1), '')", backend.NotedSettings, name)
}

// DefaultStorage is empty: every table has transactions.
func (*Engine) DefaultStorage(db.Conn) (string, error) { return "", nil }

// RowInfo is empty, as is every Info.
func (*Engine) RowInfo(int64, bool) string { return "" }

// IsLoneNull implements router.Engine. One row is judged as several are.
func (*Engine) IsLoneNull(error) bool { return false }
