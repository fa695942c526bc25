package idgen

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// occupy takes every connection that borrow lends for the first shard, until free is called.
func occupy(s *shards, count int, borrow func(int, func(db.Conn) error) error) (free func()) {
	var group errgroup.Group
	taken, release := make(chan struct{}, count), make(chan struct{})
	for range count {
		group.Go(func() error {
			taking := sync.OnceFunc(func() { taken <- struct{}{} })
			defer taking()
			return borrow(0, func(db.Conn) error {
				taking()
				<-release
				return nil
			})
		})
	}
	for range count {
		<-taken
	}
	free = sync.OnceFunc(func() {
		close(release)
		s.Must(group.Wait())
	})
	s.Cleanup(free)
	return free
}

func cancelledWaits(s *shards) {
	const urgentConns, adminConns = 8, 15 // the sixteenth keeps this Riffle on the roster
	createTable(s, "bigint")
	s.Exec(1, "INSERT INTO t VALUES (500)")
	r := start(s, hashed)
	s.Eventually(func() error {
		if roster, err := r.callRoll(nil, 0, nil); roster[r.name].Name == "" {
			return errors.Join(errors.New("not enrolled yet"), err)
		}
		return nil
	})
	column := &r.table.Columns[0]
	wantCancelled := func(wait func(cancelled <-chan struct{}) error) {
		s.Helper()
		cancelled := make(chan struct{})
		time.AfterFunc(20*time.Millisecond, func() { close(cancelled) })
		s.Refused(wait(cancelled), sqlerr.Cancelled)
	}
	next := func(cancelled <-chan struct{}) error {
		_, _, err := r.Next(cancelled, r.table, column, dense, 1, nil)
		return err
	}
	free := occupy(s, adminConns, r.cluster.Admin)
	wantCancelled(next) // in its survey
	free()

	free = occupy(s, urgentConns, r.cluster.Urgent)
	wantCancelled(next)
	patient := make(chan error, 1)
	go func() { patient <- next(nil) }()
	s.Eventually(func() error {
		if len(r.counter(r.table, column, denseShard).mu) == 0 {
			return errors.New("no one waits with the counter's lock")
		}
		return nil
	})
	wantCancelled(next)
	wantCancelled(func(cancelled <-chan struct{}) error { return r.Saw(cancelled, r.table, column, false, []int64{9000}) })
	wantCancelled(func(cancelled <-chan struct{}) error { return r.Confirm(cancelled, r.table, time.Time{}) })
	free()
	s.Must(<-patient)
	r.expect(dense, 502)
}
