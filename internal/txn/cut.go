package txn

import (
	"slices"
	"sync"
	"time"

	"riffle/internal/bug"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// A cut is a moment at which no commit across shards is half done: every shard's gate is closed, so nothing more
// is decided, and all that was decided has committed everywhere. Sessions that need one at the same time share it.
type cut struct {
	ready   chan struct{}
	err     error
	closed  []bool // by shard; false for one that is down
	members sync.WaitGroup
}

type cuts struct {
	mu      sync.Mutex
	forming *cut
	turn    sync.Mutex
}

// needsCut reports whether the statement fixes the snapshot of a REPEATABLE READ transaction that is promised one cut.
// Table locks do not, nor do settings.
func (st *Statement) needsCut() bool {
	s, t := st.s, &st.s.tx
	switch {
	case !s.m.traits.RepeatableReadIsSnapshot, st.early:
		return false
	case st.purpose == SessionState && s.m.Engine.SetsWithoutSnapshot(st.names):
		return false
	}
	return t.extent == explicit || t.extent == oneBatch && t.options.Isolation == db.RepeatableRead
}

// openCut joins every shard that is up, and opens all their snapshots on one cut.
func (s *Session) openCut() error {
	m, t := s.m, &s.tx
	if t.cut || t.isolation() != db.RepeatableRead {
		return nil
	}
	// Connections come first, since those who hold the others may be waiting at a gate.
	var calls []call
	for shard := range s.links {
		l, err := s.connect(shard)
		if sqlerr.Is(err, sqlerr.ShardDown) {
			continue
		} else if err != nil {
			return err
		}
		if !l.joined {
			s.join(shard, true)
		}
		if err := m.allow(shard, s.login, l.lease.Conn); err != nil {
			return err
		}
		calls = append(calls, call{shard: shard, conn: l.lease.Conn, sql: []string{m.Engine.TakeSnapshot(m.tables)}})
	}
	if len(calls) > 1 {
		c := m.joinCut()
		defer c.members.Done()
		select {
		case <-c.ready:
		case <-s.cancel:
			return s.interrupted.Load()
		}
		if c.err != nil {
			return c.err
		}
		for _, call := range calls {
			if !c.closed[call.shard] {
				return sqlerr.New(sqlerr.ShardDown, "shard %s was down when this transaction took its snapshot", m.shardName(call.shard))
			}
			call.conn.SetDeadline(time.Now().Add(m.Timeout))
			defer call.conn.SetDeadline(time.Time{})
		}
	}
	err := exchange(calls)
	t.cut = err == nil
	return err
}

func (m *Manager) joinCut() *cut {
	m.cuts.mu.Lock()
	defer m.cuts.mu.Unlock()
	c := m.cuts.forming
	if c == nil {
		c = &cut{ready: make(chan struct{}), closed: make([]bool, m.shardCount())}
		m.cuts.forming = c
		go m.holdCut(c)
	}
	c.members.Add(1)
	return c
}

func (m *Manager) holdCut(c *cut) {
	m.cuts.turn.Lock()
	defer m.cuts.turn.Unlock()
	// Every Riffle closes the gates in the order of the slots.
	order := make([]int, m.shardCount())
	for shard := range order {
		order[shard] = shard
	}
	slices.SortFunc(order, func(a, b int) int { return m.shards[a].Slots[0].First - m.shards[b].Slots[0].First })
	var once sync.Once // a panic may come before the members are served, or after
	serve := func(err error) { once.Do(func() { m.serveCut(c, err) }) }
	defer bug.Recover(serve)
	m.behindGates(c, order, serve)
}

// serveCut lets the members take their snapshots, or tells them why they cannot, and waits until they have.
func (m *Manager) serveCut(c *cut, err error) {
	if c.err = err; err == nil {
		c.err = bug.Catch(func() error { return m.awaitDecided(c) })
	}
	m.cuts.mu.Lock()
	m.cuts.forming = nil
	m.cuts.mu.Unlock()
	close(c.ready)
	c.members.Wait()
}

// behindGates calls work once: while the gates of these shards are closed, or with the reason why they are not.
func (m *Manager) behindGates(c *cut, shards []int, work func(error)) {
	if len(shards) == 0 {
		work(nil)
		return
	}
	shard := shards[0]
	err := m.Cluster.Urgent(shard, func(conn db.Conn) error {
		lift := m.bound(conn)
		err := exchange([]call{{conn: conn, sql: append(m.Engine.Begin("", db.TxOptions{}), m.Engine.CloseGate(m.tables, m.gate(shard)))}})
		if lift(); err != nil {
			return err
		}
		c.closed[shard] = true
		m.behindGates(c, shards[1:], work)
		// A connection that cannot roll back is closed, which opens its gate too.
		_ = exchange([]call{{conn: conn, sql: m.Engine.Rollback(""), undoes: true}})
		return nil
	})
	if sqlerr.Is(err, sqlerr.ShardDown) {
		m.behindGates(c, shards[1:], work)
	} else if err != nil {
		work(errNoCut().Because(err.Error()))
	}
}

func errNoCut() *sqlerr.Error {
	return sqlerr.New(sqlerr.SchemaChanged, "cannot take a snapshot of all shards while a commit across them is unfinished").
		WithHint("run the transaction again")
}

// awaitDecided waits until no branch of a committed transaction is still prepared. It finishes those that linger.
func (m *Manager) awaitDecided(c *cut) error {
	const patience = 20 * time.Millisecond
	for started := time.Now(); time.Since(started) < m.Timeout/2; time.Sleep(time.Since(started) / 4) {
		branches, errs := m.listAllPrepared()
		for shard, err := range errs {
			if err != nil && c.closed[shard] {
				return err
			}
		}
		settled := true
		for _, p := range branches {
			committed, err := m.hasCommitted(p.transaction, p.decider)
			if err != nil {
				return err
			}
			if settled = settled && !committed; committed && time.Since(started) > patience {
				_ = m.finish(p, true) // the next listing shows whether anyone did
			}
		}
		if settled {
			return nil
		}
	}
	return errNoCut()
}
