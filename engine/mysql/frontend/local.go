package frontend

import (
	"bytes"
	"regexp"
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

var namesCount = regexp.MustCompile(`(?i)@@(session\.|local\.)?(warning|error)_count`)

func mayReadSession(st *sqltext.Statement) bool {
	if st.Verb == "select" {
		return bytes.IndexByte(st.Shape, '@') >= 0 && namesCount.Match(st.Shape) && !isDiagnostic(st)
	}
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
	c.diagnostics.makeWayFor(st, c.server.Maria)
	if st.Params == 0 {
		return c.session.Run(st, options)
	}
	prepared, err := c.session.Prepare(st, nil)
	if err != nil {
		return nil, err
	}
	return prepared.Run(args, options)
}

func (c *conn) runLocal(st *sqltext.Statement, args []db.Value, options client.Options) (db.Rows, error) {
	w, err := grammar.Read(st, c.session.Settings().Mode)
	if err != nil {
		return nil, err
	}
	if mayReadSession(st) {
		if st.Verb == "select" && c.server.Maria {
			c.diagnostics.makeWayFor(st, true) // it does so before it reads the counts
		}
		return c.runWithSessionValues(w.SessionValues(), args, options)
	}
	w.Next() // the verb
	switch st.Verb {
	case "show":
		return c.diagnostics.show(w, options.Format.Binary)
	case "select":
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
		err = c.deallocateNamed(w)
	}
	return &db.Static{}, err
}

// evaluate has a shard compute a list of expressions.
func (c *conn) evaluate(list string) (values []db.Value, err error) {
	st, err := sqltext.Scan("SELECT "+list+" LIMIT 1", c.session.Settings().Mode)
	if err != nil {
		return nil, err
	}
	if st.Params > 0 {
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
