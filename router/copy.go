package router

import (
	"cmp"
	"io"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// bulk runs a statement that moves rows to or from the client as a file.
func (r *commandRun) bulk() (db.Rows, error) {
	move := r.importRows
	if r.Export != nil {
		move = r.exportRows
	}
	outcome, err := move()
	if err != nil {
		return nil, err
	}
	outcome.Verb, outcome.InsertID, r.runner.rowCount = r.Verb, 0, outcome.Affected
	return &db.Static{End: outcome}, nil
}

// planOf plans the ordinary statement that a bulk one stands for.
func (r *commandRun) planOf(sql string) (*planned, *sqltext.Statement, error) {
	st, err := sqltext.Scan(sql, r.session.Settings().Mode)
	if err != nil {
		return nil, nil, err
	}
	p, err := r.plan(st)
	if isUnreadable(err) {
		err = sqlerr.Refuse("Riffle cannot read this statement's table or query", err.Error(), "write it another way")
	}
	return p, st, err
}

func (r *commandRun) importRows() (db.Outcome, error) {
	p, st, err := r.planOf(r.Import.Like)
	if err != nil {
		return db.Outcome{}, err
	}
	code, err := r.checkCode(r.Code)
	if err != nil {
		return db.Outcome{}, err
	}
	if p.Write == nil {
		drawing := p.reach.Sequences
		drawing.Draws = drawing.Draws || p.Draws&sqlrewrite.DrawsByDefault != 0 && r.Import.Columns != nil
		if err := r.admitCommandCode(&drawing); err != nil {
			return db.Outcome{}, err
		}
		return r.importWhole(p.Effects|code.Effects|catalog.FirstShard, nil)
	}
	l := &loading{run: r.newRun(p, st, nil, nil, r.options), Import: r.Import}
	if err = r.checkImport(p.Write, code); err == nil {
		err = l.lay(p.Write.Rows.Target)
	}
	if sqlerr.Is(err, sqlerr.Unsupported) && !r.Import.Lenient {
		return r.importWhole(0, err)
	} else if err != nil {
		return db.Outcome{}, err
	}
	return l.load(code.Effects, r.Command.Settings)
}

// checkImport refuses what could not be done alike on several shards.
func (r *commandRun) checkImport(w *sqlrewrite.Write, code shardmap.Code) error {
	if w.Refusal != nil {
		return w.Refusal
	}
	varies := catalog.Volatile | catalog.Clock
	if r.proxy.traits.PinsClock {
		varies = catalog.Volatile
	}
	switch {
	case code.Used != nil || code.Effects&(catalog.FirstShard|catalog.Pins|catalog.Writes|catalog.SetsSequence) != 0:
		return sqlerr.Refuse("cannot load rows with an expression that uses a table, a sequence or a lock", "each shard would evaluate it by itself",
			"load the rows into an unlisted table, and move them with INSERT … SELECT")
	case w.Copies != nil && code.Effects&varies != 0:
		return sqlerr.Refuse("cannot load a reference table with an expression whose value varies", "each shard's copy would get another", "put the values in the file")
	}
	return cmp.Or(w.Rows.OneShardOnly, r.Import.Unsplittable)
}

// importWhole passes the statement and its file to the first shard. With a refusal, it only looks whether
// the shard has an error of its own: a statement that is wrong should not be called unsupported.
func (r *commandRun) importWhole(effects catalog.Effects, refusal error) (outcome db.Outcome, err error) {
	use, err := r.txn.Begin(txn.Write, r.options)
	if err != nil {
		return outcome, err
	}
	use.Effects(effects, r.Command.Settings)
	conn, err := use.Conn(0)
	if err != nil {
		return outcome, use.End(err)
	}
	loader, err := conn.Load(r.statement.SQL, nil)
	if err != nil {
		return outcome, use.End(err)
	}
	var file io.ReadCloser
	if err = refusal; err == nil {
		file, err = r.hello.Files.Receive(loader.Transfer())
	}
	if err == nil {
		defer func() { _ = file.Close() }() // a client that is lost shows in the next read
		err = pour(loader, file)
	} else if r.Import.Lenient {
		loader.Finish()
		_, _ = loader.Wait() // it has no rows, and its transaction must outlive it
		return outcome, use.End(err)
	}
	if err != nil {
		loader.Abort()
		return outcome, use.End(err)
	}
	loader.Finish()
	if outcome, err = loader.Wait(); err == nil && outcome.InsertID != 0 {
		r.runner.lastInsertID = int64(outcome.InsertID)
	}
	return outcome, use.End(err)
}

// pour copies a file until it ends or the shard fails.
func pour(loader db.Loader, file io.Reader) error {
	for buffer := make([]byte, 64<<10); ; {
		n, err := io.ReadFull(file, buffer)
		if atEnd := err == io.EOF || err == io.ErrUnexpectedEOF; err != nil && !atEnd {
			return err
		} else if !loader.Write(buffer[:n]) || atEnd {
			return nil
		}
	}
}

// lay works out which columns Riffle must read or supply, and where they are in a row.
func (l *loading) lay(target *sqlrewrite.Target) (err error) {
	table, layout := target.Table, &l.layout
	l.target, l.work = target, l.Write
	*layout = db.Layout{Table: table, Fields: l.Import.Columns, Settings: l.Settings(), Ask: l.ask}
	for i := 0; l.Import.Columns == nil && i < len(table.Columns); i++ {
		if l.Format.Fills(&table.Columns[i]) {
			layout.Fields = append(layout.Fields, table.Columns[i].Name)
		}
	}
	for i, name := range layout.Fields {
		if name != "" && (table.Column(name) == nil && !l.Lenient || slices.Index(layout.Fields, name) < i) {
			return sqlerr.Refuse("cannot load the column "+name+" of "+table.Name.Name, "it is unknown, or named twice", "correct the list of columns")
		}
	}
	for _, column := range target.Columns {
		if column.Computed || slices.Contains(l.Assigns, column.Name) {
			return sqlerr.Refuse("cannot load "+table.Name.Name+"."+column.Name+" from an expression", "Riffle needs its value to place or number the row",
				"give it a field of its own in the file")
		}
		layout.Watched = append(layout.Watched, column.Column)
	}
	for i := 0; !target.IsSplit() && i < len(table.Columns); i++ {
		if c := &table.Columns[i]; c.Unsteady && c.Default != "" && !c.Auto && !c.Computed && !slices.Contains(l.Assigns, c.Name) {
			layout.Watched = append(layout.Watched, c)
		}
	}
	for i, column := range layout.Watched {
		place := slices.Index(layout.Fields, column.Name)
		if layout.Places = append(layout.Places, place); place >= 0 {
			l.inFile = append(l.inFile, i)
		} else if column.Auto || column.Default != "" {
			l.added, layout.Added = append(l.added, i), append(layout.Added, column.Name)
		}
	}
	slices.SortFunc(l.inFile, func(a, b int) int { return layout.Places[a] - layout.Places[b] })
	l.whole = l.ChecksAtEnd && (l.work.SideEffects || target.OwnKeys() != nil)
	l.splitter, err = l.Format.Open(layout)
	return err
}

func (s *session) ask(sql string, args ...string) (rows [][]string, err error) {
	err = s.onShard(s.txn.AnyShard(), txn.SessionState, func(conn db.Conn) (err error) {
		rows, err = db.Strings(conn, sql, args...)
		return err
	})
	return rows, err
}
