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
	"riffle/internal/txn"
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

// searchOtherShards fails with a unique violation if placed rows repeat a generated column's value across shards.
// It comes after the rows are written, so that of two transactions with one value at least one meets the other's row.
func (s *session) searchOtherShards(use *txn.Statement, t *sqlrewrite.Target, rows *sqlrewrite.NewRows) error {
	m := s.proxy.cluster.Map()
	for i, column := range t.Columns {
		owners := map[int64]int{}
		for row := range rows.Len() {
			cell, owner := rows.Cell(row, i), m.ShardOf(rows.Slots[row])
			if !isSearched(column, cell) {
				continue
			} else if other, repeated := owners[cell.Int]; repeated && other != owner {
				return repeatedValue(t, column, strconv.FormatInt(cell.Int, 10))
			}
			owners[cell.Int] = owner
		}
		for values := range slices.Chunk(slices.Sorted(maps.Keys(owners)), maxSearched) {
			if err := s.searchValues(use, t, column, values, owners); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) searchValues(use *txn.Statement, t *sqlrewrite.Target, column sqlrewrite.TargetColumn, values []int64, owners map[int64]int) error {
	engine, shards := s.proxy.engine, len(s.proxy.cluster.Map().Shards)
	if shards == 1 {
		return nil
	}
	name, table := engine.QuoteColumn(column.Name), engine.QuoteTable(cmp.Or(t.Table.Parent, t.Table.Name))
	first, err := use.ReadConn(0)
	if err == nil {
		err = engine.Claim(first, table+"."+name, values)
	}
	mayHide := (t.Table.RowSecurity || s.txn.Isolation() >= db.RepeatableRead) && !s.txn.Altered()
	for shard := 0; shard < shards && err == nil; shard++ {
		var foreign []string
		for _, value := range values {
			if owners[value] != shard {
				foreign = append(foreign, strconv.FormatInt(value, 10))
			}
		}
		if foreign == nil {
			continue
		}
		var conn db.Conn
		var found [][]string
		query := "SELECT " + name + " FROM " + table + " WHERE " + name + " IN (" + strings.Join(foreign, ",") + ") LIMIT 1"
		if conn, err = use.ReadConn(shard); err == nil {
			found, err = db.Strings(conn, engine.Latest(query, s.Settings().Mode))
		}
		if again := engine.Unhidden(table, query); err == nil && found == nil && mayHide && again != nil {
			found, err = s.searchAside(shard, again)
		}
		if found != nil {
			return repeatedValue(t, column, found[0][0])
		}
	}
	return err
}

// lockNotAvailable is what NOWAIT raises.
const lockNotAvailable = "55P03"

// searchAside runs the statements of WriteEngine.Unhidden, and returns the rows of the last.
func (s *session) searchAside(shard int, statements []string) (found [][]string, err error) {
	err = s.proxy.cluster.Admin(shard, func(conn db.Conn) (err error) {
		conn.Queue("BEGIN")
		for _, sql := range statements[:len(statements)-1] {
			conn.Queue(sql)
		}
		found, err = db.Strings(conn, statements[len(statements)-1])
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
