# postgres: functions that are named as aggregates are
CREATE TABLE drafts (id bigint PRIMARY KEY, n int, m bigint)
INSERT INTO drafts VALUES (#{customer 0}, 1, 1), (#{customer 1}, 2, 2), (#{customer 2}, 3, 3), (#{customer 4}, 4, 4)
CREATE SCHEMA namesakes
CREATE FUNCTION namesakes.step(int, int) RETURNS int LANGUAGE sql IMMUTABLE STRICT AS 'SELECT $1 + 1'
CREATE AGGREGATE namesakes.max(int) (sfunc = namesakes.step, stype = int, initcond = 100)
CREATE AGGREGATE namesakes.sum(int) (sfunc = namesakes.step, stype = int, initcond = 100)
CREATE FUNCTION namesakes.count(drafts) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 5'
CREATE EXTENSION citext SCHEMA namesakes
SELECT namesakes.max(n), max(m) FROM drafts
SELECT namesakes.count(drafts) FROM drafts
SELECT namesakes.min(CAST(substr('aBCD', n, 1) AS namesakes.citext)) FROM drafts
SET search_path = namesakes, pg_catalog, public
SELECT max(n) FROM drafts
SELECT avg(n) FROM drafts
SELECT pg_catalog.max(n), pg_catalog.avg(n) FROM drafts
SELECT count(drafts) FROM drafts
RESET search_path
DROP SCHEMA namesakes CASCADE
DROP TABLE drafts

# postgres: gathered columns keep their domains, and views their row types
CREATE SCHEMA domains
CREATE DOMAIN domains.pos AS numeric(6,2) NOT NULL CHECK (VALUE > 0)
CREATE DOMAIN domains.word AS text COLLATE "C"
CREATE DOMAIN domains.doc AS json
CREATE DOMAIN domains.late AS int
CREATE FUNCTION domains.kind(domains.pos) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT 'pos'$$
CREATE FUNCTION domains.kind(numeric) RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT 'numeric'$$
CREATE TABLE drafts (id bigint PRIMARY KEY, d domains.pos, w domains.word, j domains.doc, l domains.late)
INSERT INTO drafts VALUES (#{customer 0}, 1, 'a', '{}', 1), (#{customer 1}, 2.5, 'B', NULL, 2), (#{customer 2}, 3, NULL, '1', 3)
ALTER DOMAIN domains.late ADD CHECK (VALUE > 2) NOT VALID
SELECT d, pg_typeof(d)::text, domains.kind(d), pg_typeof(j)::text, j::text, rank() OVER (ORDER BY w) FROM drafts ORDER BY id
SELECT domains.kind(d), count(*) OVER () FROM drafts WHERE d > ?{100}
SELECT domains.kind(b.d), b.d, count(*) OVER () FROM drafts a LEFT JOIN drafts b ON b.id = a.id AND b.d > 2
SELECT domains.kind(d), count(d), count(*), min(w) FROM (SELECT b.d, b.w, n FROM drafts a LEFT JOIN drafts b ON b.id = a.id AND b.d > 2, generate_series(1, 400) n ORDER BY n LIMIT 1200) q GROUP BY 1
SELECT l, count(*) OVER () FROM drafts
SELECT pg_typeof(l)::text, count(*) OVER () FROM drafts -- refused
SELECT pg_typeof(l)::text, count(*) OVER () FROM (SELECT l::int FROM drafts) q
CREATE VIEW domains.totals AS SELECT d, count(*) FROM drafts GROUP BY d
SELECT pg_typeof(totals)::text, totals::text, to_json(totals)::text FROM domains.totals
SELECT n, pg_typeof(x)::text, x::text FROM generate_series(1, 2) n LEFT JOIN domains.totals x ON x.d = n
DROP TABLE drafts CASCADE
DROP SCHEMA domains CASCADE

# postgres: a function in FROM is read by its alias
CREATE TABLE drafts (id bigint PRIMARY KEY, j jsonb)
INSERT INTO drafts VALUES (#{customer 0}, '{"t": [1, 2], "a": 1}'), (#{customer 1}, '{"t": [2, "x"], "a": 2}'), (#{customer 2}, '{"t": []}')
SELECT jsonb_agg(e ORDER BY e) FROM drafts, jsonb_array_elements(j->'t') e
SELECT string_agg(e, ',' ORDER BY e) FROM drafts, jsonb_array_elements_text(j->'t') e
SELECT e, count(*) OVER () FROM drafts, jsonb_array_elements(j->'t') e
SELECT e, count(*) FROM drafts, jsonb_array_elements_text(j->'t') e GROUP BY e ORDER BY 2 DESC, 1 LIMIT 2
SELECT e AS x, id AS e FROM drafts, jsonb_array_elements_text(j->'t') e ORDER BY x DESC, id LIMIT 3
SELECT jsonb_agg(e ORDER BY id, key) FROM drafts, jsonb_each(j) e
SELECT to_jsonb(e), count(*) OVER () FROM drafts, jsonb_to_record(j) e(a int)
SELECT (e).id, count(*) OVER () FROM drafts d, unnest(ARRAY[d]) e
SELECT n, key, count(*) OVER () FROM drafts, generate_series(1, 2) n, jsonb_each(j) e
SELECT (SELECT count(*) FROM generate_series(1, 3) n WHERE to_jsonb(n) > e), count(*) OVER () FROM drafts, jsonb_array_elements(j->'t') e
DROP TABLE drafts

# postgres: a primary key determines columns that have no equality
CREATE TABLE rates (g int PRIMARY KEY, js json, x xml, p point, jsa json[], v varchar(3))
CREATE TABLE drafts (id bigint PRIMARY KEY, g int, js json, p point, ps point[])
CREATE TABLE replies (id int, draft_id bigint, js json)
INSERT INTO rates VALUES (1, '{"a":  1}', '<a/>b', '(0.30000000000000004,1)', '{1,NULL}', 'a'), (2, NULL, NULL, NULL, NULL, NULL), (3, 'null', '', '(1,1)', '{}', '')
INSERT INTO drafts VALUES (#{customer 0}, 1, '{"a":  1}', '(0.30000000000000004,1)', '{}'), (#{customer 1}, 1, NULL, NULL, NULL), (#{customer 2}, 2, '2', '(1,2)', NULL)
INSERT INTO replies VALUES (1, #{customer 0}, '[1]'), (1, #{customer 1}, '[1]')
SELECT rates.*, count(d.id) FROM rates LEFT JOIN drafts d ON d.g = rates.g GROUP BY rates.g ORDER BY g
SELECT rates.*, jsa[1], count(d.id) FROM rates JOIN drafts d ON d.g = rates.g GROUP BY rates.g ORDER BY g
SELECT a.id, a.js, a.p, (SELECT a.p[1]), count(*) FROM drafts a JOIN drafts b ON b.g = a.g GROUP BY a.id ORDER BY 1
SELECT to_jsonb(r), count(*) FROM rates r JOIN drafts d ON d.g = r.g GROUP BY r.g
SELECT to_jsonb(r.*), count(*) FROM rates r JOIN drafts d ON d.g = r.g GROUP BY r.g -- refusable
SELECT id, jsonb_agg(r.* ORDER BY draft_id) FROM replies r GROUP BY id
SELECT a.ps, count(*) FROM drafts a JOIN drafts b ON b.g = a.g GROUP BY a.id -- refused
ALTER TABLE drafts DROP COLUMN ps
SELECT to_jsonb(a), count(*) FROM drafts a JOIN drafts b ON b.g = a.g GROUP BY a.id
SELECT a.*, count(*) FROM drafts a JOIN drafts b ON b.g = a.g GROUP BY a.id
SET extra_float_digits = 0
SELECT a.p[0] > 0.3, count(*) FROM drafts a JOIN drafts b ON b.g = a.g GROUP BY a.id
RESET extra_float_digits
DROP TABLE replies, drafts, rates

# postgres: a star that is an operand has its row's type
CREATE VIEW tally AS SELECT count(*) AS n, max(price) AS top FROM parcels
SELECT pg_typeof(v.*)::text, pg_typeof(ARRAY[(v.*)])::text, pg_typeof(ROW(v.*))::text, ROW(v.*)::text FROM tally v
SELECT (v.*)::text, COALESCE(v.*, NULL), v.* IS NULL, to_json(v.*), (v.*).n, (v.*).*, (v.*) FROM tally v
SELECT array_agg(v.*), count(v.*) FROM customers c LEFT JOIN tally v ON v.n = c.id
SELECT pg_typeof(public.tally.*)::text, to_json(public.tally.*) FROM tally
SELECT pg_typeof(p.*)::text, to_json(p.*), count(*) OVER () FROM parcels p ORDER BY id LIMIT 1
SELECT array_agg(p.*) OVER (ORDER BY id) FROM parcels p ORDER BY id LIMIT 1
SELECT pg_typeof(c.*)::text, to_json(c.*), count(p.*) FROM customers c LEFT JOIN parcels p ON p.price = c.credit GROUP BY c.id ORDER BY c.id LIMIT 3
SELECT pg_typeof(p.*)::text, p.* IS NULL, to_json(p.*) FROM customers c LEFT JOIN parcels p ON p.price = c.credit ORDER BY c.id, p.id LIMIT 30
SELECT (SELECT pg_typeof(p.*)::text FROM customers c WHERE c.credit > p.price LIMIT 1) FROM parcels p ORDER BY p.id LIMIT 3
DROP VIEW tally

# postgres: a column of USING has its sides' common type
CREATE TABLE drafts (id bigint PRIMARY KEY, n smallint, m int, word text COLLATE "C")
CREATE TABLE replies (draft_id bigint, n bigint, m numeric, word text)
INSERT INTO drafts VALUES (#{customer 0}, 30000, 1, 'a'), (#{customer 1}, 2, 3, 'B'), (#{customer 2}, 3, 5, 'c')
INSERT INTO replies VALUES (#{customer 1}, 30000, 1, 'a'), (#{customer 2}, 2, 3, 'B'), (#{customer 3}, 4, 7, 'D')
CREATE TABLE rates (n bigint, m numeric, word text)
INSERT INTO rates VALUES (30000, 1, 'a'), (2, 3, 'B'), (4, 7, 'D')
SELECT * FROM rates r NATURAL RIGHT JOIN (SELECT n, id FROM drafts) d WHERE EXISTS (SELECT FROM replies e WHERE e.n = r.n) ORDER BY d.id LIMIT 5
SELECT n * n, m / 2 FROM drafts d JOIN rates r USING (n, m) WHERE EXISTS (SELECT FROM replies e WHERE e.n = r.n) ORDER BY d.id LIMIT 5
SELECT n * n, m / 2 FROM drafts d LEFT JOIN rates r USING (n, m) WHERE d.n IN (SELECT n FROM replies) ORDER BY d.id LIMIT 5
SELECT * FROM drafts JOIN rates USING (n, m, word) ORDER BY m LIMIT 5
SELECT * FROM replies LEFT JOIN drafts USING (word) ORDER BY word
SELECT * FROM replies JOIN (SELECT word FROM drafts) d USING (word) ORDER BY word LIMIT 5
SELECT min(word), max(word), sum(m / 2), sum(n) FROM rates JOIN drafts USING (n, m, word)
SELECT m, count(*) FROM drafts LEFT JOIN rates USING (m) GROUP BY m ORDER BY m
SELECT DISTINCT * FROM drafts LEFT JOIN rates USING (m) ORDER BY id
SELECT m / 2 FROM (SELECT * FROM drafts LEFT JOIN (VALUES (1.0), (3.0)) v (m) USING (m)) j ORDER BY 1
SELECT id, n FROM drafts JOIN unnest(ARRAY[#{customer 0}, #{customer 2}]) u (id) USING (id) ORDER BY id LIMIT 2
SELECT id, count(*) FROM drafts JOIN (VALUES (#{customer 0}), (#{customer 2})) v (id) USING (id) GROUP BY id ORDER BY id LIMIT 2
ALTER TABLE rates ALTER word TYPE varchar(5)
SELECT * FROM rates r RIGHT JOIN (SELECT word, draft_id FROM replies) e USING (word) WHERE EXISTS (SELECT FROM drafts d WHERE d.n = r.n) ORDER BY draft_id LIMIT 5
SELECT * FROM (SELECT word, draft_id FROM replies) e LEFT JOIN rates r USING (word) WHERE EXISTS (SELECT FROM drafts d WHERE d.n = r.n) ORDER BY draft_id LIMIT 5
UPDATE drafts SET n = 1 WHERE id IN (SELECT id FROM drafts JOIN (VALUES (#{customer 0})) v (id) USING (id))
DROP TABLE drafts, replies, rates
