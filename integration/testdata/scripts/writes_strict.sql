# mysql: a strict write fails for the warnings of what it reads first
DROP TABLE IF EXISTS tokens
CREATE TABLE tokens (id int PRIMARY KEY, n int, word varchar(20))
INSERT INTO tokens VALUES (1, 0, 'x'), (2, 2, '5'), (3, 3, '6'), (4, 4, '7')
INSERT INTO tokens (id, n) SELECT id + 100, CAST(word AS SIGNED) FROM tokens -- error
INSERT INTO tokens (id, n) SELECT id + 100, CAST(word AS SIGNED) FROM tokens WHERE id = ?{1} -- error
REPLACE INTO tokens (id, n) SELECT id + 100, ?{10} / n FROM tokens -- error
INSERT INTO tokens (id, n) SELECT id + 100, CAST(n * 1000 AS DECIMAL(3, 0)) FROM tokens -- error
INSERT INTO tokens (id, n) SELECT id + 100, ln(n) FROM tokens -- error
INSERT INTO tokens (id, n) SELECT id + 100, CAST(word AS DECIMAL) FROM tokens -- error
INSERT INTO tokens (id, n) SELECT 100, 1 / (count(*) - 4) FROM tokens -- error
INSERT INTO tokens (id, n) VALUES (CAST('100x' AS SIGNED), 1) -- error
INSERT INTO stock VALUES ('a', (SELECT sum(word) FROM tokens)) -- error
INSERT INTO journal SELECT id, word + 1 FROM tokens -- error
INSERT INTO couriers (name, luck) SELECT 'a', 1 / n FROM tokens -- error
INSERT INTO stock SELECT concat('s', l.id), 1 / (count(*) OVER () * 0) FROM ledger l -- error
UPDATE wallets SET coins = (SELECT sum(word) FROM tokens) -- error
UPDATE wallets SET coins = 1 WHERE coins IN (SELECT n FROM tokens WHERE word = 5) -- error
mysql8: DELETE FROM wallets WHERE coins IN (SELECT n FROM tokens WHERE word = 5) -- error
mysql8: INSERT INTO stock (sku) SELECT CAST(concat(word, 'abc') AS CHAR(2)) FROM tokens -- error
SET group_concat_max_len = 4
INSERT INTO tokens (id, word) SELECT 100, group_concat(repeat(word, 3) ORDER BY id) FROM tokens -- error
BEGIN
INSERT INTO tokens VALUES (5, 5, '8')
INSERT INTO tokens (id, n) SELECT id + 100, 10 / n FROM tokens -- error
COMMIT
INSERT INTO tokens (id, n) SELECT id + 100, 10 / n FROM tokens ORDER BY id LIMIT 1 -- refused
SET max_error_count = 0
INSERT INTO tokens (id, n) SELECT id + 100, 10 / n FROM tokens -- refused
SELECT * FROM tokens
DROP TABLE tokens

# mysql: the warnings that a write survives
DROP TABLE IF EXISTS tokens
CREATE TABLE tokens (id int PRIMARY KEY, n int, word varchar(20))
INSERT INTO tokens VALUES (1, 0, 'x'), (2, 2, '5'), (3, 3, '6'), (4, 4, '7')
INSERT INTO stock SELECT concat('a', id), CAST(concat(n, ' ') AS SIGNED) FROM tokens
INSERT INTO stock SELECT concat('b', BINARY word), n FROM tokens ORDER BY word LIMIT 2
INSERT INTO stock SELECT concat('c', n), avg(NULLIF(n, n)) IS NULL FROM tokens GROUP BY n
INSERT IGNORE INTO stock SELECT concat('d', id), CAST(word AS SIGNED) FROM tokens
UPDATE IGNORE wallets SET coins = (SELECT sum(word) FROM tokens) WHERE coins > 9
DELETE IGNORE FROM wallets WHERE coins IN (SELECT n FROM tokens WHERE word = 5)
mariadb: DELETE FROM wallets WHERE coins IN (SELECT n FROM tokens WHERE word = 6)
mariadb: INSERT INTO stock (sku) SELECT CAST(concat(word, 'abc') AS CHAR(2)) FROM tokens
SET sql_mode = ''
INSERT INTO stock SELECT concat('e', id), CAST(word AS SIGNED) FROM tokens
DROP TABLE tokens

# mysql: without strict mode, a row that is alone on its shard may have a NULL as the others may
SET sql_mode = ''
INSERT INTO wallets (id, coins) VALUES (?{customer 21}, 1), (?{customer 22}, NULL)
REPLACE INTO wallets VALUES (?{customer 23}, ?{NULL}, ?{'a'}), (?{customer 24}, 1 / 0, concat('b', ?{1}))
INSERT INTO wallets (id, coins) VALUES (?{customer 21}, NULL), (?{customer 26}, NULL) ON DUPLICATE KEY UPDATE coins = VALUES(coins) + ?{5}
INSERT INTO stock SELECT memo, NULL FROM wallets WHERE id = ?{customer 23}
INSERT INTO couriers (name, hired) SELECT memo, NULL FROM wallets WHERE id = ?{customer 22}
INSERT INTO wallets (id, coins) VALUES (?{customer 27}, NULL) -- error
INSERT INTO wallets (id, coins) VALUES (?{customer 27}, NULL), (?{customer 22}, NULL) -- error
INSERT INTO wallets VALUES (?{customer 27}, NULL, DEFAULT), (?{customer 28}, 1, 'c') -- refused
INSERT INTO wallets (id, coins) VALUES (?{customer 21}, 1), (?{customer 22}, 1) ON DUPLICATE KEY UPDATE coins = NULL -- refused
mariadb: INSERT INTO wallets (id, coins) VALUES (?{customer 29}, NULL), (?{customer 30}, NULL) RETURNING id, coins
BEGIN
INSERT INTO wallets (id, coins) VALUES (?{customer 31}, NULL), (?{customer 32}, NULL)
COMMIT
SET sql_mode = 'STRICT_ALL_TABLES'
INSERT INTO wallets (id, coins) VALUES (?{customer 33}, 1), (?{customer 34}, NULL) -- error

# mysql: without strict mode, the upsert of a query's rows may not assign NULL
SET sql_mode = ''
INSERT INTO wallets (id, coins) SELECT id + 0, 1 FROM customers ON DUPLICATE KEY UPDATE coins = NULL -- error
INSERT INTO wallets (id, coins) SELECT id + 0, 0 FROM customers ON DUPLICATE KEY UPDATE coins = coins / VALUES(coins) -- error
INSERT INTO wallets (id, coins) SELECT id + 0, 1 FROM customers ON DUPLICATE KEY UPDATE coins = coins + ?{NULL} -- error
INSERT INTO wallets (id, coins) SELECT id + 0, 1 FROM customers ON DUPLICATE KEY UPDATE coins = VALUES(memo) -- error
INSERT INTO wallets (id, coins) SELECT id + 0, NULL FROM customers ON DUPLICATE KEY UPDATE coins = greatest(coins, 7)
SELECT * FROM wallets ORDER BY id
INSERT INTO wallets (id, coins) SELECT id + 0, NULL FROM customers ON DUPLICATE KEY UPDATE coins = coins * 2 + VALUES(coins), memo = NULL
SELECT * FROM wallets ORDER BY id
INSERT IGNORE INTO wallets (id, coins) SELECT id + 0, 1 FROM customers ON DUPLICATE KEY UPDATE coins = NULL

# mysql: an upsert sets LAST_INSERT_ID on one shard only
INSERT INTO wallets (id, coins) VALUES (?{customer 2}, 1) ON DUPLICATE KEY UPDATE coins = last_insert_id(coins + 1)
SELECT last_insert_id()
INSERT INTO wallets (id, coins) VALUES (?{customer 5}, 1), (?{customer 1}, 1) ON DUPLICATE KEY UPDATE coins = last_insert_id(coins + 1)
SELECT last_insert_id()
INSERT INTO wallets (id, coins) VALUES (?{customer 21}, last_insert_id()), (?{customer 22}, last_insert_id())
INSERT INTO wallets (id, coins) VALUES (?{customer 3}, 1), (?{customer 2}, 1) ON DUPLICATE KEY UPDATE coins = last_insert_id(coins) -- refused
INSERT INTO wallets (id, coins) SELECT id, 1 FROM customers ON DUPLICATE KEY UPDATE coins = last_insert_id(coins) -- refused
INSERT INTO couriers (id, name, hired) VALUES (1, 'a', NULL)
INSERT INTO couriers (id, name) VALUES (1, 'a') ON DUPLICATE KEY UPDATE id = last_insert_id(id)
SELECT last_insert_id()
