package db

import "time"

// Usage is what was asked of a shard.
type Usage struct {
	// Rows counts those that were read, and not those that were dropped unread.
	Rows int64
	// Waited is the time spent waiting for the shard to send something.
	Waited time.Duration
	// Errors counts the requests that the server rejected; Lost, the connections that broke.
	Errors, Lost int64
}

// Add counts more.
func (u *Usage) Add(more Usage) {
	u.Rows, u.Waited, u.Errors, u.Lost = u.Rows+more.Rows, u.Waited+more.Waited, u.Errors+more.Errors, u.Lost+more.Lost
}

// Take returns the counts, and starts again from zero.
func (u *Usage) Take() (taken Usage) {
	taken, *u = *u, Usage{}
	return taken
}
