package grammar

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"

	"riffle/internal/sqltext"
)

// FuzzLexer checks that Riffle's lexer starts its tokens where Postgres's scanner does, in any text that this accepts.
func FuzzLexer(f *testing.F) {
	for _, sql := range []string{
		`SELECT a.b, "c""d", $1::int8 FROM t WHERE x=-1 AND y @> '{}' /* a /* b */ */ -- c`,
		"E'a\\'b' 'c'\n'd' $x$ $$ $x$ U&'a' U&\"b\" B'1' x'f' n'a'", "1. .5 1e5 1.e-2 0x1F 1_000 a[1:2] f(a := 1, b => 2) 1_0e1_0 1_0.0_1e-1",
		"a<=-+b *-- c\n +/* d */- e?|f",
	} {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if !utf8.ValidString(sql) || strings.ContainsRune(sql, 0) {
			return
		}
		scanned, err := pg.Scan(sql)
		if err != nil {
			return
		}
		var want, got []int
		for i, token := range scanned.Tokens {
			switch {
			case token.Token == pg.Token_SQL_COMMENT, token.Token == pg.Token_C_COMMENT:
			case token.Token == pg.Token_DOT_DOT, token.Token == pg.Token_PARAM && token.End < int32(len(sql)) && sql[token.End] == '_':
				return // no statement can hold these
			case token.Token < pg.Token_IDENT && !strings.ContainsRune("()[],;.:+-*/%^<>=", rune(token.Token)):
				return // nor a stray character
			case i > 0 && token.Token == pg.Token_SCONST && slices.Contains([]pg.Token{pg.Token_BCONST, pg.Token_XCONST}, scanned.Tokens[i-1].Token):
				return // nor a string straight after a bit string
			case i > 0 && scanned.Tokens[i-1].Token == pg.Token_NCHAR && scanned.Tokens[i-1].End == scanned.Tokens[i-1].Start+1:
				// N'text' is two tokens to Postgres.
			default:
				want = append(want, int(token.Start))
			}
		}
		tokens, err := sqltext.Tokens(sql, sqltext.Mode{})
		if err != nil {
			t.Fatalf("%q: %v", sql, err)
		}
		for _, token := range tokens[:len(tokens)-1] {
			got = append(got, token.Start)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q: tokens start at %v, want %v", sql, got, want)
		}
	})
}
