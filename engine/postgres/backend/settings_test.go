package backend

import (
	"slices"
	"testing"

	"riffle/engine/postgres/grammar"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

const stateSQL = `SELECT concat_ws('|', current_setting('TimeZone'), current_setting('search_path'), current_user, session_user,
	nullif(current_setting('app.tenant', true), ''), current_setting('work_mem'), current_setting('client_encoding'))`

func logIn(t *testing.T, c *Conn, startup ...db.Setting) *db.Settings {
	t.Helper()
	asked := StartupSettings(startup)
	c.Adopt(asked)
	settings, err := c.Capture(asked, nil)
	check(t, err)
	return settings
}

func set(t *testing.T, c *Conn, before *db.Settings, sql string, names ...string) *db.Settings {
	t.Helper()
	c.Adopt(before)
	exec(t, c, sql)
	after, err := c.Capture(before, names)
	check(t, err)
	return after
}

func TestSettingsFollowTheirClientOnly(t *testing.T) {
	a, b := connect(t), connect(t)
	exec(t, a, "DROP ROLE IF EXISTS clerk, boss; CREATE ROLE clerk; CREATE ROLE boss IN ROLE clerk")
	clean := value(t, a, stateSQL)
	settings := logIn(t, a)
	for _, step := range []struct{ sql, name string }{
		{"SET TIME ZONE INTERVAL '+05:30' HOUR TO MINUTE", "timezone"},
		{`SET search_path = "$user", "Odd, ""one""", public`, "search_path"},
		{`SELECT set_config('app.tenant', $$it's \ $v$ é $v$$, false)`, "app.tenant"},
		{"SET work_mem = '9MB'", "work_mem"},
		{"SET client_encoding = 'LATIN1'", "client_encoding"},
		{"SET SESSION AUTHORIZATION boss", "session_authorization"},
		{"SET ROLE clerk", "role"},
		{"RESET work_mem", grammar.AnySetting},
		{"SELECT set_config('search_path', '', false)", "search_path"},
	} {
		settings = set(t, a, settings, step.sql, step.name)
		want := value(t, a, stateSQL)
		b.Adopt(settings)
		same(t, value(t, b, stateSQL), want)
		b.Adopt(nil)
		same(t, value(t, b, stateSQL), clean)
		a, b = b, a
	}
}

func TestSettingsAreRead(t *testing.T) {
	c := connect(t)
	s := logIn(t, c, db.Setting{Name: "search_path", Value: `"$user", "A,b", Other`}, db.Setting{Name: "standard_conforming_strings", Value: "off"},
		db.Setting{Name: "default_transaction_isolation", Value: "repeatable read"}, db.Setting{Name: "client_encoding", Value: "sjis"},
		db.Setting{Name: "default_transaction_read_only", Value: "on"}, db.Setting{Name: "DateStyle", Value: "German"})
	same(t, s.SearchPath, []string{"app", "A,b", "other"})
	same(t, s.Mode, sqltext.Mode{BackslashEscapes: true, Encoding: sqltext.ShiftJIS})
	same(t, s.Isolation, db.RepeatableRead)
	same(t, s.ReadOnly, true)
	same(t, slices.Contains(s.Reported, db.Setting{Name: "DateStyle", Value: "German, DMY"}), true)
	same(t, set(t, c, s, "SET application_name = 'x'", "application_name").PlanKey, s.PlanKey)
	same(t, set(t, c, s, "SET timezone = 'Asia/Tokyo'", "timezone").PlanKey == s.PlanKey, false)
}

func TestResetReturnsToStartup(t *testing.T) {
	c := connect(t)
	login := logIn(t, c, db.Setting{Name: "TimeZone", Value: "asia/tokyo"}, db.Setting{Name: "app.tenant", Value: "7"})
	want := value(t, c, stateSQL)
	changed := set(t, c, login, "SET timezone = 'UTC'; SET app.tenant = 8", "timezone", "app.tenant")
	reset := set(t, c, changed, "RESET ALL", grammar.AnySetting)
	same(t, reset, login)
	same(t, value(t, c, stateSQL), want)
}

func TestTransactionsUndoSettings(t *testing.T) {
	c := connect(t)
	login := logIn(t, c)
	clean := value(t, c, stateSQL)
	exec(t, c, "BEGIN")
	local := set(t, c, login, "SET LOCAL app.tenant = 7", "app.tenant")
	same(t, local.Changed, []db.Setting{{Name: "app.tenant", Value: "7"}})
	exec(t, c, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ") // Capture took no snapshot
	exec(t, c, "SAVEPOINT a")
	inner := set(t, c, local, "SET work_mem = '9MB'", "work_mem")
	same(t, set(t, c, inner, "ROLLBACK TO a").Key, local.Key)
	exec(t, c, "COMMIT")
	c.Adopt(local)
	same(t, value(t, c, "SHOW app.tenant"), "7")

	// A rollback brings back what the connection had before it adopted other settings.
	exec(t, c, "BEGIN")
	c.Adopt(login)
	same(t, value(t, c, stateSQL), clean)
	c.Queue("ROLLBACK")
	c.Adopt(login)
	same(t, value(t, c, stateSQL), clean)
}

func TestFailedAdoptionStopsTheRequests(t *testing.T) {
	c := connect(t)
	exec(t, c, "CREATE SEQUENCE IF NOT EXISTS untouched")
	c.Adopt(StartupSettings([]db.Setting{{Name: "role", Value: "nobody"}}))
	first, second := c.Start(&db.Query{SQL: "SELECT nextval('untouched')"}), c.Start(&db.Query{SQL: "SELECT nextval('untouched')", Keep: true})
	for _, reply := range []db.Rows{first, second} {
		_, err := db.Each(reply, nil)
		failsWith(t, err, "22023")
	}
	c.Adopt(nil)
	same(t, value(t, c, "SELECT is_called FROM untouched"), "f")
	c.Adopt(StartupSettings([]db.Setting{{Name: "work_mem", Value: "9MB"}}))
	exec(t, c, "VACUUM pg_am")
}

func TestHiddenStateIsWiped(t *testing.T) {
	c := connect(t)
	login := logIn(t, c)
	clean := value(t, c, stateSQL)
	same(t, set(t, c, login, "SELECT set_config('app.' || 'tenant', '7', false)").Key, login.Key)
	c.Adopt(login)
	same(t, value(t, c, stateSQL), clean)

	kept := &db.Query{SQL: "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()", Keep: true}
	exec(t, c, "SELECT pg_advisory_lock(1)")
	same(t, string(readRows(t, c.Start(kept))[0][0]), "1")
	c.Taint()
	c.Adopt(login)
	same(t, string(readRows(t, c.Start(kept))[0][0]), "0")
}

func TestSequenceValuesAreNotInherited(t *testing.T) {
	c := connect(t)
	exec(t, c, "CREATE SEQUENCE IF NOT EXISTS counter")
	for _, begins := range []bool{false, true} {
		same(t, value(t, c, "SELECT nextval('counter') = lastval()"), "t")
		if c.Attach(nil, nil); begins {
			c.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ")
		}
		_, err := db.Exec(c, "SELECT lastval()")
		failsWith(t, err, "55000")
	}
}
