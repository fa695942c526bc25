package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

// startup is one attempt to start. Its slices are indexed by shard; a shard that is down has no connection.
type startup struct {
	*Cluster
	conns   []db.Conn
	records []record
	down    []error
}

// start checks the shards that are up, and writes nothing unless all pass.
func (c *Cluster) start() error {
	n := len(c.shards)
	st := startup{c, make([]db.Conn, n), make([]record, n), make([]error, n)}
	err := c.inParallel(func(s *shard) (err error) {
		if st.conns[s.index], err = c.dialFirst(s); sqlerr.Is(err, sqlerr.ShardDown) {
			st.down[s.index] = err
			return nil
		}
		return s.blame(err)
	})
	for _, conn := range st.conns {
		if conn != nil {
			defer conn.Close()
			defer context.AfterFunc(c.ctx, conn.Close)()
		}
	}
	if err == nil {
		err = st.dropDeposed()
	}
	lead := slices.IndexFunc(st.conns, func(conn db.Conn) bool { return conn != nil })
	if err != nil || lead < 0 {
		return cmp.Or(err, st.down[0])
	}
	if err := c.locked(st.conns[lead], startLock, func() error { return st.agree(lead) }); err != nil {
		return err
	}
	for i, s := range c.shards {
		if st.down[i] != nil {
			s.markUnusable(st.down[i])
		}
	}
	return c.load(now())
}

func (st startup) eachUp(visit func(*shard, db.Conn) error) error {
	return st.inParallel(func(s *shard) error {
		if st.conns[s.index] == nil {
			return nil
		}
		return s.blame(visit(s, st.conns[s.index]))
	})
}

func (st startup) agree(lead int) error {
	agreed, err := st.readRecords()
	if err != nil {
		return err
	}
	cat, err := st.readCatalog(st.conns[lead])
	if err != nil {
		return st.shards[lead].blame(err)
	}
	schema, tables := shardmap.NewSchema(st.cfg.Map, cat), placedTables(st.cfg.Map, cat.DefaultSchema)
	var before *shardmap.Map // the recorded placement, if the config changes it
	if agreed.blank() {
		agreed = newRecord(st.cfg.Map, tables)
	} else if !slices.Equal(agreed.Tables, tables) {
		if down := cmp.Or(st.down...); down != nil {
			return fmt.Errorf("`tables` has changed, which must be checked against every shard, but %s; "+
				"start with the former `tables` until it is back", sqlerr.From(down).Message)
		}
		before = st.mapWith(agreed.Tables, cat.DefaultSchema)
		agreed.Tables, agreed.Revision = tables, agreed.Revision+1
	}
	if err := st.checkRows(schema, before); err != nil {
		return err
	}
	if err := st.writeRecords(agreed); err != nil {
		return err
	}
	if before != nil || slices.ContainsFunc(st.records, record.outdated) {
		if err := st.announce(raised); err != nil {
			return err
		}
		time.Sleep(Lease)
	}
	for _, t := range st.cfg.Map.Tables {
		if cat.Tables[schema.Listed(t.Name).Name] == nil {
			slog.Warn("a listed table does not exist yet", "table", t.Name.String())
		}
	}
	return nil
}

func (st startup) readRecords() (agreed record, err error) {
	if err := st.eachUp(func(s *shard, conn db.Conn) (err error) {
		st.records[s.index], err = st.readRecord(s, conn)
		return err
	}); err != nil {
		return agreed, err
	}
	for i, r := range st.records {
		if agreed, err = mergeRecords(agreed, r); err != nil {
			return agreed, st.shards[i].blame(err)
		}
	}
	for i, joined := range agreed.Joined {
		if joined && st.conns[i] != nil && st.records[i].blank() {
			return agreed, st.shards[i].blame(errLostRecord)
		}
	}
	return agreed, nil
}

// checkRows checks the schema, all rows of the shards that are new, and elsewhere the tables whose placement changes.
func (st startup) checkRows(schema *shardmap.Schema, before *shardmap.Map) error {
	copies := make([]copySums, len(st.shards))
	if err := st.eachUp(func(s *shard, conn db.Conn) (err error) {
		if st.records[s.index].blank() {
			copies[s.index], err = st.adopt(s, conn, schema.Map, nil)
		} else if before != nil {
			copies[s.index], err = st.adopt(s, conn, schema.Map, before)
		}
		return err
	}); err != nil {
		return err
	}
	if err := schema.Check(); err != nil {
		return err
	}
	// New shards are compared with one that has joined, if there is one.
	model := slices.IndexFunc(st.records, func(r record) bool { return !r.blank() })
	if model < 0 {
		model = slices.IndexFunc(st.conns, func(conn db.Conn) bool { return conn != nil })
	}
	for i, sums := range copies {
		if i != model {
			if err := st.compareCopies(sums, st.shards[model], st.conns[model], copies[model]); err != nil {
				return st.shards[i].blame(err)
			}
		}
	}
	if !st.records[model].blank() {
		return nil // a table that is listed only now has had rows on the first shard alone
	}
	for _, t := range schema.Catalog.StoredTables() {
		if err := st.findRepeatedID(st.conns, schema, t); err != nil && !st.engine.IsMissingObject(err) {
			return err
		}
	}
	return nil
}

func (st startup) writeRecords(agreed record) error {
	// A shard is recorded elsewhere as joined only once it has its own record, so a crash in between does no harm.
	if err := st.eachUp(func(s *shard, conn db.Conn) error { return st.join(s, conn, st.records[s.index], agreed) }); err != nil {
		return err
	}
	st.id = agreed.Cluster
	return st.eachUp(func(s *shard, conn db.Conn) error {
		if _, err := st.writeRecord(s, conn, st.known()); err != nil {
			return err
		}
		return st.admit(s, conn)
	})
}

// join gives a shard the agreed record; stored is the one that it had.
func (c *Cluster) join(s *shard, conn db.Conn, stored, agreed record) error {
	if stored.blank() {
		if err := c.locked(conn, createLock, func() error { return c.engine.CreateState(conn, c.state.name) }); err != nil {
			return err
		}
	}
	written, err := c.writeRecord(s, conn, agreed)
	if err == nil {
		_, err = c.learn(written)
	}
	return err
}
