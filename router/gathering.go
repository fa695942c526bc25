package router

import (
	"io"
	"slices"
	"strconv"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/merge"
	"riffle/sqlrewrite"
)

// What one input may put into a statement's text, and what all of them may. More goes into a table.
const (
	inlineRows  = 1000
	inlineBytes = 4 << 20
	inlineCells = 40_000
)

// A gathering reads a statement's inputs.
type gathering struct {
	run      *run
	options  sqlrewrite.Options
	inputs   []*sqlrewrite.Input
	mergings []merging
	cells    int
	rows     int64
	// scratch is the connection that holds the staged inputs, if there are any.
	scratch db.Conn
}

// newGathering checks the inputs' merges. With no inputs it returns nil.
func (r *run) newGathering(inputs []*sqlrewrite.Input, count int, options sqlrewrite.Options) (*gathering, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	g := &gathering{run: r, options: options, inputs: inputs, mergings: make([]merging, len(inputs))}
	r.values.Inputs = make([]sqlrewrite.Gathered, count)
	for i, in := range inputs {
		if err := g.mergings[i].check(r, in.Merge, true); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// resolve finds the inputs' types. Each stands as an empty relation meanwhile, for those that are sent it.
func (g *gathering) resolve() error {
	r := g.run
	for i, in := range g.inputs {
		m := &g.mergings[i]
		if err := m.resolve(); err != nil {
			return err
		}
		g.inline(in, m, merge.NewBuffer(r.budget))
		arguments, err := in.ArgumentTypes(r.typeVariant(false), func(t *sqlrewrite.Template) ([]*db.Type, error) {
			return r.inspect(m.shards[0], t, false)
		})
		if err != nil {
			return err
		} else if !in.Combine(&r.values, arguments) {
			return g.cautiously(sqlerr.Refuse("cannot aggregate these values across shards", "their partial results would not be exact", "cast them to a decimal type"))
		}
	}
	return nil
}

func (g *gathering) cautiously(otherwise error) error {
	again := &replan{g.options, otherwise}
	again.options.Cautious = true
	return again
}

func (g *gathering) scope() (scope txn.Scope) {
	for i := range g.mergings {
		scope = max(scope, g.mergings[i].scope())
	}
	return scope
}

// lease takes the connections of all parts at once, in the order that keeps statements from waiting for each other's.
func (g *gathering) lease(read *sqlrewrite.Read) error {
	r := g.run
	if r.inWrite() {
		return nil // it may hold any already
	}
	var shards []int
	if read.Merge != nil {
		shards = append(shards, r.top.shards...)
	}
	for i := range g.mergings {
		shards = append(shards, g.mergings[i].shards...)
	}
	if read.Merge == nil && read.Place.First {
		shards = append(shards, 0)
	}
	slices.Sort(shards)
	_, err := r.use.Conns(nil, slices.Compact(shards))
	return err
}

// gather reads every input.
func (g *gathering) gather(read *sqlrewrite.Read) error {
	if g.options.Isolated {
		if err := g.mirrorTemporary(read); err != nil {
			return err
		}
	}
	for i, in := range g.inputs {
		in.Open(&g.run.values)
		m := &g.mergings[i]
		rows, err := m.open()
		if err != nil {
			return err
		}
		if err = firstError(g.take(read, in, m), rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// firstError is the first of two errors that is a failure.
func firstError(first, second error) error {
	if first != nil && first != io.EOF {
		return first
	}
	return second
}

// next reads a row of an input, which counts against the limit whether it goes inline or into a table.
func (g *gathering) next(m *merging) (db.Row, error) {
	row, err := m.Next()
	if err != nil {
		return nil, err
	}
	if g.rows++; g.rows > int64(g.run.proxy.current().Gather.MaxRows) {
		return nil, sqlerr.New(sqlerr.PastLimit, "the query would gather more than %d rows from the shards", g.rows-1).
			Because("its joins, groups or windows combine rows of several shards").
			WithHint("filter it further, join and group by the shard key, or raise gather.max_rows")
	}
	for i, t := range m.ExportTypes {
		if err := t.Carries(row[i]); err != nil {
			again := &replan{g.options, err}
			again.options.Stored = true // a computed value can be computed anew
			return nil, again
		}
	}
	return row, nil
}

func (g *gathering) take(read *sqlrewrite.Read, in *sqlrewrite.Input, m *merging) error {
	buffer, fits := g.run.newBuffer(), true
	for i, t := range m.ExportTypes {
		fits = fits && (t.Inlines || t.InlinesToCompare && slices.Contains(in.Compared, i))
	}
	isPage := m.Paging != nil && slices.ContainsFunc(m.Paging.Columns, func(f sqlrewrite.PagingFunction) bool { return f != 0 })
	for size := 0; fits; {
		row, err := g.next(m)
		if err == io.EOF {
			g.cells += buffer.Len() * len(m.ExportTypes)
			g.inline(in, m, buffer)
			return nil
		}
		if err == nil {
			err = buffer.Add(row)
		}
		if err != nil {
			return err
		}
		size += db.RowBytes(row)
		fits = (isPage || buffer.Len() <= inlineRows && size <= inlineBytes) && g.cells+buffer.Len()*len(row) <= inlineCells &&
			m.restores(row)
	}
	tooLarge := sqlerr.New(sqlerr.PastLimit, "a subquery has too many rows, or a column of too special a type, to be sent to a shard here").
		WithHint("keep it to " + strconv.Itoa(inlineRows) + " rows of plain types, or run it by itself")
	switch r := g.run; {
	case in.Sent:
		return g.cautiously(tooLarge)
	case read.NeedsSession && r.txn.InTransaction():
		return tooLarge.Because("the query calls a function that must see this transaction")
	case read.Resident && (r.txn.InTransaction() || r.Private):
		again := &replan{g.options, tooLarge.Because("the query reads a temporary table")}
		again.options.Isolated = true
		return again
	case read.Rereads:
		again := &replan{g.options, tooLarge.Because("the query reads a volatile CTE twice, and this server opens a temporary table only once")}
		again.options.Apart = true
		return again
	}
	return g.stage(read, in, m, buffer)
}

// restores reports whether the session would take each of a row's values inside a statement.
func (m *merging) restores(row db.Row) bool {
	for i, t := range m.ExportTypes {
		if t.Rejected != nil && row[i] != nil && t.Rejected(row[i]) {
			return false
		}
	}
	return true
}

func (g *gathering) inline(in *sqlrewrite.Input, m *merging, buffer *merge.Buffer) {
	v := &g.run.values
	in.Inline(v, buffer, func(row, column int) string {
		var cell []byte
		if row >= 0 {
			cell = buffer.Row(row)[column]
		}
		switch m.pagingFunction(column) {
		case sqlrewrite.CursorColumn:
			return v.Dialect.Cast(v.Supply(v.Dialect.Literal(sqltext.String, cell)), sqlrewrite.AsText)
		case sqlrewrite.HasMoreColumn:
			return v.Dialect.Cast(strconv.FormatBool(m.hasMore), sqlrewrite.AsBoolean)
		case sqlrewrite.RemainingColumn:
			return v.Dialect.Cast(strconv.FormatInt(m.remaining, 10), sqlrewrite.AsBigint)
		case sqlrewrite.TotalColumn:
			return v.Dialect.Cast(strconv.FormatInt(m.total, 10), sqlrewrite.AsBigint)
		}
		t := m.ExportTypes[column]
		_, saved := save(t, nil, cell)
		if t.Inline != nil {
			t = t.Inline
		}
		if row <= 0 && t.RestoreFirst != nil {
			return t.RestoreFirst(v.Supply(t.Load(saved)))
		}
		return t.Restore(v.Supply(t.Load(saved)))
	})
}

// takeScratch leases the scratch connection, unless it has done so.
func (g *gathering) takeScratch(read *sqlrewrite.Read, onFirstShard bool) (err error) {
	if g.scratch != nil {
		return nil
	} else if err = g.checkUncommitted(read); err != nil {
		return err
	}
	if onFirstShard {
		g.scratch, err = g.run.use.ScratchOn(0)
	} else {
		g.scratch, err = g.run.use.Scratch()
	}
	if err == nil {
		g.scratch.Unstage() // the reads of one write share the connection, and number their inputs alike
	}
	return err
}

func (g *gathering) stage(read *sqlrewrite.Read, in *sqlrewrite.Input, m *merging, buffer *merge.Buffer) error {
	r := g.run
	if err := g.takeScratch(read, read.Place.First); err != nil {
		return err
	}
	like := &db.Query{Epoch: r.epoch}
	if err := in.Like().Render(like, &r.values); err != nil {
		return err
	}
	table, err := r.use.StagedName("riffle_input" + strconv.Itoa(in.Index+1))
	if err != nil {
		return err
	}
	in.Stage(&r.values, table)
	return g.scratch.Stage(table, like, m.stagedTypes(), in.Searched, &stagedRows{gathering: g, merging: m, buffer: buffer})
}

// stagedTypes is ExportTypes, but for the columns of paging functions, whose cells are text of Riffle's making.
func (m *merging) stagedTypes() []*db.Type {
	types, dialect := slices.Clone(m.ExportTypes), m.run.values.Dialect
	for i := range types {
		cast := sqlrewrite.AsBigint
		switch m.pagingFunction(i) {
		case 0:
			continue
		case sqlrewrite.CursorColumn:
			cast = sqlrewrite.AsText
		case sqlrewrite.HasMoreColumn:
			cast = sqlrewrite.AsBoolean
		}
		types[i] = &db.Type{Load: func(cell []byte) db.Value { return dialect.Literal(sqltext.String, cell) },
			Restore: func(placeholder string) string { return dialect.Cast(placeholder, cast) }}
	}
	return types
}

// stagedRows is an input's rows for db.Conn.Stage: those already read, then the rest.
type stagedRows struct {
	db.Static
	gathering *gathering
	merging   *merging
	buffer    *merge.Buffer
	taken     int
}

func (s *stagedRows) Next() (db.Row, error) {
	if s.taken++; s.taken <= s.buffer.Len() {
		return s.buffer.Row(s.taken - 1), nil
	}
	return s.gathering.next(s.merging)
}

// finish has one shard run the query over the inputs.
func (g *gathering) finish(read *sqlrewrite.Read) (_ db.Rows, err error) {
	r, conn := g.run, g.scratch
	q, err := r.render(read.Final, r.options.Format)
	if err != nil {
		return nil, err
	}
	q.RunsCode = r.reach.Effects&catalog.UserDefined != 0
	if q.Keep = q.Keep && conn == nil; conn == nil {
		shards := g.mergings[0].shards
		if read.Place.First || read.Place.Catalog {
			shards, _ = r.shardsOf(nil, read.Place)
		}
		if conn, err = r.conn(shards[0]); r.options.Paused {
			q.Batch = r.budget.BatchRows
		}
	}
	if err != nil {
		return nil, err
	}
	rows := r.relay(conn, q)
	if !read.Into {
		return rows, nil
	}
	outcome, err := db.Each(rows, nil)
	if err != nil {
		return nil, err
	}
	return &db.Static{End: outcome}, r.use.LearnFrom(conn)
}
