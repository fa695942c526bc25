package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// Change is a write that each shard makes to its own rows, from one text.
type Change struct {
	// If Whole is one shard, that shard can run the statement by itself: as written, or else as Guarded.
	Whole   Place
	Guarded *Template
	// Moved is what a cardinality violation means in a guarded text, which raises one where a key would change.
	Moved error

	// OneShardOnly says why it must be refused otherwise. It is nil if it need not be.
	OneShardOnly error
	// Spread is the text for the shards of Place, once the inputs have been read.
	Place      Place
	Spread     *Template
	Inputs     []*Input
	InputCount int
	// Order gives the key of each row to change, in order. Each shard is then given its count as RowLimit.
	Order *Fetch
	Key   TargetColumn
	// ReturningLimit is the LIMIT of a statement that returns rows.
	ReturningLimit *Bound
	// ByKeys does the same as Spread where the inputs are too large to send. It may be nil.
	ByKeys *RowWrite
	// Deletes says that it is a DELETE; Ignores, that it has IGNORE.
	Deletes, Ignores bool
	// WholeOnly says why ByKeys must be refused if a shard would need several statements. It is nil if it need not be.
	WholeOnly error
	// Absence is set if it may change a row because other shards lack one.
	Absence *Absence

	// keys are the constants that it assigns to key columns, if all its guards are for such; need, the slots of its rows.
	keys []keyConstant
	need *Need
	uses map[inputColumn][]Use
}

func (w *writing) planChange() {
	c := &Change{Whole: w.plan.Place, Deletes: w.stmt.Verb == "delete", Ignores: w.stmt.Ignore, need: w.needOf(w.targets[0])}
	guards := w.guard(c)
	if guards != nil {
		c.Guarded = w.changeTemplate(w.render(w.whole(), guards))
	}
	w.out.Change, c.OneShardOnly = c, w.oneShardOnly()
	addresses := w.useOfAddresses()
	if addresses.byShard || addresses.present && isReference(w.target) {
		c.OneShardOnly = refuseAddresses()
	}
	if isReference(w.target) {
		w.changeCopies(c, guards)
		w.guardSteps(c)
		return
	} else if c.OneShardOnly != nil {
		return
	}
	spread := w.spread(c)
	spread.edits = append(spread.edits, w.guardsWithin(spread)...)
	if q := w.query; w.target.isSplitTable() && (q.Limit != nil || q.OrderBy != nil && w.stmt.Returning != nil) {
		w.orderAcross(c, spread)
	}
	w.finishSpread(c, spread)
	if addresses.bySlot && len(c.Inputs) > 0 {
		c.OneShardOnly = refuseAddresses()
	} else if !addresses.present && c.Order == nil && (len(c.Inputs) > 0 || c.OneShardOnly != nil) && w.target.isSplitTable() {
		c.ByKeys = w.byKeys()
	}
	w.guardSteps(c)
}

// guardSteps notes what could go wrong between the steps of a change that reads first and writes later.
func (w *writing) guardSteps(c *Change) {
	if c.ByKeys != nil {
		c.WholeOnly = w.refuseParts()
	}
	if c.ByKeys != nil || len(c.Inputs) > 0 {
		c.Absence = w.absence()
	}
}

// changeTemplate is NewTemplate for a text with the statement's own subqueries, which a shard may not be able to keep prepared.
func (p *planner) changeTemplate(text string) *Template {
	return writer{traits: p.traits, afresh: p.afresh, shuns: p.shuns, inputsShun: p.inputsShun}.template(text)
}

func (w *writing) finishSpread(c *Change, spread *context) {
	text := w.render(w.whole(), spread.edits)
	c.Spread, c.Inputs, c.InputCount = w.changeTemplate(text), w.schedule(true, text), len(w.inputs)
	c.uses = w.inputUses(spread)
	c.OneShardOnly, w.err = cmp.Or(c.OneShardOnly, w.err), nil
}

// together finds the relations that each shard joins among its own rows, and sets the place where they have any.
func (w *writing) together(c *Change) []*relation {
	if w.staysHome() {
		c.Place = Place{First: true}
		return nil
	} else if isReference(w.target) {
		c.Place = Place{Split: true}
		return nil
	}
	for _, root := range slices.Concat(w.targets, w.block.relations) {
		if root.nullable || !w.isLocal(root) {
			continue
		}
		together := w.reach(w.block, []*relation{root}, w.isLocal)
		if every(w.targets, func(r *relation) bool { return slices.Contains(together, r) && !w.localRelation(r).sends() }) {
			c.Place = Place{Split: true, Need: w.localRelation(root).need}
			return together
		}
	}
	w.fail(sqlerr.Refuse("cannot change these tables across shards in one statement", "they are not joined by their shard keys",
		"send a statement for each, in one transaction"))
	return w.targets
}

// spread edits the statement so that it reads inputs in place of all that the shards of its rows do not have.
func (w *writing) spread(change *Change) *context {
	l := &locality{together: w.together(change)}
	c := &context{remote: !w.staysHome()}
	for _, r := range w.block.relations {
		u := w.relationUses(r)
		switch {
		case slices.Contains(l.together, r) && w.isLocal(r):
			l.include(w.localRelation(r))
		case slices.Contains(w.targets, r) || !w.mustGather(c, u):
		case r.source.Kind == ast.Function:
			if w.spreadExprs(c, l, r.source.Call); u.once {
				w.refuseSpreading(r.source.Call.Op)
			}
		case r.query == nil || w.gathersByName(r):
			w.gatherRelation(c, r, nil)
		default:
			w.finishQuery(c, r.query)
		}
	}
	for _, condition := range w.block.conditions {
		if condition.expr != nil && !c.edits.covers(condition.expr.Span) {
			w.spreadExprs(c, l, condition.expr)
		}
	}
	w.spreadExprs(c, l, ownExprs(w.query)...)
	w.send(c, l)
	return c
}

func (w *writing) spreadExprs(c *context, l *locality, exprs ...*ast.Expr) {
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if (e.Kind == ast.Call || e.Kind == ast.Operator) && c.remote && w.function(e.Op).home() {
				w.refuseSpreading(e.Op)
			}
			if e.Query == nil {
				return true
			}
			if trial := (&locality{together: l.together}); l.together != nil && (w.confineKeyIn(trial, e) || w.confineQuery(trial, e.Query)) {
				l.include(trial)
			} else {
				w.finishQuery(c, e.Query)
			}
			return true
		})
	}
}

func (w *writing) refuseSpreading(function string) {
	w.fail(sqlerr.Refuse("cannot call "+function+" in a write to these shards", "only one shard can give its value",
		"call it first, and pass its result as a value"))
}

// rowsText is the FROM and WHERE that select the rows to change.
func (w *writing) rowsText() string {
	text := " FROM " + joinEach(w.stmt.From, ", ", func(s *ast.Source) string { return w.source(s.Span) })
	if w.stmt.Where != nil {
		text += " WHERE " + w.source(w.stmt.Where.Span)
	}
	return text
}

// orderText is the statement's ORDER BY and LIMIT.
func (w *writing) orderText() string {
	q := w.query
	order := clause("ORDER BY", joinEach(q.OrderBy, ", ", func(o ast.Ordering) string { return w.source(o.Span) }))
	if q.Limit == nil {
		return order + w.everyRow()
	}
	return order + " LIMIT " + w.source(q.Limit.Span)
}

// orderAcross makes ORDER BY and LIMIT global. The rows are merged and locked first, to learn how many each shard has.
func (w *writing) orderAcross(c *Change, spread *context) {
	if len(w.block.relations) > 1 || w.target != w.targets[0] {
		w.fail(sqlerr.Refuse("cannot limit a write through a join or a view across shards",
			"its rows cannot be put in one order", "select the ids first, then change the rows by id"))
		return
	}
	c.Key = NewTarget(w.Schema, w.target.table).Columns[0]
	key := fetched{expr: w.qualified(ref{relation: w.target, column: c.Key.Name}), use: storedIn(c.Key.Column), asKey: true}
	if c.Order = w.newFetch(w.withText(w.query), w.rowsText(), w.orderText()+" FOR UPDATE", []fetched{key}); w.query.Limit != nil {
		spread.edits.replace(w.query.Limit.Span, RowLimit.marker())
		if len(w.stmt.Returning) > 0 {
			c.ReturningLimit = w.bound(w.query.Limit)
		}
	}
}
