// Package infile reads the files of LOAD DATA, as MySQL and MariaDB do.
package infile

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Format is a LOAD DATA statement, taken apart.
type Format struct {
	// Head is its text up to the options of the format. Targets are its columns and variables, and Set its last clause, as written.
	Head    string
	Targets []string
	Set     string

	File, Charset               string
	FieldEnd, Enclosure, Escape string
	LineStart, LineEnd          string
	IgnoredLines                int64
}

// Refuse says why a file's rows cannot be told apart.
func Refuse(cause, hint string) error {
	return sqlerr.Refuse("cannot split the rows of this LOAD DATA among the shards", cause, hint)
}

// Check refuses the formats in which Riffle might find other rows than a server.
func (f *Format) Check() error {
	marks := f.FieldEnd + f.LineEnd + f.Enclosure + f.Escape
	switch {
	case f.FieldEnd == "" || f.LineEnd == "" || f.FieldEnd == f.LineEnd:
		return Refuse("its fields and lines have no terminators of their own", "give different ones with TERMINATED BY")
	case len(f.Enclosure) > 1 || len(f.Escape) > 1:
		return Refuse("ENCLOSED BY and ESCAPED BY take one character", "give one, or none")
	case strings.ContainsFunc(marks+f.LineStart, func(r rune) bool { return r >= utf8.RuneSelf }) || strings.ContainsAny(marks, "0123456789"):
		return Refuse("its terminators, enclosure or escape hold a digit or a character outside ASCII", "use punctuation or control characters")
	case f.Enclosure != "" && strings.Contains(f.FieldEnd+f.LineEnd, f.Enclosure), f.Escape != "" && strings.Contains(f.FieldEnd+f.LineEnd, f.Escape):
		return Refuse("its enclosure or escape is a part of a terminator", "use different characters")
	}
	return nil
}

// Fills implements ast.ImportFormat.
func (*Format) Fills(column *catalog.Column) bool { return !column.Hidden }

// unsafeCharsets have characters with bytes that look like ASCII.
var unsafeCharsets = []string{"big5", "cp932", "euckr", "gb18030", "gbk", "sjis", "swe7", "ucs2", "utf16", "utf16le", "utf32"}

// Open implements ast.ImportFormat.
func (f *Format) Open(layout *db.Layout) (db.Splitter, error) {
	charset := f.Charset
	if charset == "" {
		rows, err := layout.Ask("SELECT @@character_set_database LIMIT 1")
		if err != nil {
			return nil, err
		}
		charset = rows[0][0]
	}
	if slices.Contains(unsafeCharsets, charset) {
		return nil, Refuse("in "+charset+", a part of a character may look like a terminator", "convert the file, and say CHARACTER SET utf8mb4")
	}
	s := newSplitter(f, layout)
	for i, column := range layout.Watched {
		if strings.Contains(column.Type, "binary") || strings.Contains(column.Type, "blob") {
			s.kept[i] = anyBytes
		} else if column.Class == catalog.Text {
			rows, err := layout.Ask("SELECT character_set_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND column_name = ? LIMIT 1",
				layout.Table.Name.Schema, layout.Table.Name.Name, column.Name)
			if err != nil {
				return nil, err
			} else if len(rows) > 0 && charset == "binary" {
				s.kept[i] = repertoireOf(rows[0][0])
			} else if len(rows) > 0 {
				s.kept[i] = min(repertoireOf(charset), repertoireOf(rows[0][0]))
			}
		}
	}
	return s, nil
}

// A repertoire is the text that reaches a column unchanged. A server replaces or drops what it cannot convert.
type repertoire uint8

const (
	ascii repertoire = iota
	basicPlane
	unicode
	anyBytes
)

func repertoireOf(charset string) repertoire {
	switch charset {
	case "utf8mb4":
		return unicode
	case "utf8", "utf8mb3":
		return basicPlane
	}
	return ascii
}

func (r repertoire) holds(text []byte) bool {
	switch r {
	case ascii:
		return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
	case basicPlane:
		return utf8.Valid(text) && !slices.ContainsFunc(text, func(c byte) bool { return c >= 0xF0 })
	case unicode:
		return utf8.Valid(text)
	}
	return true
}

func literal(text string) string {
	if text == "" {
		return "''"
	}
	return "X'" + hex.EncodeToString([]byte(text)) + "'"
}

// SQL leaves out IGNORE … LINES and STARTING BY: shards do not get the bytes that those pass over.
func (s *splitter) SQL() string {
	targets := s.Targets
	if targets == nil {
		targets = quoted(s.layout.Fields, s.layout.Settings.Mode)
	}
	return fmt.Sprintf("%s FIELDS TERMINATED BY %s ENCLOSED BY %s ESCAPED BY %s LINES TERMINATED BY %s (%s) %s",
		s.Head, literal(s.FieldEnd), literal(s.Enclosure), literal(s.Escape), literal(s.LineEnd),
		strings.Join(append(quoted(s.layout.Added, s.layout.Settings.Mode), targets...), ", "), s.Set)
}

func quoted(names []string, mode sqltext.Mode) (list []string) {
	for _, name := range names {
		list = append(list, mode.QuoteName(name))
	}
	return list
}

func (s *splitter) Defaults(watched, count int) *db.Query {
	return &db.Query{SQL: fmt.Sprintf("SELECT %s FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', %d), ']'), '$[*]' COLUMNS (riffle_n FOR ORDINALITY)) t LIMIT %d",
		s.layout.Watched[watched].Default, count-1, count)}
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

// AppendField relies on CanWrite.
func (s *splitter) AppendField(dst, value []byte) []byte {
	escapes := s.Escape != "" && s.Escape != s.Enclosure
	switch {
	case value == nil && escapes:
		return append(append(dst, s.Escape...), 'N')
	case value == nil:
		return append(dst, "NULL"...)
	case s.isBare(value):
		return append(dst, value...)
	}
	dst = append(dst, s.Enclosure...)
	for _, c := range value {
		if escapes && s.stops[c] {
			dst = append(dst, s.Escape...)
		} else if int(c) == s.enclosure {
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, s.Enclosure...)
}

func (s *splitter) isBare(value []byte) bool {
	return !slices.ContainsFunc(value, func(c byte) bool { return s.stops[c] }) && (s.Enclosure == "" || string(value) != "NULL")
}

// CanWrite is false where the format has no way to set a value off, or the value may be in another character set than the file.
func (s *splitter) CanWrite(watched int, value []byte) bool {
	marksLetters := s.stops['N'] || s.stops['Z'] || s.stops['b'] || s.stops['n'] || s.stops['r'] || s.stops['t']
	if value != nil && s.kept[watched] != anyBytes && !ascii.holds(value) && s.layout.Settings.Mode.Encoding != sqltext.UTF8 || !s.kept[watched].holds(value) {
		return false
	}
	return value != nil && s.isBare(value) || s.Escape+s.Enclosure != "" && !marksLetters
}

func (s *splitter) Transfer() db.Transfer                      { return db.Transfer{File: s.File} }
func (s *splitter) Separator() string                          { return s.FieldEnd }
func (*splitter) AppendPreamble(dst []byte) ([]byte, int)      { return dst, 0 }
func (s *splitter) AppendRowStart(dst, _ []byte) ([]byte, int) { return dst, len(s.LineStart) }
func (*splitter) AppendInteger(dst []byte, _ int, n int64) []byte {
	return strconv.AppendInt(dst, n, 10)
}
