package backend

import (
	"cmp"
	"slices"
	"strings"

	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// RESET ALL leaves these two alone.
var resetIdentity = [...]string{"RESET SESSION AUTHORIZATION", "RESET ROLE"}

// transition lists the statements that lead from one set of settings to another.
// Values are in the client's encoding, so that comes first; a role may lack the right to set the others, so it comes last.
func transition(have, want []db.Setting, beforeSnapshot bool) (statements []string) {
	isIdentity := func(s db.Setting) bool { return s.Name == settingUser || s.Name == settingRole }
	if slices.ContainsFunc(have, isIdentity) {
		statements = append(statements, resetIdentity[:]...)
	}
	for _, old := range have {
		if _, kept := valueOf(want, old.Name); !kept && !isIdentity(old) {
			statements = append(statements, "RESET "+quoteName(old.Name))
		}
	}
	oldEncoding, _ := valueOf(have, settingEncoding)
	encoding, hasEncoding := valueOf(want, settingEncoding)
	if hasEncoding && encoding != oldEncoding {
		statements = append(statements, assignment(settingEncoding, encoding, beforeSnapshot))
	}
	for _, s := range want {
		if !isIdentity(s) && s.Name != settingEncoding && (encoding != oldEncoding || !slices.Contains(have, s)) {
			statements = append(statements, assignment(s.Name, s.Value, beforeSnapshot))
		}
	}
	for _, name := range [...]string{settingUser, settingRole} {
		if value, ok := valueOf(want, name); ok {
			statements = append(statements, assignment(name, value, beforeSnapshot))
		}
	}
	return statements
}

// assignment prefers SET, which takes no snapshot. But SET spells a list of names its own way, so it gets one only where it must.
func assignment(name, value string, beforeSnapshot bool) string {
	switch isList := name == settingSearchPath || strings.HasSuffix(name, "_tablespaces"); {
	case isList && beforeSnapshot:
		items := splitSearchPath(value, "$user")
		for i, item := range items {
			items[i] = quoteText(item)
		}
		return "SET " + quoteName(name) + " = " + cmp.Or(strings.Join(items, ", "), "''")
	case isList || strings.HasSuffix(name, "_libraries"):
		return "SELECT pg_catalog.set_config(" + quoteText(name) + ", " + quoteText(value) + ", false)"
	}
	return "SET " + quoteName(name) + " = " + quoteText(value)
}

func quoteName(name string) string { return sqltext.Mode{}.QuoteName(name) }

// quoteText writes a string in the one form that reads the same in every encoding and mode.
func quoteText(text string) string {
	tag := "$v"
	for strings.Contains(text, tag) {
		tag += "v"
	}
	return tag + "$" + text + tag + "$"
}
