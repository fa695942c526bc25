package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// gatherRelations gives each relation of b that must be gathered an input of its own.
func (p *planner) gatherRelations(c *context, b *block) {
	// Those likely to be small go first, so that their keys can filter the others.
	order := slices.Clone(b.relations)
	slices.SortStableFunc(order, func(x, y *relation) int { return cmp.Compare(p.likelySize(x), p.likelySize(y)) })
	var done []*relation
	for _, r := range order {
		switch {
		case !p.mustGather(c, p.relationUses(r)):
		case r.source.Kind == ast.Function:
			p.finishExprs(c, r.source.Call)
		case r.query == nil || p.gathersByName(r):
			p.gatherRelation(c, r, done)
		default:
			p.finishQuery(c, r.query)
		}
		done = append(done, r)
	}
	for _, condition := range b.conditions {
		if condition.expr != nil && !c.edits.covers(condition.expr.Span) {
			p.finishExprs(c, condition.expr)
		}
	}
	if b.sel != nil {
		c.edits = append(p.loosenPinned(b, p.gathered), c.edits...)
		p.groupByDependents(c, b, p.qualified)
		p.restateStars(c, b)
	}
}

func (p *planner) gathersByName(r *relation) bool {
	return !p.Options.Stored && p.isLocal(r) && !r.opaque && r.name != "" && len(union(nil, r.columns)) == len(r.columns) &&
		!p.lendsOutside(r, p.roundings(r))
}

func (p *planner) likelySize(r *relation) int {
	switch {
	case len(p.relationUses(r).free) > 0:
		return 4
	case r.query != nil && !p.isLocal(r), p.leadsPage(r):
		return 0
	case p.needOf(r) != nil:
		return 1
	case slices.ContainsFunc(r.block.conditions, func(c condition) bool { return p.filtersAlone(c, r) }):
		return 2
	}
	return 3
}

// filtersAlone reports whether a condition reads r alone, and r's rows that fail it can be dropped beforehand.
func (p *planner) filtersAlone(c condition, r *relation) bool {
	if c.expr == nil || !slices.Contains(c.restricts, r) || r.hidden {
		return false
	}
	u := p.exprUses(c.expr)
	return slices.Equal(u.free, []*relation{r}) && !u.volatile() && (isSettled(c, r) || p.isStrict(c.expr))
}

// isSettled reports whether a condition on r alone holds in every row once r's rows are filtered by it.
func isSettled(c condition, r *relation) bool {
	return !r.nullable || !c.inWhere && len(c.restricts) == 1
}

// isStrict reports whether e fails when its column is NULL.
func (p *planner) isStrict(e *ast.Expr) bool {
	e = e.Bare()
	compares := e.Kind == ast.Compare && e.Op != "<=>" || (e.Kind == ast.Between || e.Kind == ast.In) && !e.Negated ||
		e.Kind == ast.Is && e.Op == "not null" || e.Kind == ast.Operator && e.Op == "like"
	return compares && p.columnOf(e.Args[0]).column != ""
}

// gatherRelation replaces a table, or a local subquery, by the rows and columns of it that the statement can use.
func (p *planner) gatherRelation(c *context, r *relation, done []*relation) {
	if r.opaque {
		p.fail(sqlerr.Refuse("cannot combine "+r.name+" with rows of several shards here",
			"its columns are not in the catalog, so it cannot be gathered", "select the columns that you need from it in a subquery"))
		return
	}
	l, conditions := p.ownFilters(r)
	in := p.tableInputs[r]
	if in == nil {
		in = p.relationInput(r, l, conditions, done)
		p.tableInputs[r] = in
	}
	c.edits.replace(r.source.Span, in.marker()+p.as(r.name))
	for _, condition := range conditions {
		if isSettled(condition, r) {
			c.edits.replace(condition.expr.Span, "TRUE")
		}
	}
	p.restateColumns(c, r)
	p.readRoundings(c, r)
}

// ownFilters finds the conditions that can be tested where r lies.
func (p *planner) ownFilters(r *relation) (*locality, []condition) {
	l := &locality{together: []*relation{r}}
	own := p.localRelation(r)
	if own != nil {
		l.need = own.need
		l.include(own)
	}
	var conditions []condition
	for _, c := range r.block.conditions {
		trial := &locality{together: l.together}
		if p.filtersAlone(c, r) && (own != nil && p.confine(trial, c.expr) || p.exprUses(c.expr).everywhere()) {
			l.include(trial)
			conditions = append(conditions, c)
		}
	}
	return l, conditions
}

func (p *planner) relationInput(r *relation, l *locality, conditions []condition, done []*relation) *Input {
	inner, u := p.sending(l), p.relationUses(r)
	m := &Merge{Place: p.placeOf(u, l.need), writer: p.writer(), body: body{head: "SELECT", counted: true, from: p.render(r.source.Span, inner.edits)}}
	if u.split {
		m.Place = Place{Split: true, Need: l.need}
	}
	var names, conjuncts []string
	var searched, compared []int
	var settled []*ast.Expr
	for _, c := range conditions {
		if isSettled(c, r) {
			settled = append(settled, c.expr)
		}
	}
	for _, name := range r.columns {
		if column := (ref{relation: r, column: name}); r.usedAll || r.used[name] {
			if p.isJoinColumn(column) {
				searched = append(searched, len(names))
			}
			if p.isOnlyCompared(column) {
				compared = append(compared, len(names))
			}
			names, m.columns = append(names, name), append(m.columns, p.carried(column, settled))
		}
	}
	for i, call := range p.roundings(r) {
		names, m.columns = append(names, numbered(roundedPrefix, i)), append(m.columns, p.source(call.Span))
	}
	if names == nil {
		names, m.columns, compared = []string{"riffle_one"}, []string{"1"}, []int{0}
	}
	for _, c := range conditions {
		conjuncts = append(conjuncts, p.render(c.expr.Span, inner.edits))
		u.add(p.exprUses(c.expr))
	}
	conjuncts = append(conjuncts, p.readersFilters(r)...)
	m.with = p.with(inner, u, r.source.Span, "")
	in := p.newInput(m, names)
	in.Compared, in.ownNames = compared, p.traits.DerivedColumnsWiden && r.query == nil
	in.unmerged = p.losesRowsIfMerged(r.query)
	if in.Searched, in.filters = searched, p.joinFilters(r, done); in.filters != nil {
		conjuncts = append(conjuncts, marker(filterMarker, in.Index))
	}
	if m.where = and(conjuncts...); p.leadsPage(r) && countWhere(conditions) == countWhere(r.block.conditions) {
		p.limitEachShard(m, r)
	}
	return in
}

func countWhere(conditions []condition) int {
	return len(only(conditions, func(c condition) bool { return c.inWhere }))
}

func (p *planner) isJoinColumn(column ref) bool {
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			if c.equal != nil && slices.Contains(c.equal[:], column) {
				return true
			}
		}
	}
	return false
}
