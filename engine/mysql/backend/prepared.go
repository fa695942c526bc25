package backend

import (
	"slices"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"riffle/engine/mysql/wire"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

// The bounds on one connection's kept statements. A server holds 16,382 for all its connections by default.
const (
	maxStatements    = 128
	maxStatementSize = 32 << 10
)

type statementKey struct {
	sql   string
	epoch uint64
	plan  string // a server fixes the modes and character sets when it prepares
	variant
}

// variant is zero for the first statement of a text, however that is retyped.
type variant struct {
	further  bool
	retyping retyping
}

type statement struct {
	id     uint32
	params int
	used   uint64
	plain  bool // its rows cannot be spelled, so its text is sent
	// paramTypes are those that MySQL inferred, and retyping is what its executions do to them.
	paramTypes []db.TypeID
	retyping   retyping
	// sentAhead, if set, says which arguments the server has already.
	sentAhead []bool
}

type statementCache map[statementKey]*statement

func isVerbatim(v db.Value) bool { return v.Type == wire.Verbatim }

// execute buffers q as a prepared statement.
func (c *Conn) execute(r *reply, q *db.Query) error {
	sql, args, keep := q.SQL, q.Args, q.Keep && len(q.SQL) <= maxStatementSize
	if slices.ContainsFunc(args, isVerbatim) {
		bound, err := c.quoting.AppendBound(nil, sql, args, wire.Verbatim)
		if err != nil {
			return err
		}
		sql, args, keep = string(bound), slices.DeleteFunc(slices.Clone(args), isVerbatim), false
	}
	if requestBound(args) >= c.defaults.maxPacket {
		return c.executeLarge(r, sql, args)
	}
	key := statementKey{sql: sql, epoch: q.Epoch}
	if c.adopted != nil {
		key.plan = c.adopted.PlanKey
	}
	st := c.statements[key]
	if st != nil {
		if wanted := st.retypingBy(args); wanted != st.retyping {
			st.used, key.variant = c.clock, variant{true, wanted} // the others are found through the first
			st = c.statements[key]
		}
	}
	if st == nil {
		var err error
		if st, _, err = c.prepare(sql); err != nil {
			return err
		}
		if st.retyping = st.retypingBy(args); keep && st.retyping != unforeseeable {
			c.keep(&c.statements, maxStatements, key, st)
		} else {
			defer c.closeStatement(st)
		}
	}
	return c.executeStatement(r, st, args)
}

// requestBound is at least the size of an execution with these arguments.
func requestBound(args []db.Value) int {
	size := 16
	for _, arg := range args {
		size += 2*len(arg.Data) + 16
	}
	return size
}

// executeLarge sends long values ahead in parts, as drivers do: max_allowed_packet then bounds each, and not their sum.
// The statement is not kept, so no failure can leave parts behind for another execution.
func (c *Conn) executeLarge(r *reply, sql string, args []db.Value) error {
	const long = 1 << 10
	st, _, err := c.prepare(sql)
	if err != nil {
		return err
	}
	defer c.closeStatement(st)
	st.sentAhead = make([]bool, len(args))
	for i, arg := range args {
		if arg.Type != wire.Text && arg.Type != wire.Blob || len(arg.Data) < long || len(arg.Data) > c.defaults.maxPacket {
			continue
		}
		st.sentAhead[i] = true
		for part := range slices.Chunk(arg.Data, c.partSize()) {
			out := wire.AppendUint(wire.AppendUint(c.begin(proto.COM_STMT_SEND_LONG_DATA), uint64(st.id), 4), uint64(i), 2)
			c.quiet.Store(false)
			c.stream.End(append(out, part...))
			c.Flush()
		}
	}
	return c.executeStatement(r, st, args)
}

// partSize is how much of a long value or a file goes in one packet.
func (c *Conn) partSize() int { return min(32<<10, c.defaults.maxPacket/2) }

func (c *Conn) executeStatement(r *reply, st *statement, args []db.Value) error {
	c.clock++
	st.used = c.clock
	if len(args) != st.params {
		return wire.NewError(proto.ER_WRONG_ARGUMENTS, "the statement takes %d parameters, not %d", st.params, len(args))
	}
	c.makeWay(requestBound(args))
	out, err := appendExecute(c.begin(proto.COM_STMT_EXECUTE), st, args)
	if err != nil {
		return err
	}
	return c.send(r, out)
}

func appendExecute(out []byte, st *statement, args []db.Value) (_ []byte, err error) {
	out = append(wire.AppendUint(out, uint64(st.id), 4), 0, 1, 0, 0, 0) // no cursor, one iteration
	if len(args) == 0 {
		return out, nil
	}
	nulls := len(out)
	types := nulls + (len(args)+7)/8 + 1
	out = append(out, make([]byte, types-nulls+2*len(args))...)
	out[types-1] = 1 // types follow
	for i, arg := range args {
		declared := wire.Null
		if arg.Data == nil {
			out[nulls+i/8] |= 1 << (i % 8)
		} else if st.sentAhead != nil && st.sentAhead[i] {
			declared = arg.Type
		} else if out, declared, err = wire.AppendParam(out, arg); err != nil {
			return nil, err
		}
		out[types+2*i], out[types+2*i+1] = byte(declared), byte(declared>>8)
	}
	return out, nil
}

// keep adds a statement to a cache, in place of the least recently used if that is full.
func (c *Conn) keep(cache *statementCache, limit int, key statementKey, st *statement) {
	if len(*cache) >= limit {
		var oldest statementKey
		var found *statement
		for key, st := range *cache {
			if found == nil || st.used < found.used {
				oldest, found = key, st
			}
		}
		c.closeStatement(found)
		delete(*cache, oldest)
	}
	if *cache == nil {
		*cache = statementCache{}
	}
	key.sql = strings.Clone(key.sql)
	(*cache)[key] = st
}

// closeStatement buffers a command that has no reply.
func (c *Conn) closeStatement(st *statement) {
	if st.id != 0 {
		c.stream.End(wire.AppendUint(c.begin(proto.COM_STMT_CLOSE), uint64(st.id), 4))
	}
}

// prepare waits for the server, since only its reply names the statement.
func (c *Conn) prepare(sql string) (*statement, []db.Column, error) {
	st, columns, err := c.prepareOnce(sql)
	if err != nil && sqlerr.From(err).Code == proto.ER_MAX_PREPARED_STMT_COUNT_REACHED && len(c.statements)+len(c.steady) > 0 {
		for _, cache := range []statementCache{c.statements, c.steady} {
			for _, st := range cache {
				c.closeStatement(st)
			}
			clear(cache)
		}
		return c.prepareOnce(sql)
	}
	return st, columns, err
}

func (c *Conn) prepareOnce(sql string) (*statement, []db.Column, error) {
	c.makeWay(len(sql))
	r := c.newReply(abandoned)
	if err := c.send(r, append(c.begin(proto.COM_STMT_PREPARE), sql...)); err != nil {
		return nil, nil, err
	}
	c.settle(r)
	c.pending = c.pending[:0]
	c.recycle(r)
	st, columns, err := c.readPrepared()
	c.quiet.Store(true)
	if queuedError := c.takeQueuedError(); queuedError != nil {
		if st != nil {
			c.closeStatement(st)
		}
		return nil, nil, queuedError
	}
	return st, columns, err
}

func (c *Conn) readPrepared() (*statement, []db.Column, error) {
	packet, err := c.read()
	if err != nil {
		return nil, nil, c.fail(err)
	}
	if packet[0] == proto.ERR_HEADER {
		return nil, nil, c.shardError(packet)
	}
	head := wire.Reader{Rest: packet[1:]}
	id, columns, params := uint32(head.Uint(4)), int(head.Uint(2)), int(head.Uint(2))
	st := &statement{id: id, params: params}
	for list, count := range []int{params, columns} {
		c.scratch = append(c.scratch[:0], asText)
		for i := 0; count > 0 && i <= count; i++ {
			if packet, err = c.read(); err != nil {
				return nil, nil, c.fail(err)
			}
			switch {
			case i == count: // the EOF packet
			case list == 1:
				c.scratch = wire.AppendString(c.scratch, packet)
			case !c.server.Maria:
				st.paramTypes = append(st.paramTypes, paramType(packet))
			}
		}
	}
	h, err := c.headingOf(c.scratch)
	if err != nil {
		return nil, nil, err
	}
	return st, h.columns, nil
}

// Describe implements db.Conn. Parameters have no types until they are bound.
func (c *Conn) Describe(sql string, _ []db.TypeID) (db.Description, error) {
	if err := c.ready(nil); err != nil {
		return db.Description{}, err
	}
	st, columns, err := c.prepare(sql)
	if err != nil {
		return db.Description{}, err
	}
	c.closeStatement(st)
	return db.Description{Params: make([]db.TypeID, st.params), Columns: columns}, nil
}
