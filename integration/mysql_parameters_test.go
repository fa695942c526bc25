package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// typedClient sends the binary times and decimals that database/sql cannot.
type typedClient struct {
	t    *testing.T
	conn *client.Conn
}

func dialTyped(t *testing.T, address string) typedClient {
	conn := must(client.Connect(address, localdb.User, localdb.Password, localdb.Database))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return typedClient{t, conn}
}

func (c typedClient) sortedRows(sql string, args []any) (rows [][]string) {
	c.t.Helper()
	result, err := c.conn.Execute(sql, args...)
	if err != nil {
		c.t.Fatalf("%s\n  %v", sql, err)
	}
	for i := 0; result.Resultset != nil && i < len(result.Values); i++ {
		var row []string
		for _, cell := range result.Values[i] {
			row = append(row, cell.String())
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func TestParametersKeepTheirTypesAcrossShards(t *testing.T) {
	moment := mysql.TypedBytes{Type: mysql.MYSQL_TYPE_DATETIME, Bytes: []byte{0xE4, 7, 1, 2, 3, 4, 5}}
	clock := mysql.TypedBytes{Type: mysql.MYSQL_TYPE_TIME, Bytes: []byte{0, 0, 0, 0, 0, 3, 4, 5}}
	fraction := mysql.TypedBytes{Type: mysql.MYSQL_TYPE_NEWDECIMAL, Bytes: []byte("1.5")}
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		pair.Exec("CREATE TABLE tokens (id varchar(60) COLLATE utf8mb4_bin PRIMARY KEY, twin varchar(60))")
		defer pair.Exec("DROP TABLE tokens")
		oracle, riffle := dialTyped(t, bed.OracleAddress()), dialTyped(t, bed.Riffles[0].Address)
		same := func(sql string, args ...any) {
			t.Helper()
			if err := testbed.DiffRows(riffle.sortedRows(sql, args), oracle.sortedRows(sql, args)); err != nil {
				t.Errorf("%s\n  %v", sql, err)
			}
		}
		same("SELECT max(concat(?, state)), min(concat(?, weight)) FROM parcels", moment, clock)
		same("SELECT coalesce(delivered_at, ?) AS at, count(*) FROM parcels GROUP BY at", moment)
		same("SELECT count(*) FROM parcels WHERE length(?) > 20 + weight", moment)
		same("SELECT date_format(sent_at, ?) AS month, sum(price * ?) FROM parcels GROUP BY month", "%Y-%m", fraction)
		same("SELECT concat(?, id) AS e, count(*) FROM ledger WHERE score < 30 GROUP BY e, zone UNION SELECT 'a', 0", clock) // which is staged
		same("SELECT repeat(state, ?) AS e, count(*) FROM parcels WHERE weight = 7 GROUP BY e", 9000)
		// The fraction makes MySQL type the other parameter anew.
		same("SELECT e FROM (SELECT price + ? AS e FROM parcels WHERE weight > ? ORDER BY id LIMIT 3) d, regions", 1, fraction)
		// MySQL reads these strings as numbers, and the extreme as a string.
		same("SELECT count(*) FROM parcels WHERE 'b' = (SELECT max(if(weight > 5, ?, ?)) FROM parcels)", "a", "b")
		same("SELECT max(if(weight > 5, ?, ?)) FROM parcels", "10", "9")
		// This client sends no types with these.
		same("SELECT max(concat(?, state)), count(?) FROM parcels", nil, nil)

		same("INSERT INTO tokens SELECT concat(?, id), concat(?, state) FROM parcels WHERE weight = 7", moment, clock)
		same("INSERT INTO tokens SELECT id, ? FROM parcels WHERE weight = 8", moment)
		same("INSERT INTO tokens SELECT id, price + ? FROM parcels WHERE weight = 9", 1)
		same("INSERT INTO tokens SELECT ?, concat(?, max(state)) FROM parcels", moment, moment)
		same("SELECT * FROM tokens")

		same("SET @one = 1")
		for _, where := range []string{"weight = 7", "id = #{parcel 1}"} {
			same(fmt.Sprintf("PREPARE named FROM 'SELECT max(price + ?), max(sqrt(weight)) FROM parcels WHERE %s'", testbed.Inline(where)))
			same("EXECUTE named USING @one")
		}
	})
}

func TestPreparedTextKeepsItsMeaning(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		conn := dialTyped(t, bed.Riffles[0].Address).conn
		either, plain := must(conn.Prepare("SELECT 1 || 0 FROM customers"))(t), must(conn.Prepare("SELECT 1 FROM customers"))(t)
		must(conn.Execute("SET sql_mode = 'PIPES_AS_CONCAT'"))(t)
		must(plain.Execute())(t)
		if _, err := either.Execute(); err == nil || !strings.Contains(err.Error(), "prepare it again") {
			t.Errorf("under another sql_mode it gave %v", err)
		}
		must(conn.Execute("SET sql_mode = DEFAULT"))(t)
		must(either.Execute())(t)
	})
}
