package sqlrewrite

import (
	"cmp"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// An inserting is the planning of an INSERT's rows.
type inserting struct {
	*writing
	rows *RowWrite
	// names are the columns that the statement gives values for; added, those that Riffle does.
	names, added []string
}

func (w *writing) planInsert() {
	stmt := w.stmt
	if stmt.Rows == nil {
		var names []string
		row := &ast.Expr{}
		for _, a := range stmt.Set {
			names, row.Args = append(names, lastName(a.Columns[0])), append(row.Args, a.Value)
		}
		w.insertValues(names, []*ast.Expr{row})
		return
	}
	q := unwrapped(stmt.Rows)
	if q.Values != nil && q.With == nil && q.OrderBy == nil && !isLimited(q) {
		if names, fit := w.columnsFor(len(q.Values[0].Args)); fit {
			w.insertValues(names, q.Values)
		}
	} else if outputs, counted := w.outputsOf(q); counted {
		w.insertQuery(q, len(outputs))
	} else {
		w.insertUncounted(q)
	}
}

// columnsFor names the columns that rows of this width fill. For a temporary table the names may be empty.
func (w *writing) columnsFor(width int) (names []string, fit bool) {
	if names = w.stmt.Columns; names == nil && w.target.table == nil {
		return make([]string, width), true
	} else if names == nil {
		for _, column := range w.target.table.Columns {
			if !column.Hidden {
				names = append(names, column.Name)
			}
		}
		if width == 0 || w.traits.ShortRows {
			names = names[:min(width, len(names))]
		}
	}
	if len(names) != width {
		w.doomWidth()
	}
	return names, len(names) == width
}

func (w *writing) doomWidth() {
	w.doom("the rows do not have a value for each column", "name the columns, and give each row as many values")
}

func (w *writing) newInserting(names []string) *inserting {
	stmt, conflict := w.stmt, w.stmt.Conflict
	ignores := stmt.Ignore || conflict != nil && conflict.Set == nil
	in := &inserting{writing: w, names: names, rows: &RowWrite{
		Target: NewTarget(w.Schema, w.target.table), Counted: w.traits.ClientsCountIDs,
		Conflicts: ignores || conflict != nil || stmt.Verb == "replace", Ignores: ignores, Returns: stmt.Returning != nil,
		Skips: ignores || conflict != nil && conflict.Where != nil || w.out.SideEffects,
		with:  w.withText(w.query), everyRow: w.everyRow(), separator: ", "}}
	if u := w.relationUses(w.target); u.hiddenSplit != "" {
		in.rows.OneShardOnly, in.rows.Beside.First = refuseHiddenCode(u.hiddenSplit), u.unlisted
	} else if w.plan.Effects&(catalog.SetsSettings|catalog.Pins) != 0 {
		in.rows.OneShardOnly = w.oneShardOnly()
	} else {
		in.rows.OneShardOnly = in.spreadsInsertID()
	}
	in.rows.ownRecalls = w.lateRecalls(names)
	if w.target.table != nil && w.traits.ForeignKeysWait {
		in.rows.ForwardKeys = in.rows.Target.OwnKeys()
	}
	for _, column := range in.rows.Target.Columns {
		if !slices.Contains(names, column.Name) && (column.Auto || column.Default != "") {
			in.added = append(in.added, column.Name)
		}
	}
	for i := 0; isReference(w.target) && i < len(w.target.table.Columns); i++ {
		if column := &w.target.table.Columns[i]; in.variesByDefault(column) && !slices.Contains(names, column.Name) {
			in.added = append(in.added, column.Name)
		}
	}
	return in
}

// oneShardOnly adds what only an INSERT has to the reasons of any write.
func (in *inserting) oneShardOnly() error {
	return cmp.Or(in.writing.oneShardOnly(), in.spreadsInsertID())
}

// spreadsInsertID is the refusal for rows of several shards, if each shard would set LAST_INSERT_ID by its own.
func (in *inserting) spreadsInsertID() error {
	if !in.plan.AssignsInsertID || !in.rows.Target.IsSplit() {
		return nil
	}
	return sqlerr.Refuse("cannot call LAST_INSERT_ID with an argument in an INSERT whose rows lie on several shards",
		"each shard would keep the value of its own last row", "send a statement for each shard key, or leave the call out")
}

func (in *inserting) column(name string) *catalog.Column {
	if in.target.table == nil {
		return nil
	}
	return in.target.table.Column(name)
}

func (w *writing) insertValues(names []string, values []*ast.Expr) {
	in := w.newInserting(names)
	texts, all := make([]string, len(values)), slices.Concat(names, in.added)
	for i, row := range values {
		if len(row.Args) != len(names) {
			w.doomWidth()
			return
		}
		texts[i] = in.rowText(all, func(at int) *ast.Expr {
			if at < len(names) {
				return row.Args[at]
			}
			return nil
		})
	}
	in.rows.Count, in.rows.binds = len(values), in.bindsAll(values)
	in.finish(texts)
}

// rowText writes a row whose values are given by place; nil is DEFAULT. It adds the row's given cells.
func (in *inserting) rowText(names []string, value func(at int) *ast.Expr) string {
	target, start := in.rows.Target, len(in.rows.given)
	for range target.Columns {
		in.rows.given = append(in.rows.given, givenCell{kind: nullCell})
	}
	cells := make([]string, len(names))
	for at, name := range names {
		if i := target.find(name); i >= 0 {
			in.rows.given[start+i], cells[at] = in.givenCell(target.Columns[i], value(at)), marker(cellMarker, i)
		} else {
			cells[at] = in.cellText(name, at, value(at))
		}
	}
	return "(" + strings.Join(cells, ", ") + ")"
}

func (in *inserting) givenCell(column TargetColumn, e *ast.Expr) givenCell {
	switch {
	case isDefault(e) && column.Auto:
		return givenCell{kind: wantedCell}
	case isDefault(e) && column.Default != "":
		return givenCell{kind: computedCell, text: column.Default}
	case isDefault(e):
		return givenCell{kind: nullCell, text: "DEFAULT"}
	}
	in.checkExplicit(column)
	in.checkKeyDigits(e, column.Column)
	cell := givenCell{kind: computedCell, text: in.source(e.Span)}
	if operand, constant := in.operand(e); operand.ref.Kind == sqltext.Exotic && column.Class == catalog.Integer {
		cell.text += " + 0" // or its bytes would be read as digits
	} else if constant && operand.fits(column.Column) {
		cell.kind, cell.operand = constantCell, operand
	} else {
		in.checkStandsAlone(e, column.Name)
		in.rows.Converts = true
	}
	return cell
}

func (in *inserting) checkExplicit(column TargetColumn) {
	if column.Always && in.stmt.Overriding.Empty() {
		in.doom(column.Name+" is GENERATED ALWAYS", "leave it out, or say OVERRIDING SYSTEM VALUE")
	}
}

func (in *inserting) checkStandsAlone(e *ast.Expr, name string) {
	if slices.Contains(in.exprUses(e).free, in.target) {
		in.refuse("cannot work out "+name+" before its row is written", "its value reads another column of the new row", "write the value out")
	}
}

// checkRowReads looks at a value that reads its own row, where Riffle may have put another value than the server would have by then.
func (in *inserting) checkRowReads(e *ast.Expr, name string) {
	for _, mention := range sqltext.Mentions(in.source(e.Span)) {
		column := in.column(mention)
		if column == nil || in.target.placement == nil {
			continue
		}
		refusal := sqlerr.Refuse("cannot work out "+name+" from the new row's "+column.Name, "Riffle supplies that value itself", "write the value out")
		if added := slices.Contains(in.added, column.Name); column.Auto && !added {
			in.rows.GivenIDsOnly = refusal
		} else if added && column.Unsteady {
			in.reject(refusal)
		}
	}
}

// cellText writes a value that plays no part in placing its row. What the row's shard might get wrong is frozen.
func (in *inserting) cellText(name string, at int, e *ast.Expr) string {
	if isDefault(e) {
		if column := in.column(name); in.variesByDefault(column) {
			return in.freezeDefault(column, in.isVolatile(column.Default))
		}
		return "DEFAULT"
	} else if e.Kind == ast.Marker {
		return in.source(e.Span)
	}
	u, variance := in.exprUses(e), in.varianceOf(e)
	if slices.Contains(u.free, in.target) {
		in.checkRowReads(e, name)
	}
	if u.split || u.hiddenSplit != "" || u.home() && !in.staysHome() || isReference(in.target) && (u.once || u.reference || u.hiddenReference || variance != 0) {
		in.checkStandsAlone(e, name)
		column := in.column(name)
		return in.freezeValue(fetched{expr: in.source(e.Span), use: in.storedInto(in.target, name, at), digits: in.storedDigits(e, column)}, variance&catalog.Volatile != 0)
	}
	return in.source(e.Span)
}

// bindsAll reports whether each literal is a whole value of a row, where a parameter means the same.
func (in *inserting) bindsAll(values []*ast.Expr) bool {
	if !in.traits.PreparesAlike || len(values) > maxBoundRows || in.target.table == nil {
		return false
	}
	left := 0
	for _, ref := range sqltext.Pieces(in.source(in.whole())) {
		if ref.IsLiteral() {
			left++
		}
	}
	for _, row := range values {
		for at, e := range row.Args {
			// An interval is read by the fields that its column declares, which a parameter does not see.
			if column := in.column(in.names[at]); e.Kind == ast.Marker && e.Ref.IsLiteral() && e.Ref.Kind != sqltext.Exotic &&
				column != nil && !strings.HasPrefix(column.Type, "interval ") {
				left--
			}
		}
	}
	return left == 0
}

// finish puts the rows between the statement's own beginning and end.
func (in *inserting) finish(texts []string) {
	stmt := in.stmt
	head := in.source(ast.Span{End: stmt.From[0].End})
	switch added := joinEach(in.added, ", ", in.mode.QuoteName); {
	case stmt.Columns != nil:
		head += " " + in.source(ast.Span{Start: stmt.ColumnList.Start, End: stmt.ColumnList.End - 1})
		if added != "" {
			head += ", " + added
		}
		head += ")"
	case added != "" || stmt.Set != nil:
		head += " (" + joinEach(slices.Concat(in.names, in.added), ", ", in.mode.QuoteName) + ")"
	case len(in.names) == 0 && in.traits.ShortRows:
		texts = []string{"(DEFAULT)"}
	}
	overriding := in.source(stmt.Overriding)
	if strings.Contains(strings.ToLower(overriding), "user") && in.target.placement != nil {
		in.refuse("cannot run OVERRIDING USER VALUE", "Riffle generates this table's ids", "leave the identity columns out")
	} else if slices.ContainsFunc(in.rows.Target.Columns, func(c TargetColumn) bool { return c.Always }) {
		overriding = "OVERRIDING SYSTEM VALUE"
	}
	if slices.ContainsFunc(in.rows.Target.Columns, func(c TargetColumn) bool { return c.Auto && c.Class != catalog.Integer }) {
		in.refuse("cannot generate values for "+in.target.name, "its generated column is not an integer", "make it a bigint")
	}
	head, tail := head+strings.TrimRight(" "+overriding, " "), in.tail(nil)
	if guard := in.secondMeeting(); guard != nil {
		in.rows.laterTail = NewTemplate(in.tail(guard), in.traits).pieces
	}
	if in.setText(in.rows, head+valuesWord, texts, tail); in.rows.Source != nil {
		nulls := joinEach(slices.Concat(in.names, in.added), ", ", func(string) string { return "NULL" })
		in.rows.Converts = true
		in.rows.Idle = NewTemplate(head+" SELECT "+nulls+" LIMIT 0"+tail, in.traits)
	}
	in.out.Rows = in.rows
}

// tail is all that follows the rows, with these changes.
func (in *inserting) tail(changes edits) string {
	stmt, end := in.stmt, in.stmt.DefaultValues.End
	if stmt.Rows != nil {
		end = stmt.Rows.End
	} else if stmt.Set != nil {
		end = stmt.Set[len(stmt.Set)-1].End
	}
	in.checkTail()
	if stmt.Conflict != nil && isReference(in.target) && !in.freezeClocks(stmt.Conflict.Span, &changes) {
		in.refuse("cannot upsert into the reference table "+in.target.name+" with a volatile value",
			"each shard's copy would get another", "put the value in the new row, and assign it from there")
	}
	if stmt.RowAlias != "" && stmt.Conflict != nil {
		// The alias may name the row's columns, and must then name those that were added.
		if at := strings.LastIndexByte(in.source(ast.Span{Start: end, End: stmt.Conflict.Start}), ')'); at >= 0 {
			for i := range in.added {
				changes.insert(end+at, ", "+numbered(columnPrefix, i))
			}
		}
	}
	return strings.TrimRight(" "+strings.TrimLeft(in.render(ast.Span{Start: end, End: in.end}, changes), " "), " ")
}

// checkTail refuses an upsert or a RETURNING that reads what a row's own shard does not have.
func (in *inserting) checkTail() {
	var exprs []*ast.Expr
	for _, e := range ownExprs(in.query) {
		if in.stmt.ReturningClause.Holds(e.Span) || in.stmt.Conflict != nil && in.stmt.Conflict.Holds(e.Span) {
			exprs = append(exprs, e)
		}
	}
	u, l := in.exprUses(exprs...), &locality{together: []*relation{in.target}}
	local := !u.split && (in.staysHome() || u.everywhere())
	if in.target.isSplitTable() {
		local = in.confine(l, exprs...) && !l.sends()
	}
	if !local || u.hiddenSplit != "" {
		in.refuse("cannot read other shards' rows in an INSERT's upsert or RETURNING",
			"each row is written on its own shard", "read them first, and pass the result as a value")
	}
}
