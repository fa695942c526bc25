package backend

import (
	"bytes"
	"errors"
	"io"
	"net"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
)

var errClearPassword = errors.New("the server asks for the password in clear: add ssl-mode to the shard's url")

// handshake lies between the socket and the library that logs in, and mends the packets that come before any TLS.
type handshake struct {
	net.Conn
	// exposed says that it crosses a network and will not be encrypted.
	exposed bool

	maria, answered, encrypted bool
	unread                     []byte
}

func (h *handshake) Read(into []byte) (int, error) {
	if h.encrypted {
		return h.Conn.Read(into)
	}
	if len(h.unread) == 0 {
		packet, err := h.readPacket()
		if err != nil {
			return 0, err
		}
		if h.exposed && bytes.Contains(packet, []byte(proto.AUTH_CLEAR_PASSWORD+"\x00")) {
			return 0, errClearPassword
		}
		h.maria = h.maria || !h.answered && isMariaGreeting(packet)
		h.unread = withBareSalt(packet)
	}
	n := copy(into, h.unread)
	h.unread = h.unread[n:]
	return n, nil
}

// isMariaGreeting goes by the lack of the first capability, since the version can be set to anything.
func isMariaGreeting(packet []byte) bool {
	r := wire.Reader{Rest: packet[wire.HeaderSize:]}
	r.Terminated()
	r.Bytes(4 + 8 + 1) // the id, the start of the salt and a filler
	return uint32(r.Uint(1))&proto.CLIENT_LONG_PASSWORD == 0 && !r.Short
}

// readPacket returns a packet with its header.
func (h *handshake) readPacket() ([]byte, error) {
	const largest = 64 << 10
	packet := make([]byte, wire.HeaderSize)
	if _, err := io.ReadFull(h.Conn, packet); err != nil {
		return nil, err
	}
	size := wire.Uint(packet[:3])
	if size > largest {
		return nil, errNotMySQL
	}
	packet = append(packet, make([]byte, size)...)
	_, err := io.ReadFull(h.Conn, packet[wire.HeaderSize:])
	return packet, err
}

// withBareSalt drops the NUL after the salt in a request to switch to one of the SHA-256 plugins.
// The library takes it for a part of the salt, and so garbles a password of 20 bytes or more.
func withBareSalt(packet []byte) []byte {
	const saltSize = 20
	r := wire.Reader{Rest: packet[wire.HeaderSize:]}
	if byte(r.Uint(1)) != proto.EOF_HEADER {
		return packet
	}
	if plugin := r.Terminated(); plugin != proto.AUTH_CACHING_SHA2_PASSWORD && plugin != proto.AUTH_SHA256_PASSWORD || len(r.Rest) != saltSize+1 {
		return packet
	}
	packet[0]-- // the length's lowest byte is all of it
	return packet[:len(packet)-1]
}

// Write asks MariaDB for the extended types of columns, which the library cannot do. That is a bit in the first packet.
func (h *handshake) Write(packet []byte) (int, error) {
	const capabilitiesAt, mariaCapabilitiesAt = 4, 32
	if !h.answered && len(packet) > mariaCapabilitiesAt {
		h.encrypted = uint32(wire.Uint(packet[capabilitiesAt:][:4]))&proto.CLIENT_SSL != 0
		if h.maria {
			packet = bytes.Clone(packet)
			packet[capabilitiesAt] &^= byte(proto.CLIENT_LONG_PASSWORD)
			packet[mariaCapabilitiesAt] |= wire.MariaExtendedTypes
		}
	}
	h.answered = true
	return h.Conn.Write(packet)
}

// pastHandshake gives the bare socket, unless TLS has been laid over it.
func pastHandshake(conn net.Conn) net.Conn {
	if h, is := conn.(*handshake); is {
		return h.Conn
	}
	return conn
}
