// Package sqlerr holds the errors that clients see.
package sqlerr

import (
	"errors"
	"fmt"
)

// The SQLSTATEs that Riffle raises itself. Each engine maps them to its own codes where it has them.
const (
	OutOfRange         = "42501"
	BadCursor          = "22023"
	Expired            = "72000"
	Unsupported        = "0A000"
	PastLimit          = "54000"
	NoMemory           = "53200"
	NoConnection       = "53300"
	ShardDown          = "58000"
	UnknownOutcome     = "08007"
	Cancelled          = "57014"
	Deadlock           = "40P01"
	Syntax             = "42601"
	InTransaction      = "25001"
	NoTransaction      = "25P01"
	FailedTransaction  = "25P02"
	NoSavepoint        = "3B001"
	UniqueViolation    = "23505"
	SequenceExhausted  = "2200H"
	ProtocolViolation  = "08P01"
	WrongPassword      = "28P01"
	UnknownDatabase    = "3D000"
	SchemaChanged      = "40001"
	ConfigError        = "F0000"
	Internal           = "XX000"
	InvalidCopyData    = "22P04"
	InsufficientRights = OutOfRange
)

// Error is an error or a notice with a SQLSTATE, from Riffle or from a shard.
type Error struct {
	SQLState string
	Message  string // what happened
	Cause    string // why; engines without such a field append it to Message
	Hint     string // what to do instead; likewise

	// Raw is a shard's own wire message, relayed unchanged. It is nil in Riffle's own errors.
	Raw []byte
	// Statement is the text that the shard was sent, if Raw points to a place in it.
	Statement string
	// Code is the engine's error number, where it has such numbers.
	Code uint16
	// Untold is how many more warnings the shard counted than it told of. A notice may consist of this alone.
	Untold int
	// RolledBack says that the shard undid the whole transaction, not only the statement.
	RolledBack bool
	// Stale says that the statement was prepared against a schema that has since changed.
	Stale bool
	// Fatal is a shard's last word on a time limit that ends the session. One database would have said it to the client.
	Fatal *Error
}

func (e *Error) Error() string {
	text := e.SQLState + ": " + e.Message
	if e.Cause != "" {
		text += ": " + e.Cause
	}
	if e.Hint != "" {
		text += "; " + e.Hint
	}
	return text
}

// New makes an error of Riffle's own.
func New(state, format string, args ...any) *Error {
	return &Error{SQLState: state, Message: fmt.Sprintf(format, args...)}
}

// Refuse reports a statement that Riffle cannot answer exactly.
func Refuse(message, cause, hint string) *Error {
	return &Error{SQLState: Unsupported, Message: message, Cause: cause, Hint: hint}
}

// Because sets the cause.
func (e *Error) Because(cause string) *Error {
	e.Cause = cause
	return e
}

// WithHint sets the hint.
func (e *Error) WithHint(hint string) *Error {
	e.Hint = hint
	return e
}

// From finds the Error in err's chain, or wraps err as an internal one.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{SQLState: Internal, Message: err.Error()}
}

// Is reports whether err has this SQLSTATE.
func Is(err error, state string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.SQLState == state
}

// Down reports that a shard cannot be reached.
func Down(shard string, cause error) *Error {
	return New(ShardDown, "shard %s is down", shard).Because(cause.Error())
}

// BadURL reports a shard's URL that no waiting can mend.
func BadURL(shard string, cause error) *Error {
	return New(ConfigError, "the URL of shard %s cannot be used", shard).Because(cause.Error())
}

// ColumnsChanged is for a reply whose columns are not those that the statement was planned for.
func ColumnsChanged() *Error {
	err := New(SchemaChanged, "the table's columns changed while the statement was planned").WithHint("run it again")
	err.Stale = true
	return err
}
