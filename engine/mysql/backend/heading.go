package backend

import (
	"slices"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
)

// heading is the columns of a result.
type heading struct {
	columns []db.Column
	widths  []byte
	speller *wire.Speller // nil unless the rows are binary, to be read as text
}

// The formats in which rows are read.
const (
	asText byte = iota
	asBinary
	asSpelled
	asOutput // binary, and a procedure's OUT parameters
)

func (r *reply) format() byte {
	switch {
	case r.spelled:
		return asSpelled
	case r.binary:
		return asBinary
	}
	return asText
}

// headingOf reads a format and then definitions, each after its length. It remembers recent ones.
func (c *Conn) headingOf(key []byte) (*heading, error) {
	const maxHeadings, maxKey = 128, 8 << 10
	if h := c.headings[string(key)]; h != nil {
		return h, nil
	}
	h := &heading{}
	for definitions := (wire.Reader{Rest: slices.Clone(key[1:])}); len(definitions.Rest) > 0; {
		column, err := wire.ParseColumn(definitions.Counted(), key[0] == asBinary || key[0] == asOutput)
		if err != nil {
			return nil, c.fail(err)
		}
		column.Output = key[0] == asOutput
		h.columns, h.widths = append(h.columns, column), append(h.widths, byte(wire.Width(wire.FieldOf(&column).Kind)))
	}
	h.columns = slices.Clip(h.columns)
	if key[0] == asSpelled {
		h.speller = wire.NewSpeller(h.columns)
	}
	if c.headings == nil || len(c.headings) >= maxHeadings {
		c.headings = map[string]*heading{}
	}
	if len(key) <= maxKey {
		c.headings[string(key)] = h
	}
	return h, nil
}
