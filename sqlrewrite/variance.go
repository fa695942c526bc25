package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqltext"
)

// unsteady are the effects that would give each shard another value.
const unsteady = catalog.Volatile | catalog.Clock

// clockWords tell the time, but are syntax and so in no catalog.
var clockWords = []string{"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}

// variance says whether code with these names in it, or any that it calls, is volatile or tells the time.
func (p *planner) variance(names ...string) (effects catalog.Effects) {
	for _, name := range names {
		if effects |= p.codeVariance(p.function(name)); p.isServersOwn(name) {
			effects |= catalog.Clock
		}
	}
	return effects
}

// codeVariance goes by what the code does, whatever it is declared to be.
func (p *planner) codeVariance(u *uses) catalog.Effects {
	effects := (u.effects | u.code.Effects) & unsteady
	if u.code.Mentions(clockWords...) || u.code.Mentions(p.traits.ServerFacts...) {
		effects |= catalog.Clock
	}
	return effects
}

// isServersOwn reports whether a function or system variable is to be worked out once, as the time is.
func (p *planner) isServersOwn(name string) bool {
	return strings.HasPrefix(name, "@@") || slices.Contains(p.traits.ServerFacts, name)
}

// callVariance counts any setting that a statement reads as its server's own. In stored code only a built-in one does.
func (p *planner) callVariance(call *ast.Expr) catalog.Effects {
	if call.Op == "current_setting" {
		return catalog.Clock
	}
	return p.variance(call.Op)
}

// varianceOf is the same for an expression, its subqueries included.
func (p *planner) varianceOf(e *ast.Expr) catalog.Effects {
	effects := p.exprUses(e).effects & unsteady
	e.Walk(func(part *ast.Expr) bool {
		if part.Kind == ast.Call || part.Kind == ast.Variable {
			effects |= p.callVariance(part)
		}
		return true
	})
	return effects
}

func (p *planner) isVolatile(sql string) bool {
	return p.variance(sqltext.Names(sql)...)&catalog.Volatile != 0
}

// isRepeatable reports whether a query has the same rows each time it is asked within one snapshot.
func (p *planner) isRepeatable(q *ast.Query) bool {
	varies := unsteady
	if !p.traits.ClockPerStatement {
		varies = catalog.Volatile
	}
	sampled := slices.ContainsFunc(p.usesOf(q).tables, func(r *relation) bool { return r.source.Sampled })
	return p.usesOf(q).effects&varies == 0 && !sampled
}

// isConstant reports whether e is the same in every row of its block.
func (p *planner) isConstant(e *ast.Expr) bool {
	if o := p.refs[e.Bare()].output; o != nil {
		return o.expr != nil && p.isConstant(o.expr)
	}
	constant := true
	e.Walk(func(part *ast.Expr) bool {
		switch part.Kind {
		case ast.Column, ast.Star, ast.Variable:
			constant = false
		case ast.Call:
			varies := catalog.Volatile | catalog.Aggregate | catalog.SetReturning
			constant = constant && part.Over == nil && p.function(part.Op).effects&varies == 0
		}
		constant = constant && part.Query == nil
		return constant
	})
	return constant
}
