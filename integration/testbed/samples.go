package testbed

import "strings"

// SampleColumn is a column of the samples table, which has one for each kind of sort key.
type SampleColumn struct {
	Name, sqlType string
	values        string // literals, parted by |
}

// words differ in case, accent, padding and script, and hold what breaks quoting.
const words = `''|' '|'a'|'A'|'a '|'ab'|'a b'|'a-b'|'Ab'|'á'|'Äb'|'b'|'B'|'z'|'Z'|'ß'|'ss'|'_x'|'10'|'9'|'o''k'|'%'|'$1'|'?'|'Ω'|'日本'|'😀'`

var postgresSamples = []SampleColumn{
	{"flag", "boolean", "true|false"},
	{"small", "smallint", "-32768|-1|0|1|9|10|32767"},
	{"big", "bigint", "-9223372036854775808|-10|-9|0|9007199254740992|9007199254740993|9223372036854775807"},
	{"exact", "numeric", "'NaN'|'Infinity'|'-Infinity'|0|0.00|1.0|1.00|-0.5|-0.05|9999.9999|10000|1e-30|1e40|-1e40|0.10000000000000000001|0.1"},
	{"single", "real", "'NaN'|'Infinity'|'-Infinity'|0|'-0'|0.1|0.10000001|-1.5|1e30|1e-30"},
	{"wide", "float8", "'NaN'|'Infinity'|'-Infinity'|0|'-0'|0.3|0.30000000000000004|-2.5|1e300|5e-324"},
	{"cash", "money", "'-10'|'-9.99'|'0'|'999'|'1000'"},
	{"plain_text", "text", words},
	{"c_text", `text COLLATE "C"`, words},
	{"icu_text", `text COLLATE "en-x-icu"`, words},
	{"swedish", `varchar(10) COLLATE "sv-x-icu"`, words},
	{"folded", "text COLLATE ignore_case", words},
	{"padded", `char(5) COLLATE "C"`, words + `|E'a\t'`},
	{"postal", "postcode", words},
	{"bytes", "bytea", `''|'\x00'|'\x0000'|'\x01'|'\x5c'|'\x7f'|'\x80'|'\xff'|'\xff00'`},
	{"day", "date", "'-infinity'|'0044-03-15 BC'|'0001-01-01 BC'|'0001-01-01'|'1999-12-31'|'2000-01-01'|'10000-01-01'|'infinity'"},
	{"clock", "time", "'00:00'|'00:00:00.000001'|'09:30'|'09:30:00.5'|'23:59:59.999999'|'24:00'"},
	{"zoned_clock", "timetz", "'10:00+02'|'09:00+01'|'08:00+00'|'08:30-05'|'23:00+12'"},
	{"moment", "timestamp", "'-infinity'|'0100-01-01 BC'|'1969-12-31 23:59:59.999999'|'2024-02-29 12:00'|'2024-02-29 12:00:00.000001'|'2024-02-29 12:00:00.1'|'infinity'"},
	{"instant", "timestamptz", "'1880-01-01 00:00Z'|'2023-10-29 00:30Z'|'2023-10-29 00:59:59.999999Z'|'2023-10-29 01:00Z'|'2023-10-29 01:15Z'|'infinity'"},
	{"span", "interval", "'-1 day'|'0'|'23 hours'|'1 day'|'24 hours'|'1 mon'|'30 days'|'31 days'|'1 year -1 second'|'360 days'"},
	{"token", "uuid", "'00000000-0000-0000-0000-000000000000'|'7fffffff-0000-4000-8000-00000000000a'|'80000000-0000-4000-8000-000000000001'|'ffffffff-ffff-ffff-ffff-ffffffffffff'"},
	{"choice", "plan_kind", "'trial'|'basic'|'plus'|'corporate'"},
	{"address", "inet", "'9.0.0.1'|'10.0.0.0/8'|'10.0.0.1'|'192.0.2.1'|'::1'|'2001:db8::1'"},
	{"bits", "varbit", "''|'0'|'00'|'01'|'1'|'100000000'"},
	{"numbers", "int[]", "'{}'|'{1}'|'{1,2}'|'{1,NULL}'|'{10}'|'{9,9}'|'{{1,2},{3,4}}'"},
	{"names", `text[] COLLATE "en-x-icu"`, `'{}'|'{a}'|'{B}'|'{a,"b,c"}'|'{"NULL"}'|'{NULL}'`},
	{"document", "jsonb", `'null'|'1'|'1.0'|'10'|'9'|'"a"'|'true'|'[]'|'[1]'|'{}'|'{"k": 2}'|'{"k": 10}'`},
	{"stretch", "int4range", "'empty'|'(,5)'|'[1,5)'|'[1,10)'|'[9,)'"},
}

var mysqlSamples = []SampleColumn{
	{"tiny", "tinyint", "-128|-1|0|1|9|10|127"},
	{"medium", "mediumint", "-8388608|-1|0|8388607"},
	{"big", "bigint", "-9223372036854775808|-10|-9|0|9007199254740992|9007199254740993|9223372036854775807"},
	{"huge", "bigint unsigned", "0|9|10|9223372036854775807|9223372036854775808|18446744073709551614|18446744073709551615"},
	{"filled", "int(5) zerofill", "0|9|10|100000"},
	{"exact", "decimal(50,22)", "0|-0.5|-0.05|-10|9.99|10|0.1|0.10000000000000000001|1000000000000000000000000001|1000000000000000000000000002"},
	{"single", "float", "0|0.1|0.10000001|-1.5|16777215|16777216|1e30|1e-30"},
	{"wide", "double", "0|0.3|0.30000000000000004|-2.5|1e300|-1e300|1e-300"},
	{"plain_text", "varchar(10)", words + `|'a\t'|'\\'`},
	{"bin_text", "varchar(10) COLLATE utf8mb4_bin", words + `|'a\t'`},
	{"unicode_text", "varchar(10) COLLATE utf8mb4_unicode_ci", words},
	{"swedish", "varchar(10) CHARACTER SET latin1 COLLATE latin1_swedish_ci", "''|'a'|'A'|'å'|'ä'|'Ö'|'ü'|'y'|'z'"},
	{"long_text", "text", words},
	{"padded", "char(5)", words},
	{"bytes", "varbinary(4)", "''|x'00'|x'0000'|x'20'|x'27'|x'5c'|x'61'|x'6120'|x'80'|x'ff'"},
	{"fixed_bytes", "binary(2)", "x'0000'|x'61'|x'6120'|x'ff00'"},
	{"lob", "blob", "''|x'00'|x'41'|x'61'|x'fffe'"},
	{"day", "date", "'1000-01-01'|'1999-12-31'|'2000-01-01'|'9999-12-31'"},
	{"clock", "time(6)", "'-838:59:59'|'-10:00'|'-09:00'|'-00:00:00.5'|'00:00'|'00:00:00.000001'|'99:00'|'100:00'|'838:59:59'"},
	{"moment", "datetime(6)", "'1000-01-01'|'2024-02-29 12:00'|'2024-02-29 12:00:00.000001'|'2024-02-29 12:00:00.1'|'9999-12-31 23:59:59'"},
	{"instant", "timestamp(3) NULL", "'1971-01-01 00:00'|'2023-10-29 00:59:59.999'|'2023-10-29 01:00'|'2023-10-29 23:15'|'2037-01-01 00:00'"},
	{"vintage", "year", "0|1901|1999|2000|2155"},
	{"choice", "enum('zebra', 'apple', '10', 'Mango', '9')", "'zebra'|'apple'|'10'|'Mango'|'9'"},
	{"options", "set('z', 'a', 'm')", "''|'z'|'a'|'z,a'|'m'|'a,m'"},
	{"bits", "bit(10)", "0|1|48|255|256|1023"},
}

// SampleColumns lists the columns of the samples table, but for its id.
func (e Engine) SampleColumns() []SampleColumn {
	if e == Postgres {
		return postgresSamples
	}
	return mysqlSamples
}

func createSamples(e Engine) string {
	definition := "CREATE TABLE samples (id bigint PRIMARY KEY"
	for _, column := range e.SampleColumns() {
		definition += ", " + column.Name + " " + column.sqlType
	}
	return definition + ")"
}

// samples gives each column all its values and NULL, several times each and on several shards.
func samples(e Engine) table {
	var choices [][]string
	for _, column := range e.SampleColumns() {
		choices = append(choices, append(strings.Split(column.values, "|"), "NULL"))
	}
	return table{"samples", 120, func(n int) (int, string) {
		shard := scatter(n, 1, ShardCount)
		row := number(idOn(shard, n))
		for i, values := range choices {
			row += ", " + values[(n+i)%len(values)]
		}
		return shard, row
	}}
}
