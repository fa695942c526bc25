ALTER DATABASE shop CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci;

CREATE TABLE regions (code varchar(4) PRIMARY KEY, title varchar(40) NOT NULL, zone int NOT NULL);
CREATE TABLE tariffs (weight int PRIMARY KEY, fee decimal(6,2) NOT NULL);
CREATE TABLE customers (
  id bigint PRIMARY KEY, name varchar(40) COLLATE utf8mb4_unicode_ci NOT NULL, region varchar(4),
  plan enum('trial', 'basic', 'plus', 'corporate') NOT NULL, joined date, credit decimal(8,2) NOT NULL);
CREATE TABLE parcels (
  id bigint PRIMARY KEY, customer_id bigint NOT NULL, recipient_id bigint, state varchar(12) NOT NULL, weight int,
  price decimal(8,2) NOT NULL, label varchar(40) COLLATE utf8mb4_unicode_ci, sent_at datetime(6) NOT NULL, delivered_at datetime(6));
CREATE TABLE scans (depot varchar(20) COLLATE utf8mb4_bin NOT NULL, seq int NOT NULL, parcel_id bigint NOT NULL, delay int, PRIMARY KEY (depot, seq));
CREATE TABLE ledger (id bigint PRIMARY KEY, booked datetime NOT NULL, score int, tag varchar(40) COLLATE utf8mb4_unicode_ci NOT NULL, zone int NOT NULL);
CREATE TABLE timeline (id bigint PRIMARY KEY, opened datetime NOT NULL, closed datetime, note varchar(20) NOT NULL);

CREATE TABLE wallets (id bigint PRIMARY KEY, coins int NOT NULL CHECK (coins >= 0), memo longtext);
CREATE TABLE members (id bigint AUTO_INCREMENT PRIMARY KEY, nick varchar(40) NOT NULL);
CREATE TABLE messages (id bigint AUTO_INCREMENT PRIMARY KEY, customer_id bigint NOT NULL, body varchar(40) NOT NULL);
CREATE TABLE stock (sku varchar(20) COLLATE utf8mb4_bin PRIMARY KEY, units int NOT NULL DEFAULT 1 CHECK (units >= 0));
CREATE TABLE receipts (id int AUTO_INCREMENT PRIMARY KEY, till int NOT NULL);
CREATE TABLE couriers (id int AUTO_INCREMENT PRIMARY KEY, name varchar(40) NOT NULL, luck double, hired datetime(6) DEFAULT CURRENT_TIMESTAMP(6));
CREATE TABLE journal (n int PRIMARY KEY, entry varchar(40));

CREATE VIEW open_parcels AS SELECT id, customer_id, price, sent_at FROM parcels WHERE delivered_at IS NULL;
CREATE VIEW takings AS SELECT state, count(*) AS parcels, sum(price) AS total FROM parcels GROUP BY state;
CREATE VIEW dearest AS SELECT id, price FROM open_parcels ORDER BY price DESC, id LIMIT 7;
CREATE FUNCTION doubled(n int) RETURNS int DETERMINISTIC NO SQL RETURN n * 2;
CREATE FUNCTION parcel_count() RETURNS bigint READS SQL DATA RETURN (SELECT count(*) FROM parcels);
