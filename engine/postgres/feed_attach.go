package postgres

import (
	"cmp"
	"fmt"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// feedSealsSQL keeps a seal for each fed table, partition and heir. A trigger's xmin changes when it is disabled,
// enabled or made anew, so the version shows even a hole that has been closed again. No version equals NULL.
const feedSealsSQL = `
CREATE TABLE %[5]s (relation oid PRIMARY KEY, label text NOT NULL, era bigint NOT NULL, version text);
ALTER TABLE %[5]s ENABLE ROW LEVEL SECURITY;
CREATE FUNCTION riffle.feed_family() RETURNS TABLE (relation oid, label text, era bigint, version text, root oid) LANGUAGE sql STABLE AS $f$
  WITH RECURSIVE fed(label, oid, root, upgraded) AS (
    SELECT label, c.oid, c.oid, upgraded FROM riffle.feed_tables f JOIN pg_namespace s ON s.nspname = f.schema_name::name
      JOIN pg_class c ON c.relnamespace = s.oid AND c.relname = f.table_name::name AND c.relkind IN ('r', 'p')
    UNION SELECT label, inhrelid, root, upgraded FROM fed JOIN pg_inherits ON inhparent = oid)
  SELECT oid, label, COALESCE(NULLIF(COALESCE(pg_partition_root(oid), oid)::oid, upgraded)::bigint, 0), (
    SELECT string_agg(g.xmin::text, ' ' ORDER BY tgname) FROM pg_trigger g WHERE tgrelid = fed.oid AND tgenabled = 'A'
      AND tgname IN ('!riffle_feed', '!riffle_feed_record', '!riffle_feed_truncate') HAVING count(*) = 3), root FROM fed
$f$;
CREATE FUNCTION riffle.feed_unsealed() RETURNS TABLE (relation oid, label text, broken boolean) LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET jit = off AS $f$
BEGIN
  RETURN QUERY SELECT COALESCE(s.relation, f.relation), COALESCE(s.label, f.label), s.relation IS NOT NULL
    FROM %[5]s s FULL JOIN riffle.feed_family() f ON f.relation = s.relation AND f.label = s.label
    WHERE (f.version = s.version) IS NOT TRUE;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_family, riffle.feed_unsealed FROM PUBLIC;`

// deferrableFedSQL has the fed tables whose primary key is deferrable, but for those that are spared.
const deferrableFedSQL = `riffle.feed_tables f JOIN pg_catalog.pg_namespace s ON s.nspname = f.schema_name::name AND NOT f.spared
  JOIN pg_catalog.pg_class c ON c.relnamespace = s.oid AND c.relname = f.table_name::name
  JOIN pg_catalog.pg_index ON indrelid = c.oid AND indisprimary AND NOT indimmediate`

// feedTurningSQL finds the tables that users' code may change in the midst of a statement on them: those that have a
// trigger of their own, and those that a volatile function may reach. One whose SQL is not all in its text may reach any;
// another reaches the tables that it names, and those that they lead to by a view, a rule or a foreign key's action.
const feedTurningSQL = `
    code AS MATERIALIZED (SELECT lanname, lower(concat(prosrc, pg_get_function_sqlbody(p.oid))) AS body FROM pg_proc p JOIN pg_language l ON l.oid = prolang
      WHERE p.oid >= 16384 AND provolatile = 'v' AND lanname NOT IN ('c', 'internal') AND pronamespace <> 'riffle'::regnamespace
        AND prorettype <> 'event_trigger'::regtype),
    leads(source, target) AS MATERIALIZED (
      SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
        WHERE ev_class >= 16384 AND refclassid = 'pg_class'::regclass
      UNION SELECT confrelid, conrelid FROM pg_constraint WHERE confupdtype IN ('c', 'n', 'd') OR confdeltype IN ('c', 'n', 'd')
      UNION SELECT inhparent, inhrelid FROM pg_inherits),
    sources(label, oid) AS (SELECT label, oid FROM fed UNION SELECT label, source FROM sources JOIN leads ON target = oid),
    turning AS (SELECT label FROM fed, own WHERE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = fed.oid AND NOT tgisinternal AND tgfoid <> ALL (functions))
      UNION SELECT label FROM sources JOIN pg_class c ON c.oid = sources.oid WHERE EXISTS (SELECT FROM code
        WHERE strpos(body, lower(relname)) > 0 OR lanname NOT IN ('sql', 'plpgsql') OR body ~ '[[:<:]]execute[[:>:]]')),`

// feedAttacherSQL makes the triggers agree with riffle.feed_tables, seals the tables, and returns those that have a hole:
// a broken seal, or no seal and rows that are older than the triggers. Where row security forbids reading them, any rows count.
// Triggers fire in the order of their names. A partition gets its row triggers from its parent; an heir needs its own.
//
// Clients' DDL calls feed_attach, which reports to nobody. Riffle has checked the seals just before that DDL, so what has
// since happened to the tables that it locked, or to the parts of one that it renamed, is its own doing.
// Any other hole keeps a seal that no version equals. It fails DDL that leaves a table with a deferrable primary key.
const feedAttacherSQL = `
CREATE FUNCTION riffle.feed_locked() RETURNS SETOF oid LANGUAGE sql AS $f$
  SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode IN ('ShareRowExclusiveLock', 'AccessExclusiveLock')
$f$;
CREATE FUNCTION riffle.feed_mend(reports boolean, excuses boolean) RETURNS SETOF text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET jit = off AS $f$
DECLARE t record; missed boolean; touched oid[] := '{}'; holes oid[];
BEGIN
  IF NOT reports THEN
    touched := ARRAY(SELECT riffle.feed_locked());
    touched := touched || ARRAY(SELECT relation FROM %[5]s WHERE label IN (
      SELECT label FROM %[5]s WHERE relation = ANY (touched) EXCEPT SELECT label FROM riffle.feed_family()));
  END IF;
  holes := ARRAY(SELECT relation FROM riffle.feed_unsealed() u WHERE broken AND NOT (excuses AND relation = ANY (touched)
    AND EXISTS (SELECT FROM %[5]s s WHERE s.relation = u.relation AND version IS NOT NULL)));
  FOR t IN
    WITH RECURSIVE fed AS (SELECT label, relation AS oid, root, era FROM riffle.feed_family()),
    own AS (SELECT ARRAY['riffle.feed_spell()'::regprocedure, 'riffle.feed_record()'::regprocedure]::oid[] AS functions),` + feedTurningSQL + `
    wanted AS (
      SELECT label, fed.oid, kinds.* FROM fed JOIN pg_class c ON c.oid = fed.oid,
        LATERAL (SELECT label IN (SELECT label FROM turning)) flag(turns), LATERAL (VALUES
        ('!riffle_feed', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'feed_spell', true, ARRAY(
          SELECT ''::text FROM pg_attribute JOIN pg_type y ON y.oid = atttypid WHERE attrelid = fed.oid AND attnum > 0
            AND (typname ~ '^_?reg' OR y.oid >= 10000 AND typtype <> 'e') LIMIT 1) || ARRAY(
          SELECT attname::text COLLATE "default" FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
          WHERE indrelid = root AND indisprimary ORDER BY attnum)),
        ('!riffle_feed_record', 'AFTER INSERT OR UPDATE OR DELETE', 'ROW', 'feed_record', true,
          ARRAY[label, era::text] || CASE WHEN turns THEN ARRAY['turns'] END),
        ('!riffle_feed_turn_new', 'AFTER INSERT OR UPDATE', 'ROW WHEN (riffle.feed_turn(NEW.tableoid, NEW.ctid, false))', 'feed_spell', false, '{}'),
        ('!riffle_feed_turn_old', 'AFTER DELETE', 'ROW WHEN (riffle.feed_turn(OLD.tableoid, OLD.ctid, true))', 'feed_spell', false, '{}'),
        ('!riffle_feed_truncate', 'BEFORE TRUNCATE', 'STATEMENT', 'feed_record', false, '{}')) kinds(name, event, scope, routine, records, arguments)
      WHERE scope = 'STATEMENT' OR NOT c.relispartition AND (records OR turns)),
    present AS (SELECT g.* FROM pg_trigger g, own WHERE tgfoid = ANY (functions) AND tgparentid = 0)
    SELECT w.*, COALESCE(w.oid, tgrelid)::regclass AS relation, tgname
    FROM wanted w FULL JOIN present p ON tgrelid = w.oid AND tgname::text = name
    WHERE w.oid IS NULL OR tgenabled IS DISTINCT FROM 'A' OR EXISTS (
        SELECT FROM fed JOIN pg_trigger g ON g.tgrelid = fed.oid AND g.tgname = p.tgname
        WHERE fed.label = w.label AND g.tgparentid <> 0 AND g.tgenabled <> 'A')
      OR tgargs <> COALESCE((SELECT string_agg(convert_to(a, getdatabaseencoding()) || decode('00', 'hex'), '') FROM unnest(arguments) a), '')
    ORDER BY label NULLS FIRST
  LOOP
    IF t.label IS NULL THEN
      EXECUTE format('DROP TRIGGER %%I ON %%s', t.tgname, t.relation);
    ELSE
      EXECUTE format('CREATE OR REPLACE TRIGGER %%I %%s ON %%s FOR EACH %%s EXECUTE FUNCTION riffle.%%s(%%s)', t.name, t.event, t.relation,
        t.scope, t.routine, (SELECT string_agg(quote_literal(a), ', ') FROM unnest(t.arguments) a));
      EXECUTE format('ALTER TABLE %%s ENABLE ALWAYS TRIGGER %%I', t.relation, t.name);
    END IF;
  END LOOP;
  FOR t IN SELECT u.*, f.era, f.version, relation = ANY (holes) AS hole, g.xmin AS made_by, c.relkind
    FROM riffle.feed_unsealed() u LEFT JOIN riffle.feed_family() f USING (relation, label) LEFT JOIN pg_class c ON c.oid = relation
      LEFT JOIN pg_trigger g ON tgrelid = relation AND tgname = '!riffle_feed_record'
    WHERE CASE WHEN relation = ANY (holes) THEN reports OR relation IN (SELECT riffle.feed_locked())
      ELSE relation IN (SELECT riffle.feed_locked()) OR reports AND NOT broken END
    ORDER BY broken DESC
  LOOP
    missed := t.hole;
    IF NOT t.broken AND t.relkind = 'r' AND row_security_active(t.relation) AND NOT current_setting('row_security')::boolean THEN
      missed := pg_relation_size(t.relation) > 0;
    ELSIF NOT t.broken AND t.relkind = 'r' THEN
      EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %%s WHERE age(xmin) >= age($1) OR $2)', t.relation::regclass) INTO missed
        USING t.made_by, age(t.made_by) <= 0;
      missed := missed OR reports AND age(t.made_by) <= 0 AND pg_relation_size(t.relation) > 0;
    END IF;
    IF missed AND reports THEN RETURN NEXT t.label; END IF;
    DELETE FROM %[5]s WHERE relation = t.relation;
    IF t.era IS NOT NULL OR missed AND NOT reports THEN
      INSERT INTO %[5]s VALUES (t.relation, t.label, COALESCE(t.era, 0), CASE WHEN reports OR NOT missed THEN t.version END);
    END IF;
  END LOOP;
END $f$;
REVOKE ALL ON FUNCTION riffle.feed_locked, riffle.feed_mend FROM PUBLIC;
CREATE FUNCTION riffle.feed_attach(excuses boolean) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $f$
DECLARE unfit text := (SELECT min(label) FROM ` + deferrableFedSQL + ` WHERE indrelid IN (SELECT riffle.feed_locked()));
BEGIN
  IF unfit IS NOT NULL THEN
    RAISE feature_not_supported USING MESSAGE = 'cannot record the changes of ' || unfit, DETAIL = '` + deferrableCause + `', HINT = '` + deferrableHint + `';
  END IF;
  PERFORM riffle.feed_mend(false, excuses IS TRUE);
END $f$;
GRANT EXECUTE ON FUNCTION riffle.feed_attach TO PUBLIC;`

// AttachFeed stores the list, and has the server attach it in one transaction with what found writes.
// Broken seals are also reported beforehand, since that transaction may fail for want of a lock.
func (*Engine) AttachFeed(admin db.Conn, o db.FeedObjects, tables []db.FedTable, found func(db.FeedHole) error) error {
	report := func(query string, args ...string) error {
		rows, err := db.Strings(admin, query, args...)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = found(db.FeedHole{Label: rows[i][0]})
		}
		return err
	}
	if err := report(`WITH fed AS (SELECT * FROM `+fedTablesSQL+`),
		gone AS (DELETE FROM riffle.feed_tables WHERE label NOT IN (SELECT label FROM fed)),
		unsealed AS (DELETE FROM `+o.Seals+` WHERE label NOT IN (SELECT label FROM fed)),
		added AS (INSERT INTO riffle.feed_tables SELECT * FROM fed ON CONFLICT DO NOTHING)
		SELECT DISTINCT label FROM riffle.feed_unsealed() JOIN fed USING (label) WHERE broken`, encodeFedTables(tables)); err != nil {
		return err
	}
	admin.Queue("BEGIN")
	err, end := report("SELECT DISTINCT * FROM riffle.feed_mend(true, false)"), "COMMIT"
	if err != nil {
		end = "ROLLBACK"
	}
	_, endErr := db.Exec(admin, end)
	return cmp.Or(err, endErr)
}

// FeedSealed asks the server, which has the list.
func (*Engine) FeedSealed(admin db.Conn, _ db.FeedObjects, _ []db.FedTable) (bool, error) {
	rows, err := db.Strings(admin, "SELECT 1 FROM riffle.feed_unsealed() UNION ALL SELECT 1 FROM "+deferrableFedSQL+" LIMIT 1")
	return len(rows) == 0, err
}

// ReattachFeed calls a function that can only be asked for the triggers that are wanted anyway.
func (*Engine) ReattachFeed(byBlock bool) string {
	return fmt.Sprintf("SELECT riffle.feed_attach(%t)", !byBlock)
}

// HoldEmpty has a constraint validated, which reads the latest rows under a lock.
// A partition's table is locked first, as writers do.
func (e *Engine) HoldEmpty(client db.Conn, table *catalog.Table) (bool, error) {
	const checkViolation = "23514"
	alter := "ALTER TABLE " + e.QuoteTable(table.Name)
	statements := []string{alter + " ADD CONSTRAINT riffle_empty CHECK (false)", alter + " DROP CONSTRAINT riffle_empty"}
	if table.Parent.Name != "" {
		statements = append([]string{"LOCK TABLE ONLY " + e.QuoteTable(table.Parent)}, statements...)
	}
	for _, sql := range statements {
		if _, err := db.Exec(client, sql); sqlerr.Is(err, checkViolation) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

// BraceFeed has nothing to do: what could harm the feed runs in a transaction.
func (*Engine) BraceFeed(db.Conn, db.FeedObjects, []db.FedTable, db.FedChange, func(db.FeedHole) error) (bool, error) {
	return true, nil
}

// UnbraceFeed has nothing to undo.
func (*Engine) UnbraceFeed(db.Conn) {}
