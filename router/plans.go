package router

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"
	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/feed"
	"riffle/internal/metrics"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/merge"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// The cache holds plans by the bytes of their shapes, and a plan takes some tens of times those.
const (
	planOverhead   = 256
	cachedBytes    = 1 << 20
	maxCachedShape = 64 << 10
)

var (
	planLookups = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "riffle_plan_cache_lookups_total", Help: "Lookups in the plan cache, by result.",
	}, []string{"result"})
	planHits, planMisses = planLookups.WithLabelValues("hit"), planLookups.WithLabelValues("miss")
)

// planCache holds the plans that all sessions share, and the types that they rest on.
type planCache struct {
	plans *otter.Cache[string, *planned]
	types *otter.Cache[inspection, []*db.Type]
	// epoch is that of the newest shared schema that was planned from.
	epoch atomic.Uint64
}

func newPlanCache() *planCache {
	return &planCache{
		plans: otter.Must(&otter.Options[string, *planned]{
			MaximumWeight: cachedBytes,
			Weigher:       func(key string, _ *planned) uint32 { return uint32(planOverhead + len(key)) },
		}),
		types: otter.Must(&otter.Options[inspection, []*db.Type]{
			MaximumWeight: cachedBytes,
			Weigher:       func(key inspection, _ []*db.Type) uint32 { return uint32(4*planOverhead + len(key.sql)) },
		}),
	}
}

// follow drops the plans and types of earlier schemas. A plan keeps its whole catalog alive, which its weight does not show.
func (c *planCache) follow(schema *shardmap.Schema) {
	if known := c.epoch.Load(); schema.Epoch > known && c.epoch.CompareAndSwap(known, schema.Epoch) {
		c.plans.InvalidateAll()
		c.types.InvalidateAll()
	}
}

// planned is a plan, with what the shards have said of its statement.
type planned struct {
	*sqlrewrite.Plan
	key     string
	request sqlrewrite.Request
	reach   catalog.Reach
	// listsVariables is that of the Proxy.
	listsVariables bool
	// feedQuery is set if it reads the change feed.
	feedQuery *feed.Query
	// epoch is the db.Query.Epoch of its statements.
	epoch uint64
	// repeated is set when it is used a second time; stale, when a shard's schema is seen to differ from it.
	repeated, stale atomic.Bool
	statistics      atomic.Pointer[statementStats]
	quotas          merge.Quotas
	convoys         txn.Convoys

	mutex        sync.Mutex
	descriptions []described
	variants     map[sqlrewrite.Options]*planned
}

// plan finds or makes the plan of a statement.
func (s *session) plan(st *sqltext.Statement) (*planned, error) {
	schema, err := s.schema()
	if err == nil && s.temporaryCalls != nil {
		err = s.checkTemporaryCalls(st)
	}
	if err != nil {
		return nil, err
	}
	key, cache := s.planKey(st, schema), s.proxy.plans.plans
	if p, found := cache.GetIfPresent(unsafe.String(unsafe.SliceData(key), len(key))); found && !p.stale.Load() {
		planHits.Inc()
		if !p.repeated.Load() {
			p.repeated.Store(true)
		}
		return p, nil
	}
	planMisses.Inc()
	if !s.txn.Altered() {
		s.proxy.plans.follow(schema)
	}
	p, err := s.makePlan(st, schema)
	if (err != nil || p.UnknownTable) && !s.txn.Altered() {
		// The schema may have changed behind Riffle's back.
		if fresh, reloadErr := s.proxy.cluster.Reload(); reloadErr == nil && fresh != schema {
			p, err = s.makePlan(st, fresh)
		}
	}
	if err == nil && len(st.Shape) <= maxCachedShape {
		cache.Set(p.key, p)
	}
	return p, err
}

// planKey is all that a plan and its description depend on. It is valid until the next call.
func (s *session) planKey(st *sqltext.Statement, schema *shardmap.Schema) []byte {
	key := s.runner.key[:0]
	if cap(key) > maxCachedShape {
		key = nil
	}
	key = binary.LittleEndian.AppendUint64(key, schema.Epoch)
	key = appendCounted(appendCounted(key, s.Settings().PlanKey), s.hello.User)
	key = binary.AppendUvarint(key, uint64(len(s.temporary)))
	if len(s.temporary) > 0 {
		key = binary.AppendUvarint(key, s.hello.ID) // the tables' columns are the session's own
		for _, name := range slices.Sorted(maps.Keys(s.temporary)) {
			key = appendCounted(key, name)
		}
	}
	s.runner.key = append(key, st.Shape...)
	return s.runner.key
}

func appendCounted(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func (s *session) makePlan(st *sqltext.Statement, schema *shardmap.Schema) (*planned, error) {
	key, settings := string(s.planKey(st, schema)), s.Settings()
	p := &planned{key: key, epoch: schema.Epoch ^ xxhash.Sum64String(settings.PlanKey), request: sqlrewrite.Request{
		Shape: key[len(key)-len(st.Shape):], Schema: schema, Settings: settings, Dialect: s.proxy.engine, Console: &console}}
	p.listsVariables = s.proxy.listsVariables(p.request.Shape)
	if temporary := maps.Clone(s.temporary); len(temporary) > 0 {
		p.request.IsTemporary = func(name string) bool { return temporary[name] }
	}
	err := p.planFeed(s.proxy.engine)
	if err == nil && p.Plan == nil {
		err = p.make()
	}
	if err != nil {
		return nil, err
	}
	// A temporary table may be dropped and made anew with no change to the schema.
	p.stale.Store(p.Private)
	return p, nil
}

// make plans the request. The planner judges the code that it can be sure of; what any other leaves behind is wiped.
func (p *planned) make() error {
	made, err := sqlrewrite.Make(p.request)
	if err != nil {
		return err
	}
	plan := *made // a write may go on planning from the original
	p.reach = p.request.Schema.Catalog.Reach(p.request.Shape, plan.Effects&catalog.Writes != 0)
	plan.Effects |= p.reach.Leftovers()
	plan.Lookup = plan.Lookup && p.reach.Effects == 0
	p.Plan = &plan
	return p.reach.CheckKnown()
}

// variant is the same statement, planned with other options.
func (p *planned) variant(options sqlrewrite.Options) (*planned, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if v := p.variants[options]; v != nil {
		return v, nil
	}
	v := &planned{epoch: p.epoch, request: p.request, listsVariables: p.listsVariables}
	v.request.Options = options
	if err := v.make(); err != nil {
		return nil, err
	}
	if p.variants == nil {
		p.variants = map[sqlrewrite.Options]*planned{}
	}
	p.variants[options] = v
	return v, nil
}
