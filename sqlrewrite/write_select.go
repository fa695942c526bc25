package sqlrewrite

import (
	"slices"
	"strings"
	"sync/atomic"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// Widths is the plan of an INSERT from a query whose columns only a shard can count.
type Widths struct {
	// Probe has those columns, and no rows.
	Probe *Template
	// Known is their number, once a shard has told it.
	Known atomic.Int32

	plans    map[int]*Write
	mismatch *Write
}

// Plan gives the plan for this many columns.
func (w *Widths) Plan(width int) *Write {
	if plan := w.plans[width]; plan != nil {
		return plan
	}
	return w.mismatch
}

func (w *writing) insertUncounted(q *ast.Query) {
	widths := &Widths{plans: map[int]*Write{},
		Probe: NewTemplate(w.withEntry("riffle_source AS ("+w.source(q.Span)+")")+"SELECT * FROM riffle_source LIMIT 0", w.traits)}
	least, most := len(w.stmt.Columns), len(w.stmt.Columns)
	if most == 0 && w.target.table == nil {
		w.refuse("cannot copy these rows from the shards", "their columns cannot be counted", "name the columns of the INSERT")
	} else if most == 0 {
		least, most = 1, len(w.target.table.Columns)
	}
	plan := func(fill func(*writing)) *Write {
		trial, out := *w, *w.out
		trial.out, trial.timeless = &out, map[string]int{}
		fill(&trial)
		trial.planFrozen()
		return &out
	}
	for width := least; width <= most; width++ {
		widths.plans[width] = plan(func(trial *writing) { trial.insertQuery(q, width) })
	}
	widths.mismatch = plan((*writing).doomWidth)
	w.out.Widths = widths
}

// withEntry is the statement's WITH, and one more entry.
func (w *writing) withEntry(entry string) string {
	if with := w.withText(w.query); with != "" {
		return with + ", " + entry + " "
	}
	return "WITH " + entry + " "
}

func (w *writing) insertQuery(q *ast.Query, width int) {
	names, fit := w.columnsFor(width)
	if !fit {
		return
	}
	in := w.newInserting(names)
	if in.pushDown(q) {
		return
	}
	outputs, counted := w.outputsOf(q)
	target, inner, cells := in.rows.Target, make([]string, width), make([]string, width)
	var columns []fetched
	further := ""
	in.rowText(in.added, func(int) *ast.Expr { return nil })
	for at, name := range slices.Concat(names, in.added) {
		column, i := in.column(name), target.find(name)
		text := marker(fetchedMarker, len(columns))
		switch {
		case at >= width && i >= 0:
			text = marker(cellMarker, i)
		case at >= width && !w.isVolatile(column.Default):
			text = in.cellText(name, at, nil)
		case at >= width:
			columns = append(columns, defaultOf(column))
		case i >= 0 && counted && q.Select != nil && w.quirks.InfersParams && isParam(outputs[at].expr): // which is typed by its column
			in.rows.given[i], text = in.givenCell(target.Columns[i], outputs[at].expr), marker(cellMarker, i)
		case i >= 0:
			if in.checkExplicit(target.Columns[i]); counted && q.Select != nil {
				in.checkKeyDigits(outputs[at].expr, column)
			}
			in.rows.given[i], text = givenCell{kind: fetchedCell, column: len(columns)}, marker(cellMarker, i)
			columns = append(columns, fetched{expr: numbered(columnPrefix, at), use: storedIn(column), asKey: true})
		case counted && q.Select != nil && outputs[at].expr != nil && isUntyped(outputs[at].expr.Bare()):
			text = w.source(outputs[at].expr.Span) // it takes its type from the column
		default:
			value := fetched{expr: numbered(columnPrefix, at), use: w.storedInto(w.target, name, at)}
			value.use.OfClock = counted && outputs[at].expr != nil && clockCall.MatchString(w.source(outputs[at].expr.Bare().Span))
			if digits := in.selectedDigits(q, at, column); digits != "" { // beside the value, by which the query may sort or group
				value.digits = numbered(columnPrefix, len(inner))
				inner = append(inner, value.digits)
				further += ", " + digits + " AS " + value.digits
			}
			columns = append(columns, value)
		}
		if at < width {
			inner[at], cells[at] = numbered(columnPrefix, at), text
		} else {
			cells = append(cells, text)
		}
	}
	if columns == nil {
		columns = []fetched{{expr: "1"}}
	}
	source := w.source(q.Span)
	if further != "" {
		end := q.Select.ItemList.End
		source = w.source(ast.Span{Start: q.Start, End: end}) + further + " " + w.source(ast.Span{Start: end, End: q.End})
	}
	if q.OrderBy != nil && !isLimited(q) && q.Lock.Empty() {
		source += w.everyRow()
	}
	with := w.withEntry("riffle_source (" + strings.Join(inner, ", ") + ") AS (" + source + ")")
	in.rows.Source = w.newFetch(with, " FROM riffle_source", w.everyRow(), columns)
	in.rows.Counted = in.rows.Counted || q.OrderBy != nil && in.rows.Returns
	in.checkConflictReadsNoSource()
	in.rows.UpsertsNull = in.mayUpsertNull()
	in.finish([]string{"(" + strings.Join(cells, ", ") + ")"})
}

func isParam(e *ast.Expr) bool {
	return e != nil && e.Bare().Kind == ast.Marker && e.Bare().Ref.Kind == sqltext.Param
}

// pushDown plans an INSERT whose rows each stay on the shard that selects them, if it is one.
func (in *inserting) pushDown(q *ast.Query) bool {
	target := in.rows.Target
	if !target.IsSplit() || q.Select == nil || q.OrderBy != nil || in.local(q) == nil || in.local(q).sends() || in.useOfAddresses().byShard {
		return false
	}
	for _, column := range target.Columns {
		key := in.outputKey(q, slices.Index(in.names, column.Name))
		if column.Auto || !key.sameSlots(keyColumn{placement: column.Rule, column: column.Column}) || key.nullable || !key.column.NotNull ||
			key.column.Max > column.Max || column.Length > 0 && (key.column.Length == 0 || key.column.Length > column.Length) ||
			strings.Contains(column.Type, "unsigned") && column.Rule == shardmap.Hash && key.column.Type != column.Type {
			return false
		}
	}
	place := Place{Split: true, Need: in.local(q).need}
	in.checkTail()
	in.out.Change = &Change{Whole: place, Place: place, Spread: in.changeTemplate(in.source(in.whole())), OneShardOnly: in.oneShardOnly()}
	return true
}

// selectSets turns VALUES with a set-returning call into SELECT, since it stands for many rows, each with a key and an id of its own.
func (p *planner) selectSets() (changes edits) {
	for q, b := range p.blocks {
		if q.Write == nil || q.Write.Rows == nil || b.relations[0].placement == nil {
			continue
		}
		rows, isSet := unwrapped(q.Write.Rows), false
		if len(rows.Values) != 1 || rows.With != nil || rows.OrderBy != nil || isLimited(rows) {
			continue
		}
		row := rows.Values[0]
		row.Walk(func(e *ast.Expr) bool {
			called := p.Schema.Catalog.Functions[e.Op]
			isSet = isSet || e.Kind == ast.Call && called != nil && called.Effects&catalog.SetReturning != 0
			return true
		})
		if isSet && slices.ContainsFunc(row.Args, isDefault) {
			p.fail(sqlerr.Refuse("cannot insert a set of rows with DEFAULT", "each would need a value of its own", "leave that column out"))
		} else if isSet {
			changes.replace(rows.Span, "SELECT "+joinEach(row.Args, ", ", func(e *ast.Expr) string { return p.source(e.Span) }))
		}
	}
	return changes
}
