// Package wire frames, reads and writes the messages of the Postgres protocol, in place and without allocating.
package wire

import (
	"bytes"
	"encoding/binary"
)

// HeaderSize is the type byte and the length that start a message.
const HeaderSize = 5

// The messages that clients send.
const (
	Bind         = 'B'
	Close        = 'C'
	CopyData     = 'd'
	CopyDone     = 'c'
	CopyFail     = 'f'
	Describe     = 'D'
	Execute      = 'E'
	Flush        = 'H'
	FunctionCall = 'F'
	Parse        = 'P'
	Password     = 'p'
	Query        = 'Q'
	Sync         = 'S'
	Terminate    = 'X'
)

// What a Close or Describe names.
const (
	Statement = 'S'
	Portal    = 'P'
)

// The messages that servers send.
const (
	Authentication       = 'R'
	BackendKeyData       = 'K'
	BindComplete         = '2'
	CloseComplete        = '3'
	CommandComplete      = 'C'
	CopyBothResponse     = 'W'
	CopyInResponse       = 'G'
	CopyOutResponse      = 'H'
	DataRow              = 'D'
	EmptyQueryResponse   = 'I'
	ErrorResponse        = 'E'
	FunctionCallResponse = 'V'
	NegotiateVersion     = 'v'
	NoData               = 'n'
	NoticeResponse       = 'N'
	Notification         = 'A'
	ParameterDescription = 't'
	ParameterStatus      = 'S'
	ParseComplete        = '1'
	PortalSuspended      = 's'
	ReadyForQuery        = 'Z'
	RowDescription       = 'T'
)

// The transaction states in ReadyForQuery.
const (
	TxIdle   = 'I'
	TxOpen   = 'T'
	TxFailed = 'E'
)

// Size is the length of the whole message that starts with header. Below HeaderSize, the header is invalid.
func Size(header []byte) int { return 1 + int(int32(binary.BigEndian.Uint32(header[1:]))) }

// Begin starts a message, which End finishes when given the returned start.
func Begin(dst []byte, kind byte) (out []byte, start int) {
	return append(dst, kind, 0, 0, 0, 0), len(dst)
}

// End fills in the length of the message at start.
func End(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-1))
	return dst
}

// AppendEmpty appends a message that has no body.
func AppendEmpty(dst []byte, kind byte) []byte { return append(dst, kind, 0, 0, 0, 4) }

// AppendTexts appends a message whose body is strings.
func AppendTexts(dst []byte, kind byte, texts ...string) []byte {
	dst, start := Begin(dst, kind)
	for _, text := range texts {
		dst = AppendString(dst, text)
	}
	return End(dst, start)
}

// AppendString appends text and the NUL that ends it.
func AppendString(dst []byte, text string) []byte { return append(append(dst, text...), 0) }

// AppendInt16 appends the low 16 bits of n.
func AppendInt16(dst []byte, n int) []byte { return binary.BigEndian.AppendUint16(dst, uint16(n)) }

// AppendInt32 appends the low 32 bits of n.
func AppendInt32(dst []byte, n int) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }

// AppendFormat appends the code of the text or binary format.
func AppendFormat(dst []byte, isBinary bool) []byte {
	if isBinary {
		return append(dst, 0, 1)
	}
	return append(dst, 0, 0)
}

// AppendCell appends a value with its length; nil is NULL.
func AppendCell(dst, cell []byte) []byte {
	if cell == nil {
		return AppendInt32(dst, -1)
	}
	return append(AppendInt32(dst, len(cell)), cell...)
}

// Reader takes a message's body apart. After a read past the end it is Bad, and returns zero values.
type Reader struct {
	Rest []byte
	Bad  bool
}

// Body returns a reader of a whole message's body.
func Body(message []byte) Reader { return Reader{Rest: message[HeaderSize:]} }

// Done reports whether the body was read to its end and no further.
func (r *Reader) Done() bool { return !r.Bad && len(r.Rest) == 0 }

// Bytes reads n bytes.
func (r *Reader) Bytes(n int) []byte {
	if n < 0 || n > len(r.Rest) {
		r.Rest, r.Bad = nil, true
		return nil
	}
	taken := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint16 reads a count or a format code.
func (r *Reader) Uint16() int {
	if b := r.Bytes(2); b != nil {
		return int(binary.BigEndian.Uint16(b))
	}
	return 0
}

// Int32 reads a signed number.
func (r *Reader) Int32() int {
	if b := r.Bytes(4); b != nil {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

// Text reads a string and the NUL that ends it.
func (r *Reader) Text() []byte {
	text := r.Bytes(bytes.IndexByte(r.Rest, 0))
	r.Byte()
	return text
}

// Name reads the name of a statement or portal. As in SQL, only its first 63 bytes count.
func (r *Reader) Name() []byte {
	const longest = 63
	name := r.Text()
	return name[:min(len(name), longest)]
}

// Cell reads a value with its length; NULL gives nil.
func (r *Reader) Cell() []byte {
	if n := r.Int32(); n != -1 {
		return r.Bytes(n)
	}
	return nil
}
