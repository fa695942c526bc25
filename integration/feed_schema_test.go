package integration

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

func (b feedBed) schemaChanges(t *testing.T) {
	c := b.unnamed.Connect(t)
	r := fromNow(t, c)
	c.Exec("BEGIN", "CREATE TABLE drafts (id bigint PRIMARY KEY, title varchar(20))", "INSERT INTO drafts VALUES (#{customer 2}, 'one')", "COMMIT")
	r.want("title", `drafts insert "one"`)
	c.Exec("ALTER TABLE drafts ADD COLUMN pages int", "UPDATE drafts SET pages = 2")
	r.want("pages", "drafts update 2")
	c.Exec("ALTER TABLE drafts RENAME COLUMN pages TO leaves", "ALTER TABLE drafts DROP COLUMN title", "UPDATE drafts SET leaves = 3")
	r.want("leaves", "drafts update 3")
	c.WantState("DROP TABLE drafts", "0A000")
	c.Exec("DELETE FROM drafts", "DROP TABLE drafts")
	r.want("title", "drafts delete")
	if b.Engine != testbed.Postgres {
		return
	}
	c.Exec("CREATE TABLE drafts (id bigint, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year)",
		"CREATE TABLE drafts_1 PARTITION OF drafts FOR VALUES IN (1)", "INSERT INTO drafts VALUES (#{customer 2}, 1)",
		"CREATE TABLE drafts_2 (LIKE drafts)", "ALTER TABLE drafts ATTACH PARTITION drafts_2 FOR VALUES IN (2)",
		"ALTER TABLE drafts_2 DISABLE TRIGGER ALL", "SET session_replication_role = replica", "UPDATE drafts SET year = 2",
		"RESET session_replication_role", "ALTER TABLE drafts DETACH PARTITION drafts_1", "DROP TABLE drafts_1")
	for _, sql := range []string{"TRUNCATE drafts_2", "DROP TABLE drafts_2", "ALTER TABLE drafts DETACH PARTITION drafts_2"} {
		c.WantState(sql, "0A000")
	}
	c.Exec("DELETE FROM drafts", "DROP TABLE drafts",
		"CREATE SCHEMA annex", "CREATE TABLE annex.notes (n int) PARTITION BY LIST (n)", "CREATE TABLE annex.part PARTITION OF annex.notes DEFAULT",
		"ALTER TABLE annex.notes RENAME TO away", "ALTER TABLE annex.away RENAME TO notes", "DROP SCHEMA annex CASCADE")
	r.want("year", "drafts insert 1", "drafts delete 1", "drafts insert 2", "drafts delete 2")
}

// values are exact, and do not depend on the writer's session.
func (b feedBed) values(t *testing.T) {
	c := b.named.Connect(t)
	r := fromNow(t, b.named.Connect(t))
	columns := []struct{ name, kind, value, want string }{
		{"id", "bigint PRIMARY KEY", "9007199254740993", "9007199254740993"},
		{"price", "decimal(30,10)", "12345678901234567890.0123456789", "12345678901234567890.0123456789"},
		{"ratio", "double precision", "0.30000000000000004", "0.30000000000000004"},
		{"title", b.Engine.Pick("text", "varchar(20) CHARACTER SET latin1"), `'Zoë "x"'`, `"Zoë \"x\""`},
		{"bytes", b.Engine.Pick("bytea", "blob"), b.Engine.Pick(`'\x00ff'`, "X'00ff'"), b.Engine.Pick(`"\\x00ff"`, `"00FF"`)},
		{"bits", "bit(3)", "B'101'", b.Engine.Pick(`"101"`, "5")},
		{"body", "json", `'{"a": [1, null]}'`, `{"a": [1, null]}`},
		{"missing", "int", "NULL", "null"},
		{"seen", b.Engine.Pick("timestamptz", "timestamp(6) NULL"), "'2024-05-06 09:08:09.123456'",
			b.Engine.Pick(`"2024-05-06T07:08:09.123456+00:00"`, `"2024-05-06T07:08:09.123456Z"`)},
		{"never", b.Engine.Pick("date", "timestamp NULL"), b.Engine.Pick("'infinity'", "0"), b.Engine.Pick(`"infinity"`, `"0000-00-00T00:00:00.000000Z"`)},
	}
	var definitions, values []string
	for _, column := range columns {
		definitions, values = append(definitions, column.name+" "+column.kind), append(values, column.value)
	}
	c.Exec("CREATE TABLE drafts ("+strings.Join(definitions, ", ")+")",
		b.Engine.Pick("SET TIME ZONE 'Europe/Oslo'; SET extra_float_digits = -3; SET bytea_output = escape", "SET time_zone = '+02:00', sql_mode = ''"),
		"INSERT INTO drafts VALUES ("+strings.Join(values, ", ")+")", "UPDATE drafts SET missing = NULL", "DELETE FROM drafts", "DROP TABLE drafts")
	changes := r.page("", testbed.Plain)
	if len(changes) != 3 {
		t.Fatalf("got %v, want three changes", changes)
	}
	for _, change := range changes {
		for _, column := range columns {
			if got := string(change.row[column.name]); got != column.want {
				t.Errorf("%s: %s is %s, want %s", change.operation, column.kind, got, column.want)
			}
		}
	}
}

// objectNames are spelled alike whatever the writer's search path, also where its other settings are the usual ones.
func (b feedBed) objectNames(t *testing.T) {
	if b.Engine != testbed.Postgres {
		return
	}
	c := b.named.Connect(t)
	r := fromNow(t, c)
	for _, column := range [][2]string{{"regclass", "stock"}, {"regclass[]", "{stock}"}, {"relation", "stock"}} {
		c.Exec("CREATE DOMAIN relation AS regclass", "CREATE TABLE drafts (id bigint PRIMARY KEY, source "+column[0]+")",
			"INSERT INTO drafts VALUES (1, '"+column[1]+"')", "DELETE FROM drafts", dropDrafts, "DROP DOMAIN relation")
		want := strings.NewReplacer("{", "[", "}", "]", "stock", `"public.stock"`).Replace(column[1])
		r.want("source", "drafts insert "+want, "drafts delete "+want)
	}
}

// includedColumns are no part of a primary key.
func (b feedBed) includedColumns(t *testing.T) {
	if b.Engine != testbed.Postgres {
		return
	}
	c := b.named.Connect(t)
	r := fromNow(t, c)
	c.Exec("CREATE TABLE drafts (pages int, id bigint, part int, PRIMARY KEY (id, part) INCLUDE (pages))", "INSERT INTO drafts VALUES (1, 1, 1)",
		"UPDATE drafts SET pages = 2", "UPDATE drafts SET part = 2", "DELETE FROM drafts", dropDrafts)
	r.want("pages", "drafts insert 1", "drafts update 2", "drafts delete 2", "drafts insert 2", "drafts delete 2")
}

func (b feedBed) deferrableKeys(t *testing.T) {
	if b.Engine != testbed.Postgres {
		return
	}
	const (
		columns  = " (id bigint, part int, CONSTRAINT place PRIMARY KEY (id, part)"
		redefine = "ALTER TABLE drafts DROP CONSTRAINT place, ADD CONSTRAINT place PRIMARY KEY (id, part)"
	)
	c, shard := b.named.Connect(t), b.ConnectShards(t)[1]
	c.WantState("CREATE TABLE drafts"+columns+" DEFERRABLE)", "0A000")
	c.Exec("CREATE TABLE loads" + columns + " INITIALLY DEFERRED)")
	if _, err := b.TryRiffle(t, b.Config()+"feed: {tables: [loads]}\n"); err == nil || !strings.Contains(err.Error(), "deferrable") {
		t.Fatalf("a table with a deferrable key in the feed: got %v", err)
	}
	c.Exec("DROP TABLE loads", "CREATE TABLE drafts"+columns+", UNIQUE (part, id) DEFERRABLE)")
	c.WantState(redefine+" DEFERRABLE", "0A000")

	r := fromNow(t, c)
	shard.Exec(redefine + " DEFERRABLE")
	c.WantState(r.query(""), "0A000")
	c.Exec(redefine)
	for _, probe := range []*testbed.Conn{c, b.unnamed.Connect(t)} {
		testbed.Eventually(t, "the cursor has expired", func() bool { return probe.Run(r.query(""), testbed.Plain).State == "72000" })
	}
	c.Exec(dropDrafts)
}

func (b feedBed) refusals(t *testing.T) {
	c := b.unnamed.Connect(t)
	for _, sql := range []string{"TRUNCATE wallets", "TRUNCATE journal", "DROP TABLE journal", "ALTER TABLE journal RENAME TO diary",
		b.Engine.Pick("ALTER TABLE journal SET UNLOGGED", "ALTER TABLE journal ENGINE = MyISAM")} {
		c.WantState(sql, "0A000")
	}
	if _, err := b.TryRiffle(t, b.Config()+"feed: {tables: [takings]}\n"); err == nil || !strings.Contains(err.Error(), "changes of takings") {
		t.Errorf("a view in the feed: got %v", err)
	}
	const child = " (id bigint PRIMARY KEY, weight int, FOREIGN KEY (weight) REFERENCES couriers (id) ON DELETE CASCADE)"
	if b.Engine == testbed.MySQL {
		c.WantState("CREATE TABLE drafts"+child, "0A000")
		c.Exec("CREATE TABLE loads" + child)
		if _, err := b.TryRiffle(t, b.Config()+"feed: {tables: [loads]}\n"); err == nil || !strings.Contains(err.Error(), "CASCADE") {
			t.Errorf("a table with a cascade in the feed: got %v", err)
		}
		c.Exec("DROP TABLE loads")
		return
	}
	c.Exec("CREATE TABLE drafts"+child, "INSERT INTO couriers (id, name) VALUES (7, 'Ida')", "INSERT INTO drafts VALUES (#{customer 2}, 7)")
	r := fromNow(t, c)
	b.ConnectShards(t)[1].WantState("TRUNCATE drafts", "0A000")
	c.Exec("DELETE FROM couriers", "DROP TABLE drafts")
	if got := r.page(" AND table_name = 'drafts' AND operation = 'delete'", testbed.Plain); len(got) != 1 {
		t.Errorf("a cascade was listed as %v", got)
	}
}

func (b feedBed) dumps(t *testing.T) {
	host, port, _ := net.SplitHostPort(b.named.Address)
	dump := exec.CommandContext(t.Context(), "pg_dump", "--schema-only", b.named.URL)
	if b.Engine == testbed.MySQL {
		dump = exec.CommandContext(t.Context(), "mysqldump", "--no-defaults", "--no-data", "--single-transaction", "--no-tablespaces",
			"-h", host, "-P", port, "-u", localdb.User, "-p"+localdb.Password, localdb.Database)
	}
	text, err := dump.CombinedOutput()
	if err != nil || !strings.Contains(string(text), "wallets") || strings.Contains(string(text), "feed") {
		t.Errorf("%v: the dump must have the tables and nothing of the feed:\n%s", err, text)
	}
}

// lostTrigger drops a trigger behind Riffle's back. The next read must notice.
func (b feedBed) lostTrigger(t *testing.T) {
	c, shard := b.named.Connect(t), b.ConnectShards(t)[1]
	r := fromNow(t, c)
	if b.Engine == testbed.Postgres {
		shard.Exec(`DROP TRIGGER "!riffle_feed" ON wallets`)
	} else {
		shard.Exec("DROP TRIGGER " + shard.Value("SELECT trigger_name FROM information_schema.triggers"+
			" WHERE event_object_table = 'wallets' AND event_manipulation = 'INSERT'"))
	}
	shard.Exec(addWallet(far(80), 1))
	c.Exec("CREATE TABLE bystander (id int PRIMARY KEY)", "DROP TABLE bystander") // must not close the hole unnoticed
	c.WantState(r.query(""), "72000")
	r = fromNow(t, c)
	c.Exec(addWallet(far(81), 2))
	r.want("coins", "wallets insert 2")
}
