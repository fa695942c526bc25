package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"riffle/internal/catalog"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/shardmap"
)

// Examination makes the checks of a start one at a time, and writes nothing to the shards.
// Its slices are indexed by shard. Different shards may be asked about at once.
type Examination struct {
	// Conns and Catalogs are nil for a shard that could not be read, and Failures then says why.
	Conns    []db.Conn
	Catalogs []*catalog.Catalog
	Failures []error

	cluster *Cluster
}

// Examine connects to every shard and reads its catalog. The connections close when ctx ends, or with Close.
func Examine(ctx context.Context, cfg *config.Config, engine Engine) *Examination {
	c, n := newCluster(ctx, cfg, engine), len(cfg.Shards)
	e := &Examination{make([]db.Conn, n), make([]*catalog.Catalog, n), make([]error, n), c}
	_ = c.inParallel(func(s *shard) error {
		e.Failures[s.index] = e.connect(s)
		return nil
	})
	return e
}

func (e *Examination) connect(s *shard) error {
	conn, err := e.cluster.dialFirst(s)
	if err != nil {
		return err
	}
	context.AfterFunc(e.cluster.ctx, conn.Close)
	if e.Catalogs[s.index], err = e.cluster.readCatalog(conn); err == nil {
		e.Conns[s.index] = conn
		conn.SetDeadline(time.Time{}) // large tables take their time
	}
	return err
}

// Primary is the URL by which a shard was read.
func (e *Examination) Primary(shard int) string { return e.cluster.Primary(shard) }

// Close ends the connections.
func (e *Examination) Close() { e.cluster.stop() }

// Each visits the shards that could be read, all at once, and returns the error of the earliest that has one.
func (e *Examination) Each(visit func(shard int, conn db.Conn) error) error {
	return e.cluster.inParallel(func(s *shard) error {
		if e.Conns[s.index] == nil {
			return nil
		}
		return s.blame(visit(s.index, e.Conns[s.index]))
	})
}

// Lead is the earliest shard that could be read, or -1.
func (e *Examination) Lead() int {
	return slices.IndexFunc(e.Conns, func(conn db.Conn) bool { return conn != nil })
}

// Records returns the placement that the shards have recorded, which is nil if Riffle has never used them,
// and what keeps each shard from having its place in the config.
func (e *Examination) Records() (recorded *shardmap.Map, misfits []error) {
	c := e.cluster
	records, errs := make([]record, len(c.shards)), make([]error, len(c.shards))
	var agreed record
	for i, conn := range e.Conns {
		if conn == nil {
			continue
		}
		if records[i], errs[i] = c.readRecord(c.shards[i], conn); errs[i] == nil {
			var merged record
			if merged, errs[i] = mergeRecords(agreed, records[i]); errs[i] == nil {
				agreed = merged
			}
		}
		conn.SetDeadline(time.Time{})
	}
	for i, joined := range agreed.Joined {
		if joined && e.Conns[i] != nil && records[i].blank() {
			errs[i] = cmp.Or(errs[i], errLostRecord)
		}
	}
	for i, err := range errs {
		if err != nil {
			misfits = append(misfits, c.shards[i].blame(err))
		}
	}
	if !agreed.blank() {
		recorded = c.mapWith(agreed.Tables, e.Catalogs[e.Lead()].DefaultSchema)
	}
	return recorded, misfits
}

// Distinct fails if two URLs lead to one database, which a lock that only one of them gets gives away.
func (e *Examination) Distinct() error {
	c, name := e.cluster, rand.Text()[:12]
	for i, conn := range e.Conns {
		if conn == nil {
			continue
		}
		if _, taken, err := c.engine.TryOwnLock(conn, c.cfg.Database, name); err != nil {
			return c.shards[i].blame(err)
		} else if !taken {
			return fmt.Errorf("shard %s is the same database as an earlier shard; give each shard a database of its own", c.shards[i].Name)
		}
	}
	return nil
}

// Misplaced says why a shard's rows of a table do not lie where the schema would look for them.
// was is the table's recorded entry, or nil.
func (e *Examination) Misplaced(shard int, schema *shardmap.Schema, t *catalog.Table, was *shardmap.Table) error {
	return e.cluster.checkTable(e.cluster.shards[shard], e.Conns[shard], schema, t, was)
}

// RepeatedID fails if two shards have the same value in a unique column that Riffle would generate.
func (e *Examination) RepeatedID(schema *shardmap.Schema, t *catalog.Table) error {
	return e.cluster.findRepeatedID(e.Conns, schema, t)
}

// WorthReading is Cluster.WorthReading on a shard.
func (e *Examination) WorthReading(shard int, t *catalog.Table) (bool, error) {
	return e.cluster.WorthReading(e.Conns[shard], t)
}

// Copy sums up a shard's rows of a table. Two are equal if the rows are, in any order.
type Copy struct{ Rows, Hash uint64 }

// Copy reads every column of every row.
func (e *Examination) Copy(shard int, t *catalog.Table) (Copy, error) {
	engine, list := e.cluster.engine, []string{"1"}
	for _, column := range t.Columns {
		name := engine.QuoteColumn(column.Name)
		list = append(list, name, name+" IS NULL")
	}
	sum, err := e.cluster.sumCopy(e.Conns[shard], t, "SELECT "+strings.Join(list, ", ")+" FROM "+engine.QuoteTable(t.Name))
	return Copy{sum.rows, sum.hash}, err
}
