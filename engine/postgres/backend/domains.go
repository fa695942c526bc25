package backend

import "riffle/internal/db"

type domainFacts struct {
	name string // qualified; empty for any other type
	// castable says that a cast to it, which runs its checks again, takes every stored value on every connection.
	castable bool
}

const domainSQL = `
WITH RECURSIVE line(oid) AS (
  SELECT $1::pg_catalog.oid UNION SELECT p.typbasetype FROM line JOIN pg_catalog.pg_type p ON p.oid = line.oid)
SELECT pg_catalog.format('%I.%I', n.nspname, t.typname),
  t.typarray <> 0 AND n.nspname !~ '^pg_temp' AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND NOT EXISTS (
    SELECT FROM line JOIN pg_catalog.pg_constraint k ON k.contypid = line.oid AND line.oid <> 0
    WHERE NOT k.convalidated OR k.conbin::pg_catalog.text ~ '[{](SQLVALUEFUNCTION|COERCEVIAIO)' OR EXISTS (
      SELECT FROM pg_catalog.regexp_matches(k.conbin::pg_catalog.text, ':(?:op)?funcid ([0-9]+)', 'g') m
      JOIN pg_catalog.pg_proc p ON p.oid = m[1]::pg_catalog.oid WHERE p.provolatile <> 'i'))
FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
WHERE t.oid = $1::pg_catalog.oid AND t.typtype = 'd'`

// readDomain describes the type that has this OID on the shard, if it is a domain.
func (c *Conn) readDomain(oid string) (domainFacts, error) {
	rows, err := db.Strings(c, domainSQL, oid)
	if err != nil || len(rows) == 0 {
		return domainFacts{}, err
	}
	return domainFacts{name: rows[0][0], castable: rows[0][1] == "t"}, nil
}

// ofDomain gives the values of base their domain. A NULL, as from an outer join, is an element of no array,
// which has the type without meeting its checks.
func ofDomain(base carrier, f *typeFacts) *db.Type {
	name, collate := f.domain.name, ""
	if f.collation.Name != "" {
		collate = " COLLATE " + f.collation.Name
	}
	return &db.Type{Load: base.load, Restore: func(placeholder string) string {
		value := base.restore(placeholder)
		return "(CASE WHEN " + wholeNullTest(value, true) + " THEN (CAST(NULL AS " + name + "[]))[1] ELSE CAST(" + value + " AS " + name + ") END" + collate + ")"
	}}
}
