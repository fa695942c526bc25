package router

import (
	"bytes"
	"cmp"
	"slices"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// joinCopies readies every shard for a write to a reference table.
func (r *run) joinCopies(copies *sqlrewrite.Copies) error {
	if err := cmp.Or(r.callWitness(copies.Witness), r.checkCodeReads(copies)); err != nil {
		return err
	}
	conns, err := r.use.Conns(nil, r.allShards())
	if err != nil {
		return err
	}
	tables := append([]catalog.Name{copies.Table}, copies.Reads...)
	for _, compared := range copies.Compared {
		tables = append(tables, compared.Table)
	}
	slices.SortFunc(tables, func(a, b catalog.Name) int { return cmp.Compare(a.String(), b.String()) })
	for _, table := range slices.Compact(tables) {
		compared := slices.ContainsFunc(copies.Compared, func(c sqlrewrite.Compared) bool { return c.Table == table })
		lock := r.proxy.engine.LockCopies(table, copies.Exclusive || compared || slices.Contains(copies.Reads, table))
		if lock == "" && (compared || slices.Contains(copies.Queried, table)) && r.txn.Isolation() >= db.RepeatableRead {
			lock = r.proxy.engine.LockRows(table, table == copies.Table)
		} else if lock == "" {
			continue
		}
		// Whoever holds the first shard's lock waits on the others only for commits that are under way.
		if _, err := db.Exec(conns[0], lock); err != nil {
			return err
		}
		for _, conn := range conns[1:] {
			conn.Queue(lock)
		}
	}
	for _, conn := range conns[1:] {
		r.use.Mute(conn)
	}
	if copies.ReadsZone {
		if err := r.checkZones(conns, copies); err != nil {
			return err
		}
	}
	if copies.PinsClock {
		unpin, err := r.proxy.engine.PinClock(conns, r.Settings())
		if err != nil {
			return err
		}
		r.cleanups = append(r.cleanups, unpin)
	}
	for _, name := range r.reach.Settings {
		if err := r.checkSetting(conns, name, copies); err != nil {
			return err
		}
	}
	return r.watchCopies(conns, copies.Compared)
}

// checkZones makes sure that every shard reads a time alike. Unless the session has set a zone, it is each server's own.
func (r *run) checkZones(conns []db.Conn, copies *sqlrewrite.Copies) (err error) {
	replies := make([]db.Rows, len(conns))
	for shard, conn := range conns {
		replies[shard] = conn.Start(&db.Query{SQL: r.proxy.engine.ZoneQuery()})
		conn.Flush()
	}
	var first string
	for shard, rows := range replies {
		_, failure := db.Each(rows, func(row db.Row) error {
			if first = cmp.Or(first, string(row[0])); first == string(row[0]) {
				return nil
			}
			return sqlerr.Refuse("cannot write times to the reference table "+copies.Table.Name,
				"shard "+r.shardMap.Shards[shard].Name+" has another time zone than the first, so the copies could differ",
				"set it in the session, or configure it alike on every shard")
		})
		err = cmp.Or(err, failure)
	}
	return err
}

// checkSetting makes sure that stored code reads one value of a setting on every shard. What the session has not set is each server's own.
func (r *run) checkSetting(conns []db.Conn, name string, copies *sqlrewrite.Copies) (err error) {
	values := make([][]byte, len(conns))
	for shard, conn := range conns {
		if values[shard], err = r.proxy.engine.ReadSetting(conn, name); err != nil {
			return err
		} else if !bytes.Equal(values[shard], values[0]) {
			return sqlerr.Refuse("cannot write to the reference table "+copies.Table.Name+", whose code reads the setting "+name,
				"shard "+r.shardMap.Shards[shard].Name+" has another value than the first, so the copies could differ",
				"set it in the session, or configure it alike on every shard")
		}
	}
	// A setting that the session has had and lost is empty on the connections that it has used, and unknown to the others.
	for shard, conn := range conns {
		if values[shard] == nil && slices.ContainsFunc(values, func(value []byte) bool { return value != nil }) {
			r.proxy.engine.EmptySetting(conn, name)
		}
	}
	return nil
}

// canLock reports whether the engine has a lock that keeps other writers from a reference table.
func (r *run) canLock(copies *sqlrewrite.Copies) bool {
	return r.proxy.engine.LockCopies(copies.Table, true) != ""
}

// unlockedCopies says why the shards cannot each run a write to a reference table by themselves, if they cannot.
// Where the engine has no lock for copies, only the reads of REPEATABLE READ keep other writers out.
func (r *run) unlockedCopies() error {
	copies := r.work.Copies
	if copies == nil || copies.Unlocked == nil || r.txn.Isolation() >= db.RepeatableRead || r.canLock(copies) {
		return nil
	}
	return copies.Unlocked
}

// checkCodeReads refuses a write whose stored code could see another state of a reference table on each shard.
func (r *run) checkCodeReads(copies *sqlrewrite.Copies) error {
	switch {
	case copies.Reads == nil || len(r.shardMap.Shards) == 1 || r.canLock(copies):
	case r.txn.Isolation() < db.RepeatableRead:
		return copies.UnlockedTriggers
	case copies.Queried != nil && r.txn.HasSnapshot():
		return sqlerr.Refuse("cannot write to "+copies.Table.Name+" this late in a transaction, because a trigger or function queries "+copies.Queried[0].Name,
			"each shard's snapshot may show that table at another moment, and the copies would differ",
			"make this the transaction's first statement, or have the code use SET x = (SELECT …) in place of SELECT … INTO")
	}
	return nil
}
