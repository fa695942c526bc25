// Package feed records the changes of chosen tables on every shard, and lists them as one resumable stream.
//
// Triggers write each change to a pending table, in the writer's transaction. A sequencer, which any Riffle may run,
// moves committed changes to a log and numbers them there. So a shard's log only grows at its end,
// and a position in the feed is one number for each shard.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

const (
	settingsName = "feed"
	// noFeed is the SQLSTATE for a cluster that has no feed, or a table that is not on it. noGrant is for a login that may not read one.
	noFeed  = "55000"
	noGrant = "42501"
)

// settings are the cluster's choices. Each shard has a copy, and the highest revision is in force.
type settings struct {
	Revision int64         `json:"revision"`
	Tables   []db.FedTable `json:"tables"`
	Keep     time.Duration `json:"keep"`
}

// view is the settings as they apply to one schema. It is never modified.
type view struct {
	settings
	// spread are the sharded tables. Reference and unlisted ones are recorded on the first shard alone.
	spread []db.FedTable
	// changes is the cluster's count when it was read.
	changes uint64
}

// Feed is one Riffle's part in the cluster's feed. It is safe for concurrent use.
type Feed struct {
	cluster *cluster.Cluster
	engine  Engine
	objects db.FeedObjects
	shards  []*shard
	view    atomic.Pointer[view]

	retrying sync.Mutex // see attachInTurn

	waiters atomic.Int64
	mu      sync.Mutex
	news    chan struct{} // closed when a log grows

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open adds the config's tables to the cluster's feed, and starts to look after it. ctx bounds only the start.
func Open(ctx context.Context, c *cluster.Cluster, engine Engine, cfg config.Feed) (*Feed, error) {
	f := &Feed{cluster: c, engine: engine, news: make(chan struct{}), objects: db.FeedObjects{
		Pending: c.OwnTable("feed_pending"), Log: c.OwnTable("feed_log"),
		Bounds: c.OwnTable("feed_bounds"), Seals: c.OwnTable("feed_seals"),
		Recorder: c.OwnTable("feed_record"), Sequencer: c.OwnTable("feed_sequence"),
	}}
	for i, s := range c.Map().Shards {
		f.shards = append(f.shards, newShard(i, s.Name))
	}
	changed, err := f.configure(cfg)
	if err == nil {
		err = c.OnEachShard(f.admit)
	}
	if err == nil && f.view.Load().Revision > 0 {
		err = f.Attach(ctx)
	}
	if err == nil && changed {
		err = c.SchemaChanged() // which has every Riffle read the settings again
	}
	if err != nil {
		return nil, fmt.Errorf("feed: %w", err)
	}
	ctx, f.stop = context.WithCancel(context.Background())
	for _, s := range f.shards {
		f.workers.Go(func() { bug.Persist(ctx.Done(), func() { f.tend(ctx, s) }) })
	}
	return f, nil
}

// Close ends the background work. The shards go on recording.
func (f *Feed) Close() {
	f.stop()
	f.workers.Wait()
}

// current returns the settings, which it reads again after any change of the schema.
func (f *Feed) current() (*view, error) {
	schema, err := f.cluster.Schema()
	if err != nil {
		return nil, err
	}
	changes, known := f.cluster.Changes(), f.view.Load()
	if known != nil && known.changes == changes {
		return known, nil
	}
	copies := make([]settings, len(f.shards), len(f.shards)+1)
	if err := f.onLiveShards(func(s *shard, admin db.Conn) (err error) {
		copies[s.index], err = cluster.Read[settings](f.cluster, admin, settingsName)
		return err
	}); err != nil {
		return nil, err
	}
	if known != nil {
		copies = append(copies, known.settings)
	}
	latest := slices.MaxFunc(copies, func(a, b settings) int { return cmp.Compare(a.Revision, b.Revision) })
	fresh := newView(latest, schema, changes)
	f.view.CompareAndSwap(known, fresh)
	return fresh, nil
}

func newView(s settings, schema *shardmap.Schema, changes uint64) *view {
	v := &view{settings: s, changes: changes}
	for _, table := range s.Tables {
		if placed := schema.Listed(table.Name); placed != nil && placed.Placement != shardmap.Reference {
			v.spread = append(v.spread, table)
		}
	}
	return v
}

func (v *view) tablesOn(shard int) []db.FedTable {
	if shard == 0 {
		return v.Tables
	}
	return v.spread
}

var unquote = strings.NewReplacer(`"`, "", "`", "")

// find takes a table's label, or its name with or without schema and quotes. Letter case counts only where it tells tables apart.
func (v *view) find(schema *shardmap.Schema, text string) (db.FedTable, bool) {
	name := resolve(schema, []string{unquote.Replace(text)})[0].Name
	for _, matches := range []func(db.FedTable) bool{
		func(table db.FedTable) bool { return table.Label == text },
		func(table db.FedTable) bool { return table.Name == name },
		func(table db.FedTable) bool {
			return schema.Catalog.Tables[name] == nil && strings.EqualFold(table.Name.String(), name.String())
		},
	} {
		if i := slices.IndexFunc(v.Tables, matches); i >= 0 {
			return v.Tables[i], true
		}
	}
	return db.FedTable{}, false
}

// Tables lists the fed tables.
func (f *Feed) Tables() ([]db.FedTable, error) {
	v, err := f.current()
	if err != nil {
		return nil, err
	}
	return v.Tables, nil
}

// configure checks the config's tables and records them. A table leaves the feed only when a config says so outright:
// a Riffle that restarts with an older config must not tear a hole in it.
func (f *Feed) configure(cfg config.Feed) (changed bool, err error) {
	v, err := f.current()
	if err != nil || len(cfg.Tables) == 0 && (len(cfg.Remove) == 0 || v.Revision == 0) {
		return false, err
	}
	schema, err := f.cluster.Schema()
	if err != nil {
		return false, err
	}
	added, removed := resolve(schema, cfg.Tables), resolve(schema, cfg.Remove)
	for _, table := range added {
		if slices.Contains(removed, table) {
			return false, fmt.Errorf("%s is in both `feed.tables` and `feed.remove`; take it out of one", table.Label)
		} else if schema.Catalog.Tables[table.Name] == nil {
			slog.Warn("a table of the feed does not exist yet", "table", table.Label)
		}
		if err := f.onLiveShards(func(s *shard, admin db.Conn) error {
			if slices.Contains(v.Tables, table) && !slices.Contains(v.tablesOn(s.index), table) {
				return nil // another shard records it, and knows on what terms
			}
			return f.engine.CheckFed(admin, table)
		}); err != nil {
			return false, err
		}
	}
	revise := func(stored *settings) error {
		if stored.Revision < v.Revision {
			*stored = v.settings
		}
		tables := slices.DeleteFunc(slices.Concat(stored.Tables, added), func(t db.FedTable) bool { return slices.Contains(removed, t) })
		slices.SortFunc(tables, func(a, b db.FedTable) int { return cmp.Compare(a.Label, b.Label) })
		if tables = slices.Compact(tables); !slices.Equal(tables, stored.Tables) || stored.Keep != cfg.Keep {
			*stored = settings{Revision: max(stored.Revision+1, time.Now().UnixMilli()), Tables: tables, Keep: cfg.Keep}
		}
		return nil
	}
	// The earliest shard that is up settles between Riffles that start together.
	for shard := range f.shards {
		if err = f.cluster.Admin(shard, func(admin db.Conn) error {
			agreed, err := cluster.Update(f.cluster, admin, settingsName, revise)
			changed = agreed.Revision != v.Revision
			f.view.Store(newView(agreed, schema, v.changes))
			return err
		}); !sqlerr.Is(err, sqlerr.ShardDown) {
			break
		}
	}
	return changed, err
}

// resolve finds the tables that a config names, in any letter case.
func resolve(schema *shardmap.Schema, names []string) (tables []db.FedTable) {
	cat := schema.Catalog
	for _, text := range names {
		name := catalog.Name{Schema: cat.DefaultSchema, Name: strings.TrimSpace(text)}
		if before, after, qualified := strings.Cut(name.Name, "."); qualified {
			name = catalog.Name{Schema: before, Name: after}
		}
		if placed := schema.Listed(name); placed != nil && placed.Name.Schema != "" {
			name = placed.Name
		}
		for other := range cat.Tables {
			if cat.Tables[name] == nil && strings.EqualFold(other.String(), name.String()) {
				name = other
			}
		}
		table := db.FedTable{Name: name, Label: name.String()}
		if name.Schema == cat.DefaultSchema {
			table.Label = name.Name
		}
		tables = append(tables, table)
	}
	return tables
}

func (f *Feed) onShards(visit func(*shard) error) error { return bug.OnEach(f.shards, visit) }

// onLiveShards passes over the shards that are down.
func (f *Feed) onLiveShards(use func(s *shard, admin db.Conn) error) error {
	return f.onShards(func(s *shard) error {
		err := f.cluster.Admin(s.index, func(admin db.Conn) error { return use(s, admin) })
		if sqlerr.Is(err, sqlerr.ShardDown) {
			return nil
		}
		return err
	})
}
