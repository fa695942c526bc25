package infile

import (
	"fmt"
	"slices"
	"testing"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

var formats = []Format{
	{FieldEnd: "\t", LineEnd: "\n", Escape: `\`},
	{FieldEnd: ",", LineEnd: "\r\n", Escape: `\`, Enclosure: `"`, IgnoredLines: 1},
	{FieldEnd: ",", LineEnd: "\n", Escape: `"`, Enclosure: `"`},
	{FieldEnd: "|", LineEnd: "|\n", LineStart: ">>"},
}

// open watches both fields of a file.
func open(f Format) *splitter {
	text := &catalog.Column{Class: catalog.Text}
	s := newSplitter(&f, &db.Layout{Fields: []string{"a", "b"}, Watched: []*catalog.Column{text, text}, Places: []int{0, 1}, Settings: &db.Settings{}})
	s.kept[0] = anyBytes
	return s
}

// split describes a file's rows. The file arrives step bytes at a time.
func split(s *splitter, file []byte, step int) (found []string) {
	fields := make([]db.Field, 2)
	for start, end := 0, 0; ; {
		record, err := s.Split(file[start:end], end == len(file), fields)
		switch start += record.Size; {
		case err != nil:
			return append(found, err.Error())
		case record.Kind == db.Incomplete && end == len(file):
			return found
		case record.Kind == db.Incomplete:
			end = min(end+step, len(file))
		case record.Kind == db.RowRecord:
			found = append(found, describe(fields[0])+describe(fields[1]))
		}
	}
}

func describe(f db.Field) string {
	if f.State == db.GivenField && f.Value != nil {
		return fmt.Sprintf("<%s>", f.Value)
	}
	return [...]string{db.MissingField: "missing", db.GivenField: "null"}[f.State]
}

var examples = []struct {
	format int
	file   string
	want   []string
}{
	{0, "a\\tb\t\\N\n\\\n\\Z\tNULL\textra\n\nx\\", []string{"<a\tb>null", "<\n\x1a><NULL>", "<>missing", "<x\\>missing"}},
	{1, "\"head\r\n\"a\"b\r\n\",NULL\r\n\"NULL\",\"\"\"\",\"x\r\n\"open", []string{"<a\"b\r\n>null", "<NULL><\">", "<\"open>missing"}},
	{2, "\"a\"\"\",b\"\"c\n\"N\",\"\"\n", []string{"<a\"><b\"c>", "<N><>"}},
	{3, "junk|\n>>a|b|\nxx>>|\n>>", []string{"<a><b>", "<>missing"}},
}

func TestSplit(t *testing.T) {
	for _, e := range examples {
		if got := split(open(formats[e.format]), []byte(e.file), len(e.file)); !slices.Equal(got, e.want) {
			t.Errorf("%q: got %q, want %q", e.file, got, e.want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, e := range examples {
		f.Add(uint8(e.format), []byte(e.file))
	}
	f.Fuzz(func(t *testing.T, choice uint8, file []byte) {
		format := formats[int(choice)%len(formats)]
		whole := split(open(format), file, len(file))
		if pieces := split(open(format), file, 1); !slices.Equal(whole, pieces) {
			t.Fatalf("read whole, %q; byte by byte, %q", whole, pieces)
		}
		format.IgnoredLines = 0
		if s := open(format); len(file) > 0 && s.CanWrite(0, file) {
			row := append(s.AppendField([]byte(s.LineStart), file), s.FieldEnd+"x"+s.LineEnd...)
			if got, want := split(s, row, len(row)), []string{"<" + string(file) + "><x>"}; !slices.Equal(got, want) {
				t.Fatalf("wrote %q, and read %q", row, got)
			}
		}
	})
}
