package idgen

import (
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/wait"
)

const (
	rosterName = "ids/roster"
	// presenceCheck is how often a kept connection is used, so that no firewall drops it, and how long that may take.
	presenceCheck = 15 * time.Second
)

// A roster has, by Riffle, the connections to one shard over which dense ids may arrive. A connection is entered before
// its first id is sent, and struck off only when the server no longer has it. So nothing can arrive from a Riffle
// that is on no roster, however long it or its packets were held up, until it has begun a new term.
type roster map[string]term

// A term is a Riffle's unbroken stay on a roster.
type term struct {
	Name        string            `json:"name"`
	Connections map[uint64]string `json:"connections"` // their marks; see Engine.Connections
}

// strikeOff keeps only the open connections, which must have been listed after the roster was read.
func (r roster) strikeOff(open map[uint64]string) {
	for riffle, t := range r {
		maps.DeleteFunc(t.Connections, func(backend uint64, mark string) bool {
			now, isOpen := open[backend]
			return !isOpen || now != mark && now != "" && mark != ""
		})
		if len(t.Connections) == 0 {
			delete(r, riffle)
		}
	}
}

// enrolment is what this Riffle knows of its place on the rosters.
type enrolment struct {
	mu    sync.RWMutex
	conns []map[db.Conn]bool // by shard
	terms []string           // likewise
	// begun counts the terms. Before each, another Riffle may have taken this one for ended.
	begun uint64
}

func (e *enrolment) has(shard int, conn db.Conn) (isEnrolled bool, termsBegun uint64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.conns[shard][conn], e.begun
}

func (e *enrolment) add(shard int, conn db.Conn, t term) (termsBegun uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.terms[shard] != t.Name {
		e.terms[shard], e.begun = t.Name, e.begun+1
	}
	conns := map[db.Conn]bool{conn: true}
	for other := range e.conns[shard] {
		if _, listed := t.Connections[other.Backend()]; listed {
			conns[other] = true
		}
	}
	e.conns[shard] = conns
	return e.begun
}

// enrol puts a connection on its shard's roster, unless it is there.
func (g *Generator) enrol(cancelled <-chan struct{}, shard int, conn db.Conn) (termsBegun uint64, _ error) {
	if isEnrolled, termsBegun := g.enrolment.has(shard, conn); isEnrolled {
		return termsBegun, nil
	}
	r, err := g.callRoll(cancelled, shard, func(r roster, open map[uint64]string) {
		if _, present := r[g.name]; !present {
			r[g.name] = term{rand.Text(), map[uint64]string{}}
		}
		r[g.name].Connections[conn.Backend()] = open[conn.Backend()]
	})
	if err != nil {
		return 0, err
	}
	return g.enrolment.add(shard, conn, r[g.name]), nil
}

// callRoll brings a shard's roster up to date. amend may be nil.
func (g *Generator) callRoll(cancelled <-chan struct{}, shard int, amend func(r roster, open map[uint64]string)) (r roster, err error) {
	err = g.cluster.UrgentUnless(cancelled, shard, func(conn db.Conn) (err error) {
		r, err = cluster.Update(g.cluster, conn, rosterName, func(r *roster) error {
			open, err := g.openConnections(conn, *r)
			if *r == nil {
				*r = roster{}
			}
			if r.strikeOff(open); amend != nil {
				amend(*r, open)
			}
			return err
		})
		return err
	})
	return r, err
}

func (g *Generator) openConnections(conn db.Conn, r roster) (map[uint64]string, error) {
	var sought []uint64
	for _, t := range r {
		sought = slices.AppendSeq(sought, maps.Keys(t.Connections))
	}
	rows, err := g.engine.Connections(conn, sought)
	open := make(map[uint64]string, len(rows))
	for _, row := range rows {
		backend, _ := strconv.ParseUint(row[0], 10, 64) // a server's own workers may have none
		open[backend] = row[1]
	}
	return open, err
}

// hasEnded is false unless every shard answers that a Riffle is not on its roster.
func (g *Generator) hasEnded(riffle string) bool {
	for shard := range g.shards.Shards {
		r, err := g.callRoll(nil, shard, nil)
		if _, present := r[riffle]; present || err != nil {
			return false
		}
	}
	return true
}

// isOpen is true unless a shard answers that it no longer has one of this Riffle's enrolled connections.
func (g *Generator) isOpen(shard int, backend uint64) bool {
	r, err := g.callRoll(nil, shard, nil)
	_, listed := r[g.name].Connections[backend]
	return listed || err != nil
}

// stayPresent keeps one connection on a shard's roster, so that a Riffle that is only idle is not taken for ended.
func (g *Generator) stayPresent(shard int) {
	for {
		_ = g.cluster.Admin(shard, func(conn db.Conn) error { // whatever ends it, the remedy is another connection
			defer conn.Close()
			if err := g.engine.KeepOpen(conn); err != nil {
				return err
			} else if _, err := g.enrol(nil, shard, conn); err != nil {
				return err
			}
			return g.watchKept(shard, conn)
		})
		if !wait.For(g.ctx.Done(), holdInterval) {
			return
		}
	}
}

// watchKept returns when a kept connection is lost, or no longer leads to the shard's primary.
func (g *Generator) watchKept(shard int, conn db.Conn) error {
	for checked := time.Now(); wait.For(g.ctx.Done(), holdInterval) && !conn.HungUp(); {
		if time.Since(checked) < presenceCheck {
			continue
		} else if checked = time.Now(); !g.isOpen(shard, conn.Backend()) {
			return nil
		}
		conn.SetDeadline(time.Now().Add(presenceCheck))
		if _, err := db.Exec(conn, "SELECT 1"); err != nil {
			return err
		}
		conn.SetDeadline(time.Time{})
	}
	return nil
}
