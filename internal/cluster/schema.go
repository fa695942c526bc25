package cluster

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

const (
	versionName = "catalog_version"
	// reloadInterval is how long DDL that bypassed Riffle can go unnoticed.
	reloadInterval = 30 * time.Second
	// retryInterval follows a failed load that statements are waiting for.
	retryInterval = 250 * time.Millisecond
	// reloadGap is the least rest between a load and one that a client's unknown name asks for.
	reloadGap = 50 * time.Millisecond
	// catalogTimeouts is the time to read a catalog, in shard time-outs.
	catalogTimeouts = 6
)

// loader runs one load of the catalog at a time.
type loader struct {
	wake    chan struct{}
	changes atomic.Uint64

	mu           sync.Mutex
	began, ended moment // of the last load
	err          error
	revision     int64  // of the record that the schema follows
	covered      uint64 // the changes that the schema is known to follow
}

// Schema returns the schema to plan from. It is a clock reading and two atomic loads, unless a change is being loaded.
func (c *Cluster) Schema() (*shardmap.Schema, error) {
	if !c.lease.valid() {
		if err := c.awaitLease(); err != nil {
			return nil, err
		}
	}
	return c.schema.Load(), nil
}

func (c *Cluster) awaitLease() error {
	timeout := time.After(catalogTimeouts * c.cfg.ShardTimeout)
	for {
		_, news := c.lease.state()
		if c.lease.valid() {
			return nil
		}
		if err := c.Ready(); err != nil {
			return err
		}
		select {
		case <-news:
		case <-c.ctx.Done():
			return sqlerr.New(sqlerr.ShardDown, "%v", errClosed)
		case <-timeout:
			return sqlerr.New(sqlerr.ShardDown, "no shard has confirmed the schema in time").
				WithHint("Riffle's log has the cause")
		}
	}
}

// Reload reads the catalog anew, after a statement named something that it lacks.
// Callers share loads, which rest at least as long as they take.
func (c *Cluster) Reload() (*shardmap.Schema, error) {
	asked := now()
	c.loader.mu.Lock()
	rest := c.loader.ended + max(reloadGap, min(c.loader.ended-c.loader.began, time.Second)) - now()
	answered := c.loader.began > asked
	c.loader.mu.Unlock()
	if !answered {
		time.Sleep(rest)
	}
	if err := c.loadUnlessLocked(asked); err != nil {
		return nil, err
	}
	return c.Schema()
}

// SchemaChanged is called after DDL has committed. When it returns, no Riffle plans from the old catalog.
func (c *Cluster) SchemaChanged() error {
	return c.changed(raised)
}

func raised(version int64) int64 { return version + 1 }

func (c *Cluster) changed(next func(version int64) int64) error {
	err := c.announce(next)
	announced := now()
	c.loader.changes.Add(1)
	err = cmp.Or(err, c.loadUnlessLocked(announced))
	time.Sleep(announced + Lease - now())
	return err
}

// Changes grows with every schema change, even one that the catalog does not show, and whenever a shard returns.
func (c *Cluster) Changes() uint64 { return c.loader.changes.Load() }

// announce changes the version on every shard that is up, so that a poll of any one finds it.
func (c *Cluster) announce(next func(version int64) int64) error {
	c.announceMu.Lock()
	defer c.announceMu.Unlock()
	return cmp.Or(c.onLiveShards(func(_ int, conn db.Conn) error {
		_, err := Update(c, conn, versionName, func(version *int64) error {
			*version = next(*version)
			return nil
		})
		return err
	}), c.Ready())
}

func (c *Cluster) noticeChange() {
	c.loader.changes.Add(1)
	c.lease.notice()
	select {
	case c.loader.wake <- struct{}{}:
	default:
	}
}

func (c *Cluster) keepLoaded() {
	for interval := reloadInterval; ; {
		var after moment
		select {
		case <-c.ctx.Done():
			return
		case <-c.loader.wake:
			after, _ = c.lease.state()
		case <-time.After(interval):
			after = now()
		}
		interval = reloadInterval
		if err := c.load(after); err != nil && c.ctx.Err() == nil {
			slog.Warn("cannot read the catalog", "error", err)
			if !c.lease.valid() {
				interval = retryInterval
			}
		}
	}
}

// loadUnlessLocked gives up when a locked table hides part of the catalog.
// If a change was announced, Schema waits for the load that follows the lock's release.
func (c *Cluster) loadUnlessLocked(after moment) error {
	if err := c.load(after); !c.isLocked(err) {
		return err
	}
	return nil
}

// load returns the outcome of a load that began after the given moment.
func (c *Cluster) load(after moment) error {
	l := &c.loader
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.began > after {
		return l.err
	}
	l.began = max(now(), after+1)
	if l.err = bug.Catch(c.replaceSchema); l.err == nil {
		c.lease.markLoaded(l.began)
	}
	l.ended = now()
	return l.err
}

// replaceSchema makes a new Schema after any change. Plans also rest on what the catalog does not show, such as
// collations and the order of an enum's labels.
func (c *Cluster) replaceSchema() error {
	old, agreed, changes := c.schema.Load(), c.known(), c.Changes()
	cat, err := c.fetchCatalog(old)
	if err != nil {
		return err
	}
	if old != nil && c.loader.covered == changes && c.loader.revision == agreed.Revision && reflect.DeepEqual(old.Catalog, cat) {
		return nil
	}
	schema := shardmap.NewSchema(c.mapWith(agreed.Tables, cat.DefaultSchema), cat)
	if old != nil && !reflect.DeepEqual(old.Map.Tables, schema.Map.Tables) {
		slog.Info("following the placement of tables that another Riffle has recorded", "revision", agreed.Revision)
	}
	// Statements are still served, or the DDL that mends it could not be.
	for _, problem := range schema.Problems() {
		slog.Error("the schema has a problem", "error", problem)
	}
	c.loader.revision, c.loader.covered = agreed.Revision, changes+1 // with the one below
	c.schema.Store(schema)
	c.loader.changes.Add(1)
	return nil
}

// fetchCatalog reads the first shard's catalog or, while that is down, another's.
func (c *Cluster) fetchCatalog(old *shardmap.Schema) (cat *catalog.Catalog, err error) {
	for _, s := range c.shards {
		err = c.lend(s.index, func(conn db.Conn) error {
			read := func() (err error) {
				cat, err = c.readCatalog(conn)
				return err
			}
			if old == nil {
				return read()
			}
			return c.Impatiently(conn, read)
		})
		if err == nil && s.index > 0 && old != nil {
			cat = withFirstShardsOwn(cat, old)
		}
		if !sqlerr.Is(err, sqlerr.ShardDown) {
			return cat, s.blame(err)
		}
	}
	return nil, err
}

var errLocked = errors.New("a schema change that is under way hides a table from the catalog; try again when it has ended")

func (c *Cluster) isLocked(err error) bool {
	return errors.Is(err, errLocked) || c.engine.IsLockTimeout(err)
}

// readCatalog fails if a lock hides a table that is listed or was known. Before there is a schema to go on with, it waits for that.
func (c *Cluster) readCatalog(conn db.Conn) (*catalog.Catalog, error) {
	old, patience := c.schema.Load(), catalogTimeouts*c.cfg.ShardTimeout
	return backoff.Retry(c.ctx, func() (*catalog.Catalog, error) {
		conn.SetDeadline(time.Now().Add(patience))
		cat, err := conn.LoadCatalog()
		if err == nil && len(cat.Locked) > 0 {
			partial := shardmap.NewSchema(c.cfg.Map, cat)
			if slices.ContainsFunc(cat.Locked, func(name catalog.Name) bool {
				return partial.Listed(name) != nil || old != nil && (old.Listed(name) != nil || old.Catalog.Tables[name] != nil)
			}) {
				cat, err = nil, errLocked
			}
		}
		if err != nil && (old != nil || !c.isLocked(err)) {
			err = backoff.Permanent(err)
		}
		return cat, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryInterval)), backoff.WithMaxElapsedTime(patience))
}

// withFirstShardsOwn adds what may exist on the first shard only, so that a statement
// which needs it is told that the shard is down, not that there is no such table.
func withFirstShardsOwn(standIn *catalog.Catalog, old *shardmap.Schema) *catalog.Catalog {
	merged := *standIn
	merged.Tables, merged.Functions = map[catalog.Name]*catalog.Table{}, map[string]*catalog.Function{}
	for name, table := range old.Catalog.Tables {
		if old.Placement(table) == nil {
			merged.Tables[name] = table
		}
	}
	maps.Copy(merged.Tables, standIn.Tables)
	maps.Copy(merged.Functions, old.Catalog.Functions)
	maps.Copy(merged.Functions, standIn.Functions)
	return &merged
}
