package backend

import (
	"encoding/binary"
	"slices"

	"riffle/engine/postgres/datum"
	"riffle/engine/postgres/wire"
	"riffle/internal/db"
)

// direction says whose OIDs a value is given: those of the first shard, which clients see, or this shard's.
type direction bool

const (
	toClient direction = true
	toShard  direction = false
)

// findHere searches this shard's directory. Only this connection sees the types that its transaction has made;
// mayAsk says that it is free to ask for them.
func (c *Conn) findHere(mayAsk bool, find func(*directory) bool) bool {
	if c.ownNames != nil && find(c.ownNames) || c.dialer.lookUp(c.dialer.names.of(c.target), true, find) {
		return true
	}
	if !mayAsk || c.status == wire.TxFailed {
		return false
	}
	if slices.ContainsFunc(c.sent[c.head:], exchange.isShared) {
		c.unshare() // asking would take replies off the socket that other clients Await
		return false
	}
	own, err := c.readDirectory()
	if err != nil {
		return false
	}
	c.ownNames = own
	return find(own)
}

func (c *Conn) findOnFirst(find func(*directory) bool) bool {
	first := c.dialer.names.first.Load()
	return first != nil && c.dialer.lookUp(first, true, find)
}

// translate gives a type's other OID, or the same one if the other side has no such type.
func (c *Conn) translate(oid db.TypeID, to direction, mayAsk bool) db.TypeID {
	if oid < datum.FirstUserOID || c.target.First {
		return oid
	}
	var entry object
	var other db.TypeID
	byOID := func(d *directory) (ok bool) { entry, ok = d.types[oid]; return ok }
	byName := func(d *directory) (ok bool) { other, ok = d.byName[entry.name]; return ok }
	if to == toClient && c.findHere(mayAsk, byOID) && c.findOnFirst(byName) ||
		to == toShard && c.findOnFirst(byOID) && c.findHere(mayAsk, byName) {
		return other
	}
	if to == toShard {
		return 0 // here the number could be another type's, so let the server infer it
	}
	return oid
}

func (c *Conn) clientType(oid db.TypeID) db.TypeID { return c.translate(oid, toClient, true) }
func (c *Conn) shardType(oid db.TypeID) db.TypeID  { return c.translate(oid, toShard, true) }

// clientTable gives the first shard's OID of the table that a column comes from, or 0 for none.
func (c *Conn) clientTable(oid db.TypeID) db.TypeID {
	if oid < datum.FirstUserOID {
		return oid
	}
	first := c.dialer.names.first.Load()
	if first == nil || first.latest.Load() == nil {
		return 0
	}
	var table object
	c.dialer.lookUp(c.dialer.names.of(c.target), false, func(d *directory) (ok bool) { table, ok = d.tables[oid]; return ok })
	return first.latest.Load().byName[table.name]
}

func (c *Conn) shapeOf(oid db.TypeID) (entry object) {
	switch {
	case oid == datum.Record:
		entry.shape = shapeComposite
	case oid == datum.RecordArray:
		entry.shape = shapeArray
	case oid >= datum.FirstUserOID:
		c.findHere(false, func(d *directory) (ok bool) { entry, ok = d.types[oid]; return ok })
	}
	return entry
}

// mayHoldOIDs reports whether the binary values of one of this shard's types need renumbering.
func (c *Conn) mayHoldOIDs(oid db.TypeID) bool {
	if c.target.First {
		return false
	}
	entry := c.shapeOf(oid)
	return entry.shape == shapeArray || entry.shape == shapeComposite || entry.inner != 0 && c.mayHoldOIDs(entry.inner)
}

// maxNesting bounds how deep renumber follows a value that a client made up.
const maxNesting = 100

// renumber rewrites, in place, the OIDs inside a binary value. oid is its type on this shard.
// A malformed value is left for the server to reject.
func (c *Conn) renumber(value []byte, oid db.TypeID, to direction) { c.renumberAt(0, value, oid, to) }

func (c *Conn) renumberAt(depth int, value []byte, oid db.TypeID, to direction) {
	if len(value) == 0 || depth > maxNesting {
		return
	}
	r := wire.Reader{Rest: value}
	entry := c.shapeOf(oid)
	inner := entry.inner
	switch entry.shape {
	case shapeDomain:
		c.renumberAt(depth+1, value, inner, to)
		return
	case shapeArray:
		dimensions, _ := r.Int32(), r.Int32()
		if inner = c.swapOID(r.Bytes(4), to); !c.mayHoldOIDs(inner) {
			return
		}
		r.Bytes(8 * dimensions)
	case shapeComposite, shapeMultirange:
		r.Int32() // the count
	case shapeRange:
		r.Byte() // the flags
	default:
		return
	}
	for len(r.Rest) > 0 {
		if entry.shape == shapeComposite {
			inner = c.swapOID(r.Bytes(4), to)
		}
		c.renumberAt(depth+1, r.Cell(), inner, to)
	}
}

// swapOID rewrites one OID, and returns this shard's number for it.
func (c *Conn) swapOID(field []byte, to direction) db.TypeID {
	if field == nil {
		return 0
	}
	old := db.TypeID(binary.BigEndian.Uint32(field))
	other := c.translate(old, to, false)
	binary.BigEndian.PutUint32(field, uint32(other))
	if to == toShard {
		return other
	}
	return old
}
