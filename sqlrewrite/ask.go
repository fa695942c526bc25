package sqlrewrite

import (
	"strconv"
	"strings"
)

// Ask is one kind of request that a merge makes of a shard.
type Ask struct {
	For Subject
	// Backward reverses the order.
	Backward bool
	// Limited ends the rows at the number RowLimit; Skips starts them at RowOffset, and RowLimit then counts from there.
	Limited, Skips bool
	// The rows lie after the first key in Values.Bounds, and up to the second.
	After, UpTo Seek
}

// Subject is what is asked for.
type Subject uint8

// The subjects.
const (
	WholeRows Subject = iota
	SortKeys
	// Count is the number of rows, as one cell.
	Count
	// Anchor is the sort key of the row whose id is the first of Values.Bounds.
	Anchor
)

// SQL gives the text of a request.
func (r *Resolved) SQL(ask Ask) *Template {
	r.mutex.RLock()
	t := r.templates[ask]
	r.mutex.RUnlock()
	if t == nil {
		text := r.with + r.write(ask)
		if r.sortsWhole != nil {
			text = r.sortsWhole(r.with, text[len(r.with):])
		}
		t = r.template(text)
		r.mutex.Lock()
		r.templates[ask] = t
		r.mutex.Unlock()
	}
	return t
}

func (r *Resolved) write(ask Ask) string {
	switch ask.For {
	case Count:
		return r.count(ask)
	case Anchor:
		return r.anchor()
	case SortKeys:
		return r.rows(ask, &r.KeysOnly)
	}
	return r.rows(ask, &r.Rows)
}

func (r *Resolved) conditions(ask Ask, keys []SortKey) []string {
	return keyset{keys: keys, types: r.KeyTypes, rows: r.traits.RowComparisons}.between(ask.After, ask.UpTo, r.unions)
}

func (r *Resolved) selectList(l *Layout) string {
	switch {
	case r.wrapped:
		return "SELECT " + named(l.exprs, "riffle_k", 0)
	case l.Visible == 0 && len(r.columns) > 0 || r.list == "" || r.exports != nil:
		return r.head + " " + named(l.exprs, "riffle_k", 0)
	case len(l.exprs) == l.named:
		return r.list
	case l.named == 0:
		return r.list + " " + named(l.exprs, "riffle_k", 0)
	}
	return r.list + ", " + named(l.exprs[l.named:], "riffle_k", l.named)
}

// orderBy names each key by its column if at has one for it, since a bare name might be taken for an alias.
func (r *Resolved) orderBy(keys []SortKey, at []int) string {
	entries := make([]string, len(keys))
	for i, key := range keys {
		if entries[i] = key.expr; r.reorders(i) {
			entries[i] = r.KeyTypes[i].Order("(" + key.expr + ")")
		} else if at[i] >= 0 {
			entries[i] = strconv.Itoa(at[i] + 1)
		}
		entries[i] += key.direction(r.traits)
	}
	return clause("ORDER BY", strings.Join(entries, ", "))
}

// reorders reports whether a key is sorted by its type's Order.
func (r *Resolved) reorders(key int) bool {
	return r.sortsWhole != nil && key < len(r.KeyTypes) && r.KeyTypes[key].Order != nil
}

func limits(ask Ask) string {
	switch {
	case ask.Skips:
		return " LIMIT " + RowLimit.marker() + " OFFSET " + RowOffset.marker()
	case ask.Limited:
		return " LIMIT " + RowLimit.marker()
	}
	return ""
}

func (r *Resolved) rows(ask Ask, l *Layout) string {
	keys, outer := r.Keys, r.outerKeys()
	if ask.Backward {
		keys, outer = flip(keys), flip(outer)
	}
	list, order := r.selectList(l), r.orderBy(outer, l.raw)
	if r.wrapped {
		columns, keyAt := r.allColumns()
		inner := r.head + " " + named(columns, columnPrefix, 0)
		if r.keysAfterWhere && ask.After.Set {
			return list + " FROM (" + inner + r.rest("") + ") AS riffle_rows WHERE " + r.conditions(ask, outer)[0] + order + limits(ask)
		}
		inner += r.rest(r.conditions(ask, keys)[0])
		for i := range keys {
			if r.reorders(i) { // which a DISTINCT could not be sorted by
				return list + " FROM (" + inner + r.lock + ") AS riffle_rows" + order + limits(ask)
			}
		}
		if ask.Limited {
			return list + " FROM (" + inner + r.orderBy(keys, keyAt) + limits(ask) + r.lock + ") AS riffle_rows" + order + " LIMIT " + RowLimit.marker()
		}
		return list + " FROM (" + inner + r.lock + ") AS riffle_rows" + order
	}
	conditions := r.conditions(ask, keys)
	if r.withTies && ask.Limited {
		return list + r.rest("") + order + " FETCH FIRST " + RowLimit.marker() + " ROWS WITH TIES"
	} else if len(conditions) == 1 {
		return list + r.restAlongOrder(ask, conditions[0]) + order + limits(ask) + r.lock
	}
	each := limits(Ask{Limited: ask.Limited})
	if ask.Skips {
		each = " LIMIT " + RowEnd.marker()
	}
	return joinEach(conditions, " UNION ALL ", func(c string) string { return "(" + list + r.rest(c) + order + each + ")" }) + order + limits(ask)
}

func (r *Resolved) count(ask Ask) string {
	if ask.Limited && !r.traits.ForcesIndexes {
		// A server takes the rows between two keys for a large part of the table, and would start parallel workers
		// or scan it all. The order and the limit hold it to the index.
		return "SELECT count(*) FROM (" + r.rows(ask, &r.KeysOnly) + ") AS riffle_rows LIMIT 1"
	}
	list := "SELECT 1 AS riffle_one"
	if columns, _ := r.allColumns(); r.shaped {
		list = r.head + " " + named(columns, columnPrefix, 0)
	}
	if r.wrapped && r.keysAfterWhere && ask.After.Set {
		return "SELECT count(*) FROM (" + list + r.rest("") + ") AS riffle_rows WHERE " + r.conditions(ask, r.outerKeys())[0] + " LIMIT 1"
	}
	conditions := r.conditions(ask, r.Keys)
	if len(conditions) == 1 && !r.shaped && !ask.Limited && !r.multiplies {
		return "SELECT count(*)" + r.restAlongOrder(ask, conditions[0]) + " LIMIT 1"
	} else if r.multiplies && !r.shaped {
		list = r.head + " " + named(r.columns, columnPrefix, 0)
	}
	rows := joinEach(conditions, " UNION ALL ", func(c string) string { return list + r.restAlongOrder(ask, c) })
	return "SELECT count(*) FROM (" + rows + limits(ask) + ") AS riffle_rows LIMIT 1"
}

// anchor leaves out the filter where it can: a row that no longer meets it still has its place in the order.
func (r *Resolved) anchor() string {
	isAnchor := " = " + marker(boundMarker, 0)
	list, filter := r.selectList(&r.KeysOnly), r.Paging.anchorID+isAnchor
	columns, _ := r.allColumns()
	inner := list + " FROM (" + r.head + " " + named(columns, columnPrefix, 0)
	switch {
	case r.Paging.windowed:
		return inner + ", " + r.Paging.anchorID + " AS riffle_id" + r.rest("") + ") AS riffle_rows WHERE riffle_id" + isAnchor + " LIMIT 1"
	case r.wrapped:
		return inner + r.rest(filter) + ") AS riffle_rows LIMIT 1"
	case r.shaped:
		return list + r.rest(filter) + " LIMIT 1"
	}
	return list + clause("FROM", r.from) + clause("WHERE", and(r.joins, filter)) + " LIMIT 1"
}
