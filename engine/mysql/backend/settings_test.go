package backend

import (
	"reflect"
	"slices"
	"testing"

	"riffle/engine/mysql/wire"
	"riffle/internal/catalog"
	"riffle/internal/db"
	"riffle/internal/sqlerr"
)

func set(t *testing.T, c *Conn, before *db.Settings, sql string, names ...string) *db.Settings {
	t.Helper()
	c.Adopt(before)
	run(t, c, sql)
	after, err := c.Capture(before, names)
	check(t, err)
	return after
}

func TestSettingsFollowTheirClientAndNoOther(t *testing.T) {
	a, b := dial(t), dial(t)
	const show = `SELECT @@sql_mode, @@time_zone, @@collation_connection, @@character_set_results, @@div_precision_increment, @i, @u - 0, @d, @w / 4, @f / 3,
		HEX(@s), IF(@s IS NULL, '', COLLATION(@s)), HEX(@b), @` + "`odd name`"
	pristine, err := db.Strings(b, show)
	check(t, err)
	s := set(t, a, nil, "SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES,NO_AUTO_VALUE_ON_ZERO'), time_zone = '+03:00', div_precision_increment = 6",
		sqlMode, "time_zone", "div_precision_increment")
	s = set(t, a, s, "SET NAMES latin1 COLLATE latin1_bin, character_set_results = NULL", charsetClient, charsetResults, collationConnection)
	s = set(t, a, s, "SET @i = -1, @u = 18446744073709551615, @d = 1.50, @w = CAST(2 AS DECIMAL), @f = 0.1e0 + 0.2e0, "+
		"@s = _utf8mb4 X'C3A9275C' COLLATE utf8mb4_bin, @b = X'00FF', @'odd name' = ''", "@I", "@u", "@d", "@w", "@f", "@s", "@b", "@'odd name'")
	s = set(t, a, s, "SET sql_select_limit = 1", "sql_select_limit")
	s = set(t, a, s, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY", "transaction_isolation", "transaction_read_only")
	if s.Mode.DoubleQuotedStrings || s.ZeroGeneratesID || s.RowLimit != 1 || s.Isolation != db.ReadCommitted || !s.ReadOnly {
		t.Fatalf("%+v", s)
	}
	want, err := db.Strings(a, show)
	check(t, err)
	b.Adopt(s)
	expect(t, b, show, want[0]...)
	if again, err := b.Capture(s, []string{wire.AnySetting}); err != nil || again.Key != s.Key {
		t.Fatalf("got %+v, %v; want %+v", again, err, s)
	}
	b.Adopt(nil)
	expect(t, b, show, pristine[0]...)
	if s = set(t, a, s, "SET sql_select_limit = DEFAULT", wire.ToDefault+"sql_select_limit"); s.HasRowLimit {
		t.Fatal("the limit stayed")
	}
}

func TestHandshakeCollation(t *testing.T) {
	c := dial(t)
	asked := StartupSettings([]db.Setting{{Name: charsetClient, Value: "8"}, {Name: charsetResults, Value: "8"}, {Name: collationConnection, Value: "47"}})
	c.Adopt(asked)
	s, err := c.Capture(asked, nil)
	check(t, err)
	other := dial(t)
	other.Adopt(s)
	expect(t, other, "SELECT @@character_set_client, @@collation_connection", "latin1", "latin1_bin")
}

func TestChangesByStoredCodeAreFound(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE PROCEDURE sneak() BEGIN SET @hidden = 7; SET time_zone = '+05:00'; SET autocommit = 0; END")
	_, err := c.LoadCatalog()
	check(t, err)
	s := set(t, c, set(t, c, nil, "DO 0"), "CALL sneak()", wire.AnySetting)
	c.Adopt(nil)
	expect(t, c, "SELECT @hidden, @@time_zone = '+05:00', @@autocommit", "", "0", "1")
	c.Adopt(s)
	expect(t, c, "SELECT @hidden, @@time_zone", "7", "+05:00")
}

func TestTaintWipesAndAFailedAdoptRunsNothing(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE guarded (n int)", "SET @left = 1")
	collect(t, c.Start(&db.Query{SQL: "SELECT 1", Format: formats[1], Keep: true}))
	c.Taint()
	c.Adopt(nil)
	expect(t, c, "SELECT @left, @@net_write_timeout, DATABASE()", "", "31536000", "shop")
	collect(t, c.Start(&db.Query{SQL: "SELECT 1", Format: formats[1], Keep: true}))
	c.Adopt(newSettings(map[string]string{"time_zone": "'nowhere'"}))
	_, err := db.Exec(c, "INSERT INTO guarded VALUES (1)")
	expectCode(t, err, 1298)
	expect(t, dial(t), "SELECT COUNT(*) FROM guarded", "0")
}

func TestUnreadableCharacterSetIsRefused(t *testing.T) {
	c := dial(t)
	run(t, c, "SET character_set_results = utf16")
	if _, err := c.Capture(nil, []string{charsetResults}); !sqlerr.Is(err, sqlerr.Unsupported) {
		t.Fatal(err)
	}
	c.Adopt(nil)
	expect(t, c, "SELECT 'a'", "a")
}

func TestCatalog(t *testing.T) {
	c := dial(t)
	run(t, c, "CREATE TABLE parent (ID int unsigned AUTO_INCREMENT PRIMARY KEY)",
		`CREATE TABLE child (p int unsigned, k varchar(9) COLLATE utf8mb4_bin NOT NULL DEFAULT 'now()', name varchar(20), at datetime DEFAULT NOW(),
			twice int AS (LENGTH(k) * 2), unseen int INVISIBLE, UNIQUE KEY u (k, name(3)), KEY d (at DESC),
			CONSTRAINT fk FOREIGN KEY (p) REFERENCES parent (id) ON DELETE SET NULL)`,
		"CREATE SQL SECURITY INVOKER VIEW seen AS SELECT p FROM child",
		"CREATE TRIGGER logs AFTER INSERT ON child FOR EACH ROW INSERT INTO parent VALUES (NULL)",
		"CREATE FUNCTION Total() RETURNS int READS SQL DATA RETURN (SELECT COUNT(*) FROM child)")
	cat, err := c.LoadCatalog()
	check(t, err)
	find := func(name string) *catalog.Table {
		return cat.Find(catalog.Name{Name: name}, []string{cat.DefaultSchema})
	}
	id, child, total := find("parent").Column("id"), find("child"), cat.Functions["total"]
	k, index := child.Column("k"), func(name string) catalog.Index {
		return child.Indexes[slices.IndexFunc(child.Indexes, func(i catalog.Index) bool { return i.Name == name })]
	}
	for what, holds := range map[string]bool{
		"id":       id.Auto && id.Class == catalog.Integer && id.Max == 1<<32-1 && find("parent").Indexes[0].Primary,
		"key":      k.Class == catalog.Text && k.PadSpace && !k.Folds && k.NotNull && k.Length == 9 && !k.Unsteady,
		"columns":  child.Column("name").Folds && child.Column("twice").Computed && child.Column("unseen").Hidden,
		"default":  child.Column("at").Unsteady && !child.Column("at").Computed,
		"indexes":  index("u").Unique && slices.Equal(index("u").Columns, []string{"k", ""}) && index("d").Descending[0] && index("d").Ordered,
		"view":     find("seen").AsInvoker && find("seen").View != "" && len(find("seen").Columns) == 1,
		"trigger":  child.Triggers.Effects == catalog.Writes && slices.Contains(child.Triggers.Mentions, "parent"),
		"function": total.Effects == catalog.UserDefined|catalog.Volatile && slices.Contains(total.Mentions, "child"),
		"reference": reflect.DeepEqual(child.ForeignKeys, []catalog.ForeignKey{
			{Name: "fk", Columns: []string{"p"}, Table: find("parent").Name, References: []string{"id"}, Rewrites: true}}),
	} {
		if !holds {
			t.Errorf("%s is misread: %+v", what, child)
		}
	}
	if again, err := dial(t).LoadCatalog(); err != nil || !reflect.DeepEqual(cat, again) {
		t.Fatal("two readings differ", err)
	}
}

func TestSettingsInsideAnXATransaction(t *testing.T) {
	c := dial(t)
	s := set(t, c, nil, "DO 0")
	run(t, c, "CREATE TABLE undone (n int)", "XA START 'b'", "INSERT INTO undone VALUES (1)")
	c.Adopt(set(t, c, s, "SET time_zone = '+01:00', wait_timeout = 1", "wait_timeout", wire.AnySetting))
	c.Adopt(s)
	run(t, c, "XA END 'b'", "XA ROLLBACK 'b'")
	expect(t, c, "SELECT COUNT(*), @@time_zone = '+01:00', @@wait_timeout > 1 FROM undone", "0", "0", "1")
	if run(t, c, "SET autocommit = 0"); c.Idle() {
		t.Fatal("it could serve another client without autocommit")
	}
}
