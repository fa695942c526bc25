package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// The functions that give a session the values which it last drew from sequences. Each is the name of a ConsoleUse too.
const (
	LastValue    = "lastval"
	CurrentValue = "currval"
)

// SequenceDialect is a Dialect whose generated columns draw on sequences.
type SequenceDialect interface {
	// ValueOfSequence looks a sequence up in a JSON document of schemas, names and numbers. It is NULL if that lacks it.
	ValueOfSequence(document, sequence string) string
}

// Drawing says how a statement may have a shard draw from a sequence.
type Drawing uint8

// The ways, of which a statement may have several.
const (
	DrawsByDefault Drawing = 1 << iota // for a column that Riffle does not generate
	DrawsByName
	DrawsInCode // a function or trigger may, from any
)

// withGeneratedValues lets a call answer with an id that Riffle generated, of which no shard's sequence knows.
// It gives "" for any other expression.
func (p *planner) withGeneratedValues(e *ast.Expr) string {
	dialect, hasSequences := p.Dialect.(SequenceDialect)
	var own string
	switch {
	case !hasSequences || e.Kind != ast.Call || e.End > p.end:
		return ""
	case e.Op == LastValue && len(e.Args) == 0:
		own = p.console.marker(ConsoleUse{Name: e.Op})
	case e.Op == CurrentValue && len(e.Args) == 1:
		own = dialect.ValueOfSequence(p.console.marker(ConsoleUse{Name: e.Op}), p.source(e.Args[0].Span))
	default:
		return ""
	}
	return "COALESCE(" + p.Dialect.Cast(own, AsBigint) + ", " + p.source(e.Span) + ")"
}

func (p *planner) drawing() (ways Drawing) {
	for _, call := range p.calls {
		if call.Op == "nextval" || call.Op == "setval" {
			ways |= DrawsByName
		} else if p.drawsInCode(call) {
			ways |= DrawsInCode
		}
	}
	for q, b := range p.blocks {
		if q.Write == nil || b.relations[0].placement != nil {
			continue
		}
		table := b.relations[0].table
		if table != nil && (table.View != "" || mayDraw(p.code("", table.Triggers, nil))) {
			ways |= DrawsInCode
		}
		if q.Write.Verb == "insert" && mayUseSerial(q.Write, table) {
			ways |= DrawsByDefault
		}
	}
	return ways
}

// recallsInCode reports whether a function or trigger may ask for a value that was drawn before.
func (p *planner) recallsInCode() bool {
	const both = catalog.UserDefined | catalog.Recalls
	for q, b := range p.blocks {
		if q.Write != nil && b.relations[0].table != nil && p.code("", b.relations[0].table.Triggers, nil).effects&catalog.Recalls != 0 {
			return true
		}
	}
	return slices.ContainsFunc(p.calls, func(call *ast.Expr) bool { return p.function(call.Op).effects&both == both })
}

// recallsAfterCode reports whether the statement may evaluate lastval or currval after one of its functions has drawn:
// further on in its text, or for a later row.
func (p *planner) recallsAfterCode() bool {
	for _, recall := range p.calls {
		if (recall.Op == LastValue || recall.Op == CurrentValue) && slices.ContainsFunc(p.calls, func(call *ast.Expr) bool {
			return p.drawsInCode(call) && (call.End <= recall.Start || p.readsRows())
		}) {
			return true
		}
	}
	return false
}

func (p *planner) readsRows() bool {
	for q, b := range p.blocks {
		if len(b.relations) > 1 || len(b.relations) == 1 && (q.Write == nil || q.Write.Verb != "insert") {
			return true
		}
	}
	return false
}

func (p *planner) drawsInCode(call *ast.Expr) bool {
	code := p.function(call.Op)
	return code.effects&catalog.UserDefined != 0 && mayDraw(code)
}

func mayDraw(u *uses) bool {
	return u.effects&(catalog.Writes|catalog.RunsAnySQL) != 0 || u.code.Mentions("nextval", "setval")
}

// drawnTable gives Plan.Drawn.
func (w *writing) drawnTable() *catalog.Table {
	stmt, table := w.stmt, w.target.table
	if w.plan.Draws != DrawsByDefault || !w.staysHome() || !w.isInsert() || stmt.Returning != nil || table == nil {
		return nil
	}
	draws := func(c catalog.Column) bool { return c.Sequence.Name != "" || c.DrawsSequence }
	at := slices.IndexFunc(table.Columns, draws)
	if at < 0 || !table.Columns[at].Auto || slices.ContainsFunc(table.Columns[at+1:], draws) {
		return nil
	}
	if stmt.Columns != nil {
		at = slices.Index(stmt.Columns, table.Columns[at].Name)
	}
	if at < 0 || stmt.Rows == nil ||
		slices.ContainsFunc(stmt.Rows.Values, func(row *ast.Expr) bool { return at >= len(row.Args) || isDefault(row.Args[at]) }) {
		return table
	}
	return nil
}

// mayUseSerial reports whether an INSERT may leave a column to its sequence. A temporary table is nil.
func mayUseSerial(insert *ast.Write, table *catalog.Table) bool {
	saysDefault := insert.Rows == nil || insert.Columns == nil && insert.Rows.Values == nil || slices.ContainsFunc(insert.Rows.Values, func(row *ast.Expr) bool {
		return table != nil && insert.Columns == nil && len(row.Args) < len(table.Columns) || slices.ContainsFunc(row.Args, func(e *ast.Expr) bool { return e.Kind == ast.Keyword && e.Op == "default" })
	})
	return table == nil || slices.ContainsFunc(table.Columns, func(c catalog.Column) bool {
		return (c.Auto || c.DrawsSequence) && (saysDefault || insert.Columns != nil && !slices.Contains(insert.Columns, c.Name))
	})
}

// sequencesSet lists the constants that name the sequences which a statement sets, or is nil if some name is computed.
func (p *planner) sequencesSet() (names []Operand) {
	for _, call := range p.calls {
		if !p.callHas(call, catalog.SetsSequence) || len(call.Args) == 0 {
			continue
		}
		name, constant := p.operand(uncast(call.Args[0]))
		if !constant {
			return nil
		}
		names = append(names, name)
	}
	return names
}

// SequenceNames lists the words among which is the name of each sequence that the statement sets. nil is any sequence.
func (p *Plan) SequenceNames(v *Values) (words []string) {
	for _, name := range p.sequences {
		text := v.Portable(v.Scalar(name))
		if text.Kind != db.Text {
			return nil
		}
		words = append(words, sqltext.Mentions(string(text.Bytes))...)
	}
	return words
}

// recall is a call of lastval, or of currval with these constants in its argument.
type recall struct {
	ofAny bool
	names []Operand
}

// lateRecalls finds the calls in an INSERT's rows that may follow a draw for them. A server fills a row in the order of its table's columns.
func (w *writing) lateRecalls(names []string) (late []recall) {
	if w.target.placement == nil || w.stmt.Rows == nil {
		return nil
	}
	columns, rows := w.target.table.Columns, unwrapped(w.stmt.Rows)
	drawnAt := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.Sequence.Name != "" })
	for _, call := range w.calls {
		holds := func(s ast.Span) bool { return s.Start <= call.Start && call.End <= s.End }
		if drawnAt < 0 || call.Op != LastValue && call.Op != CurrentValue || !holds(w.stmt.Rows.Span) {
			continue
		}
		if len(rows.Values) == 1 {
			at := slices.IndexFunc(rows.Values[0].Args, func(e *ast.Expr) bool { return holds(e.Span) })
			if at >= 0 && at < len(names) && slices.ContainsFunc(columns[:drawnAt], func(c catalog.Column) bool { return c.Name == names[at] }) {
				continue
			}
		}
		one := recall{ofAny: call.Op == LastValue}
		call.Walk(func(e *ast.Expr) bool {
			if name, constant := w.operand(e); constant {
				one.names = append(one.names, name)
			}
			return true
		})
		late = append(late, one)
	}
	return late
}

// RecallsOwnID reports whether the rows ask for an id that is generated for them, which Riffle has only after they are read.
func (w *RowWrite) RecallsOwnID(v *Values) bool {
	for _, call := range w.ownRecalls {
		if call.ofAny {
			return true
		}
		for _, operand := range call.names {
			text := string(v.Scalar(operand).Bytes)
			if ref := operand.ref; ref.Kind == sqltext.Param && ref.Index < len(v.Args) {
				text = string(v.Args[ref.Index].Data) // a regclass is no Scalar
			}
			name := strings.Trim(text[strings.LastIndexByte(text, '.')+1:], `"`)
			if name != "" && (strings.EqualFold(name, w.Target.Table.Name.Name) ||
				slices.ContainsFunc(w.Target.Columns, func(c TargetColumn) bool { return strings.EqualFold(name, c.Sequence.Name) })) {
				return true
			}
		}
	}
	return false
}
