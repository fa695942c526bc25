package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

func randomUser(c *client, shop sample.Shop) int64 { return shop.UserID(c.rand.IntN(shop.Users())) }

func payment(c *client, user int64) statement {
	sql := "INSERT INTO payments (user_id, amount) VALUES (?, ?)"
	if c.role == bareShards {
		sql = "INSERT INTO direct_payments (user_id, amount) VALUES (?, ?)"
	}
	return statement{sql: sql, values: []value{number(user), number(c.rand.Int64N(500))}, key: user}
}

// recordPayments is record for writes: the answer is how many payments they added.
func (c *client) recordPayments(op operation, times int) (answer, error) {
	before, err := c.countPayments()
	if err != nil {
		return answer{}, err
	}
	if _, err := c.record(op, times); err != nil {
		return answer{}, err
	}
	after, err := c.countPayments()
	return answer{rows: after - before}, err
}

func (c *client) countPayments() (int, error) {
	row, err := lastRow(c.conns[0], statement{sql: "SELECT count(*) FROM payments"})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(row[0])
}

// twoShardCommit pays two users on different shards in one transaction.
func twoShardCommit(o options) operation {
	shop := o.shop()
	var transactions atomic.Int64
	return func(c *client) error {
		first, second := randomUser(c, shop), randomUser(c, shop)
		for sample.ShardOf(first, o.shardCount) == sample.ShardOf(second, o.shardCount) {
			second = randomUser(c, shop)
		}
		if err := c.command(first, "BEGIN"); err != nil {
			return err
		}
		if err := c.ask(payment(c, first)); err != nil {
			return err
		}
		if c.role == bareShards {
			return commitByHand(c, o.engine, fmt.Sprintf("'bench%d'", transactions.Add(1)), first, second)
		}
		if err := c.ask(payment(c, second)); err != nil {
			return err
		}
		return c.command(first, "COMMIT")
	}
}

// commitByHand takes the steps of a two-phase commit: the second shard prepares,
// the first commits together with the decision, and the second follows.
func commitByHand(c *client, engine, name string, first, second int64) error {
	begin, prepare, finish := "BEGIN", []string{"PREPARE TRANSACTION " + name}, "COMMIT PREPARED "+name
	if engine == localdb.MySQL {
		begin, prepare, finish = "XA START "+name, []string{"XA END " + name, "XA PREPARE " + name}, "XA COMMIT "+name
	}
	if err := c.command(second, begin); err != nil {
		return err
	}
	if err := c.ask(payment(c, second)); err != nil {
		return err
	}
	if err := c.command(second, prepare...); err != nil {
		return err
	}
	if err := c.command(first, "INSERT INTO direct_decisions VALUES ("+name+")", "COMMIT"); err != nil {
		return err
	}
	return c.command(second, finish)
}

func copyPayments(shop sample.Shop, rows int) operation {
	lines := sync.OnceValue(func() (text []byte) {
		for row := range rows {
			text = fmt.Appendf(text, "%d\t%d.50\n", shop.UserID(row%shop.Users()), row%500)
		}
		return text
	})
	return func(c *client) error {
		_, err := c.conns[0].(*postgresConn).CopyFrom(context.Background(), bytes.NewReader(lines()), "COPY payments (user_id, amount) FROM STDIN")
		return err
	}
}
