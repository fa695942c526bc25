package sqlrewrite

import (
	"bytes"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// A shard scores MATCH … AGAINST by how rare the words are among its own rows. Which rows match at all does not
// depend on that, so the search of a sharded table may filter, and do no more.

// ScoreTest is a comparison of a full-text score, which only some values make a mere filter.
type ScoreTest struct {
	bound, words Operand
	// signed says that the words may have operators that make a score negative.
	signed bool
}

// Check refuses a comparison whose outcome would depend on the score.
func (t ScoreTest) Check(v *Values) error {
	if bound := v.Scalar(t.bound); bound.Kind != db.Integer || bound.Int != 0 || t.signed && bytes.ContainsAny(v.Scalar(t.words).Bytes, "<~") {
		return refuseScore()
	}
	return nil
}

func refuseScore() *sqlerr.Error {
	return refuseSearch("cannot use the full-text relevance of a sharded table's rows", "use MATCH only as a condition, and sort by a column")
}

func refuseSearch(message, hint string) *sqlerr.Error {
	return sqlerr.Refuse(message, "each shard would rate the words by its own rows", hint+"; or search a table that is not sharded")
}

// searches lists the full-text searches of sharded tables.
func (p *planner) searches() []*ast.Expr {
	return only(p.calls, func(e *ast.Expr) bool {
		return e.Kind == ast.Call && e.Op == "match" && len(e.Args) != e.Arity && p.searched(e) != nil
	})
}

// searched finds the sharded table whose index a search reads, if it is one's.
func (p *planner) searched(search *ast.Expr) *relation {
	if base, _ := p.throughDerived(p.columnOf(search.Args[0])); base.relation != nil && base.relation.isSplitTable() {
		return base.relation
	}
	return nil
}

// checkSearches refuses the searches whose answer would depend on the shard, and lists those that values decide.
func (p *planner) checkSearches() (tests []ScoreTest) {
	for _, search := range p.searches() {
		words := search.Args[len(search.Args)-1]
		modifiers := sqltext.Mentions(p.source(ast.Span{Start: words.End, End: search.End}))
		natural := !slices.Contains(modifiers, "boolean")
		switch b, test := p.filterOf(search); {
		case slices.Contains(modifiers, "expansion"):
			p.fail(refuseSearch("cannot search a sharded table WITH QUERY EXPANSION", "search IN BOOLEAN MODE"))
		case b == nil:
			p.fail(refuseScore())
		case natural && p.searched(search).table.ForeignStorage != "": // it may skip the words that half of its rows hold
			p.fail(refuseSearch("cannot search a sharded table of this engine in natural language mode", "search IN BOOLEAN MODE"))
		case natural && p.showsRelevance(b):
			p.fail(refuseSearch("cannot return a sharded table's rows in order of relevance", "add ORDER BY, or search IN BOOLEAN MODE"))
		case test != search:
			bound, constant := p.operand(test.Args[1])
			text, known := p.operand(words)
			if tests = append(tests, ScoreTest{bound, text, !natural}); !constant || !natural && !known {
				p.fail(refuseScore())
			}
		}
	}
	return tests
}

// filterOf finds the block that a search filters, if that is all it does, and its test: itself, or a comparison of it.
func (p *planner) filterOf(search *ast.Expr) (filtered *block, test *ast.Expr) {
	for _, b := range p.blocks {
		for _, c := range b.conditions {
			c.expr.Walk(func(e *ast.Expr) bool {
				if e == search || e.Kind == ast.Compare && slices.Contains([]string{">", "<>", "="}, e.Op) && len(e.Args) == 2 && e.Args[0].Bare() == search {
					filtered, test = b, e
				}
				return e.Kind == ast.Paren || e.Kind == ast.And || e.Kind == ast.Or || e.Kind == ast.Not || e.Kind == ast.Is
			})
		}
	}
	return filtered, test
}

// showsRelevance reports whether the order in which a block finds its rows, the most relevant first, may show in the result.
func (p *planner) showsRelevance(b *block) bool {
	varies := func(o output) bool { return o.expr == nil || len(p.exprUses(o.expr).free) > 0 }
	switch q := b.query; {
	case p.exists[q], b.sel != nil && b.counted && !slices.ContainsFunc(b.outputs, varies):
		return false
	case b.sel == nil && q.OrderBy != nil, b.sel != nil && !p.showsOrder(b):
		return false
	case isLimited(q), b.sel != nil && b.grouped():
		return true
	}
	for _, r := range p.relations {
		if r.query != nil && unwrapped(r.query) == b.query && r.block != b && p.showsRelevance(r.block) {
			return true
		}
	}
	return b.sel != nil && b.query == unwrapped(p.root)
}

// checkGatheredSearches refuses a search that is left to read an input, which has no full-text index.
func (p *planner) checkGatheredSearches(c *context) {
	for _, search := range p.searches() {
		if c.edits.covers(p.columnOf(search.Args[0]).relation.source.Span) && !c.edits.covers(search.Span) {
			p.fail(sqlerr.Refuse("cannot run this full-text search across shards", "it would read copies of the rows, which have no index",
				"search in a subquery of its table alone"))
		}
	}
}
