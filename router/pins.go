package router

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
)

// PinEngine knows which state a statement leaves on its connection.
type PinEngine interface {
	// NamePins reads a statement whose effects include catalog.Pins or catalog.RunsAnySQL.
	// temporary has the temporary tables that it creates.
	NamePins(st *sqltext.Statement, mode sqltext.Mode, args []db.Value, effects catalog.Effects, temporary []catalog.Name) db.Pins
}

const pinning = catalog.Pins | catalog.RunsAnySQL

// namePins lets the session give its connection back once the last of that state is gone.
func (s *session) namePins(use *txn.Statement, st *sqltext.Statement, args []db.Value, effects catalog.Effects, temporary []catalog.Name) {
	use.Pins(s.proxy.engine.NamePins(st, s.Settings().Mode, args, effects, temporary))
}
