package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"riffle/internal/localdb"
)

func runDev(ctx context.Context, out io.Writer, flags ...string) error {
	root := newRootCommand()
	root.SetArgs(append([]string{"dev"}, flags...))
	root.SetOut(out)
	return root.ExecuteContext(ctx)
}

func TestDemoPagesStaysUpAndStopsItsShards(t *testing.T) {
	for engine, client := range map[string]string{localdb.Postgres: "psql postgres://", localdb.MySQL: "mysql -h 127.0.0.1"} {
		t.Run(engine, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			screen, out := io.Pipe()
			ended := make(chan error, 1)
			go func() {
				ended <- runDev(ctx, out, "--engine", engine, "--shards", "2", "--orders", "1000", "--demo")
				_ = out.Close()
			}()
			var shown string
			for lines := bufio.NewScanner(screen); !strings.Contains(shown, "Ctrl-C"); shown += lines.Text() + "\n" {
				if !lines.Scan() {
					t.Fatalf("it ended early: %v\n%s", <-ended, shown)
				}
			}
			field := func(name string) string { return regexp.MustCompile(name + `: +(.*)`).FindStringSubmatch(shown)[1] }

			// The sample's orders are numbered by time, in the bits below the slot.
			rows := regexp.MustCompile(`(?m)^   (\d+) `).FindAllStringSubmatch(shown, -1)
			if len(rows) != 15 || !strings.Contains(shown, "42501") || !strings.Contains(shown, client) {
				t.Fatalf("want three pages, a rejection and a client command:\n%s", shown)
			}
			for i, row := range rows[:10] {
				if id, _ := strconv.Atoi(row[1]); id%(1<<43) != 1000-i {
					t.Errorf("row %d is order %d, want %d", i, id%(1<<43), 1000-i)
				}
			}
			if err := localdb.Exec(ctx, field("URL"), "INSERT INTO users (name) VALUES ('new')"); err != nil {
				t.Error(err)
			}
			config, err := os.ReadFile(field("Config"))
			if err != nil {
				t.Fatal(err)
			}

			interrupt()
			if err := <-ended; err != nil {
				t.Error(err)
			}
			shard := regexp.MustCompile(`url: "(.*)"`).FindSubmatch(config)[1]
			if localdb.Ping(t.Context(), string(shard)) == nil {
				t.Error("a shard still runs")
			}
		})
	}
}

func TestDevNamesTheBadFlag(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close() //nolint:errcheck // nothing connects
	_, port, _ := net.SplitHostPort(taken.Addr().String())

	for flag, want := range map[string]string{
		"--engine=oracle": "postgres or mysql",
		"--shards=0":      "--shards must be",
		"--orders=-1":     "--orders must be",
		"--port=" + port:  "another --port",
	} {
		if err := runDev(t.Context(), io.Discard, flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
