package copydata

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
)

// Fills implements ast.ImportFormat.
func (*Format) Fills(column *catalog.Column) bool { return !column.Computed }

// Open implements ast.ImportFormat.
func (f *Format) Open(layout *db.Layout) (db.Splitter, error) {
	r := reader{format: f, layout: layout, watchers: make([]int, len(layout.Fields)), isUTF8: f.encoding(layout.Settings) == sqltext.UTF8}
	for place := range r.watchers {
		r.watchers[place] = slices.Index(layout.Places, place)
	}
	if f.Binary {
		return &binarySplitter{reader: r}, nil
	}
	for len(r.watchers) > 0 && r.watchers[len(r.watchers)-1] < 0 {
		r.watchers = r.watchers[:len(r.watchers)-1]
	}
	var version int
	_, _ = fmt.Sscanf(layout.Settings.Value("server_version"), "%d", &version) // an unreadable one counts as old
	return newTextSplitter(r, version), f.checkEncoding(layout.Settings)
}

// reader is what the splitters of all formats share.
type reader struct {
	format *Format
	layout *db.Layout
	// watchers has the watched column of each field, or -1.
	watchers []int
	isUTF8   bool
}

func (r *reader) Transfer() db.Transfer {
	return db.Transfer{Binary: r.format.Binary, Columns: len(r.layout.Fields)}
}

func (r *reader) SQL() string {
	names := slices.Concat(r.layout.Added, r.layout.Fields)
	for i, name := range names {
		names[i] = r.layout.Settings.Mode.QuoteName(name)
	}
	return r.format.Before + " (" + strings.Join(names, ", ") + ") " + r.format.After
}

func (r *reader) Defaults(watched, count int) *db.Query {
	column := r.layout.Watched[watched]
	// A cast to a type with a length would cut a value that the column rejects.
	kind := column.Type
	if column.Class == catalog.Text {
		kind = "pg_catalog.text"
	}
	return &db.Query{Format: db.Format{Binary: r.format.Binary},
		SQL: "SELECT CAST((" + column.Default + ") AS " + kind + ") FROM pg_catalog.generate_series(1, " + strconv.Itoa(count) + ")"}
}

func (r *reader) CanWrite(_ int, value []byte) bool {
	f := r.format
	return f.Binary || f.Encoding == "" || plainName(f.Encoding) == plainName(r.layout.Settings.Value("client_encoding")) || sqltext.IsASCII(value)
}

func (r *reader) textScalar(value []byte) db.Scalar {
	if value == nil {
		return db.Scalar{Kind: db.Null}
	}
	if !r.isUTF8 && !sqltext.IsASCII(value) {
		return db.Scalar{}
	}
	return db.Scalar{Kind: db.Text, Bytes: value}
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidCopyData, format, args...)
}
