package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"riffle/internal/child"
)

var (
	workDir string
	beds    = map[Engine]*lazyBed{Postgres: {}, MySQL: {}}
)

type lazyBed struct {
	mu  sync.Mutex
	bed *Bed
	err error
}

// Main runs a package's tests and then stops what they started. Call it from TestMain.
func Main(m *testing.M) int {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() {
		for _, lazy := range beds {
			if lazy.bed != nil {
				lazy.bed.stop()
			}
		}
		_ = os.RemoveAll(workDir)
	}()
	return m.Run()
}

func setUp() (err error) {
	if env, err = readEnvironment(); err != nil {
		return err
	}
	workDir, err = os.MkdirTemp("", "riffle-integration")
	return err
}

var binary = sync.OnceValues(func() (string, error) {
	if env.binary != "" {
		return filepath.Abs(env.binary)
	}
	path := filepath.Join(workDir, "riffle")
	goTool, err := exec.LookPath("go")
	if err != nil {
		return "", err
	}
	build := child.Command(context.Background(), nil, goTool, "build", "-o", path, "riffle/cmd/riffle")
	build.Dir, build.Env = "", os.Environ()
	_, err = child.Run(build)
	return path, err
})

// Program returns the path of the riffle program under test.
func Program(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// EachEngine runs a subtest for each chosen engine, and starts no server.
func EachEngine(t *testing.T, test func(*testing.T, Engine)) {
	for _, engine := range env.engines {
		t.Run(string(engine), func(t *testing.T) { test(t, engine) })
	}
}

// Each runs a subtest on each chosen engine's Bed.
func Each(t *testing.T, test func(*testing.T, *Bed)) {
	EachEngine(t, func(t *testing.T, engine Engine) { test(t, shared(t, engine)) })
}

// On runs a subtest on one engine's Bed, if that engine is chosen.
func On(t *testing.T, engine Engine, test func(*testing.T, *Bed)) {
	if slices.Contains(env.engines, engine) {
		t.Run(string(engine), func(t *testing.T) { test(t, shared(t, engine)) })
	}
}

// shared starts an engine's Bed on first use.
func shared(t *testing.T, engine Engine) *Bed {
	lazy := beds[engine]
	lazy.mu.Lock()
	defer lazy.mu.Unlock()
	if lazy.err != nil {
		t.Fatal("the test bed did not start; see the first failure")
	}
	if lazy.bed == nil {
		lazy.bed = &Bed{Cluster: Cluster{Engine: engine}}
		if lazy.err = lazy.bed.start(); lazy.err != nil {
			t.Fatal(lazy.err)
		}
	}
	t.Cleanup(func() {
		lazy.mu.Lock()
		defer lazy.mu.Unlock()
		if t.Failed() {
			lazy.bed.revive(t)
		}
	})
	return lazy.bed
}
