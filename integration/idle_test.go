package integration

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func TestIdleClientsAreCheap(t *testing.T) {
	const clients, most = 10_000, 40_000
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		r := testbed.Private(t, engine, localdb.Options{}).StartRiffle(t)
		openWallets(r.Connect(t))
		before := r.Resident(t)
		var group errgroup.Group
		group.SetLimit(8)
		for i := range clients {
			group.Go(func() error {
				c, err := testbed.Dial(t, r.URL+engine.Pick("?sslmode=disable", ""))
				if err != nil {
					return fmt.Errorf("client %d (is `ulimit -n` high enough?): %w", i, err)
				}
				return errors.Join(c.Run(coinsOf(i%4), testbed.Prepared).Err, c.Run("SELECT * FROM wallets ORDER BY coins LIMIT 3", testbed.Plain).Err)
			})
		}
		check(t, group.Wait())
		each := (r.Resident(t) - before) / clients
		if t.Logf("%d bytes each", each); each >= most {
			t.Errorf("want under %d", most)
		}
	})
}
