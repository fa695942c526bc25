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
	start := func(w *walk) { w.run(&code) }
	if w := c.walk(false, false, start); w.Effects&Writes == 0 {
		return w.sequenceUse()
	}
	return c.sequenceUse(start)
}

// sequenceUse follows a write.
func (c *Catalog) sequenceUse(start func(*walk)) SequenceUse {
	whole := c.walkDraws(start)
	u, late := whole.sequenceUse(), c.walkDraws(func(w *walk) {
		for table := range whole.visited {
			w.run(table.Deferred)
		}
	}).sequenceUse()
	if late.Any() {
		u.Deferred = &late
	}
	return u
}

// walkDraws goes through the defaults only if something may ask for them.
func (c *Catalog) walkDraws(start func(*walk)) *walk {
	w := c.walk(true, false, start)
	if w.namesAny("insert", "merge", "copy", "default") {
		w = c.walk(true, true, start)
	}
	return w
}

func (w *walk) sequenceUse() SequenceUse {
	recalls := w.Effects&Recalls != 0
	u := SequenceUse{Draws: w.called["nextval"] || w.called["setval"], AsksLast: recalls && w.called["lastval"], AsksCurrent: recalls && w.called["currval"]}
	if w.Effects&RunsAnySQL != 0 {
		u.Draws = true
	}
	for table := range w.visited {
		for _, column := range table.Columns {
			if column.Sequence.Name != "" && w.called[table.Name.Name] && (w.called["insert"] || w.called["merge"]) {
				u.Draws, u.Names = true, append(u.Names, strings.ToLower(column.Sequence.Name))
			}
		}
	}
	if u.Any() {
		for name := range w.called {
			u.Names = append(u.Names, strings.ToLower(name))
		}
	}
	return u
}

// Any reports whether it has anything to do with sequences.
func (u *SequenceUse) Any() bool { return u.Draws || u.AsksLast || u.AsksCurrent }
