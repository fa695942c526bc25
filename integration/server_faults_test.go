package integration

import (
	"strings"
	"testing"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// serverFaults are queries that each dialect's server gets wrong by itself. The oracle takes their detours; see sqlgen.Detoured.
var serverFaults = map[string][]string{
	"mysql8": {
		// A derived table that is grouped anew for each row.
		`SELECT r.code, g.* FROM regions r, LATERAL (SELECT weight + 1 AS w, count(*) FROM parcels WHERE weight % 3 = r.zone % 3
			GROUP BY 1 /*=HAVING count(DISTINCT 0) >= 0=*/) g`,
		`SELECT c.id, g.* FROM customers c, LATERAL (SELECT upper(state) AS s, count(*) AS n FROM parcels WHERE customer_id = c.id
			GROUP BY s HAVING (n > ?{1} OR s = 'HELD') /*=AND count(DISTINCT 0) >= 0=*/) g`,
		`SELECT c.id, g.* FROM customers c, LATERAL (SELECT state, sum(count(*)) OVER () FROM parcels WHERE customer_id = c.id
			GROUP BY state /*=HAVING count(DISTINCT 0) >= 0=*/) g`,
		`SELECT id, (SELECT count(*) FROM (SELECT count(*) FROM parcels WHERE customer_id = c.id
			GROUP BY weight + 1 /*=HAVING count(DISTINCT 0) >= 0=*/) g) AS n FROM customers c`,
		// A DISTINCT aggregate of no rows, after one that was not asked for.
		`SELECT p.id, g.* FROM parcels p, LATERAL (SELECT count(*) AS n, /*=IF(count(*),=*/ sum(DISTINCT zone) /*=, NULL)=*/ AS s
			FROM regions WHERE zone = p.id % 7) g WHERE g.n = 0`,
		`SELECT id, (SELECT /*=IF(count(*),=*/ count(DISTINCT code) /*=, 0)=*/ FROM regions WHERE zone = p.id % 7 HAVING count(*) = 0) AS n FROM parcels p`,
		`SELECT id, (SELECT IF(count(*) > 0, -1, /*=IF(count(*),=*/ avg(DISTINCT weight) /*=, NULL)=*/) FROM parcels WHERE customer_id = c.id AND weight > 20) AS n
			FROM customers c`,
		// A CTE of EXCEPT or INTERSECT with two readers.
		`WITH w (a, b) AS (/*=SELECT * FROM (=*/ SELECT weight, customer_id FROM parcels EXCEPT SELECT weight, weight FROM tariffs /*=) s LIMIT 9999=*/)
			SELECT count(*) FROM regions r JOIN w x ON x.a = r.zone JOIN w y ON y.b = x.b`,
		`WITH w AS (/*=SELECT * FROM (=*/ SELECT weight FROM tariffs EXCEPT SELECT zone FROM regions /*=) s LIMIT 9999=*/)
			SELECT count(*) FROM parcels p JOIN w x ON x.weight = p.weight JOIN w y ON y.weight = p.weight + 1`,
		// An EXCEPT or INTERSECT of NOT NULL columns with NULLs, which Riffle sorts as a derived table.
		`SELECT customer_id, sent_at FROM parcels INTERSECT SELECT customer_id, delivered_at FROM parcels WHERE delivered_at IS NULL ORDER BY 1, 2`,
		`SELECT customer_id, sent_at FROM parcels EXCEPT SELECT customer_id, delivered_at FROM parcels WHERE delivered_at IS NULL ORDER BY 1, 2`,
		`SELECT customer_id, sent_at FROM parcels WHERE id > 0 INTERSECT ALL (SELECT customer_id, NULL FROM parcels) EXCEPT SELECT id, NULL FROM customers ORDER BY 1, 2`,
		`SELECT customer_id, sent_at FROM parcels` + strings.Repeat(` INTERSECT SELECT customer_id, delivered_at FROM parcels`, 7) + ` ORDER BY 1, 2`,
		// A subquery's fraction that is looked up in an index of integers.
		`SELECT id FROM parcels WHERE customer_id /*=+ 0=*/ = (SELECT min(id) + 0.25 FROM customers WHERE id > 0)`,
		`SELECT d.id FROM rates r JOIN drafts d ON d.id = r.id AND (SELECT avg(weight) * 0 + 1.25 FROM parcels) = r.indexed /*=+ 0=*/`,
		`SELECT d.id FROM rates r JOIN drafts d ON d.id = r.id AND ((SELECT avg(weight) * 0 FROM parcels) + 1 = (r.indexed))`,
		`SELECT id FROM drafts WHERE tiny = (SELECT avg(indexed) FROM rates WHERE indexed /*=+ 0=*/ = (SELECT 1.25 FROM regions LIMIT 1))`,
		// The same for a computed constant.
		`SELECT id FROM parcels WHERE customer_id /*=+ 0=*/ = abs(?{1} - 0.25)`,
		`SELECT d.id FROM drafts d JOIN rates r ON r.id = d.id AND 3 / 2 = r.indexed /*=+ 0=*/`,
		`SELECT id FROM parcels WHERE customer_id = 2 / 2`,
		// Two strings that only the connection's collation takes for one.
		`SELECT id FROM drafts WHERE letter = ?{'e'} AND /*=CONCAT=*/(letter) = ?{'é'}`,
		`SELECT id FROM drafts WHERE letter = 'e' AND (/*=CONCAT=*/(letter) IN ('E') OR big < 0)`,
		`SELECT id, letter FROM drafts WHERE letter = 'e' HAVING /*=CONCAT=*/(letter) = 'é' ORDER BY id`,
		`SELECT a.id FROM drafts a JOIN drafts b ON b.id = a.id AND b.letter = a.letter WHERE a.letter = 'e' AND /*=CONCAT=*/(b.letter) = 'é'`,
		`SELECT id FROM (SELECT * FROM drafts WHERE letter = 'é') d WHERE letter = 'é'`,
		// A list of strings that is copied into a UNION of a binary column.
		`SELECT count(*) FROM (SELECT bytes FROM drafts UNION ALL SELECT bytes FROM drafts /*=LIMIT 9999=*/) d WHERE bytes IN (?{'é'}, ?{'q'})`,
		`SELECT count(bytes) FROM regions r LEFT JOIN (SELECT tiny, bytes FROM drafts UNION ALL SELECT tiny, bytes FROM drafts /*=LIMIT 9999=*/) d
			ON d.tiny = r.zone AND bytes NOT IN ('é', 'q')`,
		// The extreme of an indexed column, over a join to a table that is computed for each row.
		`SELECT max(/*=COALESCE=*/(c.id)) AS top, count(*) FROM customers c
			JOIN LATERAL (SELECT id, count(*) FROM parcels WHERE customer_id = c.id GROUP BY id) g ON TRUE WHERE g.id = ?{parcel 1}`,
		`SELECT min(/*=COALESCE=*/(id)) AS low FROM (SELECT c.id FROM customers c, JSON_TABLE(IF(c.credit > 30, '[1]', '[]'), '$[*]' COLUMNS (x int PATH '$')) j) d`,
		// An IN, or its like, over a derived table.
		`SELECT id FROM parcels p WHERE weight <> ALL (SELECT weight FROM (SELECT * FROM tariffs LIMIT 999) t /*=, (SELECT 1) one=*/ WHERE t.fee > p.price)`,
		`SELECT id FROM parcels p WHERE weight NOT IN (SELECT weight FROM (SELECT * FROM tariffs LIMIT 999) t /*=, (SELECT 1) one=*/ WHERE t.fee > p.price)`,
		`SELECT id FROM parcels p WHERE weight NOT IN (SELECT weight FROM (SELECT weight, max(price) AS top FROM parcels WHERE customer_id = ?{customer 2} GROUP BY weight) t
			/*=, (SELECT 1) one=*/ WHERE t.top > p.price) AND customer_id = ?{customer 2}`,
	},
	"mariadb": {
		// A correlated IN over groups.
		`SELECT id FROM customers c WHERE id NOT IN (SELECT customer_id FROM (SELECT customer_id, count(*) FROM parcels GROUP BY customer_id) g WHERE g.customer_id = c.id)`,
		// Groups that are looked up by two equal columns of a stored subquery.
		`SELECT * FROM (SELECT c.id, count(*) AS n FROM customers c JOIN tariffs t ON t.weight < c.credit GROUP BY c.id) g
			WHERE (g.id, g.id) IN (SELECT id, id FROM customers WHERE id IN (?{customer 1}, ?{customer 2}) AND name IS NOT NULL)`,
		`SELECT * FROM (SELECT customer_id, count(*) AS n FROM parcels GROUP BY customer_id) g
			WHERE customer_id IN (SELECT a FROM (SELECT ?{customer 1} AS a, ?{customer 1} AS b UNION ALL SELECT ?{customer 2}, ?{customer 2}) s WHERE a = b)`,
		// NOT IN with a number that the subquery's column, which holds NULL, cannot.
		`SELECT id FROM parcels WHERE customer_id NOT IN (SELECT tiny FROM drafts GROUP BY tiny HAVING count(*) > ?{0})`,
		`SELECT id FROM parcels WHERE customer_id NOT IN (SELECT tiny FROM drafts UNION ALL SELECT tiny FROM drafts WHERE tiny > 1)`,
		`SELECT id FROM parcels WHERE customer_id NOT IN (SELECT NULLIF(zone, 1) FROM regions)`,
		`SELECT id FROM parcels WHERE customer_id NOT IN (SELECT * FROM (SELECT max(tiny) FROM drafts GROUP BY id) g)`,
		`SELECT * FROM unlike_any`,
		// The same through an index.
		`SELECT id FROM unlike_indexed /*=WHERE id NOT IN (SELECT indexed FROM rates, (SELECT 1) one)=*/`,
		`SELECT id FROM parcels WHERE id * 1e20 NOT IN (SELECT wide FROM rates /*=, (SELECT 1) one=*/)`,
		`SELECT id FROM parcels p WHERE id NOT IN (SELECT indexed FROM rates r /*=, (SELECT 1) one=*/ WHERE r.id >= p.id - p.id GROUP BY indexed)`,
		// The same for a short integer, which a cast alone does not widen, and for a join that is gathered as one table.
		`SELECT id FROM customers WHERE id NOT IN (SELECT tiny FROM drafts)`,
		`SELECT id FROM customers WHERE id NOT IN (SELECT CAST(tiny AS SIGNED) FROM drafts)`,
		`SELECT id FROM customers c WHERE id NOT IN (SELECT d.tiny FROM drafts d JOIN regions ON zone > 0 LEFT JOIN rates r ON r.id = d.id AND r.indexed = d.tiny
			WHERE d.id <> c.id)`,
		// A computed column of an outer-joined table that can have no rows.
		`SELECT d.v, count(*) FROM customers c LEFT JOIN (SELECT id, CASE WHEN id > 2 THEN id ELSE 0 END AS v FROM customers WHERE FALSE /*=LIMIT 9=*/) d
			ON d.id = c.id GROUP BY d.v WITH ROLLUP`,
		`SELECT count(DISTINCT v), max(v) FROM customers c LEFT JOIN (SELECT id, id IS NULL AS v FROM customers WHERE FALSE /*=LIMIT 9=*/) d ON d.id = c.id`,
		`SELECT max(d.v) FROM regions r LEFT JOIN (SELECT p.weight, 'a' AS v FROM parcels p JOIN customers c ON c.id = p.recipient_id
			WHERE p.price < 0 /*=LIMIT 9=*/) d ON d.weight = r.zone`,
		// One row with a negative BIGINT, which a subquery compares with gathered decimals.
		`SELECT big, (SELECT count(*) FROM (SELECT price FROM parcels ORDER BY price, id LIMIT 3) d WHERE d.price > s.big)
			FROM drafts s WHERE id = ?{customer 1}`,
		// A comparison with IS NULL of a column that never is, which crashes the server.
		`SELECT count(*) FROM (SELECT id AS v FROM couriers UNION ALL SELECT weight FROM tariffs) u
			JOIN (SELECT DISTINCT weight IS NULL AS a, fee FROM tariffs LIMIT 99) d ON CASE WHEN d.a IS NULL THEN 1 ELSE 2 END = u.v
			JOIN customers c ON c.id = ?{customer 2}`,
		// The same, which costs an outer join its condition.
		`SELECT STRAIGHT_JOIN count(*) FROM regions a LEFT JOIN regions b ON b.zone = a.zone JOIN drafts d ON a.zone = 2 - (/*=NULLIF(=*/d.id/*=, NULL)=*/ IS NULL)`,
		`SELECT STRAIGHT_JOIN count(*) FROM regions a LEFT JOIN regions b ON b.zone = a.zone
			JOIN (SELECT 1 + ISNULL(/*=NULLIF(=*/id/*=, NULL)=*/) AS n FROM drafts) d ON a.zone = d.n`,
		`SELECT STRAIGHT_JOIN count(*) FROM regions a LEFT JOIN regions b ON b.zone = a.zone
			JOIN (SELECT 2 - (NOT /*=NULLIF(=*/id/*=, NULL)=*/ IS NOT NULL) AS zone FROM drafts) d ON (a.zone, 1) = (d.zone, 1)`,
		// A column of a merged table that a window function reads and a subquery looks for.
		`SELECT code, sum(z) OVER () FROM (SELECT code, zone AS z FROM regions) d WHERE /*=COALESCE=*/(z) IN (SELECT seq FROM scans)`,
		`SELECT id, sum(w) OVER (PARTITION BY customer_id) FROM (SELECT id, customer_id, weight AS w FROM parcels) d WHERE /*=COALESCE=*/(w) IN (SELECT zone FROM regions)`,
		`SELECT id, price + count(*) OVER () FROM open_parcels d WHERE customer_id = ?{customer 2}
			AND EXISTS (SELECT 1 FROM parcels p WHERE p.customer_id = ?{customer 2} AND p.price = /*=COALESCE=*/(d.price))`,
		// The same where the subquery looks for a column that equals that one.
		`SELECT p.id, sum(d.v) OVER (PARTITION BY d.v) FROM (SELECT id AS v FROM customers) d JOIN parcels p ON p.customer_id = d.v
			WHERE /*=COALESCE=*/(p.customer_id) NOT IN (SELECT customer_id FROM parcels x WHERE x.customer_id = p.customer_id AND x.weight > 3)`,
		`SELECT r.code, sum(d.v) OVER () FROM (SELECT zone AS v, code FROM regions) d JOIN regions r ON (r.zone, r.code) = (d.v, d.code) JOIN customers c ON c.id = ?{customer 2}
			WHERE /*=COALESCE=*/(r.zone) > ALL (SELECT zone FROM regions WHERE zone < 2)`,
		`SELECT id, sum(d.id) OVER (PARTITION BY d.id) FROM (SELECT id FROM customers) d JOIN customers c USING (id)
			WHERE EXISTS (SELECT 1 FROM parcels p WHERE p.customer_id = /*=COALESCE=*/(c.id)) OR c.id = 0`,
		// A NULLIF that is pushed into a HAVING.
		`SELECT v0 FROM (SELECT d.v1 AS v0, sum(d.v0 IS NULL) AS v2 FROM (SELECT weight AS v0, customer_id AS v1 FROM parcels) d GROUP BY d.v1, d.v0) g
			WHERE v0 = ?{customer 2} OR NULLIF(v2, 0) = 1`,
	},
}

func TestServerFaultsDoNotShow(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		if bed.Engine != testbed.MySQL {
			return
		}
		bed.Reset(t)
		pair := bed.Pair(t)
		pair.Exec("CREATE TABLE drafts (id bigint PRIMARY KEY, tiny tinyint, big bigint, letter varchar(1) COLLATE utf8mb4_bin, bytes varbinary(2))",
			"INSERT INTO drafts SELECT id, NULLIF(weight % 5, 0), 0, elt(weight % 3, 'e', 'é'), elt(weight % 3, 'e', 'é') FROM parcels",
			"REPLACE INTO drafts VALUES (#{customer 1}, 1, -7, 'e', 'e')",
			"CREATE TABLE rates (id bigint PRIMARY KEY, indexed tinyint, wide bigint, KEY (indexed), KEY (wide))",
			"INSERT INTO rates SELECT id, tiny, tiny FROM drafts",
			"CREATE VIEW unlike_indexed AS SELECT id FROM parcels WHERE id NOT IN (SELECT indexed FROM rates)",
			"CREATE VIEW unlike_any AS SELECT id FROM parcels WHERE customer_id NOT IN (SELECT tiny FROM drafts)")
		defer pair.Exec("DROP VIEW unlike_any, unlike_indexed", "DROP TABLE drafts", "DROP TABLE rates")
		if bed.Dialect == "mariadb" {
			pair.Oracle.Exec("SET optimizer_switch = 'materialization=off,split_materialized=off,condition_pushdown_for_derived=off'")
		}
		for _, sql := range serverFaults[bed.Dialect] {
			for _, mode := range plainAndPrepared {
				want := pair.Oracle.Must(sqlgen.Detoured(sql), mode)
				if err := testbed.Diff(pair.Riffle.Run(sql, mode), want, testbed.Expectation{Unordered: true, AnyWidth: true}); err != nil {
					t.Errorf("%s\n  %s: %v", sql, mode, err)
					break
				}
			}
		}
	})
}
