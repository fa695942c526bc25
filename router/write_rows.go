package router

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// insert places an INSERT's rows and writes them. With one shard and nothing to look up, that is one request.
func (r *run) insert(w *sqlrewrite.RowWrite) (db.Rows, error) {
	if err := r.unlockedCopies(); err != nil && len(r.shardMap.Shards) > 1 {
		return nil, r.explainRefusal(err)
	} else if w.Converts {
		if _, err := r.ownColumns(); err != nil {
			return nil, err
		}
	}
	if w.Source == nil && r.Draws&sqlrewrite.DrawsByName != 0 && w.RecallsOwnID(&r.values) {
		return nil, refuseOwnRecall()
	}
	if w.Source != nil || r.work.Copies != nil || r.work.Frozen != nil || r.work.Checks != nil {
		if err := r.atomically(); err != nil {
			return nil, err
		}
	}
	if err := r.readRows(w); err != nil {
		return nil, err
	} else if r.fresh.Len() == 0 {
		return r.writeNoRows(w)
	}
	consecutive, err := r.placeRows(w.Target)
	if r.placedAt = time.Now(); err != nil {
		return nil, r.explainPlacement(w, err)
	} else if !consecutive && w.Counted {
		return nil, refuseUncountable(w.Target)
	}
	first, last := r.generatedIDs(w.Target)
	if r.firstID = first; first != 0 && w.RecallsOwnID(&r.values) {
		return nil, refuseOwnRecall()
	} else if first != 0 && w.GivenIDsOnly != nil {
		return nil, w.GivenIDsOnly
	}
	r.runner.generated.note(w.Target, &r.fresh)
	if err := r.checkRecall(); err != nil {
		return nil, err
	}
	// A shard's reply says nothing of which rows gave way, unless there was only one.
	looksUp := first != 0 && w.Conflicts && r.proxy.traits.ClientsCountIDs && (r.fresh.Len() > 1 || w.Returns)
	r.unsure = first != 0 && w.Conflicts && !looksUp
	searches := needsSearch(w.Target, &r.fresh)
	if r.findOwners(w.Target); w.OneShardOnly != nil && (len(r.shards) > 1 || !r.liesOn(w.Beside, r.shards[0])) {
		return nil, w.OneShardOnly
	} else if r.use == nil && len(r.shards) == 1 && !looksUp && !searches {
		return r.insertOnOneShard(w)
	}
	if err = r.atomically(); err != nil {
		return nil, err
	}
	write := r.writeRows
	if searches {
		write = r.writeSearchedRows
	}
	result, err := write(w)
	if err == nil && looksUp {
		r.firstID, err = r.lowestID(w.Target, first, last)
	}
	return result, err
}

// writeSearchedRows is writeRows for rows with explicitIDs.
func (r *run) writeSearchedRows(w *sqlrewrite.RowWrite) (*writeResult, error) {
	ids := r.newExplicitIDs(w.Target)
	repeated := ids.add()
	if err := ids.claim(); err != nil {
		return nil, err
	}
	result, err := r.writeRows(w)
	if err != nil {
		return nil, err
	} else if err = repeated; err == nil {
		err = ids.search()
	}
	if sqlerr.Is(err, sqlerr.UniqueViolation) && w.Conflicts {
		err = refuseFarConflict(w.Target, err)
	}
	return result, err
}

// liesOn reports whether a shard has all of a place.
func (r *run) liesOn(place sqlrewrite.Place, shard int) bool {
	return (shard == 0 || !place.First) && (!place.Split || r.shardMap.Shards[shard].Slots.Contains(place.Need.Slots(r.shardMap, &r.values)))
}

// readRows learns each row's key and ids, from its text, from a shard, or from the write's query.
func (r *run) readRows(w *sqlrewrite.RowWrite) error {
	if r.fresh.Reset(w.Target, w.Count); w.Source != nil {
		var identity func(db.Row) db.Row
		if w.Existing {
			identity = w.Identity
		}
		carried, buffer, err := r.fetch(w.Source, identity)
		if err != nil {
			return err
		}
		r.fresh.Reset(w.Target, buffer.Len())
		r.fresh.Carried, r.fresh.Fetched = carried, buffer.Row
	}
	for unknown := w.Read(&r.fresh, &r.values, nil); len(unknown) > 0; {
		shape, count := w.Evaluation(&r.values, unknown)
		err := r.atomically()
		if err == nil {
			err = r.evaluate(w, shape, unknown)
		}
		if unknown = unknown[count:]; err != nil {
			return err
		}
	}
	return nil
}

func (r *run) evaluate(w *sqlrewrite.RowWrite, shape string, cells []int) error {
	returned := 0
	// The values are text in either format, but MySQL takes arguments as the client's statement would only in the binary one.
	err := r.each(shape, db.Format{Binary: r.options.Format.Binary}, func(row db.Row) error {
		returned++
		w.Evaluated(&r.fresh, cells, row)
		return nil
	})
	if err == nil && returned != 1 {
		return sqlerr.Refuse("cannot place a row whose key is a set", "it stands for several rows", "write INSERT … SELECT")
	}
	return err
}

// explainPlacement prefers the error that one database has for a NULL or malformed key.
func (r *run) explainPlacement(w *sqlrewrite.RowWrite, err error) error {
	bad, isBadValue := errors.AsType[*unplaceable](err)
	if !isBadValue || bad.null && !bad.column.NotNull {
		return err
	}
	return r.tryOut(bad.error, bad.null, func() (db.Rows, error) {
		if err := r.atomically(); err != nil {
			return nil, err
		}
		return r.startRows(w, r.txn.AnyShard(), []int{bad.row})
	})
}

func refuseUncountable(t *sqlrewrite.Target) error {
	return sqlerr.Refuse("cannot give the rows of this INSERT into "+t.Table.Name.Name+" consecutive ids",
		"they are for several slots, or outnumber the layout's seq field, and clients match ids to rows by counting or sorting",
		"send an INSERT for each "+t.Placement.Key+" and fewer rows, give the ids yourself, load the rows in bulk, "+
			"or remove `id:` from the table's entry in the config")
}

// generatedIDs gives the first and the last value that was generated for the table's first such column, or zeros.
func (r *run) generatedIDs(t *sqlrewrite.Target) (first, last int64) {
	column := slices.IndexFunc(t.Columns, isAuto)
	for row := 0; column >= 0 && row < r.fresh.Len(); row++ {
		if cell := r.fresh.Cell(row, column); cell.State == sqlrewrite.Generated {
			first, last = cmp.Or(first, cell.Int), cell.Int
		}
	}
	return first, last
}

func isAuto(column sqlrewrite.TargetColumn) bool { return column.Auto }

// lowestID finds the first of these consecutive ids whose row was inserted, or 0.
func (r *run) lowestID(t *sqlrewrite.Target, first, last int64) (lowest int64, err error) {
	engine := r.proxy.engine
	name := engine.QuoteColumn(t.Columns[slices.IndexFunc(t.Columns, isAuto)].Name)
	sql := fmt.Sprintf("SELECT min(%[1]s) FROM %s WHERE %[1]s BETWEEN %[3]d AND %d LIMIT 1", name, engine.QuoteTable(t.Table.Name), first, last)
	for _, shard := range r.shards {
		conn, err := r.use.ReadConn(shard)
		if err != nil {
			return 0, err
		}
		found, err := db.Strings(conn, sql)
		if err != nil {
			return 0, err
		}
		if id, err := strconv.ParseInt(found[0][0], 10, 64); err == nil && (lowest == 0 || id < lowest) {
			lowest = id
		}
	}
	return lowest, nil
}

// findOwners lists the shards that get rows, in ascending order.
func (r *run) findOwners(t *sqlrewrite.Target) {
	switch r.shards = r.shards[:0]; {
	case t.Placement == nil:
		r.shards = append(r.shards, 0)
	case !t.IsSplit():
		r.shards = r.allShards()
	default:
		for _, slot := range r.fresh.Slots {
			shard := r.shardMap.ShardOf(slot)
			if at, found := slices.BinarySearch(r.shards, shard); !found {
				r.shards = slices.Insert(r.shards, at, shard)
			}
		}
	}
}

// rowsOf lists the rows that a shard gets. The list is valid until the next call.
func (r *run) rowsOf(t *sqlrewrite.Target, shard int) []int {
	r.picked = r.picked[:0]
	for row, slot := range r.fresh.Slots {
		if !t.IsSplit() || r.shardMap.ShardOf(slot) == shard {
			r.picked = append(r.picked, row)
		}
	}
	return r.picked
}

func (r *run) insertOnOneShard(w *sqlrewrite.RowWrite) (db.Rows, error) {
	if err := r.begin(txn.Write); err != nil {
		return nil, err
	}
	return r.startRows(w, r.shards[0], r.rowsOf(w.Target, r.shards[0]))
}

// startRows starts a statement with rows that are sure to fit in one.
func (r *run) startRows(w *sqlrewrite.RowWrite, shard int, rows []int) (db.Rows, error) {
	q := r.newQuery(r.options.Format)
	if _, err := w.Render(q, &r.values, &r.fresh, rows); err != nil {
		return nil, err
	}
	conn, err := r.connForRows(w, shard)
	if err != nil {
		return nil, err
	}
	return r.relay(conn, q), nil
}

// connForIDs waits for a connection that is to be sent new rows.
func (r *run) connForIDs(shard int) (db.Conn, error) {
	conn, err := r.use.Conn(shard)
	if err != nil {
		return nil, err
	}
	return conn, r.proxy.ids.Board(r.use.Cancelled(), &r.flight, shard, conn)
}

// connForRows is connForIDs for the first rows, and makes sure that no restart has overtaken their ids by then.
func (r *run) connForRows(w *sqlrewrite.RowWrite, shard int) (db.Conn, error) {
	conn, err := r.connForIDs(shard)
	if err != nil || r.placedAt.IsZero() {
		return conn, err
	}
	return conn, r.proxy.ids.Confirm(r.use.Cancelled(), w.Target.Table, r.placedAt)
}

// writeRows sends each shard its rows, in as few statements as their size and the order of RETURNING allow.
func (r *run) writeRows(w *sqlrewrite.RowWrite) (*writeResult, error) {
	result, err := r.newResult()
	if err == nil && len(r.shards) > 0 {
		_, err = r.connForRows(w, r.shards[0])
	}
	if err != nil {
		return nil, err
	}
	for _, shard := range r.shards {
		if err := r.writeShard(w, shard, result); err != nil {
			return nil, err
		}
	}
	return result, result.finish()
}

func (r *run) writeShard(w *sqlrewrite.RowWrite, shard int, result *writeResult) error {
	conn, err := r.connForIDs(shard)
	if err != nil {
		return err
	}
	inRuns, endMark := w.Returns && w.Skips && w.Target.IsSplit() && len(r.shards) > 1, ""
	r.fresh.Mark = 0
	for left := r.rowsOf(w.Target, shard); len(left) > 0; {
		// Rows that follow each other in the input return theirs in order, whichever of them return none.
		end := len(left)
		for i := 1; inRuns && i < end; i++ {
			if left[i] != left[0]+i {
				end = i
			}
		}
		if w.UpsertsNull && !r.Settings().Strict {
			end = 1 // the NULL fails a query's row or a lone one, and is made a default among several rows of VALUES
		}
		q, isLater := r.newQuery(r.options.Format), r.fresh.Mark != 0
		count, err := w.Render(q, &r.values, &r.fresh, left[:end])
		if err == nil && count < len(left) && !isLater && w.MeetsRowsOnce() {
			r.fresh.Mark, endMark, err = r.proxy.engine.MarkWrites(conn)
		}
		if err != nil {
			return err
		}
		outcome, err := result.take(shard, q, left[:count])
		if r.failedForBeingAlone(w, count, err) {
			outcome, err = r.selectLoneRow(w, shard, left[0], result)
		}
		if isLater && sqlerr.Is(err, cardinalityViolation) {
			return sqlerr.New(cardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		} else if err != nil && count < len(left) {
			return explainEarlyCheck(w, err)
		} else if err != nil {
			return err
		} else if outcome.Info == "" && r.isBulkInsert(w) {
			outcome.Info = r.proxy.engine.RowInfo(outcome.Affected, w.Ignores)
		}
		result.count(shard, outcome)
		left = left[count:]
	}
	if endMark != "" {
		_, err = db.Exec(conn, endMark)
	}
	return err
}

// explainEarlyCheck takes the error of a request that has rows to follow it, which may be those that a foreign key misses.
func explainEarlyCheck(w *sqlrewrite.RowWrite, err error) error {
	const noParent = "23503"
	if !sqlerr.Is(err, noParent) || !slices.ContainsFunc(w.ForwardKeys, func(key string) bool { return strings.Contains(sqlerr.From(err).Message, key) }) {
		return err
	}
	return sqlerr.Refuse("cannot insert rows of "+w.Target.Table.Name.Name+" before the rows that they refer to",
		"this INSERT reaches its shard in parts, and in one of them: "+sqlerr.From(err).Message,
		"put the parents first, or make the foreign key DEFERRABLE INITIALLY DEFERRED")
}

// writeNoRows answers a write that has found no rows. A shard still judges its rights, and gives its columns.
func (r *run) writeNoRows(w *sqlrewrite.RowWrite) (db.Rows, error) {
	shard := r.typeShard()
	conn, err := r.use.Conn(shard)
	if err != nil {
		return nil, err
	}
	q, err := r.render(w.Idle, r.options.Format)
	if err != nil {
		return nil, err
	}
	reply, err := readWhole(conn.Start(q))
	if err == nil && !r.work.SideEffects {
		r.use.Unchanged(shard)
	}
	return reply, err
}
