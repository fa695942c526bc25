package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// A tie is how a policy's condition finds the sharded rows that it reads.
type tie uint8

const (
	// tiedByKey: it reads none beyond the slot of the row that it judges.
	tiedByKey tie = iota
	// tiedByCall: a function reads them, and is given that row's key or gives the key to match. Its body is taken on trust.
	tiedByCall
	untied
)

// policyUses sums up the row security of a table.
func (p *planner) policyUses(r *relation) *uses {
	name, target := "the row security of "+r.table.Name.Name, NewTarget(p.Schema, r.table)
	policies := p.code(name, r.table.Policies, r.table)
	switch {
	case !target.IsSplit() && !missesRows(target, policies, false):
		return &uses{effects: sessionEffects(policies), strays: policies.strays, passedWrites: policies.passedWrites}
	case policies.unlisted:
		policies.hiddenSplit = name
	case policies.hiddenSplit != "" && target.IsSplit() && p.spreadsPolicies(r.table, policies):
		policies.hiddenSplit = ""
	}
	return policies
}

// spreadsPolicies reports whether each shard can judge its own rows. Untied conditions are left to policyGates.
func (p *planner) spreadsPolicies(table *catalog.Table, policies *uses) bool {
	read := policies.code.Used
	// A write may reach a shard in parts, of which the later ones would be judged by the changes of the earlier.
	if policies.effects&(catalog.RunsAnySQL|catalog.Writes) != 0 || writes(p.root) && isAmong(table, read) {
		return false
	}
	return every(append([]*catalog.Table{table}, read...), func(t *catalog.Table) bool {
		return every(t.Conditions, func(c catalog.Condition) bool { return p.tieOf(t, c.SQL) != tiedByCall })
	})
}

// policyGates refuse the statement if an untied condition applies to it. Only a shard knows the roles that decide that.
func (p *planner) policyGates() (gates []Check) {
	add := func(table *catalog.Table, view catalog.Name, inCode bool, verbs ...string) {
		for _, c := range table.Conditions {
			if !slices.ContainsFunc(c.Verbs, func(verb string) bool { return slices.Contains(verbs, verb) }) || p.tieOf(table, c.SQL) != untied {
				continue
			}
			sql := p.Dialect.PolicyApplies(table.Name, c.Policy, view, inCode)
			if !slices.ContainsFunc(gates, func(gate Check) bool { return gate.SQL == sql }) {
				gates = append(gates, Check{sql, sqlerr.Refuse("cannot apply the policy "+c.Policy+" of "+table.Name.Name,
					"it reads sharded rows that may lie on another shard than the row that it judges",
					"match them by the shard key, as in key IN (SELECT key FROM …), or list their table with `reference: true`")})
			}
		}
	}
	owned := only(p.views, func(view *relation) bool { return view.query != nil && !view.table.AsInvoker })
	for _, r := range p.relations {
		if r.table == nil || r.table.Conditions == nil {
			continue
		}
		var within catalog.Name
		if i := slices.IndexFunc(owned, func(view *relation) bool { return view.query.Holds(r.source.Span) }); i >= 0 {
			within = owned[i].table.Name
		}
		add(r.table, within, false, p.verbsOn(r)...)
	}
	for _, use := range p.usedByCode {
		verbs := []string{"select"}
		if use.writes {
			verbs = append(verbs, "insert", "update", "delete")
		}
		add(use.table, catalog.Name{}, true, verbs...)
		for _, view := range owned {
			add(use.table, view.table.Name, false, verbs...)
		}
	}
	return gates
}

// verbsOn names the commands whose policies the statement may have to meet for a table.
func (p *planner) verbsOn(r *relation) []string {
	for q, b := range p.blocks {
		if w := q.Write; w == nil || p.baseTable(b.relations[0]) != r {
			continue
		} else if w.Conflict != nil && w.Conflict.Set != nil {
			return []string{"select", "insert", "update"}
		} else if w.Verb == "insert" && w.Conflict == nil && w.Returning == nil {
			return []string{"insert"}
		}
		return []string{"select", q.Write.Verb}
	}
	if p.locks {
		return []string{"select", "update"}
	}
	return []string{"select"}
}

// tieOf judges a condition of a table's policy, without the policies of the tables that it reads.
func (p *planner) tieOf(table *catalog.Table, condition string) tie {
	if p.Schema.Locate(p.Schema.Catalog.Follow(catalog.Query(condition), nil)).Sharded == nil {
		return tiedByKey
	}
	request := &Request{Schema: p.Schema, Settings: &db.Settings{Mode: p.mode.OfViews()}, Dialect: p.Dialect, inPolicy: true}
	c, err := read(request, "SELECT 1 FROM "+p.quoteTable(table.Name)+" WHERE "+condition)
	for _, plainer := range []func(*planner) edits{(*planner).dropKeyCasts, (*planner).spellArraysAsIn, (*planner).nameEquatedKey} {
		if err == nil {
			c, err = read(request, c.splice(c.whole(), plainer(c)))
		}
	}
	if err != nil || c.unread != nil {
		return untied
	}
	c.findSlots()
	row, where := c.blocks[c.root].relations[0], c.root.Select.Where
	u, l := c.exprUses(where), &locality{together: []*relation{row}}
	if u.split && (!c.confine(l, where) || l.sends()) {
		return untied
	}
	matched := c.callsMatchingKey(where, row)
	for _, call := range c.calls {
		isGivenKey := slices.ContainsFunc(call.Args, func(arg *ast.Expr) bool { return c.isKeyOf(row, arg) })
		if code := c.function(call.Op); code.code.Sharded != nil && (!isGivenKey && !slices.Contains(matched, call) || !c.readsAlike(code, row)) {
			return untied
		}
	}
	for name, code := range c.functions { // operators, and calls that are written as columns
		if code.code.Sharded != nil && !c.callsFunction(name) {
			return untied
		}
	}
	if c.calledCode(condition, sqltext.Names(condition), nil).hiddenSplit != "" {
		return tiedByCall
	}
	return tiedByKey
}

// keptBy has the types to which a cast leaves a key of each class as it is.
var keptBy = map[catalog.Class][]string{catalog.Text: {"text"}, catalog.UUID: {"uuid"}, catalog.Integer: {"smallint", "integer", "bigint"}}

// dropKeyCasts removes the casts that a server prints round a key of varchar, or of a domain.
func (p *planner) dropKeyCasts() (changes edits) {
	for _, cast := range p.casts {
		if key := p.keyOf(p.columnOf(cast.Args[0])).column; key != nil && !key.PadSpace && cast.End <= p.end && slices.Contains(keptBy[key.Class], cast.Op) {
			changes.replace(cast.Span, p.source(cast.Args[0].Span))
		}
	}
	return changes
}

// spellArraysAsIn rewrites = ANY (ARRAY(SELECT …)).
func (p *planner) spellArraysAsIn() (changes edits) {
	p.root.Select.Where.Walk(func(e *ast.Expr) bool {
		if e.Kind == ast.Any && e.Op == "=" && len(e.Args) == 2 {
			if array := e.Args[1].Bare(); array.Kind == ast.Subquery && array.Op == "array" {
				changes.replace(e.Span, p.source(e.Args[0].Span)+" IN ("+p.source(array.Query.Span)+")")
			}
		}
		return true
	})
	return changes
}

// nameEquatedKey puts the row's key in the place of a value that the whole condition needs it to equal, such as a setting.
func (p *planner) nameEquatedKey() (changes edits) {
	b := p.blocks[p.root]
	for _, c := range b.conditions {
		test := c.expr.Bare()
		for i := 0; test.Kind == ast.Compare && test.Op == "=" && i < len(test.Args); i++ {
			key, value := test.Args[i], test.Args[1-i].Bare()
			if u := p.exprUses(value); !p.isKeyOf(b.relations[0], key) || u.free != nil || u.volatile() || u.split || u.hiddenSplit != "" {
				continue
			}
			for _, e := range slices.Concat(p.calls, p.casts) {
				if e != value && e.End <= p.end && p.source(e.Span) == p.source(value.Span) {
					changes.replace(e.Span, p.qualified(p.columnOf(key)))
				}
			}
		}
	}
	return changes
}

func (p *planner) isKeyOf(row *relation, e *ast.Expr) bool {
	column := p.columnOf(e)
	return column.relation == row && p.keyOf(column).column != nil
}

// callsMatchingKey finds the calls among whose results the row's key must be for a part of e to hold, as in key = f().
func (p *planner) callsMatchingKey(e *ast.Expr, row *relation) (calls []*ast.Expr) {
	switch e = e.Bare(); {
	case e.Kind == ast.And || e.Kind == ast.Or:
		for _, arg := range e.Args {
			calls = append(calls, p.callsMatchingKey(arg, row)...)
		}
	case e.Kind == ast.In && !e.Negated && e.Query != nil && p.isKeyOf(row, e.Args[0]):
		calls = append(calls, p.selectedCall(e.Query))
	case (e.Kind == ast.Compare || e.Kind == ast.Any) && e.Op == "=" && len(e.Args) == 2:
		for i, side := range e.Args {
			if p.isKeyOf(row, side) {
				calls = append(calls, p.callBehind(e.Args[1-i]))
			}
		}
	}
	return calls
}

// callBehind gives the call whose result e passes on, or nil.
func (p *planner) callBehind(e *ast.Expr) *ast.Expr {
	switch e = e.Bare(); {
	case e.Kind == ast.Cast, e.Kind == ast.Call && e.Op == "unnest" && len(e.Args) == 1:
		return p.callBehind(e.Args[0])
	case e.Kind == ast.Subquery && e.Op != "exists":
		return p.selectedCall(e.Query)
	case e.Kind == ast.Call:
		return e
	}
	if r := p.columnOf(e).relation; r != nil && r.source.Kind == ast.Function {
		return p.callBehind(r.source.Call)
	}
	return nil
}

func (p *planner) selectedCall(q *ast.Query) *ast.Expr {
	if q = unwrapped(q); q.Select != nil && len(q.Select.Items) == 1 && !isLimited(q) {
		return p.callBehind(q.Select.Items[0].Expr)
	}
	return nil
}

// readsAlike reports whether each sharded table of some code is placed as row's is, by a column that the code names.
func (p *planner) readsAlike(code *uses, row *relation) bool {
	own := NewTarget(p.Schema, row.table).Columns[0]
	return every(code.code.Used, func(table *catalog.Table) bool {
		other := NewTarget(p.Schema, table)
		return !other.IsSplit() || slices.ContainsFunc(other.Columns, func(c TargetColumn) bool {
			return c.Rule == own.Rule && c.Class == own.Class && code.code.Mentions(c.Name)
		})
	})
}

// A tableUse is a table that stored code may read or, if the code writes at all, change.
type tableUse struct {
	table  *catalog.Table
	writes bool
}

// addsSelectPolicies reports whether reading the target's keys would bring in policies that the write itself need not meet.
func (w *writing) addsSelectPolicies() bool {
	return w.target.table != nil && w.target.table.RowSecurity && !w.readsTarget() && !slices.ContainsFunc(w.stmt.Returning, func(item ast.Item) bool {
		isOwnStar := item.Expr.Kind == ast.Star && cmp.Or(lastName(item.Expr), w.target.name) == w.target.name
		return isOwnStar || slices.Contains(w.exprUses(item.Expr).free, w.target)
	})
}
