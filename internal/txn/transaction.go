package txn

import (
	"cmp"
	"errors"
	"slices"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// extent is what a transaction spans.
type extent uint8

const (
	noTransaction extent = iota
	oneStatement
	oneBatch // until Sync
	explicit // until COMMIT or ROLLBACK
)

// A transaction exists on a shard only once that shard has joined it.
type transaction struct {
	extent  extent
	options db.TxOptions
	// unasked says that autocommit = 0 began it.
	unasked bool
	// before is the session's settings at its start, whose defaults hold throughout.
	before     *db.Settings
	joined     []int // in the order of joining
	savepoints []string
	id, proof  string // given once it may be prepared

	failed bool
	// lost is why the transaction is gone from the shards, although its client has not ended it.
	lost error

	cut           bool // its snapshots are open, so that no other shard may join
	locked        bool // it holds locks that block readers
	altered       bool // it changed the schema
	changesLogins bool
	// afterCommit runs, in order, once it has committed.
	afterCommit []func()

	// One shard, the setter, runs every change of settings. It alone knows which of them were local.
	changedSettings bool
	setter          int
	settingNames    []string

	// preamble has its SET statements, which are run again if SET TRANSACTION follows them before it has worked.
	preamble []string
	worked   bool
}

func (t *transaction) isolation() db.Isolation {
	return cmp.Or(t.options.Isolation, t.before.Isolation)
}

func (t *transaction) beganReadOnly() bool {
	return t.options.ReadOnly == db.On || t.options.ReadOnly == db.Unset && t.before.ReadOnly
}

func (t *transaction) readOnly() bool {
	return t.beganReadOnly() || slices.Contains(t.savepoints, readOnlySavepoint)
}

func (t *transaction) ask(o db.TxOptions) {
	t.options = overlay(t.options, o)
}

func (s *Session) start(e extent) {
	s.tx = transaction{extent: e, options: s.next, before: s.settings, joined: s.tx.joined[:0]}
	if s.next = (db.TxOptions{}); e >= oneBatch {
		s.idleSince.Store(s.m.tick.Load())
		s.inTransaction.Store(true)
	}
}

// startUnasked begins the transaction that autocommit = 0 implies.
func (s *Session) startUnasked() {
	if s.tx.extent == noTransaction && !s.autocommit {
		s.start(explicit)
		s.tx.unasked = true
	}
}

// Status is the state of the client's own transaction.
func (s *Session) Status() client.Status {
	switch {
	case s.tx.extent != explicit:
		return client.Idle
	case s.tx.failed:
		return client.Failed
	}
	return client.InTransaction
}

// InTransaction reports whether a statement would be part of a transaction that outlasts it.
func (s *Session) InTransaction() bool { return s.tx.extent >= oneBatch || !s.autocommit }

// InBatch reports whether Sync would end a transaction.
func (s *Session) InBatch() bool { return s.tx.extent == oneBatch }

// Altered reports whether the open transaction has changed the schema.
func (s *Session) Altered() bool { return s.tx.altered }

// AfterCommit runs then once the open transaction has committed, and never if it fails. With none open, it runs now.
func (s *Session) AfterCommit(then func()) {
	if s.tx.extent == noTransaction {
		then()
		return
	}
	s.tx.afterCommit = append(s.tx.afterCommit, then)
}

// Written lists the shards on which the open transaction has written rows.
func (s *Session) Written() (shards []int) {
	for _, shard := range s.tx.joined {
		if s.links[shard].wrote {
			shards = append(shards, shard)
		}
	}
	return shards
}

// CanSnapshot reports whether the ReadSnapshot scope can be used. Under READ COMMITTED its snapshots lie
// on other connections, which would miss the client's writes and temporary tables, and wait for its locks.
func (s *Session) CanSnapshot() bool {
	if s.tx.extent == noTransaction {
		return s.autocommit || cmp.Or(s.next.Isolation, s.settings.Isolation) >= db.RepeatableRead ||
			!s.links[0].pinned && !s.holdsTableLocks()
	}
	return s.tx.isolation() >= db.RepeatableRead ||
		!s.tx.locked && !s.tx.altered && !s.links[0].pinned && !s.holdsTableLocks() && len(s.Written()) == 0
}

// Usable returns the error for any statement but one that ends the transaction or rolls part of it back.
func (s *Session) Usable() error {
	switch {
	case s.orphaned != nil:
		// One database would have dropped the connection, and that is all that a client's pool understands.
		s.disconnect()
		return s.orphaned
	case s.links[0].pinned && s.links[0].lease.Conn.HungUp():
		// The client must not work on, even on other shards, in the belief that it still holds its locks.
		s.orphan(0)
		return s.orphaned
	case !s.tx.failed:
		return nil
	case s.m.traits.ErrorFailsTransaction:
		return sqlerr.New(sqlerr.FailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return s.tx.lost
}

// Begins runs BEGIN. Nothing is sent until a statement needs a shard.
func (s *Session) Begins(options db.TxOptions) error {
	if err := s.Usable(); err != nil {
		return err
	}
	if err := s.UnlockTables(); err != nil {
		return err
	}
	switch {
	case s.tx.extent == explicit && s.m.traits.BeginCommits:
		if _, err := s.Commit(false); err != nil {
			return err
		}
	case s.tx.extent == explicit:
		s.warn(sqlerr.InTransaction, "there is already a transaction in progress")
	}
	if s.tx.extent == noTransaction {
		s.start(explicit)
	}
	s.tx.extent = explicit
	if err := s.change(options); err != nil || !options.Snapshot {
		return err
	}
	s.enter()
	defer s.leave()
	err := s.openCut()
	if err != nil {
		s.Rollback(false)
	}
	return err
}

func (s *Session) startBatch(o client.Options) {
	if !o.Last && s.tx.extent == noTransaction && s.m.traits.BatchIsTransaction {
		s.start(oneBatch)
	}
}

// SetAutocommit runs SET autocommit. Turning it on commits.
func (s *Session) SetAutocommit(on bool) (err error) {
	if on && !s.autocommit {
		_, err = s.Commit(false)
	}
	s.autocommit = on
	return err
}

// Commit runs COMMIT, with AND CHAIN if chain is set. A transaction that had failed is rolled back instead.
func (s *Session) Commit(chain bool) (committed bool, err error) {
	if s.orphaned != nil {
		s.Rollback(false)
		return false, s.orphaned
	}
	if s.tx.failed {
		if !s.m.traits.ErrorFailsTransaction {
			err = s.tx.lost
		}
		s.Rollback(chain)
		return false, err
	}
	options := s.chainOptions(chain)
	if s.tx.extent != noTransaction {
		s.enter()
		err = s.commit()
		s.leave()
	}
	if err == nil && chain {
		s.chain(options)
	}
	s.retakeLocks()
	return err == nil, err
}

// Rollback runs ROLLBACK, with AND CHAIN if chain is set. A connection that cannot roll back is closed.
func (s *Session) Rollback(chain bool) {
	options := s.chainOptions(chain)
	if s.tx.extent != noTransaction {
		s.abort()
	}
	if chain {
		s.chain(options)
	}
	s.retakeLocks()
}

// chainOptions are those that AND CHAIN hands on.
func (s *Session) chainOptions(chain bool) (options db.TxOptions) {
	if chain && s.tx.extent != noTransaction {
		if options = s.beginOptions(); s.tx.readOnly() {
			options.ReadOnly = db.On
		}
	}
	return options
}

func (s *Session) chain(options db.TxOptions) {
	s.start(explicit)
	s.tx.ask(options)
}

// CheckEnd comes before a client's COMMIT or ROLLBACK, and does what a server does if that has no transaction to end.
func (s *Session) CheckEnd(verb string, chain bool) error {
	if !chain {
		s.next = db.TxOptions{}
	}
	switch {
	case s.tx.extent == explicit || s.m.traits.BeginCommits:
	case chain:
		return sqlerr.New(sqlerr.NoTransaction, "%s AND CHAIN can only be used in transaction blocks", verb)
	default:
		s.warn(sqlerr.NoTransaction, "there is no transaction in progress")
	}
	return nil
}

// Sync ends a batch: it commits the batch's transaction or, after an error, rolls it back.
func (s *Session) Sync() (err error) {
	if s.tx.extent == oneBatch {
		_, err = s.Commit(false)
	}
	return err
}

// Fail gives an error its effect on the transaction. It is idempotent.
// Whatever the error dooms is undone at once, so that others need not wait for this client's locks.
func (s *Session) Fail(err error) {
	t := &s.tx
	if t.extent < oneBatch || t.failed {
		return
	}
	broken := slices.IndexFunc(t.joined, func(shard int) bool { return s.links[shard].lease.Conn.Broken() })
	switch {
	case broken >= 0:
		s.lose(t.joined[broken])
	case s.m.traits.ErrorFailsTransaction:
		if t.failed = true; len(t.savepoints) == 0 {
			s.undo()
		} else {
			_ = s.rewind(len(t.savepoints) - 1) // a failure is kept in t.lost
		}
	case sqlerr.From(err).RolledBack:
		s.abort()
	}
}

// lose undoes a transaction whose part on one shard is gone. It stays failed until its client ends it,
// even where errors fail only their statement: the client would go on and commit half of its work.
func (s *Session) lose(shard int) {
	s.tx.failed, s.tx.lost = true, s.errLost(shard).WithHint("roll back, and run the transaction again")
	s.undo()
}

func (s *Session) errLost(shard int) *sqlerr.Error {
	return sqlerr.Down(s.m.shardName(shard), errors.New("its part of the transaction was lost, so all of it was rolled back"))
}

func (s *Session) warn(state, message string) {
	if s.listener != nil {
		s.listener.Notice(sqlerr.New(state, "%s", message))
	}
}
