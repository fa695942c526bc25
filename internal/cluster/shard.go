package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"riffle/internal/config"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// shard is what is known of one shard, and the idle connections to it.
type shard struct {
	shardmap.Shard
	index  int
	status atomic.Pointer[status]

	// version is the catalog version that was last read. It belongs to the shard's watcher.
	version string
	// defaults, which are the watcher's too, are the Engine.AllLoginDefaults that were last read.
	defaults     string
	defaultsRead moment
	// unverified, which is also the watcher's, says that the primary has changed.
	unverified bool

	servers atomic.Pointer[serverSet]
	primary atomic.Pointer[server] // nil while there is none
	beats   beatLog

	adminTurns, urgentTurns turns

	mu    sync.Mutex
	idle  []idleConn
	reign reign // the latest that is known
}

type status struct{ unusable, cannotPrepare error }

// heldUp is the error of a shard that is the right database, but whose setup waits for a lock.
type heldUp struct{ error }

func (h heldUp) Unwrap() error { return h.error }

func isHeldUp(err error) bool {
	_, is := errors.AsType[heldUp](err)
	return is
}

func newShard(index int, listed shardmap.Shard, servers config.Shard) *shard {
	s := &shard{Shard: listed, index: index, adminTurns: make(turns, maxAdminConns), urgentTurns: make(turns, maxUrgentConns)}
	s.servers.Store(newServerSet(servers))
	s.status.Store(&status{unusable: sqlerr.New(sqlerr.ShardDown, "shard %s has not been reached yet", s.Name)})
	return s
}

// blame names the shard in an error that does not already.
func (s *shard) blame(err error) error {
	if err == nil || sqlerr.Is(err, sqlerr.ShardDown) {
		return err
	}
	return fmt.Errorf("shard %s (slots %s): %w", s.Name, s.Slots, err)
}

func (s *shard) unfit(cause string) error {
	return sqlerr.New(sqlerr.ShardDown, "shard %s (slots %s) cannot be used", s.Name, s.Slots).Because(cause)
}

func (s *shard) markUnusable(err error) {
	before := s.status.Swap(&status{unusable: err}).unusable
	if before == nil || sqlerr.From(before).Message != sqlerr.From(err).Message {
		slog.Warn("shard is not in use", "shard", s.Name, "error", err)
	}
}
