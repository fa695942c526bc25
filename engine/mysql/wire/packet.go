// Package wire encodes and decodes the MySQL protocol, for both sides of the proxy.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"

	"riffle/internal/netbuf"
)

const (
	headerSize = 4
	// maxFrame is the most that one frame carries. A frame of this size is followed by another.
	maxFrame = 1<<24 - 1
)

// The errors of a peer that does not keep to the protocol.
var (
	ErrTooLarge  = errors.New("the packet is too large")
	ErrMalformed = errors.New("malformed packet")
)

// Stream reads and writes packets.
type Stream struct {
	*netbuf.Conn
	// Sequence numbers the next frame to be written. Reading a packet sets it to follow that packet.
	Sequence byte

	start int // where the packet that Begin opened lies in Out
	// Of the packet that BeginSized opened: the bytes still to come, and the room in the current frame.
	left, room int
	full       bool
}

func frameSize(header []byte) int { return int(binary.LittleEndian.Uint32(header) & maxFrame) }

// NextSize waits for the next packet and gives the size of its first frame.
func (s *Stream) NextSize() (int, error) {
	header, err := s.Peek(headerSize)
	if err != nil {
		return 0, err
	}
	return frameSize(header), nil
}

// HasPacket reports whether a whole packet has arrived.
func (s *Stream) HasPacket() bool {
	in := s.Buffered()
	return len(in) >= headerSize && len(in) >= headerSize+frameSize(in)
}

// Read returns the next packet, which is valid until the following read.
// After ErrTooLarge, or an error from the meter, the packet is still unread.
func (s *Stream) Read(limit int) ([]byte, error) {
	for end, size := 0, 0; ; {
		in, err := s.Peek(end + headerSize)
		if err != nil {
			return nil, err
		}
		frame := frameSize(in[end:])
		s.Sequence = in[end+3] + 1
		if end, size = end+headerSize+frame, size+frame; size > limit {
			return nil, ErrTooLarge
		}
		if frame == maxFrame {
			continue
		}
		if in, err = s.Peek(end); err != nil {
			return nil, err
		}
		s.Discard(end)
		for to, from := headerSize+maxFrame, 2*headerSize+maxFrame; from < end; to, from = to+maxFrame, from+headerSize+maxFrame {
			copy(in[to:], in[from:min(from+maxFrame, end)])
		}
		return in[headerSize : headerSize+size], nil
	}
}

// SkipPacket consumes the next packet without holding it.
func (s *Stream) SkipPacket() error {
	for {
		size, err := s.NextSize()
		if err != nil {
			return err
		}
		s.Sequence = s.Buffered()[3] + 1
		if err := s.Skip(headerSize + size); err != nil || size < maxFrame {
			return err
		}
	}
}

// Begin opens a packet. Append its payload to the result and pass that to End, or drop it to send nothing.
func (s *Stream) Begin() []byte {
	s.start = len(s.Out)
	return append(s.Out, 0, 0, 0, 0)
}

// Size is the size so far of the packet that Begin opened.
func (s *Stream) Size(out []byte) int { return len(out) - s.start - headerSize }

// End frames the packet that Begin opened, and leaves it in the output.
func (s *Stream) End(out []byte) {
	size := s.Size(out)
	further := size / maxFrame
	out = append(out, make([]byte, further*headerSize)...)
	for i := further; i >= 0; i-- {
		from, at, frame := s.start+headerSize+i*maxFrame, s.start+i*(headerSize+maxFrame), min(size-i*maxFrame, maxFrame)
		if i > 0 {
			copy(out[at+headerSize:], out[from:from+frame])
		}
		binary.LittleEndian.PutUint32(out[at:], uint32(frame)|uint32(s.Sequence+byte(i))<<24)
	}
	s.Out, s.Sequence = out, s.Sequence+byte(further+1)
}

// BeginSized opens a packet whose payload is then given to Put, so that large parts are never copied.
func (s *Stream) BeginSized(size int) {
	s.left = size
	s.nextFrame()
}

func (s *Stream) nextFrame() {
	s.room = min(s.left, maxFrame)
	s.full = s.room == maxFrame
	s.Out = binary.LittleEndian.AppendUint32(s.Out, uint32(s.room)|uint32(s.Sequence)<<24)
	s.Sequence++
}

// Put adds to the packet that BeginSized opened.
func (s *Stream) Put(data []byte) error {
	for len(data) > 0 {
		n := min(len(data), s.room)
		if err := s.Append(data[:n]); err != nil {
			return err
		}
		if data, s.left, s.room = data[n:], s.left-n, s.room-n; s.room == 0 && s.full {
			s.nextFrame()
		}
	}
	return nil
}

// AppendLength appends a length-encoded integer.
func AppendLength(dst []byte, n uint64) []byte {
	switch {
	case n < 251:
		return append(dst, byte(n))
	case n < 1<<16:
		return append(dst, 0xFC, byte(n), byte(n>>8))
	case n < 1<<24:
		return append(dst, 0xFD, byte(n), byte(n>>8), byte(n>>16))
	}
	return binary.LittleEndian.AppendUint64(append(dst, 0xFE), n)
}

// AppendString appends a length-encoded string.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	return append(AppendLength(dst, uint64(len(text))), text...)
}

// Reader takes a packet apart. Reading past its end sets Short and gives zero values.
type Reader struct {
	Rest  []byte
	Short bool
}

// Bytes takes n bytes.
func (r *Reader) Bytes(n int) []byte {
	if n < 0 || n > len(r.Rest) {
		r.Rest, r.Short = nil, true
		return nil
	}
	taken := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Uint takes an integer of n bytes.
func (r *Reader) Uint(n int) uint64 { return Uint(r.Bytes(n)) }

// Length takes a length-encoded integer.
func (r *Reader) Length() uint64 {
	switch first := r.Uint(1); first {
	case 0xFC:
		return r.Uint(2)
	case 0xFD:
		return r.Uint(3)
	case 0xFE:
		return r.Uint(8)
	default:
		return first
	}
}

// Counted takes a length-encoded string.
func (r *Reader) Counted() []byte { return r.Bytes(int(r.Length())) }

// Terminated takes a string that ends at a NUL or with the packet.
func (r *Reader) Terminated() string {
	text, rest, _ := bytes.Cut(r.Rest, []byte{0})
	r.Rest = rest
	return string(text)
}

// Uint decodes an unsigned integer of up to 8 bytes.
func Uint(data []byte) (n uint64) {
	if len(data) == 8 {
		return binary.LittleEndian.Uint64(data)
	}
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// Int decodes a signed integer of up to 8 bytes.
func Int(data []byte) int64 {
	spare := uint(64 - 8*len(data))
	return int64(Uint(data)<<spare) >> spare
}

// AppendUint appends the low width bytes of n.
func AppendUint(dst []byte, n uint64, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+width]
}
