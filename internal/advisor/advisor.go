// Package advisor reads shards without changing them: Check says what is wrong with them, and Propose drafts a config.
package advisor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/shardmap"
)

// Engine is the SQL that the advisor needs.
type Engine interface {
	cluster.Engine
	// ApplicationSchemas has a row with the name of each schema whose tables are the application's.
	ApplicationSchemas(db.Conn) ([][]string, error)
	// Properties lists what must be alike on all shards and is not in their catalogs. A row is a schema and a table
	// (empty for the whole database), what the property is, its value, and how to change it (may be empty).
	Properties(db.Conn) ([][]string, error)
}

// shards is what Check and Propose both ask of the shards.
type shards struct {
	*cluster.Examination
	cfg    *config.Config
	engine Engine
}

func examine(ctx context.Context, cfg *config.Config, engine Engine) shards {
	return shards{cluster.Examine(ctx, cfg, engine), cfg, engine}
}

func (s shards) name(shard int) string { return s.cfg.Shards[shard].Name }

// applicationTables lists a shard's tables in the application's schemas, and any others that the schema lists.
func (s shards) applicationTables(shard int, schema *shardmap.Schema) ([]*catalog.Table, error) {
	own, err := s.engine.ApplicationSchemas(s.Conns[shard])
	return slices.DeleteFunc(s.Catalogs[shard].StoredTables(), func(t *catalog.Table) bool {
		return schema.Placement(t) == nil && !slices.ContainsFunc(own, func(row []string) bool { return strings.EqualFold(row[0], t.Name.Schema) })
	}), err
}

// isEverywhere reports whether every shard that could be read has a table.
func (s shards) isEverywhere(t *catalog.Table) bool {
	return !slices.ContainsFunc(s.Catalogs, func(c *catalog.Catalog) bool { return c != nil && c.Tables[t.Name] == nil })
}

// aggregate evaluates an integer aggregate over a table on each shard. It is 0 for NULL, and where there is no such table.
func (s shards) aggregate(t *catalog.Table, expression string) ([]int64, error) {
	values := make([]int64, len(s.Conns))
	return values, s.Each(func(shard int, conn db.Conn) error {
		if s.Catalogs[shard].Tables[t.Name] == nil {
			return nil
		} else if worth, err := s.WorthReading(shard, s.Catalogs[shard].Tables[t.Name]); !worth {
			return err
		}
		rows, err := db.Strings(conn, "SELECT "+expression+" FROM "+s.engine.QuoteTable(t.Name))
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", t.Name, err)
		}
		values[shard], _ = strconv.ParseInt(rows[0][0], 10, 64) // beyond an int64, it gives the nearest
		return nil
	})
}

// hasSmallIDs reports whether the values of an integer column all lie below the slot bits.
func (s shards) hasSmallIDs(t *catalog.Table, column string) (bool, error) {
	highest, err := s.aggregate(t, "max("+s.engine.QuoteColumn(column)+")")
	slot, _ := s.cfg.Map.Layout.Field(shardmap.SlotField)
	return 0 < slices.Max(highest) && slices.Max(highest) < 1<<slot.Shift, err
}

// oddCopy returns a shard whose rows of a table are not the lead shard's, or -1.
func (s shards) oddCopy(t *catalog.Table) (odd int, copies []cluster.Copy, err error) {
	copies = make([]cluster.Copy, len(s.Conns))
	err = s.Each(func(shard int, _ db.Conn) (err error) {
		copies[shard], err = s.Copy(shard, t)
		return err
	})
	for shard, conn := range s.Conns {
		if conn != nil && copies[shard] != copies[s.Lead()] {
			return shard, copies, err
		}
	}
	return -1, copies, err
}

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}
