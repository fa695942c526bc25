# one shard
INSERT INTO wallets (id, coins) VALUES (?{customer 21}, ?{5})
INSERT INTO wallets VALUES ('#{customer 22}', 6, ?{'it''s; -- $1 ?'})
UPDATE wallets SET coins = coins + 1, id = ?{customer 21} WHERE id = ?{customer 21}
DELETE FROM wallets WHERE id = ?{customer 3}
DELETE FROM wallets WHERE id = ?{customer 3}
INSERT INTO wallets (id, coins) VALUES (?{customer 2}, 1) -- error
INSERT INTO wallets (id, coins) VALUES (?{NULL}, 1) -- error
INSERT INTO journal VALUES (1, 'first'), (2, ?{NULL})
mysql: INSERT INTO wallets SET coins = 3, id = ?{customer 23}

# rows for several shards
INSERT INTO wallets (memo, coins, id) VALUES ('a), (b', 1, ?{customer 23}), (?{'x'}, 1 + 1, ?{customer 20}), (DEFAULT, 3, #{customer 22}), (NULL, 4, #{customer 27})
INSERT INTO stock (sku) VALUES ('nut'), ('bolt'), (?{'washer'}), ('O''ring'), ('ünion'), ('')
INSERT INTO messages (customer_id, body) VALUES (?{customer 1}, 'a'), (?{customer 1}, 'b')
SELECT units FROM stock WHERE sku IN ('O''ring', ?{''})
SELECT units FROM stock WHERE sku = ?{'ünion'}
postgres: INSERT INTO messages (customer_id, body) VALUES (#{customer 3}, 'c'), (#{customer 0}, 'd'), (#{customer 3}, 'e'), (#{customer 2}, 'f') RETURNING body -- ordered
mariadb: INSERT INTO wallets (id, coins) VALUES (#{customer 31}, 1), (#{customer 28}, 2), (#{customer 35}, 3) RETURNING coins -- ordered

# keys that are computed
INSERT INTO wallets (id, coins) VALUES (#{customer 22} + 0, 1) -- refusable
INSERT INTO stock (sku) VALUES (concat('a', 'b')), (upper('cd')) -- refusable
INSERT INTO wallets (id, coins) VALUES ((SELECT max(id) FROM customers) - 1, 1) -- refusable
SELECT units FROM stock WHERE sku = 'ab'
SELECT units FROM stock WHERE sku = 'CD'

# keys that the server converts
INSERT INTO stock (sku) VALUES (1234), (007) -- refusable
SELECT units FROM stock WHERE sku = '1234'
SELECT units FROM stock WHERE sku = '7'
INSERT INTO stock (sku) VALUES ('twenty-letters-long!      ') -- refusable
SELECT units FROM stock WHERE sku = 'twenty-letters-long!'

# a statement fails whole
INSERT INTO wallets (id, coins) VALUES (#{customer 20}, 1), (#{customer 21}, 1), (#{customer 2}, 1), (#{customer 23}, 1) -- error
UPDATE wallets SET coins = CASE WHEN memo = 'w7' THEN -1 ELSE 0 END -- error
UPDATE wallets SET coins = CASE WHEN memo = 'w0' THEN NULL ELSE 0 END -- error
SELECT sum(coins), count(*) FROM wallets

# UPDATE and DELETE on many shards
UPDATE wallets SET coins = coins + ?{7} WHERE memo LIKE ?{'w1%'}
UPDATE wallets SET coins = 100
UPDATE wallets SET coins = 1 WHERE id IN (?{customer 1}, ?{customer 2}, ?{customer 99})
DELETE FROM wallets WHERE coins = 1
UPDATE wallets SET coins = 2 WHERE id IN (SELECT customer_id FROM parcels WHERE weight = 3)
UPDATE wallets SET coins = 3 WHERE id IN (SELECT recipient_id FROM parcels WHERE weight = 3)
UPDATE wallets SET coins = (SELECT count(*) FROM parcels) WHERE id = ?{customer 5}
postgres: UPDATE wallets w SET memo = c.name FROM customers c WHERE c.id = w.id AND c.credit > 5 RETURNING w.id, w.memo
postgres: DELETE FROM wallets w USING customers c WHERE c.id = w.id AND c.plan = 'plus' RETURNING w.*
mysql: UPDATE wallets w JOIN customers c ON c.id = w.id SET w.memo = c.name WHERE c.credit > 5
mysql: DELETE w FROM wallets w JOIN customers c ON c.id = w.id WHERE c.plan = 'plus'
mariadb: DELETE FROM wallets WHERE coins = 2 RETURNING id, memo

# a LIMIT on a write is global
postgres: UPDATE wallets SET coins = 0 WHERE id IN (SELECT id FROM wallets ORDER BY memo DESC LIMIT ?{3})
postgres: WITH doomed AS (SELECT id FROM wallets ORDER BY coins DESC, memo LIMIT 5) DELETE FROM wallets WHERE id IN (SELECT id FROM doomed) RETURNING memo
mysql: UPDATE wallets SET coins = 0 ORDER BY memo DESC LIMIT ?{3}
mysql: DELETE FROM wallets WHERE coins > 0 ORDER BY memo LIMIT 5
mysql: INSERT INTO stock (sku) VALUES ('a'), ('b'), ('c'), ('d'), ('e'), ('f')
mysql: DELETE FROM stock LIMIT 4
mysql: DELETE FROM stock LIMIT 4

# a row never moves away from its key
UPDATE wallets SET id = #{customer 22} WHERE id = #{customer 1} -- refusable
UPDATE wallets SET id = id + #{customer 1} WHERE coins > 0 AND id < #{customer 1} -- refusable
INSERT INTO stock (sku) VALUES ('a'), ('b'), ('c'), ('d')
UPDATE stock SET sku = concat(sku, 'x') -- refusable
postgres: INSERT INTO wallets (id, coins) VALUES (#{customer 2}, 1) ON CONFLICT (id) DO UPDATE SET id = #{customer 23} -- refusable
mysql: INSERT INTO wallets (id, coins) VALUES (#{customer 2}, 1) ON DUPLICATE KEY UPDATE id = #{customer 23} -- refusable
INSERT INTO messages (id, customer_id, body) VALUES (#{parcel 1}, #{customer 2}, 'its id is of another shard') -- refused

# INSERT from a query
INSERT INTO wallets (id, coins, memo) SELECT id, 1, name FROM customers WHERE credit > 30 AND id NOT IN (SELECT id FROM wallets)
INSERT INTO stock (sku, units) SELECT state, count(*) FROM parcels GROUP BY state
INSERT INTO journal (n, entry) SELECT weight, min(state) FROM parcels WHERE weight < ?{5} GROUP BY weight
INSERT INTO stock (sku) SELECT code FROM regions
INSERT INTO stock (sku) SELECT concat(sku, '+') FROM stock
INSERT INTO stock (sku) SELECT state FROM parcels WHERE price < 0
INSERT INTO stock (sku) SELECT concat('dear', price) FROM (SELECT DISTINCT price FROM parcels) p ORDER BY price DESC LIMIT 3
SELECT units FROM stock WHERE sku = 'lost+'
postgres: INSERT INTO messages (customer_id, body) SELECT recipient_id, state FROM parcels WHERE weight = 4 AND recipient_id IS NOT NULL
postgres: INSERT INTO stock SELECT * FROM unnest(?{'{p,q,r,s,t}'}::text[], ?{'{5,4,3,2,1}'}::int[]) RETURNING sku -- ordered

# upserts
postgres: INSERT INTO wallets (id, coins) VALUES (?{customer 3}, 1), (?{customer 21}, 2), (?{customer 0}, 3) ON CONFLICT (id) DO UPDATE SET coins = wallets.coins + excluded.coins + ?{10} RETURNING coins -- ordered
postgres: INSERT INTO wallets (id, coins) VALUES (#{customer 23}, 1), (#{customer 2}, 2), (#{customer 20}, 3), (#{customer 27}, 4) ON CONFLICT DO NOTHING RETURNING coins -- ordered
postgres: INSERT INTO stock VALUES ('a', 1), ('b', 1), ('c', 1), ('a', 2) ON CONFLICT (sku) DO UPDATE SET units = 9 -- error
mysql: INSERT INTO wallets (id, coins) VALUES (?{customer 3}, 1), (?{customer 21}, 2), (?{customer 0}, 0) ON DUPLICATE KEY UPDATE coins = coins + VALUES(coins)
mysql8: INSERT INTO wallets (id, coins) VALUES (?{customer 2}, 1), (?{customer 25}, 2) AS incoming ON DUPLICATE KEY UPDATE coins = incoming.coins
mysql: INSERT IGNORE INTO wallets (id, coins) VALUES (#{customer 23}, 1), (#{customer 2}, 2), (#{customer 20}, 3)
mysql: REPLACE INTO wallets (id, coins) VALUES (#{customer 1}, 1), (#{customer 26}, 2)

# postgres: writes inside WITH, and MERGE
WITH gone AS (DELETE FROM wallets WHERE memo LIKE 'w1%' RETURNING coins) SELECT sum(coins) FROM gone -- refusable
WITH paid AS (UPDATE wallets SET coins = 0 WHERE id = ?{customer 2} RETURNING id) INSERT INTO messages (customer_id, body) SELECT id, 'paid' FROM paid -- refusable
WITH made AS (INSERT INTO stock (sku) VALUES ('a'), ('b'), ('c') RETURNING sku) SELECT count(*) FROM made -- refusable

# reference tables stay identical
INSERT INTO couriers (name) VALUES ('Kim'), (?{'Lee'})
postgres: INSERT INTO couriers (name, luck, hired) VALUES ('Max', random(), now())
postgres: UPDATE couriers SET luck = random(), hired = clock_timestamp() WHERE name <> 'Kim' RETURNING name
mysql: INSERT INTO couriers (name, luck, hired) VALUES ('Max', rand(), now(6))
mysql: UPDATE couriers SET luck = rand(), hired = sysdate(6) WHERE name <> 'Kim'
INSERT INTO couriers (name) SELECT DISTINCT state FROM parcels
DELETE FROM couriers WHERE name IN (SELECT state FROM parcels WHERE id = #{parcel 3})
INSERT INTO couriers (name) VALUES ('Noa'), (NULL) -- error
SELECT name FROM couriers

# TRUNCATE
INSERT INTO couriers (name) VALUES ('Kim')
TRUNCATE TABLE wallets
TRUNCATE TABLE couriers
SELECT count(*) FROM wallets
