package sqlrewrite

import (
	"slices"
	"strconv"

	"riffle/internal/ast"
)

// A cut divides a SELECT in two: the shards run its FROM and WHERE and as much more as they can, and
// the rest reads their rows as one input.
type cut struct {
	*planner
	block *block
	local *locality
	// pushed are the conjuncts of WHERE that the shards test; kept, the others.
	pushed, kept []*ast.Expr

	// inner is the context of the shards' text, and outer the edits to the rest.
	inner *context
	outer edits
	in    *Input
	alias string
	// identities tell the input's columns apart.
	identities []string
	// shardSide are the expressions that the shards evaluate whole.
	shardSide []*ast.Expr
	// extremes are the inputs of seekExtreme.
	extremes []*Input
}

// gatherJoined gives all of b's FROM one input, if its rows lie together and that gains anything.
func (p *planner) gatherJoined(c *context, b *block) bool {
	k := &cut{planner: p, block: b}
	if k.local = p.localFrom(b); k.local == nil || b.tangled || !b.counted || !k.divideConditions() {
		return false
	}
	computes := len(k.kept) == 0 && !p.Options.Stored
	lends := slices.ContainsFunc(b.relations, p.lendsHiddenDigits)
	switch {
	case p.Options.Stored && slices.ContainsFunc(b.relations, func(r *relation) bool { return r.query != nil || r.table == nil }):
		return false
	case computes && b.grouped() && k.canSplitAggregates():
		k.open()
		k.splitAggregates()
	case computes && (!lends || !p.isOperand(b.query)) && k.canPushDistinct():
		k.open()
		k.pushDistinct()
	case lends:
		return false
	case len(k.kept) == 0 && k.canPushTop():
		k.open()
		k.pushTop()
	case len(b.relations) > 1:
		k.open()
	default:
		return false
	}
	k.close(c)
	return true
}

func (k *cut) readsOnlyBlock(u *uses) bool {
	return every(u.free, func(r *relation) bool { return r.block == k.block })
}

// canEvaluate reports whether the shards can evaluate these expressions, and if so notes what that needs.
func (k *cut) canEvaluate(exprs ...*ast.Expr) bool {
	trial := &locality{together: k.local.together}
	if !k.readsOnlyBlock(k.exprUses(exprs...)) || !k.confine(trial, exprs...) {
		return false
	}
	k.local.include(trial)
	return true
}

func (k *cut) divideConditions() bool {
	for _, r := range k.block.relations {
		if !k.readsOnlyBlock(k.relationUses(r)) {
			return false
		}
	}
	for _, c := range k.block.conditions {
		switch {
		case !c.inWhere:
			if !k.readsOnlyBlock(k.exprUses(c.expr)) {
				return false
			}
		case k.canEvaluate(c.expr):
			k.pushed = append(k.pushed, c.expr)
		default:
			k.kept = append(k.kept, c.expr)
		}
	}
	return true
}

func (k *cut) open() {
	k.inner = k.sending(k.local)
	k.block.cut = k
	m := &Merge{Place: Place{Split: true, Need: k.local.need}, writer: k.writer()}
	m.head, m.counted, m.from = "SELECT", true, k.render(k.block.sel.FromList, k.inner.edits)
	var conjuncts []string
	for _, e := range k.pushed {
		conjuncts = append(conjuncts, k.text(e))
		k.outer.replace(e.Span, "TRUE")
	}
	m.where, m.flat = and(conjuncts...), k.mayUniteUnsigned(k.block.query)
	k.in = k.newInput(m, nil)
	k.alias, k.in.ownNames = numbered("riffle_in", k.in.Index), k.traits.DerivedColumnsWiden
}

func (k *cut) text(e *ast.Expr) string {
	if o := k.refs[e.Bare()].output; o != nil {
		return k.outputText(k.inner, o)
	}
	changes := slices.Clone(k.inner.edits)
	e.Walk(func(part *ast.Expr) bool {
		if o := k.refs[part].output; o != nil {
			changes.replace(part.Span, "("+k.outputText(k.inner, o)+")")
		}
		return true
	})
	return k.render(e.Span, changes)
}

// gather makes sure that the input has a column, and gives its place.
func (k *cut) gather(identity, text string) int {
	at := slices.Index(k.identities, identity)
	if m := k.in.Merge; at < 0 {
		at, k.identities = len(k.identities), append(k.identities, identity)
		m.columns, m.exports = append(m.columns, text), append(m.exports, at)
		k.in.names = append(k.in.names, numbered(columnPrefix, at))
	}
	return at
}

func (k *cut) name(at int) string { return k.alias + "." + numbered(columnPrefix, at) }

func (k *cut) column(r ref) string { return k.restored(r, k.inputColumn(r)) }

func (k *cut) inputColumn(r ref) string {
	at := k.gather(k.columnIdentity(r), k.carried(r, k.pushed))
	if k.isJoinColumn(r) && len(k.kept) > 0 {
		k.in.Searched = union(k.in.Searched, []int{at})
	}
	return k.name(at)
}

// close points what is left of the SELECT at the input.
func (k *cut) close(c *context) {
	b, m := k.block, k.in.Merge
	k.outer = append(k.loosenPinned(b, k.column), k.outer...)
	k.writeOutStars(&k.outer, b, k.column)
	for _, root := range slices.Concat(ownExprs(b.query), k.kept) {
		root.Walk(func(e *ast.Expr) bool { return k.redirect(c, root, e) })
	}
	rest := &context{}
	k.groupByDependents(rest, b, k.inputColumn)
	if len(m.columns) == 0 {
		k.gather("", "1")
	}
	u := k.exprUses(slices.Concat(k.pushed, k.shardSide)...)
	for _, r := range b.relations {
		u.add(k.relationUses(r))
	}
	for _, condition := range b.conditions {
		if !condition.inWhere {
			u.add(k.exprUses(condition.expr))
		}
	}
	for i := 0; k.passesOnToComparison() && i < len(m.columns); i++ {
		k.in.Compared = append(k.in.Compared, i)
	}
	m.with = k.with(k.inner, u, b.sel.Span, "")
	for _, in := range k.extremes {
		in.Merge.with = m.with
	}
	k.outer.replace(b.sel.FromList, k.in.marker()+" AS "+k.alias)
	c.edits = slices.Concat(c.edits, k.outer, rest.edits)
}

// redirect edits one node of an expression that is left, and reports whether its operands need that too.
func (k *cut) redirect(c *context, root, e *ast.Expr) bool {
	r := k.refs[e]
	switch {
	case k.outer.covers(e.Span):
		return false
	case r.output != nil:
		if e.Kind == ast.Column && e == root.Bare() && root != k.block.sel.Having {
			k.outer.replace(root.Span, strconv.Itoa(r.output.position+1))
		}
		return false
	case r.relation != nil && r.relation.block == k.block:
		k.outer.replace(e.Span, k.column(r))
		return false
	case len(k.shardSide) > 0 && slices.Contains(k.identities, k.identity(e)):
		k.outer.replace(e.Span, k.name(slices.Index(k.identities, k.identity(e))))
		return false
	case e.Query != nil:
		for _, inner := range k.columnsWithin(e.Query) {
			if r := k.refs[inner]; r.relation.block == k.block {
				k.outer.replace(inner.Span, k.column(r))
			}
		}
		k.finishQuery(c, e.Query)
	}
	return true
}
