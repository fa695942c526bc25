package integration

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// connectSQL opens one go-sql-driver connection.
func connectSQL(t *testing.T, url string) *sql.Conn {
	t.Helper()
	pool := must(localdb.Open(url))(t)
	conn := must(pool.Conn(patient(t)))(t)
	t.Cleanup(func() { _, _ = conn.Close(), pool.Close() })
	return conn
}

func TestKill(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		victim, killer := bed.Connect(t), bed.Connect(t)
		id := victim.Value("SELECT connection_id()")
		victim.WantValue("SELECT connection_id() FROM customers WHERE id = #{customer 3}", id)
		run := func(sql string) error { return victim.Run(sql, testbed.Prepared).Err }
		wantCancelled(t, bed, run, func() { killer.Exec("KILL QUERY " + id) })
		victim.WantValue("SELECT count(*) FROM regions", "6")
		killer.Exec("KILL " + id)
		testbed.Eventually(t, "the connection is gone", func() bool { return run("SELECT 1") != nil })
		killer.WantState("KILL 987654321", "HY000")
	})
}

func TestWarnings(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, poolOfOne)
		pair, other := testbed.Pair{Oracle: testbed.Connect(t, bed.OracleURL), Riffle: r.Connect(t)}, r.Connect(t)
		bed.Reset(t)
		for _, sql := range []string{
			"SELECT CAST(name AS SIGNED) FROM customers WHERE id = #{customer 2}",
			"SELECT CAST(concat(credit, 'x') AS SIGNED) FROM customers WHERE credit > 45",
			"SELECT 1 / (id - #{customer 1}) FROM customers WHERE id >= #{customer 1} ORDER BY id LIMIT 2",
			"SELECT 1 / (id - #{customer 1}) FROM customers ORDER BY id <> #{customer 1}, id LIMIT 2",
			"INSERT IGNORE INTO wallets (id, coins) VALUES (#{customer 1}, 1), (#{customer 2}, 1)",
			"SELECT id FROM customers ORDER BY credit, id",
		} {
			pair.Exec(sql)
			if rows := other.Rows("SHOW WARNINGS"); len(rows) > 0 {
				t.Errorf("another client sees %q", rows)
			}
			other.Exec("SELECT id FROM customers")
			if err := pair.Compare("SHOW WARNINGS", testbed.Plain, testbed.Expectation{Unordered: true}); err != nil {
				t.Errorf("after %s\n%v", sql, err)
			}
		}
	})
}

func TestFoundRowsIsPerClient(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		r := bed.StartRiffle(t, poolOfOne)
		for _, parameters := range []string{"?clientFoundRows=true", "", "?clientFoundRows=true"} {
			pair := testbed.Pair{Oracle: testbed.Connect(t, bed.OracleURL+parameters), Riffle: testbed.Connect(t, r.URL+parameters)}
			pair.Same("UPDATE wallets SET coins = 100")
			pair.Same("UPDATE wallets SET coins = 100 WHERE id = ?{customer 2}")
		}
	})
}

func TestMultiStatements(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		script := testbed.Inline("SELECT id FROM parcels ORDER BY price, id LIMIT 2; " + addCoins(1, 1) +
			"; SELECT ';'; SELECT sum(coins) FROM wallets; " + addCoins(2, -500) + "; " + addCoins(3, 1))
		results := func(url string) (seen [][]string) {
			rows := must(connectSQL(t, url+"?multiStatements=true").QueryContext(patient(t), script))(t)
			defer func() { _ = rows.Close() }()
			for more := true; more; more = rows.NextResultSet() {
				for rows.Next() {
					var value string
					check(t, rows.Scan(&value))
					seen = append(seen, []string{value})
				}
			}
			return append(seen, []string{"error", testbed.SQLState(rows.Err())})
		}
		check(t, testbed.DiffRows(results(bed.Riffles[0].URL), results(bed.OracleURL)))
		pair := bed.Pair(t)
		check(t, pair.Compare(script, testbed.Plain, testbed.Expectation{Fails: true})) // this client did not ask for them
		pair.Same("SELECT id, coins FROM wallets ORDER BY id")
	})
}

func TestInsertIDInTheReply(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		conn, reader := connectSQL(t, bed.Riffles[0].URL), bed.Riffles[1].Connect(t)
		for i, id := range []any{nil, 0} {
			nick := fmt.Sprint("member ", i)
			reply := must(conn.ExecContext(patient(t), "INSERT INTO members (id, nick) VALUES (?, ?), (NULL, 'second')", id, nick))(t)
			reader.WantValue(fmt.Sprint("SELECT nick FROM members WHERE id = ", must(reply.LastInsertId())(t)), nick)
		}
	})
}

// The driver sends a value as long data when it would not fit in a packet of the size it is given.
// Some drivers write a NUL into a string as it is.
func TestNULInACommand(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		for _, values := range []string{"@a = 'x\x00y', @b = 1", "@a = '\x00\x00', @b = 2", "@a = '\x00', @b = 'x\x00'"} {
			pair.Exec("SET " + values)
			pair.Same("SELECT hex(@a), hex(@b) FROM customers ORDER BY credit, id LIMIT 3")
		}
		if !testbed.Control() {
			bed.Connect(t).WantState("SELECT `a\x00\x00b` FROM customers ORDER BY credit", "42000")
		}
	})
}

func TestLongData(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c := testbed.Connect(t, bed.Riffles[0].URL+"?maxAllowedPacket=4096")
		long := strings.Repeat("it's long ", 5000)
		c.Must(fmt.Sprintf("INSERT INTO wallets VALUES (?{customer 21}, 1, ?{%s}), (?{customer 22}, 1, ?{%s})", testbed.Quote(long), testbed.Quote(long+"er")), testbed.Prepared)
		c.WantValue("SELECT memo FROM wallets WHERE id = #{customer 21}", long)
		if rows := c.Must(fmt.Sprintf("SELECT id FROM wallets WHERE memo = ?{%s} ORDER BY coins", testbed.Quote(long+"er")), testbed.Prepared).Rows; len(rows) != 1 {
			t.Errorf("got %d rows, want 1", len(rows))
		}
	})
}
