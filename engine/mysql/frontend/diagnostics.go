package frontend

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/grammar"
	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// maxConditions is how many warnings are kept: MySQL's default max_error_count.
const maxConditions = 1024

const errorLevel = "Error"

type condition struct {
	level   string
	code    uint16
	message string
}

// diagnostics holds the last statement's warnings and error. It is the session's db.Listener.
type diagnostics struct {
	conditions []condition
	count      int
	fresh      bool // the client has not been told of count
	outdated   bool // they are an earlier statement's, and the next condition replaces them
}

func (d *diagnostics) clear() { *d = diagnostics{} }

// makeWayFor forgets the last statement's conditions. MariaDB keeps them through one that uses no table and raises none.
func (d *diagnostics) makeWayFor(st *sqltext.Statement, maria bool) {
	if d.count > 0 && maria && usesNoTable(st) {
		d.fresh, d.outdated = false, true
	} else {
		d.clear()
	}
}

var namesTable = regexp.MustCompile(`(?i)\bfrom\b`)

func usesNoTable(st *sqltext.Statement) bool {
	switch st.Verb {
	case "begin", "start", "commit", "rollback", "savepoint", "release":
		return true
	case "select", "set", "do":
		return !namesTable.Match(st.Shape)
	}
	return false
}

func (d *diagnostics) add(level string, e *sqlerr.Error) {
	if d.outdated {
		d.clear()
	}
	d.count, d.fresh = d.count+e.Untold, true
	if e.SQLState == "" && e.Untold > 0 {
		return
	}
	if d.count++; len(d.conditions) < maxConditions {
		code, _, message := wire.Explain(e)
		d.conditions = append(d.conditions, condition{level, code, message})
	}
}

func (d *diagnostics) addError(e *sqlerr.Error) {
	d.add(errorLevel, e)
	d.fresh = false
}

// Notice implements db.Listener. A shard's notice has its level as Raw.
func (d *diagnostics) Notice(e *sqlerr.Error) { d.add(cmp.Or(string(e.Raw), "Warning"), e) }

// Retract implements db.HoldingListener.
func (d *diagnostics) Retract() {
	if !d.outdated {
		d.clear()
	}
}

// Notify implements db.Listener.
func (*diagnostics) Notify([]byte) {}

func (d *diagnostics) takeFresh() uint64 {
	if !d.fresh {
		return 0
	}
	d.fresh = false
	return uint64(min(d.count, math.MaxUint16))
}

var (
	showsDiagnostics = regexp.MustCompile(`(?i)^\s*show\s+(count\s*\(\s*\*\s*\)\s*)?(warnings|errors)\b`)
	selectsCount     = regexp.MustCompile(`(?i)^\s*select\s+(@@(?:session\.|local\.)?(warning|error)_count)(?:\s+limit\s+\S+)?\s*$`)
)

// show answers SHOW WARNINGS and SHOW ERRORS, after the first word.
func (d *diagnostics) show(w *grammar.Words, binary bool) (db.Rows, error) {
	counts := w.Take("count", "(", "*", ")")
	kind := strings.TrimSuffix(strings.ToLower(w.Next()), "s")
	if counts {
		return d.countOf(kind, "@@session."+kind+"_count", binary), w.End()
	}
	conditions, err := limited(d.of(kind), w)
	const codeKind = proto.MYSQL_TYPE_LONG
	result := &db.Static{Head: []db.Column{{Name: "Level"}, {Name: "Code", Type: db.TypeID(codeKind) | wire.Unsigned, Binary: binary}, {Name: "Message"}}}
	for _, c := range conditions {
		code := integerCell(int(c.code), binary)
		if binary {
			code = code[:wire.Width(codeKind)]
		}
		result.Left = append(result.Left, db.Row{[]byte(c.level), code, []byte(c.message)})
	}
	return result, err
}

func (d *diagnostics) of(kind string) []condition {
	return slices.DeleteFunc(slices.Clone(d.conditions), func(c condition) bool { return kind == "error" && c.level != errorLevel })
}

func (d *diagnostics) countOf(kind, name string, binary bool) db.Rows {
	count := d.count
	if kind == "error" {
		count = len(d.of(kind))
	}
	return &db.Static{Head: []db.Column{{Name: name, Type: wire.Integer | wire.Unsigned, Binary: binary}}, Left: []db.Row{{integerCell(count, binary)}}}
}

func integerCell(n int, binary bool) []byte {
	if binary {
		return wire.AppendUint(nil, uint64(n), 8)
	}
	return strconv.AppendInt(nil, int64(n), 10)
}

// limited applies the LIMIT that may end the statement.
func limited(conditions []condition, w *grammar.Words) ([]condition, error) {
	if !w.Take("limit") {
		return conditions, w.End()
	}
	offset, count := "0", w.Next()
	if w.Take(",") {
		offset, count = count, w.Next()
	} else if w.Take("offset") {
		offset = w.Next()
	}
	skip, skipErr := strconv.ParseUint(offset, 10, 64)
	keep, keepErr := strconv.ParseUint(count, 10, 64)
	if skipErr != nil || keepErr != nil {
		return nil, w.Unexpected()
	}
	conditions = conditions[min(skip, uint64(len(conditions))):]
	return conditions[:min(keep, uint64(len(conditions)))], w.End()
}
