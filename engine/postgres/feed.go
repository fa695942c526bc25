package postgres

import (
	"encoding/json"
	"fmt"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// feedTablesSQL makes the tables. Row security with no policy hides them from all but their owner.
const feedTablesSQL = `
CREATE TABLE %[1]s (n bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, table_name text NOT NULL, operation text NOT NULL,
  row_data json NOT NULL, changed_at timestamptz NOT NULL DEFAULT pg_catalog.clock_timestamp())
  WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE TABLE %[2]s (seq bigint PRIMARY KEY, listed_at timestamptz NOT NULL DEFAULT pg_catalog.now(), changed_at timestamptz NOT NULL,
  table_name text NOT NULL, operation text NOT NULL, row_data json NOT NULL);
CREATE TABLE %[3]s (id int PRIMARY KEY, head bigint NOT NULL, trimmed bigint NOT NULL);
INSERT INTO %[3]s VALUES (1, 0, 0);
CREATE TABLE riffle.feed_tables (label text PRIMARY KEY, schema_name text NOT NULL, table_name text NOT NULL);
ALTER TABLE %[1]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE %[2]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE %[3]s ENABLE ROW LEVEL SECURITY;
ALTER TABLE riffle.feed_tables ENABLE ROW LEVEL SECURITY;`

// feedSequencerSQL takes both ends of its range from one snapshot. A change inside the range was made before that
// snapshot, so any earlier change of the same row had committed by then, and is in the range too.
const feedSequencerSQL = `
CREATE FUNCTION %[4]s() RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $f$
DECLARE base bigint; low bigint; high bigint;
BEGIN
  SELECT head INTO base FROM %[3]s FOR UPDATE;
  SELECT min(n), max(n) INTO low, high FROM %[1]s;
  WITH moved AS (DELETE FROM %[1]s WHERE n BETWEEN low AND least(high, low + 9999) RETURNING *),
  listed AS (INSERT INTO %[2]s (seq, table_name, operation, row_data, changed_at)
    SELECT base + 1 + n - low, table_name, operation, row_data, changed_at FROM moved RETURNING seq)
  UPDATE %[3]s SET head = (SELECT max(seq) FROM listed) WHERE low IS NOT NULL;
END $f$;`

// feedRecorderSQL is the triggers' function. Its arguments are the table's label and its primary key.
// Its settings keep a writer's own from rounding or respelling values. The key is compared in a copy of the row
// without the one escape that the json operators reject.
const feedRecorderSQL = `
CREATE FUNCTION riffle.feed_record() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET TimeZone = 'UTC' SET DateStyle = 'ISO'
SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $f$
DECLARE was json; now json;
BEGIN
  IF TG_OP = 'INSERT' THEN
    INSERT INTO %[1]s (table_name, operation, row_data) VALUES (TG_ARGV[0], 'insert', to_json(NEW));
  ELSIF TG_OP = 'DELETE' THEN
    INSERT INTO %[1]s (table_name, operation, row_data) VALUES (TG_ARGV[0], 'delete', to_json(OLD));
  ELSIF TG_OP = 'UPDATE' THEN
    was := to_json(OLD); now := to_json(NEW);
    FOR i IN 1 .. TG_NARGS - 1 LOOP
      IF replace(was::text, E'\\u0000', E'\\u0020')::json ->> TG_ARGV[i] <> replace(now::text, E'\\u0000', E'\\u0020')::json ->> TG_ARGV[i] THEN
        INSERT INTO %[1]s (table_name, operation, row_data) VALUES (TG_ARGV[0], 'delete', was), (TG_ARGV[0], 'insert', now);
        RETURN NULL;
      END IF;
    END LOOP;
    INSERT INTO %[1]s (table_name, operation, row_data) VALUES (TG_ARGV[0], 'update', now);
  ELSE
    RAISE feature_not_supported USING MESSAGE = 'cannot truncate ' || TG_TABLE_NAME,
      DETAIL = 'the feed would not list its rows as deleted', HINT = 'use DELETE';
  END IF;
  RETURN NULL;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_record() FROM PUBLIC;`

// feedAttacherSQL makes the triggers agree with riffle.feed_tables, and returns the tables that had rows and lacked one.
// Triggers fire in the order of their names, and these must come before any that changes the row again.
// A partition gets its row trigger from its parent; an heir needs its own.
const feedAttacherSQL = `
CREATE FUNCTION riffle.feed_attach() RETURNS SETOF text LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET jit = off AS $f$
DECLARE t record; filled boolean;
BEGIN
  FOR t IN
    WITH RECURSIVE fed(label, oid, root) AS (
      SELECT label, c.oid, c.oid FROM riffle.feed_tables f JOIN pg_namespace s ON s.nspname = f.schema_name::name
        JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = f.table_name::name AND c.relkind IN ('r', 'p')
      UNION SELECT label, inhrelid, root FROM fed JOIN pg_inherits ON inhparent = oid),
    wanted AS (
      SELECT label, fed.oid, name, event, ARRAY[label] || ARRAY(
        SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
        WHERE indrelid = root AND indisprimary AND is_row ORDER BY attnum) AS arguments, is_row
      FROM fed JOIN pg_class c ON c.oid = fed.oid, (VALUES ('!riffle_feed', 'AFTER INSERT OR UPDATE OR DELETE', true),
        ('!riffle_feed_truncate', 'BEFORE TRUNCATE', false)) kinds(name, event, is_row)
      WHERE NOT (is_row AND c.relispartition)),
    present AS (SELECT * FROM pg_trigger WHERE tgfoid = 'riffle.feed_record()'::regprocedure AND tgparentid = 0)
    SELECT w.*, COALESCE(w.oid, tgrelid)::regclass AS relation, tgname, tgenabled
    FROM wanted w FULL JOIN present p ON tgrelid = w.oid AND tgname::text = name
    WHERE tgenabled IS DISTINCT FROM 'A' OR tgargs IS DISTINCT FROM (
        SELECT string_agg(convert_to(a, getdatabaseencoding()) || decode('00', 'hex'), '') FROM unnest(arguments) a)
      OR is_row AND EXISTS (SELECT FROM fed JOIN pg_trigger ON tgrelid = fed.oid AND tgname::text = name
        WHERE fed.label = w.label AND tgparentid <> 0 AND tgenabled <> 'A')
    ORDER BY label NULLS FIRST
  LOOP
    IF t.label IS NULL THEN
      EXECUTE format('DROP TRIGGER %%I ON %%s', t.tgname, t.relation);
      CONTINUE;
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER %%I %%s ON %%s FOR EACH %%s EXECUTE FUNCTION riffle.feed_record(%%s)', t.name, t.event, t.relation,
      CASE WHEN t.is_row THEN 'ROW' ELSE 'STATEMENT' END, (SELECT string_agg(quote_literal(a), ', ') FROM unnest(t.arguments) a));
    EXECUTE format('ALTER TABLE %%s ENABLE ALWAYS TRIGGER %%I', t.relation, t.name);
    IF t.is_row AND t.tgenabled IS DISTINCT FROM 'A' THEN
      EXECUTE format('SELECT EXISTS (SELECT FROM %%s)', t.relation) INTO filled;
      IF filled THEN RETURN NEXT t.label; END IF;
    END IF;
  END LOOP;
END $f$;
GRANT EXECUTE ON FUNCTION riffle.feed_attach() TO PUBLIC;`

// CreateFeed makes the feed's tables and functions, in one transaction.
func (*Engine) CreateFeed(admin db.Conn, o db.FeedObjects) error {
	_, err := db.Exec(admin, fmt.Sprintf(`DO $$ BEGIN IF pg_catalog.to_regclass('%[3]s') IS NULL THEN`+
		feedTablesSQL+feedSequencerSQL+feedRecorderSQL+feedAttacherSQL+`END IF; END $$`, o.Pending, o.Log, o.Bounds, o.Sequencer))
	return err
}

// CheckFed refuses all but a whole table that is logged, and that Riffle's login may give triggers.
func (e *Engine) CheckFed(admin db.Conn, table db.FedTable) error {
	rows, err := db.Strings(admin, `SELECT cause, hint FROM pg_catalog.pg_class c, LATERAL (VALUES
		(relkind NOT IN ('r', 'p'), 'it is not a table', 'name the tables that hold its rows'),
		(EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid), 'it is a part of another table', 'name that table'),
		(relpersistence <> 'p', 'it is unlogged, so a crash would empty it unrecorded', 'use ALTER TABLE … SET LOGGED'),
		(NOT pg_catalog.pg_has_role(relowner, 'USAGE'), 'the login of the shard URLs does not own it', 'grant that login the role of its owner')
	) faults(found, cause, hint) WHERE c.oid = pg_catalog.to_regclass($1) AND found`, e.QuoteTable(table.Name))
	if len(rows) > 0 {
		return sqlerr.Refuse("cannot record the changes of "+table.Label, rows[0][0], rows[0][1])
	}
	return err
}

// fedTablesSQL reads the JSON of db.FedTable values in $1.
const fedTablesSQL = `(SELECT t ->> 'Label', t #>> '{Name,Schema}', t #>> '{Name,Name}'
	FROM pg_catalog.json_array_elements(pg_catalog.convert_from(pg_catalog.decode($1, 'hex'), 'UTF8')::json) t) fed(label, schema_name, table_name)`

func encodeFedTables(tables []db.FedTable) string {
	text, _ := json.Marshal(append([]db.FedTable{}, tables...)) // it never fails
	return fmt.Sprintf("%x", text)
}

// AttachFeed stores the list, and has the server attach it.
func (e *Engine) AttachFeed(admin db.Conn, _ db.FeedObjects, tables []db.FedTable) (unrecorded []string, err error) {
	if _, err := db.Exec(admin, `WITH fed AS (SELECT * FROM `+fedTablesSQL+`),
		gone AS (DELETE FROM riffle.feed_tables WHERE label NOT IN (SELECT label FROM fed))
		INSERT INTO riffle.feed_tables SELECT * FROM fed ON CONFLICT DO NOTHING`, encodeFedTables(tables)); err != nil {
		return nil, err
	}
	rows, err := db.Strings(admin, e.ReattachFeed())
	if err != nil {
		return nil, err
	}
	return slices.Concat(rows...), nil
}

// ReattachFeed calls a function that takes no argument, so a client can only ask it for what is wanted anyway.
func (*Engine) ReattachFeed() string { return "SELECT riffle.feed_attach()" }

// EscapesFeed knows the ways in which rows come and go, or are rewritten, without firing a trigger.
func (*Engine) EscapesFeed(words []string) (cause, hint string, ifRows bool) {
	for i := 1; i < len(words); i++ {
		switch words[i-1] + " " + words[i] {
		case "set unlogged", "create unlogged":
			return "a crash would empty it unrecorded", "leave it logged", false
		case "attach partition", "detach partition":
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

// FeedAccess asks for the rights of the session's present role.
func (*Engine) FeedAccess(reader db.Conn, _ *catalog.Catalog, tables []db.FedTable, isAdmin bool) (access db.FeedAccess, err error) {
	rows, err := db.Strings(reader, `SELECT position, pg_catalog.has_table_privilege(c.oid, 'SELECT') AND NOT pg_catalog.row_security_active(c.oid)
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
