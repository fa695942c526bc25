// Package txn keeps one client's shard connections, settings and transaction, and makes commits
// across shards atomic. docs/transactions.md gives the guarantees and the protocol.
package txn

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"riffle/internal/bug"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/wait"
	"riffle/pool"
	"riffle/shardmap"
)

// loginSettingsLast is how long the settings that a login starts with are remembered.
const loginSettingsLast = 5 * time.Second

// Options configure a Manager. All are required.
type Options struct {
	Engine  Engine
	Cluster *cluster.Cluster
	Pools   *pool.Pools
	// Logins are all that clients may use. The first is that of the shard URLs.
	Logins []db.Login
	// Timeout bounds Riffle's own short statements.
	Timeout time.Duration
}

// Manager is what all sessions share. In the background it notices clients that hang up,
// ends deadlocks across shards, and finishes commits that were left half done.
type Manager struct {
	Options
	traits   db.Traits
	prefix   string // of this cluster's transactions
	instance string // tells this process from every other Riffle
	serial   atomic.Uint64
	tick     atomic.Int64 // the watchdog's clock, which starts at 1
	shards   []shardmap.Shard
	tables   db.CommitTables
	allowed  sync.Map // of grantee
	staging  sync.Map // from grantee to qualifier
	restores restores
	cuts     cuts
	logins   atomic.Pointer[[]db.Login] // all that there have been

	loginSettings *otter.Cache[loginKey, reading]

	mu       sync.Mutex
	sessions map[*Session]struct{}

	stop     context.CancelFunc
	stopping <-chan struct{}
	running  sync.WaitGroup

	// awaiting has a token for each call of AwaitCommits that is at work.
	awaiting chan struct{}
}

// NewManager creates its tables on the shards, and starts the background work.
func NewManager(o Options) (*Manager, error) {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	ctx, stop := context.WithCancel(context.Background())
	m := &Manager{
		Options:  o,
		traits:   o.Engine.Traits(),
		prefix:   idPrefix(o.Cluster.ID()),
		instance: strconv.FormatUint(binary.BigEndian.Uint64(random[:]), 36),
		shards:   o.Cluster.Map().Shards,
		tables: db.CommitTables{
			Decisions: o.Cluster.OwnTable("decisions"), Gates: o.Cluster.OwnTable("gates"), Waiters: o.Cluster.OwnTable("waiters"),
		},
		sessions: map[*Session]struct{}{},
		restores: restores{own: map[*Session]string{}},
		awaiting: make(chan struct{}, maxAwaiting),
		stop:     stop,
		stopping: ctx.Done(),
		loginSettings: otter.Must(&otter.Options[loginKey, reading]{
			MaximumSize:      1024,
			ExpiryCalculator: otter.ExpiryWriting[loginKey, reading](loginSettingsLast),
		}),
	}
	m.logins.Store(&o.Logins)
	err := o.Cluster.OnEachShard(m.welcome)
	if err != nil {
		m.Close()
		return nil, err
	}
	m.tick.Store(1)
	m.every(tickLength, m.watchClients)
	if m.shardCount() > 1 {
		m.every(deadlockEvery, (&detector{Manager: m}).round)
		m.every(recoverEvery, (&recovery{Manager: m}).round)
		m.every(renewRestoresEvery, m.renewRestores)
	}
	return m, nil
}

// AddLogins makes further logins known. Those that are gone may still own prepared transactions. One goroutine calls it.
func (m *Manager) AddLogins(logins []db.Login) {
	all := slices.Clone(*m.logins.Load())
	for _, login := range logins {
		if !slices.Contains(all, login) {
			all = append(all, login)
		}
	}
	m.logins.Store(&all)
}

// Close stops the background work. It leaves the pools open.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
	m.loginSettings.StopAllGoroutines()
}

func (m *Manager) every(period time.Duration, work func()) {
	loop := func() {
		for wait.For(m.stopping, period) {
			work()
		}
	}
	m.running.Go(func() { bug.Persist(m.stopping, loop) })
}

func (m *Manager) shardCount() int            { return len(m.shards) }
func (m *Manager) shardName(shard int) string { return m.shards[shard].Name }

// onEveryShard calls work for all shards at once, and waits for it.
func (m *Manager) onEveryShard(work func(shard int)) {
	var calls sync.WaitGroup
	for shard := range m.shardCount() {
		calls.Go(func() {
			defer bug.Recover(nil)
			work(shard)
		})
	}
	calls.Wait()
}

// admin lends one of Riffle's own connections, for a bounded time.
func (m *Manager) admin(shard int, use func(db.Conn) error) error {
	return m.Cluster.Recovering(shard, func(conn db.Conn) error {
		defer m.bound(conn)()
		return use(conn)
	})
}

// bound cancels what is asked of conn, if lift is not called in time.
// A deadline alone would leave the server waiting for its lock, unaware that the connection is closed.
func (m *Manager) bound(conn db.Conn) (lift func()) {
	cancelled := make(chan struct{})
	timer := time.AfterFunc(m.Timeout/2, func() {
		defer close(cancelled)
		conn.Cancel()
	})
	return func() {
		if !timer.Stop() {
			<-cancelled
		}
	}
}

// exec runs one statement of Riffle's own on a shard.
func (m *Manager) exec(shard int, sql string) error {
	return m.admin(shard, func(conn db.Conn) error {
		_, err := db.Exec(conn, sql)
		return err
	})
}
