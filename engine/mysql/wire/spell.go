package wire

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/internal/db"
)

// usualSpelling is the size of a DATETIME(6). Only a padded number, or a float with fixed decimals, may be much longer.
const usualSpelling = len("2006-01-02 15:04:05.000000")

// NotFixed is the least number of decimals that stands for "any".
const NotFixed = 31

// A Speller turns binary rows into the text rows that MySQL would have sent.
type Speller struct {
	// Portable says that the text follows from the columns' definitions alone, and so is MariaDB's too.
	Portable bool

	cells []spelledCell
}

// spelledCell is a column whose two formats differ.
type spelledCell struct {
	column   int
	of       db.TypeID
	decimals int
	filled   int // the width to which zeros fill it
}

// NewSpeller makes the speller of a result with these columns.
func NewSpeller(columns []db.Column) *Speller {
	s := &Speller{Portable: true}
	for i := range columns {
		field, of := FieldOf(&columns[i]), columns[i].Type
		cell := spelledCell{column: i, of: of, decimals: int(field.Decimals)}
		isFloat, isNumber := of == Float || of == Double, of&^Unsigned == Integer || of == Decimal
		if (isFloat || isNumber) && field.Has(proto.ZEROFILL_FLAG) {
			cell.filled = int(field.Length)
		}
		hasFraction := of == DateTime || of == Time
		if isFloat || cell.filled > 0 || hasFraction && cell.decimals > 6 || of == 0 || field.Kind == proto.MYSQL_TYPE_YEAR || field.Kind == proto.MYSQL_TYPE_BIT {
			s.Portable = false
		}
		if isFloat || hasFraction || of&^Unsigned == Integer || of == Date {
			s.cells = append(s.cells, cell)
		}
	}
	return s
}

// Spell points the cells of a binary row at their text. It writes that over room, and returns room for the next row.
func (s *Speller) Spell(row db.Row, room []byte) []byte {
	if need := len(s.cells) * usualSpelling; cap(room) < need {
		room = make([]byte, 0, need)
	}
	room = room[:0]
	for _, cell := range s.cells {
		if data := row[cell.column]; data != nil {
			start := len(room)
			room = cell.append(room, db.Value{Data: data, Type: cell.of, Binary: true})
			for len(room)-start < cell.filled {
				room = slices.Insert(room, start, '0')
			}
			row[cell.column] = room[start:len(room):len(room)]
		}
	}
	return room
}

func (c spelledCell) append(dst []byte, v db.Value) []byte {
	switch c.of {
	case Integer, Integer | Unsigned:
		n, _ := IntegerOf(v)
		return AppendInteger(dst, n, c.of)
	case Float, Double:
		f, _ := FloatOf(v)
		return c.appendFloat(dst, f)
	case Date:
		return MomentOf(v).appendDate(dst)
	}
	return MomentOf(v).AppendText(dst, c.of, min(c.decimals, 6))
}

// appendFloat writes a double's shortest digits, or six of a float's. Only a very large or small one has an exponent.
func (c spelledCell) appendFloat(dst []byte, f float64) []byte {
	const floatDigits, mostZeros = 6, 15
	if c.decimals < NotFixed {
		return appendFixed(dst, f, c.decimals)
	}
	var room [usualSpelling]byte
	if c.of == Float {
		f, _ = strconv.ParseFloat(borrow(strconv.AppendFloat(room[:0], f, 'e', floatDigits-1, 64)), 64)
	}
	digits, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(borrow(power))
	if exponent >= -mostZeros && (exponent < mostZeros || f != math.Trunc(f)) {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return strconv.AppendInt(append(append(dst, digits...), 'e'), int64(exponent), 10)
}

// appendFixed rounds the shortest digits' value to so many decimals, or fills them up with zeros.
func appendFixed(dst []byte, f float64, decimals int) []byte {
	shortest := strconv.AppendFloat(dst, f, 'f', -1, 64)
	_, fraction, hasPoint := bytes.Cut(shortest[len(dst):], []byte("."))
	if len(fraction) > decimals {
		return strconv.AppendFloat(dst, f, 'f', decimals, 64)
	} else if !hasPoint && decimals > 0 {
		shortest = append(shortest, '.')
	}
	return append(shortest, strings.Repeat("0", decimals-len(fraction))...)
}
