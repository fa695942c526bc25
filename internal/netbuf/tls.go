package netbuf

import (
	"bytes"
	"crypto/tls"
	"net"
)

// AcceptTLS makes the connection the server's end of TLS. What is buffered counts as the start of the handshake,
// since a client need not wait before it sends that.
func (c *Conn) AcceptTLS(config *tls.Config) *tls.Conn {
	early := bytes.Clone(c.Buffered())
	c.Discard(len(early))
	secure := tls.Server(&rewound{BeneathTLS(c.socket), early}, config)
	c.SetSocket(secure)
	return secure
}

// rewound is a socket whose first bytes have been read already.
type rewound struct {
	net.Conn
	early []byte
}

func (r *rewound) Read(into []byte) (int, error) {
	if len(r.early) == 0 {
		return r.Conn.Read(into)
	}
	n := copy(into, r.early)
	r.early = r.early[n:]
	return n, nil
}

// BeneathTLS gives TLS the raw reads and writes that a Conn makes by itself on a bare socket.
// The result takes one read and one write at a time. New sees through it, should no TLS be laid over it after all.
func BeneathTLS(socket net.Conn) net.Conn {
	raw := newRawSocket(socket)
	if raw == nil {
		return socket
	}
	return &underlay{socket.(*net.TCPConn), raw}
}

type underlay struct {
	*net.TCPConn
	raw *rawSocket
}

func (u *underlay) Read(into []byte) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	read, _, err := u.raw.exchange(nil, into)
	return read, err
}

func (u *underlay) Write(out []byte) (int, error) {
	unsent := out
	if len(out) > 0 && len(out) <= baseSize {
		if unsent = u.raw.tryWrite(out); len(unsent) == 0 {
			return len(out), nil
		}
	}
	written, err := u.TCPConn.Write(unsent)
	return len(out) - len(unsent) + written, err
}
