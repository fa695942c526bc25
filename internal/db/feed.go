package db

import "riffle/internal/catalog"

// FeedObjects are the SQL names of what the change feed keeps on each shard.
type FeedObjects struct {
	// Pending (n, table_name, operation, row_data, changed_at) is written by the triggers. n is taken after the
	// row's lock, so it orders the changes of one row; but transactions commit in any order of n.
	Pending string
	// Log (seq, listed_at, and the same four) has the committed changes. A seq becomes visible after all lower ones.
	Log string
	// Bounds (head, trimmed, stamp, torn) has one row: the log is whole after trimmed, and up to head.
	// stamp is that of the entry at trimmed. torn is 1 from when a trigger is found missing until cursors have expired.
	Bounds string
	// Sequencer is the routine that moves changes from Pending to Log.
	Sequencer string
}

// FedTable is a table whose changes are recorded.
type FedTable struct {
	Name catalog.Name
	// Label is its table_name in the feed.
	Label string
}

// FeedAccess is what a session may read of the fed tables, by their labels.
type FeedAccess struct {
	// Owner says that the session can read the log itself.
	Owner bool
	// Whole are the tables that it may read; Part, those of which it may read only some rows or columns.
	Whole, Part []string
}
