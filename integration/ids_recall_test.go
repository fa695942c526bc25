package integration

import (
	"strings"
	"testing"

	"riffle/integration/testbed"
)

func TestLastValuesRoundStoredCode(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		c, other := riffle.Connect(t), riffle.Connect(t)
		c.Exec("CREATE SEQUENCE tickets START 500", "CREATE TABLE drafts (id bigserial PRIMARY KEY, title text)",
			"CREATE TABLE jottings (draws bool, n bigint)", "CREATE TABLE margins (id serial, line text)", "CREATE TABLE stamps (n int)",
			"CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS "+
				"$$BEGIN IF NEW.draws THEN PERFORM nextval('tickets'); END IF; NEW.n := lastval(); RETURN NEW; END$$",
			"CREATE TRIGGER mark BEFORE INSERT ON jottings FOR EACH ROW EXECUTE FUNCTION mark()",
			"CREATE FUNCTION jot(draws bool) RETURNS bigint LANGUAGE sql AS $$INSERT INTO jottings VALUES (draws) RETURNING n$$",
			"CREATE FUNCTION ticket(draws bool) RETURNS bigint LANGUAGE sql AS $$SELECT CASE WHEN draws THEN nextval('tickets') END$$",
			"CREATE FUNCTION spare() RETURNS bigint LANGUAGE sql AS $$SELECT nextval('public.drafts_id_seq')$$",
			"CREATE FUNCTION tidy() RETURNS void LANGUAGE sql AS $$DELETE FROM margins$$")
		defer c.Exec("ROLLBACK", "DROP TABLE drafts, jottings, margins, stamps", "DROP FUNCTION mark, pass, jot, ticket, spare, tidy", "DROP SEQUENCE tickets")
		const generate, last = "INSERT INTO drafts DEFAULT VALUES RETURNING id", "SELECT lastval()"
		wantLast := func(want string) {
			t.Helper()
			c.WantValue(last, want)
		}

		c.Exec("CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO jottings VALUES (false); RETURN NEW; END$$",
			"CREATE TRIGGER pass BEFORE INSERT ON stamps FOR EACH ROW EXECUTE FUNCTION pass()")
		other.Exec("INSERT INTO jottings VALUES (true)")
		c.WantState("INSERT INTO stamps VALUES (1)", "55000")

		t.Log("code gets its own draw, and never an older one in place of Riffle's id")
		for _, stale := range []string{"INSERT INTO jottings VALUES (false)", "SELECT jot(false)", "DO $$BEGIN PERFORM jot(false); END$$"} {
			c.Exec("BEGIN", "SELECT jot(true)", generate)
			drawn := c.Value("INSERT INTO jottings VALUES (true) RETURNING n")
			c.WantValue("SELECT currval('tickets')", drawn)
			wantLast(drawn)
			c.Exec(generate)
			wantFailure(t, c, stale, "55000")
			c.Exec("ROLLBACK")
		}
		c.Exec("CREATE TEMPORARY TABLE pin (n int)", "SELECT jot(true)", generate)
		c.WantState("SELECT jot(false)", "55000")
		c.Exec("DROP TABLE pin")

		t.Log("the statement gets what code has drawn since Riffle's id")
		c.Exec("BEGIN")
		id := c.Value(generate)
		c.Exec("SELECT tidy()")
		wantLast(id)
		wantLast(c.Value("SELECT ticket(lastval() > 0)"))
		c.WantValue("SELECT currval('drafts_id_seq')", id)
		c.WantValue("SELECT currval('drafts_id_seq')", c.Value("SELECT spare()"))
		c.Exec(generate, "SELECT ticket(false)")
		wantFailure(t, c, last, "0A000")
		c.Exec("ROLLBACK", "BEGIN", generate, "DO $$BEGIN INSERT INTO margins (line) VALUES ('a'); END$$")
		wantLast("1")
		c.Exec("ROLLBACK", "BEGIN", "SELECT nextval('margins_id_seq')", generate, "SELECT setval('tickets', 900)")
		wantFailure(t, c, last, "0A000")
		c.Exec("ROLLBACK")

		c.Exec(generate)
		for _, late := range []string{"ticket(true), lastval()", "lastval(), ticket(true) FROM generate_series(1, 2)", "spare(), currval('drafts_id_seq')"} {
			c.WantState("SELECT "+late, "0A000")
		}

		t.Log("and what COPY has")
		c.Exec("BEGIN", generate)
		check(t, c.Load(testbed.Patience, "drafts", "title", strings.NewReader("copied\n")).Err)
		wantLast(c.Value("SELECT id FROM drafts WHERE title = 'copied'"))
		c.Exec("ROLLBACK", "BEGIN", generate)
		check(t, c.Load(testbed.Patience, "margins", "line", strings.NewReader("copied\n")).Err)
		wantLast(c.Value("SELECT id FROM margins"))
		c.Exec("ROLLBACK", generate, "DISCARD SEQUENCES")
		c.WantState(last, "55000")
	})
}

func TestLastValuesRoundDeferredTriggers(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE tokens (id serial PRIMARY KEY)", "CREATE TABLE jottings (id serial)", "CREATE TABLE stamps (n int)",
			"CREATE TABLE margins (id int GENERATED ALWAYS AS IDENTITY (START 700))",
			"CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE '%', lastval(); RETURN NULL; END$$",
			"CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO margins DEFAULT VALUES; RETURN NULL; END$$",
			"CREATE CONSTRAINT TRIGGER mark AFTER INSERT ON jottings INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION mark()",
			"CREATE CONSTRAINT TRIGGER pass AFTER INSERT ON stamps INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass()")
		defer c.Exec("ROLLBACK", "DROP TABLE tokens, jottings, stamps, margins", "DROP FUNCTION mark, pass")
		const jot, generate = "INSERT INTO jottings DEFAULT VALUES", "INSERT INTO tokens DEFAULT VALUES"
		for _, fire := range []string{"COMMIT", "SET CONSTRAINTS ALL IMMEDIATE"} {
			c.Exec("BEGIN", jot, generate)
			wantFailure(t, c, fire, "0A000")
			c.Exec("ROLLBACK")
		}
		wantFailure(t, c, jot+"; "+generate, "0A000")
		c.Exec("BEGIN", jot, "ROLLBACK", "BEGIN", generate, "COMMIT", "BEGIN", generate, jot, "COMMIT")
		c.WantValue("SELECT count(*) FROM jottings", "1")
		c.WantValue("SELECT count(*) FROM tokens", "2")

		c.Exec("BEGIN", "INSERT INTO stamps VALUES (1)", generate, "SET CONSTRAINTS ALL IMMEDIATE")
		c.WantValue("SELECT currval('margins_id_seq')", "700")
		wantFailure(t, c, "SELECT lastval()", "0A000")
	})
}

func TestInsertCannotRecallItsOwnID(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE tokens (before bigint, id serial PRIMARY KEY, after bigint)")
		defer c.Exec("DROP TABLE tokens")
		id := c.Value("INSERT INTO tokens DEFAULT VALUES RETURNING id")
		for _, values := range []string{"(after) VALUES (currval(?{'public.tokens_id_seq'}))", "(after) VALUES (lastval())",
			"(before) VALUES (0), (lastval())", "(after) SELECT currval(pg_get_serial_sequence('tokens', 'id'))"} {
			c.WantState("INSERT INTO tokens "+values, "0A000")
		}
		c.WantValue("INSERT INTO tokens (before) VALUES (lastval()) RETURNING before", id)
		c.WantState("INSERT INTO tokens (id, after) VALUES (nextval('tokens_id_seq'), currval('tokens_id_seq'))", "0A000")
		c.WantValue("INSERT INTO tokens (id, after) VALUES (nextval('tokens_id_seq'), 1) RETURNING after", "1")
		c.WantValue("INSERT INTO tokens (id, after) SELECT nextval('tokens_id_seq'), currval('tokens_id_seq') RETURNING after - id", "0")
	})
}

func TestInsertIDRoundStoredCode(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		c, other := riffle.Connect(t), riffle.Connect(t)
		c.Exec("CREATE TABLE tokens (id int AUTO_INCREMENT PRIMARY KEY, n bigint)", "CREATE TABLE jottings (id int AUTO_INCREMENT PRIMARY KEY, n bigint) AUTO_INCREMENT = 500",
			"CREATE FUNCTION latest() RETURNS bigint NO SQL RETURN LAST_INSERT_ID()", "CREATE PROCEDURE jot() INSERT INTO jottings (n) VALUES (0)",
			"CREATE TRIGGER mark BEFORE INSERT ON jottings FOR EACH ROW SET NEW.n = LAST_INSERT_ID()")
		defer c.Exec("DROP TABLE tokens, jottings", "DROP FUNCTION latest", "DROP PROCEDURE jot")
		const last = "SELECT LAST_INSERT_ID()"
		c.Exec("INSERT INTO tokens (n) VALUES (0), (0), (0), (0), (0), (0)")
		id := c.Value(last)
		other.Exec("CALL jot()")
		other.WantValue(last, "500")
		c.WantValue("SELECT latest()", id)
		c.WantValue("SELECT count(*) FROM tokens WHERE latest() = "+id, "6")
		other.Exec("INSERT INTO jottings VALUES (NULL, 0)")
		c.Exec("INSERT INTO jottings VALUES (7, 0)", "SET @seen = latest()")
		c.WantValue("SELECT concat_ws(' ', n, @seen, LAST_INSERT_ID()) FROM jottings WHERE id = 7", id+" "+id+" "+id)
		other.WantValue("SELECT n FROM jottings WHERE id = LAST_INSERT_ID()", "500")

		c.Exec("CREATE PROCEDURE stumble() BEGIN INSERT INTO jottings (n) VALUES (0); INSERT INTO jottings VALUES (7, 0); END")
		defer c.Exec("DROP PROCEDURE stumble")
		c.WantState("CALL stumble()", "23000")
		c.WantValue(last, c.Value("SELECT max(id) FROM jottings"))

		t.Log("clients work out an INSERT's ids from the first and the session's step")
		c.Exec("SET auto_increment_increment = 3", "INSERT INTO tokens (n) VALUES (1), (2), (3)")
		c.WantValue("SELECT count(*) FROM tokens WHERE n > 0 AND id = LAST_INSERT_ID() + 3 * (n - 1)", "3")
	})
}

func TestIDsFollowTheSessionsOffset(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		for _, shard := range bed.ConnectShards(t) {
			shard.Exec("SET GLOBAL local_infile = ON")
		}
		c := bed.Connect(t)
		for table, kind := range map[string]string{"tokens": "int", "drafts": "bigint"} { // dense ids, and ids with a slot
			c.Exec("CREATE TABLE " + table + " (id " + kind + " AUTO_INCREMENT PRIMARY KEY, n int)")
			defer c.Exec("DROP TABLE " + table)
			for _, offset := range []string{"1", "4", "7"} {
				c.Exec("SET auto_increment_increment = 7, auto_increment_offset = "+offset, "DELETE FROM "+table,
					"INSERT INTO "+table+" (n) VALUES (1)", "INSERT INTO "+table+" (n) VALUES (2), (3), (4)")
				c.WantValue("SELECT count(*) FROM "+table+" WHERE id + 14 = LAST_INSERT_ID() + 7 * n AND n > 1", "3")
				check(t, c.Load(testbed.Patience, table, "n", strings.NewReader("5\n6\n7\n")).Err)
				c.WantValue("SELECT count(*) FROM "+table+" WHERE id % 7 = "+offset+" % 7", "7")
			}
		}
	})
}
