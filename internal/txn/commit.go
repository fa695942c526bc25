package txn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// longestPrepare bounds the first phase. It is far below keepAborts, so that a transaction
// that recovery has given up cannot record its commit after that record was trimmed.
const longestPrepare = time.Hour

// detachTime is left to a server to part a prepared transaction from its closed session.
const detachTime = 100 * time.Millisecond

// commit ends the transaction. If it fails, the transaction was rolled back, unless the error says otherwise.
func (s *Session) commit() error {
	t := &s.tx
	altered, changesLogins, afterCommit := t.altered, t.changesLogins, t.afterCommit
	var writers []int
	for _, shard := range t.joined {
		if l := &s.links[shard]; l.wrote || l.altered {
			writers = append(writers, shard)
		}
	}
	var err error
	if len(writers) == 0 {
		err = s.conclude(t.joined, true)
	} else if err = s.commitWriters(writers); err == nil {
		// The rest hold only read locks and notifications, which must outlast the writes and cannot undo them.
		_ = s.conclude(t.joined, true)
	}
	if len(writers) > 0 {
		s.lastWrite = time.Now()
	}
	if err = s.explain(err); err == nil {
		_ = s.conclude(t.joined, false) // whichever of the rest failed to commit
		if t.changedSettings && s.capture(t.setter, t.settingNames) != nil {
			s.orphan(t.setter) // it must not go on with another role or search path than it has chosen
		}
		t.changedSettings = false
	}
	s.abort()
	if altered {
		s.m.loginSettings.InvalidateAll()
		if changeErr := s.m.Cluster.Altered(changesLogins); changeErr != nil && err == nil {
			s.warn("01000", "the change is committed, but is not in effect yet: "+changeErr.Error())
		}
	}
	for i := 0; i < len(afterCommit) && err == nil; i++ {
		afterCommit[i]()
	}
	return err
}

func (s *Session) commitWriters(writers []int) error {
	for _, shard := range s.tx.joined {
		if l := &s.links[shard]; l.holds || slices.Contains(writers, shard) {
			if conn := l.lease.Conn; conn.Broken() || conn.HungUp() {
				lost := s.errLost(shard)
				if _, err := db.Exec(conn, "SELECT 1"); err != nil { // to read its last word
					lost.Fatal = sqlerr.From(err).Fatal
				}
				conn.Close()
				return lost
			}
		}
	}
	for _, shard := range writers {
		if err := s.m.Cluster.CheckPrimary(shard, s.links[shard].lease.Conn); err != nil {
			return err
		}
	}
	if len(writers) == 1 {
		return unknownOutcome(s.conclude(writers, true))
	}
	if s.holdsTableLocks() {
		return errCommitUnderLocks()
	}
	decider := s.chooseDecider(writers)
	if !slices.Contains(writers, decider) { // it is about to write the decision
		if err := s.m.Cluster.CheckPrimary(decider, s.links[decider].lease.Conn); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(slices.Clone(writers), func(shard int) bool { return shard == decider })
	for _, shard := range others {
		if s.links[shard].manual {
			return errProcedureAcrossShards() // it was begun so that the procedure could end it, and cannot be prepared
		} else if err := s.m.Cluster.CanPrepare(shard); sqlerr.Is(err, sqlerr.Unsupported) {
			return s.commitUnprepared(writers, err)
		}
	}
	if err := s.m.allow(decider, s.login, s.links[decider].lease.Conn); err != nil {
		return err
	}
	if position := slices.Index(s.tx.savepoints, readOnlySavepoint); position >= 0 {
		s.release(position)
		s.catchUp(&s.links[decider])
	}
	defer s.setPhase(working)
	return s.commitInTwoPhases(decider, others)
}

type grantee struct {
	shard int
	user  string
}

// allow lets a login, to which conn belongs, record decisions on a shard.
func (m *Manager) allow(shard int, login db.Login, conn db.Conn) error {
	key := grantee{shard, login.User}
	if _, done := m.allowed.Load(key); done || login.User == m.Logins[0].User {
		return nil
	}
	err := m.admin(shard, func(admin db.Conn) error { return m.Engine.AllowCommits(admin, conn, m.tables) })
	if err == nil {
		m.allowed.Store(key, true)
	}
	return err
}

// chooseDecider picks the shard that commits without preparing, and whose commit decides for all.
func (s *Session) chooseDecider(writers []int) int {
	t := &s.tx
	switch {
	case s.m.Engine.NamesTransactionsFirst():
		return t.joined[0]
	case t.changedSettings && s.settings.Role != t.before.Role && slices.Contains(writers, t.setter) && !s.links[0].pinned:
		return t.setter // after SET LOCAL ROLE, it could not finish what it prepared
	}
	return slices.Min(writers) // the first shard's temporary tables and notifications cannot be prepared
}

// commitInTwoPhases takes three round trips, each to all its shards at once. The others prepare while the decider
// inserts the decision; the decider commits it together with its own writes; the others commit.
func (s *Session) commitInTwoPhases(decider int, others []int) error {
	m, started := s.m, time.Now()
	s.setPhase(preparing)
	calls := make([]call, 0, len(others)+1)
	for _, shard := range others {
		l := &s.links[shard]
		l.id = s.branchID(decider, shard)
		calls = append(calls, call{shard: shard, conn: l.lease.Conn, sql: m.Engine.Prepare(l.id)})
	}
	calls = append(calls, call{conn: s.links[decider].lease.Conn, query: m.Engine.RecordCommit(m.tables, s.tx.id, s.tx.proof, m.gate(decider))})
	err := exchange(calls)
	s.setPhase(deciding)
	if record := calls[len(others)].err; record != nil && strings.HasPrefix(sqlerr.From(record).SQLState, "23") ||
		time.Since(started) > longestPrepare {
		err = sqlerr.New(sqlerr.SchemaChanged, "the commit took so long that it was given up").WithHint("run the transaction again")
	}
	var prepared []int
	for _, c := range calls[:len(others)] {
		if c.err == nil {
			prepared, s.links[c.shard].joined = append(prepared, c.shard), false
		}
	}
	if err == nil {
		err = s.commitDecider(decider)
	}
	s.setPhase(finishing)
	if sqlerr.Is(err, sqlerr.UnknownOutcome) {
		for _, shard := range prepared {
			s.links[shard].lease.Conn.Close() // some servers keep a prepared transaction to its session
		}
		commitsInDoubt.Inc()
		return err
	}
	s.resolve(prepared, err == nil)
	if err == nil {
		twoPhaseCommits.Inc()
	}
	return err
}

// commitDecider asks for the decision over another connection, if its own is lost.
func (s *Session) commitDecider(decider int) error {
	err := s.conclude([]int{decider}, true)
	if !sqlerr.Is(err, sqlerr.ShardDown) {
		return err
	}
	if committed, askErr := s.m.decide(s.tx.id, decider); askErr != nil {
		return unknownOutcome(err)
	} else if committed {
		return nil
	}
	return err
}

// resolve finishes prepared branches. The outcome stands whatever happens here: recovery finishes what is left.
func (s *Session) resolve(shards []int, commit bool) {
	calls := make([]call, len(shards))
	for i, shard := range shards {
		l := &s.links[shard]
		calls[i] = call{shard: shard, conn: l.lease.Conn, sql: []string{s.m.Engine.Resolve(l.id, commit)}, undoes: true}
	}
	if exchange(calls) == nil {
		return
	}
	for _, c := range calls {
		if c.err != nil {
			if !c.conn.Idle() || s.m.Engine.NamesTransactionsFirst() {
				c.conn.Close()
				time.Sleep(detachTime)
			}
			// Trying again lets the client read its writes, if only the connection or its role was at fault.
			id := s.links[c.shard].id
			if left, err := s.m.listPrepared(c.shard); err == nil {
				if i := slices.IndexFunc(left, func(p preparedBranch) bool { return p.id == id }); i >= 0 {
					_ = s.m.finish(left[i], commit)
				}
			}
		}
	}
}

// commitUnprepared commits on shards that cannot prepare, if rows were written on one at most.
// Changes of the schema then commit one by one; the rows go last, as they are usually a migration's record.
func (s *Session) commitUnprepared(writers []int, refusal error) error {
	var order, withRows []int
	for _, shard := range slices.Backward(slices.Sorted(slices.Values(writers))) {
		l := &s.links[shard]
		if l.wrote && !l.altered {
			var err error
			if l.wrote, err = s.m.Engine.HasWritten(l.lease.Conn); err != nil {
				return err
			}
		}
		if l.wrote {
			withRows = append(withRows, shard)
		} else if l.altered {
			order = append(order, shard)
		}
	}
	if len(withRows) > 1 {
		return refusal
	}
	return s.commitInTurn(append(order, withRows...))
}

func (s *Session) commitInTurn(order []int) error {
	s.setPhase(finishing)
	defer s.setPhase(working)
	for i, shard := range order {
		if err := unknownOutcome(s.conclude([]int{shard}, true)); err != nil {
			return s.HalfApplied(err, order[:i], shard, RunAgain)
		}
	}
	return nil
}

// RunAgain is the hint for a change of the schema that is half applied.
const RunAgain = "mend the cause and run it again; shards that have the change are passed over"

// HalfApplied reports a change that failed on one shard after it had committed on others.
func (s *Session) HalfApplied(err error, applied []int, failed int, hint string) error {
	if len(applied) == 0 {
		return err
	}
	names := make([]string, len(applied))
	for i, shard := range applied {
		names[i] = s.m.shardName(shard)
	}
	e := sqlerr.From(err)
	return &sqlerr.Error{
		SQLState: e.SQLState, Code: e.Code,
		Message: fmt.Sprintf("the change is applied on %s but failed on %s: %s", strings.Join(names, ", "), s.m.shardName(failed), e.Message),
		Cause:   e.Cause,
		Hint:    hint,
	}
}

// unknownOutcome turns the loss of a connection that had been told to commit into 08007.
func unknownOutcome(err error) error {
	if !sqlerr.Is(err, sqlerr.ShardDown) {
		return err
	}
	e := sqlerr.From(err)
	unknown := sqlerr.New(sqlerr.UnknownOutcome, "the outcome of the commit is unknown").
		Because(e.Message + ": " + cmp.Or(e.Cause, "the connection was lost")).
		WithHint("all of it took effect or none; look before running it again")
	unknown.Fatal = e.Fatal
	return unknown
}
