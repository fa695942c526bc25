package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Use is what a write does with a value from another shard, and so how much of the value's type can show.
type Use struct {
	Role Role
	// Target is the column that a Stored or Chosen value goes into, or the one that a Comparand meets, if it meets one.
	Target *catalog.Column
	// TargetType stands for a Target that is not in the catalog.
	TargetType *db.Type
	// OfClock says that the value is a bare NOW(), or one of its synonyms.
	OfClock bool

	// probe is a query whose column at probed has the type of a Target that is not in the catalog, such as a temporary table's.
	probe  *Template
	probed int
}

// Role is the kind of a Use.
type Role uint8

// The roles.
const (
	AnyRole    Role = iota
	Comparand       // an operand of a comparison
	Stored          // all of a column's new value
	Chosen          // one of the values from which CASE or its like picks that
	Calculated      // a number from which a numeric column's value is worked out
	Spelt           // read as text
	Embedded        // what JSON_EXTRACT gives, as an argument of a function that builds a document
)

func storedIn(column *catalog.Column) Use {
	if column == nil {
		return Use{}
	}
	return Use{Role: Stored, Target: column}
}

// storedInto is storedIn for the column of r that has this name, or with no name this place. The catalog may lack r.
func (w *writing) storedInto(r *relation, name string, at int) Use {
	if r.table != nil {
		return storedIn(r.table.Column(name))
	}
	list := "*"
	if name != "" {
		list, at = w.mode.QuoteName(name), 0
	}
	return Use{probe: NewTemplate("SELECT "+list+" FROM "+w.source(r.source.Span)+" LIMIT 0", w.traits), probed: at}
}

// Carry is Dialect.Carry, after inspect has found the type of a target that the catalog lacks, if that matters.
func (u Use) Carry(d Dialect, expr string, t *db.Type, mode sqltext.Mode, inspect func(*Template) ([]*db.Type, error)) (Carriage, error) {
	if u.probe != nil && t.Peculiarity != "" {
		types, err := inspect(u.probe)
		if err != nil {
			return Carriage{}, err
		} else if u.probed < len(types) {
			u.Role, u.TargetType = Stored, types[u.probed]
		}
	}
	return d.Carry(expr, t, u, mode)
}

var (
	arithmetic    = strings.Fields("+ - * /")
	choosers      = strings.Fields("coalesce ifnull if")
	rounders      = strings.Fields("round truncate floor ceil ceiling abs")
	concatenators = strings.Fields("concat concat_ws")
	jsonBuilders  = strings.Fields("json_set json_insert json_replace json_array_append json_array_insert json_array json_object json_merge_patch json_merge_preserve")
)

// useOf tells what the statement does with the column, call or subquery at this place in its text.
func (w *writing) useOf(span ast.Span) Use {
	for _, a := range w.assignments() {
		if a.value != nil && a.value.Holds(span) {
			use := storedIn(a.base.tableColumn())
			if r := a.base.relation; r != nil && r.table == nil && r.query == nil && a.base.column != "" {
				use = w.storedInto(r, a.base.column, 0)
			}
			return w.useWithin(a.value, use, span)
		}
	}
	if w.compared[span] {
		return Use{Role: Comparand}
	}
	return Use{}
}

// useWithin follows the use of e down to its part at span.
func (w *writing) useWithin(e *ast.Expr, use Use, span ast.Span) Use {
	if e.Span == span || e.Bare().Span == span || e.Kind == ast.Subquery && e.Op == "" && e.Query.Span == span {
		return use
	}
	for _, arg := range e.Args {
		if arg.Holds(span) {
			return w.useWithin(arg, w.operandUse(e, use, arg), span)
		}
	}
	return Use{}
}

func (w *writing) operandUse(e *ast.Expr, use Use, operand *ast.Expr) Use {
	isResult := use.Role == Stored || use.Role == Chosen
	numeric := use.Role == Calculated || isResult && isNumber(use.Target)
	passed := passedValues(e)
	switch isPassed := slices.Contains(passed, operand); {
	case e.Kind == ast.Paren:
		return use
	case e.Kind == ast.Compare:
		other := e.Args[1-slices.Index(e.Args, operand)]
		return Use{Role: Comparand, Target: w.columnOf(other).tableColumn()}
	case e.Kind == ast.Case && operand == e.Args[0] && switchesOnStrings(e):
		return Use{Role: Comparand, Target: anyText}
	case e.Kind == ast.Call && slices.Contains(jsonBuilders, e.Op) && operand.Bare().Kind == ast.Call && operand.Bare().Op == "json_extract":
		return Use{Role: Embedded}
	case e.Kind == ast.Between, e.Kind == ast.In:
		return Use{Role: Comparand}
	case e.Kind == ast.Call && slices.Contains(concatenators, e.Op):
		return Use{Role: Spelt}
	case numeric && (isArithmetic(e) || e.Kind == ast.Call && slices.Contains(rounders, e.Op) && isArithmetic(operand.Bare()) || isPassed && every(passed, w.isPlainNumber)):
		return Use{Role: Calculated}
	case isPassed && isResult && (e.Kind == ast.Case || slices.Contains(choosers, e.Op)):
		return Use{Role: Chosen, Target: use.Target}
	}
	return Use{}
}

// anyText stands for a string literal as a Target.
var anyText = &catalog.Column{Type: "text", Class: catalog.Text}

// switchesOnStrings reports whether a CASE compares its first operand with string literals, and with nothing else.
func switchesOnStrings(e *ast.Expr) bool {
	arms := e.Args[1:]
	if e.Op == "else" {
		arms = arms[:len(arms)-1]
	}
	for i := 0; i < len(arms); i += 2 {
		if arms[i].Kind != ast.Literal && arms[i].Kind != ast.Marker || arms[i].Ref.Kind != sqltext.String {
			return false
		}
	}
	return len(arms)%2 == 0
}

func isArithmetic(e *ast.Expr) bool {
	return e.Kind == ast.Negate || e.Kind == ast.Operator && slices.Contains(arithmetic, e.Op)
}

// isPlainNumber reports whether e is sure to be a number that a choice among numbers leaves one.
func (w *writing) isPlainNumber(e *ast.Expr) bool {
	if e = e.Bare(); e.Kind == ast.Column {
		c := w.columnOf(e).tableColumn()
		return c != nil && isNumber(c) && !strings.HasPrefix(c.Type, "bit") && !strings.HasPrefix(c.Type, "year")
	}
	if e.Kind == ast.Subquery && e.Op == "" {
		outputs, _ := w.outputsOf(e.Query)
		return unwrapped(e.Query).Select != nil && len(outputs) == 1 && outputs[0].expr != nil && w.isPlainNumber(outputs[0].expr)
	} else if e.Kind == ast.Call {
		return slices.Contains([]string{"count", "sum", "avg"}, e.Op) || isExtreme(e.Op) && every(e.Args, w.isPlainNumber)
	}
	return isArithmetic(e) || (e.Kind == ast.Literal || e.Kind == ast.Marker) && isNumberLiteral(e.Ref.Kind)
}

func isNumberLiteral(kind sqltext.Kind) bool { return kind >= sqltext.Int32 && kind <= sqltext.Float }

// inputColumn names one of an input's columns.
type inputColumn struct {
	input *Input
	index int
}

// inputUses finds the uses of those input columns that stand for a table's column, or for a subquery's value.
func (w *writing) inputUses(spread *context) map[inputColumn][]Use {
	uses := map[inputColumn][]Use{}
	for q, whole := range w.wholeInputs {
		if whole.input != nil && len(whole.input.names) == 1 {
			uses[inputColumn{whole.input, 0}] = []Use{w.useOf(q.Span)}
		}
	}
	for _, in := range w.inputs {
		if in.extremeOf != nil {
			uses[inputColumn{in, 0}] = []Use{w.useOf(in.extremeOf.Span)}
		}
	}
	for e, column := range w.refs {
		r := column.relation
		in := w.tableInputs[r]
		if in == nil || r.block != w.block || r.usedAll {
			continue
		}
		at := inputColumn{in, slices.Index(in.names, w.mode.QuoteName(column.column))}
		list := uses[at]
		if w.isJoinColumn(column) { // USING has no expression
			list = append(list, Use{Role: Comparand})
		}
		isTestedWhereItLies := func(c condition) bool {
			return w.filtersAlone(c, r) && c.expr.Holds(e.Span) && c.expr.Bare() != e && spread.edits.covers(c.expr.Span)
		}
		if !slices.ContainsFunc(w.block.conditions, isTestedWhereItLies) {
			list = append(list, w.useOf(e.Span))
		}
		uses[at] = union(nil, list)
	}
	return uses
}

// UsesOf lists what the change does with a column of one of its inputs.
func (c *Change) UsesOf(in *Input, column int) []Use {
	if slices.Contains(in.Compared, column) {
		return []Use{{Role: Comparand}}
	} else if uses, known := c.uses[inputColumn{in, column}]; known {
		return uses
	}
	return []Use{{}}
}
