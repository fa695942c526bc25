package sqlparse

import (
	"riffle/internal/ast"
	"riffle/internal/catalog"
)

func (p *parser) sources() (list []*ast.Source) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.joined())
	}
	return list
}

var joinKinds = map[string]ast.JoinKind{"inner": ast.InnerJoin, "cross": ast.InnerJoin,
	"left": ast.LeftJoin, "right": ast.RightJoin, "full": ast.FullJoin}

func (p *parser) seesJoin() bool {
	_, named := joinKinds[p.word(0)]
	return named || p.sees("join") || p.sees("natural") || p.Backticks && p.sees("straight_join")
}

func (p *parser) joined() *ast.Source { return p.joinsAfter(p.source()) }

func (p *parser) joinsAfter(left *ast.Source) *ast.Source {
	p.descend()
	for p.seesJoin() {
		join := &ast.Source{Kind: ast.Join, Left: left, Natural: p.accept("natural")}
		needsCondition := !join.Natural && !p.sees("cross")
		if kind, named := joinKinds[p.word(0)]; named {
			join.Join = kind
			p.next()
			p.accept("outer")
		}
		if !p.accept("straight_join") {
			p.expect("join")
		}
		join.Right = p.source()
		// In a JOIN b JOIN c ON x ON y, the second join is the right side of the first.
		if needsCondition && p.seesJoin() && (!p.Backticks || join.Join != ast.InnerJoin) {
			join.Right = p.joinsAfter(join.Right)
		}
		if needsCondition || p.Backticks && !join.Natural {
			p.joinCondition(join)
		}
		join.Span = p.from(left.Start)
		left = join
		for p.Backticks && p.seesOn() && nestUnconditioned(left) {
			p.joinCondition(left)
			left.Span = p.from(left.Start)
		}
	}
	p.depth--
	return left
}

func (p *parser) seesOn() bool { return p.sees("on") && !p.sees("on", "duplicate", "key") }

func (p *parser) joinCondition(join *ast.Source) {
	if p.seesOn() {
		p.next()
		join.On = p.expr()
	} else if p.accept("using") {
		join.Using = p.columnNames()
		if !p.Backticks && p.accept("as") {
			join.UsingAlias = p.tableName()
		}
	}
}

// nestUnconditioned turns (a JOIN b) JOIN c ON x into a JOIN (b JOIN c ON x), for a further ON to complete.
// It reports whether there is such a join, in no brackets.
func nestUnconditioned(top *ast.Source) bool {
	var above []*ast.Source
	for join := top; join.Left.Kind == ast.Join && join.Left.Start == join.Left.Left.Start; join = join.Left {
		above = append(above, join)
		if open := join.Left; open.On == nil && open.Using == nil && !open.Natural {
			whole := top.Span
			join.Left = open.Right
			for _, moved := range above {
				moved.Start = open.Right.Start
			}
			right := *top
			*top = ast.Source{Span: whole, Kind: ast.Join, Left: open.Left, Right: &right}
			return true
		}
	}
	return false
}

func (p *parser) source() *ast.Source {
	start := p.start()
	s := &ast.Source{Lateral: p.accept("lateral")}
	switch {
	case p.seesQuery():
		s.Kind, s.Query = ast.Derived, p.bracketedQuery()
	case p.accept("("):
		return p.bracketedJoin(start, ")")
	case p.Backticks && p.accept("{", "oj"):
		return p.bracketedJoin(start, "}")
	case p.accept("rows", "from", "("):
		s.Kind, s.Call = ast.Function, &ast.Expr{}
		for more := true; more; more = p.accept(",") {
			s.Call.Args = append(s.Call.Args, p.expr())
			p.skipArgument() // the types of its columns
		}
		p.expect(")")
		s.Call.Span = p.from(start)
	case !p.Backticks && p.accept("only", "("):
		p.table(s)
		s.Only = true
		p.expect(")")
	default:
		first := p.at
		p.table(s)
		if p.sees("(") {
			p.at = first
			s.Kind, s.Call = ast.Function, p.primary()
		}
	}
	p.accept("with", "ordinality")
	if p.Backticks && p.accept("partition") {
		p.skipOne()
	}
	p.alias(s)
	p.tableOptions(s)
	s.Span = p.from(start)
	return s
}

func (p *parser) bracketedJoin(start int, closing string) *ast.Source {
	list := p.sources()
	p.expect(closing)
	s := list[0]
	for _, right := range list[1:] {
		s = &ast.Source{Kind: ast.Join, Left: s, Right: right, Span: ast.Span{Start: s.Start, End: right.End}}
	}
	if s.Kind == ast.Join {
		p.alias(s)
		s.Span = p.from(start)
	}
	return s
}

func (p *parser) table(s *ast.Source) {
	if !p.Backticks {
		s.Only = p.accept("only")
	}
	start := p.start()
	if reserved[p.word(0)] {
		p.fail()
	}
	s.Name = catalog.Name{Name: p.tableName()}
	for p.sees(".") && p.word(1) != "*" {
		p.next()
		s.Name = catalog.Name{Schema: s.Name.Name, Name: p.tableName()}
	}
	s.NameSpan = p.from(start)
	if !p.Backticks {
		p.accept("*")
	}
}

func (p *parser) alias(s *ast.Source) {
	if !p.accept("as") && !p.seesAlias() {
		return
	}
	if !p.sees("(") {
		s.Alias = p.tableName()
	}
	if p.accept("(") {
		for more := true; more; more = p.accept(",") {
			s.Columns = append(s.Columns, p.columnName())
			p.skipArgument() // its type
		}
		p.expect(")")
	}
}

var indexHints = words(`use force ignore`)

func (p *parser) tableOptions(s *ast.Source) {
	for p.Backticks && p.acceptAny(indexHints) || p.accept("tablesample") || s.Sampled && p.accept("repeatable") {
		s.Sampled = !p.Backticks
		for !p.sees("(") {
			p.next()
		}
		p.skipOne()
	}
}
