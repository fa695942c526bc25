package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// maxKeyedRows is how many rows one statement names by their keys.
const maxKeyedRows = 200

// byKeys plans a change that first fetches its rows' keys, and any new values that their shards could not work out alike.
func (w *writing) byKeys() *RowWrite {
	if w.addsSelectPolicies() {
		return nil
	}
	rows := w.keyedWrite(w.foreignParts)
	differs := func(a assignment) bool { return !slices.Equal(w.foreignParts(a.value), w.widestParts(a.value)) }
	if rows != nil && !w.out.SideEffects && !w.assignsInside && slices.ContainsFunc(w.assignments(), differs) {
		rows.Wider = w.keyedWrite(w.widestParts)
	}
	return rows
}

// A partFinder picks the parts of a new value that are fetched.
type partFinder func(value *ast.Expr) []*ast.Expr

func (w *writing) keyedWrite(partsOf partFinder) *RowWrite {
	r, stmt := w.target, w.stmt
	if len(w.targets) > 1 || r != w.targets[0] || len(w.uniqueKeys(r)) == 0 || stmt.Ignore || w.query.With != nil && w.readsCTE() {
		return nil
	}
	target := NewTarget(w.Schema, r.table)
	rows := &RowWrite{Target: &Target{Table: r.table, Placement: r.placement}, Existing: true, Returns: stmt.Returning != nil,
		separator: " OR ", maxRows: maxKeyedRows}
	var columns []fetched
	fetch := func(value fetched) string {
		if w.pinsClock(value) {
			return value.expr
		}
		columns = append(columns, value)
		return marker(fetchedMarker, len(columns)-1)
	}
	var match []string
	for _, name := range w.uniqueKeys(r)[0] {
		own := w.qualified(ref{relation: r, column: name})
		match = append(match, own+" = "+fetch(fetched{expr: own, use: storedIn(r.table.Column(name))}))
	}
	match = w.watch(rows, w.uniqueKeys(r)[0], match, fetch)
	if target.IsSplit() {
		key := target.Columns[0]
		rows.Target.Columns, rows.given = target.Columns[:1], []givenCell{{kind: fetchedCell, column: len(columns)}}
		columns = append(columns, fetched{expr: w.qualified(ref{relation: r, column: key.Name}), use: storedIn(key.Column), asKey: true})
	}
	keys := len(columns)
	head, tail := w.keyedHead(partsOf, fetch), ""
	for _, c := range w.block.conditions {
		// A row may have changed since it was fetched.
		if w.isRechecked(c) {
			tail += " AND (" + w.source(c.expr.Span) + ")"
		}
	}
	if head == "" || slices.ContainsFunc(stmt.Returning, func(item ast.Item) bool {
		return !w.isOwn(item.Expr) || item.Expr.Kind == ast.Star && len(w.block.relations) > 1 && !slices.Equal(item.Expr.Names, []string{r.name})
	}) {
		return nil
	}
	head, tail = head+" WHERE (", ")"+tail+clause("", w.source(stmt.ReturningClause))
	if rows.newValues = len(columns) - keys; w.query.OrderBy != nil {
		rows.maxRows = 1
	}
	w.setText(rows, head, []string{"(" + and(match...) + ")"}, tail)
	lock := ""
	// A lock would bring in the policies of an UPDATE.
	if len(w.relations) == 1 && !w.usesOf(w.query).home() && (stmt.Verb != "delete" || !r.table.RowSecurity) {
		lock = " FOR UPDATE"
	}
	rows.Source = w.newFetch(w.withText(w.query), w.rowsText(), w.orderText()+lock, columns)
	rows.Idle = NewTemplate(w.keyedHead(nil, nil)+" WHERE (FALSE"+tail, w.traits)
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
func (w *writing) keyedHead(partsOf partFinder, fetch func(fetched) string) string {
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
		if isDefault(a.value) && w.variesByDefault(column) && !w.pinsClock(defaultOf(column)) {
			changes.replace(a.value.Span, fetch(defaultOf(column)))
		}
		for _, part := range partsOf(a.value) {
			if w.traits.AssignsInOrder && w.readsAny(part, w.assignments()[:i]) {
				return "" // it would see their new values
			}
			value := fetched{expr: w.source(part.Span), use: w.useOf(part.Span)}
			if value.use.Role == Stored || isNumber(column) {
				value.digits = w.storedDigits(part, column)
			}
			text := fetch(value)
			if value.use.Role == AnyRole && isTest(part) {
				text = "(" + text + " = TRUE)" // MySQL's JSON functions tell a truth from a number
			}
			changes.replace(part.Span, text)
		}
	}
	set := w.stmt.Set
	for _, subscript := range subscripts(set) {
		for _, part := range w.foreignParts(subscript) {
			if fetch == nil {
				changes.replace(subscript.Span, "1")
				break
			}
			changes.replace(part.Span, fetch(fetched{expr: w.source(part.Span)}))
		}
	}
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

// standsAlone reports whether e is of a kind that a select list takes, as a row or an INTERVAL is not.
func standsAlone(e *ast.Expr) bool {
	return isTest(e) || slices.Contains([]ast.ExprKind{ast.Negate, ast.Cast, ast.Case, ast.Call, ast.Operator}, e.Kind)
}

// widestParts widens each of foreignParts to as much of the value as does not read the target's row.
func (w *writing) widestParts(value *ast.Expr) (parts []*ast.Expr) {
	least := w.foreignParts(value)
	value.Walk(func(e *ast.Expr) bool {
		isPart := slices.Contains(least, e) || standsAlone(e) && !slices.Contains(w.exprUses(e).free, w.target) &&
			slices.ContainsFunc(least, func(part *ast.Expr) bool { return e.Holds(part.Span) })
		if isPart {
			parts = append(parts, e)
		}
		return !isPart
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
