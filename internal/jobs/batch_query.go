package jobs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"riffle/internal/ast"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/router"
)

// batchQuery is the statements of a batch: one reads a shard's next keys, and one changes the rows that have them.
type batchQuery struct {
	statement
	engine Engine
	target *ast.Source
	// keys are the primary key's columns, qualified, and then the shard key if it is not among them.
	keys []string
	// primary are the first of those.
	primary []*catalog.Column
	// shardKey is an index of keys, or -1.
	shardKey int
	// filter is the statement's condition, if the reading of keys can apply it too.
	filter   *ast.Expr
	segments []int
	// mayMove says that something other than the statement's own text may change a row's key.
	mayMove bool
}

func planBatch(w *router.Worker, engine Engine, sql string) (*batchQuery, error) {
	st, err := readStatement(sql, w.Mode())
	if err != nil {
		return nil, err
	}
	if err = checkChange(st); err != nil {
		return nil, err
	}
	if _, err = w.Prepare(st.text, nil); err != nil {
		return nil, err
	}
	q := &batchQuery{statement: st, engine: engine, target: st.Write.From[0], filter: st.Write.Where}
	table, shardKey, err := w.Table(q.target.Name)
	if err != nil {
		return nil, err
	}
	if table == nil || table.PrimaryKey() == nil {
		return nil, fmt.Errorf("%s is not a table with a primary key, by which its rows could be taken in chunks", q.target.Name)
	}
	if table.HasHeirs && !q.target.Only {
		return nil, fmt.Errorf("the primary key of %s does not cover the tables that inherit from it; run a job for each table, with ONLY", q.target.Name)
	}
	columns := slices.Clone(table.PrimaryKey())
	isShardKey := func(name string) bool { return strings.EqualFold(name, shardKey) }
	for _, name := range columns {
		q.primary = append(q.primary, table.Column(name))
	}
	if shardKey != "" && !slices.ContainsFunc(columns, isShardKey) {
		columns = append(columns, shardKey)
	}
	for _, name := range columns {
		if err := q.checkKey(w, table.Column(name)); err != nil {
			return nil, err
		}
	}
	if err := q.checkEffects(w, table); err != nil {
		return nil, err
	}
	q.keys, q.shardKey = qualify(w, q.target, columns), slices.IndexFunc(columns, isShardKey)
	if q.segments, _ = w.Segments(q.listing(after(""))); q.segments == nil { // any error comes again
		q.filter = nil
		q.segments, err = w.Segments(q.listing(after("")))
	}
	if q.segments == nil && err == nil {
		err = fmt.Errorf("%s cannot be read shard by shard", q.target.Name)
	}
	return q, err
}

func checkChange(st statement) error {
	switch w := st.Write; {
	case w == nil || w.Verb != "update" && w.Verb != "delete" || st.writesInWith():
		return errors.New("riffle batch takes one UPDATE or DELETE")
	case len(w.From) != 1 || w.From[0].Kind != ast.Table || w.Deletes != nil:
		return errors.New("riffle batch changes one table by itself; bring other tables in with subqueries")
	case st.OrderBy != nil || st.Limit != nil || w.Returning != nil:
		return errors.New("riffle batch takes no ORDER BY, LIMIT or RETURNING, which would apply to each chunk")
	}
	return nil
}

// assigned are the columns that an UPDATE sets.
func (q *batchQuery) assigned() (columns []string) {
	for _, assignment := range q.Write.Set {
		for _, target := range assignment.Columns {
			target.Walk(func(e *ast.Expr) bool {
				if e.Kind == ast.Column {
					columns = append(columns, e.Names[len(e.Names)-1])
				}
				return true
			})
		}
	}
	return columns
}

// checkEffects refuses a statement that may move rows past the checkpoint, in either direction.
func (q *batchQuery) checkEffects(w *router.Worker, table *catalog.Table) error {
	cat, err := w.Catalog()
	if err != nil {
		return err
	}
	columns := q.assigned()
	if q.Write.Set == nil {
		columns = []string{catalog.RowsGo}
	}
	found := findEffects(cat, table, columns, q.text)
	if found.culprit != "" {
		return fmt.Errorf("%s may add rows to %s or change their primary key, so the job could miss a row or meet it twice; "+
			"run the statement by itself, or drop that for the time of the job", found.culprit, q.target.Name)
	}
	q.mayMove = found.runsCode && q.Write.Set != nil
	return nil
}

// checkKey refuses a column that would not lead to each row exactly once.
func (q *batchQuery) checkKey(w *router.Worker, column *catalog.Column) error {
	if q.Write.Set != nil && (column.Computed || column.Restamped) || slices.Contains(q.assigned(), column.Name) {
		return fmt.Errorf("riffle batch cannot change %s: it goes by that column, and would meet the rows again", column.Name)
	}
	query, cause := q.engine.KeyObstacle(column)
	if query == "" {
		return nil
	}
	found, err := value(w, query)
	if found != "" {
		return fmt.Errorf("riffle batch cannot go by the column %s: %s", column.Name, cause)
	}
	return err
}

// with is the statement's WITH clause, or empty.
func (q *batchQuery) with() string { return q.upTo(q.Write.Start) }

// listing is the query for the keys and cursors of the rows that meet a paging condition.
func (q *batchQuery) listing(condition string) string {
	head := ""
	if q.filter != nil {
		head = q.with()
	}
	return head + "SELECT " + strings.Join(q.keys, ", ") + ", riffle_cursor() FROM " + q.part(q.target.Span) +
		q.where(q.filter, condition) + " ORDER BY " + strings.Join(q.keys[:len(q.primary)], ", ")
}

func (q *batchQuery) counting() string {
	return q.with() + "SELECT count(*) FROM " + q.part(q.target.Span) + q.where(q.Write.Where)
}

// countingVisits counts the rows whose keys will be read.
func (q *batchQuery) countingVisits() string {
	if q.filter != nil {
		return q.counting()
	}
	return "SELECT count(*) FROM " + q.part(q.target.Span)
}

// matches are the conditions that pick a chunk, each a list of indexes of keys. One on the shard key alone routes it.
func (q *batchQuery) matches() [][]int {
	primary := make([]int, len(q.primary))
	for i := range primary {
		primary[i] = i
	}
	if q.shardKey < 0 || q.shardKey == 0 && len(q.primary) == 1 {
		return [][]int{primary}
	}
	return [][]int{{q.shardKey}, primary}
}

// maxChunk is the most rows whose keys fit the parameters of one statement.
func (q *batchQuery) maxChunk() int { return sqltext.MaxParams / len(slices.Concat(q.matches()...)) }

// among are the conditions for the rows with one of n keys.
func (q *batchQuery) among(n int, placeholder func(index int) string) (conditions []string) {
	used := 0
	for _, match := range q.matches() {
		params := make([]string, n*len(match))
		for i := range params {
			params[i] = placeholder(used + i)
		}
		if used += len(params); len(match) == 1 {
			conditions = append(conditions, q.keys[match[0]]+" IN ("+strings.Join(params, ", ")+")")
		} else {
			rows := q.engine.KeyRows(q.primary, slices.Collect(slices.Chunk(params, len(match))))
			conditions = append(conditions, "("+strings.Join(q.keys[:len(match)], ", ")+") IN ("+rows+")")
		}
	}
	return conditions
}

// locking is a query with a row for each of n keys that is still there.
func (q *batchQuery) locking(n int, placeholder func(index int) string) string {
	return "SELECT 1 FROM " + q.part(q.target.Span) + q.where(nil, q.among(n, placeholder)...) + " FOR UPDATE"
}

// change is the user's statement for the rows with one of n keys. It still has the user's condition, which may have ceased to hold.
func (q *batchQuery) change(n int, placeholder func(index int) string) string {
	end := q.target.End
	if set := q.Write.Set; set != nil {
		end = set[len(set)-1].End
	}
	return q.upTo(end) + q.where(q.Write.Where, q.among(n, placeholder)...)
}

// arguments binds the keys of a chunk to the parameters of among.
func (q *batchQuery) arguments(chunk *db.Static) (args []db.Value) {
	for _, match := range q.matches() {
		for _, row := range chunk.Left {
			for _, key := range match {
				args = append(args, db.Value{Data: row[key], Type: chunk.Head[key].Type, Binary: chunk.Head[key].Binary})
			}
		}
	}
	return args
}
