package integration

import (
	"testing"

	"riffle/integration/testbed"
)

func TestWritesKeepTheHourThatRepeats(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		const first, second = "1603585800", "1603589400" // both are 02:30 in this zone
		for _, shard := range bed.ConnectShards(t) {
			shard.Exec("REPLACE INTO mysql.time_zone VALUES (9000, 'N')", "REPLACE INTO mysql.time_zone_name VALUES ('Test/Autumn', 9000)",
				"REPLACE INTO mysql.time_zone_transition_type VALUES (9000, 0, 3600, 0, 'CET'), (9000, 1, 7200, 1, 'CEST')",
				"REPLACE INTO mysql.time_zone_transition VALUES (9000, 1585443600, 1), (9000, 1603587600, 0)")
		}
		c := bed.Connect(t)
		c.Exec("CREATE TABLE tokens (id bigint PRIMARY KEY, at timestamp NULL, n bigint)",
			"CREATE TABLE rates (id bigint PRIMARY KEY, at timestamp NULL DEFAULT CURRENT_TIMESTAMP)")
		defer c.Exec("DROP TABLE tokens, rates")
		c.Exec("SET time_zone = '+00:00'", "INSERT INTO rates VALUES (1, NULL)",
			"INSERT INTO tokens (id, at) VALUES (1, from_unixtime("+first+")), (2, from_unixtime("+second+")), (11, NULL), (12, NULL)",
			"SET time_zone = 'Test/Autumn'")

		const update = "UPDATE tokens t JOIN tokens o ON o.id = t.id - 10 SET "
		c.Exec(update+"t.at = o.at WHERE o.id = 1", update+"t.n = unix_timestamp(o.at)")
		c.WantValue("SELECT unix_timestamp(at) FROM tokens WHERE id = 11", first)
		c.WantValue("SELECT n FROM tokens WHERE id = 12", second)
		c.WantState(update+"t.at = o.at", "0A000")
		c.WantState("UPDATE rates r JOIN tokens o ON o.id = r.id + 1 SET r.at = o.at", "0A000")

		c.Exec("SET timestamp = "+second, "INSERT INTO rates (id) VALUES (3)")
		c.WantValue("SELECT unix_timestamp(at) FROM rates WHERE id = 3", second)
	})
}
