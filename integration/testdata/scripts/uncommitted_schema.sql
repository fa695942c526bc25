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

# postgres: a large gather calls a function that the transaction has left as it was
CREATE FUNCTION inner_step(n int) RETURNS int LANGUAGE sql AS 'SELECT doubled(n) + 1'
CREATE FUNCTION outer_step(n bigint, k plan_kind = 'plus') RETURNS text LANGUAGE plpgsql SET search_path = public, pg_temp AS $$ BEGIN RETURN CASE WHEN n > 9000 THEN outer_step(1) ELSE pg_catalog.concat(k, inner_step(n::int)) END; END $$
CREATE FUNCTION is_listed(n bigint) RETURNS boolean LANGUAGE sql AS $$ SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'fresh') $$
CREATE VIEW factor AS SELECT 2 AS n
CREATE FUNCTION scaled(m bigint) RETURNS bigint LANGUAGE sql AS 'SELECT m * n FROM factor'
BEGIN
ALTER TABLE wallets ADD COLUMN place text
CREATE TABLE fresh (n int)
CREATE OR REPLACE VIEW factor AS SELECT 3 AS n
UPDATE wallets SET place = r.p FROM (SELECT row_number() OVER (ORDER BY id) AS n, outer_step(row_number() OVER (ORDER BY id)) AS p FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s) r WHERE r.n = wallets.coins
SELECT id, place FROM wallets ORDER BY id
SELECT outer_step(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s ORDER BY id LIMIT 2
SAVEPOINT sound
SELECT is_listed(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK TO sound
SELECT scaled(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK TO sound
CREATE OR REPLACE FUNCTION doubled(n int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT n * 3'
SELECT outer_step(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK TO sound
CREATE FUNCTION inner_step(n bigint) RETURNS int LANGUAGE sql AS 'SELECT 0'
SELECT outer_step(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK TO sound
ALTER FUNCTION inner_step STRICT
SELECT outer_step(row_number() OVER (ORDER BY id)) FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK TO sound
ALTER TYPE plan_kind RENAME VALUE 'trial' TO 'free'
SELECT outer_step(row_number() OVER (ORDER BY id), 'free') FROM (SELECT id FROM timeline ORDER BY id LIMIT 1200) s LIMIT 1 -- refused
ROLLBACK
DROP FUNCTION inner_step, outer_step, is_listed, scaled
DROP VIEW factor
