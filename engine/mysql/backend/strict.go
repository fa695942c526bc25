package backend

import (
	"io"
	"regexp"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// A strict sql_mode turns the warnings of a write into errors, but not those of a SELECT.
// So where a SELECT stands for a part of a write, its reply fails as the write would have.

// isStrict reports whether the server would fail this kind of write for a warning. MariaDB spares every DELETE.
func (c *Conn) isStrict(write db.StrictWrite) bool {
	return write == db.StrictStore || write == db.StrictDelete && !c.server.Maria
}

// mysqlFailures are the warnings of a query for which MySQL fails a write. Each has its SQLSTATE, if the protocol's table lacks it.
var mysqlFailures = map[uint16]string{
	proto.ER_CUT_VALUE_GROUP_CONCAT:          "",
	proto.ER_WARN_DATA_OUT_OF_RANGE:          "",
	proto.WARN_DATA_TRUNCATED:                "",
	proto.ER_TRUNCATED_WRONG_VALUE:           "",
	proto.ER_WARN_ALLOWED_PACKET_OVERFLOWED:  "",
	proto.ER_DIVISION_BY_ZERO:                "",
	proto.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD: "",
	proto.ER_DATA_TOO_LONG:                   "",
	proto.ER_WRONG_VALUE_FOR_TYPE:            "",
	proto.ER_DATETIME_FUNCTION_OVERFLOW:      "",

	3020: "2201E", // a logarithm's argument
	3155: "22003", // a JSON number out of range
	3156: "22018", // a JSON value that cannot be cast
}

// MariaDB fails a write for every warning but those of its text, those of stored code, and a cast to a shorter string.
var (
	mariaSpared = []uint16{proto.ER_WARN_DEPRECATED_SYNTAX, proto.ER_WARN_DEPRECATED_SYNTAX_NO_REPLACEMENT, proto.ER_WRONG_PARAMETERS_TO_NATIVE_FCT,
		proto.ER_SP_FETCH_NO_DATA, proto.ER_SIGNAL_WARN}
	cutString = regexp.MustCompile(`^[^:]* (CHAR|BINARY)\(\d+\)`)
)

// strictError is the error that a strict write has in place of a warning, or nil.
func (c *Conn) strictError(warning *sqlerr.Error) *sqlerr.Error {
	state, fails := mysqlFailures[warning.Code]
	if c.server.Maria {
		fails = !slices.Contains(mariaSpared, warning.Code) && (warning.Code != proto.ER_TRUNCATED_WRONG_VALUE || !cutString.MatchString(warning.Message))
		if state = ""; warning.Code == proto.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD {
			state = "22007"
		}
	}
	if !fails || string(warning.Raw) == "Note" {
		return nil
	}
	err := wire.NewError(warning.Code, "%s", warning.Message)
	if state != "" {
		err.SQLState = state
	}
	return err
}

// judge gives the error of the strict write that r reads for, if these warnings would fail it.
func (r *reply) judge(warnings []*sqlerr.Error) error {
	for _, warning := range warnings {
		if warning.Raw == nil {
			return sqlerr.Refuse("cannot tell whether a strict sql_mode allows this write",
				"shard "+r.conn.target.Shard+" gave warnings on the rows that it reads, and did not keep them all",
				"raise max_error_count, set sql_notes = 0, or write the expressions so that they give no warning")
		}
		switch err := r.conn.strictError(warning); {
		case err == nil:
		case !r.overread:
			return err
		default:
			return sqlerr.Refuse("cannot tell whether a strict sql_mode allows this write",
				"a shard warned of a row that may lie beyond the LIMIT: "+warning.Message,
				"write the expression so that it gives no warning, or select the keys first and write by key")
		}
	}
	return nil
}

// judgeUnfinished comes before a reply is closed. The warnings of the rows that were used follow those that were not.
func (r *reply) judgeUnfinished() error {
	if !r.strict || !r.partlyRead || !r.isAmidRows() {
		return nil
	}
	for r.overread = true; ; {
		if _, err := r.Next(); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}
