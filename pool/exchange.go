package pool

import (
	"slices"

	"riffle/internal/db"
)

// Exchange gives up a connection that was just lent for an idle one that is worth more, if there is one.
// One of negative worth is never lent: a new one is opened beside it or, in a full pool, in its place.
func (l *Lease) Exchange(worth func(db.Conn) int, cancel <-chan struct{}) (*Lease, error) {
	p, best, most := l.pool, -1, max(-1, worth(l.Conn))
	p.mu.Lock()
	for i, idle := range slices.Backward(p.idle) {
		if value := worth(idle.Conn); value > most && !idle.Conn.HungUp() {
			best, most = i, value
		}
	}
	switch {
	case best >= 0:
		better := p.idle[best]
		p.idle = slices.Delete(p.idle, best, best+1)
		p.mu.Unlock()
		l.Release()
		return better, nil
	case most >= 0:
		p.mu.Unlock()
		return l, nil
	case p.open < p.size:
		p.open++
		p.mu.Unlock()
		if fresh, err := p.connect(cancel); !isServerFull(err) {
			l.Release()
			return fresh, err
		}
		p.mu.Lock()
	}
	delete(p.leases, l)
	p.mu.Unlock()
	l.Conn.Close()
	return p.connect(cancel)
}
