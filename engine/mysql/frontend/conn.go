package frontend

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// conn is one client.
type conn struct {
	registry *Registry
	host     client.Host
	server   *wire.Server
	id       uint32
	socket   net.Conn // beneath any TLS
	stream   wire.Stream
	done     bool // the client has left, or must

	salt         [saltSize]byte
	capabilities uint32
	collation    uint64
	// extendedTypes says that the client has asked for wire.MariaExtendedTypes.
	extendedTypes bool
	// bareInfo says that the client takes an OK packet's text to have no length before it; see readsBareInfo.
	bareInfo bool

	emptyDatabase    string // see systemDatabase
	inSystemDatabase bool

	// identity guards user and session against KILL. Their own goroutine reads them without it.
	identity sync.Mutex
	user     string
	session  client.Session

	scanner     sqltext.Scanner
	diagnostics diagnostics
	questions   uint64
	widths      []byte
	args        []db.Value

	statements map[uint32]*statement
	named      map[string]*statement // those of PREPARE
	lastID     uint32
	// lastPrepared is the number that the last COM_STMT_PREPARE gave, or 0 if it failed.
	lastPrepared uint32
}

// restingSize is the size of a packet or reply beyond which the buffers are returned to their size at rest.
const restingSize = 12 << 10

func (c *conn) serve() {
	for !c.done {
		packet, err := c.stream.Read(sqltext.MaxBytes)
		if err != nil {
			c.reject(err)
			continue
		}
		if err := c.dispatch(packet); err != nil {
			c.writeError(err)
		}
		if len(packet) > restingSize || cap(c.stream.Out) > restingSize {
			c.endIfFailed(c.stream.Flush())
			c.stream.Shrink()
			c.scanner.Reset("")
			c.args = nil
		}
	}
}

// reject answers a packet that could not be read.
func (c *conn) reject(err error) {
	if errors.Is(err, wire.ErrTooLarge) {
		err = sqltext.TooLarge()
	}
	if _, refused := errors.AsType[*sqlerr.Error](err); !refused {
		c.done = true
		return
	}
	const commandAndID = 1 + 4
	head, _ := c.stream.Peek(wire.HeaderSize + commandAndID)
	r := wire.Reader{Rest: head[min(wire.HeaderSize, len(head)):]}
	command, st := byte(r.Uint(1)), c.statements[c.readID(&r)]
	c.endIfFailed(c.stream.SkipPacket())
	c.stream.Shrink()
	switch {
	case command == proto.COM_STMT_PREPARE:
		c.lastPrepared = 0
	case command == proto.COM_STMT_EXECUTE && st != nil:
		// The next execution must not get this one's long data, nor be read by types that this one may have replaced.
		c.reset(st)
		st.types = nil
	case command == proto.COM_STMT_SEND_LONG_DATA:
		if st != nil {
			st.longError = err
		}
		return // it has no reply, so an error would be taken for that of the next
	}
	c.writeError(err)
}

// endIfFailed ends the conversation after an error that it cannot outlast.
func (c *conn) endIfFailed(err error) {
	if err != nil {
		c.done = true
	}
}

func malformed() error { return sqlerr.New(sqlerr.ProtocolViolation, "Malformed communication packet") }

// dispatch runs a command and writes its reply, or returns the error that ends it.
func (c *conn) dispatch(packet []byte) error {
	if len(packet) == 0 {
		return malformed()
	}
	c.questions++
	r := wire.Reader{Rest: packet[1:]}
	var err error
	switch packet[0] {
	case proto.COM_QUERY:
		return c.query(r)
	case proto.COM_STMT_EXECUTE:
		return c.execute(r)
	case proto.COM_STMT_PREPARE:
		return c.prepare(string(r.Rest))
	case proto.COM_STMT_FETCH:
		return c.fetch(r)
	case proto.COM_STMT_SEND_LONG_DATA:
		c.longData(r)
		return nil
	case proto.COM_STMT_CLOSE:
		c.closeStatement(c.readID(&r))
		return nil
	case proto.COM_FIELD_LIST:
		return c.fieldList(r)
	case proto.COM_SET_OPTION:
		return c.setOption(r)
	case proto.COM_STATISTICS:
		uptime, clients := c.registry.statistics()
		c.stream.End(fmt.Appendf(c.stream.Begin(), "Uptime: %d  Threads: %d  Questions: %d  Slow queries: 0  Opens: 0  Open tables: 0",
			int(uptime.Seconds()), clients, c.questions))
		return nil
	case proto.COM_CHANGE_USER:
		err = c.changeUser(r)
		c.endIfFailed(err)
		return err
	case proto.COM_QUIT:
		c.done = true
		return nil
	case proto.COM_PING:
	case proto.COM_INIT_DB:
		err = c.enter(string(r.Rest))
	case proto.COM_STMT_RESET:
		var st *statement
		if st, err = c.statement(&r, "reset"); err == nil {
			c.reset(st)
		}
	case proto.COM_RESET_CONNECTION:
		c.forget()
		if err = c.session.Reset(); err == nil {
			err = c.adoptAutocommit()
		}
	case proto.COM_PROCESS_KILL:
		err = c.kill(r.Uint(4), true)
	default:
		err = wire.NewError(proto.ER_UNKNOWN_COM_ERROR, "Unknown command")
	}
	if err == nil {
		c.writeOK(db.Outcome{}, 0)
	}
	return err
}

func (c *conn) setOption(r wire.Reader) error {
	switch option := r.Uint(2); {
	case r.Short || option > 1:
		return wire.NewError(proto.ER_UNKNOWN_COM_ERROR, "Unknown command")
	case option == 0:
		c.capabilities |= proto.CLIENT_MULTI_STATEMENTS
	default:
		c.capabilities &^= proto.CLIENT_MULTI_STATEMENTS
	}
	c.writeEOF(0)
	return nil
}

// forget drops the prepared statements and the warnings.
func (c *conn) forget() {
	for id := range c.statements {
		c.closeStatement(id)
	}
	c.named = nil
	c.diagnostics.clear()
}

func (c *conn) closeSession() {
	c.forget()
	c.identity.Lock()
	session := c.session
	c.session = nil
	c.identity.Unlock()
	if session != nil {
		session.Close()
	}
}

func (c *conn) close() {
	c.closeSession()
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_ = c.stream.Flush() // the client may be gone
	_ = c.stream.Socket().Close()
	c.stream.SetMeter(nil)
}
