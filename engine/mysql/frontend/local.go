package frontend

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/grammar"
	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

var dropsPrepared = regexp.MustCompile(`(?i)^drop\s+prepare\b`)

func isAboutStatements(st *sqltext.Statement) bool {
	return st.Verb == "prepare" || st.Verb == "execute" || st.Verb == "deallocate" || st.Verb == "drop" && dropsPrepared.Match(st.Shape)
}

func isDiagnostic(st *sqltext.Statement) bool {
	return st.Verb == "show" && showsDiagnostics.Match(st.Shape) ||
		st.Verb == "select" && bytes.Contains(st.Shape[:min(len(st.Shape), 16)], []byte("@@")) && selectsCount.Match(st.Shape)
}

// isLocal reports whether a statement is about the client's connection, which no shard knows.
func isLocal(st *sqltext.Statement) bool {
	return st.Verb == "use" || st.Verb == "kill" || isDiagnostic(st) || isAboutStatements(st) || mayReadSession(st)
}

var namesSession = regexp.MustCompile(`(?is)last_insert_id|found_rows|row_count|connection_id|identity|(warning|error)_count|[@(].*autocommit|autocommit.*[@(]`)

func mayReadSession(st *sqltext.Statement) bool {
	return (st.Verb == "set" || st.Verb == "do" || st.Verb == "call") && namesSession.Match(st.Shape)
}

// runWithSessionValues runs a statement that has no plan, after asking for the values that only a plan supplies.
func (c *conn) runWithSessionValues(template grammar.Template, args []db.Value, options client.Options) (db.Rows, error) {
	var literals []string
	mode := c.session.Settings().Mode
	for _, hole := range template.Holes {
		values, err := c.evaluate(hole)
		if err != nil {
			return nil, err
		}
		literal, err := (&wire.Quoting{Mode: mode, Charset: "binary"}).AppendLiteral(nil, values[0])
		if err != nil {
			return nil, err
		}
		literals = append(literals, string(literal))
	}
	st, err := sqltext.Scan(template.Fill(literals), mode)
	if err != nil {
		return nil, err
	}
	if c.diagnostics.clear(); st.Params == 0 {
		return c.session.Run(st, options)
	}
	prepared, err := c.session.Prepare(st, nil)
	if err != nil {
		return nil, err
	}
	return prepared.Run(args, options)
}

func (c *conn) run(st *sqltext.Statement, options client.Options) (db.Rows, error) {
	if c.inSystemDatabase {
		if rows, err := c.inEmptyDatabase(st); rows != nil || err != nil {
			return rows, err
		}
	}
	if isLocal(st) {
		return c.runLocal(st, nil, options)
	}
	c.diagnostics.clear()
	return c.session.Run(st, options)
}

func (c *conn) runLocal(st *sqltext.Statement, args []db.Value, options client.Options) (db.Rows, error) {
	w, err := grammar.Read(st, c.session.Settings().Mode)
	if err != nil {
		return nil, err
	}
	if mayReadSession(st) {
		return c.runWithSessionValues(w.SessionValues(), args, options)
	}
	if w.Next(); st.Verb == "show" {
		return c.diagnostics.show(w, options.Format.Binary)
	} else if st.Verb == "select" {
		match := selectsCount.FindStringSubmatch(string(st.Shape))
		return c.diagnostics.countOf(strings.ToLower(match[2]), match[1], options.Format.Binary), nil
	}
	c.diagnostics.clear()
	switch st.Verb {
	case "use":
		name := w.Name()
		if err = w.End(); err == nil {
			err = c.enter(name)
		}
	case "kill":
		err = c.killStatement(w, args)
	case "prepare":
		return &db.Static{End: db.Outcome{Info: "Statement prepared"}}, c.prepareNamed(w)
	case "execute":
		return c.executeNamed(w, options)
	default:
		if !w.Take("prepare") {
			return nil, w.Unexpected()
		}
		name := strings.ToLower(w.Name())
		if err = w.End(); err == nil && c.named[name] == nil {
			err = unknownStatement(name, "DEALLOCATE PREPARE")
		}
		delete(c.named, name)
	}
	return &db.Static{}, err
}

func (c *conn) killStatement(w *grammar.Words, args []db.Value) (err error) {
	w.TakeAny("hard", "soft")
	whole := w.Take("connection") || !w.Take("query")
	target := w.Until()
	id, notNumber := strconv.ParseUint(target, 10, 64)
	if notNumber != nil {
		if target != "?" {
			if args, err = c.evaluate(target); err != nil {
				return err
			}
		}
		text, _ := new(wire.Quoting).AppendLiteral(nil, args[0])
		id, _ = strconv.ParseUint(strings.Trim(string(text), "'"), 10, 64) // anything else is no one's number
	}
	return c.kill(id, whole)
}

// evaluate has a shard compute a list of expressions.
func (c *conn) evaluate(list string) (values []db.Value, err error) {
	st, err := sqltext.Scan("SELECT "+list+" LIMIT 1", c.session.Settings().Mode)
	if err != nil {
		return nil, err
	} else if st.Params > 0 {
		return nil, unexpected(st)
	}
	run := c.session.Run
	if isDiagnostic(st) {
		run = c.run
	}
	rows, err := run(st, client.Options{Last: true})
	if err != nil {
		return nil, err
	}
	columns, _ := rows.Columns() // Next gives the same error
	_, err = db.Each(rows, func(row db.Row) error {
		for i, cell := range db.CloneRow(row) {
			values = append(values, db.Value{Data: cell, Type: columns[i].Type})
		}
		return nil
	})
	if err == nil && values == nil {
		err = wire.NewError(proto.ER_WRONG_ARGUMENTS, "Incorrect arguments: %.80s gives no value", list)
	}
	return values, err
}

func unknownStatement(name, command string) error {
	return wire.NewError(proto.ER_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%s) given to %s", name, command)
}

// statementFrom prepares the value of an expression.
func (c *conn) statementFrom(w *grammar.Words) (*statement, error) {
	first := *w
	expr := w.Until("using")
	if first.Kind() == sqltext.String && first.Next() == expr {
		sql, _ := c.session.Settings().Mode.DecodeString(expr)
		return c.newStatement(sql)
	}
	values, err := c.evaluate(expr)
	if err != nil {
		return nil, err
	}
	return c.newStatement(string(values[0].Data))
}

func (c *conn) prepareNamed(w *grammar.Words) error {
	name := strings.ToLower(w.Name())
	if name == "" || !w.Take("from") {
		return w.Unexpected()
	}
	delete(c.named, name) // even if the new one fails
	st, err := c.statementFrom(w)
	if err != nil {
		return err
	}
	if c.named == nil {
		c.named = map[string]*statement{}
	}
	if err = w.End(); err == nil {
		c.named[name] = st
	}
	return err
}

func (c *conn) executeNamed(w *grammar.Words, options client.Options) (_ db.Rows, err error) {
	name := strings.ToLower(w.Name())
	st := c.named[name]
	if name == "immediate" && c.server.Maria && !w.Done() && !w.Is("using") {
		st, err = c.statementFrom(w)
	} else if st == nil {
		err = unknownStatement(name, "EXECUTE")
	}
	var args []db.Value
	if err == nil && w.Take("using") {
		args, err = c.evaluate(w.Until())
	}
	if err != nil {
		return nil, err
	} else if err = w.End(); err != nil {
		return nil, err
	} else if len(args) != st.text.Params {
		return nil, wire.NewError(proto.ER_WRONG_ARGUMENTS, "Incorrect arguments to EXECUTE")
	}
	rows, err := c.runPrepared(st, args, options)
	if err != nil {
		return nil, err
	}
	return &asDescribed{rows, st.describe()}, nil
}

// asDescribed restores the names of columns into whose text the arguments were written.
type asDescribed struct {
	db.Rows
	described []db.Column
}

func (r *asDescribed) Columns() ([]db.Column, error) {
	columns, err := r.Rows.Columns()
	if len(columns) == len(r.described) {
		columns = slices.Clone(columns)
		for i, column := range r.described {
			if strings.Contains(column.Name, "?") {
				columns[i].Name = column.Name
			}
		}
	}
	return columns, err
}

// like matches a name against a pattern with % and _.
func like(name, pattern string) bool {
	expression := strings.NewReplacer(`\\_`, "_", `\\%`, "%", "%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern))
	matches, _ := regexp.MatchString("(?is)^"+expression+"$", name) // a pattern that is not UTF-8 matches nothing
	return matches
}
