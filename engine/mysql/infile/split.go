package infile

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"riffle/internal/db"
)

// none stands for an enclosure or escape that the format lacks.
const none = -1

// splitter implements db.Splitter.
type splitter struct {
	*Format
	layout *db.Layout
	// watchers has the watched column of each field, or -1.
	watchers  []int
	kept      []repertoire
	readsUTF8 bool

	enclosure, escape int
	// stops has the bytes that may mean more than themselves.
	stops [256]bool
	// misleading is what, after an added field, would complete the terminator of a line.
	misleading string

	ignored int64
	values  []byte
}

func newSplitter(f *Format, layout *db.Layout) *splitter {
	s := &splitter{Format: f, layout: layout, kept: make([]repertoire, len(layout.Watched)), enclosure: none, escape: none, values: []byte{}}
	for place := range layout.Fields {
		s.watchers = append(s.watchers, slices.Index(layout.Places, place))
	}
	s.stops[f.FieldEnd[0]], s.stops[f.LineEnd[0]] = true, true
	if f.Enclosure != "" {
		s.enclosure, s.stops[f.Enclosure[0]] = int(f.Enclosure[0]), true
	}
	if f.Escape != "" {
		s.escape, s.stops[f.Escape[0]] = int(f.Escape[0]), true
	}
	if rest, overlaps := strings.CutPrefix(f.LineEnd, f.FieldEnd); overlaps && len(layout.Added) > 0 {
		s.misleading = rest
	}
	return s
}

func (s *splitter) Forget() { s.values = s.values[:0] }

func (s *splitter) Split(data []byte, atEnd bool, fields []db.Field) (db.Record, error) {
	record := db.Record{Kind: db.Skipped, Lines: 1, FirstLines: 1}
	switch {
	case s.ignored < s.IgnoredLines:
		record.Size = s.lineEnd(data, 0)
	case !hasPrefix(data, s.LineStart):
		return s.skipToLineStart(data, atEnd), nil
	case len(data) == len(s.LineStart):
		return db.Record{}, nil
	case s.misleading != "" && hasPrefix(data[len(s.LineStart):], s.misleading):
		return db.Record{}, Refuse("after a generated value, this row's start would read as the end of a line", "remove the empty line")
	default:
		record.Kind, record.Size = db.RowRecord, s.readFields(data, fields)
	}
	// What follows could still turn the last bytes into another terminator.
	if len(data) == 0 || !atEnd && record.Size+len(s.FieldEnd)+len(s.LineEnd) > len(data) {
		return db.Record{}, nil
	}
	if s.readsUTF8 && s.hidesStop(data[:record.Size]) {
		return db.Record{}, Refuse("this line is not UTF-8, and a server would take a terminator, quote or escape for a part of a character",
			"name the file's encoding, as in CHARACTER SET latin1, or say CHARACTER SET binary")
	}
	if record.Kind == db.Skipped {
		s.ignored++
	}
	return record, nil
}

// hidesStop reports a character that is cut short by a stop, or by the end of the file. A server goes by the length in its first byte.
func (s *splitter) hidesStop(line []byte) bool {
	if utf8.Valid(line) {
		return false
	}
	for at, c := range line {
		if length := bits.LeadingZeros8(^c); length >= 2 && length <= utf8.UTFMax &&
			(at+length > len(line) || slices.ContainsFunc(line[at+1:at+length], func(next byte) bool { return s.stops[next] })) {
			return true
		}
	}
	return false
}

// skipToLineStart passes over what comes before STARTING BY, but for the last bytes, which may be a part of that.
func (s *splitter) skipToLineStart(data []byte, atEnd bool) db.Record {
	size := bytes.Index(data, []byte(s.LineStart))
	switch {
	case size >= 0:
	case atEnd:
		size = len(data)
	case len(data) > 2*len(s.LineStart):
		size = len(data) - len(s.LineStart)
	}
	if size <= 0 {
		return db.Record{}
	}
	return db.Record{Kind: db.Skipped, Size: size}
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// lineEnd passes over the rest of a line. Like a server, it heeds no enclosure there.
func (s *splitter) lineEnd(data []byte, at int) int {
	for ; at < len(data); at++ {
		if c := data[at]; int(c) == s.escape {
			at++
		} else if c == s.LineEnd[0] && hasPrefix(data[at:], s.LineEnd) {
			return at + len(s.LineEnd)
		}
	}
	return len(data)
}

// readFields returns the size of the row.
func (s *splitter) readFields(data []byte, fields []db.Field) int {
	at, last := len(s.LineStart), false
	for _, watched := range s.watchers {
		var field db.Field
		if !last && at < len(data) {
			var shape fieldShape
			field.State, field.Start = db.GivenField, at
			field.End, at, last, shape = s.fieldEnd(data, at)
			if watched >= 0 {
				field.Value = s.valueOf(data[field.Start:field.End], shape)
			}
		}
		if watched >= 0 {
			fields[watched] = field
		}
	}
	if last {
		return at
	}
	return s.lineEnd(data, at)
}

type fieldShape struct {
	// opens says that it starts with the enclosure; closes, that this has its match.
	opens, closes bool
	escaped       bool // it may hold an escape or a doubled enclosure
}

// fieldEnd finds where a field ends and what follows its terminator. last says that the line has ended.
func (s *splitter) fieldEnd(data []byte, at int) (end, next int, last bool, shape fieldShape) {
	if shape.opens = int(data[at]) == s.enclosure; shape.opens {
		at++
	}
	for ; at < len(data); at++ {
		c := data[at]
		if !s.stops[c] {
			continue
		}
		if s.isPair(data[at:], shape.opens) {
			at, shape.escaped = at+1, true
			continue
		}
		end = at
		if shape.opens && int(c) != s.enclosure {
			continue
		}
		if shape.opens {
			end++
		}
		// An enclosure that is also the escape does not close a field at the end of the file.
		shape.closes = shape.opens
		switch {
		case hasPrefix(data[end:], s.LineEnd):
			return end, end + len(s.LineEnd), true, shape
		case hasPrefix(data[end:], s.FieldEnd):
			return end, end + len(s.FieldEnd), false, shape
		case end == len(data) && int(c) != s.escape:
			return end, end, true, shape
		}
		shape.closes = false
	}
	return len(data), len(data), true, shape
}

// isPair reports whether the first two bytes stand for one.
func (s *splitter) isPair(data []byte, enclosed bool) bool {
	if len(data) < 2 {
		return false
	}
	c, doubled := int(data[0]), data[0] == data[1]
	return c == s.escape && (doubled || c != s.enclosure) || c == s.enclosure && enclosed && doubled
}

// These follow an escape, and stand for the bytes below.
const escapeLetters, escapedBytes = "0bnrtZ", "\x00\b\n\r\t\x1a"

func (s *splitter) valueOf(raw []byte, shape fieldShape) []byte {
	value, sawNull := raw, false
	if shape.closes {
		value = raw[1 : len(raw)-1]
	}
	if shape.escaped {
		start, at := len(s.values), 0
		if shape.opens && !shape.closes {
			s.values, at = append(s.values, raw[0]), 1
		}
		for ; at < len(value); at++ {
			c := value[at]
			if s.isPair(value[at:], shape.opens) {
				isEscape := int(c) == s.escape
				at++
				c = value[at]
				if i := strings.IndexByte(escapeLetters, c); isEscape && i >= 0 {
					c = escapedBytes[i]
				} else if isEscape && c == 'N' {
					sawNull = true
				}
			}
			s.values = append(s.values, c)
		}
		value = s.values[start:]
	}
	if sawNull && len(value) == 1 || !shape.closes && s.enclosure != none && string(value) == "NULL" {
		return nil
	}
	return value
}

func (s *splitter) Scalar(watched int, value []byte) db.Scalar {
	switch {
	case value == nil:
		return db.Scalar{Kind: db.Null}
	case len(value) == 0 && s.layout.Watched[watched].Auto:
		return db.Scalar{Kind: db.Integer} // an empty id is read as 0
	case !s.kept[watched].holds(value):
		return db.Scalar{}
	}
	return db.Scalar{Kind: db.Text, Bytes: value}
}

func (s *splitter) Transfer() db.Transfer { return db.Transfer{File: s.File} }
