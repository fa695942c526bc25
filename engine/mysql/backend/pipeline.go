package backend

import (
	"errors"
	"math"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/sqlerr"
)

// read returns the next packet. The connection survives an error only if that came from the meter.
func (c *Conn) read() ([]byte, error) {
	if c.failure != nil {
		return nil, c.failure
	}
	packet, err := c.stream.Read(math.MaxInt)
	if err == nil && len(packet) == 0 {
		err = wire.ErrMalformed
	}
	if err == nil {
		return packet, nil
	}
	if _, metered := errors.AsType[*sqlerr.Error](err); metered {
		return nil, err
	}
	return nil, c.fail(err)
}

// receive takes the next packet of r, which is the oldest pending reply.
func (c *Conn) receive(r *reply) ([]byte, packetKind, error) {
	packet, err := c.read()
	if err != nil {
		return nil, 0, err
	}
	if r.ahead.phase == atStart && packet[0] == proto.LocalInFile_HEADER {
		return nil, 0, c.fail(errUnaskedFile)
	}
	kind := r.ahead.step(packet)
	if kind == endPacket {
		r.overtaken = c.killsBegun.Load() != r.killsBefore
		end := parseEnding(packet)
		c.inTransaction, c.manualCommit = end.status&proto.SERVER_STATUS_IN_TRANS != 0, end.status&proto.SERVER_STATUS_AUTOCOMMIT == 0
		r.warnings = end.warnings
	}
	if r.ahead.phase == finished {
		c.pending = slices.Delete(c.pending, 0, 1)
		c.quiet.Store(len(c.pending) == 0)
		r.last = len(c.pending) == 0
	}
	return packet, kind, nil
}

// settle takes the replies before until, or all of them, off the socket.
func (c *Conn) settle(until *reply) {
	for len(c.pending) > 0 && c.pending[0] != until {
		r := c.pending[0]
		if r.role != handedOut {
			// No one may go on as if a lost transaction were still open.
			if err := c.drain(r, nil); err != nil && c.queuedError == nil && (r.role == queued || sqlerr.From(err).RolledBack) {
				c.queuedError = err
			}
			c.recycle(r)
			continue
		}
		r.inherit()
		for r.err == nil && r.ahead.phase != finished {
			r.err = r.store()
		}
		_ = c.drain(r, nil) // only a reply that has failed has anything left
	}
}

// drain throws away the rest of r, the oldest pending reply, and returns its error.
// progress is told of each packet's size before it is waited for, or 0 if that is not yet known.
func (c *Conn) drain(r *reply, progress func(size int)) error {
	const smallPacket = 2048 // any larger packet among rows is a row
	for r.ahead.phase != finished && c.failure == nil {
		if progress != nil && !c.stream.HasPacket() {
			progress(0)
		}
		size, err := c.stream.NextSize()
		if err != nil {
			return c.fail(err)
		}
		if progress != nil && r.ahead.phase == inRows {
			progress(size)
		}
		if r.ahead.phase == inRows && size > smallPacket {
			if err := c.stream.SkipPacket(); err != nil {
				return c.fail(err)
			}
			continue
		}
		packet, kind, err := c.receive(r)
		if err != nil {
			return c.fail(err)
		}
		if kind == errorPacket {
			return c.shardError(packet)
		}
	}
	return c.down()
}
