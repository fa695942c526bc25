package frontend

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"time"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/sqlerr"
)

// The codes that stand in a first packet in place of a protocol version.
const (
	cancelRequest = 1234<<16 | 5678
	sslRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

const (
	majorVersion = 3
	latestMinor  = 2
	// maxLoginPacket bounds what a client may send before it has logged in, as Postgres does.
	maxLoginPacket = 10_000
	tlsHandshake   = 0x16 // the first byte of a client that starts TLS without asking
	alpnProtocol   = "postgresql"
	refusedLogin   = "28000"
)

// logIn takes a client from its first byte to its first ReadyForQuery.
func (c *conn) logIn() error {
	if err := c.socket.SetDeadline(time.Now().Add(c.host.LoginTimeout())); err != nil {
		return err
	}
	hello, err := c.readGreeting()
	if err != nil {
		return err
	}
	if _, required := c.host.TLS(); required && c.tls == nil {
		return sqlerr.New(refusedLogin, "this server takes only encrypted connections").WithHint("connect with sslmode=require")
	}
	secretSize := 4
	if hello.minor >= latestMinor {
		secretSize = 32
	}
	if hello.minor > latestMinor || len(hello.unknown) > 0 {
		out, start := wire.Begin(c.net.Out, wire.NegotiateVersion)
		out = wire.AppendInt32(wire.AppendInt32(out, majorVersion<<16|min(hello.minor, latestMinor)), len(hello.unknown))
		for _, name := range hello.unknown {
			out = wire.AppendString(out, name)
		}
		c.net.Out = wire.End(out, start)
	}
	if err := c.authenticate(hello.user); err != nil {
		return err
	}
	if hello.database != c.host.Database() {
		return sqlerr.New(sqlerr.UnknownDatabase, "database %q does not exist", hello.database).WithHint("connect to " + c.host.Database())
	}
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		return err
	}
	c.pid, c.key = c.server.register(secretSize)
	session, err := c.host.Open(client.Hello{
		User: hello.user, Startup: hello.settings, ID: uint64(c.pid), Socket: c.socket,
		Listener: c, Files: c, Cursors: c.cursors, Farewell: c.farewell.Store,
	})
	if err != nil {
		return sqlerr.From(err)
	}
	c.session = session
	c.key.aimAt(session)
	c.report()
	out, start := wire.Begin(c.net.Out, wire.BackendKeyData)
	c.net.Out = wire.End(append(wire.AppendInt32(out, int(c.pid)), c.key.secret...), start)
	c.ready()
	return nil
}

// readGreeting answers the requests for encryption that may come first. After a cancel request it returns io.EOF.
func (c *conn) readGreeting() (*greeting, error) {
	config, _ := c.host.TLS()
	first, err := c.net.Peek(1)
	if err != nil {
		return nil, err
	}
	if first[0] == tlsHandshake && config != nil {
		if err := c.startTLS(config); err != nil {
			return nil, err
		}
		// Without the name it may be a client of another protocol, which has been led here.
		if c.net.Socket().(*tls.Conn).ConnectionState().NegotiatedProtocol != alpnProtocol {
			return nil, violation("received direct SSL connection request without ALPN protocol negotiation extension")
		}
	}
	for asked := map[int]bool{}; ; {
		packet, err := c.readLoginPacket()
		if err != nil {
			return nil, err
		}
		switch code := packet.Int32(); {
		case code == cancelRequest:
			c.server.cancel(uint32(packet.Int32()), packet.Rest)
			return nil, io.EOF
		case code>>16 == majorVersion:
			return parseGreeting(code&0xFFFF, packet)
		case code != sslRequest && code != gssRequest || asked[code]:
			return nil, sqlerr.New(sqlerr.Unsupported, "unsupported frontend protocol %d.%d: server supports 3.0 to 3.%d", code>>16, code&0xFFFF, latestMinor)
		case code == gssRequest || config == nil || c.tls != nil:
			asked[code], c.net.Out = true, append(c.net.Out, 'N')
		case len(c.net.Buffered()) > 0:
			return nil, violation("received unencrypted data after SSL request")
		default:
			asked[sslRequest], asked[gssRequest], c.net.Out = true, true, append(c.net.Out, 'S')
			if err := c.startTLS(config); err != nil {
				return nil, err
			}
		}
	}
}

func (c *conn) readLoginPacket() (wire.Reader, error) {
	header, err := c.net.Peek(4)
	if err != nil {
		return wire.Reader{}, err
	}
	size := int(binary.BigEndian.Uint32(header))
	if size < 8 || size > maxLoginPacket {
		return wire.Reader{}, violation("invalid length of startup packet").WithHint("this port speaks the Postgres protocol")
	}
	packet, err := c.net.Peek(size)
	if err != nil {
		return wire.Reader{}, err
	}
	c.net.Discard(size)
	return wire.Reader{Rest: packet[4:]}, nil
}

func (c *conn) startTLS(config *tls.Config) error {
	if err := c.net.Flush(); err != nil {
		return err
	}
	c.tls = config
	return c.net.AcceptTLS(withALPN(config)).Handshake()
}

// withALPN names the protocol. Clients that start TLS without asking insist on that.
func withALPN(config *tls.Config) *tls.Config {
	named := config.Clone()
	named.NextProtos, named.SessionTicketsDisabled = []string{alpnProtocol}, true
	return named
}
