package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

// copySums has a checksum of the primary keys in each reference table of a shard.
type copySums map[catalog.Name]copySum

type copySum struct {
	table      *catalog.Table
	query      string
	rows, hash uint64
}

func (c *Cluster) keysQuery(t *catalog.Table) string {
	list := "1"
	for _, index := range t.Indexes {
		for _, name := range index.Columns {
			if index.Primary && name != "" {
				list += ", " + c.engine.QuoteColumn(name)
			}
		}
	}
	return "SELECT " + list + " FROM " + c.engine.QuoteTable(t.Name)
}

func (c *Cluster) sumCopy(conn db.Conn, t *catalog.Table, query string) (copySum, error) {
	sum, digest := copySum{table: t, query: query}, xxhash.New()
	conn.SetDeadline(time.Time{})
	if worth, err := c.WorthReading(conn, t); !worth {
		return sum, err
	}
	_, err := db.Each(conn.Start(&db.Query{SQL: query}), func(row db.Row) error {
		digest.Reset()
		for _, cell := range row {
			_, _ = digest.Write(cell) // it never fails
			_, _ = digest.WriteString("\x00")
		}
		sum.rows, sum.hash = sum.rows+1, sum.hash+digest.Sum64()
		return nil
	})
	return sum, err
}

// compareCopies checks a shard's sums against another shard's, and reads those that known lacks.
func (c *Cluster) compareCopies(sums copySums, model *shard, conn db.Conn, known copySums) (err error) {
	for _, name := range slices.SortedFunc(maps.Keys(sums), compareNames) {
		own := sums[name]
		other, ok := known[name]
		if !ok {
			if other, err = c.sumCopy(conn, own.table, own.query); err != nil {
				return model.blame(err)
			}
		}
		if own.rows != other.rows || own.hash != other.hash {
			return fmt.Errorf("its %d rows of the reference table %s are not the %d rows on shard %s; give every shard the same rows",
				own.rows, name, other.rows, model.Name)
		}
	}
	return nil
}

func compareNames(a, b catalog.Name) int { return cmp.Compare(a.String(), b.String()) }
