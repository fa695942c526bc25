package integration

import (
	"bufio"
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// rawMySQL is a client for the commands that no driver sends. Unlike the drivers it asks for EOF packets.
type rawMySQL struct {
	t        *testing.T
	socket   net.Conn
	in       *bufio.Reader
	sequence byte

	version string
	id      uint32
	salt    []byte
	status  uint16 // in the greeting
}

const utf8mb4GeneralCI = 45

func dialRawMySQL(t *testing.T, address, plugin string) *rawMySQL {
	t.Helper()
	return dialRawMySQLWith(t, address, plugin, 0)
}

func dialRawMySQLWith(t *testing.T, address, plugin string, capabilities uint32) *rawMySQL {
	t.Helper()
	c := &rawMySQL{t: t, socket: must(net.Dial("tcp", address))(t)}
	t.Cleanup(func() { _ = c.socket.Close() })
	check(t, c.socket.SetDeadline(time.Now().Add(testbed.Patience)))
	c.in = bufio.NewReader(c.socket)

	version, rest, _ := bytes.Cut(c.read()[1:], []byte{0})
	c.version, c.id = string(version), binary.LittleEndian.Uint32(rest)
	c.salt, c.status = append(bytes.Clone(rest[4:12]), rest[31:43]...), binary.LittleEndian.Uint16(rest[16:])

	login := binary.LittleEndian.AppendUint32(nil, mysql.CLIENT_LONG_PASSWORD|mysql.CLIENT_PROTOCOL_41|mysql.CLIENT_SECURE_CONNECTION|
		mysql.CLIENT_TRANSACTIONS|mysql.CLIENT_PLUGIN_AUTH|mysql.CLIENT_CONNECT_WITH_DB|capabilities)
	login = append(binary.LittleEndian.AppendUint32(login, 1<<24), utf8mb4GeneralCI)
	login = append(append(login, make([]byte, 23)...), c.credentials(plugin, localdb.Password)...)
	c.write(append(login, plugin+"\x00"...))
	if reply := c.authenticate(localdb.Password); reply != "ok" {
		t.Fatalf("logging in with %s: %s", plugin, reply)
	}
	return c
}

func (c *rawMySQL) proof(plugin, password string) []byte {
	if plugin == mysql.AUTH_CACHING_SHA2_PASSWORD {
		return mysql.CalcCachingSha2Password(c.salt, []byte(password))
	}
	return mysql.CalcNativePassword(c.salt, []byte(password))
}

func (c *rawMySQL) credentials(plugin, password string) []byte {
	proof := c.proof(plugin, password)
	return fmt.Appendf(nil, "%s\x00%c%s%s\x00", localdb.User, len(proof), proof, localdb.Database)
}

// authenticate answers the server until it accepts or refuses.
func (c *rawMySQL) authenticate(password string) string {
	for {
		switch packet := c.read(); {
		case packet[0] == mysql.EOF_HEADER:
			plugin, salt, _ := bytes.Cut(packet[1:], []byte{0})
			c.salt = salt[:20]
			c.write(c.proof(string(plugin), password))
		case packet[0] != mysql.MORE_DATE_HEADER:
			return outcome(packet)
		case packet[1] == mysql.CACHE_SHA2_FULL_AUTH:
			c.write([]byte{2}) // asks for the public key
			block, _ := pem.Decode(c.read()[1:])
			key := must(x509.ParsePKIXPublicKey(block.Bytes))(c.t)
			c.write(must(mysql.EncryptPassword(password, c.salt, key.(*rsa.PublicKey)))(c.t))
		}
	}
}

func (c *rawMySQL) changeUser(password string) string {
	return c.changeUserWith(password, utf8mb4GeneralCI)
}

func (c *rawMySQL) changeUserWith(password string, collation uint16) string {
	body := binary.LittleEndian.AppendUint16(c.credentials(mysql.AUTH_NATIVE_PASSWORD, password), collation)
	c.send(mysql.COM_CHANGE_USER, string(body)+mysql.AUTH_NATIVE_PASSWORD+"\x00")
	return c.authenticate(password)
}

func (c *rawMySQL) write(payload []byte) {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(c.sequence)<<24)
	must(c.socket.Write(append(header, payload...)))(c.t)
	c.sequence++
}

func (c *rawMySQL) tryRead() ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return nil, err
	}
	if header[3] != c.sequence {
		c.t.Errorf("got packet number %d, want %d", header[3], c.sequence)
	}
	c.sequence = header[3] + 1
	payload := make([]byte, binary.LittleEndian.Uint32(header[:])&0xffffff)
	_, err := io.ReadFull(c.in, payload)
	return payload, err
}

func (c *rawMySQL) read() []byte {
	c.t.Helper()
	return must(c.tryRead())(c.t)
}

func (c *rawMySQL) send(command byte, body string) {
	c.sequence = 0
	c.write(append([]byte{command}, body...))
}

// command sends a command whose reply is one packet.
func (c *rawMySQL) command(command byte, body string) string {
	c.send(command, body)
	return outcome(c.read())
}

func outcome(packet []byte) string {
	switch packet[0] {
	case mysql.OK_HEADER:
		return "ok"
	case mysql.ERR_HEADER:
		return "error " + string(packet[4:9])
	}
	return string(packet)
}

// untilEOF returns the packets before an EOF packet, and the status in that.
func (c *rawMySQL) untilEOF() (packets [][]byte, status uint16) {
	c.t.Helper()
	for {
		switch packet := c.read(); {
		case packet[0] == mysql.ERR_HEADER:
			c.t.Fatalf("got %s", packet[3:])
		case packet[0] == mysql.EOF_HEADER && len(packet) < 9:
			return packets, binary.LittleEndian.Uint16(packet[3:])
		default:
			packets = append(packets, packet)
		}
	}
}

// query returns a query's rows as they were sent, or the outcome of another statement.
func (c *rawMySQL) query(sql string) string {
	if reply := c.command(mysql.COM_QUERY, testbed.Inline(sql)); len(reply) > 1 {
		return reply
	}
	c.untilEOF()
	rows, _ := c.untilEOF()
	return fmt.Sprintf("%q", rows)
}

// prepare returns the statement's id, as commands spell it.
func (c *rawMySQL) prepare(sql string) string {
	c.t.Helper()
	c.send(mysql.COM_STMT_PREPARE, testbed.Inline(sql))
	reply := c.read()
	if reply[0] != mysql.OK_HEADER {
		c.t.Fatalf("%s\n  %s", sql, reply[3:])
	}
	for _, count := range [][]byte{reply[7:9], reply[5:7]} { // parameters, then columns
		if binary.LittleEndian.Uint16(count) > 0 {
			c.untilEOF()
		}
	}
	return string(reply[1:5])
}
