package schema

// Each query returns the OID of a table, or 0, and a JSON object whose keys are the fields of a Go type.

const userSchema = `n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', 'riffle')`

const userTables = `(SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ` + userSchema + `) t`

// nameOf completes to the catalog.Name of the relation whose OID follows, with a closing bracket.
const nameOf = `(SELECT json_build_object('Schema', n.nspname, 'Name', c.relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = `

const schemasSQL = `SELECT 0, json_agg(nspname) FROM pg_namespace`

const fieldsSQL = `SELECT 0, json_agg(name ORDER BY name) FROM (
  SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE c.relkind = 'c'
  UNION SELECT name::name FROM pg_proc, unnest(proargnames, proargmodes) arg(name, mode)
    WHERE proargmodes IS NOT NULL AND mode IN ('o', 'b', 't')) field(name)`

var tablesSQL = `
WITH RECURSIVE line(heir, ancestor, depth) AS (
  SELECT inhrelid, inhparent, 1 FROM pg_inherits WHERE inhseqno = 1
  UNION ALL
  SELECT heir, inhparent, depth + 1 FROM line JOIN pg_inherits ON inhrelid = ancestor AND inhseqno = 1)
SELECT t.oid, json_build_object(
  'Name', json_build_object('Schema', t.nspname, 'Name', t.relname),
  'Parent', ` + nameOf + `top.ancestor),
  'HasHeirs', t.relkind <> 'p' AND t.relhassubclass AND EXISTS (
    SELECT FROM pg_inherits JOIN pg_class h ON h.oid = inhrelid WHERE inhparent = t.oid AND h.relpersistence <> 't'),
  'RowSecurity', t.relrowsecurity,
  'View', (SELECT ` + deparsed("pg_rewrite", "r.oid", "r.ev_action", "rtrim(pg_get_viewdef(t.oid), ';')") + `
    FROM pg_rewrite r WHERE r.ev_class = t.oid AND r.rulename = '_RETURN'),
  'ViewPath', (SELECT array_agg(DISTINCT s.nspname) FROM pg_rewrite r
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_operator'::regclass
    JOIN pg_operator o ON o.oid = d.refobjid JOIN pg_namespace s ON s.oid = o.oprnamespace
    WHERE r.ev_class = t.oid AND r.rulename = '_RETURN' AND s.nspname <> 'pg_catalog'),
  'Materialized', t.relkind = 'm',
  'AsInvoker', (SELECT option_value::boolean FROM pg_options_to_table(t.reloptions) WHERE option_name = 'security_invoker'))
FROM ` + userTables + `
LEFT JOIN (SELECT DISTINCT ON (heir) heir, ancestor FROM line ORDER BY heir, depth DESC) top ON top.heir = t.oid`

// A default names no column, so it is printed without its table, which the server would otherwise lock.
const columnsSQL = `
WITH RECURSIVE domains(oid, base, modifier, depth) AS (
  SELECT oid, typbasetype, typtypmod, 1 FROM pg_type WHERE typtype = 'd'
  UNION ALL
  SELECT d.oid, y.typbasetype, y.typtypmod, depth + 1 FROM domains d JOIN pg_type y ON y.oid = d.base AND y.typtype = 'd')
SELECT t.oid, json_build_object(
  'Name', a.attname,
  'Type', format_type(a.atttypid, a.atttypmod),
  'Base', base.oid::bigint,
  'BaseName', base.typname,
  'Modifier', COALESCE(dom.modifier, a.atttypmod),
  'NotNull', a.attnotnull AND t.relkind <> 'f' AND NOT EXISTS (
    SELECT FROM pg_constraint k WHERE k.conrelid = t.oid AND k.contype = 'n' AND NOT k.convalidated AND k.conkey[1] = a.attnum)
    AND NOT (t.relkind = 'r' AND t.relhassubclass AND EXISTS (
      WITH RECURSIVE heirs(oid) AS (SELECT t.oid UNION SELECT inhrelid FROM heirs JOIN pg_inherits ON inhparent = heirs.oid)
      SELECT FROM heirs JOIN pg_attribute h ON h.attrelid = heirs.oid AND h.attname = a.attname WHERE NOT h.attnotnull)),
  'Ungroupable', a.atttypid IN (` + ungroupableTypes + `), 'Array', base.typcategory = 'A',
  'Folds', NOT l.collisdeterministic,
  'Order', CASE WHEN base.typtype = 'e' THEN (SELECT md5(array_agg(enumlabel ORDER BY enumsortorder)::text) FROM pg_enum WHERE enumtypid = base.oid)
    WHEN a.attcollation <> own.typcollation THEN l.collname::text END,
  'Auto', counter.oid IS NOT NULL OR a.attidentity <> '',
  'Always', a.attidentity = 'a',
  'Sequence', CASE WHEN counter.oid IS NOT NULL THEN ` + nameOf + `counter.oid) END,
  'Step', NULLIF(q.seqincrement, 1),
  'Least', NULLIF(q.seqmin, 1),
  'Most', CASE WHEN q.seqmax < 1 THEN -1 WHEN q.seqmax NOT IN (32767, 2147483647, 9223372036854775807) THEN q.seqmax END,
  'Default', CASE WHEN a.attgenerated = '' AND counter.oid IS NULL THEN pg_get_expr(COALESCE(d.adbin, own.typdefaultbin), 0) END,
  'Computed', a.attgenerated <> '',
  'DrawsSequence', counter.oid IS NULL AND EXISTS (
    SELECT FROM regexp_matches(fill.tree, ':funcid ([0-9]+)', 'g') m
    WHERE (SELECT concat(prosrc, prosqlbody) ~* 'nextval|:funcid 1574 ' FROM pg_proc WHERE oid = m[1]::oid)),
  'Unsteady', CASE WHEN a.attgenerated = '' AND fill.tree IS NOT NULL THEN fill.tree ~ '[{](SQLVALUEFUNCTION|COERCEVIAIO)'
    OR own.typname NOT LIKE 'reg%' AND fill.tree ~ ':consttype (24|220[2-6]|4089|4096|4191) ' OR EXISTS (
    SELECT FROM regexp_matches(fill.tree, ':(?:op)?funcid ([0-9]+)', 'g') m
    WHERE (SELECT provolatile <> 'i' OR oid >= 16384 FROM pg_proc WHERE oid = m[1]::oid)) END)
FROM ` + userTables + `
JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type own ON own.oid = a.atttypid
LEFT JOIN (SELECT DISTINCT ON (oid) * FROM domains ORDER BY oid, depth DESC) dom ON dom.oid = a.atttypid
JOIN pg_type base ON base.oid = COALESCE(dom.base, a.atttypid)
LEFT JOIN pg_collation l ON l.oid = a.attcollation
LEFT JOIN pg_attrdef d ON d.adrelid = t.oid AND d.adnum = a.attnum,
LATERAL (SELECT COALESCE(d.adbin, own.typdefaultbin)::text) fill(tree),
LATERAL (SELECT CASE
  WHEN a.attidentity <> '' THEN (
    SELECT min(p.objid) FROM pg_depend p JOIN pg_attribute o ON o.attrelid = p.refobjid AND o.attnum = p.refobjsubid
    WHERE p.refclassid = 'pg_class'::regclass AND p.refobjid = COALESCE(pg_partition_root(t.oid)::oid, t.oid)
      AND p.classid = 'pg_class'::regclass AND p.deptype = 'i' AND o.attname = a.attname)
  WHEN CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, 0) END ~ '^nextval[(]''([^'']|'''')*''::regclass[)]$' THEN (
    SELECT min(p.refobjid) FROM pg_depend p JOIN pg_sequence s ON s.seqrelid = p.refobjid
    WHERE p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid AND p.refclassid = 'pg_class'::regclass)
  END OFFSET 0) counter(oid)
LEFT JOIN pg_sequence q ON q.seqrelid = counter.oid
ORDER BY t.oid, a.attnum`

// A column counts only if it is compared for equality, and by no collation of the index's own that takes other bytes for equal.
const indexesSQL = `
SELECT t.oid, json_build_object(
  'Name', c.relname,
  'Columns', keys.columns,
  'Descending', keys.descending,
  'Primary', i.indisprimary,
  'Unique', i.indisunique OR i.indisexclusion,
  'Deferrable', NOT i.indimmediate,
  'Partial', i.indpred IS NOT NULL,
  'Ordered', pg_indexam_has_property(c.relam, 'can_order'))
FROM ` + userTables + `
JOIN pg_index i ON i.indrelid = t.oid AND i.indisvalid JOIN pg_class c ON c.oid = i.indexrelid
LEFT JOIN pg_constraint x ON x.conrelid = t.oid AND x.conindid = c.oid AND x.conexclop IS NOT NULL,
LATERAL (
  SELECT array_agg(COALESCE((SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum = i.indkey[k]
           AND NOT EXISTS (SELECT FROM pg_collation l WHERE l.oid = i.indcollation[k] AND l.oid <> attcollation AND NOT l.collisdeterministic)
           AND (x.oid IS NULL OR (SELECT oprname FROM pg_operator WHERE oid = x.conexclop[k + 1]) = '=')), '') ORDER BY k),
         array_agg(i.indoption[k] & 1 = 1 ORDER BY k)
  FROM generate_series(0, i.indnkeyatts - 1) k) keys(columns, descending)
ORDER BY c.relname`

// A key that refers to a partitioned table has a hidden copy for each partition, which is left out.
const foreignKeysSQL = `
SELECT t.oid, json_build_object(
  'Name', k.conname,
  'Columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (k.conkey) ORDER BY array_position(k.conkey, attnum)),
  'Table', ` + nameOf + `k.confrelid),
  'References', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey) ORDER BY array_position(k.confkey, attnum)),
  'SetsDefault', 'd' IN (k.confdeltype, k.confupdtype),
  'Rewrites', k.confdeltype IN ('n', 'd') OR k.confupdtype IN ('n', 'd', 'c'))
FROM ` + userTables + ` JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'f'
WHERE NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid)
ORDER BY k.conname`

const builtInsSQL = `
SELECT 0, json_build_object('Name', proname, 'Kind', prokind, 'Volatility', provolatile, 'SetReturning', proretset)
FROM (SELECT DISTINCT proname, prokind, provolatile, proretset FROM pg_proc
      WHERE oid < 16384 AND (provolatile <> 'i' OR prokind = 'a' OR proretset)) p`

// compiledFields tell of a function p in the language l, if that is C.
const compiledFields = `'Library', p.probin, 'Internal', 'internal'::regtype = ANY (p.proargtypes),
  'Packaged', l.lanname = 'c' AND EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')`

// An aggregate's body is the names of the functions that make it up.
var functionsSQL = `
SELECT 0, json_build_object(
  'Name', p.proname, 'Kind', p.prokind, 'Volatility', p.provolatile, 'SetReturning', p.proretset,
  'PassesCursor', 'refcursor'::regtype = ANY (COALESCE(p.proallargtypes, p.proargtypes::oid[]) || p.prorettype),
  'Language', CASE WHEN p.prokind = 'a' THEN 'sql' ELSE l.lanname END,
  'Body', CASE WHEN p.prokind = 'a' THEN (
      SELECT string_agg(quote_ident(f.proname), ' ') FROM pg_aggregate g JOIN pg_proc f ON f.oid IN (
        g.aggtransfn, g.aggfinalfn, g.aggcombinefn, g.aggmtransfn, g.aggminvtransfn, g.aggmfinalfn)
      WHERE g.aggfnoid = p.oid)
    WHEN l.lanname = 'c' THEN p.prosrc
    WHEN l.lanname = 'internal' THEN COALESCE(builtin.name, p.prosrc)
    ELSE concat_ws(E'\n;', p.prosrc, pg_get_expr(p.proargdefaults, 0)) END,
  'Deparsed', CASE WHEN p.prosqlbody IS NOT NULL THEN ` + deparsed("pg_proc", "p.oid", "p.prosqlbody, p.proargnames", "pg_get_function_sqlbody(p.oid)") + ` END,
  'Namesake', ` + isNamesake + `, 'Operators', o.names, ` + compiledFields + `)
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
LEFT JOIN (SELECT oprcode, array_agg(oprname) FROM pg_operator WHERE oid >= 16384 GROUP BY oprcode) o(code, names) ON o.code = p.oid
LEFT JOIN (SELECT prosrc, min(proname) FROM pg_proc WHERE oid < 16384 AND provolatile <> 'i' GROUP BY prosrc) builtin(symbol, name) ON symbol = p.prosrc
WHERE p.oid >= 16384 AND (n.nspname = 'pg_catalog' OR ` + userSchema + `)`

// attachedCodeSQL reads triggers and rules. Riffle's own triggers are left out.
// An UPDATE that moves a row to another partition fires the row triggers for INSERT there.
var attachedCodeSQL = `
SELECT g.tgrelid, json_build_object('Name', p.proname, 'Language', l.lanname, 'Volatility', p.provolatile, 'Body', p.prosrc,
  'OnTruncate', g.tgtype & 32 <> 0, 'Deferred', g.tgdeferrable, 'Arguments', string_to_array(encode(g.tgargs, 'escape'), '\000'),
  'SparesChanges', g.tgtype & 24 = 0 AND (g.tgtype & 1 = 0 OR (SELECT relkind <> 'p' AND NOT relispartition FROM pg_class WHERE oid = g.tgrelid)),
  'MakesRow', g.tgtype & 1 <> 0 AND g.tgtype & 66 <> 0 AND g.tgtype & 20 <> 0,
  'Facts', (SELECT json_build_object('tg_table_name', relname, 'tg_relname', relname, 'tg_table_schema', nspname)
    FROM pg_class c JOIN pg_namespace s ON s.oid = relnamespace WHERE c.oid = g.tgrelid),
  ` + compiledFields + `)
FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid JOIN pg_language l ON l.oid = p.prolang JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE NOT g.tgisinternal AND g.tgenabled <> 'D' AND n.nspname <> 'riffle'
UNION ALL
SELECT ev_class, json_build_object('Language', 'sql', 'Volatility', 'v',
  'Deparsed', ` + deparsed("pg_rewrite", "r.oid", "r.ev_action, r.is_instead", "substring(pg_get_ruledef(r.oid) FROM ' DO (.*)')") + `)
FROM pg_rewrite r WHERE oid >= 16384 AND rulename <> '_RETURN'`

// policiesSQL reads the conditions that are in force. A policy without WITH CHECK checks new rows by its USING.
var policiesSQL = `
SELECT polrelid, json_build_object('Policy', polname,
  'Verbs', CASE polcmd WHEN 'r' THEN '{select}' WHEN 'a' THEN '{insert}' WHEN 'w' THEN '{update}' WHEN 'd' THEN '{delete}' ELSE c.verbs END,
  'SQL', ` + deparsed("pg_policy", "y.oid", "c.tree", "pg_get_expr(c.tree, polrelid)") + `)
FROM pg_policy y JOIN pg_class t ON t.oid = polrelid AND t.relrowsecurity,
  LATERAL (VALUES (1, polqual, '{select,update,delete}'::text[]), (2, polwithcheck, '{insert,update}'),
    (3, CASE WHEN polcmd = '*' AND polwithcheck IS NULL THEN polqual END, '{insert}')) c(place, tree, verbs)
WHERE c.tree IS NOT NULL ORDER BY polname, c.place`

const eventTriggersSQL = `
SELECT 0, to_json(proname) FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid WHERE evtenabled <> 'D' ORDER BY proname`

// checksSQL lists the functions that are called by expressions which no statement shows, with their table or domain.
const checksSQL = `
SELECT 0, json_build_object('Owner', pg_describe_object(class, id, 0), 'Calls', calls,
  'Table', (SELECT relname FROM pg_class WHERE oid = host), 'Domain', (SELECT typname FROM pg_type WHERE oid = domain)) FROM (
  SELECT class, id, host, domain, array_agg(DISTINCT p.proname) FROM (
    SELECT tableoid, oid, conrelid, contypid, conbin::text FROM pg_constraint WHERE oid >= 16384 AND conbin IS NOT NULL
    UNION ALL
    SELECT 'pg_class'::regclass, indexrelid, indrelid, 0, concat(indexprs, indpred) FROM pg_index WHERE COALESCE(indexprs, indpred) IS NOT NULL
    UNION ALL
    SELECT d.tableoid, d.oid, adrelid, 0, adbin::text FROM pg_attrdef d JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum AND attgenerated <> ''
    UNION ALL
    SELECT 'pg_class'::regclass, partrelid, partrelid, 0, partexprs::text FROM pg_partitioned_table
    UNION ALL
    SELECT tableoid, oid, tgrelid, 0, tgqual::text FROM pg_trigger WHERE tgqual IS NOT NULL) e(class, id, host, domain, tree),
  regexp_matches(tree, ':(?:op)?funcid ([0-9]+)', 'g') m JOIN pg_proc p ON p.oid = m[1]::oid
  WHERE p.oid >= 16384 OR p.provolatile = 'v' GROUP BY class, id, host, domain) c(class, id, host, domain, calls)`

// impliedSQL gives Catalog.OnUse, but for the domains' checks. An array goes by the name of its element.
const impliedSQL = `
WITH named(oid, name) AS NOT MATERIALIZED (
  SELECT y.oid, COALESCE(e.typname, y.typname) FROM pg_type y LEFT JOIN pg_type e ON e.oid = y.typelem WHERE y.oid >= 16384)
SELECT 0, json_build_object('Name', name, 'Implies', array_agg(DISTINCT implied)) FROM (
  SELECT COALESCE(y.name, ''), p.proname FROM (
    SELECT CASE WHEN castsource >= 16384 THEN castsource ELSE casttarget END, castfunc FROM pg_cast
    UNION ALL
    SELECT amproclefttype, amproc FROM pg_amproc WHERE oid >= 16384
    UNION ALL
    SELECT rngtypid, rngsubdiff FROM pg_range) u(type, code)
  JOIN pg_proc p ON p.oid = code AND p.oid >= 16384 LEFT JOIN named y ON y.oid = type
  UNION ALL
  SELECT whole, y.name FROM (
    SELECT typname, typbasetype FROM pg_type WHERE typbasetype >= 16384
    UNION ALL
    SELECT typname, rngsubtype FROM pg_range JOIN pg_type y ON y.oid IN (rngtypid, rngmultitypid) WHERE rngsubtype >= 16384
    UNION ALL
    SELECT relname, atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE atttypid >= 16384 AND relkind NOT IN ('i', 'I')
    UNION ALL
    SELECT proname, unnest(COALESCE(proallargtypes, proargtypes::oid[]) || prorettype) FROM pg_proc WHERE oid >= 16384) u(whole, part)
  JOIN named y ON y.oid = part) e(name, implied)
GROUP BY name`
