package router

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// mayHideWrites reports whether a query runs SQL that its code builds, and shows no sign of writing.
func (r *run) mayHideWrites() bool {
	return r.Effects&catalog.RunsAnySQL != 0 && r.Effects&catalog.FirstShard == 0 && len(r.reach.Changes) == 0 && !r.Locks &&
		r.proxy.traits.TransactionalSettings && len(r.shardMap.Shards) > 1
}

// routeReadOnly has the shard see to it that such a query does not write. The mode ends with its savepoint.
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
			"send that write as a statement, in the same transaction")
	} else if err == nil {
		r.use.Unchanged(shard)
		_, err = db.Exec(conn, "RELEASE SAVEPOINT riffle_read_only")
	}
	return result, err
}
