package frontend

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"riffle/engine/postgres/wire"
	"riffle/internal/client"
	"riffle/internal/db"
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

// greeting is a StartupMessage.
type greeting struct {
	minor          int
	user, database string
	settings       []db.Setting
	unknown        []string // protocol extensions
}

func violation(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.ProtocolViolation, format, args...)
}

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
	session, err := c.host.Open(client.Hello{User: hello.user, Startup: hello.settings, ID: uint64(c.pid), Socket: c.socket, Listener: c, Files: c})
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
	if first, err := c.net.Peek(1); err != nil {
		return nil, err
	} else if first[0] == tlsHandshake && config != nil {
		if err := c.startTLS(config); err != nil {
			return nil, err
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
		case code != sslRequest && code != gssRequest || asked[code] || c.tls != nil:
			return nil, sqlerr.New(sqlerr.Unsupported, "unsupported frontend protocol %d.%d: server supports 3.0 to 3.%d", code>>16, code&0xFFFF, latestMinor)
		case code == gssRequest || config == nil:
			asked[code], c.net.Out = true, append(c.net.Out, 'N')
		case len(c.net.Buffered()) > 0:
			return nil, violation("received unencrypted data after SSL request")
		default:
			c.net.Out = append(c.net.Out, 'S')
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

// rewound is a socket whose first bytes have been read already.
type rewound struct {
	net.Conn
	input io.Reader
}

func (r rewound) Read(into []byte) (int, error) { return r.input.Read(into) }

func (c *conn) startTLS(config *tls.Config) error {
	if err := c.net.Flush(); err != nil {
		return err
	}
	early := bytes.Clone(c.net.Buffered())
	c.net.Discard(len(early))
	c.tls = config
	secure := tls.Server(rewound{c.socket, io.MultiReader(bytes.NewReader(early), c.socket)}, withALPN(config))
	c.net.SetSocket(secure)
	return secure.Handshake()
}

// withALPN names the protocol. Clients that start TLS without asking insist on that.
func withALPN(config *tls.Config) *tls.Config {
	named := config.Clone()
	named.NextProtos, named.SessionTicketsDisabled = []string{alpnProtocol}, true
	return named
}

func parseGreeting(minor int, packet wire.Reader) (*greeting, error) {
	hello := &greeting{minor: minor}
	var fromOptions []db.Setting
	for name := string(packet.Text()); name != ""; name = string(packet.Text()) {
		switch value := string(packet.Text()); {
		case name == "user":
			hello.user = value
		case name == "database":
			hello.database = value
		case name == "options":
			var err error
			if fromOptions, err = parseOptions(value); err != nil {
				return nil, err
			}
		case name == "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, strings.ToLower(value)) {
				return nil, sqlerr.Refuse("replication connections are not supported", "each shard has a log of its own", "connect to the shards directly")
			}
		case strings.HasPrefix(name, "_pq_."):
			hello.unknown = append(hello.unknown, name)
		default:
			hello.settings = append(hello.settings, db.Setting{Name: name, Value: value})
		}
	}
	switch {
	case !packet.Done():
		return nil, violation("invalid startup packet layout: expected terminator as last byte")
	case hello.user == "":
		return nil, sqlerr.New(refusedLogin, "no PostgreSQL user name specified in startup packet")
	case hello.database == "":
		hello.database = hello.user
	}
	hello.settings = append(fromOptions, hello.settings...) // the later wins
	return hello, nil
}

// parseOptions reads a server's command line: -c name=value or --name=value, with \ to escape a space.
func parseOptions(line string) (settings []db.Setting, err error) {
	words := splitWords(line)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, assigns := strings.Cut(word, "=")
		if !assigns || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.New(sqlerr.Syntax, "invalid command-line argument for server process: %s", words[i]).WithHint("write options as -c name=value")
		}
		settings = append(settings, db.Setting{Name: strings.ReplaceAll(name[2:], "-", "_"), Value: value})
	}
	return settings, nil
}

func splitWords(line string) (words []string) {
	var word []byte
	escaped := false
	for _, c := range []byte(line) {
		switch {
		case !escaped && c == '\\':
			escaped = true
		case escaped || c != ' ' && (c < '\t' || c > '\r'):
			word, escaped = append(word, c), false
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}
