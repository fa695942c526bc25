package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Change describes a write that each shard makes to its own rows, where it needs several shards.
func (x Explainer) Change(c *Change) (lines []string) {
	if c.OneShardOnly != nil {
		return x.Placed(c.ByKeys)
	}
	lines = []string{"Write on " + x.Where(c.Place), "  " + x.Text(c.Spread)}
	if c.Order != nil {
		lines = append(lines, "  first lock, in order: "+x.Fetch(c.Order))
	}
	if lines = append(lines, indent(x.Inputs(c.Inputs))...); c.ByKeys != nil {
		lines = append(append(lines, "If the inputs are too large to send:"), indent(x.Placed(c.ByKeys))...)
	}
	return lines
}

// Placed describes a write whose rows' shards are known only as it runs.
func (x Explainer) Placed(w *RowWrite) []string {
	every := make([]int, len(w.rows))
	for i := range every {
		every[i] = i
	}
	lines := []string{"Write each row on the shard of its key", "  " + x.Rows(w, every)}
	if w.Source != nil {
		lines = append(lines, "  rows from: "+x.Fetch(w.Source))
	}
	return lines
}

// Rows writes the statement with some of its rows.
func (x Explainer) Rows(w *RowWrite, picked []int) string {
	pieces := slices.Clone(w.head)
	for i, row := range picked {
		if i > 0 {
			pieces = append(pieces, piece{text: w.separator})
		}
		for _, p := range w.rows[row] {
			if p.ref.Kind != cellMarker {
				pieces = append(pieces, p)
				continue
			}
			for text, ref := range sqltext.Pieces(p.text + w.describeCell(row, p.ref.Index)) {
				pieces = append(pieces, piece{text: text, ref: ref})
			}
		}
	}
	return x.Text(&Template{pieces: append(pieces, w.tail...)})
}

func (w *RowWrite) describeCell(row, column int) string {
	switch given := w.givenAt(row, column); given.kind {
	case wantedCell:
		return "<new id>"
	case nullCell:
		return "NULL"
	case fetchedCell:
		return numbered("<column ", given.column) + ">"
	default:
		return given.text
	}
}

// Fetch writes a statement whose values are carried into a write. It is planned like any other.
func (x Explainer) Fetch(f *Fetch) string {
	list := joinEach(f.columns, ", ", func(c fetched) string { return c.expr })
	return x.shape(f.before + list + f.after)
}

// Step describes a statement with writes in its WITH.
func (x Explainer) Step(s *Step) []string {
	return []string{"Write in steps", "  first: " + x.Fetch(s.Write), "  then: " + x.shape(s.before+"<its rows>"+s.after)}
}

// Frozen describes the values that a write works out beforehand.
func (x Explainer) Frozen(w *Write) (lines []string) {
	for _, f := range w.Frozen {
		lines = append(lines, "  computed once: "+x.Fetch(f))
	}
	return lines
}

func (x Explainer) shape(text string) string {
	return strings.TrimSpace(x.Text(NewTemplate(text, db.Traits{})))
}
