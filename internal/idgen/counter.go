package idgen

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"riffle/internal/bug"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

const (
	// A segment of numbers doubles, up to maxSegment, whenever the last was reserved less than busyInterval ago.
	minSegment, usualSegment, maxSegment = 16, 1000, 1 << 16
	busyInterval                         = 2 * time.Second

	// workerLease is a Snowflake segment, in milliseconds.
	workerLease = 2000
	// clockSkew is how far behind another Riffle's clock is assumed to be at most, in milliseconds.
	// A greater skew can make it generate an id that was written explicitly, but never one that was generated.
	clockSkew = 1000

	maxSpent = 64
)

// counter is this Riffle's side of one ledger.
type counter struct {
	*Generator
	key    counterKey
	entry  string // the ledger's name
	home   int    // the ledger's shard
	scheme scheme

	// mu is held while a caller waits for the shard, but not by work that is done ahead of need.
	mu             turn
	current, spare segment
	usedSeqs       int64 // of a Snowflake id, in the millisecond current.first
	lastUsed       int64 // the highest tick that has been given out
	size           int64 // of the next segment of numbers
	reservedAt     time.Time
	floor, run     int64
	floorReadAt    time.Time
	runSeenAt      time.Time
	refreshing     bool
	surveyedAt     uint64 // the cluster's count of changes at the last survey

	clear    int64     // no Riffle will generate a tick up to this one
	spent    []segment // nor these, which this one has used
	clearAt  uint64    // the cluster's count of changes for which those two hold
	headroom int64     // is added to a raised floor while explicit values keep rising
	raisedAt time.Time

	warned  atomic.Bool // of a sequence that cannot be advanced
	hasHeld atomic.Bool
	known   atomic.Pointer[ledger] // a reading that has the highest floor seen
	voucher atomic.Pointer[voucher]
}

func newCounter(g *Generator, key counterKey) *counter {
	kind := "slotted"
	if key.shard == denseShard {
		kind = "dense"
	}
	return &counter{
		Generator: g, key: key, home: max(key.shard, 0), size: usualSegment, mu: make(turn, 1),
		entry:  fmt.Sprintf("ids/%s/%s/%s", kind, key.table, key.column),
		scheme: newScheme(g.shards.Layout, key.shard == denseShard),
	}
}

func (c errand) next(table *catalog.Table, column *catalog.Column, slot int, n int64, dst []int64, f *Flight) (_ []int64, err error) {
	if err := c.checkSequence(column); err != nil {
		return nil, err
	} else if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	c.doubtClear()
	if changes := c.cluster.Changes(); changes != c.surveyedAt {
		// DDL may have restarted the sequence or replaced the table.
		l, err := c.survey(table, column, true)
		if err != nil && (c.surveyedAt == 0 || c.interruption() != nil) {
			return nil, err
		}
		c.surveyedAt = changes
		c.learn(l, c.floorReadAt)
	}
	if c.current.size()+c.spare.size() > 0 && time.Since(c.floorReadAt) >= cluster.Lease {
		// No one can raise the floor while its shard is down, so the segments in hand stay good.
		asked := time.Now()
		if l, err := c.readLedger(); err == nil {
			c.learn(l, asked)
		} else if !sqlerr.Is(err, sqlerr.ShardDown) {
			return nil, err
		}
	}
	if c.scheme.timed {
		dst, err = c.takeTimed(column, slot, n, dst)
	} else {
		dst, err = c.takeNumbers(column, slot, n, dst)
	}
	if err == nil && f != nil {
		c.flights.add(f, leg{counter: c.counter, run: c.run, segment: segment{first: dst[len(dst)-int(n)], last: dst[len(dst)-1]}})
	}
	if err == nil {
		c.workAhead(column)
	}
	return dst, err
}

func (c errand) takeNumbers(column *catalog.Column, slot int, n int64, dst []int64) ([]int64, error) {
	step := c.scheme.step(column)
	span := (n-1)*step + 1
	for c.current.inSteps(step).size() < span {
		if err := c.advance(column, span); err != nil {
			return nil, err
		}
	}
	first := c.current.inSteps(step).first
	if first+span-1 > c.scheme.lastTick(column) { // which DDL has lowered
		return nil, c.exhausted(column)
	}
	for i := range n {
		dst = append(dst, c.scheme.id(slot, first+i*step))
	}
	c.lastUsed = first + span - 1
	c.current = c.current.above(c.lastUsed)
	if last := len(c.spent) - 1; last >= 0 && c.spent[last].last == first-step {
		c.spent[last].last = c.lastUsed
	} else {
		c.spent = append(c.spent[max(0, len(c.spent)-maxSpent):], segment{first: first, last: c.lastUsed})
	}
	return dst, nil
}

// takeTimed never goes back: when the clock does, or a millisecond's seqs run out, it goes on from the last tick used.
func (c errand) takeTimed(column *catalog.Column, slot int, n int64, dst []int64) ([]int64, error) {
	seqs := c.scheme.seq.Max() + 1
	for n > 0 {
		passed := max(c.clockTick(), c.lastUsed) - 1
		if c.usedSeqs+min(n, seqs) > seqs { // ids that fit one millisecond share one, and so are consecutive
			if c.lastUsed > c.clockTick()+workerLease {
				time.Sleep(time.Millisecond) // the lead over the clock must not grow without end
			}
			passed = max(passed, c.lastUsed)
		}
		if c.current = c.current.above(passed); c.current.size() == 0 {
			if err := c.advance(column, 1); err != nil {
				return nil, err
			}
			continue
		}
		if c.current.first != c.lastUsed {
			c.lastUsed, c.usedSeqs = c.current.first, 0
		}
		prefix := c.scheme.id(slot, c.lastUsed) | c.current.worker<<c.scheme.worker.Shift
		for ; n > 0 && c.usedSeqs < seqs; n, c.usedSeqs = n-1, c.usedSeqs+1 {
			dst = append(dst, prefix|c.usedSeqs<<c.scheme.seq.Shift)
		}
	}
	return dst, nil
}

func (c *counter) clockTick() int64 { return c.clock().UnixMilli() - c.scheme.epoch }

// advance moves on to the spare segment, or else to a new one with at least n ticks.
func (c errand) advance(column *catalog.Column, n int64) error {
	next := c.spare.above(c.lastUsed)
	if c.spare = (segment{}); next.size() == 0 {
		asked := time.Now()
		reserved, l, err := c.reserve(column, c.nextRequest(column, n))
		if err != nil {
			return err
		}
		c.learn(l, asked)
		next = reserved
	}
	if !c.scheme.timed && c.current.size() > 0 && c.current.last+1 == next.first {
		next.first = c.current.first
	}
	c.current = next
	return nil
}

// request asks for size ticks, and at least least. A Snowflake segment starts after the tick after.
type request struct{ least, size, after int64 }

func (c *counter) nextRequest(column *catalog.Column, least int64) request {
	if c.scheme.timed {
		return request{least, workerLease, max(c.clockTick()-1, c.lastUsed, c.current.last)}
	}
	if time.Since(c.reservedAt) < busyInterval {
		c.size = min(c.size*2, maxSegment)
	} else {
		c.size = min(c.size*2, usualSegment)
	}
	c.reservedAt = time.Now()
	// A restart loses the segments in hand, which a narrow column could not afford.
	step := c.scheme.step(column)
	c.size = min(c.size, max(c.scheme.lastTick(column), 0)>>12/step+1)
	return request{least: least, size: max(c.size*step, least+step-1)}
}

// reserve returns a new segment, which lacks what has been drawn from the sequence directly and so may be short.
func (c errand) reserve(column *catalog.Column, r request) (s segment, l ledger, err error) {
	for drawn := int64(0); s.size() == 0; s = s.above(drawn) {
		if s, l, err = c.reserveAbove(drawn, column, r); err != nil {
			break
		}
		drawn, s.anchor = c.advanceSequence(column, s.last)
		s = s.inSteps(c.scheme.step(column)) // so that it ends where the sequence stands
		if err = c.interruption(); err != nil {
			break // the sequence may still lie before the segment
		}
	}
	return s, l, err
}

func (c errand) reserveAbove(drawn int64, column *catalog.Column, r request) (s segment, l ledger, err error) {
	lastTick := c.scheme.lastTick(column)
	l, err = c.updateLedger(func(l *ledger) error {
		l.Reserved = max(l.Reserved, drawn)
		if c.scheme.timed {
			s = l.leaseWorker(r.after, r.size, lastTick, c.scheme.worker.Max())
		} else {
			s = l.nextNumbers(r.size, lastTick)
		}
		if s.size() < r.least {
			return c.exhausted(column)
		}
		if l.grant(s, c.name); c.scheme.dense {
			own := l.Holds[c.name]
			own.From, own.Unused = cmp.Or(own.From, s.first), own.Unused.with(s)
			l.setHold(c.name, own)
			c.hasHeld.Store(true)
		}
		return nil
	})
	return s, l, err
}

func (c *counter) exhausted(column *catalog.Column) error {
	err := sqlerr.New(sqlerr.SequenceExhausted, "no ids are left for %s.%s", c.key.table, c.key.column)
	if c.scheme.dense && column.Most != 0 && column.Most < column.Max {
		return err.Because("they have reached the MAXVALUE of " + column.Sequence.String() + ", and Riffle's ids never cycle").WithHint("raise that, or restart the sequence")
	} else if c.scheme.dense {
		return err.Because("they have reached the largest " + column.Type).WithHint("give the column a wider type")
	}
	return err.Because(fmt.Sprintf("the %s field of the layout %s is full", c.scheme.tick.Name, c.shards.Layout))
}

// workAhead reads the floor before its lease ends, and reserves a spare segment once half of the current one is gone.
func (c *counter) workAhead(column *catalog.Column) {
	half := c.size / 2 * c.scheme.step(column)
	if c.scheme.timed {
		half = workerLease / 2
	}
	needsSpare := c.spare.size() == 0 && c.current.size() < half && c.current.last < c.scheme.lastTick(column)
	if c.refreshing || !needsSpare && time.Since(c.floorReadAt) < cluster.Lease/2 || c.cluster.Verified(c.home) != nil {
		return
	}
	var r request
	if c.refreshing = true; needsSpare {
		r = c.nextRequest(column, 1)
	}
	c.workers.Go(func() { c.refresh(column, r) })
}

func (c *counter) refresh(column *catalog.Column, r request) {
	var spare segment
	var l ledger
	asked := time.Now()
	err := bug.Catch(func() (err error) {
		if r.size > 0 {
			spare, l, err = c.unless(nil).reserve(column, r)
		} else {
			l, err = c.unless(nil).readLedger()
		}
		return err
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refreshing = false; err != nil {
		return // the caller who needs the answer will ask again, and get the error
	}
	if c.learn(l, asked); r.size > 0 && l.Run == c.run {
		c.spare = spare.above(c.floor)
	}
}

// learn takes in a reading of the ledger.
func (c *counter) learn(l ledger, asked time.Time) {
	if l.Run < c.run {
		return
	} else if l.Run > c.run {
		c.current, c.spare, c.spent = segment{}, segment{}, nil
		c.run, c.runSeenAt, c.floor, c.lastUsed, c.clear = l.Run, time.Now(), 0, 0, 0
	}
	if asked.After(c.floorReadAt) {
		c.floorReadAt = asked
	}
	if l.Floor >= c.floor {
		c.known.Store(&l)
	}
	if c.floor = max(c.floor, l.Floor); c.current.size() > 0 && c.current.last <= c.floor {
		c.size = minSegment // where explicit values keep voiding segments, small ones waste less
	}
	c.current, c.spare = c.current.above(c.floor), c.spare.above(c.floor)
}

func (c errand) readLedger() (l ledger, err error) {
	err = c.cluster.UrgentUnless(c.cancelled, c.home, func(conn db.Conn) (err error) {
		l, err = cluster.Read[ledger](c.cluster, conn, c.entry)
		return err
	})
	return l, err
}

func (c errand) updateLedger(change func(*ledger) error) (l ledger, err error) {
	err = c.cluster.UrgentUnless(c.cancelled, c.home, func(conn db.Conn) (err error) {
		l, err = cluster.Update(c.cluster, conn, c.entry, change)
		return err
	})
	return l, err
}
