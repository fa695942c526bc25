package db

// CommitTables are the SQL names of the tables that transactions across shards use on each shard.
type CommitTables struct {
	// Decisions (id, committed, proof, made) says whether each transaction that this shard decides has committed.
	Decisions string
	// Gates has a row for each shard, on engines that need one to lock. Transactions share their shard's gate
	// while they decide, and it is taken exclusively to hold them back.
	Gates string
	// Waiters (owner, backend, tag, made) says which backends belong to one waiting transaction.
	Waiters string
}
