package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// On some engines a quotient has more digits than it shows. Those are lost when it is gathered, so where they count,
// its operands are gathered in its place.

// exactDivisors leave a quotient no more digits than it shows.
var exactDivisors = []string{"1", "2", "4", "5", "8", "10", "100", "100.0", "1000", "1000.0", "10000"}

// needsHiddenDigits reports whether they count in an aggregate of b. A server's own groups may lose those of an extreme.
func (p *planner) needsHiddenDigits(b *block, e *ast.Expr) bool {
	if !p.traits.QuotientsHideDigits || !slices.ContainsFunc(e.Args, p.hidesDigits) {
		return false
	}
	isOnlyShown := !p.isOperand(b.query) && slices.ContainsFunc(b.outputs, func(o output) bool { return o.expr != nil && o.expr.Bare() == e })
	return e.Op == "sum" || e.Op == "avg" || (e.Op == "min" || e.Op == "max") && b.sel.GroupList.Empty() && !isOnlyShown
}

// passesHiddenDigits reports whether q hands them to an expression.
func (p *planner) passesHiddenDigits(q *ast.Query) bool {
	b := p.blocks[unwrapped(q)]
	if !p.traits.QuotientsHideDigits || b == nil || p.usesOf(q).paged {
		return false
	} else if p.isOperand(b.query) {
		return slices.ContainsFunc(b.outputs, func(o output) bool { return p.hidesDigits(o.expr) || p.givesAverage(b, o.expr) })
	}
	return slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query == q && p.lendsHiddenDigits(r) })
}

// lendsHiddenDigits reports whether a server would merge r into its reader, which then computes with a quotient of r's.
func (p *planner) lendsHiddenDigits(r *relation) bool {
	if !p.traits.QuotientsHideDigits || r.query == nil || p.usesOf(r.query).paged {
		return false
	} else if b := p.blocks[unwrapped(r.query)]; b == nil || b.sel == nil || b.shaped() || isLimited(r.query) || isLimited(b.query) {
		return false
	}
	for e, column := range p.refs {
		if column.relation == r && p.hidesDigits(e) && !p.needsNoHiddenDigits(r, e) {
			return true
		}
	}
	return false
}

// needsNoHiddenDigits reports whether a use of r's column only shows it or sorts by it, or is tested on r's own shards.
func (p *planner) needsNoHiddenDigits(r *relation, e *ast.Expr) bool {
	b := r.block
	isIt := func(other *ast.Expr) bool { return other != nil && other.Bare() == e }
	return slices.ContainsFunc(orderExprs(b.query), isIt) ||
		b.query == unwrapped(p.root) && slices.ContainsFunc(b.outputs, func(o output) bool { return isIt(o.expr) }) ||
		p.isLocal(r) && slices.ContainsFunc(b.conditions, func(c condition) bool {
			return p.filtersAlone(c, r) && c.expr.Holds(e.Span) && isSettled(c, r) && p.exprUses(c.expr).everywhere()
		})
}

func (p *planner) givesAverage(b *block, root *ast.Expr) (gives bool) {
	root.Walk(func(e *ast.Expr) bool {
		gives = gives || e.Op == "avg" && slices.Contains(b.aggregates, e) && b.sel.GroupList.Empty()
		return !gives
	})
	return gives
}

// isOperand reports whether q is a subquery whose values an expression reads.
func (p *planner) isOperand(q *ast.Query) bool {
	for subquery, onlyExists := range p.exists {
		if unwrapped(subquery) == q {
			return !onlyExists
		}
	}
	return false
}

func (p *planner) hidesDigits(root *ast.Expr) (hides bool) {
	root.Walk(func(e *ast.Expr) bool {
		if o := p.innerColumn(p.refs[e]); o != nil {
			hides = hides || p.hidesDigits(o.expr)
		} else if e.Kind == ast.Operator && e.Op == "/" {
			hides = hides || !slices.Contains(exactDivisors, p.source(e.Args[1].Span))
		}
		rounds := e.Kind == ast.Cast || e.Kind == ast.Compare || e.Kind == ast.Call && (e.Op == "round" || e.Op == "floor" || e.Op == "truncate")
		return !rounds
	})
	return hides
}

// withStoredDigits writes a value for a column so that it shows all the digits that the column would be given.
func (p *planner) withStoredDigits(e *ast.Expr, target *catalog.Column) string {
	const mostDecimals = 30
	if !p.traits.QuotientsHideDigits || target == nil || !isNumber(target) || !p.isQuotient(e) {
		return p.source(e.Span)
	}
	return "(" + p.source(e.Span) + ") + 0." + strings.Repeat("0", mostDecimals)
}

// showStoredDigits does that in the query of an INSERT, unless a server would put its rows in a table first.
func (in *inserting) showStoredDigits(q *ast.Query) (changes edits) {
	b := in.blocks[q]
	if q.Select == nil || !b.counted || b.sel.Distinct ||
		slices.ContainsFunc(in.relations, func(r *relation) bool { return r != in.target && r.table == in.target.table }) {
		return nil
	}
	for at, o := range b.outputs {
		if name := in.names[at]; o.expr != nil && in.rows.Target.find(name) < 0 {
			if text := in.withStoredDigits(o.expr, in.column(name)); text != in.source(o.expr.Span) {
				changes.replace(o.expr.Span, text)
			}
		}
	}
	return changes
}

// passDigits are the operators and functions whose result keeps an operand's hidden digits.
var passDigits = strings.Fields("+ - * abs sum min max coalesce ifnull nullif")

// isQuotient reports whether e is a number that may have hidden digits.
func (p *planner) isQuotient(e *ast.Expr) bool {
	if e == nil {
		return false
	}
	e = e.Bare()
	switch o, computes := p.innerColumn(p.refs[e]), e.Kind == ast.Operator || e.Kind == ast.Call; {
	case o != nil:
		return p.isQuotient(o.expr)
	case e.Kind == ast.Subquery && e.Op == "":
		outputs, _ := p.outputsOf(e.Query)
		return len(outputs) == 1 && p.isQuotient(outputs[0].expr)
	case e.Kind == ast.Negate, computes && slices.Contains(passDigits, e.Op):
		return slices.ContainsFunc(e.Args, p.isQuotient)
	default:
		return computes && (e.Op == "/" || e.Op == "avg")
	}
}
