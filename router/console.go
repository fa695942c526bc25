package router

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// The console is the tables and functions that show Riffle's own state. addTable and addFunction fill it, from init.
var (
	console = sqlrewrite.Console{Tables: map[string][]sqlrewrite.ConsoleColumn{}, Functions: map[string]sqlrewrite.ConsoleFunction{}}

	consoleTables    = map[string]func(*session) ([]byte, error){sqlrewrite.OpenCursors: (*session).openCursors}
	consoleFunctions = map[string]consoleFunction{}
)

// A field is a column of a console table whose rows are of type Row. Its value is nil for NULL.
type field[Row any] struct {
	sqlrewrite.ConsoleColumn
	value func(Row) any
}

func newField[Row any](name string, t sqlrewrite.ColumnType, value func(Row) any) field[Row] {
	return field[Row]{sqlrewrite.ConsoleColumn{Name: name, Type: t}, value}
}

// textField shows the empty string as NULL.
func textField[Row any](name string, value func(Row) string) field[Row] {
	return newField(name, sqlrewrite.TextColumn, func(row Row) any {
		if text := value(row); text != "" {
			return strings.ReplaceAll(text, "\x00", "") // which Postgres cannot hold
		}
		return nil
	})
}

func integerField[Row any, N int | int64 | uint64](name string, value func(Row) N) field[Row] {
	return newField(name, sqlrewrite.IntegerColumn, func(row Row) any { return value(row) })
}

func realField[Row any](name string, value func(Row) float64) field[Row] {
	return newField(name, sqlrewrite.RealColumn, func(row Row) any { return value(row) })
}

func booleanField[Row any](name string, value func(Row) bool) field[Row] {
	return newField(name, sqlrewrite.BooleanColumn, func(row Row) any {
		if value(row) {
			return 1
		}
		return 0
	})
}

// millisField shows a duration in milliseconds, and a negative one as NULL.
func millisField[Row any](name string, value func(Row) time.Duration) field[Row] {
	return newField(name, sqlrewrite.RealColumn, func(row Row) any {
		if d := value(row); d >= 0 {
			return millis(d)
		}
		return nil
	})
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// timeField shows the zero time as NULL.
func timeField[Row any](name string, value func(Row) time.Time) field[Row] {
	return newField(name, sqlrewrite.TimeColumn, func(row Row) any {
		if at := value(row); !at.IsZero() {
			return at.UnixMilli()
		}
		return nil
	})
}

// addTable makes riffle.NAME. list gives the rows that a session may see: see session.maySee.
func addTable[Row any](name string, list func(*session) ([]Row, error), fields ...field[Row]) {
	for _, f := range fields {
		console.Tables[name] = append(console.Tables[name], f.ConsoleColumn)
	}
	consoleTables[name] = func(s *session) ([]byte, error) {
		rows, err := list(s)
		if err != nil {
			return nil, err
		}
		records := make([]map[string]any, len(rows))
		for i, row := range rows {
			records[i] = make(map[string]any, len(fields))
			for _, f := range fields {
				records[i][f.Name] = f.value(row)
			}
		}
		return asciiJSON(records)
	}
}

func (s *session) openCursors() ([]byte, error) {
	if s.hello.Cursors == nil {
		return []byte("[]"), nil
	}
	return json.Marshal(s.hello.Cursors())
}

// asciiJSON encodes a value so that it reads the same in every client's character set.
func asciiJSON(value any) ([]byte, error) {
	document, err := json.Marshal(value)
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if r < utf8.RuneSelf {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, err
}

// A consoleFunction gets no NULL, and gives its result as text; "" is NULL.
type consoleFunction func(r *run, args []db.Scalar) (string, error)

// addFunction makes a function. One that Acts is for admins.
func addFunction(name string, signature sqlrewrite.ConsoleFunction, call consoleFunction) {
	console.Functions[name], consoleFunctions[name] = signature, call
}

func (s *session) isAdmin() bool { return s.proxy.current().IsAdmin(s.hello.User) }

// maySee reports whether the session may be shown what a login does.
func (s *session) maySee(login string) bool { return login == s.hello.User || s.isAdmin() }

// readConsole works out the console's values that the statement uses. Unless it is to run, nothing is changed.
func (r *run) readConsole(runs bool) error {
	r.values.Console = nil
	for _, use := range r.Console {
		var value []byte
		var err error
		if use.IsTable {
			value, err = consoleTables[use.Name](r.session)
		} else if runs || !console.Functions[use.Name].Acts {
			value, err = r.callConsole(use)
		}
		if err != nil {
			return err
		}
		bound := r.proxy.engine.Literal(sqltext.String, value)
		if len(value) == 0 {
			bound.Data = nil
		}
		r.values.Console = append(r.values.Console, bound)
	}
	return nil
}

func (r *run) callConsole(use sqlrewrite.ConsoleUse) ([]byte, error) {
	if console.Functions[use.Name].Acts && !r.isAdmin() {
		return nil, sqlerr.New(sqlerr.InsufficientRights, "permission denied for function %s", use.Name).
			WithHint("log in as the user of the shard URLs, or as one with `admin: true`")
	}
	args := make([]db.Scalar, len(use.Args))
	for i, operand := range use.Args {
		if args[i] = r.values.Scalar(operand); args[i].Kind == db.Null {
			return nil, nil
		}
	}
	result, err := consoleFunctions[use.Name](r, args)
	return []byte(result), err
}

// routeAside evaluates a statement outside the main pools, so that the console answers while those are exhausted.
func (r *run) routeAside() (db.Rows, error) {
	q, err := r.render(r.Route, r.options.Format)
	if err == nil {
		err = r.begin(txn.Read)
	}
	if err != nil {
		return nil, err
	}
	conn, err := r.use.Scratch()
	if err != nil {
		return nil, err
	}
	return r.relay(conn, q), nil
}
