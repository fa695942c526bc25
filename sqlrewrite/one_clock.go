package sqlrewrite

import (
	"slices"
	"strings"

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
	found := p.clocksInKeys()
	// A list's calls change together, since GROUP BY and DISTINCT match expressions by their text.
	fix := func(list ...*ast.Expr) {
		if !slices.ContainsFunc(list, func(e *ast.Expr) bool {
			return slices.ContainsFunc(found, func(call *ast.Expr) bool { return e.Holds(call.Span) })
		}) {
			return
		}
		for _, root := range list {
			root.Walk(func(e *ast.Expr) bool {
				if text := p.fixedClock(e); text != "" {
					changes.replace(e.Span, text)
				}
				return true
			})
		}
	}
	for q := range p.queryUses {
		fix(ownExprs(q)...)
	}
	for _, r := range p.relations {
		if call := r.source.Call; call != nil {
			if fix(call); slices.Contains(found, call) && r.source.Alias == "" {
				changes.insert(r.source.End, p.as(call.Op))
			}
		}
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

// clockSearch finds the calls on whose exact time some values depend.
type clockSearch struct {
	*planner
	visited map[*ast.Expr]bool
	found   []*ast.Expr
}

// clocksIn lists those of these expressions.
func (p *planner) clocksIn(exprs ...*ast.Expr) []*ast.Expr {
	s := &clockSearch{planner: p, visited: map[*ast.Expr]bool{}}
	s.inExprs(exprs...)
	return s.found
}

// clocksInKeys lists those by which the rows of several shards are sorted or told apart.
func (p *planner) clocksInKeys() []*ast.Expr {
	if p.usesOf(p.root).effects&catalog.Clock == 0 {
		return nil
	}
	s := &clockSearch{planner: p, visited: map[*ast.Expr]bool{}}
	for q, u := range p.queryUses {
		if !u.split {
			continue
		} else if s.inExprs(p.keyExprs(q)...); comparesRows(q) {
			s.inColumns(q)
		}
	}
	return s.found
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

func (s *clockSearch) inColumns(q *ast.Query) {
	if b := s.blocks[q]; b != nil && b.sel != nil {
		for i := range b.outputs {
			s.inOutput(&b.outputs[i])
		}
		return
	}
	s.inExprs(q.Values...)
	for _, part := range parts(q) {
		s.inColumns(part)
	}
}

func (s *clockSearch) inOutput(o *output) {
	if o.expr == nil {
		s.inRef(o.ref)
	}
	s.inExprs(o.expr)
}

func (s *clockSearch) inRef(r ref) {
	switch inner := s.innerColumn(r); {
	case r.output != nil:
		s.inOutput(r.output)
	case inner != nil:
		s.inOutput(inner)
	case r.relation == nil:
	case r.relation.query == nil:
		s.inExprs(r.relation.source.Call)
	case s.usesOf(r.relation.query).effects&catalog.Clock != 0:
		s.inColumns(r.relation.query)
	}
}

func (s *clockSearch) inExprs(exprs ...*ast.Expr) {
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if s.visited[e] || isCoarse(e) {
				return false
			}
			if s.visited[e] = true; s.fixedClock(e) != "" {
				s.found = append(s.found, e)
			} else if e.Query != nil {
				s.inColumns(e.Query)
			}
			s.inRef(s.refs[e])
			return true
		})
	}
}

var calendarFunctions = strings.Fields("date datediff to_days year quarter month week yearweek day dayofmonth dayofweek dayofyear weekday last_day")

// isCoarse reports a truth or a day, in which a moment's difference between the shards' clocks does not show.
func isCoarse(e *ast.Expr) bool {
	switch e.Kind {
	case ast.Compare, ast.Between, ast.In, ast.Any:
		return true
	case ast.Cast:
		return e.Op == "date"
	}
	return e.Kind == ast.Call && slices.Contains(calendarFunctions, e.Op)
}
