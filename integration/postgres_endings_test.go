package integration

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"riffle/integration/testbed"
)

func wantFatal(t *testing.T, err error, state string) {
	t.Helper()
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Severity != "FATAL" || e.Code != state {
		t.Errorf("got %v, want FATAL %s", err, state)
	}
}

func TestTimeLimitsEndTheSession(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		r, other, shard := bed.StartRiffle(t), bed.Connect(t), bed.ConnectShards(t)[2]
		// On a slow machine the limit may strike before the last step.
		after := func(set string, last func() string) error {
			conn := connectPgx(t, r.URL).PgConn()
			if err := conn.Exec(patient(t), testbed.Inline(set)).Close(); err != nil {
				return err
			}
			return conn.Exec(patient(t), testbed.Inline(last())).Close()
		}
		wantFatal(t, after("BEGIN; "+addCoins(2, 50)+"; SET application_name = idler; SET idle_in_transaction_session_timeout = 500", func() string {
			other.Exec(addCoins(2, 0)) // once the lock is gone
			testbed.Eventually(t, "its shard connection has ended", func() bool {
				return shard.Value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'idler'") == "0"
			})
			return "COMMIT"
		}), "25P03")

		if other.Value("SELECT count(*) FROM pg_settings WHERE name = 'transaction_timeout'") == "1" { // since Postgres 17
			for _, sql := range []string{
				"SELECT pg_sleep(600) FROM wallets",
				"UPDATE wallets SET coins = length(pg_sleep(600)::text) WHERE id = #{customer 2}",
				"BEGIN; UPDATE wallets SET coins = length(pg_sleep(600)::text)",
			} {
				wantFatal(t, after("SET transaction_timeout = '1s'", func() string { return sql }), "25P04")
			}
		}
		other.WantValue(coinsOf(2), bed.Pair(t).Oracle.Value(coinsOf(2)))
	})
}

func TestClientIsToldWhyItIsDisconnected(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, "idle_transaction_timeout: 100ms")
		lazy, ended, last := connectPgx(t, r.URL).PgConn(), connectPgx(t, r.URL).PgConn(), connectPgx(t, r.URL).PgConn()
		check(t, lazy.Exec(patient(t), "BEGIN").Close())
		wantFatal(t, lazy.WaitForNotification(patient(t)), "25P03")
		r.Connect(t).WantValue(fmt.Sprintf("SELECT riffle_end_session(%d)", ended.PID()), "t")
		wantFatal(t, ended.WaitForNotification(patient(t)), "57P01")
		r.Signal(t, syscall.SIGTERM)
		wantFatal(t, last.WaitForNotification(patient(t)), "57P01")
	})
}
