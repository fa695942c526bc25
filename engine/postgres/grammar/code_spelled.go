package grammar

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"riffle/internal/sqltext"
)

// anyValue stands in a statement for a value that is quoted into it.
const anyValue = "$99999"

// SpellOut puts the statement of each EXECUTE in its place, where it can be read as any other, if all is known of it but quoted values.
// facts has variables that the server fills, such as tg_table_name or tg_argv[0].
func SpellOut(body string, facts map[string]string) string {
	tokens, err := sqltext.Tokens(body, sqltext.Mode{})
	if err != nil {
		return body
	}
	s := speller{codeReader: codeReader{body: body, tokens: tokens}, facts: maps.Clone(facts)}
	s.forgetAssigned()
	var out strings.Builder
	copied := 0
	for i, token := range tokens {
		if s.word(i) != "execute" || token.Start < copied {
			continue
		}
		s.at, s.values = i+1, nil
		sql, known := s.concatenation()
		if !known || !slices.Contains([]string{";", "into", "using", "loop"}, s.word(s.at)) || !valuesStandAlone(sql) {
			continue
		}
		out.WriteString(body[copied:token.Start] + ";" + sql + "\n;")
		for _, value := range s.values {
			out.WriteString("PERFORM " + value + ";")
		}
		copied = tokens[s.at-1].End
	}
	return out.String() + body[copied:]
}

type speller struct {
	codeReader
	facts  map[string]string
	at     int
	depth  int
	values []string // the expressions that were left out
}

// forgetAssigned keeps only the facts whose variables stand nowhere but in expressions.
func (s *speller) forgetAssigned() {
	inTargets := false
	for i := range s.tokens {
		word := s.word(i)
		if s.tokens[i].Kind == sqltext.QuotedName {
			word = sqltext.Mode{}.Name(word)
		}
		switch word {
		case "into", "for", "foreach", "diagnostics", "call":
			inTargets = s.word(i-1) != "insert"
		case ";", "from", "using", "in":
			inTargets = false
		}
		if strings.HasPrefix(word, "tg_") && (inTargets || s.startsStatement(i) || slices.Contains([]string{"declare", ".", "for"}, s.word(i-1))) {
			maps.DeleteFunc(s.facts, func(name, _ string) bool { return strings.HasPrefix(name, word) })
		}
	}
}

func (s *speller) take(word string) bool {
	if s.word(s.at) != word {
		return false
	}
	s.at++
	return true
}

// What is nested deeper, or grows longer, counts as unknown.
const deepestSpelled, longestSpelled = 8, 1 << 20

func (s *speller) concatenation() (text string, known bool) {
	s.depth++
	defer func() { s.depth-- }()
	for known = s.depth <= deepestSpelled; known; {
		var piece string
		piece, known = s.term()
		if s.word(s.at) == "::" && s.word(s.at+1) == "text" {
			s.at += 2
		}
		text += piece
		if known = known && len(text) <= longestSpelled; !s.take("||") {
			break
		}
	}
	return text, known
}

func (s *speller) term() (text string, known bool) {
	if text, known = s.stringAt(s.at); known {
		s.at++
		return text, true
	}
	name := s.word(s.at)
	if s.at++; name == "(" {
		text, known = s.concatenation()
		return text, known && s.take(")")
	} else if s.take("[") {
		name, s.at = name+"["+s.word(s.at)+s.word(s.at+1), s.at+2
	} else if s.take("(") {
		return s.call(name, s.arguments())
	}
	text, known = s.facts[name]
	return text, known
}

type argument struct {
	text  string
	known bool
}

// arguments reads up to the closing bracket.
func (s *speller) arguments() (list []argument) {
	for more := true; more && s.at < len(s.tokens); more = s.take(",") {
		start, end := s.at, s.at
		for depth := 0; end < len(s.tokens) && (depth > 0 || s.word(end) != "," && s.word(end) != ")"); end++ {
			depth += map[string]int{"(": 1, "[": 1, ")": -1, "]": -1}[s.word(end)]
		}
		text, known := s.concatenation()
		if known = known && s.at == end; !known && end > start {
			s.values = append(s.values, s.body[s.tokens[start].Start:s.tokens[end-1].End])
		}
		list, s.at = append(list, argument{text, known}), end
	}
	s.take(")")
	return list
}

var formatSpecifier = regexp.MustCompile(`%(\d+\$)?.?`)

func (s *speller) call(name string, args []argument) (text string, known bool) {
	if specifier, quotes := map[string]string{"quote_ident": "%I", "quote_literal": "%L", "quote_nullable": "%L"}[name]; quotes {
		args = append([]argument{{specifier, true}}, args...)
	} else if name != "format" || len(args) == 0 {
		return "", false
	}
	known, next, size := args[0].known, 1, 0
	text = formatSpecifier.ReplaceAllStringFunc(args[0].text, func(specifier string) string {
		if specifier == "%%" {
			return "%"
		} else if number, _, numbered := strings.Cut(specifier[1:], "$"); numbered {
			next, _ = strconv.Atoi(number)
		}
		var arg argument
		if next > 0 && next < len(args) {
			arg = args[next]
		}
		if size += len(arg.text); size > longestSpelled {
			known, arg = false, argument{}
		}
		switch next++; {
		case strings.HasSuffix(specifier, "L") && arg.known && !strings.Contains(arg.text, `\`):
			return "'" + strings.ReplaceAll(arg.text, "'", "''") + "'"
		case strings.HasSuffix(specifier, "L"):
			return " " + anyValue + " "
		case strings.HasSuffix(specifier, "I") && arg.known:
			return quoteIfNeeded(arg.text)
		}
		known = known && arg.known && strings.HasSuffix(specifier, "s")
		return arg.text
	})
	return text, known
}

var bareName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func quoteIfNeeded(name string) string {
	if bareName.MatchString(name) {
		if scan, err := pg.Scan(name); err == nil && scan.Tokens[0].KeywordKind <= pg.KeywordKind_UNRESERVED_KEYWORD {
			return name
		}
	}
	return sqltext.Mode{}.QuoteName(name)
}

var takesValues = regexp.MustCompile(`(?i)^\s*(select|insert|update|delete|merge|with|set)\s[^;]*;?\s*$`)

// valuesStandAlone reports whether no quoted value lands in a schema change, which is judged by its values,
// or inside a string or comment, which it could end.
func valuesStandAlone(sql string) bool {
	if strings.Contains(sql, anyValue) && !takesValues.MatchString(sql) {
		return false
	}
	tokens, err := sqltext.Tokens(sql, sqltext.Mode{})
	alone := slices.DeleteFunc(tokens, func(token sqltext.Token) bool { return sql[token.Start:token.End] != anyValue })
	return err == nil && len(alone) == strings.Count(sql, anyValue)
}
