package backend

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/sortkey"
	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
)

// maxAhead bounds the requests that are sent behind an unread reply. A server that is blocked writing that reply
// reads nothing, so they must fit the sockets' buffers.
const maxAhead = 16 << 10

// Conn implements db.Conn.
type Conn struct {
	dialer   *Dialer
	target   db.Target
	database string
	server   wire.Server
	id       uint32
	socket   net.Conn // beneath any TLS
	stream   wire.Stream
	listener db.Listener
	meter    netbuf.Meter
	usage    db.Usage

	closed atomic.Bool
	// killsBegun and killsEnded count the calls of Cancel; killsAbsorbed, those that can stop no new request.
	killsBegun, killsEnded atomic.Uint32
	killsAbsorbed          uint32
	opened                 time.Time
	quiet                  atomic.Bool // every request has been answered
	failure                *sqlerr.Error

	pending       []*reply // those with packets still to come, oldest first
	spare         []*reply
	open          int   // replies that were handed out and not closed
	queuedError   error // what the next reply fails with
	unready       error // why the next request must not run
	inTransaction bool
	manualCommit  bool // autocommit is off

	// statements are kept for clients that prepare, and steady for those that do not.
	statements, steady statementCache
	clock              uint64 // counts uses of statements
	headings           map[string]*heading
	collations         map[probe]sortkey.Collation
	scratch            []byte

	defaults defaults
	adopted  *db.Settings
	quoting  wire.Quoting
	tainted  bool
	traces   []string
	staged   []string
	roomy    bool // see makeRoom
}

// Start implements db.Conn.
func (c *Conn) Start(q *db.Query) db.Rows {
	r := c.newReply(handedOut)
	c.open++
	r.sql, r.followed, r.killsBefore = q.SQL, q.Followed, c.killsEnded.Load()
	r.strict, r.partlyRead = c.isStrict(q.ReadsFor), q.PartlyRead
	if err := c.request(r, q); err != nil {
		r.err, r.ahead.phase = err, finished
		r.dropFollowers()
	}
	return r
}

func (c *Conn) request(r *reply, q *db.Query) error {
	if err := c.ready(q); err != nil {
		return err
	}
	if c.roomy && (q.RunsCode || mayShowRoom(q.SQL)) {
		if err := c.yieldRoom(); err != nil {
			return err
		}
	}
	if q.Shuns != 0 {
		q = shunning(*q)
	}
	if q.Format.Binary || c.binds(q) {
		r.binary, r.spelled = true, !q.Format.Binary
		return c.execute(r, q)
	}
	st, err := c.steadyStatement(q)
	if err != nil {
		return err
	}
	if st != nil {
		r.binary, r.spelled, r.steady = true, true, st
		return c.executeStatement(r, st, q.Args)
	}
	size := len(q.SQL)
	for _, arg := range q.Args {
		size += 2*len(arg.Data) + 32
	}
	c.makeWay(size)
	out, err := c.quoting.AppendBound(c.begin(proto.COM_QUERY), q.SQL, q.Args, 0)
	if err != nil {
		return err
	}
	return c.send(r, out)
}

// binds reports whether q's arguments must stay parameters. MySQL types those by what they meet, so that `price + ?`
// has 30 decimals. MariaDB types them as it does literals.
func (c *Conn) binds(q *db.Query) bool { return q.Bound && !c.server.Maria }

// ready says why a request must not be sent, if it must not. q is nil for one that runs nothing.
func (c *Conn) ready(q *db.Query) error {
	// A server runs a pipelined statement even if the one before it failed,
	// so a write waits to learn that its transaction has begun.
	if q != nil && !c.inTransaction && !isSelect(q.SQL) && slices.ContainsFunc(c.pending, (*reply).isQueued) {
		if err := c.awaitQueued(); err != nil {
			return err
		}
	}
	if err := c.unready; err != nil {
		c.unready = nil
		return err
	}
	return c.down()
}

func isSelect(sql string) bool { return len(sql) > 6 && strings.EqualFold(sql[:6], "select") }

// awaitQueued takes all replies off the socket, and returns the error of a queued statement that failed.
func (c *Conn) awaitQueued() error {
	c.settle(nil)
	return c.takeQueuedError()
}

func (c *Conn) takeQueuedError() (err error) {
	err, c.queuedError = c.queuedError, nil
	return err
}

// Queue implements db.Conn.
func (c *Conn) Queue(sql string) {
	if c.unready == nil {
		c.unready = c.post(queued, proto.COM_QUERY, sql)
	}
}

// post buffers a command whose reply no one reads.
func (c *Conn) post(role role, command byte, text string) error {
	c.makeWay(len(text))
	return c.send(c.newReply(role), append(c.begin(command), text...))
}

// makeWay is called before a request of about this size is written.
func (c *Conn) makeWay(size int) {
	if ended := c.killsEnded.Load(); ended != c.killsAbsorbed {
		c.killsAbsorbed = ended
		// A KILL QUERY that found the session idle may stop its next statement.
		_ = c.post(abandoned, proto.COM_QUERY, "DO 0") // a failure shows in the request itself
	}
	for _, r := range c.pending {
		size += r.requestSize
	}
	if size > maxAhead {
		c.settle(nil)
	}
}

func (c *Conn) begin(command byte) []byte {
	c.stream.Sequence = 0
	return append(c.stream.Begin(), command)
}

func (c *Conn) send(r *reply, out []byte) error {
	if err := c.down(); err != nil {
		return err
	}
	if r.requestSize = c.stream.Size(out); r.requestSize >= c.defaults.maxPacket {
		return wire.NewError(proto.ER_NET_PACKET_TOO_LARGE, "Got a packet bigger than 'max_allowed_packet' bytes")
	}
	c.quiet.Store(false)
	c.stream.End(out)
	c.pending = append(c.pending, r)
	return nil
}

// Flush implements db.Conn.
func (c *Conn) Flush() {
	if err := c.stream.Flush(); err != nil {
		_ = c.fail(err) // the replies report it
	}
}

// fail ends the connection, and returns the error that all its replies now give.
func (c *Conn) fail(cause error) error {
	if c.failure == nil {
		c.failure = sqlerr.Down(c.target.Shard, cause)
		if !c.closed.Swap(true) {
			c.usage.Lost++
		}
		_ = c.socket.Close()
		c.pending = nil
	}
	return c.failure
}

func (c *Conn) down() error {
	if c.closed.Load() {
		return c.fail(net.ErrClosed)
	}
	return nil
}

// The errors that only one of the servers has.
const (
	erConnectionKilled  = 1927
	erInactivityTimeout = 4031
)

func endsConnection(code uint16) bool {
	return code == proto.ER_SERVER_SHUTDOWN || code >= proto.ER_ABORTING_CONNECTION && code <= proto.ER_NET_WRITE_INTERRUPTED ||
		code == erConnectionKilled
}

// signalled is the SQLSTATE that is meant for SIGNAL.
const signalled = "45000"

// shardError reads an error packet.
func (c *Conn) shardError(packet []byte) error {
	e := wire.ParseError(packet)
	if e.SQLState == signalled { // stored code chose its number, which then says nothing of the connection
		c.usage.Errors++
		return e
	}
	if endsConnection(e.Code) || e.Code == erInactivityTimeout && !c.server.Maria {
		return c.fail(e)
	}
	c.usage.Errors++
	switch e.Code {
	case proto.ER_LOCK_DEADLOCK, proto.ER_LOCK_TABLE_FULL, proto.ER_CHECKREAD,
		proto.ER_XA_RBROLLBACK, proto.ER_XA_RBTIMEOUT, proto.ER_XA_RBDEADLOCK:
		e.RolledBack = true
	case proto.ER_LOCK_WAIT_TIMEOUT:
		e.RolledBack = c.defaults.timeoutRollsBack
	case proto.ER_NEED_REPREPARE:
		e.Stale = true
	}
	return e
}

// Attach implements db.Conn.
func (c *Conn) Attach(listener db.Listener, meter netbuf.Meter) {
	c.listener, c.meter = listener, meter
	c.stream.SetMeter(meter)
}

// Watch implements db.Conn. These servers send no notifications.
func (c *Conn) Watch(func()) (stop func()) { return func() {} }

// SetDeadline implements db.Conn.
func (c *Conn) SetDeadline(at time.Time) {
	_ = c.socket.SetDeadline(at) // it fails on a closed socket only
}

// TakeUsage implements db.Conn.
func (c *Conn) TakeUsage() db.Usage { return c.usage.Take() }

// Broken implements db.Conn.
func (c *Conn) Broken() bool { return c.closed.Load() }

// HungUp implements db.Conn.
func (c *Conn) HungUp() bool { return netbuf.HungUp(c.socket) }

// Backend implements db.Conn.
func (c *Conn) Backend() uint64 { return uint64(c.id) }

// Idle implements db.Conn.
func (c *Conn) Idle() bool {
	return !c.Broken() && c.open == 0 && len(c.pending) == 0 && !c.inTransaction && !c.manualCommit &&
		c.queuedError == nil && c.unready == nil
}

// InTransaction asks the server whether a transaction is open and autocommit on, since a reply that is an error does not say.
func (c *Conn) InTransaction() (open, autocommit bool, err error) {
	err = c.exec("DO 0")
	return c.inTransaction, !c.manualCommit, err
}

// Close implements db.Conn.
func (c *Conn) Close() {
	if c.closed.Swap(true) {
		return
	}
	// A goodbye keeps the server's log clean. Inside a packet it would be taken for data, so it needs a quiet socket.
	if c.socket == c.stream.Socket() && c.quiet.Load() {
		_ = c.socket.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
		_, _ = c.socket.Write([]byte{1, 0, 0, 0, proto.COM_QUIT})
	}
	_ = c.socket.Close()
}
