package soak

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func pick[T any](c *client, choices ...T) T { return choices[c.random.IntN(len(choices))] }

// compare checks an answer against the oracle's to a query.
func (c *client) compare(got testbed.Result, sql string) error {
	if got.Err != nil {
		return got.Err
	}
	if c.oracleConn == nil {
		conn, err := testbed.Dial(c.t, c.oracle.URL(localdb.Database))
		if err != nil {
			return c.fail("the oracle: %w", err)
		}
		c.oracleConn = conn
	}
	want := c.oracleConn.RunWithin(hangLimit, sql, c.mode)
	if want.Err != nil {
		return c.fail("the oracle: %s\n  %w", sql, want.Err)
	} else if err := testbed.DiffRows(got.Rows, want.Rows); err != nil {
		return c.fail("%s\n  %w", sql, err)
	}
	return nil
}

func (c *client) same(format string, args ...any) error {
	sql := fmt.Sprintf(format, args...)
	return c.compare(c.run(sql), sql)
}

// order is one that Riffle compares by itself, or one that a shard has to rank.
func (c *client) order() string {
	return pick(c, "price, id", "price DESC, id DESC", "label, id")
}

func (c *client) lookUp() error {
	if c.random.IntN(2) == 0 {
		return c.same("%s", c.anyItem())
	}
	return c.same("SELECT id, price FROM items WHERE owner_id = ?{%d} ORDER BY id", rowID(c.random.IntN(ownerCount)))
}

func (c *client) anyItem() string {
	return fmt.Sprintf("SELECT id, price, label FROM items WHERE id = ?{%d}", rowID(c.random.IntN(itemCount)))
}

// lookUpInCrowd starts on the same beat as the other clients of its kind, so that they share shard connections.
func (c *client) lookUpInCrowd() (err error) {
	const beat = 500 * time.Millisecond
	next := time.Now().Truncate(beat).Add(beat)
	c.mode = []testbed.Mode{testbed.Plain, testbed.Prepared}[next.Second()%2]
	time.Sleep(time.Until(next))
	answers := map[string]testbed.Result{}
	for range 8 {
		sql := c.anyItem()
		if answers[sql] = c.run(sql); answers[sql].Err != nil {
			return answers[sql].Err
		}
	}
	for sql, got := range answers {
		err = cmp.Or(err, c.compare(got, sql))
	}
	return err
}

func (c *client) readPage() error {
	return c.same("SELECT id, price, label FROM items WHERE price >= ?{%d} ORDER BY %s LIMIT 20", c.random.IntN(900), c.order())
}

func (c *client) walkPages() error {
	const pages, size = 4, 25
	least, order, cursor := c.random.IntN(800), c.order(), ""
	var walked testbed.Result
	for range pages {
		page := c.run(fmt.Sprintf("SELECT id, riffle_cursor() FROM items WHERE price >= ?{%d} AND riffle_after(?{'%s'}) ORDER BY %s LIMIT %d", least, cursor, order, size))
		if page.Err != nil {
			return page.Err
		}
		for _, row := range page.Rows {
			walked.Rows, cursor = append(walked.Rows, row[:1]), row[1]
		}
	}
	return c.compare(walked, fmt.Sprintf("SELECT id FROM items WHERE price >= %d ORDER BY %s LIMIT %d", least, order, pages*size))
}

func (c *client) jumpToPage() error {
	return c.same("SELECT id, price FROM items ORDER BY %s LIMIT 20 OFFSET ?{%d}", c.order(), itemCount/2+c.random.IntN(itemCount/2))
}

// gather draws inputs that fit into the final text, and ones that need temporary tables.
func (c *client) gather() error {
	return c.same(pick(c,
		"SELECT o.zone, count(*), sum(i.price) FROM items i JOIN owners o ON o.id = i.buyer_id WHERE i.price < ?{%d} GROUP BY o.zone ORDER BY o.zone",
		"SELECT buyer_id, count(*), max(price) FROM items WHERE price < ?{%d} GROUP BY buyer_id ORDER BY 2 DESC, 1 LIMIT 10",
		"SELECT id, rank() OVER (ORDER BY price) FROM items WHERE price < ?{%d} ORDER BY id LIMIT 10",
	), pick(c, 10, 50, 600)+c.random.IntN(50))
}

func (c *client) export() error {
	return c.same("SELECT id, owner_id, price, label FROM items ORDER BY %s", c.order())
}

// exportSlowly asks for more than the sockets hold, and reads it in fits and starts.
func (c *client) exportSlowly() error {
	const sql = "SELECT id, repeat(label, 600) FROM items WHERE price < 250 ORDER BY price, id"
	if c.relay == nil {
		c.relay = testbed.StartRelay(c.t, c.proxy.Address)
	}
	conn, err := testbed.Dial(c.t, c.urlOf(c.relay))
	if err != nil {
		return c.judge("connecting", testbed.Result{Err: err, State: testbed.SQLState(err)}).Err
	}
	defer conn.Close()
	defer stutter(c.relay)()
	if c.random.IntN(3) == 0 {
		defer time.AfterFunc(upTo(c.random, time.Second), func() {
			c.vanished.Store(true)
			c.relay.Cut()
		}).Stop()
	}
	return c.compare(c.runOn(conn, sql), sql)
}

// cancelSleep cancels a merge that would take half a minute, which outlasts any fault.
// A cancel that comes early is lost, so it insists.
func (c *client) cancelSleep() error {
	sql := "SELECT id FROM owners WHERE " + c.engine.Pick("pg_sleep(0.3 + 0 * zone) IS NULL", "sleep(0.3 + 0 * zone) = 2") + " ORDER BY zone, id"
	done := make(chan testbed.Result)
	go func() { done <- c.run(sql) }()
	for pause := upTo(c.random, 100*time.Millisecond); ; pause = 200 * time.Millisecond {
		select {
		case <-time.After(pause):
			sendCancel(c.cancel)
		case r := <-done:
			if r.Err == nil {
				return c.fail("a cancelled query succeeded, with %d rows", len(r.Rows))
			} else if !slices.Contains([]string{"57014", "70100"}, r.State) {
				return r.Err
			}
			return c.lookUp()
		}
	}
}
