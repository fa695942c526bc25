# postgres: a primary key does not cover a table's heirs
DROP TABLE IF EXISTS tokens CASCADE
CREATE TABLE tokens (id int PRIMARY KEY, v int)
CREATE TABLE old_tokens () INHERITS (tokens)
INSERT INTO tokens VALUES (1, 10), (2, 20), (3, 30)
INSERT INTO old_tokens VALUES (1, 11), (2, 21)
SELECT id, riffle_cursor() FROM tokens ORDER BY id LIMIT 1 -- refused
SELECT t.id, t.v, count(*) FROM tokens t JOIN customers c ON c.credit > t.v GROUP BY t.id -- refused
DELETE FROM ONLY tokens WHERE v IN (SELECT 30 * row_number() OVER () FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s)
DELETE FROM tokens WHERE v IN (SELECT 2 * row_number() OVER () FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s)
SELECT * FROM tokens ORDER BY id, v
ALTER TABLE ONLY tokens ALTER v SET NOT NULL
INSERT INTO old_tokens VALUES (4, NULL), (5, 1), (6, NULL)
SELECT * FROM tokens ORDER BY v, id
DROP TABLE tokens CASCADE

# postgres: a deferred key may hold duplicates
DROP TABLE IF EXISTS tokens CASCADE
CREATE TABLE tokens (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v int)
BEGIN
INSERT INTO tokens VALUES (1, 10), (2, 20), (1, 11), (2, 21)
DELETE FROM tokens WHERE v IN (SELECT 2 * row_number() OVER () FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s)
COMMIT
SELECT * FROM tokens ORDER BY id
BEGIN
INSERT INTO tokens VALUES (1, 12)
SELECT id FROM tokens WHERE riffle_after('') ORDER BY id LIMIT 1 -- refused
ROLLBACK
DROP TABLE tokens

# postgres: a temporary table may inherit only from one that lies with it
CREATE TEMPORARY TABLE more_wallets () INHERITS (wallets) -- refused
DO $$ BEGIN CREATE TEMPORARY TABLE more_wallets () INHERITS (wallets); END $$ -- refused
CREATE TEMPORARY TABLE more_wallets (LIKE wallets INCLUDING CONSTRAINTS)
ALTER TABLE more_wallets INHERIT wallets -- refused
CREATE TEMPORARY TABLE first_kind (a int)
CREATE TEMPORARY TABLE second_kind () INHERITS (first_kind)
INSERT INTO second_kind VALUES (1)
SELECT to_json(k.*), count(*) FROM first_kind k JOIN parcels p ON p.price > k.a GROUP BY k.*
DROP TABLE first_kind, second_kind, more_wallets
