package datum

import (
	"bytes"
	"strings"

	"riffle/engine/postgres/wire"
	"riffle/internal/db"
)

// Elements splits an array of one dimension.
func Elements(v db.Value) (elements []db.Value, ok bool) {
	element, known := elementOf[v.Type]
	switch {
	case v.Data == nil:
		return nil, false
	case v.Binary && known:
		return binaryElements(v.Data, element)
	case !v.Binary && (known || v.Type == 0 || v.Type == Unknown):
		return textElements(v.Data, element)
	}
	return nil, false
}

// AppendArray appends the binary form of an array of one dimension.
func AppendArray(dst []byte, element db.TypeID, cells [][]byte) []byte {
	const dimensions, hasNulls, lowerBound = 1, 0, 1
	for _, n := range [...]int{dimensions, hasNulls, int(element), len(cells), lowerBound} {
		dst = wire.AppendInt32(dst, n)
	}
	for _, cell := range cells {
		dst = wire.AppendCell(dst, cell)
	}
	return dst
}

func binaryElements(data []byte, element db.TypeID) (elements []db.Value, ok bool) {
	r := wire.Reader{Rest: data}
	dimensions, _, oid := r.Int32(), r.Int32(), db.TypeID(r.Int32())
	if dimensions != 1 || oid != element {
		return nil, dimensions == 0 && r.Done()
	}
	count, _ := r.Int32(), r.Int32()
	if count < 0 || count > len(r.Rest)/4 {
		return nil, false
	}
	elements = make([]db.Value, count)
	for i := range elements {
		elements[i] = db.Value{Data: r.Cell(), Type: element, Binary: true}
	}
	return elements, r.Done()
}

func textElements(text []byte, element db.TypeID) (elements []db.Value, ok bool) {
	text = bytes.Trim(text, spaces)
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return nil, false
	}
	rest := bytes.Trim(text[1:len(text)-1], spaces)
	if len(rest) == 0 {
		return nil, true
	}
	for {
		var data []byte
		if data, rest, ok = cutElement(rest); !ok {
			return nil, false
		}
		elements = append(elements, db.Value{Data: data, Type: element})
		if rest = bytes.TrimLeft(rest, spaces); len(rest) == 0 || rest[0] != ',' {
			return elements, len(rest) == 0
		}
		rest = bytes.TrimLeft(rest[1:], spaces)
	}
}

// cutElement reads the element at the start of text. It leaves nested arrays and escapes outside quotes to the server.
func cutElement(text []byte) (data, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		end := bytes.IndexByte(text, ',')
		if end < 0 {
			end = len(text)
		}
		if data = bytes.TrimRight(text[:end], spaces); strings.EqualFold(string(data), "null") {
			return nil, text[end:], true
		}
		return data, text[end:], len(data) > 0 && !bytes.ContainsAny(data, `{}"\`)
	}
	data = []byte{}
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return data, text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		data = append(data, text[i])
	}
	return nil, nil, false
}
