package grammar

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"riffle/internal/sqltext"
)

// parserDiffers matches what TiDB reads otherwise than the servers do: its own comments and hints, the versions of
// executable comments, spaces beyond ASCII, a control character after --, and variables or \N that run into what follows.
var parserDiffers = regexp.MustCompile(`(?s)/\*[TM+]|/\*!\d|/\*!.*/\*|[\x00\x{85}\x{A0}]|--[\x00-\x08\x0e-\x1f\x7f]|\\N|@[^\w'"` + "`" + `]`)

func printed(sql string, mode sqltext.Mode) (text string, ok bool) {
	node, err := parse(sql, mode)
	if _, isSelect := node.(*tidb.SelectStmt); err != nil || !isSelect {
		return "", false
	}
	defer func() { ok = recover() == nil && ok }()
	var out strings.Builder
	err = node.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, &out))
	return out.String(), err == nil
}

// FuzzLexer writes a statement again from the lexer's tokens, without its comments and with each string
// decoded and quoted anew. The parser must read both alike.
func FuzzLexer(f *testing.F) {
	for _, sql := range []string{`'it\'s', "a""b", 'x\%\n' 'y'`, "1e3, .5, 1.e2, 0x1F, x'ab', b'01', n'a', 1a, t.1a, `a``b`",
		"1--1, 2 -- c\n, 3 # d\n, /* e */ 4 /*! + 5 */", "@a.b, @'c d', @@session.x, a<=>b, a->>'$', !a&&b||c, ?"} {
		f.Add(sql, true, true)
		f.Add(sql, false, false)
	}
	f.Fuzz(func(t *testing.T, list string, escapes, doubleQuotes bool) {
		sql, mode := "SELECT "+list, mysqlMode
		if mode.BackslashEscapes, mode.DoubleQuotedStrings = escapes, doubleQuotes; len(sql) > 300 || !utf8.ValidString(sql) || parserDiffers.MatchString(sql) {
			return
		}
		want, ok := printed(sql, mode)
		if !ok {
			return
		}
		w, err := readText(sql, mode)
		if err != nil {
			if !strings.Contains(sql, "/*!") { // the parser lets these stay open
				t.Fatalf("%q: %v", sql, err)
			}
			return
		}
		var again strings.Builder
		for end := 0; !w.Done(); {
			token, text := w.token(0), w.peek(0)
			if w.Next(); token.Start > end {
				again.WriteByte(' ')
			}
			if end = token.End; token.Kind == sqltext.String {
				value, _ := mode.DecodeString(text)
				if quote := text[:1]; escapes {
					text = quote + strings.NewReplacer(quote, `\`+quote, `\`, `\\`).Replace(value) + quote
				} else {
					text = quote + strings.ReplaceAll(value, quote, quote+quote) + quote
				}
			}
			if again.WriteString(text); text == "-" && w.Is("-") {
				again.WriteByte(' ')
			}
		}
		if got, _ := printed(again.String(), mode); got != want {
			t.Fatalf("%q is %q, but its tokens %q are %q", sql, want, again.String(), got)
		}
	})
}
