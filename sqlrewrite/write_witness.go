package sqlrewrite

import (
	"regexp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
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
	// KeepsValues says that other stored code, such as an index's or a default's, cannot make the shards store different values.
	KeepsValues bool

	// timeless are the values that go straight into a column which cannot hold a time.
	timeless map[valueAt]bool
}

type valueAt struct {
	isParam bool
	index   int
}

// Compared are columns of a reference table that a trigger sets where no Witness sees it, so that the copies must be scanned.
type Compared struct {
	Table   catalog.Name
	Columns []catalog.Column
}

// mayTellTime finds the words that a server reads by its own clock, and the ways to spell a word otherwise.
var mayTellTime = regexp.MustCompile(`(?i)\b(now|today|tomorrow|yesterday)\b[^(]|(now|day|morrow)$|\\|'\s+'`)

// IsNeeded reports whether the copies could come to differ by a run with these values.
func (w *Witness) IsNeeded(shape string, v *Values) bool {
	needed := w.Computes || mayTellTime.MatchString(shape)
	for i, literal := range v.Literals {
		needed = needed || !w.timeless[valueAt{false, i}] && mayTellTime.MatchString(literal.Text)
	}
	for i, arg := range v.Args {
		needed = needed || !w.timeless[valueAt{true, i}] && mayTellTime.Match(arg.Data)
	}
	return needed
}

var timelessType = regexp.MustCompile(`^(jsonb?|bytea|boolean|real|double precision|numeric(\(.*\))?)$`)

// MayHoldTime reports whether a column's type may read the text 'now' by the clock.
func MayHoldTime(column catalog.Column) bool {
	return column.Class == catalog.Other && !timelessType.MatchString(column.Type)
}

// timelessValues keeps a plain INSERT from needing a Witness, and with it the right to read rows, for a word in its text.
func (w *writing) timelessValues() map[valueAt]bool {
	if w.stmt.Rows == nil {
		return nil
	}
	uses, names := map[valueAt]int{}, w.stmt.Columns
	for i := 0; w.stmt.Columns == nil && i < len(w.target.table.Columns); i++ {
		names = append(names, w.target.table.Columns[i].Name)
	}
	place := func(ref sqltext.Ref) valueAt { return valueAt{ref.Kind == sqltext.Param, ref.Index} }
	isValue := func(ref sqltext.Ref) bool { return ref.Kind == sqltext.Param || ref.IsLiteral() }
	for _, ref := range sqltext.Pieces(w.source(w.query.Span)) {
		if isValue(ref) {
			uses[place(ref)]++
		}
	}
	timeless := map[valueAt]bool{}
	for _, row := range unwrapped(w.stmt.Rows).Values {
		for at, e := range row.Args[:min(len(row.Args), len(names))] {
			if column := w.target.table.Column(names[at]); e.Kind == ast.Marker && isValue(e.Ref) && column != nil && !MayHoldTime(*column) {
				timeless[place(e.Ref)] = uses[place(e.Ref)] == 1
			}
		}
	}
	return timeless
}

// keepsValues holds for a plain INSERT, whose defaults are worked out once, unless a cast or a generated column has code.
func (w *writing) keepsValues() bool {
	table, onUse := w.target.table, w.Schema.Catalog.OnUse
	return w.isInsert() && w.stmt.Conflict == nil && !slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.Computed }) &&
		len(w.casts) == 0 && w.Schema.Catalog.FollowCalls(slices.Concat(onUse[""], onUse[table.Name.Name]), nil).Effects == 0
}

// compareAssigned has the copies compared by what a table's triggers may assign, and by their rows' keys.
func (w *writing) compareAssigned(table *catalog.Table) {
	c, assigns := w.copies(), table.Triggers.Assigns
	columns := slices.DeleteFunc(slices.Clone(table.Columns), func(column catalog.Column) bool {
		return !slices.Contains(assigns, column.Name) && !slices.Contains(assigns, "*") && !slices.Contains(table.PrimaryKey(), column.Name)
	})
	if len(assigns) > 0 && len(columns) > 0 && !slices.ContainsFunc(c.Compared, func(other Compared) bool { return other.Table == table.Name }) {
		c.Compared = append(c.Compared, Compared{table.Name, columns})
	}
}

func (w *writing) witness() *Witness {
	if !w.traits.WritesReturnRows {
		return nil
	}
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
	witness := &Witness{Clause: " RETURNING " + checksum, Returns: w.stmt.Returning != nil, timeless: w.timelessValues(), KeepsValues: w.keepsValues(),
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
