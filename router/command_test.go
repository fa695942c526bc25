package router_test

import (
	"fmt"
	"strings"
	"testing"

	"riffle/internal/client"
	"riffle/internal/cluster/clustertest"
	"riffle/internal/config"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
	"riffle/internal/sqltext"
	"riffle/router"
)

// commandRig is a session before two shards, with direct connections to both.
type commandRig struct {
	*clustertest.Shards
	session client.Session
	direct  []db.Conn
}

func withCommands(test func(*commandRig)) func(*clustertest.Shards) {
	return func(s *clustertest.Shards) {
		cfg, err := config.Parse(fmt.Appendf(nil, `{engine: %s, shards: [{name: s0, url: %q}, {name: s1, url: %q}], pool: {size: 1, wait: 3s},
  tables: [{name: orders, key: user_id}, {name: notes, key: user_id}, {name: countries, reference: true}]}`, s.Engine, s.URLs[0], s.URLs[1]))
		s.Must(err)
		login := db.Login{User: localdb.User, Password: localdb.Password}
		r := &commandRig{Shards: s, direct: []db.Conn{s.Dial(0, login), s.Dial(1, login)}}
		for shard := range r.direct {
			r.ask(shard, "CREATE TABLE orders (user_id bigint, n int, code int, PRIMARY KEY (user_id, n))")
			r.ask(shard, "CREATE TABLE countries (id int PRIMARY KEY)")
			r.ask(shard, "INSERT INTO countries VALUES (1)")
		}
		r.ask(0, "CREATE TABLE lonely (n int)")
		r.ask(0, "INSERT INTO lonely VALUES (1), (2), (NULL)")
		r.ask(1, "INSERT INTO orders VALUES (9007199254740000, 1, 7), (9007199254740000, 2, 7)")
		proxy, err := router.Open(s.Context(), cfg, s.NewEngine().(router.Engine))
		s.Must(err)
		s.Cleanup(proxy.Close)
		r.session, err = proxy.Open(client.Hello{User: localdb.User})
		s.Must(err)
		s.Cleanup(r.session.Close)
		test(r)
	}
}

func (r *commandRig) ask(shard int, sql string) string {
	r.Helper()
	rows, err := db.Strings(r.direct[shard], sql)
	r.Must(err)
	return fmt.Sprint(rows)
}

func (r *commandRig) start(sql string, o client.Options) (db.Rows, error) {
	st, err := sqltext.Scan(sql, r.session.Settings().Mode)
	r.Must(err)
	return r.session.Run(st, o)
}

func rowsText(rows db.Rows) (text string, err error) {
	_, err = db.Each(rows, func(row db.Row) error {
		if text += fmt.Sprintf("%s", row); row[0] == nil {
			text += "null"
		}
		return nil
	})
	return text, err
}

func (r *commandRig) try(sql string) (string, error) {
	rows, err := r.start(sql, client.Options{Last: true})
	if err != nil {
		return "", err
	}
	return rowsText(rows)
}

func (r *commandRig) run(statements ...string) (last string) {
	r.Helper()
	for _, sql := range statements {
		var err error
		if last, err = r.try(sql); err != nil {
			r.Fatalf("%s: %v", sql, err)
		}
	}
	return last
}

func (r *commandRig) fails(sql string, words ...string) {
	r.Helper()
	_, err := r.try(sql)
	if err == nil {
		r.Fatalf("%s: it was accepted", sql)
	}
	r.Refused(err, words...)
}

// has checks on which shards a query works: "01", "0" or "".
func (r *commandRig) has(query, want string) {
	r.Helper()
	got := ""
	for shard, conn := range r.direct {
		if _, err := db.Exec(conn, query); err == nil {
			got += fmt.Sprint(shard)
		}
	}
	if got != want {
		r.Fatalf("%s works on shards %q, want %q", query, got, want)
	}
}

func TestCommands(t *testing.T) {
	clustertest.Run(t, []clustertest.Case{
		{Name: "DDL reaches the shards that it concerns", Run: withCommands(ddlReach)},
		{Name: "DDL that would misplace rows is refused", Run: withCommands(ddlGuards)},
		{Name: "DDL that fails on a later shard", Run: withCommands(ddlFailure)},
		{Name: "settings, tables and blocks", Run: withCommands(otherCommands)},
		{Name: "a held reply frees its connection", Run: withCommands(heldReplies)},
	})
}

func ddlReach(r *commandRig) {
	r.run("CREATE TABLE fresh (n int)", "ALTER TABLE lonely ADD m int", "CREATE INDEX by_m ON lonely (m)", "ALTER TABLE orders ADD m int",
		"CREATE TABLE copied AS SELECT n FROM lonely")
	r.has("SELECT n FROM fresh", "01")
	r.has("SELECT m FROM lonely", "0")
	r.has("SELECT m FROM orders", "01")
	r.has("SELECT n FROM copied", "0")
	r.fails("CREATE TABLE lonely (n int)", "exists")
	r.fails("ALTER TABLE orders ADD m int", r.Pick("42701", "42S21"))
	r.run("DROP TABLE lonely", "DROP TABLE orders")
	r.has("SELECT 1 FROM orders", "")

	r.run("BEGIN", "CREATE TABLE notes (user_id bigint)", "ALTER TABLE notes ADD UNIQUE (user_id)", "ROLLBACK")
	r.has("SELECT 1 FROM notes", r.Pick("", "01"))
}

func ddlGuards(r *commandRig) {
	for sql, word := range map[string]string{
		"CREATE UNIQUE INDEX by_n ON orders (n)":                  "unique_per_shard",
		"CREATE TABLE notes (user_id bigint, body int UNIQUE)":    "unique_per_shard",
		"CREATE TABLE notes (other bigint)":                       "user_id",
		"CREATE TABLE notes AS SELECT 1 AS user_id":               "INSERT",
		"CREATE TABLE copied AS SELECT * FROM orders":             "one shard's rows",
		"CREATE TEMPORARY TABLE copied AS SELECT * FROM orders":   "one shard's rows",
		"CREATE TEMPORARY TABLE orders (n int)":                   "hide",
		"ALTER TABLE orders DROP COLUMN user_id":                  "orders.user_id",
		"ALTER TABLE orders RENAME COLUMN user_id TO owner":       "orders.user_id",
		"ALTER TABLE orders RENAME TO sales":                      "listed",
		"ALTER TABLE lonely RENAME TO notes":                      "first shard",
		"ALTER TABLE countries ADD made text DEFAULT (version())": "copy",
	} {
		r.fails(sql, word)
	}
	r.has("SELECT 1 FROM notes", "")
	r.run("CREATE TABLE notes (user_id bigint)", r.Pick("ALTER TABLE notes ALTER user_id TYPE bigint", "ALTER TABLE notes MODIFY user_id bigint NOT NULL"))
}

func ddlFailure(r *commandRig) {
	const change = "ALTER TABLE orders ADD m int, ADD CONSTRAINT once UNIQUE (user_id, code)"
	r.fails(change, r.Pick("23505", "applied on s0 but failed on s1"))
	r.has("SELECT m FROM orders", r.Pick("", "0"))
	r.ask(1, "DELETE FROM orders WHERE n = 2")
	r.run(change)
	r.has("SELECT m FROM orders", "01")

	r.ask(1, "ALTER TABLE orders ADD odd text")
	r.fails("ALTER TABLE orders ADD odd int", "s1")
}

func otherCommands(r *commandRig) {
	if got := r.run(r.Pick("SET work_mem = '7MB'", "SET sort_buffer_size = 700000"), r.Pick("SHOW work_mem", "SHOW VARIABLES LIKE 'sort_buffer_size'")); !strings.Contains(got, "7") {
		r.Fatalf("the setting is %s", got)
	}
	r.fails("SET no_such_setting = 1", "no_such_setting")
	r.fails("CREATE TABEL t", r.Pick("42601", "42000"))
	r.fails(r.Pick("DO $$ BEGIN DELETE FROM orders; END $$", "SET sql_select_limit = (SELECT count(*) FROM orders)"), sqlerr.Unsupported, "orders")
	r.run(r.Pick("DO $$ BEGIN PERFORM count(*) FROM lonely; END $$", "SET @n = (SELECT count(*) FROM lonely)"))
	r.run(r.Pick("VACUUM orders", "ANALYZE TABLE orders"), "TRUNCATE lonely", "TRUNCATE orders")
	if got := r.ask(1, "SELECT n FROM orders") + r.ask(0, "SELECT n FROM lonely"); got != "[][]" {
		r.Fatalf("rows are left: %s", got)
	}
	r.run("CREATE TEMPORARY TABLE scratch (n int)", "ALTER TABLE scratch ADD m int", "DROP TABLE scratch")
	if r.Engine == localdb.Postgres {
		r.run("DO $$ BEGIN CREATE TYPE mood AS ENUM ('ok'); EXCEPTION WHEN duplicate_object THEN NULL; END $$", "CREATE INDEX CONCURRENTLY ON orders (code)")
		r.has("SELECT 'ok'::mood", "01")
		r.run("BEGIN", "LOCK TABLE lonely, orders, public.lonely IN ACCESS SHARE MODE")
		r.fails("VACUUM", sqlerr.InTransaction)
		r.fails("SHOW work_mem", sqlerr.FailedTransaction)
	} else {
		r.run("LOCK TABLES `lonely` READ /*!32311 LOCAL */, orders WRITE", "ALTER TABLE orders DISABLE KEYS", "UNLOCK TABLES")
		r.has("SELECT 1 FROM orders", "01")
	}
}

func heldReplies(r *commandRig) {
	r.run("BEGIN")
	rows, err := r.start("SELECT n FROM lonely", client.Options{Last: true, Paused: true, Hold: true})
	r.Must(err)
	_, err = rows.Next()
	r.Must(err)
	r.run("COMMIT", "TRUNCATE lonely")
	if rest, err := rowsText(rows); rest != "[2][]null" {
		r.Fatalf("the rest is %q, error %v", rest, err)
	}
}

func TestDDLOnShardsThatCannotPrepare(t *testing.T) {
	servers, err := localdb.StartMany(t.Context(), 2, localdb.Options{Engine: localdb.Postgres, Settings: map[string]string{"max_prepared_transactions": "0"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = localdb.StopAll(servers) })
	withCommands(func(r *commandRig) {
		r.ask(1, "ALTER TABLE orders ADD m int, ADD odd text") // as if an earlier try had got this far
		r.fails("ALTER TABLE orders ADD m int", "s1")
		r.has("SELECT m FROM orders", "1")
		r.ask(1, "ALTER TABLE orders DROP odd")
		r.run("BEGIN", "ALTER TABLE orders ADD m int", "CREATE TABLE fresh (n int)", "COMMIT")
		r.has("SELECT m FROM orders, fresh", "01")
	})(&clustertest.Shards{T: t, Engine: localdb.Postgres, URLs: []string{servers[0].URL(localdb.Database), servers[1].URL(localdb.Database)}})
}
