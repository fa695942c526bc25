# a group that is a subquery of another shard's rows
SELECT (SELECT credit FROM customers c WHERE c.id = p.recipient_id) AS credit, count(*) FROM parcels p GROUP BY 1 ORDER BY 1
SELECT (SELECT fee FROM tariffs t WHERE t.weight = p.weight) AS fee, count(*) FROM parcels p GROUP BY fee ORDER BY 1

# subqueries that are narrowed by the outer rows
SELECT id, (SELECT credit FROM customers c WHERE c.id = p.recipient_id) FROM parcels p ORDER BY price * 2, id LIMIT ?{20} OFFSET 3
SELECT p.id, (SELECT count(*) FROM scans s WHERE s.parcel_id = p.id) FROM parcels p JOIN customers c ON c.id = p.customer_id ORDER BY c.credit, p.id LIMIT 20
SELECT id FROM customers c WHERE credit > 40 AND NOT EXISTS (SELECT 1 FROM parcels p WHERE p.recipient_id = c.id AND weight > 20) ORDER BY id
postgres: SELECT p.id, l.name FROM parcels p LEFT JOIN LATERAL (SELECT name FROM customers c WHERE c.id = p.recipient_id LIMIT 1) l ON true ORDER BY p.id LIMIT 5

# rows that the shards drop
SELECT count(*) FROM customers WHERE id IN (SELECT recipient_id FROM parcels)
SELECT weight FROM parcels EXCEPT ALL SELECT zone FROM regions ORDER BY 1
postgres: SELECT price FROM parcels ORDER BY price OFFSET 2 ROWS FETCH FIRST 3 ROWS WITH TIES
mariadb: SELECT price FROM parcels ORDER BY price OFFSET 2 ROWS FETCH FIRST 3 ROWS WITH TIES
postgres: SELECT DISTINCT ON (1, weight % 2) state, id FROM parcels ORDER BY state, weight % 2, price DESC, id LIMIT 4 OFFSET 1
postgres: SELECT * FROM (SELECT id FROM parcels ORDER BY price DESC, id) t LIMIT ?{5} OFFSET 2 -- ordered
postgres: WITH x AS (SELECT id FROM parcels ORDER BY price, id) SELECT * FROM x LIMIT ?{4} OFFSET ?{2} -- ordered
postgres: (SELECT id FROM parcels ORDER BY price DESC, id) LIMIT ?{5} -- ordered

# postgres: whole rows that an outer join did not find
SELECT count(p.*), count(c.*), count(c) FROM parcels p LEFT JOIN customers c ON c.id = p.customer_id AND c.credit > 5
SELECT p.id, c::text, to_json(c) FROM parcels p LEFT JOIN customers c ON c.id = p.recipient_id ORDER BY p.id LIMIT 30
SELECT p.xmin FROM parcels p JOIN customers c ON c.id = p.recipient_id -- refused

# postgres: rows without a named type
SELECT id FROM parcels ORDER BY (weight + 1, price), id LIMIT 5 OFFSET 5
SELECT (weight, state) AS r, count(*) FROM parcels GROUP BY 1 ORDER BY 1 LIMIT 3
SELECT json_agg(t) FROM (SELECT id, ARRAY(SELECT ROW(p.id, p.state) FROM parcels p WHERE p.customer_id = c.id ORDER BY p.id) ps FROM customers c ORDER BY id LIMIT 3) t

# stars
postgres: SELECT * FROM (SELECT * FROM parcels p JOIN customers c ON c.id = p.customer_id) t ORDER BY 10, 1 LIMIT 5
postgres: SELECT DISTINCT * FROM (SELECT weight + 1, weight % 2 FROM parcels) t ORDER BY 1
postgres: SELECT public.parcels.*, name FROM public.parcels JOIN customers ON customers.id = public.parcels.recipient_id ORDER BY 1 LIMIT 2
mysql: SELECT shop.parcels.*, name FROM shop.parcels JOIN shop.customers ON shop.customers.id = shop.parcels.recipient_id ORDER BY 1 LIMIT 2

# rarer syntax
postgres: SELECT j.id FROM parcels JOIN customers USING (id) AS j ORDER BY 1
postgres: SELECT ltrim, plan_kind FROM (SELECT trim(leading from label), CAST('plus' AS public."plan_kind") FROM parcels ORDER BY id LIMIT 2) t
postgres: SELECT x.* FROM parcels p, xmltable('/a' PASSING xmlelement(name a, p.state) COLUMNS s text PATH '.', n FOR ORDINALITY) x ORDER BY p.id LIMIT 2
mysql: SELECT count(*) FROM {oj parcels p LEFT OUTER JOIN customers c ON c.id = p.customer_id} WHERE sent_at > {ts '2025-01-05 00:00:00'}
mysql: SELECT count(*) FROM parcels p JOIN customers c JOIN regions r ON r.code = c.region ON c.id = p.customer_id
mariadb: SELECT count(*) FROM parcels WHERE rownum() <= 5 -- refused

# mysql: aliases in HAVING and in subqueries
SELECT id, price * 2 AS d FROM parcels HAVING d > ?{230} ORDER BY id
SELECT customer_id, weight + 1 AS w, count(*) FROM parcels GROUP BY customer_id, w HAVING w > 23 ORDER BY 1, 2
SELECT id, weight AS w FROM parcels ORDER BY (SELECT fee FROM tariffs WHERE tariffs.weight = w), id LIMIT 3

# mysql: the hidden digits of quotients
SELECT avg(price / 3), sum(price / weight), sum(price / 100) FROM parcels
SELECT max(price / 7) * 7000000, max(price / 7), round(min(price / 7), 8) FROM parcels
SELECT id FROM parcels WHERE price / 7 = (SELECT max(price / 7) FROM parcels)
SELECT id FROM parcels WHERE price / ?{7} = (SELECT price / ?{7} FROM parcels ORDER BY price DESC, id LIMIT 1)
mysql8: SELECT id FROM parcels WHERE weight / 3 IN (SELECT weight / 3 FROM parcels WHERE weight = 7)
SELECT id, (SELECT avg(price) FROM parcels WHERE customer_id = ?{customer 1}) * 1000000 FROM customers
SELECT sum(r) FROM (SELECT price / 7 AS r FROM parcels) d
SELECT p.id, d.r * 1000000 FROM parcels p JOIN (SELECT id, credit / 7 AS r FROM customers) d ON d.id = p.recipient_id
SELECT p.id FROM parcels p JOIN (SELECT price / 7 AS r FROM parcels) d ON d.r = p.price / 7 WHERE p.weight = 7
SELECT count(*), round(min(price / weight), 8), max(CASE WHEN weight > ?{6} THEN price / weight ELSE 0 END) * 1000000 FROM parcels
SELECT round(max(price / 7), 8) FROM parcels WHERE weight < 0
SELECT id FROM parcels WHERE price / 7 = (SELECT max(price / 7) FROM parcels) ORDER BY id LIMIT 3
SELECT id FROM parcels WHERE price > (SELECT price / weight FROM parcels WHERE id = ?{parcel 7}) ORDER BY id LIMIT 3
SELECT (SELECT sum(price) / 7 FROM parcels GROUP BY customer_id ORDER BY 1 DESC LIMIT 1) * 1000000
SELECT p.id, d.*, round(d.r * 100, 4) FROM parcels p LEFT JOIN (SELECT id, credit / 7 AS r FROM customers) d ON d.id = p.recipient_id
SELECT DISTINCT round(d.r, 3) FROM parcels p JOIN (SELECT id, credit / 7 AS r FROM customers) d ON d.id = p.recipient_id ORDER BY round(d.r, 3)

# mysql8: a constant determines a column
SELECT weight, count(*) FROM parcels WHERE weight = 7
SELECT weight, count(*) FROM parcels WHERE weight = -7
SELECT weight + 1 AS w, state, count(DISTINCT customer_id) FROM parcels WHERE weight = 7 GROUP BY state HAVING w > 3 ORDER BY weight, state
SELECT weight, sum(price / weight) FROM parcels WHERE weight = 7
SELECT c.id, c.name, c.joined, count(*) FROM customers c JOIN parcels p ON p.recipient_id = c.id WHERE c.id = #{customer 1}
SELECT plan, count(*) FROM customers WHERE plan = 'plus'
SELECT weight, count(*) FROM parcels WHERE weight = 7 OR weight = 8 -- error

# mysql: parameters in gathered expressions
SELECT max(price + ?{1}), sum(CASE WHEN state = ?{'held'} THEN price ELSE ?{0} END) FROM parcels
SELECT state, avg(CASE WHEN weight > ?{5} THEN ?{1} ELSE ?{0} END) FROM parcels GROUP BY state
SELECT greatest(price, ?{50}) AS floored, count(*) FROM parcels GROUP BY floored

# mysql: gathered JSON stays JSON
SELECT json_object('a', j) FROM (SELECT id, json_object('w', weight) j FROM parcels ORDER BY id LIMIT 3) t ORDER BY id
SELECT id FROM parcels ORDER BY json_extract(json_object('w', weight), '$.w'), id LIMIT 300

# mysql: gathered text gives way to another collation as it would have
SELECT count(*) FROM samples a JOIN samples b ON a.plain_text = b.bin_text
SELECT count(*) FROM samples a JOIN (SELECT concat('A', '') x, id FROM samples ORDER BY id LIMIT 3) b ON a.bin_text = b.x
SELECT count(*) FROM samples WHERE bin_text IN (SELECT plain_text FROM samples WHERE plain_text = 'a')
SELECT count(*) FROM parcels p JOIN (SELECT DISTINCT date_format(sent_at, 'books') m FROM parcels) t ON t.m = p.label
SELECT count(*) FROM samples a JOIN samples b ON a.swedish = b.unicode_text

# a large CTE that is read twice
WITH t AS (SELECT id, score FROM ledger ORDER BY id LIMIT 1100) SELECT count(*) FROM t a JOIN t b ON a.score = b.score WHERE a.score > ?{3}
WITH s (k, v) AS (SELECT id, score FROM ledger ORDER BY id LIMIT ?{1100}), t AS (SELECT v, count(*) n FROM s GROUP BY v) SELECT count(*) FROM t WHERE n > (SELECT avg(n) FROM t)
WITH RECURSIVE s AS (SELECT score FROM ledger ORDER BY id LIMIT 1100), c (n) AS (SELECT min(score) FROM s UNION ALL SELECT n + 1 FROM c WHERE n < 3) SELECT count(*) FROM c a, c b
