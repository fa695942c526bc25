package router

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/catalog"
	"riffle/internal/client"
	"riffle/internal/db"
	"riffle/internal/metrics"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/pool"
)

const (
	maxRetries               = 4
	firstRetry, slowestRetry = 20 * time.Millisecond, 200 * time.Millisecond
)

var retries = metrics.Factory.NewCounter(prometheus.CounterOpts{
	Name: "riffle_retries_total", Help: "Reads and keyed writes that were run again after a connection failed, or after a deadlock.",
})

// retrying repeats an attempt that lost a connection or a deadlock, until a breaker says that the shard is down.
// Once the outcome of one is unknown, no later failure may say that nothing was done.
func (s *session) retrying(err error, attempt func() (db.Rows, error)) (rows db.Rows, _ error) {
	var unknown error
	var pauses backoff.BackOff
	for tries := 0; err != nil; tries++ {
		if sqlerr.Is(err, sqlerr.UnknownOutcome) {
			unknown = err
		} else if !sqlerr.Is(err, sqlerr.ShardDown) && !sqlerr.Is(err, sqlerr.Deadlock) {
			return nil, cmp.Or(unknown, err)
		}
		if tries == maxRetries || sqlerr.From(err).Fatal != nil || s.proxy.pools.FailsFast(err) || s.txn.Usable() != nil {
			return nil, cmp.Or(unknown, err)
		} else if tries == 0 {
			pauses = pool.NewBackOff(firstRetry, slowestRetry)
		}
		time.Sleep(pauses.NextBackOff())
		retries.Inc()
		rows, err = attempt()
	}
	return rows, nil
}

// runKeyedSafely is runKeyed, repeated if the statement is its own transaction: its key lets it take effect once only.
func (s *session) runKeyedSafely(st *sqltext.Statement, prepared client.Prepared, args []db.Value, o client.Options) (db.Rows, error) {
	alone := o.Last && !s.txn.InTransaction()
	rows, err := s.runKeyed(st, prepared, args, o)
	if err != nil && s.followsDefaults(err) {
		rows, err = s.runKeyed(st, prepared, args, o)
	}
	if err == nil || !alone || s.outlastsRollback(st.WithoutKey()) {
		return rows, err
	}
	return s.retrying(err, func() (db.Rows, error) { return s.runKeyed(st, prepared, args, o) })
}

// outlastsRollback reports whether a statement may change the session in a way that no rollback undoes.
func (s *session) outlastsRollback(st *sqltext.Statement) bool {
	lasting := catalog.Pins
	if !s.proxy.traits.TransactionalSettings {
		lasting |= catalog.SetsSettings
	}
	p, err := s.plan(st)
	return err == nil && (p.Effects&lasting != 0 || p.Private) // no catalog shows a temporary table's storage engine
}

// leavesTraces are the effects for which a query cannot be run twice.
const leavesTraces = catalog.Writes | catalog.SetsSettings | catalog.Pins | catalog.FirstShard | catalog.RunsAnySQL | catalog.SetsSequence

func (r *run) onlyReads() bool {
	return r.Write == nil && r.Console == nil && r.parent == nil && r.Effects&leavesTraces == 0
}

// rowAhead is a reply's first row, or its end, read before the client asks for it.
type rowAhead struct {
	held bool
	row  db.Row
	err  error
}

// awaitFirstRow ends the run if it fails so early, and in such a way, that it can be run again unseen.
func (r *run) awaitFirstRow() error {
	row, err := r.source.Next()
	if err != nil && err != io.EOF && (sqlerr.Is(err, sqlerr.ShardDown) || r.use != nil && r.use.UsedReplica()) {
		return r.finish(err)
	}
	r.ahead = rowAhead{true, row, err}
	return nil
}

func (r *run) nextOfSource() (db.Row, error) {
	if r.ahead.held {
		r.ahead.held = false
		return r.ahead.row, r.ahead.err
	}
	return r.source.Next()
}

// readAgain follows a query that stood alone, and that failed before it had sent anything.
// Whatever failed on a replica is asked of the primary.
func (s *session) readAgain(err error, attempt func() (db.Rows, error)) (db.Rows, error) {
	used := s.replicas.used
	s.replicas.used, s.replicas.barred = false, true
	defer func() { s.replicas.barred = false }()
	if used && !sqlerr.Is(err, sqlerr.Cancelled) && !sqlerr.Is(err, "70100") { // MySQL's code for the same
		var rows db.Rows
		if rows, err = attempt(); err == nil {
			return rows, nil
		}
	}
	return s.retrying(err, attempt)
}

// replicaChoice is whether a session reads from replicas.
type replicaChoice struct {
	settings *db.Settings // those that asked was read from
	asked    bool
	used     bool // by the latest statement
	barred   bool
}

var (
	replicaComment = regexp.MustCompile(`(?i)\briffle_read\s*=\s*['"]?(replica|primary)\b`)
	lockingClause  = regexp.MustCompile(`(?i)\b(for\s+(update|share|no\s+key|key\s+share)|lock\s+in\s+share)\b`)
)

// wantsReplicas reads the statement's comment or, failing that, the session's setting.
func (r *run) wantsReplicas() bool {
	choice := &r.replicas
	if settings := r.Settings(); choice.settings != settings {
		choice.settings, choice.asked = settings, slices.ContainsFunc(settings.Changed, r.proxy.engine.AsksForReplicas)
	}
	wanted := choice.asked
	if prelude := r.statement.Prelude; strings.IndexByte(prelude, '_') >= 0 && r.proxy.current().HasReplicas {
		if match := replicaComment.FindStringSubmatch(prelude); match != nil {
			wanted = strings.EqualFold(match[1], "replica")
		}
	}
	return wanted && !choice.barred && r.onlyReads() && !lockingClause.Match(r.statement.Shape)
}

// ReplicaEngine knows how a session asks for replicas.
type ReplicaEngine interface {
	AsksForReplicas(db.Setting) bool
}
