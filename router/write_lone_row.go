package router

import (
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// failedForBeingAlone reports whether a request of count rows has failed by a rule that holds only for an INSERT
// of one row of VALUES, which the client's is not.
func (r *run) failedForBeingAlone(w *sqlrewrite.RowWrite, count int, err error) bool {
	return err != nil && count == 1 && r.isBulkInsert(w) && !r.Settings().Strict && r.proxy.engine.IsLoneNull(err)
}

// isBulkInsert reports whether the client's statement is an INSERT of several rows, or of a query's.
func (r *run) isBulkInsert(w *sqlrewrite.RowWrite) bool {
	return !w.Existing && (r.fresh.Len() > 1 || w.Source != nil)
}

// selectLoneRow sends such a row again, as a query.
func (r *run) selectLoneRow(w *sqlrewrite.RowWrite, shard, row int, result *writeResult) (db.Outcome, error) {
	q := r.newQuery(r.options.Format)
	if err := w.RenderAsQuery(q, &r.values, &r.fresh, row); err != nil {
		return db.Outcome{}, err
	}
	outcome, err := result.take(shard, q, []int{row})
	// A query has no DEFAULT, no row alias and none of the new row's columns, and its upsert may not assign NULL.
	if err != nil && (strings.HasPrefix(sqlerr.From(err).SQLState, "42") || w.Source == nil && r.proxy.engine.IsLoneNull(err)) {
		err = sqlerr.Refuse("cannot turn a NULL into the implicit default of a NOT NULL column in this INSERT",
			"one row would reach its shard alone, and a server does that only for several", "write the value in place of NULL")
	}
	return outcome, err
}
