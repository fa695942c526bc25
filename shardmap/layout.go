// Package shardmap says where rows lie: the layout of ids, the slots of each shard and the placement of each table.
// It does no I/O.
package shardmap

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// DefaultLayout keeps every id below 2^53, so that it is exact in JavaScript.
	DefaultLayout = "slot:10,seq:43"
	// DefaultEpochMillis is 2020-01-01 00:00 UTC.
	DefaultEpochMillis = 1_577_836_800_000

	maxSlotWidth = 30
)

// The fields of a layout. Generated ids have zeros in an unused one.
const (
	SlotField   = "slot"
	TimeField   = "time"
	WorkerField = "worker"
	SeqField    = "seq"
	UnusedField = "unused"
)

// Field is a run of bits in an id.
type Field struct {
	Name         string
	Shift, Width int
}

// Max is the largest value that fits the field without making the id negative.
func (f Field) Max() int64 { return int64(uint64(1)<<min(f.Width, 63-f.Shift) - 1) }

// Of reads the field from an id.
func (f Field) Of(id int64) int64 { return int64(uint64(id) >> f.Shift & (1<<f.Width - 1)) }

// Layout divides an id into fields. It is never modified.
type Layout struct {
	fields []Field // from the highest bits down
	slot   Field
	leads  bool
	epoch  int64
}

// ParseLayout reads a layout such as "slot:10,time:41,worker:5,seq:7", highest bits first.
func ParseLayout(text string) (Layout, error) {
	l, err := parseFields(text)
	if err != nil {
		return Layout{}, fmt.Errorf("id layout %q: %w", text, err)
	}
	return l, nil
}

func parseFields(text string) (Layout, error) {
	l, bits := Layout{epoch: DefaultEpochMillis}, 0
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		name, digits, _ := strings.Cut(part, ":")
		name = strings.TrimSpace(name)
		width, err := strconv.Atoi(strings.TrimSpace(digits))
		switch {
		case err != nil || width < 1 || width > 63:
			return l, fmt.Errorf("%q is not a name and a width of 1 to 63 bits, as in %s", part, DefaultLayout)
		case !slices.Contains([]string{SlotField, TimeField, WorkerField, SeqField, UnusedField}, name):
			return l, fmt.Errorf("unknown field %q; the fields are slot, time, worker, seq and unused", name)
		case l.has(name) && name != UnusedField:
			return l, fmt.Errorf("the field %s comes twice", name)
		}
		l.fields = append(l.fields, Field{Name: name, Width: width})
		bits += width
	}
	// Instagram's ids give time the sign bit too, which stays 0 for the first half of its range.
	if bits > 64 || bits == 64 && l.fields[0].Name != TimeField && l.fields[0].Name != UnusedField {
		return l, fmt.Errorf("it has %d bits, but a bigint holds 63", bits)
	}
	for i := range l.fields {
		bits -= l.fields[i].Width
		l.fields[i].Shift = bits
	}
	l.slot, _ = l.Field(SlotField)
	l.leads = l.fields[0].Name == SlotField
	switch {
	case !l.has(SlotField) || !l.has(SeqField):
		return l, fmt.Errorf("it needs a slot field and a seq field, as in %s", DefaultLayout)
	case l.slot.Width > maxSlotWidth:
		return l, fmt.Errorf("the slot field has at most %d bits", maxSlotWidth)
	case l.has(WorkerField) && !l.has(TimeField):
		return l, fmt.Errorf("a worker field needs a time field")
	}
	return l, nil
}

func (l Layout) has(name string) bool {
	_, ok := l.Field(name)
	return ok
}

// WithEpoch returns the layout with its time field counted from this many milliseconds after 1970.
func (l Layout) WithEpoch(millis int64) Layout {
	l.epoch = millis
	return l
}

// EpochMillis is the moment at which the time field is 0, in milliseconds since 1970.
func (l Layout) EpochMillis() int64 { return l.epoch }

// Fields lists the fields from the highest bits down. Do not modify it.
func (l Layout) Fields() []Field { return l.fields }

// Field finds a field by name. A missing one has no width, and reads as 0.
func (l Layout) Field(name string) (f Field, ok bool) {
	for _, f := range l.fields {
		if f.Name == name {
			return f, true
		}
	}
	return Field{Name: name}, false
}

// SlotCount is the number of slots.
func (l Layout) SlotCount() int { return 1 << l.slot.Width }

// SlotLeads reports whether the slot is in front, so that a larger id never has a smaller slot.
func (l Layout) SlotLeads() bool { return l.leads }

// MaxID is the largest id of this layout.
func (l Layout) MaxID() int64 {
	return math.MaxInt64 >> max(0, 63-l.fields[0].Shift-l.fields[0].Width)
}

// Slot gives any integer a slot. With the slot in front, negative ids fall in the first and too large ones in the last.
func (l Layout) Slot(id int64) int {
	if l.leads {
		return int(min(max(id, 0)>>l.slot.Shift, l.slot.Max()))
	}
	return int(l.slot.Of(id))
}

// Between returns slots that hold every id from lo to hi, both included.
func (l Layout) Between(lo, hi int64) Slots {
	switch {
	case lo > hi:
		return nil
	case l.leads || lo>>(l.slot.Shift+l.slot.Width) == hi>>(l.slot.Shift+l.slot.Width):
		return Slots{{l.Slot(lo), l.Slot(hi)}}
	}
	return Slots{{0, l.SlotCount() - 1}}
}

// String writes the layout as ParseLayout reads it.
func (l Layout) String() string {
	parts := make([]string, len(l.fields))
	for i, f := range l.fields {
		parts[i] = f.Name + ":" + strconv.Itoa(f.Width)
	}
	return strings.Join(parts, ",")
}
