# postgres: settings change the text of keys and not their order
SET timezone = 'Europe/Berlin'
SET datestyle = 'SQL, DMY'
SET intervalstyle = 'iso_8601'
SET extra_float_digits = -10
SET bytea_output = 'escape'
SELECT id, instant FROM samples ORDER BY instant, id DESC
SELECT id, day, moment FROM samples ORDER BY day DESC, moment, id
SELECT id, span FROM samples ORDER BY span, id
SELECT id, wide FROM samples ORDER BY wide, id DESC
SELECT id, bytes FROM samples ORDER BY bytes, id
SELECT max(instant) FILTER (WHERE isfinite(instant)), count(DISTINCT wide), min(day) FILTER (WHERE day > '1000-01-01') FROM samples
SELECT count(*) FROM samples a JOIN samples b ON a.wide = b.wide AND a.instant <= b.instant
SHOW timezone
RESET ALL
SELECT id, instant FROM samples ORDER BY instant, id DESC LIMIT 30

# postgres: settings reach every shard
SELECT set_config('app.tenant', ?{'o''brien'}, false)
SELECT DISTINCT current_setting('app.tenant') FROM customers
SET work_mem = 'a lot' -- error
SET standard_conforming_strings = off
SELECT id, 'it\'s' AS t FROM customers ORDER BY credit, id LIMIT 3
SET search_path = pg_catalog
SELECT count(*) FROM customers -- error
SELECT count(*) FROM public.customers
DISCARD ALL
SELECT count(*) FROM customers

# postgres: a client encoding other than the server's
SET client_encoding = 'LATIN1'
SELECT id, label FROM parcels ORDER BY label, id
SELECT label, count(*) FROM parcels GROUP BY label ORDER BY label

# postgres: PREPARE
PREPARE cheapest (text, int) AS SELECT id FROM parcels WHERE state = $1 ORDER BY price, id LIMIT $2
EXECUTE cheapest ('lost', 4) -- ordered
EXECUTE cheapest ('held', 1 + 1) -- ordered
PREPARE cheapest AS SELECT 1 -- error
PREPARE pay AS UPDATE wallets SET coins = coins - 1 WHERE id = $1
EXECUTE pay (#{customer 2})
EXECUTE pay (#{customer 3})
DEALLOCATE pay
EXECUTE pay (#{customer 3}) -- error

# postgres: DECLARE and FETCH
BEGIN
DECLARE by_label NO SCROLL CURSOR FOR SELECT id, label FROM parcels ORDER BY label, id
DECLARE by_state CURSOR FOR SELECT state, count(*) FROM parcels GROUP BY state ORDER BY state
FETCH 5 FROM by_label -- ordered
FETCH NEXT FROM by_state
UPDATE wallets SET coins = 1
MOVE FORWARD 700 IN by_label
FETCH ALL FROM by_label -- ordered
FETCH 1 FROM by_label
CLOSE by_label
FETCH FORWARD 9 FROM by_state -- ordered
COMMIT
FETCH 1 FROM by_state -- error

# mysql: a time zone changes the text of keys and not their order
SET time_zone = '+05:45'
SELECT id, instant FROM samples ORDER BY instant DESC, id
SELECT max(instant), count(DISTINCT instant) FROM samples
SELECT a.instant, count(*) FROM samples a JOIN samples b ON a.instant = b.instant GROUP BY a.instant

# mysql: modes change how a statement reads
SELECT id, "price" FROM parcels ORDER BY "price", id LIMIT 5
SET sql_mode = concat(@@sql_mode, ',ANSI_QUOTES')
SET sql_mode = concat(@@sql_mode, ',NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT')
SELECT id, "price" FROM parcels ORDER BY "price", id LIMIT 5
SELECT id, 'a\' AS t FROM "parcels" WHERE "customer_id" = ?{customer 2} OR state = 'b\' ORDER BY id LIMIT 5
SELECT depot, seq FROM scans WHERE depot = 'depot1' || '2'
SELECT @@sql_mode
SET sql_mode = DEFAULT
SELECT DISTINCT @@sql_mode FROM customers
SET sql_mode = 'NO_SUCH_MODE' -- error

# mysql: the connection's character set
SET NAMES latin1
SELECT id, name FROM customers ORDER BY name, id
SELECT count(*) FROM customers a JOIN customers b ON a.name = b.name

# mysql: user variables
SET @who = #{customer 2}, @least = 100.5, @word = 'lost'
SELECT name FROM customers WHERE id = @who
SELECT id FROM parcels WHERE price > @least AND state = @word ORDER BY id
SET @n = (SELECT count(*) FROM parcels)
SELECT id FROM parcels WHERE weight = @n - 899
SELECT @row := 0
SELECT id, @row := @row + 1 FROM customers ORDER BY id -- refusable

# mysql: SQL_SELECT_LIMIT
SET sql_select_limit = 3
SELECT id FROM parcels ORDER BY price, id
SELECT id FROM parcels ORDER BY price, id LIMIT 8
SELECT state, count(*) FROM parcels GROUP BY state ORDER BY state
SELECT count(*) FROM parcels p JOIN customers c ON c.id = p.recipient_id
SET sql_select_limit = DEFAULT
SELECT id FROM customers ORDER BY id

# mysql: counts of the last statement
UPDATE wallets SET coins = 1 WHERE memo LIKE 'w1%'
SELECT row_count()

# mysql: PREPARE
PREPARE cheapest FROM 'SELECT id FROM parcels WHERE state = ? ORDER BY price, id LIMIT 4'
SET @state = 'lost'
EXECUTE cheapest USING @state -- ordered
DEALLOCATE PREPARE cheapest
EXECUTE cheapest USING @state -- error

# temporary tables
CREATE TEMPORARY TABLE picks (n int)
INSERT INTO picks VALUES (1), (?{4})
SELECT sum(n) FROM picks
SELECT count(*) FROM parcels JOIN picks ON n = weight -- refusable
CREATE TEMPORARY TABLE parcels (id bigint) -- refused
SELECT count(*) FROM parcels

# mysql: the rows that a UNION would have found
SELECT SQL_CALC_FOUND_ROWS id FROM parcels UNION SELECT id FROM customers ORDER BY 1 LIMIT 1
SELECT found_rows()

# mysql: LAST_INSERT_ID is assigned by a query, or not at all
SELECT last_insert_id(41)
SELECT last_insert_id()
DO last_insert_id(42) -- refused
SELECT last_insert_id(id) FROM customers -- refused
SELECT last_insert_id()

# mysql: a variable that is NULL again is alike on every shard
SET @gone = 5
SELECT count(*) FROM customers WHERE credit > @gone
SET @gone = NULL
SELECT id FROM customers ORDER BY coalesce(@gone, name) IS NULL, id LIMIT 3
