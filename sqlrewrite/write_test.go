package sqlrewrite_test

import (
	"strings"
	"testing"

	"riffle/internal/db"
	"riffle/internal/sqltext"
	"riffle/sqlrewrite"
)

func planInsert(t *testing.T, engine, sql string) (*sqlrewrite.RowWrite, *sqlrewrite.Values) {
	t.Helper()
	dialect, mode := engineNamed(engine)
	st, err := sqltext.Scan(sql, mode)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := sqlrewrite.Make(sqlrewrite.Request{Shape: string(st.Shape), Schema: shopSchema(t), Dialect: dialect,
		Settings: &db.Settings{Mode: mode, SearchPath: []string{"shop"}}})
	if err != nil {
		t.Fatal(err)
	}
	return plan.Write.Rows, &sqlrewrite.Values{Dialect: dialect, Mode: mode, Literals: st.Literals}
}

func TestPreparedInsertIsRenderedWithoutAllocation(t *testing.T) {
	w, v := planInsert(t, "postgres", "INSERT INTO orders (user_id, status) VALUES ($1, $2) RETURNING id")
	v.Args = []db.Value{v.Dialect.Literal(sqltext.Int64, []byte("7")), {Data: []byte("new")}}
	var rows sqlrewrite.NewRows
	var q db.Query
	allocations := testing.AllocsPerRun(20, func() {
		rows.Reset(w.Target, w.Count)
		w.Read(&rows, v, nil)
		*rows.Cell(0, 1) = sqlrewrite.Cell{Scalar: db.Scalar{Kind: db.Integer, Int: 42}, State: sqlrewrite.Generated}
		if _, err := w.Render(&q, v, &rows, []int{0}); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 || !q.Keep || len(q.Args) != 3 || string(q.Args[2].Data) != "42" {
		t.Errorf("%v allocations for %+v", allocations, q)
	}
}

func TestLongInsertIsPlannedInLinearSpace(t *testing.T) {
	cost := func(rows int) float64 {
		sql := "INSERT INTO events VALUES ('d', 1, -2)" + strings.Repeat(", ('d', 1, now())", rows)
		return testing.AllocsPerRun(1, func() { planInsert(t, "mysql", sql) })
	}
	if short, long := cost(1000), cost(10_000); long > 11*short {
		t.Errorf("1,000 rows took %v allocations, and 10,000 took %v", short, long)
	}
}
