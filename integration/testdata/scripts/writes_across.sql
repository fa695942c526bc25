# keys that a shard works out
INSERT INTO wallets (id, coins) VALUES (#{customer 22} + 0, 1), (#{customer 21}.0, 2), (' #{customer 23}', 3)
INSERT INTO wallets (id, coins) VALUES ((SELECT max(id) FROM customers) - 1, (SELECT count(*) FROM parcels))
INSERT INTO stock (sku) VALUES (concat('a', '''\b')), (upper(?{'éd'})), (1234), (007), (-5), (1.50)
SELECT units FROM stock WHERE sku = '1.50'
SELECT units FROM stock WHERE sku = '-5'
INSERT INTO wallets (id, coins) VALUES (#{customer 24}, (SELECT count(*) FROM parcels WHERE weight = ?{3})), (#{customer 25}, 1)
INSERT INTO journal VALUES (1, (SELECT min(state) FROM parcels))

# rows that no database takes
INSERT INTO wallets (coins) VALUES (1) -- error
INSERT INTO wallets (id, coins) VALUES (#{customer 21}, 1), (NULL, 1) -- error
INSERT INTO wallets (id, coins) VALUES (#{customer 21}, 1), (#{customer 22}) -- error
INSERT INTO wallets (id, coins) VALUES (#{customer 21}, 1, 'x') -- error
INSERT INTO wallets (id, coins, nothing) VALUES (#{customer 21}, 1, 1) -- error
INSERT INTO wallets (id, coins) VALUES ('twelve', 1) -- error
INSERT INTO wallets (id, coins) VALUES (99999999999999999999, 1) -- error
INSERT INTO wallets (id, coins) SELECT id FROM customers -- error
INSERT INTO wallets (id, coins) SELECT recipient_id, 1 FROM parcels WHERE recipient_id IS NULL -- error
INSERT INTO stock (sku) VALUES ('more than twenty letters, by far') -- error
postgres: INSERT INTO stock (sku) SELECT * FROM unnest('{a}'::text[], '{1}'::int[]) -- error
postgres: INSERT INTO members DEFAULT VALUES -- error
mysql: INSERT INTO members () VALUES () -- error
mysql: INSERT INTO wallets VALUES (#{customer 21}, 1) -- error
mysql: INSERT IGNORE INTO wallets (id, coins) VALUES (NULL, 1) -- refused
INSERT INTO wallets (id, coins) VALUES (1.5, 1) -- refusable

# generated ids in every form
INSERT INTO members (nick) VALUES (?{'a'})
INSERT INTO members VALUES (DEFAULT, 'b'), (DEFAULT, ?{'c'})
INSERT INTO members (nick) SELECT name FROM customers WHERE credit > ?{40} ORDER BY id LIMIT 20
mysql: INSERT INTO members SET nick = ?{'d'}
mysql: INSERT INTO members VALUES (NULL, 'e'), (0, 'f'), (?{NULL}, 'g'), ('0', 'h')
mysql8: INSERT INTO members (nick) VALUES ('i') AS new (n) ON DUPLICATE KEY UPDATE nick = n
postgres: INSERT INTO messages (customer_id, body) SELECT p0::BIGINT, p1::VARCHAR FROM (VALUES (?{customer 1}::BIGINT, 'b', 1), (#{customer 1}, 'a', 0)) AS imp_sen(p0, p1, n) ORDER BY n RETURNING body -- ordered
postgres: INSERT INTO messages (customer_id, body) SELECT p0, p1 FROM (VALUES (#{customer 1}, 'b', 1), (#{customer 2}, 'a', 0)) AS imp_sen(p0, p1, n) ORDER BY n RETURNING body -- refused
postgres: INSERT INTO messages (customer_id, body) SELECT * FROM UNNEST((?{'{}'}::int2[])::bigint[], '{}'::text[]) RETURNING body
postgres: INSERT INTO stock SELECT * FROM unnest('{p,q,r}'::text[]) RETURNING sku, units -- ordered
postgres: INSERT INTO stock VALUES ('s'), ('t'), ('u')

# values cross from shard to shard unchanged
INSERT INTO wallets (id, coins, memo) SELECT id + 1000, 1, plan FROM customers
INSERT INTO wallets (id, coins, memo) SELECT id + 2000, 1, joined FROM customers
INSERT INTO wallets (id, coins, memo) SELECT id + 3000, weight * 1.5, sent_at FROM parcels WHERE weight = 3
INSERT INTO wallets (id, coins, memo) SELECT id + 9000, '7', NULL FROM customers WHERE credit > ?{20}
INSERT INTO wallets (id, coins, memo) SELECT min(id) + 20000, count(*), sum(price) FROM parcels GROUP BY state
INSERT INTO stock (sku) SELECT state FROM parcels UNION SELECT code FROM regions
postgres: WITH dear AS (SELECT id, price FROM parcels ORDER BY price DESC, id LIMIT 3) INSERT INTO wallets (id, coins) SELECT id + 30000, price FROM dear
mysql: INSERT INTO wallets (id, coins) WITH dear AS (SELECT id, price FROM parcels ORDER BY price DESC, id LIMIT 3) SELECT id + 30000, price FROM dear
mysql: SET sql_select_limit = 2
INSERT INTO journal SELECT DISTINCT weight, 'w' FROM parcels WHERE weight IS NOT NULL
mysql: SET sql_select_limit = DEFAULT

# a key is written back, but never moved
INSERT INTO messages (customer_id, body) VALUES (?{customer 1}, 'a')
INSERT INTO messages (customer_id, body) VALUES (?{customer 2}, 'b')
UPDATE messages SET customer_id = ?{customer 1}, body = 'c' WHERE body = 'a'
UPDATE messages SET customer_id = CASE WHEN body = 'c' THEN #{customer 1} ELSE #{customer 2} END, body = concat(body, '!')
UPDATE messages SET customer_id = ?{customer 2} WHERE body = 'c!' -- refused
UPDATE messages SET customer_id = #{customer 1} + 8796093022208 * 1024 WHERE customer_id = #{customer 1} -- refused
UPDATE messages SET id = DEFAULT -- refused
INSERT INTO wallets (id, coins) VALUES (400, 1)
UPDATE wallets SET id = ?{500} WHERE id = ?{400}
UPDATE wallets SET id = id, coins = 7
UPDATE wallets SET id = (SELECT min(id) FROM customers), coins = 8 WHERE id = #{customer 0}
UPDATE wallets SET id = #{customer 22} WHERE coins < 0
postgres: UPDATE wallets SET (coins, id) = (9, ?{customer 2}) WHERE memo = 'w2' RETURNING *
postgres: UPDATE wallets SET (coins, id) = (SELECT 9, 5) -- refused
mysql: UPDATE IGNORE wallets SET id = 5 -- refused
INSERT INTO stock (sku) VALUES ('a'), ('b')
UPDATE stock SET sku = ?{'a'}, units = 3 WHERE sku = ?{'a'}
UPDATE stock SET sku = 'A' WHERE units = 3 -- refused
postgres: INSERT INTO stock VALUES ('a', 4), ('c', 4) ON CONFLICT (sku) DO UPDATE SET sku = excluded.sku, units = excluded.units
mysql: INSERT INTO stock VALUES ('a', 4), ('c', 4) ON DUPLICATE KEY UPDATE sku = VALUES(sku), units = VALUES(units)

# changes that read other shards
UPDATE wallets SET coins = (SELECT count(*) FROM parcels p WHERE p.customer_id = wallets.id)
UPDATE wallets SET coins = coins + (SELECT count(*) FROM parcels p WHERE p.recipient_id = wallets.id AND weight = 2)
UPDATE wallets SET memo = (SELECT max(plan) FROM customers) WHERE coins > (SELECT avg(weight) FROM parcels) AND id = #{customer 1} -- refusable
DELETE FROM wallets WHERE NOT EXISTS (SELECT 1 FROM parcels p WHERE p.recipient_id = wallets.id AND p.weight = 1)
UPDATE wallets SET coins = 5 WHERE coins IN (SELECT weight FROM parcels)
INSERT INTO journal VALUES (1, 'a'), (5, 'b')
UPDATE wallets SET memo = 'listed' WHERE coins IN (SELECT n FROM journal)
UPDATE journal SET entry = (SELECT min(state) FROM parcels WHERE weight = journal.n)
DELETE FROM journal WHERE n IN (SELECT coins FROM wallets)
postgres: UPDATE wallets w SET coins = p.weight FROM parcels p WHERE p.recipient_id = w.id AND p.id IN (#{parcel 1}, #{parcel 2}) AND p.weight > 0 RETURNING w.id, p.state
postgres: UPDATE wallets w SET coins = v.n FROM (VALUES (#{customer 1}, 1), (#{customer 2}, 2)) v (id, n) WHERE v.id = w.id
postgres: UPDATE wallets SET coins = coins + 1 + nextval('receipts_id_seq') * 0
mysql: UPDATE wallets w JOIN parcels p ON p.recipient_id = w.id SET w.coins = 77 WHERE p.weight = 2
mysql: UPDATE wallets w JOIN journal j ON j.n < w.coins SET w.memo = 'above'
mysql: DELETE w FROM customers c LEFT JOIN wallets w ON w.id = c.id WHERE c.plan = 'plus'
mysql: UPDATE wallets SET coins = (@n := coins) -- refused

# changes that read many rows of other shards
UPDATE wallets SET coins = 1 WHERE coins IN (SELECT score FROM ledger)
UPDATE wallets SET coins = coins + (SELECT count(*) FROM ledger l WHERE l.score < wallets.coins)
postgres: DELETE FROM wallets w USING ledger l WHERE l.zone = w.coins % 3 AND w.memo LIKE 'w1%' RETURNING w.id
mysql: DELETE w FROM wallets w JOIN ledger l ON l.zone = w.coins % 3 WHERE w.memo LIKE 'w1%'
UPDATE wallets SET coins = 2 WHERE coins IN (SELECT -score - 99999 FROM ledger)

# mysql: ORDER BY and LIMIT count the rows of all shards
UPDATE wallets SET coins = 100 ORDER BY memo LIMIT 3
UPDATE wallets w SET w.coins = 4 WHERE id IN (SELECT recipient_id FROM parcels) ORDER BY w.memo DESC LIMIT ?{2}
DELETE FROM wallets ORDER BY id LIMIT 0
mariadb: DELETE FROM wallets WHERE coins > 4 ORDER BY memo DESC LIMIT 6 RETURNING memo
mariadb: DELETE FROM wallets ORDER BY id LIMIT 1 RETURNING id
mariadb: DELETE FROM wallets ORDER BY id LIMIT ?{0} RETURNING id
mariadb: DELETE FROM wallets WHERE coins > 999 ORDER BY id LIMIT ?{2} RETURNING id
mariadb: DELETE FROM wallets ORDER BY memo RETURNING memo

# postgres: writes inside WITH
WITH gone AS (DELETE FROM wallets WHERE memo LIKE 'w1%' RETURNING coins) SELECT sum(coins) FROM gone
WITH made AS (INSERT INTO members (nick) VALUES (?{'a'}) RETURNING id, nick) INSERT INTO stock (sku) SELECT nick FROM made RETURNING sku
WITH old AS (SELECT id FROM wallets ORDER BY memo LIMIT 2), gone AS (DELETE FROM wallets WHERE id IN (SELECT id FROM old) RETURNING *) INSERT INTO stock SELECT memo, coins FROM gone
WITH a AS (INSERT INTO stock (sku) VALUES ('x')), b AS (INSERT INTO journal VALUES (1, 'y') RETURNING n) SELECT n FROM b
WITH a AS (INSERT INTO stock (sku) VALUES ('z') RETURNING units) INSERT INTO wallets (id, coins) SELECT #{customer 21}, -units FROM a -- error
WITH a AS (UPDATE wallets SET coins = 0 WHERE id = ?{customer 6} RETURNING coins) SELECT a.coins, w.coins FROM a, wallets w WHERE w.id = ?{customer 6}
WITH made AS (INSERT INTO stock VALUES (?{'k'}, 5) ON CONFLICT DO NOTHING RETURNING units) SELECT * FROM made UNION ALL SELECT -units FROM stock WHERE sku = ?{'k'}
WITH made AS (INSERT INTO stock VALUES (?{'k'}, 5) ON CONFLICT DO NOTHING RETURNING units) SELECT * FROM made UNION ALL SELECT -units FROM stock WHERE sku = ?{'k'}
WITH made AS (INSERT INTO messages (customer_id, body) VALUES (?{customer 3}, 'a') RETURNING body) SELECT body, (SELECT count(*) FROM messages WHERE customer_id = ?{customer 3}) FROM made
WITH made AS (INSERT INTO messages (customer_id, body) VALUES (?{customer 3}, 'a') RETURNING body) SELECT body, (SELECT count(*) FROM messages) FROM made -- refused
WITH a AS (UPDATE wallets SET coins = 1 RETURNING id) SELECT sum(coins) FROM wallets -- refused

# RETURNING keeps the order of the input
postgres: INSERT INTO stock VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4), ('e', 5), ('f', 6) RETURNING * -- ordered
postgres: INSERT INTO stock VALUES ('g', 1), ('a', 9), ('h', 3), ('d', 1), ('i', 5), ('f', 9) ON CONFLICT (sku) DO UPDATE SET units = 0 WHERE excluded.units > 5 RETURNING * -- ordered
postgres: INSERT INTO stock (sku) SELECT concat(sku, '+') FROM stock ORDER BY sku DESC RETURNING sku -- ordered
mariadb: INSERT INTO stock VALUES ('a', 1), ('b', 2), ('c', 3) RETURNING sku -- ordered
mariadb: INSERT IGNORE INTO stock VALUES ('g', 1), ('a', 9), ('h', 3), ('c', 1), ('i', 5) RETURNING sku -- ordered
mariadb: INSERT INTO stock (sku) SELECT concat(sku, '+') FROM stock ORDER BY sku DESC RETURNING sku -- ordered

# a key with a default
postgres: CREATE TABLE tokens (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), n int GENERATED ALWAYS AS IDENTITY, note text)
mysql: CREATE TABLE tokens (id char(36) COLLATE utf8mb4_bin PRIMARY KEY DEFAULT (concat('t', left(md5(rand()), 20))), note text)
INSERT INTO tokens (note) VALUES ('a'), (?{'b'}), ('c'), ('d')
INSERT INTO tokens (id, note) VALUES (DEFAULT, 'e')
INSERT INTO tokens (note) SELECT code FROM regions
INSERT INTO tokens (id, note) VALUES (?{'0b54a32d-192e-4d03-9e37-79b97f4a7c15'}, 'f')
UPDATE tokens SET id = ?{'0b54a32d-192e-4d03-9e37-79b97f4a7c15'}, note = 'g' WHERE note = 'f'
postgres: INSERT INTO tokens DEFAULT VALUES RETURNING note
postgres: INSERT INTO tokens (n) VALUES (5) -- error
postgres: INSERT INTO tokens (n) OVERRIDING SYSTEM VALUE VALUES (1000000) RETURNING n
SELECT note FROM tokens
SELECT count(DISTINCT id) FROM tokens
DROP TABLE tokens

# a cascade never moves a row
CREATE TABLE drafts (id bigint PRIMARY KEY)
CREATE TABLE replies (draft_id bigint, FOREIGN KEY (draft_id) REFERENCES drafts (id) ON DELETE SET NULL ON UPDATE CASCADE)
INSERT INTO drafts VALUES (#{customer 1}), (#{customer 2}), (#{customer 3})
INSERT INTO replies VALUES (#{customer 1})
INSERT INTO replies VALUES (NULL) -- refused
DELETE FROM drafts WHERE id = #{customer 1} -- refused
DELETE FROM drafts -- refused
DELETE FROM drafts WHERE id = #{customer 2}
SELECT * FROM drafts LEFT JOIN replies ON draft_id = id
DROP TABLE replies
DROP TABLE drafts

# a view never moves a row
CREATE VIEW purses AS SELECT id AS owner, coins FROM wallets WHERE coins > 0
UPDATE purses SET coins = coins + 1
UPDATE purses SET owner = #{customer 22} WHERE owner = #{customer 1} -- refused
DELETE FROM purses WHERE owner IN (#{customer 1}, #{customer 2})
INSERT INTO purses VALUES (#{customer 22}, 1) -- refused
DROP VIEW purses

# reference tables
INSERT INTO couriers (name) VALUES ('Kim'), ('Lee'), ('Max'), ('Noa')
INSERT INTO couriers (name, luck) SELECT code, zone FROM regions
UPDATE couriers SET hired = CURRENT_TIMESTAMP(6) WHERE name > ?{'L'}
UPDATE couriers SET hired = DEFAULT, luck = DEFAULT WHERE name = 'Kim'
UPDATE couriers SET luck = (SELECT count(*) FROM parcels WHERE state > name)
postgres: UPDATE couriers SET hired = ?{'now'} -- refused
UPDATE couriers SET id = 999999 -- refused
postgres: UPDATE couriers SET luck = random() WHERE name = 'nobody' RETURNING name
postgres: DELETE FROM couriers WHERE random() < 2 AND name = 'Lee' RETURNING name
postgres: DELETE FROM couriers WHERE id IN (SELECT id FROM couriers ORDER BY id LIMIT 1) RETURNING name
mysql: UPDATE couriers SET luck = rand() WHERE name = 'nobody'
mysql: UPDATE couriers SET luck = 3 ORDER BY id LIMIT 2
mysql: DELETE FROM couriers WHERE rand() < 2 ORDER BY id LIMIT 1
SELECT name FROM couriers

# a queue takes its jobs
postgres: UPDATE wallets SET coins = 0 WHERE id = (SELECT id FROM wallets WHERE coins > 0 ORDER BY memo LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING memo
postgres: WITH next AS (SELECT id FROM wallets WHERE coins > 0 ORDER BY memo LIMIT ?{3} FOR UPDATE SKIP LOCKED) UPDATE wallets w SET coins = 0 FROM next WHERE next.id = w.id RETURNING w.memo

# a query that finds no rows
postgres: INSERT INTO stock SELECT state FROM parcels WHERE price < 0 ON CONFLICT DO NOTHING RETURNING *
mysql: INSERT INTO stock SELECT state, 1 FROM parcels WHERE price < 0 ON DUPLICATE KEY UPDATE units = VALUES(units)
INSERT INTO couriers (name) SELECT state FROM parcels WHERE price < 0

# a temporary table is filled from the shards, and fills them
CREATE TEMPORARY TABLE picked (id bigint, n int)
INSERT INTO picked SELECT id, weight FROM parcels WHERE weight = ?{3}
SELECT count(*), sum(n) FROM picked
INSERT INTO wallets (id, coins) SELECT id + 5000, n FROM picked -- refusable
DROP TABLE picked

# a key is hashed alike in every client encoding
postgres: SET client_encoding = 'LATIN1'
mysql: SET NAMES latin1
INSERT INTO stock (sku) VALUES ('é1'), ('é2'), (?{'é3'}), ('é4')
postgres: SET client_encoding = 'UTF8'
mysql: SET NAMES utf8mb4
SELECT units FROM stock WHERE sku = 'Ã©1'
SELECT units FROM stock WHERE sku = 'Ã©2'
SELECT units FROM stock WHERE sku = 'Ã©3'

# a failed write inside a transaction leaves the rest
BEGIN
INSERT INTO stock (sku) VALUES ('kept')
SAVEPOINT a
INSERT INTO stock (sku) SELECT state FROM parcels -- error
ROLLBACK TO SAVEPOINT a
mysql: INSERT INTO stock (sku) VALUES ('a'), ('b'), ('c'), ('d'), ('kept') -- error
mysql: UPDATE stock SET sku = concat(sku, 'x') -- refused
UPDATE stock SET units = 2
COMMIT

# postgres: an address names a row of one shard only
INSERT INTO stock SELECT 'k' || n, n FROM generate_series(100, 140) n
SELECT count(*) FROM stock WHERE ctid IN (SELECT ctid FROM stock WHERE units = 140)
DELETE FROM stock WHERE ctid IN (SELECT ctid FROM stock WHERE units >= 100 ORDER BY units LIMIT 3)
DELETE FROM stock s WHERE s.ctid = ANY (ARRAY(SELECT t.ctid FROM stock t WHERE t.units BETWEEN 110 AND 112))
UPDATE stock SET units = 0 WHERE ctid = (SELECT ctid FROM stock WHERE units = 120 LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING sku
DELETE FROM stock WHERE units > 130 AND ctid NOT IN (SELECT ctid FROM stock WHERE units < 135)
DELETE FROM stock a USING stock b WHERE a.ctid < b.ctid AND a.sku = b.sku
DELETE FROM stock WHERE ctid = '(9,1)' -- refused
SELECT sku FROM stock WHERE ctid = '(9,1)' -- refused
WITH batch AS (SELECT ctid FROM stock LIMIT 0) DELETE FROM stock s USING batch WHERE s.ctid = batch.ctid -- refused
DELETE FROM stock WHERE units < 0 AND ctid NOT IN (SELECT min(ctid) FROM stock GROUP BY units) -- refused
DELETE FROM couriers WHERE ctid IN (SELECT ctid FROM couriers WHERE id < 0) -- refused
SELECT count(DISTINCT ctid) FROM stock -- refused
SELECT count(*) FROM (SELECT DISTINCT a FROM (SELECT ctid::text AS a FROM stock) s) d -- refused
SELECT count(*) FROM stock GROUP BY tableoid -- refused
SELECT sku FROM stock WHERE ctid > '(0,3)' -- refused
SELECT sku, xmin::text::bigint AS version FROM stock ORDER BY version DESC LIMIT 1 -- refused
DELETE FROM stock WHERE xmin = '3' -- refused
UPDATE stock SET units = 1 WHERE units = 0 AND xmin = '3'
SELECT sku, xmin IS NULL FROM stock ORDER BY sku
SELECT tableoid::regclass::text, count(*) FROM stock WHERE tableoid = 'stock'::regclass GROUP BY 1
UPDATE couriers SET name = xmin WHERE id < 0 -- refused
UPDATE couriers SET name = 'stock'::regclass::oid WHERE id < 0 -- refused
INSERT INTO couriers (id, name) VALUES ('stock'::regclass, 'x') -- refused
UPDATE couriers SET name = 'stock'::regclass WHERE id < 0 RETURNING xmin IS NULL

# postgres: VALUES with a set gives each row its own key and id
INSERT INTO stock VALUES ('set' || generate_series(1, 9), ?{4}) RETURNING sku
INSERT INTO stock VALUES (unnest(ARRAY['a', 'b']), DEFAULT) -- refused
BEGIN
INSERT INTO receipts (till) VALUES (generate_series(901, 904))
SELECT count(DISTINCT id) FROM receipts WHERE till > 900
ROLLBACK

# mysql: a key cannot be changed under its other name
UPDATE wallets SET _rowid = _rowid + 1 WHERE coins < 0 -- refused

# a write whose query is planned again after it has staged rows
INSERT INTO wallets (id, coins) SELECT l.id + 1, 1 FROM ledger l WHERE l.score < 30 AND EXISTS (SELECT 1 FROM customers c WHERE c.credit = l.score + 20 AND c.id NOT IN (SELECT m.id + 1 FROM ledger m WHERE m.score < 30))

# mysql: a new row's value reads another of its columns
INSERT INTO wallets (coins, id) VALUES (7001, coins + 1) -- refused
INSERT INTO wallets (coins, id) VALUES (7001, (SELECT wallets.coins + 1)) -- refused
INSERT INTO wallets SET coins = 7001, id = coins + 1 -- refused
INSERT INTO wallets (coins, id) VALUES (7001, missing + 1) -- error
INSERT INTO wallets (id, coins) VALUES (7001, id + 1), (#{customer 1} + 7000, id % 7)
INSERT INTO members (id, nick) VALUES (NULL, id) -- refused
INSERT INTO members (id, nick) VALUES (7001, id)
INSERT INTO members (nick) VALUES (id)
SELECT nick FROM members

# a query that finds no rows still has types
postgres: INSERT INTO couriers (name, luck) SELECT 'a', memo FROM wallets WHERE coins < 0 -- error
postgres: INSERT INTO wallets (id, coins) SELECT #{customer 30}, memo FROM wallets WHERE coins < 0 -- error
SELECT count(*) FROM couriers

# mysql: a column gets the hidden digits of a quotient
CREATE TABLE drafts (id bigint PRIMARY KEY, share decimal(30,10))
INSERT INTO drafts SELECT id + 1, price / 7 FROM parcels WHERE weight = 7
INSERT INTO drafts SELECT count(*) + 9000, avg(price) FROM parcels
INSERT INTO drafts VALUES (8000, (SELECT avg(price) FROM parcels WHERE weight > ?{3}))
SELECT * FROM drafts
UPDATE drafts d SET share = (SELECT avg(price) FROM parcels p WHERE p.id < d.id)
SELECT * FROM drafts
DROP TABLE drafts

# mysql: a column of text gets them too
CREATE TABLE drafts (id bigint PRIMARY KEY, share decimal(30,10), words varchar(60))
INSERT INTO drafts SELECT id + 1, IF(price > 50, price / 7, 0), (price - price) / 7 + 0.00 FROM parcels WHERE weight = 7
INSERT INTO drafts SELECT id + 2, NULL, price / 7 AS part FROM parcels WHERE weight = 8 ORDER BY part DESC, id LIMIT 5
INSERT INTO drafts SELECT weight + 9000, NULL, avg(price) FROM parcels WHERE weight > 0 GROUP BY weight
INSERT INTO drafts VALUES (8000, NULL, (SELECT avg(price) FROM parcels WHERE weight > ?{3}))
SELECT * FROM drafts
UPDATE drafts d SET words = (SELECT avg(price) FROM parcels p WHERE p.id < d.id)
SELECT * FROM drafts
DROP TABLE drafts
INSERT INTO stock (sku) SELECT price / 7 FROM parcels WHERE weight < 0 -- refused
