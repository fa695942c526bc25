package txn

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// Session is one client's connections, settings and transaction. Only Cancel may be called from another goroutine.
//
// It holds a shard's connection while a statement uses it, while the shard takes part in the transaction,
// and while state that cannot follow the client pins it.
type Session struct {
	m        *Manager
	login    db.Login
	pools    pool.Group
	socket   net.Conn
	listener db.Listener
	meter    netbuf.Meter
	// favourite is the shard for statements that any can answer. Sessions differ in it, which spreads that work.
	favourite int
	number    int64
	// lastWrite is a time after the session's latest commit, which a replica must have reached.
	lastWrite time.Time

	user *pool.User
	// userChanges and defaults are the user's, as they were when the settings were read.
	userChanges, defaults int64

	startup           []db.Setting
	atLogin, settings *db.Settings
	traces            []string // see db.Conn.Traces
	autocommit        bool
	next              db.TxOptions // from SET TRANSACTION, for the next transaction
	attempts          attempts
	listening         bool
	// orphaned is set once a pinned connection is lost. The client's locks and temporary tables went with it.
	orphaned error

	locks *tableLocks
	pins  db.Pins

	links []link
	tx    transaction
	spare []*Statement
	open  int // statements and commits under way

	rowsRead int64
	trace    []db.Usage // by shard, during Trace

	// busySince is the watchdog's tick at which the latest of them began, or 0 if none is open.
	busySince atomic.Int64
	// idleSince is the tick at which the last of them ended, or the transaction began.
	idleSince     atomic.Int64
	inTransaction atomic.Bool // that outlasts a statement
	// dismissed says that its socket looks hung up by Riffle's own doing.
	dismissed atomic.Bool
	// waiting is its seat in a convoy while another session has the connection. Whoever takes it from here wakes the session.
	waiting atomic.Pointer[seat]
	// interrupted is why the running statement was told to stop.
	interrupted atomic.Pointer[sqlerr.Error]

	// mu guards what other goroutines look at. A cancel holds it throughout,
	// so that no connection passes to another client while a cancel is on its way to it.
	mu     sync.Mutex
	held   []*pool.Lease
	cancel chan struct{}
	phase  phase
}

// Open starts a session. It fails if a shard rejects the login or its start-up settings.
func (m *Manager) Open(login db.Login, hello client.Hello, meter netbuf.Meter) (*Session, error) {
	serial := int(m.serial.Add(1))
	s := &Session{
		m: m, login: login, pools: m.Pools.Group(login, pool.Main), socket: hello.Socket, listener: hello.Listener, meter: meter,
		favourite: serial % m.shardCount(), number: int64(serial), autocommit: true,
		links: make([]link, m.shardCount()), cancel: make(chan struct{}),
		user: m.Pools.User(login.User), startup: hello.Startup,
	}
	s.userChanges = s.user.Changes()
	read, err := s.loginSettings(m.Engine.StartupSettings(s.startup), s.userChanges, true)
	if err != nil {
		return nil, err
	}
	s.atLogin, s.settings, s.defaults = read.settings, read.settings, read.defaults
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sessions[s] = struct{}{}
	return s, nil
}

func settingsKey(settings *db.Settings) string {
	if settings == nil {
		return ""
	}
	return settings.Key
}

// Settings is the session's current state.
func (s *Session) Settings() *db.Settings { return s.settings }

// Autocommit is false after SET autocommit = 0.
func (s *Session) Autocommit() bool { return s.autocommit }

// AnyShard returns a shard that is up, preferring one that the session holds already.
func (s *Session) AnyShard() int {
	if s.tx.changedSettings {
		return s.tx.setter
	}
	if len(s.tx.joined) > 0 {
		return s.tx.joined[0]
	}
	if s.links[0].lease != nil {
		return 0
	}
	return s.firstUp(s.favourite)
}

// HomeShard returns the first shard or, while that is down, a stand-in that can answer for the catalog.
func (s *Session) HomeShard() int {
	if s.links[0].lease != nil {
		return 0
	}
	return s.firstUp(0)
}

func (s *Session) firstUp(from int) int {
	for i := range s.links {
		if shard := (from + i) % len(s.links); s.m.Pools.Health(shard) == nil && !s.m.Pools.Paused(shard) {
			return shard
		}
	}
	return from
}

// Listen says that notifications may come on the first shard's pinned connection.
func (s *Session) Listen() { s.listening = true }

// Listening reports whether Listen has been called.
func (s *Session) Listening() bool { return s.listening }

// Watch passes notifications on until stop returns. It returns nil if none can come now.
// A listener may never send another statement, so it is disconnected as soon as its shard connection is lost.
func (s *Session) Watch() (stop func()) {
	switch l := &s.links[0]; {
	case !s.listening:
	case s.orphaned != nil, l.pinned && l.lease.Conn.Broken():
		s.disconnect()
	case l.pinned && l.users == 0 && !l.joined:
		return l.lease.Conn.Watch(s.disconnect)
	}
	return nil
}

func (s *Session) disconnect() {
	if s.socket != nil {
		_ = s.socket.Close()
	}
}

// Reset rolls back, and returns the session to its state at login.
func (s *Session) Reset() {
	defer s.endRestore(s.locks)
	s.locks, s.pins = nil, db.Pins{}
	for shard := range s.links {
		// Closing is the one wipe that leaves nothing, and it frees the session's locks at once.
		if l := &s.links[shard]; l.pinned || l.locked {
			l.lease.Conn.Close()
			l.pinned, l.locked = false, false
		}
	}
	s.Rollback(false)
	for shard := range s.links {
		s.letGo(shard)
	}
	s.settings, s.autocommit, s.next, s.listening, s.orphaned = s.atLogin, true, db.TxOptions{}, false, nil
}

// Close ends the session, also in the midst of a statement. It is idempotent.
func (s *Session) Close() {
	if s.open == 0 {
		s.Reset()
	}
	held := s.held
	s.Discard()
	for _, lease := range held {
		lease.Conn.Attach(nil, nil) // which releases its buffers
	}
}

// Discard ends the session with no trust in its state, as after a panic. Closing its connections rolls back
// what they have not committed, and recovery finishes what they have prepared.
func (s *Session) Discard() {
	defer s.endRestore(s.locks)
	s.m.mu.Lock()
	delete(s.m.sessions, s)
	s.m.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelHeld()
	for _, lease := range s.held {
		lease.Discard()
	}
	s.held, s.tx = nil, transaction{}
	clear(s.links)
}
