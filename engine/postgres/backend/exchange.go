package backend

import (
	"errors"

	"riffle/engine/postgres/wire"
	"riffle/internal/sqlerr"
)

type exchange struct {
	owner   *reply // nil for a change of settings
	prefix  int    // the statements before the request that have yet to be answered
	guarded bool   // the first of them checks that the settings were adopted
	wipes   bool   // it rids the session of what an earlier user has left
	// simple says that the request is a Query followed by a Sync. Each gets a ReadyForQuery, unless the Query is skipped.
	simple bool
	// unsynced says that it has no Sync, and ends with its result. The next exchange goes on in its transaction.
	unsynced bool
	size     int
}

// errUnshared ends a connection whose shared queries must each be run again, alone.
var errUnshared = errors.New("its queries could not share a connection")

func (ex exchange) isShared() bool { return ex.owner != nil && ex.owner.shared }

// unshare ends the connection, which does not count as lost.
func (c *Conn) unshare() {
	c.Close()
	_ = c.fail(errUnshared)
}

// readMessage returns the next whole message, which is valid until the next call.
func (c *Conn) readMessage() ([]byte, error) {
	if len(c.net.Out) > 0 {
		c.offload()
	}
	header, err := c.net.Peek(wire.HeaderSize)
	if err != nil {
		return nil, err
	}
	size := wire.Size(header)
	if size < wire.HeaderSize {
		return nil, c.malformed(header)
	}
	message, err := c.net.Peek(size)
	if err == nil {
		c.net.Discard(size)
	}
	return message, err
}

// step reads one message of the oldest exchange. If it is for a reply, step returns both.
func (c *Conn) step() (owner *reply, message []byte, err error) {
	if c.failure != nil {
		return nil, nil, c.failure
	}
	if message, err = c.readMessage(); err != nil {
		return nil, nil, c.fail(err)
	}
	ex := &c.sent[c.head]
	switch kind := message[0]; {
	case kind == wire.DataRow && ex.prefix == 0:
	case kind == wire.Notification && ex.wipes: // it is for that earlier user
		return nil, nil, nil
	case c.overhear(message, ex.owner != nil), kind == wire.CloseComplete:
		return nil, nil, nil
	case kind == wire.ErrorResponse:
		if err := c.checkFatal(message); err != nil {
			return nil, nil, err
		}
		if ex.unsynced {
			c.unshare() // or later replies would be taken for those that the server skips
		}
		return ex.owner, c.failExchange(ex, message), nil
	case kind == wire.ReadyForQuery:
		return c.endExchange(message)
	case kind == wire.CopyInResponse, kind == wire.CopyOutResponse, kind == wire.CopyBothResponse:
		if ex.owner == nil || ex.owner.copy.expected != kind {
			return nil, nil, c.fail(sqlerr.New(sqlerr.Unsupported, "COPY cannot run as an ordinary statement"))
		}
	case ex.prefix > 0:
		if kind == wire.CommandComplete && ex.owner != nil {
			c.session.ran(wire.ParseOutcome(message).Verb)
		}
		if kind == wire.CommandComplete || kind == wire.EmptyQueryResponse || kind == wire.NoData {
			ex.prefix, ex.guarded = ex.prefix-1, false
		}
		return nil, nil, nil
	case kind == wire.CommandComplete && ex.unsynced:
		return c.dropExchange(), message, nil
	}
	return ex.owner, message, nil
}

// failExchange notes that the server skips the rest of ex, and returns the error to report.
func (c *Conn) failExchange(ex *exchange, message []byte) []byte {
	c.usage.Errors++
	if ex.guarded && c.session.refusal != nil {
		message = c.session.refusal
	}
	if ex.owner == nil {
		c.session.refused(message)
	} else if ex.prefix > 0 {
		ex.owner.sql = "" // a position in the error is not in this text
	}
	if ex.prefix > 0 {
		ex.prefix, ex.simple = 0, false
	}
	return message
}

func (c *Conn) endExchange(message []byte) (*reply, []byte, error) {
	if len(message) != wire.HeaderSize+1 {
		return nil, nil, c.malformed(message)
	}
	ex := &c.sent[c.head]
	c.status = message[wire.HeaderSize]
	if ex.simple {
		ex.simple = false
		return nil, nil, nil
	}
	return c.dropExchange(), message, nil
}

// dropExchange forgets the oldest exchange, and returns its owner.
func (c *Conn) dropExchange() *reply {
	ex := &c.sent[c.head]
	owner := ex.owner
	if owner == nil {
		c.session.unconfirmed--
	} else {
		owner.outstanding--
	}
	c.backlog -= ex.size
	if c.head++; 2*c.head >= len(c.sent) {
		c.sent, c.head = c.sent[:copy(c.sent, c.sent[c.head:])], 0
	}
	if c.atRest() {
		c.session.rested()
	}
	return owner
}

// overhear handles the messages that may come at any time, and reports whether this was one.
// byRequest says that the server is working for the connection's user, and not on Adopt.
func (c *Conn) overhear(message []byte, byRequest bool) bool {
	switch message[0] {
	case wire.ParameterStatus:
		r := wire.Body(message)
		name := string(r.Text())
		c.login.ParameterStatuses[name] = string(r.Text())
		if byRequest {
			c.session.disturb()
		}
	case wire.NoticeResponse:
		if c.listener != nil && byRequest {
			c.listener.Notice(wire.ParseError(message))
		}
	case wire.Notification:
		if c.listener != nil {
			c.listener.Notify(message)
		}
	default:
		return false
	}
	return true
}

func (c *Conn) checkFatal(message []byte) error {
	const idleInTransaction, transactionTimeout = "25P03", "25P04"
	if severity := wire.Field(message, wire.FieldSeverity); severity != "FATAL" && severity != "PANIC" {
		return nil
	}
	said := wire.ParseError(message)
	lost := sqlerr.Down(c.target.Shard, errors.New(said.Message))
	// A change of settings between transactions still runs under an earlier user's limits.
	ownLimits := c.status != wire.TxIdle || c.head < len(c.sent) && c.sent[c.head].owner != nil
	if ownLimits && (said.SQLState == idleInTransaction || said.SQLState == transactionTimeout) {
		lost.Fatal = said
	}
	return c.fail(lost)
}
