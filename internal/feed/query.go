package feed

import (
	"cmp"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqlparse"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

const (
	positionFunction = "riffle_feed_position"
	tableFunction    = "riffle_feed_table"
	usage            = "write SELECT …, riffle_cursor() FROM riffle.changes WHERE riffle_after(cursor) LIMIT n"
)

var (
	changesTable = catalog.Name{Schema: "riffle", Name: "changes"}
	columnNames  = []string{"table_name", "operation", "row_data", "changed_at"}
)

// Dialect is the SQL that a Query needs.
type Dialect interface {
	sqlrewrite.Dialect
	QuoteColumn(string) string
	InlineChanges(encoded string) string
}

// Query is a statement that reads riffle.changes or calls riffle_feed_position or riffle_feed_table. It is never modified.
//
// The shards evaluate its columns and conditions. Its texts are parts of a shape, with markers in them.
type Query struct {
	dialect Dialect
	// Described is a text with the statement's own parameters and columns.
	Described string

	// function is the one that it calls alone, if it reads no changes.
	function      string
	items, alias  string
	conditions    []string
	cursorColumns []bool

	token, wait, limit *constant
	// table is the argument of riffle_feed_table.
	table *constant
	// truths are what riffle_after and riffle_wait are compared with. Each must be true.
	truths []*constant
	// tables are what a condition compares table_name with, if one does.
	tables []*constant
}

// A constant is a literal, a parameter or NULL.
type constant struct {
	ref  sqltext.Ref
	text string // a literal that was not lifted
}

func (c *constant) value(v *sqlrewrite.Values) db.Scalar {
	if c == nil || c.ref.Kind == sqltext.End {
		return db.Scalar{Kind: db.Null}
	} else if c.ref.Kind == sqltext.Param {
		return v.Dialect.Scalar(v.Args[c.ref.Index])
	}
	text := c.text
	if text == "" {
		text = v.Literals[c.ref.Index].Text
	}
	if c.ref.Kind == sqltext.String {
		var decoded bool
		if text, decoded = v.Mode.DecodeString(text); !decoded {
			return db.Scalar{}
		}
	}
	return db.Scalar{Kind: db.Text, Bytes: []byte(text)}
}

// parser fills a Query.
type parser struct {
	*Query
	shape     string
	functions map[string]*catalog.Function
	// typed are conditions that give the parameters of Riffle's functions their types.
	typed []string
	err   error
}

// Parse returns nil for a statement that has nothing to do with the feed.
func Parse(shape string, mode sqltext.Mode, cat *catalog.Catalog, dialect Dialect) (*Query, error) {
	if !mentionsFeed(shape, mode) {
		return nil, nil
	}
	root, err := sqlparse.Parse(shape, 0, mode)
	if err != nil {
		return nil, err
	}
	p := &parser{Query: &Query{dialect: dialect}, shape: shape, functions: cat.Functions}
	if p.read(root); p.err != nil {
		return nil, p.err
	}
	return p.Query, nil
}

func mentionsFeed(shape string, mode sqltext.Mode) bool {
	lower := strings.ToLower(shape)
	if !strings.Contains(lower, "riffle") {
		return false
	}
	tokens, _ := sqltext.Tokens(lower, mode) // the planner reports what cannot be read
	word := func(i int) string {
		if i >= len(tokens) {
			return ""
		}
		return strings.Trim(lower[tokens[i].Start:tokens[i].End], "\"`")
	}
	for i := range tokens {
		if (word(i) == positionFunction || word(i) == tableFunction) && word(i+1) == "(" || word(i) == changesTable.Schema && word(i+1) == "." && word(i+2) == changesTable.Name {
			return true
		}
	}
	return false
}

func (p *parser) refuse(cause, hint string) {
	if p.err == nil {
		p.err = sqlerr.Refuse("cannot read the feed this way", cause, hint)
	}
}

func (p *parser) source(span ast.Span) string { return p.shape[span.Start:span.End] }

func (p *parser) read(q *ast.Query) {
	sel := q.Select
	switch {
	case sel == nil || q.With != nil || q.Into != nil || !q.Lock.Empty() || sel.Head.Empty() || len(sel.From) > 1:
		p.refuse("it is read by a plain SELECT of its own", usage)
	case len(sel.From) == 1 && (sel.From[0].Kind != ast.Table || sel.From[0].Sampled || sel.From[0].Columns != nil ||
		!strings.EqualFold(sel.From[0].Name.String(), changesTable.String())):
		p.refuse("riffle.changes and the feed's functions cannot be joined or nested", usage+", or SELECT riffle_feed_position()")
	case q.OrderBy != nil || q.Offset != nil || q.WithTies:
		p.refuse("the feed has an order of its own", "remove ORDER BY and OFFSET, and pass the last row's cursor to riffle_after")
	case sel.Distinct || sel.DistinctOn != nil || !sel.Tail.Empty() || !sel.CountsRows.Empty():
		p.refuse("each row of the result must be one change", usage)
	}
	if p.err != nil {
		return
	}
	switch p.alias = changesTable.Name; {
	case len(sel.From) == 1:
		p.alias = cmp.Or(sel.From[0].Alias, p.alias)
	case len(sel.Items) == 1 && uncast(sel.Items[0].Expr).Op == tableFunction:
		p.function = tableFunction
	default:
		p.function = positionFunction
	}
	p.alias = p.dialect.QuoteColumn(p.alias)
	p.readItems(sel.Items)
	for _, condition := range sel.Where.Conjuncts() {
		p.readCondition(condition)
	}
	if p.function != "" && sel.Where != nil {
		p.refuse(p.function+" gives one row", "leave out WHERE")
	}
	p.Described = "SELECT " + p.items + " FROM (" + p.dialect.InlineChanges(noChanges) + ") " + p.alias +
		" WHERE " + strings.Join(append(p.typed, "TRUE"), " AND ")
	if q.Limit != nil && q.Limit.Empty() {
		p.limit = &constant{sqltext.Ref{Kind: sqltext.Int32}, "1"}
	} else if q.Limit != nil {
		p.limit = p.argument(q.Limit, "LIMIT")
		p.Described += " LIMIT " + p.source(q.Limit.Span)
	}
}

func (p *parser) readItems(items []ast.Item) {
	minted, arguments := cmp.Or(p.function, "riffle_cursor"), 0
	if minted == tableFunction {
		arguments = 1
	}
	var texts []string
	add := func(text string, isCursor bool) {
		texts, p.cursorColumns = append(texts, text), append(p.cursorColumns, isCursor)
	}
	for _, item := range items {
		switch e := uncast(item.Expr); {
		case e.Kind == ast.Star && p.function == "":
			for _, name := range columnNames {
				add(name, false)
			}
		case e.Kind == ast.Call && e.Op == minted && len(e.Args) == arguments:
			for _, name := range e.Args {
				p.table = p.argument(name, e.Op)
				p.typed = append(p.typed, p.dialect.Cast(p.source(name.Span), sqlrewrite.AsText)+" IS NULL")
			}
			label := item.Label
			if label == "" && p.dialect.Traits().NamesFromText {
				label = p.source(item.Expr.Span)
			} else if label == "" {
				label = minted
			}
			add(p.dialect.Cast("''", sqlrewrite.AsText)+" AS "+p.dialect.QuoteColumn(label), true)
		case p.function != "":
			p.refuse("a function of the feed stands alone", "write SELECT riffle_feed_position(), or SELECT riffle_feed_table(name)")
		default:
			p.checkExpression(item.Expr)
			add(p.source(item.Span), false)
		}
	}
	p.items = strings.Join(texts, ", ")
}

var textTypes = []string{"text", "varchar", "character varying", "char"}

// uncast takes off brackets, and casts that leave a text as it is.
func uncast(e *ast.Expr) *ast.Expr {
	for e = e.Bare(); e.Kind == ast.Cast && slices.Contains(textTypes, e.Op); {
		e = e.Args[0].Bare()
	}
	return e
}

func (p *parser) readCondition(e *ast.Expr) {
	call, truths := e.Asserted(
		func(call *ast.Expr) bool { return call.Op == "riffle_after" || call.Op == "riffle_wait" },
		func(value *ast.Expr) bool { return p.constant(value) != nil })
	switch {
	case call != nil && call.Op == "riffle_after" && p.token == nil:
		p.token = p.argument(call.Args[0], call.Op)
		p.typed = append(p.typed, p.dialect.Cast(p.source(call.Args[0].Span), sqlrewrite.AsText)+" IS NULL")
	case call != nil && call.Op == "riffle_wait" && p.wait == nil:
		p.wait = p.argument(call.Args[0], call.Op)
		p.typed = append(p.typed, p.dialect.Cast(p.source(call.Args[0].Span), sqlrewrite.AsBigint)+" IS NULL")
	default:
		p.checkExpression(e)
		p.noteTables(e.Bare())
		text := "(" + p.source(e.Span) + ")"
		p.conditions, p.typed = append(p.conditions, text), append(p.typed, text)
	}
	for _, value := range truths {
		truth := p.constant(value)
		if p.truths = append(p.truths, truth); truth.ref.Kind == sqltext.Param {
			p.typed = append(p.typed, p.dialect.Cast(truth.ref.String(), sqlrewrite.AsBoolean)+" IS NULL")
		}
	}
}

func (p *parser) noteTables(e *ast.Expr) {
	if (e.Kind != ast.Compare || e.Op != "=") && (e.Kind != ast.In || e.Negated) {
		return
	}
	if column := e.Args[0].Bare(); column.Kind != ast.Column || column.Names[len(column.Names)-1] != columnNames[0] {
		return
	}
	var tables []*constant
	for _, arg := range e.Args[1:] {
		table := p.constant(uncast(arg))
		if table == nil || table.ref.Kind != sqltext.String && table.ref.Kind != sqltext.Param {
			return
		}
		tables = append(tables, table)
	}
	p.tables = tables
}

// argument reads what Riffle itself must know the value of.
func (p *parser) argument(e *ast.Expr, of string) *constant {
	for e = e.Bare(); e.Kind == ast.Cast; {
		e = e.Args[0].Bare()
	}
	c := p.constant(e)
	if c == nil {
		p.refuse("the argument of "+of+" is computed", "pass a literal or a parameter")
	}
	return c
}

func (p *parser) constant(e *ast.Expr) *constant {
	switch {
	case e.Kind == ast.Marker:
		return &constant{ref: e.Ref}
	case e.Kind == ast.Literal:
		return &constant{e.Ref, p.source(e.Span)}
	case e.Kind == ast.Keyword && e.Op == "null":
		return &constant{}
	}
	return nil
}

// checkExpression refuses all that is more than a function of one change.
func (p *parser) checkExpression(e *ast.Expr) {
	const harmless = catalog.Volatile | catalog.Clock
	e.Walk(func(e *ast.Expr) bool {
		function := p.functions[e.Op]
		switch called := e.Kind == ast.Call || e.Kind == ast.Operator; {
		case e.Query != nil:
			p.refuse("a subquery would see one shard's rows", "read the other table in a statement of its own")
		case called && strings.HasPrefix(e.Op, "riffle_"):
			p.refuse(e.Op+" has no meaning here",
				"use riffle_cursor() as a whole column, and riffle_after and riffle_wait once, joined to the WHERE by AND; a short page means that no more is there yet")
		case e.Over != nil || e.Op == ":=" || called && function != nil && function.Effects&^harmless != 0:
			p.refuse(e.Op+" does more than compute a value from one change", "select the changes, and apply it to them afterwards")
		}
		return true
	})
}

// over gives the statement for a shard. changes is a query with the columns of Engine.InlineChanges.
// Two further columns hold each row's seq and micros, as text in any format.
func (q *Query) over(changes string) *sqlrewrite.Template {
	text := "SELECT " + q.items + ", " + q.dialect.Cast(q.alias+".seq", sqlrewrite.AsText) + " AS riffle_seq, " +
		q.dialect.Cast(q.alias+".micros", sqlrewrite.AsText) + " AS riffle_micros FROM (" + changes + ") " + q.alias
	if q.conditions != nil {
		text += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	return sqlrewrite.NewTemplate(text+" ORDER BY "+q.alias+".seq"+noLimit, q.dialect.Traits())
}
