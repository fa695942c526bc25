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
