package sqlrewrite_test

import (
	"testing"

	"riffle/internal/catalog"
)

func TestNoLookupsInPartitions(t *testing.T) {
	schema, part := shopSchema(t), table("old_orders", "id:int+ user_id:int!", "id")
	part.Parent = catalog.Name{Schema: "shop", Name: "orders"}
	schema.Catalog.Tables[part.Name] = part
	if plan, _, err := makePlan(schema, "postgres", "SELECT * FROM orders WHERE id = 1"); err != nil {
		t.Fatal(err)
	} else if plan.Lookup {
		t.Error("it may share a transaction with lookups that lock other partitions")
	}
}

func TestLookups(t *testing.T) {
	schema := shopSchema(t)
	for sql, want := range map[string]bool{
		"SELECT * FROM orders WHERE id = 1":                                                      true,
		"SELECT o.id FROM orders o WHERE o.id = 1 AND shipped_at IS NULL LIMIT 1":                true,
		"SELECT reading FROM events WHERE device = 'a' AND seq = 2":                              true,
		"SELECT * FROM orders o JOIN users u ON u.id = o.user_id WHERE o.id = 1":                 true,
		"SELECT * FROM orders WHERE user_id = 1":                                                 false,
		"SELECT reading FROM events WHERE device = 'a'":                                          false,
		"SELECT * FROM users u JOIN orders o ON u.id = o.user_id WHERE u.id = 1":                 false,
		"SELECT * FROM orders WHERE id = 1 OR id = 2":                                            false,
		"SELECT * FROM orders WHERE id = 1 FOR UPDATE":                                           false,
		"SELECT * FROM orders WHERE id = 1 LIMIT 1 OFFSET 1":                                     false,
		"SELECT now(), id FROM orders WHERE id = 1":                                              false,
		"SELECT id, (SELECT email FROM users WHERE users.id = user_id) FROM orders WHERE id = 1": false,
		"SELECT * FROM paid WHERE id = 1":                                                        false,
		"SELECT * FROM settings WHERE name = 'a'":                                                false,
		"DELETE FROM orders WHERE id = 1":                                                        false,
	} {
		for _, engine := range []string{"postgres", "mysql"} {
			if plan, _, err := makePlan(schema, engine, sql); err != nil {
				t.Errorf("%s: %s: %v", engine, sql, err)
			} else if plan.Lookup != want {
				t.Errorf("%s: %s: got %t, want %t", engine, sql, plan.Lookup, want)
			}
		}
	}
}
