package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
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
	isOnlyShown := !p.isOperand(b.query) && isOutput(b, e)
	return e.Op == "sum" || e.Op == "avg" || (e.Op == "min" || e.Op == "max") && b.sel.GroupList.Empty() && !isOnlyShown
}

func isOutput(b *block, e *ast.Expr) bool {
	return slices.ContainsFunc(b.outputs, func(o output) bool { return o.expr != nil && o.expr.Bare() == e })
}

// passesHiddenDigits reports whether q hands them to an expression.
func (p *planner) passesHiddenDigits(q *ast.Query) bool {
	b := p.blocks[unwrapped(q)]
	if !p.traits.QuotientsHideDigits || b == nil || p.usesOf(q).paged {
		return false
	} else if p.isOperand(b.query) {
		return slices.ContainsFunc(b.outputs, func(o output) bool {
			return p.hidesDigits(o.expr) && !p.storesValue(b, o.expr) || p.givesAverage(b, o.expr)
		})
	}
	return slices.ContainsFunc(p.relations, func(r *relation) bool { return r.query == q && p.lendsHiddenDigits(r) })
}

// lendsHiddenDigits reports whether a server would merge r into its reader, which then computes with a quotient of r's.
func (p *planner) lendsHiddenDigits(r *relation) bool { return p.lendsOutside(r, nil) }

// lendsOutside is that, for the uses that lie in none of these expressions.
func (p *planner) lendsOutside(r *relation, evaluated []*ast.Expr) bool {
	if !p.traits.QuotientsHideDigits || r.query == nil || p.usesOf(r.query).paged {
		return false
	} else if b := p.blocks[unwrapped(r.query)]; b == nil || b.sel == nil || b.shaped() || isLimited(r.query) || isLimited(b.query) {
		return false
	}
	for e, column := range p.refs {
		isEvaluated := slices.ContainsFunc(evaluated, func(whole *ast.Expr) bool { return whole.Holds(e.Span) })
		if column.relation == r && !isEvaluated && p.hidesDigits(e) && !p.needsNoHiddenDigits(r, e) {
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

// storesValue reports whether a server puts an output in a table, to sort b's groups. That keeps only the digits that are shown.
func (p *planner) storesValue(b *block, value *ast.Expr) bool {
	return !b.sel.GroupList.Empty() && !holdsAggregate(b, value) &&
		slices.ContainsFunc(orderExprs(b.query), func(e *ast.Expr) bool { return holdsAggregate(b, e) })
}

func holdsAggregate(b *block, e *ast.Expr) bool {
	return e != nil && slices.ContainsFunc(b.aggregates, func(aggregate *ast.Expr) bool { return e.Holds(aggregate.Span) })
}

func (p *planner) givesAverage(b *block, root *ast.Expr) (gives bool) {
	root.Walk(func(e *ast.Expr) bool {
		gives = gives || e.Op == "avg" && slices.Contains(b.aggregates, e) && b.sel.GroupList.Empty()
		return !gives && !isRounding(e)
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
		} else if e.Kind == ast.Operator {
			hides = hides || p.hidesFloatDigits(e, false) ||
				e.Op == "/" && !slices.Contains(exactDivisors, p.source(e.Args[1].Span)) && !slices.ContainsFunc(e.Args, p.isFloatColumn)
		}
		rounds := e.Kind == ast.Cast || e.Kind == ast.Compare || isRounding(e)
		return !rounds
	})
	return hides
}

func isRounding(e *ast.Expr) bool {
	return e.Kind == ast.Call && (e.Op == "round" || e.Op == "floor" || e.Op == "truncate")
}

func (p *planner) isFloatColumn(e *ast.Expr) bool {
	base := p.baseOf(p.columnOf(e)).tableColumn()
	return base != nil && (base.Type == "double" || base.Type == "float")
}

func (p *planner) isSurelyNumber(e *ast.Expr) bool {
	switch e = e.Bare(); {
	case e.Kind == ast.Column:
		base := p.baseOf(p.columnOf(e)).tableColumn()
		return base != nil && isNumber(base)
	case e.Kind == ast.Marker, e.Kind == ast.Literal:
		return e.Ref.Kind != sqltext.String && e.Ref.Kind != sqltext.Param
	case e.Kind == ast.Keyword:
		return e.Op == "null"
	case e.Kind == ast.Operator && (e.Op == "/" || e.Op == "*"), e.Kind == ast.Negate:
		return true
	}
	passed := passedValues(e)
	return passed != nil && every(passed, p.isSurelyNumber)
}

// passDigits are the operators and functions whose result keeps an operand's hidden digits.
var passDigits = strings.Fields("+ - * abs sum min max coalesce ifnull nullif greatest least")

// passedValues lists the operands whose hidden digits e keeps.
func passedValues(e *ast.Expr) (values []*ast.Expr) {
	switch computes := e.Kind == ast.Operator || e.Kind == ast.Call; {
	case e.Kind == ast.Negate, computes && slices.Contains(passDigits, e.Op):
		return e.Args
	case computes && e.Op == "if" && len(e.Args) > 0:
		return e.Args[1:]
	case e.Kind == ast.Case:
		last := len(e.Args) - 1
		if e.Op == "else" {
			values, last = append(values, e.Args[last]), last-1
		}
		for i := last; i > 0; i -= 2 {
			values = append(values, e.Args[i])
		}
	}
	return values
}

// withAllDecimals writes a number so that it shows its hidden digits.
func withAllDecimals(number string) string {
	const mostDecimals = 30
	return "(" + number + ") + 0." + strings.Repeat("0", mostDecimals)
}
