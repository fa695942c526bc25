package sqlrewrite

import (
	"fmt"
	"strconv"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Explainer describes plans in lines of text.
type Explainer struct {
	Values *Values
	// Where names the shards of a place.
	Where func(Place) string
	// Resolve gives a merge its types. If it is nil, or gives nil, every type is taken to need no conversion.
	Resolve func(*Merge) *Resolved
}

// Read describes a read across shards, its last step first.
func (x Explainer) Read(read *Read) (lines []string) {
	if read.Merge != nil {
		lines = x.merge(read.Merge)
	} else {
		lines = []string{"Finish on " + x.Where(read.Place), "  " + x.Text(read.Final)}
	}
	return append(lines, indent(x.Inputs(read.Inputs))...)
}

// Inputs describes what a statement gathers.
func (x Explainer) Inputs(inputs []*Input) (lines []string) {
	for _, in := range inputs {
		head := numbered("Input ", in.Index)
		if in.Sent {
			head += ", sent to the shards"
		}
		lines = append(append(lines, head), indent(x.merge(in.Merge))...)
		for _, filter := range in.filters {
			lines = append(lines, "    filter, if its rows are few: "+x.Text(NewTemplate(filter, in.Merge.traits)))
		}
	}
	return lines
}

func indent(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}

func (x Explainer) merge(m *Merge) []string {
	head := "Append"
	if len(m.Keys) > 0 && !m.EachShard {
		if head = "Merge by "; m.BySlot {
			head = "Read in turn by "
		}
		head += x.Text(NewTemplate(joinEach(m.Keys, ", ", func(k SortKey) string { return k.expr + k.direction(m.traits) }), m.traits))
	}
	lines := []string{head + " on " + x.Where(m.Place)}
	ask := Ask{Limited: m.Limit != nil}
	if g := m.Paging; g != nil {
		ask.Backward, ask.After.Set = g.Condition == Before, g.Condition != 0
	}
	if m.Offset != nil && !m.EachShard {
		lines = append(lines, "  deep OFFSET: "+[...]string{"merge and skip rows", "merge and skip keys", "select by index probes"}[m.Skip])
		if m.IndexHint != "" {
			lines = append(lines, "  faster with: "+m.IndexHint)
		}
	}
	return append(lines, "  "+x.Text(x.resolved(m).SQL(ask)))
}

func (x Explainer) resolved(m *Merge) *Resolved {
	if x.Resolve != nil {
		if r := x.Resolve(m); r != nil {
			return r
		}
	}
	types := make([]*db.Type, len(m.typed(false)))
	for i := range types {
		types[i] = &db.Type{Restore: plain}
	}
	return m.layOutFor(types)
}

// Text writes a template for people to read. What is known only as it runs stands in angle brackets.
func (x Explainer) Text(t *Template) string {
	var text strings.Builder
	for _, p := range t.pieces {
		switch text.WriteString(p.text); p.ref.Kind {
		case sqltext.End:
		case sqltext.Param:
			text.WriteString(numbered("$", p.ref.Index))
		case sqltext.Session:
			if Number(p.ref.Index) < RowLimit {
				text.WriteString(strconv.FormatInt(x.Values.Numbers[p.ref.Index], 10))
			} else {
				text.WriteString("<rows>")
			}
		case sqltext.Supplied:
			text.WriteString("<value>")
		case boundMarker:
			text.WriteString(numbered("<key ", p.ref.Index) + ">")
		case inputMarker:
			text.WriteString(numbered("<input ", p.ref.Index) + ">")
		case filterMarker:
			text.WriteString("<filters>")
		case combineMarker:
			fmt.Fprintf(&text, "<combined %d>", p.ref.Index%maxCombinations+1)
		default:
			text.WriteString(x.Values.Literals[p.ref.Index].Text)
		}
	}
	return text.String()
}
