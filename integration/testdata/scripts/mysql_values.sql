# mysql: IS NULL finds a zero date only where one database does
CREATE TABLE drafts (id bigint PRIMARY KEY, n int, due date NOT NULL)
SET sql_mode = ''
INSERT INTO drafts VALUES (#{customer 1}, 1, '0000-00-00'), (#{customer 2}, 2, '2020-01-01')
SELECT a.n, b.n FROM drafts a LEFT JOIN drafts b ON b.n = a.n - 1 WHERE b.due IS NULL
SELECT a.n, b.n FROM drafts a LEFT JOIN drafts b ON b.n = a.n - 1 AND b.due IS NULL
SELECT a.n, b.n FROM drafts a LEFT JOIN drafts b ON b.n = a.n - 1 AND b.due IS NULL WHERE b.n > 0
SELECT a.n, b.n FROM drafts a JOIN drafts b ON b.n = a.n - 1 AND b.due IS NULL
SELECT a.n, b.n FROM drafts a, drafts b WHERE isnull(b.due) OR a.n = 2
SELECT a.n, b.n FROM drafts a, drafts b WHERE NOT (b.due IS NOT NULL) OR a.n = 2
SELECT a.n, b.n FROM drafts a, (SELECT n, due FROM drafts) b WHERE b.due IS NULL OR a.n = 2
SELECT due, count(*) FROM drafts GROUP BY due HAVING due IS NULL
SET sql_mode = DEFAULT
DROP TABLE drafts

# mysql: a compared IS NULL keeps its meaning
SELECT a.id FROM customers a JOIN customers b ON b.id = a.id WHERE CASE WHEN date(a.name) IS NULL THEN 1 ELSE 0 END = 1
mariadb: SELECT d.* FROM (SELECT weight IS NULL AS lacks, count(*) AS n FROM parcels GROUP BY weight IS NULL WITH ROLLUP) d JOIN regions r ON r.zone = d.lacks
SELECT count(*) FROM parcels, regions WHERE zone = (weight IS NULL IS NULL IS NULL IS NULL IS NULL IS NOT NULL)

# mysql: truths in JSON
mariadb: SELECT json_object('heavy', weight > 5), count(*) FROM parcels GROUP BY weight > 5
SELECT json_array(d.rich, d.yes) FROM (SELECT * FROM (SELECT id, credit > 30 AS rich, TRUE AS yes FROM customers) e) d JOIN parcels p ON p.recipient_id = d.id
SELECT json_object('any', max(weight > 5)) FROM parcels
SELECT json_object('any', max(weight > 5)) FROM parcels GROUP BY state

# mysql: the average of a float with fixed decimals
CREATE TABLE drafts (id bigint PRIMARY KEY, price float(7,2))
INSERT INTO drafts VALUES (#{customer 1}, 99999.99), (#{customer 2}, 99999.99)
SELECT avg(price) FROM drafts
DROP TABLE drafts

# mysql: user variables that are set from sharded tables
SET @count = (SELECT count(*) FROM parcels WHERE weight > ?{5}), @name := (SELECT name FROM customers WHERE id = ?{customer 2})
SELECT @count, @name, row_count()
SET @count = (SELECT weight FROM parcels) -- error
SET @count = (SELECT max(weight) FROM parcels), @before = @count -- refused

# mysql: a key that loses characters in the connection's character set
SET character_set_connection = latin1
INSERT INTO stock (sku) VALUES ('a😀'), ('b😀'), ('c😀'), ('d😀')
SELECT count(*) FROM stock WHERE sku IN ('a😀', 'b😀', 'c😀', 'd😀')
SET character_set_connection = utf16 -- refused

# mysql: a stored function that is named like an aggregate
CREATE FUNCTION `max`(n bigint) RETURNS bigint DETERMINISTIC RETURN n + 1
SELECT `max`(id) FROM parcels
SELECT max(weight) FROM parcels
DROP FUNCTION `max`

# mysql: a view whose text the session would read otherwise
CREATE VIEW slashed AS SELECT count(*) AS n, max(length(concat(state, '\\'))) AS longest FROM parcels
CREATE VIEW accented AS SELECT max(char_length(concat(state, 'é'))) AS longest FROM parcels
SELECT * FROM slashed, accented
SET sql_mode = 'NO_BACKSLASH_ESCAPES'
SELECT * FROM slashed -- refused
SET NAMES latin1
SELECT * FROM accented -- refused
DROP VIEW slashed, accented

# mysql: an upsert sets LAST_INSERT_ID only if it meets a row
SELECT last_insert_id(77)
INSERT INTO couriers (id, name) VALUES (5, 'a') ON DUPLICATE KEY UPDATE id = last_insert_id(id)
INSERT INTO members (id, nick) VALUES (?{customer 2}, 'a') ON DUPLICATE KEY UPDATE id = last_insert_id(id)
SELECT last_insert_id()
INSERT INTO couriers (id, name) VALUES (5, 'a') ON DUPLICATE KEY UPDATE id = last_insert_id(id)
SELECT last_insert_id()
INSERT INTO members (id, nick) VALUES (?{customer 2}, 'a') ON DUPLICATE KEY UPDATE id = last_insert_id(id)
SELECT last_insert_id()
DELETE FROM couriers WHERE id = 5

# mysql: a trigger does not hide the counter that an UPDATE leaves in LAST_INSERT_ID
INSERT INTO wallets (id, coins) VALUES (#{customer 31}, 100)
INSERT INTO journal VALUES (200, 'counter')
CREATE TRIGGER counted AFTER UPDATE ON wallets FOR EACH ROW DO 1
CREATE TRIGGER noted AFTER UPDATE ON journal FOR EACH ROW DO 1
SELECT last_insert_id(7)
UPDATE wallets SET coins = last_insert_id(coins + 1) WHERE id = ?{customer 31}
SELECT last_insert_id()
UPDATE journal SET n = last_insert_id(n + 1) WHERE n = ?{200}
SELECT last_insert_id()
UPDATE wallets SET coins = last_insert_id(coins + 1) WHERE id = ?{customer 35}
SELECT last_insert_id()
UPDATE wallets SET coins = last_insert_id(0) WHERE id = ?{customer 31}
SELECT last_insert_id()
DROP TRIGGER counted
DROP TRIGGER noted

# mysql: sums keep the digits that FLOAT(M,D) and DOUBLE(M,D) do not show
CREATE TABLE drafts (id bigint PRIMARY KEY, f float(10,2), d double(8,2), e double(8,2))
INSERT INTO drafts VALUES (#{customer 0}, 65536.29, 1.25, 1.25), (#{customer 1}, 65536.07, 0.75, 1.75), (#{customer 2}, 65536.34, 2.25, 2.25), (#{customer 3}, 65536.59, 0.25, 0.25)
SELECT sum(f), sum(f) + 0e0, avg(f) FROM drafts
SELECT sum(d * e), avg(d * e) FROM drafts
SELECT sum(d), sum(d * 2), sum(CASE WHEN f > 0 THEN d END) FROM drafts
SELECT sum(f) FROM drafts
SELECT sum(d * e) FROM drafts
SELECT sum(d * 1.19) FROM drafts
SELECT sum(d / 1000) FROM drafts
SELECT round(sum(f + 0e0), 2) FROM drafts
SELECT d > 0, sum(coalesce(f, 0)) FROM drafts GROUP BY 1
SELECT sum(x), sum(y) FROM (SELECT f AS x, d * e AS y FROM drafts) t
SELECT y * 100 FROM (SELECT id, d * e AS y FROM drafts) t JOIN drafts b ON t.id > b.id
SELECT id, d * e FROM drafts ORDER BY d * e DESC, id LIMIT 3
SELECT max(d * e) * 100 FROM drafts
SELECT id FROM drafts WHERE d * e >= (SELECT max(d * e) FROM drafts)
mariadb: UPDATE drafts SET e = (SELECT max(y) * 100 FROM (SELECT d * e AS y FROM drafts LIMIT 9) t)
UPDATE drafts a JOIN drafts b ON a.d = b.d + 1 SET a.f = b.f * 1.5
SELECT sum(a.d * b.e), sum(a.d * a.e), sum(b.f) FROM drafts a JOIN drafts b ON a.d <= b.e
DROP TABLE drafts
