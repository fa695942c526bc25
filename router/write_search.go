package router

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/sqlrewrite"
)

// isSearched reports whether a cell's value may already be on another shard, where its own shard would not see the conflict.
func isSearched(column sqlrewrite.TargetColumn, cell *sqlrewrite.Cell) bool {
	return column.Searched && cell.State != sqlrewrite.Generated && cell.Kind == db.Integer
}

func needsSearch(t *sqlrewrite.Target, rows *sqlrewrite.NewRows) bool {
	for i, column := range t.Columns {
		for row := 0; column.Searched && row < rows.Len(); row++ {
			if isSearched(column, rows.Cell(row, i)) {
				return true
			}
		}
	}
	return false
}

// maxSearched is how many values one query looks for.
const maxSearched = 5000

// explicitIDs are the values that a write gives to searched columns. They are claimed before its rows are written,
// and looked for afterwards, so that of two transactions with one value at least one meets the other's row.
type explicitIDs struct {
	*run
	target *sqlrewrite.Target
	// owners has, for each of the target's columns, the shard of each value's row.
	owners []map[int64]int
}

func (r *run) newExplicitIDs(t *sqlrewrite.Target) *explicitIDs {
	return &explicitIDs{r, t, make([]map[int64]int, len(t.Columns))}
}

// add takes the values of the run's placed rows. It fails if they repeat one across shards.
func (e *explicitIDs) add() error {
	for i, column := range e.target.Columns {
		if e.owners[i] == nil {
			e.owners[i] = map[int64]int{}
		}
		for row := range e.fresh.Len() {
			cell, owner := e.fresh.Cell(row, i), e.shardMap.ShardOf(e.fresh.Slots[row])
			if !isSearched(column, cell) {
				continue
			} else if other, repeated := e.owners[i][cell.Int]; repeated && other != owner {
				return repeatedValue(e.target, column, strconv.FormatInt(cell.Int, 10))
			}
			e.owners[i][cell.Int] = owner
		}
	}
	return nil
}

func (e *explicitIDs) table() string {
	return e.proxy.engine.QuoteTable(cmp.Or(e.target.Table.Parent, e.target.Table.Name))
}

func (e *explicitIDs) inChunks(visit func(column int, values []int64) error) error {
	for i := 0; i < len(e.owners) && len(e.shardMap.Shards) > 1; i++ {
		for values := range slices.Chunk(slices.Sorted(maps.Keys(e.owners[i])), maxSearched) {
			if err := visit(i, values); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *explicitIDs) claim() error {
	return e.inChunks(func(column int, values []int64) error {
		first, err := e.use.ReadConn(0)
		if err != nil {
			return err
		}
		return e.proxy.engine.Claim(first, e.table()+"."+e.proxy.engine.QuoteColumn(e.target.Columns[column].Name), values)
	})
}

// search fails with a unique violation if another shard has one of the values.
func (e *explicitIDs) search() error {
	return e.inChunks(func(column int, values []int64) error {
		if err := e.keepClearStill(e.target.Columns[column], values); err != nil {
			return err
		}
		byOwner := make([][]string, len(e.shardMap.Shards))
		for _, value := range values {
			owner := e.owners[column][value]
			byOwner[owner] = append(byOwner[owner], strconv.FormatInt(value, 10))
		}
		for shard := range byOwner {
			if err := e.searchShard(shard, e.target.Columns[column], byOwner); err != nil {
				return err
			}
		}
		return nil
	})
}

// keepClearStill tells the generator of the values again, if it has restarted before their rows arrived.
func (e *explicitIDs) keepClearStill(column sqlrewrite.TargetColumn, values []int64) error {
	restarted, err := e.proxy.ids.Restarted(e.use.Cancelled(), e.target.Table, column.Column, e.clearedAt)
	if err != nil || !restarted {
		return err
	}
	return e.keepClearOf(e.target, column, values)
}

func (e *explicitIDs) searchShard(shard int, column sqlrewrite.TargetColumn, byOwner [][]string) error {
	foreign := slices.Concat(slices.Concat(byOwner[:shard]...), slices.Concat(byOwner[shard+1:]...))
	if len(foreign) == 0 {
		return nil
	}
	engine, name := e.proxy.engine, e.proxy.engine.QuoteColumn(column.Name)
	among := func(values []string) string { return name + " IN (" + strings.Join(values, ",") + ")" }
	conn, err := e.use.ReadConn(shard)
	if err != nil {
		return err
	}
	busy, err := engine.HidesWriters(conn, e.table())
	var doubt error
	for owner := 0; busy && err == nil && doubt == nil && owner < len(byOwner); owner++ {
		var from db.Conn
		if owner == shard || byOwner[owner] == nil {
			continue
		} else if from, err = e.use.ReadConn(owner); err == nil {
			e.use.Mute(conn)
			doubt, err = engine.AwaitRivals(conn, from, e.target.Table, among(byOwner[owner]))
		}
	}
	if err != nil {
		return err
	}
	query := "SELECT " + name + " FROM " + e.table() + " WHERE " + among(foreign) + " LIMIT 1"
	found, err := db.Strings(conn, engine.Latest(query, e.Settings().Mode))
	mayHide := (e.target.Table.RowSecurity || e.txn.Isolation() >= db.RepeatableRead) && !e.txn.Altered()
	if again := engine.Unhidden(e.table(), query); err == nil && found == nil && mayHide && again != nil {
		found, err = e.searchAside(shard, e.target.Table, again)
	}
	if found != nil {
		return repeatedValue(e.target, column, found[0][0])
	} else if err == nil && doubt != nil {
		return sqlerr.New(sqlerr.SchemaChanged, "cannot tell whether an open transaction has written the same %s on another shard", column.Name).
			Because(sqlerr.From(doubt).Message).WithHint("run the statement again, or leave " + column.Name + " for Riffle to generate")
	}
	return err
}

// lockNotAvailable is what NOWAIT raises.
const lockNotAvailable = "55P03"

// searchAside runs the statements of WriteEngine.Unhidden, and returns the rows of the last.
func (r *run) searchAside(shard int, table *catalog.Table, statements []string) (found [][]string, err error) {
	err = r.proxy.cluster.AdminUnless(r.use.Cancelled(), shard, func(conn db.Conn) (err error) {
		conn.Queue("BEGIN")
		for _, sql := range statements[:len(statements)-1] {
			conn.Queue(sql)
		}
		var worth bool
		if worth, err = r.proxy.cluster.WorthReading(conn, table); worth {
			found, err = db.Strings(conn, statements[len(statements)-1])
		}
		_, undoErr := db.Exec(conn, "ROLLBACK")
		return cmp.Or(err, undoErr)
	})
	if sqlerr.Is(err, lockNotAvailable) { // as after the client's own TRUNCATE
		return nil, nil
	}
	return found, err
}

func repeatedValue(t *sqlrewrite.Target, column sqlrewrite.TargetColumn, value string) error {
	message := "duplicate key value " + value + " for " + t.Table.Name.Name + "." + column.Name
	if slices.ContainsFunc(t.Table.Indexes, func(index catalog.Index) bool {
		return index.Unique && !index.Partial && slices.Equal(index.Columns, []string{column.Name})
	}) {
		return sqlerr.New(sqlerr.UniqueViolation, "%s", message).Because("a row on another shard has it")
	}
	return sqlerr.Refuse("cannot insert a "+message, "a row on another shard has it, and no shard could tell whether the two conflict",
		"leave "+column.Name+" for Riffle to generate")
}

// refuseFarConflict takes the error of repeatedValue, in a write that would have skipped or replaced the other row.
func refuseFarConflict(t *sqlrewrite.Target, repeated error) error {
	return sqlerr.Refuse("cannot resolve a conflict with a row on another shard", sqlerr.From(repeated).Message,
		"update or delete that row by itself, or keep its "+t.Placement.Key)
}
