package db

import (
	"slices"
	"strings"

	"riffle/internal/sqltext"
)

// Setting is a session variable. Its spelling and its value's form are the engine's own.
type Setting struct{ Name, Value string }

// Settings is the session state that follows a client from connection to connection. It is never modified.
type Settings struct {
	// Key is equal for two Settings exactly when a connection that has adopted one has adopted the other.
	Key string
	// PlanKey covers the settings that change how a statement is read, resolved or typed.
	PlanKey string

	Startup  []Setting // what the client asked for at login, and RESET returns to
	Changed  []Setting // all that differs from the server's defaults
	Reported []Setting // what the engine tells its clients of
	// Unreported has the further settings that a view's text depends on, whether the client or a default has set them.
	Unreported []Setting

	Mode       sqltext.Mode
	Charset    string   // the client's
	SearchPath []string // the schemas in which a bare name is looked for, in order
	// HiddenSchemas were left out of it, since the session was not allowed to search them.
	HiddenSchemas []string
	Isolation     Isolation
	ReadOnly      bool
	// Role is the one whose rights the session has now, on engines where that may be another than its login.
	Role string

	// RowLimit caps a SELECT with no LIMIT of its own, if HasRowLimit. The connection applies it too.
	RowLimit    int64
	HasRowLimit bool
	// ZeroGeneratesID says that 0 in an auto-increment column asks for an id.
	ZeroGeneratesID bool
	// Strict says that a write fails where a query would only warn.
	Strict bool
	// Recorded says that the server keeps the statements on their connection, for the client to look at.
	Recorded bool
	// IDStep, if above 1, says that generated ids are IDOffset plus a multiple of it. Clients count on that to find an INSERT's ids.
	IDStep, IDOffset int
}

// Value gives that of a Reported or Unreported setting, or "".
func (s *Settings) Value(name string) string {
	for _, list := range [...][]Setting{s.Reported, s.Unreported} {
		if i := slices.IndexFunc(list, func(setting Setting) bool { return setting.Name == name }); i >= 0 {
			return list[i].Value
		}
	}
	return ""
}

// ReadsOtherwise names a setting by which a text that was read under s may mean something else now, or gives "".
func (s *Settings) ReadsOtherwise(sql string, now *Settings) string {
	was, is := s.Mode, now.Mode
	escapes := was.BackslashEscapes != is.BackslashEscapes && strings.Contains(sql, `\`)
	switch {
	case escapes && !was.Backticks:
		return "standard_conforming_strings"
	case escapes, was.DoubleQuotedStrings != is.DoubleQuotedStrings && strings.Contains(sql, `"`),
		was.PipesAreOr != is.PipesAreOr && strings.Contains(sql, "||"), was.HighNot != is.HighNot && strings.Contains(strings.ToLower(sql), "not"):
		return "sql_mode"
	case s.Charset != now.Charset && !sqltext.IsASCII(sql):
		return "character set"
	}
	return ""
}

// Isolation is a transaction's isolation level.
type Isolation uint8

// The isolation levels. DefaultIsolation leaves it to the session.
const (
	DefaultIsolation Isolation = iota
	ReadUncommitted
	ReadCommitted
	RepeatableRead
	Serializable
)

// String gives the level as SQL spells it.
func (i Isolation) String() string {
	return [...]string{"", "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"}[i]
}

// IsolationNamed reads a level as a statement or a setting spells it. Any other text gives DefaultIsolation.
func IsolationNamed(text string) Isolation {
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), " ")
	for level := ReadUncommitted; level <= Serializable; level++ {
		if strings.EqualFold(text, level.String()) {
			return level
		}
	}
	return DefaultIsolation
}

// Switch is a choice that may be left as it is.
type Switch uint8

// The positions of a Switch.
const (
	Unset Switch = iota
	On
	Off
)

// TxOptions are the characteristics of a transaction.
type TxOptions struct {
	Isolation  Isolation
	ReadOnly   Switch
	Deferrable Switch
	Snapshot   bool // WITH CONSISTENT SNAPSHOT
}
