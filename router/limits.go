package router

import (
	"math"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// constantBound reads a LIMIT or OFFSET that needs no shard's help. NULL is -1.
func (r *run) constantBound(b *sqlrewrite.Bound) (n int64, known bool) {
	if !b.Constant {
		return 0, false
	}
	value := r.values.Scalar(b.Operand)
	if value.Kind == db.Null && r.proxy.traits.BigintLimits {
		return -1, true
	} else if r.values.IsHuge(b.Operand) && !r.proxy.traits.BigintLimits {
		return math.MaxInt64, true
	}
	n, known = shardmap.IntegerOf(value)
	return n, known && n >= 0
}

func (r *run) bound(b *sqlrewrite.Bound, clause, negativeState string) (n int64, err error) {
	if b == nil {
		return -1, nil
	} else if n, known := r.constantBound(b); known {
		return n, nil
	}
	if _, err := r.ownColumns(); err != nil { // not every engine takes an expression here
		return 0, err
	}
	n = -1
	err = r.onShard(r.txn.AnyShard(), txn.SessionState, func(conn db.Conn) error {
		q, err := r.render(b.SQL, db.Format{})
		if err == nil {
			_, err = db.Each(conn.Start(q), func(row db.Row) (err error) {
				if row[0] == nil && r.proxy.traits.BigintLimits {
					return nil
				} else if n, err = strconv.ParseInt(string(row[0]), 10, 64); err != nil || n < 0 {
					return sqlerr.New(negativeState, "%s must not be negative", clause)
				}
				return nil
			})
		}
		return err
	})
	return n, err
}
