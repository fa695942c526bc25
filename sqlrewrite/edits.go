package sqlrewrite

import (
	"cmp"
	"slices"
	"strings"

	"riffle/internal/ast"
)

// An edit puts text in the place of a span. One with an empty span belongs to the text that ends there.
type edit struct {
	ast.Span
	text string
}

// edits are changes to a statement's text. Of two that overlap, the outer one counts.
type edits []edit

func (e *edits) replace(span ast.Span, text string) { *e = append(*e, edit{span, text}) }
func (e *edits) insert(at int, text string)         { e.replace(ast.Span{Start: at, End: at}, text) }

// addHaving adds a condition to a SELECT's HAVING, which goes at this place if there is none.
func (e *edits) addHaving(sel *ast.Select, at int, condition string) {
	if sel.Having == nil {
		e.insert(at, " HAVING "+condition)
		return
	}
	e.insert(sel.Having.Start, condition+" AND (")
	e.insert(sel.Having.End, ")")
}

func (e edit) liesIn(span ast.Span) bool { return span.Holds(e.Span) && e.End > span.Start }

func (e edits) touches(span ast.Span) bool {
	return slices.ContainsFunc(e, func(one edit) bool { return one.liesIn(span) })
}

// source is a span's text as it stands.
func (p *planner) source(span ast.Span) string { return p.text[span.Start:span.End] }

// render is a span's text with the stand-ins and these edits. A view that has edits inside is written out.
func (p *planner) render(span ast.Span, changes edits) string {
	all := slices.Concat(changes, p.standIns)
	if len(all) == 0 {
		return p.source(span)
	}
	for _, view := range slices.Backward(p.views) {
		if view.query != nil && all.touches(view.query.Span) {
			all.replace(view.source.Span, "("+p.splice(view.query.Span, all)+")"+p.aliasOf(view))
			p.keepRowType(&all, view)
			p.checkExpansion(view)
			p.checkViewText(view)
			p.keepRights(view)
		}
	}
	return p.splice(span, all)
}

func (p *planner) splice(span ast.Span, all edits) string {
	inside := only(all, func(e edit) bool { return e.liesIn(span) })
	if len(inside) > 0 {
		inside = append(inside, p.keepLabels(span, inside)...)
	}
	slices.SortStableFunc(inside, func(a, b edit) int {
		if a.Empty() || b.Empty() {
			return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
		}
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End))
	})
	var text strings.Builder
	at := span.Start
	for _, e := range inside {
		if e.Start >= at {
			text.WriteString(p.text[at:e.Start])
			// Spaces keep the new text apart from tokens that touched the old.
			if e.Start > span.Start && e.text != "" && !strings.ContainsRune(" (,", rune(p.text[e.Start-1])) && !strings.ContainsRune(" ,", rune(e.text[0])) {
				text.WriteByte(' ')
			}
			if text.WriteString(e.text); e.End < span.End && !strings.ContainsRune(" ),", rune(p.text[e.End])) {
				text.WriteByte(' ')
			}
			at = e.End
		}
	}
	text.WriteString(p.text[at:span.End])
	return text.String()
}

// aliasOf names a derived table as the relation that it stands for.
func (p *planner) aliasOf(r *relation) string {
	alias := p.as(cmp.Or(r.name, "riffle_t"))
	if r.source.Columns != nil {
		alias += " (" + joinEach(r.source.Columns, ", ", p.mode.QuoteName) + ")"
	}
	return alias
}

func (e edits) covers(span ast.Span) bool {
	return slices.ContainsFunc(e, func(one edit) bool { return one.Holds(span) })
}
