package integration

import (
	"testing"

	"riffle/integration/testbed"
)

func TestBuiltSQLPlacesNoRows(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		defer bed.Reset(t)
		c := bed.Connect(t)
		act := func(body string) string {
			return "CREATE OR REPLACE FUNCTION built.act(t text) RETURNS int LANGUAGE plpgsql AS $$DECLARE q text; BEGIN " + body + "; RETURN 1; END$$"
		}
		c.Exec("CREATE SCHEMA built", act("NULL"), "CREATE VIEW built.purses AS SELECT id AS owner, coins FROM wallets",
			"CREATE FUNCTION built.open() RETURNS int LANGUAGE sql AS 'INSERT INTO wallets VALUES (#{customer 30}, 1) RETURNING 1'")
		defer c.Exec("DROP SCHEMA built CASCADE")
		const call = "SELECT built.act('wallets') FROM customers WHERE id = #{customer 1}"
		for body, want := range map[string]string{
			"EXECUTE format('INSERT INTO %I VALUES (7, 7)', t)":                    "0A000",
			"EXECUTE 'INS' || 'ERT INTO ' || t || ' VALUES (7, 7)'":                "0A000",
			"EXECUTE 'UPDATE wallets SET id = id + 1'":                             "0A000",
			"EXECUTE format('UPDATE %I SET name = 1', 'cour' || 'iers')":           "0A000",
			"q := 'SELECT 1'; q := t; EXECUTE q":                                   "0A000",
			"EXECUTE format('SELECT built.%I()', 'op' || 'en')":                    "0A000",
			"q := 'built.op' || 'en()'; EXECUTE 'SELECT ' || q":                    "0A000",
			"ALTER TABLE wallets ALTER id TYPE bigint USING id + 1":                "0A000",
			"UPDATE built.purses SET owner = 7":                                    "0A000",
			"EXECUTE 'UPDATE wallets SET coins = $1 WHERE id = 7' USING 1":         "",
			"EXECUTE format('UPDATE %I SET memo = %L WHERE id = 7', 'wallets', t)": "",
			"EXECUTE 'UPDATE wallets SET id = ' || quote_literal(t)":               "0A000",
			"EXECUTE format('UPDATE wallets SET memo = ''%L''', t)":                "0A000",
			"EXECUTE format('SELECT %L', built.open())":                            "0A000",
			"EXECUTE format('SELECT count(*) FROM %I', t)":                         "",
			"q := 'SELECT 1 FROM ' || t; q := q || ' WHERE true'; EXECUTE q ":      "",
		} {
			if c.Exec(act(body)); c.Run(call, testbed.Plain).State != want {
				t.Errorf("%s: want the state %q", body, want)
			}
		}
		c.Exec(act("EXECUTE 'SELECT 1 FROM ' || t"), "BEGIN")
		c.Must(call, testbed.Prepared)
		c.Exec("INSERT INTO wallets VALUES (#{customer 21}, 1)", "COMMIT")

		const passed = "built.act('built.open()')"
		for _, volatility := range []string{"VOLATILE", "STABLE"} {
			c.Exec("ALTER FUNCTION built.act " + volatility)
			for _, sql := range []string{"UPDATE wallets SET coins = " + passed + " WHERE id = #{customer 21}",
				"SELECT " + passed + " FROM wallets WHERE id = #{customer 21} FOR UPDATE", "SELECT " + passed + ", pg_notify('a', '') FROM wallets WHERE id = #{customer 0}"} {
				c.WantState(sql, "0A000")
			}
		}

		c.Exec(act("EXECUTE format('INSERT INTO %I VALUES (7, 7)', t)"),
			"CREATE OPERATOR built.! (FUNCTION = built.act, RIGHTARG = text)",
			"CREATE DOMAIN built.opening AS int CHECK (built.open() = 1)",
			"CREATE TABLE built.filled (n int DEFAULT built.act('wallets'))",
			"CREATE TABLE built.checked (n int CHECK (built.act('wallets') = 1))",
			"CREATE TABLE built.typed (n built.opening)",
			"CREATE TABLE built.plain AS SELECT 1 AS n",
			"CREATE TABLE built.opened (n int DEFAULT built.open())",
			"CREATE FUNCTION built.react() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM built.open(); END'",
			"CREATE FUNCTION built.fill() RETURNS void LANGUAGE sql AS 'INSERT INTO built.opened DEFAULT VALUES'")
		for _, sql := range []string{
			"SELECT OPERATOR(built.!) 'wallets' FROM customers WHERE id = #{customer 1}",
			"SELECT 1::built.opening",
			"SELECT built.fill()",
			"INSERT INTO built.filled DEFAULT VALUES",
			"INSERT INTO built.checked VALUES (1)",
			"INSERT INTO built.typed VALUES (1)",
			"ALTER TABLE built.plain ADD m int DEFAULT built.open()",
			"ALTER TABLE built.plain ADD CHECK (built.open() = 1)",
			"CREATE EVENT TRIGGER opening ON sql_drop EXECUTE FUNCTION built.react()",
			"CREATE TEMP TABLE scraps (n int DEFAULT built.open())",
			"CREATE TEMP VIEW scraps AS SELECT built.open()",
			"CREATE TEMP VIEW scraps AS SELECT * FROM couriers",
			"INSERT INTO built.plain VALUES (1::built.opening)",
			"CREATE TEMP TABLE scraps (n int); CREATE RULE r AS ON INSERT TO scraps DO ALSO DELETE FROM couriers",
			"DO $$BEGIN CREATE TABLE built.seeded (); PERFORM built.open(); END$$",
			"DO $$BEGIN ALTER TABLE wallets ALTER id TYPE bigint USING id + 1; END$$",
			"DO $$BEGIN CREATE TABLE rates AS SELECT random(); END$$",
		} {
			c.WantState(sql, "0A000")
		}
		c.Exec("CREATE FUNCTION built.calm() RETURNS int LANGUAGE sql AS 'SELECT 1'", "CREATE TEMP TABLE scraps (n int DEFAULT built.calm(), rule text, wallets int)",
			"CREATE OR REPLACE FUNCTION built.react() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM built.calm(); END'",
			"CREATE EVENT TRIGGER opening ON table_rewrite EXECUTE FUNCTION built.react()", "INSERT INTO scraps DEFAULT VALUES")
		const stir = "CREATE OR REPLACE FUNCTION built.calm() RETURNS int LANGUAGE sql AS 'SELECT built.open()'"
		c.WantState(stir, "0A000")
		bed.Connect(t).Exec("DROP EVENT TRIGGER opening", stir)
		c.WantState("INSERT INTO scraps DEFAULT VALUES", "0A000")
		c.Exec("DROP TABLE scraps", "DO $$BEGIN CREATE VIEW built.all_wallets AS SELECT * FROM wallets; END$$")
		c.Exec("DO $$BEGIN IF false THEN ALTER TABLE couriers ADD at timestamptz DEFAULT now(); END IF; EXECUTE 'CREATE TABLE built.late ()'; END$$",
			"DO $$BEGIN ALTER TABLE built.plain ALTER n SET DEFAULT built.open(); END$$")
	})
}

func TestUsualTriggersRun(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		trigger := func(name, when, body string) string {
			return "CREATE FUNCTION usual." + name + "() RETURNS trigger LANGUAGE plpgsql AS $$DECLARE r record; v text; BEGIN " + body + "; END$$;" +
				"CREATE TRIGGER " + name + " " + when + " FOR EACH ROW EXECUTE FUNCTION usual." + name + "('note')"
		}
		c.Exec("CREATE SCHEMA usual", "CREATE TABLE drafts (id bigint PRIMARY KEY, note text)", "CREATE TABLE usual.notes (note text)", "CREATE TABLE usual.notes_history (note text)")
		defer c.Exec("DROP TABLE drafts", "DROP SCHEMA usual CASCADE")
		c.Exec(trigger("audit", "AFTER INSERT ON usual.notes", "EXECUTE format('INSERT INTO %I.%I VALUES (%L)', TG_TABLE_SCHEMA, TG_TABLE_NAME || '_history', NEW.note); RETURN NULL"),
			trigger("either", "AFTER INSERT OR DELETE ON drafts", "IF TG_OP = 'DELETE' THEN r := OLD; ELSE r := NEW; END IF; RETURN r"),
			trigger("required", "BEFORE INSERT ON drafts", "EXECUTE format('SELECT ($1).%I', TG_ARGV[0]) INTO v USING NEW; ASSERT v <> ''; RETURN NEW"),
			"INSERT INTO usual.notes VALUES ('it''s')", "INSERT INTO drafts VALUES (#{customer 1}, 'a'), (#{customer 2}, 'b')")
		c.WantValue("SELECT note FROM usual.notes_history", "it's")
		c.WantState("INSERT INTO drafts VALUES (#{customer 3}, '')", "P0004")
		c.Exec(trigger("stray", "AFTER INSERT ON usual.notes", "TG_TABLE_NAME := 'drafts'; EXECUTE format('INSERT INTO %I VALUES (7)', TG_TABLE_NAME); RETURN NULL"))
		c.WantState("INSERT INTO usual.notes VALUES ('')", "0A000")
	})
}

func TestStoredCodeIsReadInItsOwnMode(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY)", "SET sql_mode = 'ANSI_QUOTES'")
		defer c.Exec("DROP TABLE drafts")
		for _, write := range []string{`INSERT INTO "drafts" VALUES (7)`, "UPDATE drafts SET _rowid = 7"} {
			c.Exec("CREATE FUNCTION act() RETURNS int DETERMINISTIC BEGIN " + write + "; RETURN 1; END")
			wantFailure(t, c, "SELECT act() FROM customers WHERE id = #{customer 1}", "0A000")
			c.Exec("DROP FUNCTION act")
		}
		c.Exec(`CREATE TRIGGER move BEFORE INSERT ON drafts FOR EACH ROW SET NEW."id" = 7`)
		wantFailure(t, c, "INSERT INTO drafts VALUES (#{customer 1})", "0A000")

		c.Exec("CREATE FUNCTION commits() RETURNS int DETERMINISTIC RETURN @@autocommit", "SET autocommit = 0")
		wantFailure(t, c, "SELECT commits()", "0A000")
		c.Exec("SET autocommit = 1")
		c.WantValue("SELECT commits()", "1")
		c.Exec("DROP FUNCTION commits")
	})
}

func TestCopiesAreComparedBeforeTheCommit(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c, shards := bed.Connect(t), bed.ConnectShards(t)
		c.Exec("CREATE FUNCTION steady(int) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT random()'",
			"CREATE FUNCTION moment(text) RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END'",
			"CREATE FUNCTION lucky() RETURNS float8 IMMUTABLE LANGUAGE internal AS 'drandom'",
			"CREATE OPERATOR ! (FUNCTION = steady, RIGHTARG = int)",
			`CREATE TABLE rates (code int PRIMARY KEY, note text, at timestamptz, n float8 DEFAULT steady(1), made timestamptz DEFAULT 'now')`)
		defer c.Exec("DROP TABLE rates", "DROP FUNCTION steady, moment, lucky CASCADE")
		c.Exec("INSERT INTO rates (code, note) VALUES (1, 'now'), (2, 'now')", "UPDATE rates SET n = lucky()",
			"ALTER TABLE rates ALTER n DROP DEFAULT", "INSERT INTO rates (code, note) VALUES (0, current_catalog)", "DELETE FROM rates WHERE code = 0",
			"ALTER TABLE rates ADD since date DEFAULT '2020-01-01'", "DO $$BEGIN ALTER TABLE rates ADD seen timestamptz DEFAULT now(); END$$")
		for _, mode := range []testbed.Mode{testbed.Plain, testbed.Prepared} {
			if r := c.Must("UPDATE rates r SET note = lower(?{'NOW'})", mode); r.Summary != c.Must("UPDATE rates SET note = note", mode).Summary {
				t.Errorf("a write that is checked answers %s", r.Summary)
			}
			c.Must("UPDATE rates SET note = lower(note) RETURNING code, at", mode)
		}
		c.WantValue("INSERT INTO rates (code) VALUES (1) ON CONFLICT (code) DO UPDATE SET note = lower(rates.note) RETURNING note", "now")
		for _, sql := range []string{
			"INSERT INTO rates (code, at) VALUES (3, ('n' || 'ow')::timestamptz)",
			`INSERT INTO rates (code, at) VALUES (3, E'\x6eow')`,
			"INSERT INTO rates (code, at) VALUES (3, moment('n' || 'ow'))",
			"UPDATE rates SET at = note::timestamptz",
			"UPDATE rates SET n = ! code",
			"WITH w AS (UPDATE rates SET at = moment(note) RETURNING code) SELECT * FROM w",
			"ALTER TABLE rates ALTER note TYPE timestamptz USING note::timestamptz",
			"ALTER TABLE rates ADD luck float8 GENERATED ALWAYS AS (steady(code)) STORED",
			"DO $$BEGIN ALTER TABLE rates ALTER n TYPE float8 USING random(); END$$",
		} {
			c.WantState(sql, "0A000")
		}
		copier := &fileClient{t: t, postgres: connectPgx(t, bed.Riffles[0].URL).PgConn()}
		copier.wantError("0A000", "COPY rates (code, at) FROM STDIN", "4\tnow\n")
		copier.wantRows(1, "COPY rates (code, at) FROM STDIN", "4\t2020-01-01\n")

		c.Exec("CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.at := NEW.note; RETURN NEW; END'",
			"CREATE TRIGGER stamp BEFORE UPDATE ON rates FOR EACH ROW EXECUTE FUNCTION stamp()")
		defer c.Exec("DROP FUNCTION stamp CASCADE")
		c.WantState("UPDATE rates SET n = 1", "0A000")

		bed.Reset(t)
		defer bed.Reset(t)
		c.Exec("ALTER TABLE rates ADD courier int REFERENCES couriers ON DELETE SET NULL", "INSERT INTO couriers (id, name) VALUES (801, ''), (802, '')",
			"INSERT INTO rates (code, note, courier) VALUES (5, 'now', 801), (6, '2020-01-01', 802)", "DELETE FROM couriers WHERE id = 802")
		c.WantState("DELETE FROM couriers WHERE id = 801", "0A000")
		c.Exec("DELETE FROM rates WHERE code = 5", "ALTER TABLE rates DROP courier")
		check(t, compareCopies(shards, "SELECT * FROM rates ORDER BY code"))
	})
}

func TestCopiesStayAlikeUnderOtherPlans(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		c, shards := bed.Connect(t), bed.ConnectShards(t)
		c.Exec("CREATE TABLE rates (code int NOT NULL UNIQUE, n int NOT NULL UNIQUE, note text, id int PRIMARY KEY)",
			"INSERT INTO rates VALUES (1, 2, '', 1), (2, 1, '', 2)",
			"CREATE VIEW dice AS SELECT rand() AS luck", "CREATE FUNCTION steady() RETURNS double DETERMINISTIC RETURN (SELECT luck FROM dice)")
		defer c.Exec("DROP TABLE rates", "DROP VIEW dice", "DROP FUNCTION steady")
		shards[1].Exec("ALTER TABLE rates DROP INDEX n")
		for _, value := range []string{"steady()", "(SELECT n FROM (SELECT n FROM rates LIMIT 1) one)", "(SELECT list FROM (SELECT group_concat(n) list FROM rates) one)"} {
			c.Exec("UPDATE rates SET note = " + value)
			check(t, compareCopies(shards, "SELECT * FROM rates ORDER BY id"))
		}
		const pick = "CREATE TRIGGER pick BEFORE INSERT ON rates FOR EACH ROW SET NEW.note = (SELECT n FROM rates ORDER BY "
		c.Exec("UPDATE rates a JOIN rates b SET a.note = b.n", pick+"0 = 0 LIMIT 1)")
		wantFailure(t, c, "INSERT INTO rates VALUES (3, 3, '', 3)", "0A000")
		c.Exec("DROP TRIGGER pick", pick+"n LIMIT 1)", "INSERT INTO rates VALUES (3, 3, '', 3)")
		check(t, compareCopies(shards, "SELECT * FROM rates ORDER BY id"))
	})
}

func TestCompiledCodeLeavesNoSettingsBehind(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		c, other := riffle.Connect(t), riffle.Connect(t)
		c.Exec("CREATE FUNCTION put(text, text, bool) RETURNS text IMMUTABLE LANGUAGE internal AS 'set_config_by_name'")
		defer c.Exec("DROP FUNCTION put")
		c.Exec("CREATE FUNCTION tune(float4) RETURNS float4 IMMUTABLE LANGUAGE c AS '$libdir/pg_trgm', 'set_limit'", "SELECT tune(0.75)")
		defer c.Exec("DROP FUNCTION tune")
		const tuned = "SELECT count(*) FROM pg_am WHERE current_setting('pg_trgm.similarity_threshold', true) = '0.75'"
		other.WantValue(tuned, "0")
		c.WantState("SELECT put('work_mem', '77kB', false)", "0A000")
		other.WantValue("SELECT count(*) FROM customers WHERE current_setting('work_mem') = '77kB'", "0")
	})
}

func TestCopiesNeedOneTimeZone(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		far := bed.ConnectShards(t)[2]
		bed.Connect(t).Exec("CREATE TABLE rates (at timestamptz)")
		defer bed.Connect(t).Exec("DROP TABLE rates")
		database := far.Value("SELECT current_database()")
		defer far.Exec("ALTER DATABASE " + database + " RESET timezone")
		far.Exec("ALTER DATABASE " + database + " SET timezone = '+05:45'")
		c := bed.StartRiffle(t).Connect(t)
		c.WantState("INSERT INTO rates VALUES ('2020-01-01')", "0A000")
		c.Exec("SET timezone = '+01:00'", "INSERT INTO rates VALUES ('2020-01-01')")
	})
}
