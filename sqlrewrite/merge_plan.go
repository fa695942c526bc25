package sqlrewrite

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// mergeOf plans q as a merge, or returns nil.
func (p *planner) mergeOf(q *ast.Query, exported bool) *Merge {
	u, paging := p.usesOf(q), p.pagings[q]
	if len(u.free) > 0 || q.Write != nil || q.Into != nil || p.Options.Stored && paging == nil {
		return nil
	} else if !u.split && !u.paged {
		return p.wholeOnOneShard(q)
	}
	m := &Merge{Place: p.placeOf(u, p.needOfTables(u.tables)), Paging: paging, writer: p.writer()}
	l := p.localBody(q)
	if l != nil {
		m.Place = Place{Split: true, Need: l.need}
	} else if paging == nil || slices.ContainsFunc(p.blocks[q].relations, func(r *relation) bool { return p.relationUses(r).paged }) {
		return nil
	} else {
		l, m.OneShardOnly = &locality{}, sqlerr.Refuse("cannot page through this query across shards",
			"its joins, groups or windows combine rows of several shards", "join and group by the shard key, or filter by one")
	}
	if q.WithTies || !p.takeBounds(m, q) {
		return nil
	}
	c := p.sending(l)
	m.afresh = m.afresh || len(l.sentTables)+len(l.sentQueries) > 0 && p.losesOuterColumns(true)
	if q.Select != nil && !p.takeSelect(m, c, p.blocks[q], exported) || q.Select == nil && !p.takeCombined(m, c, q) {
		return nil
	}
	return m
}

// wholeOnOneShard plans a query that reads no sharded table, to be read as an input.
func (p *planner) wholeOnOneShard(q *ast.Query) *Merge {
	m := &Merge{Place: p.placeOf(p.usesOf(q), nil), writer: p.writer()}
	if !p.wrap(m, &context{}, q, q.Span) {
		return nil
	}
	return m
}

// wrap makes m a SELECT of all the columns of the query in span.
func (p *planner) wrap(m *Merge, c *context, q *ast.Query, span ast.Span) bool {
	outputs, counted := p.outputsOf(q)
	if !counted || len(outputs) == 0 {
		return false
	}
	for i := range outputs {
		m.columns = append(m.columns, numbered(columnPrefix, i))
	}
	m.head, m.from, m.counted = "SELECT", "riffle_all", true
	text := p.render(span, c.edits)
	sortsByName := slices.ContainsFunc(unwrapped(q).OrderBy, func(o ast.Ordering) bool { return span.Holds(o.Span) && o.Expr.Bare().Kind != ast.Literal })
	if p.quirks.RenamesBeforeSorting && unwrapped(q).Select == nil && sortsByName {
		text = "SELECT * FROM (" + text + ") AS riffle_sorted"
	}
	m.with = p.with(c, p.usesOf(q), span, m.from+" ("+strings.Join(m.columns, ", ")+") AS ("+text+")")
	return true
}

func (p *planner) takeBounds(m *Merge, q *ast.Query) bool {
	if u := p.exprUses(q.Limit, q.Offset); !u.everywhere() || len(u.ctes) > 0 {
		return false
	}
	m.Limit, m.Offset = p.bound(q.Limit), p.bound(q.Offset)
	return true
}

var oneRow = &Bound{Operand: Operand{ref: sqltext.Ref{Kind: sqltext.Int32}, text: "1"}, Constant: true}

func (p *planner) bound(e *ast.Expr) *Bound {
	if e == nil {
		return nil
	} else if e.Empty() {
		return oneRow
	}
	value := p.source(e.Span)
	if !p.traits.BigintLimits {
		value = "LEAST(" + value + ", " + strconv.FormatInt(math.MaxInt64, 10) + ")"
	}
	b := &Bound{SQL: NewTemplate("SELECT "+p.Dialect.Cast(value, AsBigint)+" LIMIT 1", p.traits)}
	b.Operand, b.Constant = p.operand(e)
	return b
}

// takeCombined takes a set operation, whose ORDER BY can only name its columns.
func (p *planner) takeCombined(m *Merge, c *context, q *ast.Query) bool {
	outputs, _ := p.outputsOf(q)
	for _, o := range q.OrderBy {
		e := o.Expr.Bare()
		at := slices.IndexFunc(outputs, func(out output) bool {
			return e.Kind == ast.Column && len(e.Names) == 1 && e.Names[0] == out.name || e.Kind == ast.Literal && p.source(e.Span) == strconv.Itoa(out.position+1)
		})
		if at < 0 || o.Custom {
			return false
		}
		key := p.sortKey(o, numbered(columnPrefix, at), at)
		key.nullable = true
		m.Keys = append(m.Keys, key)
	}
	return q.Lock.Empty() && firstSelect(q).CountsRows.Empty() && p.wrap(m, c, q, q.Body)
}

// sortKey is the key for an entry of ORDER BY. column is its place among the body's columns, or -1.
func (p *planner) sortKey(o ast.Ordering, expr string, column int) SortKey {
	return SortKey{Descending: o.Descending, NullsFirst: p.nullsFirst(o), expr: expr, column: column}
}

func (p *planner) nullsFirst(o ast.Ordering) bool {
	return o.NullsFirst || !o.NullsLast && o.Descending != p.traits.NullsSortLow
}

func (p *planner) takeSelect(m *Merge, c *context, b *block, exported bool) bool {
	q, sel := b.query, b.sel
	order := q.OrderBy
	if order == nil && p.traits.LooseGrouping && len(b.windows) == 0 {
		for _, e := range sel.GroupBy { // such engines may sort their groups unasked
			order = append(order, ast.Ordering{Expr: e})
		}
	}
	if (order != nil || exported) && (!b.counted || b.tangled && p.hasUnboundEntry(b)) {
		return false
	}
	filters := p.havingFilters(b)
	if b.twins && (exported || b.shaped()) || !filters && p.havingNeedsAlias(b) {
		return false
	}
	if !sel.CountsRows.Empty() {
		c.edits.replace(sel.CountsRows, "")
	}
	p.spellOutOutputs(c, b)
	m.body = body{with: p.with(c, p.usesOf(q), q.Body, ""), head: p.render(sel.Head, c.edits), counted: b.counted, multiplies: b.setReturning,
		list: p.render(ast.Span{Start: sel.Start, End: sel.ItemList.End}, c.edits), from: p.render(sel.FromList, c.edits),
		shaped: b.shaped() || exported && p.exprUses(ownExprs(q)...).volatile()}
	for i := range b.outputs {
		m.columns = append(m.columns, p.outputText(c, &b.outputs[i]))
	}
	var conjuncts, joins []string
	for _, condition := range b.conditions {
		if condition.inWhere && pagingCondition(condition.expr) != condition.expr.Bare() {
			conjuncts = append(conjuncts, p.render(condition.expr.Span, c.edits))
			if len(p.exprUses(condition.expr).free) > 1 {
				joins = append(joins, conjuncts[len(conjuncts)-1])
			}
		}
	}
	if filters {
		conjuncts = append(conjuncts, p.render(sel.Having.Span, c.edits))
	} else if !sel.Tail.Empty() {
		m.tail = " " + p.render(sel.Tail, c.edits)
	}
	m.where, m.joins = and(conjuncts...), and(joins...)
	if !q.Lock.Empty() {
		m.lock = " " + p.source(q.Lock)
	}
	if !p.takeKeys(m, c, b, order) {
		return false
	}
	p.chooseAccess(m, b, order)
	return true
}

// hasUnboundEntry reports whether an entry of ORDER BY or GROUP BY may name an output other than it seems to.
func (p *planner) hasUnboundEntry(b *block) bool {
	return slices.ContainsFunc(slices.Concat(orderExprs(b.query), b.sel.GroupBy), func(e *ast.Expr) bool {
		e = e.Bare()
		named := 0
		for _, o := range b.outputs {
			if e.Kind == ast.Column && len(e.Names) == 1 && o.name == e.Names[0] {
				named++
			}
		}
		return named > 1 || e.Kind == ast.Literal && p.refs[e].output == nil
	})
}

// spellOutOutputs replaces each use of an output's name, so that the clauses hold however the outputs are named.
func (p *planner) spellOutOutputs(c *context, b *block) {
	for _, root := range slices.Concat(b.sel.GroupBy, b.sel.DistinctOn, orderExprs(b.query), []*ast.Expr{b.sel.Having}) {
		root.Walk(func(e *ast.Expr) bool {
			if o := p.refs[e].output; o != nil && e.Kind == ast.Column && e == root.Bare() && root != b.sel.Having {
				c.edits.replace(root.Span, strconv.Itoa(o.position+1))
			} else if o != nil && e.Kind == ast.Column {
				c.edits.replace(e.Span, "("+p.outputText(c, o)+")")
			}
			return true
		})
	}
}

func (p *planner) outputText(c *context, o *output) string {
	if o.expr == nil {
		return p.qualified(o.ref)
	}
	return p.render(o.expr.Span, c.edits)
}

func (p *planner) takeKeys(m *Merge, c *context, b *block, order []ast.Ordering) bool {
	for _, o := range order {
		e := o.Expr.Bare()
		if o.Custom || e.Kind == ast.Marker || e.Kind == ast.Literal && p.refs[e].output == nil && p.traits.ConstantKeysFail {
			return false
		} else if p.isConstant(e) {
			continue
		}
		key := SortKey{Descending: o.Descending, NullsFirst: p.nullsFirst(o), nullable: p.isNullable(p.columnOf(e)), volatile: p.exprUses(e).volatile()}
		if key.column = slices.IndexFunc(b.outputs, func(out output) bool { return p.outputIdentity(&out) == p.identity(e) }); key.column >= 0 {
			key.expr = m.columns[key.column]
		} else {
			key.expr = p.render(e.Span, c.edits)
		}
		// A copy of a volatile column would hold other values than those that were sorted.
		if key.volatile && (key.column >= 0 || m.shaped || m.Paging != nil) || b.sel.Distinct && key.column < 0 {
			return false
		}
		m.keysAfterWhere = m.keysAfterWhere || len(b.windows) > 0 || p.hasAggregate(b, e)
		m.Keys = append(m.Keys, key)
	}
	return len(m.Keys) <= maxKeys && (m.Paging == nil || len(m.Keys) > 0)
}

// maxKeys is how many keys a Seek can tell the NULLs of.
const maxKeys = 64

func (p *planner) hasAggregate(b *block, e *ast.Expr) (found bool) {
	e.Walk(func(part *ast.Expr) bool {
		o := p.refs[part].output
		found = found || slices.Contains(b.aggregates, part) || o != nil && o.expr != nil && p.hasAggregate(b, o.expr)
		return !found
	})
	return found
}
