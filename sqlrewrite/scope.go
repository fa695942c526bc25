package sqlrewrite

import (
	"slices"

	"riffle/internal/ast"
)

// A scope is the names that an expression can see.
type scope struct {
	parent *scope
	ctes   []*cte
	block  *block
	names
}

// names are the columns of some sources, under their qualifiers and as * lists them.
type names struct {
	spaces []namespace
	fields []field
}

type namespace struct {
	name   string
	fields []field
	opaque []*relation
}

// A field is a column by its name. The merged column of a USING may have no single ref; see mergedColumn.
type field struct {
	name   string
	ref    ref
	hidden bool
}

func (n names) with(other names) names {
	return names{slices.Concat(n.spaces, other.spaces), slices.Concat(n.fields, other.fields)}
}

func (n names) opaque() (relations []*relation) {
	for _, space := range n.spaces {
		relations = append(relations, space.opaque...)
	}
	return relations
}

func findField(fields []field, name string) *field {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); i >= 0 {
		return &fields[i]
	}
	return nil
}

func (s *scope) findCTE(name string) *cte {
	for ; s != nil; s = s.parent {
		for _, c := range slices.Backward(s.ctes) {
			if c.Name == name {
				return c
			}
		}
	}
	return nil
}

func (s *scope) findSpace(name string) (*namespace, *scope) {
	for ; s != nil; s = s.parent {
		if i := slices.IndexFunc(s.spaces, func(n namespace) bool { return n.name == name }); i >= 0 {
			return &s.spaces[i], s
		}
	}
	return nil, nil
}

// resolve finds the column that e names. One that is not found is left for the shard to report.
func (s *scope) resolve(e *ast.Expr) (found ref) {
	name := lastName(e)
	if len(e.Names) > 1 {
		space, owner := s.findSpace(e.Names[len(e.Names)-2])
		if space == nil {
			return ref{}
		} else if f := findField(space.fields, name); f != nil {
			return owner.take(f)
		} else if len(space.opaque) > 0 {
			return ref{relation: space.opaque[0], column: name}
		}
		return owner.wholeRow(space) // t.f may call f(t)
	}
	for at := s; at != nil; at = at.parent {
		if f := findField(at.fields, name); f != nil {
			if found.relation == nil {
				return at.take(f)
			}
			// The inner relation may have this column too, so the name proves nothing about either.
			found.relation.block.tangled = true
			return at.wholeRow(&namespace{fields: []field{*f}})
		}
		opaque := at.opaque()
		named := slices.IndexFunc(opaque, func(r *relation) bool { return r.name == name })
		if found.relation == nil && len(opaque) > 0 {
			found = ref{relation: opaque[max(named, 0)], column: name, bare: named >= 0 || len(opaque) > 1}
		} else if named >= 0 && found.relation.name != name {
			found.relation.block.tangled, at.block.tangled = true, true
			return ref{relation: opaque[named]}
		}
	}
	if space, owner := s.findSpace(name); space != nil && len(space.opaque) == 0 {
		return owner.wholeRow(space)
	}
	return found
}

func (s *scope) take(f *field) ref {
	if f.ref.relation == nil {
		return s.wholeRow(&namespace{})
	}
	f.ref.relation.used[f.ref.column] = true
	return f.ref
}

// wholeRow is a reference to more than one plain column, which only the FROM clause as written can serve.
func (s *scope) wholeRow(space *namespace) ref {
	s.block.tangled = true
	whole := ref{relation: s.block.relations[0]}
	for _, f := range space.fields {
		if f.ref.relation != nil {
			whole.relation = f.ref.relation
			whole.relation.usedAll = true
		}
	}
	return whole
}

// star lists the columns that a star stands for.
func (s *scope) star(e *ast.Expr) (fields []field, complete bool) {
	fields, opaque := s.fields, s.opaque()
	if len(e.Names) > 0 {
		space, _ := s.findSpace(lastName(e))
		if space == nil {
			return nil, false
		}
		fields, opaque = space.fields, space.opaque
	}
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.hidden })
	return fields, len(opaque) == 0
}
