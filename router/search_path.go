package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
)

// checkHiddenSchemas asks whether the session has been let into a schema of its path in which the statement may name a table.
// The shards would then find that table, whatever Riffle has planned for.
func (s *session) checkHiddenSchemas(st *sqltext.Statement) error {
	if s.txn.Usable() != nil || !st.Plannable && slices.Contains(namesNoTable, st.Verb) {
		return nil
	}
	schema, err := s.schema()
	if err != nil {
		return err
	}
	mentions := sqltext.Mentions(st.SQL)
	for _, hidden := range s.Settings().HiddenSchemas {
		if !slices.ContainsFunc(mentions, func(word string) bool {
			name := catalog.Name{Schema: hidden, Name: word}
			return schema.Catalog.Tables[name] != nil || schema.Listed(name) != nil
		}) {
			continue
		}
		if allowed, _, err := s.maySearch(s.txn.AnyShard(), hidden); err != nil {
			return err
		} else if allowed {
			return s.followGrant(hidden)
		}
	}
	return nil
}

func (s *session) maySearch(shard int, schema string) (allowed, searches bool, _ error) {
	err := s.onShard(shard, txn.SessionState, func(conn db.Conn) (err error) {
		allowed, searches, err = s.proxy.engine.MaySearch(conn, schema)
		return err
	})
	return allowed, searches, err
}

// followGrant puts a schema back on the session's path. A connection that is older than the grant may go on passing over it.
func (s *session) followGrant(schema string) error {
	s.proxy.pools.RetireUser(s.hello.User)
	held, _ := s.txn.Holding()
	for _, h := range held {
		if _, searches, err := s.maySearch(h.Shard, schema); err != nil {
			return err
		} else if !searches {
			return sqlerr.New(sqlerr.SchemaChanged, "the right to use the schema %s has changed", schema).
				WithHint("run the transaction again, or set search_path anew")
		}
	}
	use, err := s.txn.Begin(txn.Read, client.Options{Last: true})
	if err != nil {
		return err
	}
	use.For(txn.SessionState)
	use.Effects(catalog.SetsSettings, nil) // so that End reads them anew
	_, err = use.Conn(s.txn.AnyShard())
	return use.End(err)
}

// namesNoTable are the commands that may come before their transaction's snapshot, or end it.
var namesNoTable = []string{"abort", "begin", "commit", "end", "release", "reset", "rollback", "savepoint", "set", "show", "start"}
