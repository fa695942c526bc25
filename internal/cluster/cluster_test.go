package cluster_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"riffle/cursor"
	"riffle/internal/catalog"
	"riffle/internal/cluster"
	"riffle/internal/cluster/clustertest"
	"riffle/internal/db"
	"riffle/internal/localdb"
	"riffle/internal/sqlerr"
	"riffle/shardmap"
)

type shards = clustertest.Shards

const (
	createOrders = "CREATE TABLE orders (id bigint PRIMARY KEY, user_id bigint)"
	listOrders   = "tables: [{name: orders, key: user_id, id: id}]\n"
	onSecond     = int64(512) << 43
)

func TestCluster(t *testing.T) {
	clustertest.Run(t, []clustertest.Case{
		{Name: "several start at once", Run: severalStartAtOnce},
		{Name: "misplacing configs", Run: misplacingConfigs},
		{Name: "adoption", Run: adoption},
		{Name: "tables change", Run: tablesChange},
		{Name: "schema changes", Run: schemaChanges},
		{Name: "locked tables", Run: lockedTables},
		{Name: "on MySQL, tables that DDL holds", Run: tablesUnderDDL},
		{Name: "other logins", Run: otherLogins},
		{Name: "a burst of borrowers", Run: burstOfBorrowers},
		{Name: "a break during set-up", Run: breakDuringSetUp},
		{Name: "first shard down", Run: firstShardDown},
	})
}

func schemaOf(s *shards, c *cluster.Cluster) *shardmap.Schema {
	s.Helper()
	schema, err := c.Schema()
	s.Must(err)
	return schema
}

func find(schema *shardmap.Schema, table string) *catalog.Table {
	return schema.Catalog.Tables[catalog.Name{Schema: schema.Catalog.DefaultSchema, Name: table}]
}

func refused(s *shards, config string, words ...string) {
	s.Helper()
	_, err := s.TryOpen(config)
	s.Refused(err, words...)
}

func requireSameKeys(s *shards, a, b *cluster.Cluster) {
	s.Helper()
	token := a.Sealer().Append(nil, cursor.Binding{}, &cursor.Position{}, time.Time{})
	if _, err := b.Sealer().Open(token, cursor.Binding{}, nil, time.Now()); err != nil || a.ID() != b.ID() {
		s.Fatalf("clusters %s and %s: %v", a.ID(), b.ID(), err)
	}
}

func severalStartAtOnce(s *shards) {
	var group errgroup.Group
	clusters := make([]*cluster.Cluster, 4)
	for i := range clusters {
		group.Go(func() (err error) {
			clusters[i], err = s.TryOpen(listOrders)
			return err
		})
	}
	s.Must(group.Wait())
	for _, c := range clusters {
		requireSameKeys(s, clusters[0], c)
		s.Must(c.CanPrepare(1))
	}
}

func misplacingConfigs(s *shards) {
	s.Open("").Close()
	refused(s, "ids: {layout: 'slot:10,seq:40'}", "placed by the id layout slot:10,seq:43")
	right := s.URLs
	s.URLs = []string{right[1], right[0]}
	refused(s, "", "shard s0", "holds slots 512-1023")
	s.URLs = right[:1]
	refused(s, "", "shard s0", "one of 2 shards")
	s.URLs = []string{strings.Replace(right[0], localdb.Password, "wrong", 1)}
	refused(s, "", "shard s0", "28")

	s.URLs = right
	c := s.Open("")
	s.Exec(1, "DROP TABLE "+c.OwnTable("state"))
	s.Eventually(func() error {
		if c.Verified(1) == nil {
			return errors.New("a database with no record is still in use")
		}
		return nil
	})
	refused(s, "", "shard s1", "no record")
}

func adoption(s *shards) {
	s.ExecAll(createOrders, "CREATE TABLE countries (code char(2) PRIMARY KEY)", "INSERT INTO countries VALUES ('NZ')")
	const tables = "tables: [{name: countries, reference: true}, {name: orders, key: user_id, id: id}]"
	s.Exec(0, "INSERT INTO orders VALUES (1, -5), (2, NULL)")
	for row, cause := range map[string]string{
		"(3, 3)":                         "user_id belongs to slot 0, on shard s0",
		"(3, NULL)":                      "user_id is NULL",
		fmt.Sprintf("(3, %d)", onSecond): "its id in slot 0",
		fmt.Sprintf("(%d, %d)", onSecond, int64(513)<<43): "but its id in slot 512",
	} {
		s.Exec(1, "DELETE FROM orders", "INSERT INTO orders VALUES "+row)
		refused(s, tables, "shard s1", cause)
	}
	s.Exec(1, "DELETE FROM orders", fmt.Sprintf("INSERT INTO orders VALUES (%d, %[1]d)", onSecond))
	refused(s, listOrders, "countries", "not listed")
	refused(s, "tables: [{name: countries, reference: true}, {name: orders, key: id, placement: hash}]", "belongs to slot")
	s.Exec(1, "UPDATE countries SET code = 'DE'")
	refused(s, tables, "same rows")
	s.ExecAll("UPDATE countries SET code = 'NZ'", "ALTER TABLE orders ADD email varchar(9), ADD CONSTRAINT one_email UNIQUE (email)")
	refused(s, tables, "unique_per_shard: [one_email]")
	s.Open(strings.Replace(tables, "id: id", "id: id, unique_per_shard: [one_email]", 1))
}

func tablesChange(s *shards) {
	s.ExecAll(createOrders)
	old := s.Open("")
	s.Exec(0, fmt.Sprintf("INSERT INTO orders VALUES (%d, %[1]d)", onSecond))
	refused(s, listOrders, "shard s0", "belongs to slot 512")
	s.Exec(0, "DELETE FROM orders")
	s.Open(listOrders)
	if schema := schemaOf(s, old); schema.Placement(find(schema, "orders")) == nil {
		s.Fatal("a running Riffle does not follow the new placement")
	}
	s.Exec(1, fmt.Sprintf("INSERT INTO orders VALUES (%d, %[1]d)", onSecond))
	refused(s, "tables: [{name: orders, key: id}]", "shard s1", "by the bits of user_id")
	refused(s, "", "shard s1", "not listed")
	s.Open("tables: [{name: ORDERS, key: User_ID, id: ID}]")
}

func schemaChanges(s *shards) {
	a, b := s.Open(listOrders), s.Open(listOrders)
	for i := range 3 {
		s.ExecAll(fmt.Sprintf("CREATE TABLE t%d (id int)", i))
		s.Must(a.SchemaChanged())
		if find(schemaOf(s, a), fmt.Sprint("t", i)) == nil || find(schemaOf(s, b), fmt.Sprint("t", i)) == nil {
			s.Fatal("a Riffle plans from the old catalog")
		}
	}
	before := schemaOf(s, b)
	if again, err := b.Reload(); again != before {
		s.Fatalf("an unchanged catalog got a new schema: %v", err)
	}
	s.ExecAll(createOrders)
	if after, err := b.Reload(); err != nil || find(after, "orders") == nil || after.Epoch == before.Epoch {
		s.Fatalf("DDL that bypassed Riffle was missed: %v", err)
	}
	if allocs := testing.AllocsPerRun(1000, func() { _, _ = b.Schema() }); allocs > 0 {
		s.Errorf("%v allocations", allocs)
	}
}

// Postgres locks a table to print anything that names it.
func lockedTables(s *shards) {
	s.ExecAll("CREATE TABLE busy (id serial PRIMARY KEY, old int)", "CREATE VIEW of_busy AS SELECT id, old FROM busy")
	if s.Engine == localdb.Postgres {
		s.ExecAll("CREATE POLICY own ON busy USING (id > 0)", "CREATE RULE keep AS ON DELETE TO busy DO INSTEAD UPDATE busy SET old = 1",
			"CREATE FUNCTION total() RETURNS bigint RETURN (SELECT count(*) FROM busy)")
	}
	c, holder := s.Open(""), s.Dial(0, clustertest.Admin)
	before := schemaOf(s, c)
	holder.Queue("BEGIN")
	_, err := db.Exec(holder, s.Pick("LOCK TABLE busy", "LOCK TABLES busy WRITE"))
	s.Must(err)
	s.ExecAll("CREATE TABLE other (id int)")
	s.Must(c.SchemaChanged())
	after := schemaOf(s, c)
	if find(after, "other") == nil {
		s.Fatal("a Riffle plans from the old catalog")
	}
	for _, table := range []string{"busy", "of_busy"} {
		if !reflect.DeepEqual(find(before, table), find(after, table)) || !reflect.DeepEqual(before.Catalog.Functions, after.Catalog.Functions) {
			s.Errorf("under the lock, %s reads as %+v", table, find(after, table))
		}
	}
	holder.Close()
	s.ExecAll("ALTER TABLE busy RENAME COLUMN old TO renamed", s.Pick("SELECT", "ALTER VIEW of_busy AS SELECT renamed FROM busy"))
	s.Must(c.SchemaChanged())
	if view := find(schemaOf(s, c), "of_busy").View; !strings.Contains(view, "renamed") {
		s.Errorf("after a rename the view reads as %s", view)
	}
}

// holdByDDL has a RENAME on the first shard take a table, and then wait. In the end it leaves all as it was.
func holdByDDL(s *shards, table string) (release func()) {
	reader, renamer, watcher := s.Dial(0, clustertest.Admin), s.Dial(0, clustertest.Admin), s.Dial(0, clustertest.Admin)
	reader.Queue("BEGIN")
	_, err := db.Exec(reader, "SELECT * FROM z_last")
	s.Must(err)
	reply := renamer.Start(&db.Query{SQL: fmt.Sprintf("RENAME TABLE %s TO t1, t1 TO %[1]s, z_last TO t2, t2 TO z_last", table)})
	renamer.Flush()
	s.Eventually(func() error {
		if rows, err := db.Strings(watcher, "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'"); len(rows) == 0 {
			return errors.Join(err, errors.New("the RENAME does not wait"))
		}
		return nil
	})
	return func() {
		reader.Close()
		_, err := db.Each(reply, nil)
		s.Must(err)
	}
}

func tablesUnderDDL(s *shards) {
	if s.Engine == localdb.Postgres {
		return
	}
	s.ExecAll(createOrders, "CREATE TRIGGER kept BEFORE INSERT ON orders FOR EACH ROW SET @seen = 1", "CREATE TABLE z_last (id int)")
	c := s.Open(listOrders)
	whole := find(schemaOf(s, c), "orders")
	requireWhole := func(schema *shardmap.Schema, err error) {
		s.Helper()
		if s.Must(err); !reflect.DeepEqual(find(schema, "orders"), whole) {
			s.Fatalf("orders reads as %+v", find(schema, "orders"))
		}
	}
	release := holdByDDL(s, "orders")
	var starting errgroup.Group
	var second *cluster.Cluster
	starting.Go(func() (err error) {
		second, err = s.TryOpen(listOrders)
		return err
	})
	requireWhole(c.Reload())
	release()
	s.Must(starting.Wait())
	requireWhole(second.Schema())

	// One that no Riffle knows of holds nothing up.
	s.Exec(0, "CREATE TABLE fresh (id int)", "CREATE TABLE other (id int)")
	defer holdByDDL(s, "fresh")()
	schema, err := c.Reload()
	if requireWhole(schema, err); find(schema, "other") == nil {
		s.Fatal("a Riffle plans from the old catalog")
	}
}

func otherLogins(s *shards) {
	s.ExecAll(s.Pick("CREATE USER guest PASSWORD 'secret'", "CREATE USER guest IDENTIFIED BY 'secret'"),
		s.Pick("GRANT pg_read_all_data TO guest", "GRANT ALL ON * TO guest"))
	right := slices.Clone(s.URLs)
	for i, url := range right {
		s.URLs[i] = strings.Replace(url, localdb.User+":", "guest:", 1)
	}
	refused(s, "", "GRANT", "riffle")
	s.URLs = right
	c := s.Open("")
	if rows, _ := db.Strings(s.Dial(0, db.Login{User: "guest", Password: "secret"}), "SELECT * FROM "+c.OwnTable("state")); len(rows) > 0 {
		s.Fatal("another login reads the cursor keys")
	}
}

func burstOfBorrowers(s *shards) {
	const bound, burst = 16, 40
	c, release := s.Open(""), make(chan struct{})
	var served atomic.Int32
	var group errgroup.Group
	for range burst {
		group.Go(func() error {
			return c.Admin(0, func(db.Conn) error {
				served.Add(1)
				<-release
				return nil
			})
		})
	}
	letGo := sync.OnceFunc(func() { close(release) })
	defer letGo()
	s.Eventually(func() error {
		if n := served.Load(); n < bound {
			return fmt.Errorf("only %d have a connection", n)
		}
		return nil
	})
	// Commits and the catalog's lease go on meanwhile.
	s.Must(c.Urgent(0, func(db.Conn) error { return nil }))
	s.Must(c.SchemaChanged())
	schemaOf(s, c)
	if n := served.Load(); n != bound {
		s.Errorf("%d connections are lent out at once", n)
	}
	letGo()
	s.Must(group.Wait())
}

func breakDuringSetUp(s *shards) {
	c := s.Open("")
	var tries atomic.Int32
	s.Must(c.OnEachShard(func(shard int, conn db.Conn) error {
		if shard == 1 && tries.Add(1) == 1 {
			conn.Close()
		}
		_, err := db.Exec(conn, "CREATE TABLE IF NOT EXISTS set_up (n int)")
		return err
	}))
	s.Eventually(func() error { return c.Verified(1) })
	s.Exec(1, "SELECT n FROM set_up")
}

func firstShardDown(s *shards) {
	s.ExecAll(createOrders)
	s.Exec(0, "CREATE TABLE settings (id int)")
	s.Servers[0].Kill()
	early := s.Open(listOrders)
	var setUp [2]atomic.Bool
	s.Must(early.OnEachShard(func(shard int, _ db.Conn) error {
		setUp[shard].Store(true)
		return nil
	}))
	if !sqlerr.Is(early.Verified(0), sqlerr.ShardDown) || early.Ready() != nil || !setUp[1].Load() || find(schemaOf(s, early), "orders") == nil {
		s.Fatalf("with the first shard down: %v, %v", early.Verified(0), early.Ready())
	}
	refused(s, "", "shard s0 is down", "former `tables`")

	s.Must(s.Servers[0].Restart())
	s.Eventually(func() error { return early.Verified(0) })
	if !setUp[0].Load() || find(schemaOf(s, early), "settings") == nil {
		s.Fatal("the returning shard was not set up, or its catalog was not read")
	}
	requireSameKeys(s, early, s.Open(listOrders))

	s.Servers[0].Kill()
	defer func() { s.Must(s.Servers[0].Restart()) }()
	if schema, err := early.Reload(); err != nil || find(schema, "settings") == nil {
		s.Fatalf("the first shard's own tables were forgotten: %v", err)
	}
}

func TestStockPostgresCannotPrepare(t *testing.T) {
	s := &shards{T: t, Engine: localdb.Postgres}
	server, err := localdb.Start(t.Context(), localdb.Options{Engine: s.Engine, Settings: map[string]string{"max_prepared_transactions": "0"}})
	s.Must(err)
	t.Cleanup(func() { _ = server.Stop() })
	s.Must(server.CreateDatabase("second"))
	s.URLs = []string{server.URL(localdb.Database), server.URL("second")}
	s.Refused(s.Open("").CanPrepare(1), sqlerr.Unsupported, "shard s1", "max_prepared_transactions")
}
