package router

import (
	"cmp"
	"errors"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// cardinalityViolation is what a subquery with two rows raises, and so a guard.
const cardinalityViolation = "21000"

// change runs an UPDATE, a DELETE, or an INSERT whose rows stay on their shards.
func (r *run) change(c *sqlrewrite.Change) (db.Rows, error) {
	r.shards, _ = r.shardsOf(r.shards[:0], c.Whole)
	alone, safe := len(r.shards) == 1, c.KeepsSlots(r.shardMap, &r.values)
	if alone && safe && r.work.Checks == nil {
		return r.route(r.shards[0], txn.Write)
	}
	var rows db.Rows
	var err error
	if c.Guarded != nil { // a guard takes a key of any type
		if _, err = r.ownColumns(); err != nil {
			return nil, err
		}
	}
	if alone {
		rows, err = r.changeOneShard(c, safe)
	} else {
		rows, err = r.changeAcross(c)
	}
	if c.Moved != nil && sqlerr.Is(err, cardinalityViolation) {
		return nil, c.Moved
	}
	return rows, err
}

func (r *run) changeOneShard(c *sqlrewrite.Change, safe bool) (db.Rows, error) {
	scope, text := txn.Write, c.Guarded
	if r.work.Checks != nil {
		scope = txn.WriteAtomic
	}
	if safe {
		text = r.ownText()
	}
	if err := r.begin(scope); err != nil {
		return nil, err
	}
	return r.changeShards(text, nil)
}

func (r *run) changeAcross(c *sqlrewrite.Change) (db.Rows, error) {
	unspreadable := cmp.Or(c.OneShardOnly, r.unlockedCopies())
	if unspreadable != nil && c.ByKeys == nil {
		return nil, r.explainRefusal(unspreadable)
	}
	var err error
	if len(c.Inputs) > 0 || c.Order != nil || c.ByKeys != nil {
		r.described, err = r.ownColumns()
	}
	if err == nil {
		err = r.pass(r.GatesAcross)
	}
	if err == nil {
		err = r.atomically()
	}
	sent, limit, races := false, maxSentCells, r.racesWithCommits(c)
	if c.ByKeys != nil && c.WholeOnly == nil && !r.Locks { // a query that locks rows cannot be gathered
		limit = inlineRows
	}
	if err == nil && unspreadable == nil && races && r.prefersKeys(c) {
		if rows, err := r.changeByKeys(c, c.ByKeys); c.WholeOnly == nil || !errors.Is(err, c.WholeOnly) {
			return rows, err
		}
	}
	if err == nil && unspreadable == nil {
		sent, err = r.sendInputs(c, limit)
	}
	if _, wouldReplan := errors.AsType[*replan](err); err != nil && (!wouldReplan || c.ByKeys == nil) {
		return nil, sqlerr.From(err)
	} else if !sent && c.ByKeys != nil {
		return r.changeByKeys(c, c.ByKeys)
	} else if !sent {
		return nil, sqlerr.New(sqlerr.PastLimit, "the write needs more than %d values, or values of too special a type, from other shards", limit).
			WithHint("join by the shard key, or select the ids first and change the rows by id")
	}
	r.shards, _ = r.shardsOf(r.shards[:0], c.Place)
	var places [][]int
	if c.Order != nil {
		if places, err = r.orderRows(c); err != nil {
			return nil, err
		}
	}
	rows, err := r.changeShards(c.Spread, places)
	if err == nil && races && !c.Absence.OwnWrites && rows.Outcome().Affected > 0 {
		err = r.confirmInputs(c, limit)
	}
	return rows, err
}

// orderRows merges and locks the rows of an ORDER BY and LIMIT, and gives the places in that order of each shard's.
func (r *run) orderRows(c *sqlrewrite.Change) (places [][]int, err error) {
	carried, err := r.carried(c.Order)
	if err != nil {
		return nil, err
	}
	places, next := make([][]int, len(r.shardMap.Shards)), 0
	err = r.each(carried.Shape, carried.Format, func(row db.Row) error {
		_, slot, ok := c.Key.Stored(r.shardMap, c.Key.ReadKeyText(row[0]))
		if !ok {
			return refuseStray(c.Key)
		}
		shard := r.shardMap.ShardOf(slot)
		places[shard], next = append(places[shard], next), next+1
		return nil
	})
	// MariaDB sends no columns under LIMIT 0, so one shard must look for a row if the client's statement would.
	if next == 0 && c.ReturningLimit != nil && len(r.shards) > 0 {
		if limit, known := r.constantBound(c.ReturningLimit); !known || limit > 0 {
			places[r.shards[0]] = []int{0}
		}
	}
	return places, err
}

func refuseStray(key sqlrewrite.TargetColumn) error {
	return sqlerr.Refuse("cannot change a row whose "+key.Name+" names no shard", "it was not written through Riffle", "mend that row on its shard")
}

// changeShards gives one text to each of the run's shards. With places, each changes only as many rows as it has there.
func (r *run) changeShards(text *sqlrewrite.Template, places [][]int) (db.Rows, error) {
	result, err := r.newResult()
	if err != nil {
		return nil, err
	}
	for _, shard := range r.shards {
		var own []int
		if places != nil {
			own = places[shard]
			r.values.Numbers[sqlrewrite.RowLimit] = int64(len(own))
		}
		q, err := r.render(text, r.options.Format)
		if err != nil {
			return nil, err
		}
		outcome, err := result.take(shard, q, own)
		if err != nil {
			return nil, err
		}
		result.count(shard, outcome)
	}
	return result, result.finish()
}
