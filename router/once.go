package router

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/metrics"
	"riffle/internal/once"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
)

var (
	keyUses = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "riffle_once_keys_total", Help: "Uses of idempotency keys, by result.",
	}, []string{"result"})
	freshKeys, repeatedKeys, misusedKeys = keyUses.WithLabelValues("first"), keyUses.WithLabelValues("repeat"), keyUses.WithLabelValues("mismatch")
)

const (
	// maxClaims bounds the tries at a key. Repeats that wait for an attempt that fails can undo each other's claims.
	maxClaims = 8
	// keyedSavepoint is a name that no client can write.
	keyedSavepoint = "\x00once"
	// maxPendingBytes bounds the replies that a session holds of its open transaction's keys.
	maxPendingBytes = 8 << 20
)

// isKeyed reports whether a statement has an idempotency key, and so may be sent again whatever became of it.
func isKeyed(st *sqltext.Statement) bool { return st.OnceKey != "" }

// keyedRun is one run of a statement that has an idempotency key.
type keyedRun struct {
	*session
	// statement is without its key.
	statement *sqltext.Statement
	prepared  *preparedQuery // nil in a plain statement
	planned   *planned       // nil if it has no plan; running it then gives the error, or runs a command
	args      []db.Value
	options   client.Options

	key     once.Key
	request once.Request
	// unbound, unless empty, is the request without its policies' settings, as earlier versions stored it.
	unbound once.Request
	// owns says that the transaction is the statement's own.
	owns bool
}

// runKeyed runs a statement unless its key is spent, and otherwise gives the reply that it had then.
// The reply is in memory, and the statement has ended.
func (s *session) runKeyed(st *sqltext.Statement, prepared client.Prepared, args []db.Value, o client.Options) (db.Rows, error) {
	key, err := s.proxy.keys.Key(s.hello.User, st.OnceKey)
	if err != nil {
		return nil, err
	}
	k := &keyedRun{session: s, statement: st.WithoutKey(), args: args, options: o, key: key}
	k.options.Paused, k.options.Hold = false, false
	if prepared != nil {
		query, planned := prepared.(*preparedQuery)
		if !planned {
			return nil, sqlerr.Refuse("Riffle cannot read this statement, so it cannot take an idempotency key", "its reply could not be stored",
				"begin a transaction, and go on only if SELECT riffle_once('KEY') is true")
		}
		keyless := *query
		keyless.statement, k.prepared = k.statement, &keyless
		args = k.typedArgs()
	}
	if st.Plannable {
		if k.planned, err = s.plan(k.statement); sqlerr.Is(err, sqlerr.ShardDown) {
			return nil, err
		}
	}
	k.request = once.Fingerprint(st, args, s.Settings(), nil, s.proxy.engine)
	if ofPolicies := k.policySettings(); ofPolicies != nil {
		k.request, k.unbound = once.Fingerprint(st, args, s.Settings(), ofPolicies, s.proxy.engine), k.request
	}
	if len(s.txn.Written()) == 0 {
		s.pendingKeys = pendingKeys{}
	}
	for tries := 1; ; tries++ {
		reply, again, err := k.try()
		if err == nil {
			return &db.Static{Head: reply.Columns, Left: reply.Rows, End: reply.Outcome}, nil
		} else if !again || tries == maxClaims {
			return nil, err
		}
	}
}

// policySettings are the custom settings that decide which rows the statement may see. Those that the session has not set are empty.
func (k *keyedRun) policySettings() (settings []db.Setting) {
	p := k.planned
	if p == nil {
		return nil
	}
	var names []string
	for _, table := range p.reach.Used {
		if table.Policies != nil {
			names = append(names, p.request.Schema.Catalog.Follow(table.Policies, table).Settings...)
		}
	}
	slices.Sort(names)
	changed := k.Settings().Changed
	for _, name := range slices.Compact(names) {
		if !strings.Contains(name, ".") {
			continue
		} else if i := slices.IndexFunc(changed, func(s db.Setting) bool { return s.Name == name }); i >= 0 {
			settings = append(settings, changed[i])
		} else {
			settings = append(settings, db.Setting{Name: name})
		}
	}
	return settings
}

// typedArgs gives each argument the type that it will be read as.
func (k *keyedRun) typedArgs() []db.Value {
	args, types := append([]db.Value(nil), k.args...), k.prepared.description.Params
	for i := range min(len(args), len(types)) {
		if args[i].Type == 0 {
			args[i].Type = types[i]
		}
	}
	return args
}

// try makes one attempt. again says that it has left no trace, and that another may succeed.
func (k *keyedRun) try() (reply once.Reply, again bool, err error) {
	k.txn.NoteAttempt()
	numbers := k.runner.sessionNumbers
	k.owns = k.txn.Enclose(k.options)
	guarded := !k.owns && !k.proxy.traits.ErrorFailsTransaction
	if guarded {
		if err := k.txn.Savepoint(keyedSavepoint); err != nil {
			return reply, false, err
		}
	}
	fresh, err := k.claimKey(k.key, k.request)
	if again = isRace(err); fresh {
		reply, err = k.runFirst()
		again = err != nil && sqlerr.From(err).Stale
	}
	switch {
	case k.owns && fresh && err == nil:
		_, err = k.txn.Commit(false)
	case k.owns:
		k.txn.Rollback(false)
	case guarded:
		// The savepoint is gone if the whole transaction is, which err has told.
		if err != nil {
			_ = k.txn.RollbackTo(keyedSavepoint)
		}
		_ = k.txn.Release(keyedSavepoint)
	}
	if err != nil {
		k.runner.sessionNumbers = numbers // if it has committed after all, a replay sets them
	}
	if fresh || err != nil {
		return reply, again && k.owns, err
	}
	return k.replay()
}

// isRace reports an error of a claim that only another claim of the same key has caused.
func isRace(err error) bool {
	return sqlerr.Is(err, sqlerr.SchemaChanged) || sqlerr.Is(err, sqlerr.Deadlock)
}

// claimKey spends a key in the open transaction, and is false if it is spent already.
func (s *session) claimKey(key once.Key, request once.Request) (fresh bool, err error) {
	if s.txn.UnderTableLocks() {
		return false, sqlerr.Refuse("cannot use an idempotency key under LOCK TABLES", "it could not commit together with the write", "send UNLOCK TABLES first")
	}
	err = s.writeOwn(key.Shard, func(conn db.Conn, cancelled <-chan struct{}) (changed bool, err error) {
		fresh, err = s.proxy.keys.Claim(cancelled, conn, key, request)
		return fresh, err
	})
	if fresh = fresh && err == nil; fresh {
		freshKeys.Inc()
	}
	return fresh, err
}

// writeOwn changes one of Riffle's tables on a shard, in the open transaction.
func (s *session) writeOwn(shard int, write func(conn db.Conn, cancelled <-chan struct{}) (changed bool, err error)) error {
	use, err := s.txn.Begin(txn.Write, client.Options{})
	if err != nil {
		return err
	}
	use.For(txn.OwnRecords)
	conn, err := use.Conn(shard)
	if err == nil {
		var changed bool
		if changed, err = write(conn, use.Cancelled()); !changed && err == nil {
			use.Unchanged(shard)
		}
	}
	return use.End(err)
}

// runFirst runs the statement, and stores its reply beside its key.
func (k *keyedRun) runFirst() (reply once.Reply, err error) {
	var rows db.Rows
	if err = k.checkStorage(); err != nil {
		return reply, err
	}
	earlierID := k.runner.lastInsertID
	if k.prepared != nil {
		rows, err = k.prepared.Run(k.args, k.options)
	} else {
		rows, err = k.runPlannable(k.statement, k.options)
	}
	if err == nil {
		reply, err = once.ReadReply(rows)
	}
	if err != nil {
		return reply, err
	}
	if id := k.runner.lastInsertID; id != earlierID || id == int64(reply.Outcome.InsertID) {
		reply.LastInsertID = id
	}
	encoded, err := reply.Encode(k.statement.Verb)
	if err == nil && encoded != "" {
		err = k.writeOwn(k.key.Shard, func(conn db.Conn, _ <-chan struct{}) (_ bool, err error) {
			if sql := k.proxy.keys.RecordReply(k.key, encoded); k.owns && k.txn.CommitChecksQueue() {
				conn.Queue(sql) // it shares the commit's round trip
			} else {
				_, err = db.Exec(conn, sql)
			}
			return true, err
		})
	}
	if err == nil && !k.owns {
		k.keepPending(once.Record{Request: k.request, Reply: encoded})
	}
	return reply, err
}

// checkStorage refuses a write that would stay if its key were rolled back.
func (k *keyedRun) checkStorage() error {
	p := k.planned
	if p == nil {
		return nil
	}
	for _, table := range p.reach.Used {
		if table.ForeignStorage == "" {
			continue
		}
		changes := catalog.ReadChanges(k.statement.SQL, k.Settings().Mode)
		maps.Copy(changes, p.reach.Changes)
		for change := range changes {
			if strings.EqualFold(change.Table, table.Name.Name) {
				return sqlerr.Refuse("cannot use an idempotency key to write to "+table.Name.Name+", whose storage engine is "+table.ForeignStorage,
					"the write could not commit together with the key", "use ALTER TABLE … ENGINE=InnoDB")
			}
		}
	}
	return nil
}

// pendingKeys are those of the open transaction, which no other connection can read yet.
// An entry may outlast a rollback, so it counts only while a claim finds its key spent.
type pendingKeys struct {
	records map[string]*once.Record
	bytes   int
}

func (k *keyedRun) keepPending(record once.Record) {
	const entryOverhead = 160
	s, pending := k.session, &k.pendingKeys
	if pending.records == nil {
		pending.records = map[string]*once.Record{}
		s.txn.AfterCommit(func() { s.pendingKeys = pendingKeys{} })
	}
	delete(pending.records, k.key.ID)
	if pending.bytes += entryOverhead + len(record.Reply); pending.bytes <= maxPendingBytes {
		pending.records[k.key.ID] = &record
	}
}
