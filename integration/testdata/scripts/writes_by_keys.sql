# postgres: a delete by keys sees all its rows before a foreign key acts on them
CREATE TABLE replies (draft_id bigint, id int, parent int, PRIMARY KEY (draft_id, id), FOREIGN KEY (draft_id, parent) REFERENCES replies ON DELETE CASCADE)
CREATE TABLE tokens (id int PRIMARY KEY, n int)
INSERT INTO tokens SELECT i, i % 7 FROM generate_series(1, 1100) i
INSERT INTO replies SELECT #{customer 1}, i, nullif(i - 1, 0) FROM generate_series(1, 300) i
DELETE FROM replies WHERE id IN (SELECT id FROM tokens) RETURNING id
INSERT INTO replies SELECT #{customer 1}, i, nullif(i - 1, 0) FROM generate_series(1, 300) i
INSERT INTO tokens SELECT i, 0 FROM generate_series(1101, 20100) i
DELETE FROM replies WHERE id IN (SELECT id FROM tokens) -- refused
DELETE FROM replies WHERE id IN (SELECT id FROM tokens) AND id > 250
UPDATE replies SET parent = nullif(t.n, 0) FROM tokens t WHERE t.id = replies.id AND replies.id < 20
SELECT * FROM replies
DROP TABLE replies, tokens

# postgres: an update by keys is whole before its keys are checked or its triggers look
CREATE TABLE replies (draft_id bigint, id int, n int, parent int, list int[], PRIMARY KEY (draft_id, id), UNIQUE (draft_id, n) DEFERRABLE, FOREIGN KEY (draft_id, parent) REFERENCES replies ON UPDATE CASCADE)
CREATE TABLE tokens (id int PRIMARY KEY, n int)
INSERT INTO tokens SELECT i, i % 7 FROM generate_series(1, 1100) i
INSERT INTO replies SELECT #{customer 1}, i, i, nullif(i - 1, 0) FROM generate_series(1, 5) i
UPDATE replies SET n = 6 - t.id FROM tokens t WHERE t.id = replies.id
UPDATE replies SET id = t.id + 100 FROM tokens t WHERE t.id = replies.id AND replies.parent < 50
SELECT * FROM replies
UPDATE replies SET list[t.id % 3 + 1] = t.n FROM tokens t WHERE t.id = replies.id
UPDATE replies SET list[(SELECT max(n) FROM tokens)] = 1, list[(SELECT count(*) FROM tokens) / 100] = 2
SELECT * FROM replies
CREATE TABLE drafts (id bigint PRIMARY KEY, token int, n int)
INSERT INTO drafts VALUES (#{customer 1}, 1, 1), (#{customer 5}, 2, -1)
CREATE FUNCTION balanced() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ASSERT (SELECT sum(n) FROM drafts) = 0; RETURN NULL; END$$
CREATE TRIGGER balanced AFTER UPDATE ON drafts FOR EACH ROW EXECUTE FUNCTION balanced()
UPDATE drafts SET n = t.id * 4 - 6 FROM tokens t WHERE t.id = drafts.token -- refusable
DROP TABLE replies, tokens, drafts
DROP FUNCTION balanced

# postgres: a trigger for INSERT does not see a change's parts, unless a row moves to its partition
CREATE TABLE tokens (id int PRIMARY KEY, n int)
INSERT INTO tokens SELECT i, i % 7 FROM generate_series(1, 20100) i
CREATE TABLE replies (draft_id bigint, id int, n int, place int, PRIMARY KEY (draft_id, id), UNIQUE (draft_id, place) DEFERRABLE)
CREATE FUNCTION placed() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.place := (SELECT count(*) FROM replies WHERE draft_id = NEW.draft_id AND id < 1000); RETURN NEW; END$$
CREATE TRIGGER placed BEFORE INSERT ON replies FOR EACH ROW EXECUTE FUNCTION placed()
INSERT INTO replies SELECT #{customer 1}, i FROM generate_series(1, 300) i
UPDATE replies SET n = t.n FROM tokens t WHERE t.id = replies.id
DELETE FROM replies WHERE id + 50 IN (SELECT id FROM tokens) AND id > 20
SELECT * FROM replies
CREATE TRIGGER replaced BEFORE INSERT OR UPDATE ON replies FOR EACH ROW EXECUTE FUNCTION placed()
UPDATE replies SET n = t.n FROM tokens t WHERE t.id = replies.id -- refused
DROP TABLE replies
CREATE TABLE replies (draft_id bigint, id int, n int, place int, PRIMARY KEY (draft_id, id, n)) PARTITION BY LIST (n)
CREATE TABLE replies_new PARTITION OF replies FOR VALUES IN (-1)
CREATE TABLE replies_old PARTITION OF replies DEFAULT
CREATE TRIGGER placed BEFORE INSERT ON replies_old FOR EACH ROW EXECUTE FUNCTION placed()
INSERT INTO replies SELECT #{customer 1}, i, -1 FROM generate_series(1, 20) i
UPDATE replies SET n = t.n FROM tokens t WHERE t.id = replies.id -- refused
DROP TABLE replies, tokens
DROP FUNCTION placed

# rows that take the same values from other shards, beside rows that take NULL or an empty string
CREATE TABLE tokens (id int PRIMARY KEY, word varchar(9))
INSERT INTO tokens SELECT n, CASE WHEN n % 30 < 10 THEN 'a' WHEN n % 30 < 20 THEN '' END FROM (SELECT row_number() OVER (ORDER BY id) AS n FROM timeline ORDER BY id LIMIT 1100) t
CREATE TABLE replies (draft_id bigint, id int, word varchar(9), PRIMARY KEY (draft_id, id))
INSERT INTO replies SELECT #{customer 1}, id, 'b' FROM tokens
postgres: UPDATE replies SET word = t.word FROM tokens t WHERE t.id = replies.id RETURNING replies.*
mysql: UPDATE replies JOIN tokens t ON t.id = replies.id SET replies.word = t.word
SELECT * FROM replies
DROP TABLE replies, tokens

# rows that others lack are found as on one database
postgres: DELETE FROM stock WHERE sku NOT IN (SELECT min(sku) FROM stock GROUP BY units % 3) RETURNING sku
DELETE FROM wallets WHERE NOT EXISTS (SELECT 1 FROM stock WHERE units = coins) AND coins % 2 = 0

# a clean-up that reads its own table, whose rows refer to each other
CREATE TABLE drafts (id bigint, n int, parent int, PRIMARY KEY (id, n), FOREIGN KEY (id, parent) REFERENCES drafts (id, n))
INSERT INTO drafts (id, n) SELECT #{customer 1}, row_number() OVER (ORDER BY id) FROM parcels
INSERT INTO drafts (id, n) VALUES (#{customer 2}, 1)
DELETE FROM drafts WHERE n NOT IN (SELECT n FROM (SELECT min(n) AS n FROM drafts GROUP BY n % 5) oldest)
DELETE FROM drafts WHERE n < (SELECT top FROM (SELECT max(n) AS top FROM drafts) d) - 2
DROP TABLE drafts

# mysql: floats of other shards in everyday sums
CREATE TABLE drafts (id bigint PRIMARY KEY, n int, amount double(8,2), ratio float)
INSERT INTO drafts VALUES (#{customer 1}, 1, 1.25, 0.1), (#{customer 2}, 2, 2.55, 0.7), (#{customer 3}, 3, NULL, NULL)
CREATE TABLE tokens (id int PRIMARY KEY, amount double(8,2), ratio float)
INSERT INTO tokens SELECT n, amount, ratio FROM drafts
UPDATE drafts SET amount = coalesce((SELECT sum(amount) FROM tokens WHERE tokens.id > drafts.n), 0)
UPDATE drafts JOIN tokens t ON t.id = n SET drafts.amount = round(drafts.amount * t.ratio, 2)
SELECT * FROM drafts
DROP TABLE drafts, tokens
