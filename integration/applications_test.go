package integration

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// These test, one by one, what the applications in clients rely on.

func TestPreparedStatementsFollowAnotherRifflesSchemaChange(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		migrator := bed.Connect(t)
		migrator.Exec("DROP TABLE IF EXISTS drafts", "CREATE TABLE drafts (id bigint PRIMARY KEY, pages int)",
			"INSERT INTO drafts VALUES (#{customer 1}, 9), (#{customer 2}, 10)")
		defer migrator.Exec("DROP TABLE IF EXISTS drafts")
		reader := must(localdb.Open(bed.Riffles[1].URL))(t)
		defer func() { check(t, reader.Close()) }()
		reader.SetMaxOpenConns(1)
		shortest := must(reader.Prepare("SELECT id FROM drafts WHERE id > " + bed.Engine.Pick("$1", "?") + " ORDER BY pages LIMIT 1"))(t)
		want := func(customer int) {
			t.Helper()
			var id string
			if check(t, shortest.QueryRow(0).Scan(&id)); id != testbed.Inline(fmt.Sprintf("#{customer %d}", customer)) {
				t.Errorf("got id %s, want that of customer %d", id, customer)
			}
		}
		for range 3 {
			want(1)
			migrator.Exec(bed.Engine.Pick("ALTER TABLE drafts ALTER pages TYPE text", "ALTER TABLE drafts MODIFY pages varchar(9)"))
			want(2)
			migrator.Exec(bed.Engine.Pick("ALTER TABLE drafts ALTER pages TYPE int USING pages::int", "ALTER TABLE drafts MODIFY pages int"))
		}
		keyed := must(reader.Prepare(newKey() + "UPDATE drafts SET pages = pages + " + bed.Engine.Pick("$1", "?")))(t)
		migrator.Exec("ALTER TABLE drafts ADD note int")
		must(keyed.Exec(1))(t)
		migrator.WantValue("SELECT sum(pages) FROM drafts", "21")
		migrator.Exec("DROP TABLE drafts")
		if err := shortest.QueryRow(0).Scan(new(sql.NullString)); testbed.SQLState(err) != bed.Engine.Pick("42P01", "42S02") {
			t.Errorf("after DROP TABLE: %v", err)
		}
		migrator.Exec("CREATE TABLE drafts (pages int, id bigint PRIMARY KEY)", "INSERT INTO drafts VALUES (7, #{customer 1}), (6, #{customer 3})")
		want(3)
	})
}

func TestLocksHoldAcrossRiffles(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		owner, rival := bed.Connect(t), bed.Riffles[1].Connect(t)
		take := bed.Engine.Pick("SELECT 1 FROM pg_advisory_lock(?{815})", "SELECT get_lock(?{'deploy'}, 30)")
		try := bed.Engine.Pick("SELECT pg_try_advisory_lock(815)::int", "SELECT get_lock('deploy', 0)")
		release := bed.Engine.Pick("SELECT pg_advisory_unlock(815)::int", "SELECT release_lock('deploy')")

		// The transaction is on another shard when it takes the lock, which outlives it.
		owner.Exec("BEGIN", "UPDATE wallets SET coins = 1 WHERE id = #{customer 3}")
		owner.Must(take, testbed.Prepared)
		owner.Exec("ROLLBACK")
		rival.WantValue(try, "0")
		rival.WantValue(release, "0")
		waiting := rival.Start(take)
		owner.WantValue(release, "1")
		check(t, (<-waiting).Err)
		owner.WantValue(try, "0")
		rival.WantValue(release, "1")

		if bed.Engine == testbed.Postgres {
			owner.Exec("BEGIN", "UPDATE wallets SET coins = 1 WHERE id = #{customer 2}", "SELECT pg_advisory_xact_lock(815)")
			rival.WantValue(try, "0")
			owner.Exec("COMMIT")
			rival.WantValue(try, "1")
		}
	})
}

func TestShardKeyMayBeDeclaredAnewIfItsValuesStay(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		testbed.NeedsRiffle(t)
		conn := bed.Connect(t)
		conn.Exec("DROP TABLE IF EXISTS drafts", "CREATE TABLE drafts (id bigint, pages int)",
			"INSERT INTO drafts VALUES (#{customer 1}, 9), (-5, 10)")
		defer conn.Exec("DROP TABLE drafts")
		refused := []string{"ALTER id TYPE bigint USING id + 1", "ALTER id TYPE bigint USING pages", "ALTER id TYPE bigint USING id::real::bigint",
			"ALTER id TYPE text", "DROP id, ADD id bigint"}
		if bed.Engine == testbed.MySQL {
			conn.Exec("SET sql_mode = ''", "INSERT INTO drafts VALUES (0, 1)")
			refused = []string{"MODIFY id bigint unsigned", "MODIFY id int", "MODIFY id bigint AUTO_INCREMENT PRIMARY KEY",
				"CHANGE id old bigint, CHANGE pages id bigint", "DROP id, ADD id bigint"}
		}
		for _, change := range refused {
			conn.WantState("ALTER TABLE drafts "+change, "0A000")
		}
		conn.Exec("ALTER TABLE drafts " + bed.Engine.Pick("ALTER id TYPE bigint USING id::bigint", "MODIFY id bigint NOT NULL"))
		conn.WantValue("SELECT pages FROM drafts WHERE id = #{customer 1}", "9")
	})
}

func TestLastValuesIncludeGeneratedIDs(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		conn := bed.Connect(t)
		conn.WantState("SELECT lastval()", "55000")
		member := conn.Value("INSERT INTO members (nick) VALUES ('a') RETURNING id")
		conn.WantValue("SELECT lastval()", member)
		for _, mode := range bed.Engine.Modes() {
			conn.Must("INSERT INTO messages (customer_id, body) VALUES (currval(?{'members_id_seq'}), 'last')", mode)
		}
		conn.WantValue("SELECT count(*) FROM messages WHERE body = 'last' AND customer_id = "+member, "3")
		conn.WantValue("SELECT nick FROM members WHERE id = currval(pg_get_serial_sequence('members', 'id'))", "a")

		last := conn.Rows("INSERT INTO receipts (till) VALUES (1), (2), (3) RETURNING id")[2][0]
		conn.Exec("INSERT INTO journal VALUES (815, 'has no sequence')")
		got := conn.Must("SELECT lastval(), currval('public.receipts_id_seq')", testbed.Prepared)
		if fmt.Sprint(got.Columns[0].Name, got.Columns[1].Name, got.Rows) != fmt.Sprint("lastval", "currval", [][]string{{last, last}}) {
			t.Errorf("got %v %v, want %s twice", got.Columns, got.Rows, last)
		}
		bed.Connect(t).WantState("SELECT currval('receipts_id_seq')", "55000")

		conn.Exec("BEGIN", "CREATE TABLE jottings (id serial, line text)", "INSERT INTO jottings (line) VALUES ('a')")
		conn.WantValue("SELECT lastval()", "1")
		conn.WantValue("SELECT currval('receipts_id_seq')", last)
		drawn := conn.Value("SELECT nextval('receipts_id_seq')")
		conn.WantValue("SELECT currval('receipts_id_seq')", drawn)
		conn.WantValue("SELECT currval('members_id_seq')", member)
		conn.Exec("ROLLBACK")
	})
}

func TestInsertGuardedByATemporaryFunction(t *testing.T) {
	testbed.On(t, testbed.Postgres, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		pair := bed.Pair(t)
		guarded := func(values string, expect testbed.Expectation) {
			t.Helper()
			check(t, pair.Compare(`CREATE FUNCTION pg_temp.try(OUT made wallets, OUT why text) RETURNS record AS $body$ BEGIN
				INSERT INTO wallets VALUES `+values+` RETURNING * INTO made;
				EXCEPTION WHEN unique_violation THEN GET STACKED DIAGNOSTICS why = PG_EXCEPTION_DETAIL; END $body$ LANGUAGE plpgsql;
				SELECT (try.made).*, why FROM pg_temp.try(); DROP FUNCTION pg_temp.try()`, testbed.Plain, expect))
		}
		for i, opening := range []string{"SELECT 1", "BEGIN"} {
			pair.Exec(opening)
			row := fmt.Sprintf("(#{customer %d}, 5, 'a; returning')", 41+i)
			guarded(row, testbed.Expectation{})
			guarded(row, testbed.Expectation{})
			pair.Exec("COMMIT", opening)
			guarded("(#{customer 43}, -1, NULL)", testbed.Expectation{Fails: true})
			pair.Exec("ROLLBACK", opening)
			guarded("(#{customer 44}, 1, NULL), (#{customer 45}, 1, NULL)", testbed.Expectation{Fails: true})
			pair.Exec("COMMIT")
			pair.Same("SELECT * FROM wallets ORDER BY id")
		}
	})
}

func TestPagesInsideOtherQueries(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		testbed.NeedsRiffle(t)
		oracle, conn, frugal := testbed.Connect(t, bed.OracleURL), bed.Connect(t), bed.StartRiffle(t, "gather: {max_rows: 10}").Connect(t)
		token := testbed.Quote(conn.Rows("SELECT riffle_cursor() FROM timeline ORDER BY closed DESC LIMIT 700")[699][0])
		rest := "SELECT *, riffle_cursor() AS token FROM timeline WHERE riffle_after(?{" + token + "}) ORDER BY closed DESC"
		for _, mode := range bed.Engine.Modes() {
			check(t, testbed.Diff(frugal.Run("SELECT count(*) FROM ("+rest+") AS page", mode),
				oracle.Run("SELECT count(*) FROM (SELECT id FROM timeline ORDER BY id LIMIT 9999999 OFFSET 700) AS page", mode), testbed.Expectation{}))
		}
		for _, key := range []string{"sum(price), customer_id", "customer_id DESC"} {
			groups := " FROM parcels WHERE riffle_after(%s) GROUP BY customer_id ORDER BY " + key
			all := conn.Rows(fmt.Sprintf("SELECT riffle_cursor()"+groups, "NULL"))
			frugal.WantValue(fmt.Sprintf("SELECT count(*) FROM (SELECT customer_id"+groups+") AS page", testbed.Quote(all[4][0])), fmt.Sprint(len(all)-5))
		}
		frugal.WantValue("SELECT count(*) FROM (SELECT id FROM timeline WHERE id < 0 AND riffle_after('') ORDER BY id) AS page", "0")

		// These are staged: the first on MySQL for its columns' types, and the second for its size.
		for _, table := range []string{"customers ORDER BY plan LIMIT 3", "timeline ORDER BY closed LIMIT 9000"} {
			page := "SELECT t.*, riffle_has_more() AS more, riffle_total() AS total, riffle_cursor() AS token FROM " + strings.Replace(table, " ", " t ", 1)
			direct := conn.Rows(page)
			last := direct[len(direct)-1]
			wrapped := conn.Rows("SELECT * FROM (" + page + ") AS page WHERE id + 0 = " + last[0])[0]
			check(t, testbed.DiffRows([][]string{wrapped[:len(last)-1]}, [][]string{last[:len(last)-1]}))
			next := func(row []string) [][]string {
				return conn.Rows("SELECT id FROM " + strings.Replace(table, " ", " WHERE riffle_after('"+row[len(row)-1]+"') ", 1))
			}
			check(t, testbed.DiffRows(next(wrapped), next(last)))
		}
	})
}
