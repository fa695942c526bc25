package testbed

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// Relay passes loopback connections on to one server, and can cut or stall them.
type Relay struct {
	Address string

	mu      sync.Mutex
	moved   *sync.Cond
	sockets []net.Conn
	stalled bool
	trap    []byte
	// delays says that the trap holds its request back, for as long as this stays set.
	delays bool
}

// StartRelay runs a relay before a server until the test ends.
func StartRelay(t testing.TB, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String()}
	r.moved = sync.NewCond(&r.mu)
	t.Cleanup(func() {
		_ = listener.Close()
		r.Deliver()
		r.Stall(false)
		r.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(near, server)
		}
	}()
	return r
}

func (r *Relay) serve(near net.Conn, server string) {
	far, err := net.Dial("tcp", server)
	if err != nil {
		_ = near.Close()
		return
	}
	r.mu.Lock()
	r.sockets = append(r.sockets, near, far)
	r.mu.Unlock()
	doomed := false // guarded by mu
	go r.pass(near, far, func(request []byte) bool {
		if r.trap != nil && bytes.Contains(request, r.trap) {
			for r.trap, doomed = nil, !r.delays; r.delays; {
				r.moved.Wait()
			}
		}
		return true
	})
	r.pass(far, near, func([]byte) bool { return !doomed })
}

// pass copies until a side closes or allow, which is called under the lock, says no.
func (r *Relay) pass(from, to net.Conn, allow func([]byte) bool) {
	defer func() { _, _ = from.Close(), to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		r.mu.Lock()
		for r.stalled {
			r.moved.Wait()
		}
		allowed := allow(buffer[:n])
		r.mu.Unlock()
		if err != nil || !allowed {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// Cut closes the connections that are open. New ones work.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, socket := range r.sockets {
		_ = socket.Close()
	}
	r.sockets = nil
}

// LoseReply lets the next request that holds this text reach the server, and cuts its connection in place of the reply.
func (r *Relay) LoseReply(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trap = []byte(text)
}

// Delay holds back the next request that has this text until Deliver, even if its sender ends meanwhile.
func (r *Relay) Delay(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trap, r.delays = []byte(text), true
}

// Deliver ends a Delay.
func (r *Relay) Deliver() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delays = false
	r.moved.Broadcast()
}

// Sprung reports whether LoseReply or Delay has met its request.
func (r *Relay) Sprung() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trap == nil
}

// Stall holds back all bytes, also those of new connections, or lets them flow again.
func (r *Relay) Stall(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = on
	r.moved.Broadcast()
}
