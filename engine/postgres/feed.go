package postgres

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// feedVacuumSQL suits a table whose rows last a second.
const feedVacuumSQL = `(autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false)`

// feedTablesSQL makes the tables. Row security with no policy hides them from all but their owner.
// upgraded is the table that had the label in format 1, and so has the era 0. spared is set by feedRenewalSQL.
const feedTablesSQL = `
CREATE SEQUENCE riffle.feed_order;
CREATE TABLE %[1]s (n bigint PRIMARY KEY, era bigint NOT NULL, table_name text NOT NULL, operation text NOT NULL,
  row_data json NOT NULL, changed_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp()) WITH ` + feedVacuumSQL + `;
CREATE TABLE %[2]s (seq bigint PRIMARY KEY, listed_at timestamptz NOT NULL DEFAULT pg_catalog.now(), changed_at timestamptz NOT NULL,
  era bigint NOT NULL, table_name text NOT NULL, operation text NOT NULL, row_data json NOT NULL);
CREATE TABLE %[3]s (id int PRIMARY KEY, head bigint NOT NULL, trimmed bigint NOT NULL, stamp bigint NOT NULL, torn int NOT NULL);
INSERT INTO %[3]s VALUES (1, 0, 0, 0, 0);
CREATE TABLE riffle.feed_tables (label text PRIMARY KEY, schema_name text NOT NULL, table_name text NOT NULL, upgraded oid,
  spared boolean NOT NULL DEFAULT false);
ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE %[2]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE %[3]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE riffle.feed_tables ENABLE ROW LEVEL SECURITY;`

// feedSequencerSQL finds and moves its changes in one snapshot, which with any change of a row also sees the earlier ones.
const feedSequencerSQL = `
CREATE OR REPLACE FUNCTION %[4]s() RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $f$
DECLARE base bigint;
BEGIN
  SELECT head INTO base FROM %[3]s FOR UPDATE;
  WITH low AS (SELECT min(n) FROM %[1]s),
  moved AS (DELETE FROM %[1]s WHERE n BETWEEN (TABLE low) AND (TABLE low) + 9999 RETURNING *),
  listed AS (INSERT INTO %[2]s (seq, era, table_name, operation, row_data, changed_at)
    SELECT base + 1 + n - (TABLE low), era, table_name, operation, row_data, changed_at FROM moved RETURNING seq)
  UPDATE %[3]s SET head = (SELECT max(seq) FROM listed) WHERE (TABLE low) IS NOT NULL;
  DELETE FROM riffle.feed_turns;
END $f$;`

// CreateFeed makes the feed's tables and functions, in one transaction.
func (*Engine) CreateFeed(admin db.Conn, o db.FeedObjects) error {
	_, err := db.Exec(admin, fmt.Sprintf(`DO $$ BEGIN IF pg_catalog.to_regclass('%[3]s') IS NULL THEN`+
		feedTablesSQL+feedTurnsSQL+feedSequencerSQL+feedSpellerSQL+feedRecorderSQL+feedSealsSQL+feedAttacherSQL+
		`END IF; END $$`, o.Pending, o.Log, o.Bounds, o.Sequencer, o.Seals))
	return err
}

// Under a deferrable key, a row can take a key before another has given it up. The other may belong to a transaction
// that the writer cannot see, so a trigger can neither order the two changes nor tell that they clash.
const (
	deferrableCause = "its primary key is deferrable, so two rows may share a key for a while, and a reader that applies changes by key would lose one"
	deferrableHint  = "make the primary key NOT DEFERRABLE; a UNIQUE constraint beside it may be deferrable"
)

// CheckFed refuses all but a whole table that is logged, whose primary key holds at all times, and that Riffle's login may give triggers.
func (e *Engine) CheckFed(admin db.Conn, table db.FedTable) error {
	rows, err := db.Strings(admin, `SELECT cause, hint FROM pg_catalog.pg_class c, LATERAL (VALUES
		(relkind NOT IN ('r', 'p'), 'it is not a table', 'name the tables that hold its rows'),
		(EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid), 'it is a part of another table', 'name that table'),
		(relpersistence <> 'p', 'it is unlogged, so a crash would empty it unrecorded', 'use ALTER TABLE … SET LOGGED'),
		(NOT pg_catalog.pg_has_role(relowner, 'USAGE'), 'the login of the shard URLs does not own it', 'grant that login the role of its owner'),
		(EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate), '`+deferrableCause+`', '`+deferrableHint+`')
	) faults(found, cause, hint) WHERE c.oid = pg_catalog.to_regclass($1) AND found`, e.QuoteTable(table.Name))
	if len(rows) == 0 {
		return err
	} else if len(rows) == 1 && rows[0][0] == deferrableCause {
		if spared, err := e.isSpared(admin, table); spared || err != nil {
			return err
		}
	}
	return sqlerr.Refuse("cannot record the changes of "+table.Label, rows[0][0], rows[0][1])
}

// fedTablesSQL reads the JSON of db.FedTable values in $1.
const fedTablesSQL = `(SELECT t ->> 'Label', t #>> '{Name,Schema}', t #>> '{Name,Name}'
	FROM pg_catalog.json_array_elements(pg_catalog.convert_from(pg_catalog.decode($1, 'hex'), 'UTF8')::json) t) fed(label, schema_name, table_name)`

func encodeFedTables(tables []db.FedTable) string {
	text, _ := json.Marshal(append([]db.FedTable{}, tables...)) // it never fails
	return fmt.Sprintf("%x", text)
}

// EscapesFeed knows the ways in which rows come and go, or are rewritten, without firing a trigger.
func (*Engine) EscapesFeed(words []string) (cause, hint string, ifRows bool) {
	for i := 1; i < len(words); i++ {
		switch words[i-1] + " " + words[i] {
		case "set unlogged", "create unlogged":
			return "a crash would empty it unrecorded", "leave it logged", false
		case "attach partition", "detach partition":
			if words[len(words)-1] == "concurrently" {
				return "rows could come into the partition meanwhile", "leave out CONCURRENTLY; an empty partition is detached at once", false
			}
			return "the feed would not list the partition's rows", "move the rows with INSERT and DELETE, and the partition while it is empty", true
		}
		if words[0] == "alter" && words[i] == "inherit" && i == len(words)-2 {
			return "the feed would not list the heir's rows", "move the rows with INSERT and DELETE", true
		}
	}
	return "", "", false
}

// SequenceChanges calls the sequencer.
func (*Engine) SequenceChanges(o db.FeedObjects) string { return "SELECT " + o.Sequencer + "()" }

// Micros is exact, as a double has 53 bits.
func (*Engine) Micros(expr string) string {
	return "CAST(pg_catalog.date_part('epoch', " + expr + ") * 1000000 AS bigint)"
}

// FeedAccess asks for the rights of the session's present role. A grant on a table does not cover the columns that an heir adds.
func (*Engine) FeedAccess(reader db.Conn, _ *catalog.Catalog, tables []db.FedTable, isAdmin bool) (access db.FeedAccess, err error) {
	rows, err := db.Strings(reader, `SELECT position, pg_catalog.has_table_privilege(c.oid, 'SELECT') AND NOT pg_catalog.row_security_active(c.oid)
			AND NOT (c.relkind = 'r' AND c.relhassubclass AND EXISTS (
				WITH RECURSIVE family(oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits, family WHERE inhparent = family.oid)
				SELECT FROM family JOIN pg_catalog.pg_attribute ON attrelid = family.oid AND attnum > 0 AND NOT attisdropped
				WHERE attname NOT IN (SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = c.oid)
					AND NOT pg_catalog.has_column_privilege(attrelid, attnum, 'SELECT')))
		FROM (SELECT pg_catalog.row_number() OVER () - 1 AS position, * FROM `+fedTablesSQL+`) fed
		JOIN pg_catalog.pg_namespace s ON s.nspname = schema_name::name
		JOIN pg_catalog.pg_class c ON c.relnamespace = s.oid AND c.relname = table_name::name
		WHERE pg_catalog.has_schema_privilege(s.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
		UNION ALL SELECT -1, NOT pg_catalog.row_security_active('riffle.feed_log') AND pg_catalog.has_table_privilege('riffle.feed_log', 'SELECT')`,
		encodeFedTables(tables))
	for _, row := range rows {
		var position int
		if _, err := fmt.Sscan(row[0], &position); err != nil {
			return access, err
		}
		switch whole := row[1] == "t"; {
		case position < 0:
			access.Owner = whole && isAdmin
		case whole:
			access.Whole = append(access.Whole, tables[position].Label)
		default:
			access.Part = append(access.Part, tables[position].Label)
		}
	}
	return access, err
}

// InlineChanges unpacks changes from a literal.
func (*Engine) InlineChanges(encoded string) string {
	return `SELECT seq, micros, table_name, operation, CAST(row_data AS pg_catalog.json) AS row_data,
		timestamptz 'epoch' + micros * interval '1 microsecond' AS changed_at
		FROM pg_catalog.json_to_recordset(CAST(pg_catalog.convert_from(pg_catalog.decode('` + encoded + `', 'base64'), 'UTF8') AS pg_catalog.json))
		AS inline(seq bigint, micros bigint, table_name text, operation text, row_data text)`
}

// WithLargeChange needs nothing more than a literal, which may be as large as a value.
func (e *Engine) WithLargeChange(_ db.Conn, change db.Change, use func(query string) error) error {
	encoded, err := json.Marshal([]db.Change{change})
	if err != nil {
		return err
	}
	return use(e.InlineChanges(base64.StdEncoding.EncodeToString(encoded)))
}
