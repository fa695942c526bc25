package sqlrewrite

import (
	"slices"

	"riffle/internal/db"
)

// Merge is a query that each shard answers for its own rows.
type Merge struct {
	Place
	// OneShardOnly says why it must be refused if its place is several shards. It is nil if it need not be.
	OneShardOnly error
	Keys         []SortKey
	// Limit and Offset are nil if absent. With EachShard, every shard gives that many rows and all are kept, in no order.
	Limit, Offset *Bound
	EachShard     bool
	Paging        *Paging
	// BySlot says that the first key is an id with its slot in front.
	BySlot bool
	// Skip is how a deep OFFSET can be reached; IndexHint, the index that would make that faster.
	Skip      Skip
	IndexHint string

	body
	writer
	// exports are the columns that an input keeps. It is nil if the rows go to the client.
	exports []int
	// showsDomains is set for an input whose reader may tell a domain from its base type.
	showsDomains bool
	// stored says that one database would store its rows as a derived table, which has types of its own.
	stored bool
	// flat says that its types must be those of its own select list, and not those of a derived table over it.
	flat bool
	// unions says that a keyset condition of several ranges is best written as a query for each.
	unions bool
	// keysAfterWhere says that a key is an aggregate or depends on a window, so WHERE cannot test it.
	keysAfterWhere bool
	// withTies says that each shard goes on past its limit while the keys tie.
	withTies    bool
	resolutions byVariant[*Resolved]
}

// Skip is a way to reach a deep OFFSET.
type Skip uint8

// The ways. The last two need an order without ties, and rows that are the same each time they are asked for.
const (
	SkipRows      Skip = iota // merge and drop
	SkipKeys                  // merge and drop the keys alone, then fetch the page
	SkipSelecting             // find the page by probes along an index
)

// SortKey is an entry of a merge's order.
type SortKey struct {
	Descending, NullsFirst bool

	expr string
	// column is its place among the body's columns, or -1.
	column             int
	nullable, volatile bool
}

// Bound is a LIMIT or an OFFSET.
type Bound struct {
	Operand Operand
	// Constant says that Operand is set. SQL has a shard work the value out.
	Constant bool
	SQL      *Template
}

// A body is a SELECT in parts, without ORDER BY and LIMIT.
type body struct {
	with string // with a space after it
	head string
	// list is the head and the select list as the client wrote them; columns, the same one by one.
	list    string
	columns []string
	counted bool
	from    string
	// hint follows from in a request that starts or ends at a sort key.
	hint  string
	where string
	// joins is the part of where that ties relations together.
	joins string
	tail  string // with a space before it, as lock has
	lock  string
	// shaped says that a column cannot be added to it, or changed, without changing its rows.
	shaped bool
	// multiplies says that a column returns several rows for each row.
	multiplies bool
}

func (b *body) rest(condition string) string {
	return clause("FROM", b.from) + clause("WHERE", and(b.where, condition)) + b.tail
}

// restAlongOrder is rest for a request that should walk the index of its order.
func (b *body) restAlongOrder(ask Ask, condition string) string {
	hinted := *b
	if ask.After.Set || ask.UpTo.Set || ask.Skips {
		hinted.from += b.hint
	}
	return hinted.rest(condition)
}

func (k SortKey) flipped() SortKey {
	k.Descending, k.NullsFirst = !k.Descending, !k.NullsFirst
	return k
}

func flip(keys []SortKey) []SortKey {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i] = keys[i].flipped()
	}
	return keys
}

func (k SortKey) direction(traits db.Traits) (text string) {
	if k.Descending {
		text = " DESC"
	}
	switch {
	case k.NullsFirst == (k.Descending != traits.NullsSortLow):
		return text
	case k.NullsFirst:
		return text + " NULLS FIRST"
	}
	return text + " NULLS LAST"
}
