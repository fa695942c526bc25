package txn

import (
	"cmp"
	"slices"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// Scope is what a statement needs of the shards that it uses.
type Scope uint8

// The scopes.
const (
	// Read is one request a shard.
	Read Scope = iota
	// ReadSteps is several requests or a Batch portal, so it runs inside a transaction on each shard.
	ReadSteps
	// ReadSnapshot is several requests that see one snapshot a shard. It needs Session.CanSnapshot.
	ReadSnapshot
	// Write is one request on one shard.
	Write
	// WriteAtomic is several requests or shards, which fail whole.
	WriteAtomic
)

// Purpose tells statements that touch no rows from the rest.
type Purpose uint8

// The purposes.
const (
	Rows Purpose = iota
	// SessionState reads or changes the session's state, as SHOW and SET do.
	SessionState
	// Locking takes table locks, or looks after tables.
	Locking
	// BlockingReaders is Locking with locks that other connections' reads would wait for.
	BlockingReaders
	// LockingTables takes table locks that outlast transactions, until Session.UnlockTables.
	LockingTables
	// Altering changes the schema: in the Read scope outside any transaction, each shard by itself.
	Altering
	// OwnRecords writes Riffle's own tables, whose conflicts with the client's rows need no watching.
	OwnRecords
)

// Statement is one statement's use of the shards. It must not be used after End.
type Statement struct {
	s       *Session
	scope   Scope
	purpose Purpose
	effects catalog.Effects
	names   []string // of the settings that it sets
	primer  string

	placed  bool // its first connection has decided the next three
	owns    bool // the transaction is its own
	inside  bool // it is part of a transaction
	private bool // it reads snapshots of its own, beside the transaction
	wrote   bool
	muted   bool
	locks   bool // the rows that it reads
	wipes   bool // the connections that it leases
	// early says that it may come before its transaction's snapshot.
	early bool
	// handsOver says that it runs a procedure that may begin or end the transaction.
	handsOver bool

	// replicasFrom, unless zero, lets it use replicas that have all that was committed by then.
	replicasFrom time.Time
	onReplica    bool

	// shared says that it was answered in a convoy, where no connection counts its rows for it.
	shared     bool
	sharedRows int64

	shards  []int         // the links that it uses
	guarded []int         // those on which it set statementSavepoint
	fresh   []int         // those that the transaction had not written to before it
	aside   []*pool.Lease // the private snapshots
	scratch *pool.Lease
}

// Begin starts a statement. Several may be open at once.
func (s *Session) Begin(scope Scope, o client.Options) (*Statement, error) {
	if err := s.Usable(); err != nil {
		return nil, err
	}
	s.startBatch(o)
	var st *Statement
	if last := len(s.spare) - 1; last >= 0 {
		st, s.spare = s.spare[last], s.spare[:last]
	} else {
		st = new(Statement)
	}
	*st = Statement{s: s, scope: scope, shards: st.shards[:0], guarded: st.guarded[:0], fresh: st.fresh[:0]}
	s.enter()
	return st, nil
}

// For sets the purpose, before the first connection is asked for.
func (st *Statement) For(purpose Purpose) { st.purpose = purpose }

// Effects declares what the statement's functions do, and the settings that it is seen to set,
// before the first connection is asked for.
func (st *Statement) Effects(e catalog.Effects, settings []string) {
	if e&catalog.RunsAnySQL != 0 {
		e |= catalog.SetsSettings | catalog.Pins | catalog.Writes
	}
	st.effects, st.names = st.effects|e, append(st.names, settings...)
}

// Prime has each connection run a statement before this one first uses it.
func (st *Statement) Prime(sql string) { st.primer = sql }

func (st *Statement) prime(lease *pool.Lease) {
	if st.primer != "" {
		lease.Conn.Queue(st.primer)
	}
}

// LocksRows declares a locking read, before the first connection is asked for.
func (st *Statement) LocksRows() { st.locks = true }

// NeedsWiped has the connections that the session does not hold yet wiped first.
func (st *Statement) NeedsWiped() { st.wipes = true }

// TakesNoSnapshot declares, before the first connection is asked for, that a server would run it without one.
func (st *Statement) TakesNoSnapshot() { st.early = true }

// Cancelled is closed when the statement is told to stop.
func (st *Statement) Cancelled() <-chan struct{} { return st.s.cancel }

// Conn returns the connection to a shard, with the session's settings and inside its transaction.
// All that this takes is queued, not sent. It may be called again.
func (st *Statement) Conn(shard int) (db.Conn, error) {
	return st.conn(shard, st.scope >= Write || st.effects&catalog.Writes != 0)
}

// ReadConn is Conn for a shard that is only read.
func (st *Statement) ReadConn(shard int) (db.Conn, error) { return st.conn(shard, false) }

// Conns appends the connection to each shard. It leases them in ascending order, so that
// statements that wait for each other's connections cannot form a cycle.
func (st *Statement) Conns(dst []db.Conn, shards []int) ([]db.Conn, error) {
	for _, shard := range shards {
		if err := st.poolCheck(shard); err != nil && st.s.links[shard].lease == nil {
			st.s.m.Pools.CountDown(shard)
			return dst, err
		}
	}
	if !slices.IsSorted(shards) {
		if _, err := st.Conns(nil, slices.Sorted(slices.Values(shards))); err != nil {
			return dst, err
		}
	}
	for _, shard := range shards {
		conn, err := st.Conn(shard)
		if err != nil {
			return dst, err
		}
		dst = append(dst, conn)
	}
	return dst, nil
}

// Mute keeps a shard's notices from the client until End, where the first shard says the same.
func (st *Statement) Mute(conn db.Conn) {
	conn.Attach(nil, st.s.meter)
	st.muted = true
}

func (st *Statement) conn(shard int, writes bool) (db.Conn, error) {
	s := st.s
	if reason := s.interrupted.Load(); reason != nil {
		return nil, reason
	}
	if !st.placed {
		if err := st.place(); err != nil {
			return nil, err
		}
	}
	if st.private {
		return st.privateConn(shard)
	}
	isFirstUse := !slices.Contains(st.shards, shard)
	if isFirstUse {
		if err := st.use(shard); err != nil {
			return nil, err
		}
	}
	l := &s.links[shard]
	if st.inside && !l.joined {
		return nil, cmp.Or(s.Usable(), error(sqlerr.New(sqlerr.NoTransaction, "the statement's transaction has ended")))
	}
	if !st.inside && (writes && !st.wrote || st.purpose == Altering) { // a transaction is checked at its commit
		if err := s.m.Cluster.CheckPrimary(shard, l.lease.Conn); err != nil {
			return nil, err
		}
	}
	if writes {
		st.noteWrite(shard)
	}
	if st.adopt(l.lease); isFirstUse {
		st.prime(l.lease)
	}
	return l.lease.Conn, nil
}

// adopt gives a connection the session's state. What pins it, such as a temporary table, may hold code that no catalog shows.
func (st *Statement) adopt(lease *pool.Lease) {
	st.s.adopt(lease)
	if st.effects&(catalog.Recalls|catalog.Pins) != 0 && (!st.inside || lease == st.scratch) {
		lease.Conn.DisownDraws()
	}
}

// place decides which transaction the statement runs in.
func (st *Statement) place() error {
	s := st.s
	if st.purpose == SessionState && !s.m.traits.TransactionalSettings || st.purpose == LockingTables ||
		st.purpose == Altering && st.scope == Read {
		st.placed = true
		return nil
	}
	if st.effects&catalog.Writes != 0 && st.scope < Write {
		if st.scope == ReadSnapshot {
			return sqlerr.New(sqlerr.Internal, "a statement that writes cannot be read in several steps")
		}
		st.scope = WriteAtomic
	}
	if s.locks != nil {
		if err := s.setLocksAside(st.scope); err != nil {
			return err
		}
	}
	s.startUnasked()
	switch t := &s.tx; {
	case t.extent == noTransaction && (st.scope != Read && st.scope != Write || s.next != db.TxOptions{}):
		s.start(oneStatement)
		if st.owns = true; st.scope == ReadSnapshot && t.isolation() < db.RepeatableRead {
			t.options.Isolation = db.RepeatableRead
		}
	case t.extent == noTransaction:
	case st.scope == ReadSnapshot && t.isolation() < db.RepeatableRead:
		if !s.CanSnapshot() {
			return sqlerr.New(sqlerr.Internal, "a snapshot was asked for that could not see the transaction's own work")
		}
		st.private = true
	case t.isolation() == db.RepeatableRead && st.needsCut():
		if err := s.openCut(); err != nil {
			return err
		}
	}
	st.placed, st.inside = true, s.tx.extent != noTransaction
	s.tx.worked = s.tx.worked || st.inside && st.purpose != SessionState
	s.tx.locked = s.tx.locked || st.inside && st.purpose == BlockingReaders
	return nil
}

// use leases a shard's connection and brings it into the transaction.
func (st *Statement) use(shard int) error {
	s := st.s
	if err := st.admit(shard); err != nil {
		return err
	}
	wipes := st.wipes && s.links[shard].lease == nil
	if !st.replicasFrom.IsZero() {
		st.connectReplica(shard)
	}
	l, err := s.connect(shard)
	if err != nil {
		return err
	} else if wipes {
		l.lease.Conn.Taint()
	}
	l.users++
	st.shards = append(st.shards, shard)
	l.pinned = l.pinned || st.effects&catalog.Pins != 0
	l.tainted = l.tainted || st.purpose == Altering // it may run any of the schema's code, such as an event trigger
	l.locked = l.locked || st.purpose == LockingTables
	if st.inside && !l.joined {
		mayWrite := (!st.owns || st.scope >= Write) && !st.mayEndTransaction()
		if first := &s.links[0]; first.pinned && shard != 0 && len(s.tx.joined) == 0 && mayWrite && s.m.Engine.NamesTransactionsFirst() {
			s.join(0, true) // it must be the one to decide, since temporary tables cannot be prepared
		}
		s.join(shard, mayWrite)
	}
	if l.joined {
		s.catchUp(l)
		l.read, l.holds = l.read || st.purpose == Rows, l.holds || !st.onlyLooks()
	}
	if shard == 0 && st.mayEndTransaction() {
		return st.handOver()
	}
	return nil
}

// onlyLooks reports whether the statement leaves nothing on a shard that its transaction's commit depends on.
func (st *Statement) onlyLooks() bool {
	return st.scope < Write && st.purpose <= SessionState && !st.locks && st.effects&^replicaSafe == 0 && st.s.tx.isolation() != db.Serializable
}

// admit refuses a shard whose part would break what the transaction promises.
func (st *Statement) admit(shard int) error {
	s := st.s
	isolation, others := s.settings.Isolation, len(st.shards) > 0
	if st.inside {
		if s.tx.failed {
			return s.Usable()
		}
		if s.tx.cut && !s.links[shard].joined {
			return sqlerr.New(sqlerr.ShardDown, "shard %s was down when this transaction took its snapshot", s.m.shardName(shard))
		}
		isolation = s.tx.isolation()
		others = slices.ContainsFunc(s.tx.joined, func(other int) bool { return other != shard && s.links[other].read })
	}
	if isolation == db.Serializable && others && st.purpose == Rows {
		return sqlerr.Refuse("a SERIALIZABLE transaction cannot use a second shard",
			"no shard would see the conflicts on another", "keep the transaction to one shard key, or use REPEATABLE READ")
	}
	return nil
}

func (st *Statement) noteWrite(shard int) {
	s, l := st.s, &st.s.links[shard]
	st.wrote = true
	switch {
	case !st.inside || s.tx.readOnly():
	case st.purpose == Altering:
		l.altered, s.tx.altered = true, true
	case !l.wrote:
		l.wrote, st.fresh = true, append(st.fresh, shard)
	}
	if st.scope == WriteAtomic && !st.owns && !s.m.traits.ErrorFailsTransaction && !slices.Contains(st.guarded, shard) {
		l.lease.Conn.Queue("SAVEPOINT " + statementSavepoint)
		st.guarded = append(st.guarded, shard)
	}
}

// Unchanged says that the statement has changed nothing on a shard after all, which may spare the commit its second phase.
func (st *Statement) Unchanged(shard int) {
	if slices.Contains(st.fresh, shard) {
		st.s.links[shard].wrote = false
	}
}
