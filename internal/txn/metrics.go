package txn

import (
	"github.com/prometheus/client_golang/prometheus"

	"riffle/internal/metrics"
)

func counter(name, help string) prometheus.Counter {
	return metrics.Factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

var (
	replicaReads    = counter("riffle_replica_reads_total", "Reads of a shard that were sent to a replica.")
	sharedLookups   = counter("riffle_shared_lookups_total", "Lookups that were sent on a connection together with other clients'.")
	twoPhaseCommits = counter("riffle_two_phase_commits_total", "Transactions committed on several shards.")
	commitsInDoubt  = counter("riffle_commits_in_doubt_total", "Commits on several shards whose outcome the client was not told.")
	recovered       = counter("riffle_recovered_transactions_total", "Prepared transactions that recovery finished.")
	deadlocks       = counter("riffle_deadlocks_total", "Transactions stopped to end a deadlock across shards.")

	overduePrepared = metrics.Factory.NewGauge(prometheus.GaugeOpts{
		Name: "riffle_transactions_in_doubt", Help: "Prepared parts of transactions that the Riffle which began them has not finished in time.",
	})
)
