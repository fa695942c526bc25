package sqlrewrite

import (
	"slices"
	"strconv"
	"strings"

	"riffle/internal/catalog"
)

// qualified writes a reference to a column.
func (p *planner) qualified(r ref) string {
	if r.relation.name == "" || r.bare {
		return p.mode.QuoteName(r.column)
	}
	return p.mode.QuoteName(r.relation.name) + "." + p.mode.QuoteName(r.column)
}

func (p *planner) quoteTable(name catalog.Name) string {
	return p.mode.QuoteName(name.Schema) + "." + p.mode.QuoteName(name.Name)
}

// as writes an alias.
func (p *planner) as(label string) string { return " AS " + p.mode.QuoteName(label) }

// columnPrefix starts the names that Riffle gives to columns.
const columnPrefix = "riffle_c"

// numbered makes the name of the thing with this index.
func numbered(prefix string, index int) string { return prefix + strconv.Itoa(index+1) }

func named(exprs []string, prefix string, first int) string {
	list := make([]string, len(exprs))
	for i, expr := range exprs {
		list[i] = expr + " AS " + numbered(prefix, first+i)
	}
	return strings.Join(list, ", ")
}

func joinEach[T any](list []T, separator string, text func(T) string) string {
	texts := make([]string, len(list))
	for i, element := range list {
		texts[i] = text(element)
	}
	return strings.Join(texts, separator)
}

// and joins conditions, any of which may be empty.
func and(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	if len(conditions) == 1 {
		return conditions[0]
	}
	return joinEach(conditions, " AND ", func(c string) string { return "(" + c + ")" })
}

// clause puts a keyword before text, unless that is empty.
func clause(keyword, text string) string {
	if text == "" {
		return ""
	}
	return " " + keyword + " " + text
}
