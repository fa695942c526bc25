package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// A locality says that a part of a statement can run on each shard by itself, and that the rows of all
// the shards together are its rows. nil says that it cannot.
type locality struct {
	// need is the slots in which it may have rows.
	need *Need
	// together are the relations whose rows lie in the slot of each of its rows.
	together []*relation
	// The subqueries and tables that must be read first and sent along.
	sentQueries []*ast.Query
	sentTables  []*relation
}

func (l *locality) include(other *locality) {
	l.sentQueries, l.sentTables = union(l.sentQueries, other.sentQueries), union(l.sentTables, other.sentTables)
}

func (l *locality) sends() bool { return len(l.sentQueries)+len(l.sentTables) > 0 }

// local finds whether all of q is local. Its ORDER BY is ignored.
func (p *planner) local(q *ast.Query) *locality {
	if isLimited(q) || p.blocks[q] != nil && p.isPaged(p.blocks[q]) || len(p.usesOf(q).free) > 0 {
		return nil
	}
	return p.localBody(q)
}

// localBody finds whether q is local but for its ORDER BY and LIMIT.
func (p *planner) localBody(q *ast.Query) *locality {
	l, known := p.localities[q]
	if known {
		return l
	}
	switch b := p.blocks[q]; {
	case q.Select != nil:
		l = p.localFrom(b)
		if l != nil && (b.lendsAliases || !p.staysInSlots(b) || !p.confineWhere(b, l) || !p.confine(l, ownExprs(q)...)) {
			l = nil
		}
	case q.Inner != nil && q.Inner.OrderBy == nil:
		l = p.local(q.Inner)
	case q.Left != nil:
		l = p.localSetOperation(q)
	}
	p.localities[q] = l
	return l
}

func (p *planner) localSetOperation(q *ast.Query) *locality {
	left, right := p.local(q.Left), p.local(q.Right)
	if left == nil || right == nil {
		return nil
	}
	outputs, _ := p.outputsOf(q)
	keyed := slices.ContainsFunc(outputs, func(o output) bool {
		key := p.outputKey(q, o.position)
		return key.column != nil && !key.nullable
	})
	if !keyed && (q.SetOp != "union" || !q.All) {
		return nil
	}
	l := &locality{need: anyOf(left.need, right.need)}
	l.include(left)
	l.include(right)
	return l
}

func (p *planner) isLocal(r *relation) bool { return p.localRelation(r) != nil }

// localRelation finds whether a relation is local, whatever stands beside it.
func (p *planner) localRelation(r *relation) *locality {
	switch {
	case r.isSplitTable():
		return &locality{need: p.needOf(r)}
	case r.query == nil || !p.usesOf(r.query).split:
		return nil
	case r.cte != nil && (r.cte.recursive || r.cte.readers > 1 && p.usesOf(r.query).volatile()):
		return nil
	case unwrapped(r.query).OrderBy != nil && (r.cte != nil || p.showsOrder(r.block)):
		return nil // its reader gets the rows in that order from one database
	}
	inner := p.local(r.query)
	if inner == nil {
		return nil
	}
	l := &locality{need: allOf(inner.need, p.needOf(r))}
	l.include(inner)
	return l
}

// showsOrder reports whether the order of a block's input may show in its result.
func (p *planner) showsOrder(b *block) bool {
	if b.sel == nil || len(b.windows) > 0 || b.sel.DistinctOn != nil {
		return true
	} else if b.grouped() {
		return !every(b.aggregates, p.combines)
	}
	return b.query.OrderBy == nil
}

// localFrom finds whether the rows of a FROM clause are local, given the equalities in its WHERE.
func (p *planner) localFrom(b *block) *locality {
	found := p.bestRoot(b, p.isLocal)
	if found.root == nil {
		return nil
	}
	l := &locality{need: p.localRelation(found.root).need, together: found.together}
	if !p.confineFrom(b, l) {
		return nil
	}
	return l
}

// confineFrom reports whether b's relations and joins can be read on the shard of l.together.
func (p *planner) confineFrom(b *block, l *locality) bool {
	for _, r := range b.relations {
		u := p.relationUses(r)
		switch inner := p.localRelation(r); {
		case inner != nil && slices.Contains(l.together, r):
			l.include(inner)
		case inner != nil, r.cte != nil && r.query == nil:
			return false
		case u.everywhere():
		case r.source.Kind == ast.Function:
			if u.once || !p.confine(l, r.source.Call) {
				return false
			}
		case r.query != nil:
			if r.cte != nil && r.cte.recursive && u.split || !p.confineQuery(l, r.query) {
				return false
			}
		case p.Options.Cautious || r.opaque:
			return false
		default:
			l.sentTables = append(l.sentTables, r)
		}
	}
	return every(b.conditions, func(c condition) bool { return c.inWhere || p.confine(l, c.expr) })
}

func (p *planner) confineWhere(b *block, l *locality) bool {
	return every(b.conditions, func(c condition) bool { return !c.inWhere || p.confine(l, c.expr) })
}

// confine reports whether these expressions can be evaluated on the shard of l.together, and notes what they need sent.
func (p *planner) confine(l *locality, exprs ...*ast.Expr) bool {
	confined := true
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if e.Kind == ast.Call || e.Kind == ast.Operator {
				confined = confined && !p.function(e.Op).home()
			}
			if o := p.refs[e].output; o != nil && confined {
				confined = p.confine(l, o.expr)
			}
			if e.Query != nil && confined {
				confined = p.confineKeyIn(l, e) || p.confineQuery(l, e.Query)
			}
			return confined
		})
	}
	return confined
}

// confineKeyIn accepts `key IN (SELECT key …)`: any match lies on the row's own shard.
func (p *planner) confineKeyIn(l *locality, e *ast.Expr) bool {
	if e.Kind != ast.In {
		return false
	}
	column := p.columnOf(e.Args[0])
	outer, inner := p.keyOf(column), p.outputKey(e.Query, 0)
	if !outer.sameSlots(inner) || outer.nullable || inner.nullable || column.relation.nullable ||
		!slices.Contains(l.together, column.relation) || p.local(e.Query) == nil {
		return false
	}
	l.include(p.local(e.Query))
	return true
}

func (p *planner) confineQuery(l *locality, q *ast.Query) bool {
	u := p.usesOf(q)
	switch {
	case u.everywhere():
		return true
	case len(u.free) == 0:
		l.sentQueries = union(l.sentQueries, []*ast.Query{q})
		return !p.Options.Cautious && q.Write == nil
	case u.paged:
		return false
	}
	inner := &locality{together: l.together}
	if b := p.blocks[q]; b != nil {
		inner.together = p.reach(b, l.together, p.isLocal)
		if !p.confineFrom(b, inner) || !p.confineWhere(b, inner) {
			return false
		}
	}
	if !p.confine(inner, append(ownExprs(q), q.Limit, q.Offset)...) ||
		slices.ContainsFunc(parts(q), func(part *ast.Query) bool { return !p.confineQuery(inner, part) }) {
		return false
	}
	l.include(inner)
	return true
}
