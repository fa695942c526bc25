package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// Clock is a call that tells the time, and the instants that it is to answer for.
type Clock struct {
	Function string
	// Argument is SQL, or empty.
	Argument string
	// Transaction and Statement are SQL for when each began, in microseconds since 1970.
	Transaction, Statement string
}

// fixClocks gives all shards one time to sort and group by. With their own, equal rows would get unequal keys.
// WHERE and ON keep their shard's time, which is the one that the transaction's own rows were stamped with.
func (p *planner) fixClocks() (changes edits) {
	if !p.Options.OneClock {
		return nil
	}
	fix := func(e *ast.Expr) bool {
		if text := p.fixedClock(e); text != "" {
			changes.replace(e.Span, text)
		}
		return true
	}
	p.usesOf(p.root)
	for q := range p.queryUses {
		for _, e := range ownExprs(q) {
			e.Walk(fix)
		}
	}
	for _, r := range p.relations {
		r.source.Call.Walk(fix)
	}
	return changes
}

func (p *planner) fixedClock(e *ast.Expr) string {
	if len(e.Args) > 1 || !p.callHas(e, catalog.Clock) || p.callHas(e, catalog.UserDefined) {
		return ""
	}
	clock := Clock{Function: e.Op, Transaction: TransactionStart.marker(), Statement: StatementStart.marker()}
	if len(e.Args) == 1 {
		clock.Argument = p.source(e.Args[0].Span)
	}
	return p.Dialect.AtTime(clock)
}

// clockSearch finds the values that depend on the time, other than by comparing with it.
type clockSearch struct {
	*planner
	cleared map[*ast.Expr]bool
}

func (p *planner) searchClock() clockSearch { return clockSearch{p, map[*ast.Expr]bool{}} }

// keysByClock reports whether the rows of several shards are sorted or told apart by such a value.
func (p *planner) keysByClock() bool {
	s := p.searchClock()
	for q, u := range p.queryUses {
		if u.split && (s.inExprs(p.keyExprs(q)...) || comparesRows(q) && s.inColumns(q)) {
			return true
		}
	}
	return false
}

func (p *planner) keyExprs(q *ast.Query) []*ast.Expr {
	keys := orderExprs(q)
	if b := p.blocks[q]; b != nil && b.sel != nil {
		sorting := only(b.aggregates, func(e *ast.Expr) bool { return e.Distinct || e.Sorted })
		keys = slices.Concat(keys, b.sel.GroupBy, b.sel.DistinctOn, sorting)
		for _, window := range b.windows {
			keys = append(keys, window.Exprs()...)
		}
	}
	return keys
}

func comparesRows(q *ast.Query) bool {
	if q.Select != nil {
		return q.Select.Distinct
	}
	return q.OrderBy != nil || q.Left != nil && (q.SetOp != "union" || !q.All)
}

func (s clockSearch) inColumns(q *ast.Query) bool {
	if b := s.blocks[q]; b != nil && b.sel != nil {
		return slices.ContainsFunc(b.outputs, s.inOutput)
	}
	return s.inExprs(q.Values...) || slices.ContainsFunc(parts(q), s.inColumns)
}

func (s clockSearch) inOutput(o output) bool {
	if o.expr == nil {
		return s.inRef(o.ref)
	}
	return s.inExprs(o.expr)
}

func (s clockSearch) inRef(r ref) bool {
	switch inner := s.innerColumn(r); {
	case r.output != nil:
		return s.inOutput(*r.output)
	case inner != nil:
		return s.inOutput(*inner)
	case r.relation == nil:
		return false
	case r.relation.query != nil:
		return s.usesOf(r.relation.query).effects&catalog.Clock != 0 && s.inColumns(r.relation.query)
	}
	return s.inExprs(r.relation.source.Call)
}

func (s clockSearch) inExprs(exprs ...*ast.Expr) (found bool) {
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if found || s.cleared[e] || e.Kind == ast.Compare || e.Kind == ast.Between {
				return false
			}
			s.cleared[e] = true // any find ends the search
			found = s.fixedClock(e) != "" || s.inRef(s.refs[e]) || e.Query != nil && s.inColumns(e.Query)
			return true
		})
	}
	return found
}
