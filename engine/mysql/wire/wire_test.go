package wire

import (
	"bytes"
	"math"
	"net"
	"reflect"
	"testing"

	"riffle/internal/db"
	"riffle/internal/netbuf"
)

func TestRowsSurviveFraming(t *testing.T) {
	for _, widths := range [][]byte{nil, {4, 0, 0, 0}} {
		for size := maxFrame - 13; size <= maxFrame-8; size++ { // one of these fills a frame exactly
			for _, row := range []db.Row{{[]byte("1234"), nil, {}, bytes.Repeat([]byte{7}, size)}, {nil, {}, bytes.Repeat([]byte{7}, 251), nil}} {
				near, far := net.Pipe()
				go func() {
					out := Stream{Conn: netbuf.New(near)}
					_ = out.WriteRow(row, widths) // the reader reports it
					_ = out.Flush()
					_ = near.Close()
				}()
				in, got := Stream{Conn: netbuf.New(far)}, make(db.Row, len(row))
				packet, err := in.Read(math.MaxInt)
				if err == nil && widths == nil {
					err = SplitText(got, packet)
				} else if err == nil {
					err = SplitBinary(got, packet, widths)
				}
				if _, more := in.NextSize(); err != nil || more == nil || !reflect.DeepEqual(got, row) {
					t.Fatalf("size %d, widths %v: changed, with error %v", size, widths, err)
				}
			}
		}
	}
}

// FuzzDecoders gives arbitrary bytes to all that reads a peer's. No literal may leave its quotes.
func FuzzDecoders(f *testing.F) {
	f.Add([]byte("\x03def\x00\x00\x00\x01a\x00\x0c\x2d\x00\x04\x00\x00\x00\xfd\x00\x00\x00\x00\x00"))
	f.Add([]byte("\xfe\xff\xff\xff\xff\xff\xff\xff\xff'\\"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = SplitText(make(db.Row, 3), data)
		_ = SplitBinary(make(db.Row, 3), data, []byte{0, 8, 0})
		_ = ParseError(append([]byte{0xFF}, data...))
		if column, err := ParseColumn(data, false); err == nil {
			if again, err := ParseColumn(AppendColumn(nil, &column, true), false); err != nil || again.Name != column.Name {
				t.Fatalf("%+v became %+v", column, again)
			}
		}
		for _, kind := range []db.TypeID{Integer, Decimal, Double, Date, Time, DateTime, Text, Blob, Hex} {
			for _, binary := range []bool{false, true} {
				literal, _ := new(Quoting).AppendLiteral(nil, db.Value{Data: data, Type: kind, Binary: binary})
				if bytes.Count(literal, []byte("'"))%2 != 0 {
					t.Fatalf("%q leaves its quotes", literal)
				}
			}
		}
	})
}
