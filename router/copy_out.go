package router

import (
	"io"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
)

func (r *commandRun) exportRows() (db.Outcome, error) {
	p, st, err := r.planOf(r.Export.Query)
	if err != nil {
		return db.Outcome{}, err
	}
	// A table's row security may need rows of other shards, as a query does.
	isPlain := p.Read != nil && p.Read.Merge != nil && len(p.Read.Inputs) == 0
	if r.Export.OfTable && p.Console == nil && (!p.Split || isPlain) {
		return r.exportTable(p, st)
	}
	return r.exportQuery(p, st)
}

// exportTable runs the statement on all the table's shards at once, and relays their rows in turn.
func (r *commandRun) exportTable(p *planned, st *sqltext.Statement) (outcome db.Outcome, err error) {
	run := r.newRun(p, st, nil, nil, r.options)
	run.shards, _ = run.shardsOf(nil, p.Place)
	if err := run.pass(p.Gates); err != nil {
		return outcome, err
	} else if err := run.begin(txn.Read); err != nil {
		return outcome, err
	}
	conns, err := run.use.Conns(nil, run.shards)
	if err != nil {
		return outcome, run.leaveShards(err)
	}
	replies := make([]db.Rows, len(conns))
	for i, conn := range conns {
		replies[i] = conn.Start(&db.Query{SQL: r.statement.SQL, Exports: true})
		conn.Flush()
	}
	var columns []db.Column
	for i := 0; i < len(replies) && err == nil; i++ {
		columns, err = replies[i].Columns()
	}
	var file io.WriteCloser
	if err == nil {
		file, err = r.hello.Files.Send(db.Transfer{Binary: r.Export.Binary, Columns: len(columns)})
	}
	for i, rows := range replies {
		if err != nil {
			_ = rows.Close() // the first error is the one that explains
			continue
		}
		skip := r.Export.Header && i > 0
		var part db.Outcome
		part, err = db.Each(rows, func(row db.Row) error {
			if skip {
				skip = false
				return nil
			}
			return r.sendRow(file, row[0])
		})
		outcome.Affected += part.Affected
	}
	if err = run.leaveShards(err); err != nil {
		return outcome, err
	}
	return outcome, file.Close()
}

func (r *commandRun) sendRow(file io.Writer, row []byte) error {
	_, err := file.Write(row)
	if err != nil {
		r.Cancel() // or closing might wait for the rest
	}
	return err
}

// exportQuery runs the query as any other, and writes its rows in the file's format.
func (r *commandRun) exportQuery(p *planned, st *sqltext.Statement) (outcome db.Outcome, err error) {
	description, err := r.describe(p, st, nil)
	if err != nil {
		return outcome, err
	}
	columns, settings, empty := description.Columns, r.session.Settings(), r.statement.SQL
	if columns != nil { // or else a shard says why the statement is wrong
		empty = r.Export.Format.Empty(columns, settings)
	}
	var heading *db.Static // a shard judges the options, and writes the header
	err = r.onShard(r.txn.AnyShard(), txn.SessionState, func(conn db.Conn) (err error) {
		heading, err = readWhole(conn.Start(&db.Query{SQL: empty, Exports: true}))
		return err
	})
	if err != nil {
		return outcome, err
	}
	encode, err := r.Export.Format.Encoder(columns, settings)
	if err != nil {
		return outcome, err
	}
	rows, err := r.start(p, st, nil, nil, client.Options{Format: db.Format{Binary: r.Export.Binary}, Last: r.options.Last})
	if err != nil {
		return outcome, err
	}
	file, err := r.hello.Files.Send(db.Transfer{Binary: r.Export.Binary, Columns: len(columns)})
	if err == nil && len(heading.Left) > 0 {
		err = r.sendRow(file, heading.Left[0][0])
	}
	if err != nil {
		_ = rows.Close() // the first error is the one that explains
		return outcome, err
	}
	var encoded []byte
	_, err = db.Each(rows, func(row db.Row) error {
		encoded = encode(encoded[:0], row)
		outcome.Affected++
		return r.sendRow(file, encoded)
	})
	if err != nil {
		return outcome, err
	}
	return outcome, file.Close()
}
