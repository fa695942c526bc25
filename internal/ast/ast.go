// Package ast is the engine-neutral model of a statement.
//
// Every node knows its span in the statement's shape, so that rewrites splice text and never print a tree.
package ast

import (
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// Span is a stretch of a shape. A clause that is absent has an empty span, at the place where it would stand.
type Span struct{ Start, End int }

// Empty reports whether the span holds no text.
func (s Span) Empty() bool { return s.Start == s.End }

// Holds reports whether other lies within s.
func (s Span) Holds(other Span) bool { return s.Start <= other.Start && other.End <= s.End }

// Query is a SELECT, a set operation, a VALUES list or a write, with the clauses round it.
type Query struct {
	Span
	With      []*CTE
	Recursive bool

	// Body spans the one of these that is set.
	Body        Span
	Select      *Select
	Left, Right *Query // joined by SetOp: "union", "intersect" or "except"
	SetOp       string
	All         bool
	Values      []*Expr // of kind Row
	Inner       *Query  // in brackets
	Write       *Write

	OrderBy []Ordering
	// Limit is nil with no LIMIT and with LIMIT ALL. FETCH FIRST ROW has one with an empty span.
	Limit, Offset *Expr
	WithTies      bool
	Lock          Span // FOR UPDATE and its like
	Into          []string
}

// CTE is an entry of WITH.
type CTE struct {
	Span
	Name    string
	Columns []string
	Query   *Query
}

// Ordering is an entry of ORDER BY.
type Ordering struct {
	Span
	Expr                  *Expr
	Descending            bool
	NullsFirst, NullsLast bool
	// Custom is USING with an operator other than < and >.
	Custom bool
}

// Select is one SELECT, up to its ORDER BY.
type Select struct {
	Span
	// Head is SELECT and the words after it, such as DISTINCT.
	Head       Span
	Distinct   bool
	DistinctOn []*Expr
	// CountsRows is SQL_CALC_FOUND_ROWS.
	CountsRows Span

	Items    []Item
	ItemList Span
	From     []*Source
	FromList Span // without the keyword
	Where    *Expr

	// Tail spans GROUP BY, HAVING and WINDOW; GroupList, the entries of GROUP BY without WITH ROLLUP.
	Tail, GroupList Span
	// GroupBy has the grouped expressions, taken out of any ROLLUP, CUBE and GROUPING SETS.
	GroupBy      []*Expr
	GroupingSets bool
	// GroupsDescend and WithRollup are MySQL's DESC in GROUP BY, and WITH ROLLUP. Each implies GroupingSets.
	GroupsDescend, WithRollup bool

	Having  *Expr
	Windows []*Window
}

// Item is an entry of a select list or of RETURNING.
type Item struct {
	Span
	Expr *Expr
	// Alias is folded as a column's name; Label is the same as the result shows it.
	Alias, Label string
}

// Window is a window's definition.
type Window struct {
	Name, Base string
	Partition  []*Expr
	Rest       []*Expr // of its ORDER BY and frame
	Framed     bool
}

// SourceKind says what an entry of FROM is.
type SourceKind uint8

// The kinds of source.
const (
	Table SourceKind = iota
	Derived
	Function
	Join
)

// JoinKind says which sides of a join keep their unmatched rows.
type JoinKind uint8

// The kinds of join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Source is an entry of FROM.
type Source struct {
	Span
	Kind SourceKind
	// Alias is as given, or empty; Columns are the names given after it.
	Alias   string
	Columns []string

	Name     catalog.Name // a Table's
	NameSpan Span
	Only     bool // it leaves out the table's heirs
	Sampled  bool
	Query    *Query // a Derived's
	Lateral  bool
	Call     *Expr // a Function's

	Join        JoinKind
	Left, Right *Source
	On          *Expr
	Using       []string
	Natural     bool
	// UsingAlias qualifies the columns of Using.
	UsingAlias string
}

// Write is an INSERT, REPLACE, UPDATE or DELETE.
type Write struct {
	Span
	Verb   string
	Ignore bool
	// From has the written table first, and then those of FROM or USING.
	// In a write to several tables it has their joins, and Deletes names those that a DELETE acts on.
	From    []*Source
	Deletes []string
	Where   *Expr
	Set     []Assignment

	// Columns is an INSERT's list; ColumnList spans it with its brackets.
	Columns    []string
	ColumnList Span
	Overriding Span
	// Rows is nil with DEFAULT VALUES, which DefaultValues spans, and with INSERT … SET.
	Rows          *Query
	DefaultValues Span
	// RowAlias is the name after VALUES … AS.
	RowAlias string
	Conflict *Conflict

	Returning []Item
	// ReturningClause spans the keyword and the list.
	ReturningClause Span
}

// Assignment is an entry of SET. With several Columns, Value is a row or a subquery.
type Assignment struct {
	Span
	Columns []*Expr
	Value   *Expr
}

// Conflict is ON CONFLICT or ON DUPLICATE KEY UPDATE.
type Conflict struct {
	Span
	Target []*Expr
	Set    []Assignment
	Where  *Expr
}

// ExprKind says what an expression is.
type ExprKind uint8

// The kinds of expression. Those that the planner need not tell apart are Other, with their operands in Args.
const (
	Other    ExprKind = iota
	Column            // Names has its qualifiers, then its name
	Star              // Names has its qualifiers
	Literal           // a literal left in the shape, of kind Ref.Kind
	Marker            // Ref
	Keyword           // Op is "null", "true", "false" or "default"
	Variable          // Op is its text
	Paren             // also a plus sign that the server drops
	And
	Or
	Not
	Negate
	Compare // Op is one of = <> < <= > >= <=>
	Between // three Args
	In      // Args[0] against the other Args, or against Query
	Any     // Args[0] Op ANY (Args[1])
	Is      // Op is what follows IS, such as "not null"
	Cast    // Op is the type's words
	Collate
	Row
	Array
	Case
	Call     // Op is the function's bare name, and Names its qualifiers
	Subquery // Op is "", "exists" or "array"
	Operator // Op is its text
	Field    // Op is a field of Args[0], or *
)

// Expr is an expression.
type Expr struct {
	Span
	Kind ExprKind
	// Negated is NOT IN and NOT BETWEEN.
	Negated bool
	// Distinct, Sorted and Filter describe an aggregate's call. Its Filter and the expressions of its ORDER BY
	// follow the first Arity of Args.
	Distinct, Sorted bool
	Arity            int
	Filter           *Expr
	Over             *Window

	Op    string
	Names []string
	Ref   sqltext.Ref
	Args  []*Expr
	Query *Query
}

// Bare returns the expression within any brackets.
func (e *Expr) Bare() *Expr {
	for e.Kind == Paren {
		e = e.Args[0]
	}
	return e
}

// Asserted finds the call in a condition that means no more than the call, provided that its truths are true.
// Those are the values, other than the keyword, that it is said to equal.
func (e *Expr) Asserted(isCall, isValue func(*Expr) bool) (call *Expr, truths []*Expr) {
	switch e = e.Bare(); {
	case e.Kind == Call && len(e.Args) == 1 && isCall(e):
		return e, nil
	case e.Kind == Is && e.Op == "true", e.Kind == Cast && (e.Op == "boolean" || e.Op == "bool"):
		return e.Args[0].Asserted(isCall, isValue)
	case e.Kind == Compare && e.Op == "=":
		for i, side := range e.Args {
			if call, truths = side.Asserted(isCall, isValue); call == nil {
				continue
			} else if other := e.Args[1-i].Bare(); other.Kind == Keyword && other.Op == "true" {
				return call, truths
			} else if isValue(other) {
				return call, append(truths, other)
			}
		}
	}
	return nil, nil
}

// Walk visits e and, for as long as visit returns true, its operands. It does not enter subqueries. e may be nil.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
	if e.Over != nil {
		for _, part := range e.Over.Exprs() {
			part.Walk(visit)
		}
	}
}

// Exprs lists the expressions of the definition.
func (w *Window) Exprs() []*Expr {
	return append(w.Partition[:len(w.Partition):len(w.Partition)], w.Rest...)
}

// Conjuncts splits a condition at its ANDs. e may be nil.
func (e *Expr) Conjuncts() (parts []*Expr) {
	if e == nil {
		return nil
	}
	if e.Bare().Kind != And {
		return []*Expr{e}
	}
	for _, arg := range e.Bare().Args {
		parts = append(parts, arg.Conjuncts()...)
	}
	return parts
}
