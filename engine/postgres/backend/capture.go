package backend

import (
	"slices"
	"strings"

	"riffle/engine/postgres/grammar"
	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// NotedSettings is a setting that lists, a line each, the names that were computed for set_config since the last Capture.
const NotedSettings = "riffle.noted"

// captureSQL lists what the session has set, the custom settings that are noted or named in $1, and the schemas that it may not search.
const captureSQL = `
WITH noted AS MATERIALIZED (SELECT names, CASE WHEN names <> '' THEN pg_catalog.set_config('` + NotedSettings + `', '', false) END
	FROM pg_catalog.current_setting('` + NotedSettings + `', true) names)
SELECT 'changed', pg_catalog.lower(name COLLATE pg_catalog."C"), setting FROM pg_catalog.pg_settings
WHERE source = 'session' AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
UNION ALL
SELECT 'custom', name, pg_catalog.current_setting(name, true) FROM pg_catalog.unnest(pg_catalog.string_to_array($1, ' ')) name
WHERE pg_catalog.current_setting(name, true) IS NOT NULL AND name NOT IN (SELECT s.name FROM pg_catalog.pg_settings s WHERE $1 <> '')
UNION ALL
SELECT DISTINCT 'custom', pg_catalog.lower(name COLLATE pg_catalog."C") COLLATE pg_catalog."default", pg_catalog.current_setting(name, true)
FROM noted, pg_catalog.unnest(pg_catalog.string_to_array(names, pg_catalog.chr(10))) name
WHERE name LIKE '%.%' AND pg_catalog.current_setting(name, true) IS NOT NULL AND name NOT IN (SELECT s.name FROM pg_catalog.pg_settings s)
UNION ALL
SELECT 'current', name, pg_catalog.current_setting(name) FROM pg_catalog.unnest($2::pg_catalog.text[]) name
UNION ALL
SELECT 'hidden', nspname, '' FROM pg_catalog.pg_namespace WHERE nspname !~ '^pg_' AND NOT pg_catalog.has_schema_privilege(oid, 'USAGE')`

// alwaysRead are the settings that Riffle needs, whether set or not, and that not every server reports.
var alwaysRead = append([]string{settingSearchPath, settingRole, settingIsolation}, readsLiterals...)

// readsLiterals are those of them by which a view's text may read otherwise.
var readsLiterals = []string{"array_nulls", "lc_monetary"}

// reading is the state of a session, as its server tells it.
type reading struct {
	changed       []db.Setting
	current       map[string]string // of alwaysRead
	hiddenSchemas []string
}

// Capture reads the session's settings.
func (c *Conn) Capture(before *db.Settings, names []string) (*db.Settings, error) {
	if before == nil {
		before = &db.Settings{}
	}
	read := c.readAll
	if c.quiet() && c.status == wire.TxOpen && !c.session.snapshot && len(names) > 0 && !slices.Contains(names, grammar.AnySetting) {
		read = c.readNamed
	}
	state, err := read(before, names)
	if err != nil {
		c.session.known = false
		return nil, err
	}
	settings := c.take(before, names, state)

	// The server's RESET goes back to its own defaults, and the client's to what it asked for at login.
	restored := slices.Clone(settings.Changed)
	for _, s := range startupList(before.Startup) {
		if value, ok := valueOf(restored, s.Name); !ok || value == "" && isCustom(s.Name) && !slices.Contains(names, s.Name) {
			restored = withSetting(restored, s.Name, s.Value)
		}
	}
	if slices.Equal(restored, settings.Changed) {
		return settings, nil
	}
	wanted := &db.Settings{Key: encodeSettings(restored), Startup: before.Startup, Changed: restored}
	c.session.heir = wanted
	c.Adopt(wanted)
	if state, err = read(wanted, slices.DeleteFunc(slices.Clone(names), isReset)); err != nil {
		c.session.known = false
		return nil, err
	}
	return c.take(wanted, names, state), nil
}

func (c *Conn) readAll(before *db.Settings, names []string) (*reading, error) {
	asked := slices.Clone(names)
	for _, s := range before.Changed {
		asked = append(asked, s.Name)
	}
	if variables := c.dialer.variables.Load(); variables != nil {
		asked = append(asked, *variables...)
	}
	for i := range asked {
		asked[i] = sqltext.LowerASCII(strings.TrimPrefix(asked[i], grammar.ToDefault))
	}
	asked = slices.DeleteFunc(asked, func(name string) bool { return !isCustom(name) || name == NotedSettings })
	args := []db.Value{{Data: append([]byte{}, strings.Join(asked, " ")...)}, {Data: []byte("{" + strings.Join(alwaysRead, ",") + "}")}}
	state := &reading{current: map[string]string{}}
	_, err := db.Each(c.Start(&db.Query{SQL: captureSQL, Args: args, Keep: true}), func(row db.Row) error {
		switch name, value := string(row[1]), string(row[2]); string(row[0]) {
		case "current":
			state.current[name] = value
		case "hidden":
			state.hiddenSchemas = append(state.hiddenSchemas, name)
		case "custom":
			c.session.leave(name)
			// An empty one may be what a local setting has left.
			if _, had := valueOf(before.Changed, name); value == "" && !had && !slices.Contains(names, name) && !slices.Contains(names, grammar.ToDefault+name) {
				break
			}
			fallthrough
		default:
			state.changed = withSetting(state.changed, name, value)
		}
		return nil
	})
	return state, err
}

// readNamed uses SHOW, since a query would fix the snapshot of a transaction that may yet choose its isolation level.
func (c *Conn) readNamed(before *db.Settings, names []string) (*reading, error) {
	asked := append(slices.Clone(alwaysRead), notReset(names)...)
	replies := make([]db.Rows, len(asked))
	for i, name := range asked {
		replies[i] = c.Start(&db.Query{SQL: "SHOW " + quoteName(name)})
	}
	state := &reading{changed: slices.Clone(before.Changed), current: map[string]string{}}
	if !slices.ContainsFunc(names, changesIdentity) {
		state.hiddenSchemas = before.HiddenSchemas
	}
	for _, name := range names {
		if name, reset := strings.CutPrefix(name, grammar.ToDefault); reset {
			state.changed = afterReset(state.changed, name)
		}
	}
	var firstErr error
	for i, name := range asked {
		_, err := db.Each(replies[i], func(row db.Row) error {
			if i < len(alwaysRead) {
				state.current[name] = string(row[0])
			} else {
				state.changed = withSetting(state.changed, sqltext.LowerASCII(name), string(row[0]))
			}
			return nil
		})
		if firstErr == nil {
			firstErr = err
		}
	}
	return state, firstErr
}

func changesIdentity(name string) bool {
	name = strings.TrimPrefix(name, grammar.ToDefault)
	return name == settingRole || name == settingUser
}

func isReset(name string) bool { return strings.HasPrefix(name, grammar.ToDefault) }

// notReset lists the settings that are set, and not reset afterwards.
func notReset(names []string) (set []string) {
	for _, name := range names {
		if name, reset := strings.CutPrefix(name, grammar.ToDefault); reset {
			set = slices.DeleteFunc(set, func(earlier string) bool { return name == earlier || name == grammar.AnySetting })
		} else {
			set = append(set, name)
		}
	}
	return set
}

// afterReset takes one setting, or all, out of a list. A custom one is empty afterwards, and not gone.
func afterReset(list []db.Setting, name string) (left []db.Setting) {
	for _, s := range list {
		if s.Name != name && name != grammar.AnySetting {
			left = append(left, s)
		} else if isCustom(s.Name) {
			left = append(left, db.Setting{Name: s.Name})
		}
	}
	if isCustom(name) {
		return withSetting(left, name, "")
	}
	return left
}

// take makes Settings of a reading, and notes that the connection has adopted them.
func (c *Conn) take(before *db.Settings, names []string, state *reading) *db.Settings {
	reported := c.login.ParameterStatuses
	changed := slices.DeleteFunc(state.changed, func(s db.Setting) bool { return s.Name == settingUser || s.Name == settingRole })
	if user := reported[settingUser]; user != c.login.Config.User {
		changed = withSetting(changed, settingUser, user)
	}
	// A login may have a role by default, which only an explicit "none" lays down.
	if old, _ := valueOf(before.Changed, settingRole); state.current[settingRole] != noRole || old == noRole || slices.Contains(names, settingRole) {
		changed = withSetting(changed, settingRole, state.current[settingRole])
	}
	state.changed = changed
	settings := newSettings(before.Startup, state, reported)

	s := &c.session
	for _, name := range names {
		s.leave(sqltext.LowerASCII(strings.TrimPrefix(name, grammar.ToDefault)))
	}
	s.adopted, s.known, s.pending, s.provisional = settings, true, false, !c.atRest()
	s.residue, s.heir = true, settings
	return settings
}
