package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
)

// A context is one text in which inputs take the place of what the shard that gets it cannot read.
type context struct {
	edits edits
	// remote says that several shards will get the text, and not only the one that finishes the query.
	remote   bool
	finished []*ast.Query
}

func (p *planner) planRead() (*Read, error) {
	read := &Read{Into: p.root.Into != nil, Temporary: p.temporaryNames()}
	if m := p.mergeOf(unwrapped(p.root), false); m != nil {
		read.Merge, read.Inputs = m, p.schedule(true, m.texts()...)
	} else {
		c, u := &context{}, p.usesOf(p.root)
		for _, shared := range u.ctes {
			if p.isReadOnce(shared) {
				p.gatherWhole(c, shared.Query)
			}
		}
		p.finishQuery(c, p.root)
		p.checkGatheredSearches(c)
		final := p.render(p.whole(), c.edits)
		read.Final, read.Inputs = p.writer().template(final), p.schedule(false, final)
		read.Final.afresh = p.afresh || p.losesOuterColumns(true)
		read.Place = p.placeOf(u, nil)
		read.Place.Split, read.Resident = false, !p.Options.Isolated && (u.reference || u.unlisted)
		read.Rereads = p.quirks.OpensTemporaryOnce && slices.ContainsFunc(u.ctes, p.isShared)
		read.NeedsSession = u.hiddenTables || u.effects&(catalog.FirstShard|catalog.AsksTransaction) != 0
		read.footing = p.footingOf(final, u)
	}
	read.InputCount = len(p.inputs)
	if p.err != nil {
		return nil, p.err
	}
	return read, nil
}

func (p *planner) temporaryNames() (names []string) {
	for _, r := range p.relations {
		if r.source.Kind == ast.Table && r.cte == nil && p.isTemporary(r.source.Name) {
			names = union(names, []string{p.source(r.source.NameSpan)})
		}
	}
	return names
}

// sending makes the context of a local text.
func (p *planner) sending(l *locality) *context {
	c := &context{remote: true}
	p.send(c, l)
	return c
}

// send gathers the subqueries and tables that the shards' text reads.
func (p *planner) send(c *context, l *locality) {
	for _, q := range l.sentQueries {
		p.finishQuery(c, q)
	}
	for _, r := range l.sentTables {
		if p.gatherRelation(c, r, nil); len(r.block.relations) == 1 && r.block.sel != nil {
			p.keepConditions(c, r.block.query)
		}
	}
}

func (p *planner) mustGather(c *context, u *uses) bool {
	if c.remote {
		return !u.everywhere()
	}
	return u.split || u.paged || p.Options.Isolated && (u.unlisted || u.reference)
}

// finishQuery edits q so that it reads inputs in place of all that must be gathered.
func (p *planner) finishQuery(c *context, q *ast.Query) {
	if slices.Contains(c.finished, q) || !p.mustGather(c, p.usesOf(q)) || q != p.root && p.gatherWhole(c, q) {
		return
	}
	c.finished = append(c.finished, q)
	earlier := len(p.inputs)
	p.checkOrder(q)
	p.checkDistinctTests(q)
	switch u := p.usesOf(q); {
	case p.pagings[q] != nil:
		p.fail(sqlerr.Refuse("cannot page through this query", "its order cannot be merged, or it depends on an outer query",
			"sort by plain columns or steady expressions, and name the columns of functions in FROM"))
	case !q.Lock.Empty() || q.Write != nil:
		p.fail(sqlerr.Refuse("cannot lock or change rows in a query that combines rows of several shards",
			"it would act on copies", "select the ids first, then lock or change the rows by id"))
	case c.remote && (u.volatile() || u.effects&catalog.FirstShard != 0 || u.system || p.picksAtRandom(q)):
		p.fail(sqlerr.Refuse("cannot send this subquery to several shards", "each would give it another value",
			"run it first, and pass its result as a value"))
	}
	for _, definition := range q.With {
		if q.Recursive && p.ctes[definition].recursive {
			p.finishQuery(c, definition.Query)
		}
	}
	for _, part := range parts(q) {
		p.finishQuery(c, part)
	}
	if b := p.blocks[q]; q.Select == nil || !p.gatherJoined(c, b) {
		if b != nil {
			p.gatherRelations(c, b)
		}
		p.finishExprs(c, ownExprs(q)...)
	}
	p.finishExprs(c, q.Limit, q.Offset)
	p.keepConditions(c, q)
	p.avoidGatheredLookup(c, p.blocks[q])
	p.keepOffset(c, q)
	p.keepGatheredNullGroups(c, p.blocks[q])
	p.keepUnmerged(c, q)
	p.allowWiderInputs(q, p.inputs[earlier:])
}

// picksAtRandom reports whether q's LIMIT or DISTINCT ON may choose among rows that its order does not tell apart.
func (p *planner) picksAtRandom(q *ast.Query) bool {
	b := p.blocks[q]
	if b == nil || b.sel == nil || len(p.usesOf(q).free) > 0 {
		return b == nil && isLimited(q)
	}
	missing, enough := p.tieBreakers(b, orderExprs(q))
	return (isLimited(q) && !q.WithTies || b.sel.DistinctOn != nil) && (len(missing) > 0 || !enough)
}

func (p *planner) finishExprs(c *context, exprs ...*ast.Expr) {
	for _, root := range exprs {
		root.Walk(func(e *ast.Expr) bool {
			if e.Query != nil {
				p.finishQuery(c, e.Query)
			}
			return true
		})
	}
}

// gatherWhole makes all of a subquery one input, if the shards can answer it as a merge.
func (p *planner) gatherWhole(c *context, q *ast.Query) bool {
	w, tried := p.wholeInputs[q]
	if !tried {
		if p.passesHiddenDigits(q) {
			w = p.quotientInput(unwrapped(q))
		} else {
			w = p.wholeInput(unwrapped(q), p.exists[q], p.exists[q] || p.compared[q.Span])
		}
		if w.input != nil && p.losesConditions(q) && !p.looksUpExactly(q) {
			w.text += secondTable
		} else if w.input != nil && p.mustStayUnmerged(q) {
			w.text += unmerged
		}
		p.wholeInputs[q] = w
	}
	if w.input != nil {
		c.finished = append(c.finished, q)
		c.edits.replace(q.Span, w.text)
	}
	return w.input != nil
}

// wholeInput is the input that has all of a subquery's rows, and the text that stands for the subquery.
type wholeInput struct {
	input *Input
	text  string
}

func (p *planner) wholeInput(q *ast.Query, oneIsEnough, onlyCompared bool) wholeInput {
	m := p.mergeOf(q, true)
	outputs, _ := p.outputsOf(q)
	if m == nil {
		return wholeInput{}
	}
	p.carryOutputs(m, q)
	m.stored = p.quirks.StoringWidens && isLimited(q) && m.Paging == nil &&
		slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query != nil && unwrapped(r.query) == q })
	m.flat = p.mayUniteUnsigned(q)
	if oneIsEnough && !isLimited(q) && m.Paging == nil {
		m.Limit = oneRow
	}
	if p.sets[q] && !m.shaped && m.Paging == nil && p.mayDropDuplicates(q) {
		m.head, m.shaped = "SELECT DISTINCT", true
	}
	var names, items []string
	for i := range outputs {
		// A bare literal stays in the text, where it may still take its type from what it meets.
		if o := &outputs[i]; q.Select != nil && o.expr != nil && isUntyped(o.expr.Bare()) {
			items = append(items, p.source(o.expr.Span)+p.as(p.legalLabel(o)))
		} else {
			names, m.exports = append(names, numbered(columnPrefix, i)), append(m.exports, i)
			items = append(items, names[len(names)-1]+p.as(p.legalLabel(o)))
		}
	}
	if names == nil {
		names, m.exports, m.columns = []string{"riffle_one"}, []int{len(m.columns)}, append(m.columns, "1")
	}
	in := p.newInput(m, names)
	for i := 0; onlyCompared && i < len(names); i++ {
		in.Compared = append(in.Compared, i)
	}
	head := "SELECT "
	if sel := firstSelect(q); sel != nil && !sel.CountsRows.Empty() { // the first SELECT of a UNION says it for all
		head += p.source(sel.CountsRows) + " "
	}
	return wholeInput{in, head + strings.Join(items, ", ") + " FROM " + in.marker() + " AS riffle_rows"}
}
