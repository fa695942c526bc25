package integration

import (
	"testing"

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
