package sqltext

import (
	"strings"
	"testing"
	"unicode/utf8"
)

var backticks = Mode{Backticks: true, BackslashEscapes: true, DoubleQuotedStrings: true}

func TestNormalize(t *testing.T) {
	for _, c := range []struct {
		mode      Mode
		sql, want string
	}{
		{Mode{}, "SELECT 'a', $x$b$x$, E'\\'c', x'1f', 1.5e3, $1\r\n  FROM \"t 1\" -- d\nWHERE a=2", `SELECT ?, ... FROM "t 1" WHERE a=?`},
		{Mode{}, "/* a */ INSERT INTO t2 VALUES (1,'a'),(2,'b'), (3, 'c')", "INSERT INTO t2 VALUES (?, ...), ..."},
		{backticks, "select \"a\" from `t` where b in (0x1f, ?) and c = _latin1'd' # e", "select ? from `t` where b in (?, ...) and c = _latin1?"},
		{Mode{}, "SELECT a FROM t WHERE a IN (" + strings.Repeat("1, ", 20000) + "1)", "SELECT a FROM t WHERE a IN (?, ......"},
	} {
		st, err := Scan(c.sql, c.mode)
		if err != nil {
			t.Fatal(err)
		}
		if got := Normalize(string(st.Shape), c.mode); strings.TrimRight(got, "., ") != strings.TrimRight(c.want, "., ") {
			t.Errorf("%.80s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

// FuzzNormalize checks that the result is bounded and printable, and that no literal is left in it.
func FuzzNormalize(f *testing.F) {
	f.Add("SELECT 'a' || b, 2 FROM t WHERE c IN ('d', $$e$$)", false)
	f.Add("UPDATE t SET a = \"b\" /*!50000 , c = 4 */", true)
	f.Fuzz(func(t *testing.T, sql string, withBackticks bool) {
		mode := map[bool]Mode{true: backticks}[withBackticks]
		st, err := Scan(sql, mode)
		if err != nil || st == nil {
			return
		}
		normal := Normalize(string(st.Shape), mode)
		if len(normal) > MaxNormalized+len("...") || !utf8.ValidString(normal) {
			t.Fatalf("got %q", normal)
		}
		if strings.Contains(normal, "'") && !strings.ContainsAny(sql, "\"`@") {
			t.Fatalf("a string is left in %q", normal)
		}
	})
}

func TestNamesSchema(t *testing.T) {
	for code, want := range map[string]bool{
		"FROM riffle.state": true, `"riffle" . "state"`: true, "(`RIFFLE`.a)": true, "a.b,riffle.c": true,
		"my_riffle.a": false, "a.riffle.b": false, "'ann@riffle.example'": false, "riffle_slot(a.b)": false,
	} {
		if NamesSchema(code, "riffle") != want {
			t.Errorf("%s: want %v", code, want)
		}
	}
}
