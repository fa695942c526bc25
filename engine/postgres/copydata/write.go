package copydata

import (
	"bytes"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// Empty implements ast.ExportFormat.
func (f *Format) Empty(columns []db.Column, settings *db.Settings) string {
	nulls := make([]string, len(columns))
	for i, column := range columns {
		nulls[i] = "NULL AS " + settings.Mode.QuoteName(column.Name)
	}
	return "COPY (SELECT " + strings.Join(nulls, ", ") + " LIMIT 0) " + f.After
}

// Encoder implements ast.ExportFormat.
func (f *Format) Encoder(columns []db.Column, settings *db.Settings) (func(dst []byte, row db.Row) []byte, error) {
	if f.Binary {
		return appendBinaryRow, nil
	}
	if client := settings.Value("client_encoding"); f.Encoding != "" && plainName(f.Encoding) != plainName(client) {
		return nil, sqlerr.Refuse("cannot COPY a query in another ENCODING than the client's", "its rows come from the shards in "+client,
			"SET client_encoding instead")
	}
	w := newWriter(f)
	quoted := make([]bool, len(columns))
	for i, column := range columns {
		quoted[i] = f.ForceQuote.has(column.Name)
	}
	return func(dst []byte, row db.Row) []byte {
		for i, cell := range row {
			if i > 0 {
				dst = append(dst, f.Delimiter)
			}
			dst = w.appendField(dst, cell, quoted[i] || len(row) == 1 && string(cell) == `\.`)
		}
		return append(dst, '\n')
	}, f.checkEncoding(settings)
}

func appendBinaryRow(dst []byte, row db.Row) []byte {
	dst = wire.AppendInt16(dst, len(row))
	for _, cell := range row {
		dst = wire.AppendCell(dst, cell)
	}
	return dst
}

// writer writes the fields of text and CSV.
type writer struct {
	*Format
	// special has the bytes that cannot stand bare. In text, each maps to what follows its backslash.
	special [256]byte
}

func newWriter(f *Format) *writer {
	w := &writer{Format: f}
	w.special[f.Delimiter], w.special['\n'], w.special['\r'] = max(f.Delimiter, 1), 'n', 'r'
	if f.CSV {
		w.special[f.Quote] = 1
		return w
	}
	for i := range len(controls) {
		w.special[controls[i]] = controlLetters[i]
	}
	w.special['\\'] = '\\'
	return w
}

// In text, a backslash and one of the letters stand for a control character.
const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

func (w *writer) plainPrefix(value []byte) int {
	for i, c := range value {
		if w.special[c] != 0 {
			return i
		}
	}
	return len(value)
}

// appendField appends a value, or NULL for nil. quoted matters to CSV only.
func (w *writer) appendField(dst, value []byte, quoted bool) []byte {
	if value == nil {
		return append(dst, w.Null...)
	}
	plain := w.plainPrefix(value)
	if !w.CSV {
		for plain < len(value) {
			dst = append(append(dst, value[:plain]...), '\\', w.special[value[plain]])
			value = value[plain+1:]
			plain = w.plainPrefix(value)
		}
		return append(dst, value...)
	}
	if !quoted && plain == len(value) && string(value) != w.Null {
		return append(dst, value...)
	}
	dst = append(dst, w.Quote)
	if bytes.IndexByte(value, w.Quote) < 0 && bytes.IndexByte(value, w.Escape) < 0 {
		return append(append(dst, value...), w.Quote)
	}
	for _, c := range value {
		if c == w.Quote || c == w.Escape {
			dst = append(dst, w.Escape)
		}
		dst = append(dst, c)
	}
	return append(dst, w.Quote)
}
