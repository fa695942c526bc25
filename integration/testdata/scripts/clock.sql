# postgres: one time for the groups that a write stores, and for a view's order
INSERT INTO journal (n, entry) SELECT min(weight) + 1000 * extract(year FROM min(sent_at)), count(*) FROM parcels GROUP BY now() - date_trunc('year', sent_at)
CREATE VIEW waiting AS SELECT id, now() - date_trunc('year', sent_at) AS waited FROM parcels
SELECT id FROM waiting ORDER BY waited, id DESC LIMIT 12
DROP VIEW waiting

# mysql: one time for the groups that a write stores, and for a view's order
INSERT INTO journal (n, entry) SELECT min(weight) + 1000 * year(min(sent_at)), count(*) FROM parcels GROUP BY now(6) - INTERVAL year(sent_at) DAY
CREATE VIEW waiting AS SELECT id, now(6) - INTERVAL year(sent_at) DAY AS waited FROM parcels
SELECT id FROM waiting ORDER BY waited, id DESC LIMIT 12
DROP VIEW waiting

# mysql: the one time is the session's own, if it has set one
SET timestamp = 1700000000.654321, time_zone = '+05:30'
SELECT id, now(), now(3), curtime(2), curdate(), utc_time(6), utc_timestamp(), unix_timestamp() FROM parcels ORDER BY 2, id LIMIT 3
SELECT now(2) + INTERVAL weight DAY AS due, count(*) FROM parcels GROUP BY due ORDER BY due LIMIT 3
SET timestamp = DEFAULT, time_zone = DEFAULT

# postgres: the transaction's own rows never lie after the one time
CREATE TABLE drafts (id bigint PRIMARY KEY, due timestamptz)
BEGIN
INSERT INTO drafts VALUES (#{customer 3}, now())
SELECT now() - due FROM drafts ORDER BY 1
INSERT INTO drafts VALUES (#{customer 0}, now())
INSERT INTO drafts VALUES (#{customer 2}, now())
SELECT count(*) FROM (SELECT id FROM drafts GROUP BY id HAVING max(due) <= now() ORDER BY sqrt(extract(epoch FROM now() - max(due))) LIMIT 9) t
COMMIT
DROP TABLE drafts
