package sqltext

import (
	"strings"
	"testing"

	"riffle/internal/sqlerr"
)

func TestKeysAreFoundOrRefused(t *testing.T) {
	const insert = "INSERT INTO t VALUES (1)"
	for text, want := range map[string]string{
		"/* riffle_once='a' */ " + insert:                        "a",
		"-- RIFFLE_ONCE = \"a b\"\r\n" + insert:                  "a b",
		"/* first */ /*riffle_once='it''s'*/" + insert:           "it's",
		"INSERT /* riffle_once='a' */ INTO t VALUES (1)":         "a",
		insert + " /*app='x',riffle_once='a',trace='y'*/":        "a",
		insert + "; -- riffle_once='a'":                          "a",
		"/* riffle_once='a' */" + insert + "/*riffle_once='a'*/": "a",
		"/* see riffle_once(key) */ " + insert:                   "",
		"/* my_riffle_once='a' */ " + insert:                     "",
		"SELECT '/* riffle_once=''a'' */'":                       "",
		"/* riffle_once=a */ " + insert:                          sqlerr.BadCursor,
		"/* riffle_once=$1 */ " + insert:                         sqlerr.BadCursor,
		"/* riffle_once: 'a' */ " + insert:                       sqlerr.BadCursor,
		"/* riffle_once('a') */ " + insert:                       sqlerr.BadCursor,
		"/* riffle_once='a */ " + insert:                         sqlerr.BadCursor,
		"/* riffle_once='' */ " + insert:                         sqlerr.BadCursor,
		"/* riffle_once='a' riffle_once='b' */ " + insert:        sqlerr.BadCursor,
		"/* riffle_once='a' */ BEGIN":                            sqlerr.Unsupported,
		"/* riffle_once='a' */; " + insert:                       sqlerr.Unsupported,
		"/* riffle_once='a' */":                                  sqlerr.Unsupported,
	} {
		for _, mode := range []Mode{{}, {Backticks: true}} {
			var got string
			if st, err := Scan(text, mode); err != nil {
				got = sqlerr.From(err).SQLState
			} else {
				got = st.OnceKey
			}
			if got != want {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	}
}

func FuzzBlankingAKeyKeepsTheStatement(f *testing.F) {
	f.Add("/* riffle_once='pay-81f3' */ UPDATE t SET n = 'pay-81f3'", false)
	f.Add("# riffle_once='é*'\nDELETE FROM t; /* x */", true)
	f.Fuzz(func(t *testing.T, text string, backticks bool) {
		mode := Mode{Backticks: backticks}
		st, _ := Scan(text, mode)
		if st == nil || st.OnceKey == "" || strings.Contains(text, "!") { // an executable comment may end after the statement
			return
		}
		blanked := st.WithoutKey().SQL
		if again, err := Scan(blanked, mode); err == nil && string(again.Shape) != string(st.Shape) || len(blanked) != len(st.SQL) {
			t.Fatalf("%q became %q", st.SQL, blanked)
		}
	})
}
