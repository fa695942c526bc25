package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// planner holds one reading of one statement.
type planner struct {
	*Request
	traits db.Traits
	quirks Quirks
	mode   sqltext.Mode
	// text is the statement's shape, then the query of each view that it reads.
	text string
	root *ast.Query
	end  int // where the statement ends in text

	refs      map[*ast.Expr]ref
	blocks    map[*ast.Query]*block // of a SELECT or a write
	relations []*relation
	views     []*relation
	bracketed []*ast.Query // those that have an Inner
	ctes      map[*ast.CTE]*cte
	// operandStars are the r.* that stand for one value, and are not expanded to columns.
	operandStars map[*ast.Expr]bool
	// exists marks the subqueries of which one row is enough.
	exists map[*ast.Query]bool
	// sets marks the queries whose duplicate rows do not count.
	sets map[*ast.Query]bool
	// compared marks the spans of the columns and subqueries that are operands of a comparison.
	compared map[ast.Span]bool
	// lookedFor has the left side of each subquery of an IN, ANY or ALL.
	lookedFor map[*ast.Query]*ast.Expr

	queryUses  map[*ast.Query]*uses
	localities map[*ast.Query]*locality
	findings

	// standIns replace the paging functions in every text that a shard gets.
	standIns edits
	pagings  map[*ast.Query]*Paging

	pagingCalls []pagingCall
	// assignsInside says that an expression assigns a variable.
	assignsInside bool

	bindable bindable
	keyLists keyLists
	afresh   bool // see Plan
	shuns    db.Shortcuts
	// inputsShun: see writer.
	inputsShun db.Shortcuts
	inputs     []*Input
	// wholeInputs has the subqueries that were to be read as a whole; the input is nil for one that cannot be.
	wholeInputs map[*ast.Query]wholeInput
	tableInputs map[*relation]*Input
}

// A block is one SELECT, or one write, with its names resolved.
type block struct {
	query     *ast.Query
	sel       *ast.Select // nil in a write
	relations []*relation
	// conditions are the conjuncts of its WHERE and of each ON.
	conditions []condition
	outputs    []output
	// counted says that outputs lists every column: no star stands for columns that are not known.
	counted bool

	aggregates   []*ast.Expr
	windows      []*ast.Window
	setReturning bool
	// havingGroups says that its HAVING makes all rows one group, even with no aggregate.
	havingGroups bool
	// tangled says that its expressions cannot be taken apart: a name may or may not be one of its columns,
	// or a subquery holds one of its aggregates.
	tangled bool
	// twins says that a star stands for two columns that no name tells apart; lendsAliases, that a subquery reads one of its aliases.
	twins, lendsAliases bool

	rooting *rooting
	// cut is set once its FROM is gathered as one input.
	cut *cut
}

func (b *block) grouped() bool {
	return len(b.aggregates) > 0 || !b.sel.GroupList.Empty() || b.havingGroups
}

func (b *block) distinct() bool { return b.sel.Distinct || b.sel.DistinctOn != nil }

// shaped reports whether an output row depends on more than one row of the FROM clause.
func (b *block) shaped() bool {
	return b.grouped() || b.distinct() || len(b.windows) > 0 || b.sel.Having != nil
}

// A relation is an entry of FROM other than a join.
type relation struct {
	source *ast.Source
	block  *block
	name   string

	table     *catalog.Table
	placement *shardmap.Table // nil if it is unlisted
	// query is that of a derived table, a CTE or a view.
	query *ast.Query
	cte   *cte

	columns []string
	// opaque says that it may have columns that are not listed.
	opaque bool
	// nullable says that an outer join may fill it with NULLs; hidden, that a join's alias hides its name.
	nullable, hidden bool

	// used are the columns that the statement reads.
	used    map[string]bool
	usedAll bool

	// keys caches uniqueKeys.
	keys      [][]string
	keysKnown bool

	// own is what the conditions on its keys say of its slots. It lies in the slots of each of leaders too.
	own     []*Need
	leaders []*relation
}

func (r *relation) isSplitTable() bool {
	return r.placement != nil && r.placement.Placement != shardmap.Reference
}

// A cte is an entry of WITH.
type cte struct {
	*ast.CTE
	owner   *ast.Query
	columns []string
	readers int
	// open is set while its own query is being read, so that a reference to it then makes it recursive.
	open, recursive bool
	// self stands for it among the free relations of the parts of its query that read it.
	self *relation
}

// A condition is one conjunct. Rows of the relations that it restricts count only if they meet it.
type condition struct {
	expr      *ast.Expr // nil for USING
	equal     *[2]ref   // set if it says that two columns are equal
	restricts []*relation
	inWhere   bool
}

// A ref is what a name stands for: a relation's column, its whole row, or an output of its own block.
type ref struct {
	relation *relation
	column   string // empty for the whole row
	output   *output
	// bare says that column is only a name, which may be an opaque relation's whole row or another one's column.
	bare bool
}

// An output is a column of a block's result.
type output struct {
	name, label string
	position    int       // from 0
	item        *ast.Item // a star, if expr is nil
	expr        *ast.Expr
	ref         ref // set if it is a plain column
}

// findings are what binding learns of the statement as a whole.
type findings struct {
	err          error
	unknownTable bool
	temporary    bool
	locks        bool
	showsTypes   bool // see showsType
	// unread are the views whose queries could not be read.
	unread []*relation
	// assigned are the variables that it assigns.
	assigned []string
	// calls are all its calls and variables.
	calls, casts []*ast.Expr
	functions    map[string]*uses
	usedByCode   []tableUse
	// viewGates stand for the views that have been written out. See keepRights.
	viewGates []Check
}

func (f *findings) fail(err *sqlerr.Error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *findings) callsFunction(name string) bool {
	return slices.ContainsFunc(f.calls, func(e *ast.Expr) bool { return e.Op == name })
}

func (f *findings) assign(variables ...string) { f.assigned = union(f.assigned, variables) }
