package integration

import (
	"fmt"
	"strings"
	"testing"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// fillDrafts gives drafts a column k, and each of its values to a row on every shard.
func fillDrafts(pair testbed.Pair, definition string, values ...string) {
	var rows []string
	for n := range 4 * len(values) {
		rows = append(rows, fmt.Sprintf("(#{customer %d}, %s)", n, values[n/4]))
	}
	pair.Exec("DROP TABLE IF EXISTS drafts", "CREATE TABLE drafts (id bigint PRIMARY KEY, k "+definition+")",
		"INSERT INTO drafts VALUES "+strings.Join(rows, ", "))
}

// walkDrafts pages through a FROM clause in which drafts is d, a few rows at a time.
func walkDrafts(t *testing.T, w *walker, from, key string) {
	t.Helper()
	for i, direction := range []string{"", " DESC"} {
		l := sqlgen.Listing{Columns: "d.id", From: from, Where: "1 = 1", Order: key + direction, Tiebreak: ", d.id" + direction}
		check(t, w.walk(l, 8, plainAndPrepared[i]))
	}
}

// The comparisons and NULL tests of these keys do not agree with their ORDER BY.
func TestKeysThatCompareOtherwise(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair, w := bed.Pair(t), newWalker(t, bed)
		defer pair.Exec("DROP TABLE IF EXISTS drafts")
		if bed.Engine == testbed.Postgres {
			pair.Exec("CREATE SCHEMA aside", "CREATE EXTENSION citext SCHEMA aside", "CREATE TYPE aside.point2 AS (x int, y int)")
			defer pair.Exec("DROP TABLE drafts", "DROP SCHEMA aside CASCADE")
			fillDrafts(pair, "aside.point2", "NULL", "'(,)'", "'(1,)'", "'(1,2)'")
			walkDrafts(t, w, "drafts d", "k")
			fillDrafts(pair, "aside.citext", "'a'", "'B'", "'b'", "'C'")
			walkDrafts(t, w, "drafts d", "k")
			return
		}
		for _, kind := range []string{"date", "datetime(1)"} {
			pair.Exec("SET sql_mode = 'ALLOW_INVALID_DATES'")
			fillDrafts(pair, kind+" NOT NULL", "'0000-00-00'", "'2020-00-00'", "'2020-02-29'", "'2020-02-31 01:02:03.4'", "'2020-03-01'")
			for _, mode := range []string{"SET sql_mode = ''", "SET sql_mode = 'TRADITIONAL'"} {
				pair.Exec(mode)
				w.oracle.Exec(mode)
				w.riffles[0].Exec(mode)
				w.riffles[1].Exec(mode)
				walkDrafts(t, w, "drafts d", "k")
				pair.Same("SELECT min(k), max(k) FROM drafts")
			}
			pair.Exec("DELETE FROM drafts WHERE k > 0 AND k + 0 NOT LIKE '20200301%'")
			w = newWalker(t, bed)
			walkDrafts(t, w, "drafts d LEFT JOIN drafts e ON e.id = d.id AND d.id % 3 > 0", "e.k")
		}
	})
}

// A migration that bypasses Riffle is noticed when the catalog is next read, as it is for an unknown name.
func TestOrderChangedOnTheShards(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		defer pair.Exec("DROP TABLE drafts")
		const listing = "SELECT id, k FROM drafts ORDER BY k, id"
		fillDrafts(pair, "varchar(9) "+bed.Engine.Pick(`COLLATE "C"`, "COLLATE utf8mb4_general_ci"), "'a'", "'B'")
		pair.Same(listing)
		for _, server := range append(bed.ConnectShards(t), pair.Oracle) {
			server.Exec(bed.Engine.Pick(`ALTER TABLE drafts ALTER k TYPE varchar(9) COLLATE "en-x-icu"`, "ALTER TABLE drafts MODIFY k varchar(9) COLLATE utf8mb4_bin"))
		}
		pair.Riffle.WantState("SELECT 1 FROM no_such_table", bed.Engine.Pick("42P01", "42S02"))
		pair.Same(listing)
	})
}

func TestAnchorsOfGroupsAndWindows(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		pair := bed.Pair(t)
		waited := bed.Engine.Pick("now() - date_trunc('year', sent_at)", "now(6) - INTERVAL year(sent_at) DAY")
		for _, listing := range []string{
			"SELECT c.id FROM parcels p JOIN customers c ON c.id = p.customer_id WHERE %s GROUP BY c.id ORDER BY count(*), c.id LIMIT 4",
			"SELECT id FROM parcels WHERE %s ORDER BY " + waited + ", id LIMIT 4",
			"SELECT id, rank() OVER (PARTITION BY customer_id ORDER BY price) AS place FROM parcels WHERE %s ORDER BY place DESC, id LIMIT 4",
		} {
			plain := fmt.Sprintf(listing, "1 = 1")
			anchored := fmt.Sprintf(listing, "riffle_after_id(?{"+pair.Oracle.Rows(plain + " OFFSET 9")[0][0]+"})")
			for _, mode := range plainAndPrepared {
				check(t, testbed.DiffRows(pair.Riffle.Must(anchored, mode).Rows, pair.Oracle.Rows(plain+" OFFSET 10")))
			}
		}
		pair.Riffle.WantState("SELECT customer_id FROM parcels WHERE riffle_after_id(#{parcel 1}) GROUP BY customer_id ORDER BY count(*) LIMIT 4", "0A000")
		pair.Riffle.WantState("SELECT id, riffle_cursor() FROM parcels ORDER BY "+waited+" LIMIT 4", "0A000")
	})
}

// Shards that once counted by themselves hold the same ids, which therefore break no ties.
func TestPagesOfRepeatedIDs(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Reset(t)
		defer bed.Reset(t)
		const entry = "name: receipts, key: till"
		riffle, err := bed.TryRiffle(t, strings.Replace(bed.Config(), entry, entry+", unique_per_shard: ["+bed.Engine.Pick("receipts_pkey", "PRIMARY")+"]", 1))
		if err != nil {
			t.Fatal(err)
		}
		c := riffle.Connect(t)
		for till := range 12 {
			c.Exec(fmt.Sprintf("INSERT INTO receipts (till) VALUES (%d)", till))
		}
		for _, shard := range bed.ConnectShards(t) {
			for n, row := range shard.Rows("SELECT id FROM receipts") {
				shard.Exec(fmt.Sprintf("UPDATE receipts SET id = %d WHERE id = %s", -1-n, row[0]))
			}
		}
		seen := 0
		for token := "''"; seen <= 12; seen++ {
			page := c.Rows("SELECT riffle_cursor() FROM receipts WHERE riffle_after(" + token + ") ORDER BY id LIMIT 1")
			if len(page) == 0 {
				break
			}
			token = testbed.Quote(page[0][0])
		}
		if seen != 12 {
			t.Errorf("the pages have %d of 12 rows", seen)
		}
	})
}

// How much of these keys a sort looks at depends on the server's plan, and an index holds all of some.
func TestKeysThatDifferLate(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		if bed.Engine != testbed.MySQL {
			return
		}
		pair, w := bed.Pair(t), newWalker(t, bed)
		defer pair.Exec("DROP TABLE drafts")
		fill := func(kind string, shared int) {
			late := func(last string) string { return fmt.Sprintf("concat(repeat('a', %d), '%s')", shared, last) }
			fillDrafts(pair, kind, "'b'", late("z"), late("y"), late("x"), late("w"), "'a'")
		}
		w.oracle.Exec("SET max_sort_length = 8192")
		for kind, shared := range map[string]int{"varchar(700) COLLATE utf8mb4_general_ci": 600, "varbinary(2000)": 1500} {
			fill(kind, shared)
			walkDrafts(t, w, "drafts d", "k")
			pair.Exec("CREATE INDEX drafts_k ON drafts (k)")
			walkDrafts(t, w, "drafts d", "k")
		}
		// These tie, so the oracle is asked for the order of their ids.
		for kind, shared := range map[string]int{"text COLLATE utf8mb4_general_ci": 600, "blob": 1024} {
			fill(kind, shared)
			w.oracle.Exec("UPDATE drafts SET k = left(k, 9)")
			walkDrafts(t, w, "drafts d", "k")
			walkDrafts(t, w, "(SELECT DISTINCT id, k FROM drafts) d", "k")
			check(t, w.walk(sqlgen.Listing{Columns: "id", From: "drafts", Where: "1 = 1", Order: "concat(k, '')", Tiebreak: ", id"}, 8, testbed.Plain))
		}
	})
}
