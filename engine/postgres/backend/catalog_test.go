package backend

import (
	"math"
	"slices"
	"strings"
	"testing"

	"riffle/internal/catalog"
	"riffle/internal/db"
)

const shop = `
CREATE DOMAIN code AS char(2);
CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, country code, seen timestamptz DEFAULT now(), twice int8 GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE orders (id serial, user_id bigint NOT NULL REFERENCES users ON DELETE SET NULL, note text DEFAULT lower('A')) PARTITION BY HASH (user_id);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE INDEX recent ON orders (id DESC, lower(note)) INCLUDE (user_id) WHERE id > 0;
CREATE VIEW named AS SELECT id FROM users;
CREATE FUNCTION spend(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN UPDATE orders SET id = n; SET LOCAL app.spent = 1; RETURN 1; END $$;
CREATE FUNCTION known(a bigint, b bigint) RETURNS bool STABLE LANGUAGE sql RETURN EXISTS (SELECT FROM users WHERE id = a);
CREATE OPERATOR <<< (leftarg = bigint, rightarg = bigint, function = known);
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.seen := current_timestamp; RETURN NEW; END $$;
CREATE TRIGGER stamp BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION stamp();
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON orders USING (known(user_id, 0));
CREATE TEMP TABLE scratch ()`

func TestLoadCatalog(t *testing.T) {
	conns := shards(t, 2, shop)
	cat, err := conns[0].LoadCatalog()
	check(t, err)
	same(t, conns[0].Idle(), true)
	public := func(name string) catalog.Name { return catalog.Name{Schema: "public", Name: name} }
	users, orders := cat.Tables[public("users")], cat.Tables[public("orders")]
	same(t, len(cat.Tables), 4)
	same(t, cat.DefaultSchema, "public")
	same(t, users.Columns, []catalog.Column{
		{Name: "id", Type: "bigint", Class: catalog.Integer, Max: math.MaxInt64, NotNull: true, Auto: true, Always: true, Sequence: public("users_id_seq")},
		{Name: "country", Type: "public.code", Class: catalog.Text, Length: 2, PadSpace: true},
		{Name: "seen", Type: "timestamp with time zone", Default: "now()", Unsteady: true},
		{Name: "twice", Type: "bigint", Class: catalog.Integer, Max: math.MaxInt64, Computed: true},
	})
	same(t, *orders.Column("id"), catalog.Column{Name: "id", Type: "integer", Class: catalog.Integer, Max: math.MaxInt32, NotNull: true, Auto: true, Sequence: public("orders_id_seq")})
	same(t, orders.Column("note").Unsteady, false)
	same(t, users.Indexes, []catalog.Index{{Name: "users_pkey", Columns: []string{"id"}, Descending: []bool{false}, Primary: true, Unique: true, Ordered: true}})
	same(t, orders.Indexes, []catalog.Index{{Name: "recent", Columns: []string{"id", ""}, Descending: []bool{true, false}, Partial: true, Ordered: true}})
	same(t, orders.ForeignKeys, []catalog.ForeignKey{{Name: "orders_user_id_fkey", Columns: []string{"user_id"}, Table: public("users"), References: []string{"id"}, Rewrites: true}})
	same(t, cat.Tables[public("orders_0")].Parent, public("orders"))
	same(t, strings.HasSuffix(cat.Tables[public("named")].View, "FROM public.users"), true)
	same(t, users.Triggers.Effects, catalog.Clock)
	same(t, orders.RowSecurity && slices.Contains(orders.Policies.Mentions, "known"), true)
	for name, effects := range map[string]catalog.Effects{
		"spend": catalog.UserDefined | catalog.Volatile | catalog.Writes | catalog.SetsSettings, "<<<": catalog.UserDefined,
		"total": catalog.UserDefined | catalog.Aggregate, "sum": catalog.Aggregate, "unnest": catalog.SetReturning, "random": catalog.Volatile,
		"now": catalog.Clock, "pg_advisory_lock": catalog.Volatile | catalog.Pins | catalog.FirstShard, "format_type": catalog.FirstShard,
	} {
		if got := cat.Functions[name]; got == nil || got.Effects != effects {
			t.Errorf("%s: got %+v, want effects %d", name, got, effects)
		}
	}
	same(t, slices.Contains(cat.Functions["<<<"].Mentions, "users"), true)
	same(t, cat.Functions["lower"], nil)

	// Another shard, in a transaction and under other settings, reads the same and is left as it was.
	c := conns[1]
	login := logIn(t, c, db.Setting{Name: "quote_all_identifiers", Value: "on"}, db.Setting{Name: "search_path", Value: "elsewhere, public"})
	c.Queue("BEGIN")
	again, err := c.LoadCatalog()
	check(t, err)
	same(t, again, cat)
	same(t, value(t, c, "SHOW search_path"), "elsewhere, public")
	spent, _ := valueOf(set(t, c, login, "SELECT spend(1)").Changed, "app.spent")
	same(t, spent, "1")
}
