package sqlrewrite

import (
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// joinClauses moves the ORDER BY, LIMIT and OFFSET after a query's brackets inside them, where the server reads
// them as that query's own. Left outside, they would be applied to the rows that it has already chosen.
func (p *planner) joinClauses() (changes edits) {
	for _, outer := range p.bracketed {
		inner := unwrapped(outer.Inner)
		choosesRows := isLimited(inner) || outer.WithTies || outer.OrderBy != nil && inner.Select != nil
		shares := p.traits.BracketsShareClauses || p.quirks.BareBracketsShareClauses && inner.Select != nil && inner.OrderBy == nil && !isLimited(inner)
		if !shares || !choosesRows || outer.OrderBy == nil && !isLimited(outer) ||
			outer.End > p.end || outer.Into != nil || inner.Write != nil || !p.usesOf(inner).split {
			continue
		}
		if outer.OrderBy != nil && inner.OrderBy != nil || outer.Limit != nil && inner.Limit != nil || outer.Offset != nil && inner.Offset != nil {
			p.fail(sqlerr.New(sqlerr.Syntax, "multiple ORDER BY, LIMIT or OFFSET clauses not allowed").WithHint("make the query in brackets a subquery in FROM"))
			return nil
		}
		own, added := p.clausesOf(inner), p.clausesOf(outer)
		closing := p.source(ast.Span{Start: inner.End, End: outer.Body.End})
		changes.replace(ast.Span{Start: inner.Body.End, End: outer.End}, own.order+added.order+own.limits+added.limits+own.lock+added.lock+closing)
	}
	return changes
}

// clauses are what follows a query's body. Each is empty, or starts with a space.
type clauses struct{ order, limits, lock string }

func (p *planner) clausesOf(q *ast.Query) (c clauses) {
	text := func(start, end int) string { return strings.TrimRight(" "+strings.TrimSpace(p.text[start:end]), " ") }
	at := q.Body.End
	if q.OrderBy != nil {
		at = q.OrderBy[len(q.OrderBy)-1].End
	}
	if c.order, c.limits = text(q.Body.End, at), text(at, q.End); !q.Lock.Empty() {
		c.limits, c.lock = text(at, q.Lock.Start)+text(q.Lock.End, q.End), text(q.Lock.Start, q.Lock.End)
	}
	return c
}
