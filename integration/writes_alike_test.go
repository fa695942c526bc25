package integration

import (
	"fmt"
	"testing"
	"time"

	"riffle/integration/testbed"
)

// stillWaiting fails the test if a statement ends at once.
func stillWaiting(t *testing.T, done <-chan testbed.Result) {
	t.Helper()
	select {
	case r := <-done:
		t.Fatalf("the statement did not wait for the open transaction: %v", r.Err)
	case <-time.After(500 * time.Millisecond):
	}
}

func TestExplicitIDIsTakenOnce(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		a, b, duplicate := bed.Connect(t), bed.Riffles[1].Connect(t), bed.Engine.Pick("23505", "23000")
		a.Exec("CREATE TABLE replies (id " + bed.Engine.Pick("serial", "int AUTO_INCREMENT") + " PRIMARY KEY, draft_id bigint NOT NULL)")
		defer a.Exec("ROLLBACK", "DROP TABLE replies")
		defer b.Exec("ROLLBACK")
		insert := func(id, customer int) string {
			return fmt.Sprintf("INSERT INTO replies VALUES (%d, #{customer %d})", id, customer)
		}
		a.Exec(insert(900, 1))
		b.Exec(insert(901, 1))

		a.Exec("BEGIN", insert(1, 1))
		second := b.Start(insert(1, 2))
		stillWaiting(t, second)
		a.Exec("COMMIT")
		if r := <-second; r.State != duplicate {
			t.Errorf("the second insert of one id: %v", r.Err)
		}

		a.Exec("BEGIN", insert(2, 1))
		second = b.Start(insert(2, 2))
		a.Exec("ROLLBACK")
		check(t, (<-second).Err)

		b.Exec(bed.Engine.Pick("BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN"), "SELECT count(*) FROM replies")
		a.Exec(insert(3, 1))
		b.Exec("DELETE FROM replies WHERE id = 1", insert(1, 3))
		if r := b.Run(insert(3, 2), testbed.Plain); r.State != duplicate {
			t.Errorf("an id that was taken after the snapshot: %v", r.Err)
		}
	})
}

func TestWriteReadsNewestRowsInEverySource(t *testing.T) {
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c := bed.Connect(t)
		c.Exec("BEGIN", "SELECT count(*) FROM wallets")
		defer c.Exec("ROLLBACK")
		bed.Connect(t).Exec("INSERT INTO wallets VALUES (#{customer 22}, 123456, 'late'), (#{customer 23}, 123456, 'late')")
		const late = "SELECT memo FROM wallets WHERE coins = 123456"
		for _, source := range []string{
			"SELECT memo FROM (" + late + " ORDER BY id LIMIT 1) w",
			late + " UNION " + late + " ORDER BY 1",
			"SELECT memo FROM (" + late + " UNION ALL " + late + ") w LIMIT 1",
			late + " GROUP BY memo",
			"SELECT a.memo FROM wallets a JOIN wallets b ON a.coins = b.coins AND a.id < b.id WHERE a.coins = 123456",
			"SELECT memo FROM (" + late + " AND id = #{customer 22}) w",
			"WITH RECURSIVE r (memo, n) AS (SELECT max(memo), 1 FROM wallets WHERE coins = 123456 UNION ALL SELECT memo, n + 1 FROM r WHERE n < 2) " +
				"SELECT memo FROM r WHERE n = 2",
			"VALUES ((" + late + " LIMIT 1))",
		} {
			c.Exec("INSERT INTO stock (sku) " + source)
			if r := c.Must("DELETE FROM stock WHERE sku IN (SELECT memo FROM ("+late+" UNION "+late+") w)", testbed.Prepared); r.Summary != "1 affected" {
				t.Errorf("%s: %s", source, r.Summary)
			}
		}
	})
}

func TestUpsertMeetsARowOnceAcrossBatches(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		defer bed.Reset(t)
		c := bed.Connect(t)
		const rows = "INSERT INTO wallets AS w VALUES (#{customer 21}, 1), (#{customer 22}, 1), (#{customer %d}, 1) " +
			"ON CONFLICT (id) DO UPDATE SET coins = 2 WHERE w.coins > 0 RETURNING coins"
		c.WantState(fmt.Sprintf(rows, 21), "21000")
		c.Exec("BEGIN", fmt.Sprintf(rows, 25), fmt.Sprintf(rows, 25), "COMMIT")
		c.WantValue("SELECT sum(coins) FROM wallets WHERE id IN (#{customer 21}, #{customer 22}, #{customer 25})", "6")

		const long = "INSERT INTO wallets SELECT 5000 + n %% %d, 1, repeat('x', 100000) || n FROM generate_series(1, 30) n ON CONFLICT (id) DO UPDATE SET coins = 2"
		c.WantState(fmt.Sprintf(long, 29), "21000")
		c.Exec("BEGIN", fmt.Sprintf(long, 30), fmt.Sprintf(long, 30), "COMMIT")
		c.WantValue("SELECT sum(coins) FROM wallets WHERE id BETWEEN 5000 AND 5030", "60")
	})
}

func TestKeyOfAnotherTypeIsRejected(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		for _, sql := range []string{
			"INSERT INTO wallets VALUES ('7001'::text, 1)",
			"INSERT INTO wallets VALUES ('70' || '01', 1)",
			"INSERT INTO wallets SELECT n::text, 1 FROM generate_series(7001, 7002) n",
			"UPDATE wallets SET id = id::text",
		} {
			c.WantState(sql, "42804")
		}
	})
}

func TestCopiesStayAlikeWhenWritesReadThem(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c, other := bed.Connect(t), bed.Connect(t)
		c.Exec("CREATE TABLE rates (code int PRIMARY KEY, n bigint NOT NULL)")
		defer c.Exec("DROP TABLE rates")
		for n := range 12 {
			if n == 4 && bed.Engine == testbed.MySQL {
				c.Exec("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
			}
			hired := other.Start("INSERT INTO couriers (name) VALUES ('new')")
			c.Exec(fmt.Sprintf("INSERT INTO rates VALUES (%d, (SELECT count(*) FROM couriers))", n))
			check(t, (<-hired).Err)
			hired = other.Start("INSERT INTO couriers (name) VALUES ('new')")
			c.Exec(fmt.Sprintf("UPDATE rates SET n = n * 100 + (SELECT count(*) FROM couriers) WHERE code = %d", n))
			check(t, (<-hired).Err)
		}
		check(t, compareCopies(bed.ConnectShards(t), "SELECT * FROM rates ORDER BY code"))
	})
}

func TestCopiesGainATimestampAlike(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, pick := bed.Connect(t), bed.Engine.Pick
		c.Exec("CREATE TABLE rates (id int PRIMARY KEY)", "INSERT INTO rates VALUES (1), (2)")
		defer c.Exec("DROP TABLE rates")
		c.Exec("ALTER TABLE rates ADD made timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), ADD seen "+
			pick("text DEFAULT timezone('utc', now())", "datetime(6) DEFAULT now(6) ON UPDATE now(6)"), "INSERT INTO rates (id) VALUES (3)")
		c.WantValue("SELECT count(DISTINCT made) FROM rates", "2")
		const all = "SELECT * FROM rates ORDER BY id"
		shards := bed.ConnectShards(t)
		for _, shard := range shards[1:] {
			check(t, testbed.DiffRows(shard.Rows(all), shards[0].Rows(all)))
		}
		c.WantState("ALTER TABLE rates DROP made, ADD made timestamp(6) DEFAULT now()", "0A000")
		if bed.Engine == testbed.Postgres {
			c.WantState("DO $$BEGIN ALTER TABLE rates DROP made; ALTER TABLE rates ADD made timestamp(6) DEFAULT now(); END$$", "0A000")
		}
		c.WantState("ALTER TABLE rates ADD luck text DEFAULT (concat(now(), "+pick("random()", "rand()")+"))", "0A000")
	})
}

// The bed's Postgres shards are databases of one server.
func TestRolesAreMadeOnceAServer(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE ROLE auditor", "DO $$BEGIN CREATE ROLE auditor; EXCEPTION WHEN duplicate_object THEN NULL; END$$", "GRANT SELECT ON wallets TO auditor")
		defer c.Exec("ROLLBACK", "RESET ROLE", "DROP OWNED BY auditor", "DROP ROLE auditor")
		c.Exec("BEGIN")
		wantFailure(t, c, "ALTER ROLE auditor NOINHERIT", "0A000")
		c.Exec("ROLLBACK", "SET ROLE auditor", "SELECT count(*) FROM wallets")
	})
}

func TestCustomSettingsAreTheirClientsAlone(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		for _, config := range []string{"pool: {size: 1}", "pool: {size: 3}"} {
			riffle := bed.StartRiffle(t, config)
			a, b := riffle.Connect(t), riffle.Connect(t)
			const read = "SELECT DISTINCT concat_ws(',', current_setting('app.said', true), current_setting('app.bound', true), " +
				"current_setting('app.joined', true), current_setting('app.local', true) IS NULL) FROM customers"
			a.Exec("SET app.said = 1", "SELECT set_config('app.' || 'Joined', '3', false)", "BEGIN", "SET LOCAL app.local = 4", "COMMIT")
			a.Must("SELECT set_config(?{'app.bound'}, ?{'2'}, false)", testbed.Prepared)
			for range 2 {
				a.WantValue(read, "1,2,3,f")
				b.WantValue(read, "t")
			}
			b.Exec("BEGIN")
			b.Must("SELECT set_config(?{'app.bound'}, ?{'5'}, true)", testbed.Prepared)
			b.WantValue(read, "5,t")
			b.Exec("COMMIT")
			b.WantValue(read, ",t")
		}
	})
}

func TestCodeCannotHideASetting(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE FUNCTION put(k text) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.' || k, '1', false)$$",
			"CREATE FUNCTION put_tenant(v text) RETURNS text LANGUAGE sql RETURN set_config('app.tenant', v, false)")
		defer c.Exec("DROP FUNCTION put, put_tenant")
		c.WantState("SELECT put('tenant')", "0A000")
		c.WantState("DO $$BEGIN PERFORM put('tenant'); END$$", "0A000")
		c.WantState("SELECT set_config(NULL, '1', false)", "22004")
		c.Exec("SELECT put_tenant('7')")
		c.WantValue("SELECT DISTINCT current_setting('app.tenant') FROM customers", "7")
	})
}

func TestRollbackToClosesLaterCursors(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		const query = " CURSOR FOR SELECT 7 FROM customers ORDER BY id"
		c.Exec("BEGIN", "DECLARE early"+query, "SAVEPOINT a", "SAVEPOINT b", "DECLARE late"+query, "RELEASE b", "FETCH 1 FROM late", "ROLLBACK TO A")
		if r := c.Run("FETCH 1 FROM late", testbed.Plain); r.State != "34000" {
			t.Errorf("a cursor from after the savepoint: %v", r.Err)
		}
		c.Exec("ROLLBACK TO SAVEPOINT a", "DECLARE late"+query)
		c.WantValue("FETCH 1 FROM early", "7")
		c.Exec("COMMIT")
	})
}

func TestMigrationsCannotRepeatIDs(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c, pick := bed.Connect(t), bed.Engine.Pick
		c.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY)", "INSERT INTO drafts VALUES (#{customer 1}), (#{customer 2}), (#{customer 3})")
		defer c.Exec("DROP TABLE drafts")
		c.WantState("ALTER TABLE drafts ADD n "+pick("serial", "int AUTO_INCREMENT")+" UNIQUE", "0A000")
		generate := "ALTER TABLE drafts " + pick("ALTER n SET NOT NULL, ALTER n ADD GENERATED BY DEFAULT AS IDENTITY", "MODIFY n int AUTO_INCREMENT") + ", ADD UNIQUE (n)"
		c.Exec("ALTER TABLE drafts ADD n int")
		if bed.Engine == testbed.MySQL {
			c.WantState(generate, "0A000")
		} else {
			c.Exec("CREATE SEQUENCE numbers OWNED BY drafts.n")
			c.WantState("ALTER TABLE drafts ALTER n TYPE bigint USING nextval('numbers')", "0A000")
			c.Exec("DROP SEQUENCE numbers")
		}
		c.Exec("UPDATE drafts SET n = CASE id WHEN #{customer 2} THEN 1 ELSE 7 END")
		c.WantState(generate, pick("23505", "23000"))
		c.Exec("UPDATE drafts SET n = 8 WHERE id = #{customer 3}", generate, "INSERT INTO drafts (id) VALUES (#{customer 4})",
			"ALTER TABLE drafts RENAME COLUMN n TO m")
		c.WantValue("SELECT count(DISTINCT m) FROM drafts", "4")
	})
}

func TestExplicitIDMeetsAGeneratedOne(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		riffle := bed.StartRiffle(t, "pool: {size: 1}")
		a, b, duplicate := riffle.Connect(t), bed.Connect(t), bed.Engine.Pick("23505", "23000")
		a.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY)", "INSERT INTO drafts VALUES (#{customer 1}), (#{customer 2})",
			"CREATE TABLE replies (id "+bed.Engine.Pick("serial", "int AUTO_INCREMENT")+" PRIMARY KEY, draft_id bigint NOT NULL, FOREIGN KEY (draft_id) REFERENCES drafts (id))")
		defer a.Exec("ROLLBACK", "DROP TABLE replies, drafts")
		const generate = "INSERT INTO replies (draft_id) VALUES (#{customer 1})"
		explicit := func(id string) string { return "INSERT INTO replies VALUES (" + id + ", #{customer 2})" }
		for end, want := range map[string]string{"COMMIT": duplicate, "ROLLBACK": ""} {
			a.Exec("BEGIN", generate)
			b.Exec(explicit("-" + fmt.Sprint(len(end))))
			second := b.Start(explicit(a.Value("SELECT " + bed.Engine.Pick("lastval()", "last_insert_id()"))))
			stillWaiting(t, second)
			if a.Exec(end); (<-second).State != want {
				t.Errorf("after %s, want the state %q", end, want)
			}
		}

		// The INSERT that has the id is still waiting for the pool's one connection.
		a.Exec(generate)
		next := a.Value("SELECT max(id) + 1 FROM replies")
		a.Exec("BEGIN", "SELECT * FROM drafts WHERE id = #{customer 1}")
		first := riffle.Connect(t).Start(generate)
		stillWaiting(t, first)
		wantFailure(t, b, explicit(next), "40001")
		wantFailure(t, a, explicit(next), "40001")
		a.Exec("ROLLBACK")
		check(t, (<-first).Err)
		wantFailure(t, b, explicit(next), duplicate)
	})
}

func TestRowsMayReferToLaterOnes(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE replies (id serial PRIMARY KEY, draft_id bigint NOT NULL, parent int, body text, " +
			"UNIQUE (draft_id, id), FOREIGN KEY (draft_id, parent) REFERENCES replies (draft_id, id))")
		defer c.Exec("DROP TABLE replies")
		c.Exec("INSERT INTO replies SELECT n, #{customer 1}, 30, repeat('x', 100000) || n FROM generate_series(1, 30) n")
		c.WantState("INSERT INTO replies SELECT n, #{customer 1}, 99, repeat('x', 100000) || n FROM generate_series(31, 60) n", "23503")
		c.WantState("INSERT INTO replies SELECT n, #{customer 1}, n + 1, n::text FROM generate_series(100, 30000) n", "0A000")
		file := numberedLines(5000, func(n int) string { return fmt.Sprintf("%d\t7\t5099\tx", n+100) })
		copier := &fileClient{t: t, postgres: connectPgx(t, bed.Riffles[0].URL).PgConn()}
		copier.wantError("23505", "COPY replies FROM STDIN", "30\t7\t30\tx\n"+file)
		copier.wantRows(5000, "COPY replies FROM STDIN", file)
	})
}

func TestConcurrentChangesAreCheckedFirst(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE drafts (id bigint NOT NULL, n int) PARTITION BY LIST (n)", "CREATE TABLE drafts_1 PARTITION OF drafts FOR VALUES IN (1)",
			"INSERT INTO drafts VALUES (#{customer 1}, 1), (#{customer 2}, 1)")
		defer c.Exec("DROP TABLE IF EXISTS drafts, drafts_1")
		c.WantState("CREATE UNIQUE INDEX CONCURRENTLY ON drafts_1 (n)", "0A000")
		c.WantState("ALTER TABLE drafts DETACH PARTITION drafts_1 CONCURRENTLY", "0A000")
		c.Exec("CREATE UNIQUE INDEX CONCURRENTLY ON drafts_1 (n, id)")
	})
}

func TestListedTablesNeedTransactions(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.On(t, testbed.MySQL, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE jottings (id bigint PRIMARY KEY) ENGINE = MyISAM", "CREATE TABLE drafts (id bigint PRIMARY KEY, engine int)",
			"ALTER TABLE drafts ALTER engine SET DEFAULT 1, ENGINE 'innodb'", "SET default_storage_engine = MyISAM")
		defer c.Exec("DROP TABLE jottings, drafts")
		for _, sql := range []string{"CREATE TABLE rates (id int) ENGINE MEMORY", "CREATE TABLE rates (id int)", "CREATE TABLE rates LIKE jottings",
			"RENAME TABLE jottings TO rates", "ALTER TABLE drafts COMMENT 'x' ENGINE = MyISAM, ADD n int"} {
			wantFailure(t, c, sql, "0A000")
		}
		for _, shard := range bed.ConnectShards(t) {
			shard.Exec("ALTER TABLE drafts ENGINE = MyISAM")
		}
		c.Exec("ALTER TABLE drafts ADD n int")
		wantFailure(t, c, "INSERT INTO drafts (id) VALUES (1)", "0A000")
		c.Exec("ALTER TABLE drafts ENGINE = InnoDB", "INSERT INTO drafts (id) VALUES (1)")
	})
}
