package sqlrewrite

import (
	"slices"
	"strconv"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// splittable are the aggregates whose partial results can be combined.
var splittable = []string{"count", "sum", "avg", "min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or", "bit_xor", "any_value", "grouping"}

func isSplittable(aggregate *ast.Expr) bool { return slices.Contains(splittable, aggregate.Op) }

func (k *cut) canSplitAggregates() bool {
	b := k.block
	if _, determined := k.dependents(b); !determined && k.pinnedColumns(b) == nil || len(b.aggregates) >= maxCombinations || !k.canEvaluate(b.sel.GroupBy...) ||
		k.exprUses(b.sel.GroupBy...).effects&(catalog.SetReturning|catalog.Volatile) != 0 {
		return false
	}
	return !slices.ContainsFunc(b.aggregates, func(e *ast.Expr) bool {
		byValue := e.Distinct && (e.Filter != nil || e.Op == "grouping")
		return !k.combines(e) || byValue || e.Sorted || k.roundsPartialSum(e) || k.needsHiddenDigits(b, e) && !k.canSeekExtreme(e) ||
			(e.Op == "avg" || strings.HasPrefix(e.Op, "bit_") && k.quirks.BitwiseStrings || k.untypedExtreme(e) != nil) && k.Options.Cautious || !k.canEvaluate(e.Args...)
	})
}

// splitAggregates has each shard aggregate its own rows. The arguments of DISTINCT aggregates become further groups.
func (k *cut) splitAggregates() {
	b, m := k.block, k.in.Merge
	m.shaped, k.shardSide = true, slices.Concat(b.sel.GroupBy, b.aggregates)
	k.keepMissingRowsNull()
	groups := slices.Clone(b.sel.GroupBy)
	// A key's values are never on two shards, so its distinct counts add up, unless further groups divide them.
	byKey := !b.sel.GroupingSets && k.pinnedColumns(b) == nil && !slices.ContainsFunc(b.aggregates, func(e *ast.Expr) bool {
		return e.Distinct && (e.Arity != 1 || k.rootedKey(b, k.columnOf(e.Args[0])).column == nil ||
			!slices.Contains(k.local.together, k.columnOf(e.Args[0]).relation))
	})
	for _, e := range b.aggregates {
		if e.Distinct && !byKey {
			groups = append(groups, e.Args...)
		}
	}
	for _, e := range fieldsOf(groups) {
		if !k.isConstant(e) {
			k.gather(k.identity(e), k.text(e))
		}
	}
	dependents, _ := k.dependents(b)
	picked := k.pickedColumns(b) // the shards need not group by these: they have the key
	for _, column := range dependents {
		if !slices.Contains(picked, column) {
			k.column(column)
		}
	}
	if len(m.columns) > 0 {
		m.tail = " GROUP BY " + joinEach(m.exports, ", ", func(at int) string { return strconv.Itoa(at + 1) })
	} else if len(groups) > 0 {
		m.tail = " HAVING count(*) > 0" // grouping by a constant gives no row for no rows
		k.gather("count(*)", "count(*)")
	}
	var arguments []string
	for _, e := range b.aggregates {
		if k.needsHiddenDigits(b, e) {
			k.outer.replace(e.Span, k.seekExtreme(e))
		} else if e.Op != "grouping" && (!e.Distinct || byKey) {
			k.outer.replace(e.Span, k.combine(e, &arguments))
		}
		k.in.untyped = append(k.in.untyped, k.untypedExtreme(e)...)
	}
	if len(m.columns) == 0 && k.extremes != nil {
		m.Limit, k.in.Compared = oneRow, []int{0} // it is read only for having a row
	}
	if len(m.columns) == 1 && k.isExtremeFloat(b) {
		k.in.extremeOf = b.query
	}
	if arguments != nil {
		k.in.Arguments = NewTemplate(k.with(k.inner, k.usesOf(b.query), b.sel.Span, "")+
			"SELECT "+named(arguments, "c", 0)+" FROM "+m.from+" LIMIT 0", k.traits)
	}
}

// isExtremeFloat reports whether b gives just the minimum or maximum of a float column, which is in the same order as a DOUBLE.
func (p *planner) isExtremeFloat(b *block) bool {
	if len(b.outputs) != 1 || len(b.sel.GroupBy) > 0 || b.sel.Having != nil || !slices.Equal(b.aggregates, []*ast.Expr{b.outputs[0].expr}) {
		return false
	}
	e := b.aggregates[0]
	if !isExtreme(e.Op) || len(e.Args) != 1 {
		return false
	}
	column := p.columnOf(e.Args[0]).tableColumn()
	return column != nil && (strings.HasPrefix(column.Type, "float") || strings.HasPrefix(column.Type, "double"))
}

// combine gathers the partial results of an aggregate, and writes what combines them.
func (k *cut) combine(e *ast.Expr, arguments *[]string) string {
	partial := func(function string) string {
		text := k.text(e)
		text = k.beside(e, function) + text[strings.IndexByte(text, '('):]
		if function == "count" && e.Op == "avg" && !e.Distinct && k.quirks.InfersParams && holdsMarker(text, sqltext.Param) {
			text = "count((" + k.text(e.Args[0]) + ") + 0e0)" // or it would expect a string, and a number would retype the sum
		}
		return k.name(k.gather(text, text))
	}
	switch e.Op {
	case "count":
		return "(" + k.Dialect.SumOfCounts(partial("count")) + ")"
	case "sum":
		k.in.aggregates = append(k.in.aggregates, combination{sums: partial("sum")})
	case "avg":
		k.in.aggregates = append(k.in.aggregates, combination{sums: partial("sum"), counts: partial("count")})
	case "bit_and", "bit_or", "bit_xor":
		whole := e.Op + "(" + partial(e.Op) + ")"
		if !k.quirks.BitwiseStrings {
			return whole
		}
		k.in.aggregates = append(k.in.aggregates, combination{ofNumbers: whole})
	default:
		return k.beside(e, e.Op) + "(" + partial(e.Op) + ")"
	}
	*arguments = append(*arguments, k.text(e.Args[0]))
	return "(" + marker(combineMarker, k.in.Index*maxCombinations+len(k.in.aggregates)-1) + ")"
}
