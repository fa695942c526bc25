package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// Step is a statement with writes in its WITH. The first of those runs by itself, and its rows then take its place.
type Step struct {
	// Whole says that if the plan's Place is one shard, that shard can run the statement as written.
	Whole bool
	// OneShardOnly says why it must be refused otherwise. It is nil if it need not be.
	OneShardOnly error
	// Write is the first write. It has a column even if the statement asks for none.
	Write *Fetch

	before, after string
	names         []string // of the write's columns, quoted
	writer        writer
}

// Rest is the shape of the statement with the write's rows in its place. The rows must stay unchanged.
func (s *Step) Rest(v *Values, c *Carried, count int, row func(i int) db.Row) string {
	rows := s.writer.derivedTable(s.names, count, func(i, column int) string {
		var cell []byte
		if i >= 0 {
			cell = row(i)[column]
		}
		return c.Types[column].Restore(v.Supply(load(c.Types[column], cell)))
	})
	return s.before + rows[1:len(rows)-1] + s.after
}

func (p *planner) planWritingWith(plan *Plan) *Write {
	var all []*writing
	for _, definition := range p.root.With {
		if isWriteCTE(definition) {
			all = append(all, p.newWriting(plan, definition.Query))
		}
	}
	if p.root.Write != nil {
		all = append(all, p.newWriting(plan, p.root))
	}
	home := true
	var rewritten []*writing // those that no shard can run as they are written
	for _, w := range all {
		if w.check(); w.out.Refusal != nil {
			return &Write{Refusal: w.out.Refusal}
		}
		home = home && w.staysHome()
		guarded := slices.ContainsFunc(w.assignments(), func(a assignment) bool { _, guarded := w.guardedColumn(a); return guarded })
		if !w.staysHome() && (!w.target.isSplitTable() || w.isInsert() || w.out.Checks != nil || guarded) {
			rewritten = append(rewritten, w)
		}
	}
	if home && !p.usesOf(p.root).split {
		return nil
	}
	step := &Step{Whole: rewritten == nil}
	if all[0].planStep(step) {
		return &Write{Step: step}
	}
	step.OneShardOnly = sqlerr.Refuse("cannot run this write inside WITH on several shards",
		"the parts would run one after another, so the later ones would see its changes, or other values than it did",
		"keep the statement to one shard key, or send the write by itself, in a transaction with the rest")
	if len(rewritten) == 1 && rewritten[0].insertInPlace(step.OneShardOnly) {
		return rewritten[0].out
	}
	return &Write{Step: step}
}

// insertInPlace plans an INSERT of plain rows with the rest of the statement round it, for when all lies on one shard.
func (w *writing) insertInPlace(otherwise error) bool {
	if !w.isInsert() || !w.target.isSplitTable() || w.stmt.Rows != nil && len(w.usesOf(w.stmt.Rows).ctes) > 0 {
		return false
	}
	w.planInsert()
	rows, u := w.out.Rows, *w.usesOf(w.root)
	if w.out.Refusal != nil || rows == nil || rows.Source != nil || w.frozen != nil {
		return false
	}
	u.tables = slices.DeleteFunc(slices.Clone(u.tables), func(r *relation) bool { return r == w.target })
	u.split = len(u.tables) > 0
	rows.OneShardOnly, rows.Beside = otherwise, w.placeOf(&u, w.needOfTables(u.tables))
	rows.Beside.First = rows.Beside.First || u.system
	w.out.SideEffects = true // its count is that of the statement's last part
	return true
}

// planStep splits the statement at this write, and reports whether the rest is sure not to notice.
func (w *writing) planStep(step *Step) bool {
	root := w.root
	at := slices.IndexFunc(root.With, isWriteCTE)
	outputs, counted := w.outputsOf(w.query)
	if root.Recursive || !counted || w.query.With != nil || w.out.SideEffects || w.target.table == nil {
		return false
	}
	with := ""
	if at > 0 {
		with = w.source(ast.Span{Start: root.Start, End: root.With[at-1].End}) + " "
	}
	columns, names := []fetched{{expr: "1"}}, []string{"riffle_one"}
	if len(outputs) > 0 {
		columns, names = nil, nil
	}
	for i := range outputs {
		columns, names = append(columns, fetched{expr: w.outputText(&context{}, &outputs[i])}), append(names, outputs[i].label)
	}
	step.Write = w.newFetch(with, w.rowsText(), "", columns)
	step.Write.before, step.Write.after = with+w.source(ast.Span{Start: w.query.Start, End: w.stmt.ReturningClause.Start})+" RETURNING ", ""
	step.before, step.after = w.source(ast.Span{End: w.query.Start}), w.source(ast.Span{Start: w.query.End, End: w.end})
	step.writer = w.writer()
	for _, name := range names {
		step.names = append(step.names, w.mode.QuoteName(name))
	}
	return w.isUnseenBy(step.before + "SELECT " + joinEach(step.names, ", ", func(name string) string { return "NULL AS " + name }) + step.after)
}

// isUnseenBy reports whether a statement reads nothing that this write may change, and nothing volatile that it reads too.
func (w *writing) isUnseenBy(shape string) bool {
	rest, err := read(w.Request, shape)
	if err != nil {
		return false
	}
	changed := []*catalog.Table{w.target.table}
	for i := 0; i < len(changed) && (!w.isInsert() || w.stmt.Conflict != nil); i++ {
		w.eachReferrer(changed[i], func(child *catalog.Table, _ catalog.ForeignKey) { changed = union(changed, []*catalog.Table{child}) })
	}
	u := rest.usesOf(rest.root)
	isRead := func(c *ast.CTE) bool { return isWriteCTE(c) || slices.Contains(u.ctes, rest.ctes[c]) }
	for _, own := range w.usesOf(w.query).ctes {
		if w.usesOf(own.Query).volatile() && slices.ContainsFunc(rest.root.With, func(c *ast.CTE) bool { return c.Name == own.Name && isRead(c) }) {
			return false
		}
	}
	isChanged := func(use tableUse) bool { return isAmong(use.table, changed) }
	return !u.hiddenTables && u.hiddenSplit == "" && !slices.ContainsFunc(rest.usedByCode, isChanged) && !slices.ContainsFunc(rest.relations, func(r *relation) bool {
		if stmt := r.block.query.Write; r.table == nil || isWritten(r) && stmt.Verb == "insert" && stmt.Conflict == nil {
			return false
		}
		unread := slices.ContainsFunc(rest.root.With, func(c *ast.CTE) bool { return c.Holds(r.source.Span) && !isRead(c) })
		return !unread && slices.ContainsFunc(changed, func(t *catalog.Table) bool {
			return t == r.table || t.Parent == r.table.Name || t.Name == r.table.Parent
		})
	})
}
