package postgres

// feedSpellerSQL is the first of a row's two triggers. It runs with the writer's rights, because to_json calls any
// cast that the owner of a column's type has defined, and it leaves the row for the second in two settings.
// Its arguments are the primary key. Its own settings keep a writer's from rounding or respelling values.
// The key is compared in a copy of the row without the one escape that the json operators reject.
const feedSpellerSQL = `
CREATE FUNCTION riffle.feed_spell() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET TimeZone = 'UTC' SET DateStyle = 'ISO'
SET IntervalStyle = 'postgres' SET bytea_output = 'hex' AS $f$
DECLARE was text := ''; now text := ''; moved boolean := false;
BEGIN
  IF TG_OP <> 'INSERT' THEN was := to_json(OLD); END IF;
  IF TG_OP <> 'DELETE' THEN now := to_json(NEW); END IF;
  IF TG_OP = 'UPDATE' THEN
    FOR i IN 0 .. TG_NARGS - 1 LOOP
      moved := moved OR replace(was, E'\\u0000', E'\\u0020')::json ->> TG_ARGV[i] <> replace(now, E'\\u0000', E'\\u0020')::json ->> TG_ARGV[i];
    END LOOP;
    IF moved IS NOT TRUE THEN was := ''; END IF;
  END IF;
  was := set_config('riffle_feed.was', was, true);
  now := set_config('riffle_feed.now', now, true);
  RETURN NULL;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_spell() FROM PUBLIC;`

// feedRecorderSQL is the second trigger, which only Riffle can give a table. Its arguments are the table's label,
// and whether its changes take turns. An upsert reads the turn, where a SELECT would make serializable writers conflict.
const feedRecorderSQL = `
CREATE FUNCTION riffle.feed_record() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $f$
DECLARE was text := current_setting('riffle_feed.was', true); now text := current_setting('riffle_feed.now', true);
  cleared text := set_config('riffle_feed.was', '', true) || set_config('riffle_feed.now', '', true);
  turn riffle.feed_turns;
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    RAISE feature_not_supported USING MESSAGE = 'cannot truncate ' || TG_TABLE_NAME,
      DETAIL = 'the feed would not list its rows as deleted', HINT = 'use DELETE';
  ELSIF TG_ARGV[1] = 'true' THEN
    INSERT INTO riffle.feed_turns AS t VALUES (pg_current_xact_id(), TG_RELID, COALESCE(NEW.ctid, OLD.ctid), TG_OP = 'DELETE')
      ON CONFLICT ON CONSTRAINT feed_turns_pkey DO UPDATE SET was_n = t.was_n RETURNING * INTO turn;
  END IF;
  IF was <> '' THEN
    INSERT INTO %[1]s (n, table_name, operation, row_data) VALUES (COALESCE(turn.was_n, nextval('riffle.feed_order')), TG_ARGV[0], 'delete', was::json);
  END IF;
  IF now <> '' THEN
    INSERT INTO %[1]s (n, table_name, operation, row_data) VALUES (COALESCE(turn.now_n, nextval('riffle.feed_order')), TG_ARGV[0],
      CASE WHEN TG_OP = 'UPDATE' AND was = '' THEN 'update' ELSE 'insert' END, now::json);
  END IF;
  RETURN NULL;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_record() FROM PUBLIC;`

// feedTurnsSQL keeps changes in order where users' code can change a table in the midst of a statement on it.
// AFTER triggers fire when their statement ends, so the inner statement's come first; but their WHEN is evaluated as
// each row is written. So a WHEN that is never true takes the change's numbers, under the address of its row.
// A login that calls the function itself can only alter the order of its own transaction's changes.
const feedTurnsSQL = `
CREATE UNLOGGED TABLE riffle.feed_turns (xact xid8, relation oid, address tid, deleted boolean,
  was_n bigint DEFAULT pg_catalog.nextval('riffle.feed_order'), now_n bigint DEFAULT pg_catalog.nextval('riffle.feed_order'),
  PRIMARY KEY (xact, relation, address, deleted)) WITH ` + feedVacuumSQL + `;
ALTER TABLE riffle.feed_turns ENABLE ROW LEVEL SECURITY;
CREATE FUNCTION riffle.feed_turn(oid, tid, boolean) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $f$
BEGIN
  INSERT INTO riffle.feed_turns VALUES (pg_current_xact_id(), $1, $2, $3)
    ON CONFLICT ON CONSTRAINT feed_turns_pkey DO UPDATE SET was_n = excluded.was_n, now_n = excluded.now_n;
  RETURN false;
END $f$;
GRANT EXECUTE ON FUNCTION riffle.feed_turn TO PUBLIC;`

// feedAttacherSQL makes the triggers agree with riffle.feed_tables, and returns the tables that had rows and lacked one.
// Triggers fire in the order of their names. A partition gets its row triggers from its parent; an heir needs its own.
// A table takes turns if it has a trigger of its own, or a volatile function names it.
//
// Clients' DDL calls feed_attach, which reports to nobody. So it leaves alone a hole that another transaction has made.
const feedAttacherSQL = `
CREATE FUNCTION riffle.feed_mend(all_holes boolean) RETURNS SETOF text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET jit = off AS $f$
DECLARE t record; missed boolean;
BEGIN
  FOR t IN
    WITH RECURSIVE fed(label, oid, root) AS (
      SELECT label, c.oid, c.oid FROM riffle.feed_tables f JOIN pg_namespace s ON s.nspname = f.schema_name::name
        JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = f.table_name::name AND c.relkind IN ('r', 'p')
      UNION SELECT label, inhrelid, root FROM fed JOIN pg_inherits ON inhparent = oid),
    own AS (SELECT ARRAY['riffle.feed_spell()'::regprocedure, 'riffle.feed_record()'::regprocedure]::oid[] AS functions),
    code AS MATERIALIZED (SELECT lower(concat(prosrc, pg_get_function_sqlbody(p.oid))) AS body FROM pg_proc p JOIN pg_language l ON l.oid = prolang
      WHERE p.oid >= 16384 AND provolatile = 'v' AND lanname NOT IN ('c', 'internal') AND pronamespace <> 'riffle'::regnamespace),
    turning AS (SELECT label FROM fed JOIN pg_class c ON c.oid = fed.oid
      WHERE EXISTS (SELECT FROM pg_trigger, own WHERE tgrelid = c.oid AND NOT tgisinternal AND tgfoid <> ALL (functions))
        OR EXISTS (SELECT FROM code WHERE strpos(body, lower(relname)) > 0)),
    wanted AS (
      SELECT label, fed.oid, c.xmin AS made_by, kinds.* FROM fed JOIN pg_class c ON c.oid = fed.oid,
        LATERAL (SELECT label IN (SELECT label FROM turning)) flag(turns), LATERAL (VALUES
        ('!riffle_feed', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'feed_spell', true, ARRAY(
          SELECT attname::text COLLATE "default" FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
          WHERE indrelid = root AND indisprimary ORDER BY attnum)),
        ('!riffle_feed_record', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'feed_record', true, ARRAY[label, turns::text]),
        ('!riffle_feed_turn_new', 'AFTER INSERT OR UPDATE', 'ROW WHEN (riffle.feed_turn(NEW.tableoid, NEW.ctid, false))', 'feed_spell', false, '{}'),
        ('!riffle_feed_turn_old', 'AFTER DELETE', 'ROW WHEN (riffle.feed_turn(OLD.tableoid, OLD.ctid, true))', 'feed_spell', false, '{}'),
        ('!riffle_feed_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'feed_record', false, '{}')) kinds(name, event, scope, routine, records, arguments)
      WHERE scope = 'STATEMENT' OR NOT c.relispartition AND (records OR turns)),
    present AS (SELECT g.xmin AS changed_by, g.* FROM pg_trigger g, own WHERE tgfoid = ANY (functions) AND tgparentid = 0)
    SELECT w.*, COALESCE(w.oid, tgrelid)::regclass AS relation, tgname, broken_by
    FROM wanted w FULL JOIN present p ON tgrelid = w.oid AND tgname::text = name,
      LATERAL (SELECT CASE WHEN tgname IS NULL THEN made_by WHEN tgenabled <> 'A' THEN changed_by ELSE (
        SELECT g.xmin FROM fed JOIN pg_trigger g ON g.tgrelid = fed.oid AND g.tgname = p.tgname
        WHERE fed.label = w.label AND g.tgparentid <> 0 AND g.tgenabled <> 'A' LIMIT 1) END) hole(broken_by)
    WHERE w.oid IS NULL OR broken_by IS NOT NULL OR tgargs <> COALESCE((
      SELECT string_agg(convert_to(a, getdatabaseencoding()) || decode('00', 'hex'), '') FROM unnest(arguments) a), '')
    ORDER BY label NULLS FIRST
  LOOP
    IF t.label IS NULL THEN
      EXECUTE format('DROP TRIGGER %%I ON %%s', t.tgname, t.relation);
      CONTINUE;
    END IF;
    missed := false;
    IF t.records AND t.broken_by IS NOT NULL THEN
      EXECUTE format('LOCK TABLE %%s IN SHARE ROW EXCLUSIVE MODE', t.relation);
      EXECUTE format('SELECT EXISTS (SELECT FROM %%s)', t.relation) INTO missed;
      CONTINUE WHEN missed AND NOT all_holes AND age(t.broken_by) > 0;
    END IF;
    EXECUTE format('CREATE OR REPLACE TRIGGER %%I %%s ON %%s FOR EACH %%s EXECUTE FUNCTION riffle.%%s(%%s)', t.name, t.event, t.relation,
      t.scope, t.routine, (SELECT string_agg(quote_literal(a), ', ') FROM unnest(t.arguments) a));
    EXECUTE format('ALTER TABLE %%s ENABLE ALWAYS TRIGGER %%I', t.relation, t.name);
    IF missed THEN RETURN NEXT t.label; END IF;
  END LOOP;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_mend FROM PUBLIC;
CREATE FUNCTION riffle.feed_attach() RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
  AS 'SELECT count(*) FROM riffle.feed_mend(false)';
GRANT EXECUTE ON FUNCTION riffle.feed_attach() TO PUBLIC;`
