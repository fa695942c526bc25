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
