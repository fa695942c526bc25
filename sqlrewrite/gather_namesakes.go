package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// The types for which Postgres has a sum and an average, and the further ones for which it has a minimum and a maximum.
var (
	summedTypes  = []string{"smallint", "integer", "bigint", "numeric", "real", "double precision"}
	orderedTypes = []string{"text", "date", "timestamp", "timestamp with time zone", "timestamp without time zone"}
)

func isExtreme(function string) bool { return function == "min" || function == "max" }

// isStandard reports whether this aggregate, written and given arguments as in call, surely does what the built-in one does.
func (p *planner) isStandard(function string, call *ast.Expr) bool {
	effects := p.function(function).effects
	if effects&catalog.Namesake == 0 {
		return effects&catalog.UserDefined == 0 || isExtreme(function)
	}
	// A built-in one that fits exactly wins, if it is looked for first.
	const builtIns = "pg_catalog"
	if !slices.Contains(p.Schema.Catalog.SystemSchemas, builtIns) {
		return false
	} else if call.Names != nil || slices.Index(p.Settings.SearchPath, builtIns) > 0 || call.Arity != 1 {
		return slices.Equal(call.Names, []string{builtIns})
	} else if function == "count" {
		return call.Args[0].Kind == ast.Star && call.Args[0].Names == nil
	}
	base, _ := p.throughDerived(p.columnOf(call.Args[0]))
	if base.tableColumn() == nil {
		return false
	}
	name, _, _ := strings.Cut(base.tableColumn().Type, "(")
	fits := slices.Contains(summedTypes, name) || isExtreme(function) && slices.Contains(orderedTypes, name)
	return fits && !base.tableColumn().Array && (isExtreme(function) || function == "sum" || function == "avg")
}

// combines reports whether the partial results of this very call can be combined.
func (p *planner) combines(e *ast.Expr) bool {
	return isSplittable(e) && p.isStandard(e.Op, e) && (e.Op != "avg" || p.isStandard("sum", e) && p.isStandard("count", e))
}

// beside names a function in the schema that call names, if it names one.
func (p *planner) beside(call *ast.Expr, function string) string {
	if call.Names == nil {
		return function
	}
	return joinEach(call.Names, ".", p.mode.QuoteName) + "." + function
}
