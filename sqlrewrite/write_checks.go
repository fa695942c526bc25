package sqlrewrite

import (
	"riffle/internal/catalog"
)

// check refuses what no choice of shards could make right.
func (w *writing) check() {
	for _, r := range w.targets {
		base := w.baseTable(r)
		if u := w.relationUses(r); r.table != nil && r.table.View != "" && (u.split || u.reference || u.hiddenSplit != "" || u.hiddenReference) &&
			(w.isInsert() || !base.isSplitTable() || r.table.Triggers != nil) {
			w.refuse("cannot write through the view "+r.name, "Riffle cannot tell on which shards its rows belong", "write to its tables")
		} else if isReference(base) && len(w.targets) > 1 {
			w.refuse("cannot write to a reference table and another in one statement",
				"they need different shards", "send a statement for each, in one transaction")
		}
		if r != base {
			w.checkTriggers(r.table)
		}
		if base.table != nil {
			if problem := w.Schema.CheckStorage(base.table); problem != nil {
				w.refuse(problem.Message, problem.Cause, problem.Hint)
			}
			w.checkTriggers(base.table)
			w.checkCascades(base)
			w.checkAttached(base.table)
		}
	}
	if u := w.usesOf(w.query); u.hiddenSplit != "" && !u.split {
		w.reject(refuseHiddenCode(u.hiddenSplit))
	}
	w.checkKeyAlias()
	if isReference(w.target) {
		w.checkCopies()
	}
	if w.isInsert() && w.target.placement != nil {
		w.checkUpsert()
	}
}

// checkSettings notes the settings that code which the statement does not name may change.
func (w *writing) checkSettings(name string, code *uses) {
	if w.plan.Effects |= sessionEffects(code); code.effects&catalog.HidesSetting != 0 {
		w.reject(RefuseHiddenSetting(name))
	}
}
