package router

import (
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// runner is what a session keeps from one planned statement to the next. The zero value is ready.
type runner struct {
	key   []byte
	spare *run
	ids   [4]int64 // room for a small INSERT's
	sessionNumbers
	generated lastValues
	// lendsCursors says that stored code may have opened a cursor on the first shard.
	lendsCursors bool
	// overtaken says that the write which has just failed is to be run again by keys; see prefersKeys.
	overtaken bool
}

// sessionNumbers are what the session's functions of the same names give.
type sessionNumbers struct{ lastInsertID, foundRows, rowCount int64 }

// A run is one execution of a plan. Once started it is the reply, and Close frees it for the next statement.
type run struct {
	*session
	*planned
	statement *sqltext.Statement
	prepared  *preparedQuery // nil in a plain statement
	options   client.Options
	shardMap  *shardmap.Map
	values    sqlrewrite.Values
	// use is nil until begin, and again after the statement has ended.
	use *txn.Statement
	// inSteps says that its requests run inside a transaction, and so can be read in batches.
	inSteps bool
	reply
	writeState
	measured measurement

	// The rest are buffers.
	query  db.Query
	args   []db.Value
	shards []int
	top    merging
}

func (s *session) runPlannable(st *sqltext.Statement, o client.Options) (db.Rows, error) {
	p, err := s.plan(st)
	if isUnreadable(err) {
		rows, commandErr := s.runCommand(st, nil, o)
		return rows, s.blameReading(st, err, commandErr)
	}
	if err != nil {
		return nil, err
	}
	return s.start(p, st, nil, nil, o)
}

// start runs a plan up to the start of its reply. If a shard's schema has changed under it, it plans once more.
func (s *session) start(p *planned, st *sqltext.Statement, prepared *preparedQuery, args []db.Value, o client.Options) (db.Rows, error) {
	if len(args) < st.Params {
		return nil, errMissingParam(len(args))
	}
	for mayRetry := o.Last && !s.txn.InTransaction(); ; mayRetry = false {
		s.txn.NoteAttempt()
		r := s.newRun(p, st, prepared, args, o)
		repeatable := mayRetry && r.onlyReads()
		wasOvertaken := s.runner.overtaken
		err := r.open()
		s.runner.overtaken = s.runner.overtaken && !wasOvertaken && mayRetry && s.txn.Usable() == nil
		if err == nil && repeatable && !o.Paused && !o.Hold {
			err = r.awaitFirstRow()
		}
		if err == nil {
			return r, nil
		}
		if r.release(); s.runner.overtaken {
			continue
		} else if !sqlerr.From(err).Stale {
			if !repeatable || s.replicas.barred {
				return nil, err
			}
			same := p // capturing p itself would cost every statement an allocation
			return s.readAgain(err, func() (db.Rows, error) { return s.start(same, st, prepared, args, o) })
		}
		p.stale.Store(true)
		s.proxy.plans.types.InvalidateAll()
		if _, reloadErr := s.proxy.cluster.Reload(); reloadErr != nil || !mayRetry || s.txn.Usable() != nil {
			return nil, err
		}
		if p, err = s.plan(st); err != nil {
			return nil, err
		}
	}
}

func (s *session) newRun(p *planned, st *sqltext.Statement, prepared *preparedQuery, args []db.Value, o client.Options) *run {
	r := s.runner.spare
	s.runner.spare = nil
	if r == nil {
		r = new(run)
	}
	r.session, r.planned, r.statement, r.prepared, r.options, r.shardMap = s, p, st, prepared, o, p.request.Schema.Map
	r.args = append(r.args[:0], args...)
	for i := 0; prepared != nil && i < min(len(args), len(prepared.description.Params)); i++ {
		if args[i].Type == 0 {
			r.args[i].Type = prepared.description.Params[i]
		}
	}
	v := &r.values
	v.Dialect, v.Mode, v.Literals, v.Args = s.proxy.engine, p.request.Settings.Mode, st.Literals, r.args
	v.Numbers[sqlrewrite.LastInsertID], v.Numbers[sqlrewrite.FoundRows] = s.runner.lastInsertID, s.runner.foundRows
	v.Numbers[sqlrewrite.RowCount], v.Numbers[sqlrewrite.ConnectionID] = s.runner.rowCount, int64(s.hello.ID)
	if s.txn.Autocommit() {
		v.Numbers[sqlrewrite.Autocommit] = 1
	}
	return r
}

// maxSpareArgs bounds what an idle session keeps of its last statement.
const maxSpareArgs = 64

// release keeps the run for the session's next statement, unless it has grown large.
func (r *run) release() {
	if cap(r.args) > maxSpareArgs || cap(r.query.Args) > maxSpareArgs || r.fresh.Len() > maxSpareArgs || r.parent != nil {
		return
	}
	clear(r.args)
	clear(r.query.Args[:cap(r.query.Args)])
	r.values.Reset()
	if !r.Lookup || r.top.run != nil { // a routed lookup has used none of these
		r.top.reset()
		r.fresh.Clear()
		r.writeState = writeState{fresh: r.fresh, picked: r.picked}
	}
	r.reply, r.statement, r.query.SQL = reply{}, nil, ""
	r.runner.spare = r
}

// open starts the statement and waits for its columns.
func (r *run) open() (err error) {
	if r.parent == nil {
		r.startMeasuring()
	}
	for _, test := range r.ScoreTests {
		if err = test.Check(&r.values); err != nil {
			return r.finish(err)
		}
	}
	if err = r.checkRecall(); err != nil {
		return r.finish(err)
	}
	if err = r.pass(r.Gates); err != nil {
		return r.finish(err)
	}
	if (r.Effects|r.reach.Effects)&catalog.OnLists != 0 && r.parent == nil {
		if err = r.admitLists(r.listEffects()); err != nil {
			return r.finish(err)
		}
	}
	if r.reach.Effects&catalog.EndsTransaction != 0 && r.misreadsAutocommit() {
		return r.finish(refuseAutocommitRead())
	}
	if r.Effects&catalog.Writes != 0 && r.parent == nil {
		if err = r.checkRestores(r.reach.Tables); err != nil {
			return r.finish(err)
		}
	}
	if r.Draws != 0 {
		r.yieldToShard()
	}
	if r.Console != nil && !r.callsOnce() {
		if err = r.readConsole(true); err != nil {
			return r.finish(err)
		}
	}
	switch {
	case r.Write != nil:
		r.source, err = r.write()
	case r.callsOnce():
		r.source, err = r.spendKey()
	case r.feedQuery != nil:
		r.source, err = r.readFeed()
	default:
		r.source, err = r.read()
	}
	if err == nil {
		err = r.readColumns()
	}
	if err != nil {
		return r.finish(err)
	}
	return nil
}

// begin starts the statement's use of the shards.
func (r *run) begin(scope txn.Scope) (err error) {
	if r.parent != nil {
		r.use = r.parent.use
	} else if r.use, err = r.txn.Begin(scope, r.options); err != nil {
		return err
	}
	if r.use.Effects(r.Effects, r.Assigns); r.sharesInsertID() {
		r.use.Prime(r.lendInsertID())
	}
	if r.listsVariables {
		r.use.NeedsWiped()
	}
	if r.Locks {
		r.use.LocksRows()
	} else if scope == txn.Read && r.beginsNoTransaction() {
		r.use.For(txn.SessionState)
	}
	if r.Effects&pinning != 0 {
		r.namePins(r.use, r.statement, r.args, r.Effects, nil)
	} else if r.wantsReplicas() {
		r.use.PreferReplicas(r.proxy.current().MaxReplicaLag, r.options)
	}
	return nil
}

// beginsNoTransaction reports a query without tables, on an engine where that leaves the next transaction's modes open.
func (r *run) beginsNoTransaction() bool {
	return len(r.reach.Tables) == 0 && r.proxy.traits.SetsNextTransaction && !r.txn.HasBegun() && !r.inWrite() &&
		!r.UnknownTable && !r.Private && r.feedQuery == nil && r.Effects&(catalog.Writes|catalog.UserDefined|catalog.RunsAnySQL) == 0
}

// inWrite reports whether the run is a write, or a part of one.
func (r *run) inWrite() bool { return r.Write != nil || r.parent != nil }

// conn is the connection for the statement itself. A part of a write may only read.
func (r *run) conn(shard int) (db.Conn, error) {
	if r.parent != nil && r.Effects&catalog.Writes == 0 {
		return r.sourceConn(shard)
	}
	return r.use.Conn(shard)
}

// ownText is the statement's text for one shard, as a template.
func (r *run) ownText() *sqlrewrite.Template {
	if r.Route != nil {
		return r.Route
	}
	return sqlrewrite.NewTemplate(r.request.Shape, r.proxy.traits)
}

// shardsOf appends the shards of a place to dst, which is empty. Where any shard will do, it is one.
func (r *run) shardsOf(dst []int, place sqlrewrite.Place) ([]int, shardmap.Slots) {
	slots := r.shardMap.All()
	if place.Split {
		slots = place.Need.Slots(r.shardMap, &r.values)
		dst = r.shardMap.AppendShards(dst, slots)
		if r.worker != nil && r.worker.segment != AllShards {
			return append(dst[:0], r.worker.segment), slots
		}
	}
	switch {
	case (place.First || place.Catalog && place.Split) && (len(dst) == 0 || dst[0] != 0):
		dst = slices.Insert(dst, 0, 0)
	case len(dst) > 0:
	case r.parent != nil:
		dst = append(dst, r.parent.typeShard())
	case r.Effects&catalog.SetsSettings != 0 && r.txn.ChangedSettings():
		dst = append(dst, r.txn.AnyShard())
	case place.Catalog, place.Split && !r.txn.InTransaction():
		dst = append(dst, r.txn.HomeShard())
	default:
		dst = append(dst, r.txn.AnyShard())
	}
	return dst, slots
}

func (r *run) read() (db.Rows, error) {
	r.shards, _ = r.shardsOf(r.shards[:0], r.Place)
	if r.OnlyConsole && !r.Paged && !r.options.Paused {
		return r.routeAside()
	}
	if r.isRouted() {
		if r.HidesWrites {
			return r.routeReadOnly()
		}
		scope := txn.Read
		if r.Effects&catalog.Writes != 0 && r.statement.Verb != "select" {
			scope = txn.Write
		}
		return r.route(r.shards[0], scope)
	}
	return r.readAcross()
}

// isRouted reports whether one shard can answer the statement as it is.
func (r *run) isRouted() bool { return len(r.shards) == 1 && !r.Paged && !r.defersJoin() }

// route sends the whole statement to one shard.
func (r *run) route(shard int, scope txn.Scope) (db.Rows, error) {
	q, template := r.newQuery(r.options.Format), r.Route
	if r.Bound != nil && r.prepared == nil && scope == txn.Read && r.repeated.Load() && r.statement.Prelude == "" {
		template = r.Bound
	} else if r.parent != nil {
		template = r.ownText()
	}
	if template == nil {
		q.SQL, q.Args, q.Keep, q.Bound = r.statement.SQL, append(q.Args, r.args...), r.prepared != nil, len(r.args) > 0
	} else if err := template.Render(q, &r.values); err != nil {
		return nil, err
	}
	q.Keep = q.Keep && !r.Afresh
	if r.options.Paused && scope == txn.Read {
		scope, q.Batch = txn.ReadSteps, r.proxy.budget.BatchRows
	}
	if err := r.begin(scope); err != nil {
		return nil, err
	}
	if r.Lookup && q.Keep && scope == txn.Read && r.parent == nil && !r.options.Paused && !r.options.Hold {
		return r.use.Lookup(shard, q, &r.convoys)
	}
	conn, err := r.conn(shard)
	if err != nil {
		return nil, err
	}
	return r.relay(conn, q), nil
}

// relay starts the query whose reply is the client's.
func (r *run) relay(conn db.Conn, q *db.Query) db.Rows {
	if r.CountsRows || r.Offset != nil && r.parent == nil {
		r.counter = conn
	}
	if r.parent != nil {
		q.ReadsFor = r.strictWrite()
	}
	r.watchInsertID(conn)
	return conn.Start(q)
}

// newQuery readies the run's one db.Query for the next request.
func (r *run) newQuery(format db.Format) *db.Query {
	r.query = db.Query{Args: r.query.Args[:0], Format: format, Epoch: r.epoch}
	return &r.query
}

// render fills the run's one db.Query from a template.
func (r *run) render(template *sqlrewrite.Template, format db.Format) (*db.Query, error) {
	q := r.newQuery(format)
	return q, template.Render(q, &r.values)
}
