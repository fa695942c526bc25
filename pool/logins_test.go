package pool

import (
	"testing"
	"time"

	"riffle/internal/db"
)

type idleConn struct {
	db.Conn
	closed bool
}

func (*idleConn) Idle() bool { return true }
func (c *idleConn) Close()   { c.closed = true }

func TestOldConnectionsAreRetired(t *testing.T) {
	p := &Pool{size: 3, open: 3, leases: map[*Lease]struct{}{}}
	lend := func(retiresAt time.Duration) (*Lease, *idleConn) {
		conn := &idleConn{}
		lease := &Lease{Conn: conn, pool: p, retiresAt: retiresAt}
		p.leases[lease] = struct{}{}
		return lease, conn
	}
	idle, idleConn := lend(0)
	lent, lentConn := lend(0)
	young, youngConn := lend(timeToRetire())
	idle.Release()
	young.Release()
	p.retireOld(time.Since(origin))
	if !idleConn.closed || lentConn.closed || youngConn.closed {
		t.Errorf("closed: idle %v, lent %v, young %v", idleConn.closed, lentConn.closed, youngConn.closed)
	}
	if lent.Release(); !lentConn.closed || p.open != 1 {
		t.Errorf("after its return: closed %v, with %d open", lentConn.closed, p.open)
	}
}
