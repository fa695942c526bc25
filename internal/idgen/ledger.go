package idgen

import "slices"

// severalHolders is the Holder of a ledger from which more than one Riffle has reserved.
const severalHolders = "*"

// ledger is a counter's state on its shard. Every segment that may still be used lies above Floor, up to Reserved.
type ledger struct {
	Floor    int64 `json:"floor"`
	Reserved int64 `json:"reserved"`
	// Holder is the Riffle that may have such a segment, if any.
	Holder string `json:"holder,omitempty"`
	// Workers has the last tick that is reserved under each Snowflake worker number.
	Workers []int64 `json:"workers,omitempty"`
	// Surveyed says that the ledger has been raised above what the table held before Riffle knew it.
	Surveyed bool `json:"surveyed"`
	// Run counts the restarts. A segment of an earlier run is void.
	Run int64 `json:"run,omitempty"`
	// Restarting names a restart that is under way. Whoever uses the ledger meanwhile clears it, which calls the restart off.
	Restarting string `json:"restarting,omitempty"`
	// Holds has, by Riffle, the dense ids that may still be written.
	Holds map[string]hold `json:"holds,omitempty"`
}

// segment is the ticks from first to last, both included, under one worker number. The zero value has none.
type segment struct {
	first, last, worker int64
	// anchor lies whole steps from those of them that are to be used.
	anchor int64
}

// inSteps returns the part from the first tick that is to be used to the last.
func (s segment) inSteps(step int64) segment {
	past := func(tick int64) int64 { return (tick%step - s.anchor%step + 2*step) % step }
	if s.last -= past(s.last); s.size() == 0 {
		return segment{}
	}
	s.first += (step - past(s.first)) % step
	return s
}

func (s segment) size() int64 {
	if s.first == 0 {
		return 0
	}
	return max(0, s.last-s.first+1)
}

// above returns the part that lies above a floor.
func (s segment) above(floor int64) segment {
	if s.first = max(s.first, floor+1); s.first > s.last {
		return segment{}
	}
	return s
}

func (l *ledger) heldByOthers(me string) bool { return l.Holder != "" && l.Holder != me }

func (l *ledger) grant(s segment, me string) {
	if l.Reserved = max(l.Reserved, s.last); l.heldByOthers(me) {
		me = severalHolders
	}
	l.Holder, l.Restarting = me, ""
}

// nextNumbers returns up to size ticks that no one has had.
func (l *ledger) nextNumbers(size, lastTick int64) segment {
	used := max(l.Floor, l.Reserved)
	return segment{first: used + 1, last: used + min(size, lastTick-used)}
}

// leaseWorker takes size milliseconds after a given tick, under a worker number that no one has for that time.
// When all numbers are taken, it takes the time after the lease that ends first: ids then run a little ahead of the clock.
func (l *ledger) leaseWorker(after, size, lastTick, maxWorker int64) segment {
	after = max(after, l.Floor)
	worker := slices.IndexFunc(l.Workers, func(until int64) bool { return until <= after })
	if worker < 0 && int64(len(l.Workers)) <= maxWorker {
		worker, l.Workers = len(l.Workers), append(l.Workers, 0)
	} else if worker < 0 {
		worker = slices.Index(l.Workers, slices.Min(l.Workers))
	}
	after = max(after, l.Workers[worker])
	l.Workers[worker] = max(after, min(after+size, lastTick))
	return segment{first: after + 1, last: l.Workers[worker], worker: int64(worker)}
}
