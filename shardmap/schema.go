package shardmap

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"riffle/internal/catalog"
)

// Schema joins a Map to one reading of the catalog. It is never modified.
//
// A name in the config may differ in letter case from the catalog's. The tables that a Schema returns
// have the catalog's spelling, and always a schema.
type Schema struct {
	Map     *Map
	Catalog *catalog.Catalog
	// Epoch is never 0, and differs between any two Schemas of one process.
	Epoch uint64

	exact  map[catalog.Name]*Table
	folded map[catalog.Name]*Table // by lower-case name
}

var lastEpoch atomic.Uint64

// NewSchema resolves the map's tables in a catalog.
func NewSchema(m *Map, c *catalog.Catalog) *Schema {
	s := &Schema{Map: m, Catalog: c, Epoch: lastEpoch.Add(1),
		exact: map[catalog.Name]*Table{}, folded: map[catalog.Name]*Table{}}
	for _, listed := range m.Tables {
		listed.Name = s.qualified(listed.Name)
		s.exact[listed.Name], s.folded[fold(listed.Name)] = &listed, &listed
	}
	for name, table := range c.Tables {
		if listed := cmp.Or(s.exact[name], s.folded[fold(name)]); listed != nil {
			resolved := *listed
			resolved.Name, resolved.Key, resolved.ID = name, spelling(table, listed.Key), spelling(table, listed.ID)
			s.exact[name] = &resolved
			if c.Tables[listed.Name] == nil {
				s.exact[listed.Name] = &resolved // so that the config's spelling finds the catalog's
			}
		}
	}
	return s
}

// With returns a Schema of the same map for another catalog, with a new Epoch.
func (s *Schema) With(c *catalog.Catalog) *Schema { return NewSchema(s.Map, c) }

// Placement returns how a table is spread, or nil if it is unlisted and so lives on the first shard.
// A partition answers as its Parent.
func (s *Schema) Placement(t *catalog.Table) *Table {
	return s.Listed(cmp.Or(t.Parent, t.Name))
}

// Listed returns the config's entry for a table, which need not exist yet, or nil.
func (s *Schema) Listed(name catalog.Name) *Table {
	name = s.qualified(name)
	if listed := s.exact[name]; listed != nil {
		return listed
	}
	return s.folded[fold(name)]
}

// Exists reports whether a table is listed and has been created.
func (s *Schema) Exists(name catalog.Name) bool {
	listed := s.Listed(name)
	return listed != nil && s.Catalog.Tables[listed.Name] != nil
}

// IsApplications tells the application's schemas from those of extensions, and of whoever else uses the server.
func (s *Schema) IsApplications(schema string) bool {
	return schema == s.Catalog.DefaultSchema ||
		slices.ContainsFunc(s.Map.Tables, func(t Table) bool { return strings.EqualFold(t.Name.Schema, schema) })
}

func (s *Schema) qualified(name catalog.Name) catalog.Name {
	name.Schema = cmp.Or(name.Schema, s.Catalog.DefaultSchema)
	return name
}

func fold(name catalog.Name) catalog.Name {
	return catalog.Name{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
}

// spelling returns the catalog's name for a column of the config.
func spelling(t *catalog.Table, column string) string {
	if t.Column(column) == nil {
		for i := range t.Columns {
			if strings.EqualFold(t.Columns[i].Name, column) {
				return t.Columns[i].Name
			}
		}
	}
	return column
}

// SlotRule reports whether a column's value gives the row's slot, and by which placement.
func (t *Table) SlotRule(column string) (p Placement, ok bool) {
	switch {
	case column == "" || t.Placement == Reference:
		return Reference, false
	case column == t.Key:
		return t.Placement, true
	}
	return Bits, column == t.ID
}
