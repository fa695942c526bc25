package sqlrewrite

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Resolved is a merge whose keys and exported columns have known types. It writes the shards' SQL.
type Resolved struct {
	*Merge
	KeyTypes, ExportTypes []*db.Type
	// Signature is a hash of the keys' types.
	Signature uint64
	// Rows is the layout of whole rows, and KeysOnly that of probes and anchors.
	Rows, KeysOnly Layout
	// Renames says that the shards' columns do not have the client's names.
	Renames bool

	// wrapped says that the body is a derived table, so that the columns that Riffle adds cannot change its rows.
	wrapped bool
	// sortsWhole is set if the shards must be held to one order of long keys: for an index, or for the next page.
	sortsWhole func(with, query string) string
	mutex      sync.RWMutex
	templates  map[Ask]*Template
}

// Layout says where things lie in the rows that the shards return.
type Layout struct {
	// Visible is how many columns are the client's. They come first.
	Visible int
	// Sort and Exact have a column for each key; Exports, for each exported column.
	Sort, Exact, Exports []int
	// Binary has the format of each column after the visible ones.
	Binary []bool

	exprs []string
	named int   // how many of exprs the select list starts with
	raw   []int // the column that holds each key as it is, or -1
}

// Width is the number of columns.
func (l *Layout) Width() int { return len(l.exprs) }

// Resolution finds what Resolve made earlier for the same variant, or nil.
func (m *Merge) Resolution(variant uint64) *Resolved { return m.resolutions.load(variant) }

// Exported gives the place in the select list of an input's column.
func (m *Merge) Exported(column int) int { return m.exports[column] }

// allColumns is the body's columns and then the keys that are not among them, with the place of each key.
func (m *Merge) allColumns() (columns []string, keyAt []int) {
	columns = slices.Clone(m.columns)
	for _, key := range m.Keys {
		if keyAt = append(keyAt, key.column); key.column < 0 {
			keyAt[len(keyAt)-1], columns = len(columns), append(columns, key.expr)
		}
	}
	return columns, keyAt
}

// typed lists what needs a type: the exported columns, then the keys that are merged by.
func (m *Merge) typed(wrapped bool) (exprs []string) {
	columns, keyAt := m.allColumns()
	if m.EachShard {
		keyAt = nil
	}
	for _, at := range slices.Concat(m.exports, keyAt) {
		if exprs = append(exprs, columns[at]); wrapped {
			exprs[len(exprs)-1] = numbered(columnPrefix, at)
		}
	}
	return exprs
}

// Inspection is the query for db.Conn.Inspect whose types Resolve takes, or nil if it needs none.
func (m *Merge) Inspection() *Template { return m.inspect(m.typed(m.shaped), nil, m.shaped, "") }

// like is the same for the exported columns alone, with room for any cursor, and under these names if there are any.
func (m *Merge) like(names []string) *Template {
	nested := m.shaped || m.stored
	exprs := m.typed(nested)[:len(m.exports)]
	for i, at := range m.exports {
		if m.Paging != nil && at < len(m.Paging.Columns) && m.Paging.Columns[at] == CursorColumn {
			exprs[i] = "REPEAT(' ', 65536)"
		}
	}
	return m.inspect(exprs, names, nested, "FALSE") // a server may work out aggregates while it plans, and then as strictly as a write
}

func (m *Merge) inspect(exprs, names []string, nested bool, filter string) *Template {
	head, from := "SELECT", clause("FROM", m.from)
	if len(exprs) == 0 {
		return nil
	}
	// The body's clauses may name its columns by number, so a flat list must begin with them all.
	if own, n := m.typed(false), len(m.columns); m.shaped && m.flat && m.Paging == nil && len(exprs) >= n && slices.Equal(own[:n], m.columns) {
		head, exprs, from = m.head, own[:len(exprs)], m.rest(filter)
	} else if nested {
		columns, _ := m.allColumns()
		rows := m.head + " " + named(columns, columnPrefix, 0) + m.rest(filter)
		if m.stored {
			rows += unmerged
		}
		from = " FROM (" + rows + ") AS riffle_rows"
	} else if m.infersParams && holdsMarker(m.with+strings.Join(exprs, "")+from, sqltext.Param) &&
		holdsMarker(m.where, sqltext.Param) && !holdsMarker(m.where, filterMarker) {
		from += " WHERE " + and("FALSE", m.where) // its arguments may retype the others
	}
	list := named(exprs, "c", 0)
	if names != nil {
		for i, name := range names {
			exprs[i] += " AS " + name
		}
		list = strings.Join(exprs, ", ")
	}
	return NewTemplate(m.with+head+" "+list+from+" LIMIT 0", m.traits)
}

// Stranded is the refusal of a type that cannot be used outside its shard. A plan with Options.Stored may do without it.
type Stranded struct{ refusal error }

func (s *Stranded) Error() string { return s.refusal.Error() }
func (s *Stranded) Unwrap() error { return s.refusal }

// Resolve lays out the rows for these types, and remembers that as the given variant.
func (m *Merge) Resolve(variant uint64, types []*db.Type) (*Resolved, error) {
	r, hash := m.layOutFor(types), xxhash.New()
	for _, t := range r.ExportTypes {
		if t.Stranded {
			return nil, &Stranded{sqlerr.Refuse("cannot gather a column of type "+t.Signature,
				"no shard can be handed such a value", "cast it to a named type, or select its fields")}
		} else if t.LosesDomain && m.showsDomains {
			return nil, &Stranded{sqlerr.Refuse("cannot gather a column of a domain over "+t.Signature+" here",
				"its checks cannot safely be run again, and the statement could tell it from its base type", "cast the column to its base type in a subquery")}
		}
	}
	for i, t := range r.KeyTypes {
		if t.Compare == nil && t.Rank == nil || m.Keys[i].volatile && t.Sort != nil {
			return nil, &Stranded{sqlerr.Refuse("cannot merge the shards' rows by sort key "+strconv.Itoa(i+1),
				"values of type "+t.Signature+" cannot be ordered outside their shard", "cast the key to a plain type, or filter by one shard key")}
		}
		_, _ = hash.WriteString(t.Signature + "\x00")
	}
	r.Signature = hash.Sum64()
	m.resolutions.store(variant, r)
	return r, nil
}

func (m *Merge) layOutFor(types []*db.Type) *Resolved {
	r := &Resolved{Merge: m, ExportTypes: types[:len(m.exports)], KeyTypes: types[len(m.exports):], templates: map[Ask]*Template{}}
	converts := slices.ContainsFunc(types, func(t *db.Type) bool { return t.Sort != nil || t.Exact != nil })
	r.wrapped = m.shaped && (converts || m.Paging != nil && m.keysAfterWhere)
	for _, t := range r.KeyTypes {
		if t.SortsWhole != nil && (t.Order == nil || m.Paging != nil || m.Offset != nil) {
			r.sortsWhole = t.SortsWhole
		}
	}
	r.Renames = m.exports == nil && (r.wrapped || m.list == "")
	r.Rows, r.KeysOnly = r.layOut(false), r.layOut(true)
	return r
}

func (r *Resolved) layOut(keysOnly bool) (l Layout) {
	if !keysOnly && r.exports == nil || r.shaped && !r.wrapped {
		l.exprs, l.named = slices.Clone(r.columns), len(r.columns)
		for i := 0; r.wrapped && i < len(l.exprs); i++ {
			l.exprs[i] = numbered(columnPrefix, i)
		}
		if l.Binary = make([]bool, l.named); !keysOnly && r.exports == nil {
			l.Visible, l.Binary = l.named, nil
		}
	}
	// The client chooses the format of its own columns, so where formats are mixed they cannot serve as keys.
	shared := 0
	if r.traits.MixedFormats {
		shared = l.Visible
	}
	place := func(expr string, wrap func(string) string, t *db.Type) int {
		if wrap != nil {
			expr = wrap("(" + expr + ")")
		}
		at := slices.Index(l.exprs[shared:], expr) + shared
		if at < shared {
			at, l.exprs, l.Binary = len(l.exprs), append(l.exprs, expr), append(l.Binary, false)
		}
		if at >= l.Visible {
			l.Binary[at-l.Visible] = t.Binary
		}
		return at
	}
	exprs := r.typed(r.wrapped)
	for i, t := range r.ExportTypes {
		if !keysOnly {
			l.Exports = append(l.Exports, place(exprs[i], t.Exact, t))
		}
	}
	for i, t := range r.KeyTypes {
		expr := exprs[len(r.exports)+i]
		if l.Sort = append(l.Sort, place(expr, t.Sort, t)); keysOnly || r.Paging.Has(CursorColumn) {
			l.Exact = append(l.Exact, place(expr, t.Exact, t))
		}
		if r.unions && !slices.Contains(l.exprs, expr) {
			place(expr, nil, t)
		}
	}
	for _, key := range r.outerKeys() {
		l.raw = append(l.raw, slices.Index(l.exprs, key.expr))
	}
	return l
}

// outerKeys are the keys as the outermost SELECT knows them.
func (r *Resolved) outerKeys() []SortKey {
	keys := slices.Clone(r.Keys)
	if _, keyAt := r.allColumns(); r.wrapped {
		for i := range keys {
			keys[i].expr = numbered(columnPrefix, keyAt[i])
		}
	}
	return keys
}
