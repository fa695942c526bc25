# mysql8: JSON with dates and decimals inside
CREATE TABLE drafts (id bigint PRIMARY KEY, price decimal(6,2), doc json, plain json)
INSERT INTO drafts VALUES (#{customer 1}, 1.50, json_object('on', DATE '2024-02-29'), '{"a": 1.50}'), (#{customer 2}, 2.00, json_array(1.50), '[1]'), (#{customer 3}, NULL, NULL, 'null')
SELECT *, rank() OVER (ORDER BY id) FROM drafts WHERE doc IS NOT NULL ORDER BY id
SELECT page.*, t.fee FROM (SELECT * FROM drafts ORDER BY id LIMIT 3) page LEFT JOIN tariffs t ON t.weight = page.price ORDER BY id
SELECT plain->'$.a', rank() OVER (ORDER BY id) FROM drafts ORDER BY id
SELECT made, rank() OVER (ORDER BY id) FROM (SELECT id, json_array(price) AS made FROM drafts) d ORDER BY id
SELECT json_type(doc->'$.on'), rank() OVER (ORDER BY id) FROM drafts -- refused
SELECT json_array(doc), rank() OVER (ORDER BY id) FROM drafts WHERE price > 1.75 OR price IS NULL -- refused
INSERT INTO drafts (id, doc) SELECT id + 8796093022208 * 100, doc FROM drafts -- refused
SELECT json_type(plain->'$.a'), rank() OVER (ORDER BY id) FROM drafts ORDER BY id
UPDATE drafts SET plain = json_object('a', json_array(1, 2.5)) WHERE price IS NULL
SELECT json_type(plain->'$.a[1]'), rank() OVER (ORDER BY id) FROM drafts -- refused
DROP TABLE drafts

# mysql: full-text search filters, and has no relevance
CREATE TABLE drafts (id bigint PRIMARY KEY, body text, FULLTEXT (body))
INSERT INTO drafts VALUES (#{customer 0}, 'apple pie'), (#{customer 1}, 'apple tart'), (#{customer 2}, 'pear tart'), (#{customer 3}, 'plum')
SELECT id FROM drafts WHERE MATCH (body) AGAINST (?{'+apple -pie'} IN BOOLEAN MODE)
SELECT id FROM drafts WHERE MATCH (body) AGAINST (?{'tar*'} IN BOOLEAN MODE) > 0 OR body = 'plum' ORDER BY id LIMIT 2
SELECT id FROM drafts WHERE MATCH (body) AGAINST (?{'apple pear'}) ORDER BY id
SELECT count(*) FROM (SELECT id FROM drafts WHERE MATCH (body) AGAINST ('tart' IN NATURAL LANGUAGE MODE)) found
SELECT d.id, c.name FROM drafts d JOIN customers c ON c.id = d.id + 1 WHERE MATCH (d.body) AGAINST ('apple') ORDER BY d.id
SELECT 1 FROM drafts WHERE MATCH (body) AGAINST ('apple') LIMIT 1
SELECT MATCH (body) AGAINST ('apple') FROM drafts -- refused
SELECT MATCH (body) AGAINST ('apple' IN BOOLEAN MODE) FROM drafts WHERE id = ?{customer 1} -- refused
SELECT id FROM drafts ORDER BY MATCH (body) AGAINST ('apple') DESC, id -- refused
SELECT id FROM drafts WHERE MATCH (body) AGAINST ('apple pie') LIMIT 1 -- refused
SELECT * FROM (SELECT id FROM drafts WHERE MATCH (body) AGAINST ('apple pie')) found -- refused
SELECT id FROM drafts WHERE MATCH (body) AGAINST ('apple') > ?{1} ORDER BY id -- refused
SELECT id FROM drafts WHERE MATCH (body) AGAINST (?{'<apple'} IN BOOLEAN MODE) > 0 -- refused
SELECT id FROM drafts WHERE MATCH (body) AGAINST ('pie' WITH QUERY EXPANSION) ORDER BY id -- refused
SELECT d.id FROM drafts d JOIN customers c ON c.id = d.id + 1 WHERE MATCH (d.body) AGAINST ('pie' IN BOOLEAN MODE) OR c.credit > 5 -- refused
DELETE FROM drafts WHERE MATCH (body) AGAINST ('apple') > 0.5 -- refused
DELETE FROM drafts WHERE MATCH (body) AGAINST ('apple')
SELECT id FROM drafts
DROP TABLE drafts

# mysql: variables are assigned from several shards
SELECT count(*), max(price), min(label) INTO @n, @top, @label FROM parcels WHERE weight > ?{2}
SELECT @n, @top, @label, collation(@label)
SELECT id FROM parcels WHERE price < @top ORDER BY price DESC, id LIMIT 1 OFFSET 3 INTO @id
SELECT @id, count(*) FROM parcels WHERE id <= @id
BEGIN
UPDATE wallets SET coins = 777 WHERE id = ?{customer 2}
SELECT max(coins) INTO @n FROM wallets
ROLLBACK
SELECT max(n) INTO @top FROM (SELECT rank() OVER (ORDER BY id) AS n FROM ledger WHERE zone = 1) ranked
SELECT id INTO @n FROM parcels WHERE weight = -5
SELECT @n, @top
SELECT id INTO @id FROM parcels WHERE weight = 3 -- error
SELECT @n := max(id) INTO @id FROM parcels -- refused

# a temporary table meets many gathered rows
CREATE TEMPORARY TABLE picks (zone int PRIMARY KEY, weight decimal(5,2), note varchar(9))
INSERT INTO picks VALUES (1, 1.5, 'one'), (2, NULL, 'two')
SELECT p.*, count(*), sum(l.score * p.weight) FROM picks p JOIN ledger l ON l.zone = p.zone WHERE l.score < ?{300} GROUP BY p.zone, p.weight, p.note ORDER BY 1
BEGIN
UPDATE picks SET weight = 3 WHERE zone = 2
SELECT note, max(n * weight) FROM (SELECT zone, rank() OVER (ORDER BY id) AS n FROM ledger WHERE zone < 2) l JOIN picks USING (zone) GROUP BY note ORDER BY 1
COMMIT

# mysql8: a server that wants a primary key in every table
SET sql_require_primary_key = 1
SELECT *, rank() OVER (ORDER BY id) FROM customers ORDER BY id

# postgres: a key determines json columns and whole rows
CREATE TABLE drafts (id bigint PRIMARY KEY, doc json, n int)
INSERT INTO drafts VALUES (#{customer 1}, '{"a":  1.0}', 3), (#{customer 2}, '[1]', 4), (#{customer 3}, NULL, 4)
SELECT d.*, count(*) FROM drafts d JOIN parcels p ON p.weight = d.n GROUP BY d.id
SELECT doc, doc->>'a', to_json(d), count(*) FROM drafts d JOIN parcels p ON p.weight = d.n GROUP BY d.id
SELECT *, rank() OVER (ORDER BY count(*), id) FROM drafts GROUP BY id
SELECT n, json_agg(doc ORDER BY id) FROM drafts GROUP BY n
SELECT to_jsonb(p), count(c.id) FROM parcels p JOIN customers c ON c.id = p.recipient_id GROUP BY p.id ORDER BY p.id LIMIT 4
DROP TABLE drafts

# mariadb: a nested correlated subquery, prepared again and again
SELECT d.id FROM (SELECT g.id FROM (SELECT recipient_id AS id FROM parcels WHERE weight = 3 GROUP BY recipient_id) g WHERE NOT EXISTS (SELECT 1 FROM tariffs t WHERE t.weight = g.id)) d WHERE d.id > ?{0} ORDER BY 1
SELECT d.id FROM (SELECT g.id FROM (SELECT recipient_id AS id FROM parcels WHERE weight = 3 GROUP BY recipient_id) g WHERE NOT EXISTS (SELECT 1 FROM tariffs t WHERE t.weight = g.id)) d WHERE d.id > ?{0} ORDER BY 1
SELECT d.id FROM (SELECT g.id FROM (SELECT recipient_id AS id FROM parcels WHERE weight = 3 GROUP BY recipient_id) g WHERE NOT EXISTS (SELECT 1 FROM tariffs t WHERE t.weight = g.id)) d WHERE d.id > ?{0} ORDER BY 1
SELECT d.id FROM (SELECT g.id FROM (SELECT recipient_id AS id FROM parcels WHERE weight = 3 GROUP BY recipient_id) g WHERE NOT EXISTS (SELECT 1 FROM tariffs t WHERE t.weight = g.id)) d WHERE d.id > ?{0} ORDER BY 1

# gathering waits for no lock of the client's own
BEGIN
UPDATE wallets SET coins = coins + 1
SELECT min(id), max(id), min(coins) FROM wallets
COMMIT

# mariadb: a sort key that was constant in an earlier run
SELECT id, state FROM parcels WHERE state = ?{'held'} OR state = ?{'held'} ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state = ?{'held'} OR state = ?{'held'} ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state = ?{'held'} OR state = ?{'held'} ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state = ?{'held'} OR state = ?{'held'} ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state = ?{'held'} OR state = ?{'booked'} ORDER BY weight, state, id LIMIT 40

# mysql: NOT IN heeds a NULL in a column that is narrower than its left side
CREATE TABLE drafts (id bigint PRIMARY KEY, tiny tinyint, positive int unsigned, short decimal(3,1))
INSERT INTO drafts SELECT id, NULLIF(weight % 5, 0), NULLIF(weight % 5, 0), NULLIF(weight % 5, 0) FROM parcels
CREATE TABLE rates (id int PRIMARY KEY, n int, amount decimal(9,1))
INSERT INTO rates SELECT seq, seq * 100 - 250, seq * 100 FROM (SELECT DISTINCT weight AS seq FROM parcels WHERE weight > 0) weights
DELETE FROM rates WHERE n NOT IN (SELECT tiny FROM drafts)
DELETE FROM rates WHERE (id, n) NOT IN (SELECT positive, positive FROM drafts) ORDER BY id LIMIT 3
DELETE FROM rates WHERE NOT (amount = ANY (SELECT short FROM drafts))
UPDATE rates SET amount = 0 WHERE n <> ALL (SELECT tiny FROM drafts WHERE tiny > ?{1})
SELECT * FROM rates ORDER BY id
DROP TABLE drafts, rates

# mysql: a write does not take NULL to be NOT IN a subquery that had no rows the last time
CREATE TABLE drafts (id bigint PRIMARY KEY, n int, visits int NOT NULL)
INSERT INTO drafts SELECT id, weight, 0 FROM parcels
UPDATE drafts SET visits = visits + 1 WHERE n NOT IN (SELECT zone FROM regions WHERE title < ?{''})
UPDATE drafts SET visits = visits + 1 WHERE n NOT IN (SELECT zone FROM regions WHERE title < ?{''})
UPDATE drafts SET visits = visits + 1 WHERE n NOT IN (SELECT zone FROM regions WHERE title < ?{'zz'})
SELECT visits, count(*) FROM drafts GROUP BY visits ORDER BY visits
DROP TABLE drafts

# mariadb: a sort key whose list held one value in an earlier run
SELECT id, state FROM parcels WHERE state IN (?{'held'}, ?{'held'}) ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state IN (?{'held'}, ?{'held'}) ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state IN (?{'held'}, ?{'held'}) ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state IN (?{'held'}, ?{'held'}) ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM parcels WHERE state IN (?{'held'}, ?{'booked'}) ORDER BY weight, state, id LIMIT 40

# mariadb: a sort key whose range, optional filter or table held one value in an earlier run
CREATE TABLE drafts (id bigint PRIMARY KEY, n int)
INSERT INTO drafts VALUES (1, 9), (2, 8), (3, 7)
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id BETWEEN ?{1} AND ?{1} ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id BETWEEN ?{1} AND ?{1} ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id BETWEEN ?{1} AND ?{1} ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id BETWEEN ?{1} AND ?{1} ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id BETWEEN ?{1} AND ?{3} ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE (?{1} = 0 OR d.id = ?{1}) ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE (?{1} = 0 OR d.id = ?{1}) ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE (?{1} = 0 OR d.id = ?{1}) ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE (?{1} = 0 OR d.id = ?{1}) ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE (?{0} = 0 OR d.id = ?{1}) ORDER BY r.zone > 99, d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, d.n, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, d.n, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, d.n, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, d.n, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{3}) ORDER BY r.zone > 99, d.n, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, -d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, -d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, -d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{1}) ORDER BY r.zone > 99, -d.id, r.code LIMIT 9
SELECT d.id, r.code FROM drafts d, regions r WHERE d.id IN (?{1}, ?{3}) ORDER BY r.zone > 99, -d.id, r.code LIMIT 9
DROP TABLE drafts

# mariadb: a sort key that is joined to a list that did
SELECT p.id, r.zone FROM parcels p JOIN regions r ON r.zone = p.weight WHERE p.weight IN (?{1}, ?{1}) ORDER BY p.state, r.zone, p.id, r.code LIMIT 40
SELECT p.id, r.zone FROM parcels p JOIN regions r ON r.zone = p.weight WHERE p.weight IN (?{1}, ?{1}) ORDER BY p.state, r.zone, p.id, r.code LIMIT 40
SELECT p.id, r.zone FROM parcels p JOIN regions r ON r.zone = p.weight WHERE p.weight IN (?{1}, ?{1}) ORDER BY p.state, r.zone, p.id, r.code LIMIT 40
SELECT p.id, r.zone FROM parcels p JOIN regions r ON r.zone = p.weight WHERE p.weight IN (?{1}, ?{1}) ORDER BY p.state, r.zone, p.id, r.code LIMIT 40
SELECT p.id, r.zone FROM parcels p JOIN regions r ON r.zone = p.weight WHERE p.weight IN (?{1}, ?{2}) ORDER BY p.state, r.zone, p.id, r.code LIMIT 40

# mariadb: a sort key with such a list in a derived table
SELECT id, state FROM (SELECT * FROM parcels WHERE NOT state NOT IN (?{'held'}, ?{'held'})) p ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM (SELECT * FROM parcels WHERE NOT state NOT IN (?{'held'}, ?{'held'})) p ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM (SELECT * FROM parcels WHERE NOT state NOT IN (?{'held'}, ?{'held'})) p ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM (SELECT * FROM parcels WHERE NOT state NOT IN (?{'held'}, ?{'held'})) p ORDER BY weight, state, id LIMIT 40
SELECT id, state FROM (SELECT * FROM parcels WHERE NOT state NOT IN (?{'held'}, ?{'booked'})) p ORDER BY weight, state, id LIMIT 40

# mysql: the least of gathered numbers that no signed type holds
CREATE TABLE drafts (id bigint PRIMARY KEY, n bigint unsigned NOT NULL)
INSERT INTO drafts VALUES (#{customer 0}, 18446744073709551615), (#{customer 1}, 0), (#{customer 2}, 5), (#{customer 3}, 9223372036854775808)
SELECT id FROM drafts WHERE n < ALL (SELECT n FROM drafts) AND id > ?{0} ORDER BY id
SELECT id FROM drafts WHERE n > ANY (SELECT n FROM drafts) AND id > ?{0} ORDER BY id
SELECT id FROM drafts WHERE n >= ALL (SELECT n FROM drafts) AND id > ?{0} ORDER BY id
DROP TABLE drafts

# mysql: computed unsigned numbers beside signed ones
CREATE TABLE drafts (id bigint PRIMARY KEY, n int unsigned)
INSERT INTO drafts VALUES (#{customer 0}, 4294967295), (#{customer 1}, 1), (#{customer 2}, 5)
SELECT NULLIF(n, 1) FROM drafts UNION ALL SELECT zone FROM regions
SELECT * FROM (SELECT NULLIF(n, 1) FROM drafts ORDER BY id LIMIT 2) d UNION ALL SELECT zone FROM regions
(SELECT NULLIF(n, 1) FROM drafts ORDER BY id LIMIT 2) UNION ALL SELECT zone FROM regions
SELECT NULLIF(n, 1) FROM drafts UNION SELECT zone FROM regions
SELECT DISTINCT NULLIF(n, 1) FROM drafts UNION ALL SELECT zone FROM regions
SELECT DISTINCT id, NULLIF(n, 1) FROM drafts UNION ALL SELECT zone, zone FROM regions
SELECT NULLIF(n, 1) AS m, count(*), avg(n) FROM drafts GROUP BY m UNION ALL SELECT zone, 1, 1 FROM regions
SELECT id, NULLIF(n, 1) AS m, count(*) AS c FROM drafts GROUP BY id, m HAVING c > 0 UNION ALL SELECT 1, zone, 1 FROM regions
SELECT NULLIF(max(n), 1) AS m FROM drafts GROUP BY id HAVING m > 0 UNION ALL SELECT zone FROM regions
SELECT * FROM (SELECT DISTINCT NULLIF(n, 1) FROM drafts) d UNION ALL SELECT zone FROM regions
SELECT * FROM (SELECT DISTINCT id, NULLIF(n, 1) FROM drafts) d UNION ALL SELECT zone, zone FROM regions
DROP TABLE drafts

# mysql: a list of strings beyond ASCII that gathered bytes are tested against
CREATE TABLE drafts (id bigint PRIMARY KEY, bytes varbinary(8), n int)
INSERT INTO drafts VALUES (#{customer 0}, 'é', 1), (#{customer 1}, 'a', 1), (#{customer 2}, 'é', 2), (#{customer 3}, 'ß', 2)
SELECT id FROM (SELECT id, bytes FROM drafts ORDER BY id LIMIT 9) d WHERE bytes IN ('é', 'x') ORDER BY id
SELECT a.id, b.id FROM drafts a JOIN drafts b ON b.n = a.n WHERE NOT (a.bytes IN ('é', 'ß') OR a.id = b.id) ORDER BY 1, 2
DROP TABLE drafts

# mysql8: lateral groups of strings that differ only past max_sort_length
CREATE TABLE drafts (id bigint PRIMARY KEY, body text, exact text COLLATE utf8mb4_0900_ai_ci)
INSERT INTO drafts (id, body) VALUES (#{customer 0}, 'a'), (#{customer 4}, 'b'), (#{customer 8}, 'A '), (#{customer 12}, 'b'), (#{customer 1}, 'a'), (#{customer 5}, 'b'), (#{customer 9}, 'a')
UPDATE drafts SET exact = concat(repeat('x', 1100), body), body = concat(repeat('x', 1100), body)
SELECT g.n FROM (SELECT 0 AS low) r, LATERAL (SELECT lower(body) AS k, count(*) AS n FROM drafts WHERE id > r.low GROUP BY k) g
SELECT g.n FROM (SELECT 0 AS low) r, LATERAL (SELECT count(*) AS n FROM drafts WHERE id > r.low GROUP BY lower(exact)) g
DROP TABLE drafts

# mariadb: a correlated subquery among rows that were sent, prepared again and again
SELECT p.id, j.fee FROM parcels p JOIN tariffs j ON j.fee = p.price JOIN (SELECT id FROM customers ORDER BY id LIMIT 5) d ON d.id = p.weight WHERE d.id IN (SELECT o.fee FROM tariffs o WHERE j.weight = o.weight AND o.weight <= ?{9}) ORDER BY 1, 2
SELECT p.id, j.fee FROM parcels p JOIN tariffs j ON j.fee = p.price JOIN (SELECT id FROM customers ORDER BY id LIMIT 5) d ON d.id = p.weight WHERE d.id IN (SELECT o.fee FROM tariffs o WHERE j.weight = o.weight AND o.weight <= ?{9}) ORDER BY 1, 2
SELECT p.id, j.fee FROM parcels p JOIN tariffs j ON j.fee = p.price JOIN (SELECT id FROM customers ORDER BY id LIMIT 5) d ON d.id = p.weight WHERE d.id IN (SELECT o.fee FROM tariffs o WHERE j.weight = o.weight AND o.weight <= ?{9}) ORDER BY 1, 2
SELECT p.id, j.fee FROM parcels p JOIN tariffs j ON j.fee = p.price JOIN (SELECT id FROM customers ORDER BY id LIMIT 5) d ON d.id = p.weight WHERE d.id IN (SELECT o.fee FROM tariffs o WHERE j.weight = o.weight AND o.weight <= ?{9}) ORDER BY 1, 2

# mariadb: a sort key of an outer-joined table whose LIMIT was 0 in an earlier run
SELECT r.code, d.code, count(*) OVER () FROM regions r LEFT JOIN (SELECT code, count(*) AS n FROM regions GROUP BY code ORDER BY code DESC LIMIT ?{0}) d ON d.n = r.zone ORDER BY r.code, d.code
SELECT r.code, d.code, count(*) OVER () FROM regions r LEFT JOIN (SELECT code, count(*) AS n FROM regions GROUP BY code ORDER BY code DESC LIMIT ?{0}) d ON d.n = r.zone ORDER BY r.code, d.code
SELECT r.code, d.code, count(*) OVER () FROM regions r LEFT JOIN (SELECT code, count(*) AS n FROM regions GROUP BY code ORDER BY code DESC LIMIT ?{0}) d ON d.n = r.zone ORDER BY r.code, d.code
SELECT r.code, d.code, count(*) OVER () FROM regions r LEFT JOIN (SELECT code, count(*) AS n FROM regions GROUP BY code ORDER BY code DESC LIMIT ?{9}) d ON d.n = r.zone ORDER BY r.code, d.code
