package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
)

// checkDeferredKeys refuses a page whose ties rest on a key of which the open transaction may hold duplicates.
func (r *run) checkDeferredKeys() error {
	if !r.Paged || len(r.txn.Written()) == 0 {
		return nil
	}
	for _, table := range r.reach.Used {
		if slices.ContainsFunc(table.Indexes, func(index catalog.Index) bool { return index.Primary && index.Deferrable }) {
			return sqlerr.Refuse("cannot page through "+table.Name.Name+" in a transaction that has written",
				"its primary key is deferrable, so it may not tell the rows apart", "commit first")
		}
	}
	return nil
}
