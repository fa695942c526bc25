package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"riffle/integration/testbed"
	"riffle/internal/child"
	"riffle/internal/localdb"
)

const (
	prometheusConfigs = "../configs/prometheus/"
	dashboardFile     = "../configs/grafana/dashboards/riffle.json"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	path, ok := localdb.Find("promtool")
	if !ok {
		t.Fatal("promtool is not installed; it comes with Prometheus")
	}
	tool := exec.CommandContext(t.Context(), path, args...)
	tool.Stdin = strings.NewReader(input)
	if output, err := tool.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestAlertRules(t *testing.T) {
	promtool(t, "", "check", "config", prometheusConfigs+"prometheus.yml")
	promtool(t, "", "test", "rules", prometheusConfigs+"alerts_test.yml")
}

func contentsOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prometheusServer is the address of a real one.
type prometheusServer string

// startPrometheus runs the shipped config against one Riffle, at a quicker pace.
func startPrometheus(t *testing.T, r *testbed.Riffle) prometheusServer {
	path, err := localdb.Prometheus.Locate()
	if err != nil {
		t.Fatal(err)
	}
	port, err := child.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	dir, config := t.TempDir(), contentsOf(t, prometheusConfigs+"prometheus.yml")
	config = regexp.MustCompile(`targets: .*`).ReplaceAllString(config, fmt.Sprintf("targets: [%q]", r.MetricsAddress()))
	config = regexp.MustCompile(`_interval: .*`).ReplaceAllString(config, "_interval: 500ms")
	for name, text := range map[string]string{"prometheus.yml": config, "alerts.yml": contentsOf(t, prometheusConfigs+"alerts.yml")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server := prometheusServer(port.Address())
	process, err := child.Start(t.Context(), child.Program{Log: dir + "/log", Argv: []string{path,
		"--config.file=" + dir + "/prometheus.yml", "--storage.tsdb.path=" + dir + "/data", "--web.listen-address=" + port.Address(),
	}}, func(context.Context) error {
		_, err := server.hasData("up")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	return server
}

// hasData reports whether a query gives any number.
func (p prometheusServer) hasData(query string) (bool, error) {
	client := http.Client{Timeout: testbed.Patience}
	reply, err := client.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return false, err
	}
	defer func() { _ = reply.Body.Close() }()
	type series struct{ Value [2]json.RawMessage }
	var answer struct {
		Error string
		Data  struct{ Result []series }
	}
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil {
		return false, err
	} else if answer.Error != "" {
		return false, fmt.Errorf("%s: %s", query, answer.Error)
	}
	return slices.ContainsFunc(answer.Data.Result, func(s series) bool { return string(s.Value[1]) != `"NaN"` }), nil
}

// await keeps up some work until each query has given data.
func (p prometheusServer) await(t *testing.T, work func(), queries ...string) {
	t.Helper()
	defer func() {
		if len(queries) > 0 {
			t.Errorf("no data from:\n%s", strings.Join(queries, "\n"))
		}
	}()
	testbed.Eventually(t, "every query has data", func() bool {
		work()
		for len(queries) > 0 {
			if found, err := p.hasData(queries[0]); err != nil {
				t.Fatal(err)
			} else if !found {
				queries = append(queries[1:], queries[0])
				return false
			}
			queries = queries[1:]
		}
		return true
	})
}

func panelQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(contentsOf(t, dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$instance", ".+", "$__rate_interval", "1m")
	for i, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("panel %d has no query", i+1)
		}
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if !strings.Contains(queries[0], "riffle_merge_duration_seconds") {
		t.Error("the first panel is not merge latency")
	}
	return queries
}

func metricsOfRules(t *testing.T) (names []string) {
	for line := range strings.Lines(contentsOf(t, prometheusConfigs+"alerts.yml")) {
		if strings.Contains(line, "expr:") {
			names = append(names, regexp.MustCompile(`riffle_\w+`).FindAllString(line, -1)...)
		}
	}
	return names
}

func TestMonitoring(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.EachEngine(t, func(t *testing.T, engine testbed.Engine) {
		cluster := testbed.Private(t, engine, localdb.Options{})
		r := cluster.StartRiffle(t, "feed: {tables: [wallets]}")
		prometheus, c := startPrometheus(t, r), r.Connect(t)
		openWallets(c)
		load := func() {
			c.Exec("SELECT * FROM wallets WHERE id = ?{customer 2}", "SELECT id FROM wallets ORDER BY coins LIMIT 1",
				"SELECT sum(coins) FROM wallets", "UPDATE wallets SET coins = coins + 1")
			c.WantState("SELECT id FROM wallets WHERE riffle_after('forged') ORDER BY id LIMIT 1", "22023")
			c.Run("UPDATE wallets SET coins = -1 WHERE id = ?{customer 2}", testbed.Plain)
		}
		queries := append(panelQueries(t), metricsOfRules(t)...)
		prometheus.await(t, load, append(queries,
			`riffle_shard_errors_total{shard="shard1", kind="sql"} > 0`, `riffle_cursor_rejections_total{reason="invalid"} > 0`,
			`riffle_rows_read_total{plan="merge"} > riffle_rows_returned_total{plan="merge"} > 0`, `riffle_rows_returned_total{plan="write"} > 0`,
			`riffle_statement_errors_total{sqlstate="22023"} > 0`, `riffle_two_phase_commits_total > 0`, `riffle_sessions == 1`)...)
		_, page := r.Get(t, "/metrics")
		promtool(t, page, "check", "metrics")

		leaveInDoubt(t, cluster)
		wantConsoleRows(t, c, "SELECT shard, decided_on, outcome FROM riffle.transactions", "shard1|shard0|undecided")
		prometheus.await(t, func() {}, `ALERTS{alertname="RiffleTransactionsInDoubt"}`)

		cluster.Shards[1].Server.Kill()
		prometheus.await(t, func() { c.Run("SELECT count(*) FROM wallets", testbed.Plain) },
			`ALERTS{alertname="RiffleShardDown", shard="shard1"}`, `riffle_shard_errors_total{shard="shard1", kind="down"} > 1`)
	})
}

// leaveInDoubt plays a Riffle that has prepared on the second shard, and stalls as it records its decision on the first.
func leaveInDoubt(t *testing.T, cluster *testbed.Cluster) {
	shards, decisions := cluster.ConnectShards(t), cluster.Engine.Pick("riffle.decisions", "riffle.shop_decisions")
	parts := strings.Split(shards[0].Value("SELECT max(id) FROM "+decisions), "-")
	parts[2] = "stalled"
	id := strings.Join(parts, "-")
	branch := testbed.Quote(id + "-e8") // slot 512 in base 36
	shards[0].Exec("BEGIN", "INSERT INTO "+decisions+" (id) VALUES ('"+id+"')")
	const write = "INSERT INTO members (id, nick) VALUES (?{customer 2}, 'a')"
	if cluster.Engine == testbed.Postgres {
		shards[1].Exec("BEGIN", write, "PREPARE TRANSACTION "+branch)
	} else {
		shards[1].Exec("XA START "+branch, write, "XA END "+branch, "XA PREPARE "+branch)
	}
}

func TestSlowStatementsAreLoggedWithoutValues(t *testing.T) {
	testbed.NeedsRiffle(t)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := bed.StartRiffle(t, "slow_statement: 1ns")
		c := r.Connect(t)
		token := c.Value("SELECT riffle_cursor() FROM parcels ORDER BY price LIMIT 1")
		for _, mode := range bed.Engine.Modes() {
			c.Must("SELECT 'hush', id /* hush */ FROM parcels WHERE label <> ?{'hush'} AND weight < 424242 AND riffle_after(?{'"+token+"'}) ORDER BY price LIMIT 2", mode)
			c.Run("INSERT INTO wallets (id, coins) VALUES (?{customer 9}, ?{'hush'})", mode)
		}
		c.Exec(bed.Engine.Pick("SET application_name = hush", "SET @a = 'hush'"))
		log := r.Log(t)
		for _, want := range []string{`msg="slow statement" statement="SELECT ?, id FROM parcels WHERE label <> ? AND weight < ? AND riffle_after(?) ORDER BY price LIMIT ?"`,
			"login=app", "plan=merge shards=4", "rows_returned=2", "sqlstate=", "statement=SET"} {
			if !strings.Contains(log, want) {
				t.Errorf("the log lacks %s", want)
			}
		}
		shown := planText(c.Must("SELECT * FROM riffle.statements", testbed.Plain))
		_, page := r.Get(t, "/metrics")
		for _, secret := range []string{"hush", "< 424242", token, localdb.Password} {
			if strings.Contains(log+shown+page, secret) {
				t.Errorf("%s is in the log, the statistics or the metrics", secret)
			}
		}
	})
}
