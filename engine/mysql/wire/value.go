package wire

import (
	"encoding/hex"
	"math"
	"strconv"
	"unsafe"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/db"
)

func borrow(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func badValue() error {
	return NewError(proto.ER_WRONG_ARGUMENTS, "a parameter's value does not fit its type")
}

// IntegerOf decodes an Integer. An unsigned one is given as its bits.
func IntegerOf(v db.Value) (n int64, ok bool) {
	switch {
	case v.Binary && v.Type&Unsigned != 0:
		return int64(Uint(v.Data)), len(v.Data) <= 8
	case v.Binary:
		return Int(v.Data), len(v.Data) <= 8
	case v.Type&Unsigned != 0:
		bits, err := strconv.ParseUint(borrow(v.Data), 10, 64)
		return int64(bits), err == nil
	}
	n, err := strconv.ParseInt(borrow(v.Data), 10, 64)
	return n, err == nil
}

// FloatOf decodes a finite Float or Double.
func FloatOf(v db.Value) (f float64, ok bool) {
	switch {
	case v.Binary && len(v.Data) == 4:
		f = float64(math.Float32frombits(uint32(Uint(v.Data))))
	case v.Binary:
		f = math.Float64frombits(Uint(v.Data))
	default:
		var err error
		if f, err = strconv.ParseFloat(borrow(v.Data), 64); err != nil {
			return 0, false
		}
	}
	return f, !math.IsNaN(f) && !math.IsInf(f, 0)
}

// AppendInteger appends an Integer in decimal.
func AppendInteger(dst []byte, n int64, of db.TypeID) []byte {
	if of&Unsigned != 0 {
		return strconv.AppendUint(dst, uint64(n), 10)
	}
	return strconv.AppendInt(dst, n, 10)
}

// TravelsAsString reports whether AppendParam declares a value as text or bytes.
func TravelsAsString(v db.Value) bool {
	switch v.Type {
	case Integer, Integer | Unsigned, Float, Double, Decimal:
		return false
	case Date, DateTime, Time:
		return !v.Binary
	}
	return true
}

// AppendParam appends a value that is not NULL as COM_STMT_EXECUTE carries it, and gives the type to declare.
func AppendParam(dst []byte, v db.Value) ([]byte, db.TypeID, error) {
	ok := true
	switch v.Type {
	case Integer, Integer | Unsigned:
		var n int64
		n, ok = IntegerOf(v)
		dst = AppendUint(dst, uint64(n), 8)
	case Float, Double:
		if v.Type == Float && v.Binary && len(v.Data) == 4 {
			return append(dst, v.Data...), Float, nil
		}
		var f float64
		f, ok = FloatOf(v)
		dst, v.Type = AppendUint(dst, math.Float64bits(f), 8), Double
	case Hex:
		dst, v.Type = hex.AppendEncode(AppendLength(dst, uint64(2*len(v.Data))), v.Data), Text
	case Date, DateTime, Time:
		dst = AppendString(dst, v.Data)
		if !v.Binary {
			v.Type = Text
		}
	case Decimal, Blob:
		dst = AppendString(dst, v.Data)
	default:
		dst, v.Type = AppendString(dst, v.Data), Text
	}
	if !ok {
		return nil, 0, badValue()
	}
	return dst, v.Type, nil
}
