package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/sqlerr"
)

// PagingFunction is a function that Riffle answers for a page.
type PagingFunction uint8

// The paging functions: columns, then conditions.
const (
	CursorColumn PagingFunction = iota + 1
	HasMoreColumn
	TotalColumn
	RemainingColumn
	After
	Before
	AfterID
)

var pagingFunctions = map[string]PagingFunction{"riffle_cursor": CursorColumn, "riffle_has_more": HasMoreColumn,
	"riffle_total": TotalColumn, "riffle_after": After, "riffle_before": Before, "riffle_after_id": AfterID,
	remainingFunction: RemainingColumn}

func isPagingCall(e *ast.Expr) bool { return e.Kind == ast.Call && pagingFunctions[e.Op] != 0 }

type pagingCall struct {
	expr  *ast.Expr
	block *block
}

func (p *planner) isPaged(b *block) bool {
	return slices.ContainsFunc(p.pagingCalls, func(call pagingCall) bool { return call.block == b })
}

// Paging is what the paging functions ask of a query.
type Paging struct {
	// Condition is After, Before, AfterID or 0; Token is its argument.
	Condition PagingFunction
	Token     Operand
	// Truths are what the condition is compared with, as in riffle_after(…) = 1. Each must be true.
	Truths []Operand
	// Columns has the function that fills each column of the result, or 0.
	Columns []PagingFunction
	// Ordering is a hash of the tables and the sort keys. OrderingParams are the parameters inside those keys.
	Ordering       uint64
	OrderingParams []int
	// AnchorNeed is the slot of the anchor row.
	AnchorNeed *Need

	// anchorID is the column that riffle_after_id looks up. windowed says that the row's key may depend on other rows.
	anchorID             string
	textAnchor, windowed bool
	claimed              []*ast.Expr
}

// Has reports whether a column calls this function.
func (g *Paging) Has(column PagingFunction) bool {
	return g != nil && slices.Contains(g.Columns, column)
}

func (p *planner) refusePaging(call *ast.Expr, cause, hint string) {
	p.fail(sqlerr.Refuse("cannot run "+call.Op+" here", cause, hint))
}

// findPaging reads the paging functions of each query, and makes their stand-ins.
func (p *planner) findPaging() {
	for _, call := range p.pagingCalls {
		e, b := call.expr, call.block
		if b == nil || b.sel == nil || writes(p.root) {
			p.refusePaging(e, "paging functions work in a SELECT only", "select the page's ids, then write by id")
			return
		}
		if p.pagings[b.query] == nil {
			p.pagings[b.query] = p.readPaging(b, e)
		}
		if !slices.Contains(p.pagings[b.query].claimed, e) {
			p.refusePaging(e, "under OR, NOT or another expression it would not mean a page",
				"use riffle_after or riffle_before once, joined to the WHERE by AND, and the other functions as whole columns")
		}
		p.standIns.replace(e.Span, p.standIn(e))
	}
}

func (p *planner) standIn(call *ast.Expr) string {
	switch pagingFunctions[call.Op] {
	case CursorColumn:
		return p.Dialect.Cast("''", AsText)
	case HasMoreColumn:
		return p.Dialect.Cast("FALSE", AsBoolean)
	case TotalColumn, RemainingColumn:
		return p.Dialect.Cast("0", AsBigint)
	}
	return "TRUE"
}

// describedText is a text that a shard can describe in the statement's place, or "" if the statement itself will do.
func (p *planner) describedText() string {
	if len(p.pagingCalls) == 0 && p.source(p.whole()) == p.Shape {
		return ""
	}
	var typed edits
	for _, call := range p.pagingCalls {
		if e := call.expr; len(e.Args) == 1 {
			cast := AsText
			if g := p.pagings[call.block.query]; pagingFunctions[e.Op] == AfterID && !g.textAnchor {
				cast = AsBigint
			}
			typed.replace(e.Span, "("+p.Dialect.Cast(p.source(e.Args[0].Span), cast)+" IS NULL)")
		}
	}
	return p.render(p.whole(), typed)
}

func (p *planner) readPaging(b *block, first *ast.Expr) *Paging {
	g, q := &Paging{Columns: make([]PagingFunction, len(b.outputs))}, b.query
	switch _, total := p.tieBreakers(b, orderExprs(q)); {
	case q.OrderBy == nil:
		p.refusePaging(first, "a page needs an order", "add ORDER BY; to count the rows, use riffle_total()")
	case q.Offset != nil:
		p.refusePaging(first, "a cursor takes the place of OFFSET", "remove OFFSET, and pass the last row's cursor")
	case !total && slices.ContainsFunc(b.relations, (*relation).readsHeirs):
		p.refusePaging(first, "a table's primary key does not cover the tables that inherit from it",
			"page through each of those tables by itself, with ONLY")
	case !total || b.sel.DistinctOn != nil || q.WithTies:
		p.refusePaging(first, "the rows have no unique key to break ties by",
			"give each table a primary key and select it in subqueries; leave out DISTINCT ON, grouping sets and WITH TIES")
	}
	for _, c := range b.conditions {
		if call := pagingCondition(c.expr); call != nil && c.inWhere && g.Condition == 0 {
			p.claimCondition(g, call)
			c.expr.Walk(func(e *ast.Expr) bool {
				if e.Kind == ast.Marker {
					g.Truths = append(g.Truths, Operand{ref: e.Ref})
				}
				return e != call
			})
		}
	}
	for i, o := range b.outputs {
		if call := pagingColumn(o.expr); call != nil && pagingFunctions[call.Op] < After && len(call.Args) == 0 {
			g.Columns[i], g.claimed = pagingFunctions[call.Op], append(g.claimed, call)
		} else if call != nil && g.Condition == pagingFunctions[call.Op] {
			g.claimed = append(g.claimed, call) // true in every row of the page
		}
	}
	for _, e := range b.sel.GroupBy {
		g.claimed = append(g.claimed, pagingColumn(e))
	}
	if (g.Has(CursorColumn) || g.Condition == After || g.Condition == Before) && p.clocksIn(orderExprs(q)...) != nil {
		p.refusePaging(first, "the sort key moves with the time, so pages would overlap or skip rows",
			"sort by the column itself, or give every page the same time as a value")
	}
	p.fingerprint(g, b)
	if g.Condition == AfterID {
		p.findAnchorID(g, b, first)
	}
	return g
}

func (p *planner) claimCondition(g *Paging, call *ast.Expr) {
	g.Condition, g.claimed = pagingFunctions[call.Op], append(g.claimed, call)
	var constant bool
	if g.Token, constant = p.operand(uncast(call.Args[0])); !constant {
		p.refusePaging(call, "its argument is computed", "pass a literal or a parameter")
	}
}

// pagingCondition finds the call in a conjunct that means no more than the call.
func pagingCondition(e *ast.Expr) *ast.Expr {
	if e == nil {
		return nil
	}
	call, _ := e.Asserted(
		func(call *ast.Expr) bool { return isPagingCall(call) && pagingFunctions[call.Op] >= After },
		func(value *ast.Expr) bool { return value.Kind == ast.Marker })
	return call
}

var keepsValue = map[PagingFunction][]string{CursorColumn: {"text", "varchar", "character varying", "char"},
	HasMoreColumn: {"boolean", "bool", "signed", "unsigned"}, TotalColumn: {"bigint", "int8", "signed", "unsigned"}}

// pagingColumn finds the call in a column that is no more than the call.
func pagingColumn(e *ast.Expr) *ast.Expr {
	if e == nil {
		return nil
	} else if e = e.Bare(); isPagingCall(e) {
		return e
	} else if e.Kind != ast.Cast {
		return nil
	}
	if call := pagingColumn(e.Args[0]); call != nil && slices.Contains(keepsValue[pagingFunctions[call.Op]], e.Op) {
		return call
	}
	return nil
}
