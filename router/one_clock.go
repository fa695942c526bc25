package router

import (
	"cmp"
	"strconv"

	"riffle/internal/db"
	"riffle/sqlrewrite"
)

// withOneClock asks for the time, and gives the plan in which all the query's shards go by that.
// It takes the latest of the shards that the transaction has written to, so that none of its own rows lies in the future.
func (r *run) withOneClock() (*planned, error) {
	options := r.request.Options
	options.OneClock = true
	plan, err := r.variant(options)
	asked := r.txn.Written()
	if len(asked) == 0 || r.proxy.traits.ClockPerStatement {
		asked = r.shards[:1]
	}
	for i := 0; i < len(asked) && err == nil; i++ {
		err = cmp.Or(r.parent, r).askShard(asked[i], r.readClock)
	}
	return plan, err
}

func (r *run) readClock(conn db.Conn) error {
	times, err := db.Strings(conn, r.proxy.engine.ClockQuery())
	if err != nil {
		return err
	}
	for i, number := range []sqlrewrite.Number{sqlrewrite.TransactionStart, sqlrewrite.StatementStart} {
		micros, err := strconv.ParseInt(times[0][i], 10, 64)
		if err != nil {
			return err
		}
		r.values.Numbers[number] = max(r.values.Numbers[number], micros)
	}
	return nil
}
