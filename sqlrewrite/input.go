package sqlrewrite

import (
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// Read is how a query runs across shards: its inputs are read in order, and then one of Merge and Final.
type Read struct {
	Inputs []*Input
	// InputCount is the length that Values.Inputs must have.
	InputCount int
	Merge      *Merge

	// Final is the query over the inputs, for one shard at Place.
	Final *Template
	Place Place
	// NeedsSession says that Final calls what must see the client's own connection.
	NeedsSession bool
	// Resident says that Final reads reference or unlisted tables where they lie.
	Resident bool
	// Rereads says that Final may read an input twice, on a server where a staged one cannot be.
	Rereads bool
	// Temporary has the names, as they are written, of the session's temporary tables that it reads.
	Temporary []string
	// Into says that Final returns no rows, but assigns variables.
	Into bool

	footing footing
}

// Input is rows that are gathered from the shards, to be given to other SQL as a derived table.
type Input struct {
	Index int
	Merge *Merge
	// Sent says that other shards' SQL holds its rows, so they must be few enough to go inline.
	Sent bool
	// Searched lists the columns that rows are looked up by.
	Searched []int
	// Compared lists those that are compared and no more, so that their exact type cannot show.
	Compared []int
	// Arguments is the query to inspect for Combine, or nil.
	Arguments *Template

	// ownNames says that its staged table has these very names, and is read with no derived table round it.
	ownNames      bool
	unmerged      bool     // see losesRowsIfMerged
	names         []string // quoted
	filters       []string
	listed        []listing
	aggregates    []combination
	untyped       []int      // see untypedExtreme
	extremeOf     *ast.Query // see isExtremeFloat
	argumentTypes byVariant[[]*db.Type]
}

// Gathered is what stands for an input in SQL.
type Gathered struct {
	// Inline says that its rows are in the text, and not in a table of one connection.
	Inline   bool
	relation string
	filter   string
	combined []string
	listings []string
}

// maxCombinations bounds the aggregates and the listings of one input, as it is the base of their markers' indexes.
const maxCombinations = 1 << 12

func (v *Values) expand(marker sqltext.Ref) string {
	switch marker.Kind {
	case inputMarker:
		return v.Inputs[marker.Index].relation
	case filterMarker:
		return v.Inputs[marker.Index].filter
	case valuesMarker:
		return v.Inputs[marker.Index/maxCombinations].listings[marker.Index%maxCombinations]
	case frozenMarker:
		return v.frozen[marker.Index]
	}
	return v.Inputs[marker.Index/maxCombinations].combined[marker.Index%maxCombinations]
}

func (p *planner) newInput(m *Merge, names []string) *Input {
	in := &Input{Index: len(p.inputs), Merge: m}
	m.showsDomains = p.showsDomains()
	for i, name := range names {
		if in.names = append(in.names, p.mode.QuoteName(name)); len(m.exports) == i {
			m.exports = append(m.exports, i)
		}
	}
	p.inputs = append(p.inputs, in)
	return in
}

func (in *Input) marker() string { return marker(inputMarker, in.Index) }

// inputOf is the index of the input whose rows a marker holds, or -1.
func inputOf(marker sqltext.Ref) int {
	switch marker.Kind {
	case inputMarker:
		return marker.Index
	case valuesMarker:
		return marker.Index / maxCombinations
	}
	return -1
}

// inputsIn lists the inputs whose rows these texts hold.
func (p *planner) inputsIn(texts ...string) (inputs []*Input) {
	for _, marker := range sqltext.Pieces(strings.Join(texts, " ")) {
		if index := inputOf(marker); index >= 0 {
			inputs = union(inputs, p.inputs[index:index+1])
		}
	}
	return inputs
}

func (m *Merge) texts() []string {
	columns, _ := m.allColumns()
	return append(columns, m.with, m.head, m.list, m.from, m.where, m.tail)
}

// schedule lists the inputs that these texts need, each after those that it needs itself.
func (p *planner) schedule(sent bool, texts ...string) (order []*Input) {
	var visit func(in *Input, sent bool)
	visit = func(in *Input, sent bool) {
		if in.Sent = in.Sent || sent; slices.Contains(order, in) {
			return
		}
		for _, needed := range p.inputsIn(in.Merge.texts()...) {
			visit(needed, true)
		}
		for _, wanted := range p.inputsIn(in.filters...) {
			visit(wanted, false)
		}
		order = append(order, in)
	}
	for _, in := range p.inputsIn(texts...) {
		visit(in, sent)
	}
	return order
}

// Open readies v for the input's own SQL. Each of its filters counts if the rows that it holds went inline.
func (in *Input) Open(v *Values) {
	usable := only(in.filters, func(filter string) bool {
		for _, marker := range sqltext.Pieces(filter) {
			if index := inputOf(marker); index >= 0 && !v.Inputs[index].Inline {
				return false
			}
		}
		return true
	})
	v.Inputs[in.Index].filter = and(append(usable, "TRUE")...)
}

// Like is the query whose columns the input's staged table is to have.
func (in *Input) Like() *Template {
	if in.ownNames {
		return in.Merge.like(in.names)
	}
	return in.Merge.like(nil)
}

// Stage makes a table from db.Conn.Stage stand for the input.
func (in *Input) Stage(v *Values, table string) {
	if !in.ownNames {
		list := make([]string, len(in.names))
		for i, name := range in.names {
			list[i] = numbered("c", i) + " AS " + name
		}
		if in.unmerged {
			table += unmerged
		}
		table = "(SELECT " + strings.Join(list, ", ") + " FROM " + table + ")"
	}
	v.Inputs[in.Index].relation, v.Inputs[in.Index].Inline = table, false
}

// A combination is an aggregate whose SQL depends on the type of its argument.
type combination struct {
	sums, counts string // counts is empty in a sum
	// ofNumbers is set for one of MySQL's bitwise aggregates. Those of strings have no partial result for no rows.
	ofNumbers string
}

// ArgumentTypes finds the types of Arguments, with inspect the first time for each variant.
func (in *Input) ArgumentTypes(variant uint64, inspect func(*Template) ([]*db.Type, error)) (types []*db.Type, err error) {
	if types = in.argumentTypes.load(variant); types == nil && in.Arguments != nil {
		if types, err = inspect(in.Arguments); err == nil {
			in.argumentTypes.store(variant, types)
		}
	}
	return types, err
}

// Combine writes the input's sums and averages for the types of Arguments. It fails if one cannot be exact.
func (in *Input) Combine(v *Values, arguments []*db.Type) bool {
	for _, param := range in.untyped {
		if v.Dialect.Scalar(v.Args[param]).Kind == db.Text {
			return false
		}
	}
	combined := make([]string, len(in.aggregates))
	for i, a := range in.aggregates {
		if a.ofNumbers != "" {
			if combined[i] = a.ofNumbers; arguments[i].Number == db.NotNumber {
				return false
			}
		} else if a.counts == "" {
			combined[i] = v.Dialect.SumOfSums(a.sums, arguments[i].Number)
		} else if combined[i] = v.Dialect.Average(a.sums, a.counts, arguments[i].Number); combined[i] == "" {
			return false
		}
	}
	v.Inputs[in.Index].combined = combined
	return true
}
