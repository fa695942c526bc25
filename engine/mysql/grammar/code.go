package grammar

import (
	"regexp"
	"slices"
	"strings"

	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// builtIns lists the functions of both servers that are more than pure.
var builtIns = map[catalog.Effects]string{
	catalog.Aggregate: `avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min st_collect
		std stddev stddev_pop stddev_samp sum var_pop var_samp variance`,
	catalog.Clock: `now curdate curtime current_date current_time current_timestamp localtime localtimestamp
		unix_timestamp utc_date utc_time utc_timestamp`,
	catalog.Clock | catalog.Volatile:                     `sysdate`,
	catalog.Volatile:                                     `rand random_bytes uuid uuid_v4 uuid_v7 sys_guid sleep benchmark encrypt`,
	catalog.Volatile | catalog.FirstShard:                `uuid_short load_file is_free_lock is_used_lock release_lock release_all_locks`,
	catalog.Volatile | catalog.FirstShard | catalog.Pins: `get_lock lastval`,
	// The value is kept on the connection for lastval.
	catalog.Volatile | catalog.FirstShard | catalog.Writes | catalog.Pins: `nextval`,
	catalog.Volatile | catalog.FirstShard | catalog.Writes:                `setval`,
}

// BuiltIns returns a new map of the built-in functions, for a catalog.
func BuiltIns() map[string]*catalog.Function {
	functions := map[string]*catalog.Function{}
	for effects, names := range builtIns {
		for name := range strings.FieldsSeq(names) {
			functions[name] = &catalog.Function{Effects: effects}
		}
	}
	return functions
}

var builtIn = BuiltIns()

// connectionFacts are the functions that Riffle answers in a statement, but that stored code gets from its shard's connection.
var connectionFacts = []string{"connection_id", "found_rows", "last_insert_id", "row_count"}

// ServerFacts are the functions to which each server may give an answer of its own.
var ServerFacts = []string{"database", "schema", "session_user", "system_user", "user", "version"}

var callsServerFact = regexp.MustCompile(`(?i)\b(` + strings.Join(ServerFacts, "|") + `)\s*\(`)

// IsUnsteady reports whether an expression may give each shard another value.
func IsUnsteady(expr string) bool { return varies(expr, catalog.Volatile|catalog.Clock) }

// varies is IsUnsteady, where only the functions with these effects count.
func varies(expr string, effects catalog.Effects) bool {
	return strings.Contains(expr, "@@") || callsServerFact.MatchString(expr) || slices.ContainsFunc(sqltext.Mentions(expr), func(name string) bool {
		return slices.Contains(connectionFacts, name) || builtIn[name] != nil && builtIn[name].Effects&effects != 0
	})
}

// ReadCode says what the body of a routine or trigger may do.
func ReadCode(body string, mode sqltext.Mode) catalog.Function {
	w, err := readText(body, mode)
	if err != nil { // it was written under another sql_mode
		return Unreadable(body)
	}
	return w.readCode()
}

// Unreadable is the code of a body that may do anything.
func Unreadable(body string) catalog.Function {
	return catalog.Function{Effects: catalog.RunsAnySQL, Mentions: sqltext.Mentions(body), Changes: map[catalog.Change]bool{catalog.AnyChange: true}}
}

// readCode consumes the remaining tokens.
func (w *Words) readCode() catalog.Function {
	code := catalog.Function{Mentions: sqltext.Mentions(w.text[w.token(0).Start:])}
	locals := []string{"new"}
	for previous := ""; !w.Done(); {
		kind, word := w.Kind(), strings.ToLower(w.Next())
		if kind == sqltext.Variable && !wire.IsUserVariable(word) {
			code.Settings = append(code.Settings, word)
		} else if kind == sqltext.Word && slices.Contains(ServerFacts, word) && w.Is("(") {
			code.Settings = append(code.Settings, word+"()")
		} else if word == "information_schema" || word == "performance_schema" {
			code.Effects |= catalog.Volatile
		}
		if w.endsTransaction(previous, word) {
			code.Effects |= catalog.EndsTransaction
		}
		switch {
		case word == "declare":
			for ahead, more := *w, true; more; more = ahead.Take(",") {
				locals = append(locals, ahead.Name())
			}
		case word == "set" && w.Is(locals...):
			word = "set local"
		case kind == sqltext.Variable && (w.Is(":=") || slices.Contains([]string{"set", "into", ",", "("}, previous)):
			code.Effects |= catalog.SetsSettings // an argument may be an OUT one
		case kind == sqltext.Word && previous != ".":
			code.Effects |= w.effectsOf(previous, word)
		}
		previous = word
	}
	return code
}

// beforeStatements are the words after which a statement may start.
var beforeStatements = []string{"", ";", "begin", "atomic", "then", "else", "do", "loop", "repeat"}

// endsTransaction reports whether the word that was just consumed may begin or end a transaction, implicitly too.
func (w *Words) endsTransaction(previous, word string) bool {
	switch word {
	case "commit", "rollback":
		return w.Done() || w.Is(";", "work", "and", "no", "release")
	case "start":
		return w.Is("transaction")
	case "create", "drop":
		return !w.Is("temporary") && !strings.EqualFold(w.peek(2), "temporary") // after OR REPLACE
	case "alter", "rename", "grant", "revoke":
		return true
	case "truncate":
		return !w.Is("(")
	case "analyze", "optimize", "check", "repair", "flush":
		return slices.Contains(beforeStatements, previous)
	}
	// A connection is given its session's autocommit only for such code, so reading it counts too.
	return strings.HasSuffix(word, "autocommit") && (w.Is("=", ":=") || strings.HasPrefix(word, "@@"))
}

// effectsOf judges the word that was just consumed.
func (w *Words) effectsOf(previous, word string) catalog.Effects {
	switch word {
	case "insert", "replace", "truncate":
		if !w.Is("(") {
			return catalog.Writes
		}
	case "update":
		if previous != "for" {
			return catalog.Writes
		}
	case "delete", "create", "alter", "drop", "rename":
		return catalog.Writes
	case "temporary":
		return catalog.Pins
	case "prepare", "execute":
		return catalog.RunsAnySQL
	case "fetch":
		if w.Is("group") { // MariaDB's stored aggregates
			return catalog.Aggregate
		}
	case "set":
		// At the start of a statement, a name that was not declared may be a system variable.
		if slices.Contains(beforeStatements, previous) {
			return catalog.SetsSettings
		}
	}
	if slices.Contains(connectionFacts, word) && w.Is("(") {
		return catalog.Volatile
	}
	if f := builtIn[word]; f != nil && (w.Is("(") || strings.Contains(word, "_") || strings.HasPrefix(word, "local")) {
		return f.Effects &^ catalog.Aggregate
	}
	return 0
}

// userVariables consumes the remaining tokens, and names the user variables among them.
func (w *Words) userVariables() (names []string) {
	for !w.Done() {
		if kind, token := w.Kind(), w.Next(); kind == sqltext.Variable && wire.IsUserVariable(token) {
			names = append(names, wire.UserVariable(token, w.mode))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
