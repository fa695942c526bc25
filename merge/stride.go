package merge

import "math"

// How far Select steps. These choices decide its cost and never its result. A long step saves rounds,
// but is scanned in vain if the shard's share of the rows changes within it, or the shard ends.
const (
	// cheapCount is the number of index entries that cost a shard about as much as a round.
	cheapCount = 2000
	// blindStride is the longest that is taken with no knowledge of the shares.
	blindStride = 8192
	// freeStride is allowed however few rows were skipped so far; a longer stride at most doubles them.
	freeStride = 128 << 10
	// maxGrowth limits a stride to this many times the rows that its shares were learnt from.
	maxGrowth = 64
)

// soloStep is the step of a shard that has the order to itself, after it gave this many rows.
// Such a stretch is sure to end, and the last step is then scanned twice.
func soloStep(passed int64) int64 { return max(blindStride, passed/3) }

// plan sets each lane's step so that the marks will have at most left rows before them.
// It returns the lane that alone gave rows in the last cycle, or -1.
func (s *selection) plan() (leader int) {
	var live, givers, sample, gave int64
	for i := range s.lanes {
		l := &s.lanes[i]
		gave += l.gave
		if l.spent() {
			continue
		}
		live, sample = live+1, sample+l.gave
		if l.gave > 0 {
			givers, leader = givers+1, i
		}
	}
	if givers != 1 || live == 1 {
		leader = -1
	}

	// The first cycle guesses blindly, and a shard that ends is bound to fall short of its step.
	missed := gave < s.stride/2 || s.led && givers > 1
	if missed && s.cycles > 1 && live == s.live {
		s.misses++
	}
	s.cycles, s.live, s.led = s.cycles+1, live, leader >= 0

	trial := min(max(s.offset/32, 1024), blindStride)
	switch {
	case live == 1 || s.left <= blindStride && leader < 0:
		s.stride = s.left
	case leader >= 0:
		s.stride = soloStep(s.lanes[leader].passed)
	case s.misses > 1: // the shares keep changing, so only a long stride can even them out
		s.stride = max(trial, min(4*max(gave, s.stride/2), (s.offset-s.left)/2, s.left/2))
	case s.cycles == 1 || missed:
		s.stride = trial
	default:
		s.stride = max(trial, min(sample*maxGrowth, max(freeStride, s.offset-s.left)))
	}
	s.stride = min(max(s.stride, live), s.left)
	s.share(live, sample)
	s.dropFarMarks()
	return leader
}

// share divides the stride among the live lanes, by what each gave in the last cycle.
func (s *selection) share(live, sample int64) {
	even := s.looksEven(live, sample)
	// Each miss moves the steps toward equal ones, which no sudden change can cut short by much.
	floor := [...]float64{0.005, 0.1, 1, 2}[min(s.misses, 3)] * float64(sample) / float64(live)
	weight := func(l *lane) float64 {
		switch {
		case l.spent():
			return 0
		case even:
			return 1
		}
		// A small count is uncertain. Erring high keeps a minor shard from cutting short the step of a major one.
		gave := float64(l.gave)
		return gave + 2*math.Sqrt(gave) + 2 + floor
	}
	var total float64
	for i := range s.lanes {
		total += weight(&s.lanes[i])
	}
	spread := s.stride - live
	rest := spread
	for i := range s.lanes {
		l := &s.lanes[i]
		l.step = 0
		if l.spent() {
			continue
		}
		more := rest
		if part := float64(spread) * (weight(l) / total); part < float64(rest) {
			more = int64(part)
		}
		l.step, rest = 1+more, rest-more
	}
}

// looksEven is a chi-squared test of whether chance explains the differences between the lanes.
// Equal steps are then more exact than the sample is.
func (s *selection) looksEven(live, sample int64) bool {
	mean := float64(sample) / float64(live)
	var squares float64
	for i := range s.lanes {
		if l := &s.lanes[i]; !l.spent() {
			squares += (float64(l.gave) - mean) * (float64(l.gave) - mean)
		}
	}
	return squares <= mean*(float64(live)+4*math.Sqrt(2*float64(live)))
}

// dropFarMarks forgets the marks that lie past their steps, if keeping them could carry the search past the page.
func (s *selection) dropFarMarks() {
	room := s.left
	for i := range s.lanes {
		if l := &s.lanes[i]; l.ends {
			room -= l.rows
		} else {
			room -= max(l.rows, l.step)
		}
	}
	if room >= 0 {
		return
	}
	for i := range s.lanes {
		if l := &s.lanes[i]; l.rows > l.step {
			l.mark, l.ends = mark{}, false
		}
	}
}

// likelyNear guesses whether most of l's rows up to its mark come before the mark of first.
func (s *selection) likelyNear(l, first *lane) bool {
	switch {
	case l.base.rows > 0 || l.rows > 2*l.step:
		return false
	case s.left == s.offset:
		return true
	}
	return first.gave > 0 && 2*float64(l.gave)*float64(first.rows) > float64(l.rows)*float64(first.gave)
}

// SelectPays reports whether Select and a short merge are likely faster than the plain way to a page:
// merging and dropping offset rows, or on one shard, letting it skip them. A negative limit is none.
func SelectPays(offset, limit int64, shards int) bool {
	// Costs are in index entries scanned.
	const (
		fetchedRow = 3 // read from the table and dropped by the shard
		mergedRow  = 8 // read, sent and merged
		query      = 400
	)
	if offset <= max(MaxSkip, int64(shards)) {
		return false
	}
	skipped, k := float64(offset), float64(shards)
	round := cheapCount + query*k
	if shards == 1 {
		return skipped*fetchedRow > skipped+3*round // one probe, within a snapshot that begins and ends
	}
	page := math.Inf(1)
	if limit >= 0 {
		page = float64(limit)
	}
	// Beside the rows that are used, every other shard has sent a batch by the time that the page is full.
	unused := func(skip float64) float64 { return (k - 1) * min(skip+page, float64(allowances[Low].batchRows)) }
	plain := mergedRow * (skipped + unused(skipped))
	selected := 1.2*skipped + 6*round + mergedRow*(MaxSkip/2+unused(MaxSkip/2))
	return selected < plain
}
