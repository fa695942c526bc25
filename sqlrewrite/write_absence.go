package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// Absence describes a change that acts on what other shards do not have, as an orphan clean-up does.
// Its own rows are read later than theirs, so a row that commits in between, along with its parent, would pass for an orphan.
type Absence struct {
	// OwnWrites says that it may change what it reads, so that its inputs cannot be compared afterwards.
	OwnWrites bool
	// Limited says that a LIMIT picks among the rows, so that one which drops out gives its place to another.
	Limited bool
}

// absence is nil if a missing row can only keep a row from changing, or if nothing may be read twice.
func (w *writing) absence() *Absence {
	if w.locks || !w.mayReadTwice() {
		return nil
	}
	found, limited := false, false
	for q := range w.queryUses {
		found, limited = found || w.missesRows(q), limited || isLimited(q)
	}
	if !found {
		return nil
	}
	written := w.cascadesTo()
	for _, r := range w.targets {
		written = append(written, w.baseTable(r).table)
	}
	return &Absence{Limited: limited, OwnWrites: slices.ContainsFunc(w.relations, func(r *relation) bool {
		return r != w.target && !slices.Contains(w.targets, r) && isAmong(r.table, written)
	})}
}

// mayReadTwice reports whether all that is read before the write is free of chance and of side effects.
func (w *writing) mayReadTwice() bool {
	if w.usesOf(w.query).volatile() {
		for q, u := range w.queryUses {
			if q != w.query && u.volatile() {
				return false
			}
		}
		return !w.assignsInside && !w.exprUses(w.readBeforehand()...).volatile() &&
			every(w.block.relations, func(r *relation) bool { return !w.relationUses(r).volatile() })
	}
	return !w.assignsInside
}

// missesRows reports whether q itself may give a row, or another value, for the lack of a row elsewhere.
func (w *writing) missesRows(q *ast.Query) bool {
	b := w.blocks[q]
	if b == nil {
		return q.SetOp == "except" && liesElsewhere(w.usesOf(q.Right))
	}
	// A subquery in SET of one named row is what one database would have seen, had it waited for that row.
	values := ownExprs(q)
	if q == w.query && w.namesOneRow() {
		values = nil
	}
	return b.sel != nil && b.grouped() && w.isCorrelated(q) && (w.exists[q] || w.lookedFor[q] != nil || w.isLateral(q)) ||
		slices.ContainsFunc(b.relations, func(r *relation) bool { return r.nullable && liesElsewhere(w.relationUses(r)) }) ||
		slices.ContainsFunc(b.conditions, func(c condition) bool { return c.expr != nil && w.passesWithout(c.expr) }) ||
		slices.ContainsFunc(values, func(e *ast.Expr) bool { return holdsQuery(e, w.isCorrelated) })
}

// passesWithout reports whether a condition may hold because one of its subqueries lacks a row.
func (w *writing) passesWithout(e *ast.Expr) bool {
	readsElsewhere := func(q *ast.Query) bool { return liesElsewhere(w.usesOf(q)) }
	switch e = e.Bare(); {
	case e.Kind == ast.And, e.Kind == ast.Or:
		return slices.ContainsFunc(e.Args, w.passesWithout)
	case e.Kind == ast.Subquery && e.Op == "exists":
		return false
	case w.toleratesNewRows(e):
		return false
	case e.Kind == ast.In && !e.Negated, (e.Kind == ast.Compare || e.Kind == ast.Any) && e.Op == "=":
		return slices.ContainsFunc(e.Args, func(operand *ast.Expr) bool { return holdsQuery(operand, w.isCorrelated) })
	}
	return holdsQuery(e, readsElsewhere)
}

// toleratesNewRows reports whether e keeps a column below a maximum or above a minimum, which further rows can only widen,
// or compares it with an average, which none of them decides.
func (w *writing) toleratesNewRows(e *ast.Expr) bool {
	if e.Kind != ast.Compare || !slices.Contains([]string{"<", "<=", ">", ">="}, e.Op) || w.columnOf(e.Args[0]).column == "" {
		return false
	}
	bound := e.Args[1].Bare()
	if bound.Kind == ast.Operator && len(bound.Args) == 2 && (bound.Op == "+" || bound.Op == "-") && w.isConstant(bound.Args[1]) {
		bound = bound.Args[0].Bare()
	}
	if bound.Kind != ast.Subquery || w.isCorrelated(bound.Query) {
		return false
	}
	b, widening := w.blocks[unwrapped(bound.Query)], "min"
	if e.Op[0] == '<' {
		widening = "max"
	}
	return b != nil && len(b.aggregates) == 1 && isOutput(b, b.aggregates[0]) && (b.aggregates[0].Op == widening || b.aggregates[0].Op == "avg")
}

func (w *writing) isCorrelated(q *ast.Query) bool {
	u := w.usesOf(q)
	return liesElsewhere(u) && len(u.free) > 0
}

func (w *writing) isLateral(q *ast.Query) bool {
	return slices.ContainsFunc(w.relations, func(r *relation) bool { return r.query != nil && unwrapped(r.query) == q })
}

func liesElsewhere(u *uses) bool { return u.split || u.unlisted }

func holdsQuery(root *ast.Expr, meets func(*ast.Query) bool) (found bool) {
	root.Walk(func(e *ast.Expr) bool {
		found = found || e.Query != nil && meets(e.Query)
		return !found
	})
	return found
}

// namesOneRow reports whether its conditions give a unique key of the target.
func (w *writing) namesOneRow() bool {
	return slices.ContainsFunc(w.uniqueKeys(w.target), func(key []string) bool { return holdsAll(w.fixedColumns(w.target), key) })
}
