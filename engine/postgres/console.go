package postgres

import (
	"strings"

	"riffle/internal/catalog"
	"riffle/sqlrewrite"
)

var recordTypes = [...]string{sqlrewrite.TextColumn: "pg_catalog.text", sqlrewrite.IntegerColumn: "bigint",
	sqlrewrite.RealColumn: "pg_catalog.float8", sqlrewrite.BooleanColumn: "boolean", sqlrewrite.TimeColumn: "bigint"}

// Records reads a JSON array of objects as rows.
func (e *Engine) Records(document string, columns []sqlrewrite.ConsoleColumn) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = e.QuoteColumn(c.Name) + " " + recordTypes[c.Type]
	}
	return "pg_catalog.json_to_recordset(CAST(" + document + " AS pg_catalog.json)) AS riffle_rows (" + strings.Join(list, ", ") + ")"
}

// cursorQuery lists the client's portals, and then the cursors that functions have opened on the shard, without Riffle's own.
// It does not name the view, since a write plans its parts again.
const cursorQuery = `SELECT
	pg_catalog.convert_from(pg_catalog.decode("Name", 'base64'), pg_catalog.pg_client_encoding()) COLLATE pg_catalog."default" AS name,
	pg_catalog.convert_from(pg_catalog.decode("Statement", 'base64'), pg_catalog.pg_client_encoding()) COLLATE pg_catalog."default" AS statement,
	"Hold" AS is_holdable, "Binary" AS is_binary, FALSE AS is_scrollable, "Made" AS creation_time
	FROM pg_catalog.json_to_recordset(CAST(%s AS pg_catalog.json))
		AS riffle_rows ("Name" pg_catalog.text, "Statement" pg_catalog.text, "Hold" boolean, "Binary" boolean, "Made" pg_catalog.timestamptz)
	UNION ALL SELECT name, statement, is_holdable, is_binary, is_scrollable, creation_time
	FROM pg_catalog.pg_cursor() AS riffle_lent (name, statement, is_holdable, is_binary, is_scrollable, creation_time) WHERE name !~ '^(riffle_[0-9]+)?$'`

// dumpStandIns hide Riffle's objects. pg_dump fails on an object whose schema it has not seen,
// but passes over all that lies in a schema whose name starts with pg_.
var dumpStandIns = map[string]string{
	"pg_namespace": `SELECT tableoid, oid, CASE nspname WHEN 'riffle' THEN 'pg_riffle' ELSE nspname END AS nspname, nspowner, nspacl
		FROM pg_catalog.pg_namespace`,
	"pg_trigger": `SELECT tableoid, * FROM pg_catalog.pg_trigger WHERE tgfoid NOT IN (SELECT p.oid FROM pg_catalog.pg_proc AS p
		JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace WHERE n.nspname = 'riffle')`,
}

// ForDumps knows pg_dump by its reading a catalog's tableoid, which other programs have no use for.
// It knows psql's \dn, which means to leave out the system's schemas, by its owner column and its filter.
func (*Engine) ForDumps(table catalog.Name, statement string) string {
	switch {
	case table.Schema != "" && table.Schema != "pg_catalog":
		return ""
	case strings.Contains(statement, "tableoid"):
		return dumpStandIns[table.Name]
	case table.Name == "pg_namespace" && strings.Contains(statement, "pg_get_userbyid(n.nspowner)") && strings.Contains(statement, "n.nspname !~"):
		return "SELECT * FROM pg_catalog.pg_namespace WHERE nspname <> 'riffle'"
	}
	return ""
}

// ValueOfSequence implements sqlrewrite.SequenceDialect.
func (*Engine) ValueOfSequence(document, sequence string) string {
	const pgClass = "1259"
	return "(CAST(" + document + " AS pg_catalog.jsonb) #>> (pg_catalog.pg_identify_object_as_address(" + pgClass +
		", CAST(" + sequence + " AS pg_catalog.regclass), 0)).object_names)"
}
