package merge

import "riffle/internal/db"

// head is the next row of a stream.
type head struct {
	row    db.Row
	stream int
}

// heap is a min-heap of one head a stream. Full ties go to the lower stream.
type heap struct {
	order Order
	heads []head
}

func (h *heap) less(a, b *head) bool {
	c := h.order.compare(a.row, b.row)
	return c < 0 || c == 0 && a.stream < b.stream
}

// build orders the heads in O(n).
func (h *heap) build() {
	for i := len(h.heads)/2 - 1; i >= 0; i-- {
		h.sink(i)
	}
}

// replaceTop moves the top stream on to its next row in O(log n), and fails if that sorts before the previous one.
// A row that sinks lies after a head that was not before previous, so only one that stays needs the comparison.
func (h *heap) replaceTop(row, previous db.Row) error {
	h.heads[0].row = row
	if !h.sink(0) && h.order.compare(previous, row) > 0 {
		return errDisorder()
	}
	return nil
}

// dropTop removes the top stream in O(log n).
func (h *heap) dropTop() {
	last := len(h.heads) - 1
	h.heads[0], h.heads[last] = h.heads[last], head{}
	h.heads = h.heads[:last]
	h.sink(0)
}

// sink reports whether head i moved.
func (h *heap) sink(i int) (moved bool) {
	heads := h.heads
	for child := 2*i + 1; child < len(heads); child = 2*i + 1 {
		if child+1 < len(heads) && h.less(&heads[child+1], &heads[child]) {
			child++
		}
		if !h.less(&heads[child], &heads[i]) {
			break
		}
		heads[i], heads[child] = heads[child], heads[i]
		i, moved = child, true
	}
	return moved
}
