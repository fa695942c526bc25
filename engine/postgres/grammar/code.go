package grammar

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// Code is what can be told of a function's body, or of a DO block, without running it.
type Code struct {
	catalog.Function
	// Variables are the settings that it assigns by name.
	Variables []string
	// BuildsCall says that it may call any function, and so write whatever it is declared to be.
	BuildsCall bool

	// steps are its statements that change the schema; besides, the names outside those.
	steps, besides []string
	changesRows    bool
	readsRows      bool // of other tables than the system's
}

// ReadCode reads a body in the given language. It errs towards more effects.
func ReadCode(body, language string) Code {
	if language == "plpgsql" {
		body = SpellOut(body, nil)
	}
	tokens, err := sqltext.Tokens(body, sqltext.Mode{})
	if err != nil || language != "sql" && language != "plpgsql" {
		code := catalog.Function{Effects: catalog.RunsAnySQL, Mentions: sqltext.Mentions(body)}
		if door, known := queryDoors[strings.TrimRight(language, "u3")]; !known || strings.Contains(body, door) {
			code.Effects, code.Changes = code.Effects|catalog.Writes, map[catalog.Change]bool{catalog.AnyChange: true}
		}
		return Code{Function: code, Variables: assignedInStrings(body)}
	}
	r := codeReader{body: body, tokens: tokens}
	for i, token := range tokens {
		known := len(r.Mentions)
		switch text := r.text(i); token.Kind {
		case sqltext.Word:
			r.Mentions = append(r.Mentions, r.word(i))
			r.keyword(i)
		case sqltext.QuotedName:
			r.Mentions = append(r.Mentions, sqltext.Mode{}.Name(text))
			if text[0] != '"' {
				r.Effects, r.hidesWrites = r.Effects|catalog.RunsAnySQL, true // a name in Unicode escapes could be any
			}
		case sqltext.Punctuation:
			r.selects = r.selects && text != ";"
		case sqltext.Operator:
			r.Mentions = append(r.Mentions, text)
		}
		if i >= r.stepEnd {
			r.besides = append(r.besides, r.Mentions[known:]...)
		}
	}
	if r.Effects&catalog.RunsAnySQL != 0 {
		r.BuildsCall = r.buildsCall()
		r.Mentions, r.Variables = append(r.Mentions, sqltext.Mentions(body)...), append(r.Variables, assignedInStrings(body)...)
	}
	if r.changesRows || r.steps != nil {
		r.Effects |= catalog.Writes
	}
	if r.Effects&(catalog.Writes|catalog.RunsAnySQL) != 0 {
		if r.Changes = catalog.ReadChanges(body, sqltext.Mode{}); r.hidesWrites {
			r.Changes[catalog.AnyChange] = true
		}
	}
	slices.Sort(r.Mentions)
	r.Mentions, r.Sources = slices.Compact(r.Mentions), sqltext.Sources(body, sqltext.Mode{})
	return r.Code
}

// queryDoors has, for some languages, a word without which their code runs no SQL.
var queryDoors = map[string]string{"plperl": "spi_", "pltcl": "spi_", "plpython": "plpy", "plv8": "plv8"}

// storesQuery finds the schema changes that keep their query for later.
var storesQuery = regexp.MustCompile(`(?i)^create\s+(or\s+replace\s+)?(view|policy)\s`)

var customAssignment = regexp.MustCompile(`\bset(?:_config\s*\(\s*'+|\s+(?:session\s+|local\s+)?"?)(\w+(?:\.\w+)+)`)

// assignedInStrings finds the custom settings that code may assign through the SQL that it builds.
func assignedInStrings(body string) (names []string) {
	for _, match := range customAssignment.FindAllStringSubmatch(strings.ToLower(body), -1) {
		names = append(names, match[1])
	}
	return names
}

type codeReader struct {
	Code
	body    string
	tokens  []sqltext.Token
	selects bool // the current statement has a query
	stepEnd int  // the token after the last of steps
	// hidesWrites says that it runs SQL which cannot be read, and which may write.
	hidesWrites bool
}

func (r *codeReader) text(i int) string {
	if i < 0 || i >= len(r.tokens) {
		return ""
	}
	return r.body[r.tokens[i].Start:r.tokens[i].End]
}

// word gives a bare word folded, and any other token as written.
func (r *codeReader) word(i int) string {
	text := r.text(i)
	if text != "" && r.tokens[i].Kind == sqltext.Word {
		return sqltext.Mode{}.Name(text)
	}
	return text
}

// dottedName reads the names, joined by dots, that start at token i.
func (r *codeReader) dottedName(i int) (parts []string) {
	for ; i < len(r.tokens) && (r.tokens[i].Kind == sqltext.Word || r.tokens[i].Kind == sqltext.QuotedName); i += 2 {
		parts = append(parts, (sqltext.Mode{}).Name(r.text(i)))
		if r.text(i+1) != "." {
			break
		}
	}
	return parts
}

func (r *codeReader) startsStatement(i int) bool {
	return slices.Contains([]string{"", ";", "begin", "atomic", "then", "else", "loop"}, r.word(i-1))
}

// writtenName gives the first argument of the call at token i if it is written out, or else "".
func (r *codeReader) writtenName(i int) string {
	end := i + 3
	if r.text(end) == "::" {
		end += 2
	}
	if r.text(i+1) != "(" || r.text(end) != "," && r.text(end) != ")" || r.tokens[i+2].Kind != sqltext.String {
		return ""
	}
	name, _ := sqltext.Mode{}.DecodeString(r.text(i + 2))
	return strings.ToLower(name)
}

func (r *codeReader) keyword(i int) {
	previous, next := r.word(i-1), r.word(i+1)
	switch word := r.word(i); word {
	case "insert", "merge":
		r.changesRows = r.changesRows || next == "into"
	case "delete":
		r.changesRows = r.changesRows || next == "from"
	case "update":
		r.changesRows = r.changesRows || r.startsStatement(i) || slices.Contains([]string{"(", ")", "in", "query", "instead", "also"}, previous)
	case "execute":
		if next != "function" && next != "procedure" && next != "on" {
			r.Effects, r.hidesWrites = r.Effects|catalog.RunsAnySQL|catalog.Writes, r.hidesWrites || !r.buildsQuery(i+1)
		}
	case "hold": // such a cursor outlasts its transaction
		if previous == "with" && next == "for" {
			r.Effects |= catalog.Pins
		}
	case "select", "perform":
		r.selects = true
	case "from", "join":
		if parts := r.dottedName(i + 1); r.selects && len(parts) > 0 && (i >= r.stepEnd || !storesQuery.MatchString(r.steps[len(r.steps)-1])) {
			r.readsRows = r.readsRows || !strings.HasPrefix(parts[0], "pg_") && parts[0] != "information_schema"
		}
	case "set_config":
		r.Effects |= catalog.SetsSettings
		if name := r.writtenName(i); name != "" {
			r.Variables = append(r.Variables, name)
		} else if next == "(" {
			r.Effects |= catalog.HidesSetting
		}
	case "nextval", "setval", "currval":
		name := r.writtenName(i)
		r.Mentions = append(r.Mentions, cmp.Or(strings.Trim(name[strings.LastIndexByte(name, '.')+1:], `"`), catalog.AnySequence))
	case "current_setting":
		if name := r.writtenName(i); strings.Contains(name, ".") {
			r.Settings = append(r.Settings, name)
		} else {
			r.Effects |= catalog.Clock // any but a custom one may be the server's own
		}
	case "current_timestamp", "current_date", "current_time", "localtime", "localtimestamp":
		r.Effects |= catalog.Clock
	default:
		if r.startsStatement(i) {
			r.statement(i, word, next)
		}
	}
}

func (r *codeReader) statement(i int, verb, next string) {
	switch verb {
	case "truncate", "copy", "refresh":
		r.changesRows = true
	case "create", "alter", "drop", "grant", "revoke", "comment":
		if slices.Contains([]string{"temp", "temporary", "local", "global"}, next) {
			r.Effects |= catalog.Pins | catalog.Writes
		} else if next != ":=" && next != "=" {
			r.addStep(i)
		}
	case "set", "reset":
		if next == "local" || next == "session" {
			i++
		}
		r.Effects |= catalog.SetsSettings
		r.Variables = append(r.Variables, strings.ToLower(strings.Join(r.dottedName(i+1), ".")))
	case "listen", "prepare", "load":
		r.Effects |= catalog.Pins
	case "notify":
		r.Effects |= catalog.FirstShard
	case "do":
		r.Effects, r.hidesWrites = r.Effects|catalog.RunsAnySQL|catalog.Writes, true
	}
}

func (r *codeReader) addStep(start int) {
	if start < r.stepEnd { // as in CASE … THEN comment
		return
	}
	for r.stepEnd = start; r.text(r.stepEnd) != ";" && r.text(r.stepEnd) != ""; {
		r.stepEnd++
	}
	r.steps = append(r.steps, r.body[r.tokens[start].Start:r.tokens[r.stepEnd-1].End])
}
