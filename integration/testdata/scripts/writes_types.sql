# mysql: a change computes with the types of other shards' columns
CREATE TABLE drafts (id bigint PRIMARY KEY, doc json, label enum('10','2','a'), ts timestamp NULL, f float(7,2), g float, y year, zf int(5) zerofill, b bit(8), d date)
CREATE TABLE tokens (id bigint PRIMARY KEY, x int, s varchar(60), doc json, f float(7,2), y year, label enum('10','2','a'))
SET sql_mode = ''
INSERT INTO drafts VALUES (#{customer 1}, '[1, 2]', '10', '2020-01-02 03:04:05', 99999.99, 1.1, 1999, 7, 65, '2020-03-00'), (#{customer 2}, '[3]', 'a', '0000-00-00', 1.1, 2.2, 0, 42, 66, '2020-01-01')
INSERT INTO tokens (id, x, f) VALUES (#{customer 1} + 1, 1, 1), (#{customer 2} + 1, 2, 2)
SET sql_mode = DEFAULT
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.doc = json_object('p', d.doc), t.x = d.label + 0
SELECT * FROM tokens ORDER BY id
UPDATE tokens SET doc = json_set('{}', '$.q', (SELECT doc FROM drafts WHERE id = #{customer 1}))
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.x = (d.y = 99), t.s = concat_ws(' ', d.zf, d.f, d.g, d.y, hex(d.b), d.ts)
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.doc = json_array(t.x, d.y = 99), t.s = concat(t.s, d.zf, d.label), t.f = greatest(t.f, d.f) - d.g
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.x = t.x - d.label, t.label = coalesce(t.label, d.label), t.y = d.y, t.doc = d.doc, t.f = d.f
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.x = if(t.label = d.label, 5, 6), t.s = day(d.d)
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.s = left(d.zf, t.x) -- refused
mariadb: UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.doc = json_set(t.doc, '$[0]', d.doc) -- refused
UPDATE tokens SET x = 0 WHERE 99 IN (SELECT y FROM drafts WHERE drafts.id = tokens.id - 1)
DELETE t FROM tokens t JOIN drafts d ON d.id = t.id - 1 WHERE length(d.zf) + t.x = 5
SELECT * FROM tokens ORDER BY id
DELETE FROM tokens WHERE concat(x, (SELECT f FROM drafts WHERE id = #{customer 2})) = '51.10'
SELECT * FROM tokens ORDER BY id
DROP TABLE drafts, tokens

# mysql: a copy from other shards is converted as the column's own value would be
CREATE TABLE drafts (id bigint PRIMARY KEY, ts timestamp NULL, g float, y year, zf int(5) zerofill, b bit(8))
CREATE TABLE tokens (id bigint PRIMARY KEY, ts timestamp NULL, g float, y year, zf int(5) zerofill, b bit(8), n bigint, s varchar(60), body longtext)
SET sql_mode = ''
INSERT INTO drafts VALUES (#{customer 1}, '2020-01-02 03:04:05', 16777216, 1999, 7, 65), (#{customer 2}, '0000-00-00', 1.1, 0, 42, 0)
INSERT INTO tokens (id, ts, g, y, zf, b) SELECT id + 1, ts, g, y, zf, b FROM drafts
INSERT INTO tokens (id, n, s, body) SELECT id + 2, ts + 0, y, concat(zf) FROM drafts WHERE y = 1999
INSERT INTO tokens (id, s) SELECT id + 3, b FROM drafts -- refused
INSERT INTO tokens (id, s) SELECT id + 3, g FROM drafts -- refused
INSERT INTO tokens (id, n) SELECT id + 3, ts FROM drafts -- refused
INSERT INTO tokens (id, body) SELECT id + 3, zf FROM drafts -- refused
INSERT INTO tokens (id, body) SELECT id + 3, y FROM drafts -- refused
SELECT * FROM tokens ORDER BY id
CREATE TEMPORARY TABLE kept (id bigint, g float, y year, b bit(8), s varchar(20))
INSERT INTO kept SELECT id, g, y, b, ts FROM drafts
INSERT INTO kept (s) SELECT b FROM drafts -- refused
UPDATE kept k JOIN drafts d ON d.id = k.id + 1 SET k.g = d.g, k.y = d.y
SELECT * FROM kept ORDER BY id
DROP TABLE kept
SET sql_mode = DEFAULT
DROP TABLE drafts, tokens

# mariadb: a UUID from other shards is copied only to its like, or as text
CREATE TABLE drafts (id bigint PRIMARY KEY, u uuid)
CREATE TABLE tokens (id bigint PRIMARY KEY, u uuid, s varchar(40), raw varbinary(40))
INSERT INTO drafts VALUES (#{customer 1}, '123e4567-e89b-12d3-a456-426655440000'), (#{customer 2}, NULL)
INSERT INTO tokens (id, u, s) SELECT id + 1, u, u FROM drafts
INSERT INTO tokens (id, raw) SELECT id + 2, u FROM drafts -- refused
INSERT INTO tokens (id, raw) SELECT id + 2, CAST(u AS BINARY) FROM drafts
SELECT * FROM tokens ORDER BY id
DROP TABLE drafts, tokens

# mysql: a change switches on another shard's label, and embeds a part of its document
CREATE TABLE drafts (id bigint PRIMARY KEY, doc json, label enum('10','2','a'), g float)
CREATE TABLE tokens (id bigint PRIMARY KEY, x int, doc json, g float)
INSERT INTO drafts VALUES (#{customer 1}, '{"b": [1,  2]}', '10', 1.1), (#{customer 2}, '{"b": "1"}', '2', 2.2), (#{customer 3}, '{"b": null}', 'a', 0), (#{customer 4}, '{}', NULL, NULL)
INSERT INTO tokens SELECT id + 1, 3, '{"a": 0}', 1.1 FROM drafts
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.x = CASE d.label WHEN '1' THEN 0 WHEN '2' THEN t.x + 1 WHEN 'A' THEN t.x + 2 ELSE t.x END
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.x = CASE d.label WHEN 'a' THEN 0 WHEN 2 THEN t.x END -- refused
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.doc = json_set(t.doc, '$.a', json_extract(d.doc, '$.b')), t.x = if(d.g > t.g, 1, 2)
SELECT * FROM tokens ORDER BY id
UPDATE tokens t JOIN drafts d ON d.id = t.id - 1 SET t.doc = json_array(t.x, json_extract(d.doc, '$.*'), json_extract(d.doc, '$'))
SELECT * FROM tokens ORDER BY id
DROP TABLE drafts, tokens

# mysql: many rows take the extreme or the sum of other shards' columns
CREATE TABLE drafts (id bigint PRIMARY KEY, label enum('10','2','a'), g float, f float(7,2), y year)
CREATE TABLE tokens (id bigint PRIMARY KEY, x double, s varchar(40))
INSERT INTO drafts VALUES (#{customer 1}, '2', 1.1, 1.1, 1999), (#{customer 2}, '10', 2.2, 2.2, 2001), (#{customer 3}, NULL, NULL, NULL, NULL)
INSERT INTO tokens SELECT id, 1, '' FROM timeline ORDER BY id LIMIT 900
UPDATE tokens SET x = x * (SELECT max(g) FROM drafts) + (SELECT min(f) FROM drafts)
UPDATE tokens SET x = x + (SELECT sum(g) FROM drafts), s = concat((SELECT max(g) FROM drafts), (SELECT min(f) FROM drafts), (SELECT max(label) FROM drafts))
UPDATE tokens SET s = (SELECT max(g) FROM drafts) -- refused
SELECT * FROM tokens ORDER BY id
UPDATE tokens SET x = (SELECT max(label) FROM drafts)
SELECT * FROM tokens ORDER BY id
DROP TABLE drafts, tokens
