package pool_test

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"riffle/internal/cluster/clustertest"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
	"riffle/pool"
)

var app = db.Login{User: localdb.User, Password: localdb.Password}

func open(s *clustertest.Shards, change func(*pool.Options)) *pool.Pools {
	options := pool.Options{
		Dialer: s.NewEngine(), Shards: []pool.Shard{{Name: "s0", URL: s.URLs[0]}, {Name: "s1", URL: s.URLs[1]}},
		Limits: pool.Limits{Size: 2, Wait: 5 * time.Second}, Timeout: 5 * time.Second, Probe: app, Verified: func(int) error { return nil },
	}
	if change != nil {
		change(&options)
	}
	pools := pool.New(options)
	s.Cleanup(pools.Close)
	return pools
}

func get(s *clustertest.Shards, p *pool.Pool, settings string) *pool.Lease {
	s.Helper()
	lease, err := p.Get(settings, nil)
	s.Must(err)
	return lease
}

func awaitUp(s *clustertest.Shards, pools *pool.Pools, shard int) {
	for deadline := time.Now().Add(10 * time.Second); pools.Check(shard) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("the shard is still down")
		}
	}
}

func TestPool(t *testing.T) {
	clustertest.Run(t, []clustertest.Case{
		{Name: "the last returned is lent first, unless another has the settings", Run: lendingOrder},
		{Name: "waits are bounded and can be cancelled", Run: boundedWaits},
		{Name: "many borrowers never exceed the size", Run: manyBorrowers},
		{Name: "an unverified shard and a wrong login are refused", Run: refusals},
		{Name: "a shard that dies fails fast, and returns", Run: deathAndReturn},
		{Name: "a stall ends statements, but slowness does not", Run: stall},
	})
}

func lendingOrder(s *clustertest.Shards) {
	p := open(s, nil).Group(app, pool.Main)[0]
	a, b := get(s, p, ""), get(s, p, "")
	a.Settings = "a"
	a.Release()
	b.Release()
	for _, c := range []struct {
		settings string
		want     *pool.Lease
	}{{"other", b}, {"a", a}, {"other", a}} {
		lease := get(s, p, c.settings)
		if lease.Release(); lease != c.want {
			s.Fatalf("settings %q got the wrong connection", c.settings)
		}
	}
	lease := get(s, p, "")
	_, err := db.Exec(lease.Conn, "BEGIN")
	s.Must(err)
	if lease.Release(); !lease.Conn.Broken() || p.Stats().Open != 1 {
		s.Fatal("a connection inside a transaction was kept")
	}
}

func boundedWaits(s *clustertest.Shards) {
	p := open(s, func(o *pool.Options) { o.Size, o.Wait = 1, 100*time.Millisecond }).Group(app, pool.Main)[1]
	held := get(s, p, "")
	_, err := p.Get("", nil)
	s.Refused(err, sqlerr.NoConnection, "s1", "pool.size")
	cancel := make(chan struct{})
	close(cancel)
	_, err = p.Get("", cancel)
	s.Refused(err, sqlerr.Cancelled)
	time.AfterFunc(10*time.Millisecond, held.Discard)
	get(s, p, "").Release()
	if stats := p.Stats(); stats.Timeouts != 1 || stats.Open != 1 || stats.Waiting != 0 {
		s.Fatalf("%+v", stats)
	}
}

func manyBorrowers(s *clustertest.Shards) {
	p := open(s, nil).Group(app, pool.Main)[0]
	var lent atomic.Int32
	var borrowers sync.WaitGroup
	for range 16 {
		borrowers.Go(func() {
			for range 50 {
				lease, err := p.Get("", nil)
				if err != nil {
					s.Error(err)
					return
				}
				if _, err := db.Exec(lease.Conn, "SELECT 1"); err != nil || lent.Add(1) > 2 {
					s.Errorf("%d lent, error %v", lent.Load(), err)
				}
				lent.Add(-1)
				lease.Release()
			}
		})
	}
	if borrowers.Wait(); p.Stats().Opened > 2 {
		s.Fatalf("%+v", p.Stats())
	}
}

func refusals(s *clustertest.Shards) {
	pools := open(s, func(o *pool.Options) {
		o.Verified = func(shard int) error { return []error{nil, errors.New("swapped")}[shard] }
	})
	_, err := pools.Group(app, pool.Main)[1].Get("", nil)
	s.Refused(err, "swapped")
	_, err = pools.Group(db.Login{User: localdb.User, Password: "wrong"}, pool.Main)[0].Get("", nil)
	s.Refused(err, "28")
	get(s, pools.Group(app, pool.Main)[0], "").Release()
}

func deathAndReturn(s *clustertest.Shards) {
	pools := open(s, nil)
	group := pools.Group(app, pool.Main)
	get(s, group[1], "").Release()
	s.Must(s.Servers[1].Restart())
	awaitUp(s, pools, 1)
	lease := get(s, group[1], "")
	_, err := db.Exec(lease.Conn, "SELECT 1")
	s.Must(err)
	lease.Release()

	s.Servers[1].Kill()
	time.Sleep(20 * time.Millisecond)
	_, err = group[1].Get("", nil)
	s.Refused(err, sqlerr.ShardDown, "s1")
	s.Refused(pools.Check(1), sqlerr.ShardDown)
	get(s, group[0], "").Release()
	s.Must(s.Servers[1].Restart())
	pools.Reached(1)
	get(s, group[1], "").Release()
}

// relay passes connections on to a server, and swallows their bytes while stalled is set.
func relay(s *clustertest.Shards, server string, stalled *atomic.Bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Must(err)
	s.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(leakyWriter{to, stalled}, from)
		_ = to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", server); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return listener.Addr().String()
}

type leakyWriter struct {
	to      io.Writer
	stalled *atomic.Bool
}

func (w leakyWriter) Write(data []byte) (int, error) {
	if w.stalled.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}

func stall(s *clustertest.Shards) {
	var stalled atomic.Bool
	server := s.Servers[0].Address()
	pools := open(s, func(o *pool.Options) {
		o.Timeout, o.Shards[0].URL = time.Second, strings.Replace(s.URLs[0], server, relay(s, server, &stalled), 1)
	})
	lease := get(s, pools.Group(app, pool.Main)[0], "")
	defer lease.Release()
	_, err := db.Exec(lease.Conn, s.Pick("SELECT pg_sleep(2)", "SELECT sleep(2)"))
	s.Must(err)
	stalled.Store(true)
	_, err = db.Exec(lease.Conn, "SELECT 1")
	s.Refused(err, sqlerr.ShardDown)
	stalled.Store(false)
	awaitUp(s, pools, 0)
}
