package merge

import "riffle/internal/db"

const (
	sliceBytes = 24 // a slice header
	minChunk   = 1 << 10
	maxChunk   = smallReserve
	// freeCopy is the most that a rowCopy holds without a charge, like a connection's buffer at rest.
	freeCopy = 2 << 10
)

// Buffer keeps copies of rows, packed into chunks that are charged to a budget.
type Buffer struct {
	budget  *Budget
	charged int
	rows    []db.Row
	cells   [][]byte // the chunk of cell headers being filled
	data    []byte   // the chunk of bytes being filled
}

// NewBuffer makes an empty buffer. Release it when done.
func NewBuffer(budget *Budget) *Buffer { return &Buffer{budget: budget} }

// Add copies row. It may wait for room, and then fail with 53200; the rows already added stay.
func (b *Buffer) Add(row db.Row) error {
	if err := b.makeRoom(len(row), db.RowBytes(row)); err != nil {
		return err
	}
	first := len(b.cells)
	b.cells, b.data = appendCells(b.cells, b.data, row)
	b.rows = append(b.rows, b.cells[first:len(b.cells):len(b.cells)])
	return nil
}

func (b *Buffer) makeRoom(cells, bytes int) error {
	chunk := min(max(b.charged/2, minChunk), maxChunk)
	if b.data == nil || bytes > cap(b.data)-len(b.data) {
		n := chunk
		if bytes > chunk/4 {
			n = bytes * max(1, chunk/bytes) // rows tend to be alike, so this leaves no gap at the end
		}
		if err := b.reserve(n); err != nil {
			return err
		}
		b.data = make([]byte, 0, n)
	}
	if b.cells == nil || cells > cap(b.cells)-len(b.cells) {
		n := max(cells, chunk/sliceBytes)
		if err := b.reserve(n * sliceBytes); err != nil {
			return err
		}
		b.cells = make([][]byte, 0, n)
	}
	if len(b.rows) == cap(b.rows) {
		more := max(32, len(b.rows)/2)
		if err := b.reserve(more * sliceBytes); err != nil {
			return err
		}
		b.rows = append(make([]db.Row, 0, len(b.rows)+more), b.rows...)
	}
	return nil
}

func (b *Buffer) reserve(n int) error {
	if total := int64(b.charged + n); total > b.budget.limit {
		return b.budget.tooLarge(total) // waiting would be for its own memory
	}
	if err := b.budget.Reserve(n); err != nil {
		return err
	}
	b.charged += n
	return nil
}

// Len is the number of rows.
func (b *Buffer) Len() int { return len(b.rows) }

// Row returns row i, which stays valid until Release. Do not modify it.
func (b *Buffer) Row(i int) db.Row { return b.rows[i] }

// Release empties the buffer and returns its memory to the budget. The buffer may be used again.
func (b *Buffer) Release() {
	if b.charged > 0 {
		b.budget.Release(b.charged)
	}
	*b = Buffer{budget: b.budget}
}

// appendCells copies row into data, which has room and is not nil, so that an empty cell does not become NULL.
func appendCells(cells [][]byte, data []byte, row db.Row) ([][]byte, []byte) {
	for _, cell := range row {
		if cell != nil {
			start := len(data)
			data = append(data, cell...)
			cell = data[start:len(data):len(data)]
		}
		cells = append(cells, cell)
	}
	return cells, data
}

// rowCopy holds one row at a time, in memory that it reuses.
type rowCopy struct {
	row     db.Row
	data    []byte
	charged int
}

func (c *rowCopy) set(row db.Row, budget *Budget) error {
	bytes := db.RowBytes(row)
	if bytes >= cap(c.data) || c.charged > smallReserve && bytes < c.charged/4 {
		c.release(budget)
		n := max(bytes+bytes/8+1, 256)
		if n > freeCopy {
			if err := budget.Reserve(n); err != nil {
				return err
			}
			c.charged = n
		}
		c.data = make([]byte, 0, n)
	}
	c.row, _ = appendCells(c.row[:0], c.data, row)
	return nil
}

// release gives up the memory that is charged, and keeps any other for the next row.
func (c *rowCopy) release(budget *Budget) {
	if c.charged > 0 {
		budget.Release(c.charged)
		*c = rowCopy{}
	}
}
