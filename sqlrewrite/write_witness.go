package sqlrewrite

import (
	"regexp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// A Witness has each shard show what it wrote to its copy of a reference table, for all that the planner cannot foresee:
// text that is read as a time, functions that are not what they are declared to be, and the like.
type Witness struct {
	// Clause ends the statement, and makes it return each row's checksum after its own columns.
	Clause string
	// Returns says that it has such columns.
	Returns bool
	// Refusal, if not nil, says why Clause would change what the statement does.
	Refusal error
	// Computes says that the statement or the table's code does more than store and compare the values that are given.
	Computes bool
}

// mayTellTime finds the words that a server reads by its own clock, and the ways to spell a word otherwise.
var mayTellTime = regexp.MustCompile(`(?i)\b(now|today|tomorrow|yesterday)\b[^(]|(now|day|morrow)$|\\|'\s+'`)

// IsNeeded reports whether the copies could come to differ by a run with these values.
func (w *Witness) IsNeeded(shape string, v *Values) bool {
	return w.Computes || mayTellTime.MatchString(shape) ||
		slices.ContainsFunc(v.Literals, func(l sqltext.Literal) bool { return mayTellTime.MatchString(l.Text) }) ||
		slices.ContainsFunc(v.Args, func(arg db.Value) bool { return mayTellTime.Match(arg.Data) })
}

func (w *writing) witness() *Witness {
	target := w.targets[0]
	var assigned []string
	hasTriggers := false
	for _, part := range w.Schema.Catalog.Tables {
		if code := part.Triggers; code != nil && (part == w.target.table || part.Parent == w.target.table.Name) {
			// A server takes no RETURNING where a rule does something instead.
			assigned, hasTriggers = append(assigned, code.Assigns...), hasTriggers || code.Assigns != nil || !slices.Contains(code.Mentions, "instead")
		}
	}
	var shown []string
	for _, column := range target.table.Columns {
		if target != w.target || w.mayWrite(column, assigned) {
			shown = append(shown, w.qualified(ref{relation: target, column: column.Name}))
		}
	}
	checksum := w.Dialect.Checksum(shown)
	if checksum == "" {
		return nil
	}
	witness := &Witness{Clause: " RETURNING " + checksum, Returns: w.stmt.Returning != nil,
		Computes: hasTriggers || len(w.relations) > 1 || w.computes()}
	if witness.Returns {
		witness.Clause = ", " + checksum
	} else if w.target.table.RowSecurity && !w.isInsert() && !w.readsTarget() {
		witness.Refusal = sqlerr.Refuse("cannot check that this write keeps the copies of "+w.target.name+" alike",
			"row security may hide the rows that it changes", "add a RETURNING, or give plain values")
	}
	return witness
}

// mayWrite leaves out the columns that the statement neither sets nor finds its rows by. Adopted copies may differ in those.
func (w *writing) mayWrite(column catalog.Column, byTriggers []string) bool {
	keys := w.uniqueKeys(w.target)
	inserts := w.isInsert() && (w.stmt.Columns == nil || slices.Contains(w.stmt.Columns, column.Name))
	return inserts || len(keys) == 0 || slices.Contains(keys[0], column.Name) || column.Computed ||
		slices.Contains(byTriggers, column.Name) || slices.Contains(byTriggers, "*") ||
		slices.ContainsFunc(w.assignments(), func(a assignment) bool { return a.base.column == column.Name })
}

func (w *writing) computes() bool {
	return slices.ContainsFunc(slices.Concat(w.calls, w.casts), func(e *ast.Expr) bool {
		isFrozen := e.Kind == ast.Call && len(e.Args) == 0 && w.callVariance(e) != 0
		return !isFrozen && !w.stmt.ReturningClause.Holds(e.Span) && (e.Kind != ast.Cast || e.Args[0].Kind != ast.Marker)
	})
}

func (w *writing) readsTarget() bool {
	exprs := []*ast.Expr{w.stmt.Where}
	for _, a := range w.stmt.Set {
		exprs = append(exprs, a.Value)
	}
	return slices.Contains(w.exprUses(exprs...).free, w.targets[0])
}
