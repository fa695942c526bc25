package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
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

// The ways.
const (
	DrawsByDefault Drawing = iota + 1 // for a column that Riffle does not generate
	DrawsByName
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

func (p *planner) drawing() Drawing {
	if slices.ContainsFunc(p.calls, func(e *ast.Expr) bool { return e.Op == "nextval" || e.Op == "setval" }) {
		return DrawsByName
	}
	for q, b := range p.blocks {
		if q.Write != nil && q.Write.Verb == "insert" && b.relations[0].placement == nil && mayUseSerial(q.Write, b.relations[0].table) {
			return DrawsByDefault
		}
	}
	return 0
}

// mayUseSerial reports whether an INSERT may leave a column to its sequence. A temporary table is nil.
func mayUseSerial(insert *ast.Write, table *catalog.Table) bool {
	saysDefault := insert.Rows == nil || slices.ContainsFunc(insert.Rows.Values, func(row *ast.Expr) bool {
		return slices.ContainsFunc(row.Args, func(e *ast.Expr) bool { return e.Kind == ast.Keyword && e.Op == "default" })
	})
	return table == nil || slices.ContainsFunc(table.Columns, func(c catalog.Column) bool {
		return (c.Auto || c.DrawsSequence) && (saysDefault || insert.Columns != nil && !slices.Contains(insert.Columns, c.Name))
	})
}
