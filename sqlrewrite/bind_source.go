package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
	"riffle/internal/sqlparse"
)

// maxViews bounds the views that one statement reads, directly or through others.
const maxViews = 1000

// bindSource binds an entry of FROM. s has the names of the entries before it.
func (p *planner) bindSource(source *ast.Source, s *scope) names {
	if source.Kind == ast.Join {
		return p.bindJoin(source, s)
	}
	r := &relation{source: source, block: s.block, name: source.Alias, used: map[string]bool{}}
	switch source.Kind {
	case ast.Table:
		p.bindTable(r, s)
	case ast.Derived:
		if r.query = source.Query; source.Lateral {
			p.bindQuery(r.query, s)
		} else {
			p.bindQuery(r.query, s.parent)
		}
		p.takeColumns(r, nil)
	default:
		setReturning := s.block.setReturning
		p.bindExpr(source.Call, s, columnsOnly)
		if s.block.setReturning, r.opaque = setReturning, true; r.name == "" {
			r.name = source.Call.Op
		}
	}
	r.columns = rename(r.columns, source.Columns)
	s.block.relations, p.relations = append(s.block.relations, r), append(p.relations, r)

	space := namespace{name: r.name}
	for i, name := range r.columns {
		hidden := r.table != nil && i < len(r.table.Columns) && r.table.Columns[i].Hidden
		space.fields = append(space.fields, field{name, ref{relation: r, column: name}, hidden})
	}
	if r.opaque {
		space.opaque = []*relation{r}
	}
	return names{[]namespace{space}, space.fields}
}

func rename(columns, aliases []string) []string {
	return slices.Concat(aliases, columns[min(len(aliases), len(columns)):])
}

func (p *planner) takeColumns(r *relation, aliases []string) {
	outputs, counted := p.outputsOf(r.query)
	for _, o := range outputs {
		r.columns = append(r.columns, o.name)
	}
	r.columns, r.opaque = rename(r.columns, aliases), !counted
}

func (p *planner) bindTable(r *relation, s *scope) {
	name := r.source.Name
	if r.name == "" {
		r.name = name.Name
	}
	if c := s.findCTE(name.Name); c != nil && name.Schema == "" && !isWritten(r) {
		if r.cte, c.readers = c, c.readers+1; c.open {
			c.recursive, r.columns, r.opaque = true, c.columns, c.columns == nil
		} else {
			r.query = c.Query
			p.takeColumns(r, c.columns)
		}
		return
	}
	r.opaque = true
	if p.isTemporary(name) {
		labels, known := p.TemporaryColumns[p.source(r.source.NameSpan)]
		for _, label := range labels {
			r.columns = append(r.columns, p.mode.Name(p.mode.QuoteName(label)))
		}
		p.temporary, r.opaque = true, !known
		return
	}
	if r.table = p.Schema.Catalog.Find(name, p.Settings.SearchPath); r.table == nil {
		p.missTable(name)
		return
	}
	r.placement, r.opaque = p.Schema.Placement(r.table), false
	for _, column := range r.table.Columns {
		r.columns = append(r.columns, column.Name)
	}
	if r.table.View != "" {
		p.bindView(r)
	}
}

func (p *planner) isTemporary(name catalog.Name) bool {
	own := p.traits.TemporarySchema
	return p.IsTemporary != nil && (name.Schema == "" || own == "" || name.Schema == own) && p.IsTemporary(name.Name)
}

// isWritten reports whether r is the table that its statement writes to, which no CTE can stand for.
func isWritten(r *relation) bool {
	w := r.block.query.Write
	return w != nil && w.From[0] == r.source
}

func (p *planner) missTable(name catalog.Name) {
	isSystem := slices.Contains(p.Schema.Catalog.SystemSchemas, name.Schema)
	if view := p.traits.PreparedView; view != "" && name.Name == view && (isSystem || name.Schema == "") {
		p.fail(RefuseStatementList(p.traits))
	}
	if isSystem {
		return
	}
	p.unknownTable = true
	schemas := p.Settings.SearchPath
	if name.Schema != "" {
		schemas = []string{name.Schema}
	}
	for _, schema := range schemas {
		if p.Schema.Listed(catalog.Name{Schema: schema, Name: name.Name}) != nil {
			p.fail(sqlerr.New(noSuchTable, "table %s does not exist", name).WithHint("create it through Riffle"))
		}
	}
}

const noSuchTable = "42P01"

func (p *planner) bindView(r *relation) {
	start := len(p.text) + 1
	text := p.text + " " + r.table.View
	query, err := sqlparse.Parse(text, start, p.mode.OfViews())
	if err != nil || len(p.views) == maxViews {
		// All that is known of it then is the names in its text.
		p.unread = append(p.unread, r)
		return
	}
	p.text, r.query, p.views = text, query, append(p.views, r)
	p.bindQuery(query, nil)
	if r.table.Materialized {
		if p.usesOf(query).split {
			p.fail(sqlerr.Refuse("cannot read the materialized view "+r.table.Name.Name,
				"each shard has stored its own part of the answer", "use a plain view, or a table"))
		}
		r.query = nil
	}
}

func (p *planner) bindJoin(source *ast.Source, s *scope) names {
	b := s.block
	first := len(b.relations)
	left := p.bindSource(source.Left, s)
	middle := len(b.relations)
	right := p.bindSource(source.Right, &scope{parent: s.parent, block: b, names: s.with(left)})
	all := slices.Clone(b.relations[first:])
	var restricts, nullable []*relation
	switch source.Join {
	case ast.InnerJoin:
		restricts = all
	case ast.LeftJoin:
		restricts, nullable = all[middle-first:], all[middle-first:]
	case ast.RightJoin:
		restricts, nullable = all[:middle-first], all[:middle-first]
	case ast.FullJoin:
		nullable = all
	}
	for _, r := range nullable {
		r.nullable = true
	}
	both := left.with(right)
	p.bindExpr(source.On, &scope{parent: s.parent, block: b, names: both}, columnsOnly)
	p.addConditions(b, source.On, restricts, false)
	both.fields = p.joinFields(source, b, left, right, restricts)
	if source.UsingAlias != "" {
		both.spaces = append(both.spaces, namespace{name: source.UsingAlias, fields: slices.Clone(both.fields[:len(source.Using)])})
	}
	if source.Alias != "" {
		for _, r := range all {
			r.hidden = true
		}
		for i := range min(len(source.Columns), len(both.fields)) {
			both.fields[i].name = source.Columns[i]
		}
		both.spaces = []namespace{{source.Alias, both.fields, both.opaque()}}
	}
	return both
}

// joinFields lists a join's columns, those of USING first and once, and adds the conditions that USING stands for.
func (p *planner) joinFields(source *ast.Source, b *block, left, right names, restricts []*relation) (fields []field) {
	using := source.Using
	if source.Natural {
		for _, f := range left.fields {
			if findField(right.fields, f.name) != nil {
				using = append(using, f.name)
			}
		}
		for _, r := range b.relations {
			r.usedAll = true
		}
	}
	for _, name := range using {
		pair := [2]ref{}
		for i, side := range []names{left, right} {
			if f := findField(side.fields, name); f != nil && f.ref.relation != nil {
				pair[i], f.ref.relation.used[name] = f.ref, true
			}
		}
		merged := field{name: name}
		if pair[0].relation != nil && pair[1].relation != nil {
			b.conditions = append(b.conditions, condition{equal: &pair, restricts: restricts})
			merged.ref = p.mergedColumn(source.Join, pair)
		}
		fields = append(fields, merged)
	}
	// A NATURAL RIGHT JOIN swaps its sides even if they share no column.
	reordered := len(using) > 1 || source.Join == ast.RightJoin && (source.Natural || len(using) > 0)
	if reordered && p.traits.UsingReorders && hasBareStar(b) {
		b.counted = false
	}
	for _, f := range slices.Concat(left.fields, right.fields) {
		if !slices.Contains(using, f.name) {
			fields = append(fields, f)
		}
	}
	return fields
}

// mergedColumn is that one of a pair in USING which the merged column is, in value and in type. Neither may be.
func (p *planner) mergedColumn(join ast.JoinKind, pair [2]ref) ref {
	for i, keeping := range []ast.JoinKind{ast.LeftJoin, ast.RightJoin} {
		if (join == keeping || join == ast.InnerJoin) && (!p.traits.UsingConverts || p.hasCommonType(pair, i)) {
			return pair[i]
		}
	}
	return ref{}
}

// hasCommonType reports whether one side of a pair is known to have the type and collation that both are converted to.
func (p *planner) hasCommonType(pair [2]ref, side int) bool {
	own, other := p.baseOf(pair[side]).tableColumn(), p.baseOf(pair[1-side]).tableColumn()
	switch {
	case own == nil || other == nil || own.Class != other.Class || own.Order != other.Order:
		return false
	case own.Class == catalog.Integer && own.Max > other.Max:
		return true
	}
	return own.Type == other.Type || side == 0 && own.Type == "text" // of two kinds of string, the left one wins
}

func hasBareStar(b *block) bool {
	return b.sel != nil && slices.ContainsFunc(b.sel.Items, func(item ast.Item) bool {
		return item.Expr.Kind == ast.Star && item.Expr.Names == nil
	})
}
