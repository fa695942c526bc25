package catalog

import (
	"slices"
	"strings"
)

// AnySequence stands among a Function's Mentions for a sequence whose name it computes.
const AnySequence = "any sequence"

// SequenceUse is what stored code may do with sequences, and with the values that its connection has drawn from them.
type SequenceUse struct {
	Draws, AsksLast, AsksCurrent bool
	// Names has the sequences that it may use among it, in lower case.
	Names []string
	// Deferred, if not nil, is the part of this that may wait for the commit.
	Deferred *SequenceUse
}

// Named reports whether the code has a sequence's name written out, or inserts into its table.
func (u *SequenceUse) Named(sequence Name) bool {
	return slices.Contains(u.Names, strings.ToLower(sequence.Name))
}

// SequenceUse follows code that is run as a statement, such as a DO block.
func (c *Catalog) SequenceUse(code Function) SequenceUse {
	w := c.newWalk(false)
	w.run(&code, nil)
	w.finish()
	return w.allSequenceUse()
}

// allSequenceUse is that of a finished walk, with its deferred part.
func (w *walk) allSequenceUse() SequenceUse {
	u := w.sequenceUse()
	if !w.writes || !u.Any() {
		return u
	}
	deferred := w.catalog.newWalk(true)
	for _, table := range w.Used {
		deferred.run(table.Deferred, table)
	}
	deferred.finish()
	if late := deferred.sequenceUse(); late.Any() {
		u.Deferred = &late
	}
	return u
}

func (r *Reach) sequenceUse() SequenceUse {
	recalls := r.Effects&Recalls != 0
	u := SequenceUse{Draws: r.called["nextval"] || r.called["setval"], AsksLast: recalls && r.called["lastval"], AsksCurrent: recalls && r.called["currval"]}
	if r.Effects&RunsAnySQL != 0 {
		u.Draws = true
	}
	for _, table := range r.Used {
		for _, column := range table.Columns {
			if column.Sequence.Name != "" && r.called[table.Name.Name] && (r.called["insert"] || r.called["merge"]) {
				u.Draws, u.Names = true, append(u.Names, strings.ToLower(column.Sequence.Name))
			}
		}
	}
	if u.Any() {
		for name := range r.called {
			u.Names = append(u.Names, strings.ToLower(name))
		}
	}
	return u
}

// Any reports whether it has anything to do with sequences.
func (u *SequenceUse) Any() bool { return u.Draws || u.AsksLast || u.AsksCurrent }
