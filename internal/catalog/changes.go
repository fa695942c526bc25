package catalog

import (
	"slices"
	"strings"

	"riffle/internal/sqltext"
)

// Change is an update of a column, or else RowsCome or RowsGo, in any table of this bare name.
type Change struct{ Table, Column string }

// The changes that are of no one column.
const RowsCome, RowsGo = "\x00come", "\x00go"

// AnyChange is that of code which may write, and does not show what.
var AnyChange = Change{}

// ReadChanges lists what the statements in a piece of code may do to tables. It errs towards more:
// any word between a statement's verb and its values or conditions may name a table that it writes.
func ReadChanges(code string, mode sqltext.Mode) map[Change]bool {
	tokens, _ := sqltext.Tokens(code, mode) // code that cannot be read has the effect RunsAnySQL
	var words []string
	for _, token := range tokens {
		word := code[token.Start:token.End]
		if token.Kind == sqltext.Word || token.Kind == sqltext.QuotedName {
			word = mode.Name(word)
		}
		words = append(words, word)
	}
	changes, filled := map[Change]bool{}, []string{}
	note := func(tables []string, columns ...string) {
		for _, table := range tables {
			for _, column := range columns {
				changes[Change{Table: table, Column: column}] = true
			}
		}
	}
	for i, verb := range words {
		rest, after := words[i+1:], func(before ...string) bool { return slices.Equal(words[max(i-len(before), 0):i], before) }
		switch verb {
		case "insert", "replace", "merge", "copy":
			if tables := wordsBefore(rest, "(", "values", "value", "default", "select", "with", "table", "set", "using", "to"); len(tables) > 0 {
				filled = tables
				note(tables, RowsCome)
			}
			if verb == "replace" || verb == "merge" {
				note(filled, RowsGo)
			}
		case "alter": // it may compute any column anew
			note(wordsBefore(rest), RowsCome)
		case "delete":
			note(wordsBefore(rest, "where", "using", ")"), RowsGo)
		case "update":
			tables := wordsBefore(rest, "set")
			switch {
			case len(tables) == 0 || after("duplicate", "key"): // of an upsert or MERGE
				note(filled, assigned(rest)...)
			case !after("for") && !after("key"):
				note(tables, assigned(rest[len(tables):])...)
			}
		}
	}
	return changes
}

// wordsBefore ends at one of the stops, or with the statement.
func wordsBefore(words []string, stops ...string) []string {
	if end := slices.IndexFunc(words, func(word string) bool { return word == ";" || slices.Contains(stops, word) }); end >= 0 {
		return words[:end]
	}
	return words
}

// assigned are the words on the left of a list of assignments.
func assigned(words []string) (left []string) {
	depth, onLeft := 0, true
	for _, word := range wordsBefore(words) {
		switch {
		case word == "(" || word == "[":
			depth++
		case word == ")" || word == "]":
			depth--
		case depth < 0 || depth == 0 && (word == "where" || word == "returning"):
			return left
		case strings.HasPrefix(word, "=") || word == ":=":
			onLeft = false
		case word == "," && depth == 0:
			onLeft = true
		case onLeft:
			left = append(left, word)
		}
	}
	return left
}
