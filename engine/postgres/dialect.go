package postgres

import (
	"fmt"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

// Traits says how Postgres behaves.
func (*Engine) Traits() db.Traits {
	return db.Traits{
		ErrorFailsTransaction:    true,
		BatchIsTransaction:       true,
		TransactionalDDL:         true,
		TransactionalSettings:    true,
		RepeatableReadIsSnapshot: true,
		MixedFormats:             true,
		NumberedParams:           true,
		PreparesAlike:            true,
		ConstantKeysFail:         true,
		TemporarySchema:          "pg_temp",
		PreparedView:             "pg_prepared_statements",
		CursorView:               "pg_cursors",
		CursorQuery:              cursorQuery,
		RowComparisons:           true,
		ValuesLists:              true,
		BigintLimits:             true,
		BracketsShareClauses:     true,
		UsingConverts:            true,
		WholeRows:                true,
		JSONIsText:               true,
		SystemColumns:            true,
		ServerFacts:              serverFacts,
		ShortRows:                true,
		ExcludedRow:              true,
		ForeignKeysWait:          true,
		WritesReturnRows:         true,
		CascadesFireTriggers:     true,
		RightsCheckedOnRun:       true,
	}
}

var serverFacts = []string{"txid_current", "txid_current_if_assigned", "txid_current_snapshot", "pg_current_xact_id", "pg_current_xact_id_if_assigned",
	"pg_current_snapshot", "inet_client_addr", "inet_client_port", "inet_server_addr", "inet_server_port", "pg_postmaster_start_time", "current_database", "current_catalog",
	"pg_conf_load_time", "pg_database_size", "pg_relation_filenode", "pg_relation_filepath", "version",
	"tg_relid", "tableoid", "ctid", "xmin", "regclass", "regtype"}

// Quirks implements sqlrewrite.Dialect.
func (*Engine) Quirks(sqltext.Mode) sqlrewrite.Quirks { return sqlrewrite.Quirks{} }

// Cast converts expr to text, bigint or boolean.
func (*Engine) Cast(expr string, to sqlrewrite.Cast) string {
	names := [...]string{sqlrewrite.AsText: "pg_catalog.text", sqlrewrite.AsBigint: "bigint", sqlrewrite.AsBoolean: "boolean"}
	return "CAST(" + expr + " AS " + names[to] + ")"
}

// TimeFromMillis gives a timestamptz.
func (*Engine) TimeFromMillis(expr string) string {
	return "pg_catalog.to_timestamp((" + expr + ") / 1000.0)"
}

func sum(expr string) string { return "pg_catalog.sum(" + expr + ")" }

// SumOfCounts adds up partial counts.
func (*Engine) SumOfCounts(expr string) string {
	return "CAST(COALESCE(" + sum(expr) + ", 0) AS bigint)"
}

// SumOfSums adds up partial sums. Those of small integers are bigints, whose own sum is a numeric.
func (*Engine) SumOfSums(expr string, argument db.Number) string {
	if argument == db.SmallInteger {
		return "CAST(" + sum(expr) + " AS bigint)"
	}
	return sum(expr)
}

// Average divides as avg() does. It cannot for a real, which avg() adds up with more precision than sum().
func (*Engine) Average(sums, counts string, argument db.Number) string {
	count := "NULLIF(" + sum(counts) + ", 0)"
	switch argument {
	case db.SmallInteger, db.BigInteger, db.Decimal:
		return "(" + sum(sums) + " / " + count + ")"
	case db.DoubleFloat:
		return "(" + sum(sums) + " / CAST(" + count + " AS double precision))"
	}
	return ""
}

// Scalar decodes a parameter.
func (*Engine) Scalar(v db.Value) db.Scalar { return datum.Scalar(v) }

// Elements splits an array parameter.
func (*Engine) Elements(v db.Value) ([]db.Value, bool) { return datum.Elements(v) }

// Literal gives a literal's value the type that the server's parser would.
func (*Engine) Literal(kind sqltext.Kind, text []byte) db.Value {
	v := db.Value{Data: text}
	if text == nil {
		v.Data = []byte{}
	}
	switch kind {
	case sqltext.Int32:
		v.Type = datum.Int4
	case sqltext.Int64:
		v.Type = datum.Int8
	case sqltext.Decimal, sqltext.Float:
		v.Type = datum.Numeric
	}
	return v
}

// Relabel implements router.Engine.
func (*Engine) Relabel(actual, own db.Column) db.Column {
	actual.Name = own.Name
	if actual.Type == own.Type {
		actual.Detail = own.Detail
	}
	return actual
}

// AppendInteger appends n as a cell of a bigint or boolean column.
func (*Engine) AppendInteger(dst []byte, n int64, column db.Column) []byte {
	return datum.AppendInteger(dst, n, column)
}

// Binds implements sqlrewrite.Dialect. A parameter gets the type that its literal would.
func (*Engine) Binds(db.Value, *catalog.Column) bool { return true }

// UnlessAmong implements sqlrewrite.Dialect. The names go as hexadecimal, which reads alike in every session.
func (*Engine) UnlessAmong(relation, alias string, names []string) string {
	literals := make([]string, len(names))
	for i, name := range names {
		literals[i] = fmt.Sprintf("'%x'", name)
	}
	return fmt.Sprintf(`(SELECT %[2]s.id FROM (SELECT CAST(%[1]s AS pg_catalog.regclass) AS id) %[2]s WHERE NOT EXISTS (
		SELECT 1 FROM pg_catalog.pg_class k JOIN pg_catalog.pg_namespace n ON n.oid = k.relnamespace WHERE k.oid = %[2]s.id
		AND pg_catalog.encode(pg_catalog.convert_to(n.nspname || '.' || k.relname, 'UTF8'), 'hex') IN (%[3]s)))`, relation, alias, strings.Join(literals, ", "))
}

// PolicyApplies spells out every operator, since the session's search path may be the client's to choose.
func (*Engine) PolicyApplies(table catalog.Name, policy string, view catalog.Name, inCode bool) string {
	const is = " OPERATOR(pg_catalog.=) "
	name := func(text string) string {
		return fmt.Sprintf("pg_catalog.convert_from(pg_catalog.decode('%x', 'hex'), 'UTF8')::pg_catalog.name", text)
	}
	relation := func(of catalog.Name) string {
		return "(SELECT k.* FROM pg_catalog.pg_class k JOIN pg_catalog.pg_namespace n ON n.oid" + is + "k.relnamespace" +
			" WHERE n.nspname" + is + name(of.Schema) + " AND k.relname" + is + name(of.Name) + ")"
	}
	role := "r.rolname" + is + "CURRENT_USER"
	if view.Name != "" {
		role = "r.oid" + is + "(SELECT v.relowner FROM " + relation(view) + " v)"
	}
	if inCode {
		role = "(" + role + " OR r.oid" + is + "ANY (SELECT f.proowner FROM pg_catalog.pg_proc f JOIN pg_catalog.pg_namespace n ON n.oid" + is +
			"f.pronamespace WHERE f.prosecdef AND NOT n.nspname" + is + "'riffle'))"
	}
	return "SELECT 1 FROM " + relation(table) + " t JOIN pg_catalog.pg_policy y ON y.polrelid" + is + "t.oid, pg_catalog.pg_roles r" +
		" WHERE y.polname" + is + name(policy) + " AND " + role + " AND NOT (r.rolsuper OR r.rolbypassrls)" +
		" AND (t.relforcerowsecurity OR NOT pg_catalog.pg_has_role(r.oid, t.relowner, 'USAGE'))" +
		" AND EXISTS (SELECT FROM pg_catalog.unnest(y.polroles) bound(id)" +
		" WHERE CASE WHEN bound.id" + is + "0::pg_catalog.oid THEN true ELSE pg_catalog.pg_has_role(r.oid, bound.id, 'USAGE') END)"
}
