package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

// These keep a quotient's hidden digits without gathering all the rows that it may come from.

// operandsOf lists the largest parts of an expression of b that can be gathered with no loss, so that it can be computed from them.
func (p *planner) operandsOf(b *block, root *ast.Expr) (operands []*ast.Expr, ok bool) {
	ok = root != nil && !p.exprUses(root).volatile()
	root.Walk(func(e *ast.Expr) bool {
		ok = ok && e.Query == nil && e.Over == nil && p.refs[e].output == nil
		return ok
	})
	root.Walk(func(e *ast.Expr) bool {
		loses := p.hidesDigits(e) || p.givesAverage(b, e)
		if e.Kind == ast.Column || slices.Contains(b.aggregates, e) {
			ok = ok && (!loses || p.dividesOnOneShard(b, e))
		} else if loses || holdsMarker(p.source(e.Span), sqltext.Param) { // a parameter may give its expression any scale
			return true
		}
		if slices.Contains(b.aggregates, e) || !p.isConstant(e) {
			operands = append(operands, e)
		}
		return false
	})
	return operands, ok && operands != nil
}

// dividesOnOneShard reports whether e is an average, of no sharded table, that is its sum over its count.
func (p *planner) dividesOnOneShard(b *block, e *ast.Expr) bool {
	return e.Op == "avg" && slices.Contains(b.aggregates, e) && !p.usesOf(b.query).split && !p.hidesDigits(e) && p.isSurelyNumber(e.Args[0])
}

// overOperands makes an input of these operands, and writes the SELECT that computes e from them.
func (p *planner) overOperands(m *Merge, e *ast.Expr, operands []*ast.Expr, alias string) (*Input, string) {
	var names []string
	var changes edits
	gather := func(text string) string {
		names, m.exports = append(names, numbered(columnPrefix, len(names))), append(m.exports, len(m.columns))
		m.columns = append(m.columns, text)
		return "riffle_rows." + names[len(names)-1]
	}
	for _, operand := range operands {
		if text := p.source(operand.Span); operand.Kind == ast.Call && operand.Op == "avg" && !m.Split {
			arguments := text[strings.IndexByte(text, '('):]
			changes.replace(operand.Span, "("+gather("sum"+arguments)+" / NULLIF("+gather("count"+arguments)+", 0))")
		} else {
			changes.replace(operand.Span, gather(text))
		}
	}
	in := p.newInput(m, names)
	for i := range names {
		in.Compared = append(in.Compared, i) // a wider integer gives the same quotient
	}
	return in, "SELECT " + p.splice(e.Span, changes) + alias + " FROM " + in.marker() + " AS riffle_rows"
}

// quotientInput is wholeInput for a subquery that hands hidden digits to an expression.
func (p *planner) quotientInput(q *ast.Query) wholeInput {
	b := p.blocks[q]
	if !p.isOperand(q) || b.sel == nil || len(b.outputs) != 1 || b.sel.Distinct || len(b.windows) > 0 {
		return wholeInput{}
	}
	o := &b.outputs[0]
	operands, ok := p.operandsOf(b, o.expr)
	if !ok {
		return wholeInput{}
	}
	m := p.mergeOf(q, true)
	if m == nil {
		return wholeInput{}
	}
	in, text := p.overOperands(m, o.expr, operands, p.as(p.legalLabel(o)))
	if !p.usesOf(q).split {
		p.selectWithin(m, q)
	}
	return wholeInput{in, text}
}

// selectWithin moves the columns that were added to a merge of wholeOnOneShard into its query, which has one of its own.
func (p *planner) selectWithin(m *Merge, q *ast.Query) {
	end, further := q.Select.ItemList.End, strings.Join(m.columns[1:], ", ")
	for i := range m.columns {
		m.columns[i] = numbered(columnPrefix, i)
	}
	text := p.source(ast.Span{Start: q.Start, End: end}) + ", " + further + " " + p.source(ast.Span{Start: end, End: q.End})
	m.with = p.with(&context{}, p.usesOf(q), q.Span, m.from+" ("+strings.Join(m.columns, ", ")+") AS ("+text+")")
}

// allowWiderInputs lets the inputs of a subquery that gives only a quotient go inline, since their exact types cannot show.
func (p *planner) allowWiderInputs(q *ast.Query, inputs []*Input) {
	b := p.blocks[q]
	if !p.traits.QuotientsHideDigits || b == nil || !p.isOperand(q) || len(b.outputs) != 1 || !p.isQuotient(b.outputs[0].expr) ||
		len(p.usesOf(q).ctes) > 0 {
		return
	}
	for _, in := range inputs {
		for i := range in.names {
			in.Compared = union(in.Compared, []int{i})
		}
	}
}

// canSeekExtreme reports whether e is a min or max of numbers, whose row the shards can find by a reading of its own.
func (k *cut) canSeekExtreme(e *ast.Expr) bool {
	if e.Op != "min" && e.Op != "max" || k.usesOf(k.block.query).volatile() {
		return false
	}
	_, ok := k.operandsOf(k.block, e.Args[0])
	return ok && k.isSurelyNumber(e.Args[0])
}

// seekExtreme gathers the operands of that row.
func (k *cut) seekExtreme(e *ast.Expr) string {
	all, value := k.in.Merge, k.source(e.Args[0].Span)
	m := &Merge{Place: all.Place, writer: all.writer, Limit: oneRow}
	m.head, m.counted, m.from, m.flat = "SELECT", true, all.from, all.flat
	if m.where = "(" + value + ") IS NOT NULL"; all.where != "" {
		m.where = and(all.where, m.where)
	}
	m.Keys = []SortKey{k.sortKey(ast.Ordering{Descending: e.Op == "max"}, withAllDecimals(value), -1)}
	operands, _ := k.operandsOf(k.block, e.Args[0])
	in, text := k.overOperands(m, e.Args[0], operands, "")
	k.extremes = append(k.extremes, in)
	return e.Op + "((" + text + "))"
}

// readersFilters lists the conditions on r's columns that the reader of r's block has, if that block lends it hidden digits.
// They would have narrowed the block, had it been gathered whole.
func (p *planner) readersFilters(r *relation) (conjuncts []string) {
	readers := only(p.relations, func(other *relation) bool { return other.query != nil && unwrapped(other.query) == r.block.query })
	if len(readers) != 1 || r.nullable || !p.lendsHiddenDigits(readers[0]) {
		return nil
	}
	for _, c := range readers[0].block.conditions {
		passes := p.filtersAlone(c, readers[0]) && isSettled(c, readers[0]) && p.exprUses(c.expr).everywhere()
		var changes edits
		c.expr.Walk(func(e *ast.Expr) bool {
			if o := p.innerColumn(p.refs[e]); o != nil && o.ref.relation == r && o.ref.tableColumn() != nil {
				changes.replace(e.Span, p.qualified(o.ref))
			} else if e.Kind == ast.Column || e.Query != nil {
				passes = false
			}
			return passes
		})
		if passes {
			conjuncts = append(conjuncts, p.splice(c.expr.Span, changes))
		}
	}
	return conjuncts
}

// roundings lists the calls in r's block that round a quotient of r's, and that r's shards can evaluate.
func (p *planner) roundings(r *relation) (calls []*ast.Expr) {
	b := r.block
	if b.sel == nil || !b.counted || b.grouped() || !p.lendsHiddenDigits(r) {
		return nil
	}
	for _, root := range ownExprs(b.query) {
		root.Walk(func(e *ast.Expr) bool {
			found := isRounding(e) && slices.ContainsFunc(e.Args, p.hidesDigits) && !p.isConstant(e) && p.isArithmeticOf(r, e)
			if found {
				calls = append(calls, e)
			}
			return !found
		})
	}
	return calls
}

// isArithmeticOf reports whether e reads only r, and is NULL where an outer join finds no row of it.
func (p *planner) isArithmeticOf(r *relation, e *ast.Expr) bool {
	switch e = e.Bare(); {
	case e.Kind == ast.Column:
		return p.refs[e].relation == r
	case isRounding(e), e.Kind == ast.Operator && slices.Contains([]string{"+", "-", "*", "/"}, e.Op):
		return every(e.Args, func(operand *ast.Expr) bool { return p.isArithmeticOf(r, operand) })
	}
	return e.Kind == ast.Marker || e.Kind == ast.Literal
}

// readRoundings points r's block at the columns that its input has for them.
func (p *planner) readRoundings(c *context, r *relation) {
	calls := p.roundings(r)
	for _, call := range calls {
		// The ORDER BY of a DISTINCT must name the very column that is selected.
		first := slices.IndexFunc(calls, func(other *ast.Expr) bool { return p.identity(other) == p.identity(call) })
		c.edits.replace(call.Span, p.qualified(ref{relation: r, column: numbered(roundedPrefix, first)}))
	}
	if calls != nil {
		p.writeOutStars(&c.edits, r.block, p.gathered)
	}
}

const roundedPrefix = "riffle_rounded"
