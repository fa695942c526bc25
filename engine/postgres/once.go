package postgres

import (
	"fmt"
	"strconv"

	"riffle/internal/db"
)

// CreateKeys makes the table of idempotency keys. Every role may insert, and row security hides the rows from all
// but the owner, whatever default privileges or pg_read_all_data grant.
func (*Engine) CreateKeys(admin db.Conn, table string) error {
	_, err := db.Exec(admin, fmt.Sprintf(`DO $$ BEGIN IF pg_catalog.to_regclass('%[1]s') IS NULL THEN
		CREATE TABLE %[1]s (id text COLLATE "C", part smallint, body text NOT NULL, expires bigint NOT NULL, PRIMARY KEY (id, part));
		CREATE INDEX ON %[1]s (expires);
		ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY, ALTER id SET STATISTICS 0, ALTER body SET STATISTICS 0;
		CREATE POLICY anyone_inserts ON %[1]s FOR INSERT WITH CHECK (pg_catalog.btrim(id, '0123456789abcdef') = '' AND pg_catalog.length(id) = 32);
		GRANT USAGE ON SCHEMA riffle TO PUBLIC;
		GRANT INSERT ON %[1]s TO PUBLIC;
	END IF; END $$`, table))
	return err
}

// AllowKeys has nothing to do, as the grant is to every role.
func (*Engine) AllowKeys(_, _ db.Conn, _ string) error { return nil }

// ClaimKey inserts a key unless it exists. Naming no conflict target spares the login the right to read.
func (*Engine) ClaimKey(conn db.Conn, table, id, body string, expires int64) (bool, error) {
	outcome, err := db.Each(conn.Start(&db.Query{
		SQL:  "INSERT INTO " + table + " VALUES ($1, 0, $2, $3) ON CONFLICT DO NOTHING",
		Args: []db.Value{{Data: []byte(id)}, {Data: []byte(body)}, {Data: strconv.AppendInt(nil, expires, 10)}},
		Keep: true,
	}), nil)
	return outcome.Affected == 1, err
}

// RecordReply inserts a key's reply.
func (*Engine) RecordReply(table, id, body string, expires int64) string {
	return fmt.Sprintf("INSERT INTO %s VALUES ('%s', 1, '%s', %d)", table, id, body, expires)
}

// NowMillis is the time at which the transaction began.
func (*Engine) NowMillis() string {
	return "CAST(EXTRACT(epoch FROM pg_catalog.now()) * 1000 AS bigint)"
}
