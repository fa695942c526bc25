package idgen

import (
	"cmp"
	"math"

	"riffle/internal/catalog"
	"riffle/shardmap"
)

// A scheme says how ids are made from ticks, which are what a ledger counts:
// a dense id itself, the seq field, or the time field of a Snowflake id. Ticks start at 1.
type scheme struct {
	dense, timed            bool
	tick, slot, worker, seq shardmap.Field
	maxID, epoch            int64
}

func newScheme(layout shardmap.Layout, dense bool) scheme {
	if dense {
		return scheme{dense: true, tick: shardmap.Field{Width: 63}, maxID: math.MaxInt64}
	}
	s := scheme{maxID: layout.MaxID(), epoch: layout.EpochMillis()}
	s.slot, _ = layout.Field(shardmap.SlotField)
	s.worker, _ = layout.Field(shardmap.WorkerField)
	s.seq, _ = layout.Field(shardmap.SeqField)
	if s.tick, s.timed = layout.Field(shardmap.TimeField); !s.timed {
		s.tick = s.seq
	}
	return s
}

// counts reports whether ids rise by one with their ticks, as a sequence's values do.
func (s *scheme) counts() bool { return !s.timed && s.tick.Shift == 0 }

// step is how many ticks apart the ids lie. Those between are for whoever has drawn the next or the last value, as Hibernate assumes.
func (s *scheme) step(column *catalog.Column) int64 {
	if s.counts() {
		return max(column.Step, 1)
	}
	return 1
}

// lastTick is the highest tick that may be used. A slot's top thousandth is left to explicit values:
// one id at the very end of a slot must not use up the counter that a whole shard shares.
func (s *scheme) lastTick(column *catalog.Column) int64 {
	if s.dense {
		return min(column.Max, cmp.Or(column.Most, column.Max), math.MaxInt64-1)
	}
	return s.tick.Max() - s.tick.Max()>>10
}

// tickOf returns an id's tick, or 0 if that id could never be generated.
func (s *scheme) tickOf(id int64, column *catalog.Column) int64 {
	if tick := s.tick.Of(id); id > 0 && id <= s.maxID && tick <= s.lastTick(column) {
		return tick
	}
	return 0
}

func (s *scheme) id(slot int, tick int64) int64 {
	return int64(max(slot, 0))<<s.slot.Shift | tick<<s.tick.Shift
}
