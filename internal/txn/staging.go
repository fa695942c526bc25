package txn

import "riffle/internal/db"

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
