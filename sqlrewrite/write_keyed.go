package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// maxKeyedRows is how many rows one statement names by their keys.
const maxKeyedRows = 200

// byKeys plans a change that first fetches its rows' keys, and any new values that their shards could not work out alike.
func (w *writing) byKeys() *RowWrite {
	r, stmt := w.target, w.stmt
	if len(w.targets) > 1 || r != w.targets[0] || len(w.uniqueKeys(r)) == 0 || stmt.Ignore || w.query.With != nil && w.readsCTE() {
		return nil
	}
	target := NewTarget(w.Schema, r.table)
	rows := &RowWrite{Target: &Target{Table: r.table, Placement: r.placement}, Existing: true, Returns: stmt.Returning != nil,
		separator: " OR ", maxRows: maxKeyedRows}
	var columns []fetched
	fetch := func(value fetched) string {
		columns = append(columns, value)
		return marker(fetchedMarker, len(columns)-1)
	}
	var match []string
	for _, name := range w.uniqueKeys(r)[0] {
		own := w.qualified(ref{relation: r, column: name})
		match = append(match, own+" = "+fetch(fetched{expr: own, target: r.table.Column(name)}))
	}
	if target.IsSplit() {
		key := target.Columns[0]
		rows.Target.Columns, rows.given = target.Columns[:1], []givenCell{{kind: fetchedCell, column: len(columns)}}
		columns = append(columns, fetched{expr: w.qualified(ref{relation: r, column: key.Name}), target: key.Column, asKey: true})
	}
	keys := len(columns)
	head, tail := w.keyedHead(fetch), ""
	for _, c := range w.block.conditions {
		// A row may have changed since it was fetched.
		if c.inWhere && target.IsSplit() && w.isOwn(c.expr) && w.varianceOf(c.expr) == 0 {
			tail += " AND (" + w.source(c.expr.Span) + ")"
		}
	}
	if head == "" || slices.ContainsFunc(stmt.Returning, func(item ast.Item) bool {
		return !w.isOwn(item.Expr) || item.Expr.Kind == ast.Star && len(w.block.relations) > 1 && !slices.Equal(item.Expr.Names, []string{r.name})
	}) {
		return nil
	}
	head, tail = head+" WHERE (", ")"+tail+clause("", w.source(stmt.ReturningClause))
	if len(columns) > keys || w.query.OrderBy != nil {
		rows.maxRows = 1
		w.setText(rows, "", []string{head + and(match...)}, tail)
	} else {
		w.setText(rows, head, []string{"(" + and(match...) + ")"}, tail)
	}
	lock := ""
	if len(w.relations) == 1 && !w.usesOf(w.query).home() {
		lock = " FOR UPDATE"
	}
	rows.Source = w.newFetch(w.withText(w.query), w.rowsText(), w.orderText()+lock, columns)
	rows.keyColumns = len(match)
	rows.Idle = NewTemplate(w.keyedHead(nil)+" WHERE (FALSE"+tail, w.traits)
	return rows
}

// readsCTE reports whether SET or RETURNING read an entry of WITH.
func (w *writing) readsCTE() bool { return len(w.exprUses(ownExprs(w.query)...).ctes) > 0 }

// isOwn reports whether a shard can evaluate e from the target's row and what every shard has.
func (w *writing) isOwn(e *ast.Expr) bool {
	u := w.exprUses(e)
	return u.everywhere() && len(u.ctes) == 0 && holdsAll([]*relation{w.target}, u.free)
}

// keyedHead is the statement up to its WHERE, for the target alone, or "" if it cannot be written so.
// Without fetch, it is for no rows.
func (w *writing) keyedHead(fetch func(fetched) string) string {
	table := w.source(w.target.source.Span)
	if w.stmt.Verb == "delete" && w.traits.JoinedWrites && w.target.source.Alias != "" {
		return "DELETE " + w.mode.QuoteName(w.target.name) + " FROM " + table
	} else if w.stmt.Verb == "delete" {
		return "DELETE FROM " + table
	}
	var changes edits
	for i, a := range w.assignments() {
		column := a.base.tableColumn()
		if _, guarded := w.guardedColumn(a); guarded || a.value == nil || column == nil {
			return ""
		} else if fetch == nil {
			changes.replace(a.value.Span, "NULL")
			continue
		}
		if isDefault(a.value) && w.variesByDefault(column) {
			changes.replace(a.value.Span, fetch(fetched{expr: column.Default, target: column}))
		}
		for _, part := range w.foreignParts(a.value) {
			if w.traits.AssignsInOrder && w.readsAny(part, w.assignments()[:i]) {
				return "" // it would see their new values
			} else if part != a.value.Bare() {
				column = nil
			}
			value := fetched{expr: w.source(part.Span), target: column}
			if column != nil || isNumber(a.base.tableColumn()) {
				value.digits = w.storedDigits(part, a.base.tableColumn())
			}
			changes.replace(part.Span, fetch(value))
		}
	}
	set := w.stmt.Set
	return "UPDATE " + table + " SET " + w.render(ast.Span{Start: set[0].Start, End: set[len(set)-1].End}, changes)
}

// foreignParts finds the least of a new value that must be fetched. The rest reads the row as it is when it is written.
func (w *writing) foreignParts(value *ast.Expr) (parts []*ast.Expr) {
	isLocal := func(e *ast.Expr) bool {
		u := w.exprUses(e)
		return w.isOwn(e) && (!isReference(w.target) || w.varianceOf(e) == 0 && !u.reference && !u.hiddenReference)
	}
	value.Walk(func(e *ast.Expr) bool {
		if isLocal(e) {
			return false
		}
		isCause := e.Query != nil || e.Kind == ast.Any || every(e.Args, isLocal) ||
			e.Kind == ast.Call && (w.function(e.Op).home() || isReference(w.target) && w.function(e.Op).hiddenReference || w.variance(e.Op) != 0)
		if isCause {
			parts = append(parts, e)
		}
		return !isCause
	})
	return parts
}

func (w *writing) readsAny(e *ast.Expr, earlier []assignment) bool {
	for name, column := range w.refs {
		if e.Holds(name.Span) && slices.ContainsFunc(earlier, func(a assignment) bool { return a.written == column }) {
			return true
		}
	}
	return false
}
