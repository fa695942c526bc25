package child

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Host is the only address that children listen on.
const Host = "127.0.0.1"

// These lie below the ephemeral range, so no outgoing connection takes a port first.
const firstPort, portCount = 10000, 10000

// Port is a free TCP port on Host. Until Release, ReservePort gives it to
// nobody else, in any process, even while nothing listens on it.
type Port struct {
	Number int
	claim  net.PacketConn // the UDP port of the same number
}

// ReservePort finds a free port.
func ReservePort() (*Port, error) {
	var err error
	for range 200 {
		p := &Port{Number: firstPort + rand.IntN(portCount)}
		if p.claim, err = net.ListenPacket("udp", p.Address()); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", p.Address()); err == nil {
			return p, probe.Close()
		}
		p.Release()
	}
	return nil, fmt.Errorf("no free port on %s: %w", Host, err)
}

// Address returns host:port.
func (p *Port) Address() string { return net.JoinHostPort(Host, strconv.Itoa(p.Number)) }

// Release lets others reserve the port.
func (p *Port) Release() { _ = p.claim.Close() }
