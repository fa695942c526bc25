package router

import (
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// checkUncommitted refuses to finish a read on the scratch connection if it could miss the transaction's changes of the schema.
func (g *gathering) checkUncommitted(read *sqlrewrite.Read) error {
	r := g.run
	if !r.txn.Altered() {
		return nil
	}
	committed, err := r.proxy.cluster.Schema()
	if err != nil {
		return err
	}
	var types []*db.Type
	for i := range g.mergings {
		types = append(types, g.mergings[i].ExportTypes...)
	}
	if what := read.Uncommitted(r.request.Schema.Catalog, committed.Catalog, types); what != "" {
		return sqlerr.Refuse("cannot gather this many rows after the transaction has changed the schema",
			"the query uses "+what+", and would be finished on a connection that cannot see the change",
			"commit the change of the schema first, or join and group by the shard key")
	}
	return nil
}
