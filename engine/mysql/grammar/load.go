package grammar

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"riffle/engine/mysql/infile"
	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// loadData reads what follows LOAD.
func (w *Words) loadData() (*ast.Command, error) {
	if !w.Take("data") {
		return nil, refuse("LOAD "+w.peek(0), "Riffle cannot tell which shards its rows belong on", "use LOAD DATA LOCAL")
	}
	w.TakeAny("low_priority", "concurrent")
	if !w.Take("local", "infile") {
		return nil, sqlerr.Refuse("cannot LOAD DATA from a file on the server", "each shard would read its own", "use LOAD DATA LOCAL")
	}
	f := &infile.Format{FieldEnd: "\t", LineEnd: "\n"}
	if w.mode.BackslashEscapes {
		f.Escape = `\`
	}
	if w.Kind() != sqltext.String {
		return nil, w.Unexpected()
	}
	f.File, _ = w.mode.DecodeString(w.Next())
	verb := "INSERT"
	if w.Take("replace") {
		verb = "REPLACE"
	} else if w.Take("ignore") {
		verb = "INSERT IGNORE"
	}
	if !w.Take("into", "table") || !w.isName() {
		return nil, w.Unexpected()
	}
	start := w.token(0).Start
	load := &ast.Import{Lenient: true, Skips: true, NumbersRows: true, Format: f}
	command := &ast.Command{Kind: ast.Bulk, Tables: []catalog.Name{w.table()}, Import: load}
	load.Like = verb + " INTO " + w.text[start:w.token(-1).End] + " () VALUES ()"
	if w.Take("partition", "(") {
		w.Until(")")
		w.Next()
	}
	if w.Take("character", "set") || w.Take("char", "set") || w.Take("charset") {
		if f.Charset = strings.ToLower(strings.Trim(w.Next(), "'\"`")); f.Charset == "default" {
			f.Charset = ""
		}
	}
	f.Head = w.text[:w.token(-1).End]
	if err := w.fileFormat(f); err != nil {
		return nil, err
	}
	load.Unsplittable = f.Check()
	variables := *w
	if command.Settings = variables.userVariables(); command.Settings != nil {
		command.Code.Effects = catalog.SetsSettings
	}
	if err := w.loadTargets(f, load); err != nil {
		return nil, err
	}
	if w.Is("set") {
		f.Set = w.text[w.token(0).Start:]
		w.loadAssignments(command)
	}
	return command, w.End()
}

func (w *Words) fileFormat(f *infile.Format) (err error) {
	read := func(into *string, words ...string) bool {
		found := err == nil && w.Take(words...)
		if found {
			*into, err = w.marks()
		}
		return found
	}
	for more := w.TakeAny("fields", "columns"); more; {
		more = read(&f.FieldEnd, "terminated", "by") || read(&f.Escape, "escaped", "by") ||
			read(&f.Enclosure, "enclosed", "by") || read(&f.Enclosure, "optionally", "enclosed", "by")
	}
	for more := w.Take("lines"); more; {
		more = read(&f.LineEnd, "terminated", "by") || read(&f.LineStart, "starting", "by")
	}
	if err == nil && w.Take("ignore") {
		if f.IgnoredLines, err = strconv.ParseInt(w.Next(), 10, 64); err != nil || !w.TakeAny("lines", "rows") {
			return w.Unexpected()
		}
	}
	return err
}

// marks reads a string, or a hexadecimal or bit literal.
func (w *Words) marks() (string, error) {
	value, ok := "", false
	switch w.Kind() {
	case sqltext.String:
		value, ok = w.mode.DecodeString(w.peek(0))
	case sqltext.Exotic:
		value, ok = decodeDigits(w.peek(0))
	}
	if !ok {
		return "", w.Unexpected()
	}
	w.Next()
	return value, nil
}

// decodeDigits reads a hexadecimal literal, or a bit literal of one byte.
func decodeDigits(literal string) (value string, ok bool) {
	literal = strings.TrimPrefix(strings.ToLower(literal), "0")
	base, digits := literal[0], strings.Trim(literal[1:], "'")
	if base == 'x' {
		decoded, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		return string(decoded), err == nil
	}
	n, err := strconv.ParseUint(digits, 2, 8)
	return string([]byte{byte(n)}), base == 'b' && len(digits) <= 8 && err == nil
}

func (w *Words) loadTargets(f *infile.Format, load *ast.Import) error {
	if w.Take("(", ")") || !w.Take("(") {
		return nil
	}
	for more := true; more; more = w.Take(",") {
		start, name := w.token(0).Start, ""
		if w.Kind() == sqltext.Variable {
			w.Next()
		} else if name = w.columnName(); name == "" {
			return w.Unexpected()
		}
		f.Targets, load.Columns = append(f.Targets, w.text[start:w.token(-1).End]), append(load.Columns, name)
	}
	if !w.Take(")") {
		return w.Unexpected()
	}
	return nil
}

// columnName consumes a name that may be qualified, and gives its last part.
func (w *Words) columnName() string {
	name := w.Name()
	for w.Take(".") {
		name = w.Name()
	}
	return strings.ToLower(name)
}

var userVariable = regexp.MustCompile(`([^@])@\w+`)

func (w *Words) loadAssignments(command *ast.Command) {
	var values []string
	for w.TakeAny("set", ",") {
		command.Import.Assigns = append(command.Import.Assigns, w.columnName())
		w.Next()
		values = append(values, w.Until(","))
	}
	// A field's variable is often named as its column, which may be a table's name too.
	code := ReadCode("DO "+userVariable.ReplaceAllString(" "+strings.Join(values, ", "), "$1@_"), w.mode)
	command.Code.Mentions, command.Code.Effects = code.Mentions, command.Code.Effects|code.Effects
}
