package backend

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// A setting's name is that of a system variable, or @ and that of a user variable, in lower case.
// Its value is a constant expression that reads the same in every mode and character set.

const (
	baseCharset   = "utf8mb4"
	baseCollation = "utf8mb4_general_ci"

	charsetClient       = "character_set_client"
	charsetResults      = "character_set_results"
	collationConnection = "collation_connection"
	sqlMode             = "sql_mode"
)

// baseValues are what every connection starts with, whatever the server's defaults.
var baseValues = map[string]string{
	charsetClient:       "'" + baseCharset + "'",
	charsetResults:      "'" + baseCharset + "'",
	collationConnection: "'" + baseCollation + "'",
}

// ownValues belong to the pooled connection, not to a client.
var ownValues = map[string]string{
	"autocommit":        "1",
	"completion_type":   "0",
	"sql_auto_is_null":  "0",
	"net_read_timeout":  "3600",     // in a load, a shard hears nothing while the rows go to others
	"net_write_timeout": "31536000", // a slow client holds its shards back for as long as it likes
	"wait_timeout":      "DEFAULT",
}

// defaults is what a server said of itself when the connection was new.
type defaults struct {
	maxPacket        int
	timeoutRollsBack bool
	foldTables       bool
	sqlMode          string
	role             string
}

func (c *Conn) readDefaults() error {
	c.Queue(setStatement(baseline()))
	_, row, err := c.first("SELECT @@max_allowed_packet, @@innodb_rollback_on_timeout, @@lower_case_table_names, @@sql_mode, @@global.autocommit, " + currentRole + " LIMIT 1")
	if err != nil {
		return err
	}
	maxPacket, _ := strconv.Atoi(string(row[0]))
	c.defaults = defaults{maxPacket, isOn(string(row[1])), isOn(string(row[2])), string(row[3]), string(row[5])}
	c.server.Mode, c.server.ManualCommit = c.defaultMode(), !isOn(string(row[4]))
	c.setAdopted(nil)
	return nil
}

// currentRole reads the same in every character set.
const currentRole = "CAST(CURRENT_ROLE() AS BINARY)"

// LoginDefaults implements db.Conn.
func (c *Conn) LoginDefaults() string { return c.defaults.role }

func isOn(value string) bool { return value != "0" && value != "OFF" }

// baseline is the assignments that a new or wiped session needs.
func baseline() map[string]string {
	values := maps.Clone(ownValues)
	maps.Copy(values, baseValues)
	return values
}

func setStatement(values map[string]string) string {
	assignments := make([]string, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		assignments = append(assignments, variable(name)+" = "+values[name])
	}
	return "SET " + strings.Join(assignments, ", ")
}

func quoteName(name string) string { return sqltext.Mode{Backticks: true}.QuoteName(name) }

// variable writes a reference to a setting.
func variable(name string) string {
	if user, is := strings.CutPrefix(name, "@"); is {
		return "@" + quoteName(user)
	}
	return "@@session." + quoteName(name)
}

func textValue(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
		return string(wire.AppendBytesLiteral(nil, baseCharset, []byte(text)))
	}
	return "'" + text + "'"
}

func valuesOf(s *db.Settings) map[string]string {
	values := map[string]string{}
	if s != nil {
		for _, setting := range s.Changed {
			values[setting.Name] = setting.Value
		}
	}
	return values
}

func keyOf(s *db.Settings) string {
	if s == nil {
		return ""
	}
	return s.Key
}

// newSettings makes the settings that hold these values.
func newSettings(values map[string]string) *db.Settings {
	s, hash := &db.Settings{}, sha256.New()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if value := values[name]; value != baseValues[name] {
			s.Changed = append(s.Changed, db.Setting{Name: name, Value: value})
			hash.Write(wire.AppendString(wire.AppendString(nil, name), value))
		}
	}
	if s.Recorded = recordsStatements(values); len(s.Changed) > 0 {
		s.Key = string(hash.Sum(nil))
	}
	return s
}

// StartupSettings turns the choices of a client's handshake into settings.
func StartupSettings(startup []db.Setting) *db.Settings {
	s := newSettings(valuesOf(&db.Settings{Changed: startup}))
	s.Startup = startup
	return s
}

// Adopt implements db.Conn. It waits for the server, which would run the next request even if this one failed.
func (c *Conn) Adopt(s *db.Settings) {
	if c.tainted && !c.inTransaction && len(c.pending) == 0 {
		c.wipe()
	}
	if err := c.apply(s); err != nil {
		c.unready = err
	}
}

func (c *Conn) apply(s *db.Settings) error {
	if s == c.adopted {
		return nil
	}
	if keyOf(s) != keyOf(c.adopted) {
		have, changes := valuesOf(c.adopted), valuesOf(s)
		for name, value := range have {
			if wanted, stays := changes[name]; !stays {
				changes[name] = c.defaultValue(name)
			} else if wanted == value {
				delete(changes, name)
			}
		}
		if err := c.exec(setStatement(changes)); err != nil {
			c.Close() // some of the assignments may have been made
			return err
		}
	}
	c.setAdopted(s)
	return nil
}

func (c *Conn) defaultValue(name string) string {
	switch {
	case name[0] == '@':
		// NULL keeps the type of the value before it, so that must be the type of a variable that was never set.
		return "_binary'', " + variable(name) + " = NULL"
	case name == sqlMode:
		return textValue(c.defaults.sqlMode) // the handshake may have added to the server's
	}
	return cmp.Or(baseValues[name], "DEFAULT")
}

func (c *Conn) setAdopted(s *db.Settings) {
	c.adopted, c.quoting.Charset = s, baseCharset
	if s != nil && s.Recorded && c.traces == nil {
		c.traces = []string{"statements " + rand.Text()}
	}
	if s == nil || !s.Mode.Backticks {
		c.quoting.Mode = c.defaultMode()
		return
	}
	c.quoting.Mode = s.Mode
	for _, setting := range s.Changed {
		if setting.Name == charsetClient {
			c.quoting.Charset = strings.Trim(setting.Value, "'")
		}
	}
}

func hasMode(modes, name string) bool { return strings.Contains(","+modes+",", ","+name+",") }

func (c *Conn) defaultMode() sqltext.Mode { return c.mode(c.defaults.sqlMode, baseCharset) }

func (c *Conn) mode(modes, charset string) sqltext.Mode {
	mode := sqltext.Mode{
		Backticks: true, Version: c.server.Version, Maria: c.server.Maria, FoldTables: c.defaults.foldTables,
		BackslashEscapes:    !hasMode(modes, "NO_BACKSLASH_ESCAPES"),
		DoubleQuotedStrings: !hasMode(modes, "ANSI_QUOTES"),
		PipesAreOr:          !hasMode(modes, "PIPES_AS_CONCAT"),
		HighNot:             hasMode(modes, "HIGH_NOT_PRECEDENCE"),
	}
	switch charset {
	case "utf8", "utf8mb3", "utf8mb4":
	case "sjis", "cp932":
		mode.Encoding = sqltext.ShiftJIS
	case "gbk", "gb18030", "big5", "euckr":
		mode.Encoding = sqltext.DoubleByte
	default:
		mode.Encoding = sqltext.ASCIISafe
	}
	return mode
}

// Taint implements db.Conn.
func (c *Conn) Taint() { c.tainted = true }

// DisownDraws implements db.Conn. A connection that has drawn is pinned, and never passed on as it is.
func (*Conn) DisownDraws() {}

// wipe returns the session to its state at login.
func (c *Conn) wipe() {
	values := baseline()
	values[sqlMode] = c.defaultValue(sqlMode)
	err := c.post(queued, proto.COM_RESET_CONNECTION, "")
	c.Queue(setStatement(values))
	if err = cmp.Or(err, c.restoreRole()); err != nil {
		_ = c.fail(err) // the next request reports it
	}
	c.tainted, c.roomy, c.statements, c.steady, c.staged = false, false, nil, nil, nil
	c.setAdopted(nil)
}

// restoreRole undoes a routine's SET ROLE, which outlasts a reset.
func (c *Conn) restoreRole() error {
	_, row, err := c.first("SELECT " + currentRole + " LIMIT 1")
	role := c.defaults.role // MySQL gives it as SQL
	if err != nil || string(row[0]) == role {
		return err
	} else if role == "" {
		role = "NONE"
	} else if c.server.Maria {
		role = quoteName(role)
	}
	return c.exec("SET ROLE " + role)
}

// recordsStatements reports whether the server keeps a session's statements for SHOW PROFILES or the optimizer's trace.
func recordsStatements(values map[string]string) bool {
	profiling, set := values["profiling"]
	return set && isOn(strings.Trim(profiling, "'")) || strings.Contains(values["optimizer_trace"], "enabled=on")
}

// Traces implements db.Conn. A variable that is reset leaves none. Recorded statements leave one that
// no other connection has, and so keep this one for the client whose they are.
func (c *Conn) Traces() []string { return c.traces }
