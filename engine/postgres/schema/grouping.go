package schema

// isNamesake tells catalog.Namesake of a function p. An aggregate with a sort operator gives the first value in that order.
const isNamesake = `p.proname IN (SELECT proname FROM pg_proc WHERE oid < 16384 AND prokind = 'a')
  AND NOT EXISTS (SELECT FROM pg_aggregate WHERE aggfnoid = p.oid AND aggsortop <> 0)`

// ungroupableTypes lists the base types that have no equality, of their own or borrowed, and all types that hold one.
const ungroupableTypes = `
WITH RECURSIVE equal(oid) AS (
  SELECT opcintype FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod WHERE opcdefault AND amname IN ('btree', 'hash')),
holding(whole, part) AS MATERIALIZED (
  SELECT typarray, oid FROM pg_type WHERE typarray <> 0
  UNION ALL
  SELECT oid, typbasetype FROM pg_type WHERE typtype = 'd'
  UNION ALL
  SELECT reltype, atttypid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attnum > 0 AND reltype >= 16384),
lacking(oid) AS (
  SELECT oid FROM pg_type WHERE typtype = 'b' AND typcategory <> 'A' AND oid NOT IN (
    TABLE equal UNION ALL SELECT castsource FROM pg_cast JOIN equal e ON e.oid = casttarget WHERE castmethod = 'b' AND castcontext = 'i')
  UNION
  SELECT whole FROM holding JOIN lacking ON lacking.oid = part)
TABLE lacking`
