package router

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// routeReadOnly has the shard see to it that a query which HidesWrites does not write. The mode ends with its savepoint.
func (r *run) routeReadOnly() (db.Rows, error) {
	const readOnlyViolation = "25006"
	if err := r.begin(txn.WriteAtomic); err != nil {
		return nil, err
	}
	r.work = &sqlrewrite.Write{}
	result, err := r.newResult()
	if err != nil {
		return nil, err
	}
	q, err := r.render(r.ownText(), r.options.Format)
	if err != nil {
		return nil, err
	}
	shard := r.shards[0]
	conn, err := r.use.Conn(shard)
	if err != nil {
		return nil, err
	}
	conn.Queue("SAVEPOINT riffle_read_only")
	conn.Queue("SET TRANSACTION READ ONLY")
	if result.outcome, err = result.take(shard, q, nil); sqlerr.Is(err, readOnlyViolation) {
		return nil, sqlerr.Refuse("cannot run code that writes or locks rows beside SQL that it builds",
			"Riffle cannot tell where that SQL's rows would belong, so the shard ran it read-only: "+sqlerr.From(err).Message,
			"declare the function that builds SQL STABLE, or send the write as a statement, in the same transaction")
	} else if err == nil {
		if r.Effects&catalog.FirstShard == 0 { // or it may have sent a notification
			r.use.Unchanged(shard)
		}
		_, err = db.Exec(conn, "RELEASE SAVEPOINT riffle_read_only")
	}
	return result, err
}
