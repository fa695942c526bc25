package integration

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"riffle/integration/testbed"
)

func TestCursorsBelongToTheirClient(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		const shown = "SELECT count(*) FROM pg_cursors WHERE statement ~ 'priv[a]te'"
		owner := bed.Connect(t)
		owner.Exec("CREATE FUNCTION hold() RETURNS void LANGUAGE sql AS $$ DECLARE kept CURSOR WITH HOLD FOR SELECT 'private' $$",
			"CREATE PROCEDURE hold_too() LANGUAGE sql AS $$ DECLARE kept CURSOR WITH HOLD FOR SELECT 'private' $$",
			"CREATE FUNCTION lend() RETURNS refcursor LANGUAGE plpgsql AS $$ DECLARE c refcursor; BEGIN OPEN c FOR SELECT 'private'; RETURN c; END $$")
		defer owner.Exec("DROP ROUTINE hold, hold_too, lend")
		r := bed.StartRiffle(t, "pool: {size: 2}")
		other := r.Connect(t)
		wantHidden := func(opens string) {
			other.Exec("BEGIN")
			defer other.Exec("ROLLBACK")
			for _, mode := range []testbed.Mode{testbed.Plain, testbed.Prepared} {
				if other.Must(shown, mode).Rows[0][0] != "0" {
					t.Errorf("another client sees the text of %s", opens)
				}
			}
			if fetched := other.Run("FETCH kept", testbed.Plain); fetched.State != "34000" {
				t.Errorf("after %s, another client fetches %v, %v", opens, fetched.Rows, fetched.Err)
			}
		}
		for _, opens := range []string{
			"DECLARE kept CURSOR WITH HOLD FOR SELECT 'private' FROM customers",
			"BEGIN; DECLARE brief CURSOR FOR SELECT 'private' FROM customers; FETCH 1 brief; COMMIT",
			"SELECT lend()",
			"SELECT hold()",
			"CALL hold_too()",
			shown + " /* private */",
		} {
			c := r.Connect(t)
			c.Exec(opens)
			wantHidden(opens)
			c.Close()
			wantHidden(opens)
		}
	})
}

func TestCursorsThatAFunctionOpens(t *testing.T) {
	const define = `CREATE FUNCTION lend(c refcursor) RETURNS refcursor LANGUAGE plpgsql AS
		$$ BEGIN OPEN c FOR SELECT n, 'x' AS t FROM generate_series(1, 5) n; RETURN c; END $$`
	lent := simple("BEGIN; SELECT lend('r')")
	scripts := map[string][]messages{
		"a FETCH is described": {lent, {parse("f", "FETCH 2 r"), describe('S', "f"), bindTo("", "f"), describe('P', ""), execute("", 0)}, synced},
		"a FETCH takes formats and a limit": {
			lent, {parse("", "FETCH ALL r"), &pgproto3.Bind{ResultFormatCodes: []int16{1, 0}}, execute("", 2), execute("", 9)}, synced,
		},
		"it is a portal":    {lent, {describe('P', "r"), execute("r", 2), execute("r", 3), execute("r", 0), describe('P', "other")}, synced},
		"in a pipeline":     {extended("SELECT lend('r')"), {parse("", "FETCH r"), bindTo("", ""), describe('P', ""), execute("", 0)}, synced},
		"CLOSE ALL":         {lent, simple("CLOSE ALL"), simple("SELECT lend('r')"), simple("FETCH r")},
		"beside a lookup":   {simple("BEGIN; SELECT lend('r') FROM customers WHERE id = #{customer 2}"), simple("FETCH 2 r")},
		"its name is taken": {lent, simple("DECLARE r CURSOR FOR SELECT 1"), simple("ROLLBACK")},
		"pg_cursors has all": {
			lent, simple("DECLARE c BINARY CURSOR WITH HOLD FOR SELECT id FROM parcels ORDER BY id; "),
			{parse("", "SELECT id FROM parcels ORDER BY id;"), bindTo("é", ""), execute("é", 1)}, synced,
			simple("SELECT name, statement, is_holdable, is_binary FROM pg_cursors ORDER BY 1"),
			extended("SELECT name FROM pg_cursors WHERE creation_time > now() - interval '1 hour' ORDER BY name"), synced,
			simple("SELECT count(*) FROM pg_cursors, customers"),
			simple("UPDATE wallets SET coins = (SELECT count(*) FROM pg_cursors)"), simple("SELECT sum(coins) FROM wallets"),
			simple("ROLLBACK"), simple("SELECT * FROM pg_cursors"),
		},
		"psycopg looks for one before it closes it": {
			simple("DECLARE c CURSOR WITH HOLD FOR SELECT id FROM parcels"),
			simple("SELECT 1 FROM pg_catalog.pg_cursors WHERE name = 'c'"), simple("CLOSE c"),
			simple("SELECT 1 FROM pg_catalog.pg_cursors WHERE name = 'c'"),
		},
	}
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		pair.Exec(define)
		defer pair.Exec("DROP FUNCTION lend")
		for name, script := range scripts {
			t.Run(name, func(t *testing.T) { sameTranscript(t, bed, slices.Concat(script...)) })
		}
		for _, c := range []*testbed.Conn{pair.Oracle, pair.Riffle} {
			if got := c.Run("BEGIN; DECLARE r CURSOR FOR SELECT 1; SELECT lend('r'); FETCH r", testbed.Plain); got.State != "42P03" {
				t.Errorf("two cursors of one name gave %v, %v", got.Rows, got.Err)
			}
			c.Exec("ROLLBACK")
		}
	})
}
