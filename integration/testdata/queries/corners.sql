# a sorted union of unsharded tables, sent to the shards
SELECT p.id FROM parcels p JOIN (SELECT weight AS w FROM tariffs UNION ALL SELECT zone FROM regions ORDER BY w DESC LIMIT 3) u ON u.w = p.weight ORDER BY p.id

# IN over gathered rows keeps its other conditions
SELECT t.weight FROM tariffs t WHERE t.weight < 0 OR t.weight IN (SELECT p.weight FROM parcels p WHERE p.price > t.fee * 20) ORDER BY 1
SELECT t.weight FROM tariffs t WHERE NULLIF(t.weight, 4) NOT IN (SELECT s.seq FROM scans s WHERE s.parcel_id = t.weight) ORDER BY 1
SELECT c.id FROM customers c WHERE c.id IN (?{customer 1}, ?{customer 2}) AND (NULLIF(c.credit, c.credit), c.id) NOT IN (SELECT s.seq, s.parcel_id FROM scans s WHERE s.seq = 2 AND s.delay = 2) ORDER BY 1
SELECT count(*) FROM parcels p WHERE p.weight NOT IN (SELECT t.weight FROM tariffs t WHERE t.fee = p.price)
SELECT count(*) FROM parcels p WHERE (p.weight, p.weight) NOT IN (SELECT t.weight, t.weight FROM tariffs t WHERE t.fee = p.price)
SELECT count(*) FROM parcels p WHERE p.price < 0 OR p.weight IN (SELECT t.weight FROM tariffs t WHERE t.fee * 10 > p.price)
SELECT count(*) FROM parcels p WHERE p.weight NOT IN (SELECT q.weight FROM parcels q WHERE q.recipient_id = p.customer_id AND q.price > 90)
SELECT count(*) FROM customers c WHERE c.credit < 0 OR c.id IN (SELECT p.recipient_id FROM parcels p WHERE p.price < c.credit AND p.weight = 3)

# an input of one row, or none, is no constant to the client
SELECT DISTINCT c.name FROM customers c JOIN parcels p ON p.recipient_id = c.id WHERE c.id + 0 = ?{customer 3} ORDER BY 1 LIMIT ?{10} OFFSET ?{10}
SELECT DISTINCT c.name FROM customers c JOIN parcels p ON p.recipient_id = c.id WHERE c.id + 0 = ?{customer 3} ORDER BY 1 LIMIT ?{10} OFFSET ?{0}
SELECT DISTINCT c.name FROM parcels p LEFT JOIN customers c ON p.recipient_id = c.id AND c.credit < -9999 WHERE p.weight = 3 LIMIT 3 OFFSET 1
SELECT DISTINCT c.name FROM customers c JOIN parcels p ON p.recipient_id = c.id GROUP BY c.name, p.state HAVING count(*) > 3 OR c.name < 'c' ORDER BY 1 LIMIT 5 OFFSET 2
mysql: SELECT plan, count(*) FROM customers WHERE id + 0 = ?{customer 3} GROUP BY plan WITH ROLLUP

# mysql: _rowid is the integer key
SELECT p._rowid, c._rowid FROM parcels p JOIN customers c ON c.id = p.recipient_id ORDER BY p._rowid LIMIT 5
SELECT _rowid, rank() OVER (ORDER BY credit) FROM customers ORDER BY _rowid
SELECT credit AS _rowid FROM customers WHERE _rowid > ?{customer 3} ORDER BY _rowid, id LIMIT 5
SELECT s._rowid FROM scans s JOIN customers c ON c.id = s.parcel_id -- error

# an enum that is gathered through a derived table keeps its labels
SELECT d.plan, count(*) FROM (SELECT id, plan FROM customers) d JOIN parcels p ON p.recipient_id = d.id GROUP BY d.plan ORDER BY d.plan
SELECT d.id, d.plan, rank() OVER (ORDER BY d.plan) FROM (SELECT id, plan FROM customers) d ORDER BY d.id
WITH w AS (SELECT id, plan, credit FROM customers WHERE credit > 0) SELECT a.id, a.plan FROM w a JOIN customers b ON b.plan = a.plan AND b.credit < a.credit GROUP BY a.id, a.plan ORDER BY a.id

# a window over gathered rows, beside IN
SELECT sum(d.w) OVER (PARTITION BY d.w), d.w FROM (SELECT weight AS w FROM parcels ORDER BY price, id LIMIT 30) d WHERE d.w IN (SELECT seq FROM scans) ORDER BY 2
SELECT sum(d.w) OVER (PARTITION BY d.w), d.w FROM (SELECT weight AS w FROM parcels ORDER BY price, id LIMIT 30) d WHERE d.w IN (SELECT weight FROM tariffs) ORDER BY 2
SELECT sum(d.w) OVER (PARTITION BY d.w), d.w FROM (SELECT max(weight) AS w FROM parcels GROUP BY customer_id) d WHERE d.w IN (SELECT weight FROM tariffs WHERE fee > 1) ORDER BY 2
SELECT sum(p.weight) OVER (PARTITION BY p.weight), p.weight FROM parcels p WHERE p.price > 90 AND p.weight IN (SELECT seq FROM scans) ORDER BY 2

# a page of a reference table, read twice beside gathered rows
WITH w AS (SELECT zone, code FROM regions ORDER BY code DESC LIMIT 4) SELECT a.zone, b.code, p.id FROM w a LEFT JOIN parcels p ON p.weight = a.zone AND p.price > 95 LEFT JOIN w b ON b.code = a.code ORDER BY 2, 3
WITH w AS (SELECT zone FROM regions ORDER BY code DESC LIMIT 4) SELECT a.zone, (SELECT count(*) FROM w b WHERE b.zone = p.weight) FROM w a LEFT JOIN parcels p ON p.weight = a.zone AND p.price > 95 ORDER BY 1, 2

# a union's ORDER BY names its own column, not an outer one
SELECT state, count(*) FROM parcels WHERE price < 0 OR weight IN (SELECT u.weight FROM (SELECT zone AS weight FROM regions UNION ALL SELECT seq FROM scans ORDER BY weight DESC LIMIT 5) u) GROUP BY state ORDER BY state
SELECT p.id FROM parcels p JOIN customers c ON c.id = p.customer_id WHERE p.weight = (SELECT zone AS weight FROM regions UNION ALL SELECT seq FROM scans WHERE delay = p.weight ORDER BY weight LIMIT 1) ORDER BY p.id

# a window over a join with gathered rows, filtered by subqueries
WITH d AS (SELECT DISTINCT weight AS w, price FROM parcels WHERE price < 9), j AS (SELECT r.code, d.w FROM regions r JOIN d ON d.w = r.zone) SELECT code, w, sum(w) OVER (PARTITION BY code) FROM j WHERE w IN (SELECT price FROM d) OR w = 99 ORDER BY 1, 2

# fractions that are looked for among gathered integers
SELECT code, zone + 0.4 IN (SELECT seq FROM scans) FROM regions ORDER BY code
SELECT code, zone + 0.4 = ANY (SELECT seq FROM scans) FROM regions ORDER BY code
SELECT code, zone + 0.4 NOT IN (SELECT seq FROM scans UNION SELECT weight FROM tariffs) FROM regions ORDER BY code
SELECT code, zone + 0.4 IN (SELECT max(weight) FROM parcels GROUP BY weight) FROM regions ORDER BY code
SELECT code, zone + 0.4 IN (SELECT w FROM (SELECT DISTINCT weight AS w FROM parcels) d) FROM regions ORDER BY code
SELECT code, zone + 0.4 IN (SELECT weight FROM parcels WHERE weight < 9) FROM regions WHERE code = 'AQ'

# mariadb: a derived table of distinct NULL tests
SELECT count(*) FROM (SELECT DISTINCT id IS NULL AS lacks FROM parcels) d, regions r WHERE r.zone = CASE WHEN d.lacks IS NULL THEN 1 ELSE 2 END -- refused
SELECT count(*) FROM (SELECT id IS NULL AS lacks FROM parcels GROUP BY 1) d, regions r WHERE r.zone = CASE WHEN d.lacks IS NULL THEN 1 ELSE 2 END

# mariadb: brackets that hide no column from ORDER BY
(SELECT state FROM parcels) ORDER BY price DESC, id LIMIT ?{7}
((SELECT p.state FROM parcels p WHERE weight > ?{2})) ORDER BY p.id
(SELECT state FROM parcels GROUP BY state) ORDER BY count(*), state
(SELECT state FROM parcels ORDER BY id LIMIT 9) ORDER BY price -- error

# a window over a WITH entry that one shard must compute for all
WITH v AS (SELECT zone, code FROM regions ORDER BY zone LIMIT 0), w AS (SELECT zone, max(code) AS code FROM v GROUP BY zone) SELECT p.id, w.code, rank() OVER (ORDER BY p.price) FROM parcels p JOIN customers c ON c.id = p.recipient_id LEFT JOIN w ON w.zone = p.weight WHERE p.price < 9 AND NOT EXISTS (SELECT 1 FROM w x WHERE x.zone = c.credit) ORDER BY p.id
