package frontend

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const (
	// keptBytes is the largest buffer that an idle client keeps, so that its next reply need not grow one.
	keptBytes = 12 << 10
	// maxControlMessage bounds the messages that carry no SQL and no values, as Postgres does.
	maxControlMessage = 10_000
	// maxSkipped is the longest message that is passed over; a longer one cannot be meant.
	maxSkipped   = 1 << 30
	farewellTime = time.Second
)

// conn is one client, served by one goroutine.
type conn struct {
	server  *Server
	host    client.Host
	socket  net.Conn // beneath any TLS
	tls     *tls.Config
	net     *netbuf.Conn
	pid     uint32
	key     *cancelKey
	session client.Session

	statements map[string]*statement
	portals    portalSet
	functions  map[db.TypeID]client.Prepared // those that FunctionCall has named
	spare      *portal
	savepoints savepoints
	running    *portal    // the one that Execute is at, which its own statement must not close
	lastParsed *statement // the last unnamed one, whose text need not be scanned again
	scanner    sqltext.Scanner

	reported *db.Settings
	source   source // of the running statement, for the positions in errors
	skipping bool   // an error came in the extended protocol, so all is ignored until Sync
	idle     bool   // the last message sent was ReadyForQuery
	grown    bool   // the input buffer may be larger than at rest
	watching bool   // another goroutine may call Notice and Notify
	gone     error  // the client cannot be written to, or its session has ended
	// farewell is why Riffle is sending the client off.
	farewell atomic.Pointer[sqlerr.Error]
}

// serve handles messages until the client leaves. A *sqlerr.Error that it returns is for the client to read.
func (c *conn) serve() error {
	for c.gone == nil {
		if err := c.serveMessage(); err != nil {
			return err
		}
	}
	return c.gone
}

func (c *conn) serveMessage() error {
	header, err := c.awaitHeader()
	if err != nil {
		return err
	}
	kind, size := header[0], wire.Size(header)
	if err := checkHeader(kind, size); err != nil {
		return err
	}
	if kind == wire.CopyData || kind == wire.CopyDone || kind == wire.CopyFail {
		return c.net.Skip(size) // the rest of a failed COPY, which Postgres ignores too
	}
	c.idle, c.source = c.idle && kind == wire.Flush, source{}
	if c.skipping && kind != wire.Sync && kind != wire.Terminate {
		return c.net.Skip(size)
	}
	message, err := c.readMessage(size)
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok { // it is too large to hold, and still unread
		c.endWith(kind, refusal)
		if err := c.net.Flush(); err != nil {
			return err
		}
		return c.net.Skip(size)
	}
	if err != nil {
		return err
	}
	if kind == wire.Terminate {
		return io.EOF
	}
	c.endWith(kind, c.handle(kind, wire.Body(message)))
	return nil
}

func checkHeader(kind byte, size int) error {
	limit := maxControlMessage
	switch kind {
	case wire.Query, wire.Parse, wire.Bind, wire.FunctionCall, wire.CopyData:
		limit = maxSkipped
	case wire.Describe, wire.Execute, wire.Sync, wire.Flush, wire.Close, wire.Terminate, wire.CopyDone, wire.CopyFail:
	default:
		return violation("invalid frontend message type %d", kind)
	}
	if size < wire.HeaderSize || size > limit {
		return violation("invalid message length")
	}
	return nil
}

func (c *conn) readMessage(size int) ([]byte, error) {
	if size > sqltext.MaxBytes {
		return nil, sqltext.TooLarge()
	}
	message, err := c.net.Peek(size)
	if err == nil {
		c.grown = c.grown || cap(c.net.Buffered()) > keptBytes
		c.net.Discard(size)
	}
	return message, err
}

// awaitHeader waits for the next message. An idle client meanwhile gets its notifications, and holds little memory.
func (c *conn) awaitHeader() ([]byte, error) {
	isLarge, isBehind := c.grown || cap(c.net.Out) > keptBytes, len(c.net.Buffered()) > 0
	if !c.idle || !isLarge && !isBehind && !c.session.Listening() {
		return c.net.Peek(wire.HeaderSize) // which flushes if it has to wait
	}
	if err := c.net.Flush(); err != nil {
		return nil, err
	} else if isBehind {
		return c.net.Peek(wire.HeaderSize)
	}
	if isLarge {
		c.net.Shrink()
		c.scanner.Reset("")
		c.grown = false
	}
	c.watching = true
	stop := c.session.Watch()
	header, err := c.net.Peek(wire.HeaderSize)
	if stop != nil {
		stop()
	}
	c.watching = false
	return header, err
}

func (c *conn) handle(kind byte, body wire.Reader) error {
	switch kind {
	case wire.Query:
		return c.query(&body)
	case wire.Parse:
		return c.parse(&body)
	case wire.Bind:
		return c.bind(&body)
	case wire.Describe:
		return c.describe(&body)
	case wire.Execute:
		return c.execute(&body, false)
	case wire.Close:
		return c.closeNamed(&body)
	case wire.Flush:
		c.gone = c.net.Flush()
	case wire.FunctionCall:
		return c.callFunction(&body)
	}
	return nil // a Sync, which endWith handles
}

// endWith follows up a message, which may have failed.
func (c *conn) endWith(kind byte, err error) {
	if err != nil {
		c.fail(err)
	}
	if kind == wire.Sync || kind == wire.Query || kind == wire.FunctionCall {
		c.sync()
	} else if err != nil {
		if flushErr := c.net.Flush(); c.gone == nil {
			c.gone = flushErr
		}
	}
}

// fail reports an error, and skips to the next Sync. Failing the transaction again does no harm if it came from the session.
func (c *conn) fail(err error) {
	if c.gone == nil {
		c.sendError(err)
	}
	if c.session.Status() == client.Idle {
		c.abandonPortals()
	}
	c.session.Fail(err)
	c.skipping = true
}

// sync ends a batch of messages, and with it any transaction that the client did not begin.
func (c *conn) sync() {
	if c.gone != nil {
		return // what a vanished client left unfinished must not commit
	}
	if !c.skipping {
		settle := c.startBoundPortals
		if c.session.Status() == client.Idle {
			settle = c.finishPortals
		}
		if err := settle(); err != nil {
			c.fail(err)
		}
	}
	failed := c.skipping
	c.skipping = false
	err := c.session.Sync()
	if err != nil && !failed {
		c.sendError(err)
	}
	if c.session.Status() == client.Idle {
		c.settleHeldPortals(err == nil && !failed)
	}
	if c.gone == nil {
		c.ready()
	}
}

func (c *conn) mode() sqltext.Mode { return c.session.Settings().Mode }

// unregister lets no more cancels reach the session. It is idempotent.
func (c *conn) unregister() {
	if c.key != nil {
		c.key.aimAt(nil)
		c.server.unregister(c.pid)
		c.key = nil
	}
}

func (c *conn) close() {
	_ = c.socket.SetDeadline(time.Now().Add(farewellTime))
	c.unregister()
	if c.session != nil {
		for p := range c.portals.all {
			c.dropPortal(p)
		}
		c.session.Close()
	}
	c.net.Discard(len(c.net.Buffered()))
	c.net.Out = nil
	c.net.SetMeter(nil)
	_ = c.net.Socket().Close()
}

func violation(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProtocolViolation, format, args...)
}

func badMessage() error { return violation("invalid message format") }
