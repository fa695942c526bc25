package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

func writes(q *ast.Query) bool {
	return q.Write != nil || slices.ContainsFunc(q.With, func(c *ast.CTE) bool { return c.Query.Write != nil })
}

func firstSelect(q *ast.Query) *ast.Select {
	for q.Select == nil && q.Write == nil && q.Values == nil {
		q = parts(q)[0]
	}
	return q.Select
}

func isWriteCTE(c *ast.CTE) bool { return c.Query.Write != nil }

// parts lists the queries that q combines or wraps.
func parts(q *ast.Query) []*ast.Query {
	switch {
	case q.Inner != nil:
		return []*ast.Query{q.Inner}
	case q.Left != nil:
		return []*ast.Query{q.Left, q.Right}
	case q.Write != nil && q.Write.Rows != nil:
		return []*ast.Query{q.Write.Rows}
	}
	return nil
}

// unwrapped takes off the brackets that add nothing to a query.
func unwrapped(q *ast.Query) *ast.Query {
	for q.Inner != nil && q.With == nil && q.OrderBy == nil && !isLimited(q) && q.Lock.Empty() && q.Into == nil {
		q = q.Inner
	}
	return q
}

func isLimited(q *ast.Query) bool { return q.Limit != nil || q.Offset != nil }

// ownExprs lists q's expressions outside its FROM and WHERE.
func ownExprs(q *ast.Query) []*ast.Expr {
	list := slices.Clone(q.Values)
	var items []ast.Item
	if s := q.Select; s != nil {
		items, list = s.Items, slices.Concat(s.DistinctOn, s.GroupBy, []*ast.Expr{s.Having})
		for _, window := range s.Windows {
			list = append(list, window.Exprs()...)
		}
	} else if w := q.Write; w != nil {
		assignments := w.Set
		if items = w.Returning; w.Conflict != nil {
			assignments, list = slices.Concat(w.Set, w.Conflict.Set), append(list, w.Conflict.Where)
		}
		for _, a := range assignments {
			list = append(list, a.Value)
		}
		list = append(list, subscripts(assignments)...)
	}
	for _, item := range items {
		list = append(list, item.Expr)
	}
	for _, o := range q.OrderBy {
		list = append(list, o.Expr)
	}
	return slices.DeleteFunc(list, func(e *ast.Expr) bool { return e == nil })
}

// assignedName splits the left side of an assignment into its column, and the subscripts that pick an element of it.
func assignedName(e *ast.Expr) (column *ast.Expr, subscripts []*ast.Expr) {
	for ; len(e.Names) == 0 && len(e.Args) > 0; e = e.Args[0] {
		subscripts = slices.Concat(e.Args[1:], subscripts)
	}
	return e, subscripts
}

func subscripts(set []ast.Assignment) (list []*ast.Expr) {
	for _, a := range set {
		for _, left := range a.Columns {
			_, own := assignedName(left)
			list = append(list, own...)
		}
	}
	return list
}

func orderExprs(q *ast.Query) (exprs []*ast.Expr) {
	for _, o := range q.OrderBy {
		exprs = append(exprs, o.Expr)
	}
	return exprs
}

func lastName(column *ast.Expr) string {
	if len(column.Names) == 0 {
		return ""
	}
	return column.Names[len(column.Names)-1]
}

func isDefault(e *ast.Expr) bool {
	return e == nil || e.Bare().Kind == ast.Keyword && e.Bare().Op == "default"
}

func isUntyped(e *ast.Expr) bool {
	return e.Kind == ast.Keyword || e.Kind == ast.Marker || e.Kind == ast.Literal && e.Ref.Kind == sqltext.String
}

// fieldsOf lists the values in these expressions, with those of a row in its place.
func fieldsOf(exprs []*ast.Expr) (fields []*ast.Expr) {
	for _, e := range exprs {
		if e.Bare().Kind == ast.Row {
			fields = append(fields, fieldsOf(e.Bare().Args)...)
		} else {
			fields = append(fields, e)
		}
	}
	return fields
}

// uncast takes off the brackets and the casts round an expression.
func uncast(e *ast.Expr) *ast.Expr {
	for e = e.Bare(); e.Kind == ast.Cast; {
		e = e.Args[0].Bare()
	}
	return e
}

// hasCustomOrder reports whether q sorts by an operator of its own choice.
func hasCustomOrder(q *ast.Query) bool {
	return slices.ContainsFunc(q.OrderBy, func(o ast.Ordering) bool { return o.Custom })
}
