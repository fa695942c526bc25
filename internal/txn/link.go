package txn

import (
	"errors"
	"slices"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// A link is the session's use of one shard.
type link struct {
	lease   *pool.Lease
	users   int  // open statements
	locked  bool // it holds the session's table locks
	pinned  bool
	doubt   bool // what pinned it may be gone
	tainted bool
	// beforeLeaving runs once neither a statement nor the transaction uses it.
	beforeLeaving func(db.Conn)
	branch
}

// hold makes a lease the session's, so that a cancel reaches it.
func (s *Session) hold(lease *pool.Lease) {
	s.mu.Lock()
	s.held = append(s.held, lease)
	s.mu.Unlock()
	lease.Conn.Attach(s.listener, s.meter)
}

func (s *Session) giveBack(lease *pool.Lease) {
	s.settle(lease)
	s.keepTraces(lease.Conn)
	lease.Conn.Attach(nil, nil)
	s.unhold(lease)
	lease.Release()
}

func (s *Session) unhold(lease *pool.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.held, lease)
	s.held = slices.Delete(s.held, i, i+1)
}

// connect returns the link to a shard, with a connection.
func (s *Session) connect(shard int) (*link, error) {
	l := &s.links[shard]
	if l.lease == nil {
		get := (*pool.Pool).Get
		if s.tx.extent >= oneBatch && len(s.tx.joined) > 0 || slices.ContainsFunc(s.links[shard:], func(l link) bool { return l.lease != nil }) {
			get = (*pool.Pool).GetUrgently
		}
		lease, err := s.checkLease(get(s.pools[shard], s.settings.Key, s.cancel))
		if err != nil {
			return nil, err
		}
		l.lease = lease
		s.hold(lease)
	}
	return l, nil
}

func (s *Session) adopt(lease *pool.Lease) {
	lease.Conn.Adopt(s.settings)
	lease.Settings = s.settings.Key
}

// BeforeLeavingHome has ask run on the first shard's connection, which is in use, when its work and its transaction have ended.
func (s *Session) BeforeLeavingHome(ask func(db.Conn)) { s.links[0].beforeLeaving = ask }

// letGo returns a shard's connection to its pool, unless something still needs it.
func (s *Session) letGo(shard int) {
	l := &s.links[shard]
	if l.lease == nil || l.users > 0 || l.joined {
		return
	}
	if ask := l.beforeLeaving; ask != nil {
		l.beforeLeaving = nil
		ask(l.lease.Conn)
	}
	if (l.pinned || l.locked) && s.staysPinned(shard) {
		return
	}
	if l.tainted {
		l.lease.Conn.Taint()
	}
	s.giveBack(l.lease)
	*l = link{}
}

func (s *Session) staysPinned(shard int) bool {
	l := &s.links[shard]
	if l.lease.Conn.Broken() {
		s.orphan(shard)
		return false
	}
	if l.locked || !l.doubt {
		return true
	}
	l.doubt = false
	holds, err := s.m.Engine.HoldsState(l.lease.Conn, s.pins)
	if l.tainted = true; holds || err != nil {
		return true
	}
	if shard == 0 {
		s.pins = db.Pins{}
	}
	return false
}

func (s *Session) orphan(shard int) {
	s.orphaned = sqlerr.Down(s.m.shardName(shard), errors.New("this session's locks, temporary tables or settings were lost")).WithHint("reconnect")
}
