package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"riffle/integration/testbed"
	"riffle/internal/child"
	"riffle/internal/localdb"
	"riffle/internal/localdb/sample"
)

// newcomer has empty databases, one on each server, that Riffle has never seen.
type newcomer struct {
	*testing.T
	engine   testbed.Engine
	servers  []*localdb.Server
	database string
	urls     []string
	shards   []*testbed.Conn
	file     string // of the config
}

func TestInstall(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		servers := must(localdb.StartMany(t.Context(), 4, localdb.Options{Engine: string(engine)}))(t)
		t.Cleanup(func() { _ = localdb.StopAll(servers) })
		for i, c := range []struct {
			name string
			run  func(*newcomer)
		}{
			{"init finds how rows are placed", initFindsPlacement},
			{"init keeps constraints whole", initKeepsConstraints},
			{"init from one database", initFromOneDatabase},
			{"init refuses rows placed otherwise", initRefusesOtherPlacement},
			{"foreign key actions keep keys", actionsKeepKeys},
			{"check names faults", checkNamesFaults},
			{"check names bad shards", checkNamesBadShards},
			{"compose config", composeConfigRuns},
		} {
			t.Run(c.name, func(t *testing.T) {
				n := &newcomer{T: t, engine: engine, servers: servers, database: fmt.Sprint("new", i), file: filepath.Join(t.TempDir(), "riffle.yaml")}
				for _, server := range servers[:2] {
					check(t, server.CreateDatabase(n.database))
					n.urls, n.shards = append(n.urls, server.URL(n.database)), append(n.shards, testbed.Connect(t, server.URL(n.database)))
				}
				c.run(n)
			})
		}
	})
}

func (n *newcomer) create(statements ...string) {
	for _, shard := range n.shards {
		shard.Exec(sample.Spell(string(n.engine), statements...)...)
	}
}

// riffle runs the program, and requires its outcome and these texts in its output.
func (n *newcomer) riffle(succeeds bool, args []string, want ...string) string {
	n.Helper()
	output, err := exec.CommandContext(n.Context(), testbed.Program(n), args...).CombinedOutput()
	if (err == nil) != succeeds {
		n.Fatalf("riffle %s: %v\n%s", args[0], err, output)
	}
	n.contains(string(output), want...)
	return string(output)
}

func (n *newcomer) contains(text string, want ...string) {
	n.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			n.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// initialize writes a config without addresses, which the test bed chooses.
func (n *newcomer) initialize(flags ...string) (config, messages string) {
	n.Helper()
	messages = n.riffle(true, slices.Concat([]string{"init", "--force", "--listen=", "--metrics=", "-o", n.file}, flags, n.urls))
	return string(must(os.ReadFile(n.file))(n.T)), messages
}

func (n *newcomer) serve(config string) *testbed.Conn {
	n.Helper()
	r := must((&testbed.Cluster{Engine: n.engine}).TryRiffle(n, config))(n.T)
	return testbed.Connect(n, localdb.URL(string(n.engine), r.Address, n.database))
}

func (n *newcomer) check(succeeds bool, urls []string, rest string, want ...string) string {
	n.Helper()
	config := fmt.Sprintf("engine: %s\nshards: [{url: %q}, {url: %q}]\n%s", n.engine, urls[0], urls[1], rest)
	check(n.T, os.WriteFile(n.file, []byte(config), 0o600))
	return n.riffle(succeeds, []string{"check", "--config", n.file}, want...)
}

func (n *newcomer) requireUntouched() {
	n.Helper()
	for _, shard := range n.shards {
		shard.WantValue(n.engine.Pick("SELECT count(*) FROM pg_namespace WHERE nspname = 'riffle'",
			"SELECT count(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'riffle' AND TABLE_NAME LIKE '"+n.database+"%'"), "0")
	}
}

const secondShardID = int64(512) << 43

func initFindsPlacement(n *newcomer) {
	n.create("CREATE TABLE genres (code char(3) PRIMARY KEY)", "INSERT INTO genres VALUES ('pop')",
		"CREATE TABLE artists (id bigint {generated} PRIMARY KEY, email varchar(20), CONSTRAINT one_email UNIQUE (email))",
		"CREATE TABLE songs (id bigint {generated} PRIMARY KEY, artist bigint NOT NULL, genre char(3), plays int NOT NULL, "+
			"FOREIGN KEY (artist) REFERENCES artists (id), FOREIGN KEY (genre) REFERENCES genres (code))",
		"CREATE TABLE lyrics (song_id bigint NOT NULL, line int NOT NULL, PRIMARY KEY (song_id, line))")
	n.shards[0].Exec("CREATE TABLE settings (id int PRIMARY KEY)", "INSERT INTO settings VALUES (1)")
	for shard, base := range []int64{1 << 43, secondShardID} {
		n.shards[shard].Exec(fmt.Sprintf("INSERT INTO artists (id) VALUES (%d)", base+1), fmt.Sprintf("INSERT INTO lyrics VALUES (%d, 1)", base+1))
		for song := range 3 {
			n.shards[shard].Exec(fmt.Sprintf("INSERT INTO songs VALUES (%d, %d, 'pop', %d)", base+int64(song)+1, base+1, 2*song+shard))
		}
	}
	n.Setenv("SHARD_PASSWORD", localdb.Password)
	for i := range n.urls {
		n.urls[i] = strings.Replace(n.urls[i], ":"+localdb.Password+"@", ":${SHARD_PASSWORD}@", 1)
	}
	config, messages := n.initialize()
	n.requireUntouched()
	n.contains(config, "{name: artists, key: id, unique_per_shard: [one_email]}", "{name: songs, key: artist, id: id}",
		"{name: lyrics, key: song_id}", "{name: genres, reference: true}", "# settings stays", "${SHARD_PASSWORD}")
	n.riffle(false, append([]string{"init", "-o", n.file}, n.urls...), "--force")

	// The test bed passes on no environment.
	c := n.serve(strings.ReplaceAll(config, "${SHARD_PASSWORD}", localdb.Password))
	_, suggested, _ := strings.Cut(messages, "A first page:")
	if rows := c.Rows(suggested); len(rows) != 6 {
		n.Errorf("%s gave %d rows", suggested, len(rows))
	}
	var plays, cursor string
	for range 2 {
		for _, row := range c.Rows("SELECT plays, riffle_cursor() FROM songs WHERE riffle_after('" + cursor + "') ORDER BY plays LIMIT 3") {
			plays, cursor = plays+row[0], row[1]
		}
	}
	if plays != "012345" {
		n.Errorf("the pages have the plays %s", plays)
	}
	again, _ := n.initialize()
	n.contains(again, "{name: songs, key: artist, id: id} # as the shards have recorded it", "unique_per_shard: [one_email]")
}

func initKeepsConstraints(n *newcomer) {
	n.create("CREATE TABLE users (id bigint {generated} PRIMARY KEY, email varchar(20), CONSTRAINT one_email UNIQUE (email))",
		"CREATE TABLE posts (id bigint {generated} PRIMARY KEY, user_id bigint NOT NULL, FOREIGN KEY (user_id) REFERENCES users (id))",
		"CREATE TABLE clicks (id int {generated} PRIMARY KEY)", "CREATE TABLE schema_migrations (id bigint PRIMARY KEY)")
	weak, _ := n.initialize("--unique-per-shard")
	n.contains(weak, "{name: users, key: id, unique_per_shard: [one_email]}", "{name: posts, key: user_id, id: id}")
	config, _ := n.initialize()
	n.contains(config, "{name: users, reference: true}", "{name: posts, key: id}", "{name: clicks, key: id, placement: hash}", "# schema_migrations stays")
	c := n.serve(config)
	c.Exec("INSERT INTO users (email) VALUES ('a')", "INSERT INTO posts (user_id) VALUES (1), (1)")
	c.WantValue("SELECT count(*) FROM posts JOIN users ON users.id = user_id", "2")
}

func initFromOneDatabase(n *newcomer) {
	dump := sample.Spell(string(n.engine), "CREATE TABLE users (id bigint {generated} PRIMARY KEY)",
		"CREATE TABLE posts (id bigint {generated} PRIMARY KEY, user_id bigint NOT NULL, FOREIGN KEY (user_id) REFERENCES users (id))",
		"INSERT INTO users VALUES (1), (2), (3), (4), (5), (6), (7), (8)", "INSERT INTO posts SELECT id + 10, id FROM users",
		"CREATE TABLE views (id bigint PRIMARY KEY, user_id bigint)", "INSERT INTO views VALUES (1, 1), (2, NULL)")
	old := n.servers[2].URL(localdb.Database)
	testbed.Connect(n, old).Exec(dump...)
	defer testbed.Connect(n, old).Exec("DROP TABLE views", "DROP TABLE posts", "DROP TABLE users")
	config, _ := n.initialize("--from", old)
	n.contains(config, "{name: users, key: id, placement: hash}", "{name: posts, key: user_id, placement: hash}", "{name: views, key: id, placement: hash}")
	c := n.serve(config)
	c.Exec(dump...)
	if ids := fmt.Sprint(c.Rows("SELECT id FROM posts ORDER BY id DESC LIMIT 3")); ids != "[[18] [17] [16]]" || n.shards[1].Value("SELECT count(*) FROM posts") == "0" {
		n.Errorf("got the page %s, or the rows were not spread", ids)
	}
	n.riffle(true, []string{"check", "--strict", "--config", n.file}, "0 errors")
}

func initRefusesOtherPlacement(n *newcomer) {
	n.create("CREATE TABLE users (id bigint PRIMARY KEY)")
	for id := range 40 {
		n.shards[id%2].Exec(fmt.Sprintf("INSERT INTO users VALUES (%d)", id))
	}
	n.riffle(false, append([]string{"init"}, n.urls...), "users lie on several shards", "--from")
	n.riffle(false, []string{"init", "localhost"}, "must have the form")
}

// Sequelize declares these actions on every foreign key.
func actionsKeepKeys(n *newcomer) {
	config, _ := n.initialize()
	c := n.serve(config + "  - {name: users, key: id}\n  - {name: posts, key: user_id}\n  - {name: notes, key: user_id}\n")
	c.Exec("CREATE TABLE users (id bigint PRIMARY KEY)",
		"CREATE TABLE posts (user_id bigint, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE SET NULL ON UPDATE CASCADE)",
		"INSERT INTO users VALUES (#{customer 2}), (#{customer 3})", "INSERT INTO posts VALUES (#{customer 2})", "DELETE FROM users WHERE id = #{customer 3}")
	c.WantState("DELETE FROM users WHERE id = #{customer 2}", "0A000")
	c.WantValue("SELECT count(*) FROM posts WHERE user_id = #{customer 2}", "1")
	if n.engine == testbed.Postgres {
		c.WantState("CREATE TABLE notes (user_id bigint DEFAULT 1 REFERENCES users ON DELETE SET DEFAULT)", "0A000")
	}
}

func checkNamesFaults(n *newcomer) {
	const tables = "tables: [{name: users, key: id}, {name: visits, key: user_id}, {name: countries, reference: true}]"
	n.create("CREATE TABLE users (id bigint PRIMARY KEY, name varchar(9))", "CREATE TABLE countries (code char(2) PRIMARY KEY, name varchar(9))",
		"CREATE TABLE visits (id int {generated} PRIMARY KEY, user_id bigint NOT NULL)", "INSERT INTO countries VALUES ('NZ', 'Aotearoa')")
	n.check(true, n.urls, tables, "0 errors, 0 warnings")

	n.shards[0].Exec("INSERT INTO users VALUES (1, 'a')", "INSERT INTO visits (user_id) VALUES "+strings.Repeat(fmt.Sprintf("(%d), ", int64(1)<<43), 1500)+"(1)")
	n.check(true, n.urls, tables, "users is skewed", "placement: hash", "visits is skewed: shard s0 has 1501", "0 errors, 2 warnings")
	n.riffle(false, []string{"check", "--strict", "--config", n.file})

	n.shards[1].Exec(fmt.Sprintf("INSERT INTO visits (user_id) VALUES (%d)", secondShardID))
	if _, err := (&testbed.Cluster{Engine: n.engine}).TryRiffle(n, string(must(os.ReadFile(n.file))(n.T))+"\n"); err == nil || !strings.Contains(err.Error(), "renumber") {
		n.Errorf("a start on shards that repeat an id gave %v", err)
	}
	n.shards[1].Exec("INSERT INTO users VALUES (2, 'b')", "UPDATE countries SET name = NULL", "ALTER TABLE users ADD age int", "CREATE INDEX by_user ON visits (user_id)",
		n.engine.Pick(`ALTER TABLE users ALTER name TYPE varchar(9) COLLATE "POSIX"`, "ALTER TABLE users MODIFY name varchar(9) COLLATE utf8mb4_bin"))
	report := n.check(false, n.urls, tables+"\nusers: [{name: nobody, password: x}]",
		"shard s1: it has a row of", "belongs to slot 0", "countries differs", "column 3 differs: it is age int", "the collation of name differs",
		"warning: in "+n.engine.Pick("public", n.database)+".visits, the index on (user_id)", "visits whose id is 1", "nobody cannot log in")
	if findings := strings.Count(report, "error: ") + strings.Count(report, "warning: "); strings.Count(report, "  fix: ") != findings {
		n.Errorf("not every finding has a fix:\n%s", report)
	}
	n.requireUntouched()
}

func checkNamesBadShards(n *newcomer) {
	closed := must(child.ReservePort())(n.T)
	defer closed.Release()
	n.check(false, []string{n.urls[0], localdb.URL(string(n.engine), closed.Address(), n.database)}, "", "shard s1 is down", "start the server")
	n.check(false, []string{n.urls[0], strings.Replace(n.urls[0], "127.0.0.1", "localhost", 1)}, "", "same database")
	wrong := strings.Split(strings.ReplaceAll(strings.Join(n.urls, " "), ":"+localdb.Password+"@", ":mistaken@"), " ")
	if report := n.check(false, wrong, "", "shard s0 refuses the login"); strings.Contains(report, "mistaken") {
		n.Errorf("the report shows the password:\n%s", report)
	}
	config, _ := n.initialize()
	n.serve(config)
	n.check(false, []string{n.urls[1], n.urls[0]}, "", "shard s0", "holds slots 512-1023")
	if n.engine == testbed.Postgres {
		stock := must(localdb.Start(n.Context(), localdb.Options{Engine: string(n.engine), Settings: map[string]string{"max_prepared_transactions": "0"}}))(n.T)
		defer func() { _ = stock.Stop() }()
		check(n.T, stock.CreateDatabase("second"))
		n.check(true, []string{stock.URL(localdb.Database), stock.URL("second")}, "", "shard s1 cannot prepare", "ALTER SYSTEM SET max_prepared_transactions")
	}
}

// composeConfigRuns runs the commands of docker-compose.yml's own services, with local addresses in their variables.
func composeConfigRuns(n *newcomer) {
	var compose struct {
		Services map[string]struct {
			Command, Volumes []string
			Environment      map[string]string
		}
	}
	check(n.T, yaml.Unmarshal(must(os.ReadFile("../docker-compose.yml"))(n.T), &compose))
	for name, service := range compose.Services {
		for _, volume := range service.Volumes {
			if source, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(source, "./") {
				if _, err := os.Stat("../" + source); err != nil {
					n.Errorf("%s mounts what is not there: %v", name, err)
				}
			}
		}
	}
	listen := must(child.ReservePort())(n.T)
	defer listen.Release()
	local := map[string]string{"LISTEN": listen.Address(), "METRICS": "off", "PASSWORD": localdb.Password}
	for i, server := range n.servers {
		local[fmt.Sprint("SHARD", i)] = server.Address()
	}
	command := func(name string) (environment, args []string) {
		service := compose.Services[name+n.engine.Pick("", "-mysql")]
		for key := range service.Environment {
			environment = append(environment, key+"="+local[key])
		}
		mount := strings.Split(service.Volumes[0], ":")
		args = slices.Clone(service.Command)
		args[slices.Index(args, mount[1])] = must(filepath.Abs("../" + mount[0]))(n.T)
		return environment, args
	}
	environment, args := command("sample")
	for _, variable := range environment {
		key, value, _ := strings.Cut(variable, "=")
		n.Setenv(key, value)
	}
	n.riffle(true, append(args, "--orders=2000"), "Loaded")
	n.riffle(true, args, "nothing was loaded")

	environment, args = command("riffle")
	proxy := exec.CommandContext(n.Context(), testbed.Program(n), args...)
	proxy.Env = environment
	check(n.T, proxy.Start())
	n.Cleanup(func() { _ = proxy.Wait() })
	address := localdb.URL(string(n.engine), listen.Address(), localdb.Database)
	testbed.Eventually(n, "Riffle answers", func() bool { return localdb.Ping(n.Context(), address) == nil })
	c := testbed.Connect(n, address)
	c.WantValue("SELECT count(*) FROM orders", "2000")
	c.WantValue(fmt.Sprintf("SELECT id %% %d FROM orders ORDER BY created_at DESC LIMIT 1 OFFSET 10", int64(1)<<43), "1990")
}
