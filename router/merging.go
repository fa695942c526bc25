package router

import (
	"math"
	"slices"
	"strconv"

	"riffle/internal/db"
	"riffle/internal/txn"
	"riffle/merge"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// smallPage is the most rows that a shard sends in one go even where its reply may have to be set aside.
const smallPage = 1000

// A merging is one run of a merge: check, resolve, open, and then it is the rows.
type merging struct {
	*sqlrewrite.Resolved // nil until resolve
	run                  *run
	plan                 *sqlrewrite.Merge
	// exported says that the rows are an input's.
	exported bool
	slots    shardmap.Slots
	// limit is negative if there is none.
	limit, offset int64
	ask           sqlrewrite.Ask
	template      *sqlrewrite.Template // that of the last request
	pageState
	stream

	shards  []int
	conns   []db.Conn
	streams []db.Rows
	order   merge.Order
	formats []bool
}

func (m *merging) reset() {
	clear(m.conns)
	clear(m.streams)
	*m = merging{shards: m.shards[:0], conns: m.conns[:0], streams: m.streams[:0], order: m.order[:0], formats: m.formats[:0],
		pageState: m.reused(), stream: stream{row: m.row[:0]}}
}

// check works out where the merge runs and which rows it wants, and applies the cursor's guards. It asks no shard for rows.
func (m *merging) check(r *run, plan *sqlrewrite.Merge, exported bool) (err error) {
	m.reset()
	m.run, m.plan, m.exported = r, plan, exported
	if m.shards, m.slots = r.shardsOf(m.shards, plan.Place); len(m.shards) > 1 && plan.OneShardOnly != nil {
		return plan.OneShardOnly
	}
	if m.limit, err = r.bound(plan.Limit, "LIMIT", "2201W"); err != nil {
		return err
	}
	if m.offset, err = r.bound(plan.Offset, "OFFSET", "2201X"); err != nil {
		return err
	}
	if settings := r.Settings(); settings.HasRowLimit && plan.Limit == nil && plan.Offset == nil && !exported {
		m.limit = settings.RowLimit
	}
	m.offset = max(m.offset, 0)
	if plan.Paging != nil {
		return m.checkPage()
	}
	return nil
}

// binary reports the format that the shards' rows have, where one format holds for all columns.
func (m *merging) binary() bool {
	return !m.exported && m.run.options.Format.Binary && !m.run.proxy.traits.MixedFormats
}

// resolve finds the types, from a shard the first time.
func (m *merging) resolve() (err error) {
	variant := m.run.typeVariant(m.binary())
	if m.Resolved = m.plan.Resolution(variant); m.Resolved == nil {
		types, err := m.run.inspect(m.shards[0], m.plan.Inspection(), m.binary())
		if err != nil {
			return err
		}
		if m.Resolved, err = m.plan.Resolve(variant, types); err != nil {
			return err
		}
	}
	if m.Paging != nil {
		return m.resolvePage()
	}
	return nil
}

// wanted is how many rows each shard must offer, or -1 for all.
func (m *merging) wanted() int64 {
	if m.limit < 0 || m.limit >= math.MaxInt64-m.offset {
		return -1
	} else if m.Paging.Has(sqlrewrite.HasMoreColumn) {
		return m.limit + 1
	}
	return m.limit + m.offset
}

func (m *merging) isSmall() bool { return m.wanted() >= 0 && m.wanted() <= smallPage }

func (m *merging) needsRank() bool {
	return len(m.shards) > 1 && slices.ContainsFunc(m.KeyTypes, func(t *db.Type) bool { return t.Compare == nil })
}

func (m *merging) counts() bool {
	return m.Paging.Has(sqlrewrite.TotalColumn) || !m.exported && m.run.CountsRows
}

// selects reports whether the OFFSET is found before any whole row is read.
func (m *merging) selects() bool {
	return m.Skip != sqlrewrite.SkipRows && !m.EachShard && m.offset > 0 && merge.SelectPays(m.offset, m.limit, len(m.shards)) &&
		(len(m.shards) > 1 || m.Skip == sqlrewrite.SkipSelecting) && m.run.canSnapshot()
}

func (m *merging) scope() txn.Scope {
	switch {
	case m.selects(), m.counts() && m.run.canSnapshot():
		return txn.ReadSnapshot
	case !m.isSmall() && m.needsRank():
		return txn.ReadSteps
	}
	return txn.Read
}

// format asks for the client's columns as the client did, and for the others as their types need.
func (m *merging) format(l *sqlrewrite.Layout) db.Format {
	if !m.run.proxy.traits.MixedFormats {
		return db.Format{Binary: m.binary()}
	} else if len(l.Binary) == 0 && !m.exported {
		return m.run.options.Format
	}
	m.formats = m.formats[:0]
	for i := range l.Visible {
		m.formats = append(m.formats, m.run.options.Format.IsBinary(i))
	}
	m.formats = append(m.formats, l.Binary...)
	return db.Format{Columns: m.formats}
}

func (m *merging) orderOf(l *sqlrewrite.Layout) merge.Order {
	m.order = m.order[:0]
	for i, column := range l.Sort {
		key := m.Keys[i]
		m.order = append(m.order, merge.Key{Column: column, Type: m.KeyTypes[i],
			Descending: key.Descending != m.ask.Backward, NullsFirst: key.NullsFirst != m.ask.Backward})
	}
	return m.order
}

func (m *merging) rank(q *db.Query) db.Rows { return m.conns[0].Start(q) }

// request renders an ask for at most limit rows; a negative limit is none.
func (m *merging) request(ask sqlrewrite.Ask, limit int64) (*db.Query, error) {
	r, isPage := m.run, limit >= 0
	if limit < 0 && r.Settings().HasRowLimit {
		limit = math.MaxInt64 // or the session's limit would cut each shard short
	}
	ask.Limited, r.values.Numbers[sqlrewrite.RowLimit] = limit >= 0, limit
	var format db.Format
	if ask.For == sqlrewrite.WholeRows {
		format = m.format(&m.Rows)
	} else if ask.For != sqlrewrite.Count {
		format = m.format(&m.KeysOnly)
	}
	m.template = m.SQL(ask)
	q, err := r.render(m.template, format)
	q.ReadsFor, q.PartlyRead = r.strictWrite(), isPage
	if r.inSteps && ask.For <= sqlrewrite.SortKeys && (limit < 0 || limit > smallPage || r.options.Paused && !m.exported) {
		q.Batch = r.budget.BatchRows
	}
	return q, err
}

// startOn starts the last request on the merging's shard number i.
func (m *merging) startOn(i int, q *db.Query) db.Rows {
	if err := m.template.Narrow(q, &m.run.values, m.run.shardMap, m.shards[i]); err != nil {
		return failedRows{err: err}
	}
	return m.conns[i].Start(q)
}

// fanOut starts the last request on every shard, and sends it.
func (m *merging) fanOut(q *db.Query) []db.Rows {
	m.streams = m.streams[:0]
	for i, conn := range m.conns {
		m.streams = append(m.streams, m.startOn(i, q))
		conn.Flush()
	}
	return m.streams
}

// open starts the shards' queries.
func (m *merging) open() (rows db.Rows, err error) {
	r := m.run
	if !r.inWrite() {
		m.conns, err = r.use.Conns(m.conns, m.shards)
	}
	for i := 0; r.inWrite() && err == nil && i < len(m.shards); i++ {
		var conn db.Conn
		conn, err = r.sourceConn(m.shards[i])
		m.conns = append(m.conns, conn)
	}
	if err == nil && m.counts() {
		m.total, err = m.count(sqlrewrite.Seek{})
	}
	if err == nil && m.Paging != nil {
		if err = m.openPage(); err == nil && m.Paging.Has(sqlrewrite.RemainingColumn) {
			m.remaining, err = m.count(m.ask.After)
		}
	}
	var skipped int64
	if err == nil && m.selects() {
		skipped, err = m.selectOffset()
	}
	if err != nil {
		return nil, err
	}
	if quota := m.quota(); quota > 0 {
		m.rewind(skipped)
		err = m.readWithin(quota)
		if r.quotas.Record(err != merge.ErrQuotaSpent); err == nil {
			return m, nil
		} else if err == merge.ErrQuotaSpent {
			err = nil
		}
		if err = firstError(err, m.Close()); err != nil {
			return nil, err
		}
	}
	m.rewind(skipped)
	if m.source, err = m.merged(); err != nil {
		return nil, err
	}
	return m, nil
}

// rewind readies the stream for the first row, with some of the OFFSET skipped already.
func (m *merging) rewind(skipped int64) {
	if m.skip, m.left, m.skipped, m.columns, m.buffer = m.offset, m.limit, skipped, nil, nil; m.EachShard {
		m.skip, m.left = 0, -1
	}
}

// readsInSlotOrder reports whether the later shards may be spared. If all rows will be read, all had better start at once.
// So must a cursor's, or the later shards would show what was written after it was opened.
func (m *merging) readsInSlotOrder() bool {
	return m.BySlot && len(m.conns) > 1 && !m.EachShard && !m.run.options.Paused && (m.limit >= 0 || m.Paging != nil)
}

// quota is how many rows each shard should offer at first, or 0 for all that are wanted. A quota saves work only along
// an index, and needs a page that can be held back, and read again.
func (m *merging) quota() int64 {
	if m.Skip != sqlrewrite.SkipSelecting || m.EachShard || m.readsInSlotOrder() || m.limit <= 0 || m.limit > smallPage || !m.run.onlyReads() {
		return 0
	}
	return m.run.quotas.For(m.wanted(), len(m.conns))
}

// readWithin reads the whole page into the buffer, unless one shard holds more of it than the quota, or it is too large.
func (m *merging) readWithin(quota int64) error {
	q, err := m.request(m.ask, quota)
	if err != nil {
		return err
	}
	m.source = merge.NewWithin(quota, m.fanOut(q), m.orderOf(&m.Rows), m.rank, m.run.budget)
	if err = m.readColumns(); err != nil {
		return err
	}
	return m.bufferPage(true)
}

func (m *merging) merged() (db.Rows, error) {
	if m.readsInSlotOrder() {
		return m.inSlotOrder(), nil
	}
	q, err := m.request(m.ask, m.wanted())
	if err != nil {
		return nil, err
	}
	return m.mergeStreams(m.fanOut(q), &m.Rows), nil
}

func (m *merging) mergeStreams(streams []db.Rows, l *sqlrewrite.Layout) db.Rows {
	if len(streams) == 1 {
		return streams[0]
	} else if m.run.options.Paused {
		return merge.New(streams, m.orderOf(l), m.rank, m.run.budget)
	}
	return merge.NewBorrowing(streams, m.orderOf(l), m.rank, m.run.budget)
}

// inSlotOrder reads the shards one after another, from the one that holds the first key of the page.
func (m *merging) inSlotOrder() db.Rows {
	shards, descending := m.run.shardMap.Shards, m.Keys[0].Descending != m.ask.Backward
	turns := make([]int, len(m.conns))
	for i := range turns {
		turns[i] = i
	}
	slices.SortFunc(turns, func(a, b int) int { return shards[m.shards[a]].Slots[0].First - shards[m.shards[b]].Slots[0].First })
	if descending {
		slices.Reverse(turns)
	}
	if m.ask.After.Set {
		if id, known := shardmap.IntegerOf(m.run.values.Dialect.Scalar(m.run.values.Bounds[0])); known {
			home := m.run.shardMap.ShardOf(m.run.shardMap.Layout.Slot(id))
			turns = turns[max(0, slices.IndexFunc(turns, func(i int) bool { return m.shards[i] == home })):]
		}
	}
	return merge.Chain(len(turns), func(i int) (db.Rows, error) {
		q, err := m.request(m.ask, m.wanted())
		if err != nil {
			return nil, err
		}
		return m.startOn(turns[i], q), nil
	})
}

// count is the number of rows that match, whatever the LIMIT, after a key if that is set.
func (m *merging) count(after sqlrewrite.Seek) (total int64, err error) {
	m.template = m.SQL(sqlrewrite.Ask{For: sqlrewrite.Count, After: after})
	q, err := m.run.render(m.template, db.Format{})
	if err != nil {
		return 0, err
	}
	_, err = db.Each(merge.New(m.fanOut(q), nil, nil, m.run.budget), func(row db.Row) error {
		n, err := strconv.ParseInt(string(row[0]), 10, 64)
		total += n
		return err
	})
	return total, err
}
