package shardmap

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// KeySlot returns the slot of the rows whose column equals v. Use Bits for a table's ID column.
// It is not ok when v is NULL, or when a server might call v equal to values of several slots.
//
// The hash is a stored format: the top bits of XXH64 over an integer's 8 bytes (big-endian),
// a UUID's 16 bytes, or a text's bytes without trailing spaces.
func (m *Map) KeySlot(p Placement, column *catalog.Column, v db.Scalar) (slot int, ok bool) {
	if column == nil || p == Reference || p == Bits && column.Class != catalog.Integer {
		return 0, false
	}
	switch column.Class {
	case catalog.Integer:
		n, ok := IntegerOf(v)
		if p == Bits {
			return m.Layout.Slot(n), ok
		}
		var encoded [8]byte
		binary.BigEndian.PutUint64(encoded[:], uint64(n))
		return m.hashSlot(encoded[:]), ok
	case catalog.UUID:
		if v.Kind == db.Text {
			id, ok := parseUUID(v.Bytes)
			return m.hashSlot(id[:]), ok
		}
		return m.hashSlot(v.Bytes), v.Kind == db.UUID
	case catalog.Text:
		return m.hashSlot(storedText(v.Bytes, column.Length)), v.Kind == db.Text && !column.Folds
	}
	return 0, false
}

func (m *Map) hashSlot(key []byte) int { return int(xxhash.Sum64(key) >> (64 - m.Layout.slot.Width)) }

// IntegerOf reads an integer, or text that every server reads as that same integer.
func IntegerOf(v db.Scalar) (n int64, ok bool) {
	if v.Kind != db.Text {
		return v.Int, v.Kind == db.Integer
	}
	n, err := strconv.ParseInt(string(bytes.Trim(v.Bytes, " ")), 10, 64)
	return n, err == nil
}

// storedText cuts text as a server that accepts it would. Trailing spaces go whether or not the column pads,
// so that char and varchar keys lie together.
func storedText(text []byte, length int) []byte {
	if length > 0 && len(text) > length {
		end := 0
		for ; length > 0 && end < len(text); length-- {
			_, size := utf8.DecodeRune(text[end:])
			end += size
		}
		text = text[:end]
	}
	return bytes.TrimRight(text, " ")
}

// parseUUID takes 32 hex digits, with optional braces and an optional hyphen after any group of four.
func parseUUID(text []byte) (id [16]byte, ok bool) {
	if len(text) > 2 && text[0] == '{' && text[len(text)-1] == '}' {
		text = text[1 : len(text)-1]
	}
	for i := 0; i < len(id); i += 2 {
		if i > 0 && len(text) > 0 && text[0] == '-' {
			text = text[1:]
		}
		if len(text) < 4 {
			return id, false
		}
		if _, err := hex.Decode(id[i:i+2], text[:4]); err != nil {
			return id, false
		}
		text = text[4:]
	}
	return id, len(text) == 0
}
