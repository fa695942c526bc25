package router

import (
	"cmp"
	"strconv"

	"riffle/internal/db"
	"riffle/sqlrewrite"
)

// withOneClock asks one of the query's shards for the time, and gives the plan in which all of them go by that.
func (r *run) withOneClock() (*planned, error) {
	options := r.request.Options
	options.OneClock = true
	plan, err := r.variant(options)
	if err != nil {
		return nil, err
	}
	return plan, cmp.Or(r.parent, r).askShard(r.shards[0], func(conn db.Conn) error {
		times, err := db.Strings(conn, r.proxy.engine.ClockQuery())
		for i, number := range []sqlrewrite.Number{sqlrewrite.TransactionStart, sqlrewrite.StatementStart} {
			if err == nil {
				r.values.Numbers[number], err = strconv.ParseInt(times[0][i], 10, 64)
			}
		}
		return err
	})
}
