package testbed

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
)

// Signal sends the process a signal.
func (r *Riffle) Signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(r.process.Pid(), signal); err != nil {
		t.Fatal(err)
	}
}

// Reload replaces the config, to which it adds the addresses, and reports whether Riffle has taken it.
func (r *Riffle) Reload(t testing.TB, config string) (applied bool) {
	t.Helper()
	config += fmt.Sprintf("listen: %s\nmetrics: %s\n", r.Address, r.metrics.Address())
	if err := os.WriteFile(r.program.Argv[3], []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	outcomes := func() []string {
		return regexp.MustCompile(`reloaded the config|cannot reload`).FindAllString(r.Log(t), -1)
	}
	before := len(outcomes())
	r.Signal(t, syscall.SIGHUP)
	Eventually(t, "the reload is logged", func() bool { return len(outcomes()) > before })
	return outcomes()[before] == "reloaded the config"
}

// Resident is the process's resident memory in bytes.
func (r *Riffle) Resident(t testing.TB) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Pid()))
	if err != nil {
		t.Fatal(err)
	}
	kibibytes, _ := strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]))
	return kibibytes << 10
}
