package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/shardmap"
)

// function says what calling a function or operator of this name may do.
func (p *planner) function(name string) *uses {
	u, known := p.functions[name]
	if !known {
		u = p.code(name, p.Schema.Catalog.Functions[name], nil)
		if p.functions[name] = u; slices.Contains(clockWords, name) {
			u.effects |= catalog.Clock
		}
	}
	return u
}

// callHas reports whether e calls a function that has one of these effects.
func (p *planner) callHas(e *ast.Expr, effects catalog.Effects) bool {
	return e.Kind == ast.Call && p.function(e.Op).effects&effects != 0
}

// inherited are the effects that a function passes on to those that call it.
const inherited = catalog.Writes | catalog.SetsSettings | catalog.Pins | catalog.FirstShard | catalog.RunsAnySQL | catalog.HidesSetting | catalog.Recalls |
	catalog.AsksTransaction

var noCode = &shardmap.Code{}

// code sums up a body, which may be nil, and all that it sets off. host is the table whose code it is, or nil.
func (p *planner) code(name string, body *catalog.Function, host *catalog.Table) *uses {
	if body == nil {
		return &uses{code: noCode}
	}
	return p.codeUses(name, body.Effects, p.Schema.Catalog.Follow(body, host))
}

// calledCode is code for the functions and types among these names, which are those of an expression.
func (p *planner) calledCode(name string, names []string, host *catalog.Table) *uses {
	reach := p.Schema.Catalog.FollowCalls(names, host)
	return p.codeUses(name, reach.Effects&catalog.UserDefined, reach)
}

func (p *planner) codeUses(name string, own catalog.Effects, reach catalog.Reach) *uses {
	code := p.Schema.Locate(reach)
	u := &uses{code: &code, effects: own | code.Direct&inherited | code.Effects&catalog.Writes,
		unlisted: code.Unlisted != nil, hiddenReference: code.Reference != nil, hiddenTables: code.Unlisted != nil || code.Reference != nil}
	if code.Sharded != nil || u.effects&catalog.RunsAnySQL != 0 {
		u.hiddenSplit = name
	} else if u.effects&catalog.UserDefined != 0 && !u.hiddenTables && u.effects&catalog.FirstShard == 0 {
		u.effects &^= catalog.Writes // it names nothing to write to
	}
	for _, table := range code.Used {
		p.usedByCode = union(p.usedByCode, []tableUse{{table, code.Effects&catalog.Writes != 0}})
	}
	if len(code.Changes) > 0 || u.effects&catalog.Writes != 0 {
		u.strays = p.strayWrites(name, &code)
	}
	if u.effects&catalog.RunsAnySQL != 0 {
		u.passedWrites = p.passedWrites(name, &code)
	}
	return u
}

// sessionEffects are those that code passes on to a statement which does not name it.
func sessionEffects(code *uses) catalog.Effects {
	if code.effects&catalog.SetsSettings == 0 {
		return code.effects & catalog.Recalls
	}
	return code.effects&(catalog.SetsSettings|catalog.HidesSetting|catalog.Recalls) | catalog.UserDefined
}
