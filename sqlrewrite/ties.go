package sqlrewrite

import (
	"slices"
	"strconv"

	"riffle/internal/ast"
	"riffle/internal/catalog"
)

// breakTies appends a unique key to each ORDER BY whose ties could make pages overlap.
func (p *planner) breakTies() (changes edits) {
	for q, b := range p.blocks {
		if q.OrderBy == nil || b.sel == nil || q.End > p.end || q.WithTies || b.sel.DistinctOn != nil {
			continue
		}
		u := p.usesOf(q)
		readsPage := slices.ContainsFunc(b.relations, func(r *relation) bool { return p.relationUses(r).paged })
		if plainPage := isLimited(q) && u.split && len(u.free) == 0; !plainPage && !p.isPaged(b) && !readsPage {
			continue
		}
		last := q.OrderBy[len(q.OrderBy)-1]
		missing, _ := p.tieBreakers(b, orderExprs(q))
		for _, text := range missing {
			if last.Descending {
				text += " DESC"
			}
			changes.insert(last.End, ", "+text)
		}
	}
	return changes
}

func orderExprs(q *ast.Query) (exprs []*ast.Expr) {
	for _, o := range q.OrderBy {
		exprs = append(exprs, o.Expr)
	}
	return exprs
}

// tieBreakers lists what to sort by after keys so that no two of b's rows tie, and reports whether that is enough.
func (p *planner) tieBreakers(b *block, keys []*ast.Expr) (missing []string, enough bool) {
	var fixed []ref
	for _, key := range keys {
		fixed = append(fixed, p.columnOf(key))
	}
	if b.tangled && b.shaped() || b.sel.GroupingSets || b.sel.Distinct && !b.counted {
		return nil, false
	} else if b.sel.Distinct || b.grouped() {
		return p.groupBreakers(b, keys, fixed), !b.setReturning || b.sel.Distinct
	}
	columns, enough := p.rowBreakers(b, fixed)
	for _, column := range columns {
		missing = append(missing, p.qualified(column))
	}
	return missing, enough && !b.setReturning
}

// rowBreakers lists the columns that, with those fixed, tell the rows of a FROM clause apart.
func (p *planner) rowBreakers(b *block, fixed []ref) (missing []ref, enough bool) {
	enough = true
	for _, r := range b.relations {
		known := p.determined(b, slices.Concat(fixed, missing))
		if slices.Contains(known, ref{relation: r}) {
			continue
		}
		keys := p.uniqueKeys(r)
		if len(keys) == 0 || r.hidden {
			enough = false
			continue
		}
		for _, name := range keys[0] {
			if column := (ref{relation: r, column: name}); !isKnown(known, column) {
				missing = append(missing, column)
			}
		}
	}
	return missing, enough
}

// A grouping is an expression by which a block's rows are made distinct.
type grouping struct {
	identity, text string
	ref            ref
}

func (p *planner) groupings(b *block) (list []grouping) {
	for i := range b.outputs {
		o := &b.outputs[i]
		if b.sel.Distinct && (o.expr == nil || !p.isConstant(o.expr)) {
			list = append(list, grouping{p.outputIdentity(o), strconv.Itoa(i + 1), o.ref})
		}
	}
	for _, e := range b.sel.GroupBy {
		if g := (grouping{p.identity(e), p.source(e.Span), p.columnOf(e)}); !b.sel.Distinct && !p.isConstant(e) {
			if o := p.refs[e.Bare()].output; o != nil {
				g.text = strconv.Itoa(o.position + 1)
			} else if g.ref.column != "" && !g.ref.relation.hidden {
				g.text = p.qualified(g.ref)
			}
			list = append(list, g)
		}
	}
	return list
}

func (p *planner) outputIdentity(o *output) string {
	if o.expr == nil {
		return p.columnIdentity(o.ref)
	}
	return p.identity(o.expr)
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

func (p *planner) groupBreakers(b *block, keys []*ast.Expr, fixed []ref) (missing []string) {
	sorted := make([]string, len(keys))
	for i, key := range keys {
		sorted[i] = p.identity(key)
	}
	// Unique columns go first, since they make others needless.
	all := p.groupings(b)
	isUnique := func(g grouping) bool {
		return g.ref.column != "" && slices.ContainsFunc(p.uniqueKeys(g.ref.relation), func(key []string) bool { return slices.Contains(key, g.ref.column) })
	}
	for _, unique := range []bool{true, false} {
		for _, g := range all {
			known := p.determined(b, fixed)
			if isUnique(g) == unique && !slices.Contains(sorted, g.identity) && !isKnown(known, g.ref) && !p.allKnown(b, known) {
				missing, sorted, fixed = append(missing, g.text), append(sorted, g.identity), append(fixed, g.ref)
			}
		}
	}
	return missing
}

func (p *planner) allKnown(b *block, known []ref) bool {
	return !b.setReturning && !slices.ContainsFunc(b.relations, func(r *relation) bool { return !slices.Contains(known, ref{relation: r}) })
}

// determined adds to fixed what follows from it by unique keys and joins. A ref with no column is a whole row.
func (p *planner) determined(b *block, fixed []ref) []ref {
	known := slices.DeleteFunc(slices.Clone(fixed), func(r ref) bool { return r.column == "" })
	for before := -1; before < len(known); {
		before = len(known)
		for _, r := range b.relations {
			for _, key := range p.uniqueKeys(r) {
				if !slices.ContainsFunc(key, func(name string) bool { return !isKnown(known, ref{relation: r, column: name}) }) {
					known = union(known, []ref{{relation: r}})
				}
			}
		}
		for _, c := range b.conditions {
			for i := 0; c.equal != nil && i < 2; i++ {
				if slices.Contains(c.restricts, c.equal[i].relation) && isKnown(known, c.equal[1-i]) {
					known = union(known, c.equal[i:i+1])
				}
			}
		}
	}
	return known
}

func isKnown(known []ref, column ref) bool {
	return column.column != "" && (slices.Contains(known, column) || slices.Contains(known, ref{relation: column.relation}))
}

// uniqueKeys lists the sets of r's columns that tell its rows apart, over all shards. The primary key is first.
func (p *planner) uniqueKeys(r *relation) [][]string {
	if !r.keysKnown {
		if r.keysKnown = true; r.query != nil {
			r.keys = p.derivedKeys(r)
		} else if r.table != nil && r.source.Columns == nil {
			r.keys = tableKeys(r)
		}
	}
	return r.keys
}

func tableKeys(r *relation) (keys [][]string) {
	for _, index := range r.table.Indexes {
		nullable := slices.ContainsFunc(index.Columns, func(name string) bool { return r.table.Column(name) == nil || !r.table.Column(name).NotNull })
		if !index.Unique || index.Partial || nullable || !index.Primary && !index.Ordered {
			continue
		}
		key := index.Columns
		global := !r.isSplitTable() || slices.ContainsFunc(key, func(name string) bool {
			_, carriesSlot := r.placement.SlotRule(name)
			return carriesSlot || r.table.Column(name).Auto
		})
		if !global {
			key = slices.Concat(key, []string{r.placement.Key})
		}
		if index.Primary {
			keys = slices.Insert(keys, 0, key)
		} else {
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *planner) derivedKeys(r *relation) [][]string {
	b := p.blocks[unwrapped(r.query)]
	if b == nil || b.sel == nil || r.opaque || b.sel.GroupingSets || b.setReturning || len(union(nil, r.columns)) != len(b.outputs) {
		return nil
	}
	var identities []string
	if b.sel.Distinct || b.grouped() {
		for _, g := range p.groupings(b) {
			identities = append(identities, g.identity)
		}
	} else {
		columns, enough := p.rowBreakers(b, nil)
		if !enough {
			return nil
		}
		for _, column := range columns {
			identities = append(identities, p.columnIdentity(column))
		}
	}
	key := []string{}
	for _, identity := range identities {
		i := slices.IndexFunc(b.outputs, func(o output) bool { return p.outputIdentity(&o) == identity })
		if i < 0 {
			return nil
		}
		key = append(key, r.columns[i])
	}
	return [][]string{key}
}
