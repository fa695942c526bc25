package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// countApart turns the count(*) OVER () of a page into a subquery, so that the shards count the rows and send only the page.
func (p *planner) countApart() (changes edits) {
	for q, b := range p.blocks {
		if b.sel == nil || len(b.windows) == 0 || q.Limit == nil || q.End > p.end || !q.Lock.Empty() ||
			b.grouped() || b.distinct() || b.sel.Having != nil || b.setReturning {
			continue
		}
		u := p.usesOf(q)
		counts := only(p.calls, func(e *ast.Expr) bool { return isTotalCount(e) && slices.Contains(b.windows, e.Over) })
		if len(counts) < len(b.windows) || !u.split || u.paged || len(u.free) > 0 || !p.isRepeatable(q) || p.localFrom(b) == nil {
			continue
		}
		rows := b.sel.FromList
		if b.sel.Where != nil {
			rows.End = b.sel.Where.End
		}
		for _, e := range counts {
			changes.replace(e.Span, "(SELECT count(*) FROM "+p.source(rows)+")")
		}
	}
	return changes
}

func isTotalCount(e *ast.Expr) bool {
	return e.Op == "count" && e.Over != nil && e.Over.Base == "" && !e.Over.Framed && len(e.Over.Exprs()) == 0 &&
		len(e.Args) == 1 && e.Args[0].Kind == ast.Star && e.Args[0].Names == nil
}

// countSkipped turns the count of a subquery that has an OFFSET and no LIMIT into a subtraction.
func (p *planner) countSkipped() (changes edits) {
	for _, outer := range p.blocks {
		if !p.onlyCounts(outer) {
			continue
		}
		rest := outer.relations[0].query
		if rest.Offset == nil || rest.Limit != nil || !rest.Lock.Empty() || !p.usesOf(rest).split || p.usesOf(rest).paged {
			continue
		} else if _, constant := p.operand(rest.Offset); !constant {
			continue
		}
		skip := ast.Span{Start: rest.Body.End, End: rest.End}
		dropped := skip
		if rest.OrderBy != nil {
			if skip.Start = rest.OrderBy[len(rest.OrderBy)-1].End; !p.onlySorts(rest) {
				dropped = skip
			}
		}
		// The last term is 0. It leaves a negative OFFSET for the shard to reject.
		changes.replace(outer.aggregates[0].Span, "GREATEST(count(*) - COALESCE("+p.Dialect.Cast(p.source(rest.Offset.Span), AsBigint)+
			", 0), 0) + 0 * (SELECT count(*) FROM (SELECT 1"+p.source(skip)+") AS riffle_one)")
		changes.replace(dropped, "")
	}
	return changes
}

// onlySorts reports whether q's ORDER BY can neither fail nor change the number of its rows, as an aggregate or a set would.
func (p *planner) onlySorts(q *ast.Query) bool {
	return q.Select != nil && !p.blocks[q].shaped() && every(q.OrderBy, func(o ast.Ordering) bool { return p.columnOf(o.Expr).tableColumn() != nil })
}

// countByColumn turns count(t.*) into the count of a column that is never NULL, which the shards can count by themselves.
func (p *planner) countByColumn() (changes edits) {
	for _, e := range p.calls {
		if e.Op != "count" || e.Arity != 1 || e.Distinct || e.End > p.end || !p.traits.WholeRows || !p.isStandard(e.Op, e) {
			continue
		}
		row := e.Args[0]
		r := p.refs[row].relation
		if r == nil || p.refs[row].column != "" || !r.isSplitTable() || r.hidden || !slices.Equal(row.Names, []string{r.name}) {
			continue
		}
		if i := slices.IndexFunc(r.table.Columns, func(c catalog.Column) bool { return c.NotNull }); i >= 0 {
			changes.replace(row.Span, p.qualified(ref{relation: r, column: r.columns[i]}))
		}
	}
	return changes
}

// onlyCounts reports whether b is SELECT count(*) FROM (…), with no more to it.
func (p *planner) onlyCounts(b *block) bool {
	if b.sel == nil || len(b.relations) != 1 || len(b.outputs) != 1 || len(b.aggregates) != 1 || b.sel.Where != nil || !b.sel.Tail.Empty() {
		return false
	}
	from, call := b.relations[0].source, b.aggregates[0]
	return from.Kind == ast.Derived && from.Columns == nil && b.sel.End <= p.end && b.outputs[0].expr == call &&
		call.Op == "count" && !call.Distinct && call.Filter == nil && (len(call.Args) == 0 || call.Args[0].Kind == ast.Star) &&
		holdsAll(b.relations, p.exprUses(call).free) // or it would count the rows of an outer block
}
