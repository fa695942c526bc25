package integration

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"riffle/integration/testbed"
)

func TestTriggersCannotMisplaceRows(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c := bed.Connect(t)
		c.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY, n bigint)")
		defer c.Exec("DROP TABLE drafts", "DROP FUNCTION IF EXISTS on_draft")
		for body, allowed := range map[string]bool{
			"%sNEW.n = NEW.id":     true,
			"%sNEW.id = NEW.n":     false,
			"DELETE FROM wallets":  false,
			"DELETE FROM couriers": false,
			"DELETE FROM journal":  false,
		} {
			if body = strings.Replace(body, "%s", bed.Engine.Pick("", "SET "), 1); bed.Engine == testbed.Postgres {
				c.Exec("CREATE OR REPLACE FUNCTION on_draft() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN " + body + "; RETURN NEW; END$$")
			}
			const insert = "INSERT INTO drafts VALUES (#{customer 1}, #{customer 2}), (#{customer 3}, #{customer 2})"
			r := c.Run("CREATE TRIGGER on_draft BEFORE INSERT ON drafts FOR EACH ROW "+bed.Engine.Pick("EXECUTE FUNCTION on_draft()", body), testbed.Plain)
			if r.Err == nil {
				r = c.Run(insert, testbed.Plain)
				c.Exec("DROP TRIGGER on_draft" + bed.Engine.Pick(" ON drafts", ""))
			}
			if allowed && r.Err != nil || !allowed && r.State != "0A000" {
				t.Errorf("with the trigger %q: %v", body, r.Err)
			} else if allowed {
				c.WantValue("SELECT count(*) FROM drafts WHERE n = id", "2")
			}
			c.Exec("DELETE FROM drafts")
		}
	})
}

func TestCopiesStayAlikeUnderConcurrentWrites(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := bed.Connect(t)
		c.Exec("CREATE TABLE rates (code int PRIMARY KEY, n bigint NOT NULL, changed " +
			bed.Engine.Pick("timestamptz DEFAULT now())", "timestamp(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6))"))
		defer c.Exec("DROP TABLE rates")
		var group errgroup.Group
		for i, sql := range []string{
			"INSERT INTO rates (code, n) VALUES (%d, 1)",
			"UPDATE rates SET n = (n * 3 + %d) %% 1000",
			"INSERT INTO rates (code, n) VALUES (-1, %d) " +
				bed.Engine.Pick("ON CONFLICT (code) DO UPDATE SET n = rates.n + 1, changed = now()", "ON DUPLICATE KEY UPDATE n = n + 1"),
		} {
			writer := bed.Riffles[i%2].Connect(t)
			group.Go(func() error {
				for n := range 15 {
					if err := writer.Run(fmt.Sprintf(sql, n), testbed.Plain).Err; err != nil {
						return fmt.Errorf("%s: %w", sql, err)
					}
				}
				return nil
			})
		}
		check(t, group.Wait())
		c.WantValue("SELECT count(*) FROM rates", "16")
		check(t, compareCopies(bed.ConnectShards(t), "SELECT * FROM rates ORDER BY code"))
	})
}

// One MySQL database reads the newest rows here, so that a DELETE with the same filter loses none.
func TestInsertFromSelectSeesWhatDeleteWill(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		c := bed.Connect(t)
		c.Exec("BEGIN", "SELECT count(*) FROM wallets")
		bed.Connect(t).Exec("INSERT INTO wallets VALUES (#{customer 22}, 123456, 'late')")
		c.Exec("INSERT INTO stock (sku) SELECT memo FROM wallets WHERE coins = 123456",
			"INSERT INTO stock (sku) SELECT concat(memo, '!') FROM wallets WHERE coins = 123456 ORDER BY id",
			"UPDATE stock SET units = 2 WHERE sku IN (SELECT memo FROM wallets WHERE coins = 123456)", "COMMIT")
		c.WantValue("SELECT sum(units) FROM stock", "3")
	})
}

func TestLongInserts(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		defer bed.Reset(t)
		rows := make([]string, 20_000)
		for i := range rows {
			rows[i] = fmt.Sprintf("('s%d', %d)", i, i)
		}
		pair := bed.Pair(t)
		for _, sql := range []string{
			"INSERT INTO stock VALUES " + strings.Join(rows, ","),
			"INSERT INTO stock SELECT concat(sku, '+'), units FROM stock",
			"DELETE FROM stock WHERE units + 17000 IN (SELECT units FROM (SELECT DISTINCT units FROM stock) own)",
		} {
			check(t, pair.Compare(sql, testbed.Plain, testbed.Expectation{}))
		}
		pair.Same("SELECT units FROM stock WHERE sku = 's19999+'")
		check(t, compareWritten(pair, bed.ConnectShards(t)))
	})
}

func TestLastInsertID(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		if bed.Engine != testbed.MySQL {
			return
		}
		c := bed.Connect(t)
		c.Exec("CREATE TABLE replies (id int AUTO_INCREMENT PRIMARY KEY, draft_id bigint NOT NULL, n int, UNIQUE (draft_id))",
			"CREATE TABLE counters (id int AUTO_INCREMENT PRIMARY KEY, n int)")
		defer c.Exec("DROP TABLE replies, counters")
		wantLast := func(insert, row string) {
			t.Helper()
			c.Exec(insert)
			c.WantValue("SELECT last_insert_id()", c.Value("SELECT id FROM "+row))
		}
		of := func(n int) string { return fmt.Sprintf("replies WHERE draft_id = #{customer %d}", n) }
		wantLast("INSERT INTO replies (draft_id) VALUES (#{customer 1}), (#{customer 2})", of(1))
		wantLast("INSERT IGNORE INTO replies (draft_id) VALUES (#{customer 2})", of(1))
		wantLast("INSERT IGNORE INTO replies (draft_id) VALUES (#{customer 2}), (#{customer 3}), (#{customer 4})", of(3))
		wantLast("INSERT INTO replies (draft_id) VALUES (#{customer 2}) ON DUPLICATE KEY UPDATE n = 1", of(3))
		wantLast("INSERT INTO replies (draft_id) VALUES (#{customer 2}) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), n = 2", of(2))
		wantLast("INSERT INTO replies (id, draft_id) VALUES (500000, #{customer 5})", of(2))
		wantLast("INSERT INTO counters (n) VALUES (1)", "counters WHERE n = 1")
		wantLast("INSERT INTO counters VALUES (70, 2)", "counters WHERE n = 1")
		wantLast("INSERT INTO counters VALUES (NULL, 3)", "counters WHERE n = 3")
		wantLast("INSERT INTO counters (n) SELECT 4 FROM wallets ORDER BY id LIMIT 1", "counters WHERE n = 4")
		if bed.Dialect == "mariadb" {
			wantLast("INSERT INTO replies (draft_id) VALUES (#{customer 6}) RETURNING n", of(6))
		}
	})
}

func TestSetvalMovesGeneratedIDs(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		if bed.Engine != testbed.Postgres {
			return
		}
		c := bed.Connect(t)
		c.Exec("CREATE TABLE tokens (id serial PRIMARY KEY)", "INSERT INTO tokens DEFAULT VALUES")
		defer c.Exec("DROP TABLE tokens")
		c.Exec("SELECT pg_catalog.setval('public.tokens_id_seq', 2000000, true)")
		c.WantValue("INSERT INTO tokens DEFAULT VALUES RETURNING id > 2000000", "t")
		c.Exec("SELECT setval(pg_get_serial_sequence('tokens', 'id'), max(id) + 2000000) FROM tokens")
		c.WantValue("INSERT INTO tokens DEFAULT VALUES RETURNING id > 4000000", "t")
	})
}
