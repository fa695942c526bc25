package backend

import (
	"bytes"
	"net"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
)

// mariaHandshake asks MariaDB for the extended types of columns, which the library that logs in cannot do.
// The request is a bit in the first packet written, which comes before any TLS.
type mariaHandshake struct {
	net.Conn
	greeting []byte
	answered bool
}

func (h *mariaHandshake) Read(into []byte) (int, error) {
	n, err := h.Conn.Read(into)
	if !h.answered {
		h.greeting = append(h.greeting, into[:n]...)
	}
	return n, err
}

func (h *mariaHandshake) Write(packet []byte) (int, error) {
	const capabilitiesAt, mariaCapabilitiesAt = 4, 32
	if !h.answered && len(packet) > mariaCapabilitiesAt && bytes.Contains(h.greeting, []byte("MariaDB")) {
		packet = bytes.Clone(packet)
		packet[capabilitiesAt] &^= byte(proto.CLIENT_LONG_PASSWORD)
		packet[mariaCapabilitiesAt] |= wire.MariaExtendedTypes
	}
	h.answered = true
	return h.Conn.Write(packet)
}

// pastHandshake gives the bare socket, unless TLS has been laid over it.
func pastHandshake(conn net.Conn) net.Conn {
	if h, is := conn.(*mariaHandshake); is {
		return h.Conn
	}
	return conn
}
