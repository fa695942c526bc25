package integration

import (
	"slices"
	"strings"

	"riffle/integration/sqlgen"
	"riffle/integration/testbed"
)

// MySQL and MariaDB answer some statements wrongly under some plans, also as the oracle.

func (r *trial) createDetouredViews() {
	for _, sql := range r.schema.Create {
		if r.bed.Engine == testbed.MySQL && strings.Contains(sql, "VIEW ") {
			r.pair.Oracle.Exec(sqlgen.Detoured(sql))
		}
	}
}

// firstOpinion asks the oracle. A write can be asked only once, so it steps round the known faults from the start,
// unless one shard runs it on the same rows, faults and all.
func (r *trial) firstOpinion(q sqlgen.Query, mode testbed.Mode) testbed.Result {
	switch {
	case r.bed.Engine != testbed.MySQL || q.Reads() || q.IsPassedOn() || !strings.Contains(q.SQL, "SELECT "):
		return r.pair.Oracle.Run(q.SQL, mode)
	case r.bed.Dialect == "mariadb":
		return r.askUnder("materialization=off,split_materialized=off", sqlgen.Detoured(q.SQL), mode)
	}
	return r.pair.Oracle.Run(sqlgen.Detoured(q.SQL), mode)
}

// oracleRecants reports whether the oracle gives Riffle's rows once it does without its optimizations.
// An error never counts, since a server that fails under one plan does not vouch for Riffle's failure.
func (r *trial) oracleRecants(q sqlgen.Query, mode testbed.Mode, got testbed.Result) bool {
	if r.bed.Engine != testbed.MySQL || got.Err != nil {
		return false
	}
	none := strings.ReplaceAll(r.pair.Oracle.Value("SELECT @@optimizer_switch"), "=on", "=off")
	plans := []string{strings.Replace(none, "in_to_exists=off", "in_to_exists=on", 1)} // MariaDB needs one way to run IN
	if sqlgen.Detoured(q.SQL) != q.SQL {
		plans = append(plans, "default")
	}
	return slices.ContainsFunc(plans, func(switches string) bool {
		return diffGenerated(q, got, r.askUnder(switches, sqlgen.Detoured(q.SQL), mode)) == nil
	})
}

func (r *trial) askUnder(switches, sql string, mode testbed.Mode) testbed.Result {
	r.pair.Oracle.Exec("SET optimizer_switch = " + testbed.Quote(switches))
	defer r.pair.Oracle.Run("SET optimizer_switch = DEFAULT", testbed.Plain)
	return r.pair.Oracle.Run(sql, mode)
}
