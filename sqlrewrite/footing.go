package sqlrewrite

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// A footing is what a read's Final takes from the schema, beside the types of its inputs.
type footing struct {
	text string
	// casts are the types that the statement casts to, and those of the whole rows that it reads.
	casts []string
	// direct names what it reads from the schema itself: the server's tables, or a view that has no table to gather.
	direct string
}

func (p *planner) footingOf(final string, u *uses) footing {
	f := footing{text: final}
	for _, cast := range p.casts {
		f.casts = append(f.casts, cast.Op)
	}
	for e, column := range p.refs {
		if p.isWholeRow(e, column) && column.relation.table != nil {
			f.casts = append(f.casts, column.relation.table.Name.Name)
		}
	}
	for _, view := range p.views {
		if own := p.relationUses(view); !own.split && !own.reference && !own.unlisted {
			f.direct = "the view " + view.table.Name.Name
		}
	}
	if u.system {
		f.direct = "the system catalogs"
	}
	return f
}

// Uncommitted names something of Final, or of its inputs' types, that may differ between a transaction's own schema
// and the committed one. It gives "" if there is nothing such.
func (read *Read) Uncommitted(own, committed *catalog.Catalog, inputs []*db.Type) string {
	f := read.footing
	if f.direct != "" {
		return f.direct
	} else if own.MayDiffer(committed, "", false) {
		return "a cast, an operator class or a text search configuration"
	}
	types := slices.Clone(f.casts)
	for _, t := range inputs {
		types = append(types, t.Signature)
	}
	for _, spelled := range types {
		for _, name := range sqltext.Mentions(spelled) {
			if own.MayDiffer(committed, name, true) {
				return "the type " + name
			}
		}
	}
	for _, name := range namesUsed(f.text) {
		if own.MayDiffer(committed, name, false) {
			return name
		}
	}
	return ""
}

// namesUsed has the names in a text, and the operators for which it may have other spellings, such as USING, IN and BETWEEN.
func namesUsed(text string) []string {
	return append(sqltext.Names(text), "=", "<>", "<", "<=", ">", ">=", "~~", "!~~", "~~*", "!~~*")
}
