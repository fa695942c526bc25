package txn_test

import (
	"net"
	"testing"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/cluster/clustertest"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
)

func TestSessions(t *testing.T) {
	clustertest.Run(t, []clustertest.Case{
		{Name: "settings follow their client alone", Run: withRig(1, settingsFollow)},
		{Name: "savepoints cover shards that join later", Run: withRig(1, savepoints)},
		{Name: "errors have their engine's effect", Run: withRig(1, errorsInTransactions)},
		{Name: "transactions begin in their engine's ways", Run: withRig(1, beginnings)},
		{Name: "a private snapshot needs no second pooled connection", Run: withRig(1, privateSnapshot)},
		{Name: "a temporary table pins, and leaves with its client", Run: withRig(1, pinning)},
		{Name: "table locks outlast the transactions under them", Run: withRig(1, tableLocks)},
		{Name: "a cancel or a hang-up stops the shards", Run: withRig(1, interruptions)},
		{Name: "a dismissal is no hang-up", Run: withRig(1, dismissal)},
		{Name: "a statement on several shards fails whole", Run: withRig(1, failsWhole)},
		{Name: "a login with few grants commits across shards", Run: withRig(1, fewGrants)},
		{Name: "a snapshot never sees half a commit", Run: withRig(4, consistentCut)},
		{Name: "a deadlock across shards has one victim", Run: withRig(2, deadlock)},
		{Name: "a schema change between two connections of one session", Run: withRig(2, deadlockWithSchemaChange)},
		{Name: "transactions that wait for each other's connections go on", Run: withRig(1, poolCycle)},
		{Name: "recovery follows the decision", Run: withRig(2, recovery)},
		{Name: "a lost shard loses the whole transaction", Run: withRig(1, lostShard)},
		{Name: "a commit needs the locks of the shards that it has read", Run: withRig(1, lostLocks)},
		{Name: "settings that cannot be read back hide no commit, and are not dropped", Run: withRig(1, unreadSettings)},
		{Name: "a batch that asks for a snapshot gets one cut", Run: withRig(1, cutOfBatch)},
		{Name: "commits stay whole while shards crash", Run: withRig(4, crashes)},
	})
}

func TestLeasingAllocatesNothing(t *testing.T) {
	server, err := localdb.Start(t.Context(), localdb.Options{Engine: localdb.Postgres})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop() })
	shards := &clustertest.Shards{T: t, Engine: localdb.Postgres, URLs: []string{server.URL(localdb.Database), server.URL("other")}}
	shards.Must(server.CreateDatabase("other"))
	s := (&rig{Shards: shards}).another(1).session()
	s.must(txn.Read, "SELECT 1")
	if n := testing.AllocsPerRun(1000, func() {
		st, _ := s.Begin(txn.Read, alone)
		_, err := st.Conn(0)
		if st.End(err) != nil {
			t.Fail()
		}
	}); n != 0 {
		t.Fatalf("%v allocations a statement", n)
	}
}

func settingsFollow(r *rig) {
	a, b := r.session(), r.session()
	name, show := r.Pick("app.x", "@x"), r.Pick("SELECT current_setting('app.x', true)", "SELECT @x")
	a.set("SET "+name+" = 'one'", name)
	r.equal(a.must(txn.Read, show, show), "[[one]][[one]]")
	r.equal(b.must(txn.Read, show, show), "[[]][[]]")

	a.begin()
	a.must(txn.Read, balance, balance)
	a.set("SET "+name+" = 'two'", name)
	r.equal(a.must(txn.Read, show, show), "[[two]][[two]]")
	a.Rollback(false)
	r.equal(a.must(txn.Read, show, show), r.Pick("[[one]][[one]]", "[[two]][[two]]"))
	if r.Engine == localdb.Postgres {
		a.begin()
		a.set("SET app.x = 'kept'", name)
		a.set("SET LOCAL app.x = 'local'", name)
		r.Must(a.SetTransaction(db.TxOptions{Isolation: db.RepeatableRead}, alone))
		r.Must(a.Savepoint("p"))
		a.set("SET app.x = 'undone'", name)
		r.equal(a.must(txn.Read, show, show), "[[undone]][[undone]]")
		r.Must(a.RollbackTo("p"))
		r.equal(a.must(txn.WriteAtomic, show, show), "[[local]][[local]]")
		r.Must(a.commit())
		r.equal(a.must(txn.Read, show, show), "[[kept]][[kept]]")
	}
	a.Reset()
	r.equal(a.must(txn.Read, show, show), "[[]][[]]")
}

func savepoints(r *rig) {
	s := r.session()
	s.begin()
	s.must(txn.Write, add(1, 1))
	r.Must(s.Savepoint("a"))
	r.Must(s.Savepoint("b"))
	s.must(txn.WriteAtomic, add(10, 1), add(10, 1))
	r.Must(s.Release("b"))
	r.Must(s.Savepoint("c"))
	r.Refused(s.try(txn.Write, "", add(-500, 1)), "")
	r.Must(s.RollbackTo("c"))
	r.equal(s.must(txn.Read, balance, balance), "[[111]][[110]]")
	r.Must(s.RollbackTo("a"))
	r.Refused(s.RollbackTo("c"), sqlerr.NoSavepoint)
	r.Must(s.commit())
	r.equal(r.balances(), "[[101]][[100]]")
}

func errorsInTransactions(r *rig) {
	s := r.session()
	r.Must(s.transfer(1))
	r.Refused(s.try(txn.WriteAtomic, add(5, 1), add(-500, 1)), "")
	if r.Engine == localdb.Postgres {
		r.Refused(s.try(txn.Read, balance), sqlerr.FailedTransaction)
		if s.Status() != client.Failed || r.lent() != 0 {
			r.Fatal("a failed transaction should hold no connection")
		}
	}
	r.Must(s.commit())
	r.equal(r.balances(), r.Pick("[[100]][[100]]", "[[99]][[101]]"))

	r.Must(s.Begins(db.TxOptions{Isolation: db.Serializable}))
	s.must(txn.Read, "", balance)
	r.Refused(s.try(txn.Read, balance), sqlerr.Unsupported, "SERIALIZABLE")
}

func beginnings(r *rig) {
	s := r.session()
	if r.Engine == localdb.Postgres {
		for _, amount := range []int{-500, 1} {
			_, _ = s.run(txn.Write, client.Options{}, nil, add(1, 1))
			_ = s.try(txn.Write, "", add(amount, 1))
			r.equal(r.balances(), "[[100]][[100]]")
			r.Must(s.Sync())
		}
	} else {
		r.Must(s.SetTransaction(db.TxOptions{ReadOnly: db.On}, alone))
		r.Refused(s.try(txn.Write, add(1, 1)), "25006")
		r.Must(s.SetAutocommit(false))
		s.must(txn.Write, add(1, 1))
		s.begin() // which commits
		s.must(txn.Write, "", add(1, 1))
		r.equal(r.balances(), "[[101]][[100]]")
		r.Must(s.SetAutocommit(true))
	}
	r.equal(r.balances(), "[[101]][[101]]")
	r.Must(s.Begins(db.TxOptions{ReadOnly: db.On}))
	_, err := s.Commit(true)
	r.Must(err)
	r.Refused(s.try(txn.Write, add(1, 1)), "25006")
}

func privateSnapshot(r *rig) {
	s := r.session()
	r.Must(s.Begins(db.TxOptions{Isolation: db.ReadCommitted}))
	s.must(txn.Read, balance)
	st, err := s.Begin(txn.ReadSnapshot, alone)
	r.Must(err)
	conn, err := st.Conn(0)
	r.Must(err)
	for range 2 {
		rows, err := db.Strings(conn, balance)
		r.Must(err)
		r.equal(rows[0][0], "100")
		r.onBoth(add(1, 1))
	}
	r.Must(st.End(nil))
	r.equal(s.must(txn.Read, balance), "[[102]]")
	if s.must(txn.Write, add(1, 1)); s.CanSnapshot() {
		r.Fatal("another connection cannot see this write")
	}
}

func pinning(r *rig) {
	a := r.session()
	pins := func(st *txn.Statement) {
		st.Effects(catalog.Pins, nil)
		if r.Engine == localdb.MySQL {
			st.Pins(db.Pins{Tables: []string{"scratch"}})
		}
	}
	_, err := a.run(txn.Write, alone, pins, "CREATE TEMPORARY TABLE scratch (n int)")
	r.Must(err)
	a.begin()
	a.must(txn.Write, "", add(1, 1))
	a.must(txn.Write, "INSERT INTO scratch VALUES (7)")
	r.Must(a.commit())
	r.equal(a.must(txn.Read, "SELECT n FROM scratch", balance), "[[7]][[101]]")
	if _, err = a.run(txn.Write, alone, pins, "DROP TABLE scratch"); err != nil || r.lent() != 0 {
		r.Fatalf("still pinned: %v", err)
	}
	a.Close()
	r.Refused(r.session().try(txn.Read, "SELECT n FROM scratch"), "scratch")
}

func tableLocks(r *rig) {
	if r.Engine == localdb.Postgres {
		return // its table locks belong to transactions
	}
	s := r.session()
	const lock, locked = "LOCK TABLES accounts WRITE", "SHOW OPEN TABLES WHERE In_use > 0 AND `Table` = 'accounts'"
	_, err := s.run(txn.Read, alone, func(st *txn.Statement) { st.For(txn.LockingTables) }, lock, lock)
	r.Must(err)
	r.Refused(s.try(txn.WriteAtomic, add(1, 1), add(-500, 1)), "")
	s.LockedTables([]string{lock, lock}, "accounts")
	r.Refused(s.try(txn.WriteAtomic, add(5, 1), add(5, 1)), sqlerr.Unsupported, "LOCK TABLES")
	r.Must(s.UseTableLocks(txn.AnnouncesLoad))
	r.Must(s.UseTableLocks(txn.Loads))
	s.must(txn.WriteAtomic, add(1, 1), add(2, 1))
	r.equal(r.ask(0, "SELECT count(*) FROM "+r.manager.Cluster.OwnTable("decisions")), "[[1]]")
	r.Must(s.UseTableLocks(txn.Relies))
	s.must(txn.Write, add(10, 1))
	r.Must(s.UseTableLocks(txn.Loads))
	r.Refused(s.try(txn.WriteAtomic, add(5, 1), add(5, 1)), sqlerr.Unsupported)
	r.equal(s.must(txn.ReadSnapshot, balance, balance), "[[111]][[102]]")
	if r.ask(0, locked) == "[]" || r.ask(1, locked) == "[]" {
		r.Fatal("the locks are gone")
	}
	r.Must(s.UnlockTables())
	if r.equal(r.balances(), "[[111]][[102]]"); r.lent() != 0 {
		r.Fatal("the connections are still held")
	}
}

// connected gives a session, and its client's end of the socket.
func (r *rig) connected() (session, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Must(err)
	defer func() { _ = listener.Close() }()
	far, err := net.Dial("tcp", listener.Addr().String())
	r.Must(err)
	near, err := listener.Accept()
	r.Must(err)
	r.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return r.sessionOf(app, near), far
}

func dismissal(r *rig) {
	s, _ := r.connected()
	s.Dismiss()
	r.equal(s.must(txn.Read, r.Pick("SELECT 0 FROM pg_sleep(0.6)", "SELECT sleep(0.6)")), "[[0]]")
}

func interruptions(r *rig) {
	s, far := r.connected()
	sleep := r.Pick("SELECT pg_sleep(20)", "SELECT sleep(20) FROM accounts ORDER BY 1")
	sleepers := r.Pick("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'")
	for _, stop := range []func(){s.Cancel, func() { _ = far.Close() }} {
		s.must(txn.Read, balance, balance)
		st, err := s.Begin(txn.Read, alone)
		r.Must(err)
		conns, err := st.Conns(nil, []int{1, 0})
		r.Must(err)
		var replies []db.Rows
		for _, conn := range conns {
			replies = append(replies, conn.Start(&db.Query{SQL: sleep}))
			conn.Flush()
		}
		r.eventually(func() bool { return r.ask(0, sleepers)+r.ask(1, sleepers) == "[[1]][[1]]" })
		started := time.Now()
		go stop()
		for _, rows := range replies {
			_, err = db.Each(rows, nil)
		}
		if st.End(err) == nil || time.Since(started) > 5*time.Second || r.lent() != 0 {
			r.Fatalf("error %v after %v, with %d connections lent", err, time.Since(started), r.lent())
		}
		r.eventually(func() bool { return r.ask(0, sleepers)+r.ask(1, sleepers) == "[][]" })
	}
}
