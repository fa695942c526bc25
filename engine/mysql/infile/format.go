// Package infile reads the files of LOAD DATA, as MySQL and MariaDB do.
package infile

import (
	"slices"
	"strings"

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
	case !sqltext.IsASCII(marks+f.LineStart) || strings.ContainsAny(marks, "0123456789"):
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
	s.readsUTF8 = repertoireOf(charset) != ascii
	for i, column := range layout.Watched {
		if strings.Contains(column.Type, "binary") || strings.Contains(column.Type, "blob") {
			s.kept[i] = anyBytes
		} else if column.Class == catalog.Text {
			rows, err := layout.Ask("SELECT character_set_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND column_name = ? LIMIT 1",
				layout.Table.Name.Schema, layout.Table.Name.Name, column.Name)
			if err != nil {
				return nil, err
			}
			if len(rows) > 0 && charset == "binary" {
				s.kept[i] = repertoireOf(rows[0][0])
			} else if len(rows) > 0 {
				s.kept[i] = min(repertoireOf(charset), repertoireOf(rows[0][0]))
			}
		}
	}
	return s, nil
}
