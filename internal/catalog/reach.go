package catalog

import (
	"maps"
	"slices"

	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Reach is all the stored code that something may set off, whether it names it or not.
// Names count in any schema, so it errs towards more.
type Reach struct {
	// Effects and Changes are those of all that code, without the built-in functions that a statement itself calls.
	Effects Effects
	Changes map[Change]bool
	// Direct are the Effects without those of the code that comes with types, defaults and constraints.
	Direct Effects
	// BuildsWrites says that some of it builds SQL, which the server would let write.
	BuildsWrites bool
	// Settings are those that this code reads by name, sorted.
	Settings []string
	// Used are the tables and views that it may read or write, in the order of their names.
	Used []*Table
	// Locked is one of Catalog.Locked that it may use, or empty. What that leads to is unknown.
	Locked string

	// The next three are only filled in for a statement.
	// Tables are those that it may use, if only to check a foreign key, by bare name.
	Tables []string
	// Sequences is what the stored code does with them.
	Sequences SequenceUse
	// AsksInsertID says that the stored code may call LAST_INSERT_ID.
	AsksInsertID bool

	called map[string]bool
}

// Mentions reports whether the stored code has one of these words in it.
func (r *Reach) Mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return r.called[word] })
}

// CheckKnown fails if a lock hides some of it, which may be a view of a sharded table, or have triggers.
func (r *Reach) CheckKnown() error {
	if r.Locked == "" {
		return nil
	}
	return sqlerr.New(sqlerr.SchemaChanged, "cannot read the definition of %s", r.Locked).
		Because("a schema change that is under way holds it").WithHint("run the statement again when that has ended")
}

// Leftovers are the effects to declare for the statement, so that what its code leaves on a connection is read back and then wiped.
func (r Reach) Leftovers() (effects Effects) {
	if r.Effects&(SetsSettings|Pins|RunsAnySQL|Compiled) != 0 {
		effects |= SetsSettings | UserDefined
	}
	if r.Effects&(Recalls|RunsAnySQL) != 0 {
		effects |= Recalls
	}
	return effects
}

// Query is the code of a view, or of any other text that may name tables.
func Query(sql string) *Function { return &Function{Mentions: sqltext.Names(sql)} }

// Follow goes from a piece of code through functions, views, policies and types and, if any of those may write,
// through triggers, defaults, constraints and the actions of foreign keys. host is the table whose code it is, or nil.
func (c *Catalog) Follow(code *Function, host *Table) Reach {
	if len(code.Mentions) == 0 {
		return Reach{Effects: code.Effects, Direct: code.Effects, Changes: code.Changes, Settings: code.Settings}
	}
	w := c.newWalk(false)
	w.run(code, host)
	return w.finish()
}

// FollowCalls is Follow for the names in an expression, which are those of functions and types, and of no table.
func (c *Catalog) FollowCalls(names []string, host *Table) Reach {
	w := c.newWalk(false)
	for _, name := range names {
		w.run(c.Functions[name], host)
	}
	w.call(names...)
	return w.finish()
}

// Reach is Follow for a statement.
func (c *Catalog) Reach(sql string, writes bool) Reach {
	w := c.newWalk(writes)
	w.call(c.OnUse[""]...)
	for _, name := range sqltext.Names(sql) {
		w.named[name] = true
		if w.call(c.OnUse[name]...); c.Functions[name] != nil && c.Functions[name].Effects&UserDefined != 0 {
			w.call(name)
		}
	}
	w.finish()
	w.listTables()
	w.Sequences, w.AsksInsertID = w.allSequenceUse(), w.called["last_insert_id"]
	return w.Reach
}

type walk struct {
	Reach
	catalog *Catalog
	writes  bool
	// named are the words that may be those of tables; Reach.called, of functions and types.
	named           map[string]bool
	ran             map[*Function]bool
	visited, filled map[*Table]bool
	// implied are the names that come with types, defaults and constraints, and have yet to be called.
	implied []string
}

func (c *Catalog) newWalk(writes bool) *walk {
	return &walk{Reach: Reach{Changes: map[Change]bool{}, called: map[string]bool{}}, catalog: c, writes: writes,
		named: map[string]bool{}, ran: map[*Function]bool{}, visited: map[*Table]bool{}, filled: map[*Table]bool{}}
}

func (w *walk) finish() Reach {
	w.visitTables()
	for w.Direct = w.Effects; slices.ContainsFunc(w.implied, func(name string) bool { return !w.called[name] }); {
		w.call(w.implied...)
		w.visitTables()
	}
	slices.SortFunc(w.Used, ByName)
	w.Settings = sorted(w.Settings)
	for _, name := range w.catalog.Locked {
		if w.named[name.Name] {
			w.Locked = name.Name
		}
	}
	return w.Reach
}

// visitTables goes on until they bring nothing new. One that has been visited may bring more once a write is found.
func (w *walk) visitTables() {
	size := func() int { return len(w.named) + len(w.ran) }
	for before := 0; before != size() && len(w.named) > 0; {
		before = size()
		for _, table := range w.catalog.Tables {
			if w.reaches(table) {
				w.visit(table)
			}
		}
	}
	for name := range w.named {
		if w.writes {
			w.imply(w.catalog.OnWrite[name]...)
		}
	}
}

func (w *walk) imply(names ...string) { w.implied = append(w.implied, names...) }

func (w *walk) call(names ...string) {
	for _, name := range names {
		if !w.called[name] {
			w.called[name] = true
			w.imply(w.catalog.OnUse[name]...)
			w.run(w.catalog.Functions[name], nil)
		}
	}
}

func (w *walk) run(code *Function, host *Table) {
	if code == nil || w.ran[code] {
		return
	}
	w.ran[code], w.writes = true, w.writes || code.Effects&Writes != 0
	w.Effects, w.Settings = w.Effects|code.Effects, append(w.Settings, code.Settings...)
	w.BuildsWrites = w.BuildsWrites || code.Effects&(RunsAnySQL|Writes) == RunsAnySQL|Writes
	maps.Copy(w.Changes, code.Changes)
	for _, name := range code.Mentions {
		// A table's code has the names of its columns in it, which may be those of tables too.
		isOwn := host != nil && (host.Column(name) != nil || name == host.Name.Name)
		if !isOwn || code.Effects&Writes != 0 || slices.Contains(code.Sources, name) {
			w.named[name] = true
		}
	}
	w.call(code.Mentions...)
}

func (w *walk) namesAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return w.named[word] })
}

func (w *walk) reaches(t *Table) bool {
	return w.named[t.Name.Name] || t.Parent.Name != "" && w.named[t.Parent.Name] || w.writes && slices.ContainsFunc(t.ForeignKeys, func(key ForeignKey) bool {
		return w.named[key.Table.Name] && (w.namesAny("delete", "replace", "truncate") || key.Rewrites && w.named["update"])
	})
}

func (w *walk) visit(t *Table) {
	if !w.visited[t] {
		w.visited[t], w.named[t.Name.Name], w.Used = true, true, append(w.Used, t)
		w.imply(w.catalog.OnUse[t.Name.Name]...)
		if w.run(t.Policies, t); t.View != "" && !t.Materialized {
			w.run(Query(t.View), nil)
		}
	}
	if !w.writes {
		return
	}
	w.run(t.Triggers, t)
	setsDefault := slices.ContainsFunc(t.ForeignKeys, func(key ForeignKey) bool { return key.SetsDefault })
	if w.filled[t] || !setsDefault && !w.namesAny("insert", "replace", "merge", "copy", "default", "refresh") {
		return
	}
	if w.filled[t] = true; t.Materialized && w.named["refresh"] {
		w.run(Query(t.View), nil)
	}
	for _, column := range t.Columns {
		if column.Default != "" {
			w.imply(sqltext.Names(column.Default)...)
		}
	}
}

// listTables adds to the used tables those in which a server looks for a row's parents and children, which runs no code.
func (w *walk) listTables() {
	for _, t := range w.Used {
		w.Tables = append(w.Tables, t.Name.Name)
	}
	if !w.writes {
		return
	}
	for _, t := range w.catalog.Tables {
		for _, key := range t.ForeignKeys {
			if w.visited[t] {
				w.Tables = append(w.Tables, key.Table.Name)
			} else if w.named[key.Table.Name] && w.named["update"] {
				w.Tables = append(w.Tables, t.Name.Name)
			}
		}
	}
}
