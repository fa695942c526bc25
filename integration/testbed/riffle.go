package testbed

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"riffle/internal/child"
	"riffle/internal/localdb"
)

// Riffle is one `riffle serve` process.
type Riffle struct {
	URL, Address string

	listen, metrics *child.Port
	program         child.Program
	process         *child.Process // nil in a control run
}

// StartRiffle starts one more Riffle until the test ends, with further lines in its config.
func (c *Cluster) StartRiffle(t testing.TB, lines ...string) *Riffle {
	t.Helper()
	r, err := c.TryRiffle(t, c.Config()+strings.Join(lines, "\n")+"\n")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// TryRiffle starts a Riffle with a whole config, to which it adds the addresses.
// If the process ends instead of listening, the error holds its output.
func (c *Cluster) TryRiffle(t testing.TB, config string) (*Riffle, error) {
	r, err := c.launch(config)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if log := r.LogTail(); t.Failed() && log != "" {
			t.Logf("the test's own Riffle wrote:\n%s", log)
		}
		r.release()
	})
	return r, nil
}

func (c *Cluster) launch(config string) (*Riffle, error) {
	if env.control {
		return &Riffle{URL: c.Shards[0].URL, Address: c.Shards[0].Server.Address()}, nil
	}
	r := &Riffle{}
	if err := r.prepare(c.Engine, config); err != nil {
		r.release()
		return nil, err
	}
	if err := r.run(); err != nil {
		r.release()
		return nil, err
	}
	return r, nil
}

func (r *Riffle) prepare(engine Engine, config string) error {
	path, err := binary()
	if err != nil {
		return err
	}
	if r.listen, err = child.ReservePort(); err != nil {
		return err
	}
	if r.metrics, err = child.ReservePort(); err != nil {
		return err
	}
	r.Address = r.listen.Address()
	r.URL = localdb.URL(string(engine), r.Address, localdb.Database)
	dir, err := os.MkdirTemp(workDir, "riffle")
	if err != nil {
		return err
	}
	r.program = child.Program{Argv: []string{path, "serve", "--config", dir + "/riffle.yaml"}, Log: dir + "/log"}
	config += fmt.Sprintf("listen: %s\nmetrics: %s\n", r.Address, r.metrics.Address())
	return os.WriteFile(dir+"/riffle.yaml", []byte(config), 0o600)
}

func (r *Riffle) run() error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	process, err := child.Start(ctx, r.program, r.listening)
	if err == nil {
		r.process = process
	}
	return err
}

func (r *Riffle) listening(ctx context.Context) error {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", r.Address)
	if err != nil {
		return err
	}
	return socket.Close()
}

// Connect opens a client connection.
func (r *Riffle) Connect(t testing.TB) *Conn {
	t.Helper()
	return Connect(t, r.URL)
}

// Kill ends the process as a crash would.
func (r *Riffle) Kill() {
	if r.process != nil {
		r.process.Kill()
	}
}

// Stop asks the process to end, and waits for that.
func (r *Riffle) Stop(t testing.TB) {
	t.Helper()
	if r.process != nil {
		if err := r.process.Stop(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
	}
}

// Restart kills the process, if it runs, and starts it at the same address.
func (r *Riffle) Restart(t testing.TB) {
	t.Helper()
	if r.Kill(); r.process != nil {
		if err := r.run(); err != nil {
			t.Fatal(err)
		}
	}
}

func (r *Riffle) release() {
	r.Kill()
	for _, port := range []*child.Port{r.listen, r.metrics} {
		if port != nil {
			port.Release()
		}
	}
}

// LogTail returns the last lines that the process wrote, or the beginning of its crash report.
func (r *Riffle) LogTail() string {
	if r.process == nil {
		return ""
	}
	log, _ := os.ReadFile(r.program.Log)
	if crashes := crashPattern.FindAll(log, -1); len(crashes) > 0 {
		return string(crashes[len(crashes)-1])
	}
	return r.process.LogTail()
}

var crashPattern = regexp.MustCompile(`(?m)^(panic|fatal error|SIG[A-Z]+): (.*\n){1,24}`)

// Log returns all that the process has written.
func (r *Riffle) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(r.program.Log)
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

// MetricsAddress is the host and port of /metrics.
func (r *Riffle) MetricsAddress() string { return r.metrics.Address() }

// Get fetches a page from the metrics port.
func (r *Riffle) Get(t testing.TB, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + r.metrics.Address() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	page, err := io.ReadAll(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply.StatusCode, string(page)
}

// Metric sums the series of one metric.
func (r *Riffle) Metric(t testing.TB, name string) (sum float64) {
	t.Helper()
	_, page := r.Get(t, "/metrics")
	series := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(page, -1)
	if len(series) == 0 {
		t.Fatalf("/metrics has no %s", name)
	}
	for _, match := range series {
		value, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		sum += value
	}
	return sum
}
