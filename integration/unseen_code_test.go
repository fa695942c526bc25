package integration

import (
	"testing"

	"riffle/integration/testbed"
)

func TestUnreadCodeLeavesNoSettingsBehind(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		c := riffle.Connect(t)
		c.Exec("CREATE SCHEMA unread", "CREATE TYPE unread.mood AS ENUM ('calm')",
			`CREATE FUNCTION unread.mark(anyelement) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN
				EXECUTE 'SELECT ' || lower('SET_') || 'config(''work_mem'', ''77kB'', false)'; EXECUTE 'SELECT set_' || lower('CON') || 'fig(''app.mark'', ''x'', false)'; RETURN 1; END$$`,
			"CREATE FUNCTION unread.rate(unread.mood) RETURNS int LANGUAGE sql AS $$SELECT unread.mark(1)$$",
			"CREATE CAST (unread.mood AS int) WITH FUNCTION unread.rate",
			"CREATE DOMAIN unread.marked AS int CHECK (unread.mark(VALUE) = 1)", "CREATE TYPE unread.pair AS (a unread.marked[], b int)",
			"CREATE TABLE drafts (id bigint PRIMARY KEY CHECK (unread.mark(id) = 1), mood unread.mood DEFAULT 'calm')",
			"CREATE TABLE unread.filled (n int DEFAULT unread.mark(1))", "CREATE TABLE unread.paired (p unread.pair)",
			"CREATE TABLE unread.indexed (n int)", "CREATE INDEX ON unread.indexed (unread.mark(n))",
			"CREATE FUNCTION unread.fill() RETURNS void LANGUAGE sql AS $$INSERT INTO unread.indexed VALUES (1)$$",
			"CREATE FUNCTION unread.react() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM unread.mark(1); RETURN NULL; END$$",
			"CREATE TABLE unread.emptied (n int)", "CREATE TRIGGER react AFTER TRUNCATE ON unread.emptied EXECUTE FUNCTION unread.react()")
		defer c.Exec("DROP TABLE drafts", "DROP SCHEMA unread CASCADE")
		const read = "SELECT count(*) FROM customers WHERE current_setting('work_mem') = '77kB' OR current_setting('app.mark', true) = 'x'"
		for _, sql := range []string{
			"INSERT INTO drafts VALUES (#{customer 1})",
			"INSERT INTO drafts VALUES (#{customer 2}), (#{customer 3})",
			"SELECT mood::int FROM drafts ORDER BY id",
			"SELECT 1::unread.marked",
			"INSERT INTO unread.filled DEFAULT VALUES",
			"INSERT INTO unread.paired VALUES ('({1},2)')",
			"SELECT unread.fill()",
			"DO $$BEGIN INSERT INTO unread.indexed VALUES (1); END$$",
			"TRUNCATE unread.emptied",
			"UPDATE pg_settings SET setting = '77' WHERE name = 'work_mem'",
		} {
			own := riffle.Connect(t)
			own.Exec(sql)
			if others, mine := c.Value(read), own.Value("SHOW work_mem"); others != "0" || mine != "77kB" {
				t.Errorf("%s: another client meets its settings in %s rows, and its own work_mem is %s", sql, others, mine)
			}
		}
	})
}

func TestSettingsNamedInBuiltSQLFollowTheClient(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE FUNCTION mark(n bigint) RETURNS bool LANGUAGE plpgsql AS $$BEGIN EXECUTE format('SET app.mark = %s', n); RETURN true; END$$")
		defer c.Exec("DROP FUNCTION mark")
		c.Exec("SELECT mark(7) FROM customers WHERE id = #{customer 1}")
		c.WantValue("SELECT count(*) FROM customers WHERE current_setting('app.mark', true) IS DISTINCT FROM '7'", "0")
	})
}

func TestTriggersBehindFunctionsLeaveNoVariablesBehind(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		c, other := riffle.Connect(t), riffle.Connect(t)
		c.Exec("CREATE TABLE jottings (n int)", "CREATE TRIGGER mark AFTER INSERT ON jottings FOR EACH ROW SET @mark = NEW.n",
			"CREATE FUNCTION jot() RETURNS int DETERMINISTIC BEGIN INSERT INTO jottings VALUES (7); RETURN 1; END")
		defer c.Exec("DROP TABLE jottings", "DROP FUNCTION jot")
		c.Exec("SELECT jot()")
		other.WantValue("SELECT count(*) FROM jottings WHERE n = @mark", "0")
		c.WantValue("SELECT @mark", "7")
	})
}

func TestCopiesGetOneValueOfASetting(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, shards := bed.Connect(t), bed.ConnectShards(t)
		c.Exec("CREATE TABLE rates (note text)")
		defer c.Exec("DROP TABLE rates")
		if bed.Engine == testbed.MySQL {
			for fact, state := range map[string]string{"@@port": "0A000", "connection_id()": "0A000", "@@session.time_zone": ""} {
				c.Exec("CREATE TRIGGER stamp BEFORE INSERT ON rates FOR EACH ROW SET NEW.note = " + fact)
				if r := c.Run("INSERT INTO rates VALUES ('')", testbed.Plain); r.State != state {
					t.Errorf("a trigger that reads %s: %v, want the state %q", fact, r.Err, state)
				}
				c.Exec("DROP TRIGGER stamp")
			}
			return
		}
		c.Exec("CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.note := current_setting('app.site', true); RETURN NEW; END$$",
			"CREATE TRIGGER stamp BEFORE INSERT ON rates FOR EACH ROW EXECUTE FUNCTION stamp()")
		defer c.Exec("DROP FUNCTION stamp CASCADE")
		c.Exec("BEGIN", "SET LOCAL app.site = 'gone'", "COMMIT", "INSERT INTO rates VALUES ('')")

		database := shards[2].Value("SELECT current_database()")
		shards[2].Exec("ALTER DATABASE " + database + " SET app.site = 'third'")
		defer shards[2].Exec("ALTER DATABASE " + database + " RESET app.site")
		late := bed.StartRiffle(t).Connect(t)
		late.WantState("INSERT INTO rates VALUES ('')", "0A000")
		late.Exec("SET app.site = 'mine'", "INSERT INTO rates VALUES ('')")
		check(t, compareCopies(shards, "SELECT quote_nullable(note) FROM rates ORDER BY note"))
	})
}
