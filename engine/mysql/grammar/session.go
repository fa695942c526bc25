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

var afterColumns = []string{"from", "into", "where", "group", "having", "order", "limit", "union"}

// SessionValues cuts out what a shard's shared connection must not evaluate: the functions and variables that describe
// the client's session, and an expression that is assigned to autocommit. A query can be asked for their values.
func (w Words) SessionValues() (t Template) {
	w.at = 0
	isSet, copied := w.Is("set"), 0
	previous, depth, piece := "", 0, ""
	column := -1 // where the present one of a query starts
	cut := func(start int, expr string) {
		t.Pieces, t.Holes = append(t.Pieces, piece+w.text[copied:start]), append(t.Holes, expr)
		piece, copied = "", start+len(expr)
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
		case depth == 0 && (word == "select" || column >= 0 && slices.Contains([]string{",", "all", "distinct"}, word)):
			column = w.token(0).Start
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
		if previous = word; column >= 0 && depth == 0 && (w.Done() || w.Is(",") || w.Is(afterColumns...)) {
			// A column that has been cut keeps its name, unless it may end in an alias.
			if last := w.token(-1); copied > column && (last.End == copied || word == ")" || word[0] >= '0' && word[0] <= '9') {
				piece, copied = piece+w.text[copied:last.End]+" AS "+w.mode.QuoteName(w.text[column:last.End]), last.End
			}
			if !w.Is(",") {
				column = -1
			}
		}
	}
	t.Pieces = append(t.Pieces, piece+w.text[copied:])
	return t
}
