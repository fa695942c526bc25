package mysql

import (
	"cmp"
	"strings"

	"riffle/sqlrewrite"
)

// ClockQuery implements sqlrewrite.Dialect.
func (*Engine) ClockQuery() string {
	const now = "CAST(CAST(@@timestamp AS DECIMAL(20,6)) * 1000000 AS SIGNED)"
	return "SELECT " + now + ", " + now + " LIMIT 1"
}

// AtTime implements sqlrewrite.Dialect.
func (*Engine) AtTime(clock sqlrewrite.Clock) string {
	seconds := "TRUNCATE(" + clock.Statement + " * 0.000001, " + cmp.Or(clock.Argument, "0") + ")"
	time := "FROM_UNIXTIME(" + seconds + ")"
	if strings.HasPrefix(clock.Function, "utc_") {
		time = "(CAST('1970-01-01' AS DATETIME) + INTERVAL " + seconds + " SECOND)"
	}
	switch clock.Function {
	case "now", "current_timestamp", "localtime", "localtimestamp", "utc_timestamp":
		return time
	case "curtime", "current_time", "utc_time":
		return "TIME(" + time + ")"
	case "unix_timestamp":
		if clock.Argument == "" {
			return "(" + clock.Statement + " DIV 1000000)"
		}
	}
	return ""
}
