package grammar

import (
	"slices"
	"strings"

	"riffle/internal/sqltext"
)

var sessionVariables = []string{"autocommit", "last_insert_id", "identity", "warning_count", "error_count"}

// Template is a statement with some expressions cut out. It has one more piece than it has holes.
type Template struct{ Pieces, Holes []string }

// Fill gives the statement with a value in each hole.
func (t Template) Fill(values []string) string {
	text := t.Pieces[0]
	for i, value := range values {
		text += " " + value + " " + t.Pieces[i+1]
	}
	return text
}

// SessionValues cuts out what a shard's shared connection must not evaluate: the functions and variables that describe
// the client's session, and an expression that is assigned to autocommit. A query can be asked for their values.
func (w Words) SessionValues() (t Template) {
	w.at = 0
	isSet, copied := w.Is("set"), 0
	previous, depth, alias := "", 0, ""
	inList := false // of a query's columns
	cut := func(start int, expr string) {
		t.Pieces, t.Holes, copied = append(t.Pieces, alias+w.text[copied:start]), append(t.Holes, expr), start+len(expr)
		if alias = ""; inList && depth == 0 && (previous == "select" || previous == ",") && (w.Done() || w.Is(",", "from", "limit", "union")) {
			alias = "AS " + w.mode.QuoteName(expr) + " " // the column keeps its name
		}
	}
	for !w.Done() {
		token, word := w.token(0), strings.ToLower(w.Next())
		name := word[strings.LastIndexAny(word, "@.")+1:]
		isSystem := token.Kind == sqltext.Variable && strings.HasPrefix(word, "@@") && !strings.HasPrefix(word, "@@global.")
		isTarget := isSet && depth == 0 && slices.Contains([]string{"set", ",", "session", "local"}, previous)
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth == 0 && slices.Contains([]string{"select", "from", "into", "order", "group"}, word):
			inList = word == "select"
		case isTarget && name == "autocommit" && (isSystem || token.Kind == sqltext.Word) && w.TakeAny("=", ":="):
			start, kind := w.token(0).Start, w.Kind()
			if value := w.Until(","); kind != sqltext.String && strings.ContainsAny(value, "@(") {
				cut(start, value)
			}
		case isSystem && !isTarget && slices.Contains(sessionVariables, name):
			cut(token.Start, w.text[token.Start:token.End])
		case slices.Contains([]string{"last_insert_id", "found_rows", "row_count", "connection_id"}, word) && previous != ".":
			if end := w.token(1).End; w.Take("(", ")") {
				cut(token.Start, w.text[token.Start:end])
			}
		}
		previous = word
	}
	t.Pieces = append(t.Pieces, alias+w.text[copied:])
	return t
}
