package backend

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"riffle/engine/postgres/wire"
	"riffle/internal/bug"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
)

// safeBacklog is how many unanswered bytes the sockets' buffers surely hold.
// Beyond it a write could wait for a server that itself waits for its replies to be read.
const safeBacklog = 16 << 10

const farewellTime = 10 * time.Millisecond

// Conn is a connection to a shard; see db.Conn.
//
// What it sends is a series of exchanges, each ended by the server's ReadyForQuery. An exchange holds one request,
// after the queued statements that it depends on: if one of those fails, the server skips the rest.
type Conn struct {
	dialer *Dialer
	target db.Target
	login  *pgconn.HijackedConn
	net    *netbuf.Conn

	listener db.Listener
	meter    netbuf.Meter
	usage    db.Usage
	deadline time.Time
	closed   atomic.Bool
	failure  *sqlerr.Error
	status   byte // as of the last exchange that has ended

	draft    exchange // begun by queued statements, and still without its request
	drafting bool
	sent     []exchange // oldest first, from head on
	head     int
	backlog  int           // the bytes of draft and sent
	writing  chan struct{} // closed when the last write in the background has ended
	garbage  []byte        // Close messages, for the start of the next exchange
	serial   uint64        // numbers statements and portals

	open       int // replies not yet closed
	spare      []*reply
	statements statementCache
	headings   headingCache
	session    sessionState
	ownNames   *directory // read on this very connection, so with what its transaction has created
	staged     bool
}

// Attach names who is told of notices and who pays for buffers.
func (c *Conn) Attach(listener db.Listener, meter netbuf.Meter) {
	c.listener, c.meter, c.ownNames = listener, meter, nil
	c.session.inherited = c.target.First
	c.net.SetMeter(meter)
}

// SetDeadline bounds all reads and writes.
func (c *Conn) SetDeadline(deadline time.Time) {
	c.deadline = deadline
	_ = c.login.Conn.SetDeadline(deadline) // it fails only on a closed socket, which the next read reports
}

// Broken reports whether the connection has failed or was closed.
func (c *Conn) Broken() bool { return c.closed.Load() }

// Idle reports whether the connection can serve another client.
func (c *Conn) Idle() bool { return !c.Broken() && c.open == 0 && c.atRest() }

// atRest reports whether the server is surely outside a transaction, with nothing to do.
func (c *Conn) atRest() bool { return c.quiet() && c.status == wire.TxIdle }

func (c *Conn) quiet() bool { return !c.drafting && c.head == len(c.sent) }

// Close ends the connection; the server rolls back what is open.
func (c *Conn) Close() {
	if c.closed.Swap(true) {
		return
	}
	// The farewell of TLS must not wait for a stalled server, and it overrides any deadline.
	defer time.AfterFunc(farewellTime, func() { _ = c.socket().Close() }).Stop()
	_ = c.login.Conn.Close()
}

// socket is the connection beneath any TLS.
func (c *Conn) socket() net.Conn {
	if secure, ok := c.login.Conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c.login.Conn
}

// fail breaks the connection.
func (c *Conn) fail(cause error) *sqlerr.Error {
	if c.failure == nil {
		if !c.Broken() {
			c.usage.Lost++
		}
		var ok bool
		if c.failure, ok = errors.AsType[*sqlerr.Error](cause); !ok {
			c.failure = sqlerr.Down(c.target.Shard, cause)
		}
		c.Close()
	}
	return c.failure
}

func (c *Conn) malformed(message []byte) *sqlerr.Error {
	return c.fail(fmt.Errorf("it sent an unexpected or malformed message of type %q", message[0]))
}

// TakeUsage returns what the connection has been used for since the last call.
func (c *Conn) TakeUsage() db.Usage { return c.usage.Take() }

// Flush writes the buffered requests.
func (c *Conn) Flush() {
	c.offload()
	if err := c.net.Flush(); err != nil {
		_ = c.fail(err) // the replies report it
	}
}

// Await implements db.Pipeline.
func (c *Conn) Await() { c.net.Await() }

// offload leaves a write that may block to another goroutine, so that this one is free to read.
func (c *Conn) offload() {
	if c.writing != nil {
		select {
		case <-c.writing:
			c.writing = nil
		default:
		}
	}
	if len(c.net.Out) == 0 || c.writing == nil && c.backlog <= safeBacklog {
		return
	}
	out, meter, previous, done := c.net.Out, c.meter, c.writing, make(chan struct{})
	c.net.Out, c.writing = nil, done
	if meter != nil {
		meter.Charge(len(out))
	}
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		if _, err := c.login.Conn.Write(out); err != nil {
			c.Close()
		}
		if meter != nil {
			meter.Release(len(out))
		}
	}()
}

// Watch delivers notifications until stop returns.
func (c *Conn) Watch(lost func()) (stop func()) {
	if !c.atRest() || c.Broken() {
		return func() {} // a server sends none inside a transaction
	}
	c.net.TimeWaits(nil)
	var stopping atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer bug.Recover(func(err error) { _ = c.fail(err) })
		for c.failure == nil {
			switch message, err := c.readMessage(); {
			case stopping.Load() && errors.Is(err, os.ErrDeadlineExceeded):
				return
			case err != nil:
				_ = c.fail(err)
			case !c.overhear(message, true) && c.checkFatal(message) == nil:
				_ = c.malformed(message)
			}
		}
		if c.listener != nil {
			c.listener.Notice(c.failure)
		}
		lost()
	}()
	return func() {
		stopping.Store(true)
		_ = c.login.Conn.SetReadDeadline(time.Now())
		<-done
		c.net.TimeWaits(&c.usage.Waited)
		c.SetDeadline(c.deadline)
	}
}

// HungUp reports whether the server has closed the connection.
func (c *Conn) HungUp() bool { return netbuf.HungUp(c.socket()) }

// Backend is the server's process id.
func (c *Conn) Backend() uint64 { return uint64(c.login.PID) }
