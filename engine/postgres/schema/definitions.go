package schema

import "riffle/internal/catalog"

// definitionsSQL gives Catalog.Definitions. What an extension brings is stamped with its version, and its closer
// overloads are taken to agree with the built-in ones. The reg types are listed too, since their values are looked up in the schema.
// A user's function is stamped if its body is a string of SQL or PL/pgSQL that names none of the server's own tables.
const definitionsSQL = `
WITH callable(class, oid, name, space, args, loose, body) AS NOT MATERIALIZED (
  SELECT tableoid, oid, proname, pronamespace, proargtypes::oid[], provariadic <> 0 OR pronargdefaults > 0, prosrc FROM pg_proc
  UNION ALL
  SELECT tableoid, oid, oprname, oprnamespace, ARRAY[oprleft, oprright], false, '' FROM pg_operator),
defined(class, oid, name, space, of_table, stamp, body, hides, fits) AS (
  SELECT class, oid, name, space, false, NULL, body,
    EXISTS (SELECT FROM callable b WHERE b.oid < 16384 AND b.name = u.name AND (b.args = u.args OR b.loose OR u.loose)),
    NOT EXISTS (SELECT FROM pg_depend WHERE classid = u.class AND objid = u.oid AND deptype = 'e') AND
    EXISTS (SELECT FROM callable b WHERE b.oid < 16384 AND b.name = u.name AND b.args <> u.args AND NOT EXISTS (
      SELECT FROM unnest(b.args, u.args) arg(general, own)
      LEFT JOIN pg_type g ON g.oid = general LEFT JOIN pg_type o ON o.oid = own
      WHERE NOT COALESCE(general = own OR g.typname ~ '^any(|element|nonarray|compatible|compatiblenonarray)$' AND own <> 0
        OR g.typtype = 'p' AND g.typname ~ CASE o.typcategory WHEN 'A' THEN 'array' WHEN 'E' THEN 'enum' WHEN 'R' THEN 'range' WHEN 'C' THEN 'record' END,
        general IS NULL AND b.loose)))
  FROM callable u WHERE oid >= 16384
  UNION ALL
  SELECT y.tableoid, e.oid, y.typname, y.typnamespace, COALESCE((SELECT relkind <> 'c' FROM pg_class WHERE oid = e.typrelid), false),
    CASE WHEN e.typtype = 'e' THEN (SELECT md5(array_agg(enumlabel ORDER BY enumsortorder)::text) FROM pg_enum WHERE enumtypid = e.oid) END, '',
    y.oid >= 16384 AND EXISTS (SELECT FROM pg_type b WHERE b.typname = y.typname AND b.typnamespace = 'pg_catalog'::regnamespace), false
  FROM pg_type y JOIN pg_type e ON e.oid = COALESCE(NULLIF(y.typelem, 0), y.oid)
  WHERE y.oid >= 16384 OR y.typname ~ '^_?reg(?!config|dictionary)'
  UNION ALL
  SELECT tableoid, oid, relname, relnamespace, true, NULL, '', false, false FROM pg_class WHERE relkind = 'S'
  UNION ALL
  SELECT tableoid, oid, collname, collnamespace, false, md5((to_jsonb(l) - '{oid,collnamespace,collowner,collversion}'::text[])::text), '',
    EXISTS (SELECT FROM pg_collation b WHERE b.collname = l.collname AND b.oid < 16384), false
  FROM pg_collation l WHERE oid >= 16384
  UNION ALL
  SELECT u.class, u.oid, COALESCE(y.typname, ''), 'pg_catalog'::regnamespace::oid, false, stamp, '', false, false FROM (
    SELECT tableoid, oid, CASE WHEN castsource >= 16384 THEN castsource ELSE casttarget END,
      CASE WHEN castfunc < 16384 THEN concat_ws(' ', castsource::regtype, casttarget::regtype, castfunc::regproc, castcontext, castmethod) END
    FROM pg_cast WHERE oid >= 16384
    UNION ALL
    SELECT tableoid, oid, opcintype, NULL FROM pg_opclass WHERE oid >= 16384 AND opcdefault) u(class, oid, type, stamp)
  LEFT JOIN pg_type y ON y.oid = type AND type >= 16384
  UNION ALL
  SELECT 0, 0, '', 'pg_catalog'::regnamespace::oid, false, md5(string_agg(concat_ws(' ', maptokentype, dictname, dictinitoption), ','
    ORDER BY maptokentype, mapseqno)) || mapcfg::regconfig::text, '', false, false
  FROM pg_ts_config_map JOIN pg_ts_dict t ON t.oid = mapdict WHERE mapcfg >= 16384 OR mapdict >= 16384 GROUP BY mapcfg)
SELECT 0, json_build_object('Name', name, 'Schema', nspname, 'OfTable', of_table, 'Stamp', stamp, 'HasBody', has_body, 'Hides', hides, 'Fits', fits) FROM (
  SELECT DISTINCT name, n.nspname, of_table, COALESCE(stamp, x.extversion || md5(body), f.digest) AS stamp, f.digest IS NOT NULL AS has_body, hides, fits
  FROM defined d JOIN pg_namespace n ON n.oid = space
  LEFT JOIN pg_depend m ON m.classid = class AND m.objid = d.oid AND m.deptype = 'e' LEFT JOIN pg_extension x ON x.oid = m.refobjid
  LEFT JOIN LATERAL (
    SELECT md5(ROW(prosrc, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid), lanname,
      provolatile, proisstrict, prosecdef, proconfig, proowner::regrole, proacl)::text)
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE p.tableoid = class AND p.oid = d.oid AND x.oid IS NULL AND lanname IN ('sql', 'plpgsql') AND prosqlbody IS NULL
      AND concat(prosrc, ' ', proconfig) !~* '[[:<:]]pg_(?!catalog|temp[,}"])|information_schema') f(digest) ON true
  WHERE n.nspname = 'pg_catalog' OR ` + userSchema + `) listed
ORDER BY name, nspname, of_table, stamp, hides, fits`

type definitionRow struct {
	catalog.Definition
	Name  string
	Hides bool // a built-in namesake may have the same arguments
	Fits  bool // a polymorphic one takes its arguments too
}

func (l *loader) addDefinition(_ string, row definitionRow) {
	if row.Fits {
		row.Shadow = catalog.ShadowOnPath
	} else if row.Hides {
		row.Shadow = catalog.ShadowAhead
	}
	l.Definitions[row.Name] = append(l.Definitions[row.Name], row.Definition)
}
