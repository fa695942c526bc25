package sqlrewrite_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"riffle/engine/mysql"
	"riffle/engine/postgres"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/shardmap"
	"riffle/sqlrewrite"
)

// table reads columns such as "id:int!", where ! is NOT NULL and + is generated. The first index is the primary key.
func table(name, columns string, indexes ...string) *catalog.Table {
	t := &catalog.Table{Name: catalog.Name{Schema: "shop", Name: name}}
	for field := range strings.FieldsSeq(columns) {
		column, kind, _ := strings.Cut(field, ":")
		class := map[string]catalog.Class{"int": catalog.Integer, "text": catalog.Text}[strings.Trim(kind, "!+")]
		t.Columns = append(t.Columns, catalog.Column{Name: column, Type: strings.Trim(kind, "!+"), Class: class, Max: 1<<63 - 1,
			NotNull: strings.ContainsAny(kind, "!+"), Auto: strings.Contains(kind, "+")})
	}
	for i, index := range indexes {
		t.Indexes = append(t.Indexes, catalog.Index{Name: strings.ReplaceAll(index, " ", "_"), Columns: strings.Fields(index), Primary: i == 0, Unique: i == 0, Ordered: true})
	}
	return t
}

func shopSchema(t testing.TB) *shardmap.Schema {
	layout, err := shardmap.ParseLayout(shardmap.DefaultLayout)
	if err != nil {
		t.Fatal(err)
	}
	m, err := shardmap.New(layout, []shardmap.Shard{{Name: "s0"}, {Name: "s1"}, {Name: "s2"}, {Name: "s3"}}, []shardmap.Table{
		{Name: catalog.Name{Name: "users"}, Key: "id"},
		{Name: catalog.Name{Name: "orders"}, Key: "user_id", ID: "id"},
		{Name: catalog.Name{Name: "events"}, Key: "device", Placement: shardmap.Hash},
		{Name: catalog.Name{Name: "countries"}, Placement: shardmap.Reference},
	})
	if err != nil {
		t.Fatal(err)
	}
	revenue, paid := table("revenue", "status:text total:numeric"), table("paid", "id:int user_id:int")
	revenue.View = "SELECT status, sum(amount) AS total FROM shop.orders GROUP BY status"
	paid.View = "SELECT id, user_id FROM shop.orders WHERE status = 'paid'"
	c := &catalog.Catalog{DefaultSchema: "shop", SystemSchemas: []string{"information_schema"}, Tables: map[catalog.Name]*catalog.Table{},
		Functions: map[string]*catalog.Function{
			"random": {Effects: catalog.Volatile}, "now": {Effects: catalog.Clock}, "unnest": {Effects: catalog.SetReturning},
			"spent": {Effects: catalog.UserDefined, Mentions: []string{"orders"}},
		}}
	for name := range strings.FieldsSeq("count sum avg min max string_agg") {
		c.Functions[name] = &catalog.Function{Effects: catalog.Aggregate}
	}
	for _, entry := range []*catalog.Table{revenue, paid,
		table("users", "id:int+ email:text! country:text! born:date", "id"),
		table("orders", "id:int+ user_id:int! status:text! amount:numeric! created_at:timestamp! shipped_at:timestamp", "id", "created_at id", "shipped_at id"),
		table("events", "device:text! seq:int! reading:int", "device seq"),
		table("countries", "code:text! name:text!", "code"),
		table("settings", "name:text! value:text", "name"),
	} {
		c.Tables[entry.Name] = entry
	}
	return shardmap.NewSchema(m, c)
}

func engineNamed(name string) (sqlrewrite.Dialect, sqltext.Mode) {
	if name == "mysql" {
		return mysql.New(), sqltext.Mode{Backticks: true, BackslashEscapes: true, DoubleQuotedStrings: true, PipesAreOr: true}
	}
	return postgres.New(), sqltext.Mode{}
}

// makePlan gives a statement's plan, and its literals.
func makePlan(schema *shardmap.Schema, engine, sql string) (*sqlrewrite.Plan, *sqlrewrite.Values, error) {
	dialect, mode := engineNamed(engine)
	st, err := sqltext.Scan(sql, mode)
	if err != nil || st == nil || !st.Plannable {
		return nil, nil, errors.Join(err, errors.New("not a query or a write"))
	}
	plan, err := sqlrewrite.Make(sqlrewrite.Request{Shape: string(st.Shape), Schema: schema, Dialect: dialect,
		Settings: &db.Settings{Mode: mode, SearchPath: []string{"shop"}}})
	return plan, &sqlrewrite.Values{Dialect: dialect, Mode: mode, Literals: st.Literals}, err
}

// explain describes the plan that a statement's literals choose.
func explain(schema *shardmap.Schema, engine, sql string) ([]string, error) {
	plan, values, err := makePlan(schema, engine, sql)
	if err != nil {
		return nil, err
	}
	shardsOf := func(place sqlrewrite.Place) (shards []int) {
		if place.Split {
			shards = schema.Map.AppendShards(nil, place.Need.Slots(schema.Map, values))
		}
		if place.First && (len(shards) == 0 || shards[0] != 0) {
			shards = append([]int{0}, shards...)
		}
		return shards
	}
	x := sqlrewrite.Explainer{Values: values, Where: func(place sqlrewrite.Place) string {
		if shards := shardsOf(place); shards != nil {
			return fmt.Sprint("shards ", shards)
		}
		return "any shard"
	}}
	switch {
	case plan.Write != nil:
		return explainWrite(x, schema.Map, plan, func(place sqlrewrite.Place) bool { return len(shardsOf(place)) <= 1 })
	case len(shardsOf(plan.Place)) > 1 || plan.Paged:
		if plan.Refusal != nil {
			return nil, plan.Refusal
		}
		return x.Read(plan.Read), nil
	case plan.Route != nil:
		return []string{"Route to " + x.Where(plan.Place), "  " + x.Text(plan.Route)}, nil
	}
	return []string{"Route to " + x.Where(plan.Place)}, nil
}

func explainWrite(x sqlrewrite.Explainer, m *shardmap.Map, plan *sqlrewrite.Plan, isOne func(sqlrewrite.Place) bool) (lines []string, err error) {
	w := plan.Write
	for width := 1; plan.Write.Widths != nil && width < 10 && w.Rows == nil; width++ {
		w = plan.Write.Widths.Plan(width)
	}
	switch c := w.Change; {
	case w.Refusal != nil:
		return nil, w.Refusal
	case w.Step != nil && w.Step.Whole && isOne(plan.Place):
		lines = []string{"Route to " + x.Where(plan.Place)}
	case w.Step != nil:
		lines, err = x.Step(w.Step), w.Step.OneShardOnly
	case c == nil:
		lines = x.Placed(w.Rows)
	case isOne(c.Whole):
		if lines = []string{"Route to " + x.Where(c.Whole)}; !c.KeepsSlots(m, x.Values) {
			lines = append(lines, "  "+x.Text(c.Guarded))
		}
	case c.OneShardOnly != nil && c.ByKeys == nil:
		return nil, c.OneShardOnly
	default:
		lines = x.Change(c)
	}
	return append(lines, x.Frozen(w)...), err
}

// TestGoldenPlans checks the files in testdata. Regenerate them with -rewrite, and review the difference.
func TestGoldenPlans(t *testing.T) {
	schema := shopSchema(t)
	datadriven.Walk(t, "testdata/plans", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			lines, err := explain(schema, d.Cmd, d.Input)
			if err != nil {
				e := sqlerr.From(err)
				return fmt.Sprintf("error %s: %s\ncause: %s\nhint: %s\n", e.SQLState, e.Message, e.Cause, e.Hint)
			}
			return strings.Join(lines, "\n") + "\n"
		})
	})
}

// FuzzPlan checks that no text makes the parser or the planner panic, and that no marker is lost in a plan.
func FuzzPlan(f *testing.F) {
	schema := shopSchema(f)
	f.Add("SELECT u.id, count(*) FROM users u LEFT JOIN orders o ON o.user_id = u.id WHERE riffle_after($1) GROUP BY 1 ORDER BY 2 LIMIT 3", false)
	f.Add("WITH RECURSIVE t(n) AS (SELECT id FROM users UNION SELECT n + 1 FROM t) SELECT * FROM t JOIN revenue ON n = total", false)
	f.Add("SELECT DISTINCT status, (SELECT max(x) FROM events) FROM orders NATURAL JOIN settings ORDER BY 1 LIMIT 2, 3", true)
	f.Add("UPDATE orders SET amount = 1 WHERE id IN (SELECT id FROM orders ORDER BY amount LIMIT 2)", false)
	f.Add("INSERT INTO orders (user_id, status) VALUES (1, 'a'), (2, DEFAULT) ON DUPLICATE KEY UPDATE status = VALUES(status)", true)
	f.Fuzz(func(t *testing.T, sql string, backticks bool) {
		lines, _ := explain(schema, map[bool]string{true: "mysql", false: "postgres"}[backticks], sql)
		if text := strings.Join(lines, "\n"); strings.Contains(text, "\x00") && !strings.Contains(sql, "\x00") {
			t.Fatalf("a marker is left in %q", text)
		}
	})
}
