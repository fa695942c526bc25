package wire

import "riffle/internal/db"

const (
	nullCell = 0xFB
	// A binary row's bitmap of NULLs starts with this many unused bits.
	bitmapOffset = 2
	// largeRow is the size from which a row's cells are written from where they lie.
	largeRow = 64 << 10
)

func bitmapSize(columns int) int { return (columns + bitmapOffset + 7) / 8 }

// SplitText points the cells of row into a text row.
func SplitText(row db.Row, packet []byte) error {
	for i := range row {
		switch {
		case len(packet) == 0:
			return ErrMalformed
		case packet[0] == nullCell:
			row[i], packet = nil, packet[1:]
		default:
			if row[i], packet = cutCounted(packet); row[i] == nil {
				return ErrMalformed
			}
		}
	}
	return nil
}

// SplitBinary points the cells of row into a binary row. widths has each column's Width.
func SplitBinary(row db.Row, packet, widths []byte) error {
	start := 1 + bitmapSize(len(row))
	if len(packet) < start {
		return ErrMalformed
	}
	nulls, packet := packet[1:start], packet[start:]
	for i := range row {
		switch bit, width := i+bitmapOffset, int(widths[i]); {
		case nulls[bit/8]&(1<<(bit%8)) != 0:
			row[i] = nil
		case len(packet) < max(width, 1):
			return ErrMalformed
		case width > 0:
			row[i], packet = packet[:width:width], packet[width:]
		default:
			if row[i], packet = cutCounted(packet); row[i] == nil {
				return ErrMalformed
			}
		}
	}
	return nil
}

// cutCounted takes a length-encoded string off data, which is not empty. It gives nil if data is too short.
func cutCounted(data []byte) (cell, rest []byte) {
	if end := 1 + int(data[0]); end <= nullCell && end <= len(data) {
		return data[1:end:end], data[end:]
	}
	r := Reader{Rest: data}
	cell = r.Counted()
	return cell, r.Rest
}

// WriteRow writes a row: a binary one if widths is not nil. Each cell with a Width must be of that size.
func (s *Stream) WriteRow(row db.Row, widths []byte) error {
	if db.RowBytes(row) >= largeRow {
		return s.writeLargeRow(row, widths)
	}
	out := appendRowHead(s.Begin(), row, widths)
	for i, cell := range row {
		out = append(appendCellHead(out, cell, widths, i), cell...)
	}
	s.End(out)
	return s.FlushIfFull()
}

func (s *Stream) writeLargeRow(row db.Row, widths []byte) error {
	var scratch [9]byte
	head := appendRowHead(nil, row, widths)
	size := len(head)
	for i, cell := range row {
		size += len(appendCellHead(scratch[:0], cell, widths, i)) + len(cell)
	}
	s.BeginSized(size)
	for i, cell := range row {
		if err := s.Put(appendCellHead(head, cell, widths, i)); err != nil {
			return err
		}
		if err := s.Put(cell); err != nil {
			return err
		}
		head = head[:0]
	}
	return s.FlushIfFull()
}

func appendRowHead(dst []byte, row db.Row, widths []byte) []byte {
	if widths == nil {
		return dst
	}
	nulls := len(dst) + 1
	dst = append(dst, make([]byte, 1+bitmapSize(len(row)))...)
	for i, cell := range row {
		if bit := i + bitmapOffset; cell == nil {
			dst[nulls+bit/8] |= 1 << (bit % 8)
		}
	}
	return dst
}

func appendCellHead(dst, cell, widths []byte, i int) []byte {
	if widths == nil && cell == nil {
		return append(dst, nullCell)
	}
	if widths == nil || cell != nil && widths[i] == 0 {
		return AppendLength(dst, uint64(len(cell)))
	}
	return dst
}
