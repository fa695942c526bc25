package router

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/idgen"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/internal/txn"
	"riffle/sqlrewrite"
)

// WriteEngine is what writes need of an engine, beyond planning.
type WriteEngine interface {
	// LockCopies is a statement that orders the writers of a reference table until they commit, or "" if none is needed.
	LockCopies(table catalog.Name, exclusive bool) string
	// LockRows is a statement that locks all of a table's rows and gaps under REPEATABLE READ, where LockCopies has none.
	LockRows(table catalog.Name, exclusive bool) string
	// ZoneQuery has one value, which is the same in time zones that read times alike.
	ZoneQuery() string
	// PinClock makes these connections tell the same time, until unpin.
	PinClock(conns []db.Conn, settings *db.Settings) (unpin func(), err error)
	// Restamp gives the other connections' rows the first one's value of a column that was just added, where PinClock cannot.
	Restamp(conns []db.Conn, table catalog.Name, column *catalog.Column) error
	// ReadSetting gives a connection's value of one of a catalog.Function's Settings, or nil if it has none.
	ReadSetting(conn db.Conn, name string) ([]byte, error)
	// EmptySetting makes that value empty in place of nil.
	EmptySetting(conn db.Conn, name string)
	// Latest makes a query read as a write would, on engines where that is beyond the transaction's snapshot.
	Latest(query string, mode sqltext.Mode) string
	// Claim orders the transactions that write these values of a column, where Latest would not wait for their rows.
	Claim(first db.Conn, column string, values []int64) error
	// HidesWriters reports whether other transactions may have rows in a table for which Latest would not wait.
	HidesWriters(conn db.Conn, table string) (bool, error)
	// AwaitRivals waits for those of them whose rows would conflict with the rows that meet a condition on another shard.
	// If it cannot tell which they are, doubt says why.
	AwaitRivals(conn, other db.Conn, table *catalog.Table, condition string) (doubt, err error)
	// Unhidden are the statements of a transaction that repeats a query on a table, beside the client's and with Riffle's own login.
	// They are nil where Latest misses no row.
	Unhidden(table, query string) []string
	// LastDrawn is the value that a connection's user has last drawn from a sequence, asked outside a transaction.
	LastDrawn(conn db.Conn, sequence catalog.Name) (value int64, known bool)
	// ForgetDrawn leaves a connection with no value for currval or lastval.
	ForgetDrawn(conn db.Conn) error
	// MarkWrites gives the mark, for Dialect.UnlessMarked, of the rows that a connection writes until it runs end.
	MarkWrites(conn db.Conn) (mark int64, end string, err error)
	// DefaultStorage is the catalog.Table.ForeignStorage of a table that a connection creates without naming one.
	DefaultStorage(conn db.Conn) (string, error)
	// IsLoneNull reports the error for a NULL that, without Settings.Strict, only an INSERT of one row of VALUES has.
	IsLoneNull(err error) bool
	// RowInfo is the part of Outcome.Info for one row of a longer INSERT, of which a server says nothing by itself.
	RowInfo(affected int64, ignores bool) string
}

// writeState is the part of a run that only writes use.
type writeState struct {
	// parent is the write that this run is a part of, and whose use of the shards it shares.
	parent *run
	// work is the plan's Write, or the one that it leads to.
	work *sqlrewrite.Write
	// firstID is the first id that was generated. With unsure set, its row counts only if the shard reports that id.
	firstID int64
	unsure  bool
	// generator is the connection to ask for the id that its shard has generated, if the reply may not show that.
	generator db.Conn
	// lentInsertID says that the shard was given the session's LAST_INSERT_ID, and has the last word on it.
	lentInsertID bool
	// witness is set if the shards must show what they write to a reference table.
	witness *sqlrewrite.Witness
	// comparisons must follow a write to a reference table.
	comparisons []func() error
	// inputSum is a checksum of the inputs that a change has read.
	inputSum uint64
	// locksSources says that its parts read as the server's own writes do, at any level of isolation.
	locksSources bool
	// placedAt is when its rows got their ids, and clearedAt when the generator was first told of their searched ones.
	placedAt, clearedAt time.Time

	// The rest are buffers.
	flight idgen.Flight
	fresh  sqlrewrite.NewRows
	picked []int
}

func (r *run) write() (db.Rows, error) {
	w, err := r.widen(r.Write)
	if err != nil {
		return nil, err
	}
	switch r.work = w; {
	case w.Trial:
		return nil, r.tryOut(w.Refusal, false, func() (db.Rows, error) { return r.route(r.txn.AnyShard(), txn.WriteAtomic) })
	case w.Refusal != nil:
		return nil, r.explainRefusal(w.Refusal)
	case w.Step != nil:
		return r.writeInSteps(w.Step)
	case w.Change != nil:
		return r.change(w.Change)
	}
	return r.insert(w.Rows)
}

// widen picks an INSERT's plan by the number of its query's columns.
func (r *run) widen(w *sqlrewrite.Write) (*sqlrewrite.Write, error) {
	widths := w.Widths
	if widths == nil || w.Refusal != nil {
		return w, nil
	}
	if widths.Known.Load() == 0 {
		err := r.onShard(r.typeShard(), txn.SessionState, func(conn db.Conn) error {
			q, err := r.render(widths.Probe, db.Format{})
			if err != nil {
				return err
			}
			reply, err := readWhole(conn.Start(q))
			if err == nil {
				widths.Known.Store(int32(len(reply.Head)))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return widths.Plan(int(widths.Known.Load())), nil
}

// typeShard is a shard that knows all the statement's tables.
func (r *run) typeShard() int {
	if r.First || r.Write != nil && r.Write.Copies != nil {
		return 0
	}
	return r.txn.AnyShard()
}

// tryOut runs a write that Riffle will not keep, since one database would have an error of its own for it.
// The write must be in the WriteAtomic scope, so that the refusal undoes it.
// It runs on any shard, so a broken constraint says nothing, unless that is what is looked for.
func (r *run) tryOut(refusal error, breaksConstraint bool, start func() (db.Rows, error)) error {
	rows, err := start()
	if err == nil {
		_, err = db.Each(rows, nil)
	}
	if err != nil && (breaksConstraint || !strings.HasPrefix(sqlerr.From(err).SQLState, "23")) {
		return err
	}
	return refusal
}

// atomically starts a write of several requests, unless it has begun, and works out its frozen values.
func (r *run) atomically() (err error) {
	if r.use != nil {
		return nil
	} else if err = r.begin(txn.WriteAtomic); err != nil {
		return err
	}
	if copies := r.work.Copies; copies != nil {
		if err = r.joinCopies(copies); err != nil {
			return err
		}
	}
	for _, frozen := range r.work.Frozen {
		carried, err := r.carried(frozen)
		if err == nil {
			err = r.eachCarried(carried, func(row db.Row) error {
				r.values.Freeze(carried, db.CloneRow(row))
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeInSteps runs a statement with writes in its WITH.
func (r *run) writeInSteps(step *sqlrewrite.Step) (db.Rows, error) {
	if r.shards, _ = r.shardsOf(r.shards[:0], r.Place); step.Whole && len(r.shards) == 1 {
		return r.route(r.shards[0], txn.Write)
	} else if step.OneShardOnly != nil {
		return nil, r.explainRefusal(step.OneShardOnly)
	}
	columns, err := r.ownColumns()
	if err == nil {
		err = r.atomically()
	}
	if err != nil {
		return nil, err
	}
	carried, returned, err := r.fetch(step.Write, nil)
	if err != nil {
		return nil, err
	} else if len(r.values.Supplied)+returned.Len()*len(carried.Types) > inlineCells {
		return nil, sqlerr.New(sqlerr.PastLimit, "a write inside WITH returns more than %d values", inlineCells).
			WithHint("send the write as a statement by itself, or in parts")
	}
	r.described = columns
	return r.startPart(step.Rest(&r.values, carried, returned.Len(), returned.Row), r.options.Format)
}

// keepClearOfSequences tells the id generator where setval has left the sequences that the statement may have named.
// It cannot be cancelled, since nothing undoes a setval.
func (r *run) keepClearOfSequences() error {
	schema, mentions := r.request.Schema, r.SequenceNames(&r.values)
	for _, table := range schema.Catalog.Tables {
		for _, column := range sqlrewrite.NewTarget(schema, table).Columns {
			if !column.Auto || mentions != nil && !slices.Contains(mentions, column.Sequence.Name) && !slices.Contains(mentions, table.Name.Name) {
				continue
			}
			var last db.Scalar
			read := func(conn db.Conn) error {
				text, err := r.proxy.engine.LastSequenceValue(conn, cmp.Or(table.Parent, table.Name), column.Column)
				last = db.Scalar{Kind: db.Text, Bytes: []byte(text)}
				return err
			}
			var err error
			if r.txn.Altered() { // no other connection may see the sequence yet
				err = r.onShard(0, txn.SessionState, read)
			} else {
				err = r.proxy.cluster.Admin(0, read)
			}
			if id, _, ok := column.Stored(r.shardMap, last); err == nil && ok {
				if r.proxy.ids.Rewound(table, column.Column, carriesSlot(column), id.Int) {
					r.restartIDsOnCommit(table.Name)
				}
				err = r.proxy.ids.Saw(nil, table, column.Column, carriesSlot(column), []int64{id.Int})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
