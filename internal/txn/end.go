package txn

import (
	"slices"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/sqlerr"
)

// End is called once, after the statement's replies are closed, with its error if it failed. It commits or undoes
// what the scope began, applies the error to the transaction and releases the connections.
// It returns the error that the client is to be given.
func (st *Statement) End(err error) error {
	s := st.s
	if reason := s.interrupted.Load(); err == nil && reason != nil && st.wrote && (st.owns || len(st.guarded) > 0) {
		err = reason // MariaDB may answer that a write which was stopped matched no rows
	}
	err = s.explain(err)
	if st.aside != nil || st.scratch != nil {
		st.dropExtras()
	}
	if st.handsOver {
		err = st.takeBack(err)
	}
	if st.owns && err == nil {
		err = s.tx.lost
	}
	sets := st.effects&catalog.SetsSettings != 0 && len(st.shards) > 0
	switch {
	case st.owns && err == nil:
		err = s.commit()
	case st.owns:
		s.abort()
	case err != nil && !st.inside && st.wrote && sqlerr.Is(err, sqlerr.ShardDown) && st.lostConnection():
		err = unknownOutcome(err)
	case err != nil && len(st.guarded) > 0 && !s.tx.failed && !sqlerr.From(err).RolledBack:
		_ = s.rollBackTo(statementSavepoint, st.guarded) // a failure loses the transaction, and is told next
	}
	if !st.inside && (st.wrote || st.purpose == Altering) {
		s.lastWrite = time.Now()
	}
	if sets {
		committed := err == nil && st.wrote && (st.owns || !st.inside)
		if err = st.learnSettings(err); committed {
			err = unknownOutcome(err) // a lost connection must not read as an invitation to write again
		}
	}
	if err != nil {
		s.Fail(err)
	}
	for _, shard := range st.shards {
		l := &s.links[shard]
		if st.muted {
			l.lease.Conn.Attach(s.listener, s.meter)
		}
		s.settle(l.lease)
		l.users--
		l.doubt = l.doubt || st.effects&(catalog.Pins|catalog.FirstShard) != 0
		s.letGo(shard)
	}
	s.rowsRead += st.sharedRows
	s.leave()
	s.spare = append(s.spare, st)
	if s.locks != nil {
		s.retakeLocks()
	}
	return err
}

func (st *Statement) lostConnection() bool {
	return slices.ContainsFunc(st.shards, func(shard int) bool { return st.s.links[shard].lease.Conn.Broken() })
}

// learnSettings reads back the settings that the statement may have changed, and returns the statement's error.
func (st *Statement) learnSettings(err error) error {
	s, t := st.s, &st.s.tx
	undoable := s.m.traits.TransactionalSettings
	shard := st.shards[0]
	if t.changedSettings && slices.Contains(st.shards, t.setter) {
		shard = t.setter
	}
	// Code may set names that the server does not list and that the statement did not show.
	unseen := st.purpose != SessionState && (len(st.names) == 0 || st.effects&(catalog.UserDefined|catalog.RunsAnySQL) != 0)
	for _, other := range st.shards {
		l := &s.links[other]
		l.tainted = l.tainted || unseen || other != shard || err != nil && !undoable
	}
	if err != nil {
		return err
	}
	before := s.settings
	if err := s.capture(shard, st.names); err != nil || !undoable || !s.links[shard].joined {
		return err
	}
	switch {
	case !t.changedSettings || t.setter == shard:
		t.changedSettings, t.setter, t.settingNames = true, shard, append(t.settingNames, st.names...)
	case s.settings.Key != before.Key:
		s.settings, s.links[shard].tainted = before, true
		return sqlerr.Refuse("this transaction has already changed settings on another shard",
			"Riffle could not tell which of them end with the transaction", "change settings in statements that read no table")
	}
	return nil
}

// capture makes a connection's settings the session's.
func (s *Session) capture(shard int, names []string) error {
	l := &s.links[shard]
	settings, err := l.lease.Conn.Capture(s.settings, names)
	if err != nil {
		l.tainted = true
		return err
	}
	s.settings, l.lease.Settings = settings, settings.Key
	return nil
}
