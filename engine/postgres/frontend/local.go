package frontend

import (
	"fmt"
	"slices"
	"strings"

	"riffle/engine/postgres/datum"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// localCommand is a statement about prepared statements or cursors, which live here and on no shard.
type localCommand interface {
	run(c *conn, args []db.Value, options client.Options) (db.Rows, error)
}

var (
	queryVerbs      = []string{"select", "values", "table", "with"}
	preparableVerbs = append([]string{"insert", "update", "delete", "merge"}, queryVerbs...)
)

// readLocal returns nil for a statement that is the session's to run.
func (c *conn) readLocal(text *sqltext.Statement, mode sqltext.Mode, params []db.TypeID) (command localCommand, err error) {
	if text.Plannable {
		return nil, nil
	}
	switch text.Verb {
	case "prepare", "execute", "deallocate", "declare", "fetch", "move", "close", "discard":
	case "explain":
		return c.readExplain(newParser(text, mode))
	default:
		return nil, nil
	}
	p := newParser(text, mode)
	switch text.Verb {
	case "prepare":
		if len(p.tokens) == 3 && p.accept("transaction") != "" {
			return nil, nil
		}
		prepare := &prepareNamed{name: p.name(), types: p.list()}
		p.expect("as")
		prepare.text, command = p.inner(preparableVerbs...), prepare
	case "execute":
		command = &executePrepared{name: p.name(), args: p.list()}
	case "deallocate":
		if len(p.tokens) > 2 {
			p.expect("prepare")
		}
		command = deallocate(nameOrAll(p))
	case "declare":
		return c.readDeclare(p, params)
	case "fetch", "move":
		command = readFetch(p, text)
	case "close":
		command = closeCursor{nameOrAll(p), text}
	case "discard":
		if p.accept("all") == "" {
			return nil, nil
		}
		command = discardAll{}
	}
	return command, p.end()
}

// nameOrAll gives "" for ALL.
func nameOrAll(p *parser) string {
	if p.accept("all") != "" {
		return ""
	}
	return p.name()
}

func done(verb string) (db.Rows, error) { return &db.Static{End: db.Outcome{Verb: verb}}, nil }

// prepareOwn prepares a query that the frontend has written.
func (c *conn) prepareOwn(sql string, params []db.TypeID) (client.Prepared, error) {
	text, err := sqltext.Scan(sql, c.mode())
	if err != nil {
		return nil, err
	}
	return c.session.Prepare(text, params)
}

// selectOwn runs a query that the frontend has written, and returns all its rows.
func (c *conn) selectOwn(sql string, args []db.Value, format db.Format) ([]db.Row, error) {
	params := make([]db.TypeID, len(args))
	for i, arg := range args {
		params[i] = arg.Type
	}
	prepared, err := c.prepareOwn(sql, params)
	if err != nil {
		return nil, err
	}
	return allRows(prepared.Run(args, client.Options{Format: format}))
}

func allRows(rows db.Rows, err error) (all []db.Row, _ error) {
	if err != nil {
		return nil, err
	}
	_, err = db.Each(rows, func(row db.Row) error {
		all = append(all, db.CloneRow(row))
		return nil
	})
	return all, err
}

type prepareNamed struct {
	name  string
	types []item
	text  *sqltext.Statement
}

func (n *prepareNamed) run(c *conn, _ []db.Value, _ client.Options) (db.Rows, error) {
	params := make([]db.TypeID, len(n.types))
	if len(params) > 0 {
		casts := make([]string, len(params))
		for i, name := range n.types {
			casts[i] = "CAST(NULL AS " + name.text + ")"
		}
		probe, err := c.prepareOwn("SELECT "+strings.Join(casts, ", "), nil)
		if err != nil {
			return nil, err
		}
		for i, column := range probe.Description().Columns {
			if !strings.EqualFold(n.types[i].text, "unknown") {
				params[i] = column.Type
			}
		}
	}
	outer := c.source
	c.source.before += strings.TrimSuffix(outer.sql, n.text.SQL)
	st, err := c.prepare(n.text, params)
	if err == nil {
		err = c.keep(n.name, st)
	}
	if err != nil {
		return nil, err
	}
	return done("PREPARE")
}

type executePrepared struct {
	name string
	args []item
}

func (e *executePrepared) run(c *conn, _ []db.Value, options client.Options) (db.Rows, error) {
	st, args, err := e.bind(c)
	if err != nil {
		return nil, err
	}
	return st.run(args, options)
}

// bind finds the statement, and the values of its parameters.
func (e *executePrepared) bind(c *conn) (*statement, []db.Value, error) {
	st := c.statements[e.name]
	switch {
	case st == nil:
		return nil, nil, noSuchStatement(e.name)
	case st.prepared == nil || !slices.Contains(preparableVerbs, st.text.Verb):
		return nil, nil, sqlerr.Refuse("cannot EXECUTE this prepared statement", "it is neither a query nor a write", "send its text")
	case len(st.described.Params) == 0:
		return st, nil, nil
	case len(e.args) != len(st.described.Params):
		return nil, nil, sqlerr.New(sqlerr.Syntax, "wrong number of parameters for prepared statement %q", e.name).
			Because(fmt.Sprintf("Expected %d parameters but got %d.", len(st.described.Params), len(e.args)))
	}
	args, ok := e.literalArgs(st.described.Params, c.mode())
	if !ok {
		var err error
		if args, err = e.evaluateArgs(c, st); err != nil {
			return nil, nil, err
		}
	}
	return st, args, nil
}

// literalArgs gives the arguments if each is a literal that means the same as its text does as a parameter.
func (e *executePrepared) literalArgs(params []db.TypeID, mode sqltext.Mode) (args []db.Value, ok bool) {
	for i, arg := range e.args {
		value := db.Value{Type: params[i]}
		switch {
		case arg.kind == sqltext.String:
			text, ok := mode.DecodeString(arg.text)
			if !ok {
				return nil, false
			}
			value.Data = append([]byte{}, text...)
		case (arg.kind == sqltext.Int32 || arg.kind == sqltext.Int64) && datum.NumberKind(value.Type) != db.NotNumber:
			value.Data = []byte(arg.text)
		case !strings.EqualFold(arg.text, "null"):
			return nil, false
		}
		args = append(args, value)
	}
	return args, true
}

// evaluateArgs has a shard compute the arguments.
func (e *executePrepared) evaluateArgs(c *conn, st *statement) ([]db.Value, error) {
	params := st.described.Params
	columns := make([]string, len(params))
	if st.typeNames == nil {
		for i, oid := range params {
			columns[i] = fmt.Sprintf("pg_catalog.format_type(%d, -1)", oid)
		}
		names, err := c.selectOwn("SELECT "+strings.Join(columns, ", "), nil, db.Format{})
		if err != nil {
			return nil, err
		}
		for _, name := range names[0] {
			st.typeNames = append(st.typeNames, string(name))
		}
	}
	for i, arg := range e.args {
		columns[i] = "CAST((" + arg.text + ") AS " + st.typeNames[i] + ")"
	}
	rows, err := c.selectOwn("SELECT "+strings.Join(columns, ", "), nil, db.Format{Binary: true})
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, sqlerr.New(sqlerr.Unsupported, "set-returning functions are not allowed in EXECUTE parameters")
	}
	args := make([]db.Value, len(params))
	for i, cell := range rows[0] {
		args[i] = db.Value{Data: cell, Type: params[i], Binary: true}
	}
	return args, nil
}

// deallocate is the name of a statement, or "" for all.
type deallocate string

func (name deallocate) run(c *conn, _ []db.Value, _ client.Options) (db.Rows, error) {
	if name == "" {
		c.deallocateAll()
		return done("DEALLOCATE ALL")
	}
	if c.statements[string(name)] == nil {
		return nil, noSuchStatement(string(name))
	}
	delete(c.statements, string(name))
	return done("DEALLOCATE")
}

func (c *conn) deallocateAll() {
	for name := range c.statements {
		if name != "" {
			delete(c.statements, name)
		}
	}
}

type discardAll struct{}

func (discardAll) run(c *conn, _ []db.Value, _ client.Options) (db.Rows, error) {
	if c.session.Status() != client.Idle || c.source.before != "" {
		return nil, sqlerr.New(sqlerr.InTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	if err := c.closeAllPortals(); err != nil {
		return nil, err
	}
	// Reset rolls back, and must not lose what came earlier in a pipeline.
	if err := c.session.Sync(); err != nil {
		return nil, err
	}
	c.deallocateAll()
	if err := c.session.Reset(); err != nil {
		return nil, err
	}
	return done("DISCARD ALL")
}
