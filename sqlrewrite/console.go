package sqlrewrite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// OwnSchema is where clients find the console's tables, and where Riffle stores its own.
const OwnSchema = "riffle"

// OpenCursors names the ConsoleUse whose value fills db.Traits.CursorQuery.
const OpenCursors = "open cursors"

// Console lists the tables and functions whose contents only Riffle knows.
// Each use of one becomes a bound value, and a shard evaluates the statement around it.
type Console struct {
	Tables    map[string][]ConsoleColumn
	Functions map[string]ConsoleFunction
}

// ConsoleDialect is the SQL that the console needs of an engine.
type ConsoleDialect interface {
	// Records is an entry of FROM that reads a JSON array of objects, with a key for each column.
	// A TimeColumn comes as milliseconds, and a BooleanColumn as 0 or 1.
	Records(document string, columns []ConsoleColumn) string
	// ForDumps is a query that stands for a system table, and makes a dump pass over Riffle's own objects.
	// It is "" if the table needs none, or the statement is not a dump's.
	ForDumps(table catalog.Name, statement string) string
}

// ConsoleColumn is a column of a console table.
type ConsoleColumn struct {
	Name string
	Type ColumnType
}

// ColumnType is what a console column holds.
type ColumnType uint8

// The types.
const (
	TextColumn ColumnType = iota
	IntegerColumn
	RealColumn
	BooleanColumn
	TimeColumn
)

// ConsoleFunction is a function of constants. It gives NULL if any of them is NULL.
type ConsoleFunction struct {
	Args   []Cast
	Result Cast
	// TakesKey says that its first argument names a table, and its second is a value of that table's key.
	TakesKey bool
	// Acts says that it changes something, so it must be a statement's only work.
	Acts bool
	// Usage shows a call.
	Usage string
}

// ConsoleUse is a table or a call, whose value has the same index in Values.Console.
type ConsoleUse struct {
	Name    string
	IsTable bool
	Args    []Operand
}

// consoleUses is what lasts from one reading of a statement to the next.
type consoleUses struct {
	expanded bool
	list     []ConsoleUse
}

func (u *consoleUses) marker(use ConsoleUse) string {
	i := slices.IndexFunc(u.list, func(known ConsoleUse) bool { return use.IsTable && known.Name == use.Name })
	if i < 0 {
		i, u.list = len(u.list), append(u.list, use)
	}
	return marker(consoleMarker, i)
}

// expandConsole writes out the console's tables and functions, and keeps clients from Riffle's stored tables.
func (p *planner) expandConsole() (changes edits) {
	if p.Console == nil || p.console.expanded {
		return nil
	}
	p.console.expanded = true
	for _, r := range p.relations {
		if r.source.Kind == ast.Table && r.table == nil && r.cte == nil {
			if query := p.standInFor(r); query != "" {
				changes.replace(r.source.Span, "("+query+")"+p.aliasOf(r))
			}
		}
	}
	for _, e := range p.calls {
		if f, known := p.Console.Functions[e.Op]; known && e.Kind == ast.Call && e.End <= p.end {
			changes.replace(e.Span, p.consoleCall(e, f))
		} else if text := p.withGeneratedValues(e); text != "" {
			changes.replace(e.Span, text)
		} else if text = p.lockHolder(e); text != "" {
			changes.replace(e.Span, text)
		} else if p.function(e.Op).effects&catalog.RunsAnySQL != 0 && sqltext.NamesSchema(p.source(e.Span), OwnSchema) {
			p.fail(RefuseOwnTables())
		}
	}
	return changes
}

// RefuseOwnTables is the error for a statement that would reach what Riffle stores on the shards.
func RefuseOwnTables() *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientRights, "permission denied for schema %s", OwnSchema).
		Because("Riffle keeps its keys and records there").WithHint("read the console's tables, such as riffle.shards, with SELECT")
}

func (p *planner) standInFor(r *relation) string {
	name := r.source.Name
	if p.isTemporary(name) {
		return ""
	}
	if name.Name == p.traits.CursorView && (name.Schema == "" || slices.Contains(p.Schema.Catalog.SystemSchemas, name.Schema)) {
		if r.source.End > p.end {
			p.fail(sqlerr.Refuse("cannot read "+name.Name+" through a view", "it would list the cursors of a shard connection", "name it in the query"))
		}
		return fmt.Sprintf(p.traits.CursorQuery, p.console.marker(ConsoleUse{Name: OpenCursors, IsTable: true}))
	}
	onPath := name.Schema == "" && !strings.HasPrefix(name.Name, "pg_") && slices.Contains(p.Settings.SearchPath, OwnSchema)
	if !onPath && !strings.EqualFold(name.Schema, OwnSchema) {
		if !r.block.counted || r.source.End > p.end {
			return ""
		}
		return p.Dialect.ForDumps(name, p.Shape)
	}
	table := strings.ToLower(name.Name)
	switch columns := p.Console.Tables[table]; {
	case r.source.End > p.end:
		p.fail(RefuseOwnTables())
	case columns == nil:
		p.fail(sqlerr.New(noSuchTable, "table %s does not exist", name).
			WithHint("the tables in " + OwnSchema + " are " + strings.Join(slices.Sorted(maps.Keys(p.Console.Tables)), ", ")))
	case isWritten(r):
		p.fail(sqlerr.Refuse("cannot write to "+name.String(), "it shows Riffle's state, and stores nothing", "read it with SELECT"))
	default:
		return p.consoleTable(table, columns)
	}
	return ""
}

func (p *planner) consoleTable(name string, columns []ConsoleColumn) string {
	list := joinEach(columns, ", ", func(c ConsoleColumn) string {
		if c.Type == TimeColumn {
			return p.Dialect.TimeFromMillis(p.mode.QuoteName(c.Name)) + p.as(c.Name)
		}
		return p.mode.QuoteName(c.Name)
	})
	return "SELECT " + list + " FROM " + p.Dialect.Records(p.console.marker(ConsoleUse{Name: name, IsTable: true}), columns)
}

func (p *planner) consoleCall(e *ast.Expr, f ConsoleFunction) string {
	if len(e.Args) != len(f.Args) {
		p.fail(sqlerr.New(undefinedFunction, "%s is called with the wrong number of arguments", e.Op).WithHint("write " + f.Usage))
		return ""
	} else if f.Acts && !p.isWholeStatement(e) {
		p.fail(sqlerr.Refuse("cannot call "+e.Op+" inside a larger statement", "Riffle acts once, before a shard sees the rest", "write SELECT "+f.Usage))
	}
	use, present := ConsoleUse{Name: e.Op}, []string{"TRUE"}
	for i, arg := range e.Args {
		operand, constant := p.operand(arg)
		if !constant {
			p.fail(sqlerr.Refuse("cannot compute an argument of "+e.Op, "Riffle evaluates no expressions", "pass a literal or a parameter, as in "+f.Usage))
		}
		cast := f.Args[i]
		if f.TakesKey && i == 1 && p.hasIntegerKey(e.Args[0]) {
			cast = AsBigint
		}
		// The argument stays in the text, which gives a parameter its type.
		use.Args, present = append(use.Args, operand), append(present, p.Dialect.Cast(p.source(arg.Span), cast)+" IS NOT NULL")
	}
	return "CASE WHEN " + strings.Join(present, " AND ") + " THEN " + p.Dialect.Cast(p.console.marker(use), f.Result) + " END"
}

func (p *planner) isWholeStatement(e *ast.Expr) bool {
	q := p.root
	sel := q.Select
	return sel != nil && len(sel.Items) == 1 && sel.Items[0].Expr.Bare() == e && sel.From == nil && sel.Where == nil && sel.Tail.Empty() &&
		q.With == nil && !isLimited(q)
}

func (p *planner) hasIntegerKey(tableName *ast.Expr) bool {
	text, _ := p.stringLiteral(tableName)
	_, key := p.KeyOf(text)
	return key != nil && key.Class == catalog.Integer
}

// KeyOf finds a table by its name as SQL spells it, and its shard key if it has one.
func (r *Request) KeyOf(name string) (table *catalog.Table, key *catalog.Column) {
	mode := r.Settings.Mode
	var parsed catalog.Name
	lexer := sqltext.NewLexer(name, mode)
	for separator := "."; separator != ""; {
		part, err := lexer.Next()
		if err != nil || separator != "." || part.Kind != sqltext.Word && part.Kind != sqltext.QuotedName {
			return nil, nil
		}
		parsed = catalog.Name{Schema: parsed.Name, Name: mode.TableName(name[part.Start:part.End])}
		after, err := lexer.Next()
		if err != nil {
			return nil, nil
		}
		separator = name[after.Start:after.End]
	}
	if table = r.Schema.Catalog.Find(parsed, r.Settings.SearchPath); table != nil && r.Schema.Placement(table) != nil {
		key = table.Column(r.Schema.Placement(table).Key)
	}
	return table, key
}

// readsOnlyConsole reports whether nothing of the client's transaction could change the statement's answer.
func (p *planner) readsOnlyConsole(u *uses) bool {
	const harmless = catalog.Aggregate | catalog.SetReturning | catalog.Clock
	return p.console.list != nil && !u.split && !u.reference && !u.home() && u.effects&^harmless == 0 && len(p.assigned) == 0
}
