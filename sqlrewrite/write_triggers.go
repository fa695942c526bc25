package sqlrewrite

import (
	"slices"

	"riffle/internal/catalog"
)

// triggerCode follows a table's triggers and rules.
func (w *writing) triggerCode(table *catalog.Table) *uses {
	return w.code(table.Name.Name, table.Triggers, table)
}

// checkTriggers refuses a table whose triggers or rules, or those of its partitions, could misplace a row or miss one.
func (w *writing) checkTriggers(table *catalog.Table) {
	if table.Triggers != nil {
		w.checkTrigger(table)
	}
	for _, part := range w.Schema.Catalog.Tables {
		if part.Parent == table.Name && part != table && part.Triggers != nil {
			w.checkTrigger(part)
		}
	}
}

func (w *writing) checkTrigger(table *catalog.Table) {
	body, target, u := table.Triggers, NewTarget(w.Schema, table), w.triggerCode(table)
	w.checkSettings("a trigger on "+table.Name.Name, u)
	writes := u.effects&(catalog.Writes|catalog.RunsAnySQL) != 0
	w.out.SideEffects, w.plan.Effects = true, w.plan.Effects|u.effects&catalog.Pins
	refuse := func(cause, hint string) {
		w.refuse("cannot write to "+table.Name.Name+", because of a trigger or rule", cause, hint)
	}
	const moveIt = "drop it, and do its work in the application, in the same transaction"
	variance := u.code.Effects & unsteady
	if target.Placement != w.target.placement { // no Witness sees what a cascade writes
		variance = w.codeVariance(u)
	}
	if !w.traits.WritesReturnRows && isReference(w.target) && u.hiddenReference && u.code.Mentions(byOrder...) {
		w.compareAssigned(table)
	}
	switch {
	case u.hiddenSplit != "" && (writes || !target.IsSplit()):
		refuse("it may use a sharded table, and would reach only one shard's rows", moveIt)
	case u.hiddenReference && writes:
		refuse("it may write to a reference table, whose copies would then differ", moveIt)
	case target.Placement == nil:
	case u.home():
		refuse("it uses a table, sequence or channel that lives on the first shard only", moveIt)
	case slices.ContainsFunc(body.Assigns, func(name string) bool { return name == "*" || target.find(name) >= 0 }):
		refuse("it may assign the shard key or an id, after Riffle has placed the row", "give that value in the INSERT, or as the column's default")
	case target.IsSplit():
	case variance == catalog.Clock && w.traits.PinsClock && isReference(w.target):
		w.copies().PinsClock = true
	case variance != 0 || len(table.Triggers.Mentions) == 0:
		refuse("it may give each shard's copy of the reference table another value", "drop it, and assign the value in the statement")
	}
}
