package sqlparse

import (
	"strings"

	"riffle/internal/ast"
	"riffle/internal/sqltext"
)

var (
	valueWords = words(`null true false default`)
	// bareFunctions are called without brackets.
	bareFunctions = words(`current_date current_time current_timestamp localtime localtimestamp current_user`)
	bareBackticks = words(`utc_date utc_time utc_timestamp`)
	bareStandard  = words(`user session_user system_user current_role current_catalog current_schema`)
	temporalTypes = words(`date time timestamp`)
)

func (p *parser) bracketedList() (list []*ast.Expr) {
	stopAtIn := p.stopAtIn
	p.stopAtIn = false
	p.expect("(")
	for more := !p.sees(")"); more; more = p.accept(",") {
		list = append(list, p.expr())
	}
	p.expect(")")
	p.stopAtIn = stopAtIn
	return list
}

func (p *parser) primary() *ast.Expr {
	start, e := p.start(), &ast.Expr{}
	switch kind, word := p.kind(), p.word(0); {
	case kind == sqltext.Marker || kind >= sqltext.Int32:
		p.literal(e)
	case kind == sqltext.Variable:
		e.Kind, e.Op = ast.Variable, p.tokenText()
		p.next()
	case p.seesQuery():
		e.Kind, e.Query = ast.Subquery, p.bracketedQuery()
	case word == "(":
		if e.Kind, e.Args = ast.Paren, p.bracketedList(); len(e.Args) != 1 {
			e.Kind = ast.Row
		}
	case p.accept("*"):
		e.Kind = ast.Star
	case valueWords[word] && p.word(1) != "(":
		e.Kind, e.Op = ast.Keyword, word
		p.next()
	case (word == "exists" || word == "array") && p.word(1) == "(":
		p.next()
		e.Kind, e.Op, e.Query = ast.Subquery, word, p.bracketedQuery()
	case word == "row" && p.word(1) == "(":
		p.next()
		e.Kind, e.Args = ast.Row, p.bracketedList()
	case p.sees("array", "["):
		p.next()
		p.array(e)
	case p.accept("case"):
		p.caseArms(e)
	case p.Backticks && p.accept("{"): // an ODBC escape, such as {d '2025-01-31'} or {fn now()}
		p.rawName()
		e.Args = []*ast.Expr{p.expr()}
		p.expect("}")
	case p.Backticks && p.accept("interval"):
		p.interval(e)
	case !p.typedLiteral(e):
		p.named(e)
	}
	e.Span = p.from(start)
	return e
}

func (p *parser) literal(e *ast.Expr) {
	if e.Kind, e.Ref.Kind = ast.Literal, p.kind(); p.kind() == sqltext.Marker {
		e.Kind, e.Ref = ast.Marker, sqltext.ParseMarker(p.tokenText())
	}
	isString := p.isString(0)
	for p.next(); isString && p.Backticks && p.isString(0); p.next() {
		e.Kind = ast.Other // strings side by side are one
	}
}

// typedLiteral reads DATE '…' and its like, if that is what comes next.
func (p *parser) typedLiteral(e *ast.Expr) bool {
	word, first := p.word(0), p.at
	if p.kind() != sqltext.Word || reserved[word] || p.Backticks && !temporalTypes[word] && word[0] != '_' {
		return false
	}
	if !p.isString(1) && (p.Backticks || !p.seesLongType()) {
		return false
	}
	name := p.typeName()
	if !p.isString(0) {
		p.at = first
		return false
	}
	p.next()
	for word == "interval" && p.acceptAny(intervalWords) {
		if p.sees("(") {
			p.skipOne()
		}
	}
	e.Op = name
	return true
}

// seesLongType reports whether a type of more than one token may come next, with a string after it.
func (p *parser) seesLongType() bool {
	ahead := 1
	for p.word(ahead) == "." && p.word(ahead+1) != "*" {
		ahead += 2
	}
	if p.word(ahead) == "(" {
		for ahead++; p.word(ahead) == "," || p.token(ahead).Kind == sqltext.Int32 || p.token(ahead).Kind == sqltext.Marker; {
			ahead++
		}
		if p.word(ahead) != ")" {
			return false
		}
		ahead++
	}
	return p.isString(ahead) || typeWords[p.word(ahead)] || temporalTypes[p.word(0)] && p.word(ahead+1) == "time"
}

// interval reads INTERVAL n UNIT, or the function of that name.
func (p *parser) interval(e *ast.Expr) {
	if e.Args = []*ast.Expr{p.expr()}; e.Args[0].Kind != ast.Row {
		p.rawName()
	}
}

func (p *parser) array(e *ast.Expr) {
	p.descend()
	e.Kind = ast.Array
	p.expect("[")
	for more := !p.sees("]"); more; more = p.accept(",") {
		if p.sees("[") {
			p.array(e)
			e.Op = "nested"
		} else {
			e.Args = append(e.Args, p.expr())
		}
	}
	p.expect("]")
	p.depth--
}

// caseArms reads a CASE. Its Op is "else" if the last of its Args is that arm.
func (p *parser) caseArms(e *ast.Expr) {
	if e.Kind = ast.Case; !p.sees("when") {
		e.Args = append(e.Args, p.expr())
	}
	for p.accept("when") || p.accept("then") {
		e.Args = append(e.Args, p.expr())
	}
	if p.accept("else") {
		e.Op, e.Args = "else", append(e.Args, p.expr())
	}
	p.expect("end")
}

// named reads a column, a star or a call.
func (p *parser) named(e *ast.Expr) {
	word := p.word(0)
	if p.accept("collation", "for") {
		e.Kind, e.Op, e.Args = ast.Call, "pg_collation_for", p.bracketedList()
		return
	} else if reserved[word] && word != "values" {
		p.fail()
	}
	last := p.rawName()
	for p.accept(".") {
		if e.Names = append(e.Names, p.TableName(last)); p.accept("*") {
			e.Kind = ast.Star
			return
		}
		last = p.rawName()
	}
	bare := e.Names == nil && (bareFunctions[word] || p.Backticks && bareBackticks[word] || !p.Backticks && bareStandard[word])
	if !bare && !p.sees("(") {
		e.Kind, e.Names, e.Op = ast.Column, append(e.Names, p.Name(last)), p.Label(last)
		return
	}
	if e.Kind, e.Op = ast.Call, p.Name(last); p.sees("(") {
		p.call(e)
	}
}

var (
	// unitFirst are the functions whose first argument is a word and not a value.
	unitFirst = words(`extract timestampdiff timestampadd get_format`)
	// leadingNoise may stand before an argument, and separators between two.
	leadingNoise = words(`all variadic both leading trailing from`)
	separators   = words(`from for in placing separator value : , escape passing limit offset`)
)

func (p *parser) call(e *ast.Expr) {
	stopAtIn := p.stopAtIn
	p.stopAtIn = e.Op == "position"
	p.expect("(")
	if e.Distinct = p.accept("distinct"); unitFirst[e.Op] {
		p.next()
		p.acceptAny(separators)
	}
	p.skipLeadingWords(e)
	p.arguments(e)
	p.expect(")")
	if p.stopAtIn = stopAtIn; p.accept("against", "(") {
		p.stopAtIn = true
		e.Args, p.stopAtIn = append(e.Args, p.exprAbove(levelPredicate)), stopAtIn
		p.skipArgument()
		p.expect(")")
	}
	if p.accept("within", "group", "(") {
		p.sortArguments(e)
		p.expect(")")
	}
	if p.accept("filter", "(", "where") {
		e.Filter = p.expr()
		e.Args = append(e.Args, e.Filter)
		p.expect(")")
	}
	if p.Backticks && e.Op == "nth_value" {
		p.accept("from", "first")
	}
	_ = p.accept("respect", "nulls") || p.accept("ignore", "nulls")
	if p.sees("over", "(") {
		p.next()
		e.Over = p.window()
	} else if p.sees("over") && (p.token(1).Kind == sqltext.QuotedName || p.token(1).Kind == sqltext.Word && !reserved[p.word(1)]) {
		p.next()
		e.Over = &ast.Window{Base: p.columnName()}
	}
}

var trims = map[string]string{"leading": "ltrim", "trailing": "rtrim"}

// skipLeadingWords passes the words that some functions have before their first value.
func (p *parser) skipLeadingWords(e *ast.Expr) {
	switch {
	case p.Backticks:
	case p.sees("returning"):
		p.skipArgument()
	case e.Op == "trim" && trims[p.word(0)] != "":
		e.Op = trims[p.word(0)]
	case (e.Op == "xmlelement" || e.Op == "xmlpi") && p.accept("name"):
		p.next()
		p.accept(",")
	case e.Op == "xmlparse" || e.Op == "xmlserialize":
		p.next()
	}
}

func (p *parser) arguments(e *ast.Expr) {
	if start := p.start(); e.Op == "json_array" && (p.sees("select") || p.sees("with")) {
		query := p.query()
		e.Args, e.Arity = []*ast.Expr{{Span: p.from(start), Kind: ast.Subquery, Op: "array", Query: query}}, 1
		p.skipArgument()
	}
	for !p.sees(")") {
		for p.acceptAny(leadingNoise) || p.accept("by", "ref") || p.accept("by", "value") {
		}
		if p.isName() && (p.word(1) == "=>" || p.word(1) == ":=") {
			p.at += 2
		}
		e.Args = append(e.Args, p.expr())
		if !e.Sorted {
			e.Arity = len(e.Args)
		}
		p.stopAtIn = false
		if p.sees("order", "by") {
			p.sortArguments(e)
		}
		switch {
		case e.Op == "cast" && !p.Backticks && p.accept("as"):
			e.Kind, e.Op = ast.Cast, p.typeName()
		case e.Op == "xmltable" && p.sees("columns"):
			for !p.sees(")") {
				p.skipOne()
			}
		case e.Op == "cast" && p.Backticks && p.accept("at", "time", "zone"):
			p.skipArgument()
		case e.Op == "cast" && p.accept("as"):
			start := p.at
			p.skipArgument()
			e.Kind, e.Op = ast.Cast, castName(p.words[start:p.at])
		case e.Op == "convert" && p.Backticks && p.accept(","):
			p.skipArgument()
		case !p.sees(")") && !separators[p.word(0)]:
			// AS type, USING charset, RETURNING type, NULL ON NULL, COLUMNS (…): no values follow.
			if p.kind() != sqltext.Word || !argumentOptions[p.word(0)] {
				p.fail()
			}
			p.skipArgument()
		}
		p.acceptAny(separators)
	}
}

var argumentOptions = words(`as using returning columns null absent with without format error level
	default empty true false unknown keep omit preserve strip by`)

// castName spells the type of CAST(x AS type) as typeName does, where such types have a grammar of their own.
func castName(parts []string) string {
	name := strings.Join(parts, " ")
	if before, _, modified := strings.Cut(name, " ("); modified {
		return before + "()"
	}
	return name
}

func (p *parser) sortArguments(e *ast.Expr) {
	e.Sorted = true
	for _, o := range p.orderBy() {
		e.Args = append(e.Args, o.Expr)
	}
}

var (
	frameUnits = words(`rows range groups`)
	frameWords = words(`rows range groups between and unbounded preceding following current row exclude group ties no others`)
)

func (p *parser) window() *ast.Window {
	w := &ast.Window{}
	if p.expect("("); p.isName() && !p.sees("partition", "by") && !p.sees("order") && !frameUnits[p.word(0)] {
		w.Base = p.columnName()
	}
	for more := p.accept("partition", "by"); more; more = p.accept(",") {
		w.Partition = append(w.Partition, p.expr())
	}
	for _, o := range p.orderBy() {
		w.Rest = append(w.Rest, o.Expr)
	}
	for w.Framed = !p.sees(")"); !p.accept(")"); {
		if !p.acceptAny(frameWords) {
			w.Rest = append(w.Rest, p.exprAbove(levelPredicate))
		}
	}
	return w
}
