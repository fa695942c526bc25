# rows that lie together
SELECT c.name, p.id, p.price FROM customers c JOIN parcels p ON p.customer_id = c.id ORDER BY c.name, p.price DESC, p.id LIMIT 40 OFFSET 15
SELECT c.id, p.id FROM customers c, parcels p WHERE c.id = p.customer_id AND c.plan = ?{'plus'} ORDER BY p.sent_at, p.id
SELECT c.id, p.id FROM customers c LEFT JOIN parcels p ON p.customer_id = c.id AND p.state = 'lost' ORDER BY p.price DESC, c.id, p.id
SELECT c.id, p.id FROM parcels p RIGHT JOIN customers c ON p.customer_id = c.id WHERE p.id IS NULL ORDER BY c.id
SELECT * FROM parcels a JOIN parcels b USING (customer_id, weight) WHERE a.id < b.id ORDER BY weight, a.id, b.id LIMIT 25
SELECT c.*, p.* FROM customers c JOIN parcels p ON c.id = p.customer_id ORDER BY 12 DESC, 7 LIMIT 10
postgres: SELECT c.id, p.id FROM customers c FULL JOIN parcels p ON p.customer_id = c.id ORDER BY p.id, c.id
postgres: SELECT c.id, l.id FROM customers c, LATERAL (SELECT id, price FROM parcels WHERE customer_id = c.id ORDER BY price DESC, id LIMIT 2) l ORDER BY l.price, l.id LIMIT 30
mysql8: SELECT c.id, l.id FROM customers c, LATERAL (SELECT id, price FROM parcels WHERE customer_id = c.id ORDER BY price DESC, id LIMIT 2) l ORDER BY l.price, l.id LIMIT 30
mysql: SELECT c.id, p.id FROM customers c STRAIGHT_JOIN parcels p ON p.customer_id = c.id ORDER BY p.price, p.id LIMIT 9

# reference tables
SELECT * FROM regions ORDER BY title
SELECT count(*) FROM regions a CROSS JOIN regions b
SELECT r.title, c.id FROM customers c JOIN regions r ON r.code = c.region ORDER BY r.title, c.id
SELECT r.title, c.id FROM customers c LEFT JOIN regions r ON r.code = c.region ORDER BY r.zone DESC, c.id
SELECT p.id, c.name, r.title FROM parcels p JOIN customers c ON c.id = p.customer_id JOIN regions r ON r.code = c.region WHERE r.zone = ?{1} ORDER BY p.sent_at DESC, p.id LIMIT 20

# a reference table on the preserved side
SELECT r.code, c.id FROM regions r LEFT JOIN customers c ON c.region = r.code AND c.credit > 45 ORDER BY r.code, c.id
SELECT r.code, c.id FROM regions r LEFT JOIN customers c ON c.region = r.code AND c.id = ?{customer 2}
SELECT code FROM regions r WHERE NOT EXISTS (SELECT 1 FROM customers c WHERE c.region = r.code)
SELECT code FROM regions WHERE code IN (SELECT region FROM customers)
SELECT r.code, (SELECT count(*) FROM customers c WHERE c.region = r.code) AS n FROM regions r ORDER BY n, r.code

# across shards
SELECT p.id, c.name FROM parcels p JOIN customers c ON c.id = p.recipient_id ORDER BY c.name, p.id LIMIT 50
SELECT p.id, c.name FROM parcels p LEFT JOIN customers c ON c.id = p.recipient_id AND c.plan = 'plus' WHERE p.customer_id = ?{customer 1}
SELECT c.id, p.id FROM customers c LEFT JOIN parcels p ON p.recipient_id = c.id AND p.state = ?{'lost'} ORDER BY c.id, p.id
SELECT c.id FROM customers c LEFT JOIN parcels p ON p.recipient_id = c.id AND p.weight < 4 WHERE p.id IS NULL
SELECT p.id FROM parcels p LEFT JOIN customers c ON c.id = p.recipient_id WHERE coalesce(c.credit, 100) > 45
SELECT s.name, r.name, p.price FROM parcels p JOIN customers s ON s.id = p.customer_id JOIN customers r ON r.id = p.recipient_id WHERE s.region = r.region ORDER BY p.price, p.id LIMIT 30
SELECT a.id, b.id FROM customers a JOIN customers b ON a.name = b.name AND a.id < b.id AND a.credit > 40
SELECT a.id, b.id FROM customers a JOIN customers b ON a.credit > b.credit + 57 ORDER BY 1, 2
SELECT a.name, b.name FROM customers a, customers b WHERE a.id = ?{customer 1} AND b.id = ?{customer 2}
SELECT c.id, p.id FROM customers c JOIN parcels p ON p.customer_id = c.id OR p.recipient_id = c.id WHERE c.id = ?{customer 10}
SELECT s.depot, s.seq, p.state FROM scans s JOIN parcels p ON p.id = s.parcel_id ORDER BY s.depot, s.seq
SELECT * FROM parcels p JOIN customers c ON c.id = p.recipient_id ORDER BY p.price DESC, p.id LIMIT 5
SELECT p.id, c.plan FROM parcels p LEFT JOIN customers c ON c.id = p.recipient_id ORDER BY c.plan, p.id LIMIT 300
SELECT a.*, b.id FROM samples a JOIN samples b ON a.big = b.big AND b.id = (SELECT min(id) FROM samples WHERE big = a.big) ORDER BY a.id
postgres: SELECT c.id, p.id FROM customers c FULL JOIN parcels p ON p.recipient_id = c.id AND p.weight = 3 ORDER BY 1, 2
postgres: SELECT c FROM parcels p JOIN customers c ON c.id = p.recipient_id WHERE false
postgres: SELECT to_jsonb(c) FROM parcels p JOIN customers c ON c.id = p.recipient_id ORDER BY p.id LIMIT 5
postgres: SELECT v.n, c.name FROM (VALUES (1, #{customer 1}), (2, #{customer 2}), (3, 0)) v(n, id) LEFT JOIN customers c USING (id) ORDER BY n
postgres: SELECT g, count(p.id) FROM generate_series(20, 30) g LEFT JOIN parcels p ON p.weight = g GROUP BY g ORDER BY g
SELECT id FROM parcels p JOIN customers c ON c.id = p.recipient_id -- error

# an unlisted table
SELECT * FROM tariffs ORDER BY fee, weight
SELECT p.id, t.fee FROM parcels p JOIN tariffs t ON t.weight = p.weight WHERE p.customer_id = ?{customer 3}
SELECT weight, fee, id FROM tariffs NATURAL LEFT JOIN parcels ORDER BY weight DESC, id LIMIT 60
SELECT r.code, t.fee FROM regions r JOIN tariffs t ON t.weight = r.zone

# a star over a natural join of tables that share no column
SELECT * FROM regions r NATURAL RIGHT JOIN (SELECT id, name FROM customers) c WHERE r.zone < ?{3} ORDER BY r.title, r.code, c.id LIMIT 30 OFFSET 1
SELECT * FROM regions r NATURAL RIGHT JOIN customers c WHERE r.zone IN (SELECT weight FROM parcels p WHERE p.weight = r.zone) ORDER BY r.code, c.id LIMIT 10
SELECT * FROM regions r NATURAL LEFT JOIN customers c ORDER BY 4, 1 LIMIT 10
SELECT * FROM regions r RIGHT JOIN customers c ON c.region = r.code NATURAL JOIN (SELECT customer_id AS id, sent_at FROM parcels) p ORDER BY 1, sent_at LIMIT 10

# views
SELECT * FROM open_parcels ORDER BY sent_at, id LIMIT 20 OFFSET 5
SELECT * FROM open_parcels WHERE customer_id = ?{customer 1}
SELECT * FROM takings ORDER BY total DESC, state
SELECT total FROM takings WHERE state = ?{'held'}
SELECT * FROM dearest WHERE price > 0
SELECT d.id, p.state FROM dearest d JOIN parcels p ON p.id = d.id
