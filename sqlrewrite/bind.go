package sqlrewrite

import (
	"slices"
	"strconv"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// bindQuery resolves the names in q.
func (p *planner) bindQuery(q *ast.Query, outer *scope) {
	s := &scope{parent: outer}
	for _, definition := range q.With {
		p.ctes[definition] = &cte{CTE: definition, owner: q, columns: definition.Columns, open: true, self: &relation{block: &block{}}}
		if q.Recursive {
			s.ctes = append(s.ctes, p.ctes[definition])
		}
	}
	for _, definition := range q.With {
		c := p.ctes[definition]
		p.bindQuery(c.Query, s)
		if c.open = false; !q.Recursive {
			s.ctes = append(s.ctes, c)
		}
	}
	switch {
	case q.Select != nil:
		p.bindSelect(q, s)
	case q.Write != nil:
		p.bindWrite(q, s)
	default:
		if q.Inner != nil {
			p.bracketed = append(p.bracketed, q)
		}
		for _, part := range parts(q) {
			p.sets[part] = q.Left != nil && !q.All || p.sets[q] && !isLimited(q) && (q.Inner != nil || q.SetOp == "union")
			p.bindQuery(part, s)
		}
		for _, e := range ownExprs(q) {
			p.bindExpr(e, s, columnsOnly)
		}
		p.unbindOwnOutputs(q)
	}
	p.bindExpr(q.Limit, s, columnsOnly)
	p.bindExpr(q.Offset, s, columnsOnly)
	p.assign(q.Into...)
	p.locks = p.locks || !q.Lock.Empty()
}

// unbindOwnOutputs frees the names by which a set operation is sorted from any outer columns that they hide.
func (p *planner) unbindOwnOutputs(q *ast.Query) {
	for _, key := range orderExprs(q) {
		outputs, _ := p.outputsOf(q)
		key.Walk(func(e *ast.Expr) bool {
			if e.Kind == ast.Column && len(e.Names) == 1 && slices.ContainsFunc(outputs, func(o output) bool { return o.name == e.Names[0] }) {
				delete(p.refs, e)
			}
			return true
		})
	}
}

// openBlock binds a FROM and its WHERE.
func (p *planner) openBlock(q *ast.Query, from []*ast.Source, where *ast.Expr, outer *scope) *scope {
	b := &block{query: q, sel: q.Select, counted: true}
	p.blocks[q] = b
	s := &scope{parent: outer, block: b}
	for _, source := range from {
		s.names = s.with(p.bindSource(source, s))
	}
	p.bindExpr(where, s, columnsOnly)
	p.addConditions(b, where, b.relations, true)
	return s
}

func (p *planner) addConditions(b *block, e *ast.Expr, restricts []*relation, inWhere bool) {
	for _, conjunct := range e.Conjuncts() {
		c := condition{expr: conjunct, restricts: restricts, inWhere: inWhere}
		if bare := conjunct.Bare(); bare.Kind == ast.Compare && bare.Op == "=" {
			if left, right := p.columnOf(bare.Args[0]), p.columnOf(bare.Args[1]); left.column != "" && right.column != "" {
				c.equal = &[2]ref{left, right}
			}
		}
		b.conditions = append(b.conditions, c)
	}
}

func (p *planner) bindSelect(q *ast.Query, outer *scope) {
	sel := q.Select
	s := p.openBlock(q, sel.From, sel.Where, outer)
	p.bindItems(sel.Items, s)
	inExpressions := columnsOnly
	if p.traits.AliasesInExpressions {
		inExpressions = columnsFirst
	}
	for _, e := range sel.GroupBy {
		p.bindEntry(e, s, columnsFirst, inExpressions)
	}
	for _, window := range sel.Windows {
		for _, e := range window.Exprs() {
			p.bindExpr(e, s, columnsOnly)
		}
	}
	for _, e := range sel.DistinctOn {
		p.bindEntry(e, s, outputsFirst, inExpressions)
	}
	for _, o := range q.OrderBy {
		p.bindEntry(o.Expr, s, outputsFirst, inExpressions)
	}
	if p.traits.AliasesInExpressions {
		inExpressions = groupsFirst
	}
	p.bindExpr(sel.Having, s, inExpressions)
	s.block.havingGroups = sel.Having != nil && !p.traits.LooseGrouping
}

func (p *planner) bindWrite(q *ast.Query, outer *scope) {
	w := q.Write
	s := p.openBlock(q, w.From, w.Where, outer)
	if w.Rows != nil && p.traits.ValuesReadRow && unwrapped(w.Rows).Values != nil {
		p.bindQuery(w.Rows, s)
	} else if w.Rows != nil {
		p.bindQuery(w.Rows, outer)
	}
	p.bindItems(w.Returning, s)
	for _, e := range ownExprs(q) {
		if !w.ReturningClause.Holds(e.Span) {
			p.bindExpr(e, s, columnsOnly)
		}
	}
	for _, a := range w.Set {
		for _, left := range a.Columns {
			column, _ := assignedName(left)
			p.bindExpr(column, s, columnsOnly)
		}
	}
}

func (p *planner) bindItems(items []ast.Item, s *scope) {
	b := s.block
	for i := range items {
		item := &items[i]
		if item.Expr.Kind != ast.Star {
			p.bindExpr(item.Expr, s, columnsOnly)
			label := p.label(item)
			b.counted = b.counted && (item.Expr.Bare().Kind != ast.Field || item.Expr.Bare().Op != "*") && item.Expr.Bare().Kind != ast.Star
			b.outputs = append(b.outputs, output{name: p.mode.Name(p.mode.QuoteName(label)), label: label,
				position: len(b.outputs), item: item, expr: item.Expr, ref: p.columnOf(item.Expr)})
			continue
		}
		fields, complete := s.star(item.Expr)
		for i, f := range fields {
			r := s.take(&f)
			if r.column != "" && slices.ContainsFunc(fields[:i], func(twin field) bool { return twin.ref == r }) {
				b.tangled, b.twins = true, true
			}
			complete = complete && r.column != "" && !r.relation.hidden && r.relation.block == b
			b.outputs = append(b.outputs, output{name: f.name, label: f.name, position: len(b.outputs), item: item, ref: r})
			if r.relation.block != b {
				p.refs[item.Expr] = r
				r.relation.block.tangled = true
			}
		}
		b.counted = b.counted && complete
	}
}

// A lookup says where a bare name is looked for first.
type lookup uint8

const (
	columnsOnly lookup = iota
	columnsFirst
	outputsFirst
	groupsFirst // grouped columns, then outputs, then the other columns
)

// bindEntry binds an entry of GROUP BY or ORDER BY, which may be an output's number or name.
func (p *planner) bindEntry(e *ast.Expr, s *scope, whole, inside lookup) {
	b := s.block
	switch bare := e.Bare(); {
	case bare.Kind == ast.Literal && bare.Ref.Kind == sqltext.Int32:
		if n, _ := strconv.Atoi(p.source(bare.Span)); b.counted && !b.twins && n >= 1 && n <= len(b.outputs) {
			p.refs[bare] = ref{output: &b.outputs[n-1]}
		} else {
			b.tangled = true
		}
	case bare.Kind == ast.Marker: // it may turn out to be a number
		b.tangled = true
	case bare.Kind == ast.Column:
		p.bindExpr(bare, s, whole)
	default:
		p.bindExpr(e, s, inside)
	}
}

func (p *planner) bindColumn(e *ast.Expr, s *scope, how lookup) {
	if len(e.Names) == 1 && how != columnsOnly {
		b, column := s.block, findField(s.fields, e.Names[0])
		if how == groupsFirst && column != nil {
			grouped := slices.ContainsFunc(b.sel.GroupBy, func(g *ast.Expr) bool { return p.columnOf(g) == column.ref })
			if how = outputsFirst; grouped {
				how = columnsOnly
			}
		}
		i := slices.IndexFunc(b.outputs, func(o output) bool { return o.name == e.Names[0] })
		if i >= 0 && (how == outputsFirst || column == nil) {
			p.refs[e] = ref{output: &b.outputs[i]}
			b.tangled = b.tangled || !b.counted || slices.ContainsFunc(b.outputs[i+1:], func(o output) bool {
				return o.name == e.Names[0] && (o.ref.column == "" || o.ref != b.outputs[i].ref)
			})
			return
		}
	}
	if r := s.resolve(e); r.relation != nil {
		p.refs[e] = r
	} else if p.traits.AliasesInExpressions && len(e.Names) == 1 {
		p.bindOuterAlias(e, s)
	}
}

// bindOuterAlias ties a subquery to the block whose alias it reads, if it reads one.
func (p *planner) bindOuterAlias(e *ast.Expr, s *scope) {
	for at := s.parent; at != nil; at = at.parent {
		if b := at.block; b != nil && b != s.block && len(b.relations) > 0 &&
			slices.ContainsFunc(b.outputs, func(o output) bool { return o.name == e.Names[0] }) {
			p.refs[e], b.lendsAliases = at.wholeRow(&namespace{}), true
			return
		}
	}
}

func (p *planner) bindExpr(root *ast.Expr, s *scope, how lookup) {
	root.Walk(func(e *ast.Expr) bool {
		if e.Kind == ast.Call || e.Kind == ast.Variable {
			p.calls = append(p.calls, e)
		}
		if e.Kind == ast.Cast {
			p.casts = append(p.casts, e)
		}
		p.showsTypes = p.showsTypes || showsType(e)
		p.noteOperandStars(e)
		switch e.Kind {
		case ast.Column:
			p.bindColumn(e, s, how)
		case ast.Star:
			if len(e.Names) > 0 {
				if space, owner := s.findSpace(lastName(e)); space != nil {
					p.refs[e] = owner.wholeRow(space)
				}
			}
		case ast.Compare, ast.Between, ast.In, ast.Any:
			p.markCompared(e)
		case ast.Operator:
			if e.Op == ":=" {
				p.assign(e.Args[0].Op)
				p.assignsInside = true
			} else if testedSet(e) != nil { // ALL
				p.markCompared(e)
			}
		case ast.Call:
			if isPagingCall(e) {
				p.pagingCalls = append(p.pagingCalls, pagingCall{e, s.block})
			}
			if s.block != nil && p.bindCall(e, s) {
				return false
			}
		}
		if e.Query != nil {
			p.exists[e.Query], p.sets[e.Query] = e.Op == "exists", e.Kind == ast.In
			p.bindQuery(e.Query, s)
		}
		return true
	})
}

// unlistedAggregates are syntax, and so in no catalog.
var unlistedAggregates = []string{"json_arrayagg", "json_objectagg", "grouping"}

// bindCall notes what a call makes of its block. It reports whether it has bound the arguments too.
func (p *planner) bindCall(e *ast.Expr, s *scope) bool {
	b, effects := s.block, p.function(e.Op).effects
	b.setReturning = b.setReturning || effects&catalog.SetReturning != 0
	if e.Over != nil {
		b.windows = append(b.windows, e.Over)
		return false
	}
	if effects&catalog.Aggregate == 0 && !e.Distinct && !e.Sorted && e.Filter == nil && !slices.Contains(unlistedAggregates, e.Op) {
		return false
	}
	for _, arg := range e.Args {
		p.bindExpr(arg, s, columnsOnly)
	}
	// An aggregate of an outer block's columns alone is that block's.
	if free := p.exprUses(e).free; len(free) > 0 && !slices.ContainsFunc(free, func(r *relation) bool { return r.block == b }) {
		for _, r := range free {
			r.block.aggregates, r.block.tangled = append(r.block.aggregates, e), true
		}
		b.tangled = true
	}
	b.aggregates = append(b.aggregates, e)
	return true
}
