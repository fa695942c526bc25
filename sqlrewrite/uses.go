package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/shardmap"
)

// uses sums up what a part of a statement reads and does.
type uses struct {
	// The kinds of table that it reads: spread over the shards, copied to all, unlisted, or the server's own.
	split, reference, unlisted, system bool
	// once says that it may give another answer each time, so that only one shard may evaluate it.
	once bool
	// paged says that it calls a paging function.
	paged   bool
	effects catalog.Effects
	// hiddenSplit names a function, view or policy that may read or write sharded tables where Riffle cannot see how.
	hiddenSplit string
	// hiddenTables says that such code reads other tables; hiddenReference, that those include a reference table.
	hiddenTables, hiddenReference bool
	// strays is the refusal of such code, if it may misplace a row or change one copy of a reference table.
	strays error
	// passedWrites is the same for what it may do by SQL that it is passed.
	passedWrites error
	// code is what stored code may set off. It is nil for anything else, and is not added up.
	code *shardmap.Code

	// free are the relations outside it whose columns it reads.
	free   []*relation
	ctes   []*cte
	tables []*relation // the split ones
}

// firstShardOnly are the effects that tie a statement to the first shard.
const firstShardOnly = catalog.FirstShard | catalog.Pins | catalog.SetsSequence

// home reports whether only the first shard can evaluate it.
func (u *uses) home() bool {
	return u.unlisted || u.system || u.effects&firstShardOnly != 0
}

// everywhere reports whether every shard gives the same answer to it.
func (u *uses) everywhere() bool { return !u.split && !u.home() && !u.once && !u.paged }

func (u *uses) volatile() bool { return u.effects&catalog.Volatile != 0 }

func (u *uses) add(other *uses) {
	u.split, u.reference = u.split || other.split, u.reference || other.reference
	u.unlisted, u.system = u.unlisted || other.unlisted, u.system || other.system
	u.once, u.paged, u.effects = u.once || other.once, u.paged || other.paged, u.effects|other.effects
	u.hiddenTables, u.hiddenReference = u.hiddenTables || other.hiddenTables, u.hiddenReference || other.hiddenReference
	u.hiddenSplit, u.strays = cmp.Or(u.hiddenSplit, other.hiddenSplit), cmp.Or(u.strays, other.strays)
	u.passedWrites = cmp.Or(u.passedWrites, other.passedWrites)
	u.free, u.ctes, u.tables = union(u.free, other.free), union(u.ctes, other.ctes), union(u.tables, other.tables)
}

func (p *planner) exprUses(exprs ...*ast.Expr) *uses {
	u := &uses{}
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			switch e.Kind {
			case ast.Column, ast.Star, ast.Literal:
				if r := p.refs[e]; r.output != nil && r.output.expr != nil {
					u.add(p.exprUses(r.output.expr))
				} else if r = p.columnOf(e); r.relation != nil {
					u.free = union(u.free, []*relation{r.relation})
				}
			case ast.Call, ast.Operator:
				u.add(p.function(e.Op))
				u.paged = u.paged || isPagingCall(e)
			}
			if name := p.calledByDot(e); name != "" {
				u.add(p.dotCallUses(name))
			}
			if e.Query != nil {
				u.add(p.usesOf(e.Query))
			}
			return true
		})
	}
	return u
}

func (p *planner) relationUses(r *relation) *uses {
	u := &uses{}
	switch {
	case r.query != nil:
		u.add(p.usesOf(r.query))
	case r.source.Kind == ast.Function:
		u = p.exprUses(r.source.Call)
		u.once = u.once || u.volatile() && len(u.free) == 0
	case slices.Contains(p.unread, r):
		u = p.code(r.table.Name.Name, catalog.Query(r.table.View), nil)
		u.unlisted = true
	case r.isSplitTable():
		u.split, u.tables = true, []*relation{r}
	case r.placement != nil:
		u.reference, u.once = true, r.source.Sampled
	case r.table != nil || r.cte == nil && p.isTemporary(r.source.Name):
		u.unlisted = true
	case r.cte == nil:
		u.system = true
	}
	if r.cte != nil {
		u.ctes = union(u.ctes, []*cte{r.cte})
		if u.free = slices.DeleteFunc(u.free, func(free *relation) bool { return free == r.cte.self }); r.query == nil {
			u.free = append(u.free, r.cte.self)
		}
	}
	if r.table != nil && r.table.Policies != nil && !p.inPolicy {
		u.add(p.policyUses(r))
	}
	return u
}

// usesOf sums up a bound query.
func (p *planner) usesOf(q *ast.Query) *uses {
	if u := p.queryUses[q]; u != nil {
		return u
	}
	u := p.exprUses(append(ownExprs(q), q.Limit, q.Offset)...)
	for _, part := range parts(q) {
		u.add(p.usesOf(part))
	}
	for _, definition := range q.With {
		if definition.Query.Write != nil || q.Recursive {
			u.add(p.usesOf(definition.Query))
		}
	}
	if b := p.blocks[q]; b != nil {
		for _, r := range b.relations {
			u.add(p.relationUses(r))
		}
		for _, c := range b.conditions {
			u.add(p.exprUses(c.expr))
		}
		u.free = slices.DeleteFunc(u.free, func(r *relation) bool { return r.block == b })
	}
	for _, definition := range q.With {
		u.free = slices.DeleteFunc(u.free, func(r *relation) bool { return r == p.ctes[definition].self })
	}
	if q.Write != nil {
		u.effects |= catalog.Writes
	}
	// Without a whole order, each copy of a table may offer other rows to a LIMIT.
	u.once = u.once || len(u.free) == 0 && !u.split && (u.volatile() || u.reference && isLimited(q))
	p.queryUses[q] = u
	return u
}
