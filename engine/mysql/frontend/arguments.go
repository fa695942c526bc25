package frontend

import (
	"cmp"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqltext"
)

// longData takes a part of a parameter. The command has no reply, so an error waits for the execution.
func (c *conn) longData(r wire.Reader) {
	st, err := c.statement(&r, "send_long_data")
	if err != nil || st.longError != nil {
		return
	}
	switch index := int(r.Uint(2)); {
	case r.Short || index >= st.text.Params:
		st.longError = wire.NewError(proto.ER_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_send_long_data")
	case st.longSize+len(r.Rest) > sqltext.MaxBytes:
		st.longError = sqltext.TooLarge()
	default:
		if meter := c.host.Meter(); meter != nil {
			if st.longError = meter.Reserve(len(r.Rest)); st.longError != nil {
				return
			}
		}
		if st.long == nil {
			st.long = map[int][]byte{}
		}
		if st.long[index] == nil {
			st.long[index] = []byte{}
		}
		st.long[index], st.longSize = append(st.long[index], r.Rest...), st.longSize+len(r.Rest)
	}
}

func (c *conn) dropLongData(st *statement) {
	if st.longSize > 0 && c.host.Meter() != nil {
		c.host.Meter().Release(st.longSize)
	}
	if st.long != nil {
		clear(c.args)
	}
	st.long, st.longSize, st.longError = nil, 0, nil
}

// readArguments reads the parameters of COM_STMT_EXECUTE, and passes over the query attributes after them.
func (c *conn) readArguments(r *wire.Reader, st *statement, hasCount bool) ([]db.Value, error) {
	count := uint64(st.text.Params)
	if c.has(proto.CLIENT_QUERY_ATTRIBUTES) && (count > 0 || hasCount) {
		count = r.Length()
	}
	if r.Short || count < uint64(st.text.Params) {
		return nil, malformed()
	}
	// A client sends the types once, so they are read even if the execution must fail.
	args, err := c.readValues(r, count, st)
	if err = cmp.Or(st.longError, err); err != nil {
		return nil, err
	}
	return args[:st.text.Params], nil
}

func (c *conn) skipAttributes(r *wire.Reader) error {
	count := r.Length()
	r.Length()
	if r.Short { // the sets of them, always 1
		return malformed()
	}
	_, err := c.readValues(r, count, &statement{})
	return err
}

// readValues reads a bitmap of NULLs, the types if they are new, and the values.
func (c *conn) readValues(r *wire.Reader, count uint64, st *statement) ([]db.Value, error) {
	if count == 0 {
		return nil, nil
	}
	if count > 2*sqltext.MaxParams {
		return nil, malformed()
	}
	nulls := r.Bytes(int(count+7) / 8)
	if r.Uint(1) != 0 {
		st.types = st.types[:0]
		for len(st.types) < int(count) && !r.Short {
			st.types = append(st.types, uint16(r.Uint(2)))
			if c.has(proto.CLIENT_QUERY_ATTRIBUTES) {
				r.Counted() // its name
			}
		}
	}
	if r.Short {
		st.types = nil
		return nil, malformed()
	}
	c.args = c.args[:0]
	for i := range int(count) {
		isNull, declared := nulls[i/8]&(1<<(i%8)) != 0, uint16(wire.Null)
		if i < len(st.types) {
			declared = st.types[i]
		} else if !isNull { // some clients send no types while all values are NULL
			return nil, malformed()
		}
		kind := byte(declared)
		v := db.Value{Type: wire.Family(kind, db.TypeID(declared)&wire.Unsigned != 0), Binary: true}
		switch long, width := st.long[i], wire.Width(kind); {
		case long != nil:
			v.Data = long
			if v.Type != wire.Text {
				v.Type = wire.Blob
			}
		case isNull, v.Type == wire.Null:
			v.Type = wire.Null
		case v.Type == 0:
			return nil, malformed()
		case width > 0:
			v.Data = r.Bytes(width)
		default:
			v.Data = r.Counted()
		}
		c.args = append(c.args, v)
		if r.Short {
			return nil, malformed()
		}
	}
	return c.args, nil
}
