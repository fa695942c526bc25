package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

func (k *cut) canPushDistinct() bool {
	b := k.block
	if !b.sel.Distinct || b.grouped() || len(b.windows) > 0 || b.sel.Having != nil || b.setReturning {
		return false
	}
	for _, o := range b.query.OrderBy {
		if !slices.ContainsFunc(b.outputs, func(out output) bool { return k.outputIdentity(&out) == k.identity(o.Expr) }) {
			return false
		}
	}
	return k.canEvaluate(ownExprs(b.query)...) && !k.exprUses(ownExprs(b.query)...).volatile()
}

// pushDistinct has each shard drop its own duplicates, and all past the LIMIT.
func (k *cut) pushDistinct() {
	q, m := k.block.query, k.in.Merge
	m.head, m.shaped, k.shardSide = "SELECT DISTINCT", true, ownExprs(q)
	k.keepMissingRowsNull()
	for i := range k.block.outputs {
		if o := &k.block.outputs[i]; o.expr == nil || !k.isConstant(o.expr) {
			k.gather(k.outputIdentity(o), k.outputText(k.inner, o))
		}
	}
	if q.Limit == nil || q.WithTies || !k.block.sel.CountsRows.Empty() || hasCustomOrder(q) || !k.repeatBounds(m, q) {
		return
	}
	m.EachShard = true
	for _, o := range q.OrderBy {
		if at := slices.Index(k.identities, k.identity(o.Expr)); at >= 0 {
			m.Keys = append(m.Keys, k.sortKey(o, m.columns[at], at))
		}
	}
}

// mayDropDuplicates reports whether a SELECT can have duplicate rows, and only such as no comparison tells apart.
func (p *planner) mayDropDuplicates(q *ast.Query) bool {
	b := p.blocks[q]
	if b == nil || q.OrderBy != nil || isLimited(q) || !q.Lock.Empty() {
		return false
	}
	var columns []ref
	for _, o := range b.outputs {
		base, _ := p.throughDerived(o.ref)
		if c := base.tableColumn(); c == nil || c.Class == catalog.Other || c.Folds || c.PadSpace {
			return false
		}
		columns = append(columns, o.ref)
	}
	return len(columns) > 0 && !allKnown(b, p.determined(b, columns))
}
