package router

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// callWitness decides whether a write to a reference table must be checked.
func (r *run) callWitness(witness *sqlrewrite.Witness) error {
	if witness == nil || len(r.shardMap.Shards) == 1 {
		return nil
	} else if runsCode := r.reach.Effects&catalog.UserDefined != 0 && !witness.KeepsValues; !runsCode && !witness.IsNeeded(r.request.Shape, &r.values) {
		return nil
	}
	r.witness = witness
	return witness.Refusal
}

// start starts one of a write's requests.
func (w *writeResult) start(shard int, conn db.Conn, q *db.Query) db.Rows {
	witness := w.run.witness
	if witness == nil {
		return w.run.relay(conn, q)
	}
	if w.sums == nil {
		w.sums = make([]uint64, len(w.affected))
	}
	if q.SQL += witness.Clause; !witness.Returns {
		q.Format = db.Format{}
	} else if len(q.Format.Columns) > 0 {
		q.Format.Columns = append(slices.Clip(q.Format.Columns), false)
	}
	return &witnessedRows{w.run.relay(conn, q), &w.sums[shard]}
}

// witnessedRows adds up the last column of a reply, and leaves the rest.
type witnessedRows struct {
	db.Rows
	sum *uint64
}

func (w *witnessedRows) Columns() ([]db.Column, error) {
	columns, err := w.Rows.Columns()
	if len(columns) <= 1 {
		return nil, err
	}
	return columns[:len(columns)-1], err
}

func (w *witnessedRows) Next() (db.Row, error) {
	for {
		row, err := w.Rows.Next()
		if err != nil {
			return nil, err
		}
		if *w.sum += xxhash.Sum64(row[len(row)-1]); len(row) > 1 {
			return row[:len(row)-1], nil
		}
	}
}

func (s *session) refuseUnlike(table catalog.Name, shard int) error {
	return sqlerr.Refuse("cannot write to the reference table "+table.Name+" like this",
		"shard "+s.proxy.cluster.Map().Shards[shard].Name+" would hold other values than the first, as it does with the text 'now', "+
			"with a function that is wrongly declared IMMUTABLE, with a LIMIT among ties, or where the copies differ already",
		"write now() for the time, declare the function VOLATILE, order by a unique key, or give plain values")
}

// sumCopies adds up the checksums of these columns in each shard's copy of a table, less an earlier sum if there is one.
func (s *session) sumCopies(conns []db.Conn, table catalog.Name, columns []catalog.Column, earlier []string) ([]string, error) {
	engine, names := s.proxy.engine, make([]string, len(columns))
	for i, column := range columns {
		names[i] = engine.QuoteColumn(column.Name)
	}
	sums := make([]string, len(conns))
	for shard, conn := range conns {
		sum := "COALESCE(sum(" + engine.Checksum(names) + "), 0)"
		if earlier != nil {
			sum += " - " + earlier[shard]
		}
		rows, err := db.Strings(conn, engine.Latest("SELECT "+sum+" FROM "+engine.QuoteTable(table)+" LIMIT 1", s.Settings().Mode))
		if err != nil {
			return nil, err
		}
		sums[shard] = rows[0][0]
	}
	return sums, nil
}

// compareCopies refuses what has been written unless those sums are equal.
func (s *session) compareCopies(conns []db.Conn, table catalog.Name, columns []catalog.Column, earlier []string) error {
	sums, err := s.sumCopies(conns, table, columns, earlier)
	if shard := slices.IndexFunc(sums, func(sum string) bool { return sum != sums[0] }); shard >= 0 {
		return s.refuseUnlike(table, shard)
	}
	return err
}

// watchCopies comes before a write whose rows no witness shows.
func (r *run) watchCopies(conns []db.Conn, watched []sqlrewrite.Compared) error {
	for i := 0; i < len(watched) && len(conns) > 1; i++ {
		table, columns := watched[i].Table, watched[i].Columns
		earlier, err := r.sumCopies(conns, table, columns, nil)
		if err != nil {
			return explainBlindWrite(err)
		}
		r.comparisons = append(r.comparisons, func() error { return r.compareCopies(conns, table, columns, earlier) })
	}
	return nil
}

// watchLoad is watchCopies for a load, which returns no rows.
func (l *loading) watchLoad() error {
	table := l.target.Table
	if l.work.Copies.Witness == nil || l.witness == nil && !slices.ContainsFunc(table.Columns, sqlrewrite.MayHoldTime) {
		return nil
	}
	conns, err := l.use.Conns(nil, l.shards)
	if err != nil {
		return err
	}
	return l.watchCopies(conns, []sqlrewrite.Compared{{Table: table.Name, Columns: table.Columns}})
}

// explainBlindWrite says why a write needs a right that it would not on one database.
func explainBlindWrite(err error) error {
	const noPrivilege = "42501"
	if !sqlerr.Is(err, noPrivilege) {
		return err
	}
	return sqlerr.New(noPrivilege, "%s", sqlerr.From(err).Message).
		WithHint("to check that a reference table's copies stay alike, this write must also read its rows: grant SELECT, or give plain values")
}
