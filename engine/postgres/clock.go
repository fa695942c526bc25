package postgres

import "riffle/sqlrewrite"

// ClockQuery implements sqlrewrite.Dialect.
func (*Engine) ClockQuery() string {
	return "SELECT CAST(extract(epoch FROM pg_catalog.now()) * 1000000 AS bigint), " +
		"CAST(extract(epoch FROM pg_catalog.statement_timestamp()) * 1000000 AS bigint)"
}

var clockTypes = map[string]string{"now": "timestamptz", "transaction_timestamp": "timestamptz", "statement_timestamp": "timestamptz",
	"current_timestamp": "timestamptz", "localtimestamp": "timestamp", "current_time": "timetz", "localtime": "time"}

// AtTime implements sqlrewrite.Dialect.
func (*Engine) AtTime(clock sqlrewrite.Clock) string {
	to, instant := clockTypes[clock.Function], clock.Transaction
	if to == "" {
		return ""
	} else if clock.Argument != "" {
		to += "(" + clock.Argument + ")"
	} else if clock.Function == "statement_timestamp" {
		instant = clock.Statement
	}
	return "CAST(pg_catalog.to_timestamp(" + instant + " * 0.000001) AS pg_catalog." + to + ")"
}
