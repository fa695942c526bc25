package router

import (
	"log/slog"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/shardmap"
)

// restartingIDs runs a command and, once it has committed, restarts the ids that one database would restart with it.
func (r *commandRun) restartingIDs(run func() (db.Rows, error)) (db.Rows, error) {
	var names []catalog.Name
	if verb := r.statement.Verb; verb == "create" || verb == "alter" || verb == "truncate" {
		if before, err := r.schema(); err == nil { // otherwise run fails too
			names = r.restartedTables(before)
		}
	}
	reply, err := run()
	if err == nil && len(names) > 0 {
		r.restartIDsOnCommit(names...)
	}
	return reply, err
}

func (s *session) restartIDsOnCommit(tables ...catalog.Name) {
	s.txn.AfterCommit(func() {
		if err := s.proxy.restartIDs(tables); err != nil {
			slog.Warn("ids go on counting instead of restarting", "table", tables[0].String(), "error", err)
		}
	})
}

func (p *Proxy) restartIDs(names []catalog.Name) error {
	schema, err := p.cluster.Schema()
	if err != nil {
		return err
	}
	return p.ids.Restart(schema, slices.DeleteFunc(schema.Catalog.StoredTables(), func(t *catalog.Table) bool {
		return !slices.ContainsFunc(names, func(name catalog.Name) bool { return schema.Listed(name) == schema.Placement(t) })
	}))
}

// restartedTables names the listed tables whose counters the command may reset. Naming one too many does no harm:
// its ids go on from the shards' own counters.
func (r *commandRun) restartedTables(before *shardmap.Schema) (names []catalog.Name) {
	if r.statement.Verb == "create" {
		for _, name := range r.Creates {
			if name = r.qualify(before, name); before.Listed(name) != nil && (!before.Exists(name) || r.hasWord("replace")) {
				names = append(names, name)
			}
		}
		return names
	}
	truncates, restarts := r.statement.Verb == "truncate", r.hasWord("restart")
	// A counter that is no sequence is a part of its table, and is reset with it or as one of its options.
	resetsTable := truncates || len(r.Alters) == 0 && r.hasWord("auto_increment")
	if !restarts && !resetsTable {
		return nil
	}
	words, tables := sqltext.Mentions(r.statement.SQL), before.Catalog.StoredTables()
	named := func(t *catalog.Table) bool {
		return slices.Contains(words, t.Name.Name) && len(r.Tables) == 0 ||
			slices.ContainsFunc(r.Tables, func(name catalog.Name) bool { return r.findTable(before, name) == t })
	}
	reached := slices.DeleteFunc(slices.Clone(tables), func(t *catalog.Table) bool { return !named(t) })
	if truncates && r.hasWord("cascade") {
		reached = withReferrers(reached, tables)
	}
	for _, t := range tables {
		if before.Placement(t) != nil && slices.ContainsFunc(t.Columns, func(column catalog.Column) bool {
			if column.Sequence == (catalog.Name{}) {
				return column.Auto && resetsTable && slices.Contains(reached, t)
			}
			return restarts && (slices.Contains(reached, t) || slices.Contains(words, column.Sequence.Name))
		}) {
			names = append(names, t.Name)
		}
	}
	return names
}

// withReferrers adds the tables whose foreign keys lead to those reached.
func withReferrers(reached, all []*catalog.Table) []*catalog.Table {
	for i := 0; i < len(reached); i++ {
		for _, t := range all {
			refers := slices.ContainsFunc(t.ForeignKeys, func(key catalog.ForeignKey) bool { return key.Table == reached[i].Name })
			if refers && !slices.Contains(reached, t) {
				reached = append(reached, t)
			}
		}
	}
	return reached
}
