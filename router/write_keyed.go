package router

import (
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// changeByKeys fetches the keys of the rows to change, and then names them to their shards.
func (r *run) changeByKeys(c *sqlrewrite.Change, w *sqlrewrite.RowWrite) (db.Rows, error) {
	var err error
	if r.locksSources = w.LocksSource; r.racesWithCommits(c) {
		err = r.readRowsTwice(w, c.Absence)
	} else {
		err = r.readRows(w)
	}
	if w.Wider != nil && sqlerr.Is(err, sqlerr.Unsupported) {
		return r.changeByKeys(c, w.Wider)
	} else if err != nil {
		return nil, err
	} else if r.fresh.Len() == 0 {
		return r.writeNoRows(w)
	}
	for row := 0; w.Target.IsSplit() && row < r.fresh.Len(); row++ {
		key, ok := w.Target.Columns[0], false
		if _, r.fresh.Slots[row], ok = key.Stored(r.shardMap, r.fresh.Cell(row, 0).Scalar); !ok {
			return nil, refuseStray(key)
		}
	}
	r.findOwners(w.Target)
	for _, shard := range r.shards {
		if c.WholeOnly != nil && !w.FitsOneStatement(len(r.rowsOf(w.Target, shard))) {
			return nil, c.WholeOnly
		}
	}
	result, err := r.writeRows(w)
	if sqlerr.Is(err, invalidText) && strings.Contains(sqlerr.From(err).Message, sqlrewrite.StaleRowMark) {
		return nil, concurrentChange("a row changed after it was matched with the rows of other shards")
	}
	return result, err
}

// invalidText is what a cast of sqlrewrite.StaleRowMark raises.
const invalidText = "22P02"
