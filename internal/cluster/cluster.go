// Package cluster keeps Riffle's own state on the shards: which slots and tables each holds,
// the cursor keys, and the version of the catalog. It has connections of its own, apart from the clients' pools.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"riffle/cursor"
	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// Engine is the SQL that a Cluster needs. database is that of the shard URLs.
type Engine interface {
	db.Dialer

	// QuoteTable and QuoteColumn write a user's names into SQL.
	QuoteTable(catalog.Name) string
	QuoteColumn(string) string
	// OwnTable is the SQL name of one of Riffle's tables.
	OwnTable(database, name string) string
	HasOwnTable(conn db.Conn, database, name string) (bool, error)

	// SetUpAdmin makes a new session commit each statement durably and read the latest rows, whatever the server's defaults.
	SetUpAdmin(db.Conn) error
	// TryOwnLock takes a lock of the session, if it is free.
	TryOwnLock(conn db.Conn, database, name string) (unlock func() error, taken bool, err error)
	// LimitLockWaits returns a statement after which a locked table soon gives an error, and one that undoes it.
	LimitLockWaits() (limit, undo string)
	IsLockTimeout(error) bool
	// IsMissingObject reports an unknown table or column.
	IsMissingObject(error) bool

	// CreateState makes a table of unique names and their values, which no other login can read.
	CreateState(conn db.Conn, table string) error
	// StateSQL reads by (name), inserts (name, value) unless the name exists, and swaps (new value, name, old value).
	StateSQL(table string) (read, insert, swap string)

	// FiltersRows reports whether row security applies to conn's reads of a table and, if so, whether that is sure to be empty.
	FiltersRows(conn db.Conn, table catalog.Name) (filtered, empty bool, err error)
	// AllLoginDefaults sums up what sessions get from their logins, or is "" if that cannot be listed.
	AllLoginDefaults(db.Conn) (string, error)

	// ServerRole says whether a server is a primary.
	ServerRole(db.Conn) (db.Role, error)
	// IsDemoted reports a server that is meant to take no writes, but would take this connection's.
	IsDemoted(db.Conn) (bool, error)

	// PrepareObstacle returns why the server cannot take part in a two-phase commit and the fix, or two empty strings.
	PrepareObstacle(db.Conn) (cause, fix string, err error)
	// MissingPrivileges describes what the login lacks for features that can be done without.
	MissingPrivileges(conn db.Conn, otherLogins []string) ([]string, error)
}

// Setup creates another package's tables on a shard. It may have run before, here or on another Riffle,
// but never runs twice at once on one shard.
type Setup func(shard int, conn db.Conn) error

// Cluster is one Riffle's view of the shards. It is safe for concurrent use.
type Cluster struct {
	cfg    *config.Config
	engine Engine
	state  stateTable
	shards []*shard
	sealer cursor.Sealer
	id     string
	loader loader
	lease  lease
	schema atomic.Pointer[shardmap.Schema]

	mu     sync.Mutex
	agreed record // the merge of the records seen

	announceMu sync.Mutex // held while the catalog's version is raised

	followMu  sync.Mutex
	followers []Follower
	mark      int64 // of the last change of logins that they were told of

	setupMu sync.RWMutex // held for reading while a shard is admitted
	setups  []Setup

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open checks the config against the shards and records it there. Shards that are down are checked when
// they return; while all are down, it waits. ctx bounds only the start.
func Open(ctx context.Context, cfg *config.Config, engine Engine) (*Cluster, error) {
	c := newCluster(context.Background(), cfg, engine)
	defer context.AfterFunc(ctx, c.stop)()

	_, err := AwaitShards(c.ctx, func() (struct{}, error) { return struct{}{}, c.start() })
	if err != nil {
		c.Close()
		return nil, err
	}
	for _, s := range c.shards {
		c.keepSurveying(s, s.servers.Load())
		c.keepRunning(func() { c.watch(s) })
	}
	c.keepRunning(c.keepLoaded)
	return c, nil
}

// newCluster reaches no shard yet. The cluster lives until ctx ends, or Close.
func newCluster(ctx context.Context, cfg *config.Config, engine Engine) *Cluster {
	c := &Cluster{cfg: cfg, engine: engine, state: newStateTable(engine, cfg.Database)}
	c.ctx, c.stop = context.WithCancel(ctx)
	c.lease.changed, c.loader.wake = make(chan struct{}), make(chan struct{}, 1)
	for i, s := range cfg.Map.Shards {
		c.shards = append(c.shards, newShard(i, s, cfg.Shards[i]))
	}
	return c
}

// AwaitShards repeats a step of the start for as long as it fails because a shard is down.
func AwaitShards[T any](ctx context.Context, step func() (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		result, err := step()
		if sqlerr.Is(err, sqlerr.ShardDown) {
			slog.Warn("waiting for a shard", "error", err)
			return result, err
		}
		return result, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
}

func (c *Cluster) keepRunning(loop func()) {
	c.workers.Go(func() { bug.Persist(c.ctx.Done(), loop) })
}

// Close ends the background work and the connections.
func (c *Cluster) Close() {
	c.stop()
	c.workers.Wait()
	for _, s := range c.shards {
		s.dropIdle()
	}
}

// ID names the cluster. It is made of letters and digits, and is the same on every Riffle.
func (c *Cluster) ID() string { return c.id }

// Sealer has the cluster's cursor keys.
func (c *Cluster) Sealer() *cursor.Sealer { return &c.sealer }

// Map has the layout and the shards. For tables, ask Schema.
func (c *Cluster) Map() *shardmap.Map { return c.cfg.Map }

// OwnTable is the SQL name of one of Riffle's tables.
func (c *Cluster) OwnTable(name string) string { return c.engine.OwnTable(c.cfg.Database, name) }

// Verified returns nil if a shard is up and holds the slots that the config gives it, else sqlerr.ShardDown.
// It is one atomic load.
func (c *Cluster) Verified(shard int) error { return c.shards[shard].status.Load().unusable }

// CanPrepare returns nil if a shard can take part in a two-phase commit. The refusal names the setting to change.
func (c *Cluster) CanPrepare(shard int) error {
	status := c.shards[shard].status.Load()
	if status.unusable != nil {
		return status.unusable
	}
	return status.cannotPrepare
}

// Ready returns nil if any shard can be used: a Riffle that has lost some still serves the others.
func (c *Cluster) Ready() error {
	for i := range c.shards {
		if c.Verified(i) == nil {
			return nil
		}
	}
	return c.Verified(0)
}

// OnEachShard runs setup now on the shards that are up, and from now on whenever a shard returns, before it is used.
func (c *Cluster) OnEachShard(setup Setup) error {
	c.setupMu.Lock()
	c.setups = append(c.setups, setup)
	c.setupMu.Unlock()
	return c.inParallel(func(s *shard) error {
		if c.Verified(s.index) != nil {
			return nil
		}
		err := c.borrow(s, func(conn db.Conn) error {
			return c.locked(conn, createLock, func() error { return setup(s.index, conn) })
		})
		if sqlerr.Is(err, sqlerr.ShardDown) {
			s.markUnusable(err) // its watcher may have seen no break, and must admit it anew
			return nil
		}
		return s.blame(err)
	})
}

// onLiveShards runs use on all shards at once, and passes over those that are down.
func (c *Cluster) onLiveShards(use func(shard int, conn db.Conn) error) error {
	return c.inParallel(func(s *shard) error {
		err := c.lend(s.index, func(conn db.Conn) error { return use(s.index, conn) })
		if sqlerr.Is(err, sqlerr.ShardDown) {
			return nil
		}
		return s.blame(err)
	})
}

func (c *Cluster) inParallel(visit func(*shard) error) error { return bug.OnEach(c.shards, visit) }

var errClosed = errors.New("the proxy is shutting down")
