package txn

import (
	"time"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
)

// replicaSafe are the effects that mean the same on a replica.
const replicaSafe = catalog.Aggregate | catalog.SetReturning | catalog.Volatile | catalog.Clock

// PreferReplicas lets a query run on replicas that lag by no more than this and have the session's own writes,
// if it stands alone. It comes after Effects, and before the first connection is asked for.
func (st *Statement) PreferReplicas(lag time.Duration, o client.Options) {
	s := st.s
	if !s.standsAlone() || o.Paused || o.Hold || st.scope >= Write || st.effects&^replicaSafe != 0 {
		return
	}
	if st.replicasFrom = time.Now().Add(-lag); s.lastWrite.After(st.replicasFrom) {
		st.replicasFrom = s.lastWrite
	}
}

// standsAlone reports whether the open statement owes nothing to the session but its login and settings.
func (s *Session) standsAlone() bool {
	return !s.InTransaction() && s.open == 1 && !s.links[0].pinned && s.locks == nil && s.next == db.TxOptions{} && s.settings.Isolation != db.Serializable
}

// UsedReplica reports whether the statement has been given a connection to a replica.
func (st *Statement) UsedReplica() bool { return st.onReplica }

// connectReplica gives the session a connection to a replica of the shard, if one will do and has one free.
func (st *Statement) connectReplica(shard int) {
	s := st.s
	url := s.m.Cluster.Replica(shard, st.replicasFrom, int(s.number)/len(s.links))
	if url == "" || s.links[shard].lease != nil {
		return
	}
	if lease, _ := s.checkLease(s.m.Pools.Replica(s.login, shard, url).TryGet(s.settings.Key, s.cancel)); lease != nil { // else the primary serves
		s.links[shard].lease, st.onReplica = lease, true
		s.hold(lease)
		replicaReads.Inc()
	}
}

// poolCheck says why a statement cannot use a shard, if so.
func (st *Statement) poolCheck(shard int) error {
	err := st.s.m.Pools.Check(shard)
	if err != nil && !st.replicasFrom.IsZero() && st.s.m.Cluster.Replica(shard, st.replicasFrom, 0) != "" {
		return nil
	}
	return err
}
