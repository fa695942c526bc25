package backend

import (
	"maps"
	"slices"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// The settings that Riffle treats specially.
const (
	settingEncoding   = "client_encoding"
	settingIsolation  = "default_transaction_isolation"
	settingRole       = "role"
	settingSearchPath = "search_path"
	settingUser       = "session_authorization"

	noRole = "none"
)

// planSettings, like readsLiterals, change how a statement is read, resolved or typed. Literals are read once, when it is prepared.
var planSettings = []string{
	"backslash_quote", settingEncoding, "datestyle", "intervalstyle", settingRole, settingUser,
	"standard_conforming_strings", "timezone", "timezone_abbreviations", "transform_null_equals", "xmloption",
}

// StartupSettings gives the settings to adopt for what a client asked for at login.
func StartupSettings(startup []db.Setting) *db.Settings {
	changed := startupList(startup)
	return &db.Settings{Key: encodeSettings(changed), Startup: startup, Changed: changed}
}

func startupList(startup []db.Setting) (list []db.Setting) {
	for _, s := range startup {
		list = withSetting(list, sqltext.LowerASCII(s.Name), s.Value)
	}
	return list
}

func newSettings(startup []db.Setting, state *reading, reported map[string]string) *db.Settings {
	s := &db.Settings{
		Key:      encodeSettings(state.changed),
		Startup:  startup,
		Changed:  state.changed,
		ReadOnly: reported["default_transaction_read_only"] == "on",
		Charset:  reported[settingEncoding],
		Mode: sqltext.Mode{
			BackslashEscapes: reported["standard_conforming_strings"] == "off",
			Encoding:         encodingKind(reported[settingEncoding]),
		},
	}
	for _, name := range slices.Sorted(maps.Keys(reported)) {
		s.Reported = append(s.Reported, db.Setting{Name: name, Value: reported[name]})
	}
	for _, name := range readsLiterals {
		s.Unreported = append(s.Unreported, db.Setting{Name: name, Value: state.current[name]})
	}
	s.Isolation = db.IsolationNamed(state.current[settingIsolation])
	user := state.current[settingRole]
	if user == noRole {
		user = reported[settingUser]
	}
	s.Role = user
	for _, schema := range splitSearchPath(state.current[settingSearchPath], user) {
		if slices.Contains(state.hiddenSchemas, schema) {
			s.HiddenSchemas = append(s.HiddenSchemas, schema)
		} else {
			s.SearchPath = append(s.SearchPath, schema)
		}
	}

	forPlans := slices.DeleteFunc(slices.Clone(s.Changed), func(s db.Setting) bool {
		return !slices.Contains(planSettings, s.Name) || s == db.Setting{Name: settingEncoding, Value: "UTF8"}
	})
	s.PlanKey = encodeSettings(forPlans) + encodeSettings(s.Unreported) + "\x00" + strings.Join(s.SearchPath, "\x00")
	return s
}

func encodingKind(name string) sqltext.Encoding {
	switch name {
	case "UTF8":
		return sqltext.UTF8
	case "SJIS", "SHIFT_JIS_2004":
		return sqltext.ShiftJIS
	case "BIG5", "GBK", "GB18030", "UHC", "JOHAB":
		return sqltext.DoubleByte
	}
	return sqltext.ASCIISafe
}

// splitSearchPath reads a list that the server has accepted: names, quoted or not, between commas.
func splitSearchPath(path, user string) (schemas []string) {
	quoted, start := false, 0
	for i, c := range []byte(path + ",") {
		if c == '"' {
			quoted = !quoted
		}
		if quoted || c != ',' {
			continue
		}
		token := strings.TrimSpace(path[start:i])
		start = i + 1
		if token == "" {
			continue
		} else if token[0] == '`' { // no quote here, but a part of the name
			token = sqltext.Mode{}.QuoteName(sqltext.LowerASCII(token))
		}
		if schema := (sqltext.Mode{}).TableName(token); schema == "$user" {
			schemas = append(schemas, user)
		} else if schema != "" {
			schemas = append(schemas, schema)
		}
	}
	return schemas
}

func encodeSettings(list []db.Setting) string {
	var key strings.Builder
	for _, s := range list {
		key.WriteString(s.Name + "\x00" + s.Value + "\x00")
	}
	return key.String()
}

func byName(s db.Setting, name string) int { return strings.Compare(s.Name, name) }

// valueOf searches a list that is sorted by name, as withSetting keeps it.
func valueOf(list []db.Setting, name string) (value string, ok bool) {
	if i, found := slices.BinarySearchFunc(list, name, byName); found {
		return list[i].Value, true
	}
	return "", false
}

func withSetting(list []db.Setting, name, value string) []db.Setting {
	i, found := slices.BinarySearchFunc(list, name, byName)
	if !found {
		list = slices.Insert(list, i, db.Setting{Name: name})
	}
	list[i].Value = value
	return list
}

func isCustom(name string) bool {
	return strings.Contains(name, ".") && !strings.ContainsAny(name, " \x00")
}

func keyOf(settings *db.Settings) string {
	if settings == nil {
		return ""
	}
	return settings.Key
}

func changedIn(settings *db.Settings) []db.Setting {
	if settings == nil {
		return nil
	}
	return settings.Changed
}
