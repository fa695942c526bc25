package sqlrewrite

import (
	"strings"

	"riffle/internal/db"
)

// Cells are rows that have been read.
type Cells interface {
	Len() int
	Row(i int) db.Row
}

// A listing is the distinct values of one column of an input, by which another input is filtered.
type listing struct {
	column int
	// bare says that they are a plain list. Others are a query, in which they compare exactly as their column does.
	bare bool
}

// Inline makes these rows stand for the input. value gives the expression of a cell; row -1 is all NULL.
func (in *Input) Inline(v *Values, cells Cells, value func(row, column int) string) {
	gathered := &v.Inputs[in.Index]
	gathered.Inline, gathered.relation = true, in.Merge.derivedTable(in.names, cells.Len(), value)
	gathered.listings = gathered.listings[:0]
	for _, l := range in.listed {
		gathered.listings = append(gathered.listings, in.list(l, cells, value))
	}
}

func (in *Input) list(l listing, cells Cells, value func(row, column int) string) string {
	var values []string
	seen := map[string]bool{}
	for row := range cells.Len() {
		// The first row is always there, since it may give the others their type.
		if cell := cells.Row(row)[l.column]; row == 0 || cell != nil && !seen[string(cell)] {
			values, seen[string(cell)] = append(values, value(row, l.column)), cell != nil
		}
	}
	if values == nil {
		values = []string{value(-1, l.column)} // nothing equals NULL
	}
	if l.bare {
		return strings.Join(values, ", ")
	}
	return "SELECT riffle_value FROM " + in.Merge.derivedTable([]string{"riffle_value"}, len(values), func(row, _ int) string { return values[row] }) + " AS riffle_values"
}

// derivedTable writes rows as a query in brackets.
func (w writer) derivedTable(names []string, rows int, value func(row, column int) string) string {
	var text strings.Builder
	list := func(row int, withNames bool) {
		for column, name := range names {
			if column > 0 {
				text.WriteString(", ")
			}
			if text.WriteString(value(row, column)); withNames {
				text.WriteString(" AS " + name)
			}
		}
	}
	text.WriteString("(SELECT ")
	if list(min(0, rows-1), true); rows == 0 {
		text.WriteString(" LIMIT 0")
	}
	for row := 1; row < rows; row++ {
		switch {
		case !w.traits.ValuesLists:
			text.WriteString(" UNION ALL SELECT ")
			list(row, false)
			continue
		case row == 1:
			text.WriteString(" UNION ALL VALUES (")
		default:
			text.WriteString(", (")
		}
		list(row, false)
		text.WriteByte(')')
	}
	// A LIMIT keeps conditions out. When MySQL copies an IN into a UNION's arms, a binary column misses the strings beyond ASCII.
	if w.sealsValues && rows > 1 {
		text.WriteString(unmerged)
	}
	text.WriteByte(')')
	return text.String()
}
