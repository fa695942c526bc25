package cursor

import (
	"encoding/binary"
	"time"

	"riffle/shardmap"
)

// maxSize bounds what append writes.
func (p *Position) maxSize() int {
	size := 8 + binary.MaxVarintLen64*(2+2*len(p.Range)+len(p.Values))
	for _, value := range p.Values {
		size += len(value)
	}
	return size
}

// append writes the types; then as varints the expiry in milliseconds, the number of ranges and each one's
// distance from the last and its length; then each value after its length plus one, with 0 for NULL.
func (p *Position) append(dst []byte, expires time.Time) []byte {
	var millis int64
	if !expires.IsZero() {
		millis = max(expires.UnixMilli(), 1)
	}
	dst = binary.LittleEndian.AppendUint64(dst, p.Types)
	dst = binary.AppendUvarint(dst, uint64(millis))
	dst = binary.AppendUvarint(dst, uint64(len(p.Range)))
	last := 0
	for _, r := range p.Range {
		dst = binary.AppendUvarint(dst, uint64(r.First-last))
		dst = binary.AppendUvarint(dst, uint64(r.Last-r.First))
		last = r.Last
	}
	for _, value := range p.Values {
		if value == nil {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
		}
	}
	return dst
}

func decode(data []byte) (p Position, expires time.Time, ok bool) {
	if len(data) < 8 {
		return p, expires, false
	}
	p.Types, data, ok = binary.LittleEndian.Uint64(data), data[8:], true
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		data, ok = data[max(size, 0):], ok && size > 0
		return n
	}
	if millis := number(); millis != 0 {
		expires = time.UnixMilli(int64(millis))
	}
	for left, last := number(), 0; ok && left > 0; left-- {
		first := last + int(number())
		last = first + int(number())
		p.Range = append(p.Range, shardmap.Range{First: first, Last: last})
	}
	for ok && len(data) > 0 {
		switch size := number(); {
		case size == 0:
			p.Values = append(p.Values, nil)
		case size-1 > uint64(len(data)):
			ok = false
		default:
			p.Values, data = append(p.Values, data[:size-1:size-1]), data[size-1:]
		}
	}
	return p, expires, ok
}
