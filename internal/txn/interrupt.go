package txn

import (
	"sync"
	"time"

	"riffle/internal/bug"
	"riffle/internal/netbuf"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

// tickLength is how often the watchdog looks at the sessions.
const tickLength = 100 * time.Millisecond

// phase is how far a commit across shards has come.
type phase uint8

const (
	working phase = iota
	preparing
	deciding  // only a deadlock interrupts it: deferred constraints may wait for locks
	finishing // nothing does
)

var errHungUp = sqlerr.New("08006", "the client has hung up")

// enter and leave enclose all work that a cancel may stop.
func (s *Session) enter() {
	if reason := s.interrupted.Load(); reason != nil && reason != errHungUp {
		s.mu.Lock()
		s.interrupted.Store(nil)
		s.cancel = make(chan struct{})
		s.mu.Unlock()
	}
	s.open++
	s.busySince.Store(s.m.tick.Load())
}

func (s *Session) leave() {
	if s.open--; s.open == 0 {
		if s.tx.extent != noTransaction {
			s.idleSince.Store(s.m.tick.Load())
		}
		s.busySince.Store(0)
	}
}

// Cancellably runs work of Riffle's own that the client may cancel.
func (s *Session) Cancellably(work func(cancel <-chan struct{}) error) error {
	s.enter()
	defer s.leave()
	return s.explain(work(s.cancel))
}

func (s *Session) setPhase(p phase) {
	s.mu.Lock()
	s.phase = p
	s.mu.Unlock()
}

// Cancel stops the running statement, if any, on every shard.
func (s *Session) Cancel() { s.interrupt(pool.Cancelled(), s.busySince.Load()) }

// interrupt stops the work that began at this tick, if it is still under way.
func (s *Session) interrupt(reason *sqlerr.Error, since int64) {
	defer bug.Recover(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.interrupted.Load()
	if since == 0 || s.busySince.Load() != since || earlier == errHungUp ||
		s.phase == finishing || s.phase == deciding && reason.SQLState != sqlerr.Deadlock {
		return
	}
	if s.interrupted.Store(reason); earlier == nil {
		close(s.cancel)
	}
	s.leaveConvoy()
	s.cancelHeld()
	if reason == errHungUp {
		for _, lease := range s.held {
			lease.Conn.Close()
		}
	}
}

func (s *Session) cancelHeld() {
	var cancels sync.WaitGroup
	for _, lease := range s.held {
		cancels.Go(lease.Conn.Cancel)
	}
	cancels.Wait()
}

// explain gives the true reason for an error that an interruption caused.
// It waits until any cancel has landed, so that none can hit the cleaning up that follows.
func (s *Session) explain(err error) error {
	if s.interrupted.Load() == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reason := s.interrupted.Load(); err != nil && reason.SQLState != sqlerr.Cancelled && !sqlerr.Is(err, sqlerr.UnknownOutcome) {
		return reason
	}
	return err
}

// busyFor lists the sessions whose latest work began at least this many ticks ago, each with that tick.
func (m *Manager) busyFor(ticks int64) map[*Session]int64 {
	busy, now := map[*Session]int64{}, m.tick.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	for s := range m.sessions {
		if since := s.busySince.Load(); since != 0 && now-since >= ticks {
			busy[s] = since
		}
	}
	return busy
}

// watchClients frees the connections of clients that hung up while their statement ran, and those who wait for a slow convoy.
func (m *Manager) watchClients() {
	m.tick.Add(1)
	for s, since := range m.busyFor(2) {
		s.leaveConvoy()
		if s.interrupted.Load() != errHungUp && netbuf.HungUp(s.socket) && !s.dismissed.Load() {
			m.running.Go(func() { s.interrupt(errHungUp, since) })
		}
	}
}
