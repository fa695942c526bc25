package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"riffle/integration/testbed"
	"riffle/internal/localdb"
)

// printedCoins reads a line of riffle changes that shows a new wallet.
func printedCoins(t *testing.T, line string) int {
	t.Helper()
	var change struct {
		Table     string              `json:"table_name"`
		Operation string              `json:"operation"`
		Row       struct{ Coins int } `json:"row_data"`
		ChangedAt time.Time           `json:"changed_at"`
		Cursor    string              `json:"cursor"`
	}
	if err := json.Unmarshal([]byte(line), &change); err != nil || change.Table != "wallets" || change.Operation != "insert" ||
		change.Cursor == "" || time.Since(change.ChangedAt).Abs() > time.Minute {
		t.Fatalf("riffle changes printed %q: %v", line, err)
	}
	return change.Row.Coins
}

func (b feedBed) command(t *testing.T) {
	c, dir := b.unnamed.Connect(t), t.TempDir()
	position, config := filepath.Join(dir, "position"), filepath.Join(dir, "riffle.yaml")
	if err := os.WriteFile(config, []byte(b.Config()), 0o600); err != nil {
		t.Fatal(err)
	}
	program := testbed.Program(t)
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	changes := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, program, append([]string{"changes", "--position", position, "--table", "wallets"}, args...)...)
	}
	want := func(cmd *exec.Cmd, want ...int) {
		t.Helper()
		var complaints strings.Builder
		cmd.Stderr = &complaints
		out, err := cmd.Output()
		var got []int
		for line := range strings.Lines(string(out)) {
			got = append(got, printedCoins(t, line))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s printed %v, want %v: %v %s", cmd, got, want, err, &complaints)
		}
	}
	want(changes("--url", b.named.URL, "--from-now"))
	c.Exec(addWallet(near(200), 1), "INSERT INTO journal VALUES (200, 'of another table')", addWallet(far(200), 2), addWallet(far(201), 3))
	want(changes("--config", config, "--page-size", "2"), 1, 2, 3)

	follower := changes("--url", b.named.URL, "--follow")
	pipe, err := follower.StdoutPipe()
	if err != nil || follower.Start() != nil {
		t.Fatal("cannot start the follower", err)
	}
	lines := bufio.NewScanner(pipe)
	follow := func(coins int, meanwhile func()) {
		before, _ := os.ReadFile(position)
		c.Exec(addWallet(far(200+coins), coins))
		if meanwhile(); !lines.Scan() || printedCoins(t, lines.Text()) != coins {
			t.Fatalf("the follower printed %q, want %d coins", lines.Text(), coins)
		}
		testbed.Eventually(t, "the position is saved", func() bool {
			now, _ := os.ReadFile(position)
			return !slices.Equal(now, before)
		})
	}
	follow(4, func() {})
	b.named.Restart(t)
	follow(5, func() {})
	b.named.Signal(t, syscall.SIGTERM)
	follow(7, func() { b.named.Stop(t); b.named.Restart(t) })
	follow(8, func() {})
	if err := follower.Process.Kill(); err != nil || follower.Wait() == nil {
		t.Fatal("the follower had ended by itself", err)
	}
	c.Exec(addWallet(near(206), 6))
	want(changes("--url", b.named.URL), 6)
}

// printChanges runs riffle changes once, and returns what it printed or complained of.
func printChanges(t *testing.T, url, position string, args ...string) (string, error) {
	args = append([]string{"changes", "--url", url, "--position", position, "--from-now"}, args...)
	out, err := exec.CommandContext(patient(t), testbed.Program(t), args...).CombinedOutput()
	return string(out), err
}

func (b feedBed) tableNames(t *testing.T) {
	c, position, schema := b.named.Connect(t), filepath.Join(t.TempDir(), "position"), b.Engine.Pick("public", localdb.Database)
	if out, err := printChanges(t, b.named.URL, position, "--table", "Annex.Notes"); err != nil {
		t.Fatalf("a fed table that does not exist yet: %v %s", err, out)
	}
	for i, name := range []string{"WALLETS", schema + ".wallets", "`" + schema + "`.`Wallets`"} {
		c.Exec(addWallet(far(230+i), i))
		for _, other := range []string{"nosuch", "stock,members"} {
			if out, err := printChanges(t, b.named.URL, position, "--table", other); err == nil || !strings.Contains(out, "not on the feed") {
				t.Errorf("--table %s: got %v %s, want a refusal", other, err, out)
			}
		}
		if out, err := printChanges(t, b.named.URL, position, "--table", name); err != nil || printedCoins(t, out) != i {
			t.Errorf("--table %s: got %v %s", name, err, out)
		}
	}
	c.WantValue(`SELECT riffle_feed_table('"wallets"')`, "wallets")
	b.connectClerk(t).WantState("SELECT riffle_feed_table('wallets')", "42501")
}

func (b feedBed) malformedRow(t *testing.T) {
	position, row := filepath.Join(t.TempDir(), "position"), "{\"a\":\n[1.]}"
	if b.Engine == testbed.Postgres {
		row = strings.Repeat("[", 10001) + strings.Repeat("]", 10001)
	}
	_, err := printChanges(t, b.named.URL, position)
	check(t, err)
	b.ConnectShards(t)[1].Exec("INSERT INTO "+b.own("feed_pending")+" ("+b.Engine.Pick("n, ", "")+"era, table_name, operation, row_data)"+
		" VALUES ("+b.Engine.Pick("nextval('riffle.feed_order'), ", "")+"0, 'odd', 'insert', '"+row+"')", addWallet(far(240), 1))
	out, err := printChanges(t, b.named.URL, position)
	quoted, rest, _ := strings.Cut(out, "\n")
	var change struct {
		Row string `json:"row_data"`
	}
	if err != nil || json.Unmarshal([]byte(quoted), &change) != nil || change.Row != row || printedCoins(t, rest) != 1 {
		t.Errorf("got %v %.200s, want the row as a string, and the next change", err, out)
	}
}
