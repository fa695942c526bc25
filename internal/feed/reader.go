package feed

import (
	"io"
	"math"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"riffle/cursor"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

const (
	// maxWait bounds riffle_wait.
	maxWait = time.Hour
	// maxAudits bounds how often one read mends a shard's triggers.
	maxAudits = 5
)

var cursorOrdering = xxhash.Sum64String(changesTable.String())

// Client is the session that reads. Between calls it holds no shard connection for the feed.
type Client interface {
	// OnShards lends the session's connections to these shards.
	OnShards(shards []int, use func([]db.Conn) error) error
	// Interruptibly runs work that ends early if the statement is cancelled.
	Interruptibly(work func(cancelled <-chan struct{}) error) error
}

// Request is one run of a Query.
type Request struct {
	Client Client
	Login  string
	// IsAdmin says that the login is that of the shard URLs.
	IsAdmin bool
	// SeesLatest says that each statement on the session's connections sees exactly what has been committed.
	// HasSnapshot says that the session's view of the tables was fixed earlier.
	SeesLatest, HasSnapshot bool

	Values      *sqlrewrite.Values
	Format      db.Format
	MaxPageSize int64
	Meter       netbuf.Meter
}

// reader is the reply to a Request. It interleaves the shards' changes by their times.
type reader struct {
	Request
	feed  *Feed
	view  *view
	query *Query

	// direct says that the session reads the logs itself. Otherwise Riffle reads the tables of labels for it.
	direct bool
	labels []string

	streams []stream
	// loose says that no position has been given or taken yet, so trimming only moves the start.
	loose          bool
	left, returned int64
	columns        []db.Column

	minted       cursor.Position
	places, cell []byte
}

// Read starts a query. The reply lists what was committed before the call or, if that is nothing, during its wait.
func (f *Feed) Read(q *Query, request Request) (db.Rows, error) {
	v, err := f.current()
	if err != nil {
		return nil, err
	} else if v.Revision == 0 {
		return nil, sqlerr.New(noFeed, "this cluster has no feed").WithHint("name its tables in the config, as in `feed: {tables: [orders]}`")
	}
	r := &reader{Request: request, feed: f, view: v, query: q, streams: make([]stream, len(f.shards)), left: math.MaxInt64}
	r.minted = cursor.Position{Range: f.cluster.Map().All(), Values: make([][]byte, 1)}
	switch q.function {
	case positionFunction:
		return r.readPosition()
	case tableFunction:
		return r.readLabel()
	}
	wait, err := r.readArguments()
	if err == nil {
		err = r.open(time.Now().Add(wait))
	}
	if err != nil {
		_ = r.Close() // it never fails
		return nil, err
	}
	return r, nil
}

func (r *reader) readPosition() (db.Rows, error) {
	if r.HasSnapshot {
		return nil, sqlerr.Refuse("cannot take the feed's position in a transaction that has a snapshot",
			"changes would lie before the position that the transaction does not see", "take the position before BEGIN")
	}
	logs, err := r.catchUp()
	if err != nil {
		return nil, err
	}
	for i := range r.streams {
		r.streams[i].place, r.streams[i].end = logs[i].head, mark{logs[i].head, logs[i].stamp}
	}
	if err := r.describe(); err != nil {
		return nil, err
	}
	row := make(db.Row, len(r.columns))
	r.fillCursors(row)
	return &db.Static{Head: r.columns, Left: []db.Row{row}, End: db.Outcome{Verb: "SELECT", Affected: 1}}, nil
}

// readLabel gives the table_name of a table that is named as in a config. It fails if no change of it could come.
func (r *reader) readLabel() (db.Rows, error) {
	schema, err := r.feed.cluster.Schema()
	if err != nil {
		return nil, err
	}
	name := string(r.query.table.value(r.Values).Bytes)
	table, fed := r.view.find(schema, name)
	if !fed {
		return nil, sqlerr.New(noFeed, "the table %q is not on the feed", name).
			WithHint("name one of `feed.tables`, or add it there; a partition's changes are listed under its table")
	}
	access, err := r.access(schema, []db.FedTable{table})
	if err != nil {
		return nil, err
	} else if !access.Owner && access.Whole == nil && access.Part == nil && schema.Catalog.Tables[table.Name] != nil {
		return nil, sqlerr.New(noGrant, "this login may not read the changes of %s", table.Label).WithHint("grant it SELECT on the table")
	} else if err := r.describe(); err != nil {
		return nil, err
	}
	return &db.Static{Head: r.columns, Left: []db.Row{{[]byte(table.Label)}}, End: db.Outcome{Verb: "SELECT", Affected: 1}}, nil
}

func (r *reader) readArguments() (wait time.Duration, err error) {
	for _, truth := range r.query.truths {
		value := truth.value(r.Values)
		if is, _ := strconv.ParseBool(string(value.Bytes)); !is && value.Int != 1 {
			return 0, sqlerr.Refuse("cannot compare a condition of the feed with anything but true", "it would not mean a page", usage)
		}
	}
	if limit := r.query.limit.value(r.Values); limit.Kind != db.Null {
		var whole bool
		if r.left, whole = shardmap.IntegerOf(limit); !whole || r.left < 0 || r.left > r.MaxPageSize {
			return 0, sqlerr.New(sqlerr.PastLimit, "a page may have from 0 to %d rows", r.MaxPageSize).
				WithHint("lower the LIMIT, leave it out to stream all changes, or raise cursor.max_page_size")
		}
	}
	if value := r.query.wait.value(r.Values); value.Kind != db.Null {
		seconds, err := float64(value.Int), error(nil)
		if value.Kind != db.Integer {
			seconds, err = strconv.ParseFloat(string(value.Bytes), 64)
		}
		if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > maxWait.Seconds() {
			return 0, sqlerr.New(sqlerr.BadCursor, "riffle_wait takes from 0 to %.0f seconds", maxWait.Seconds())
		}
		wait = time.Duration(seconds * float64(time.Second))
	}
	token := r.query.token.value(r.Values)
	if r.loose = token.Kind == db.Null || token.Kind == db.Text && len(token.Bytes) == 0; r.loose {
		return wait, nil
	}
	from, err := r.feed.cluster.Sealer().Open(token.Bytes, r.binding(), r.minted.Range, time.Now())
	if err != nil {
		return 0, err
	}
	readPlaces(from.Values[0], r.streams)
	return wait, nil
}

func (r *reader) binding() cursor.Binding {
	return cursor.Binding{Login: r.Login, Ordering: cursorOrdering}
}

// catchUp returns bounds up to which no log has a hole.
func (r *reader) catchUp() ([]bounds, error) {
	logs := make([]bounds, len(r.streams))
	return logs, r.Client.Interruptibly(func(cancelled <-chan struct{}) error {
		return r.feed.onShards(func(s *shard) (err error) {
			for try, sound := 0, false; !sound && err == nil; try++ {
				if problem := s.problem.Load(); problem != nil {
					return problem
				} else if try == maxAudits {
					return sqlerr.New(sqlerr.SchemaChanged, "the feed on shard %s cannot be read while its tables are being changed", s.name).WithHint("try again")
				}
				if logs[s.index], err = r.feed.catchUp(s, r.streams[s.index].proof().seq, cancelled); err == nil {
					sound, err = r.feed.audit(s, r.view, logs[s.index], cancelled)
				}
			}
			return err
		})
	})
}

// open reads until there is a first row, or until there is none and the deadline has passed.
func (r *reader) open(deadline time.Time) (err error) {
	for {
		if r.view, err = r.feed.current(); err != nil {
			return err
		}
		logs, err := r.catchUp()
		if err == nil {
			err = r.authorize()
		}
		if err != nil {
			return err
		}
		for i, log := range logs {
			s := &r.streams[i]
			if s.start = s.proof(); !log.hold(s.start) {
				return r.lostCommits(i)
			} else if _, err := r.checkTrimmed(i, log.trimmed); err != nil {
				return err
			}
			s.end = mark{log.head, log.stamp}
		}
		if err := r.fill(); err != nil {
			return err
		}
		if r.earliest() != nil || r.left == 0 || !time.Now().Before(deadline) {
			break
		}
		r.loose = false
		if err := r.Client.Interruptibly(func(cancelled <-chan struct{}) error { return r.feed.await(logs, deadline, cancelled) }); err != nil {
			return err
		}
	}
	if r.loose = false; r.columns == nil {
		return r.describe()
	}
	return nil
}

const startAgain = "take riffle_feed_position(), copy the tables anew, and go on from that position"

func (r *reader) lostCommits(shard int) error {
	return sqlerr.New(sqlerr.Expired, "the feed on shard %s is no longer the one that this cursor was read from", r.feed.shards[shard].name).
		Because("the shard has lost commits, as after a restore or the promotion of a replica that lagged").WithHint(startAgain)
}

// checkTrimmed fails if changes that the stream has yet to read are gone. A loose stream moves past them instead.
func (r *reader) checkTrimmed(shard int, trimmed int64) (moved bool, err error) {
	s := &r.streams[shard]
	if s.reached >= trimmed {
		return false, nil
	} else if !r.loose {
		return false, sqlerr.New(sqlerr.Expired, "the feed no longer has all the changes after this cursor").
			Because("on shard " + r.feed.shards[shard].name + " they are older than feed.keep, or DDL that bypassed Riffle has let some go unrecorded").WithHint(startAgain)
	}
	s.place, s.reached = trimmed, trimmed
	return true, nil
}

// earliest is the stream whose next change is the oldest, or nil if none has one.
func (r *reader) earliest() (first *stream) {
	for i := range r.streams {
		if s := &r.streams[i]; s.hasRow() && (first == nil || s.changes[s.next].micros < first.changes[first.next].micros) {
			first = s
		}
	}
	return first
}

func (r *reader) Columns() ([]db.Column, error) { return r.columns, nil }
func (r *reader) Outcome() db.Outcome           { return db.Outcome{Verb: "SELECT", Affected: r.returned} }

func (r *reader) Next() (db.Row, error) {
	if err := r.fill(); err != nil {
		return nil, err
	}
	s := r.earliest()
	if s == nil || r.left == 0 {
		return nil, io.EOF
	}
	row := s.take(len(r.columns))
	r.left, r.returned = r.left-1, r.returned+1
	r.fillCursors(row)
	return row, nil
}

func (r *reader) fillCursors(row db.Row) {
	r.cell = r.cell[:0]
	for column, isCursor := range r.query.cursorColumns {
		if isCursor && len(r.cell) == 0 {
			r.places = appendPlaces(r.places[:0], r.streams)
			r.minted.Values[0] = r.places
			r.cell = r.feed.cluster.Sealer().Append(r.cell, r.binding(), &r.minted, time.Time{})
		}
		if isCursor {
			row[column] = r.cell
		}
	}
}

func (r *reader) Close() error {
	for i := range r.streams {
		r.charge(&r.streams[i], 0)
	}
	return nil
}
