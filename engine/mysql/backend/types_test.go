package backend

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"riffle/internal/db"
)

type typeCase struct {
	column string
	values []string
	key    string // an expression of v, if not v itself
}

func randomTexts() (texts []string) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []string{"a", "A", "b", " ", " ", "\t", "ä", "ß", "s", "e", "é", "ch", "z", "\\0"}
	for range 40 {
		text := ""
		for range random.IntN(4) {
			text += letters[random.IntN(len(letters))]
		}
		texts = append(texts, "'"+text+"'")
	}
	return append(texts, "'ss'", "'ß'", "'ßßßb'", "'ssssssa'", "'ae'", "'ä'")
}

func typeCases(maria bool) []typeCase {
	list := strings.Fields
	numbers := list("0 1 -1 9 10 -10 0.5 -0.5 1.25 99.99 3")
	long := []string{"REPEAT('x', 5000)", "CONCAT(REPEAT('x', 4999), 'b')", "CONCAT(REPEAT('x', 4999), 'a')", "'x'", "'y'", "''"}
	cases := []typeCase{
		{column: "tinyint", values: list("0 -128 127 -1 9 10")},
		{column: "mediumint", values: list("0 -8388608 8388607 -1")},
		{column: "int(6) zerofill", values: list("0 4294967295 7 100")},
		{column: "bigint", values: list("0 -9223372036854775808 9223372036854775807 9223372036854775806 -1")},
		{column: "bigint unsigned", values: list("0 18446744073709551615 18446744073709551614 9223372036854775808 1")},
		{column: "year", values: list("0 1901 2155 2000")},
		{column: "decimal(12,2)", values: numbers},
		{column: "decimal(65,30)", values: list("1.000000000000000000000000000001 1.000000000000000000000000000002 -1 0")},
		{column: "int", values: list("1 2 3 -7 100000 100001"), key: "v / 300000"},
		{column: "float", values: list("1.1 1.1000001 16777216 16777218 -1e-30 0 3e38")},
		{column: "double", values: list("0.1 0.30000000000000004 0.3 -1e300 1e-300 0")},
		{column: "double(10,2)", values: numbers},
		{column: "date", values: list("'2020-01-31' '2020-02-01' '1000-01-01' '9999-12-31' '0999-01-01'")},
		{column: "datetime(6)", values: list("'2020-01-01' '2020-01-01T00:00:00.000001' '2020-01-01T00:00:01' '2019-12-31T23:59:59.9' '9999-12-31'")},
		{column: "time(3)", values: list("'-838:59:59' '838:59:59' '-00:00:00.5' '00:00:00' '100:00:00' '23:00:00' '-01:00:00' '00:00:00.001'")},
		{column: "timestamp(3) NULL", values: list("FROM_UNIXTIME(1) FROM_UNIXTIME(1600000000.5) FROM_UNIXTIME(1600000000) FROM_UNIXTIME(2147483647)")},
		{column: "bit(64)", values: list("0 1 256 18446744073709551615 255")},
		{column: "enum('z', '2', 'a', '1')", values: list("'z' '2' 'a' '1'")},
		{column: "set('z', 'a', 'm')", values: list("'' 'z' 'a' 'z,m' 'm'")},
		{column: "enum('z', 'a')", values: list("'z' 'a'"), key: "CONCAT(v)"},
		{column: "varbinary(9)", values: list("'' X'00' X'0000' X'FF' X'20' 'a' X'6120'")},
		{column: "binary(3)", values: list("'' X'FF' X'20' 'a'")},
		{column: "blob", values: list("'' X'00' X'FF' 'a'")},
		{column: "char(9)", values: randomTexts()},
		{column: "text", values: long},
		{column: "text COLLATE utf8mb4_bin", values: long},
	}
	collations := list("utf8mb4_general_ci utf8mb4_bin utf8mb4_unicode_ci utf8mb4_czech_ci latin1_swedish_ci latin1_german2_ci utf16_bin")
	if maria {
		collations = append(collations, list("utf8mb4_uca1400_ai_ci utf8mb4_uca1400_as_cs utf8mb4_nopad_bin utf8mb4_uca1400_nopad_as_ci")...)
		cases = append(cases, typeCase{column: "inet6", values: list("'::1' '::' 'ff::1' '1::' '::ffff:1.2.3.4'")},
			typeCase{column: "inet4", values: list("'9.0.0.1' '10.0.0.1'")},
			typeCase{column: "uuid", values: list(`'00000001-0000-1000-8000-000000000002' '00000002-0000-1000-8000-000000000001'
				'ffffffff-0000-4000-8000-000000000000' '00000000-0000-4000-8000-ffffffffffff'`)})
	} else {
		collations = append(collations, list("utf8mb4_0900_ai_ci utf8mb4_0900_as_cs utf8mb4_0900_bin")...)
	}
	for _, collation := range collations {
		texts := randomTexts()
		if collation == "utf8mb4_nopad_bin" { // MariaDB's sort overlooks a trailing NUL here, though its comparison does not
			texts = slices.DeleteFunc(texts, func(text string) bool { return strings.HasSuffix(text, `\0'`) })
		}
		cases = append(cases, typeCase{column: "varchar(20) COLLATE " + collation, values: texts})
	}
	return cases
}

func apply(wrapper func(string) string, expr string) string {
	if wrapper == nil {
		return expr
	}
	return wrapper(expr)
}

// The server's own ORDER BY is the oracle for each type's comparison, conditions and staging.
func TestTypes(t *testing.T) {
	c := dial(t)
	set(t, c, nil, "SET time_zone = '+05:30'", "time_zone")
	for _, tc := range typeCases(c.server.Maria) {
		t.Run(tc.column+" "+tc.key, func(t *testing.T) {
			run(t, c, "DROP TEMPORARY TABLE IF EXISTS sample", "CREATE TEMPORARY TABLE sample (id int AUTO_INCREMENT PRIMARY KEY, v "+tc.column+") CHARSET utf8mb4",
				"INSERT INTO sample (v) VALUES (NULL), ("+strings.Join(tc.values, "), (")+")")
			for _, format := range formats {
				testType(t, c, cmp.Or(tc.key, "v"), format)
			}
		})
	}
}

func testType(t *testing.T, c *Conn, key string, format db.Format) {
	like := &db.Query{SQL: "SELECT " + key + " AS c1 FROM sample LIMIT 0", Format: format}
	types, err := c.Inspect(like)
	check(t, err)
	typ := types[0]
	reply := c.Start(&db.Query{Format: format, SQL: fmt.Sprintf("SELECT %s, %s, CONCAT(id) FROM sample WHERE v IS NOT NULL ORDER BY %s, id",
		apply(typ.Sort, key), apply(typ.Exact, key), key)})
	if columns, err := reply.Columns(); err != nil || columns[0].Type != typ.Wire {
		t.Errorf("the sort column is %+v (%v), not of type %d", columns, err, typ.Wire)
	}
	rows := collect(t, reply)
	compare := comparison(t, c, typ, rows)
	for i, row := range rows {
		if i > 0 && cmp.Or(compare(i-1, i), cmp.Compare(number(rows[i-1][2]), number(row[2]))) >= 0 {
			t.Fatalf("binary %v: %.40q is not before %.40q", format.Binary, rows[i-1], row)
		}
		saved := row[1]
		if typ.Save != nil {
			saved = typ.Save(nil, saved)
		}
		for sign, op := range map[int]string{-1: "<", 0: "=", 1: ">"} {
			condition := key + " " + op + " " + typ.Restore("?")
			if typ.Condition != nil {
				condition = typ.Condition(key, op, "?")
			}
			var got, want []int
			for _, found := range collect(t, c.Start(&db.Query{SQL: "SELECT CONCAT(id) FROM sample WHERE " + condition + " ORDER BY id", Keep: true,
				Args: slices.Repeat([]db.Value{typ.Load(saved)}, strings.Count(condition, "?")), Format: format, Epoch: epochOf(t)})) {
				got = append(got, number(found[0]))
			}
			for j := range rows {
				if compare(j, i) == sign {
					want = append(want, number(rows[j][2]))
				}
			}
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("binary %v: %s with %.40q finds %v, not %v", format.Binary, condition, saved, got, want)
			}
		}
	}
	exact := collect(t, c.Start(&db.Query{SQL: "SELECT " + apply(typ.Exact, key) + " FROM sample", Format: format}))
	check(t, c.Stage("staged", like, types, []int{0}, &db.Static{Left: exact}))
	defer c.Unstage()
	want, err := db.Strings(c, "SELECT "+key+" FROM sample ORDER BY id")
	check(t, err)
	got, err := db.Strings(c, "SELECT c1 FROM staged")
	check(t, err)
	if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(got...))), slices.Sorted(slices.Values(slices.Concat(want...)))) {
		t.Fatalf("staged %.40q, want %.40q", got, want)
	}
}

func epochOf(t *testing.T) (epoch uint64) {
	for _, letter := range t.Name() {
		epoch = 31*epoch + uint64(letter)
	}
	return epoch
}

func number(cell []byte) int {
	n, _ := strconv.Atoi(string(cell))
	return n
}

func comparison(t *testing.T, c *Conn, typ *db.Type, rows []db.Row) func(i, j int) int {
	if typ.Compare != nil {
		return func(i, j int) int { return typ.Compare(rows[i][0], rows[j][0]) }
	}
	var cells [][]byte
	for _, row := range rows {
		cells = append(cells, row[0])
	}
	ranks := collect(t, c.Start(typ.Rank(cells)))
	return func(i, j int) int { return cmp.Compare(number(ranks[i][0]), number(ranks[j][0])) }
}

func TestConditionsAreIndexRanges(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE ranged (s varchar(20), at timestamp NULL, d datetime(6), n decimal(9,2), KEY (s), KEY (at), KEY (d), KEY (n))",
		"INSERT INTO ranged WITH RECURSIVE r (i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM r WHERE i < 900) "+
			"SELECT i, FROM_UNIXTIME(1600000000 + i), FROM_UNIXTIME(1600000000 + i), i FROM r", "ANALYZE TABLE ranged")
	for _, key := range []string{"s", "at", "d", "n"} {
		types, err := c.Inspect(&db.Query{SQL: "SELECT " + key + " AS c1 FROM ranged LIMIT 0"})
		check(t, err)
		typ := types[0]
		saved := collect(t, c.Start(&db.Query{SQL: "SELECT " + apply(typ.Exact, key) + " FROM ranged WHERE n = 890"}))[0][0]
		if typ.Save != nil {
			saved = typ.Save(nil, saved)
		}
		condition := key + " > " + typ.Restore("?")
		if typ.Condition != nil {
			condition = typ.Condition(key, ">", "?")
		}
		for _, format := range formats {
			plan := collect(t, c.Start(&db.Query{SQL: "EXPLAIN SELECT * FROM ranged WHERE " + condition, Format: format,
				Args: slices.Repeat([]db.Value{typ.Load(saved)}, strings.Count(condition, "?"))}))
			if !strings.Contains(fmt.Sprintf("%q", plan), `"range"`) {
				t.Errorf("%s: %q", condition, plan)
			}
		}
	}
}

func TestTimestampsInTheHourThatRepeats(t *testing.T) {
	c := dial(t)
	const change = 1603587600 // the clocks went back
	run(t, c, "INSERT INTO mysql.time_zone VALUES (9000, 'N')", "INSERT INTO mysql.time_zone_name VALUES ('Folded', 9000)",
		"INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, 3600, 0, 'W'), (9000, 1, 7200, 1, 'S')",
		fmt.Sprintf("INSERT INTO mysql.time_zone_transition VALUES (9000, 1585443600, 1), (9000, %d, 0)", change),
		"CREATE TEMPORARY TABLE sample (id int AUTO_INCREMENT PRIMARY KEY, v timestamp NULL, KEY (v))")
	for minutes := -150; minutes <= 150; minutes += 30 {
		run(t, c, fmt.Sprintf("INSERT INTO sample (v) VALUES (FROM_UNIXTIME(%d)), (FROM_UNIXTIME(%d))", change+60*minutes, 1585443600+60*minutes))
	}
	set(t, c, nil, "SET time_zone = 'Folded'", "time_zone")
	for _, format := range formats {
		testType(t, c, "v", format)
	}
}

func TestStagingUnderAReadOnlyDefault(t *testing.T) {
	c := dial(t)
	set(t, c, nil, "SET SESSION TRANSACTION READ ONLY", "transaction_read_only")
	like := &db.Query{SQL: "SELECT 1 AS c1, CAST('' AS CHAR(200)) AS c2, JSON_OBJECT() AS c3, NULL AS c4 LIMIT 0"}
	types, err := c.Inspect(like)
	check(t, err)
	row := db.Row{[]byte("7"), []byte(strings.Repeat("é", 100)), []byte("{}"), nil}
	check(t, c.Stage("staged", like, types, []int{0, 1}, &db.Static{Left: slices.Repeat([]db.Row{row}, 3000)}))
	expect(t, c, "SELECT SUM(c1), MIN(c2), COUNT(c3), COUNT(c4) FROM staged", "21000", string(row[1]), "3000", "0")
	c.Unstage()
	_, err = db.Exec(c, "SELECT 1 FROM staged")
	expectCode(t, err, 1146)
}
