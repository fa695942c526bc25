# postgres: a large gather does not run on the schema as it was before the transaction
BEGIN
CREATE OR REPLACE FUNCTION doubled(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 3'
SELECT doubled(row_number() OVER (ORDER BY id)::int) FROM customers ORDER BY id LIMIT 2
SELECT doubled(row_number() OVER (ORDER BY id)::int) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s ORDER BY id LIMIT 2 -- refused
ROLLBACK
BEGIN
ALTER TYPE plan_kind RENAME VALUE 'trial' TO 'free'
SELECT rank() OVER (ORDER BY p) FROM (SELECT id, 'free'::plan_kind AS p FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK
BEGIN
CREATE TABLE fresh (n int)
SELECT count(*) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s JOIN pg_class ON relname = 'fresh' -- refused
ROLLBACK
BEGIN
ALTER TABLE wallets ADD COLUMN place bigint
SELECT max(to_json(w)::text) FROM wallets w, (SELECT id FROM timeline ORDER BY id LIMIT 1200) s -- refused
ROLLBACK

# postgres: a migration fills a new column from a large gather
CREATE EXTENSION citext
BEGIN
ALTER TABLE wallets ADD COLUMN place bigint
CREATE FUNCTION unused() RETURNS int LANGUAGE sql AS 'SELECT 1'
UPDATE wallets SET place = r.n FROM (SELECT row_number() OVER (ORDER BY id) AS n FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s) r WHERE r.n = wallets.coins
SELECT id, place FROM wallets ORDER BY id
SELECT max(rank) FROM (SELECT rank() OVER (ORDER BY p, c) FROM (SELECT id, 'plus'::plan_kind AS p, note::citext AS c FROM timeline ORDER BY id LIMIT 1200) timeline) r
ROLLBACK
DROP EXTENSION citext
