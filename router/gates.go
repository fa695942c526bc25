package router

import (
	"riffle/internal/db"
	"riffle/sqlrewrite"
)

// pass asks a shard whether the session may run the statement.
func (r *run) pass(gates []sqlrewrite.Check) error {
	if len(gates) == 0 {
		return nil
	} else if r.parent != nil {
		return r.parent.pass(gates)
	}
	var refusal error
	err := r.askShard(r.typeShard(), func(conn db.Conn) (err error) {
		for i := 0; i < len(gates) && err == nil && refusal == nil; i++ {
			_, err = db.Each(conn.Start(&db.Query{SQL: gates[i].SQL, Keep: true, Epoch: r.epoch}), func(db.Row) error {
				refusal = gates[i].Refusal
				return nil
			})
		}
		return err
	})
	return firstError(err, refusal)
}
