package txn

import (
	"slices"
	"sync"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

const (
	// brief is the time within which a shard must answer convoys for one to go behind another. Reads from disk take longer.
	brief = 500 * time.Microsecond
	// maxCarried bounds the lookups of one line, so that those who wait for its pool get their turn.
	maxCarried = 128
)

// A line is a connection with convoys under way. The session of the oldest seat holds it, reads the replies of
// its own convoy, and hands it on. Meanwhile other leaders may send theirs, if the connection is a db.Pipeline.
type line struct {
	route route

	mu      sync.Mutex // guards the connection too
	lease   *pool.Lease
	seats   []*seat // unanswered, oldest first
	carried int
	notices noticeCount
}

// noticeCount is a listener that passes nothing on.
type noticeCount int

func (n *noticeCount) Notice(*sqlerr.Error) { *n++ }
func (n *noticeCount) Notify([]byte)        {}

// openLine returns it locked.
func (c *Convoys) openLine(along route, lease *pool.Lease) (l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.spare) - 1; last >= 0 {
		l, c.spare = c.spare[last], c.spare[:last]
	} else {
		l = new(line)
	}
	l.mu.Lock()
	l.route, l.lease, l.carried = along, lease, 0
	c.lines = append(c.lines, l)
	return l
}

// closeLine unlocks it too.
func (c *Convoys) closeLine(l *line) {
	l.lease.Release()
	c.mu.Lock()
	defer c.mu.Unlock()
	l.lease, c.lines, c.spare = nil, without(c.lines, l), append(c.spare, l)
	l.mu.Unlock()
}

func (l *line) hasRoom(leader *seat) bool {
	_, pipelines := l.lease.Conn.(db.Pipeline)
	return pipelines && len(l.seats)+len(leader.convoy) <= maxConvoy && l.carried < maxCarried &&
		leader.arrived-l.seats[0].arrived < brief && l.lease.Current()
}

func (l *line) send(convoy []*seat) {
	for i, each := range convoy {
		each.line, each.followed = l, i < len(convoy)-1
		each.query.Shared, each.query.Followed = true, each.followed
		each.reply = l.lease.Conn.Start(each.query)
		each.query.Shared, each.query.Followed = false, false
	}
	if len(l.seats)+len(convoy) > 1 {
		sharedLookups.Add(float64(len(convoy)))
	}
	l.seats, l.carried = append(l.seats, convoy...), l.carried+len(convoy)
	l.lease.Conn.Flush()
}

// read answers the seats of a locked line up to the end of the session's own convoy, and then lets go of the line.
func (st *Statement) read(l *line, own *seat, c *Convoys) {
	conn := l.lease.Conn
	conn.Attach(&l.notices, st.s.meter)
	if pipeline, ok := conn.(db.Pipeline); ok {
		l.mu.Unlock()
		pipeline.Await()
		l.mu.Lock()
	}
	smooth := true
	for answered, more := false, true; more && len(l.seats) > 0; {
		next := l.seats[0]
		l.seats, l.notices = slices.Delete(l.seats, 0, 1), 0
		fits := next.fill()
		next.served = fits && l.notices == 0 && (next.err == nil || next.ownsError())
		if smooth = smooth && next.served && next.err == nil; next.err != nil {
			l.abandon()
		}
		answered = answered || next == own
		more = !answered || next.followed
		next.wake(released)
	}
	if !smooth {
		c.restUntil.Store(st.s.m.tick.Load() + restTicks)
	}
	c.slow.Store(time.Since(origin)-own.arrived >= brief)
	st.handOn(l.lease)
	if slices.ContainsFunc(l.seats, func(next *seat) bool { return next.wake(toRead) }) {
		l.mu.Unlock()
		return
	}
	l.abandon()
	c.closeLine(l)
}

// abandon gives up the unanswered seats. After an error the shard has skipped them, or each would wait out the same timeout.
func (l *line) abandon() {
	for _, each := range l.seats {
		l.lease.Conn.Close()
		_ = each.reply.Close() // it fails with the connection
		each.wake(released)
	}
	l.seats = slices.Delete(l.seats, 0, len(l.seats))
}

// takeOver makes a line's connection the statement's, so that a cancel reaches it.
func (st *Statement) takeOver(lease *pool.Lease) {
	st.s.links[lease.Shard()] = link{lease: lease, users: 1}
	st.shards = append(st.shards, lease.Shard())
	st.s.hold(lease)
}

// handOn leaves the statement without a connection.
func (st *Statement) handOn(lease *pool.Lease) {
	lease.Settle()
	lease.Conn.Attach(nil, nil)
	st.s.unhold(lease)
	st.s.links[lease.Shard()], st.shards = link{}, st.shards[:0]
}
