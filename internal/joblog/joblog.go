// Package joblog keeps the state of batch jobs on the shards: a list of them with their leases on the first,
// and on each shard the checkpoint of its own rows.
//
// The lease only keeps a second runner from wasting its time. What keeps a chunk from being done twice
// is that its transaction swaps the checkpoint that it started from.
package joblog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"riffle/internal/cluster"
	"riffle/internal/db"
	"riffle/internal/wait"
)

const (
	// Lease is how long a runner may be silent before another takes over.
	Lease = 4 * time.Second
	// RenewEvery is how often a runner renews its lease.
	RenewEvery = time.Second

	listName = "jobs"
	// keptFinished is how many finished jobs stay listed, and so are not run again.
	keptFinished = 200
)

// ErrLost says that another runner has the job now.
var ErrLost = errors.New("another runner has taken over the job")

// Job is an entry of the list.
type Job struct {
	Name string
	// Statement is its beginning, to be shown. Digest covers all of it.
	Statement, Digest string
	// Run rises with each start from the beginning.
	Run int64
	// Runner holds the lease, which it last renewed at Renewed. It is empty once it has let go.
	Runner                     string
	Started, Renewed, Finished time.Time
	// Expected is how many rows there were to visit at the start, or -1.
	Expected int64
	// Done is set when it finishes. Until then, the checkpoints have the numbers.
	Done  Tally
	Error string
}

// Tally counts work that has committed.
type Tally struct{ Chunks, Visited, Changed int64 }

// Plus adds two tallies.
func (t Tally) Plus(more Tally) Tally {
	return Tally{t.Chunks + more.Chunks, t.Visited + more.Visited, t.Changed + more.Changed}
}

// State is running, finished, failed or stopped.
func (j Job) State() string {
	switch {
	case !j.Finished.IsZero():
		return "finished"
	case j.Runner != "" && time.Since(j.Renewed) < Lease:
		return "running"
	case j.Error != "":
		return "failed"
	}
	return "stopped"
}

// Checkpoint is how far a job has come on one shard.
type Checkpoint struct {
	Run int64
	// After is the cursor of the last row visited.
	After string
	Ended bool
	Tally
}

// Log is the jobs of one cluster.
type Log struct{ Cluster *cluster.Cluster }

type list = map[string]Job

func (l Log) change(change func(list) error) error {
	return l.Cluster.Admin(0, func(conn db.Conn) error {
		_, err := cluster.Update(l.Cluster, conn, listName, func(jobs *list) error {
			if *jobs == nil {
				*jobs = list{}
			}
			return change(*jobs)
		})
		return err
	})
}

// List gives the jobs, oldest first, with what each has done so far.
func (l Log) List(cancelled <-chan struct{}) ([]Job, error) {
	var all list
	err := l.Cluster.AdminUnless(cancelled, 0, func(conn db.Conn) (err error) {
		all, err = cluster.Read[list](l.Cluster, conn, listName)
		return err
	})
	jobs := slices.SortedFunc(maps.Values(all), func(a, b Job) int { return a.Started.Compare(b.Started) })
	for i := 0; i < len(jobs) && err == nil; i++ {
		if jobs[i].Finished.IsZero() {
			jobs[i].Done, err = l.Progress(cancelled, jobs[i])
		}
	}
	return jobs, err
}

// Progress adds up a job's checkpoints.
func (l Log) Progress(cancelled <-chan struct{}, job Job) (sum Tally, err error) {
	for shard := 0; shard < len(l.Cluster.Map().Shards) && err == nil; shard++ {
		err = l.Cluster.AdminUnless(cancelled, shard, func(conn db.Conn) error {
			at, err := cluster.Read[Checkpoint](l.Cluster, conn, checkpointName(job.Name))
			if at.Run == job.Run {
				sum = sum.Plus(at.Tally)
			}
			return err
		})
	}
	return sum, err
}

func checkpointName(job string) string { return fmt.Sprintf("job-%x", job) }

// errWait says that the lease is held, by a runner that may be dead.
var errWait = errors.New("the lease has not run out")

// Acquire gives wanted.Runner the lease of a job, and lists the job if it is new or restart is set. A job that has
// finished is returned with no lease. If another runner holds the lease, it waits to see whether that one renews it.
func (l Log) Acquire(ctx context.Context, wanted Job, restart bool) (job Job, err error) {
	var firstSeen time.Time
	for began := time.Now(); ; {
		err = l.change(func(jobs list) error {
			var known bool
			if job, known = jobs[wanted.Name]; firstSeen.IsZero() {
				firstSeen = job.Renewed
			}
			now := time.Now().UTC()
			switch held := job.State() == "running"; {
			case held && !job.Renewed.Equal(firstSeen):
				return fmt.Errorf("the job %s is being run by %s; stop that runner first", job.Name, job.Runner)
			case held && time.Since(began) < Lease: // whatever the holder's clock says
				return errWait
			case !known || restart:
				wanted.Run, wanted.Started, wanted.Expected = max(job.Run+1, now.UnixMicro()), now, -1
				job = wanted
			case job.Digest != wanted.Digest:
				return fmt.Errorf("the job %s has another statement; choose another --name, or replace it with --restart", job.Name)
			case !job.Finished.IsZero():
				return nil
			}
			job.Runner, job.Renewed, job.Error = wanted.Runner, now, ""
			jobs[job.Name] = job
			return nil
		})
		if err != errWait {
			return job, err
		}
		if !wait.For(ctx.Done(), RenewEvery/5) {
			return job, ctx.Err()
		}
	}
}

// Renew extends the lease that held has, and makes any further change to its entry.
func (l Log) Renew(held Job, change func(*Job)) error {
	return l.change(func(jobs list) error {
		job := jobs[held.Name]
		if job.Runner != held.Runner || job.Run != held.Run {
			return ErrLost
		}
		if job.Renewed = time.Now().UTC(); change != nil {
			change(&job)
		}
		jobs[job.Name] = job
		return nil
	})
}

// Trim forgets the oldest finished jobs.
func (l Log) Trim() error {
	var dropped []Job
	err := l.change(func(jobs list) error {
		finished := slices.DeleteFunc(slices.Collect(maps.Values(jobs)), func(j Job) bool { return j.Finished.IsZero() })
		slices.SortFunc(finished, func(a, b Job) int { return b.Finished.Compare(a.Finished) })
		dropped = finished[min(len(finished), keptFinished):]
		for _, job := range dropped {
			delete(jobs, job.Name)
		}
		return nil
	})
	for _, job := range dropped {
		for shard := 0; shard < len(l.Cluster.Map().Shards) && err == nil; shard++ {
			err = l.Cluster.Admin(shard, func(conn db.Conn) error { return l.Cluster.Forget(conn, checkpointName(job.Name)) })
		}
	}
	return err
}

// Resume returns a shard's checkpoint, which it creates if the job has yet to start there.
func (l Log) Resume(job Job, shard int) (at Checkpoint, err error) {
	err = l.Cluster.Admin(shard, func(conn db.Conn) error {
		at, err = cluster.Update(l.Cluster, conn, checkpointName(job.Name), func(at *Checkpoint) error {
			if at.Run > job.Run {
				return ErrLost
			} else if at.Run < job.Run {
				*at = Checkpoint{Run: job.Run}
			}
			return nil
		})
		return err
	})
	return at, err
}

// Advance moves a checkpoint in conn's transaction, and is false if it has moved already.
func (l Log) Advance(conn db.Conn, job Job, from, to Checkpoint) (bool, error) {
	return cluster.Swap(l.Cluster, conn, checkpointName(job.Name), from, to)
}
