package cluster

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// findRepeatedID looks for a value that two shards hold in a unique generated column. Such a column may be unique
// without the shard key because Riffle generates it, but shards that counted by themselves all began at 1.
// A shard with no connection is left out.
func (c *Cluster) findRepeatedID(conns []db.Conn, schema *shardmap.Schema, t *catalog.Table) error {
	placed := schema.Placement(t)
	if placed == nil || placed.Placement == shardmap.Reference || len(conns) == 1 {
		return nil
	}
	for _, index := range t.Indexes {
		if !index.Unique || index.Partial || len(index.Columns) != 1 || slices.Contains(placed.UniquePerShard, index.Name) {
			continue
		}
		column := t.Column(index.Columns[0])
		if _, givesSlot := placed.SlotRule(index.Columns[0]); givesSlot || column == nil || !column.Auto {
			continue
		}
		if err := c.mergeIDs(conns, t, column.Name); err != nil {
			return err
		}
	}
	return nil
}

// idStream is one shard's values of a column, rising.
type idStream struct {
	shard *shard
	rows  db.Rows
	id    int64
}

func (s *idStream) advance() error {
	row, err := s.rows.Next()
	if err == nil {
		s.id, err = strconv.ParseInt(string(row[0]), 10, 64)
	}
	return err
}

func (c *Cluster) mergeIDs(conns []db.Conn, t *catalog.Table, column string) error {
	query := &db.Query{SQL: fmt.Sprintf("SELECT %[1]s FROM %s WHERE %[1]s <= %[3]d ORDER BY 1",
		c.engine.QuoteColumn(column), c.engine.QuoteTable(t.Name), int64(math.MaxInt64))}
	var streams []*idStream // sorted by id
	refill := func(s *idStream) error {
		if err := s.advance(); err == io.EOF {
			return nil
		} else if err != nil {
			return s.shard.blame(err)
		}
		at, repeated := slices.BinarySearchFunc(streams, s.id, func(other *idStream, id int64) int { return cmp.Compare(other.id, id) })
		if repeated {
			return sqlerr.New(sqlerr.UniqueViolation, "shards %s and %s both have a row of %s whose %s is %d",
				streams[at].shard.Name, s.shard.Name, t.Name, column, s.id).WithHint("renumber the rows, so that the column is unique across the shards")
		}
		streams = slices.Insert(streams, at, s)
		return nil
	}
	for i, conn := range conns {
		if conn == nil {
			continue
		}
		conn.SetDeadline(time.Time{})
		if worth, err := c.WorthReading(conn, t); err != nil {
			return c.shards[i].blame(err)
		} else if !worth {
			continue
		}
		rows := conn.Start(query)
		defer func() { _ = rows.Close() }() // its errors have shown in Next
		if err := refill(&idStream{shard: c.shards[i], rows: rows}); err != nil {
			return err
		}
	}
	for len(streams) > 0 {
		lowest := streams[0]
		streams = slices.Delete(streams, 0, 1)
		if err := refill(lowest); err != nil {
			return err
		}
	}
	return nil
}
