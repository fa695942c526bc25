package router

import (
	"cmp"
	"errors"
	"slices"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/merge"
	"riffle/sqlrewrite"
)

// startPart plans and starts a statement of Riffle's own within a write, with the write's values and transaction.
func (r *run) startPart(shape string, format db.Format) (db.Rows, error) {
	st := &sqltext.Statement{Verb: "with", Plannable: true, Shape: []byte(shape), Literals: r.statement.Literals}
	p, err := r.plan(st)
	if isUnreadable(err) {
		return nil, sqlerr.Refuse("cannot work out the values of this write beforehand", err.Error(), "write the values out")
	} else if err != nil {
		return nil, err
	}
	options := r.options
	options.Format, options.Paused, options.Hold = format, false, false
	part := r.newRun(p, st, r.prepared, r.args, options)
	part.parent, part.values.Supplied = r, append(part.values.Supplied, r.values.Supplied...)
	part.values.Console = r.values.Console
	if err := part.open(); err != nil {
		p.stale.Store(p.stale.Load() || sqlerr.From(err).Stale)
		return nil, err
	}
	return part, nil
}

// sourceConn is the connection to a shard that a write reads. Under READ COMMITTED each statement sees the newest rows anyway.
func (r *run) sourceConn(shard int) (db.Conn, error) {
	conn, err := r.use.ReadConn(shard)
	if err != nil || r.txn.Isolation() < db.RepeatableRead && (r.parent == nil || !r.parent.locksSources) {
		return conn, err
	}
	return latestConn{conn, r.session}, nil
}

// latestConn reads past the transaction's snapshot wherever the server's own writes do.
type latestConn struct {
	db.Conn
	session *session
}

func (c latestConn) Start(q *db.Query) db.Rows {
	latest := *q
	latest.SQL = c.session.proxy.engine.Latest(q.SQL, c.session.Settings().Mode)
	return c.Conn.Start(&latest)
}

// each visits the rows of such a statement.
func (r *run) each(shape string, format db.Format, visit func(db.Row) error) error {
	rows, err := r.startPart(shape, format)
	if err == nil {
		_, err = db.Each(rows, visit)
	}
	return err
}

func (r *run) carried(f *sqlrewrite.Fetch) (*sqlrewrite.Carried, error) {
	return f.Carried(r.typeVariant(false), r.inspectForWrite)
}

func (r *run) inspectForWrite(query *sqlrewrite.Template) ([]*db.Type, error) {
	return r.inspect(r.typeShard(), query, false)
}

// eachCarried visits the rows of a fetch. It fails if a value in them could not be restored.
func (r *run) eachCarried(carried *sqlrewrite.Carried, visit func(db.Row) error) error {
	var refusal error
	err := r.each(carried.Shape, carried.Format, func(row db.Row) error {
		for i, t := range carried.Types {
			refusal = cmp.Or(refusal, t.Carries(row[i]))
		}
		if refusal != nil {
			return nil // the rest is read, so that the connections can serve another plan
		}
		return visit(row)
	})
	return cmp.Or(err, refusal)
}

// fetch reads all the rows of f, before any is written, so that the write cannot meet its own rows.
// With an identity, it drops the rows that repeat one.
func (r *run) fetch(f *sqlrewrite.Fetch, identity func(db.Row) db.Row) (*sqlrewrite.Carried, *merge.Buffer, error) {
	carried, err := r.carried(f)
	if err != nil {
		return nil, nil, err
	}
	buffer, seen := r.newBuffer(), map[string]bool{}
	return carried, buffer, r.eachCarried(carried, func(row db.Row) error {
		if identity != nil {
			key := appendCells(nil, identity(row))
			if seen[string(key)] {
				return nil
			}
			seen[string(key)] = true
		}
		return buffer.Add(row)
	})
}

// newBuffer makes a buffer that lasts until the statement ends.
func (r *run) newBuffer() *merge.Buffer {
	buffer := merge.NewBuffer(r.budget)
	r.cleanups = append(r.cleanups, buffer.Release)
	return buffer
}

// maxSentCells bounds the values that a write's subqueries put into its text.
const maxSentCells = 20_000

// sendInputs reads a change's inputs into its values, unless they have more than limit cells or a type that would not survive.
func (r *run) sendInputs(c *sqlrewrite.Change, limit int) (sent bool, err error) {
	g, err := r.newGathering(c.Inputs, c.InputCount, sqlrewrite.Options{})
	if g == nil {
		return true, err
	} else if err = g.resolve(); err != nil {
		return false, err
	}
	r.inSteps = true
	for i, in := range g.inputs {
		m := &g.mergings[i]
		if !r.typesSurvive(c, in, m.ExportTypes) {
			return false, nil
		}
		in.Open(&r.values)
		rows, err := m.open()
		if err != nil {
			return false, err
		}
		buffer := r.newBuffer()
		for limit >= 0 && err == nil {
			var row db.Row
			if row, err = g.next(m); err == nil {
				limit, err = limit-len(row), buffer.Add(row)
			}
		}
		if _, altered := errors.AsType[*replan](err); altered {
			return false, rows.Close()
		} else if err = firstError(err, rows.Close()); err != nil || limit < 0 {
			return false, err
		}
		if survive, err := r.valuesSurvive(m, buffer); !survive {
			return false, err
		}
		r.noteInput(in, buffer)
		g.inline(in, m, buffer)
	}
	return true, nil
}

// typesSurvive reports whether an input's columns, once restored, would do in the change what the originals do.
func (r *run) typesSurvive(c *sqlrewrite.Change, in *sqlrewrite.Input, types []*db.Type) bool {
	for i, t := range types {
		if slices.ContainsFunc(c.UsesOf(in, i), func(use sqlrewrite.Use) bool {
			carriage, err := use.Carry(r.values.Dialect, "", t, r.values.Mode, r.inspectForWrite)
			return err != nil || !carriage.Inlines && (carriage.Expr != "" || carriage.Check != nil || carriage.Around != nil)
		}) {
			return false
		}
	}
	return true
}

// valuesSurvive reports whether the session is sure to restore each value of an input as it was.
func (r *run) valuesSurvive(m *merging, buffer *merge.Buffer) (bool, error) {
	finds := func(q *db.Query) (found bool, err error) {
		conn, err := r.use.ReadConn(r.typeShard())
		if err == nil {
			_, err = db.Each(conn.Start(q), func(db.Row) error { found = true; return nil })
		}
		return found, err
	}
	for i, t := range m.ExportTypes {
		var cells [][]byte
		for row := 0; t.Doubts != nil && row < buffer.Len(); row++ {
			if cell := buffer.Row(row)[i]; cell != nil {
				cells = append(cells, cell)
			}
		}
		if cells == nil {
			continue
		} else if doubted, err := t.Doubts(cells, finds); doubted || err != nil {
			return false, err
		}
	}
	return true, nil
}
