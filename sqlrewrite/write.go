package sqlrewrite

import (
	"cmp"
	"slices"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// WriteDialect is the SQL that writes need of an engine.
type WriteDialect interface {
	// KeyText gives, in hexadecimal, the bytes by which expr is hashed or read as a number once it is in column.
	KeyText(expr string, column *catalog.Column) string
	// KeyLiteral writes such bytes as a literal that means the same in every session.
	KeyLiteral(key []byte, column *catalog.Column) string
	// AssignedText is what a parameter becomes in a text column, where KeyText would not give that. Otherwise it is nil.
	AssignedText(param db.Value, mode sqltext.Mode) []byte
	// ComputedDigits gives the text that a string column gets from a decimal, hidden digits included. It may repeat expr.
	ComputedDigits(expr string, mode sqltext.Mode) string
	// Carry says how to fetch an expression so that it does in this use what it would on its own shard, or refuses it.
	Carry(expr string, t *db.Type, use Use, mode sqltext.Mode) (Carriage, error)
	// Checksum is a number that stands for the values of these expressions.
	Checksum(exprs []string) string
	// UnlessMarked gives what goes round an upsert's condition to make it fail at a row that was written under the mark.
	// Both are empty where an upsert may meet a row twice.
	UnlessMarked(table, mark string) (before, after string)
}

// Write is how a statement that writes is run.
type Write struct {
	// One of these is set. Widths is an INSERT's plan for each number of columns that Probe may turn out to have.
	Refusal error
	Rows    *RowWrite
	Change  *Change
	Step    *Step
	Widths  *Widths

	// Trial says that a shard will have a better error than Refusal, though only by running the statement.
	Trial bool
	// Copies is set if it writes to a reference table.
	Copies *Copies
	// Frozen are the values that are worked out once, before any shard writes.
	Frozen []*Fetch
	// Checks follow it on each shard that it changes.
	Checks []Check
	// SideEffects says that it may write something even where it reports no rows.
	SideEffects bool
}

// Check is a query that must find no row.
type Check struct {
	SQL     string
	Refusal error
}

// A writing is the planning of one INSERT, REPLACE, UPDATE or DELETE.
type writing struct {
	*planner
	plan   *Plan
	query  *ast.Query
	stmt   *ast.Write
	block  *block
	out    *Write
	frozen []fetched
	// timeless has the place in frozen of each expression that has one value for the whole statement.
	timeless map[string]int
	// targets are the relations that it writes to.
	targets []*relation
	// target is the table that the first of them stands for.
	target *relation
}

func (p *planner) planWrite(plan *Plan) (*Write, error) {
	if slices.ContainsFunc(p.root.With, isWriteCTE) {
		return p.planWritingWith(plan), nil
	}
	w := p.newWriting(plan, p.root)
	if w.check(); w.out.Refusal != nil {
		return w.out, nil
	}
	if plan.HidesInsertID, plan.Drawn = w.hidesInsertID(), w.drawnTable(); w.staysHome() && !p.usesOf(p.root).split {
		return nil, nil
	}
	if w.isInsert() {
		w.planInsert()
	} else {
		w.planChange()
	}
	w.planFrozen()
	return w.out, nil
}

func (p *planner) newWriting(plan *Plan, q *ast.Query) *writing {
	w := &writing{planner: p, plan: plan, query: q, stmt: q.Write, block: p.blocks[q], out: &Write{}, timeless: map[string]int{}}
	for _, r := range w.block.relations {
		if slices.Contains(w.stmt.Deletes, r.name) {
			w.targets = append(w.targets, r)
		}
	}
	for _, a := range w.stmt.Set {
		if r := w.assignedColumn(a.Columns[0]).relation; r != nil && p.traits.JoinedWrites {
			w.targets = union(w.targets, []*relation{r})
		}
	}
	if w.targets == nil {
		w.targets = w.block.relations[:1]
	}
	w.target = p.baseTable(w.targets[0])
	w.out.SideEffects = slices.ContainsFunc(p.calls, func(call *ast.Expr) bool { return p.callHas(call, catalog.Writes) })
	return w
}

// baseTable follows a view of one table to that table. Any other relation is its own base.
func (p *planner) baseTable(r *relation) *relation {
	for r.table != nil && r.query != nil {
		q := unwrapped(r.query)
		if b := p.blocks[q]; q.Select != nil && len(b.relations) == 1 && !b.shaped() && !isLimited(q) {
			r = b.relations[0]
		} else {
			break
		}
	}
	return r
}

func (w *writing) isInsert() bool { return w.stmt.Verb == "insert" || w.stmt.Verb == "replace" }

func isReference(r *relation) bool {
	return r.placement != nil && r.placement.Placement == shardmap.Reference
}

// staysHome reports whether all that it writes lives on the first shard.
func (w *writing) staysHome() bool {
	return every(w.targets, func(r *relation) bool { return w.baseTable(r).placement == nil })
}

// hidesInsertID reports whether an id in the reply to an INSERT may be an explicit one, or a generated one be missing from it.
func (w *writing) hidesInsertID() bool {
	stmt, table := w.stmt, w.target.table
	if !w.traits.ClientsCountIDs || !w.isInsert() || !w.staysHome() {
		return false
	}
	return table == nil || slices.ContainsFunc(table.Columns, func(c catalog.Column) bool {
		return c.Auto && (stmt.Columns == nil || slices.Contains(stmt.Columns, c.Name) || stmt.Conflict != nil || stmt.Returning != nil || w.usesOf(w.query).split)
	})
}

// refuse keeps the first reason why the statement cannot run at all.
func (w *writing) refuse(message, cause, hint string) {
	w.reject(sqlerr.Refuse(message, cause, hint))
}

// reject is refuse for an error that is made already, or nil.
func (w *writing) reject(refusal error) { w.out.Refusal = cmp.Or(w.out.Refusal, refusal) }

// doom is refuse for a statement that one database would not run either.
func (w *writing) doom(cause, hint string) {
	w.out.Trial = w.out.Trial || w.out.Refusal == nil
	w.refuse("cannot write to "+w.target.source.Name.Name, cause, hint)
}

// oneShardOnly says why the statement cannot be spread over several shards, if its calls alone tell.
func (w *writing) oneShardOnly() error {
	if u := w.usesOf(w.query); u.hiddenSplit != "" {
		return refuseHiddenCode(u.hiddenSplit)
	} else if w.plan.Effects&(catalog.SetsSettings|catalog.Pins|catalog.SetsSequence) != 0 || w.plan.AssignsInsertID && !w.isInsert() {
		return sqlerr.Refuse("cannot write to several shards in a statement that changes the session",
			"it assigns a variable or takes a lock, which each shard would do by itself", "filter by one shard key")
	}
	return nil
}

// everyRow is a LIMIT for Riffle's own queries where a session may have set one, or a server may drop a subquery's order.
func (p *planner) everyRow() string {
	if p.traits.LimitsUnasked {
		return " LIMIT 9223372036854775807"
	}
	return ""
}
