package backend

import (
	"reflect"
	"testing"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

func typed(of db.TypeID, text string) db.Value { return db.Value{Data: []byte(text), Type: of} }

func TestKeptStatementForgetsEarlierArguments(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE assorted (s varchar(9), n bigint, d date, m datetime(6))", `INSERT INTO assorted VALUES
		('a', 9007199254740992, '2020-01-02', '2020-01-02 03:04:05'), ('b', 9007199254740993, '2020-01-03', '2020-01-02 03:04:05.5')`)
	values := []db.Value{
		{}, typed(wire.Integer, "0"), typed(wire.Integer, "9007199254740993"), typed(wire.Double, "1.5"), typed(wire.Decimal, "1.5"),
		{Data: []byte{0xE4, 7, 1, 2, 3, 4, 5}, Type: wire.DateTime, Binary: true},
	}
	for _, text := range []string{"a", "-1", "1.5", "9007199254740993", "2020-01-02", "2020-01-02 03:04:05.5"} {
		values = append(values, typed(wire.Text, text))
	}
	var epoch uint64
	for _, selected := range []string{"s = ?", "n = ?", "d = ?", "m = ?", "n + ?", "CAST(coalesce(?, d) AS DATETIME)"} {
		answer := func(v db.Value, keep bool) (rows []db.Row) {
			_, _ = db.Each(c.Start(&db.Query{SQL: "SELECT " + selected + " FROM assorted", Args: []db.Value{v}, Format: formats[1], Keep: keep, Epoch: epoch}),
				func(row db.Row) error { rows = append(rows, db.CloneRow(row)); return nil }) // a date may be refused
			return rows
		}
		var fresh [][]db.Row
		epoch++
		for _, v := range values {
			fresh = append(fresh, answer(v, false))
		}
		if len(fresh[0]) != 2 {
			t.Fatalf("%s gave %q", selected, fresh[0])
		}
		for _, earlier := range values {
			epoch++
			answer(earlier, true)
			for i, v := range values {
				if got := answer(v, true); !reflect.DeepEqual(got, fresh[i]) {
					t.Fatalf("%s of %q after %q: got %q, want %q", selected, v.Data, earlier.Data, got, fresh[i])
				}
			}
		}
	}
}

func TestUsualArgumentsArePreparedOnce(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE usual (n bigint unsigned, s text, m datetime)")
	for range 3 {
		for _, n := range []db.Value{typed(wire.Integer, "1"), typed(wire.Double, "2"), typed(wire.Text, "3")} {
			for _, s := range []db.Value{{}, typed(wire.Text, "x")} {
				collect(t, c.Start(&db.Query{SQL: "SELECT 1 FROM usual WHERE n = ? AND s = ? AND m > ?", Format: formats[1], Keep: true,
					Args: []db.Value{n, s, typed(wire.Text, "2020-01-02 03:04:05")}}))
			}
		}
	}
	if want := map[bool]int{true: 1, false: 3}[c.server.Maria]; len(c.statements) != want {
		t.Errorf("%d statements are kept, want %d", len(c.statements), want)
	}
	expect(t, c, "SHOW SESSION STATUS LIKE 'Com_stmt_close'", "Com_stmt_close", "0")
}

func TestLiteralsMeanWhatParametersDo(t *testing.T) {
	c := dial(t)
	run(t, c, "SET time_zone = '+00:00'", "CREATE TABLE spelled (digits varchar(30), hours time, moment datetime)")
	for column, values := range map[string][]db.Value{
		"digits": {typed(wire.Decimal, "1.5E+3"), typed(wire.Decimal, "-1.50e-2"), typed(wire.Decimal, "+1.5"), typed(wire.Decimal, "1.500E+1"), typed(wire.Decimal, "1.50E0")},
		"hours":  {{Data: []byte{1, 100, 0, 0, 0, 3, 4, 5}, Type: wire.Time, Binary: true}},
		"moment": {{Data: []byte{0xE4, 7, 1, 2, 3, 4, 5, 0, 0, 0, 0, 0xB6, 0xFE}, Type: wire.DateTime, Binary: true}},
	} {
		for _, v := range values {
			run(t, c, "DELETE FROM spelled")
			for _, format := range formats {
				collect(t, c.Start(&db.Query{SQL: "INSERT INTO spelled (" + column + ") VALUES (?)", Args: []db.Value{v}, Format: format}))
			}
			rows, err := db.Strings(c, "SELECT DISTINCT "+column+" FROM spelled")
			if check(t, err); len(rows) != 1 {
				t.Errorf("%q was stored as %q", v.Data, rows)
			}
		}
	}
}

func TestVariableWithBytesThatAreNotText(t *testing.T) {
	a, b := dial(t), dial(t)
	collect(t, a.Start(&db.Query{SQL: "SET @key = ?", Args: []db.Value{typed(wire.Text, "\xff\xff")}, Format: formats[1]}))
	s, err := a.Capture(nil, []string{"@key"})
	check(t, err)
	b.Adopt(s)
	expect(t, b, "SELECT HEX(@key)", "FFFF")
}
