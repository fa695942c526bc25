package postgres

import (
	"fmt"
	"strings"
)

// UnlessAmong implements sqlrewrite.Dialect. The names go as hexadecimal, which reads alike in every session.
func (*Engine) UnlessAmong(relation, alias string, names []string) string {
	literals := make([]string, len(names))
	for i, name := range names {
		literals[i] = fmt.Sprintf("'%x'", name)
	}
	return fmt.Sprintf(`(SELECT %[2]s.id FROM (SELECT CAST(%[1]s AS pg_catalog.regclass) AS id) %[2]s WHERE NOT EXISTS (
		SELECT 1 FROM pg_catalog.pg_class k JOIN pg_catalog.pg_namespace n ON n.oid = k.relnamespace WHERE k.oid = %[2]s.id
		AND pg_catalog.encode(pg_catalog.convert_to(n.nspname || '.' || k.relname, 'UTF8'), 'hex') IN (%[3]s)))`, relation, alias, strings.Join(literals, ", "))
}
