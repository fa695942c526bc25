package backend

import (
	"fmt"
	"reflect"
	"testing"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func steadyQuery(sql string) *db.Query {
	return &db.Query{SQL: sql, Args: []db.Value{{Type: wire.Integer, Data: []byte("0")}}, Keep: true, Steady: true}
}

// expectAsPlain compares a steady query's reply with that of its text, and says whether it ran prepared.
func expectAsPlain(t *testing.T, c *Conn, sql string) (prepared bool) {
	t.Helper()
	read := func(q *db.Query) (columns []db.Column, rows []db.Row) {
		reply := c.Start(q)
		columns, err := reply.Columns()
		check(t, err)
		return columns, collect(t, reply)
	}
	executions := func() db.Row {
		return collect(t, c.Start(&db.Query{SQL: "SHOW SESSION STATUS LIKE 'Com_stmt_execute'"}))[0]
	}
	q, before := steadyQuery(sql), executions()
	gotColumns, got := read(q)
	q.Steady = false
	if wantColumns, want := read(q); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotColumns, wantColumns) {
		t.Fatalf("%s:\ngot  %q %v\nwant %q %v", sql, got, gotColumns, want, wantColumns)
	}
	return !reflect.DeepEqual(before, executions())
}

func TestSteadyRowsEqualPlainOnes(t *testing.T) {
	c := dial(t)
	run(t, c, "SET sql_mode = ''")
	for i, test := range []struct {
		column, values string
		prepared       bool
	}{
		{"tinyint", "(-128), (0), (127)", true},
		{"mediumint", "(-8388608), (8388607)", true},
		{"int unsigned", "(4294967295)", true},
		{"bigint", "(-9223372036854775808), (9223372036854775807)", true},
		{"bigint unsigned", "(18446744073709551615)", true},
		{"decimal(30,10)", "(-0.5), (12345678901234567890)", true},
		{"date", "('0000-00-00'), ('0001-02-00'), ('9999-12-31')", true},
		{"datetime", "('0000-00-00'), ('2026-01-02'), ('2026-01-02 03:04:05')", true},
		{"datetime(3)", "('2026-01-02'), ('2026-01-02 03:04:05.007')", true},
		{"timestamp(6) NULL", "('0000-00-00'), ('2026-01-02 03:04:05.000001')", true},
		{"time", "('-838:59:59'), ('00:00:00'), ('100:00:01')", true},
		{"time(2)", "('-00:00:00.05'), ('24:00:00')", true},
		{"varchar(9)", "(''), ('é ')", true},
		{"blob", "(X'00FF')", true},
		{"enum('a','b')", "('b')", true},
		{"json", `('{"a": 1.50}')`, true},
		{"int(5) zerofill", "(7)", false},
		{"decimal(5,2) zerofill", "(7)", false},
		{"year", "(0), (2026)", false},
		{"bit(9)", "(257)", false},
		{"float", "(1.1)", false},
		{"double", "(1e21)", false},
	} {
		table := fmt.Sprint("steady", i)
		run(t, c, "CREATE TEMPORARY TABLE "+table+" (id int AUTO_INCREMENT PRIMARY KEY, v "+test.column+")",
			"INSERT INTO "+table+" (v) VALUES (NULL), "+test.values)
		if prepared := expectAsPlain(t, c, "SELECT v, id FROM "+table+" WHERE id > ? ORDER BY id"); prepared != test.prepared {
			t.Errorf("%s: prepared is %v", test.column, prepared)
		}
		c.steady = nil
		expectAsPlain(t, c, "SELECT max(v), count(*) FROM "+table+" WHERE id > ?")
		expectAsPlain(t, c, "SELECT coalesce(v, v), NULL FROM "+table+" WHERE id > ? ORDER BY id")
	}
}

func TestBoundRowsEqualPlainOnes(t *testing.T) {
	c := dial(t)
	run(t, c, "SET sql_mode = ''")
	const floats = "(0), (-0e0), (1.1), (-100), (1234567), (1e14), (1e15), (1234567890123456.7), (123456789012345678), (1e-15), (-1.25e-16), (3e38)"
	for i, test := range []struct{ column, values string }{
		{"int(5) zerofill", "(7), (1234567)"}, {"decimal(5,2) zerofill", "(7)"}, {"year", "(0), (2026)"}, {"bit(9)", "(257)"},
		{"float", floats}, {"double", floats + ", (5e-324), (1.7976931348623157e308)"}, {"float(9,3)", floats}, {"double(50,2)", floats},
		{"float zerofill", "(1.5)"}, {"double(8,2) zerofill", "(1.5)"},
	} {
		table := fmt.Sprint("bound", i)
		run(t, c, "CREATE TEMPORARY TABLE "+table+" (id int AUTO_INCREMENT PRIMARY KEY, v "+test.column+")",
			"INSERT INTO "+table+" (v) VALUES (NULL), "+test.values)
		for _, list := range []string{"v", "coalesce(v, v), v + 0, round(v, 2)", "max(v)"} {
			q := &db.Query{SQL: "SELECT " + list + " FROM " + table + " WHERE id > ?", Args: []db.Value{typed(wire.Integer, "0")}}
			want := collect(t, c.Start(q))
			q.Bound = true
			if got := collect(t, c.Start(q)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s of %s:\ngot  %q\nwant %q", list, test.column, got, want)
			}
		}
	}
}

func TestSteadyStatementsAreBounded(t *testing.T) {
	c := dial(t)
	for i := range 20 * maxSteady {
		collect(t, c.Start(steadyQuery(fmt.Sprintf("SELECT %d FROM DUAL WHERE 1 > ?", i))))
	}
	counts, err := db.Strings(c, "SHOW SESSION STATUS WHERE Variable_name IN ('Com_stmt_close', 'Com_stmt_prepare')")
	check(t, err)
	var closed, prepared int
	_, err = fmt.Sscan(counts[0][1]+" "+counts[1][1], &closed, &prepared)
	if check(t, err); prepared-closed != maxSteady || prepared > 4*maxSteady {
		t.Fatalf("%d statements were prepared and %d closed", prepared, closed)
	}
}

func TestSteadyStatementOutlivesItsColumnsType(t *testing.T) {
	c := dial(t)
	const sql = "SELECT v FROM retyped WHERE v > ?"
	run(t, c, "CREATE TABLE retyped (v int)", "INSERT INTO retyped VALUES (1)")
	expectAsPlain(t, c, sql)
	run(t, c, "ALTER TABLE retyped MODIFY v double")
	if _, err := db.Each(c.Start(steadyQuery(sql)), nil); err == nil || !sqlerr.From(err).Stale {
		t.Fatalf("got %v, want a stale plan", err)
	}
	expectAsPlain(t, c, sql)
}
