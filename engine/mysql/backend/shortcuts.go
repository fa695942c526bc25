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
	if q.Shuns&db.PushedConditions != 0 {
		switches = append(switches, "condition_pushdown_for_derived=off")
	}
	// A statement takes only one such list.
	const set = "SET STATEMENT "
	rest, hasList := strings.CutPrefix(q.SQL, set)
	joint := "' FOR "
	if hasList {
		joint = "', "
	}
	q.SQL = set + "optimizer_switch = '" + strings.Join(switches, ",") + joint + rest
	return &q
}
