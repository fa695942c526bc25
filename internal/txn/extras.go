package txn

import (
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/pool"
)

// A statement's extras are the connections that it uses beside the session's own.

// privateConn returns a connection beside the client's, in a REPEATABLE READ transaction that lasts until End.
func (st *Statement) privateConn(shard int) (db.Conn, error) {
	s := st.s
	for _, lease := range st.aside {
		if lease.Shard() == shard {
			return lease.Conn, nil
		}
	}
	if s.links[shard].lease == nil {
		if err := s.m.Pools.AwaitResume(shard, s.cancel); err != nil {
			return nil, err
		}
	}
	// It never waits for the main pool, whose connections this very client may hold.
	reserve := s.m.Pools.Group(s.login, pool.Reserve)[shard]
	lease, err := reserve.TryGet(s.settings.Key, s.cancel)
	if lease == nil && err == nil {
		lease, err = s.pools[shard].TryGet(s.settings.Key, s.cancel)
	}
	if lease == nil && err == nil {
		lease, err = reserve.Get(s.settings.Key, s.cancel)
	}
	if lease, err = s.checkLease(lease, err); err != nil {
		return nil, err
	}
	s.hold(lease)
	s.adopt(lease)
	st.prime(lease)
	st.aside = append(st.aside, lease)
	for _, sql := range s.m.Engine.Begin("", db.TxOptions{Isolation: db.RepeatableRead, ReadOnly: db.On}) {
		lease.Conn.Queue(sql)
	}
	return lease.Conn, nil
}

// Scratch returns a further connection, outside the transaction and with the session's login and settings.
// End drops what was staged on it.
func (st *Statement) Scratch() (db.Conn, error) { return st.ScratchOn(st.s.firstUp(0)) }

// ScratchOn is Scratch on a given shard, for a query that reads what no other holds. The first call decides the shard.
func (st *Statement) ScratchOn(shard int) (db.Conn, error) {
	if s := st.s; st.scratch == nil {
		lease, err := s.checkLease(s.m.Pools.Group(s.login, pool.Scratch)[shard].Get(s.settings.Key, s.cancel))
		if err != nil {
			return nil, err
		}
		s.hold(lease)
		st.scratch = lease
		st.adopt(lease)
		st.prime(lease)
	}
	return st.scratch.Conn, nil
}

// StagedName gives the name under which the session's login may stage a table on its Scratch connection.
func (st *Statement) StagedName(table string) (string, error) {
	m, key := st.s.m, grantee{st.scratch.Shard(), st.s.login.User}
	if qualifier, known := m.staging.Load(key); known {
		return qualifier.(string) + table, nil
	}
	var qualifier string
	err := m.admin(key.shard, func(admin db.Conn) (err error) {
		qualifier, err = m.Engine.AllowStaging(admin, st.scratch.Conn)
		return err
	})
	if err == nil {
		m.staging.Store(key, qualifier)
	}
	return qualifier + table, err
}

func (st *Statement) dropExtras() {
	s := st.s
	calls := make([]call, len(st.aside))
	for i, lease := range st.aside {
		calls[i] = call{conn: lease.Conn, sql: s.m.Engine.Rollback(""), undoes: true}
	}
	_ = exchange(calls) // the pool closes a connection that is still in its transaction
	if st.scratch != nil {
		st.scratch.Conn.Unstage()
		st.aside = append(st.aside, st.scratch)
	}
	for _, lease := range st.aside {
		if st.effects&(catalog.SetsSettings|catalog.Pins) != 0 {
			lease.Conn.Close()
		}
		s.giveBack(lease)
	}
}
