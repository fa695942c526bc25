package router

import (
	"cmp"
	"log/slog"
	"reflect"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/txn"
	"riffle/shardmap"
)

// schemaChange is one run of DDL.
//
// The first shard's answer is the database's. Unlisted tables may exist there alone, so where a statement
// names no listed table, a further shard that lacks what it names is passed over.
type schemaChange struct {
	*commandRun
	before *shardmap.Schema
	listed bool // it acts on a listed table
	use    *txn.Statement
	shards []int     // all of them, but for a change that is OnServer
	conns  []db.Conn // one for each of those
	steps  []*schemaChange

	emptied  []catalog.Name // the fed tables that were found to have no rows
	ifFilled error          // the refusal if one has got a row since
}

// ddlSavepoint lets a shard that lacks an unlisted table stay in the transaction.
const ddlSavepoint = "riffle_ddl"

func (r *commandRun) changeSchema() (db.Rows, error) {
	if r.Temporary || r.isOnTemporary() {
		return r.changeTemporary()
	}
	before, err := r.schema()
	if err != nil {
		return nil, err
	}
	c := &schemaChange{commandRun: r, before: before}
	c.listed = slices.ContainsFunc(slices.Concat(r.Tables, r.Creates), func(name catalog.Name) bool { return r.placementOf(before, name) != nil })
	if len(r.Creates) == 0 && !c.listed {
		c.listed = before.Follow(&r.Code).IsSpread()
	}
	if err := c.guard(); err != nil {
		return nil, err
	} else if err := c.guardFeed(); err != nil {
		return nil, err
	}
	shards, scope := r.allShards(), txn.WriteAtomic
	if len(r.Reads) > 0 && len(r.Creates) > 0 {
		shards = shards[:1] // a table that is filled as it is made is an unlisted one, whose rows belong there
	}
	if r.OnServer || slices.ContainsFunc(c.steps, isOnServer) {
		if shards, err = c.onePerServer(); err != nil {
			return nil, err
		}
	}
	c.shards = shards
	atomic := r.proxy.traits.TransactionalDDL && !r.NoTransaction
	if !atomic {
		scope = txn.Read
	}
	if c.use, err = r.txn.Begin(scope, r.options); err != nil {
		return nil, err
	}
	c.use.For(txn.Altering)
	if c.conns, err = c.use.Conns(nil, shards); err != nil {
		return nil, c.use.End(err)
	}
	changesLogins := r.ChangesLogins || slices.ContainsFunc(c.steps, func(step *schemaChange) bool { return step.ChangesLogins })
	if atomic {
		if changesLogins {
			c.use.ChangesLogins()
		}
		reply, err := c.inTransaction()
		return reply, c.use.End(err)
	}
	reply, err := c.bracingFeed(c.oneByOne)
	err = c.use.End(err)
	feedErr := c.reattachFeed()
	// Even a statement that failed may have left something, such as an invalid index.
	r.announce(changesLogins)
	return reply, cmp.Or(err, feedErr)
}

// announce tells every Riffle of a change that has committed.
func (r *commandRun) announce(changesLogins bool) {
	if err := r.proxy.cluster.Altered(changesLogins); err != nil {
		slog.Warn("cannot announce a change of the schema", "error", err)
	}
}

func (r *commandRun) changeTemporary() (db.Rows, error) {
	if !r.Temporary && slices.ContainsFunc(r.Tables, func(name catalog.Name) bool { return !r.namesTemporary(name) }) {
		return nil, sqlerr.Refuse("cannot change temporary and other tables in one statement",
			"temporary tables lie on the first shard only", "write two statements")
	}
	return r.onFirstShard()
}

// inTransaction applies the change on every shard, and checks its result before anything commits.
func (c *schemaChange) inTransaction() (*db.Static, error) {
	c.private = nil
	if err := c.holdEmptied(); err != nil {
		return nil, err
	}
	reply, err := readWhole(c.conns[0].Start(&c.query))
	if err != nil {
		return nil, err
	}
	cat, err := c.conns[0].LoadCatalog()
	if err != nil {
		return nil, err
	}
	after := c.before.With(cat)
	if err := c.checkResult(after); err != nil {
		return nil, err
	}
	if err := c.checkMoves(after); err != nil {
		return nil, err
	} else if err := c.checkFedRemain(after); err != nil {
		return nil, err
	}
	if err := c.onOthers(); err != nil {
		return nil, err
	} else if err := c.restamp(after); err != nil {
		return nil, err
	} else if err := c.checkCopies(after); err != nil {
		return nil, err
	} else if err := c.reattachFeedInTransaction(); err != nil {
		return nil, err
	}
	c.private = after
	return reply, nil
}

// onOthers applies, inside the transaction, a change that the first shard has taken.
func (c *schemaChange) onOthers() (err error) {
	others, changed, repeats := c.conns[1:], []int{0}, false
	// Shards that cannot prepare commit in turn, the first one last, so others may have the change from an earlier try.
	inTurn := slices.ContainsFunc(c.allShards(), func(shard int) bool { return c.proxy.cluster.CanPrepare(shard) != nil })
	lenient := inTurn || !c.listed
	for _, conn := range others {
		if lenient {
			conn.Queue("SAVEPOINT " + ddlSavepoint)
		}
	}
	replies, err := c.startQuietly(c.use, c.before, others)
	for i, rows := range replies {
		_, failure := db.Each(rows, nil)
		if failure == nil {
			changed = append(changed, i+1)
		} else if lenient && c.proxy.engine.IsUndefined(failure) || inTurn && c.proxy.engine.IsDuplicate(failure) {
			_, failure = db.Exec(others[i], "ROLLBACK TO SAVEPOINT "+ddlSavepoint)
			repeats = true
		}
		if failure != nil {
			err = cmp.Or(err, c.blame(failure, c.shards[i+1]))
		} else if lenient {
			others[i].Queue("RELEASE SAVEPOINT " + ddlSavepoint)
		}
	}
	if err == nil && repeats && c.listed {
		_, err = c.compareShards(changed)
	}
	return err
}

// oneByOne applies a change that commits as it runs. It stops at the first shard that fails.
//
// So that such a change can be run again, a shard that says it has the change already is passed over.
// If all say so, the statement has the error that one database would give.
func (c *schemaChange) oneByOne(done func(shard int)) (reply *db.Static, err error) {
	if err := c.checkForeseen(); err != nil {
		return nil, err
	}
	if c.altersCopies() {
		unpin, err := c.proxy.engine.PinClock(c.conns, c.session.Settings())
		if err != nil {
			return nil, err
		}
		defer unpin()
	}
	var have []int
	var already error
	for shard, conn := range c.conns {
		query := &c.query
		if shard > 0 {
			c.use.Mute(conn)
			if query, err = c.queryFor(c.before, conn); err != nil {
				return nil, c.txn.HalfApplied(err, have, shard, txn.RunAgain)
			}
		}
		answer, err := readWhole(conn.Start(query))
		done(shard)
		switch undefined := c.proxy.engine.IsUndefined(err); {
		case err == nil:
			if reply != nil && c.countsRows() {
				reply.End.Affected, reply.End.Info = reply.End.Affected+answer.End.Affected, sumInfo(reply.End.Info, answer.End.Info)
			}
			reply, have = cmp.Or(reply, answer), append(have, shard)
		case !undefined && !c.proxy.engine.IsDuplicate(err) || shard == 0 && !c.listed && !c.mayExistElsewhere():
			return nil, c.txn.HalfApplied(err, have, shard, txn.RunAgain)
		case c.listed || !undefined || shard == 0:
			already = cmp.Or(already, err)
		}
	}
	if reply == nil {
		return nil, already
	}
	if already != nil && c.listed {
		if shard, err := c.compareShards(have); err != nil {
			return nil, c.txn.HalfApplied(err, have, shard, "make the definitions agree on the shards directly")
		}
	}
	return reply, nil
}

// countsRows reports whether each shard's count of copied rows is of its own part of a table.
func (c *schemaChange) countsRows() bool {
	return slices.ContainsFunc(c.Tables, func(name catalog.Name) bool {
		placed := c.placementOf(c.before, name)
		return placed != nil && placed.Placement != shardmap.Reference
	})
}

// mayExistElsewhere reports a change of something that is no table, such as a routine, and so belongs on every shard.
func (c *schemaChange) mayExistElsewhere() bool { return len(c.Tables)+len(c.Creates) == 0 }

// compareShards makes sure that the shards which were passed over did have this very change.
func (c *schemaChange) compareShards(changed []int) (odd int, err error) {
	model, err := c.conns[changed[0]].LoadCatalog()
	if err != nil {
		return changed[0], err
	}
	for shard, conn := range c.conns {
		if slices.Contains(changed, shard) {
			continue
		}
		cat, err := conn.LoadCatalog()
		if err != nil {
			return shard, err
		}
		for _, name := range slices.Concat(c.Tables, c.Creates) {
			if table := c.findTable(c.before, name); table != nil {
				name = table.Name
			}
			if name = c.qualify(c.before, name); !sameShape(model.Tables[name], cat.Tables[name]) {
				return shard, sqlerr.New("42P16", "table %s has another definition on shard %s", name.Name, c.before.Map.Shards[shard].Name)
			}
		}
	}
	return 0, nil
}

func sameShape(a, b *catalog.Table) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a.Columns, b.Columns) && len(a.Indexes) == len(b.Indexes) &&
		!slices.ContainsFunc(a.Indexes, func(index catalog.Index) bool {
			return !slices.ContainsFunc(b.Indexes, func(other catalog.Index) bool { return reflect.DeepEqual(index, other) })
		})
}
