package integration

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/integration/testbed"
)

// Clients of two time zones look rows up all at once, and now and then with a value that fails or warns.
func TestSharedLookupsAnswerEachClient(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		const clients, rows, enough = 12, 40, 500
		riffle := bed.StartRiffle(t, "pool: {size: 2}")
		zones := []string{bed.Engine.Pick("SET TIME ZONE 'Asia/Tokyo'", "SET time_zone = '+09:00'"), bed.Engine.Pick("SET TIME ZONE 'UTC'", "SET time_zone = '+00:00'")}
		moment := bed.Engine.Pick("CAST(CAST(sent_at AS timestamptz) AS text)", "sent_at")
		for _, mode := range bed.Engine.Modes() {
			var lookups []string
			for n := range rows {
				lookups = append(lookups, fmt.Sprintf("SELECT p.*, %s, c.plan FROM parcels p JOIN customers c ON c.id = p.customer_id WHERE p.id = ?{parcel %d}", moment, n),
					fmt.Sprintf("SELECT * FROM customers WHERE id = ?{customer %d} AND credit > ?{%d}", n, 10*n),
					fmt.Sprintf("SELECT name, 1 / (credit - credit + ?{%d}) FROM customers WHERE id = ?{customer %d}", n, n))
			}
			conns, answers := make([]*testbed.Conn, clients), make([][]testbed.Result, len(zones))
			for i := range conns {
				conns[i] = riffle.Connect(t)
				conns[i].Exec(zones[i%len(zones)])
			}
			for i, zone := range zones {
				oracle := testbed.Connect(t, bed.OracleURL)
				oracle.Exec(zone)
				for _, sql := range lookups {
					answers[i] = append(answers[i], oracle.Run(sql, mode))
				}
			}
			before := riffle.Metric(t, "riffle_shared_lookups_total")
			testbed.Eventually(t, "lookups share connections", func() bool {
				var group errgroup.Group
				for i, conn := range conns {
					group.Go(func() error { return askInTurn(conn, mode, lookups, answers[i%len(zones)], 3*i) })
				}
				check(t, group.Wait())
				return riffle.Metric(t, "riffle_shared_lookups_total") >= before+enough
			})
		}
		riffle.Connect(t).WantValue("SELECT count(*) FROM riffle.statements WHERE plan = 'route' AND statement LIKE '%JOIN%' AND rows_read <> rows_returned", "0")
	})
}

// askInTurn runs every third statement at a time, so that the clients are at the same one with different values.
func askInTurn(conn *testbed.Conn, mode testbed.Mode, lookups []string, answers []testbed.Result, start int) error {
	for kind := range 3 {
		for n := kind; n < len(lookups); n += 3 {
			at := (start + n) % len(lookups)
			if err := testbed.Diff(conn.Run(lookups[at], mode), answers[at], testbed.Expectation{Fails: answers[at].Err != nil}); err != nil {
				return fmt.Errorf("%s: %s: %w", mode, testbed.Inline(lookups[at]), err)
			}
		}
	}
	return nil
}
