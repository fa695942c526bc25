package router

import (
	"slices"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// admitLists refuses code that would take a shard connection's prepared statements or cursors for the client's.
func (s *session) admitLists(effects catalog.Effects) error {
	s.runner.lendsCursors = s.runner.lendsCursors || effects&catalog.PassesCursor != 0
	switch {
	case effects&catalog.ListsStatements != 0:
		return sqlrewrite.RefuseStatementList(s.proxy.traits)
	case effects&catalog.ListsCursors != 0 && s.holdsCursors():
		return sqlerr.Refuse("cannot run code that reads "+s.proxy.traits.CursorView+" while a cursor is open",
			"it would miss those that Riffle holds", "close the cursor first, or name "+s.proxy.traits.CursorView+" in a query")
	}
	return nil
}

func (s *session) holdsCursors() bool {
	return s.hello.Cursors != nil && slices.ContainsFunc(s.hello.Cursors(), func(c client.Cursor) bool { return len(c.Name) > 0 })
}

// LendsCursors implements client.Session.
func (s *session) LendsCursors() bool { return s.runner.lendsCursors }

// listEffects are those of the statement and its code. The stand-in for the view of cursors lists the shard's too, and rightly.
func (r *run) listEffects() catalog.Effects {
	own := r.Effects
	if slices.ContainsFunc(r.Console, func(use sqlrewrite.ConsoleUse) bool { return use.Name == sqlrewrite.OpenCursors }) {
		own &^= catalog.ListsCursors
	}
	return own | r.reach.Effects
}

// listsVariables reports whether a statement may read the names that other clients have left on a connection.
func (p *Proxy) listsVariables(sql string) bool {
	if p.traits.VariableView == "" {
		return false
	}
	sql = strings.ToLower(sql)
	return strings.Contains(sql, p.traits.VariableView) && (strings.Contains(sql, "information_schema") || strings.Contains(sql, "show"))
}
