# postgres: a view keeps the operators that it was made with
DROP TABLE IF EXISTS tokens CASCADE
CREATE SCHEMA ext
CREATE EXTENSION citext SCHEMA ext
SET search_path = public, ext
CREATE TABLE tokens (id int PRIMARY KEY, word citext)
INSERT INTO tokens VALUES (1, 'a'), (2, 'A'), (3, 'b'), (4, 'B'), (5, 'a')
CREATE VIEW others AS SELECT count(*) FROM tokens WHERE word IS DISTINCT FROM 'a'
CREATE VIEW pairs AS SELECT count(*) FROM tokens a JOIN tokens b USING (word)
CREATE VIEW spelled AS SELECT count(*) FROM tokens WHERE word = 'a' GROUP BY word
SELECT * FROM others, pairs, spelled
SET search_path = ext, pg_catalog, public
SELECT * FROM others, pairs, spelled
RESET search_path
SELECT * FROM others -- refused
SELECT * FROM pairs -- refused
SELECT * FROM spelled
CREATE VIEW exact_pairs AS SELECT count(*) FROM tokens a JOIN tokens b USING (word)
SELECT * FROM exact_pairs
SET search_path = public, ext
SELECT * FROM exact_pairs -- refused
RESET search_path
DROP TABLE tokens CASCADE
DROP SCHEMA ext CASCADE

# postgres: a view keeps the built-in functions that it was made with
CREATE SCHEMA ext
CREATE VIEW ext.rounded AS SELECT round(sum(price)), cardinality(array_agg(weight)) FROM parcels
CREATE FUNCTION ext.round(numeric) RETURNS numeric LANGUAGE sql AS 'SELECT 0.5'
SET search_path = public, ext
SELECT * FROM rounded
SET search_path = ext, pg_catalog, public
SELECT * FROM rounded -- refused
SET search_path = public, ext
CREATE FUNCTION ext.cardinality(int[]) RETURNS int LANGUAGE sql AS 'SELECT 0'
SELECT * FROM rounded -- refused
RESET search_path
SELECT * FROM ext.rounded
DROP SCHEMA ext CASCADE

# postgres: a view keeps its literals
CREATE VIEW escaped AS SELECT count(*), length('a\b') FROM parcels
CREATE VIEW holed AS SELECT count(*), ('{NULL}'::text[])[1] IS NULL AS hole FROM parcels
SELECT * FROM escaped, holed
SET standard_conforming_strings = off
SELECT * FROM escaped -- refused
SELECT * FROM holed
RESET standard_conforming_strings
SET array_nulls = off
SELECT * FROM escaped
SELECT * FROM holed -- refused
RESET array_nulls
DROP VIEW escaped, holed
