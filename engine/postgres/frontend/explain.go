package frontend

import (
	"riffle/internal/client"
	"riffle/internal/db"
)

// explainExecute is EXPLAIN of a statement that PREPARE made.
type explainExecute struct {
	executePrepared
	prefix  string // EXPLAIN and its options
	columns []db.Column
}

// readExplain returns nil for an EXPLAIN that holds its own statement.
func (c *conn) readExplain(p *parser) (localCommand, error) {
	if len(p.tokens) > 2 && p.textOf(p.tokens[0]) == "(" && p.holds("execute") {
		p.list()
	}
	p.accept("analyze", "analyse")
	p.accept("verbose")
	prefix := p.sql[:p.tokens[0].Start]
	if p.err != nil || p.accept("execute") == "" {
		return nil, nil
	}
	e := &explainExecute{executePrepared: executePrepared{name: p.name(), args: p.list()}, prefix: prefix}
	if err := p.end(); err != nil {
		return nil, err
	}
	probe, err := c.prepareOwn(prefix+" SELECT 1", nil)
	if err != nil {
		return nil, err
	}
	e.columns = probe.Description().Columns
	return e, nil
}

func (e *explainExecute) run(c *conn, _ []db.Value, options client.Options) (db.Rows, error) {
	st, args, err := e.bind(c)
	if err != nil {
		return nil, err
	}
	explain, err := c.prepareOwn(e.prefix+" "+st.text.SQL, st.described.Params)
	if err != nil {
		return nil, err
	}
	return explain.Run(args, options)
}
