package backend

import (
	"strings"

	"riffle/internal/db"
)

// shunning turns MariaDB's optimizations off for one query. The session's other switches stay as they are.
func shunning(q db.Query) *db.Query {
	var switches []string
	if q.Shuns&db.SplitGroups != 0 {
		switches = append(switches, "split_materialized=off")
	}
	if q.Shuns&db.StoredNullSets != 0 {
		switches = append(switches, "partial_match_rowid_merge=off", "partial_match_table_scan=off")
	}
	q.SQL = "SET STATEMENT optimizer_switch = '" + strings.Join(switches, ",") + "' FOR " + q.SQL
	return &q
}
