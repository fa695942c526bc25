package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"riffle/integration/testbed"
	"riffle/internal/sqltext"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	return ctx
}

func connectPgx(t *testing.T, url string, configure ...func(*pgx.ConnConfig)) *pgx.Conn {
	t.Helper()
	config := must(pgx.ParseConfig(url))(t)
	for _, change := range configure {
		change(config)
	}
	conn := must(pgx.ConnectConfig(patient(t), config))(t)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func TestPgxModes(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		const sql = `SELECT id, price, label, sent_at FROM parcels WHERE customer_id = ANY ($1) AND sent_at > $2 AND price < $3 ORDER BY label, id LIMIT $4`
		read := func(conn *pgx.Conn, mode pgx.QueryExecMode, first int) string {
			senders := []int64{testbed.CustomerID(first), testbed.CustomerID(2 * first)}
			rows, _ := conn.Query(patient(t), sql, mode, senders, time.Date(2025, 1, 9, 0, 0, 0, 0, time.UTC), 99.5, 20)
			return fmt.Sprint(must(pgx.CollectRows(rows, pgx.RowToMap))(t))
		}
		oracle, riffle := connectPgx(t, bed.OracleURL), connectPgx(t, bed.Riffles[0].URL)
		for _, mode := range []pgx.QueryExecMode{
			pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
		} {
			for first := range 8 { // one statement goes to one shard or to two, and Postgres changes its plan after five runs
				if got, want := read(riffle, mode, first), read(oracle, mode, first); got != want {
					t.Errorf("%s, customer %d:\n  got  %s\n  want %s", mode, first, testbed.Shorten(got), testbed.Shorten(want))
				}
			}
		}
	})
}

func TestPostgresCancel(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		conn := connectPgx(t, bed.Riffles[0].URL)
		run := func(sql string) error {
			_, err := conn.Exec(patient(t), sql)
			return err
		}
		wantCancelled(t, bed, run, func() { check(t, conn.PgConn().CancelRequest(patient(t))) })
		check(t, conn.PgConn().CancelRequest(patient(t))) // with nothing running it must not hit the next statement
		check(t, run("SELECT id FROM customers ORDER BY credit"))
		check(t, run("SET statement_timeout = '100ms'"))
		if err := run(slowQuery(bed.Engine)); testbed.SQLState(err) != "57014" {
			t.Errorf("past statement_timeout: got %v, want 57014", err)
		}
	})
}

func TestNotices(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		notices := func(url string) (seen [][]string) {
			conn := connectPgx(t, url, func(c *pgx.ConnConfig) {
				c.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { seen = append(seen, []string{n.Severity, n.Code, n.Message}) }
			})
			for _, sql := range []string{
				"SELECT announce(id) FROM customers WHERE id = #{customer 50}",
				"SELECT announce(id) FROM customers WHERE credit > 45 ORDER BY id",
				"DROP TABLE IF EXISTS never_made", // once, not once a shard
				"COMMIT",
			} {
				must(conn.Exec(patient(t), testbed.Inline(sql)))(t)
			}
			slices.SortFunc(seen, slices.Compare)
			return seen
		}
		check(t, testbed.DiffRows(notices(bed.Riffles[0].URL), notices(bed.OracleURL)))
	})
}

func TestListen(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		listener := connectPgx(t, bed.Riffles[0].URL)
		must(listener.Exec(patient(t), "LISTEN arrivals"))(t)
		bed.Riffles[1].Connect(t).Exec("NOTIFY arrivals, 'gate 4'")
		if got := must(listener.WaitForNotification(patient(t)))(t); got.Payload != "gate 4" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestListenerThatOnlyWaits(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		listener, other := connectPgx(t, bed.Riffles[0].URL), bed.Connect(t)
		must(listener.Exec(patient(t), "LISTEN departures"))(t)
		// A client that streams a file sends these after its COPY has failed. None has a reply.
		for _, message := range (messages{&pgproto3.CopyData{Data: make([]byte, sqltext.MaxBytes)}, &pgproto3.CopyDone{}, &pgproto3.Flush{}}) {
			listener.PgConn().Frontend().Send(message)
		}
		check(t, listener.PgConn().Frontend().Flush())
		other.Exec("NOTIFY departures")
		must(listener.WaitForNotification(patient(t)))(t)

		must(listener.Exec(patient(t), "SELECT pg_advisory_lock(4711)"))(t) // by which its connection is found
		other.WantValue("SELECT count(pg_terminate_backend(pid)) FROM pg_locks WHERE locktype = 'advisory' AND objid = 4711", "1")
		if _, err := listener.WaitForNotification(patient(t)); err == nil || pgconn.Timeout(err) {
			t.Errorf("after its server has left: got %v, want a closed connection", err)
		}
	})
}

func TestStartupParameters(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, poolOfOne)
		const parameters = "?timezone=Asia/Tokyo&options=-c%20work_mem%3D5MB&replication=f"
		const read = "SELECT current_setting('timezone') || ' ' || current_setting('work_mem') FROM customers WHERE id = #{customer 3}"
		tokyo, other := testbed.Connect(t, r.URL+parameters), r.Connect(t)
		tokyo.WantValue(read, "Asia/Tokyo 5MB")
		other.WantValue(read, "UTC 4MB")
		tokyo.Exec("SET timezone = 'Europe/Oslo'", "RESET ALL")
		tokyo.WantValue(read, "Asia/Tokyo 5MB")

		if _, err := testbed.Dial(t, r.URL+"?replication=database"); !testbed.Control() && testbed.SQLState(err) != "0A000" {
			t.Errorf("a replication connection got %v, want a refusal", err)
		}

		oracle, riffle := connectPgx(t, bed.OracleURL+parameters), connectPgx(t, r.URL+parameters)
		for _, sql := range []string{"SELECT 1", "SET datestyle = 'German'", "BEGIN; SET timezone = 'UTC'", "ROLLBACK"} {
			must(oracle.Exec(patient(t), sql))(t)
			must(riffle.Exec(patient(t), sql))(t)
			for name := range strings.FieldsSeq("server_version client_encoding DateStyle TimeZone integer_datetimes standard_conforming_strings") {
				if got, want := riffle.PgConn().ParameterStatus(name), oracle.PgConn().ParameterStatus(name); got != want {
					t.Errorf("after %s, %s is reported as %q, want %q", sql, name, got, want)
				}
			}
		}
	})
}

func TestShardConnectionsStatementsAreNotShown(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.WantState("SELECT statement FROM pg_prepared_statements", "0A000")
		c.WantState("SELECT count(*) FROM (SELECT name FROM pg_catalog.pg_prepared_statements) p", "0A000")
		c.WantValue("WITH pg_prepared_statements AS (SELECT 7 AS n) SELECT n FROM pg_prepared_statements", "7")
		c.Exec("CREATE VIEW open_cursors AS SELECT name FROM pg_cursors")
		defer c.Exec("DROP VIEW open_cursors")
		c.WantState("SELECT * FROM open_cursors", "0A000")

		c.Exec("CREATE FUNCTION statements() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM pg_prepared_statements'",
			"CREATE FUNCTION cursors() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) FROM pg_cursors WHERE name = 'c'); END $$")
		defer c.Exec("DROP FUNCTION statements, cursors")
		for _, sql := range []string{
			"SELECT statements()", "SELECT name FROM pg_prepared_statement()", "DO $$ BEGIN PERFORM FROM pg_prepared_statements; END $$",
			"CREATE TABLE copied AS SELECT name FROM pg_prepared_statements", "UPDATE wallets SET coins = statements()",
		} {
			c.WantState(sql, "0A000")
		}
		c.WantValue("SELECT cursors()", "0")
		c.Exec("DECLARE c CURSOR WITH HOLD FOR SELECT 1")
		for _, sql := range []string{
			"SELECT cursors()", "SELECT name FROM pg_cursor()", "DO $$ BEGIN PERFORM cursors(); END $$",
			"CREATE TEMPORARY TABLE copied AS SELECT name FROM pg_cursors",
		} {
			c.WantState(sql, "0A000")
		}
		c.WantValue("SELECT count(*) FROM pg_cursors WHERE name = 'c'", "1")
	})
}

func TestStatementNamesBelongToTheirClient(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, poolOfOne)
		conns := []*pgx.Conn{connectPgx(t, r.URL), connectPgx(t, r.URL)}
		for i, conn := range conns {
			must(conn.Prepare(patient(t), "same_name", fmt.Sprintf("SELECT %d FROM customers WHERE id = $1", i)))(t)
		}
		for n := range 16 {
			var got int
			check(t, conns[n/4%2].QueryRow(patient(t), "same_name", testbed.CustomerID(n)).Scan(&got))
			if got != n/4%2 {
				t.Fatalf("client %d ran the statement of client %d", n/4%2, got)
			}
		}
	})
}
