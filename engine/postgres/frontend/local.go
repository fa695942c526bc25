package frontend

import (
	"slices"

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
	writeVerbs      = []string{"insert", "update", "delete", "merge"}
	preparableVerbs = slices.Concat(queryVerbs, writeVerbs)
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

type discardAll struct{}

func (discardAll) run(c *conn, _ []db.Value, _ client.Options) (db.Rows, error) {
	if c.session.Status() != client.Idle || c.source.among {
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
