package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/sqltext"
)

func TestLongLists(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		marks := func(n int, format string) (items []string) {
			for i := range n {
				items = append(items, fmt.Sprintf(format, testbed.ParcelID(3*i)))
			}
			return items
		}
		for _, sql := range []string{
			"SELECT id FROM parcels WHERE id IN (" + strings.Join(marks(30_000, "?{%d}"), ", ") + ") ORDER BY price, id",
			"SELECT id FROM parcels WHERE " + strings.Join(marks(1000, "id = ?{%d}"), " OR ") + " ORDER BY price, id",
			"SELECT " + strings.Repeat("(", 100) + "id" + strings.Repeat(")", 100) + " FROM customers ORDER BY credit, id",
		} {
			for _, mode := range plainAndPrepared {
				check(t, pair.Compare(sql, mode, testbed.Expectation{}))
			}
		}
		bed.Reset(t)
		pair.Exec("INSERT INTO stock (sku) VALUES " + strings.Join(marks(5000, "('%d')"), ", "))
		pair.Same("SELECT sku FROM stock ORDER BY sku")
	})
}

func TestStatementsPastTheLimits(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bystander := bed.Connect(t)
		const n = 100_000
		for name, sql := range map[string]string{
			"brackets":   "SELECT " + strings.Repeat("(", n) + "1" + strings.Repeat(")", n),
			"subqueries": "SELECT " + strings.Repeat("(SELECT ", n) + "id FROM customers" + strings.Repeat(")", n),
			"CASE":       "SELECT " + strings.Repeat("CASE WHEN true THEN ", n) + "1" + strings.Repeat(" END", n),
			"sums":       "SELECT id" + strings.Repeat("+1", n) + " FROM customers",
			"NOT":        "SELECT id FROM customers WHERE " + strings.Repeat("NOT ", n) + "true",
			"unions":     "SELECT id FROM customers" + strings.Repeat(" UNION SELECT 1", n),
			"DDL":        "CREATE TABLE drafts (id bigint CHECK (id" + strings.Repeat("+1", n) + " > 0))",
		} {
			t.Run(name, func(t *testing.T) {
				c := bed.Connect(t)
				c.WantState(sql, "54000")
				c.WantValue("SELECT 1", "1")
			})
		}
		bystander.WantValue("SELECT count(*) FROM regions", "6")
	})
}

func TestOversizedStatement(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := testbed.Connect(t, bed.Riffles[0].URL+bed.Engine.Pick("", "?maxAllowedPacket=1000000000"))
		// The server may close the connection before the client has sent it all, so the SQLSTATE may be lost.
		r := c.Run("SHOW "+strings.Repeat("x", sqltext.MaxBytes), testbed.Plain)
		if r.Err == nil || (r.State != "" && r.State != "54000") {
			t.Errorf("got %v, want error 54000", r.Err)
		}
		bed.Connect(t).WantValue("SELECT count(*) FROM regions", "6")
	})
}

func TestBrokenSQL(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		for _, sql := range []string{
			"SELECT 'open", "SELECT id FROM parcels ORDER BY", "SELECT id FROM parcels WHERE id IN (", "SELECT id FROM parcels LIMIT",
			"SELECT id FROM parcels)", "SELECT id FROM parcels WHERE id = 1 1", "INSERT INTO wallets VALUES", "UPDATE wallets SET",
			"INSERT INTO wallets (id, coins) VALUES (#{customer 21}, 1), (#{customer 22})", "WITH", "(", "SELECT id FROM parcels ORDER BY 0",
		} {
			if err := pair.Compare(sql, testbed.Plain, testbed.Expectation{Fails: true}); err != nil {
				t.Error(err)
			}
		}
		pair.Same("SELECT id FROM parcels ORDER BY price, id LIMIT 1")
	})
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// wantClosed reads until the server hangs up.
func wantClosed(t *testing.T, socket net.Conn) {
	t.Helper()
	check(t, socket.SetDeadline(time.Now().Add(10*time.Second)))
	if _, err := io.Copy(io.Discard, socket); isTimeout(err) {
		t.Error("the connection stayed open")
	}
}

func TestGarbageInsteadOfALogin(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, "login_timeout: 1s")
		bystander := r.Connect(t)
		var sockets []net.Conn
		for _, garbage := range []string{
			"", "\x00", "GET / HTTP/1.1\r\n\r\n", "\x00\x00\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff",
			"\x00\x00\x00\x0c\x00\x03\x00\x00user", "\x04\x00\x00\x01\x00\x82\x08\x00",
		} {
			socket := must(net.Dial("tcp", r.Address))(t)
			_, _ = socket.Write([]byte(garbage))
			sockets = append(sockets, socket)
		}
		for _, socket := range sockets {
			wantClosed(t, socket)
			_ = socket.Close()
		}
		bystander.WantValue("SELECT count(*) FROM regions", "6")
	})
}

// MySQL splits a packet at 16 MB, and one of exactly that size is followed by an empty one.
func TestLargeValues(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		defer bed.Reset(t)
		c := bed.Connect(t)
		large := strings.Repeat("0123456789abcdef", 17<<20/16)
		for i, mode := range plainAndPrepared {
			c.Must(fmt.Sprintf("UPDATE wallets SET memo = ?{'%s'} WHERE id = ?{customer %d}", large, i), mode)
			rows := c.Must("SELECT memo FROM wallets ORDER BY coins, id LIMIT 12", mode).Rows
			if found := strings.Count(fmt.Sprint(rows), large); len(rows) != testbed.Wallets || found != i+1 {
				t.Errorf("%s: got %d rows with %d large values, want %d", mode, len(rows), found, i+1)
			}
		}
		for _, size := range []int{1<<24 - 6, 1<<24 - 5, 1<<24 - 4} {
			rows := c.Rows("SELECT repeat('x', " + strconv.Itoa(size) + ") FROM wallets WHERE memo IN ('w2', 'w3') ORDER BY id")
			if len(rows) != 2 || len(rows[0][0]) != size || len(rows[1][0]) != size {
				t.Errorf("got %d rows, want 2 of %d bytes", len(rows), size)
			}
		}
	})
}
