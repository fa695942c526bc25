package backend

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// typingSettings change how a statement is read, or the types and order of its columns.
var typingSettings = []string{charsetClient, charsetResults, collationConnection, sqlMode, "div_precision_increment",
	"max_sort_length", "group_concat_max_len", "lc_time_names", "default_collation_for_utf8mb4", "character_set_collations", "old_mode"}

// Capture implements db.Conn. With no names, or with wire.AnySetting, it looks for changes itself.
func (c *Conn) Capture(before *db.Settings, names []string) (*db.Settings, error) {
	s, err := c.capture(before, names)
	if s == nil {
		c.Close() // its state is unknown, so it must serve no one else
		return nil, err
	}
	c.setAdopted(s)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// capture returns the session's settings if it could read them, and an error too if Riffle cannot work under them.
func (c *Conn) capture(before *db.Settings, names []string) (*db.Settings, error) {
	values := valuesOf(before)
	changed, err := c.changedNames(before, names, values)
	if err != nil {
		return nil, err
	}
	core := []string{sqlMode, charsetClient, charsetResults, c.canonical("transaction_isolation"), c.canonical("transaction_read_only"), "sql_select_limit",
		"auto_increment_increment", "auto_increment_offset", "character_set_connection"}
	read, role, err := c.readVariables(append(core, changed...))
	if err != nil {
		return nil, err
	} else if role != c.defaults.role {
		return nil, errRoleChanged()
	}
	for i, name := range changed {
		if values[name] = read[len(core)+i].value; name[0] == '@' && values[name] == "NULL" {
			delete(values, name)
			if err := c.exec(setStatement(map[string]string{name: c.defaultValue(name)})); err != nil {
				return nil, err
			}
		}
	}
	modes, charset, results := read[0].text, read[1].text, read[2].text
	isolation, readOnly, selectLimit := read[3].text, read[4].text, read[5].text
	s := newSettings(values)
	if before != nil {
		s.Startup = before.Startup
	}
	s.Mode, s.SearchPath, s.PlanKey = c.mode(modes, charset), []string{c.fold(c.database)}, planKey(s.Changed, modes)
	literals := read[8].text
	if s.Charset = charset; s.Mode.Encoding == sqltext.UTF8 && !slices.Contains([]string{charset, baseCharset, "binary"}, literals) {
		s.Mode.Encoding = sqltext.ASCIISafe // a string may lose characters on its way to a key
	}
	s.ReadOnly, s.ZeroGeneratesID = isOn(readOnly), !hasMode(modes, "NO_AUTO_VALUE_ON_ZERO")
	s.Strict = hasMode(modes, "STRICT_TRANS_TABLES") || hasMode(modes, "STRICT_ALL_TABLES")
	s.Isolation = db.IsolationNamed(isolation)
	s.IDStep, _ = strconv.Atoi(read[6].text)
	s.IDOffset, _ = strconv.Atoi(read[7].text)
	if limit, err := strconv.ParseInt(selectLimit, 10, 64); err == nil {
		s.RowLimit, s.HasRowLimit = limit, true
	}
	return s, checkReadable(modes, charset, results, literals)
}

func errRoleChanged() error {
	return sqlerr.Refuse("cannot keep the role that a routine has set", "the routine has run, but a role cannot follow its client to other connections",
		"have the routine set the role back before it ends, or make it SQL SECURITY DEFINER")
}

func checkReadable(modes string, charsets ...string) error {
	for _, mode := range []string{"ORACLE", "MSSQL", "EMPTY_STRING_IS_NULL"} {
		if hasMode(modes, mode) {
			return sqlerr.Refuse("cannot use sql_mode "+mode, "it changes the grammar in ways that Riffle does not follow", "leave it out of sql_mode")
		}
	}
	for _, name := range charsets {
		if slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32", "swe7", "filename"}, name) {
			return sqlerr.Refuse("cannot talk to a client in "+name, "Riffle reads only character sets that extend ASCII", "use utf8mb4")
		}
	}
	return nil
}

// changedNames lists the settings to read again, and takes those that were reset out of values.
func (c *Conn) changedNames(before *db.Settings, names []string, values map[string]string) ([]string, error) {
	changed, restore := map[string]bool{}, map[string]string{}
	atLogin := (before == nil || before.PlanKey == "") && len(names) == 0
	unknown := !atLogin && (len(names) == 0 || slices.Contains(names, wire.AnySetting))
	for name := range values {
		if name[0] != '@' || unknown { // one system variable may be another's alias
			changed[name] = true
		}
	}
	if stored := c.dialer.storedVariables.Load(); stored != nil && !atLogin {
		names = slices.Concat(*stored, names)
	}
	if unknown {
		listed, err := c.listVariables()
		if err != nil {
			return nil, err
		}
		names = append(listed, names...)
	}
	for _, name := range names {
		name, reset := strings.CutPrefix(name, wire.ToDefault)
		name = c.canonical(name)
		switch own, isOwn := ownValues[name]; {
		case name == wire.AnySetting, name == "autocommit" && c.inTransaction: // turning it on would commit
		case isOwn:
			restore[name] = own
		case reset && baseValues[name] == "" && name != sqlMode:
			delete(values, name)
			delete(changed, name)
		default:
			changed[name] = true
		}
	}
	if len(restore) > 0 {
		c.Queue(setStatement(restore))
	}
	return slices.Sorted(maps.Keys(changed)), nil
}

// canonical gives the one name under which a setting is kept.
func (c *Conn) canonical(name string) string {
	if wire.IsUserVariable(name) {
		return wire.UserVariable(name, c.quoting.Mode)
	}
	switch name = strings.ToLower(name); name {
	case "character_set_connection":
		return collationConnection
	case "tx_isolation", "tx_read_only", "transaction_isolation", "transaction_read_only":
		_, which, _ := strings.Cut(name, "_")
		if c.server.Maria && c.server.Version < 110100 {
			return "tx_" + which
		}
		return "transaction_" + which
	}
	return name
}

// listVariables names the settings that stored code may have changed.
func (c *Conn) listVariables() ([]string, error) {
	sql := `SELECT s.variable_name FROM performance_schema.session_variables s
		JOIN performance_schema.global_variables g USING (variable_name) WHERE NOT s.variable_value <=> g.variable_value`
	if c.server.Maria {
		sql = `SELECT variable_name FROM information_schema.system_variables
			WHERE variable_scope = 'SESSION' AND read_only = 'NO' AND NOT session_value <=> global_value
			UNION ALL SELECT CONCAT('@', variable_name) FROM information_schema.user_variables WHERE variable_value IS NOT NULL`
	}
	rows, err := c.table(sql + noLimit)
	names := []string{charsetClient, charsetResults, collationConnection, "autocommit", "net_read_timeout", "net_write_timeout"}
	for _, row := range rows {
		// These follow the current database.
		if name := strings.ToLower(row[0]); name != "character_set_database" && name != "collation_database" {
			names = append(names, row[0])
		}
	}
	return names, err
}

// reading is a variable's value, as plain text and as a setting holds it.
type reading struct{ text, value string }

// readVariables reads the role too.
func (c *Conn) readVariables(names []string) (_ []reading, role string, _ error) {
	const perVariable = 4 // its type, bytes, character set and collation
	var list []string
	for _, name := range names {
		v := variable(name)
		list = append(list, "IF(0, "+v+", NULL)", "CAST("+v+" AS BINARY)", "CAST(CHARSET("+v+") AS BINARY)", "CAST(COLLATION("+v+") AS BINARY)")
	}
	columns, row, err := c.first("SELECT " + strings.Join(append(list, currentRole), ", ") + " LIMIT 1")
	if err != nil {
		return nil, "", err
	}
	readings := make([]reading, len(names))
	for i, name := range names {
		cells := row[i*perVariable:]
		value := constantFor(name, columns[i*perVariable].Type, cells[1], string(cells[2]), string(cells[3]))
		readings[i] = reading{text: string(cells[1]), value: value}
	}
	return readings, string(row[len(list)]), nil
}

// constantFor writes an expression that gives a variable this value again, and a user variable this type too.
func constantFor(name string, kind db.TypeID, data []byte, charset, collation string) string {
	text, isSystem := string(data), name[0] != '@'
	switch {
	case data == nil:
		return "NULL"
	case isSystem && (kind == wire.Text || kind == wire.Blob):
		return textValue(text)
	case isSystem, kind == wire.Integer, kind == wire.Decimal && strings.Contains(text, "."), kind == wire.Double && strings.Contains(text, "e"):
		return text
	case kind == wire.Integer|wire.Unsigned:
		return "CAST(" + text + " AS UNSIGNED)"
	case kind == wire.Decimal:
		return "CAST(" + text + " AS DECIMAL(65))"
	case kind == wire.Double:
		return text + "e0"
	case strings.HasPrefix(charset, "utf8") && !utf8.Valid(data): // a parameter can bring such bytes, and no literal can
		charset, collation = "binary", "binary"
	}
	return string(wire.AppendBytesLiteral(nil, charset, data)) + " COLLATE " + quoteName(collation)
}

func planKey(changed []db.Setting, modes string) string {
	key := "mode=" + modes
	for _, setting := range changed {
		if setting.Name[0] == '@' {
			key += ";" + setting.Name + ":" + valueType(setting.Value)
		} else if slices.Contains(typingSettings, setting.Name) {
			key += ";" + setting.Name + "=" + setting.Value
		}
	}
	return key
}

// valueType reduces a user variable's value to what tells its type.
func valueType(value string) string {
	if _, collation, isText := strings.Cut(value, " COLLATE "); isText {
		return collation
	}
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' || r == '-' || r == '+' {
			return -1
		}
		return r
	}, value)
}
