package grammar

import (
	"regexp"
	"slices"
	"strings"

	"riffle/internal/sqltext"
)

func (r *codeReader) stringAt(i int) (string, bool) {
	if i >= len(r.tokens) || r.tokens[i].Kind != sqltext.String {
		return "", false
	}
	return sqltext.Mode{}.DecodeString(r.text(i))
}

var (
	queryStart = regexp.MustCompile(`(?i)^[\s(]*(select|values|table|show|set|reset|with\s.*\bas[\s(]+select)\b`)
	writeVerb  = regexp.MustCompile(`(?is)\b(insert\s+into|delete\s+from|merge\s+into|update\s.*\bset)\b|;\s*\S`)
	// builtCall is a call of a function whose name is put in.
	builtCall = regexp.MustCompile(`%(\d+\$)?[Is]\(|(?i:\b(select|from)|[.,=])\s*\x00\(`)
)

// strings lists those that may become SQL.
func (r *codeReader) strings() (pieces []string) {
	for at := range r.tokens {
		if text, plain := r.stringAt(at); plain && r.word(at-2) != "raise" && r.word(at-1) != "raise" {
			pieces = append(pieces, text)
		}
	}
	return pieces
}

func (r *codeReader) buildsCall() bool {
	return builtCall.MatchString(strings.Join(r.strings(), "\x00"))
}

// buildsQuery reports whether the SQL whose expression starts at token i is a query, as far as the strings in the code tell.
func (r *codeReader) buildsQuery(i int) bool {
	if writeVerb.MatchString(strings.Join(r.strings(), " ")) {
		return false
	} else if r.startsQuery(i) {
		return true
	}
	// It may be a variable, which is given a query and then only added to.
	variable, given := r.word(i), false
	for at := range r.tokens {
		if r.word(at) != variable {
			continue
		}
		sign := at + 1
		if r.word(sign) == "text" || r.word(sign) == "varchar" {
			sign++
		}
		switch assigns := slices.Contains([]string{":=", "=", "default"}, r.word(sign)); {
		case r.word(at-1) == "into" || r.word(at-1) == "for":
			return false
		case !assigns || r.word(sign+1) == variable:
		case r.startsQuery(sign + 1):
			given = true
		default:
			return false
		}
	}
	return given
}

func (r *codeReader) startsQuery(i int) bool {
	for slices.Contains([]string{"(", "format", "concat", "pg_catalog", "."}, r.word(i)) {
		i++
	}
	text, _ := r.stringAt(i)
	return queryStart.MatchString(strings.ReplaceAll(text, "\n", " "))
}
