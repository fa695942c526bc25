# rows that are equal on several shards tie, and fall into one group, under a key that tells the time
postgres: SELECT id FROM parcels ORDER BY now() - date_trunc('year', sent_at), id DESC LIMIT ?{30}
postgres: SELECT id FROM parcels ORDER BY statement_timestamp() - date_trunc('year', sent_at), price, id LIMIT 9 OFFSET ?{40}
postgres: SELECT id FROM parcels ORDER BY localtimestamp(5) - date_trunc('year', sent_at), localtime, current_time(4), current_date, -id
postgres: SELECT count(*) FROM parcels GROUP BY current_timestamp - date_trunc('year', sent_at) HAVING current_timestamp - date_trunc('year', sent_at) > interval '-90 years'
postgres: SELECT count(DISTINCT now() - date_trunc('year', sent_at)) FROM parcels
postgres: SELECT count(*) FROM (SELECT DISTINCT transaction_timestamp(), state FROM parcels) d
postgres: SELECT count(*) FROM (SELECT now(), state FROM parcels UNION SELECT now(), 'none' FROM ledger) u
postgres: SELECT id FROM (SELECT *, now() - date_trunc('year', sent_at) AS waited FROM parcels) p ORDER BY waited, id DESC LIMIT 20
postgres: WITH t AS (SELECT now() AS at) SELECT id FROM parcels, t ORDER BY t.at - date_trunc('year', sent_at), id DESC LIMIT 20
postgres: SELECT id FROM parcels, (VALUES (now())) t (at) ORDER BY at, id DESC LIMIT 20
postgres: SELECT count(*) FROM parcels JOIN generate_series(now() - interval '2 days', now(), '1 day') day ON price > 1 GROUP BY day
postgres: SELECT count(*), now IS NULL FROM parcels, now() GROUP BY now
postgres: SELECT id, rank() OVER (ORDER BY now() + weight * interval '1 s') FROM parcels
postgres: SELECT DISTINCT ON (now() - date_trunc('year', sent_at)) id FROM parcels ORDER BY now() - date_trunc('year', sent_at), id DESC
mysql: SELECT id FROM parcels ORDER BY timestampdiff(MICROSECOND, makedate(year(sent_at), 1), now(6)), id DESC LIMIT ?{30}
mysql: SELECT id FROM parcels ORDER BY timediff(curtime(6), sec_to_time(weight)), id DESC LIMIT 9 OFFSET ?{40}
mysql: SELECT count(*) FROM parcels GROUP BY utc_timestamp(6) - INTERVAL year(sent_at) DAY
mysql: SELECT count(DISTINCT current_timestamp(6), state) FROM parcels
mysql: SELECT count(*) FROM (SELECT DISTINCT localtime(6), utc_time(6), state FROM parcels) d
mysql: SELECT count(*) FROM (SELECT now(6), state FROM parcels UNION SELECT now(6), 'none' FROM ledger) u
mysql: WITH t AS (SELECT now(6) AS at) SELECT id FROM parcels, t ORDER BY t.at + INTERVAL weight DAY, id DESC LIMIT 20

# the one time has the names, types and digits of the server's own
postgres: SELECT now(), current_timestamp(2), localtimestamp, current_time, localtime(0), current_date FROM parcels WHERE price < 0 ORDER BY 1, id
postgres: SELECT id, now() - current_timestamp(0) < '0.6 s', localtimestamp = now()::timestamp, now() - pg_catalog.now() FROM parcels ORDER BY 4, id LIMIT 5
mysql: SELECT now(), now(3), curtime(2), curdate(), utc_date, utc_time(1), utc_timestamp(), unix_timestamp(), now() + 1 FROM parcels WHERE price < 0 ORDER BY 1, id
mysql: SELECT id, microsecond(now()), length(curtime(3)), length(utc_timestamp(2)), unix_timestamp() - unix_timestamp(now()) - 1 FROM parcels ORDER BY 2, id LIMIT 5
mysql: SELECT timestampdiff(MICROSECOND, utc_timestamp(6), now(6)) AS zone, count(*) FROM parcels GROUP BY zone
