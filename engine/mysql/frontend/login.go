package frontend

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strconv"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/charset"

	"riffle/engine/mysql/wire"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

const (
	offered = proto.CLIENT_LONG_PASSWORD | proto.CLIENT_FOUND_ROWS | proto.CLIENT_LONG_FLAG | proto.CLIENT_CONNECT_WITH_DB |
		proto.CLIENT_LOCAL_FILES | proto.CLIENT_IGNORE_SPACE | proto.CLIENT_PROTOCOL_41 | proto.CLIENT_INTERACTIVE | proto.CLIENT_TRANSACTIONS |
		proto.CLIENT_SECURE_CONNECTION | proto.CLIENT_MULTI_STATEMENTS | proto.CLIENT_MULTI_RESULTS | proto.CLIENT_PS_MULTI_RESULTS |
		proto.CLIENT_PLUGIN_AUTH | proto.CLIENT_CONNECT_ATTRS | proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | proto.CLIENT_DEPRECATE_EOF
	// shardOptions are the capabilities that a client's shard connections must have too.
	shardOptions = proto.CLIENT_FOUND_ROWS | proto.CLIENT_IGNORE_SPACE

	// maxLoginPacket leaves room for 64 KiB of connection attributes.
	maxLoginPacket = 80 << 10
	saltSize       = 20
	mysqlCollation = 255 // utf8mb4_0900_ai_ci, which MySQL's clients ask for by default
)

// credentials are what a client says at login, or when it changes its user.
type credentials struct {
	user, database, plugin string
	proof                  []byte
	collation              uint64
}

func badHandshake() error { return wire.NewError(proto.ER_HANDSHAKE_ERROR, "Bad handshake") }

func (c *conn) has(capability uint32) bool { return c.capabilities&capability != 0 }

func (c *conn) defaultPlugin() string {
	if c.server.Maria {
		return proto.AUTH_NATIVE_PASSWORD
	}
	return proto.AUTH_CACHING_SHA2_PASSWORD
}

// greet runs the handshake.
func (c *conn) greet() error {
	if c.server == nil {
		return sqlerr.New(sqlerr.ShardDown, "every shard is down").Because("none has been reached since Riffle started")
	}
	_ = c.socket.SetDeadline(time.Now().Add(c.host.LoginTimeout())) // it fails on a closed socket only
	config, required := c.host.TLS()
	available := c.writeGreeting(config != nil)
	packet, err := c.readLogin()
	if err != nil {
		return err
	}
	if len(packet) >= 4 && uint32(wire.Uint(packet[:4]))&available&proto.CLIENT_SSL != 0 {
		c.stream.AcceptTLS(config)
		if packet, err = c.readLogin(); err != nil {
			return err
		}
	} else if required {
		const erSecureTransportRequired = 3159
		return wire.NewError(erSecureTransportRequired, "Connections using insecure transport are prohibited").WithHint("connect with TLS")
	}
	r := wire.Reader{Rest: packet}
	asked := uint32(r.Uint(4))
	c.capabilities = asked & available
	r.Bytes(4) // the largest packet that it takes
	login := credentials{collation: r.Uint(1)}
	r.Bytes(19) // reserved
	c.extendedTypes = r.Uint(4)&wire.MariaExtendedTypes != 0 && c.server.Maria && asked&proto.CLIENT_LONG_PASSWORD == 0
	login.user = r.Terminated()
	if c.has(proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		login.proof = r.Counted()
	} else {
		login.proof = r.Bytes(int(r.Uint(1)))
	}
	if c.has(proto.CLIENT_CONNECT_WITH_DB) {
		login.database = r.Terminated()
	}
	login.plugin = r.Terminated()
	if r.Short || !c.has(proto.CLIENT_PROTOCOL_41) {
		return badHandshake()
	}
	c.emptyDatabase, c.bareInfo = emptyDatabaseFor(r.Rest), readsBareInfo(r.Rest)
	return c.logIn(login)
}

func (c *conn) writeGreeting(withTLS bool) (available uint32) {
	available, collation := offered|proto.CLIENT_QUERY_ATTRIBUTES, byte(mysqlCollation)
	var mariaAvailable uint64
	if c.server.Maria { // MariaDB is known by the lack of the first bit
		available, collation = offered&^proto.CLIENT_LONG_PASSWORD, wire.DefaultCollation
		mariaAvailable = wire.MariaExtendedTypes
	}
	if withTLS {
		available |= proto.CLIENT_SSL
	}
	copy(c.salt[:], rand.Text())
	out := append(c.stream.Begin(), proto.ClassicProtocolVersion)
	out = wire.AppendTerminated(out, c.server.Banner)
	out = wire.AppendUint(out, uint64(c.id), 4)
	out = wire.AppendTerminated(out, c.salt[:8])
	out = wire.AppendUint(out, uint64(available), 2)
	out = append(out, collation)
	out = wire.AppendUint(out, uint64(settingFlags(&c.server.Mode, !c.server.ManualCommit)), 2)
	out = wire.AppendUint(out, uint64(available>>16), 2)
	out = append(out, saltSize+1)
	out = wire.AppendUint(out, 0, 6) // reserved
	out = wire.AppendUint(out, mariaAvailable, 4)
	out = wire.AppendTerminated(out, c.salt[8:])
	c.stream.End(wire.AppendTerminated(out, c.defaultPlugin()))
	return available
}

func (c *conn) readLogin() ([]byte, error) {
	packet, err := c.stream.Read(maxLoginPacket)
	if errors.Is(err, wire.ErrTooLarge) {
		return nil, badHandshake()
	}
	return packet, err
}

func (c *conn) changeUser(r wire.Reader) error {
	login := credentials{user: r.Terminated(), proof: r.Bytes(int(r.Uint(1))), database: r.Terminated(), collation: c.collation}
	if r.Short {
		return badHandshake()
	}
	if len(r.Rest) >= 2 {
		login.collation, login.plugin = r.Uint(2), r.Terminated()
	}
	_ = c.socket.SetDeadline(time.Now().Add(c.host.LoginTimeout()))
	if c.has(proto.CLIENT_PLUGIN_AUTH) {
		login.plugin = "" // clients differ in which salt they use here, so a new one is sent
	}
	c.closeSession()
	return c.logIn(login)
}

func (c *conn) logIn(login credentials) error {
	if err := c.authenticate(login); err != nil {
		return err
	}
	if login.database != "" {
		if err := c.checkDatabase(login.database); err != nil {
			return err
		}
	}
	_ = c.socket.SetDeadline(time.Time{})
	c.collation, c.inSystemDatabase = login.collation, false
	session, err := c.host.Open(client.Hello{User: login.user, Options: c.capabilities&shardOptions | ^c.capabilities&wire.SingleResults, Files: c,
		EmptyDatabase: c.emptyDatabase, Startup: c.startup(), ID: uint64(c.id), Socket: c.socket, Listener: &c.diagnostics})
	if err != nil {
		return err
	}
	c.identity.Lock()
	c.user, c.session = login.user, session
	c.identity.Unlock()
	if err := c.adoptAutocommit(); err != nil {
		return err
	}
	c.writeOK(db.Outcome{}, 0)
	return nil
}

// adoptAutocommit gives a new or reset session the shards' default.
func (c *conn) adoptAutocommit() error {
	if !c.server.ManualCommit {
		return nil
	}
	st, err := sqltext.Scan("SET autocommit = 0", c.session.Settings().Mode)
	if err != nil {
		return err
	}
	rows, err := c.session.Run(st, client.Options{Last: true})
	if err == nil {
		_, err = db.Each(rows, nil)
	}
	return err
}

// startup gives the character sets that the handshake's collation stands for.
// As on a server, a collation that is not known means the default.
func (c *conn) startup() []db.Setting {
	var name string
	if c.collation > wire.LastSharedCollation && c.server.Maria {
		name = c.server.Charsets[c.collation]
	} else if collation, err := charset.GetCollationByID(int(c.collation)); err == nil {
		name = collation.CharsetName
	}
	if name == "" || c.collation == wire.DefaultCollation {
		return nil
	}
	// MariaDB takes a number for a character set only if it is that of the set's default collation.
	name = "'" + name + "'"
	return []db.Setting{{Name: "character_set_client", Value: name}, {Name: "character_set_results", Value: name},
		{Name: "collation_connection", Value: strconv.FormatUint(c.collation, 10)}}
}

func (c *conn) authenticate(login credentials) (err error) {
	if !c.has(proto.CLIENT_PLUGIN_AUTH) {
		login.plugin = proto.AUTH_NATIVE_PASSWORD
	}
	// A client whose first choice is not the server's may send no proof, and wait to be asked.
	usable := login.plugin == proto.AUTH_NATIVE_PASSWORD || login.plugin == proto.AUTH_CACHING_SHA2_PASSWORD
	if c.has(proto.CLIENT_PLUGIN_AUTH) && (!usable || len(login.proof) == 0 || login.plugin != c.defaultPlugin()) {
		if !usable {
			login.plugin = c.defaultPlugin()
		}
		copy(c.salt[:], rand.Text())
		out := wire.AppendTerminated(append(c.stream.Begin(), proto.EOF_HEADER), login.plugin)
		c.stream.End(wire.AppendTerminated(out, c.salt[:]))
		if login.proof, err = c.readLogin(); err != nil {
			return err
		}
	}
	password, known := c.host.Password(login.user)
	if !known {
		password = rand.Text() // so that an unknown user takes as long
	}
	scramble := proto.CalcNativePassword
	if login.plugin == proto.AUTH_CACHING_SHA2_PASSWORD {
		scramble = proto.CalcCachingSha2Password
	}
	// Some clients take the NUL after the salt for a part of it. A server then falls back on the password itself.
	matches := subtle.ConstantTimeCompare(login.proof, scramble(c.salt[:], []byte(password))) |
		subtle.ConstantTimeCompare(login.proof, scramble(append(c.salt[:], 0), []byte(password)))
	if matches != 1 || !known || len(login.proof) == 0 {
		return sqlerr.New(sqlerr.WrongPassword, "Access denied for user '%.96s'", login.user)
	}
	if login.plugin == proto.AUTH_CACHING_SHA2_PASSWORD {
		c.stream.End(append(c.stream.Begin(), proto.MORE_DATE_HEADER, proto.CACHE_SHA2_FAST_AUTH))
	}
	return nil
}

func (c *conn) checkDatabase(database string) error {
	if only := c.host.Database(); database != only {
		return sqlerr.New(sqlerr.UnknownDatabase, "Unknown database '%.64s'", database).WithHint("Riffle serves only " + only)
	}
	return nil
}
